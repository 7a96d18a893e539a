//! BART's sampler and its draws.

use std::sync::Arc;

use numpy::{IntoPyArray, PyArray1, PyArray2, PyArrayMethods};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;

use super::row::RowReader;
use super::run::{run, run_with_progress};
use super::table::{SignatureArg, TableArg, TrainingArg, matrix};
use super::tree::{PyTree, PyTreeSum};
use crate::data::{Signature, Table};
use crate::error::Result;
use crate::job::Job;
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
) -> PyResult<PyPosterior> {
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
    Ok(PyPosterior(Arc::new(posterior)))
}

#[pyclass(frozen, name = "Posterior", module = "treewright._core.bart")]
struct PyPosterior(Arc<Posterior>);

impl PyPosterior {
    /// A matrix with `width` cells for each row of the table, filled by `write`.
    fn answer<'py>(
        &self,
        py: Python<'py>,
        table: TableArg<'py>,
        width: usize,
        threads: usize,
        write: impl FnOnce(&Table, &mut [f64], &Job) -> Result<()> + Send,
    ) -> PyResult<Matrix<'py>> {
        let table = table.table_for(&self.0.signature)?;
        let answers = matrix(py, table.rows, width)?;
        let mut cells = answers.readwrite();
        let cells = cells.as_slice_mut()?;
        run(py, threads, |job| write(&table, cells, job))?;
        Ok(answers)
    }
}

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

    fn predict<'py>(
        &self,
        py: Python<'py>,
        table: TableArg<'py>,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let table = table.table_for(&self.0.signature)?;
        let mut answers = vec![0.0; table.rows];
        run(py, threads, |job| self.0.predict(&table, &mut answers, job))?;
        Ok(PyArray1::from_vec(py, answers))
    }

    fn predict_proba<'py>(
        &self,
        py: Python<'py>,
        table: TableArg<'py>,
        threads: usize,
    ) -> PyResult<Matrix<'py>> {
        self.answer(py, table, 2, threads, |table, out, job| self.0.predict_shares(table, out, job))
    }

    fn predict_draws<'py>(
        &self,
        py: Python<'py>,
        table: TableArg<'py>,
        threads: usize,
    ) -> PyResult<Matrix<'py>> {
        self.answer(py, table, self.0.draws(), threads, |table, out, job| {
            self.0.predict_draws(table, out, job)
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
        self.answer(py, table, 2, threads, |table, out, job| {
            self.0.predict_interval(table, level, kind, out, job)
        })
    }

    fn predict_one(&self, reader: &RowReader, row: &Bound<'_, PyAny>) -> PyResult<f64> {
        let values = reader.read_for(&self.0.signature, row)?;
        Ok(row.py().detach(|| self.0.predict_one(&values)))
    }

    fn tree_sum(&self) -> PyTreeSum {
        PyTreeSum { sum: self.0.clone(), signature: self.0.signature.clone() }
    }

    fn spells<'py>(
        &self,
        py: Python<'py>,
        tree: usize,
    ) -> PyResult<Vec<(PyTree, usize, Matrix<'py>)>> {
        if tree >= self.0.trees() {
            return Err(PyIndexError::new_err(tree));
        }
        let convert = |Spell { tree, first_draw, values }| {
            let signature = Signature { kinds: self.0.signature.kinds.clone(), classes: 0 };
            (PyTree::new(tree, signature), first_draw, values.into_pyarray(py))
        };
        Ok(self.0.spells(tree).into_iter().map(convert).collect())
    }

    fn to_bytes(&self) -> PyResult<Vec<u8>> {
        Ok(self.0.to_bytes()?)
    }

    #[staticmethod]
    fn from_bytes(bytes: &[u8], schema: SignatureArg) -> PyResult<Self> {
        Ok(PyPosterior(Arc::new(Posterior::from_bytes(bytes, schema.signature())?)))
    }
}
