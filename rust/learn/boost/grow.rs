//! Grows one tree, always splitting the leaf that gains most.
//!
//! Where a request to the rows is dear, leaves are split ahead of their turn. Each such split joins
//! the tree only when its turn comes, so the tree is the same however far the grower looks ahead.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Settings;
use super::command::{Command, Rows};
use super::histogram_pool::{HistogramPool, HistogramTarget, HistogramTask};
use super::quantise::GradStats;
use super::split_finder::{Bounds, Regularisation, Sides, SplitInfo};
use crate::data::bins::Bins;
use crate::data::order_key;
use crate::error::Result;
use crate::job::Job;
use crate::tree::{Node, Tree};

/// A node that the rows know of, whether or not the tree will have it.
struct OpenLeaf {
    sums: GradStats,
    depth: usize,
    bounds: Bounds,
    cut: Option<SplitInfo>,
    slot: Option<usize>,
    first_child: Option<usize>,
}

/// The leaves that can be split: by merit, then the earliest node of the tree; and the leaf's id.
type Queue = BinaryHeap<(u64, Reverse<usize>, usize)>;

/// A tree whose values and gains are still in fixed-point units.
pub struct Grown {
    pub tree: Tree,
    /// The number by which the rows know each node.
    pub open_leaves: Vec<usize>,
    /// The commands that take any rows from the root to the leaves.
    pub splits: Vec<Command>,
    /// Those of them that the training rows have yet to take.
    pub pending: Vec<Command>,
}

pub struct LeafwiseGrower<'a, 'b> {
    settings: &'a Settings,
    bins: &'a [Bins],
    pool: &'a mut HistogramPool<'b>,
    rules: Regularisation,
    open_leaves: Vec<OpenLeaf>,
    pending: Vec<Command>,
    tasks: Vec<HistogramTask>,
}

impl<'a, 'b> LeafwiseGrower<'a, 'b> {
    pub fn new(
        settings: &'a Settings,
        bins: &'a [Bins],
        pool: &'a mut HistogramPool<'b>,
        rules: Regularisation,
    ) -> Self {
        pool.free_all_slots();
        LeafwiseGrower {
            settings,
            bins,
            pool,
            rules,
            open_leaves: Vec::new(),
            pending: Vec::new(),
            tasks: Vec::new(),
        }
    }

    /// `rows` has just made the histogram of the root, whose total is `sums`.
    pub fn grow(
        mut self,
        rows: &mut dyn Rows,
        sums: GradStats,
        bounds: Bounds,
        job: &Job,
    ) -> Result<Grown> {
        self.open_leaves.push(OpenLeaf {
            sums,
            depth: 0,
            bounds,
            cut: None,
            slot: None,
            first_child: None,
        });
        let summed = self.target(0, None);
        self.tasks.push(HistogramTask { summed, sibling: None });
        self.search(rows);

        let (mut tree, mut open_leaves, mut splits) =
            (Tree::new(self.node(0)), vec![0], Vec::new());
        let mut queue = Queue::new();
        self.enqueue(&mut queue, 0, 0);
        while splits.len() + 1 < self.settings.max_leaves
            && let Some(&(_, Reverse(index), id)) = queue.peek()
        {
            let Some(first_child) = self.open_leaves[id].first_child else {
                self.split_ahead(rows, &queue, self.settings.max_leaves - 1 - splits.len(), job)?;
                continue;
            };
            queue.pop();
            let (cut, children) = (self.cut(id), [first_child, first_child + 1]);
            let split = cut.split(&self.bins[cut.column]);
            let first = tree.branch_out(index, split, children.map(|child| self.node(child)));
            (first..)
                .zip(children)
                .for_each(|(index, child)| self.enqueue(&mut queue, index, child));
            open_leaves.extend(children);
            splits.push(self.split_command(id, first_child));
        }
        Ok(Grown { tree, open_leaves, splits, pending: self.pending })
    }

    /// Splits the best leaf, and those that would follow it if its children proved worthless.
    fn split_ahead(
        &mut self,
        rows: &mut dyn Rows,
        queue: &Queue,
        splits_left: usize,
        job: &Job,
    ) -> Result<()> {
        let mut wanted = rows.lookahead().min(self.pool.room()).max(1);
        let mut queue =
            if wanted > 1 { queue.clone() } else { queue.peek().copied().into_iter().collect() };
        // Unknown nodes can only delay a split, so the children of the last one here stay leaves.
        for later_splits in (0..splits_left).rev() {
            let Some((_, _, id)) = queue.pop().filter(|_| wanted > 0) else { break };
            if let Some(first_child) = self.open_leaves[id].first_child {
                let index = usize::MAX - 2 * later_splits - 1;
                (0..2).for_each(|side| self.enqueue(&mut queue, index + side, first_child + side));
            } else {
                self.split(id, later_splits > 0);
                wanted -= 1;
            }
        }
        if !self.tasks.is_empty() {
            rows.take(&std::mem::take(&mut self.pending), job)?;
            self.search(rows);
        }
        Ok(())
    }

    fn split(&mut self, id: usize, may_go_on: bool) {
        let first_child = self.open_leaves.len();
        self.pending.push(self.split_command(id, first_child));
        self.open_leaves.extend(self.children(id));
        self.open_leaves[id].first_child = Some(first_child);
        let mut children = [first_child, first_child + 1];
        children.sort_by_key(|&child| self.open_leaves[child].sums.rows);
        let parent_slot = self.open_leaves[id].slot.take();
        if !may_go_on || !children.iter().any(|&child| self.can_split(child)) {
            parent_slot.into_iter().for_each(|slot| self.pool.free_slot(slot));
            return;
        }
        let sibling = parent_slot.map(|slot| self.target(children[1], Some(slot)));
        for &node in &children[..if sibling.is_some() { 1 } else { 2 }] {
            self.pending.push(Command::BuildHistogram { node });
            let summed = self.target(node, None);
            self.tasks.push(HistogramTask { summed, sibling });
        }
    }

    fn children(&self, id: usize) -> [OpenLeaf; 2] {
        let (OpenLeaf { sums, depth, bounds, .. }, cut) = (&self.open_leaves[id], self.cut(id));
        let sums = [cut.left, *sums - cut.left];
        let mut limits = [*bounds; 2];
        let direction = self.settings.monotone_constraints[cut.column] * self.rules.sign;
        if direction != 0 && cut.sides != Sides::Present {
            let middle =
                self.rules.value(sums[0], *bounds).midpoint(self.rules.value(sums[1], *bounds));
            let lower = usize::from(direction < 0);
            (limits[lower].1, limits[1 - lower].0) = (middle, middle);
        }
        [0, 1].map(|side| {
            let (sums, bounds) = (sums[side], limits[side]);
            OpenLeaf { sums, depth: depth + 1, bounds, cut: None, slot: None, first_child: None }
        })
    }

    fn search(&mut self, rows: &dyn Rows) {
        let tasks = std::mem::take(&mut self.tasks);
        for (id, cut) in self.pool.search(rows, &tasks, self.rules) {
            self.open_leaves[id].cut = Some(cut);
        }
        for target in tasks.iter().flat_map(|task| [task.summed].into_iter().chain(task.sibling)) {
            if self.open_leaves[target.node].cut.is_some() && self.pool.room() > 0 {
                self.open_leaves[target.node].slot = Some(target.slot);
            } else {
                self.pool.free_slot(target.slot);
            }
        }
    }

    fn target(&mut self, id: usize, slot: Option<usize>) -> HistogramTarget {
        let slot = slot.unwrap_or_else(|| self.pool.take_slot());
        HistogramTarget {
            node: id,
            slot,
            bounds: self.can_split(id).then_some(self.open_leaves[id].bounds),
        }
    }

    fn can_split(&self, id: usize) -> bool {
        self.open_leaves[id].depth < self.settings.max_depth
            && self.rules.can_be_split(self.open_leaves[id].sums)
    }

    fn enqueue(&self, queue: &mut Queue, index: usize, id: usize) {
        queue.extend(
            self.open_leaves[id].cut.as_ref().map(|cut| (order_key(cut.merit), Reverse(index), id)),
        );
    }

    fn cut(&self, id: usize) -> &SplitInfo {
        self.open_leaves[id].cut.as_ref().expect("only a id with a cut is queued")
    }

    fn split_command(&self, id: usize, first_child: usize) -> Command {
        let cut = self.cut(id);
        Command::Split {
            node: id,
            first_child,
            column: cut.column,
            goes_right: cut.goes_right(&self.bins[cut.column]),
        }
    }

    fn node(&self, id: usize) -> Node {
        Node {
            value: self.rules.value(self.open_leaves[id].sums, self.open_leaves[id].bounds),
            ..Node::default()
        }
    }
}
