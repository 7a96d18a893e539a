//! Borrows the forms in which Python's `Coded` stores its columns.

use std::cell::OnceCell;

use ndarray::Axis;
use numpy::{
    Element, PyArray1, PyArray2, PyArrayDescrMethods, PyArrayMethods, PyUntypedArray,
    PyUntypedArrayMethods,
};
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyList;

use super::run::{run_over, try_collect};
use crate::data::{ByRow, Column, Numbers, Sparse, SparseRows, Transposed};

pub type Vector<'py, T> = Bound<'py, PyArray1<T>>;
type Array<'py> = Bound<'py, PyUntypedArray>;

/// So many entries of a sparse matrix take about the memory of one node of a tree.
const ENTRIES_PER_ITEM: usize = 8;

/// Evaluates `body` with `T` as the type of an array's elements.
macro_rules! with_element {
    ($array:expr, $T:ident => $body:expr) => {
        with_element!($array, $T => $body; (b'f', 8) f64, (b'f', 4) f32, (b'i', 8) i64,
            (b'i', 4) i32, (b'i', 2) i16, (b'i', 1) i8, (b'u', 8) u64, (b'u', 4) u32,
            (b'u', 2) u16, (b'u', 1) u8)
    };
    ($array:expr, $T:ident => $body:expr; $($dtype:tt $element:ty),*) => {{
        let dtype = $array.dtype();
        match (dtype.kind(), dtype.itemsize()) {
            $($dtype if $array.is_aligned() => { type $T = $element; $body })*
            _ => Err(mismatch()),
        }
    }};
}

pub enum Stored<'py> {
    Listed(Vec<Listed<'py>>),
    Dense(Array<'py>),
    ByColumn(Compressed<'py>),
    ByRow(Compressed<'py>, OnceCell<Transposed>),
}

pub enum Listed<'py> {
    Array(Array<'py>),
    Entries(Vector<'py, i32>, Vector<'py, f64>),
}

/// A scipy matrix in CSR or CSC form.
#[derive(FromPyObject)]
pub struct Compressed<'py> {
    shape: (usize, usize),
    indptr: Array<'py>,
    indices: Array<'py>,
    data: Array<'py>,
}

impl<'py> Stored<'py> {
    /// From a list, or from Python's `Columns`.
    pub fn new(columns: &Bound<'py, PyAny>) -> PyResult<Self> {
        let py = columns.py();
        let stored = match columns.is_instance_of::<PyList>() {
            true => columns.clone(),
            false => columns.getattr(intern!(py, "stored"))?,
        };
        if let Ok(list) = stored.cast::<PyList>() {
            let listed = |column: Bound<'py, PyAny>| match column.cast::<PyUntypedArray>() {
                Ok(array) => Ok(Listed::Array(array.clone())),
                Err(_) => Ok(Listed::Entries(
                    column.getattr(intern!(py, "rows"))?.extract()?,
                    column.getattr(intern!(py, "values"))?.extract()?,
                )),
            };
            try_collect(list.iter().map(listed)).map(Stored::Listed)
        } else if let Ok(matrix) = stored.cast::<PyUntypedArray>() {
            Ok(Stored::Dense(matrix.clone()))
        } else if stored.getattr(intern!(py, "format"))?.eq(intern!(py, "csr"))? {
            Ok(Stored::ByRow(stored.extract()?, OnceCell::new()))
        } else {
            Ok(Stored::ByColumn(stored.extract()?))
        }
    }

    /// The matrix, if it is in CSR form, has this shape, and is nearly all zeros.
    pub fn sparse_rows(&self, shape: (usize, usize)) -> PyResult<Option<Box<dyn SparseRows + '_>>> {
        const MIN_CELLS_PER_ENTRY: usize = 16;
        let Stored::ByRow(matrix, _) = self else { return Ok(None) };
        let is_thin = matrix.data.len() * MIN_CELLS_PER_ENTRY <= shape.0.saturating_mul(shape.1);
        if !is_thin || matrix.shape != shape || matrix.indptr.len() != shape.0 + 1 {
            return Ok(None);
        }
        with_element!(matrix.indices, I => with_element!(matrix.data, T => {
            let (starts, columns) = (whole::<I>(&matrix.indptr)?, whole(&matrix.indices)?);
            let rows = ByRow { starts, columns, values: whole::<T>(&matrix.data)?, width: shape.1 };
            Ok(Some(Box::new(rows) as Box<dyn SparseRows>))
        }; (b'f', 8) f64, (b'f', 4) f32); (b'i', 8) i64, (b'i', 4) i32)
    }

    /// Columns other than those `wanted` may read as zeros. A matrix has no use for `levels`.
    pub fn columns(
        &self,
        levels: &Bound<'_, PyAny>,
        rows: usize,
        wanted: Option<&[usize]>,
    ) -> PyResult<Vec<Column<'_>>> {
        let sparse = |column| Column::Numeric(Numbers::Sparse(column));
        match self {
            Stored::Listed(list) => {
                let levels: Vec<Option<u32>> = levels.extract()?;
                try_collect(list.iter().zip(levels).map(|(each, levels)| each.column(levels, rows)))
            }
            Stored::Dense(matrix) if matrix.shape().first() == Some(&rows) => {
                with_element!(matrix, T => {
                    // SAFETY: as for `slice`.
                    let view = unsafe { matrix.cast::<PyArray2<T>>()?.as_array() };
                    let column = |at| Column::Numeric(view.index_axis_move(Axis(1), at).into());
                    try_collect((0..view.ncols()).map(column).map(Ok))
                })
            }
            Stored::ByColumn(matrix) if matrix.shape.0 == rows => {
                let (indices, values) = (whole::<i32>(&matrix.indices)?, whole(&matrix.data)?);
                let column = |span: &[i32]| {
                    let span = span[0] as usize..span[1] as usize;
                    Sparse::checked(indices.get(span.clone())?, values.get(span)?, rows).map(sparse)
                };
                let columns = whole(&matrix.indptr)?.windows(2).map(column);
                try_collect(columns.map(|column| column.ok_or_else(malformed)))
            }
            Stored::ByRow(matrix, cell) if matrix.indptr.len() == rows + 1 => {
                let transposed = matrix.transpose(wanted)?;
                try_collect(cell.get_or_init(|| transposed).columns().map(sparse).map(Ok))
            }
            _ => Err(mismatch()),
        }
    }
}

impl Listed<'_> {
    fn column(&self, levels: Option<u32>, rows: usize) -> PyResult<Column<'_>> {
        match (self, levels) {
            (Listed::Array(codes), Some(levels)) => {
                Ok(Column::Factor { codes: slice(codes.cast()?, rows)?, levels })
            }
            (Listed::Array(values), None) if values.len() == rows => with_element!(values, T => {
                // SAFETY: as for `slice`.
                Ok(Column::Numeric(unsafe { values.cast::<PyArray1<T>>()?.as_array() }.into()))
            }),
            (Listed::Entries(listed, values), None) => {
                let count = listed.len();
                let sparse = Sparse::checked(slice(listed, count)?, slice(values, count)?, rows);
                Ok(Column::Numeric(Numbers::Sparse(sparse.ok_or_else(malformed)?)))
            }
            _ => Err(mismatch()),
        }
    }
}

impl Compressed<'_> {
    fn transpose(&self, wanted: Option<&[usize]>) -> PyResult<Transposed> {
        let mut is_wanted = vec![wanted.is_none(); self.shape.1];
        for &column in wanted.unwrap_or_default() {
            *is_wanted.get_mut(column).ok_or_else(mismatch)? = true;
        }
        with_element!(self.indices, I => with_element!(self.data, T => {
            let parts = (whole::<I>(&self.indptr)?, whole(&self.indices)?, whole::<T>(&self.data)?);
            let transpose = || Transposed::new(parts, &is_wanted);
            run_over(self.data.py(), self.data.len() / ENTRIES_PER_ITEM, transpose)?.ok_or_else(malformed)
        }; (b'f', 8) f64, (b'f', 4) f32); (b'i', 8) i64, (b'i', 4) i32)
    }
}

fn whole<'a, T: Element>(array: &'a Array<'_>) -> PyResult<&'a [T]> {
    slice(array.cast()?, array.len())
}

pub fn slice<'a, T: Element>(array: &'a Vector<'_, T>, rows: usize) -> PyResult<&'a [T]> {
    // SAFETY: the array outlives the view, and this crate never borrows an input mutably. The
    // numpy crate's borrow tracker would take time quadratic in the columns of one matrix.
    let values = unsafe { array.as_slice() }?;
    if values.len() == rows { Ok(values) } else { Err(mismatch()) }
}

pub fn mismatch() -> PyErr {
    PyValueError::new_err("the coded columns do not match the model")
}

fn malformed() -> PyErr {
    Sparse::malformed().into()
}
