//! A hash of each row's predictors, by which equal rows are found.

use rayon::prelude::*;

use super::{Column, Numbers, Table};
use crate::simd::widely_vectorised;
use crate::support::random::hash;

/// Few enough for the rows of a wide matrix to stay in the cache from one column to the next.
const BLOCK_ROWS: usize = 256;

/// What a cell adds to its row's key. Zero adds nothing, so a sparse column need not list it.
#[inline(always)]
fn term(salt: u64, value: f64) -> u64 {
    let bits = if value.is_nan() { u64::MAX } else { (value + 0.0).to_bits() };
    let mixed = (bits ^ (bits >> 32)).wrapping_mul(salt);
    (mixed ^ (mixed >> 29)).wrapping_mul(salt)
}

impl Table<'_> {
    /// Adds to zeroed `keys`. Equal rows get equal keys, in whatever form the table is held.
    pub fn add_row_keys(&self, keys: &mut [u64]) {
        let mut dense = Vec::new();
        for (column, index) in self.columns.iter().zip(0..) {
            let salt = hash(0, index) | 1;
            match column {
                Column::Numeric(Numbers::Sparse(sparse)) => {
                    for (row, value) in sparse.within(0..self.rows) {
                        keys[row] = keys[row].wrapping_add(term(salt, value));
                    }
                }
                _ => dense.push((column, salt)),
            }
        }
        keys.par_chunks_mut(BLOCK_ROWS).enumerate().for_each(|(block, keys)| {
            let rows = block * BLOCK_ROWS..block * BLOCK_ROWS + keys.len();
            let mut buffer = [0.0; BLOCK_ROWS];
            for &(column, salt) in &dense {
                let values = match column {
                    Column::Numeric(values) => values.block(rows.clone(), &mut buffer),
                    Column::Factor { codes, .. } => {
                        let cells = buffer.iter_mut().zip(&codes[rows.clone()]);
                        cells.for_each(|(cell, &code)| *cell = code.into());
                        &buffer
                    }
                };
                widely_vectorised(
                    #[inline(always)]
                    || {
                        for (key, &value) in keys.iter_mut().zip(values) {
                            *key = key.wrapping_add(term(salt, value));
                        }
                    },
                );
            }
        });
    }
}
