//! Bagging and random forests (Breiman 1996 and 2001), with exact splits.

mod calibration;
mod growth;
mod out_of_bag;
mod permutation;

use crate::data::Training;
use crate::error::Result;
use crate::job::Job;
use crate::model::forest::{Forest, Member};
pub use growth::{Settings, grow};

pub struct GrownMember {
    pub member: Member,
    /// See [`calibration::ranks`].
    pub ranks: Vec<Option<[f32; 2]>>,
}

/// Joins the members that [`grow`] gave for the indexes from zero, and judges them out of bag.
pub fn assemble(
    grown: Vec<GrownMember>,
    training: &Training,
    settings: &Settings,
    job: &Job,
) -> Result<Forest> {
    let out_of_bag = out_of_bag::score(&grown, training, settings, job)?;
    let members = grown.into_iter().map(|grown| grown.member).collect();
    Ok(Forest::new(training.signature(), members, out_of_bag))
}
