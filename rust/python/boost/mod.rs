//! Fitting by gradient boosting, here or on a cluster.

mod cluster;
mod model;

use pyo3::prelude::*;

use super::run::run_with_progress;
use super::table::TrainingArg;
use crate::data::Signature;
use crate::data::bins::Bins;
use crate::learn::boost::{self, LossSpec, Settings};
pub use cluster::{
    PyBins, PyRows, bin_part, choose_bins, fit_remote, merge_sketches, sketch_columns,
};
pub use model::PyBooster;

/// Python's `Plan`, which has been checked.
#[derive(FromPyObject)]
pub struct PlanArg {
    loss: String,
    quantile: f64,
    n_trees: usize,
    learning_rate: f64,
    max_leaves: usize,
    max_depth: usize,
    min_samples_leaf: u32,
    l2: f64,
    subsample: f64,
    max_bins: usize,
    directions: Vec<i8>,
    patience: Option<usize>,
    seed: u64,
}

impl PlanArg {
    fn settings(&self, signature: &Signature) -> PyResult<Settings> {
        Ok(Settings {
            loss: LossSpec { name: self.loss.clone(), parameter: self.quantile },
            response: signature.response,
            rounds: self.n_trees,
            learning_rate: self.learning_rate,
            max_leaves: self.max_leaves,
            max_depth: self.max_depth,
            min_leaf_rows: self.min_samples_leaf,
            l2: self.l2,
            subsample: self.subsample,
            monotone_constraints: self.directions.clone(),
            patience: self.patience,
            seed: self.seed,
        })
    }
}

/// Without `bins`, the training rows decide them.
#[pyfunction]
#[pyo3(signature = (training, validation, plan, threads, progress, bins=None))]
pub fn fit_boost(
    py: Python<'_>,
    training: TrainingArg<'_>,
    validation: Option<TrainingArg<'_>>,
    plan: PlanArg,
    threads: usize,
    progress: Option<Py<PyAny>>,
    bins: Option<&PyBins>,
) -> PyResult<Py<PyBooster>> {
    let training = training.training()?;
    let validation = validation.as_ref().map(TrainingArg::training).transpose()?;
    let signature = training.signature();
    let settings = plan.settings(&signature)?;
    let ensemble = run_with_progress(py, threads, progress, |job| {
        let bins = match bins {
            Some(given) => given.for_table(&training.table)?,
            None => &Bins::of(&training, plan.max_bins, job)?,
        };
        boost::fit(&training, validation.as_ref(), bins, &settings, job)
    })?;
    PyBooster::new(py, ensemble, signature)
}
