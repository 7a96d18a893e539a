//! One fitted tree.

use std::collections::HashSet;
use std::sync::Arc;

use numpy::PyArray1;
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;

use super::engine::PyEngine;
use super::node::NodeView;
use super::row::RowReader;
use super::run::{require_reserve, run_over};
use super::table::{TableArg, fill_array};
use crate::data::Signature;
use crate::model::SingleTree;
use crate::tree::Tree;

#[pyclass(frozen, extends = PyEngine, name = "Tree", module = "treewright._core")]
pub struct PyTree(pub Arc<SingleTree>);

impl PyTree {
    pub fn new(py: Python<'_>, tree: Tree, signature: Signature) -> PyResult<Py<Self>> {
        PyEngine::derive(py, SingleTree::new(tree, signature), PyTree)
    }
}

#[pymethods]
impl PyTree {
    #[getter]
    fn n_nodes(&self) -> usize {
        self.0.tree.nodes.len()
    }

    #[getter]
    fn n_leaves(&self) -> usize {
        self.0.tree.leaves()
    }

    #[getter]
    fn depth(&self, py: Python<'_>) -> PyResult<usize> {
        run_over(py, self.n_nodes(), || self.0.tree.depth())
    }

    fn node(&self, py: Python<'_>, index: usize) -> PyResult<NodeView> {
        require_reserve()?;
        NodeView::new(py, self.0.tree.nodes.get(index).ok_or_else(|| PyIndexError::new_err(index))?)
    }

    #[getter]
    fn is_binary(&self) -> bool {
        self.0.tree.splits().all(|split| split.test.branches() == 2)
    }

    /// A copy in which the given nodes are leaves.
    fn cut(&self, py: Python<'_>, nodes: HashSet<usize>) -> PyResult<Py<Self>> {
        let tree = run_over(py, self.n_nodes(), || self.0.tree.cut(|node| nodes.contains(&node)))?;
        PyTree::new(py, tree, self.0.signature.clone())
    }

    /// A copy of a tree of scores with the sign of every value turned.
    fn negated(&self, py: Python<'_>) -> PyResult<Py<Self>> {
        let tree = run_over(py, self.n_nodes(), || {
            let mut tree = self.0.tree.clone();
            tree.nodes.iter_mut().for_each(|node| node.value = 0.0 - node.value);
            tree
        })?;
        PyTree::new(py, tree, self.0.signature.clone())
    }

    fn gains(&self) -> Vec<f64> {
        let mut gains = vec![0.0; self.0.signature.kinds.len()];
        self.0.tree.add_gains(&mut gains);
        self.0.signature.derivation.share_gains(&mut gains);
        gains
    }

    fn apply<'py>(
        &self,
        py: Python<'py>,
        table: TableArg<'py>,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray1<u32>>> {
        let given = table.table_for(&self.0.signature)?;
        let table = self.0.signature.derivation.extend(&given);
        fill_array(py, table.rows, threads, |out, job| self.0.apply(&table, out, job))
    }

    /// The nodes that a row passes, from the root.
    fn path(&self, reader: &RowReader, row: &Bound<'_, PyAny>) -> PyResult<Vec<usize>> {
        require_reserve()?;
        let row = reader.read_for(&self.0.signature, row)?;
        let step = |&node: &usize| self.0.tree.step(node, |column| row[column]);
        Ok(std::iter::successors(Some(0), step).collect())
    }
}
