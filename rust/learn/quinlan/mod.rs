//! Quinlan's trees: ID3 (1986), and C4.5 release 8 (1993 and 1996).
//!
//! A row that lacks a split's predictor goes down every branch, as a fraction of itself.

mod cases;
mod choice;
mod grow;
mod prune;
mod search;

pub use prune::Confidence;

use crate::data::Training;
use crate::error::Result;
use crate::job::Job;
use crate::tree::Tree;
use cases::Population;
use choice::Selection;

pub struct C45 {
    pub min_leaf_rows: u32,
    /// `None` leaves the tree unpruned.
    pub confidence: Option<Confidence>,
}

pub fn c45(training: &Training, settings: &C45, job: &Job) -> Result<Tree> {
    let population = Population::new(training)?;
    let choice = Selection::gain_ratio(&training.table);
    let tree = grow::grow(&population, choice, settings.min_leaf_rows, usize::MAX, job)?;
    let tree = prune::collapse(&tree, population.case_weight);
    match settings.confidence {
        Some(confidence) => prune::prune(tree, &population, confidence, job),
        None => Ok(tree),
    }
}

pub fn id3(training: &Training, max_depth: usize, job: &Job) -> Result<Tree> {
    // A whole row on two branches: fractions alone would be divided until the predictors ran out.
    let tree = grow::grow(&Population::new(training)?, Selection::Gain, 1, max_depth, job)?;
    Ok(tree.cut(|_| false))
}

/// Whether a sum of fractions is as large as `least`, rounding aside.
#[inline]
fn reaches(sum: f64, least: f64) -> bool {
    sum >= least * (1.0 - 1e-9)
}
