//! Quinlan's trees: ID3 (1986), and C4.5 release 8 (1993 and 1996).
//!
//! A row that lacks a split's predictor goes down every branch, as a fraction of itself.

mod cases;
mod choice;
mod grow;
mod prune;
mod search;
mod splitter;

pub use prune::Confidence;

use crate::data::Training;
use crate::support::error::Result;
use crate::support::job::Job;
use crate::tree::{Split, Tree};
use cases::Population;
use choice::Selection;
use splitter::Splitter;

pub struct C45 {
    /// The weight that counts as one observation.
    pub case_weight: f64,
    pub min_leaf_rows: u32,
    /// `None` leaves the tree unpruned.
    pub confidence: Option<Confidence>,
}

pub fn c45(training: &Training, settings: &C45, job: &Job) -> Result<Tree> {
    let population = Population::new(training, settings.case_weight)?;
    let splitter = Splitter::new(&population, settings.min_leaf_rows, job)?;
    let tree = grow::grow(splitter, Selection::gain_ratio(&training.table), usize::MAX)?;
    let tree = prune::collapse(&tree, population.case_weight);
    match settings.confidence {
        Some(confidence) => prune::prune(tree, &population, confidence, job),
        None => Ok(tree),
    }
}

pub fn id3(training: &Training, max_depth: usize, job: &Job) -> Result<Tree> {
    // It has no penalty and no pruning, so it never counts observations.
    let population = Population::new(training, 1.0)?;
    // A whole row on two branches: fractions alone would be divided until the predictors ran out.
    let tree = grow::grow(Splitter::new(&population, 1, job)?, Selection::Gain, max_depth)?;
    Ok(tree.cut(|_| false))
}

/// The best split that each column offers the node to which `branches` lead from the root.
pub fn competitors(
    training: &Training,
    settings: &C45,
    tree: &Tree,
    branches: &[usize],
    job: &Job,
) -> Result<Vec<Split>> {
    let population = Population::new(training, settings.case_weight)?;
    let (mut node, mut cases) = (&tree.nodes[0], population.cases());
    for &branch in branches {
        let split = node.split.as_ref().expect("a branch leaves a split");
        cases = population.divide(&cases, split).take_branch(branch);
        node = &tree.nodes[node.first_child as usize + branch];
    }
    if cases.is_empty() {
        return Ok(Vec::new());
    }
    let splitter = Splitter::new(&population, settings.min_leaf_rows, job)?;
    let leaf = population.leaf(&cases, 0.0);
    let (offers, tolerance) = splitter.offers(&leaf, &cases, &splitter.sort(&cases)?)?;
    let offers = offers.into_iter().enumerate().filter_map(|(column, o)| Some((column, o?)));
    Ok(offers.filter(|(_, o)| o.gain > tolerance).map(|(c, o)| splitter.split(c, o)).collect())
}

/// Whether a sum of fractions is as large as `least`, rounding aside.
#[inline]
fn reaches(sum: f64, least: f64) -> bool {
    sum >= least * (1.0 - 1e-9)
}
