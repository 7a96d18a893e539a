//! Squared error.

use super::{
    Extent, GradientPass, GradientTotals, Loss, ResponseSummary, Start, TermBounds, reach,
};
use crate::model::Link;
use crate::support::error::Result;

pub struct Squared;

impl Loss for Squared {
    fn link(&self) -> Link {
        Link::Identity
    }

    fn origin(&self, response: f64) -> f64 {
        response
    }

    fn start(&self, response: &ResponseSummary) -> Result<Start> {
        Ok(Start::Scores(response.means.clone()))
    }

    fn term_bounds(&self, errors: Extent, _: Extent) -> TermBounds {
        let reach = reach(errors);
        TermBounds { gradient: reach, hessian: 1.0, loss: reach * reach }
    }

    fn gradients(&self, pass: GradientPass) -> GradientTotals {
        pass.pointwise(
            #[inline(always)]
            |error, _| [error, 1.0, error * error],
        )
    }
}
