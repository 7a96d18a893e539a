//! Derived columns: working them out, and finding directions for them.

use numpy::{PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pythonize::depythonize;
use rayon::prelude::*;

use super::columns::mismatch;
use super::run::run;
use super::table::{TableArg, fill_array, kinds_of};
use crate::data::{Calendar, Column, Derivation, Kind};
use crate::learn::directions::{Examples, Settings, first_layer, ridge};

#[pyclass(frozen, name = "Derivation", module = "treewright._core")]
pub struct PyDerivation {
    pub derivation: Derivation,
    pub given: Vec<Kind>,
}

#[pymethods]
impl PyDerivation {
    #[new]
    fn new(columns: &Bound<'_, PyAny>, levels: Vec<Option<u32>>) -> PyResult<Self> {
        let given = kinds_of(&levels);
        let columns =
            depythonize(columns).map_err(|error| PyValueError::new_err(error.to_string()))?;
        Ok(PyDerivation { derivation: Derivation::new(columns, &given)?, given })
    }

    /// Derived columns × rows.
    fn values<'py>(
        &self,
        py: Python<'py>,
        table: TableArg<'py>,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let given = table.table()?;
        if given.kinds() != self.given {
            return Err(mismatch());
        }
        let extended = self.derivation.extend(&given);
        let derived = &extended.columns[self.given.len()..];
        fill_array(py, [derived.len(), given.rows], threads, |out, job| {
            out.par_chunks_mut(given.rows.max(1)).zip(derived).try_for_each(|(out, column)| {
                if let Column::Numeric(values) = column {
                    values.block(0..given.rows, out);
                }
                job.check()
            })
        })
    }
}

/// `calendar` is the formula of a derived column: its `part`, `transitions` and `offsets`.
#[pyfunction]
pub fn calendar_part<'py>(
    times: PyReadonlyArray1<'py, f64>,
    calendar: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (py, times) = (calendar.py(), times.as_array());
    let calendar = Some(depythonize(calendar)?).filter(Calendar::is_valid).ok_or_else(mismatch)?;
    fill_array(py, times.len(), 1, |out, _| {
        out.iter_mut().zip(times).for_each(|(part, &time)| *part = calendar.part_of(time));
        Ok(())
    })
}

type Directions = Vec<Vec<f64>>;

/// The ridge's direction for each target, the network's directions, and the network's error.
#[pyfunction]
pub fn find_directions(
    inputs: PyReadonlyArray2<'_, f32>,
    targets: PyReadonlyArray2<'_, f32>,
    settings: &Bound<'_, PyAny>,
) -> PyResult<(Directions, Directions, f64)> {
    let (py, settings): (_, Settings) = (settings.py(), depythonize(settings)?);
    let count = inputs.shape()[0];
    let is_by_row = inputs.is_c_contiguous() && targets.is_c_contiguous();
    if inputs.is_empty() || targets.shape()[0] != count || !is_by_row {
        return Err(mismatch());
    }
    let rows = Examples { inputs: inputs.as_slice()?, targets: targets.as_slice()?, count };
    run(py, 1, |job| {
        let (units, error) = first_layer(&rows, &settings, job)?;
        Ok((ridge(&rows), units, error))
    })
}
