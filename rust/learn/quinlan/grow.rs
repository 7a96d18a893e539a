//! Growth, with one task for each node, so that depth costs no stack.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rayon::Scope;

use super::cases::{Branches, Case};
use super::choice::Selection;
use super::reaches;
use super::splitter::Splitter;
use crate::data::SortedColumns;
use crate::support::error::{Error, Result};
use crate::tree::{Node, Split, Tree};

/// Fewer children than this take their rows straight from their parent's lists.
const MIN_BUNDLED_CHILDREN: usize = 32;
/// A child with less than one in this many of its parent's rows sorts them afresh.
const SORTING_COST: usize = 12;
/// Factors with thousands of levels would otherwise fill the memory with empty leaves.
const MAX_EMPTY_BRANCHES: usize = 2_000_000;

struct MultiwayGrower<'a> {
    splitter: Splitter<'a>,
    choice: Selection,
    max_depth: usize,
    tree: Mutex<Tree>,
    empty_branches: AtomicUsize,
    failure: OnceLock<Error>,
}

/// What a node hands down. A child takes its part only when its turn comes, to save memory.
struct Parent {
    first_child: usize,
    split: Split,
    division: Branches,
}

/// A leaf that may be split.
struct OpenLeaf {
    index: usize,
    depth: usize,
    node: Node,
}

/// The order of the nodes in storage depends on the threads, until the tree is copied by `cut`.
pub fn grow(splitter: Splitter, choice: Selection, max_depth: usize) -> Result<Tree> {
    let (cases, all_rows) = (splitter.population.cases(), splitter.all_rows.clone());
    let root = OpenLeaf { index: 0, depth: 0, node: splitter.population.leaf(&cases, 0.0) };
    let grower = MultiwayGrower {
        splitter,
        choice,
        max_depth,
        tree: Mutex::new(Tree::new(root.node.clone())),
        empty_branches: AtomicUsize::new(0),
        failure: OnceLock::new(),
    };
    if grower.may_split(&root, f64::from(root.node.rows)) {
        rayon::scope(|scope| grower.split(scope, root, cases, all_rows))?;
    }
    let tree = grower.tree.into_inner().unwrap_or_else(PoisonError::into_inner);
    grower.failure.into_inner().map_or(Ok(tree), Err)
}

impl MultiwayGrower<'_> {
    fn may_split(&self, leaf: &OpenLeaf, rows: f64) -> bool {
        leaf.depth < self.max_depth
            && leaf.node.class_weights().len() > 1
            && reaches(rows, 2.0 * self.splitter.min_leaf_rows)
    }

    fn split<'s>(
        &'s self,
        scope: &Scope<'s>,
        leaf: OpenLeaf,
        cases: Vec<Case>,
        sorted: Arc<SortedColumns>,
    ) -> Result<()> {
        let Splitter { population, job, .. } = self.splitter;
        let (offers, tolerance) = self.splitter.offers(&leaf.node, &cases, &sorted)?;
        let Some((column, offer)) = self.choice.best(&offers, leaf.node.weight, tolerance) else {
            return Ok(());
        };
        let split = self.splitter.split(column, offer);
        let division = population.divide(&cases, &split);
        let empty = division.known.iter().filter(|group| group.is_empty()).count();
        if self.empty_branches.fetch_add(empty, Relaxed) + empty > MAX_EMPTY_BRANCHES {
            return Err(Error::Invalid(
                "one branch for each level would leave over two million branches empty".into(),
            ));
        }
        let (mut children, mut open_leaves) = (Vec::new(), Vec::new());
        for branch in 0..split.test.branches() {
            job.check()?;
            let node = population.branch_leaf(&division, branch, leaf.node.value);
            children.push(node.clone());
            let child = OpenLeaf { index: branch, depth: leaf.depth + 1, node };
            if self.may_split(&child, division.rows(branch)) {
                open_leaves.push(child);
            }
        }
        let mut tree = self.tree.lock().unwrap_or_else(PoisonError::into_inner);
        let first_child = tree.branch_out(leaf.index, split.clone(), children);
        drop(tree);

        let parent = Arc::new(Parent { first_child, split, division });
        let unknown = parent.division.unknown.len();
        if open_leaves.len() < MIN_BUNDLED_CHILDREN || unknown * open_leaves.len() < cases.len() {
            self.hand_out(scope, &parent, &sorted, open_leaves);
            return Ok(());
        }
        // Every child has all the unknown cases. To spare each a sort of them, or a pass over the
        // parent's lists, neighbouring children share lists that hold little else.
        let bundle_size = open_leaves.len().isqrt();
        while !open_leaves.is_empty() {
            let bundle = open_leaves.split_off(open_leaves.len().saturating_sub(bundle_size));
            let branches = bundle[0].index..bundle[bundle.len() - 1].index + 1;
            let (parent, sorted) = (parent.clone(), sorted.clone());
            scope.spawn(move |scope| {
                if self.failure.get().is_none() {
                    let sorted = Arc::new(self.subset(&sorted, &parent.split, branches));
                    self.hand_out(scope, &parent, &sorted, bundle);
                }
            });
        }
        Ok(())
    }

    /// Starts a task for each child, whose `index` is still that of its branch.
    fn hand_out<'s>(
        &'s self,
        scope: &Scope<'s>,
        parent: &Arc<Parent>,
        sorted: &Arc<SortedColumns>,
        mut children: Vec<OpenLeaf>,
    ) {
        // The last task runs first. With the largest child left until last, few parents are kept.
        children.sort_by_key(|child| Reverse(child.node.rows));
        for child in children {
            let (parent, sorted) = (parent.clone(), sorted.clone());
            scope.spawn(move |scope| {
                if let Err(error) = self.descend(scope, parent, sorted, child) {
                    self.failure.get_or_init(|| error);
                }
            });
        }
    }

    fn descend<'s>(
        &'s self,
        scope: &Scope<'s>,
        parent: Arc<Parent>,
        source: Arc<SortedColumns>,
        child: OpenLeaf,
    ) -> Result<()> {
        if self.failure.get().is_some() {
            return Ok(());
        }
        let branch = child.index;
        let cases = parent.division.branch(branch);
        let sorted = if cases.len() * SORTING_COST < source.rows.len() {
            self.splitter.sort(&cases)?
        } else {
            self.subset(&source, &parent.split, branch..branch + 1)
        };
        let leaf = OpenLeaf { index: parent.first_child + branch, ..child };
        drop((parent, source));
        self.split(scope, leaf, cases, Arc::new(sorted))
    }

    /// The rows that take one of `branches`, wholly or in part.
    fn subset(
        &self,
        sorted: &SortedColumns,
        split: &Split,
        branches: Range<usize>,
    ) -> SortedColumns {
        let column = &self.splitter.population.table().columns[split.column as usize];
        let taken = |row| split.test.branch(column.value(row));
        sorted.subset(|row| taken(row).is_none_or(|branch| branches.contains(&branch)))
    }
}
