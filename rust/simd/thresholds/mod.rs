//! Counts the thresholds that each value reaches, without branches.

// One module serves for all but AVX-512, and needs no `unsafe`.
#![allow(unused_unsafe)]

use std::hint::{black_box, select_unpredictable};
use std::ops::AddAssign;

/// Up to these counts, vectors compare every threshold sooner than a binary search skips most.
const MAX_COMPARED_DOUBLES: usize = 24;
const MAX_COMPARED_SINGLES: usize = 80;

/// Fewer than 256 rising thresholds, in the forms that the kernels take.
pub struct Rising {
    pub doubles: Box<[f64]>,
    /// Each rounded up, so that it divides the `f32`s as it did.
    singles: Box<[f32]>,
    /// For the binary search: from index 1, and padded with a key that no number reaches.
    keys: Option<Box<[i64; 256]>>,
    /// The levels of a search tree, of which level l starts at index 2^l. It is padded with NaN.
    #[cfg(target_arch = "x86_64")]
    tree_of_doubles: Box<[f64]>,
    #[cfg(target_arch = "x86_64")]
    tree_of_singles: Box<[f32]>,
    #[cfg(target_arch = "x86_64")]
    depth: u32,
}

impl Rising {
    pub fn new(doubles: Box<[f64]>) -> Self {
        assert!(doubles.len() < 256);
        let rounded_up = |&threshold: &f64| {
            let nearest = threshold as f32;
            if f64::from(nearest) < threshold { nearest.next_up() } else { nearest }
        };
        let singles: Box<[f32]> = doubles.iter().map(rounded_up).collect();
        let keys = (doubles.len() > MAX_COMPARED_DOUBLES).then(|| {
            let mut keys = Box::new([i64::MAX; 256]);
            keys[1..].iter_mut().zip(&doubles).for_each(|(own, &value)| *own = key(value));
            keys
        });
        Rising {
            #[cfg(target_arch = "x86_64")]
            tree_of_doubles: avx512::tree_of(&doubles, f64::NAN),
            #[cfg(target_arch = "x86_64")]
            tree_of_singles: avx512::tree_of(&singles, f32::NAN),
            #[cfg(target_arch = "x86_64")]
            depth: avx512::depth_for(doubles.len()),
            doubles,
            singles,
            keys,
        }
    }

    /// Writes how many thresholds each value reaches, or `missing` for NaN.
    #[inline]
    pub fn count_singles(&self, values: &[f32], missing: u8, codes: &mut [u8]) {
        dispatch!(avx512, count_singles(self, values, missing, codes))
    }

    /// As [`count_singles`](Self::count_singles).
    #[inline]
    pub fn count_doubles(&self, values: &[f64], missing: u8, codes: &mut [u8]) {
        dispatch!(avx512, count_doubles(self, values, missing, codes))
    }
}

mod portable {
    use super::*;
    use crate::simd::vectorised;

    pub fn count_singles(rising: &Rising, values: &[f32], missing: u8, codes: &mut [u8]) {
        match rising.keys.as_ref().filter(|_| rising.singles.len() > MAX_COMPARED_SINGLES) {
            Some(keys) => in_groups::<f32, 8>(values, codes, |group| {
                search(keys, rising.doubles.len(), &group.map(f64::from), missing)
            }),
            None => vectorised(
                #[inline(always)]
                || compare::<f32, u32, 32>(&rising.singles, values, missing, codes),
            ),
        }
    }

    pub fn count_doubles(rising: &Rising, values: &[f64], missing: u8, codes: &mut [u8]) {
        match &rising.keys {
            Some(keys) => in_groups::<f64, 8>(values, codes, |group| {
                search(keys, rising.doubles.len(), group, missing)
            }),
            None => vectorised(
                #[inline(always)]
                || compare::<f64, u64, 16>(&rising.doubles, values, missing, codes),
            ),
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "x86_64")]
use portable as avx2;
#[cfg(target_arch = "aarch64")]
use portable as neon;

/// An integer that sorts as the number does. The two zeros share one.
#[inline(always)]
fn key(value: f64) -> i64 {
    let (bits, size) = (value.to_bits() as i64, value.abs().to_bits() as i64);
    (size ^ bits >> 63) - (bits >> 63)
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
                crate::simd::turn_by_turn();
                for lane in 0..N {
                    counts[lane] += Count::from(group[lane] >= threshold);
                }
            }
            // Keeps the compiler from narrowing the counts to bytes after every comparison.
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
fn search(table: &[i64; 256], count: usize, values: &[f64; 8], missing: u8) -> [u8; 8] {
    let keys = values.map(key);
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
    fn every_kernel_counts_the_thresholds_reached() {
        // Tenths, which are not the same in single precision.
        let mut singles: Vec<f32> = (-40..520).map(|half| half as f32 / 20.0).collect();
        singles.extend([f32::INFINITY, f32::NEG_INFINITY, f32::NAN, -0.0]);
        let doubles: Vec<f64> = singles.iter().map(|&value| value.into()).collect();
        for count in [0, 1, 2, 3, 16, 24, 25, 32, 81, 127, 128, 254] {
            let rising = Rising::new((0..count).map(|at| f64::from(at - 10) / 10.0).collect());
            let reached =
                |value: &f64| rising.doubles.iter().filter(|&at| value >= at).count() as u8;
            let expected: Vec<u8> =
                doubles.iter().map(|x| if x.is_nan() { 255 } else { reached(x) }).collect();
            let mut found = [(); 4].map(|()| vec![0; doubles.len()]);
            rising.count_singles(&singles, 255, &mut found[0]);
            rising.count_doubles(&doubles, 255, &mut found[1]);
            portable::count_singles(&rising, &singles, 255, &mut found[2]);
            portable::count_doubles(&rising, &doubles, 255, &mut found[3]);
            assert!(found.iter().all(|codes| *codes == expected), "{count} thresholds");
        }
    }
}
