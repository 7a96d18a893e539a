//! The pinball loss of a quantile, and absolute error, which is twice that of the median.

use super::{
    Extent, GradientPass, GradientTotals, LeafRule, Loss, ResponseSummary, Start, TermBounds, reach,
};
use crate::model::Link;
use crate::support::error::Result;

pub struct Pinball {
    level: f64,
    scale: f64,
}

impl Pinball {
    pub const ABSOLUTE: Pinball = Pinball { level: 0.5, scale: 2.0 };

    pub fn at(level: f64) -> Self {
        Pinball { level, scale: 1.0 }
    }
}

impl Loss for Pinball {
    fn link(&self) -> Link {
        Link::Identity
    }

    fn leaf_rule(&self) -> LeafRule {
        LeafRule::Quantile(self.level)
    }

    fn origin(&self, response: f64) -> f64 {
        response
    }

    fn start(&self, _: &ResponseSummary) -> Result<Start> {
        Ok(Start::Quantile(self.level))
    }

    fn term_bounds(&self, errors: Extent, _: Extent) -> TermBounds {
        TermBounds { gradient: 1.0, hessian: 1.0, loss: reach(errors) }
    }

    fn gradients(&self, pass: GradientPass) -> GradientTotals {
        let (above, below) = (self.scale * (1.0 - self.level), self.scale * -self.level);
        let (centre, rise, fall) =
            pass.centre.map_or((0.0, above, below), |centre| (centre, 0.5, -0.5));
        pass.pointwise(
            #[inline(always)]
            |error, _| {
                let gradient = if error > centre { rise } else { fall };
                let loss = error * if error > 0.0 { above } else { below };
                [if error == centre { 0.0 } else { gradient }, 1.0, loss]
            },
        )
    }
}
