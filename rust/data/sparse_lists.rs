//! Sorted lists of the sparse columns, which leave out the rows that hold the common value.
//!
//! A split on such a column peels off a few rows, so dividing every list at every node would move
//! each cell hundreds of times. Instead a node reads the lists of an ancestor, skipping the rows
//! that are not its own, until the skipping costs as much as new lists would.

use std::sync::Arc;

use super::sparse_columns::{SparseColumn, SparseColumns, Uncommon};
use super::{Column, Common, Packing, SortedList, Table};
use crate::simd::math::set_bits;
use crate::simd::prefetch;

/// What it costs to list a cell from its row, if skipping one costs one.
const LISTING_COST: f64 = 8.0;
/// New lists are expected to serve this many further levels of the tree.
const LEVELS_AHEAD: f64 = 3.0;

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
    /// The columns that have a cell here, rising.
    columns: Vec<u32>,
    /// For each 64 columns of the table, a bit for those among `columns`, and how many come before.
    index: Vec<(u64, u32)>,
    /// Where the items of each of `columns` start, and then the end.
    starts: Vec<usize>,
    /// A rank above a row of the table. Each column's rise by rank.
    items: Vec<u64>,
}

/// Where the table's rows are in one node, in buffers that outlast it.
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
        let of_row = &mut self.of_row[..];
        (self.base..).zip(rows).for_each(|(mark, &row)| of_row[row as usize] = mark);
    }

    /// Copies what `entry(item, position)` makes of the node's own items, and counts them.
    #[inline(always)]
    fn filter<T>(&self, items: &[u64], kept: &mut [T], entry: impl Fn(u64, u32) -> T) -> usize {
        let (of_row, base, rows, mut count) = (&self.of_row[..], self.base, self.rows, 0);
        for &item in items {
            let position = of_row[item as u32 as usize].wrapping_sub(base);
            kept[count] = entry(item, position);
            count += usize::from(position < rows);
        }
        count
    }
}

impl Lists {
    fn empty(source: &Arc<SparseColumns>, rows: usize, columns: usize) -> Self {
        let (index, mut starts) = (vec![(0, 0); source.columns.len().div_ceil(64)], vec![0]);
        starts.reserve(columns);
        let columns = Vec::with_capacity(columns);
        Lists { source: source.clone(), rows, columns, index, starts, items: Vec::new() }
    }

    /// Adds a higher column, whose items follow the last one's.
    #[inline]
    fn push(&mut self, column: usize, items: usize) {
        let (bits, before) = &mut self.index[column / 64];
        *before = if *bits == 0 { self.columns.len() as u32 } else { *before };
        *bits |= 1 << (column % 64);
        self.starts.push(self.starts[self.columns.len()] + items);
        self.columns.push(column as u32);
    }

    #[inline]
    fn items_of(&self, column: usize) -> &[u64] {
        let ((bits, before), own) = (self.index[column / 64], 1 << (column % 64));
        if bits & own == 0 {
            return &[];
        }
        let nth = (before + (bits & (own - 1)).count_ones()) as usize;
        &self.items[self.starts[nth]..self.starts[nth + 1]]
    }

    /// The lists of a node, by filtering these.
    fn filtered(&self, positions: &Positions) -> Self {
        let mut own = Lists::empty(&self.source, positions.rows as usize, self.columns.len());
        let mut items = Vec::with_capacity(self.items.len());
        for (&column, span) in self.columns.iter().zip(self.starts.windows(2)) {
            let start = items.len();
            items.resize(start + span[1] - span[0], 0);
            let kept =
                positions.filter(&self.items[span[0]..span[1]], &mut items[start..], |it, _| it);
            items.truncate(start + kept);
            if kept > 0 {
                own.push(column as usize, kept);
            }
        }
        items.shrink_to_fit();
        Lists { items, ..own }
    }

    /// The lists of a node, from its rows' cells.
    fn of_rows(source: &Arc<SparseColumns>, rows: &[u32], counts: &mut Vec<usize>) -> Self {
        counts.resize(source.columns.len(), 0);
        // A loop without branches, in which the waits for memory overlap.
        rows.iter().for_each(|&row| prefetch(source.row(row).as_ptr()));
        let mut present = vec![0u64; counts.len().div_ceil(64)];
        for &row in rows {
            for column in source.row(row).iter().map(|cell| cell.column as usize) {
                counts[column] += 1;
                present[column / 64] |= 1 << (column % 64);
            }
        }
        let count = present.iter().map(|bits| bits.count_ones() as usize).sum();
        let (mut own, mut total) = (Lists::empty(source, rows.len(), count), 0);
        for (word, bits) in present.into_iter().enumerate() {
            for column in set_bits(bits).map(|bit| word * 64 + bit) {
                own.push(column, counts[column]);
                total += std::mem::replace(&mut counts[column], total);
            }
        }
        let mut items = vec![0; total];
        for &row in rows {
            for cell in source.row(row) {
                let next = &mut counts[cell.column as usize];
                items[*next] = u64::from(cell.rank) << 32 | u64::from(row);
                *next += 1;
            }
        }
        for (&column, span) in own.columns.iter().zip(own.starts.windows(2)) {
            counts[column as usize] = 0;
            if !matches!(
                source.columns[column as usize],
                Some(SparseColumn { ranks: 1, missing: 0, .. })
            ) {
                items[span[0]..span[1]].sort_unstable();
            }
        }
        Lists { items, ..own }
    }
}

impl SparseLists {
    /// For all the rows of a table, if it has a sparse column.
    pub(super) fn new(uncommon: Vec<Option<Uncommon>>, rows: usize) -> Option<Self> {
        let count = Some(uncommon.iter().flatten().count()).filter(|&count| count > 0)?;
        let mut lists = Lists::empty(&Arc::new(SparseColumns::new(&uncommon, rows)), rows, count);
        lists.items.reserve_exact(uncommon.iter().flatten().map(|own| own.cells.len()).sum());
        for (column, own) in uncommon.into_iter().enumerate() {
            let Some(Uncommon { cells, .. }) = own.filter(|own| !own.cells.is_empty()) else {
                continue;
            };
            lists.push(column, cells.len());
            lists
                .items
                .extend(cells.iter().map(|&(row, rank)| u64::from(rank) << 32 | u64::from(row)));
        }
        Some(SparseLists { lists: Arc::new(lists), skipped: 0.0 })
    }

    /// `None` for a column that has no sparse list.
    #[inline]
    pub fn column(&self, column: usize) -> Option<&SparseColumn> {
        self.lists.source.columns[column].as_ref()
    }

    /// The sparse columns that may vary in the node, rising.
    #[inline]
    pub fn columns(&self) -> &[u32] {
        &self.lists.columns
    }

    /// Whether a column is among [`Self::columns`].
    #[inline]
    pub fn has(&self, column: usize) -> bool {
        self.lists.index[column / 64].0 >> (column % 64) & 1 == 1
    }

    /// Whether the `nth` of [`Self::columns`] may have so many entries in the node.
    #[inline]
    pub fn may_have(&self, nth: usize, entries: usize) -> bool {
        self.lists.starts[nth + 1] - self.lists.starts[nth] >= entries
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
        let filtering_cost = self.lists.rows as f64 / rows.len() as f64;
        let skips = share_read * (filtering_cost - 1.0);
        self.skipped += skips;
        if self.skipped + LEVELS_AHEAD * skips > filtering_cost.min(LISTING_COST) {
            let lists = match filtering_cost < LISTING_COST {
                true => self.lists.filtered(positions),
                false => Lists::of_rows(&self.lists.source, rows, &mut positions.counts),
            };
            *self = SparseLists { lists: Arc::new(lists), skipped: 0.0 };
        }
    }

    /// The list of a sparse column, for the `rows` that were last turned to. `None` if fewer than
    /// `least` of them have an entry.
    #[inline(always)]
    pub fn list<'a>(
        &self,
        (index, column): (usize, &'a Column<'a>),
        (rows, positions): (&'a [u32], &Positions),
        least: usize,
        buffer: &'a mut Vec<u32>,
    ) -> Option<SortedList<'a>> {
        let items = Some(self.lists.items_of(index)).filter(|items| items.len() >= least)?;
        let form = self.column(index)?;
        if buffer.len() < items.len() {
            buffer.resize(items.len(), 0);
        }
        let packing = Packing::for_rows(rows.len());
        let lower = match form.lower_ranks {
            0 => 0,
            ranks => items.partition_point(|&item| item >> 32 < u64::from(ranks)),
        };
        let entry = |item: u64, position| packing.key((item >> 32) as u32) | position;
        let at = positions.filter(&items[..lower], buffer, entry);
        let kept = at + positions.filter(&items[lower..], &mut buffer[at..], entry);
        (kept >= least).then(|| SortedList {
            entries: &buffer[..kept],
            packing,
            has_exact_keys: packing.tells_apart(form.ranks),
            column,
            rows,
            common: Common { at, rows: rows.len() - kept, value: form.common },
        })
    }
}
