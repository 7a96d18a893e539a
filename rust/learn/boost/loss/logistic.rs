//! Log loss for two classes, with the logit link.

use super::{
    Extent, GradientPass, GradientTotals, Loss, ResponseSummary, Start, TermBounds,
    log_probability, reach,
};
use crate::model::Link;
use crate::simd::math::{exp, larger, ln};
use crate::support::error::Result;

pub struct Logistic;

impl Loss for Logistic {
    fn link(&self) -> Link {
        Link::Logit
    }

    fn start(&self, response: &ResponseSummary) -> Result<Start> {
        Ok(Start::Scores(vec![
            log_probability(response.means[1]) - log_probability(response.means[0]),
        ]))
    }

    fn term_bounds(&self, scores: Extent, _: Extent) -> TermBounds {
        TermBounds { gradient: 1.0, hessian: 0.25, loss: reach(scores) + 1.0 }
    }

    fn gradients(&self, pass: GradientPass) -> GradientTotals {
        pass.pointwise(
            #[inline(always)]
            |score, class| {
                let sign = 1.0 - 2.0 * class;
                let odds = exp(-score.abs());
                let likelier = 1.0 / (1.0 + odds);
                let rarer = odds * likelier;
                let wrongness = sign * score;
                let of_wrong_class = if wrongness > 0.0 { likelier } else { rarer };
                [sign * of_wrong_class, likelier * rarer, larger(wrongness, 0.0) + ln(1.0 + odds)]
            },
        )
    }
}
