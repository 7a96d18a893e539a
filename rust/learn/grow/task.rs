//! A node that has its rows, and is yet to be described or split.

use super::node_rows::NodeRows;
use super::own_columns::Ranked;
use crate::data::{Form, Ranks, SortedColumns, SparseLists, Table};
use crate::split::{Coding, Histograms};
use crate::tree::{Node, Tree};

pub struct NodeTask<'a> {
    pub sample: NodeRows<'a>,
    pub sparse: Option<SparseLists>,
    pub histograms: Option<Box<Histograms>>,
    pub depth: usize,
}

/// The dense columns of a tree or a subtree.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub coding: Coding<'a>,
    /// The table's row at each position of a subtree's own ranks; otherwise empty.
    pub kept_rows: &'a [u32],
}

impl<'a> NodeTask<'a> {
    pub fn root(sorted: &'a mut SortedColumns) -> (Self, Source<'a>) {
        let SortedColumns { rows, lists, exact_tags, packing, ranks, sparse } = sorted;
        let coding = match &ranks[..] {
            [] => Coding::Lists { exact_tags, packing: *packing },
            ranks => Coding::Ranks(ranks),
        };
        let lists = ranks.is_empty().then(|| lists.view_mut());
        let sample = NodeRows { rows, kept_at: &mut [], lists };
        (
            NodeTask { sample, sparse: sparse.clone(), histograms: None, depth: 0 },
            Source { coding, kept_rows: &[] },
        )
    }

    /// Becomes the left child of a node that has been divided, and returns the right.
    #[inline(always)]
    pub fn split_off(&mut self, sizes: [usize; 2]) -> Self {
        self.depth += 1;
        let histograms = self.histograms.as_mut().and_then(|left| left.right.take());
        NodeTask {
            sample: self.sample.split_off(sizes),
            sparse: self.sparse.clone(),
            histograms,
            ..*self
        }
    }

    /// The dense columns, which have these ranks.
    pub fn ranked<'b>(&self, table: &'b Table<'b>, ranks: &'b [Ranks]) -> Vec<Ranked<'b>> {
        let form = |at| self.sparse.as_ref().map_or(Form::Dense(at), |sparse| sparse.form(at));
        let dense = (0..table.columns.len()).filter(|&at| matches!(form(at), Form::Dense(_)));
        dense.map(|at| &table.columns[at]).zip(ranks).collect()
    }

    pub fn entries(&self, source: Source) -> usize {
        let rows = self.sample.rows.len();
        rows * source.coding.columns() + self.sparse.as_ref().map_or(0, |sparse| sparse.cells(rows))
    }
}

/// Keeps places for the children of a node that has split, and returns the first.
#[inline(always)]
pub fn make_room(tree: &mut Tree, parent: usize) -> usize {
    let first = tree.nodes.len();
    tree.nodes[parent].first_child = first as u32;
    tree.nodes.push(Node::default());
    tree.nodes.push(Node::default());
    first
}

/// The tasks of a divided node's children, with the places kept for them.
pub fn children<'t>(
    tree: &mut Tree,
    parent: usize,
    (sizes, mut task): ([usize; 2], NodeTask<'t>),
) -> [(usize, NodeTask<'t>); 2] {
    let (first, right) = (make_room(tree, parent), task.split_off(sizes));
    [(first, task), (first + 1, right)]
}
