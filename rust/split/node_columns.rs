//! A node's rows, and the form in which it reads each column.

use ndarray::{ArrayBase, Ix2, ViewRepr};

use crate::data::{Coding, Common, Positions, Ranks, SortedList, SparseLists, Table};
use crate::simd::cuts::LANES;

pub struct NodeColumns<'a> {
    pub table: &'a Table<'a>,
    /// The table's row at each position.
    pub rows: &'a [u32],
    /// The same rows as the ranks number them, which differs in a subtree with its own copy.
    pub indices: &'a [u32],
    pub coding: &'a Coding,
    /// One matrix row for each sorted list. A small node may do without, if its columns have ranks too.
    pub lists: Option<ArrayBase<ViewRepr<&'a u32>, Ix2, u32>>,
    pub sparse: Option<(&'a SparseLists, &'a Positions)>,
    /// Whether threads share the columns. It must depend on the data alone, as near ties may fall
    /// differently in a shared search.
    pub is_shared: bool,
}

pub(super) enum NodeColumn<'a> {
    List(SortedList<'a>),
    Ranks(&'a Ranks),
    /// No division of it leaves enough rows on both sides.
    Indivisible,
}

impl<'a> NodeColumns<'a> {
    /// A sparse column's list is written to `buffer`.
    #[inline(always)]
    pub(super) fn read<'b>(
        &'b self,
        index: usize,
        min_leaf_rows: usize,
        buffer: &'b mut Vec<u32>,
    ) -> NodeColumn<'b> {
        let (column, coded) = (&self.table.columns[index], &self.coding.columns[index]);
        if let Some((sparse, positions)) = self.sparse
            && sparse.column(index).is_some()
        {
            let list =
                sparse.list((index, column), (self.rows, positions), min_leaf_rows.max(1), buffer);
            return list.map_or(NodeColumn::Indivisible, NodeColumn::List);
        }
        match (&self.lists, coded.list, &coded.ranks) {
            (Some(lists), Some((nth, has_exact_keys)), _) => NodeColumn::List(SortedList {
                entries: lists.row(nth as usize).to_slice().expect("a list is contiguous"),
                packing: self.coding.packing,
                has_exact_keys,
                column,
                rows: self.rows,
                common: Common::default(),
            }),
            (.., Some(ranks)) => NodeColumn::Ranks(ranks),
            (.., None) => NodeColumn::Indivisible,
        }
    }

    /// False if a column is known to have one value in the node.
    #[inline]
    pub fn may_vary(&self, column: usize) -> bool {
        match (self.sparse, &self.coding.columns[column].ranks) {
            (Some((sparse, _)), _) if sparse.column(column).is_some() => sparse.has(column),
            (_, ranks) => ranks.as_ref().is_none_or(|ranks| ranks.vary_among(self.indices)),
        }
    }

    /// The work of searching every column comes in this many *slots*, for threads to share: the lanes
    /// of the blocks, then the loose columns, and then the sparse columns that may vary.
    #[inline]
    pub(super) fn slots(&self) -> usize {
        let sparse = self.sparse.map_or(0, |(sparse, _)| sparse.columns().len());
        self.coding.blocks.len() * LANES + self.coding.loose.len() + sparse
    }

    /// The `nth` of those sparse columns, unless it is known to have fewer than so many entries.
    #[inline]
    pub(super) fn sparse_column(&self, nth: usize, entries: usize) -> Option<u32> {
        let (sparse, _) = self.sparse?;
        sparse.may_have(nth, entries).then(|| sparse.columns()[nth])
    }
}
