//! Growing, pruning and cross-validating binary trees.

use ndarray::Array2;
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1};
use pyo3::prelude::*;
use pythonize::depythonize;

use super::node::{SplitView, split_view};
use super::run::{run, run_over};
use super::table::TrainingArg;
use super::tree::PyTree;
use crate::data::{CodedRows, Reading};
use crate::learn::cross_validation::CrossValidation;
use crate::learn::{Learner, WholeTable, cart, competitors, deviance};
use crate::tree::{Cost, LossMatrix, PrunePath};

/// Python's `Cost`.
#[derive(FromPyObject)]
pub struct CostArg {
    name: String,
    loss: Option<LossMatrix>,
}

impl From<CostArg> for Cost {
    fn from(cost: CostArg) -> Self {
        if cost.name == "misclass" { Cost::Misclass(cost.loss) } else { Cost::Deviance }
    }
}

#[pyclass(frozen, name = "Learner", module = "treewright._core")]
pub struct PyLearner(Box<dyn Learner>);

#[pymethods]
impl PyLearner {
    #[staticmethod]
    fn tree(settings: &Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(PyLearner(Box::new(depythonize::<deviance::Settings>(settings)?)))
    }

    #[staticmethod]
    fn cart(settings: &Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(PyLearner(Box::new(depythonize::<cart::Settings>(settings)?)))
    }

    /// The tree, and the rows in the order of the leaves that they grew.
    fn grow<'py>(
        &self,
        py: Python<'py>,
        training: TrainingArg<'py>,
        threads: usize,
    ) -> PyResult<(Py<PyTree>, Bound<'py, PyArray1<u32>>)> {
        let training = training.training()?;
        let (tree, rows) = run(py, threads, |job| {
            let mut coded = CodedRows::new(&training.table, Reading::EveryColumn, job)?;
            Ok((self.0.grow(&training, &mut coded, WholeTable::default(), job)?, coded.sorted.rows))
        })?;
        Ok((PyTree::new(py, tree, training.signature())?, PyArray1::from_vec(py, rows)))
    }

    /// The best split on each column at a node of a tree that was grown on `training`.
    fn competitors(
        &self,
        py: Python<'_>,
        training: TrainingArg<'_>,
        tree: &PyTree,
        node: usize,
        threads: usize,
    ) -> PyResult<Vec<Py<SplitView>>> {
        let training = training.training()?;
        let splits = run(py, threads, |job| {
            let mut rows = competitors::rows_at(&tree.0.tree, node, &training.table, job)?;
            self.0.competitors(&training, &mut rows, job)
        })?;
        splits.iter().map(|split| split_view(py, split)).collect()
    }

    /// The mean held-out cost and its standard error, for each of `cps`.
    fn cross_validate(
        &self,
        training: TrainingArg<'_>,
        cost: CostArg,
        folds: PyReadonlyArray1<'_, u32>,
        cps: Vec<f64>,
        threads: usize,
    ) -> PyResult<Vec<(f64, f64)>> {
        let plan = CrossValidation {
            learner: self.0.as_ref(),
            training: &training.training()?,
            cost: &cost.into(),
            folds: folds.as_slice()?,
            cps: &cps,
        };
        let estimates = run(folds.py(), threads, |job| plan.run(job))?;
        Ok(estimates.iter().map(|estimate| (estimate.error, estimate.standard_error)).collect())
    }
}

#[pyclass(frozen, name = "PrunePath", module = "treewright._core")]
pub struct PyPrunePath {
    tree: Py<PyTree>,
    path: PrunePath,
}

#[pymethods]
impl PyPrunePath {
    #[new]
    fn new(py: Python<'_>, tree: Py<PyTree>, cost: CostArg) -> PyResult<Self> {
        let whole = &tree.get().0.tree;
        let path = run_over(py, whole.nodes.len(), || PrunePath::new(whole, &cost.into()))?;
        Ok(PyPrunePath { tree, path })
    }

    /// A row for each subtree, largest first, with its leaves, cost and alpha.
    fn subtrees<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let subtrees = &self.path.subtrees;
        let rows = subtrees.iter().map(|each| [each.leaves as f64, each.cost, each.alpha]);
        Ok(run_over(py, subtrees.len(), || Array2::from(Vec::from_iter(rows)))?.into_pyarray(py))
    }

    fn best_at(&self, alpha: f64) -> usize {
        self.path.best_at(alpha)
    }

    fn subtree(&self, py: Python<'_>, index: usize) -> PyResult<Py<PyTree>> {
        let whole = &self.tree.get().0;
        let tree = run_over(py, whole.tree.nodes.len(), || self.path.subtree(&whole.tree, index))?;
        PyTree::new(py, tree, whole.signature.clone())
    }
}
