//! Poisson deviance, with the log link.

use super::{
    Extent, GradientPass, GradientTotals, Loss, ResponseSummary, Start, TermBounds, log_mean,
    require_least,
};
use crate::model::Link;
use crate::simd::math::{exp, ln};
use crate::support::error::Result;

pub struct Poisson;

impl Loss for Poisson {
    fn link(&self) -> Link {
        Link::Log
    }

    fn check(&self, (least, _): Extent) -> Result<()> {
        require_least("poisson", least, true)
    }

    fn start(&self, response: &ResponseSummary) -> Result<Start> {
        log_mean("poisson", response)
    }

    fn term_bounds(&self, (low, high): Extent, (_, count): Extent) -> TermBounds {
        // The margin covers rounding, by which `exp` may fall as its argument rises.
        let mean = exp(high) * 1.001;
        let surprise = count * (ln(count) - low).max(0.0);
        TermBounds { gradient: mean.max(count), hessian: mean, loss: 2.0 * (surprise + mean) }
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
