//! A fitted booster.

use std::sync::Arc;

use numpy::{PyArray1, PyArray2};
use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;

use crate::data::Signature;
use crate::model::boosting::{Booster, Curves, Ensemble};
use crate::model::{Model, Output};
use crate::python::engine::PyEngine;
use crate::python::run::run;
use crate::python::table::{SignatureArg, TableArg, fill_array};

#[pyclass(frozen, extends = PyEngine, name = "Booster", module = "treewright._core")]
pub struct PyBooster(pub Arc<Booster>);

impl PyBooster {
    pub fn new(
        py: Python<'_>,
        (ensemble, curves): (Ensemble, Curves),
        signature: Signature,
    ) -> PyResult<Py<Self>> {
        PyEngine::derive(py, Booster::new(ensemble, Some(curves), signature), PyBooster)
    }
}

#[pymethods]
impl PyBooster {
    #[getter]
    fn n_rounds(&self) -> usize {
        self.0.rounds()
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
        self.0.curves.as_ref().map_or(self.0.rounds(), |curves| curves.best_rounds)
    }

    #[getter]
    fn train_curve<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_slice(py, self.0.curves.as_ref().map_or(&[], |curves| &curves.train))
    }

    #[getter]
    fn validation_curve<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyArray1<f64>>> {
        let curve = &self.0.curves.as_ref()?.validation;
        (!curve.is_empty()).then(|| PyArray1::from_slice(py, curve))
    }

    /// This model, whose rows started from the scores of `first`, as one that begins with its trees.
    fn following(&self, py: Python<'_>, first: &PyBooster) -> PyResult<Py<Self>> {
        let (earlier, later) = (&first.0, &self.0);
        if (&earlier.signature, earlier.ensemble.link) != (&later.signature, later.ensemble.link) {
            return Err(PyValueError::new_err("the models do not match"));
        }
        let mut ensemble = run(py, 1, |_| {
            let mut ensemble = earlier.ensemble.clone();
            ensemble.trees.extend_from_slice(&later.ensemble.trees);
            Ok(ensemble)
        })?;
        ensemble.base.iter_mut().zip(&later.ensemble.base).for_each(|(base, shift)| *base += shift);
        // The earlier rounds were not measured on these rows.
        let after = |curve: &[f64]| {
            [&vec![f64::NAN; earlier.rounds() * usize::from(!curve.is_empty())], curve].concat()
        };
        let curves = later.curves.as_ref().map(|curves| Curves {
            train: after(&curves.train),
            validation: after(&curves.validation),
            best_rounds: earlier.rounds() + curves.best_rounds,
        });
        PyEngine::derive(py, Booster::new(ensemble, curves, later.signature.clone()), PyBooster)
    }

    /// With `shift` added to every score.
    fn shifted(&self, py: Python<'_>, shift: f64) -> PyResult<Py<Self>> {
        let Booster { ensemble, curves, signature, .. } = &*self.0;
        let base = ensemble.base.iter().map(|base| base + shift).collect();
        let ensemble = run(py, 1, |_| Ok(Ensemble { base, ..ensemble.clone() }))?;
        PyEngine::derive(py, Booster::new(ensemble, curves.clone(), signature.clone()), PyBooster)
    }

    /// This model, fitted on the first of a schema's columns and derived columns, as one that takes
    /// the user's table and works out the rest.
    fn deriving(&self, py: Python<'_>, schema: SignatureArg) -> PyResult<Py<Self>> {
        let (own, signature) = (&self.0, schema.signature());
        let fits = signature.kinds.starts_with(&own.signature.kinds)
            && signature.response == own.signature.response;
        if !fits {
            return Err(PyValueError::new_err("the model does not match the schema"));
        }
        let copy = || Booster::new(own.ensemble.clone(), own.curves.clone(), signature);
        PyEngine::derive(py, run(py, 1, |_| Ok(copy()))?, PyBooster)
    }

    fn blended(&self, py: Python<'_>, other: &PyBooster) -> PyResult<Py<Self>> {
        PyEngine::derive(py, run(py, 1, |_| self.0.blended(&other.0))?, PyBooster)
    }

    fn gains(&self) -> Vec<f64> {
        let mut gains = vec![0.0; self.0.signature.kinds.len()];
        self.0.ensemble.trees.iter().for_each(|tree| tree.add_gains(&mut gains));
        self.0.signature.derivation.share_gains(&mut gains);
        gains
    }

    /// Each row's "answer", "proba" or "scores" by the first rounds.
    fn predict_first<'py>(
        &self,
        py: Python<'py>,
        table: TableArg<'py>,
        threads: usize,
        rounds: usize,
        output: Output,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        if rounds > self.n_rounds() {
            return Err(PyIndexError::new_err(rounds));
        }
        let given = table.table_for(&self.0.signature)?;
        let table = self.0.signature.derivation.extend(&given);
        let shape = [table.rows, self.0.width(output)];
        fill_array(py, shape, threads, |out, job| {
            self.0.predict_first(&table, rounds, output, out, job)
        })
    }
}
