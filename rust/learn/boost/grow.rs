//! Grows one tree, always splitting the leaf that gains most.
//!
//! Where a request to the rows is dear, leaves are split ahead of their turn. Each such split joins
//! the tree only when its turn comes, so the tree is the same however far the grower looks ahead.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Settings;
use super::choose::{Bounds, Cut, Rules, Sides};
use super::fixed::Sums;
use super::search::{Searcher, Target, Task};
use super::step::{Rows, Step};
use crate::data::bins::Bins;
use crate::data::order_key;
use crate::error::Result;
use crate::job::Job;
use crate::tree::{Node, Tree};

/// A node that the rows know of, whether or not the tree will have it.
struct Bud {
    sums: Sums,
    depth: usize,
    bounds: Bounds,
    cut: Option<Cut>,
    slot: Option<usize>,
    first_child: Option<usize>,
}

/// The leaves that can be split: by merit, then the earliest node of the tree; and the bud.
type Queue = BinaryHeap<(u64, Reverse<usize>, usize)>;

/// A tree whose values and gains are still in fixed-point units.
pub struct Grown {
    pub tree: Tree,
    /// The number by which the rows know each node.
    pub buds: Vec<usize>,
    /// The steps that take any rows from the root to the leaves.
    pub splits: Vec<Step>,
    /// Those of them that the training rows have yet to take.
    pub pending: Vec<Step>,
}

pub struct Grower<'a, 'b> {
    settings: &'a Settings,
    bins: &'a [Bins],
    searcher: &'a mut Searcher<'b>,
    rules: Rules,
    buds: Vec<Bud>,
    pending: Vec<Step>,
    tasks: Vec<Task>,
}

impl<'a, 'b> Grower<'a, 'b> {
    pub fn new(
        settings: &'a Settings,
        bins: &'a [Bins],
        searcher: &'a mut Searcher<'b>,
        rules: Rules,
    ) -> Self {
        searcher.free_all_slots();
        Grower {
            settings,
            bins,
            searcher,
            rules,
            buds: Vec::new(),
            pending: Vec::new(),
            tasks: Vec::new(),
        }
    }

    /// `rows` has just made the histogram of the root, whose total is `sums`.
    pub fn grow(
        mut self,
        rows: &mut dyn Rows,
        sums: Sums,
        bounds: Bounds,
        job: &Job,
    ) -> Result<Grown> {
        self.buds.push(Bud { sums, depth: 0, bounds, cut: None, slot: None, first_child: None });
        let summed = self.target(0, None);
        self.tasks.push(Task { summed, sibling: None });
        self.search(rows);

        let (mut tree, mut buds, mut splits) = (Tree::new(self.node(0)), vec![0], Vec::new());
        let mut queue = Queue::new();
        self.enqueue(&mut queue, 0, 0);
        while splits.len() + 1 < self.settings.max_leaves
            && let Some(&(_, Reverse(index), bud)) = queue.peek()
        {
            let Some(first_child) = self.buds[bud].first_child else {
                self.split_ahead(rows, &queue, self.settings.max_leaves - 1 - splits.len(), job)?;
                continue;
            };
            queue.pop();
            let (cut, children) = (self.cut(bud), [first_child, first_child + 1]);
            let split = cut.split(&self.bins[cut.column]);
            let first = tree.branch_out(index, split, children.map(|child| self.node(child)));
            (first..)
                .zip(children)
                .for_each(|(index, child)| self.enqueue(&mut queue, index, child));
            buds.extend(children);
            splits.push(self.split_step(bud, first_child));
        }
        Ok(Grown { tree, buds, splits, pending: self.pending })
    }

    /// Splits the best leaf, and those that would follow it if its children proved worthless.
    fn split_ahead(
        &mut self,
        rows: &mut dyn Rows,
        queue: &Queue,
        splits_left: usize,
        job: &Job,
    ) -> Result<()> {
        let mut wanted = rows.lookahead().min(self.searcher.room()).max(1);
        let mut queue =
            if wanted > 1 { queue.clone() } else { queue.peek().copied().into_iter().collect() };
        // Unknown nodes can only delay a split, so the children of the last one here stay leaves.
        for later_splits in (0..splits_left).rev() {
            let Some((_, _, bud)) = queue.pop().filter(|_| wanted > 0) else { break };
            if let Some(first_child) = self.buds[bud].first_child {
                let index = usize::MAX - 2 * later_splits - 1;
                (0..2).for_each(|side| self.enqueue(&mut queue, index + side, first_child + side));
            } else {
                self.split(bud, later_splits > 0);
                wanted -= 1;
            }
        }
        if !self.tasks.is_empty() {
            rows.take(&std::mem::take(&mut self.pending), job)?;
            self.search(rows);
        }
        Ok(())
    }

    fn split(&mut self, bud: usize, may_go_on: bool) {
        let first_child = self.buds.len();
        self.pending.push(self.split_step(bud, first_child));
        self.buds.extend(self.children(bud));
        self.buds[bud].first_child = Some(first_child);
        let mut children = [first_child, first_child + 1];
        children.sort_by_key(|&child| self.buds[child].sums.rows);
        let parent_slot = self.buds[bud].slot.take();
        if !may_go_on || !children.iter().any(|&child| self.can_split(child)) {
            parent_slot.into_iter().for_each(|slot| self.searcher.free_slot(slot));
            return;
        }
        let sibling = parent_slot.map(|slot| self.target(children[1], Some(slot)));
        for &node in &children[..if sibling.is_some() { 1 } else { 2 }] {
            self.pending.push(Step::Sum { node });
            let summed = self.target(node, None);
            self.tasks.push(Task { summed, sibling });
        }
    }

    fn children(&self, bud: usize) -> [Bud; 2] {
        let (Bud { sums, depth, bounds, .. }, cut) = (&self.buds[bud], self.cut(bud));
        let sums = [cut.left, *sums - cut.left];
        let mut limits = [*bounds; 2];
        let direction = self.settings.directions[cut.column] * self.rules.sign;
        if direction != 0 && cut.sides != Sides::Present {
            let middle =
                self.rules.value(sums[0], *bounds).midpoint(self.rules.value(sums[1], *bounds));
            let lower = usize::from(direction < 0);
            (limits[lower].1, limits[1 - lower].0) = (middle, middle);
        }
        [0, 1].map(|side| {
            let (sums, bounds) = (sums[side], limits[side]);
            Bud { sums, depth: depth + 1, bounds, cut: None, slot: None, first_child: None }
        })
    }

    fn search(&mut self, rows: &dyn Rows) {
        let tasks = std::mem::take(&mut self.tasks);
        for (bud, cut) in self.searcher.search(rows, &tasks, self.rules) {
            self.buds[bud].cut = Some(cut);
        }
        for target in tasks.iter().flat_map(|task| [task.summed].into_iter().chain(task.sibling)) {
            if self.buds[target.node].cut.is_some() && self.searcher.room() > 0 {
                self.buds[target.node].slot = Some(target.slot);
            } else {
                self.searcher.free_slot(target.slot);
            }
        }
    }

    fn target(&mut self, bud: usize, slot: Option<usize>) -> Target {
        let slot = slot.unwrap_or_else(|| self.searcher.take_slot());
        Target { node: bud, slot, bounds: self.can_split(bud).then_some(self.buds[bud].bounds) }
    }

    fn can_split(&self, bud: usize) -> bool {
        self.buds[bud].depth < self.settings.max_depth
            && self.rules.can_be_split(self.buds[bud].sums)
    }

    fn enqueue(&self, queue: &mut Queue, index: usize, bud: usize) {
        queue.extend(
            self.buds[bud].cut.as_ref().map(|cut| (order_key(cut.merit), Reverse(index), bud)),
        );
    }

    fn cut(&self, bud: usize) -> &Cut {
        self.buds[bud].cut.as_ref().expect("only a bud with a cut is queued")
    }

    fn split_step(&self, bud: usize, first_child: usize) -> Step {
        let cut = self.cut(bud);
        Step::Split {
            node: bud,
            first_child,
            column: cut.column,
            goes_right: cut.goes_right(&self.bins[cut.column]),
        }
    }

    fn node(&self, bud: usize) -> Node {
        Node {
            value: self.rules.value(self.buds[bud].sums, self.buds[bud].bounds),
            ..Node::default()
        }
    }
}
