//! Gamma deviance, with the log link. It depends only on the log of the answer over the response.

use super::{
    Extent, GradientPass, GradientTotals, Loss, ResponseSummary, Start, TermBounds, log_mean,
    reach, require_least,
};
use crate::model::Link;
use crate::simd::math::exp;
use crate::support::error::Result;

pub struct Gamma;

impl Loss for Gamma {
    fn link(&self) -> Link {
        Link::Log
    }

    fn origin(&self, response: f64) -> f64 {
        libm::log(response)
    }

    fn check(&self, (least, _): Extent) -> Result<()> {
        require_least("gamma", least, false)
    }

    fn start(&self, response: &ResponseSummary) -> Result<Start> {
        log_mean("gamma", response)
    }

    fn term_bounds(&self, errors: Extent, _: Extent) -> TermBounds {
        let ratio = exp(-errors.0) * 1.001;
        TermBounds { gradient: ratio.max(1.0), hessian: ratio, loss: 2.0 * (ratio + reach(errors)) }
    }

    fn gradients(&self, pass: GradientPass) -> GradientTotals {
        pass.pointwise(
            #[inline(always)]
            |error, _| {
                let ratio = exp(-error);
                [1.0 - ratio, ratio, 2.0 * (ratio - 1.0 + error)]
            },
        )
    }
}
