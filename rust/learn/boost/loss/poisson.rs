//! Poisson deviance, with the log link.

use super::{
    Extent, GradientPass, GradientTotals, LOG_STEP, LeafRule, Loss, Peaks, ResponseSummary,
};
use crate::error::{Error, Result};
use crate::model::Link;
use crate::simd::math::{exp, ln};

pub struct Poisson;

impl Loss for Poisson {
    fn link(&self) -> Link {
        Link::Log
    }

    fn leaf_rule(&self) -> LeafRule {
        LOG_STEP
    }

    fn check(&self, (least, _): Extent) -> Result<()> {
        if least < 0.0 {
            return Err(Error::Invalid(format!(
                "loss='poisson' needs a response of 0 or more, not {least}"
            )));
        }
        Ok(())
    }

    fn start(&self, response: &ResponseSummary) -> Result<Vec<f64>> {
        if response.means[0] == 0.0 {
            return Err(Error::Invalid("loss='poisson' needs a response that is not all 0".into()));
        }
        Ok(vec![libm::log(response.means[0])])
    }

    fn peaks(&self, (low, high): Extent, (_, count): Extent) -> Peaks {
        // The margin covers rounding, by which `exp` may fall as its argument rises.
        let mean = exp(high) * 1.001;
        let surprise = count * (ln(count) - low).max(0.0);
        Peaks { gradient: mean.max(count), hessian: mean, loss: 2.0 * (surprise + mean) }
    }

    fn gradients(&self, pass: GradientPass) -> GradientTotals {
        pass.pointwise(
            #[inline(always)]
            |score, count| {
                let mean = exp(score);
                [mean - count, mean, 2.0 * (count * (ln(count) - score) + (mean - count))]
            },
        )
    }
}
