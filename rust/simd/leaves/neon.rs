//! The kernel for ARM with NEON, where a block's marks fill half of the registers.

use std::arch::aarch64::*;

use bytemuck::{cast, cast_ref};

pub use super::portable::add_values;
use super::{BLOCK_ROWS, LevelSet, NodeTest, Plane, Question};

type Vectors = [uint8x16_t; BLOCK_ROWS / 16];

#[target_feature(enable = "neon")]
pub fn find_leaves<const ROWS: usize>(
    tests: &[NodeTest],
    planes: &[Plane],
    sets: &[LevelSet],
    leaves: &mut Plane,
) {
    let mut marks: Vectors = [vdupq_n_u8(0); BLOCK_ROWS / 16];
    for test in tests {
        let codes: &Vectors = cast_ref(&planes[test.plane as usize]);
        let (from, to) = (vdupq_n_u8(test.from), vdupq_n_u8(test.to));
        let advanced = |mark, right| vbslq_u8(vandq_u8(vceqq_u8(mark, from), right), to, mark);
        match test.question {
            Question::Above(limit) => {
                let limit = vdupq_n_s8(limit);
                for (mark, &code) in marks[..ROWS / 16].iter_mut().zip(codes) {
                    *mark = advanced(*mark, vcgtq_s8(vreinterpretq_s8_u8(code), limit));
                }
            }
            Question::In(set) => {
                let set: uint8x16x2_t = cast(sets[set as usize].0);
                let bits: &Vectors = cast_ref(&planes[test.plane as usize + 1]);
                for ((mark, &position), &bit) in marks[..ROWS / 16].iter_mut().zip(codes).zip(bits)
                {
                    // The top bit moves down beside the low four, to index all 32 bytes.
                    let byte =
                        vqtbl2q_u8(set, vsliq_n_u8::<4>(position, vshrq_n_u8::<7>(position)));
                    *mark = advanced(*mark, vceqq_u8(vandq_u8(byte, bit), bit));
                }
            }
        }
    }
    *leaves = cast(marks);
}
