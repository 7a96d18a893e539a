//! A fitted booster.

use std::sync::Arc;

use numpy::{PyArray1, PyArray2, PyReadwriteArray2};
use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;

use crate::data::Signature;
use crate::error::Error;
use crate::learn::boost::{Booster, Ensemble, Loss};
use crate::python::engine::PyEngine;
use crate::python::table::{SignatureArg, TableArg, fill_matrix};

#[pyclass(frozen, extends = PyEngine, name = "Booster", module = "treewright._core.boost")]
pub struct PyBooster(Arc<Booster>);

impl PyBooster {
    pub fn new(py: Python<'_>, ensemble: Ensemble, signature: Signature) -> PyResult<Py<Self>> {
        PyEngine::derive(py, Booster::new(ensemble, signature), PyBooster)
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

    /// One column of predictions from the first rounds, or the class probabilities.
    fn predict_first<'py>(
        &self,
        py: Python<'py>,
        table: TableArg<'py>,
        threads: usize,
        rounds: usize,
        as_proba: bool,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        if rounds > self.n_rounds() {
            return Err(PyIndexError::new_err(rounds));
        }
        let table = table.table_for(&self.0.signature)?;
        let shape = [table.rows, if as_proba { self.0.signature.classes.max(1) } else { 1 }];
        fill_matrix(py, shape, threads, |out, job| {
            self.0.predict_first(&table, rounds, out, as_proba, job)
        })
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
        as_proba: bool,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let (table, sums) = (table.table_for(&self.0.signature)?, sums.as_slice_mut()?);
        let width = if as_proba { self.0.signature.classes } else { 1 };
        if round >= self.n_rounds() || width == 0 || sums.len() != table.rows * self.n_outputs() {
            return Err(PyValueError::new_err("the stage does not match the model"));
        }
        fill_matrix(py, [table.rows, width], threads, |out, job| {
            self.0.add_round(&table, round, sums, out, as_proba, job)
        })
    }

    #[staticmethod]
    fn from_bytes(py: Python<'_>, bytes: &[u8], schema: SignatureArg) -> PyResult<Py<Self>> {
        let ensemble: Ensemble = postcard::from_bytes(bytes).map_err(Error::from)?;
        let signature = schema.signature();
        ensemble.validate(&signature)?;
        PyBooster::new(py, ensemble, signature)
    }
}
