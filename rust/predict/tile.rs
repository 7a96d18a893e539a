//! Rows recoded as integer keys, in groups that the compact trees walk together.

use std::ops::Range;

use ndarray::s;

use crate::data::{Column, Kind, Table, order_key};

pub const LANES: usize = 16;
pub const MISSING_KEY: u64 = 0;

/// An integer in the same order as the number, far from both ends of the range.
#[inline]
pub fn number_key(value: f64) -> u64 {
    if value.is_nan() { MISSING_KEY } else { order_key(value) }
}

#[inline]
pub fn key(value: f64, kind: Kind) -> u64 {
    match kind {
        Kind::Numeric => number_key(value),
        // NaN casts to zero, the missing key.
        Kind::Factor { .. } => (value + 1.0) as u64,
    }
}

/// [`LANES`] rows, column by column, and then a spare column of missing keys.
#[derive(Clone, Copy)]
pub struct Tile<'a>(&'a [u64]);

impl<'a> Tile<'a> {
    pub fn keys(self) -> &'a [u64] {
        self.0
    }

    pub fn key(self, column: usize, lane: usize) -> u64 {
        self.0[column * LANES + lane]
    }

    /// For each row, whether it misses any value.
    pub fn gaps(self) -> [bool; LANES] {
        let mut gaps = [false; LANES];
        for column in self.0[..self.0.len() - LANES].chunks_exact(LANES) {
            for (gap, &key) in gaps.iter_mut().zip(column) {
                *gap |= key == MISSING_KEY;
            }
        }
        gaps
    }
}

/// A reusable buffer of tiles. Lanes past the last row hold valid keys of no meaning.
pub struct Tiles {
    keys: Vec<u64>,
    width: usize,
    has_gaps: bool,
}

impl Tiles {
    pub fn new(columns: usize) -> Self {
        Tiles { keys: Vec::new(), width: (columns + 1) * LANES, has_gaps: false }
    }

    pub fn load(&mut self, table: &Table, rows: Range<usize>) {
        self.prepare(table, rows.len());
        for (index, column) in table.columns.iter().enumerate() {
            match column {
                Column::Numeric(values) => {
                    let values = values.slice(s![rows.clone()]);
                    match values.as_slice() {
                        Some(values) => self.fill(index, rows.len(), |i| number_key(values[i])),
                        None => self.fill(index, rows.len(), |i| number_key(values[i])),
                    }
                }
                Column::Factor { codes, .. } => {
                    let codes = &codes[rows.clone()];
                    self.fill(index, rows.len(), |i| (codes[i].max(-1) + 1) as u64);
                }
            }
        }
    }

    /// Loads chosen rows of other tiles.
    pub fn gather(&mut self, source: &Tiles, rows: &[u32]) {
        assert_eq!(self.width, source.width);
        self.keys.resize(rows.len().div_ceil(LANES) * self.width, MISSING_KEY);
        self.has_gaps = source.has_gaps;
        for (tile, rows) in self.keys.chunks_exact_mut(self.width).zip(rows.chunks(LANES)) {
            for (lane, &row) in rows.iter().enumerate() {
                let from = source.tile(row as usize / LANES).0.chunks_exact(LANES);
                for (column, from) in tile.chunks_exact_mut(LANES).zip(from) {
                    column[lane % LANES] = from[row as usize % LANES];
                }
            }
        }
    }

    fn prepare(&mut self, table: &Table, rows: usize) {
        assert_eq!(self.width, (table.columns.len() + 1) * LANES);
        self.keys.resize(rows.div_ceil(LANES) * self.width, MISSING_KEY);
        self.has_gaps = false;
    }

    #[inline]
    fn fill(&mut self, column: usize, rows: usize, key_of: impl Fn(usize) -> u64) {
        let mut has_gaps = false;
        for (index, tile) in self.keys.chunks_exact_mut(self.width).enumerate() {
            let first = index * LANES;
            let lanes = &mut tile[column * LANES..][..LANES.min(rows - first)];
            for (lane, key) in lanes.iter_mut().enumerate() {
                *key = key_of(first + lane);
                has_gaps |= *key == MISSING_KEY;
            }
        }
        self.has_gaps |= has_gaps;
    }

    pub fn has_gaps(&self) -> bool {
        self.has_gaps
    }

    pub fn tile(&self, index: usize) -> Tile<'_> {
        Tile(&self.keys[index * self.width..][..self.width])
    }

    pub fn iter(&self) -> impl Iterator<Item = Tile<'_>> {
        self.keys.chunks_exact(self.width).map(Tile)
    }
}
