//! Branch-free binary search of a column's cuts.

use std::hint::select_unpredictable;
use std::ops::Range;

use crate::data::{Numbers, order_key};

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
    pub fn code(&self, values: &Numbers, rows: Range<usize>, missing: u8, codes: &mut [u8]) {
        values.for_each_block(rows.clone(), |start, values| {
            let (groups, rest) = values.as_chunks::<8>();
            let (of_groups, of_rest) = codes[start - rows.start..][..values.len()].as_chunks_mut();
            of_groups
                .iter_mut()
                .zip(groups)
                .for_each(|(codes, &group)| *codes = self.search(group, missing));
            of_rest
                .iter_mut()
                .zip(rest)
                .for_each(|(code, &value)| [*code] = self.search([value], missing));
        });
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
            Thresholds::new((0..count).map(f64::from)).code(
                &values[..].into(),
                0..values.len(),
                255,
                &mut codes,
            );
            for (&value, code) in values.iter().zip(codes) {
                let reached = (0..count).filter(|&at| value >= f64::from(at)).count();
                assert_eq!(usize::from(code), if value.is_nan() { 255 } else { reached });
            }
        }
    }
}
