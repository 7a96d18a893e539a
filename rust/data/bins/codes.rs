//! Replaces values by the numbers of their bins.

use std::hint::select_unpredictable;
use std::ops::Range;

use ndarray::{ArrayView1, s};
use serde::{Deserialize, Serialize};

use super::{Bins, MAX_BYTE_BINS};
use crate::data::{Column, order_key};

/// One column's bins, row by row. Only a factor of many levels needs more than a byte.
#[derive(Serialize, Deserialize)]
pub enum Codes {
    Bytes(Vec<u8>),
    Wide(Vec<u16>),
}

impl Codes {
    /// Codes the given runs of rows, one after another.
    pub fn new(column: &Column, bins: &Bins, runs: &[Range<usize>]) -> Self {
        let rows = runs.iter().map(Range::len).sum();
        let missing = bins.count() - 1;
        match (column, bins) {
            (Column::Numeric(values), Bins::Numeric(cuts)) => {
                let thresholds = Thresholds::new(cuts.iter().map(|cut| cut.value));
                let mut codes = Vec::with_capacity(rows);
                for run in runs {
                    let start = codes.len();
                    codes.resize(start + run.len(), 0);
                    thresholds.code(
                        values.slice(s![run.clone()]),
                        missing as u8,
                        &mut codes[start..],
                    );
                }
                Codes::Bytes(codes)
            }
            (Column::Factor { codes, .. }, Bins::Factor { kept, levels }) => {
                let mut bin_of = vec![missing as u16; *levels as usize + 1];
                (0..).zip(kept).for_each(|(bin, &level)| bin_of[level as usize + 1] = bin);
                let mut wide = Vec::with_capacity(rows);
                for run in runs {
                    wide.extend(
                        codes[run.clone()].iter().map(|&c| bin_of[(c.max(-1) + 1) as usize]),
                    );
                }
                if missing > MAX_BYTE_BINS {
                    return Codes::Wide(wide);
                }
                Codes::Bytes(wide.iter().map(|&bin| bin as u8).collect())
            }
            _ => unreachable!("bins are of their column's kind"),
        }
    }

    /// Adds more rows, which the same bins have coded.
    pub fn append(&mut self, other: Codes) {
        match (self, other) {
            (Codes::Bytes(codes), Codes::Bytes(more)) => codes.extend(more),
            (Codes::Wide(codes), Codes::Wide(more)) => codes.extend(more),
            _ => unreachable!("the bins decide the width"),
        }
    }
}

/// Fewer than 256 rising thresholds, searched without branches for several values at once.
pub struct Thresholds {
    /// From index 1, and padded with a key that no number reaches.
    keys: Box<[u64; 256]>,
    count: usize,
}

impl Thresholds {
    pub fn new(rising: impl ExactSizeIterator<Item = f64>) -> Self {
        let (mut keys, count) = (Box::new([u64::MAX; 256]), rising.len());
        rising.enumerate().for_each(|(index, threshold)| keys[index + 1] = order_key(threshold));
        Thresholds { keys, count }
    }

    /// Writes how many thresholds each value reaches, or `missing`.
    pub fn code(&self, values: ArrayView1<f64>, missing: u8, codes: &mut [u8]) {
        const TOGETHER: usize = 8;
        let (groups, rest) = codes.as_chunks_mut::<TOGETHER>();
        for (group, codes) in groups.iter_mut().enumerate() {
            *codes = self.search(std::array::from_fn(|i| values[group * TOGETHER + i]), missing);
        }
        for (code, row) in rest.iter_mut().zip(groups.len() * TOGETHER..) {
            [*code] = self.search([values[row]], missing);
        }
    }

    /// How many thresholds a number reaches.
    pub fn reached(&self, value: f64) -> u8 {
        self.search([value], 0)[0]
    }

    /// Compares integers, because compilers turn a choice that depends on floats into a branch.
    #[inline(always)]
    fn search<const N: usize>(&self, values: [f64; N], missing: u8) -> [u8; N] {
        let keys = values.map(order_key);
        let mut reached = [0usize; N];
        for step in [128, 64, 32, 16, 8, 4, 2, 1] {
            if step <= self.count {
                for (reached, &key) in reached.iter_mut().zip(&keys) {
                    let next = *reached + step;
                    *reached = select_unpredictable(key >= self.keys[next], next, *reached);
                }
            }
        }
        std::array::from_fn(|i| if values[i].is_nan() { missing } else { reached[i] as u8 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_counts_the_thresholds_reached() {
        let mut values: Vec<f64> = (-2..520).map(|half| f64::from(half) / 2.0).collect();
        values.extend([f64::INFINITY, f64::NEG_INFINITY, f64::NAN]);
        for count in [0, 1, 2, 3, 127, 128, 254] {
            let mut codes = vec![0; values.len()];
            Thresholds::new((0..count).map(f64::from)).code((&values).into(), 255, &mut codes);
            for (&value, code) in values.iter().zip(codes) {
                let reached = (0..count).filter(|&at| value >= f64::from(at)).count();
                assert_eq!(usize::from(code), if value.is_nan() { 255 } else { reached });
            }
        }
    }
}
