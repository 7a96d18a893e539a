//! The numeric columns that are mostly one value, as the cells that hold another, row by row.
//!
//! Only the values decide which columns these are, so a sparse matrix and its dense form grow the
//! same trees to the last bit.

use rayon::prelude::*;

use super::sorter::{MISSING, key_of};
use super::{Column, Method, Numbers, Table, from_order_key};
use crate::support::error::Result;
use crate::support::job::Job;

/// In a sparse column, no more than one row in this many differs from the common value.
const MIN_ROWS_PER_CELL: usize = 3;
/// The rows that vote on a column's common value.
const VOTERS: usize = 15;
/// Columns are read a tile at a time, so that a row-major matrix comes from memory once.
const TILE_COLUMNS: usize = 16;
const TILE_ROWS: usize = 256;

pub(super) const MISSING_RANK: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub struct SparseColumn {
    pub(super) common: f64,
    /// How many distinct values there are besides, and how many of those are lower.
    pub(super) ranks: u32,
    pub(super) lower_ranks: u32,
    /// The rows that miss the value.
    pub missing: u32,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Cell {
    pub column: u32,
    pub rank: u32,
}

pub(super) struct SparseColumns {
    /// By column of the table.
    pub columns: Vec<Option<SparseColumn>>,
    row_starts: Vec<usize>,
    cells: Vec<Cell>,
}

/// The cells of one column that do not hold its common value.
pub(super) struct Uncommon {
    pub column: SparseColumn,
    /// A row, and the rank of its value among these cells. By rank.
    pub cells: Vec<(u32, u32)>,
    /// By rank.
    pub values: Vec<f64>,
}

/// A column's common value, and the row and the [`key_of`] the value of each of its other cells.
type Unranked = (f64, Vec<(u32, u64)>);

/// By column; `None` for one that is not mostly one value.
pub(super) fn find_uncommon(
    table: &Table,
    method: Method,
    job: &Job,
) -> Result<Vec<Option<Uncommon>>> {
    let read_tile = |columns| job.check().map(|()| uncommon_cells(columns, table.rows, method));
    let tiles: Vec<_> =
        table.columns.par_chunks(TILE_COLUMNS).map(read_tile).collect::<Result<_>>()?;
    let found: Vec<_> = tiles.into_iter().flatten().collect();
    found.into_par_iter().map(|found| job.check().map(|()| found.map(ranked))).collect()
}

impl SparseColumns {
    pub fn new(uncommon: &[Option<Uncommon>], rows: usize) -> Self {
        // Each row's end at first, which falls to its start as the row is filled.
        let mut row_starts = vec![0; rows + 1];
        let all_cells = uncommon.iter().flatten().flat_map(|column| &column.cells);
        all_cells.for_each(|cell| row_starts[cell.0 as usize] += 1);
        (0..rows).for_each(|row| row_starts[row + 1] += row_starts[row]);
        let mut cells = vec![Cell::default(); row_starts[rows]];
        for (column, own) in (0..).zip(uncommon) {
            for &(row, rank) in own.iter().flat_map(|own| &own.cells) {
                row_starts[row as usize] -= 1;
                cells[row_starts[row as usize]] = Cell { column, rank };
            }
        }
        let columns = uncommon.iter().map(|own| own.as_ref().map(|own| own.column)).collect();
        SparseColumns { columns, row_starts, cells }
    }

    #[inline]
    pub fn row(&self, row: u32) -> &[Cell] {
        &self.cells[self.row_starts[row as usize]..self.row_starts[row as usize + 1]]
    }
}

/// The value of most of a few scattered rows.
fn likely_common(values: &Numbers, rows: usize) -> Option<f64> {
    let golden_step = |voter: usize| (voter as u32).wrapping_mul(0x9E37_79B9);
    let row = |voter| ((u64::from(golden_step(voter)) * rows as u64) >> 32) as usize;
    let votes: [f64; VOTERS] = std::array::from_fn(|voter| values.get(row(voter)));
    let wins = |value: &f64| 2 * votes.iter().filter(|&vote| vote == value).count() > VOTERS;
    votes[..=VOTERS / 2].iter().copied().find(wins)
}

fn uncommon_cells(columns: &[Column], rows: usize, method: Method) -> Vec<Option<Unranked>> {
    let start = |column: &Column| match (column, method) {
        (Column::Numeric(values), Method::Quickest) => likely_common(values, rows),
        (Column::Numeric(_), Method::SparseLists) => Some(0.0),
        _ => None,
    };
    let mut found: Vec<Option<Unranked>> =
        columns.iter().map(|column| Some((start(column)?, Vec::new()))).collect();
    let max_cells = if method == Method::SparseLists { rows } else { rows / MIN_ROWS_PER_CELL };
    let mut unread = Vec::new();
    for (column, found) in columns.iter().zip(&mut found) {
        let (Column::Numeric(values), Some((common, cells))) = (column, found) else { continue };
        if matches!(values, Numbers::Sparse(_)) && *common == 0.0 {
            values.for_each_nonzero(rows, |row, value| cells.push((row as u32, key_of(value))));
        } else {
            unread.push((values, *common, cells));
        }
    }
    let (mut buffer, mut offsets) = ([0.0; TILE_ROWS], [0; TILE_ROWS]);
    for first in (0..rows).step_by(TILE_ROWS) {
        unread.retain_mut(|(values, common, cells)| {
            let (block, mut count) =
                (values.block(first..rows.min(first + TILE_ROWS), &mut buffer), 0);
            for (offset, value) in block.iter().enumerate() {
                offsets[count % TILE_ROWS] = offset;
                count += usize::from(value != common);
            }
            cells.extend(
                offsets[..count].iter().map(|&at| ((first + at) as u32, key_of(block[at]))),
            );
            cells.len() <= max_cells
        });
    }
    found.into_iter().map(|found| found.filter(|found| found.1.len() <= max_cells)).collect()
}

/// Replaces each value by its rank.
fn ranked((common, mut unranked): Unranked) -> Uncommon {
    unranked.sort_unstable_by_key(|cell| cell.1);
    let (mut cells, mut values) = (Vec::with_capacity(unranked.len()), Vec::new());
    let (present, missing) = unranked.split_at(unranked.partition_point(|cell| cell.1 != MISSING));
    let mut latest = MISSING;
    for &(row, key) in present {
        if std::mem::replace(&mut latest, key) != key {
            values.push(from_order_key(key));
        }
        cells.push((row, values.len() as u32 - 1));
    }
    cells.extend(missing.iter().map(|cell| (cell.0, MISSING_RANK)));
    let lower_ranks = values.partition_point(|&value| value < common) as u32;
    let (ranks, missing) = (values.len() as u32, missing.len() as u32);
    let column = SparseColumn { common, ranks, lower_ranks, missing };
    Uncommon { column, cells, values }
}
