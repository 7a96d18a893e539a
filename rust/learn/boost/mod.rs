//! Histogram gradient boosting (Friedman 2001), grown leaf-wise as in LightGBM (Ke and others 2017).
//!
//! The learner ([`trainer`], [`grow`], [`search`]) never sees a row. It sends [`command::Command`]s
//! to rows that are in this process ([`local`]) or on a cluster ([`remote`]), and gets back sums
//! that are exact ([`quantise`]). So the model is the same wherever the rows are.

mod binned;
mod command;
mod dataset;
mod features;
mod folds;
mod grow;
mod histogram;
mod hooks;
mod local;
mod loss;
mod monotone;
mod new_levels;
mod partition;
mod quantile;
mod quantise;
mod remote;
#[cfg(test)]
mod samples;
mod scores;
mod search;
mod shard;
mod shared_splits;
mod spin_pool;
mod trainer;

pub use binned::BinnedRows;
pub use command::Rows;
pub use folds::{Fold, Race, Standing};
pub use hooks::{Hooks, Terms};
pub use local::Local;
pub use loss::cox::RiskSets;
pub use remote::{Remote, serve};
pub use spin_pool::time_spun;
pub use trainer::{Problem, Trainer};

use crate::data::Training;
use crate::data::bins::Bins;
use crate::model::boosting::{Curves, Ensemble};
use crate::support::error::Result;
use crate::support::job::Job;

#[derive(Clone, Debug, serde::Deserialize)]
pub struct Settings {
    pub loss: loss::LossSpec,
    /// Rounds, each of which adds one tree for each output.
    pub n_trees: usize,
    pub learning_rate: f64,
    pub max_leaves: Option<usize>,
    pub max_depth: Option<usize>,
    pub min_samples_leaf: u32,
    /// The penalty on the squares of the leaves' values, in observations.
    pub l2: f64,
    /// The weight of an observation, unless it is the mean weight.
    pub l2_unit: Option<f64>,
    pub subsample: f64,
    pub max_features: usize,
    /// The fraction of the trees whose thresholds are drawn at random.
    pub random_thresholds: f64,
    /// A node's value moves toward its parent's, as if it had this many more rows there.
    pub path_smoothing: f64,
    pub shift: f64,
    /// For each column, 1 if the answer may only rise with it, -1 if it may only fall, and else 0.
    pub monotone: Vec<i8>,
    /// Lists of columns, within one of which each path through a tree stays; empty for no limit.
    pub interactions: Vec<Vec<usize>>,
    /// Whether the trees of one round have the same splits; see [`shared_splits`].
    pub shared_splits: bool,
    /// How many rounds may pass without a new best validation loss.
    pub patience: Option<usize>,
    pub seed: u64,
    /// The columns of numbers that stand for the levels of ordered factors.
    #[serde(default)]
    pub ordered_factors: Vec<u32>,
}

/// Fits a table that is all in this process.
pub fn fit(
    training: &Training,
    validation: Option<&Training>,
    hooks: Hooks,
    bins: &[Bins],
    settings: &Settings,
    job: &Job,
) -> Result<(Ensemble, Curves)> {
    let rows = Local::new(training, bins, job)?;
    let held_out = validation.map(|rows| Local::new(rows, bins, job)).transpose()?;
    let threads = rows.threads();
    let problem = Problem {
        training: Box::new(rows),
        validation: held_out.map(|rows| Box::new(rows) as _),
        hooks,
        bins,
        response: training.response.kind(),
        threads,
    };
    spin_pool::awake(threads, || Trainer::new(problem, settings, job)?.run())
}
