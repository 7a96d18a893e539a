//! Sums over the rows on the left of a cut, for [`LANES`] columns at once.
//!
//! A *tile* has one row of ranks for each row of a node, with a column to each lane. A *cut* has a
//! rank for each lane, and a row is on its left in the lanes where the row's rank is no higher.

use std::ops::{Add, Div, Mul, Sub};

use bytemuck::{Pod, Zeroable};

pub const LANES: usize = 16;
/// AVX2 compares only signed numbers.
pub const MAX_LANE_RANK: u32 = i16::MAX as u32;
/// Whole weights up to this are added in 16 bits, [`CHUNK_ROWS`] rows at a time.
pub const MAX_WHOLE_WEIGHT: u16 = 255;
const CHUNK_ROWS: usize = 256;

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C, align(32))]
pub struct RankLanes(pub [u16; LANES]);

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Lanes(pub [f64; LANES]);

impl Lanes {
    #[inline(always)]
    pub fn all(value: f64) -> Self {
        Lanes([value; LANES])
    }

    /// Each lane's value from its number. Unlike `array::from_fn`, it is sure to be inlined.
    #[inline(always)]
    pub fn each(value: impl Fn(usize) -> f64) -> Self {
        super::turn_by_turn();
        let mut lanes = [0.0; LANES];
        for (lane, own) in lanes.iter_mut().enumerate() {
            *own = value(lane);
        }
        Lanes(lanes)
    }
}

macro_rules! lane_by_lane {
    ($($operator:ident $method:ident),*) => {$(
        impl $operator for Lanes {
            type Output = Lanes;

            #[inline(always)]
            fn $method(self, other: Lanes) -> Lanes {
                Lanes::each(#[inline(always)] |lane| self.0[lane].$method(other.0[lane]))
            }
        }
    )*};
}

lane_by_lane!(Add add, Sub sub, Mul mul, Div div);

/// Fills a tile with some rows of a block.
#[inline]
pub fn copy_rows(block: &[RankLanes], rows: &[u32], tile: &mut [RankLanes]) {
    super::vectorised(
        #[inline(always)]
        || tile.iter_mut().zip(rows).for_each(|(own, &row)| *own = block[row as usize]),
    )
}

/// The lowest and the highest rank in each lane.
#[inline]
pub fn extent(tile: &[RankLanes]) -> [RankLanes; 2] {
    dispatch!(extent(tile))
}

/// For each cut, the sum of the whole weights of the rows on its left.
#[inline]
pub fn sum_whole(tile: &[RankLanes], weights: &[u16], cuts: &[RankLanes], sums: &mut [Lanes]) {
    dispatch!(avx512, sum_whole(tile, weights, cuts, sums))
}

/// For each cut, the weight of each of two classes on its left, which must be below 2³¹. A row's
/// weight, at most a `max_weight` of up to 64, is above a byte that repeats it for the second class.
#[inline]
pub fn sum_two_classes(
    tile: &[RankLanes],
    weights: (&[u16], u8),
    cuts: &[RankLanes],
    sums: [&mut [Lanes]; 2],
) {
    dispatch!(avx512, sum_two_classes(tile, weights, cuts, sums))
}

/// For each cut, the sum of the values of the rows on its left, added in the order of the rows.
#[inline]
pub fn sum_real(tile: &[RankLanes], values: &[f64], cuts: &[RankLanes], sums: &mut [Lanes]) {
    dispatch!(avx512, sum_real(tile, values, cuts, sums))
}

/// Defines `sum_whole` and `sum_two_classes` from a function `count`, which gives for each of some
/// cuts the sum, in 16 bits, of the weights on its left. They take the cuts two at a time, so that
/// each row is loaded half as often.
macro_rules! sums_by_count {
    ($compiled:ident) => {
        $compiled! {
            pub fn sum_whole(tile: &[RankLanes], weights: &[u16], cuts: &[RankLanes], sums: &mut [Lanes]) {
                let (pairs, last) = cuts.as_chunks::<2>();
                for (pair, sums) in pairs.iter().zip(sums.as_chunks_mut::<2>().0) {
                    *sums = super::whole(tile, weights, |tile, weights| count(tile, weights, pair));
                }
                if let &[last] = last {
                    [sums[cuts.len() - 1]] = super::whole(tile, weights, |tile, weights| count(tile, weights, &[last]));
                }
            }

            pub fn sum_two_classes(tile: &[RankLanes], weights: (&[u16], u8), cuts: &[RankLanes], [first, second]: [&mut [Lanes]; 2]) {
                let (pairs, last) = cuts.as_chunks::<2>();
                for (at, pair) in (0..).step_by(2).zip(pairs) {
                    [[first[at], second[at]], [first[at + 1], second[at + 1]]] =
                        super::two_classes(tile, weights, |tile, weights| count(tile, weights, pair));
                }
                if let (&[last], at) = (last, 2 * pairs.len()) {
                    [[first[at], second[at]]] = super::two_classes(tile, weights, |tile, weights| count(tile, weights, &[last]));
                }
            }
        }
    };
}

/// Adds up what `count` gives for each chunk of rows.
#[inline(always)]
fn whole<const CUTS: usize>(
    mut tile: &[RankLanes],
    mut weights: &[u16],
    count: impl Fn(&[RankLanes], &[u16]) -> [RankLanes; CUTS],
) -> [Lanes; CUTS] {
    let mut sums = [Lanes::default(); CUTS];
    while let rows @ 1.. = tile.len().min(CHUNK_ROWS) {
        let counts = count(&tile[..rows], &weights[..rows]);
        for cut in 0..CUTS {
            sums[cut] = sums[cut]
                + Lanes::each(
                    #[inline(always)]
                    |lane| counts[cut].0[lane].into(),
                );
        }
        (tile, weights) = (&tile[rows..], &weights[rows..]);
    }
    sums
}

/// As [`whole`], for chunks whose weight fits a byte.
#[inline(always)]
fn two_classes<const CUTS: usize>(
    mut tile: &[RankLanes],
    (mut weights, max_weight): (&[u16], u8),
    count: impl Fn(&[RankLanes], &[u16]) -> [RankLanes; CUTS],
) -> [[Lanes; 2]; CUTS] {
    let chunk_rows = (usize::from(u8::MAX) >> max_weight.next_power_of_two().ilog2()) & !1;
    let mut sums = [[[0i32; LANES]; 2]; CUTS];
    while let rows @ 1.. = tile.len().min(chunk_rows) {
        let counts = count(&tile[..rows], &weights[..rows]);
        for ([both, second], RankLanes(counts)) in sums.iter_mut().zip(&counts) {
            super::turn_by_turn();
            for lane in 0..LANES {
                both[lane] += i32::from(counts[lane]) >> 8;
                second[lane] += i32::from(counts[lane]) & 255;
            }
        }
        (tile, weights) = (&tile[rows..], &weights[rows..]);
    }
    let mut classes = [[Lanes::default(); 2]; CUTS];
    for (classes, [both, second]) in classes.iter_mut().zip(&sums) {
        classes[0] = Lanes::each(
            #[inline(always)]
            |lane| (both[lane] - second[lane]).into(),
        );
        classes[1] = Lanes::each(
            #[inline(always)]
            |lane| second[lane].into(),
        );
    }
    classes
}

mod portable {
    use super::{LANES, Lanes, RankLanes};

    macro_rules! inlined {
        ($($function:item)*) => { $(#[inline(always)] $function)* };
    }

    #[inline(always)]
    pub fn extent(tile: &[RankLanes]) -> [RankLanes; 2] {
        let (mut low, mut high) = ([u16::MAX; LANES], [0; LANES]);
        for RankLanes(row) in tile {
            for lane in 0..LANES {
                (low[lane], high[lane]) = (low[lane].min(row[lane]), high[lane].max(row[lane]));
            }
        }
        [RankLanes(low), RankLanes(high)]
    }

    sums_by_count!(inlined);

    #[inline(always)]
    fn count<const CUTS: usize>(
        tile: &[RankLanes],
        weights: &[u16],
        cuts: &[RankLanes; CUTS],
    ) -> [RankLanes; CUTS] {
        let mut counts = [RankLanes::default(); CUTS];
        for (row, &weight) in tile.iter().zip(weights) {
            for (count, cut) in counts.iter_mut().zip(cuts) {
                for lane in 0..LANES {
                    let own = if row.0[lane] <= cut.0[lane] { weight } else { 0 };
                    // Saturating, or the compiler would vectorise over the rows instead of the lanes.
                    count.0[lane] = count.0[lane].saturating_add(own);
                }
            }
        }
        counts
    }

    #[inline(always)]
    pub fn sum_real(tile: &[RankLanes], values: &[f64], cuts: &[RankLanes], sums: &mut [Lanes]) {
        for (cut, sum) in cuts.iter().zip(sums) {
            *sum = tile.iter().zip(values).fold(Lanes::default(), |sum, (row, value)| {
                let mask = |lane: usize| u64::from(row.0[lane] <= cut.0[lane]).wrapping_neg();
                sum + Lanes::each(|lane| f64::from_bits(value.to_bits() & mask(lane)))
            });
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "aarch64")]
mod neon;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kernel_sums_the_rows_on_the_left() {
        for (rows, cuts) in [(0, 1), (1, 2), (7, 5), (256, 1), (700, 4)] {
            let rank = |row: usize, lane: usize| ((row * 31 + lane * 7) % 13 * 2730) as u16;
            let lanes = |row| RankLanes(std::array::from_fn(|lane| rank(row, lane)));
            let tile: Vec<RankLanes> = (0..rows).map(lanes).collect();
            let cuts: Vec<RankLanes> = (3..3 + cuts).map(lanes).collect();
            let weights: Vec<u16> =
                (0..rows).map(|row| MAX_WHOLE_WEIGHT - row as u16 % 2).collect();
            let values: Vec<f64> = (0..rows).map(|row| (row as f64).sin()).collect();
            let check = |value: &dyn Fn(usize) -> f64, kernel: &dyn Fn(&mut [Lanes])| {
                let mut sums = vec![Lanes::all(f64::NAN); cuts.len()];
                kernel(&mut sums);
                for (cut, sum) in cuts.iter().zip(sums) {
                    let left = |lane| (0..rows).filter(move |&row| rank(row, lane) <= cut.0[lane]);
                    assert_eq!(sum, Lanes::each(|lane| left(lane).map(value).sum()));
                }
            };
            let (weight, value) = (&|row: usize| weights[row].into(), &|row: usize| values[row]);
            check(weight, &|sums| sum_whole(&tile, &weights, &cuts, sums));
            check(weight, &|sums| portable::sum_whole(&tile, &weights, &cuts, sums));
            check(value, &|sums| sum_real(&tile, &values, &cuts, sums));
            check(value, &|sums| portable::sum_real(&tile, &values, &cuts, sums));
            for max in [1, 7, 31] {
                let weight =
                    |row: usize, class| f64::from(max) * f64::from((row % 9).min(1) == class);
                let packed = |row| u16::from(max) << 8 | weight(row, 1) as u16;
                let packed = (&Vec::from_iter((0..rows).map(packed))[..], max);
                let spare = || vec![Lanes::default(); cuts.len()];
                for kernel in [sum_two_classes, portable::sum_two_classes] {
                    check(&|row| weight(row, 0), &|sums| {
                        kernel(&tile, packed, &cuts, [sums, &mut spare()])
                    });
                    check(&|row| weight(row, 1), &|sums| {
                        kernel(&tile, packed, &cuts, [&mut spare(), sums])
                    });
                }
            }
            assert_eq!(extent(&tile), portable::extent(&tile));
        }
    }
}
