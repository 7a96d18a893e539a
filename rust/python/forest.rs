//! Growing and using forests.

use std::sync::Arc;

use numpy::{PyArray1, PyArray2};
use pyo3::prelude::*;

use super::binary::criterion;
use super::engine::PyEngine;
use super::run::{run, run_with_progress};
use super::table::{SignatureArg, TableArg, TrainingArg, fill_matrix};
use crate::error::Error;
use crate::learn::forest::{self, Forest, Member, Record, Settings};

#[pyclass(frozen, extends = PyEngine, name = "Forest", module = "treewright._core")]
pub struct PyForest(Arc<Forest>);

/// Members on their way from one process to another.
type Part = (Vec<Record>, Vec<Vec<Option<[f32; 2]>>>);

fn settings(given: &Bound<'_, PyAny>, rows: usize) -> PyResult<Settings> {
    let fraction: f64 = given.get_item("sample_fraction")?.extract()?;
    Ok(Settings {
        trees: given.get_item("n_trees")?.extract()?,
        criterion: criterion(given.get_item("criterion")?.extract()?)?,
        max_features: given.get_item("max_features")?.extract()?,
        min_leaf_rows: given.get_item("min_samples_leaf")?.extract()?,
        max_depth: given.get_item("max_depth")?.extract::<Option<_>>()?.unwrap_or(usize::MAX),
        sample_size: ((fraction * rows as f64).round() as usize).clamp(1, rows),
        replace: given.get_item("replace")?.extract()?,
        seed: given.get_item("seed")?.extract()?,
    })
}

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
        let settings = self::settings(settings, training.table.rows)?;
        let forest = run_with_progress(py, threads, progress, |job| {
            let members = forest::grow(&training, &settings, 0..settings.trees, job)?;
            Forest::assemble(members, &training, &settings, job)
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
        let settings = self::settings(settings, training.table.rows)?;
        run(py, threads, |job| {
            let members = forest::grow(&training, &settings, start..stop, job)?;
            let part: Part =
                members.into_iter().map(|member| (member.record, member.ranks)).unzip();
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
        let settings = self::settings(settings, training.table.rows)?;
        let forest = run(py, threads, |job| {
            let mut members = Vec::new();
            for part in parts {
                let (records, ranks): Part = postcard::from_bytes(&part)?;
                let restored = Member::restore_all(records, &training.signature())?;
                members.extend(
                    restored.into_iter().zip(ranks).map(|(member, ranks)| member.with_ranks(ranks)),
                );
            }
            if members.len() != settings.trees {
                return Err(Error::Invalid("the parts do not make up the forest".into()));
            }
            Forest::assemble(members, &training, &settings, job)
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

    fn harms(&self) -> Vec<f64> {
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
    fn from_bytes(py: Python<'_>, bytes: &[u8], schema: SignatureArg) -> PyResult<Py<Self>> {
        let threads = super::run::usable_cores();
        PyEngine::derive(
            py,
            run(py, threads, |_| Forest::from_bytes(bytes, schema.signature()))?,
            PyForest,
        )
    }
}
