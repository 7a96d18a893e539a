//! Greedy binary growth. A learner supplies the [`GrowthRules`]; this supplies the order of work.
//!
//! Growth leaves the rows in the order of the leaves, from left to right.

mod node_rows;
mod own_columns;
mod subtree;
mod task;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rayon::prelude::*;

use crate::data::{SortedColumns, Training, order_key};
use crate::split::{self, Coding, Criterion, NLogN, NodeSearch, Scorer, Sharing};
use crate::support::buffer_pool::BufferPool;
use crate::support::error::Result;
use crate::support::job::Job;
use crate::tree::{Node, Split, Tree};
pub use own_columns::Own;
use own_columns::OwnColumns;
use subtree::Workspace;
use task::{NodeTask, Source, children};

/// A node with fewer entries is not worth sharing between threads.
const MIN_SHARED_ENTRIES: usize = 1 << 16;
/// Nodes are shared until the tree has about this many subtrees to hand out.
const SUBTREES: usize = 64;
/// A node with fewer is not divided for the sake of that.
const MIN_SUBTREE_ENTRIES: usize = 1 << 13;
/// Columns are cut into pieces until a level of the tree has about this many in all.
const PIECES_PER_LEVEL: usize = 32;
const MIN_PIECE_ROWS: usize = 1 << 15;

pub trait GrowthRules {
    /// Corrects the description that the scorer gave of a node.
    fn describe(&self, _node: &mut Node) {}

    /// What a subtree makes of ranks.
    fn own_columns(&self) -> Own {
        Own::Ranks
    }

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
    pub limits: Limits,
    pub job: &'a Job,
}

impl<'a> TreeGrower<'a> {
    /// Grows a tree on this thread, in the memory of a `spare` one. The scorer is the criterion's,
    /// unless one is given.
    pub fn grow_alone(
        &self,
        sorted: &mut SortedColumns,
        rules: &mut impl GrowthRules,
        scorer: Option<Box<dyn Scorer + '_>>,
        spare: Vec<Node>,
    ) -> Result<Tree> {
        let (root, source) = NodeTask::root(sorted);
        let mut workspace = scorer.map_or_else(|| self.workspace(), Workspace::new);
        self.grow_subtree((root, None), source, rules, &mut workspace, spare)
    }

    /// Grows a tree on all threads: large nodes piece by piece, then whole subtrees.
    pub fn grow(
        &self,
        sorted: &mut SortedColumns,
        rules: &(impl GrowthRules + Clone + Sync),
    ) -> Result<Tree> {
        let workspaces = BufferPool::new(|| self.workspace());
        let (root, source) = NodeTask::root(sorted);
        let min_large = MIN_SUBTREE_ENTRIES.max(root.entries(source) / SUBTREES);
        let ranked = match source.coding {
            Coding::Ranks(ranks) => Some(root.ranked(&self.training.table, ranks)),
            Coding::Lists { .. } => None,
        };
        let mut tree = Tree::new(Node::default());
        let (mut level, mut small) = (vec![(0, root)], Vec::new());
        while !level.is_empty() {
            small.extend(level.extract_if(.., |(_, task)| task.entries(source) < min_large));
            let grow_large = |(index, mut task): (usize, _)| {
                let (mut node, rules) = (Node::default(), &mut rules.clone());
                let sharing = self.sharing(&task, source);
                let sizes = workspaces.with(|own| {
                    self.grow_node(&mut node, &mut task, source, rules, own, sharing)
                })?;
                Ok((index, node, sizes.zip(Some(task))))
            };
            let grown: Vec<_> = level.into_par_iter().map(grow_large).collect::<Result<_>>()?;
            level = Vec::new();
            for (index, node, divided) in grown {
                tree.nodes[index] = node;
                level.extend(divided.into_iter().flat_map(|own| children(&mut tree, index, own)));
            }
        }
        // Their buffers are the size of the root, and the subtrees' nodes can use that memory.
        drop(workspaces);
        let workspaces = BufferPool::new(|| self.workspace());
        let rows: Vec<&[u32]> = small.iter().map(|(_, task)| &*task.sample.rows).collect();
        let mut own = ranked.into_iter().flat_map(|columns| OwnColumns::of_each(&columns, &rows));
        let own: Vec<_> = rows.iter().map(|_| own.next()).collect();
        let grow_small = |((index, task), columns)| {
            let (root, rules) = ((task, columns), &mut rules.clone());
            let mut subtree =
                workspaces.with(|own| self.grow_subtree(root, source, rules, own, Vec::new()))?;
            subtree.nodes.shrink_to_fit();
            Ok((index, subtree))
        };
        let subtrees: Vec<_> = small
            .into_par_iter()
            .zip(own)
            .with_max_len(1)
            .map(grow_small)
            .collect::<Result<_>>()?;
        // Freed before the nodes are copied, to lower the peak.
        drop((workspaces, std::mem::take(&mut sorted.lists), std::mem::take(&mut sorted.ranks)));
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
        let (root, source) = NodeTask::root(sorted);
        let mut new_leaves = vec![(0, root)];
        for leaves in 1.. {
            for (index, mut task) in new_leaves.drain(..) {
                let sharing = self.sharing(&task, source);
                let node = &mut tree.nodes[index];
                let sizes =
                    self.grow_node(node, &mut task, source, rules, &mut workspace, sharing)?;
                let offer = node.split.take().zip(sizes.zip(Some(task)));
                queue.extend(
                    offer.as_ref().map(|(split, _)| (order_key(split.gain), Reverse(index))),
                );
                offers.push(offer);
            }
            let Some((_, Reverse(index))) = queue.pop().filter(|_| leaves < max_leaves) else {
                break;
            };
            let (split, divided) = offers[index].take().expect("the leaf made an offer");
            tree.nodes[index].split = Some(split);
            new_leaves.extend(children(&mut tree, index, divided));
        }
        Ok(tree)
    }

    fn sharing(&self, task: &NodeTask, source: Source) -> Sharing {
        if task.entries(source) < MIN_SHARED_ENTRIES {
            return Sharing::Alone;
        }
        let (rows, table) = (task.sample.rows.len(), &self.training.table);
        let pieces = (PIECES_PER_LEVEL * rows).div_ceil(table.rows * table.columns.len());
        Sharing::Threads { pieces: pieces.min(rows / MIN_PIECE_ROWS).max(1) }
    }

    fn workspace(&self) -> Workspace<'a> {
        Workspace::new(split::scorer(self.training, self.criterion, self.n_log_n))
    }
}
