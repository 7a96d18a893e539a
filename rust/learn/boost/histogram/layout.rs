//! Where each bin of each column lies in a histogram. It follows from the bins alone, so all
//! threads and all workers agree on it.
//!
//! A histogram is a row of *panels*, each of which is summed and searched while it is in the cache.
//! A panel is a row of *groups*. A group interleaves four columns with about as many bins, so that
//! one vector addition takes a running total of all four:
//!
//! ```text
//! cell   0   1   2   3   4   5   6   7   8   9   10  11
//!        a0  b0  c0  d0  a1  b1  c1  d1  a2  b2  -   -      c and d have only two bins
//! ```

use std::cmp::Reverse;
use std::ops::Range;

use crate::data::Kind;
use crate::data::bins::{Bins, MAX_BYTE_BINS};
use crate::simd::histogram::CHUNK_CELLS;

/// The columns of a group.
pub const LANES: usize = 4;
/// A panel of dense columns has at most so many cells, which fit the first-level cache.
const PANEL_CELLS: usize = 1280;
/// A panel with this many additions for a row is enough work to give to a thread.
const PANEL_ADDITIONS: f64 = 32.0;
/// A sparse panel outgrows the cache until a row has this many entries in it, on average.
const MIN_SPARSE_ENTRIES: f64 = 8.0;
/// What it costs to add one sparse entry, and to find a row's entries, in dense additions.
const SPARSE_ENTRY_COST: f64 = 1.3;
const SPARSE_ROW_COST: f64 = 6.0;

/// How a panel's rows are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Storage {
    /// A byte for each row and column.
    Dense,
    /// Only the rows outside each column's common bin, which is found by subtraction.
    Sparse,
    /// One column, of more bins than a byte can number. Its cells lie side by side.
    Wide,
}

/// One column of a group.
#[derive(Clone, Copy, Default)]
pub struct Lane {
    pub column: usize,
    /// Counting the last, which holds the missing values.
    pub bins: u32,
    pub common: u8,
    /// Whether every split is a cut of the bins in their order, with missing values on one side.
    pub is_ordered: bool,
}

pub struct Group {
    lanes: [Lane; LANES],
    width: usize,
    /// From one bin of a column to the next.
    pub stride: usize,
    /// Within the panel. Their number is a multiple of [`LANES`].
    pub cells: Range<usize>,
}

impl Group {
    #[inline(always)]
    pub fn lanes(&self) -> &[Lane] {
        &self.lanes[..self.width]
    }
}

pub struct Panel {
    pub storage: Storage,
    pub groups: Vec<Group>,
    /// Within the whole histogram. After the groups' cells come empty ones, to fill a vector.
    pub cells: Range<usize>,
    /// The cells that a row is added to, on average.
    additions: f64,
    /// Whether any of its columns has missing values, and whether any is not ordered.
    pub has_missing: bool,
    pub has_levels: bool,
}

impl Panel {
    pub fn lanes(&self) -> impl Iterator<Item = &Lane> {
        self.groups.iter().flat_map(Group::lanes)
    }

    /// The cells of all its groups.
    pub fn filled_cells(&self) -> usize {
        self.groups.last().map_or(0, |group| group.cells.end)
    }

    /// The cost of summing one row, in dense additions.
    pub fn row_cost(&self) -> f64 {
        match self.storage {
            Storage::Sparse => SPARSE_ROW_COST + SPARSE_ENTRY_COST * self.additions,
            Storage::Dense | Storage::Wide => self.additions,
        }
    }

    fn has_room(&self, storage: Storage, cells: usize) -> bool {
        let fits = self.filled_cells() + cells <= PANEL_CELLS && self.additions < PANEL_ADDITIONS;
        self.storage == storage
            && match storage {
                Storage::Dense => fits,
                Storage::Sparse => fits || self.additions < MIN_SPARSE_ENTRIES,
                Storage::Wide => false,
            }
    }
}

pub struct Layout {
    pub panels: Vec<Panel>,
    pub cells: usize,
    /// The cost of summing one row, in dense additions.
    pub row_cost: f64,
}

impl Layout {
    /// Leaves out the columns that no split can divide.
    pub fn new(bins: &[Bins]) -> Self {
        let can_split = |own: &Bins| own.count() + usize::from(own.learns_missing) > 2;
        let useful = || bins.iter().enumerate().filter(|(_, own)| can_split(own));
        let commons = useful().filter_map(|(_, own)| own.common);
        let saving: f64 = commons.map(|common| 1.0 - SPARSE_ENTRY_COST * common.others).sum();
        let storage = |own: &Bins| match own.common {
            _ if own.count() > MAX_BYTE_BINS + 1 => Storage::Wide,
            Some(_) if saving > SPARSE_ROW_COST => Storage::Sparse,
            _ => Storage::Dense,
        };
        let mut order: Vec<_> =
            useful().map(|(column, own)| (storage(own), Reverse(own.count()), column)).collect();
        order.sort_unstable();

        let mut layout = Layout { panels: Vec::new(), cells: 0, row_cost: 0.0 };
        for alike in order.chunk_by(|a, b| a.0 == b.0) {
            let storage = alike[0].0;
            for columns in alike.chunks(if storage == Storage::Wide { 1 } else { LANES }) {
                layout.add_group(storage, columns.iter().map(|entry| entry.2), bins);
            }
        }
        layout.row_cost = layout.panels.iter().map(Panel::row_cost).sum();
        layout
    }

    /// The first of the `columns` has the most bins.
    fn add_group(
        &mut self,
        storage: Storage,
        columns: impl ExactSizeIterator<Item = usize>,
        bins: &[Bins],
    ) {
        let (mut lanes, width, mut additions) = ([Lane::default(); LANES], columns.len(), 0.0);
        for (lane, column) in lanes.iter_mut().zip(columns) {
            let own = &bins[column];
            let common = own.common.filter(|_| storage == Storage::Sparse);
            additions += common.map_or(1.0, |common| common.others);
            *lane = Lane {
                column,
                bins: own.count() as u32,
                common: common.map_or(0, |common| common.bin),
                is_ordered: own.kind() == Kind::Numeric || own.count() <= 3,
            };
        }
        let stride = if storage == Storage::Wide { 1 } else { LANES };
        let size = (lanes[0].bins as usize * stride).next_multiple_of(LANES);
        if !self.panels.last().is_some_and(|panel| panel.has_room(storage, size)) {
            let cells = self.cells..self.cells;
            self.panels.push(Panel {
                storage,
                groups: Vec::new(),
                cells,
                additions: 0.0,
                has_missing: false,
                has_levels: false,
            });
        }
        let panel = self.panels.last_mut().expect("a panel has room");
        let start = panel.filled_cells();
        panel.groups.push(Group { lanes, width, stride, cells: start..start + size });
        panel.additions += additions;
        panel.has_missing |= lanes[..width].iter().any(|lane| bins[lane.column].has_missing);
        panel.has_levels |= lanes[..width].iter().any(|lane| !lane.is_ordered);
        panel.cells.end = panel.cells.start + (start + size).next_multiple_of(CHUNK_CELLS);
        self.cells = panel.cells.end;
    }
}
