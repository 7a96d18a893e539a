//! A node's rows in the order of one column, at four bytes a row.
//!
//! An entry's low bits are a position in the node's own list of rows, so that whatever a search
//! looks up by position is as small as the node, and soon fits the cache. The high bits are a tag:
//! the rank of the value, wrapped round if there are too many. Missing values come last.

use ndarray::Array2;
use rayon::prelude::*;

use super::{ByPosition, Column, Sorter, Table, encode_move, partition};
use crate::buffer_pool::BufferPool;
use crate::error::{Error, Result};
use crate::job::Job;
use crate::memory;

#[derive(Clone, Copy)]
pub struct Packing {
    position_mask: u32,
}

impl Packing {
    pub fn for_rows(rows: usize) -> Self {
        assert!(rows <= 1 << 30, "a tag needs at least two bits");
        Packing { position_mask: rows.next_power_of_two().max(2) as u32 - 1 }
    }

    #[inline]
    pub fn position(self, entry: u32) -> usize {
        (entry & self.position_mask) as usize
    }

    /// The tag of a list's first entry, if its last has the same.
    #[inline]
    pub fn common_tag(self, list: &[u32]) -> Option<u32> {
        let (first, last) = (list.first()?, list.last()?);
        (first ^ last <= self.position_mask).then_some(first & !self.position_mask)
    }

    /// The difference between the tags of neighbouring values.
    pub fn tag_step(self) -> u32 {
        self.position_mask + 1
    }

    /// Whether a factor's tags are its codes, which spares a look at the column.
    #[inline]
    pub fn tags_codes(self, levels: u32) -> bool {
        levels < u32::MAX >> self.position_mask.trailing_ones()
    }

    pub fn missing_tag(self) -> u32 {
        !self.position_mask
    }
}

#[derive(Clone, Copy)]
pub struct SortedList<'a> {
    pub entries: &'a [u32],
    pub packing: Packing,
    /// Whether no two values share a tag.
    pub exact_tags: bool,
    pub column: &'a Column<'a>,
    /// The table's row at each position.
    pub rows: &'a [u32],
}

impl<'a> SortedList<'a> {
    /// The entries with a value, and those without.
    #[inline]
    pub fn split_missing(&self) -> (&'a [u32], &'a [u32]) {
        let is_present = |&entry: &u32| entry < self.packing.missing_tag();
        if self.entries.last().is_none_or(is_present) {
            return (self.entries, &[]);
        }
        self.entries.split_at(self.entries.partition_point(is_present))
    }

    #[inline]
    pub fn value(&self, entry: u32) -> f64 {
        match *self.column {
            Column::Factor { levels, .. } if self.packing.tags_codes(levels) => {
                let code = entry >> self.packing.position_mask.trailing_ones();
                if code < levels { f64::from(code) } else { f64::NAN }
            }
            _ => self.column.value(self.rows[self.packing.position(entry)] as usize),
        }
    }

    /// Whether two entries hold different values.
    #[inline]
    pub fn differ(&self, first: u32, second: u32) -> bool {
        first ^ second > self.packing.position_mask
            || (!self.exact_tags && self.differ_in_value(first, second))
    }

    #[cold]
    fn differ_in_value(&self, first: u32, second: u32) -> bool {
        self.value(first) < self.value(second)
    }
}

/// Some rows of a table, ascending, with their sorted list for every column or for none.
pub struct SortedColumns {
    pub rows: Vec<u32>,
    /// Column by entry.
    pub lists: Array2<u32>,
    pub exact_tags: Vec<bool>,
    pub packing: Packing,
}

impl SortedColumns {
    pub fn new(table: &Table, job: &Job) -> Result<Self> {
        require_room(table)?;
        let mut sorted = Self::unsorted(table);
        let (rows, packing) = (&sorted.rows, sorted.packing);
        let mut entries = vec![0; table.columns.len() * table.rows];
        let sorters = BufferPool::new(Sorter::default);
        sorted.exact_tags = (entries.par_chunks_mut(table.rows).zip(&table.columns))
            .with_min_len(4096 / table.rows)
            .map(|(list, column)| {
                job.check()
                    .map(|()| sorters.with(|sorter| sorter.sort(column, rows, packing, list)))
            })
            .collect::<Result<_>>()?;
        sorted.lists = Array2::from_shape_vec((table.columns.len(), table.rows), entries)
            .expect("the shape is that of the entries");
        Ok(sorted)
    }

    /// For learners that read so few columns at each node that they sort those as they go.
    pub fn unsorted(table: &Table) -> Self {
        SortedColumns {
            rows: (0..table.rows as u32).collect(),
            lists: Array2::zeros((0, table.rows)),
            exact_tags: Vec::new(),
            packing: Packing::for_rows(table.rows),
        }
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
        SortedColumns { rows, lists, exact_tags: self.exact_tags.clone(), packing: self.packing }
    }
}

/// Lists have an entry for every cell, which for a sparse table may be far more than it holds.
fn require_room(table: &Table) -> Result<()> {
    // Lists this small are made sooner than the system is asked.
    const SURE_BYTES: u64 = 1 << 24;
    let (rows, columns) = (table.rows, table.columns.len());
    let bytes = rows as u64 * columns as u64 * size_of::<u32>() as u64;
    if bytes <= SURE_BYTES || bytes <= memory::available() {
        return Ok(());
    }
    Err(Error::OutOfMemory(format!(
        "exact splits on {rows} rows of {columns} columns would need about {:.1} GB of memory; \
         use fewer rows or columns, or boost, which holds only a sparse table's entries",
        bytes as f64 / 1e9
    )))
}
