//! A node that has its rows, and is yet to be described or split.

use super::node_rows::NodeRows;
use crate::data::{CodedRows, Coding, SparseLists};
use crate::tree::{Node, Tree};

pub struct NodeTask<'a> {
    pub node_rows: NodeRows<'a>,
    pub sparse: Option<SparseLists>,
    pub depth: usize,
}

/// The columns of a tree, or of a subtree that has its own copy of the ranks.
#[derive(Clone, Copy)]
pub struct TreeColumns<'a> {
    pub coding: &'a Coding,
    /// In such a copy, the table's row for each local index; otherwise empty.
    pub table_rows: &'a [u32],
}

impl<'a> NodeTask<'a> {
    pub fn root(
        CodedRows { sorted, sparse, coding }: &'a mut CodedRows,
    ) -> (Self, TreeColumns<'a>) {
        let lists = (coding.listed > 0).then(|| sorted.lists.view_mut());
        let node_rows = NodeRows { rows: &mut sorted.rows, local_indices: &mut [], lists };
        (
            NodeTask { node_rows, sparse: sparse.clone(), depth: 0 },
            TreeColumns { coding, table_rows: &[] },
        )
    }

    /// Becomes the left child of a node that has been divided, and returns the right.
    #[inline(always)]
    pub fn split_off(&mut self, sizes: [usize; 2]) -> Self {
        self.depth += 1;
        NodeTask {
            node_rows: self.node_rows.split_off(sizes),
            sparse: self.sparse.clone(),
            ..*self
        }
    }

    /// See [`Coding::work`].
    pub fn work(&self, tree_columns: TreeColumns) -> usize {
        tree_columns.coding.work(self.node_rows.rows.len(), self.sparse.as_ref())
    }
}

/// Appends the children of a node that has split, yet to be filled in, and returns the first.
#[inline(always)]
pub fn make_room(tree: &mut Tree, parent: usize) -> usize {
    let first = tree.nodes.len();
    tree.nodes[parent].first_child = first as u32;
    tree.nodes.push(Node::default());
    tree.nodes.push(Node::default());
    first
}

/// The tasks of a divided node's children, each with the index of its node.
pub fn children<'t>(
    tree: &mut Tree,
    parent: usize,
    (sizes, mut task): ([usize; 2], NodeTask<'t>),
) -> [(usize, NodeTask<'t>); 2] {
    let (first, right) = (make_room(tree, parent), task.split_off(sizes));
    [(first, task), (first + 1, right)]
}
