//! Greedy binary growth. A learner supplies the [`GrowthRules`]; this supplies the order of work.
//!
//! Growth leaves the rows in the order of the leaves, from left to right.

mod node_rows;
mod own_columns;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rayon::prelude::*;

use crate::buffer_pool::BufferPool;
use crate::data::{Form, Positions, Ranks, SortedColumns, SparseLists, Training, order_key};
use crate::error::Result;
use crate::job::Job;
use crate::split::{
    self, Coding, Criterion, NLogN, NodeColumns, NodeSearch, Scorer, Scratch, Sharing,
};
use crate::tree::{Node, Split, Tree};
use node_rows::{Divider, NodeRows};
pub use own_columns::Own;
use own_columns::{Copied, OwnColumns};

/// A node with fewer list entries is not worth sharing between threads.
const MIN_SHARED_ENTRIES: usize = 1 << 16;
/// Nodes are shared until the tree has about this many subtrees to hand out.
const SUBTREES: usize = 64;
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

/// A node that awaits growth.
struct NodeTask<'a> {
    sample: NodeRows<'a>,
    sparse: Option<SparseLists>,
    depth: usize,
}

/// The dense columns of a tree or a subtree.
#[derive(Clone, Copy)]
struct Source<'a> {
    coding: Coding<'a>,
    /// See [`Copied`]. Empty for a whole tree.
    kept_rows: &'a [u32],
}

struct Workspace<'a> {
    scorer: Box<dyn Scorer + 'a>,
    scratch: Scratch,
    divider: Divider,
    positions: Positions,
    own: OwnColumns,
}

impl<'a> Workspace<'a> {
    fn new(scorer: Box<dyn Scorer + 'a>) -> Self {
        let (scratch, divider, positions, own) = Default::default();
        Workspace { scorer, scratch, divider, positions, own }
    }
}

impl<'a> NodeTask<'a> {
    fn root(sorted: &'a mut SortedColumns) -> (Self, Source<'a>) {
        let SortedColumns { rows, lists, exact_tags, packing, ranks, sparse } = sorted;
        let coding = match &ranks[..] {
            [] => Coding::Lists { exact_tags, packing: *packing },
            ranks => Coding::Ranks(ranks),
        };
        let lists = ranks.is_empty().then(|| lists.view_mut());
        let sample = NodeRows { rows, kept_at: &mut [], lists };
        (NodeTask { sample, sparse: sparse.clone(), depth: 0 }, Source { coding, kept_rows: &[] })
    }

    /// Becomes the left child of a node that has been divided, and returns the right.
    #[inline(always)]
    fn split_off(&mut self, sizes: [usize; 2]) -> Self {
        self.depth += 1;
        NodeTask { sample: self.sample.split_off(sizes), sparse: self.sparse.clone(), ..*self }
    }

    fn entries(&self, source: Source) -> usize {
        let rows = self.sample.rows.len();
        rows * source.coding.columns() + self.sparse.as_ref().map_or(0, |sparse| sparse.cells(rows))
    }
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
        self.grow_subtree(root, source, rules, &mut workspace, spare)
    }

    /// Grows a tree on all threads: large nodes column by column, then whole subtrees.
    pub fn grow(
        &self,
        sorted: &mut SortedColumns,
        rules: &(impl GrowthRules + Clone + Sync),
    ) -> Result<Tree> {
        let workspaces = BufferPool::new(|| self.workspace());
        let (root, source) = NodeTask::root(sorted);
        let min_large = MIN_SHARED_ENTRIES.max(root.entries(source) / SUBTREES);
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
        let grow_small = |(index, task)| {
            let mut subtree = workspaces
                .with(|own| self.grow_subtree(task, source, &mut rules.clone(), own, Vec::new()))?;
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

    fn grow_subtree(
        &self,
        root: NodeTask,
        source: Source,
        rules: &mut impl GrowthRules,
        workspace: &mut Workspace,
        mut nodes: Vec<Node>,
    ) -> Result<Tree> {
        // Room for all the nodes that it is likely to have, whose pages cost nothing until used.
        let Limits { min_split_rows, max_depth } = self.limits;
        let leaves = 2 * root.sample.rows.len() / min_split_rows.max(2);
        nodes.clear();
        nodes.reserve(2 * leaves.min(1 << (max_depth - root.depth).min(20)));
        nodes.push(Node::default());
        let mut tree = Tree { nodes };
        self.grow_into(&mut tree, (0, root), source, rules, workspace)?;
        Ok(tree)
    }

    fn grow_into(
        &self,
        tree: &mut Tree,
        (mut index, mut task): (usize, NodeTask),
        source: Source,
        rules: &mut impl GrowthRules,
        workspace: &mut Workspace,
    ) -> Result<()> {
        let mut pending = Vec::new();
        loop {
            if let Source { coding: Coding::Ranks(ranks), kept_rows: [] } = source
                && self.takes_own_columns(&task, ranks.len(), rules)
            {
                self.grow_with_own_columns(tree, (index, task), ranks, rules, workspace)?;
            } else if let Some(sizes) = self.grow_node(
                &mut tree.nodes[index],
                &mut task,
                source,
                rules,
                workspace,
                Sharing::Alone,
            )? {
                index = make_room(tree, index);
                pending.push((index + 1, task.split_off(sizes)));
                continue;
            }
            let Some(next) = pending.pop() else { return Ok(()) };
            (index, task) = next;
        }
    }

    fn grow_with_own_columns(
        &self,
        tree: &mut Tree,
        (index, task): (usize, NodeTask),
        ranks: &[Ranks],
        rules: &mut impl GrowthRules,
        workspace: &mut Workspace,
    ) -> Result<()> {
        let (mut own, table) = (std::mem::take(&mut workspace.own), &self.training.table);
        let form = |at| task.sparse.as_ref().map_or(Form::Dense(at), |all| all.form(at));
        let dense = (0..table.columns.len()).filter(|&at| matches!(form(at), Form::Dense(_)));
        let dense: Vec<_> = dense.map(|at| &table.columns[at]).zip(ranks).collect();
        let rows = task.sample.rows;
        let Copied { coding, lists, kept_rows, kept_at } =
            own.copy(rules.own_columns(), dense.into_iter(), rows);
        workspace.scorer.keep(kept_rows);
        let task = NodeTask { sample: NodeRows { rows, kept_at, lists }, ..task };
        self.grow_into(tree, (index, task), Source { coding, kept_rows }, rules, workspace)?;
        workspace.own = own;
        Ok(())
    }

    fn takes_own_columns(&self, task: &NodeTask, columns: usize, rules: &impl GrowthRules) -> bool {
        let (rows, Limits { min_split_rows, max_depth }) = (task.sample.rows.len(), self.limits);
        let levels_left = (2 * rows / min_split_rows.max(2)).max(1).ilog2() as usize;
        let levels_left = levels_left.min(max_depth - task.depth);
        rules.own_columns().suits(rows, columns, levels_left, rules.share_read())
    }

    /// Fills in a node. If it splits, divides its rows and returns the sizes of the two sides.
    #[inline(always)]
    fn grow_node(
        &self,
        node: &mut Node,
        NodeTask { sample, sparse, depth }: &mut NodeTask,
        Source { coding, kept_rows }: Source,
        rules: &mut impl GrowthRules,
        Workspace { scorer, scratch, divider, positions, .. }: &mut Workspace,
        sharing: Sharing,
    ) -> Result<Option<[usize; 2]>> {
        let Limits { min_split_rows, max_depth } = self.limits;
        let (rows, table) = (&*sample.rows, &self.training.table);
        let ranked_at;
        (*node, ranked_at) = match &*sample.kept_at {
            [] => (scorer.load(rows), rows),
            kept_at => (scorer.load_kept(rows, kept_at), kept_at),
        };
        rules.describe(node);
        if rows.len() < min_split_rows || node.is_pure() || *depth >= max_depth {
            return Ok(None);
        }
        self.job.check()?;
        if let Some(sparse) = sparse {
            sparse.turn_to(rows, rules.share_read(), table, positions);
        }
        let lists = sample.lists.as_ref().map(|lists| lists.view());
        let sparse = sparse.as_ref().zip(Some(&*positions));
        let columns = NodeColumns { table, rows, ranked_at, coding, lists, sparse, sharing };
        let mut search = NodeSearch::new(columns, scorer.as_ref(), scratch);
        let Some(split) = rules.split(node, &mut search) else { return Ok(None) };
        node.split = Some(split);
        let sizes = divider.divide_rows(sample, &scratch.sides, kept_rows);
        if let (Some(lists), Coding::Lists { exact_tags, packing }) = (&mut sample.lists, coding)
            && sizes[0].max(sizes[1]) >= min_split_rows
            && *depth + 1 < max_depth
        {
            divider.divide_lists(lists, (exact_tags, packing), &scratch.sides, sizes, sharing);
        }
        Ok(Some(sizes))
    }
}

/// Keeps places for the children of a node that has split, and returns the first.
#[inline(always)]
fn make_room(tree: &mut Tree, parent: usize) -> usize {
    let first = tree.nodes.len();
    tree.nodes[parent].first_child = first as u32;
    tree.nodes.push(Node::default());
    tree.nodes.push(Node::default());
    first
}

/// The tasks of a divided node's children, with the places kept for them.
fn children<'t>(
    tree: &mut Tree,
    parent: usize,
    (sizes, mut task): ([usize; 2], NodeTask<'t>),
) -> [(usize, NodeTask<'t>); 2] {
    let (first, right) = (make_room(tree, parent), task.split_off(sizes));
    [(first, task), (first + 1, right)]
}
