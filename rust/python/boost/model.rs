//! A fitted booster.

use std::sync::Arc;

use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadwriteArray2};
use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;

use crate::data::Signature;
use crate::error::Error;
use crate::learn::boost::{Booster, Ensemble, Loss};
use crate::python::row::RowReader;
use crate::python::run::run;
use crate::python::table::{SignatureArg, TableArg, matrix};
use crate::python::tree::PyTreeSum;

#[pyclass(frozen, name = "Booster", module = "treewright._core.boost")]
pub struct PyBooster(Arc<Booster>);

impl PyBooster {
    pub fn new(ensemble: Ensemble, signature: Signature) -> Self {
        PyBooster(Arc::new(Booster::new(ensemble, signature)))
    }

    /// `None` means all.
    fn rounds(&self, wanted: Option<usize>) -> PyResult<usize> {
        let rounds = wanted.unwrap_or(self.n_rounds());
        if rounds <= self.n_rounds() { Ok(rounds) } else { Err(PyIndexError::new_err(rounds)) }
    }
}

#[pymethods]
impl PyBooster {
    #[getter]
    fn loss(&self) -> &'static str {
        match self.0.ensemble.loss {
            Loss::Squared => "squared",
            Loss::Absolute => "absolute",
            Loss::Quantile(_) => "quantile",
            Loss::Poisson => "poisson",
            Loss::Logistic => "logistic",
            Loss::Multinomial => "multinomial",
        }
    }

    #[getter]
    fn n_rounds(&self) -> usize {
        self.0.ensemble.rounds()
    }

    #[getter]
    fn n_outputs(&self) -> usize {
        self.0.outputs()
    }

    #[getter]
    fn n_leaves(&self) -> usize {
        self.0.ensemble.trees.iter().map(|tree| tree.leaves()).sum()
    }

    #[getter]
    fn best_round(&self) -> usize {
        self.0.ensemble.best_rounds
    }

    #[getter]
    fn train_curve<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_slice(py, &self.0.ensemble.train_curve)
    }

    #[getter]
    fn validation_curve<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyArray1<f64>>> {
        let curve = &self.0.ensemble.validation_curve;
        (!curve.is_empty()).then(|| PyArray1::from_slice(py, curve))
    }

    fn gains(&self) -> Vec<f64> {
        let mut gains = vec![0.0; self.0.signature.kinds.len()];
        self.0.ensemble.trees.iter().for_each(|tree| tree.add_gains(&mut gains));
        gains
    }

    #[pyo3(signature = (table, threads, rounds=None))]
    fn predict<'py>(
        &self,
        py: Python<'py>,
        table: TableArg<'py>,
        threads: usize,
        rounds: Option<usize>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let (table, rounds) = (table.table_for(&self.0.signature)?, self.rounds(rounds)?);
        let mut answers = vec![0.0; table.rows];
        run(py, threads, |job| self.0.predict(&table, rounds, &mut answers, job))?;
        Ok(PyArray1::from_vec(py, answers))
    }

    #[pyo3(signature = (table, threads, rounds=None))]
    fn predict_proba<'py>(
        &self,
        py: Python<'py>,
        table: TableArg<'py>,
        threads: usize,
        rounds: Option<usize>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let (table, rounds) = (table.table_for(&self.0.signature)?, self.rounds(rounds)?);
        let shares = matrix(py, table.rows, self.0.signature.classes.max(1))?;
        let mut cells = shares.readwrite();
        let cells = cells.as_slice_mut()?;
        run(py, threads, |job| self.0.predict_shares(&table, rounds, cells, job))?;
        Ok(shares)
    }

    /// Adds a round to `sums`, rows × outputs, and returns one column of predictions so far, or
    /// the class probabilities.
    fn add_round<'py>(
        &self,
        py: Python<'py>,
        table: TableArg<'py>,
        threads: usize,
        round: usize,
        mut sums: PyReadwriteArray2<'py, f64>,
        as_shares: bool,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let (table, sums) = (table.table_for(&self.0.signature)?, sums.as_slice_mut()?);
        let width = if as_shares { self.0.signature.classes } else { 1 };
        if round >= self.n_rounds() || width == 0 || sums.len() != table.rows * self.n_outputs() {
            return Err(PyValueError::new_err("the stage does not match the model"));
        }
        let answers = matrix(py, table.rows, width)?;
        let mut cells = answers.readwrite();
        let cells = cells.as_slice_mut()?;
        run(py, threads, |job| self.0.add_round(&table, round, sums, cells, as_shares, job))?;
        Ok(answers)
    }

    fn predict_one(&self, reader: &RowReader, row: &Bound<'_, PyAny>) -> PyResult<f64> {
        Ok(self.0.predict_one(&reader.read_for(&self.0.signature, row)?))
    }

    fn tree_sum(&self) -> PyTreeSum {
        PyTreeSum { sum: self.0.clone(), signature: self.0.signature.clone() }
    }

    fn to_bytes(&self) -> PyResult<Vec<u8>> {
        Ok(postcard::to_stdvec(&self.0.ensemble).map_err(Error::from)?)
    }

    #[staticmethod]
    fn from_bytes(bytes: &[u8], schema: SignatureArg) -> PyResult<Self> {
        let ensemble: Ensemble = postcard::from_bytes(bytes).map_err(Error::from)?;
        let signature = schema.signature();
        ensemble.validate(&signature)?;
        Ok(PyBooster::new(ensemble, signature))
    }
}
