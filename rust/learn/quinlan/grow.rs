//! Growth, with one task for each node, so that depth costs no stack.

use std::cmp::Reverse;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use ndarray::Array2;
use rayon::Scope;
use rayon::prelude::*;

use super::cases::{Branches, Case, Population};
use super::choice::Selection;
use super::reaches;
use super::search::GainSearch;
use crate::data::{Kind, Packing, SortedColumns, SortedList, Sorter, midpoint};
use crate::error::{Error, Result};
use crate::job::Job;
use crate::split::{Criterion, NLogN};
use crate::tree::{Missing, Node, Split, Test, Tree};

/// Less work than this many entries is not worth handing to another thread.
const MIN_SHARED_ENTRIES: usize = 1 << 16;
/// A child with less than one in this many of its parent's rows sorts them afresh.
const SORTING_COST: usize = 12;
/// Factors with thousands of levels would otherwise fill the memory with empty leaves.
const MAX_EMPTY_BRANCHES: usize = 2_000_000;

struct MultiwayGrower<'a> {
    population: &'a Population<'a>,
    choice: Selection,
    min_leaf_rows: f64,
    max_depth: usize,
    n_log_n: NLogN,
    all_rows: Arc<SortedColumns>,
    job: &'a Job,
    tree: Mutex<Tree>,
    empty_branches: AtomicUsize,
    failure: OnceLock<Error>,
}

/// What a node hands down. A child takes its part only when its turn comes, to save memory.
struct Parent {
    sorted: Arc<SortedColumns>,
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
pub fn grow(
    population: &Population,
    choice: Selection,
    min_leaf_rows: u32,
    max_depth: usize,
    job: &Job,
) -> Result<Tree> {
    let cases = population.cases();
    let root = OpenLeaf { index: 0, depth: 0, node: population.leaf(cases.iter(), 0.0) };
    let grower = MultiwayGrower {
        population,
        choice,
        min_leaf_rows: f64::from(min_leaf_rows),
        max_depth,
        n_log_n: NLogN::new(Criterion::Entropy, cases.len()),
        all_rows: Arc::new(SortedColumns::new(population.table(), job)?),
        job,
        tree: Mutex::new(Tree::new(root.node.clone())),
        empty_branches: AtomicUsize::new(0),
        failure: OnceLock::new(),
    };
    if grower.may_split(&root, &cases) {
        rayon::scope(|scope| grower.split(scope, root, cases, grower.all_rows.clone()))?;
    }
    let tree = grower.tree.into_inner().unwrap_or_else(PoisonError::into_inner);
    grower.failure.into_inner().map_or(Ok(tree), Err)
}

impl MultiwayGrower<'_> {
    fn may_split(&self, leaf: &OpenLeaf, cases: &[Case]) -> bool {
        leaf.depth < self.max_depth
            && leaf.node.class_weights().len() > 1
            && reaches(cases.iter().map(|case| case.fraction).sum(), 2.0 * self.min_leaf_rows)
    }

    fn split<'s>(
        &'s self,
        scope: &Scope<'s>,
        leaf: OpenLeaf,
        cases: Vec<Case>,
        sorted: Arc<SortedColumns>,
    ) -> Result<()> {
        let Some(split) = self.best_split(&leaf.node, &cases, &sorted)? else { return Ok(()) };
        let division = self.population.divide(&cases, &split);
        let empty = division.known.iter().filter(|group| group.is_empty()).count();
        if self.empty_branches.fetch_add(empty, Relaxed) + empty > MAX_EMPTY_BRANCHES {
            return Err(Error::Invalid(
                "one branch for each level would leave over two million branches empty".into(),
            ));
        }
        let (mut children, mut open_leaves) = (Vec::new(), Vec::new());
        for branch in 0..split.test.branches() {
            self.job.check()?;
            let cases = division.branch(branch);
            let node = self.population.leaf(cases.iter(), leaf.node.value);
            children.push(node.clone());
            let child = OpenLeaf { index: branch, depth: leaf.depth + 1, node };
            if self.may_split(&child, &cases) {
                open_leaves.push(child);
            }
        }
        let mut tree = self.tree.lock().unwrap_or_else(PoisonError::into_inner);
        let first_child = tree.branch_out(leaf.index, split.clone(), children);
        drop(tree);

        let parent = Arc::new(Parent { sorted, split, division });
        // The last task runs first. With the largest child left until last, few parents are kept.
        open_leaves.sort_by_key(|child| Reverse(child.node.rows));
        for child in open_leaves {
            let (parent, branch) = (parent.clone(), child.index);
            let child = OpenLeaf { index: first_child + branch, ..child };
            scope.spawn(move |scope| {
                if let Err(error) = self.descend(scope, parent, branch, child) {
                    self.failure.get_or_init(|| error);
                }
            });
        }
        Ok(())
    }

    fn descend<'s>(
        &'s self,
        scope: &Scope<'s>,
        parent: Arc<Parent>,
        branch: usize,
        leaf: OpenLeaf,
    ) -> Result<()> {
        if self.failure.get().is_some() {
            return Ok(());
        }
        let cases = parent.division.branch(branch);
        let sorted = if cases.len() * SORTING_COST < parent.sorted.rows.len() {
            self.sort(&cases)?
        } else {
            let Split { column, test, .. } = &parent.split;
            let column = &self.population.table().columns[*column as usize];
            let is_kept = |row| test.branch(column.value(row)).unwrap_or(branch) == branch;
            parent.sorted.subset(is_kept)
        };
        drop(parent);
        self.split(scope, leaf, cases, Arc::new(sorted))
    }

    fn sort(&self, cases: &[Case]) -> Result<SortedColumns> {
        let columns = &self.population.table().columns;
        let rows: Vec<u32> = cases.iter().map(|case| case.row).collect();
        let (packing, mut sorter) = (Packing::for_rows(rows.len()), Sorter::default());
        let mut lists = Array2::zeros((columns.len(), rows.len()));
        let entries = lists.as_slice_mut().expect("the lists are contiguous");
        let exact_tags = (columns.iter().zip(entries.chunks_mut(rows.len())))
            .map(|(column, list)| {
                self.job.check().map(|()| sorter.sort(column, &rows, packing, list))
            })
            .collect::<Result<_>>()?;
        Ok(SortedColumns { rows, lists, exact_tags, packing })
    }

    fn list<'s>(&'s self, sorted: &'s SortedColumns, column: usize) -> SortedList<'s> {
        SortedList {
            entries: sorted.lists.row(column).to_slice().expect("the lists are contiguous"),
            packing: sorted.packing,
            exact_tags: sorted.exact_tags[column],
            column: &self.population.table().columns[column],
            rows: &sorted.rows,
        }
    }

    fn best_split(
        &self,
        node: &Node,
        cases: &[Case],
        sorted: &SortedColumns,
    ) -> Result<Option<Split>> {
        let search =
            GainSearch::new(self.population, &self.n_log_n, self.min_leaf_rows, node, cases);
        let columns = &self.population.table().columns;
        let offer = |column| self.job.check().map(|()| search.offer(&self.list(sorted, column)));
        let offers: Result<Vec<_>> = if sorted.lists.len() < MIN_SHARED_ENTRIES {
            (0..columns.len()).map(offer).collect()
        } else {
            (0..columns.len()).into_par_iter().map(offer).collect()
        };
        Ok(self.choice.best(&offers?, node.weight, search.tolerance).map(|(column, offer)| {
            let test = match columns[column].kind() {
                Kind::Factor { levels } => Test::EachLevel { levels },
                Kind::Numeric => {
                    let (low, high) = offer.between.expect("a numeric column offers a cut");
                    Test::AtMost { threshold: self.threshold(column, low, high) }
                }
            };
            Split::new(column, test, Missing::Spread, offer.gain / std::f64::consts::LN_2)
        }))
    }

    /// The greatest value in the whole column that is not above the midpoint.
    fn threshold(&self, column: usize, low: f64, high: f64) -> f64 {
        // So that 0.2 counts as midway between 0.1 and 0.3, however they were rounded.
        let rounding = f64::EPSILON * low.abs().max(high.abs());
        let middle = midpoint(low, high) + if rounding.is_finite() { rounding } else { 0.0 };
        let list = self.list(&self.all_rows, column);
        let is_low = |&entry: &u32| list.value(entry) <= middle && list.value(entry) < high;
        let (known, _) = list.split_missing();
        let next = known.partition_point(is_low);
        shortened(list.value(known[next - 1]), list.value(known[next]))
    }
}

/// `value` to six significant digits, or as many more as keep it in `value..next`. The tree tests
/// the very number that it prints. Whole numbers, among which are dates, stay as they are.
fn shortened(value: f64, next: f64) -> f64 {
    if value.fract() == 0.0 {
        // Without the sign of a negative zero.
        return value + 0.0;
    }
    (5..16)
        .filter_map(|decimals| format!("{value:.decimals$e}").parse().ok())
        .find(|rounded| (value..next).contains(rounded))
        .unwrap_or(value)
}
