//! The kernels for x86-64 with AVX2.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{Progress, TO_FRONT};

/// Takes the next eight items, XORed with `changes`.
#[inline]
#[target_feature(enable = "avx2,popcnt")]
fn take_eight(progress: &mut Progress, changes: __m256i, go_right: u8) {
    let eight = _mm256_xor_si256(cast(progress.next_eight()), changes);
    progress.take_eight(go_right, |lanes| {
        _mm256_permutevar8x32_epi32(eight, cast(TO_FRONT[usize::from(lanes)]))
    });
}

#[target_feature(enable = "avx2,popcnt")]
pub fn partition_and_relabel(
    items: &mut [u32],
    spare: &mut [u32],
    change: impl Fn(u32) -> u32,
    prefetch: Option<impl Fn(u32)>,
) -> usize {
    Progress::new(items, spare).by_changes(change, prefetch, |progress, changes| {
        let [a, b, c, d, e, f, g, h]: [i32; 8] = cast(changes);
        let changes = _mm256_setr_epi32(a, b, c, d, e, f, g, h);
        let go_right = _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_slli_epi32::<31>(changes)));
        take_eight(progress, _mm256_srli_epi32::<1>(changes), go_right as u8);
    })
}

#[target_feature(enable = "avx2,popcnt")]
pub fn partition_by_sides(items: &mut [u32], spare: &mut [u32], sides: &[u8]) -> [usize; 2] {
    Progress::new(items, spare).by_bytes(sides, |progress, go_right| {
        take_eight(progress, _mm256_setzero_si256(), go_right);
    })
}
