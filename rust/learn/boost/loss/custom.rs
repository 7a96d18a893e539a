//! A user's function, which comes as the objective of [`crate::learn::boost::Hooks`].

use super::{Loss, ResponseSummary, Start};
use crate::model::Link;
use crate::support::error::Result;

pub struct Custom {
    pub start: f64,
}

impl Loss for Custom {
    fn link(&self) -> Link {
        Link::Identity
    }

    fn start(&self, _: &ResponseSummary) -> Result<Start> {
        Ok(Start::Scores(vec![self.start]))
    }
}
