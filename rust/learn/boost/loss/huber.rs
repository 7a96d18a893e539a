//! Huber's loss: half the squared error up to `delta`, and linear beyond.

use super::{
    Extent, GradientPass, GradientTotals, Loss, ResponseSummary, Start, TermBounds, reach,
};
use crate::model::Link;
use crate::simd::math::{larger, smaller};
use crate::support::error::Result;

pub struct Huber {
    pub delta: f64,
}

impl Loss for Huber {
    fn link(&self) -> Link {
        Link::Identity
    }

    fn origin(&self, response: f64) -> f64 {
        response
    }

    fn start(&self, _: &ResponseSummary) -> Result<Start> {
        Ok(Start::Quantile(0.5))
    }

    fn term_bounds(&self, errors: Extent, _: Extent) -> TermBounds {
        let gradient = reach(errors).min(self.delta);
        TermBounds { gradient, hessian: 1.0, loss: gradient * reach(errors) }
    }

    /// The true hessian is zero in the tails. The weight of iteratively reweighted least squares stands
    /// in for it, under which no step raises the loss.
    fn gradients(&self, pass: GradientPass) -> GradientTotals {
        let delta = self.delta;
        pass.pointwise(
            #[inline(always)]
            |error, _| {
                let slope = smaller(larger(error, -delta), delta);
                [slope, delta / larger(error.abs(), delta), slope * (error - 0.5 * slope)]
            },
        )
    }
}
