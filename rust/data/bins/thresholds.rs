//! Counts the cuts of a column that each value reaches, whatever form the column has.

use std::ops::Range;

use crate::data::Numbers;
use crate::data::numbers::side_by_side;
use crate::simd::thresholds::Rising;

const BLOCK_ROWS: usize = 256;

/// Fewer than 256 rising thresholds.
pub struct Thresholds(Rising);

impl Thresholds {
    pub fn new(rising: impl ExactSizeIterator<Item = f64>) -> Self {
        Thresholds(Rising::new(rising.collect()))
    }

    /// Writes how many thresholds each value reaches, or `missing`.
    pub fn code(&self, values: &Numbers, rows: Range<usize>, missing: u8, codes: &mut [u8]) {
        let codes = &mut codes[..rows.len()];
        match values {
            Numbers::Sparse(sparse) => {
                codes.fill(self.reached(0.0));
                for (row, value) in sparse.within(rows.clone()) {
                    codes[row - rows.start] =
                        if value.is_nan() { missing } else { self.reached(value) };
                }
            }
            Numbers::F32(values) => {
                let mut buffer = [0.0; BLOCK_ROWS];
                for (start, codes) in rows.step_by(BLOCK_ROWS).zip(codes.chunks_mut(BLOCK_ROWS)) {
                    let values = side_by_side(values, start..start + codes.len(), &mut buffer);
                    self.0.count_singles(values, missing, codes);
                }
            }
            _ => values.for_each_block(rows.clone(), |start, values| {
                let codes = &mut codes[start - rows.start..][..values.len()];
                self.0.count_doubles(values, missing, codes);
            }),
        }
    }

    /// How many thresholds a number reaches.
    #[inline]
    pub fn reached(&self, value: f64) -> u8 {
        self.0.doubles.partition_point(|&threshold| threshold <= value) as u8
    }
}
