//! Growing, pruning and cross-validating binary trees.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::run::run;
use super::table::TrainingArg;
use super::tree::PyTree;
use crate::data::SortedColumns;
use crate::learn::cross_validation::CrossValidation;
use crate::learn::{Learner, cart, deviance};
use crate::split::Criterion;
use crate::tree::{Cost, LossMatrix, PrunePath};

pub fn criterion(name: &str) -> PyResult<Criterion> {
    Ok(match name {
        "squared_error" => Criterion::SquaredError,
        "gini" => Criterion::Gini,
        "entropy" => Criterion::Entropy,
        "gain_ratio" => Criterion::GainRatio,
        "misclass" => Criterion::Misclass,
        _ => return Err(PyValueError::new_err(format!("unknown criterion {name:?}"))),
    })
}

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
    /// `name` is "tree" or "cart".
    #[new]
    fn new(name: &str, settings: &Bound<'_, PyAny>) -> PyResult<Self> {
        if name == "tree" {
            return Ok(PyLearner(Box::new(deviance::Settings {
                mincut: settings.get_item("mincut")?.extract()?,
                minsize: settings.get_item("minsize")?.extract()?,
                mindev: settings.get_item("mindev")?.extract()?,
            })));
        }
        Ok(PyLearner(Box::new(cart::Settings {
            criterion: criterion(settings.get_item("criterion")?.extract()?)?,
            cp: settings.get_item("cp")?.extract()?,
            min_split_rows: settings.get_item("min_samples_split")?.extract()?,
            min_leaf_rows: settings.get_item("min_samples_leaf")?.extract()?,
            max_depth: settings
                .get_item("max_depth")?
                .extract::<Option<_>>()?
                .unwrap_or(usize::MAX),
            max_leaves: settings.get_item("max_leaves")?.extract()?,
            min_impurity_decrease: settings.get_item("min_impurity_decrease")?.extract()?,
            priors: settings.get_item("priors")?.extract()?,
            loss: settings.get_item("loss")?.extract()?,
        })))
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
            let mut sorted = SortedColumns::new(&training.table, job)?;
            Ok((self.0.grow(&training, &mut sorted, &[], job)?, sorted.rows))
        })?;
        Ok((PyTree::new(py, tree, training.signature())?, PyArray1::from_vec(py, rows)))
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
    fn new(py: Python<'_>, tree: Py<PyTree>, cost: CostArg) -> Self {
        let path = py.detach(|| PrunePath::new(&tree.get().0.tree, &cost.into()));
        PyPrunePath { tree, path }
    }

    /// The leaves, cost and alpha of each subtree, largest first.
    fn subtrees(&self) -> Vec<(usize, f64, f64)> {
        self.path.subtrees.iter().map(|each| (each.leaves, each.cost, each.alpha)).collect()
    }

    fn best_at(&self, alpha: f64) -> usize {
        self.path.best_at(alpha)
    }

    fn subtree(&self, py: Python<'_>, index: usize) -> PyResult<Py<PyTree>> {
        let whole = &self.tree.get().0;
        PyTree::new(py, self.path.subtree(&whole.tree, index), whole.signature.clone())
    }
}
