//! The growth of one tree on all threads.
//!
//! Each large node is a task of its own, and the largest also share their columns between threads.
//! The small nodes below them are then handed out, each to grow its whole subtree.

use std::sync::Mutex;

use rayon::Scope;
use rayon::prelude::*;

use super::subtree::Workspace;
use super::task::{NodeTask, TreeColumns, make_room};
use super::{GrowthRules, MIN_SHARED_WORK, TreeGrower};
use crate::data::CodedRows;
use crate::support::buffer_pool::BufferPool;
use crate::support::error::Result;
use crate::tree::{Node, Tree};

/// Nodes count as large until the tree has about this many subtrees to hand out.
const SUBTREES: usize = 32;
/// A node with less [work](crate::data::Coding::work) is handed out whole, however few the subtrees are.
const MIN_SUBTREE_WORK: usize = 1 << 12;

/// Where a node's rows start in memory, and its depth. Nodes sort by it parents first and from left
/// to right, whichever thread grew them.
type Preorder = (usize, usize);

struct LargeNodes<'t, 'w, R, F> {
    grower: &'t TreeGrower<'w>,
    tree_columns: TreeColumns<'t>,
    rules: &'t R,
    min_work: usize,
    workspaces: BufferPool<Workspace<'w>, F>,
    /// Each as a tree of one node, without its children.
    grown: Mutex<Vec<Result<(Preorder, Tree)>>>,
    small: Mutex<Vec<NodeTask<'t>>>,
}

impl TreeGrower<'_> {
    /// Grows a tree on all threads. It reorders the rows of `coded` and frees its lists.
    pub fn grow(
        &self,
        coded: &mut CodedRows,
        rules: &(impl GrowthRules + Clone + Sync),
    ) -> Result<Tree> {
        let (root, tree_columns) = NodeTask::root(coded);
        let min_work = MIN_SUBTREE_WORK.max(root.work(tree_columns) / SUBTREES);
        let (workspaces, (grown, small)) =
            (BufferPool::new(|| self.workspace()), Default::default());
        let large =
            LargeNodes { grower: self, tree_columns, rules, min_work, workspaces, grown, small };
        rayon::scope(|scope| large.descend(scope, root));
        let LargeNodes { workspaces, grown, small, .. } = large;
        // Their buffers are the size of the root, and the subtrees' nodes can use that memory.
        drop(workspaces);
        let grown = grown.into_inner().expect("no panic under the lock");
        let mut parts: Vec<_> = grown.into_iter().collect::<Result<_>>()?;

        let workspaces = BufferPool::new(|| self.workspace());
        let grow_small = |root: NodeTask| {
            let (order, rules) = (preorder(&root), &mut rules.clone());
            let mut subtree = workspaces
                .with(|own| self.grow_subtree(root, tree_columns, rules, own, Vec::new()))?;
            subtree.nodes.shrink_to_fit();
            Ok((order, subtree))
        };
        let small = small.into_inner().expect("no panic under the lock");
        parts.append(
            &mut small.into_par_iter().with_max_len(1).map(grow_small).collect::<Result<_>>()?,
        );
        // Freed before the nodes are copied, to lower the peak.
        drop((workspaces, std::mem::take(&mut coded.sorted.lists)));
        Ok(join(parts))
    }
}

impl<'t, 'w, R: GrowthRules + Clone + Sync, F: Fn() -> Workspace<'w> + Sync>
    LargeNodes<'t, 'w, R, F>
{
    /// Grows a node and its large descendants on the left. Those on the right become tasks.
    fn descend<'s>(&'s self, scope: &Scope<'s>, mut task: NodeTask<'t>) {
        while task.work(self.tree_columns) >= self.min_work {
            let (mut node, rules, order) =
                (Node::default(), &mut self.rules.clone(), preorder(&task));
            let is_shared = task.work(self.tree_columns) >= MIN_SHARED_WORK;
            let sizes = (self.workspaces).with(|own| {
                self.grower.grow_node(
                    &mut node,
                    &mut task,
                    self.tree_columns,
                    rules,
                    own,
                    is_shared,
                )
            });
            let children = *sizes.as_ref().unwrap_or(&None);
            push(&self.grown, sizes.map(|_| (order, Tree::new(node))));
            let Some(sizes) = children else { return };
            let right = task.split_off(sizes);
            scope.spawn(|scope| self.descend(scope, right));
        }
        push(&self.small, task);
    }
}

fn push<T>(list: &Mutex<Vec<T>>, item: T) {
    list.lock().expect("no panic under the lock").push(item);
}

fn preorder(task: &NodeTask) -> Preorder {
    (task.node_rows.rows.as_ptr().addr(), task.depth)
}

fn join(mut parts: Vec<(Preorder, Tree)>) -> Tree {
    parts.sort_unstable_by_key(|part| part.0);
    let (mut tree, mut pending) = (Tree::new(Node::default()), vec![0]);
    tree.nodes.reserve_exact(parts.iter().map(|part| part.1.nodes.len()).sum::<usize>() - 1);
    for (_, part) in parts {
        let index = pending.pop().expect("each part is the root or a large node's child");
        let lacks_children = matches!(&part.nodes[..], [only] if !only.is_leaf());
        tree.graft(index, part);
        if lacks_children {
            let first = make_room(&mut tree, index);
            pending.extend([first + 1, first]);
        }
    }
    tree
}
