//! Grows one tree, always splitting the leaf that gains most.
//!
//! Where a request to the rows is dear, leaves are split ahead of their turn. Each such split joins
//! the tree only when its turn comes, so the tree is the same however far the grower looks ahead.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Settings;
use super::command::{Command, Maxima, Rows};
use super::features::OpenLists;
use super::quantise::{GradStats, TermBounds, Units, bits_for};
use super::search::{
    Bounds, HistogramPool, HistogramTarget, HistogramTask, NodeQuery, Regularisation, Screen,
    Sides, SplitInfo,
};
use crate::data::bins::Bins;
use crate::data::order_key;
use crate::support::error::Result;
use crate::support::job::Job;
use crate::support::random::hash;
use crate::tree::{Node, Tree};

/// A leaf whose mean hessian is fewer units than this is quantised anew, as block floating point.
const MIN_HESSIAN_UNITS: i64 = 1 << 12;
const MIN_RESCALE: f64 = 16.0;

/// A node that the rows know of, whether or not the tree will have it.
struct OpenLeaf {
    stats: GradStats,
    /// How much finer its units are than the tree's.
    rescale: f64,
    /// Its parent's value, toward which its own is smoothed.
    prior: f64,
    depth: usize,
    bounds: Bounds,
    lists: OpenLists,
    /// The seed of its draws, which follows from its path in the tree alone.
    key: u64,
    /// Its best split, with the gains in the tree's units.
    split: Option<SplitInfo>,
    slot: Option<usize>,
    first_child: Option<usize>,
}

/// The leaves that can be split, as their penalised gain, their node (the earliest wins a tie), and
/// their id.
type Queue = BinaryHeap<(u64, Reverse<usize>, usize)>;

/// How rows reach the leaves of a grown tree.
pub struct Routes {
    /// The number by which the rows know each leaf, in the order of the tree's nodes.
    pub leaves: Vec<usize>,
    /// The commands that take any rows from the root to the leaves.
    pub splits: Vec<Command>,
    /// The last of those splits, which the training rows have yet to take.
    pub pending: Vec<Command>,
}

/// What holds throughout one tree.
pub struct TreePlan {
    pub rules: Regularisation,
    pub units: Units,
    /// The rows of the whole table, by which units are chosen.
    pub rows: u64,
    /// This field and the next two are passed on to each [`NodeQuery`].
    pub sign: i8,
    pub is_weighted: bool,
    pub draws_thresholds: bool,
    pub key: u64,
}

pub struct LeafwiseGrower<'a, 'b> {
    settings: &'a Settings,
    bins: &'a [Bins],
    pool: &'a mut HistogramPool<'b>,
    plan: TreePlan,
    leaves: Vec<OpenLeaf>,
    pending: Vec<Command>,
}

impl<'a, 'b> LeafwiseGrower<'a, 'b> {
    pub fn new(
        settings: &'a Settings,
        bins: &'a [Bins],
        pool: &'a mut HistogramPool<'b>,
        plan: TreePlan,
    ) -> Self {
        pool.free_all_slots();
        LeafwiseGrower { settings, bins, pool, plan, leaves: Vec::new(), pending: Vec::new() }
    }

    /// `rows` has just made the histogram of the root, whose total is `stats`. The tree's values
    /// and gains are in fixed-point units.
    pub fn grow(
        mut self,
        rows: &mut dyn Rows,
        stats: GradStats,
        bounds: Bounds,
        job: &Job,
    ) -> Result<(Tree, Routes)> {
        let (rescale, key) = (1.0, self.plan.key);
        self.leaves.push(OpenLeaf {
            prior: 0.0,
            stats,
            rescale,
            depth: 0,
            lists: OpenLists::at_root(self.settings),
            bounds,
            key,
            split: None,
            slot: None,
            first_child: None,
        });
        let summed = self.target(0, None);
        self.search(rows, &[HistogramTask { summed, sibling: None }]);

        let (mut tree, mut ids, mut splits) = (Tree::new(self.node(0)), vec![0], Vec::new());
        let (mut queue, max_splits) =
            (Queue::new(), self.settings.max_leaves.unwrap_or(usize::MAX) - 1);
        self.enqueue(&mut queue, 0, 0);
        while splits.len() < max_splits
            && let Some(&(_, Reverse(index), id)) = queue.peek()
        {
            let Some(first_child) = self.leaves[id].first_child else {
                self.split_ahead(rows, &queue, max_splits - splits.len(), job)?;
                continue;
            };
            queue.pop();
            let (info, children) = (self.split_of(id), [first_child, first_child + 1]);
            let split = info.split(&self.bins[info.column]);
            let first = tree.branch_out(index, split, children.map(|child| self.node(child)));
            (first..)
                .zip(children)
                .for_each(|(index, child)| self.enqueue(&mut queue, index, child));
            ids.extend(children);
            splits.push(self.split_command(id, first_child));
        }
        let leaves = ids.into_iter().zip(&tree.nodes).filter(|(_, node)| node.is_leaf());
        let leaves = leaves.map(|(id, _)| id).collect();
        Ok((tree, Routes { leaves, splits, pending: self.pending }))
    }

    /// Splits the best leaf, and those that would follow it if its children proved worthless.
    fn split_ahead(
        &mut self,
        rows: &mut dyn Rows,
        queue: &Queue,
        splits_left: usize,
        job: &Job,
    ) -> Result<()> {
        let wanted = rows.lookahead().min(self.pool.room()).max(1);
        let mut queue =
            if wanted > 1 { queue.clone() } else { queue.peek().copied().into_iter().collect() };
        let mut parents = Vec::new();
        // Unknown nodes can only delay a split, so the children of the last one here stay leaves.
        for later_splits in (0..splits_left.min(u32::MAX as usize)).rev() {
            let Some((_, _, id)) = queue.pop().filter(|_| parents.len() < wanted) else { break };
            if let Some(first_child) = self.leaves[id].first_child {
                let index = usize::MAX - 2 * later_splits - 1;
                (0..2).for_each(|side| self.enqueue(&mut queue, index + side, first_child + side));
            } else {
                parents.push((id, self.split(rows, id, job)?, later_splits > 0));
            }
        }
        let mut tasks = Vec::new();
        for (id, children, may_go_on) in parents {
            let slot = self.leaves[id].slot.take();
            if may_go_on && children.iter().any(|&child| self.can_split(child)) {
                self.plan_histograms(id, slot, children, &mut tasks);
            } else {
                self.pool.free_slot(slot);
            }
        }
        if !tasks.is_empty() {
            rows.take(&self.pending, job)?;
            self.pending.clear();
            self.search(rows, &tasks);
        }
        Ok(())
    }

    /// Splits a leaf, and returns its children, the one with fewer rows first.
    fn split(&mut self, rows: &mut dyn Rows, id: usize, job: &Job) -> Result<[usize; 2]> {
        let first_child = self.leaves.len();
        self.pending.push(self.split_command(id, first_child));
        self.leaves.extend(self.children(id));
        self.leaves[id].first_child = Some(first_child);
        let mut children = [first_child, first_child + 1];
        for child in children {
            self.requantise(rows, child, job)?;
        }
        children.sort_by_key(|&child| self.leaves[child].stats.rows);
        Ok(children)
    }

    /// Gives finer units to a leaf whose rows are all small beside the largest of the table.
    fn requantise(&mut self, rows: &mut dyn Rows, node: usize, job: &Job) -> Result<()> {
        let leaf = &mut self.leaves[node];
        if leaf.stats.hessian / leaf.stats.rows >= MIN_HESSIAN_UNITS {
            return Ok(());
        }
        self.pending.push(Command::MeasureNode { node });
        let Maxima { gradient, hessian, .. } =
            rows.take(&std::mem::take(&mut self.pending), job)?.maxima;
        let largest = TermBounds { gradient: gradient.max(f64::MIN_POSITIVE), hessian, loss: 1.0 };
        let (finest, units) = (Units::new(largest, self.plan.rows), self.plan.units);
        let rescale =
            (finest.gradient / units.gradient).min(finest.hessian / units.hessian).min(1e40);
        if rescale >= MIN_RESCALE * leaf.rescale {
            let commands = [
                Command::Requantise { node, units: units.rescaled(rescale) },
                Command::SumNode { node },
            ];
            (leaf.stats, leaf.rescale) = (rows.take(&commands, job)?.stats[0], rescale);
        }
        Ok(())
    }

    fn plan_histograms(
        &mut self,
        parent: usize,
        slot: Option<usize>,
        children: [usize; 2],
        tasks: &mut Vec<HistogramTask>,
    ) {
        let has_same_units =
            |&child: &usize| self.leaves[child].rescale == self.leaves[parent].rescale;
        if slot.is_some() && children.iter().all(has_same_units) {
            self.pending.push(Command::BuildHistogram { node: children[0] });
            let sibling = Some(self.target(children[1], slot));
            return tasks.push(HistogramTask { summed: self.target(children[0], None), sibling });
        }
        self.pool.free_slot(slot);
        for node in children.into_iter().rev() {
            if self.can_split(node) {
                self.pending.push(Command::BuildHistogram { node });
                tasks.push(HistogramTask { summed: self.target(node, None), sibling: None });
            }
        }
    }

    fn children(&self, id: usize) -> [OpenLeaf; 2] {
        let (&OpenLeaf { stats, rescale, depth, bounds, key, .. }, split) =
            (&self.leaves[id], self.split_of(id));
        let (stats, mut limits) = ([split.left, stats - split.left], [bounds; 2]);
        let direction = self.settings.monotone[split.column] * self.plan.sign;
        if direction != 0 && split.sides != Sides::Present {
            let [left, right] = stats.map(|stats| self.rules(id).value(stats, bounds));
            let (middle, lower) = (left.midpoint(right), usize::from(direction < 0));
            (limits[lower].1, limits[1 - lower].0) = (middle, middle);
        }
        // A child's seed follows its size and not its side, as which side is the left can depend on how levels are named.
        let keys = stats.map(|stats| hash(!key, stats.rows as u64));
        [0, 1].map(|side| {
            let (stats, bounds, key) = (stats[side], limits[side], keys[side]);
            OpenLeaf {
                prior: self.node(id).value,
                stats,
                rescale,
                depth: depth + 1,
                lists: self.leaves[id].lists.below(split.column, self.settings),
                bounds,
                key,
                split: None,
                slot: None,
                first_child: None,
            }
        })
    }

    fn search(&mut self, rows: &dyn Rows, tasks: &[HistogramTask]) {
        for (id, split) in self.pool.search(rows, tasks, self.plan.units.format) {
            let leaf = &mut self.leaves[id];
            leaf.split = Some(SplitInfo {
                gain: split.gain / leaf.rescale,
                penalised_gain: split.penalised_gain / leaf.rescale,
                ..split
            });
        }
        for target in tasks.iter().flat_map(|task| [&task.summed].into_iter().chain(&task.sibling))
        {
            let leaf = &mut self.leaves[target.node];
            if leaf.split.is_some() && self.pool.is_worth_keeping(leaf.stats.rows) {
                leaf.slot = target.slot;
            } else {
                self.pool.free_slot(target.slot);
            }
        }
    }

    fn target(&mut self, node: usize, slot: Option<usize>) -> HistogramTarget {
        let query = self.can_split(node).then(|| self.query(node));
        let keeps = query.is_some() && self.pool.is_worth_keeping(self.leaves[node].stats.rows);
        HistogramTarget {
            node,
            stats: self.leaves[node].stats,
            slot: slot.or_else(|| keeps.then(|| self.pool.take_slot())?),
            query,
        }
    }

    fn query(&self, id: usize) -> NodeQuery {
        let (OpenLeaf { stats, bounds, key, .. }, rules) = (&self.leaves[id], self.rules(id));
        let columns = self.leaves[id].lists.columns(self.settings, self.bins.len(), *key);
        NodeQuery {
            stats: *stats,
            score: rules.score(*stats, *bounds),
            rules,
            bounds: *bounds,
            screen: Screen::new(*stats, rules, bits_for(self.plan.rows)),
            sign: self.plan.sign,
            is_weighted: self.plan.is_weighted,
            columns,
            draws_thresholds: self.plan.draws_thresholds,
            key: *key,
        }
    }

    fn rules(&self, id: usize) -> Regularisation {
        self.plan.rules.rescaled(self.leaves[id].rescale)
    }

    fn can_split(&self, id: usize) -> bool {
        self.settings.max_depth.is_none_or(|depth| self.leaves[id].depth < depth)
            && self.rules(id).can_be_split(self.leaves[id].stats)
    }

    fn enqueue(&self, queue: &mut Queue, index: usize, id: usize) {
        queue.extend(
            self.leaves[id]
                .split
                .as_ref()
                .map(|split| (order_key(split.penalised_gain), Reverse(index), id)),
        );
    }

    fn split_of(&self, id: usize) -> &SplitInfo {
        self.leaves[id].split.as_ref().expect("only a leaf with a split is queued")
    }

    fn split_command(&self, node: usize, first_child: usize) -> Command {
        let split = self.split_of(node);
        let (column, goes_right) = (split.column, split.goes_right(&self.bins[split.column]));
        Command::Split { node, first_child, column, goes_right }
    }

    fn node(&self, id: usize) -> Node {
        let OpenLeaf { stats, bounds, prior, .. } = self.leaves[id];
        Node { value: self.rules(id).smoothed_value(stats, prior, bounds), ..Node::default() }
    }
}
