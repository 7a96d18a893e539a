//! The kernels for x86-64 with AVX2.

use std::arch::x86_64::*;

use bytemuck::{cast, cast_ref};

pub use super::portable::add_values;
use super::{BLOCK_ROWS, LevelSet, NodeTest, Plane, Question};

type Vectors = [__m256i; BLOCK_ROWS / 32];

#[target_feature(enable = "avx2")]
pub fn find_leaves<const ROWS: usize>(
    tests: &[NodeTest],
    planes: &[Plane],
    sets: &[LevelSet],
    leaves: &mut Plane,
) {
    let mut marks: Vectors = [_mm256_setzero_si256(); BLOCK_ROWS / 32];
    for test in tests {
        let codes: &Vectors = cast_ref(&planes[test.plane as usize]);
        let (from, to) = (_mm256_set1_epi8(test.from as i8), _mm256_set1_epi8(test.to as i8));
        let advanced = |mark, right| {
            _mm256_blendv_epi8(mark, to, _mm256_and_si256(_mm256_cmpeq_epi8(mark, from), right))
        };
        match test.question {
            Question::Above(limit) => {
                let limit = _mm256_set1_epi8(limit);
                for (mark, &code) in marks[..ROWS / 32].iter_mut().zip(codes) {
                    *mark = advanced(*mark, _mm256_cmpgt_epi8(code, limit));
                }
            }
            Question::In(set) => {
                let [low, high]: [__m128i; 2] = cast(sets[set as usize].0);
                let (low, high) =
                    (_mm256_broadcastsi128_si256(low), _mm256_broadcastsi128_si256(high));
                let bits: &Vectors = cast_ref(&planes[test.plane as usize + 1]);
                for ((mark, &position), &bit) in marks[..ROWS / 32].iter_mut().zip(codes).zip(bits)
                {
                    // A shuffle gives zero where the top bit is set, so one half answers.
                    let other_half = _mm256_xor_si256(position, _mm256_set1_epi8(i8::MIN));
                    let byte = _mm256_or_si256(
                        _mm256_shuffle_epi8(low, position),
                        _mm256_shuffle_epi8(high, other_half),
                    );
                    *mark = advanced(*mark, _mm256_cmpeq_epi8(_mm256_and_si256(byte, bit), bit));
                }
            }
        }
    }
    *leaves = cast(marks);
}
