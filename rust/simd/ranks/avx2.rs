//! The kernels for x86-64 with AVX2.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::Chunk;

#[inline]
#[target_feature(enable = "avx2")]
fn highest(lanes: __m256i) -> u32 {
    let four = _mm_max_epu32(_mm256_castsi256_si128(lanes), _mm256_extracti128_si256::<1>(lanes));
    let two = _mm_max_epu32(four, _mm_shuffle_epi32::<0b1110>(four));
    _mm_cvtsi128_si32(_mm_max_epu32(two, _mm_shuffle_epi32::<1>(two))) as u32
}

#[inline]
#[target_feature(enable = "avx2")]
pub fn extent(chunks: &[Chunk]) -> (u32, u32) {
    let ones = _mm256_set1_epi32(-1);
    let (mut lows, mut highs) = (ones, _mm256_setzero_si256());
    for &chunk in chunks {
        (lows, highs) = (_mm256_min_epu32(lows, cast(chunk)), _mm256_max_epu32(highs, cast(chunk)));
    }
    (!highest(_mm256_xor_si256(lows, ones)), highest(highs))
}

#[inline]
#[target_feature(enable = "avx2")]
pub fn count_lower<const WIDTH: usize>(chunks: &mut [Chunk; WIDTH], rows: usize) -> u32 {
    let mut counts = [_mm256_setzero_si256(); WIDTH];
    for &other in &chunks.as_flattened()[..rows] {
        for (count, &chunk) in counts.iter_mut().zip(&*chunks) {
            let is_lower = _mm256_cmpgt_epi32(cast(chunk), _mm256_set1_epi32(other as i32));
            *count = _mm256_sub_epi32(*count, is_lower);
        }
    }
    let mut highs = counts[0];
    for (chunk, count) in chunks.iter_mut().zip(counts) {
        (*chunk, highs) = (cast(count), _mm256_max_epu32(highs, count));
    }
    highest(highs)
}
