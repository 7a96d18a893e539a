//! A subtree's own copy of the dense columns, made from the ranks that a whole forest shares.
//!
//! A small node's rows lie far apart in the table, and each costs a cache miss for every column
//! read. In a copy they lie together. And as no copy exceeds a fixed size, neither does what a
//! thread holds.

use ndarray::{Array2, ArrayViewMut2};

use crate::data::{Column, NodeRanks, Packing, Ranks};
use crate::split::Coding;

/// The ranks of so many rows fit a core's cache, and serve as places for most of the way down.
const MAX_RANKED_ROWS: usize = 1 << 14;
const MAX_LIST_ENTRIES: usize = 1 << 22;
/// Putting this share of the columns in order at a node takes as long as dividing lists of them all.
const MAX_SORTED_SHARE: f64 = 0.36;

#[derive(Clone, Copy, PartialEq)]
pub enum Own {
    Ranks,
    /// Dividing a list costs little beside putting a column in order, but must be done for every
    /// column, read or not.
    Lists,
}

impl Own {
    /// The quicker for a search that reads `share_read` of the columns. `are_few` tells for each
    /// whether buckets can take its ranks as they are.
    pub fn choose(share_read: f64, are_few: impl ExactSizeIterator<Item = bool>) -> Self {
        let columns = are_few.len() as f64;
        let sorted = are_few.filter(|is_few| !is_few).count() as f64;
        if share_read * sorted > MAX_SORTED_SHARE * columns { Own::Lists } else { Own::Ranks }
    }

    /// Whether a node of this size takes a copy. A search reads `share_read` of the columns.
    pub fn suits(self, rows: usize, columns: usize, levels_left: usize, share_read: f64) -> bool {
        let is_read_again = levels_left as f64 * share_read >= 1.0;
        match self {
            Own::Ranks => rows <= MAX_RANKED_ROWS && is_read_again,
            Own::Lists => rows * columns <= MAX_LIST_ENTRIES && is_read_again,
        }
    }
}

#[derive(Default)]
pub struct OwnColumns {
    /// The table's row at each position.
    pub rows: Vec<u32>,
    /// Positions among those, which nodes divide in place of their rows. Empty with lists.
    pub positions: Vec<u32>,
    ranks: Vec<Ranks>,
    lists: Array2<u32>,
    exact_tags: Vec<bool>,
    node: NodeRanks,
}

pub struct Copied<'a> {
    pub coding: Coding<'a>,
    pub lists: Option<ArrayViewMut2<'a, u32>>,
    pub kept_rows: &'a [u32],
    pub kept_at: &'a mut [u32],
}

impl OwnColumns {
    pub fn copy<'a>(
        &mut self,
        own: Own,
        columns: impl ExactSizeIterator<Item = (&'a Column<'a>, &'a Ranks)>,
        rows: &[u32],
    ) -> Copied<'_> {
        let OwnColumns { positions, ranks, lists, exact_tags, node, .. } = self;
        positions.clear();
        self.rows.clear();
        let coding = if own == Own::Ranks {
            self.rows.extend_from_slice(rows);
            positions.extend(0..rows.len() as u32);
            ranks.clear();
            ranks.extend(columns.map(|(column, all)| all.subset(column, rows, node)));
            Coding::Ranks(ranks)
        } else {
            let packing = Packing::for_rows(rows.len());
            *lists = Array2::zeros((columns.len(), rows.len()));
            let entries = lists.as_slice_mut().expect("the lists are contiguous");
            exact_tags.clear();
            exact_tags.extend(columns.zip(entries.chunks_mut(rows.len())).map(|(column, list)| {
                node.read(column.1, rows);
                node.sort(column, rows, packing, list)
            }));
            Coding::Lists { exact_tags, packing }
        };
        Copied {
            coding,
            lists: (own == Own::Lists).then(|| lists.view_mut()),
            kept_rows: &self.rows,
            kept_at: positions,
        }
    }
}
