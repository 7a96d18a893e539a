//! Quantised gradients: fixed-point sums. Integers add up alike in any order, so a model depends
//! neither on the number of threads nor on how rows are spread over machines.

use std::ops::{Add, Sub};

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use serde::{Deserialize, Serialize};

use crate::simd::histogram::sum_lines;
use crate::simd::math::{larger, round};
use crate::simd::widely_vectorised;

/// The most rows that one shard may hold, so that their count fits its bits in a [`PackedGradHess`].
pub const MAX_SHARD_ROWS: usize = (1 << MAX_COUNT_BITS) - 1;
const MAX_COUNT_BITS: u32 = 18;
/// The most bits of one term: [`round`] can take one more.
const MAX_BITS: u32 = 50;

/// The power of two that brings `bound` just below 2^`bits`.
pub fn scale(bound: f64, bits: u32) -> f64 {
    libm::scalbn(1.0, (bits as i32 - libm::frexp(bound).1).clamp(-900, 900))
}

/// The bits that each of `rows` terms may have if their sum is to fit an `i64`.
pub fn bits_for(rows: u64) -> u32 {
    (rows.leading_zeros() - 2).min(MAX_BITS)
}

/// A positive amount in fixed point; it never rounds to nothing.
#[inline(always)]
pub fn positive(scaled: f64) -> i64 {
    round(larger(scaled, 1.0))
}

/// Upper bounds on the size of one row's weighted terms.
pub struct TermBounds {
    pub gradient: f64,
    pub hessian: f64,
    pub loss: f64,
}

impl TermBounds {
    pub fn weighted(self, weight: f64) -> Self {
        TermBounds {
            gradient: self.gradient * weight,
            hessian: self.hessian * weight,
            loss: self.loss * weight,
        }
    }
}

/// What the rows' terms are multiplied by before they are rounded.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Units {
    pub gradient: f64,
    pub hessian: f64,
    pub loss: f64,
    /// The factor for the square of a gradient that is already in its units.
    pub square: f64,
    pub format: CellFormat,
}

impl Units {
    pub fn new(bounds: TermBounds, rows: u64) -> Self {
        let count_bits = (rows.ilog2() + 1).min(MAX_COUNT_BITS);
        let gradient = scale(bounds.gradient, bits_for(rows));
        let total_bits = (62 - count_bits).min(MAX_BITS);
        Units {
            gradient,
            hessian: scale(bounds.hessian, (64 - 2 * count_bits).min(MAX_BITS)),
            loss: scale(bounds.loss, total_bits),
            square: scale((bounds.gradient * gradient) * (bounds.gradient * gradient), total_bits),
            format: CellFormat { count_bits, is_wide: rows > MAX_SHARD_ROWS as u64 },
        }
    }

    /// Finer units, for rows whose terms are all far below the bounds.
    pub fn rescaled(self, rescale: f64) -> Self {
        Units { gradient: self.gradient * rescale, hessian: self.hessian * rescale, ..self }
    }

    #[inline(always)]
    pub fn pair(&self, gradient: f64, hessian: f64) -> PackedGradHess {
        let hessian = positive(hessian * self.hessian);
        PackedGradHess([round(gradient * self.gradient), hessian << self.format.count_bits | 1])
    }
}

/// A gradient, and a hessian above a count of rows, so that one vector addition sums all three.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct PackedGradHess([i64; 2]);

impl PackedGradHess {
    #[inline(always)]
    pub fn unpack(self, count_bits: u32) -> GradStats {
        let [gradient, rest] = self.0;
        GradStats {
            gradient,
            hessian: (rest as u64 >> count_bits) as i64,
            rows: rest & ((1 << count_bits) - 1),
        }
    }
}

impl Add for PackedGradHess {
    type Output = PackedGradHess;

    #[inline(always)]
    fn add(self, other: PackedGradHess) -> PackedGradHess {
        PackedGradHess([self.0[0].wrapping_add(other.0[0]), self.0[1].wrapping_add(other.0[1])])
    }
}

impl Sub for PackedGradHess {
    type Output = PackedGradHess;

    #[inline(always)]
    fn sub(self, other: PackedGradHess) -> PackedGradHess {
        PackedGradHess([self.0[0].wrapping_sub(other.0[0]), self.0[1].wrapping_sub(other.0[1])])
    }
}

/// How a histogram of the whole table keeps a bin.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct CellFormat {
    pub count_bits: u32,
    /// Whether there are too many rows for their count to fit below the hessian. A plane of cells
    /// with the gradients and hessians is then followed by a plane with the counts.
    pub is_wide: bool,
}

impl CellFormat {
    /// That of every table with more than [`MAX_SHARD_ROWS`].
    pub const WIDE: Self = CellFormat { count_bits: MAX_COUNT_BITS, is_wide: true };

    #[inline(always)]
    pub fn planes(self) -> usize {
        1 + usize::from(self.is_wide)
    }

    /// A bin's cell in each plane.
    #[inline(always)]
    pub fn pack(self, GradStats { gradient, hessian, rows }: GradStats) -> [PackedGradHess; 2] {
        let second = if self.is_wide { hessian } else { hessian << self.count_bits | rows };
        [PackedGradHess([gradient, second]), PackedGradHess([rows, 0])]
    }

    /// One bin, given all the planes.
    #[inline(always)]
    pub fn read(self, cells: &[PackedGradHess], bin: usize) -> GradStats {
        if !self.is_wide {
            return cells[bin].unpack(self.count_bits);
        }
        let ([gradient, hessian], [rows, _]) = (cells[bin].0, cells[cells.len() / 2 + bin].0);
        GradStats { gradient, hessian, rows }
    }

    /// Adds one shard's bins to `cells`.
    pub fn add(self, cells: &mut [PackedGradHess], bins: &[PackedGradHess]) {
        if !self.is_wide {
            return add_cells(cells, bins);
        }
        let (sums, counts) = cells.split_at_mut(bins.len());
        for ((sum, count), bin) in sums.iter_mut().zip(counts).zip(bins) {
            let [own_sum, own_count] = self.pack(bin.unpack(self.count_bits));
            (*sum, *count) = (*sum + own_sum, *count + own_count);
        }
    }
}

pub fn sum_cells(cells: &[PackedGradHess]) -> PackedGradHess {
    let (lines, rest) = cells.as_chunks::<4>();
    let sums: [PackedGradHess; 4] = bytemuck::cast(sum_lines(cast_slice(lines)));
    sums.iter().chain(rest).fold(PackedGradHess::default(), |sum, &cell| sum + cell)
}

pub fn add_cells(sums: &mut [PackedGradHess], more: &[PackedGradHess]) {
    let (sums, more): (&mut [i64], &[i64]) = (cast_slice_mut(sums), cast_slice(more));
    widely_vectorised(
        #[inline(always)]
        move || {
            for (sum, &word) in sums.iter_mut().zip(more) {
                *sum = sum.wrapping_add(word);
            }
        },
    )
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GradStats {
    pub gradient: i64,
    pub hessian: i64,
    pub rows: i64,
}

impl Add for GradStats {
    type Output = GradStats;

    #[inline(always)]
    fn add(self, other: GradStats) -> GradStats {
        GradStats {
            gradient: self.gradient + other.gradient,
            hessian: self.hessian + other.hessian,
            rows: self.rows + other.rows,
        }
    }
}

impl Sub for GradStats {
    type Output = GradStats;

    #[inline(always)]
    fn sub(self, other: GradStats) -> GradStats {
        GradStats {
            gradient: self.gradient - other.gradient,
            hessian: self.hessian - other.hessian,
            rows: self.rows - other.rows,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terms_are_rounded_to_the_nearest_unit_and_a_hessian_never_to_nothing() {
        let units = Units::new(TermBounds { gradient: 3.0, hessian: 0.25, loss: 1.0 }, 1000);
        for (gradient, hessian) in [(3.0, 0.25), (-1.0 / 3.0, 0.1), (1e-30, 1e-30), (0.0, 0.0)] {
            let stats = units.pair(gradient, hessian).unpack(units.format.count_bits);
            assert!((stats.gradient as f64 - gradient * units.gradient).abs() <= 0.5);
            assert_eq!(
                (stats.hessian, stats.rows),
                ((hessian * units.hessian).round().max(1.0) as i64, 1)
            );
        }
    }

    #[test]
    fn a_wide_format_adds_shards_whose_counts_would_overflow_together() {
        let units = Units::new(TermBounds { gradient: 1.0, hessian: 1.0, loss: 1.0 }, 1 << 20);
        let (format, pair) = (units.format, units.pair(-0.7, 0.9));
        let shard = (0..MAX_SHARD_ROWS).fold(PackedGradHess::default(), |sum, _| sum + pair);
        let (mut cells, one) = ([PackedGradHess::default(); 2], shard.unpack(format.count_bits));
        (0..3).for_each(|_| format.add(&mut cells, &[shard]));
        assert_eq!(format.read(&cells, 0), one + one + one);
        assert_eq!(cells, format.pack(one + one + one));
    }

    #[test]
    fn a_full_shard_of_the_largest_terms_does_not_overflow() {
        for rows in [1, 127, MAX_SHARD_ROWS as u64, u64::from(u32::MAX)] {
            let peak = 1f64.next_down();
            let units = Units::new(TermBounds { gradient: peak, hessian: peak, loss: peak }, rows);
            let (pair, held) = (units.pair(-peak, peak), rows.min(MAX_SHARD_ROWS as u64));
            let sums = (0..held)
                .fold(PackedGradHess::default(), |sum, _| sum + pair)
                .unpack(units.format.count_bits);
            let one = pair.unpack(units.format.count_bits);
            assert_eq!((sums.rows, sums.hessian), (held as i64, one.hessian * held as i64));
            assert!(one.gradient.checked_mul(rows as i64).is_some());
            assert!(one.hessian.checked_mul(rows as i64).is_some());
        }
    }
}
