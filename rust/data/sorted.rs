//! A node's rows in the order of one column, at four bytes a row.
//!
//! An entry's low bits are a position in the node's own list of rows, so that whatever a search
//! looks up by position is as small as the node, and soon fits the cache. The high bits are a tag:
//! the rank of the value, wrapped round if there are too many. Missing values come last.

use std::sync::Arc;

use ndarray::Array2;
use rayon::prelude::*;

use super::{ByPosition, Column, Form, Ranks, Sorter, SparseLists, Table, encode_move, partition};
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

    /// The tag of a rank, or of a missing value if all its bits are set.
    #[inline]
    pub(super) fn tag(self, rank: u32) -> u32 {
        const TOP: u32 = 1 << 31;
        rank.wrapping_mul(self.tag_step()) & !TOP | rank & TOP
    }

    /// Whether [`Self::tag`] tells this many ranks apart.
    #[inline]
    pub(super) fn tags_ranks(self, ranks: u32) -> bool {
        u64::from(ranks) * u64::from(self.tag_step()) <= 1 << 31
    }

    pub fn missing_tag(self) -> u32 {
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
    /// Whether no two values share a tag.
    pub exact_tags: bool,
    pub column: &'a Column<'a>,
    /// The table's row at each position.
    pub rows: &'a [u32],
    pub common: Common,
    /// Into how many a search may cut it, for threads to share.
    pub pieces: usize,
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

    /// A bound on the values that some of the entries, side by side, hold.
    #[inline]
    pub fn max_values(&self, run: &[u32]) -> usize {
        match run {
            [first, .., last] if self.exact_tags => {
                let tag = |entry: &u32| entry >> self.packing.position_mask.trailing_ones();
                (tag(last) - tag(first)) as usize + 1
            }
            _ => run.len(),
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

/// Some rows of a table, ascending, with either a sorted list or ranks for every dense column.
pub struct SortedColumns {
    pub rows: Vec<u32>,
    /// Dense column by entry.
    pub lists: Array2<u32>,
    pub exact_tags: Vec<bool>,
    pub packing: Packing,
    /// By dense column, for all the rows of the table.
    pub ranks: Arc<[Ranks]>,
    /// Without these, every column counts as dense.
    pub sparse: Option<SparseLists>,
}

impl SortedColumns {
    pub fn new(table: &Table, job: &Job) -> Result<Self> {
        Self::unsorted(table).with_sparse_lists(table, job)?.with_dense_lists(table, job)
    }

    pub fn with_sparse_lists(self, table: &Table, job: &Job) -> Result<Self> {
        Ok(SortedColumns { sparse: SparseLists::new(table, &self.rows, job)?, ..self })
    }

    pub fn with_dense_lists(self, table: &Table, job: &Job) -> Result<Self> {
        let dense = self.dense_columns(table);
        require_room(table.rows, dense.len())?;
        let mut entries = vec![0; dense.len() * table.rows];
        let sorters = BufferPool::new(Sorter::default);
        let exact_tags = (entries.par_chunks_mut(table.rows).zip(&dense))
            .with_min_len(4096 / table.rows)
            .map(|(list, &column)| {
                job.check()?;
                let column = &table.columns[column];
                Ok(sorters.with(|sorter| sorter.sort(column, &self.rows, self.packing, list)))
            })
            .collect::<Result<_>>()?;
        let lists = Array2::from_shape_vec((dense.len(), table.rows), entries)
            .expect("the shape is that of the entries");
        Ok(SortedColumns { lists, exact_tags, ..self })
    }

    /// `known` has the ranks of any dense columns that were found already.
    pub fn with_ranks(
        self,
        table: &Table,
        mut known: Vec<Option<Ranks>>,
        job: &Job,
    ) -> Result<Self> {
        let dense = self.dense_columns(table);
        require_room(table.rows, dense.len())?;
        known.resize(dense.len(), None);
        let sorters = BufferPool::new(Sorter::default);
        let rank = |(known, column): (Option<Ranks>, usize)| {
            job.check()?;
            let column = &table.columns[column];
            Ok(known
                .unwrap_or_else(|| sorters.with(|sorter| Ranks::new(column, &self.rows, sorter))))
        };
        let ranks: Vec<_> = known.into_par_iter().zip(dense).map(rank).collect::<Result<_>>()?;
        Ok(SortedColumns { ranks: ranks.into(), ..self })
    }

    pub fn form(&self, column: usize) -> Form {
        self.sparse.as_ref().map_or(Form::Dense(column), |sparse| sparse.form(column))
    }

    pub fn dense_columns(&self, table: &Table) -> Vec<usize> {
        (0..table.columns.len()).filter(|&at| matches!(self.form(at), Form::Dense(_))).collect()
    }

    /// All the rows, with no lists.
    pub fn unsorted(table: &Table) -> Self {
        SortedColumns {
            rows: (0..table.rows as u32).collect(),
            lists: Array2::zeros((0, table.rows)),
            exact_tags: Vec::new(),
            packing: Packing::for_rows(table.rows),
            ranks: Arc::default(),
            sparse: None,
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
            partition(&mut buffer[start..], moves.lookup(), &mut spare, 1);
            buffer.truncate(start + kept);
        }
        let lists = Array2::from_shape_vec((self.lists.nrows(), kept), buffer)
            .expect("each list keeps the same rows");
        let (exact_tags, sparse) = (self.exact_tags.clone(), self.sparse.clone());
        SortedColumns {
            rows,
            lists,
            exact_tags,
            packing: self.packing,
            ranks: self.ranks.clone(),
            sparse,
        }
    }
}

fn require_room(rows: usize, columns: usize) -> Result<()> {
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
