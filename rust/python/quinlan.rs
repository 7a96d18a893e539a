//! C4.5 and ID3.

use pyo3::prelude::*;

use super::node::{SplitView, split_view};
use super::run::run;
use super::table::TrainingArg;
use super::tree::PyTree;
use crate::learn::quinlan::{self, C45, Confidence};

/// `confidence` is a level and its normal deviate, or `None` for no pruning.
#[pyfunction]
pub fn fit_c45(
    py: Python<'_>,
    training: TrainingArg<'_>,
    case_weight: f64,
    min_leaf_rows: u32,
    confidence: Option<(f64, f64)>,
    threads: usize,
) -> PyResult<Py<PyTree>> {
    let training = training.training()?;
    let confidence = confidence.map(|(level, deviate)| Confidence { level, deviate });
    let settings = C45 { case_weight, min_leaf_rows, confidence };
    let tree = run(py, threads, |job| quinlan::c45(&training, &settings, job))?;
    PyTree::new(py, tree, training.signature())
}

/// The best split on each column at the node to which `branches` lead from the root.
#[pyfunction]
pub fn quinlan_competitors(
    py: Python<'_>,
    training: TrainingArg<'_>,
    case_weight: f64,
    min_leaf_rows: u32,
    tree: &PyTree,
    branches: Vec<usize>,
    threads: usize,
) -> PyResult<Vec<Py<SplitView>>> {
    let training = training.training()?;
    let settings = C45 { case_weight, min_leaf_rows, confidence: None };
    let splits = run(py, threads, |job| {
        quinlan::competitors(&training, &settings, &tree.0.tree, &branches, job)
    })?;
    splits.iter().map(|split| split_view(py, split)).collect()
}

#[pyfunction]
pub fn fit_id3(
    py: Python<'_>,
    training: TrainingArg<'_>,
    max_depth: usize,
    threads: usize,
) -> PyResult<Py<PyTree>> {
    let training = training.training()?;
    let tree = run(py, threads, |job| quinlan::id3(&training, max_depth, job))?;
    PyTree::new(py, tree, training.signature())
}
