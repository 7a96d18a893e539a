//! Rows copied into small column-major tiles, which the compact trees walk.

use std::ops::Range;

use super::key::{LevelKeys, number_key};
use crate::data::{Column, Gatherer, Numbers, Table};
use crate::simd::prefetch;

/// The rows of a tile; a `u128` names any of them.
pub const LANES: usize = 128;

/// The keys of [`LANES`] rows, column by column, and then a spare column that leaves read.
#[derive(Clone, Copy)]
pub struct Tile<'a> {
    keys: &'a [u64],
    /// The keys of the next tile, if there is one.
    upcoming: &'a [u64],
    /// The lanes that miss a value.
    missing: u128,
    /// The lanes that hold a row.
    rows: u128,
}

impl<'a> Tile<'a> {
    pub fn keys(self) -> &'a [u64] {
        self.keys
    }

    pub fn upcoming(self) -> &'a [u64] {
        self.upcoming
    }

    pub fn missing(self) -> u128 {
        self.missing
    }

    pub fn rows(self) -> u128 {
        self.rows
    }

    /// The same tile with only some of its rows.
    pub fn only(self, lanes: u128) -> Self {
        Tile { rows: self.rows & lanes, ..self }
    }
}

/// The lanes of a set, rising.
#[inline]
pub fn lanes(mut set: u128) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        lane
    })
}

/// The distinct columns, rising, among those that some splits read.
pub fn columns_of(read: impl Iterator<Item = u32>, columns: usize) -> Vec<usize> {
    let mut is_read = vec![false; columns];
    read.for_each(|column| is_read[column as usize] = true);
    (0..columns).filter(|&column| is_read[column]).collect()
}

/// A buffer of tiles, to be reused for the same columns of one table.
#[derive(Default)]
pub struct Tiles {
    keys: Vec<u64>,
    missing: Vec<u128>,
    width: usize,
    rows: usize,
    /// The keys that hold a sparse column's entries. Only they need clearing for the next rows.
    entries: Vec<usize>,
    gatherer: Gatherer,
}

impl Tiles {
    pub fn new(columns: usize) -> Self {
        Tiles { width: (columns + 1) * LANES, ..Tiles::default() }
    }

    /// For trees that read no other columns.
    pub fn load_columns(&mut self, table: &Table, rows: Range<usize>, columns: &[usize]) {
        assert_eq!(self.width, (table.columns.len() + 1) * LANES);
        self.rows = rows.len();
        self.entries.drain(..).for_each(|at| self.keys[at] = number_key(0.0));
        let length = self.rows.div_ceil(LANES) * self.width;
        let is_fresh = self.keys.len() < length;
        if is_fresh {
            // Not resized: zeroed pages cost nothing until they are touched.
            self.keys = vec![0; length];
        }
        self.missing.clear();
        for (tile, start) in rows.clone().step_by(LANES).enumerate() {
            let (rows, mut missing) = (start..rows.end.min(start + LANES), 0);
            let column = |nth: usize| &table.columns[columns[nth]];
            self.gatherer.for_each(columns.len(), column, &[rows], |nth, column, runs| {
                let (first, rows) = (tile * self.width + columns[nth] * LANES, &runs[0]);
                let keys = &mut self.keys[first..][..LANES];
                let Column::Numeric(Numbers::Sparse(sparse)) = column else {
                    missing |= fill(&mut keys[..rows.len()], column, rows.clone());
                    return;
                };
                if is_fresh {
                    keys.fill(number_key(0.0));
                }
                for (row, value) in sparse.within(rows.clone()) {
                    keys[row - start] = number_key(value);
                    missing |= u128::from(value.is_nan()) << (row - start);
                    self.entries.push(first + row - start);
                }
            });
            self.missing.push(missing);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Tile<'_>> {
        self.keys.chunks_exact(self.width).zip(&self.missing).enumerate().map(
            |(index, (keys, &missing))| {
                let empty_lanes = ((index + 1) * LANES).saturating_sub(self.rows);
                let upcoming = self.keys.get((index + 1) * self.width..(index + 2) * self.width);
                Tile {
                    keys,
                    upcoming: upcoming.unwrap_or_default(),
                    missing,
                    rows: u128::MAX >> empty_lanes,
                }
            },
        )
    }
}

/// Returns the lanes that miss the value.
fn fill(keys: &mut [u64], column: &Column, rows: Range<usize>) -> u128 {
    let start = rows.start;
    let mut has_missing = false;
    match column {
        Column::Numeric(values) => {
            let copy = |(key, value): (&mut u64, &f64)| {
                (*key, has_missing) = (number_key(*value), has_missing | value.is_nan());
            };
            let mut buffer = [0.0; LANES];
            let block = values.block(rows.clone(), &mut buffer);
            // There are more columns than the processor follows by itself.
            (0..LANES)
                .step_by(8)
                .for_each(|ahead| prefetch(block.as_ptr_range().end.wrapping_add(ahead)));
            keys.iter_mut().zip(block).for_each(copy);
        }
        Column::Factor { codes, levels } => {
            let level_keys = LevelKeys::new(*levels);
            for (key, &code) in keys.iter_mut().zip(&codes[rows.clone()]) {
                (*key, has_missing) = (level_keys.key(code), has_missing | (code < 0));
            }
        }
    }
    let lane_bit = |row: usize| u128::from(column.value(row).is_nan()) << (row - start);
    if has_missing { rows.map(lane_bit).sum() } else { 0 }
}
