//! The kernels for ARM with NEON, where eight items are two vectors.

use std::arch::aarch64::*;

use bytemuck::cast;

use super::{Progress, TO_FRONT};

/// [`TO_FRONT`] for an instruction that looks up bytes.
static BYTES_TO_FRONT: [[u32; 8]; 256] = {
    let (mut table, mut cell) = (TO_FRONT, 0);
    while cell < 256 * 8 {
        table[cell / 8][cell % 8] = table[cell / 8][cell % 8] * 0x0404_0404 + 0x0302_0100;
        cell += 1;
    }
    table
};

/// Takes the next eight items, XORed with `changes`.
#[inline]
#[target_feature(enable = "neon")]
fn take_eight(progress: &mut Progress, changes: [uint32x4_t; 2], go_right: u8) {
    let [low, high]: [uint32x4_t; 2] = cast(progress.next_eight());
    let eight = uint8x16x2_t(cast(veorq_u32(low, changes[0])), cast(veorq_u32(high, changes[1])));
    progress.take_eight(go_right, |lanes| {
        let [low, high]: [uint8x16_t; 2] = cast(BYTES_TO_FRONT[usize::from(lanes)]);
        [vqtbl2q_u8(eight, low), vqtbl2q_u8(eight, high)]
    });
}

#[target_feature(enable = "neon")]
pub fn partition_and_relabel(
    items: &mut [u32],
    spare: &mut [u32],
    change: impl Fn(u32) -> u32,
    prefetch: Option<impl Fn(u32)>,
) -> usize {
    let bits: [uint32x4_t; 2] = cast([1u32, 2, 4, 8, 16, 32, 64, 128]);
    Progress::new(items, spare).by_changes(change, prefetch, |progress, changes| {
        let [low, high]: [uint32x4_t; 2] = cast(changes);
        let side = |changes, bits| vandq_u32(vtstq_u32(changes, vdupq_n_u32(1)), bits);
        let go_right = vaddvq_u32(vorrq_u32(side(low, bits[0]), side(high, bits[1])));
        take_eight(progress, [vshrq_n_u32::<1>(low), vshrq_n_u32::<1>(high)], go_right as u8);
    })
}

#[target_feature(enable = "neon")]
pub fn partition_by_sides(items: &mut [u32], spare: &mut [u32], sides: &[u8]) -> [usize; 2] {
    Progress::new(items, spare).by_bytes(sides, |progress, go_right| {
        take_eight(progress, [vdupq_n_u32(0); 2], go_right);
    })
}
