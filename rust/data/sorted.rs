//! A node's rows in the order of one column, at four bytes a row.
//!
//! An entry's low bits are a position in the node's own list of rows, so that whatever a search
//! looks up by position is as small as the node, and soon fits the cache. The high bits are a key:
//! the rank of the value, wrapped round if there are too many. Missing values come last.

use ndarray::Array2;
use rayon::prelude::*;

use super::{ByPosition, Column, Sorter, Table, encode_move, partition};
use crate::support::buffer_pool::BufferPool;
use crate::support::error::{Error, Result};
use crate::support::job::Job;
use crate::support::memory;

#[derive(Clone, Copy)]
pub struct Packing {
    position_mask: u32,
}

impl Packing {
    pub fn for_rows(rows: usize) -> Self {
        assert!(rows <= 1 << 30, "a key needs at least two bits");
        Packing { position_mask: rows.next_power_of_two().max(2) as u32 - 1 }
    }

    #[inline]
    pub fn position(self, entry: u32) -> usize {
        (entry & self.position_mask) as usize
    }

    #[inline]
    pub fn keys_differ(self, first: u32, second: u32) -> bool {
        first ^ second > self.position_mask
    }

    /// The difference between the keys of neighbouring values.
    #[inline]
    pub(super) fn key_step(self) -> u32 {
        self.position_mask + 1
    }

    /// The key of a rank, or of a missing value if all its bits are set.
    #[inline]
    pub(super) fn key(self, rank: u32) -> u32 {
        const TOP: u32 = 1 << 31;
        rank.wrapping_mul(self.key_step()) & !TOP | rank & TOP
    }

    /// Whether [`Self::key`] tells this many ranks apart.
    #[inline]
    pub(super) fn tells_apart(self, ranks: u32) -> bool {
        u64::from(ranks) * u64::from(self.key_step()) <= 1 << 31
    }

    #[inline]
    pub(super) fn missing_key(self) -> u32 {
        !self.position_mask
    }
}

/// The rows that a sparse column's list leaves out, which all hold one value.
#[derive(Clone, Copy, Default)]
pub struct Common {
    /// How many entries are lower.
    pub at: usize,
    pub rows: usize,
    pub value: f64,
}

#[derive(Clone, Copy)]
pub struct SortedList<'a> {
    pub entries: &'a [u32],
    pub packing: Packing,
    /// Whether no two values share a key.
    pub has_exact_keys: bool,
    pub column: &'a Column<'a>,
    /// The table's row at each position.
    pub rows: &'a [u32],
    pub common: Common,
}

impl<'a> SortedList<'a> {
    /// The entries with a value, and those without.
    #[inline]
    pub fn split_missing(&self) -> (&'a [u32], &'a [u32]) {
        let is_present = |&entry: &u32| entry < self.packing.missing_key();
        if self.entries.last().is_none_or(is_present) {
            return (self.entries, &[]);
        }
        self.entries.split_at(self.entries.partition_point(is_present))
    }

    #[inline]
    pub fn value(&self, entry: u32) -> f64 {
        self.column.value(self.rows[self.packing.position(entry)] as usize)
    }

    /// How many of the lowest `rows` rows have entries. They must not end among the common ones.
    #[inline]
    pub fn entries_among(&self, rows: usize) -> usize {
        if rows > self.common.at { rows - self.common.rows } else { rows }
    }

    /// The value at an index in the order of all the rows, with the common ones.
    pub fn nth_value(&self, index: usize) -> f64 {
        let Common { at, rows, value } = self.common;
        if (at..at + rows).contains(&index) {
            return value;
        }
        self.value(self.entries[self.entries_among(index)])
    }

    /// Whether two entries hold different values.
    #[inline]
    pub fn differ(&self, first: u32, second: u32) -> bool {
        self.packing.keys_differ(first, second)
            || (!self.has_exact_keys && self.differ_in_value(first, second))
    }

    #[cold]
    fn differ_in_value(&self, first: u32, second: u32) -> bool {
        self.value(first) < self.value(second)
    }
}

/// Some rows of a table, with a sorted list for each of some columns.
pub struct SortedColumns {
    pub rows: Vec<u32>,
    /// One matrix row for each sorted list.
    pub lists: Array2<u32>,
    /// By list, whether no two values share a key.
    pub has_exact_keys: Vec<bool>,
    pub packing: Packing,
}

impl SortedColumns {
    pub fn new(table: &Table, columns: &[usize], rows: Vec<u32>, job: &Job) -> Result<Self> {
        require_room(rows.len(), columns.len())?;
        let mut entries = vec![0; columns.len() * rows.len()];
        let (packing, sorters) = (Packing::for_rows(rows.len()), BufferPool::new(Sorter::default));
        let has_exact_keys = (entries.par_chunks_mut(rows.len()).zip(columns))
            .with_min_len(4096 / rows.len())
            .map(|(list, &column)| {
                job.check()?;
                Ok(sorters.with(|sorter| sorter.sort(&table.columns[column], &rows, packing, list)))
            })
            .collect::<Result<_>>()?;
        let lists = Array2::from_shape_vec((columns.len(), rows.len()), entries)
            .expect("the shape is that of the entries");
        Ok(SortedColumns { rows, lists, has_exact_keys, packing })
    }

    /// The rows that `is_kept` names, without sorting again.
    pub fn subset(&self, is_kept: impl Fn(usize) -> bool) -> Self {
        let (mut moves, mut rows, mut kept) = (ByPosition::default(), self.rows.clone(), 0);
        for (position, change) in moves.reset(rows.len()).iter_mut().enumerate() {
            let is_kept = is_kept(rows[position] as usize);
            *change = encode_move(position, kept, !is_kept);
            rows[kept] = rows[position];
            kept += usize::from(is_kept);
        }
        rows.truncate(kept);

        let mut buffer = Vec::with_capacity(self.lists.nrows() * kept + self.rows.len());
        let mut spare = Vec::new();
        for list in self.lists.outer_iter() {
            let start = buffer.len();
            buffer.extend_from_slice(list.to_slice().expect("a list is contiguous"));
            partition(&mut buffer[start..], moves.lookup(), &mut spare);
            buffer.truncate(start + kept);
        }
        let lists = Array2::from_shape_vec((self.lists.nrows(), kept), buffer)
            .expect("each list keeps the same rows");
        let (has_exact_keys, packing) = (self.has_exact_keys.clone(), self.packing);
        SortedColumns { rows, lists, has_exact_keys, packing }
    }
}

pub(super) fn require_room(rows: usize, columns: usize) -> Result<()> {
    // Lists this small are made sooner than the system is asked.
    const SURE_BYTES: u64 = 1 << 24;
    let bytes = rows as u64 * columns as u64 * size_of::<u32>() as u64;
    if bytes <= SURE_BYTES || bytes <= memory::available() {
        return Ok(());
    }
    Err(Error::OutOfMemory(format!(
        "exact splits on {rows} rows of {columns} columns would need about {:.1} GB of memory; \
         use fewer rows or columns, or boost, which needs less",
        bytes as f64 / 1e9
    )))
}
