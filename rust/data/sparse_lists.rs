//! Sorted lists of the sparse columns, which leave out the rows that hold the common value.
//!
//! A split on such a column peels off a few rows, so dividing every list at every node would move
//! each cell hundreds of times. Instead a node reads the lists of an ancestor, skipping the rows
//! that are not its own, until the skipping has cost as much as new lists would.

use std::sync::Arc;

use super::sparse_columns::{Form, SparseColumn, SparseColumns};
use super::{Column, Common, Packing, SortedList, Table};
use crate::simd::math::set_bits;
use crate::support::error::Result;
use crate::support::job::Job;

/// What it costs to list a cell, if skipping one costs one.
const LISTING_COST: f64 = 4.0;

/// The lists that one node reads.
#[derive(Clone)]
pub struct SparseLists {
    lists: Arc<Lists>,
    /// The cells skipped since they were made, for each cell of the node.
    skipped: f64,
}

struct Lists {
    source: Arc<SparseColumns>,
    rows: usize,
    /// Those that are dense or have a cell here, rising.
    columns: Vec<u32>,
    places: Places,
    /// Where the items of each of `columns` start, and then the end.
    starts: Vec<usize>,
    /// A rank above a row of the table. Each column's are sorted.
    items: Vec<u64>,
}

/// A set of columns: for each 64, a bit each and the number of members before them.
struct Places(Vec<(u64, u32)>);

impl Places {
    #[inline]
    fn of(&self, column: usize) -> Option<usize> {
        let ((bits, before), own) = (self.0[column / 64], 1 << (column % 64));
        (bits & own != 0).then(|| (before + (bits & (own - 1)).count_ones()) as usize)
    }
}

/// Buffers that outlast one node.
#[derive(Default)]
pub struct Positions {
    /// By row of the table: `base` plus its position in the node, or less for any other row.
    of_row: Vec<u32>,
    base: u32,
    rows: u32,
    /// By column, for making lists. Zero between calls.
    counts: Vec<usize>,
}

impl Positions {
    fn turn_to(&mut self, rows: &[u32], table_rows: usize) {
        self.base += self.rows;
        if self.of_row.is_empty() || self.base > u32::MAX / 2 {
            (self.of_row, self.base) = (vec![0; table_rows], 1);
        }
        self.rows = rows.len() as u32;
        (self.base..).zip(rows).for_each(|(mark, &row)| self.of_row[row as usize] = mark);
    }
}

impl Lists {
    fn new(source: Arc<SparseColumns>, rows: &[u32], counts: &mut Vec<usize>) -> Self {
        counts.resize(source.forms.len(), 0);
        let mut present = source.dense.clone();
        for &row in rows {
            for column in source.row(row).iter().map(|cell| cell.column as usize) {
                counts[column] += 1;
                present[column / 64] |= 1 << (column % 64);
            }
        }
        let count = present.iter().map(|bits| bits.count_ones() as usize).sum();
        let (mut columns, mut starts) = (Vec::with_capacity(count), Vec::with_capacity(count + 1));
        let (mut places, mut total) = (Vec::with_capacity(present.len()), 0);
        for (word, bits) in present.into_iter().enumerate() {
            places.push((bits, columns.len() as u32));
            for column in set_bits(bits).map(|bit| word * 64 + bit) {
                columns.push(column as u32);
                starts.push(total);
                total += std::mem::replace(&mut counts[column], total);
            }
        }
        starts.push(total);
        let mut items = vec![0; total];
        for &row in rows {
            for cell in source.row(row) {
                let next = &mut counts[cell.column as usize];
                items[*next] = u64::from(cell.rank) << 32 | u64::from(row);
                *next += 1;
            }
        }
        for (&column, span) in columns.iter().zip(starts.windows(2)) {
            counts[column as usize] = 0;
            let is_indicator =
                |form| matches!(form, Form::Sparse(SparseColumn { ranks: 1, missing: 0, .. }));
            if !is_indicator(source.forms[column as usize]) {
                items[span[0]..span[1]].sort_unstable();
            }
        }
        Lists { source, rows: rows.len(), columns, places: Places(places), starts, items }
    }
}

impl SparseLists {
    /// For all the `rows` of a table, if it has enough sparse columns.
    pub(super) fn new(table: &Table, rows: &[u32], job: &Job) -> Result<Option<Self>> {
        let lists = |source| Arc::new(Lists::new(Arc::new(source), rows, &mut Vec::new()));
        let source = SparseColumns::find(table, job)?;
        Ok(source.map(|source| SparseLists { lists: lists(source), skipped: 0.0 }))
    }

    #[inline]
    pub fn form(&self, column: usize) -> Form {
        self.lists.source.forms[column]
    }

    /// The columns that may vary in the node, rising.
    #[inline]
    pub fn columns(&self) -> &[u32] {
        &self.lists.columns
    }

    /// Whether a column is among [`Self::columns`].
    #[inline]
    pub fn has(&self, column: usize) -> bool {
        self.lists.places.of(column).is_some()
    }

    /// About how many cells a node of this many rows has.
    pub fn cells(&self, rows: usize) -> usize {
        self.lists.items.len() * rows / self.lists.rows
    }

    /// Turns to a node whose search will read this share of the columns.
    pub fn turn_to(
        &mut self,
        rows: &[u32],
        share_read: f64,
        table: &Table,
        positions: &mut Positions,
    ) {
        positions.turn_to(rows, table.rows);
        self.skipped += share_read * (self.lists.rows as f64 / rows.len() as f64 - 1.0);
        if self.skipped > LISTING_COST {
            let lists = Lists::new(self.lists.source.clone(), rows, &mut positions.counts);
            *self = SparseLists { lists: Arc::new(lists), skipped: 0.0 };
        }
    }

    /// The list of a sparse column, for the `rows` that were last turned to.
    #[inline(always)]
    pub fn list<'a>(
        &self,
        (index, form, column): (usize, SparseColumn, &'a Column<'a>),
        rows: &'a [u32],
        positions: &Positions,
        buffer: &'a mut Vec<u32>,
    ) -> SortedList<'a> {
        let Lists { places, starts, items, .. } = &*self.lists;
        let items = places.of(index).map_or(&[][..], |at| &items[starts[at]..starts[at + 1]]);
        if buffer.len() < items.len() {
            buffer.resize(items.len(), 0);
        }
        let packing = Packing::for_rows(rows.len());
        let lower = match form.lower_ranks {
            0 => 0,
            ranks => items.partition_point(|&item| item >> 32 < u64::from(ranks)),
        };
        let (buffer, of_row, base) = (&mut buffer[..], &positions.of_row[..], positions.base);
        let mut keep_own = |items: &[u64], mut kept: usize| {
            for &item in items {
                let position = of_row[item as u32 as usize].wrapping_sub(base);
                buffer[kept] = packing.tag((item >> 32) as u32) | position;
                kept += usize::from((position as usize) < rows.len());
            }
            kept
        };
        let at = keep_own(&items[..lower], 0);
        let kept = keep_own(&items[lower..], at);
        SortedList {
            entries: &buffer[..kept],
            packing,
            exact_tags: packing.tags_ranks(form.ranks),
            column,
            rows,
            common: Common { at, rows: rows.len() - kept, value: form.common },
            pieces: 1,
        }
    }
}
