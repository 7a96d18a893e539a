//! Growing and using forests.

use std::sync::{Arc, Mutex};

use numpy::{PyArray1, PyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pythonize::depythonize;

use super::columns::{Vector, slice};
use super::engine::PyEngine;
use super::run::{Bytes, run, run_over, run_with_progress};
use super::stream::write_through;
use super::table::{TableArg, TrainingArg, fill_array};
use crate::format::forest::{restored, stored};
use crate::format::{Saved, Writer};
use crate::layout::v3;
use crate::learn::forest::{self, Assessor, ForestGrower, Settings, Target};
use crate::model::Model;
use crate::model::forest::{Forest, Member};
use crate::support::error::{Error, Result};
use crate::support::job::Job;

#[pyclass(frozen, extends = PyEngine, name = "Forest", module = "treewright._core")]
pub struct PyForest(Arc<Forest>, Mutex<Option<Arc<Unassessed>>>);

/// What a new forest holds until it is assessed. It is locked only with the GIL held.
struct Unassessed {
    assessor: Assessor,
    /// Python's `Training` of the assessor's rows, and the settings of the fit.
    sample: Py<PyAny>,
    settings: Py<PyAny>,
    threads: usize,
}

/// The part of Python's `Training` that only forests read.
#[derive(FromPyObject)]
struct ForestOnlyArg<'py> {
    groups: Option<Vector<'py, u64>>,
}

/// Reads the arguments of a fit, and does a part of it.
fn fit<T: Send>(
    training: &Bound<'_, PyAny>,
    settings: &Bound<'_, PyAny>,
    threads: usize,
    progress: Option<Py<PyAny>>,
    work: impl FnOnce(Target, &Settings, &Job) -> Result<T> + Send,
) -> PyResult<T> {
    let (py, settings) = (settings.py(), depythonize::<Settings>(settings)?);
    let (ForestOnlyArg { groups }, training): (_, TrainingArg) =
        (training.extract()?, training.extract()?);
    let training = training.training()?;
    let events = training.response.events();
    let groups = groups.as_ref().map(|groups| slice(groups, training.table.rows)).transpose()?;
    run_with_progress(py, threads, progress, |job| {
        work(Target::new(&training, events, &settings).with_groups(groups), &settings, job)
    })
}

impl PyForest {
    pub fn of_assessed(forest: Arc<Forest>) -> Self {
        PyForest(forest, Mutex::default())
    }

    /// The forest that `work` makes, holding a copy of the rows on which it is to be assessed.
    fn fitted(
        training: &Bound<'_, PyAny>,
        settings: &Bound<'_, PyAny>,
        threads: usize,
        progress: Option<Py<PyAny>>,
        work: impl FnOnce(&Target, &Settings, &Job) -> Result<Forest> + Send,
    ) -> PyResult<Py<Self>> {
        let (forest, assessor) =
            fit(training, settings, threads, progress, |target, settings, job| {
                Ok((work(&target, settings, job)?, Assessor::new(&target, settings)))
            })?;
        let py = training.py();
        let rows = PyArray1::from_iter(py, assessor.rows.iter().map(|&row| row as isize));
        let (sample, settings) =
            (training.call_method1("take", (rows,))?.unbind(), settings.clone().unbind());
        let unassessed = Arc::new(Unassessed { assessor, sample, settings, threads });
        PyEngine::derive(py, forest, |forest| PyForest(forest, Mutex::new(Some(unassessed))))
    }

    /// The forest, which is first assessed if it is new.
    fn assessed(&self, py: Python<'_>) -> PyResult<&Forest> {
        let lock = || self.1.lock().expect("no panic under the lock");
        let unassessed = lock().clone();
        if let Some(Unassessed { assessor, sample, settings, threads }) = unassessed.as_deref() {
            let assess =
                |sample: Target, _: &Settings, job: &Job| assessor.assess(&self.0, sample, job);
            self.0.set_assessment(fit(sample.bind(py), settings.bind(py), *threads, None, assess)?);
            *lock() = None;
        }
        Ok(&self.0)
    }
}

#[pymethods]
impl PyForest {
    /// The `min_samples_leaf`, from that of the settings up, that does best out of bag on `rows`.
    #[staticmethod]
    fn choose_leaf_size(
        training: &Bound<'_, PyAny>,
        rows: Vector<'_, u32>,
        settings: &Bound<'_, PyAny>,
        threads: usize,
    ) -> PyResult<usize> {
        let rows = slice(&rows, rows.len())?;
        fit(training, settings, threads, None, |target, settings, job| {
            if rows.iter().any(|&row| row as usize >= target.training.table.rows) {
                return Err(Error::Invalid("the rows are not those of the table".into()));
            }
            forest::choose_leaf_size(&target, rows, settings, job)
        })
    }

    #[staticmethod]
    fn grow(
        training: &Bound<'_, PyAny>,
        settings: &Bound<'_, PyAny>,
        threads: usize,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Py<Self>> {
        PyForest::fitted(training, settings, threads, progress, forest::grow)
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
                ForestGrower::new(&target, settings, job)?.members(settings, start..stop)?;
            let part: Vec<_> = members.iter().map(|member| stored(&member.record)).collect();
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
        PyForest::fitted(training, settings, threads, None, |target, settings, job| {
            let mut members = Vec::new();
            for part in &parts {
                let part: Vec<v3::Member> = postcard::from_bytes(part)?;
                let records = part.into_iter().map(restored).collect();
                members.extend(Member::restore_all(records, &target.training.signature())?);
            }
            if members.len() != settings.n_trees {
                return Err(Error::Invalid("the parts do not make up the forest".into()));
            }
            forest::assemble(members, target, settings, job)
        })
    }

    /// This forest together with others that were grown on other rows of the same schema.
    fn pooled_with(
        &self,
        py: Python<'_>,
        others: Vec<Py<PyForest>>,
        threads: usize,
    ) -> PyResult<Py<Self>> {
        let all = std::iter::once(self).chain(others.iter().map(Py::get));
        let all: Vec<&Forest> = all.map(|each| each.assessed(py)).collect::<PyResult<_>>()?;
        PyEngine::derive(py, run(py, threads, |_| Forest::pool(&all))?, PyForest::of_assessed)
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
        self.0.mean_by_column(self.0.members.iter().flat_map(|member| &member.record.gains))
    }

    fn permutation_importance(&self, py: Python<'_>) -> PyResult<Vec<f64>> {
        Ok(self.assessed(py)?.assessment().permutation_importance.clone())
    }

    /// As `Engine.save`. A file holds the assessment, since it does not hold the rows for one.
    fn save(&self, write: &Bound<'_, PyAny>) -> PyResult<()> {
        let forest = self.assessed(write.py())?;
        write_through(write, |out| forest.write(&mut Writer(out)))
    }

    fn predict_quantiles<'py>(
        &self,
        py: Python<'py>,
        table: TableArg<'py>,
        levels: Vec<f64>,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        // The calibration may read columns that the members do not.
        let (forest, table) = (self.assessed(py)?, table.table_for(&self.0.signature)?);
        let shape = [table.rows, levels.len()];
        fill_array(py, shape, threads, |out, job| {
            forest.predict_quantiles(&table, &levels, out, job)
        })
    }

    fn predict_survival<'py>(
        &self,
        py: Python<'py>,
        table: TableArg<'py>,
        times: Vec<f64>,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let table = table.table_reading(&self.0.signature, self.0.columns_read())?;
        fill_array(py, [table.rows, times.len()], threads, |out, job| {
            self.0.predict_survival(&table, &times, out, job)
        })
    }
}
