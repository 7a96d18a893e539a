//! A loss whose terms the caller works out for all rows at once; see [`crate::learn::boost::Hooks`].

use super::{
    Extent, GradientPass, GradientTotals, LOG_STEP, LeafRule, Loss, ResponseSummary, Start,
    TermBounds,
};
use crate::model::Link;
use crate::support::error::Result;

pub struct Given {
    pub link: Link,
    pub start: f64,
}

impl Loss for Given {
    fn link(&self) -> Link {
        self.link
    }

    fn leaf_rule(&self) -> LeafRule {
        if self.link == Link::Identity {
            LeafRule::Newton { max_step: f64::INFINITY }
        } else {
            LOG_STEP
        }
    }

    fn start(&self, _: &ResponseSummary) -> Result<Start> {
        Ok(Start::Scores(vec![self.start]))
    }

    fn term_bounds(&self, _: Extent, _: Extent) -> TermBounds {
        unreachable!("they are measured on the terms themselves")
    }

    fn gradients(&self, mut pass: GradientPass) -> GradientTotals {
        let terms = std::mem::take(pass.kept);
        let totals = pass.fill(
            #[inline(always)]
            |row| [terms[2 * row], terms[2 * row + 1], 0.0],
        );
        *pass.kept = terms;
        totals
    }
}
