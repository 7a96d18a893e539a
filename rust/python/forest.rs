//! Growing and using forests.

use std::sync::Arc;

use numpy::{PyArray1, PyArray2, PyReadwriteArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pythonize::depythonize;

use super::columns::{Vector, slice};
use super::engine::PyEngine;
use super::run::{Bytes, run, run_over, run_with_progress};
use super::stream::PayloadArg;
use super::table::{SignatureArg, TableArg, TrainingArg, fill_matrix};
use crate::data::Table;
use crate::format::forest::{restored, stored};
use crate::layout::v1;
use crate::learn::forest::{self, ForestGrower, GrownMember, Settings, Target};
use crate::model::Model;
use crate::model::forest::{Forest, Member, VoteLayout};
use crate::support::error::{Error, Result};
use crate::support::job::Job;

#[pyclass(frozen, extends = PyEngine, name = "Forest", module = "treewright._core")]
pub struct PyForest(Arc<Forest>);

/// Members on their way from one process to another, with their ranks.
type Part<'a> = Vec<(v1::Member<'a>, Vec<Option<[f32; 2]>>)>;

/// The part of Python's `Training` that only forests read.
#[derive(FromPyObject)]
struct EventsArg<'py> {
    events: Option<Vector<'py, bool>>,
}

/// Reads the arguments of a fit, and does a part of it.
fn fit<T: Send>(
    training: &Bound<'_, PyAny>,
    settings: &Bound<'_, PyAny>,
    threads: usize,
    progress: Option<Py<PyAny>>,
    work: impl FnOnce(&Target, &Settings, &Job) -> Result<T> + Send,
) -> PyResult<T> {
    let (py, settings) = (settings.py(), depythonize::<Settings>(settings)?);
    let (EventsArg { events }, training): (_, TrainingArg) =
        (training.extract()?, training.extract()?);
    let training = training.with_exposure()?;
    let events = events.as_ref().map(|events| slice(events, training.table.rows)).transpose()?;
    run_with_progress(py, threads, progress, |job| {
        work(&Target::new(&training, events, &settings), &settings, job)
    })
}

impl PyForest {
    fn table<'a>(&self, table: &'a TableArg<'_>) -> PyResult<Table<'a>> {
        table.table_reading(&self.0.signature, self.0.columns_read())
    }
}

#[pymethods]
impl PyForest {
    /// The `min_samples_leaf` that does best out of bag; that of the settings is ignored.
    #[staticmethod]
    fn choose_leaf_size(
        training: &Bound<'_, PyAny>,
        settings: &Bound<'_, PyAny>,
        threads: usize,
    ) -> PyResult<usize> {
        fit(training, settings, threads, None, forest::choose_leaf_size)
    }

    #[staticmethod]
    fn grow(
        training: &Bound<'_, PyAny>,
        settings: &Bound<'_, PyAny>,
        threads: usize,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Py<Self>> {
        let forest = fit(training, settings, threads, progress, |target, settings, job| {
            let members =
                ForestGrower::new(target, settings, job)?.members(settings, 0..settings.n_trees)?;
            forest::assemble(members, target, settings, job)
        })?;
        PyEngine::derive(settings.py(), forest, PyForest)
    }

    /// The trees from `start` to `stop` of the forest that `grow` would give.
    #[staticmethod]
    fn grow_part(
        training: &Bound<'_, PyAny>,
        settings: &Bound<'_, PyAny>,
        start: usize,
        stop: usize,
        threads: usize,
    ) -> PyResult<Bytes> {
        fit(training, settings, threads, None, |target, settings, job| {
            let members =
                ForestGrower::new(target, settings, job)?.members(settings, start..stop)?;
            let part: Part = members
                .iter()
                .map(|grown| (stored(&grown.member.record), grown.ranks.clone()))
                .collect();
            Ok(Bytes(postcard::to_stdvec(&part)?))
        })
    }

    /// The forest that `grow` would give, from all its parts in order.
    #[staticmethod]
    fn join_parts(
        training: &Bound<'_, PyAny>,
        settings: &Bound<'_, PyAny>,
        parts: Vec<PyBackedBytes>,
        threads: usize,
    ) -> PyResult<Py<Self>> {
        let forest = fit(training, settings, threads, None, |target, settings, job| {
            let mut members = Vec::new();
            for part in &parts {
                let part: Part = postcard::from_bytes(part)?;
                let (records, ranks): (_, Vec<_>) =
                    part.into_iter().map(|(member, ranks)| (restored(member), ranks)).unzip();
                let whole = Member::restore_all(records, &target.training.signature())?;
                members.extend(
                    whole
                        .into_iter()
                        .zip(ranks)
                        .map(|(member, ranks)| GrownMember { member, ranks }),
                );
            }
            if members.len() != settings.n_trees {
                return Err(Error::Invalid("the parts do not make up the forest".into()));
            }
            forest::assemble(members, target, settings, job)
        })?;
        PyEngine::derive(settings.py(), forest, PyForest)
    }

    /// This forest together with others that were grown on other rows of the same schema.
    fn pooled_with(
        &self,
        py: Python<'_>,
        others: Vec<Py<PyForest>>,
        threads: usize,
    ) -> PyResult<Py<Self>> {
        let all: Vec<&Forest> =
            std::iter::once(&*self.0).chain(others.iter().map(|f| &*f.get().0)).collect();
        PyEngine::derive(py, run(py, threads, |_| Forest::pool(&all))?, PyForest)
    }

    #[getter]
    fn oob_prediction<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let predictions = &self.0.out_of_bag.predictions;
        Ok(PyArray1::from_vec(py, run_over(py, predictions.len(), || predictions.to_vec())?))
    }

    #[getter]
    fn oob_curve<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_iter(py, self.0.out_of_bag.curve.iter().map(|[loss, weight]| loss / weight))
    }

    /// The predicted class, the true class and the weight of each cell that is not zero.
    #[getter]
    fn oob_confusion(&self) -> Vec<(u32, u32, f64)> {
        self.0.out_of_bag.confusion.iter().map(|(cell, &count)| (cell.0, cell.1, count)).collect()
    }

    fn gains(&self) -> Vec<f64> {
        self.0.mean_scores(|record| &record.gains)
    }

    fn permutation_importance(&self) -> Vec<f64> {
        self.0.mean_scores(|record| &record.permutation_importance)
    }

    /// The columns of the sums that `add_member` keeps.
    #[getter]
    fn vote_width(&self) -> usize {
        VoteLayout(self.0.signature.response).width()
    }

    /// Adds a member to `sums`, and returns the answers or the probabilities of those up to it.
    fn add_member<'py>(
        &self,
        py: Python<'py>,
        table: TableArg<'py>,
        threads: usize,
        index: usize,
        mut sums: PyReadwriteArray2<'py, f64>,
        gives_proba: bool,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let (table, sums) = (self.table(&table)?, sums.as_slice_mut()?);
        if index >= self.0.members.len() || sums.len() != table.rows * self.vote_width() {
            return Err(PyValueError::new_err("the stage does not match the model"));
        }
        let width = if gives_proba { self.0.floors.len() } else { 1 };
        fill_matrix(py, [table.rows, width], threads, |out, job| {
            self.0.add_member(&table, index, sums, gives_proba, out, job)
        })
    }

    fn predict_quantiles<'py>(
        &self,
        py: Python<'py>,
        table: TableArg<'py>,
        levels: Vec<f64>,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let table = self.table(&table)?;
        let shape = [table.rows, levels.len()];
        fill_matrix(py, shape, threads, |out, job| {
            self.0.predict_quantiles(&table, &levels, out, job)
        })
    }

    fn predict_survival<'py>(
        &self,
        py: Python<'py>,
        table: TableArg<'py>,
        times: Vec<f64>,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let table = self.table(&table)?;
        fill_matrix(py, [table.rows, times.len()], threads, |out, job| {
            self.0.predict_survival(&table, &times, out, job)
        })
    }

    #[staticmethod]
    fn load(
        py: Python<'_>,
        payload: PayloadArg,
        version: u32,
        schema: SignatureArg,
    ) -> PyResult<Py<Self>> {
        PyEngine::load(py, payload, version, schema, PyForest)
    }
}
