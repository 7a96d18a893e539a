//! BART's sampler and its draws.

use std::sync::Arc;

use ndarray::Array2;
use numpy::{IntoPyArray, PyArray2};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pythonize::depythonize;

use super::engine::PyEngine;
use super::run::{run, run_with_progress};
use super::table::{TableArg, TrainingArg, fill_array};
use super::tree::PyTree;
use crate::learn::bart::{self, Schedule, Settings};
use crate::model::bart::{Interval, Posterior, Spell};

type Matrix<'py> = Bound<'py, PyArray2<f64>>;

/// `lengthen` takes a trace, and gives the next `(burn_in, thin)` or `None`.
#[pyfunction]
pub fn fit_bart(
    training: TrainingArg<'_>,
    settings: &Bound<'_, PyAny>,
    sigma_scale: f64,
    first: (usize, usize),
    lengthen: Py<PyAny>,
    threads: usize,
    progress: Option<Py<PyAny>>,
) -> PyResult<Py<PyPosterior>> {
    let (py, training) = (settings.py(), training.training()?);
    let settings: Settings = depythonize(settings)?;
    let first = Schedule { burn_in: first.0, thin: first.1 };
    let mut failure = None;
    let lengthen = |trace: Array2<f64>| {
        let ask = |py: Python<'_>| lengthen.call1(py, (trace.into_pyarray(py),))?.extract(py);
        let answer: PyResult<Option<(usize, usize)>> = Python::attach(ask);
        let (burn_in, thin) = answer.map_err(|error| failure = Some(error)).ok()??;
        Some(Schedule { burn_in, thin })
    };
    let posterior = run_with_progress(py, threads, progress, |job| {
        bart::fit(&training, &settings, sigma_scale, first, lengthen, job)
    })?;
    failure.map_or_else(|| PyEngine::derive(py, posterior, PyPosterior), Err)
}

#[pyclass(frozen, extends = PyEngine, name = "Posterior", module = "treewright._core")]
pub struct PyPosterior(pub Arc<Posterior>);

#[pymethods]
impl PyPosterior {
    #[getter]
    fn n_trees(&self) -> usize {
        self.0.trees()
    }

    fn trace<'py>(&self, py: Python<'py>) -> PyResult<Matrix<'py>> {
        Ok(run(py, 1, |_| Ok(self.0.trace()))?.into_pyarray(py))
    }

    fn acceptance(&self) -> [f64; 4] {
        std::array::from_fn(|kind| self.0.acceptance(kind))
    }

    fn splits(&self) -> Vec<f64> {
        self.0.splits()
    }

    fn predict_draws<'py>(
        &self,
        py: Python<'py>,
        table: TableArg<'py>,
        threads: usize,
    ) -> PyResult<Matrix<'py>> {
        let table = table.table_for(&self.0.signature)?;
        fill_array(py, [table.rows, self.0.draws()], threads, |out, job| {
            self.0.predict_draws(&table, out, job)
        })
    }

    fn predict_interval<'py>(
        &self,
        py: Python<'py>,
        table: TableArg<'py>,
        level: f64,
        with_noise: bool,
        threads: usize,
    ) -> PyResult<Matrix<'py>> {
        let kind = if with_noise { Interval::Prediction } else { Interval::Mean };
        let table = table.table_for(&self.0.signature)?;
        fill_array(py, [table.rows, 2], threads, |out, job| {
            self.0.predict_interval(&table, level, kind, out, job)
        })
    }

    fn spells<'py>(
        &self,
        py: Python<'py>,
        tree: usize,
    ) -> PyResult<Vec<(Py<PyTree>, usize, Matrix<'py>)>> {
        if tree >= self.0.trees() {
            return Err(PyIndexError::new_err(tree));
        }
        let convert = |Spell { tree, first_draw, values }| {
            let signature = self.0.signature.of_score();
            Ok((PyTree::new(py, tree, signature)?, first_draw, values.into_pyarray(py)))
        };
        run(py, 1, |_| Ok(self.0.spells(tree)))?.into_iter().map(convert).collect()
    }
}
