//! Counts the cuts of a column that each value reaches, without branches.

use std::hint::{black_box, select_unpredictable};
use std::ops::{AddAssign, Range};

use crate::data::numbers::side_by_side;
use crate::data::{Numbers, order_key};
use crate::simd::vectorised;

/// Up to these counts, vectors compare every threshold sooner than a binary search skips most.
const MAX_COMPARED_DOUBLES: usize = 24;
const MAX_COMPARED_SINGLES: usize = 80;
const BLOCK_ROWS: usize = 256;

/// Fewer than 256 rising thresholds.
pub struct Thresholds {
    rising: Box<[f64]>,
    /// Each rounded up, so that it divides the `f32`s as it did.
    singles: Box<[f32]>,
    /// For the binary search: from index 1, and padded with a key that no number reaches.
    keys: Option<Box<[u64; 256]>>,
}

impl Thresholds {
    pub fn new(rising: impl ExactSizeIterator<Item = f64>) -> Self {
        let rising: Box<[f64]> = rising.collect();
        assert!(rising.len() < 256);
        let rounded_up = |&threshold: &f64| {
            let nearest = threshold as f32;
            if f64::from(nearest) < threshold { nearest.next_up() } else { nearest }
        };
        let keys = (rising.len() > MAX_COMPARED_DOUBLES).then(|| {
            let mut keys = Box::new([u64::MAX; 256]);
            keys[1..].iter_mut().zip(&rising).for_each(|(key, &value)| *key = order_key(value));
            keys
        });
        Thresholds { singles: rising.iter().map(rounded_up).collect(), rising, keys }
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
            Numbers::F32(values) if self.singles.len() <= MAX_COMPARED_SINGLES => {
                let mut buffer = [0.0; BLOCK_ROWS];
                for (start, codes) in rows.step_by(BLOCK_ROWS).zip(codes.chunks_mut(BLOCK_ROWS)) {
                    let values = side_by_side(values, start..start + codes.len(), &mut buffer);
                    vectorised(
                        #[inline(always)]
                        || compare::<f32, u32, 32>(&self.singles, values, missing, codes),
                    );
                }
            }
            _ => values.for_each_block(rows.clone(), |start, values| {
                let codes = &mut codes[start - rows.start..][..values.len()];
                match &self.keys {
                    Some(keys) => in_groups::<f64, 8>(values, codes, |group| {
                        search(keys, self.rising.len(), group, missing)
                    }),
                    None => vectorised(
                        #[inline(always)]
                        || compare::<f64, u64, 16>(&self.rising, values, missing, codes),
                    ),
                }
            }),
        }
    }

    /// How many thresholds a number reaches.
    #[inline]
    pub fn reached(&self, value: f64) -> u8 {
        self.rising.partition_point(|&threshold| threshold <= value) as u8
    }
}

/// Codes `N` values at a time, with zeros after the last.
#[inline(always)]
fn in_groups<T: Copy + Default, const N: usize>(
    values: &[T],
    codes: &mut [u8],
    code: impl Fn(&[T; N]) -> [u8; N],
) {
    let ((groups, rest), (of_groups, of_rest)) = (values.as_chunks(), codes.as_chunks_mut());
    for (codes, group) in of_groups.iter_mut().zip(groups) {
        *codes = code(group);
    }
    if !rest.is_empty() {
        let mut group = [T::default(); N];
        group[..rest.len()].copy_from_slice(rest);
        of_rest.copy_from_slice(&code(&group)[..rest.len()]);
    }
}

/// Compares every value with every threshold. `Count` is as wide as `T`, so that they share lanes.
#[inline(always)]
fn compare<T, Count, const N: usize>(rising: &[T], values: &[T], missing: u8, codes: &mut [u8])
where
    T: Copy + Default + PartialOrd,
    Count: Copy + Default + AddAssign + From<bool> + Into<u64>,
{
    in_groups(
        values,
        codes,
        #[inline(always)]
        |&group: &[T; N]| {
            let mut counts = [Count::default(); N];
            for &threshold in rising {
                // Keeps the compiler from vectorising across thresholds instead of values.
                black_box(());
                for lane in 0..N {
                    counts[lane] += Count::from(group[lane] >= threshold);
                }
            }
            // Keeps it from narrowing the counts to bytes after every comparison.
            let (counts, mut codes) = (black_box(counts), [0; N]);
            for lane in 0..N {
                let is_missing = group[lane].partial_cmp(&group[lane]).is_none();
                codes[lane] = if is_missing { missing } else { counts[lane].into() as u8 };
            }
            codes
        },
    );
}

/// Compares integers, because compilers turn a choice that depends on floats into a branch.
#[inline(always)]
fn search(table: &[u64; 256], count: usize, values: &[f64; 8], missing: u8) -> [u8; 8] {
    let keys = values.map(order_key);
    let mut reached = [0usize; 8];
    for step in [128, 64, 32, 16, 8, 4, 2, 1] {
        if step <= count {
            for (reached, &key) in reached.iter_mut().zip(&keys) {
                let next = *reached + step;
                *reached = select_unpredictable(key >= table[next], next, *reached);
            }
        }
    }
    std::array::from_fn(|i| if values[i].is_nan() { missing } else { reached[i] as u8 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_counts_the_thresholds_reached() {
        let mut values: Vec<f64> = (-2..520).map(|half| f64::from(half) / 2.0).collect();
        values.extend([f64::INFINITY, f64::NEG_INFINITY, f64::NAN]);
        for count in [0, 1, 2, 3, 24, 25, 127, 128, 254] {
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
