//! The deviance of a compound Poisson-gamma response, with the log link.

use super::{
    Extent, GradientPass, GradientTotals, Loss, ResponseSummary, Start, TermBounds, log_mean,
    require_least,
};
use crate::model::Link;
use crate::simd::math::exp;
use crate::support::error::Result;

pub struct Tweedie {
    /// Of the variance, between 1 and 2.
    pub power: f64,
}

impl Loss for Tweedie {
    fn link(&self) -> Link {
        Link::Log
    }

    fn check(&self, (least, _): Extent) -> Result<()> {
        require_least("tweedie", least, true)
    }

    fn start(&self, response: &ResponseSummary) -> Result<Start> {
        log_mean("tweedie", response)
    }

    fn term_bounds(&self, (low, high): Extent, (_, amount): Extent) -> TermBounds {
        let (a, b) = (self.power - 1.0, 2.0 - self.power);
        let (observed, expected) = (amount * exp(-a * low) * 1.001, exp(b * high) * 1.001);
        TermBounds {
            gradient: observed.max(expected),
            hessian: a * observed + b * expected,
            loss: 2.0 * (observed / a + expected / b),
        }
    }

    fn gradients(&self, mut pass: GradientPass) -> GradientTotals {
        let (a, b) = (self.power - 1.0, 2.0 - self.power);
        let (over_a, over_b) = (1.0 / a, 1.0 / b);
        let (scores, amounts) = (pass.scores.of_output(0), &pass.scores.targets[..]);
        // The saturated model's part of the deviance is the same in every round.
        let mut kept = std::mem::take(pass.kept);
        if kept.is_empty() {
            kept.extend(amounts.iter().map(|&amount| libm::pow(amount, b) * over_a * over_b));
        }
        let (amounts, saturated) = (&amounts[..scores.len()], &kept[..scores.len()]);
        let totals = pass.fill(
            #[inline(always)]
            |row| {
                let observed = amounts[row] * exp(-a * scores[row]);
                let expected = exp(b * scores[row]);
                let deviance = 2.0 * (observed * over_a + expected * over_b - saturated[row]);
                [expected - observed, a * observed + b * expected, deviance]
            },
        );
        *pass.kept = kept;
        totals
    }
}
