//! Greedy binary growth. A learner supplies the [`GrowthRules`]; this supplies the order of work.
//!
//! Growth leaves the rows in the order of the leaves, from left to right.

mod node_rows;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rayon::prelude::*;

use crate::buffer_pool::BufferPool;
use crate::data::{Packing, Ranks, SortedColumns, SparseLists, Training, order_key};
use crate::error::Result;
use crate::job::Job;
use crate::split::{self, Criterion, NLogN, NodeSearch, Scorer, Scratch};
use crate::tree::{Node, Split, Tree};
use node_rows::{Divider, NodeRows};

/// A node with fewer list entries is not worth sharing between threads.
const MIN_SHARED_ENTRIES: usize = 1 << 16;
/// Nodes are shared until the tree has about this many subtrees to hand out.
const SUBTREES: usize = 64;

pub trait GrowthRules {
    /// Corrects the description that the scorer gave of a node.
    fn describe(&self, _node: &mut Node) {}

    /// The share of the columns that a search reads.
    fn share_read(&self) -> f64 {
        1.0
    }

    /// The split of an impure node that is within the limits, applied by the search.
    fn split(&mut self, node: &Node, search: &mut NodeSearch) -> Option<Split>;
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub min_split_rows: usize,
    pub max_depth: usize,
}

pub struct TreeGrower<'a> {
    pub training: &'a Training<'a>,
    pub criterion: Criterion,
    pub n_log_n: &'a NLogN,
    /// See [`NodeSearch::lists`].
    pub ranks: &'a [Option<Ranks>],
    pub limits: Limits,
    pub job: &'a Job,
}

/// A node that awaits growth.
struct NodeTask<'a> {
    sample: NodeRows<'a>,
    sparse: Option<SparseLists>,
    depth: usize,
    exact_tags: &'a [bool],
    packing: Packing,
}

type Grown<'a> = (Node, Option<(Split, [NodeTask<'a>; 2])>);

struct Workspace<'a> {
    scorer: Box<dyn Scorer + 'a>,
    scratch: Scratch,
    divider: Divider,
}

impl<'a> Workspace<'a> {
    fn new(scorer: Box<dyn Scorer + 'a>) -> Self {
        Workspace { scorer, scratch: Scratch::default(), divider: Divider::default() }
    }
}

impl<'a> NodeTask<'a> {
    fn root(sorted: &'a mut SortedColumns) -> Self {
        let SortedColumns { rows, lists, exact_tags, packing, sparse } = sorted;
        NodeTask {
            sample: NodeRows { rows, lists: lists.view_mut() },
            sparse: sparse.clone(),
            depth: 0,
            exact_tags,
            packing: *packing,
        }
    }

    fn entries(&self) -> usize {
        let cells = self.sparse.as_ref().map_or(0, |sparse| sparse.cells(self.sample.rows.len()));
        self.sample.lists.len() + cells
    }
}

impl<'a> TreeGrower<'a> {
    /// Grows a tree on this thread.
    pub fn grow_alone(
        &self,
        sorted: &mut SortedColumns,
        rules: &mut impl GrowthRules,
    ) -> Result<Tree> {
        self.grow_subtree(NodeTask::root(sorted), rules, &mut self.workspace())
    }

    /// The same, by a scorer that no criterion names.
    pub fn grow_by(
        &self,
        scorer: impl Scorer,
        sorted: &mut SortedColumns,
        rules: &mut impl GrowthRules,
    ) -> Result<Tree> {
        self.grow_subtree(NodeTask::root(sorted), rules, &mut Workspace::new(Box::new(scorer)))
    }

    /// Grows a tree on all threads: large nodes column by column, then whole subtrees.
    pub fn grow(
        &self,
        sorted: &mut SortedColumns,
        rules: &(impl GrowthRules + Clone + Sync),
    ) -> Result<Tree> {
        let workspaces = BufferPool::new(|| self.workspace());
        let root = NodeTask::root(sorted);
        let min_large = MIN_SHARED_ENTRIES.max(root.entries() / SUBTREES);
        let mut tree = Tree::new(Node::default());
        let (mut level, mut small) = (vec![(0, root)], Vec::new());
        while !level.is_empty() {
            small.extend(level.extract_if(.., |(_, task)| task.entries() < min_large));
            let grow_large = |(index, task)| {
                let grown =
                    workspaces.with(|own| self.grow_node(task, &mut rules.clone(), own, true));
                Ok((index, grown?))
            };
            let grown: Vec<_> = level.into_par_iter().map(grow_large).collect::<Result<_>>()?;
            level = grown
                .into_iter()
                .flat_map(|(index, grown)| place(&mut tree, index, grown))
                .flatten()
                .collect();
        }
        // Their buffers are the size of the root, and the subtrees' nodes can use that memory.
        drop(workspaces);
        let workspaces = BufferPool::new(|| self.workspace());
        let grow_small = |(index, task)| {
            let mut subtree =
                workspaces.with(|own| self.grow_subtree(task, &mut rules.clone(), own))?;
            subtree.nodes.shrink_to_fit();
            Ok((index, subtree))
        };
        let subtrees: Vec<_> =
            small.into_par_iter().with_max_len(1).map(grow_small).collect::<Result<_>>()?;
        // Freed before the nodes are copied, to lower the peak.
        drop((workspaces, std::mem::take(&mut sorted.lists)));
        tree.nodes.reserve_exact(subtrees.iter().map(|(_, subtree)| subtree.nodes.len() - 1).sum());
        subtrees.into_iter().for_each(|(index, subtree)| tree.graft(index, subtree));
        Ok(tree)
    }

    /// Splits the leaf with the greatest gain, until there are `max_leaves`.
    pub fn grow_best_first(
        &self,
        sorted: &mut SortedColumns,
        rules: &mut impl GrowthRules,
        max_leaves: usize,
    ) -> Result<Tree> {
        let mut workspace = self.workspace();
        let mut tree = Tree::new(Node::default());
        let (mut offers, mut queue) = (Vec::new(), BinaryHeap::new());
        let mut new_leaves = vec![(0, NodeTask::root(sorted))];
        for leaves in 1.. {
            for (index, task) in new_leaves.drain(..) {
                let in_parallel = task.entries() >= MIN_SHARED_ENTRIES;
                let (node, offer) = self.grow_node(task, rules, &mut workspace, in_parallel)?;
                tree.nodes[index] = node;
                queue.extend(
                    offer.as_ref().map(|(split, _)| (order_key(split.gain), Reverse(index))),
                );
                offers.push(offer);
            }
            let Some((_, Reverse(index))) = queue.pop().filter(|_| leaves < max_leaves) else {
                break;
            };
            let grown = (std::mem::take(&mut tree.nodes[index]), offers[index].take());
            new_leaves.extend(place(&mut tree, index, grown).into_iter().flatten());
        }
        Ok(tree)
    }

    fn workspace(&self) -> Workspace<'a> {
        Workspace::new(split::scorer(self.training, self.criterion, self.n_log_n))
    }

    fn grow_subtree(
        &self,
        root: NodeTask,
        rules: &mut impl GrowthRules,
        workspace: &mut Workspace,
    ) -> Result<Tree> {
        let mut tree = Tree::new(Node::default());
        let mut pending = vec![(0, root)];
        while let Some((index, task)) = pending.pop() {
            let grown = self.grow_node(task, rules, workspace, false)?;
            if let Some([left, right]) = place(&mut tree, index, grown) {
                pending.extend([right, left]);
            }
        }
        Ok(tree)
    }

    #[inline]
    fn grow_node<'t>(
        &self,
        task: NodeTask<'t>,
        rules: &mut impl GrowthRules,
        workspace: &mut Workspace,
        in_parallel: bool,
    ) -> Result<Grown<'t>> {
        self.job.check()?;
        let NodeTask { sample, mut sparse, depth, exact_tags, packing } = task;
        let Limits { min_split_rows, max_depth } = self.limits;
        let mut node = workspace.scorer.load(sample.rows);
        rules.describe(&mut node);
        if node.is_pure() || sample.rows.len() < min_split_rows || depth >= max_depth {
            return Ok((node, None));
        }
        let table = &self.training.table;
        if let Some(sparse) = &mut sparse {
            sparse.turn_to(
                sample.rows,
                rules.share_read(),
                table,
                &mut workspace.scratch.positions,
            );
        }
        let mut search = NodeSearch {
            table,
            rows: sample.rows,
            lists: sample.lists.view(),
            sparse: sparse.as_ref(),
            ranks: self.ranks,
            exact_tags,
            packing,
            scorer: workspace.scorer.as_ref(),
            scratch: &mut workspace.scratch,
            in_parallel,
        };
        let Some(split) = rules.split(&node, &mut search) else { return Ok((node, None)) };
        let worth_sorting = if depth + 1 < max_depth { min_split_rows } else { usize::MAX };
        let Workspace { divider, scratch, .. } = workspace;
        let constant_tag =
            |column: usize, list: &[u32]| packing.common_tag(list).filter(|_| exact_tags[column]);
        let children =
            divider.divide(sample, &scratch.sides, constant_tag, worth_sorting, in_parallel);
        let children = children.map(|sample| NodeTask {
            sample,
            sparse: sparse.clone(),
            depth: depth + 1,
            exact_tags,
            packing,
        });
        Ok((node, Some((split, children))))
    }
}

/// Stores a grown node, and returns its children's tasks with the places kept for them.
#[inline]
fn place<'t>(
    tree: &mut Tree,
    index: usize,
    grown: Grown<'t>,
) -> Option<[(usize, NodeTask<'t>); 2]> {
    tree.nodes[index] = grown.0;
    let (split, [left, right]) = grown.1?;
    let first = tree.branch_out(index, split, [Node::default(), Node::default()]);
    Some([(first, left), (first + 1, right)])
}
