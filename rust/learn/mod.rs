//! The learners, each with its own rules. A learner's `Settings` has the fields of the Python class
//! that it is read from, which has checked them.

pub mod bart;
pub mod boost;
pub mod cart;
pub mod cross_validation;
pub mod deviance;
pub mod forest;
mod grow;
pub mod quinlan;

use crate::data::{SortedColumns, Training};
use crate::error::Result;
use crate::job::Job;
use crate::tree::Tree;

/// The settings of a binary tree that can be grown again on a fold.
pub trait Learner: Sync + Send {
    /// Grows a tree on the rows in `sorted`, using up its lists.
    ///
    /// The tree will never meet a gap in the columns that `complete` marks, which may be empty.
    fn grow(
        &self,
        training: &Training,
        sorted: &mut SortedColumns,
        complete: &[bool],
        job: &Job,
    ) -> Result<Tree>;

    /// What the learner multiplies the weights of each class by, if it has priors.
    fn class_factors(&self, _training: &Training, _rows: &[u32]) -> Option<Vec<f64>> {
        None
    }
}
