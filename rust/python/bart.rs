//! BART's sampler and its draws.

use std::sync::Arc;

use numpy::{IntoPyArray, PyArray2};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pythonize::depythonize;

use super::engine::PyEngine;
use super::run::run_with_progress;
use super::stream::PayloadArg;
use super::table::{SignatureArg, TableArg, TrainingArg, fill_matrix};
use super::tree::PyTree;
use crate::learn::bart::{self, Settings};
use crate::model::bart::{Interval, Posterior, Spell};

type Matrix<'py> = Bound<'py, PyArray2<f64>>;

#[pyfunction]
pub fn fit_bart(
    py: Python<'_>,
    training: TrainingArg<'_>,
    settings: &Bound<'_, PyAny>,
    sigma_scale: f64,
    threads: usize,
    progress: Option<Py<PyAny>>,
) -> PyResult<Py<PyPosterior>> {
    let training = training.training()?;
    let settings: Settings = depythonize(settings)?;
    let posterior = run_with_progress(py, threads, progress, |job| {
        bart::fit(&training, &settings, sigma_scale, job)
    })?;
    PyEngine::derive(py, posterior, PyPosterior)
}

#[pyclass(frozen, extends = PyEngine, name = "Posterior", module = "treewright._core")]
pub struct PyPosterior(Arc<Posterior>);

#[pymethods]
impl PyPosterior {
    #[getter]
    fn n_trees(&self) -> usize {
        self.0.trees()
    }

    fn trace<'py>(&self, py: Python<'py>) -> Matrix<'py> {
        self.0.trace().into_pyarray(py)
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
        fill_matrix(py, [table.rows, self.0.draws()], threads, |out, job| {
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
        fill_matrix(py, [table.rows, 2], threads, |out, job| {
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
        self.0.spells(tree).into_iter().map(convert).collect()
    }

    #[staticmethod]
    fn load(
        py: Python<'_>,
        payload: PayloadArg,
        version: u32,
        schema: SignatureArg,
    ) -> PyResult<Py<Self>> {
        PyEngine::load(py, payload, version, schema, PyPosterior)
    }
}
