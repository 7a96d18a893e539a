//! Bagging and random forests (Breiman 1996 and 2001), with exact splits.

mod assessment;
mod calibration;
mod chance;
pub(crate) mod equal_rows;
mod footprint;
mod growth;
mod leaf_responses;
mod leaf_size;
mod out_of_bag;
mod permutation;
mod rules;
mod sampling;
mod survival;
mod target;

use crate::data::Response;
use crate::model::forest::{Forest, Member};
use crate::split::Criterion;
use crate::support::error::Result;
use crate::support::job::Job;
pub use assessment::Assessor;
pub use growth::ForestGrower;
pub use leaf_size::choose_leaf_size;
pub use target::Target;

#[derive(Clone, serde::Deserialize)]
pub struct Settings {
    pub n_trees: usize,
    pub criterion: Criterion,
    pub max_features: usize,
    pub min_samples_leaf: usize,
    pub max_depth: Option<usize>,
    pub sample_fraction: f64,
    pub replace: bool,
    pub smoothing: f64,
    pub seed: u64,
    /// The columns of numbers that stand for the levels of ordered factors.
    #[serde(default)]
    pub ordered_factors: Vec<u32>,
    /// The rows whose out-of-bag predictions are kept, if not all.
    pub reported_rows: Option<Vec<usize>>,
}

pub fn grow(target: &Target, settings: &Settings, job: &Job) -> Result<Forest> {
    let members =
        ForestGrower::new(target, settings, job)?.members(settings, 0..settings.n_trees)?;
    assemble(members, target, settings, job)
}

/// Joins the members that were grown for the indexes from zero, and scores them out of bag.
pub fn assemble(
    members: Vec<Member>,
    target: &Target,
    settings: &Settings,
    job: &Job,
) -> Result<Forest> {
    let mut out_of_bag = out_of_bag::score(&members, target, settings, job)?;
    if let Some(rows) = &settings.reported_rows {
        out_of_bag.predictions = rows.iter().map(|&row| out_of_bag.predictions[row]).collect();
    }
    let floors = floors(target, settings.smoothing);
    Ok(Forest::new(target.training.signature(), members, out_of_bag, floors))
}

/// Spreads `smoothing` evenly over the classes that have rows, which changes no vote's winner.
fn floors(target: &Target, smoothing: f64) -> Vec<f64> {
    let Response::Classes { labels, count } = target.response() else { return vec![target.floor] };
    let mut has_rows = vec![0.0; count];
    labels.iter().for_each(|&label| has_rows[label as usize] = 1.0);
    let classes: f64 = has_rows.iter().sum();
    has_rows.iter().map(|has_rows| has_rows * smoothing / classes).collect()
}
