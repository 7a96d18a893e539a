//! The kernels for AArch64.

use std::arch::aarch64::*;

use bytemuck::cast;

use super::Chunk;

type Halves = [uint32x4_t; 2];

#[inline]
#[target_feature(enable = "neon")]
pub fn extent(chunks: &[Chunk]) -> (u32, u32) {
    let (mut lows, mut highs) = (vdupq_n_u32(u32::MAX), vdupq_n_u32(0));
    for &chunk in chunks {
        let [first, second]: Halves = cast(chunk);
        lows = vminq_u32(lows, vminq_u32(first, second));
        highs = vmaxq_u32(highs, vmaxq_u32(first, second));
    }
    (vminvq_u32(lows), vmaxvq_u32(highs))
}

#[inline]
#[target_feature(enable = "neon")]
pub fn count_lower<const WIDTH: usize>(chunks: &mut [Chunk; WIDTH], rows: usize) -> u32 {
    let mut counts = [[vdupq_n_u32(0); 2]; WIDTH];
    for &other in &chunks.as_flattened()[..rows] {
        for (counts, &chunk) in counts.iter_mut().zip(&*chunks) {
            for (count, half) in counts.iter_mut().zip(cast::<_, Halves>(chunk)) {
                *count = vsubq_u32(*count, vcgtq_u32(half, vdupq_n_u32(other)));
            }
        }
    }
    chunks.iter_mut().zip(counts).for_each(|(chunk, counts)| *chunk = cast(counts));
    extent(chunks).1
}
