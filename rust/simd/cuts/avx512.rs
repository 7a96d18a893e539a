//! The kernels for x86-64 with AVX-512.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{Lanes, RankLanes, avx2};

sums_by_count!(with_avx512);

with_avx512! {
    /// Two rows to a vector.
    #[inline]
    fn count<const CUTS: usize>(tile: &[RankLanes], weights: &[u16], cuts: &[RankLanes; CUTS]) -> [RankLanes; CUTS] {
        let (pairs, last) = tile.as_chunks::<2>();
        let spread: __m512i = cast([[0x0100u16; 16], [0x0302; 16]]);
        let mut sums = [_mm512_setzero_si512(); CUTS];
        for (&rows, &weights) in pairs.iter().zip(weights.as_chunks::<2>().0) {
            let weights = _mm512_shuffle_epi8(_mm512_set1_epi32(cast(weights)), spread);
            for cut in 0..CUTS {
                let is_left = _mm512_cmple_epi16_mask(cast(rows), cast([cuts[cut]; 2]));
                sums[cut] = _mm512_mask_adds_epu16(sums[cut], is_left, sums[cut], weights);
            }
        }
        let mut counts = avx2::count(last, &weights[2 * pairs.len()..], cuts);
        for cut in 0..CUTS {
            let [even, odd]: [__m256i; 2] = cast(sums[cut]);
            counts[cut] = cast(_mm256_add_epi16(cast(counts[cut]), _mm256_add_epi16(even, odd)));
        }
        counts
    }

    /// Two cuts at a time, so that no sum waits for the last.
    pub fn sum_real(tile: &[RankLanes], values: &[f64], cuts: &[RankLanes], sums: &mut [Lanes]) {
        let (pairs, last) = cuts.as_chunks::<2>();
        for (pair, sums) in pairs.iter().zip(sums.as_chunks_mut::<2>().0) {
            *sums = add(tile, values, pair);
        }
        if let &[last] = last {
            [sums[cuts.len() - 1]] = add(tile, values, &[last]);
        }
    }

    #[inline]
    fn add<const CUTS: usize>(
        tile: &[RankLanes],
        values: &[f64],
        cuts: &[RankLanes; CUTS],
    ) -> [Lanes; CUTS] {
        let mut sums = [[_mm512_setzero_pd(); 2]; CUTS];
        for (&row, &value) in tile.iter().zip(values) {
            let (row, value): ([__m128i; 2], _) = (cast(row), _mm512_set1_pd(value));
            for cut in 0..CUTS {
                let halves: [__m128i; 2] = cast(cuts[cut]);
                for (half, sum) in sums[cut].iter_mut().enumerate() {
                    let is_left = _mm_cmple_epi16_mask(row[half], halves[half]);
                    *sum = _mm512_mask_add_pd(*sum, is_left, *sum, value);
                }
            }
        }
        let mut lanes = [Lanes::default(); CUTS];
        for cut in 0..CUTS {
            lanes[cut] = Lanes(cast(sums[cut]));
        }
        lanes
    }
}
