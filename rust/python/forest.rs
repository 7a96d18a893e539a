//! Growing and using forests.

use std::sync::Arc;

use numpy::{PyArray1, PyArray2};
use pyo3::prelude::*;
use pythonize::depythonize;

use super::engine::PyEngine;
use super::run::{run, run_with_progress};
use super::stream::PayloadArg;
use super::table::{SignatureArg, TableArg, TrainingArg, fill_matrix};
use crate::error::Error;
use crate::format::forest::{restored, stored};
use crate::layout::v1;
use crate::learn::forest::{self, GrownMember, Settings};
use crate::model::forest::{Forest, Member};

#[pyclass(frozen, extends = PyEngine, name = "Forest", module = "treewright._core")]
pub struct PyForest(Arc<Forest>);

/// Members on their way from one process to another, with their ranks.
type Part<'a> = Vec<(v1::Member<'a>, Vec<Option<[f32; 2]>>)>;

#[pymethods]
impl PyForest {
    #[staticmethod]
    fn grow(
        training: TrainingArg<'_>,
        settings: &Bound<'_, PyAny>,
        threads: usize,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Py<Self>> {
        let (py, training) = (settings.py(), training.training()?);
        let settings: Settings = depythonize(settings)?;
        let forest = run_with_progress(py, threads, progress, |job| {
            let members = forest::grow(&training, &settings, 0..settings.n_trees, job)?;
            forest::assemble(members, &training, &settings, job)
        })?;
        PyEngine::derive(py, forest, PyForest)
    }

    /// The trees from `start` to `stop` of the forest that `grow` would give.
    #[staticmethod]
    fn grow_part(
        training: TrainingArg<'_>,
        settings: &Bound<'_, PyAny>,
        start: usize,
        stop: usize,
        threads: usize,
    ) -> PyResult<Vec<u8>> {
        let (py, training) = (settings.py(), training.training()?);
        let settings: Settings = depythonize(settings)?;
        run(py, threads, |job| {
            let members = forest::grow(&training, &settings, start..stop, job)?;
            let part: Part = members
                .iter()
                .map(|grown| (stored(&grown.member.record), grown.ranks.clone()))
                .collect();
            Ok(postcard::to_stdvec(&part)?)
        })
    }

    /// The forest that `grow` would give, from all its parts in order.
    #[staticmethod]
    fn join_parts(
        training: TrainingArg<'_>,
        settings: &Bound<'_, PyAny>,
        parts: Vec<Vec<u8>>,
        threads: usize,
    ) -> PyResult<Py<Self>> {
        let (py, training) = (settings.py(), training.training()?);
        let settings: Settings = depythonize(settings)?;
        let forest = run(py, threads, |job| {
            let mut members = Vec::new();
            for part in parts {
                let part: Part = postcard::from_bytes(&part)?;
                let (records, ranks): (_, Vec<_>) =
                    part.into_iter().map(|(member, ranks)| (restored(member), ranks)).unzip();
                let whole = Member::restore_all(records, &training.signature())?;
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
            forest::assemble(members, &training, &settings, job)
        })?;
        PyEngine::derive(py, forest, PyForest)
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
    fn oob_prediction<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_slice(py, &self.0.out_of_bag.predictions)
    }

    #[getter]
    fn oob_curve<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_iter(py, self.0.out_of_bag.curve.iter().map(|[loss, weight]| loss / weight))
    }

    /// The predicted class, the true class and the count of each cell that is not zero.
    #[getter]
    fn oob_confusion(&self) -> Vec<(u32, u32, u64)> {
        self.0.out_of_bag.confusion.iter().map(|(cell, &count)| (cell.0, cell.1, count)).collect()
    }

    fn gains(&self) -> Vec<f64> {
        self.0.mean_scores(|record| &record.gains)
    }

    fn permutation_importance(&self) -> Vec<f64> {
        self.0.mean_scores(|record| &record.permutation_importance)
    }

    fn predict_quantiles<'py>(
        &self,
        py: Python<'py>,
        table: TableArg<'py>,
        levels: Vec<f64>,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let table = table.table_for(&self.0.signature)?;
        let shape = [table.rows, levels.len()];
        fill_matrix(py, shape, threads, |out, job| {
            self.0.predict_quantiles(&table, &levels, out, job)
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
