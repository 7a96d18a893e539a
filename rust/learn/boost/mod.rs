//! Histogram gradient boosting.
//!
//! The learner ([`rounds`], [`grow`], [`split_finder`]) never sees a row. It sends [`command::Command`]s to
//! rows that are in this process ([`local`]) or on a cluster ([`remote`]), and gets back sums that
//! are exact ([`quantise`]). So the model is the same wherever the rows are.

mod binned;
mod command;
mod grow;
mod histogram;
mod histogram_pool;
mod local;
mod loss;
mod monotone;
mod partition;
mod quantile;
mod quantise;
mod remote;
mod rounds;
mod scores;
mod shard;
mod spin_pool;
mod split_finder;

pub use binned::BinnedRows;
pub use command::Rows;
pub use local::Local;
pub use loss::LossSpec;
pub use remote::{Remote, serve};
pub use rounds::boost;

use crate::data::bins::Bins;
use crate::data::{ResponseKind, Training};
use crate::error::Result;
use crate::job::Job;
use crate::model::boosting::{Curves, Ensemble};

#[derive(Clone, Debug)]
pub struct Settings {
    pub loss: LossSpec,
    pub response: ResponseKind,
    /// A round adds one tree for each output.
    pub rounds: usize,
    pub learning_rate: f64,
    pub max_leaves: usize,
    pub max_depth: usize,
    pub min_leaf_rows: u32,
    pub l2: f64,
    pub subsample: f64,
    /// For each column, 1 if the answer may only rise with it, -1 if it may only fall, and else 0.
    pub monotone_constraints: Vec<i8>,
    /// How many rounds may pass without a new best validation loss.
    pub patience: Option<usize>,
    pub seed: u64,
}

/// Fits a table that is all in this process.
pub fn fit(
    training: &Training,
    validation: Option<&Training>,
    bins: &[Bins],
    settings: &Settings,
    job: &Job,
) -> Result<(Ensemble, Curves)> {
    /// Fewer bins are searched sooner than a second thread is found.
    const MIN_THREAD_BINS: usize = 8192;
    let mut rows = Local::new(training, bins, job)?;
    let mut held_out = validation.map(|rows| Local::new(rows, bins, job)).transpose()?;
    let for_search = bins.iter().map(Bins::count).sum::<usize>() / MIN_THREAD_BINS;
    let threads = rows.threads().max(for_search).min(rayon::current_num_threads());
    let held_out = held_out.as_mut().map(|rows| rows as &mut dyn Rows);
    spin_pool::awake(threads, || boost(&mut rows, held_out, bins, settings, threads, job))
}
