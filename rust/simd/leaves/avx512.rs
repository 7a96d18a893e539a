//! The kernels for x86-64 with AVX-512.

use std::arch::x86_64::*;

use bytemuck::{cast, cast_ref};

use super::{BLOCK_ROWS, LeafValues, LevelSet, NodeTest, Plane, Question, portable};

type Vectors = [__m512i; BLOCK_ROWS / 64];

/// The values of a tree with no more leaves fit four vectors.
const MAX_PERMUTED_LEAVES: usize = 32;

with_avx512! {
    /// The trees take turns, so that they overlap their waits.
    pub fn find_leaves<const ROWS: usize, const TREES: usize>(
        trees: [&[NodeTest]; TREES],
        planes: &[Plane],
        sets: &[LevelSet],
        leaves: &mut [Plane; TREES],
    ) {
        let mut marks = [[_mm512_setzero_si512(); BLOCK_ROWS / 64]; TREES];
        for index in 0..trees.iter().map(|tests| tests.len()).max().unwrap_or(0) {
            for tree in 0..TREES {
                if let Some(test) = trees[tree].get(index) {
                    advance(&mut marks[tree][..ROWS / 64], test, planes, sets);
                }
            }
        }
        *leaves = marks.map(cast);
    }

    #[inline]
    fn advance(marks: &mut [__m512i], test: &NodeTest, planes: &[Plane], sets: &[LevelSet]) {
        let codes: &Vectors = cast_ref(&planes[test.plane as usize]);
        let (from, to) = (_mm512_set1_epi8(test.from as i8), _mm512_set1_epi8(test.to as i8));
        let advanced = |mark, right| {
            _mm512_mask_mov_epi8(mark, _mm512_mask_cmpeq_epi8_mask(right, mark, from), to)
        };
        match test.question {
            Question::Above(limit) => {
                for (mark, &code) in marks.iter_mut().zip(codes) {
                    *mark = advanced(*mark, _mm512_cmpgt_epi8_mask(code, _mm512_set1_epi8(limit)));
                }
            }
            Question::In(set) => {
                let [low, high]: [__m128i; 2] = cast(sets[set as usize].0);
                let (low, high) = (_mm512_broadcast_i32x4(low), _mm512_broadcast_i32x4(high));
                let bits: &Vectors = cast_ref(&planes[test.plane as usize + 1]);
                for ((mark, &position), &bit) in marks.iter_mut().zip(codes).zip(bits) {
                    // A shuffle gives zero where the top bit is set, so one half answers.
                    let other_half = _mm512_xor_si512(position, _mm512_set1_epi8(i8::MIN));
                    let byte = _mm512_or_si512(
                        _mm512_shuffle_epi8(low, position),
                        _mm512_shuffle_epi8(high, other_half),
                    );
                    *mark = advanced(*mark, _mm512_test_epi8_mask(byte, bit));
                }
            }
        }
    }

    pub fn add_values<const ROWS: usize, const TREES: usize>(
        trees: &[LeafValues; TREES],
        leaves: &[Plane; TREES],
        sums: &mut [f64; BLOCK_ROWS],
    ) {
        if trees.iter().any(|tree| tree.count > MAX_PERMUTED_LEAVES) {
            return portable::add_values::<ROWS, TREES>(trees, leaves, sums);
        }
        let mut tables = [[_mm512_setzero_pd(); 4]; TREES];
        for (table, tree) in tables.iter_mut().zip(trees) {
            *table = cast(*tree.values.first_chunk::<MAX_PERMUTED_LEAVES>().expect("there are more"));
        }
        for (eight, sums) in sums[..ROWS].as_chunks_mut::<8>().0.iter_mut().enumerate() {
            let mut sum: __m512d = cast(*sums);
            for (&[a, b, c, d], leaves) in tables.iter().zip(leaves) {
                let bytes = i64::from_le_bytes(leaves.0.as_chunks().0[eight]);
                let leaves = _mm512_cvtepu8_epi64(_mm_cvtsi64_si128(bytes));
                let (low, high) = (_mm512_permutex2var_pd(a, leaves, b), _mm512_permutex2var_pd(c, leaves, d));
                let is_high = _mm512_test_epi64_mask(leaves, _mm512_set1_epi64(16));
                sum = _mm512_add_pd(sum, _mm512_mask_blend_pd(is_high, low, high));
            }
            *sums = cast(sum);
        }
    }
}
