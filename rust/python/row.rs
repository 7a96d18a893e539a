//! Codes one Python row without building a table, for predictions that take microseconds.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyInt, PyList, PyTuple};

use crate::data::{Kind, Signature};

/// One predictor, as Python's `Schema.row_reader` describes it.
#[derive(FromPyObject)]
struct Field(
    /// The key in a mapping.
    Py<PyAny>,
    /// Whether a Python number is its own code.
    bool,
    /// The code of each known level.
    Option<Py<PyDict>>,
    /// Codes any other value, or raises the error that names the column.
    Py<PyAny>,
);

#[pyclass(frozen, module = "treewright._core")]
pub struct RowReader {
    fields: Vec<Field>,
    /// Turns any other kind of row into a list of values, or raises the error that says why not.
    as_list: Py<PyAny>,
}

#[pymethods]
impl RowReader {
    #[new]
    fn new(fields: Vec<Field>, as_list: Py<PyAny>) -> Self {
        RowReader { fields, as_list }
    }

    /// The row's numbers and level codes, with NaN for what is missing or unseen.
    fn read(&self, row: &Bound<'_, PyAny>) -> PyResult<Vec<f64>> {
        if let Some(values) = self.read_builtin(row)? {
            return Ok(values);
        }
        let list = self.as_list.bind(row.py()).call1((row,))?;
        self.read_builtin(&list)?.ok_or_else(|| PyTypeError::new_err("the row cannot be read"))
    }
}

impl RowReader {
    /// The coded row with its derived values, provided that it fits a model's columns.
    pub fn read_for(&self, signature: &Signature, row: &Bound<'_, PyAny>) -> PyResult<Vec<f64>> {
        let (mut values, given) = (self.read(row)?, signature.given());
        let fits = |(&value, kind): (&f64, &Kind)| match *kind {
            Kind::Numeric => true,
            Kind::Factor { levels } => value.is_nan() || (0.0..f64::from(levels)).contains(&value),
        };
        if values.len() == given.len() && values.iter().zip(given).all(fits) {
            signature.derivation.extend_row(&mut values);
            Ok(values)
        } else {
            Err(PyValueError::new_err("the coded row does not match the model"))
        }
    }

    fn read_builtin(&self, row: &Bound<'_, PyAny>) -> PyResult<Option<Vec<f64>>> {
        if let Ok(mapping) = row.cast::<PyDict>() {
            let mut values = Vec::with_capacity(self.fields.len());
            for field in &self.fields {
                let Some(value) = mapping.get_item(&field.0)? else { return Ok(None) };
                values.push(field.code(&value)?);
            }
            Ok(Some(values))
        } else if let Ok(list) = row.cast_exact::<PyList>() {
            self.read_in_order(list.iter())
        } else if let Ok(tuple) = row.cast_exact::<PyTuple>() {
            self.read_in_order(tuple.iter())
        } else {
            Ok(None)
        }
    }

    fn read_in_order<'py>(
        &self,
        row: impl ExactSizeIterator<Item = Bound<'py, PyAny>>,
    ) -> PyResult<Option<Vec<f64>>> {
        if row.len() != self.fields.len() {
            return Ok(None);
        }
        let mut values = Vec::with_capacity(self.fields.len());
        for (field, value) in self.fields.iter().zip(row) {
            values.push(field.code(&value)?);
        }
        Ok(Some(values))
    }
}

impl Field {
    #[inline]
    fn code(&self, value: &Bound<'_, PyAny>) -> PyResult<f64> {
        let Field(_, is_plain_number, codes, convert) = self;
        if *is_plain_number {
            if let Ok(number) = value.cast::<PyFloat>() {
                return Ok(number.value());
            }
            if value.is_exact_instance_of::<PyInt>() {
                return value.extract();
            }
        } else if let Some(codes) = codes
            && let Ok(Some(code)) = codes.bind(value.py()).get_item(value)
        {
            return code.extract();
        }
        convert.bind(value.py()).call1((value,))?.extract()
    }
}
