//! Shapley values of any model.

use numpy::{PyArray3, PyArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::engine::PyEngine;
use super::run::run;
use super::table::TableArg;
use crate::predict::shap;

#[pyfunction]
pub fn explain<'py>(
    py: Python<'py>,
    model: &PyEngine,
    table: TableArg<'py>,
    first_output: usize,
    values: Bound<'py, PyArray3<f64>>,
    threads: usize,
) -> PyResult<Vec<f64>> {
    let (given, derivation) =
        (table.table_for(model.0.signature())?, &model.0.signature().derivation);
    let table = derivation.extend(&given);
    let mut values = values.readwrite();
    let mut values = values.as_array_mut();
    let outputs = first_output..model.0.base().len();
    if values.dim() != (table.rows, table.columns.len(), outputs.len()) {
        return Err(PyValueError::new_err("the values do not match the table"));
    }
    run(py, threads, |job| {
        let bases = shap::explain(&*model.0, first_output, &table, values.view_mut(), job)?;
        shap::credit_inputs(&*model.0, derivation, &given, values, job).map(|()| bases)
    })
}
