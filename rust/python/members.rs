//! Where rows come to rest in each tree of an ensemble.

use numpy::PyArray2;
use pyo3::prelude::*;
use rayon::prelude::*;

use super::engine::PyEngine;
use super::table::{TableArg, fill_array};
use crate::model::SingleTree;
use crate::tree::Tree;

/// Trees × rows: the number of each row's leaf, or zero if that number is too large.
#[pyfunction]
pub fn apply_members<'py>(
    py: Python<'py>,
    model: &PyEngine,
    table: TableArg<'py>,
    threads: usize,
) -> PyResult<Bound<'py, PyArray2<i64>>> {
    let (model, signature) = (model.compiled(py)?, model.0.signature());
    let given = table.table_for(signature)?;
    let table = signature.derivation.extend(&given);
    fill_array(py, [model.terms(), table.rows], threads, |out, job| {
        out.par_chunks_mut(table.rows.max(1)).enumerate().try_for_each(|(index, out)| {
            let member = SingleTree::new(model.term(index).tree.into_owned(), signature.clone());
            let (numbers, mut leaves) = (node_numbers(&member.tree), vec![0; table.rows]);
            member.apply(&table, &mut leaves, job)?;
            out.iter_mut().zip(leaves).for_each(|(cell, leaf)| *cell = numbers[leaf as usize]);
            Ok(())
        })
    })
}

/// Node k of a binary tree has children 2k and 2k + 1.
fn node_numbers(tree: &Tree) -> Vec<i64> {
    let mut numbers = vec![1i64; tree.nodes.len()];
    for (index, node) in tree.nodes.iter().enumerate() {
        let doubled = numbers[index].checked_mul(2).filter(|&number| number > 0);
        for (child, branch) in node.children().zip(0..) {
            numbers[child] = doubled.map_or(0, |number| number + branch);
        }
    }
    numbers
}
