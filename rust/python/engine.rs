//! The class from which every family's fitted model derives.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use numpy::{PyArray1, PyArray2, PyArrayMethods};
use pyo3::PyClass;
use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;

use super::row::RowReader;
use super::run::{require_reserve, run, run_briefly, usable_cores};
use super::stream::{PayloadArg, write_through};
use super::table::{SignatureArg, TableArg, fill_matrix, fill_vector};
use super::tree::PyTree;
use crate::data::{SparseRows, Table};
use crate::format::{self, Saved, Version, Writer};
use crate::model::{DeepModel, ExecutionMode};
use crate::support::job::Job;

#[pyclass(frozen, subclass, name = "Engine", module = "treewright._core")]
pub struct PyEngine(pub Arc<dyn Saved>, IsCompiled);

type IsCompiled = AtomicBool;
type DeepAndSparse<'a> = (&'a dyn DeepModel, Box<dyn SparseRows + 'a>);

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

    pub fn load<M: Saved + 'static, T: PyClass<BaseType = Self>>(
        py: Python<'_>,
        payload: PayloadArg,
        version: u32,
        schema: SignatureArg,
        family: impl FnOnce(Arc<M>) -> T,
    ) -> PyResult<Py<T>> {
        let version = Version::from_repr(version)
            .ok_or_else(|| PyValueError::new_err(format!("there is no format {version}")))?;
        let payload = payload.as_slice()?;
        let model =
            run(py, usable_cores(), |_| format::load(payload, version, schema.signature()))?;
        PyEngine::derive(py, model, family)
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

    fn table<'a>(&self, py: Python<'_>, table: &'a TableArg<'_>) -> PyResult<Table<'a>> {
        table.table_reading(self.0.signature(), self.compiled(py)?.columns_read())
    }

    /// The model and the rows, where those are answered soonest without being turned into columns.
    fn sparse_rows<'a>(
        &'a self,
        py: Python<'_>,
        table: &'a TableArg<'_>,
    ) -> PyResult<Option<DeepAndSparse<'a>>> {
        let model = self.compiled(py)?;
        let Some(deep) = model.as_deep() else { return Ok(None) };
        let rows = table.sparse_rows(model.signature())?;
        Ok(rows
            .filter(|rows| model.execution_mode(rows.shape()[0]) == ExecutionMode::Pool)
            .map(|rows| (deep, rows)))
    }

    /// Calls `answer(row, cells)` with each row's numbers and level codes, and its part of `out`.
    fn row_by_row(&self, table: &Table, out: &mut [f64], answer: impl Fn(&[f64], &mut [f64])) {
        let Some(width) = out.len().checked_div(table.rows) else { return };
        let mut values = vec![0.0; table.columns.len()];
        for (row, cells) in out.chunks_exact_mut(width).enumerate() {
            let read = |column: usize| values[column] = table.columns[column].value(row);
            match self.0.columns_read() {
                Some(columns) => columns.iter().copied().for_each(read),
                None => (0..table.columns.len()).for_each(read),
            }
            answer(&values, cells);
        }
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
        if let Some((model, rows)) = self.sparse_rows(py, &table)? {
            let predict =
                |out: &mut [f64], job: &Job| model.predict_sparse(&*rows, false, out, job);
            return fill_vector(py, rows.shape()[0], threads, predict);
        }
        let (model, given) = (&self.0, self.table(py, &table)?);
        let table = model.signature().derivation.extend(&given);
        let predict = |out: &mut [f64], job: &Job| model.predict(&table, out, job);
        let mode = model.execution_mode(table.rows);
        if mode == ExecutionMode::Pool {
            return fill_vector(py, table.rows, threads, predict);
        }
        let mut out = vec![0.0; table.rows];
        if mode == ExecutionMode::RowByRow {
            self.row_by_row(&table, &mut out, |row, cell| cell[0] = model.predict_one(row));
        } else {
            run_briefly(py, |job| predict(&mut out, job))?;
        }
        Ok(PyArray1::from_slice(py, &out))
    }

    fn predict_proba<'py>(
        &self,
        py: Python<'py>,
        table: TableArg<'py>,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        if let Some((model, rows)) = self.sparse_rows(py, &table)? {
            let predict = |out: &mut [f64], job: &Job| model.predict_sparse(&*rows, true, out, job);
            let shape = [rows.shape()[0], self.0.signature().response.width()];
            return fill_matrix(py, shape, threads, predict);
        }
        let (model, given) = (&self.0, self.table(py, &table)?);
        let table = model.signature().derivation.extend(&given);
        let predict = |out: &mut [f64], job: &Job| model.predict_proba(&table, out, job);
        let (mode, shape) =
            (model.execution_mode(table.rows), [table.rows, model.signature().response.width()]);
        if mode == ExecutionMode::Pool {
            return fill_matrix(py, shape, threads, predict);
        }
        let result = PyArray2::zeros(py, shape, false);
        let mut cells = result.readwrite();
        let out = cells.as_slice_mut()?;
        if mode == ExecutionMode::RowByRow {
            self.row_by_row(&table, out, |row, cells| model.predict_proba_one(row, cells));
        } else {
            run_briefly(py, |job| predict(out, job))?;
        }
        Ok(result)
    }

    fn predict_one(&self, reader: &RowReader, row: &Bound<'_, PyAny>) -> PyResult<f64> {
        let model = self.compiled(row.py())?;
        Ok(model.predict_one(&reader.read_for(model.signature(), row)?))
    }

    fn predict_proba_one<'py>(
        &self,
        reader: &RowReader,
        row: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let model = self.compiled(row.py())?;
        let mut proba = vec![0.0; model.signature().response.width()];
        model.predict_proba_one(&reader.read_for(model.signature(), row)?, &mut proba);
        Ok(PyArray1::from_slice(row.py(), &proba))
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
}
