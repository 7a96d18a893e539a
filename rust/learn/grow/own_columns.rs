//! A subtree's own copy of the dense columns, made from the ranks that all subtrees share.
//!
//! A small node's rows lie far apart in the table, and each costs a cache miss for every column
//! read. In a copy they lie together. A forest's copies have a bounded size, so its threads do
//! not each hold the table.

use ndarray::Array2;
use rayon::prelude::*;

use crate::data::{Column, NodeRanks, Packing, Ranks};

/// Their ranks take two bytes, and a subtree's part of them soon fits a core's cache.
const MAX_RANKED_ROWS: usize = u16::MAX as usize;
const MAX_COPIED_CELLS: usize = 1 << 22;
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
        let fits = self == Own::Lists || rows <= MAX_RANKED_ROWS;
        is_read_again && fits && rows * columns <= MAX_COPIED_CELLS
    }
}

/// A dense column, and its ranks in the whole table.
pub type Ranked<'a> = (&'a Column<'a>, &'a Ranks);

pub enum OwnColumns {
    /// By position among the subtree's rows.
    Ranks(Vec<Ranks>),
    Lists {
        lists: Array2<u32>,
        exact_tags: Vec<bool>,
        packing: Packing,
    },
}

impl OwnColumns {
    /// `node` is a buffer.
    pub fn new(own: Own, columns: &[Ranked], rows: &[u32], node: &mut NodeRanks) -> Self {
        if own == Own::Ranks {
            let subset = |(column, ranks): &Ranked| ranks.subset(column, rows, node);
            return OwnColumns::Ranks(columns.iter().map(subset).collect());
        }
        let packing = Packing::for_rows(rows.len());
        let mut lists = Array2::zeros((columns.len(), rows.len()));
        let entries = lists.as_slice_mut().expect("the lists are contiguous");
        let sort = |(&column, list): (&Ranked, _)| {
            node.read(column.1, rows);
            node.sort(column, rows, packing, list)
        };
        let exact_tags = columns.iter().zip(entries.chunks_mut(rows.len())).map(sort).collect();
        OwnColumns::Lists { lists, exact_tags, packing }
    }

    /// The ranks of many subtrees, for which each column is then fetched from memory only once.
    pub fn of_each(columns: &[Ranked], subtrees: &[&[u32]]) -> Vec<Self> {
        let subsets = |(column, ranks): &Ranked| {
            let node = &mut NodeRanks::default();
            let own: Vec<_> =
                subtrees.iter().map(|rows| ranks.subset(column, rows, node)).collect();
            own.into_iter()
        };
        let mut columns: Vec<_> = columns.par_iter().map(subsets).collect();
        let next = |_| OwnColumns::Ranks(columns.iter_mut().flat_map(Iterator::next).collect());
        subtrees.iter().map(next).collect()
    }
}
