//! Harrell's concordance.

use numpy::PyUntypedArrayMethods;
use pyo3::prelude::*;

use super::columns::{Vector, slice};
use super::run::run_over;

#[pyfunction]
pub fn concordance(
    py: Python<'_>,
    times: Vector<'_, f64>,
    events: Vector<'_, bool>,
    risks: Vector<'_, f64>,
    weights: Option<Vector<'_, f64>>,
) -> PyResult<f64> {
    let rows = times.len();
    let (times, events, risks) =
        (slice(&times, rows)?, slice(&events, rows)?, slice(&risks, rows)?);
    let weights = weights.as_ref().map(|weights| slice(weights, rows)).transpose()?;
    run_over(py, rows, || crate::learn::concordance::concordance(times, events, risks, weights))
}
