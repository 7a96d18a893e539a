//! The pinball loss of a quantile, and absolute error, which is twice that of the median.

use super::{Extent, GradientPass, GradientTotals, LeafRule, Loss, Peaks, ResponseSummary, reach};
use crate::error::Result;
use crate::model::Link;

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

    fn keeps_errors(&self) -> bool {
        true
    }

    fn start(&self, _: &ResponseSummary) -> Result<Vec<f64>> {
        Ok(vec![0.0])
    }

    fn peaks(&self, errors: Extent, _: Extent) -> Peaks {
        Peaks { gradient: 1.0, hessian: 1.0, loss: reach(errors) }
    }

    fn gradients(&self, pass: GradientPass) -> GradientTotals {
        let (above, below) = (self.scale * (1.0 - self.level), self.scale * -self.level);
        pass.pointwise(
            #[inline(always)]
            |error, _| {
                let slope = if error > 0.0 { above } else { below };
                [if error == 0.0 { 0.0 } else { slope }, 1.0, slope * error]
            },
        )
    }
}
