//! A user's function, which comes as the objective of [`crate::learn::boost::Hooks`].

use super::{LeafRule, Loss, ResponseSummary, Start};
use crate::model::Link;
use crate::support::error::Result;

pub struct Custom {
    pub start: f64,
}

impl Loss for Custom {
    fn link(&self) -> Link {
        Link::Identity
    }

    fn leaf_rule(&self) -> LeafRule {
        LeafRule::Newton { max_step: f64::INFINITY }
    }

    fn start(&self, _: &ResponseSummary) -> Result<Start> {
        Ok(Start::Scores(vec![self.start]))
    }
}
