//! The kernels for x86-64 with AVX2.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{Lanes, RankLanes};

macro_rules! with_avx2 {
    ($($function:item)*) => { $(#[target_feature(enable = "avx2")] $function)* };
}

#[inline]
#[target_feature(enable = "avx2")]
pub fn extent(tile: &[RankLanes]) -> [RankLanes; 2] {
    let (mut low, mut high) = (_mm256_set1_epi16(-1), _mm256_setzero_si256());
    for &row in tile {
        (low, high) = (_mm256_min_epu16(low, cast(row)), _mm256_max_epu16(high, cast(row)));
    }
    [cast(low), cast(high)]
}

#[inline]
#[target_feature(enable = "avx2")]
pub fn count<const CUTS: usize>(
    tile: &[RankLanes],
    weights: &[u16],
    cuts: &[RankLanes; CUTS],
) -> [RankLanes; CUTS] {
    let mut counts = [RankLanes::default(); CUTS];
    for (&row, &weight) in tile.iter().zip(weights) {
        for cut in 0..CUTS {
            let is_right = _mm256_cmpgt_epi16(cast(row), cast(cuts[cut]));
            let own = _mm256_andnot_si256(is_right, _mm256_set1_epi16(weight as i16));
            // No sum saturates, but the compiler makes a plain one wait for a blend.
            counts[cut] = cast(_mm256_adds_epu16(cast(counts[cut]), own));
        }
    }
    counts
}

sums_by_count!(with_avx2);

/// One cut at a time, as its sums take a quarter of the registers.
#[target_feature(enable = "avx2")]
pub fn sum_real(tile: &[RankLanes], values: &[f64], cuts: &[RankLanes], sums: &mut [Lanes]) {
    for (&cut, out) in cuts.iter().zip(sums) {
        let mut sums = [_mm256_setzero_pd(); 4];
        for (&row, &value) in tile.iter().zip(values) {
            let is_right = _mm256_cmpgt_epi16(cast(row), cast(cut));
            // Unpacking widens a mask within each half of the vector, which is twice as quick as
            // across them. So the sums hold the lanes out of order.
            let [low, high] = [
                _mm256_unpacklo_epi16(is_right, is_right),
                _mm256_unpackhi_epi16(is_right, is_right),
            ];
            let masks = [
                _mm256_unpacklo_epi32(low, low),
                _mm256_unpackhi_epi32(low, low),
                _mm256_unpacklo_epi32(high, high),
                _mm256_unpackhi_epi32(high, high),
            ];
            for (sum, mask) in sums.iter_mut().zip(masks) {
                *sum = _mm256_add_pd(*sum, _mm256_andnot_pd(cast(mask), _mm256_set1_pd(value)));
            }
        }
        let [a, b, c, d]: [[[f64; 2]; 2]; 4] = cast(sums);
        *out = Lanes(cast([a[0], b[0], c[0], d[0], a[1], b[1], c[1], d[1]]));
    }
}
