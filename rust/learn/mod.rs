//! The learners, each with its own rules. A learner's `Settings` has the fields of the Python class
//! that it is read from, which has checked them.

pub mod bart;
pub mod boost;
pub mod cart;
pub mod competitors;
pub mod concordance;
pub mod cross_validation;
pub mod deviance;
pub mod directions;
pub mod forest;
mod grow;
pub mod quinlan;

use crate::data::{CodedRows, Training};
use crate::support::error::Result;
use crate::support::job::Job;
use crate::tree::{Cost, Node, Split, Tree};

/// What a tree that is grown on some of the rows knows of the rest. By default, nothing.
#[derive(Clone, Copy, Default)]
pub struct WholeTable<'a> {
    /// Marks the columns in which the tree will never meet a gap.
    pub complete: &'a [bool],
    /// See [`Learner::pricing_root`].
    pub root: Option<&'a Node>,
}

impl WholeTable<'_> {
    /// The cost of which a `cp` is a share, for a tree with this root.
    fn cp_unit(&self, cost: &Cost, root: &Node) -> f64 {
        self.root.map_or(cost.of(root), |whole| cost.of(whole) * (root.weight / whole.weight))
    }
}

/// The settings of a binary tree that can be grown again on a fold.
pub trait Learner: Sync + Send {
    /// Grows a tree on the rows in `coded`, using up its lists.
    fn grow(
        &self,
        training: &Training,
        coded: &mut CodedRows,
        whole: WholeTable,
        job: &Job,
    ) -> Result<Tree>;

    /// The best split that each column offers the rows in `node`.
    fn competitors(
        &self,
        training: &Training,
        node: &mut CodedRows,
        job: &Job,
    ) -> Result<Vec<Split>>;

    /// The root of all the rows, if a fold's leaves are priced by its share of that root's cost,
    /// and not by the cost of the fold's own root.
    fn pricing_root(&self, _training: &Training, _rows: &[u32]) -> Option<Node> {
        None
    }

    /// What the learner multiplies the weights of each class by, if it has priors.
    fn class_factors(&self, _training: &Training, _rows: &[u32]) -> Option<Vec<f64>> {
        None
    }
}
