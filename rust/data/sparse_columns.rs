//! The numeric columns that are mostly one value, as the cells that hold another, row by row.
//!
//! Only the values decide which columns these are, so a sparse matrix and its dense form grow the
//! same trees to the last bit.

use rayon::prelude::*;

use super::{Column, Numbers, Table, order_key};
use crate::support::error::Result;
use crate::support::job::Job;

/// In a sparse column, no more than one row in this many differs from the common value.
const MIN_ROWS_PER_CELL: usize = 8;
/// Fewer would not repay what a node spends on finding its rows.
const MIN_SPARSE_COLUMNS: usize = 8;
/// The rows that vote on a column's common value.
const VOTERS: usize = 15;
/// Columns are read a tile at a time, so that a row-major matrix comes from memory once.
const TILE_COLUMNS: usize = 64;
const TILE_ROWS: usize = 256;

pub(super) const MISSING_RANK: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub enum Form {
    /// With its place among the dense columns.
    Dense(usize),
    Sparse(SparseColumn),
}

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
    pub forms: Vec<Form>,
    /// A bit for each dense column.
    pub dense: Vec<u64>,
    row_starts: Vec<usize>,
    cells: Vec<Cell>,
}

/// A column's common value, and the row and value of each of its other cells.
type Uncommon = (f64, Vec<(u32, f64)>);

impl SparseColumns {
    /// `None` if the table has too few.
    pub fn find(table: &Table, job: &Job) -> Result<Option<Self>> {
        let read_tile = |columns: &[Column]| {
            job.check()?;
            let found = uncommon_cells(columns, table.rows).into_iter();
            Ok(found.map(|found| found.map(ranked)).collect::<Vec<_>>())
        };
        let tiles: Vec<_> =
            table.columns.par_chunks(TILE_COLUMNS).map(read_tile).collect::<Result<_>>()?;
        let sparse = || tiles.iter().flatten().flatten();
        if sparse().count() < MIN_SPARSE_COLUMNS {
            return Ok(None);
        }
        // Each row's end at first, which falls to its start as the row is filled.
        let mut row_starts = vec![0; table.rows + 1];
        sparse().flat_map(|column| &column.1).for_each(|cell| row_starts[cell.0 as usize] += 1);
        (0..table.rows).for_each(|row| row_starts[row + 1] += row_starts[row]);
        let mut cells = vec![Cell::default(); row_starts[table.rows]];
        let (mut forms, mut dense) = (Vec::new(), vec![0; table.columns.len().div_ceil(64)]);
        let mut dense_places = 0..;
        for (column, found) in tiles.into_iter().flatten().enumerate() {
            let Some((form, ranks)) = found else {
                forms.push(Form::Dense(dense_places.next().expect("the range has no end")));
                dense[column / 64] |= 1 << (column % 64);
                continue;
            };
            forms.push(Form::Sparse(form));
            for (row, rank) in ranks {
                row_starts[row as usize] -= 1;
                cells[row_starts[row as usize]] = Cell { column: column as u32, rank };
            }
        }
        Ok(Some(SparseColumns { forms, dense, row_starts, cells }))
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

fn uncommon_cells(columns: &[Column], rows: usize) -> Vec<Option<Uncommon>> {
    let start = |column: &Column| match column {
        Column::Numeric(values) => Some((likely_common(values, rows)?, Vec::new())),
        Column::Factor { .. } => None,
    };
    let mut found: Vec<Option<Uncommon>> = columns.iter().map(start).collect();
    let (max_cells, mut unread) = (rows / MIN_ROWS_PER_CELL, Vec::new());
    for (column, found) in columns.iter().zip(&mut found) {
        let (Column::Numeric(values), Some((common, cells))) = (column, found) else { continue };
        if matches!(values, Numbers::Sparse(_)) && *common == 0.0 {
            values.for_each_nonzero(rows, |row, value| cells.push((row as u32, value)));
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
            cells.extend(offsets[..count].iter().map(|&at| ((first + at) as u32, block[at])));
            cells.len() <= max_cells
        });
    }
    found.into_iter().map(|found| found.filter(|found| found.1.len() <= max_cells)).collect()
}

/// Replaces each value by its rank.
fn ranked((common, mut cells): Uncommon) -> (SparseColumn, Vec<(u32, u32)>) {
    cells.sort_unstable_by_key(|cell| order_key(cell.1));
    let mut column = SparseColumn { common, ranks: 0, lower_ranks: 0, missing: 0 };
    let mut ranks = Vec::with_capacity(cells.len());
    for tied in cells.chunk_by(|a, b| a.1 == b.1) {
        let is_missing = tied[0].1.is_nan();
        let rank = if is_missing { MISSING_RANK } else { column.ranks };
        ranks.extend(tied.iter().map(|cell| (cell.0, rank)));
        column.missing += u32::from(is_missing);
        column.ranks += u32::from(!is_missing);
        column.lower_ranks += u32::from(tied[0].1 < common);
    }
    (column, ranks)
}
