//! The best binary split on each column at one node.

use super::grow::{GrowthRules, Limits, TreeGrower};
use crate::data::{CodedRows, Reading, Table};
use crate::split::{NodeSearch, SplitConstraints};
use crate::support::error::Result;
use crate::support::job::Job;
use crate::tree::{Node, Split, Tree};

/// A node has competitors even where the learner's limits made it a leaf.
pub const NO_LIMITS: Limits = Limits { min_split_rows: 2, max_depth: usize::MAX };

/// Rules that grow nothing, and note what each column offers the root.
pub struct Competitors<F> {
    pub min_leaf_rows: usize,
    /// Gives a split the learner's own order of sides and unit of gain.
    pub finish: F,
    pub found: Vec<Split>,
}

impl<F: Fn(Split, &Node, &mut NodeSearch) -> Split> Competitors<F> {
    pub fn find(mut self, grower: &TreeGrower, node: &mut CodedRows) -> Result<Vec<Split>> {
        grower.grow_alone(node, &mut self, None, Vec::new())?;
        Ok(self.found)
    }
}

impl<F: Fn(Split, &Node, &mut NodeSearch) -> Split> GrowthRules for Competitors<F> {
    fn split(&mut self, node: &Node, search: &mut NodeSearch) -> Option<Split> {
        let constraints = SplitConstraints::plain(self.min_leaf_rows, search.tolerance);
        for column in 0..search.columns.table.columns.len() as u32 {
            if let Some(choice) = search.best_among(&[column], |_| constraints) {
                let split = search.apply(choice);
                self.found.push((self.finish)(split, node, search));
            }
        }
        None
    }
}

/// The rows that pass through a node.
pub fn rows_at(tree: &Tree, node: usize, table: &Table, job: &Job) -> Result<CodedRows> {
    let way = |row| std::iter::successors(Some(0), move |&at| tree.step(at, table.row(row)));
    Ok(CodedRows::new(table, Reading::EveryColumn, job)?
        .subset(|row| way(row).any(|at| at == node)))
}
