//! BART's sampler and its draws.

use std::sync::Arc;

use numpy::{IntoPyArray, PyArray2};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;

use super::engine::PyEngine;
use super::run::run_with_progress;
use super::table::{SignatureArg, TableArg, TrainingArg, fill_matrix};
use super::tree::PyTree;
use crate::data::Signature;
use crate::learn::bart::{self, Interval, Move, Posterior, Settings, Spell};

type Matrix<'py> = Bound<'py, PyArray2<f64>>;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PyPosterior>()?;
    module.add_function(wrap_pyfunction!(fit, module)?)
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct SettingsArg {
    n_trees: usize,
    n_draws: usize,
    burn_in: usize,
    thin: usize,
    n_chains: usize,
    max_bins: usize,
    base: f64,
    power: f64,
    k: f64,
    sigma_df: f64,
    seed: u64,
}

#[pyfunction]
fn fit(
    py: Python<'_>,
    training: TrainingArg<'_>,
    settings: SettingsArg,
    sigma_scale: f64,
    threads: usize,
    progress: Option<Py<PyAny>>,
) -> PyResult<Py<PyPosterior>> {
    let training = training.training()?;
    let settings = Settings {
        trees: settings.n_trees,
        draws: settings.n_draws,
        burn_in: settings.burn_in,
        thin: settings.thin,
        chains: settings.n_chains,
        max_bins: settings.max_bins,
        base: settings.base,
        power: settings.power,
        k: settings.k,
        sigma_df: settings.sigma_df,
        sigma_scale,
        seed: settings.seed,
    };
    let posterior =
        run_with_progress(py, threads, progress, |job| bart::fit(&training, &settings, job))?;
    PyEngine::derive(py, posterior, PyPosterior)
}

#[pyclass(frozen, extends = PyEngine, name = "Posterior", module = "treewright._core.bart")]
struct PyPosterior(Arc<Posterior>);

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
        Move::ALL.map(|kind| self.0.acceptance(kind))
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
            let signature = Signature { kinds: self.0.signature.kinds.clone(), classes: 0 };
            Ok((PyTree::new(py, tree, signature)?, first_draw, values.into_pyarray(py)))
        };
        self.0.spells(tree).into_iter().map(convert).collect()
    }

    #[staticmethod]
    fn from_bytes(py: Python<'_>, bytes: &[u8], schema: SignatureArg) -> PyResult<Py<Self>> {
        PyEngine::derive(py, Posterior::from_bytes(bytes, schema.signature())?, PyPosterior)
    }
}
