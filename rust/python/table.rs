//! Borrows numpy arrays as the engine's tables.

use ndarray::{Dimension, IntoDimension};
use numpy::{Element, PyArray, PyArray1, PyArrayMethods};
use pyo3::prelude::*;

use super::columns::{Stored, Vector, mismatch, slice};
use super::derived::PyDerivation;
use super::run::run;
use crate::data::{Column, Kind, Response, ResponseKind, Signature, SparseRows, Table, Training};
use crate::support::error::Result;
use crate::support::job::Job;

#[derive(FromPyObject)]
enum Array<'py> {
    Numbers(Vector<'py, f64>),
    Codes(Vector<'py, i32>),
}

/// Python's `Coded`.
#[derive(FromPyObject)]
pub struct TableArg<'py> {
    #[pyo3(from_py_with = Stored::new)]
    columns: Stored<'py>,
    levels: Bound<'py, PyAny>,
    pub n_rows: usize,
}

/// Python's `Training`.
#[derive(FromPyObject)]
pub struct TrainingArg<'py> {
    table: TableArg<'py>,
    response: Array<'py>,
    n_classes: usize,
    weights: Option<Vector<'py, f64>>,
    exposure: Option<Vector<'py, f64>>,
    events: Option<Vector<'py, bool>>,
}

/// Python's `Schema`.
#[derive(FromPyObject)]
pub struct SignatureArg {
    levels: Vec<Option<u32>>,
    n_classes: usize,
    derivation: Option<Py<PyDerivation>>,
}

pub fn kinds_of(levels: &[Option<u32>]) -> Vec<Kind> {
    let kind =
        |levels: &Option<u32>| levels.map_or(Kind::Numeric, |levels| Kind::Factor { levels });
    levels.iter().map(kind).collect()
}

impl SignatureArg {
    pub fn signature(&self) -> Signature {
        let response = match self.n_classes {
            0 => ResponseKind::Numeric,
            count => ResponseKind::Classes(count),
        };
        let mut signature = Signature::new(kinds_of(&self.levels), response);
        if let Some(PyDerivation { derivation, given }) = self.derivation.as_ref().map(Py::get) {
            assert_eq!(given, &signature.kinds, "a schema derives from its own columns");
            signature.kinds.resize(given.len() + derivation.columns().len(), Kind::Numeric);
            signature.derivation = derivation.clone();
        }
        signature
    }
}

impl TableArg<'_> {
    pub fn table(&self) -> PyResult<Table<'_>> {
        self.borrow(None)
    }

    /// The table, provided that it has the columns that a model was fitted on. A model with derived
    /// columns has yet to [`extend`](crate::data::Derivation::extend) it.
    pub fn table_for(&self, signature: &Signature) -> PyResult<Table<'_>> {
        self.table_reading(signature, None)
    }

    /// As [`table_for`](Self::table_for), but columns other than those `wanted` may read as zeros.
    pub fn table_reading(
        &self,
        signature: &Signature,
        wanted: Option<&[usize]>,
    ) -> PyResult<Table<'_>> {
        let given = signature.given();
        let wanted = wanted.map(|wanted| signature.derivation.inputs_of(wanted, given.len()));
        let table = self.borrow(wanted.as_deref())?;
        let fits = table.columns.iter().map(Column::kind).eq(given.iter().copied());
        if fits { Ok(table) } else { Err(mismatch()) }
    }

    /// The rows of a CSR matrix that is nearly all zeros, if it has just the columns of a model.
    pub fn sparse_rows(&self, signature: &Signature) -> PyResult<Option<Box<dyn SparseRows + '_>>> {
        let rows = self.columns.sparse_rows((self.n_rows, signature.kinds.len()))?;
        let are_numbers = || signature.kinds.iter().all(|&kind| kind == Kind::Numeric);
        Ok(rows.filter(|_| signature.derivation.columns().is_empty() && are_numbers()))
    }

    fn borrow(&self, wanted: Option<&[usize]>) -> PyResult<Table<'_>> {
        let columns = self.columns.columns(&self.levels, self.n_rows, wanted)?;
        Ok(Table { columns, rows: self.n_rows })
    }
}

impl TrainingArg<'_> {
    pub fn training(&self) -> PyResult<Training<'_>> {
        let table = self.table.table()?;
        let rows = table.rows;
        let response = match (&self.response, &self.exposure, &self.events) {
            (Array::Codes(labels), ..) => {
                Response::Classes { labels: slice(labels, rows)?, count: self.n_classes }
            }
            (Array::Numbers(times), _, Some(events)) => {
                Response::Survival { times: slice(times, rows)?, events: slice(events, rows)? }
            }
            (Array::Numbers(counts), Some(exposure), _) => {
                Response::Counts { counts: slice(counts, rows)?, exposure: slice(exposure, rows)? }
            }
            (Array::Numbers(values), ..) => Response::Numeric(slice(values, rows)?),
        };
        let weights =
            self.weights.as_ref().map(|weights| slice(weights, table.rows)).transpose()?;
        Ok(Training { table, response, weights })
    }
}

/// A zeroed row-major array that `work` fills without the GIL.
pub fn fill_array<T: Element + Send, D: Dimension>(
    py: Python<'_>,
    shape: impl IntoDimension<Dim = D>,
    threads: usize,
    work: impl FnOnce(&mut [T], &Job) -> Result<()> + Send,
) -> PyResult<Bound<'_, PyArray<T, D>>> {
    // numpy allocates it, so one that cannot fit raises `MemoryError`.
    let arguments = (shape.into_dimension().slice().to_vec(), T::get_dtype(py));
    let result: Bound<PyArray<T, D>> =
        py.import("numpy")?.call_method1("zeros", arguments)?.cast_into()?;
    let mut cells = result.readwrite();
    let cells = cells.as_slice_mut()?;
    run(py, threads, |job| work(cells, job))?;
    Ok(result)
}

#[pyfunction]
pub fn count_missing<'py>(
    py: Python<'py>,
    table: TableArg<'py>,
    threads: usize,
) -> PyResult<Vector<'py, u32>> {
    let table = table.table()?;
    Ok(PyArray1::from_vec(py, run(py, threads, |_| Ok(table.count_missing()))?))
}

#[pyfunction]
pub fn row_keys<'py>(
    py: Python<'py>,
    table: TableArg<'py>,
    threads: usize,
) -> PyResult<Vector<'py, u64>> {
    let table = table.table()?;
    fill_array(py, table.rows, threads, |keys, job| {
        table.add_row_keys(keys);
        job.check()
    })
}

#[pyfunction]
pub fn r_permutation(py: Python<'_>, rows: u32, seed: u32) -> PyResult<Vector<'_, u32>> {
    Ok(PyArray1::from_vec(
        py,
        run(py, 1, |job| crate::support::r_permutation::draw(rows, seed, job))?,
    ))
}
