//! A node's rows, and the form in which it has each column: a sorted list, or ranks.

use ndarray::{ArrayBase, Ix2, ViewRepr};

use super::Histograms;
use crate::data::{Common, Form, Packing, Positions, Ranks, SortedList, SparseLists, Table};

/// The form in which a tree, or a subtree, has its dense columns.
#[derive(Clone, Copy)]
pub enum Coding<'a> {
    /// Every node has a sorted list of each.
    Lists {
        exact_tags: &'a [bool],
        packing: Packing,
    },
    Ranks(&'a [Ranks]),
}

/// Who works on a node. It must depend on the data alone, as near ties may fall differently when a
/// search is shared.
#[derive(Clone, Copy, PartialEq)]
pub enum Sharing {
    Alone,
    /// They take the columns, and each column's rows in so many pieces.
    Threads {
        pieces: usize,
    },
}

impl Sharing {
    #[inline]
    pub fn pieces(self) -> usize {
        if let Sharing::Threads { pieces } = self { pieces } else { 1 }
    }
}

pub struct NodeColumns<'a> {
    pub table: &'a Table<'a>,
    pub rows: &'a [u32],
    /// Where the rows are among those that have ranks.
    pub ranked_at: &'a [u32],
    pub coding: Coding<'a>,
    /// Dense column by entry.
    pub lists: Option<ArrayBase<ViewRepr<&'a u32>, Ix2, u32>>,
    pub sparse: Option<(&'a SparseLists, &'a Positions)>,
    pub sharing: Sharing,
    pub histograms: Option<&'a Histograms>,
}

impl<'a> NodeColumns<'a> {
    /// How many columns may vary in the node.
    #[inline]
    pub(super) fn count(&self) -> usize {
        self.sparse.map_or(self.table.columns.len(), |(sparse, _)| sparse.columns().len())
    }

    /// The `nth` of those.
    #[inline]
    pub(super) fn column(&self, nth: usize) -> usize {
        self.sparse.map_or(nth, |(sparse, _)| sparse.columns()[nth] as usize)
    }

    #[inline]
    pub(super) fn may_vary(&self, column: usize) -> bool {
        self.sparse.is_none_or(|(sparse, _)| sparse.has(column))
    }

    /// About how many cells a search of all the columns reads.
    pub(super) fn cells(&self) -> usize {
        let sparse = self.sparse.map_or(0, |(sparse, _)| sparse.cells(self.rows.len()));
        self.coding.columns() * self.rows.len() + sparse
    }

    #[inline]
    fn form(&self, column: usize) -> Form {
        self.sparse.map_or(Form::Dense(column), |(sparse, _)| sparse.form(column))
    }

    /// A column's ranks, unless it has a list.
    #[inline]
    pub(super) fn ranks(&self, column: usize) -> Option<&'a Ranks> {
        match (self.coding, self.form(column)) {
            (Coding::Ranks(ranks), Form::Dense(place)) => Some(&ranks[place]),
            _ => None,
        }
    }

    /// Empty unless the column has one.
    #[inline]
    pub(super) fn histogram(&self, column: usize) -> &'a [[f64; 2]] {
        match (self.histograms, self.form(column)) {
            (Some(histograms), Form::Dense(place)) => histograms.of(place),
            _ => &[],
        }
    }

    /// The number at a position, from the column's ranks if they have it, which are in the cache.
    #[inline(always)]
    pub(super) fn value(&self, column: usize, ranks: &Ranks, position: usize) -> f64 {
        let in_table = || self.table.columns[column].value(self.rows[position] as usize);
        ranks.value(self.ranked_at[position]).unwrap_or_else(in_table)
    }

    /// For a column without ranks. A sparse one's list is written to `buffer`.
    #[inline(always)]
    pub(super) fn list<'b>(&'b self, column: usize, buffer: &'b mut Vec<u32>) -> SortedList<'b> {
        match (self.form(column), self.sparse, self.coding) {
            (Form::Sparse(form), Some((sparse, positions)), _) => {
                let column = (column, form, &self.table.columns[column]);
                sparse.list(column, self.rows, positions, buffer)
            }
            (Form::Dense(place), _, Coding::Lists { exact_tags, packing }) => {
                let lists = self.lists.as_ref().expect("the columns are coded as lists");
                let entries = lists.row(place).to_slice().expect("a list is contiguous");
                self.as_list(column, entries, packing, exact_tags[place])
            }
            _ => unreachable!("the column has ranks"),
        }
    }

    #[inline]
    pub(super) fn as_list<'b>(
        &'b self,
        column: usize,
        entries: &'b [u32],
        packing: Packing,
        exact_tags: bool,
    ) -> SortedList<'b> {
        let (column, rows) = (&self.table.columns[column], self.rows);
        SortedList {
            entries,
            packing,
            exact_tags,
            column,
            rows,
            common: Common::default(),
            pieces: self.sharing.pieces(),
        }
    }
}

impl Coding<'_> {
    #[inline]
    pub fn columns(self) -> usize {
        match self {
            Coding::Lists { exact_tags, .. } => exact_tags.len(),
            Coding::Ranks(ranks) => ranks.len(),
        }
    }
}
