//! The class from which every family's fitted model derives.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ndarray::{Dimension, IntoDimension};
use numpy::{PyArray, PyArray1, PyArray2, PyArrayMethods, PyReadwriteArray2};
use pyo3::PyClass;
use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyType;

use super::bart::PyPosterior;
use super::boost::PyBooster;
use super::forest::PyForest;
use super::row::RowReader;
use super::run::{require_reserve, run, run_briefly, usable_cores};
use super::stream::{PayloadArg, write_through};
use super::table::{SignatureArg, TableArg, fill_array};
use super::tree::PyTree;
use crate::format::{self, Saved, Version, Writer};
use crate::model::{ExecutionMode, Output, StagedModel};
use crate::support::job::Job;

#[pyclass(frozen, subclass, name = "Engine", module = "treewright._core")]
pub struct PyEngine(pub Arc<dyn Saved>, IsCompiled);

type IsCompiled = AtomicBool;

impl PyEngine {
    /// An object of a family's class, which `family` makes of the same model.
    pub fn derive<M: Saved + 'static, T: PyClass<BaseType = Self>>(
        py: Python<'_>,
        model: M,
        family: impl FnOnce(Arc<M>) -> T,
    ) -> PyResult<Py<T>> {
        let model = Arc::new(model);
        let engine = PyEngine(model.clone(), IsCompiled::default());
        Py::new(py, PyClassInitializer::from(engine).add_subclass(family(model)))
    }

    /// The model, once its compiled form, which is as large as itself, has been built in a pool.
    #[inline]
    pub fn compiled(&self, py: Python<'_>) -> PyResult<&dyn Saved> {
        require_reserve()?;
        if !self.1.load(Relaxed) {
            run(py, 1, |_| {
                self.0.compile();
                Ok(())
            })?;
            self.1.store(true, Relaxed);
        }
        Ok(&*self.0)
    }

    /// An output of every row of a table, in the quickest way for so many.
    fn answer<'py, D: Dimension>(
        &self,
        py: Python<'py>,
        table: &TableArg<'_>,
        output: Output,
        shape: impl IntoDimension<Dim = D>,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray<f64, D>>> {
        let model = self.compiled(py)?;
        let (signature, mode) = (model.signature(), model.execution_mode(table.n_rows));
        if let Some(deep) = model.as_deep().filter(|_| mode == ExecutionMode::Pool)
            && let Some(rows) = table.sparse_rows(signature)?
        {
            return fill_array(py, shape, threads, |out, job| {
                deep.predict_sparse(&*rows, output, out, job)
            });
        }
        let given = table.table_reading(signature, model.columns_read())?;
        let table = signature.derivation.extend(&given);
        let predict = |out: &mut [f64], job: &Job| model.predict(&table, output, out, job);
        if mode == ExecutionMode::Pool {
            return fill_array(py, shape, threads, predict);
        }
        let result = PyArray::zeros(py, shape, false);
        // SAFETY: nothing else refers to the new array.
        let out = unsafe { result.as_slice_mut() }?;
        if mode == ExecutionMode::Brief {
            return run_briefly(py, |job| predict(out, job)).map(|()| result);
        }
        let mut values = vec![0.0; table.columns.len()];
        for (row, cells) in out.chunks_exact_mut(model.width(output)).enumerate() {
            let read = |column: usize| values[column] = table.columns[column].value(row);
            match model.columns_read() {
                Some(columns) => columns.iter().copied().for_each(read),
                None => (0..table.columns.len()).for_each(read),
            }
            model.predict_one(&values, output, cells);
        }
        Ok(result)
    }

    fn staged(&self) -> PyResult<&dyn StagedModel> {
        self.0.as_staged().ok_or_else(|| PyValueError::new_err("the model has no stages"))
    }
}

#[pymethods]
impl PyEngine {
    fn predict<'py>(
        &self,
        py: Python<'py>,
        table: TableArg<'py>,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        self.answer(py, &table, Output::Answer, table.n_rows, threads)
    }

    fn predict_proba<'py>(
        &self,
        py: Python<'py>,
        table: TableArg<'py>,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let shape = [table.n_rows, self.0.width(Output::Proba)];
        self.answer(py, &table, Output::Proba, shape, threads)
    }

    fn predict_one(&self, reader: &RowReader, row: &Bound<'_, PyAny>) -> PyResult<f64> {
        let (model, mut answer) = (self.compiled(row.py())?, [0.0]);
        model.predict_one(&reader.read_for(model.signature(), row)?, Output::Answer, &mut answer);
        Ok(answer[0])
    }

    fn predict_proba_one<'py>(
        &self,
        reader: &RowReader,
        row: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let model = self.compiled(row.py())?;
        let mut proba = vec![0.0; model.width(Output::Proba)];
        model.predict_one(&reader.read_for(model.signature(), row)?, Output::Proba, &mut proba);
        Ok(PyArray1::from_slice(row.py(), &proba))
    }

    #[getter]
    fn stage_shape(&self) -> PyResult<(usize, usize)> {
        Ok(self.staged()?.stage_shape())
    }

    fn add_stage<'py>(
        &self,
        table: TableArg<'py>,
        stage: usize,
        mut sums: PyReadwriteArray2<'py, f64>,
        output: Output,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let (py, model, signature) = (sums.py(), self.staged()?, self.0.signature());
        let given = table.table_reading(signature, self.compiled(py)?.columns_read())?;
        let (table, sums) = (signature.derivation.extend(&given), sums.as_slice_mut()?);
        let (stages, width) = model.stage_shape();
        if stage >= stages || sums.len() != table.rows * width {
            return Err(PyValueError::new_err("the stage does not match the model"));
        }
        fill_array(py, [table.rows, self.0.width(output)], threads, |out, job| {
            model.add_stage(&table, stage, sums, output, out, job)
        })
    }

    #[getter]
    fn link(&self) -> &'static str {
        self.0.link().into()
    }

    #[getter]
    fn base(&self) -> Vec<f64> {
        self.0.base()
    }

    #[getter]
    fn n_terms(&self, py: Python<'_>) -> PyResult<usize> {
        Ok(self.compiled(py)?.terms())
    }

    fn term(&self, py: Python<'_>, index: usize) -> PyResult<(Py<PyTree>, f64, Option<usize>)> {
        if index >= self.n_terms(py)? {
            return Err(PyIndexError::new_err(index));
        }
        let (tree, signature, scale, output) = run(py, 1, |_| {
            let (term, signature) = (self.0.term(index), self.0.signature());
            let signature =
                if term.output.is_some() { signature.of_score() } else { signature.clone() };
            Ok((term.tree.into_owned(), signature, term.scale, term.output))
        })?;
        Ok((PyTree::new(py, tree, signature)?, scale, output))
    }

    /// Hands the payload to `write`, piece by piece.
    fn save(&self, write: &Bound<'_, PyAny>) -> PyResult<()> {
        write_through(write, |out| self.0.write(&mut Writer(out)))
    }

    /// Undoes `save`, for the family on whose class it is called.
    #[classmethod]
    fn load(
        class: &Bound<'_, PyType>,
        payload: PayloadArg,
        version: u32,
        schema: SignatureArg,
    ) -> PyResult<Py<PyAny>> {
        let version = Version::from_repr(version)
            .ok_or_else(|| PyValueError::new_err(format!("there is no format {version}")))?;
        let (py, saved) = (class.py(), (payload.as_slice()?, version, &schema));
        match class.name()?.to_str()? {
            "Tree" => load_as(py, saved, PyTree),
            "Forest" => load_as(py, saved, PyForest::of_assessed),
            "Booster" => load_as(py, saved, PyBooster),
            "Posterior" => load_as(py, saved, PyPosterior),
            other => Err(PyValueError::new_err(format!("{other} is no family"))),
        }
    }
}

fn load_as<M: Saved + 'static, T: PyClass<BaseType = PyEngine>>(
    py: Python<'_>,
    (payload, version, schema): (&[u8], Version, &SignatureArg),
    family: impl FnOnce(Arc<M>) -> T,
) -> PyResult<Py<PyAny>> {
    let model = run(py, usable_cores(), |_| format::load(payload, version, schema.signature()))?;
    PyEngine::derive(py, model, family).map(Py::into_any)
}

impl FromPyObject<'_, '_> for Output {
    type Error = PyErr;

    fn extract(name: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let name: &str = name.extract()?;
        name.parse().map_err(|_| PyValueError::new_err(format!("there is no output {name:?}")))
    }
}
