//! What a factor gains by chance, for the warning of single trees.

use pyo3::prelude::*;

use crate::support::chance::Chance;

/// In units of what one fixed split gains. Each pair is the left side's count and the node's.
#[pyfunction]
pub fn gain_by_chance(
    levels: [usize; 2],
    rows: [usize; 2],
    skewness: f64,
    axes: usize,
    margin: f64,
) -> f64 {
    let further_axes = (axes.saturating_sub(1) as f64).sqrt();
    Chance { noise: 1.0, skewness, further_axes, further_rows: 0.0, margin }.gain(levels, rows)
}
