//! One fitted tree, and any model as a sum of trees.

use std::collections::HashSet;
use std::sync::Arc;

use numpy::{PyArray1, PyArray2};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;

use super::node::NodeView;
use super::row::RowReader;
use super::table::{SignatureArg, TableArg, fill_matrix, fill_vector};
use crate::data::Signature;
use crate::error::Error;
use crate::predict::SingleTree;
use crate::tree::{Tree, TreeSum};

#[pyclass(frozen, name = "Tree", module = "treewright._core")]
pub struct PyTree(pub Arc<SingleTree>);

impl PyTree {
    pub fn new(tree: Tree, signature: Signature) -> Self {
        PyTree(Arc::new(SingleTree::new(tree, signature)))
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
    fn depth(&self) -> usize {
        self.0.tree.depth()
    }

    fn node(&self, py: Python<'_>, index: usize) -> PyResult<NodeView> {
        NodeView::new(py, self.0.tree.nodes.get(index).ok_or_else(|| PyIndexError::new_err(index))?)
    }

    #[getter]
    fn is_binary(&self) -> bool {
        let mut splits = self.0.tree.nodes.iter().filter_map(|node| node.split.as_ref());
        splits.all(|split| split.test.branches() == 2)
    }

    /// A copy in which the given nodes are leaves.
    fn cut(&self, nodes: HashSet<usize>) -> Self {
        PyTree::new(self.0.tree.cut(|node| nodes.contains(&node)), self.0.signature.clone())
    }

    fn gains(&self) -> Vec<f64> {
        let mut gains = vec![0.0; self.0.signature.kinds.len()];
        self.0.tree.add_gains(&mut gains);
        gains
    }

    fn apply<'py>(
        &self,
        py: Python<'py>,
        table: TableArg<'py>,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray1<u32>>> {
        let table = table.table_for(&self.0.signature)?;
        fill_vector(py, table.rows, threads, |out, job| self.0.apply(&table, out, job))
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        table: TableArg<'py>,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let table = table.table_for(&self.0.signature)?;
        fill_vector(py, table.rows, threads, |out, job| self.0.predict(&table, out, job))
    }

    fn predict_proba<'py>(
        &self,
        py: Python<'py>,
        table: TableArg<'py>,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let table = table.table_for(&self.0.signature)?;
        let shape = [table.rows, self.0.signature.classes.max(1)];
        fill_matrix(py, shape, threads, |out, job| self.0.predict_shares(&table, out, job))
    }

    fn predict_one(&self, reader: &RowReader, row: &Bound<'_, PyAny>) -> PyResult<f64> {
        Ok(self.0.predict_one(&reader.read_for(&self.0.signature, row)?))
    }

    /// The nodes that a row passes, from the root.
    fn path(&self, reader: &RowReader, row: &Bound<'_, PyAny>) -> PyResult<Vec<usize>> {
        let row = reader.read_for(&self.0.signature, row)?;
        let step = |&node: &usize| self.0.tree.step(node, |column| row[column]);
        Ok(std::iter::successors(Some(0), step).collect())
    }

    fn tree_sum(&self) -> PyTreeSum {
        PyTreeSum { sum: self.0.clone(), signature: self.0.signature.clone() }
    }

    fn to_bytes(&self) -> PyResult<Vec<u8>> {
        Ok(postcard::to_stdvec(&self.0.tree).map_err(Error::from)?)
    }

    #[staticmethod]
    fn from_bytes(bytes: &[u8], schema: SignatureArg) -> PyResult<Self> {
        let tree: Tree = postcard::from_bytes(bytes).map_err(Error::from)?;
        let signature = schema.signature();
        tree.validate(&signature)?;
        Ok(PyTree::new(tree, signature))
    }
}

#[pyclass(frozen, name = "TreeSum", module = "treewright._core")]
pub struct PyTreeSum {
    pub sum: Arc<dyn TreeSum>,
    pub signature: Signature,
}

#[pymethods]
impl PyTreeSum {
    #[getter]
    fn base(&self) -> Vec<f64> {
        self.sum.base()
    }

    #[getter]
    fn n_terms(&self) -> usize {
        self.sum.terms()
    }

    fn term(&self, index: usize) -> PyResult<(PyTree, f64, Option<usize>)> {
        if index >= self.sum.terms() {
            return Err(PyIndexError::new_err(index));
        }
        let term = self.sum.term(index);
        let classes = if term.output.is_some() { 0 } else { self.signature.classes };
        let signature = Signature { kinds: self.signature.kinds.clone(), classes };
        Ok((PyTree::new(term.tree.into_owned(), signature), term.scale, term.output))
    }
}
