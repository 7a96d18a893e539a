//! The kernels for x86-64 with AVX-512: a binary search in which a permutation looks up a level of
//! the tree for a whole vector of values.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{Rising, in_groups};

/// Vectors searched side by side, so that they overlap their waits.
const VECTORS: usize = 4;

/// The levels of a search tree for so many thresholds.
pub fn depth_for(count: usize) -> u32 {
    usize::BITS - count.leading_zeros()
}

/// The search tree, with room to read two vectors from the start of any level.
pub fn tree_of<T: Copy>(rising: &[T], padding: T) -> Box<[T]> {
    let depth = depth_for(rising.len());
    let mut tree = vec![padding; (1 << depth) + 32];
    for (rank, &threshold) in (1usize..).zip(rising) {
        tree[((1 << depth) + rank) >> (rank.trailing_zeros() + 1)] = threshold;
    }
    tree.into()
}

macro_rules! kernel {
    ($name:ident, $float:ty, $tree:ident, $lanes:literal, $floats:ty, $splat:ident, $add:ident,
     $mask_add:ident, $at_least:ident, $permute:ident, $blend:ident, $compare:ident, $to_bytes:ident) => {
        with_avx512! {
            pub fn $name(rising: &Rising, values: &[$float], missing: u8, codes: &mut [u8]) {
                let (tree, depth) = (&rising.$tree[..], rising.depth);
                let pair_at = |start: usize| -> [$floats; 2] {
                    cast(*tree[start..].first_chunk::<{ 2 * $lanes }>().expect("the tree is padded"))
                };
                in_groups(values, codes, |group: &[$float; VECTORS * $lanes]| {
                    let values: [$floats; VECTORS] = cast(*group);
                    // Each value's node within its level, and in the end its count.
                    let mut nodes = [$splat(0); VECTORS];
                    for size in (0..depth).map(|level| 1 << level) {
                        let [low, high] = pair_at(size);
                        let mut found = [low; VECTORS];
                        for at in 0..VECTORS {
                            found[at] = $permute(low, nodes[at], high);
                        }
                        for part in 1..size / (2 * $lanes) {
                            let first = part * 2 * $lanes;
                            let [low, high] = pair_at(size + first);
                            for at in 0..VECTORS {
                                let is_here = $at_least(nodes[at], $splat(first as _));
                                found[at] = $blend(is_here, found[at], $permute(low, nodes[at], high));
                            }
                        }
                        for at in 0..VECTORS {
                            let left = $add(nodes[at], nodes[at]);
                            let reaches = $compare::<_CMP_GE_OQ>(values[at], found[at]);
                            nodes[at] = $mask_add(left, reaches, left, $splat(1));
                        }
                    }
                    let mut codes = [0; VECTORS * $lanes];
                    for at in 0..VECTORS {
                        let is_missing = $compare::<_CMP_UNORD_Q>(values[at], values[at]);
                        // A missing value has reached nothing.
                        let counts = $mask_add(nodes[at], is_missing, nodes[at], $splat(missing.into()));
                        let bytes: [u8; 16] = cast($to_bytes(counts));
                        codes[at * $lanes..][..$lanes].copy_from_slice(&bytes[..$lanes]);
                    }
                    codes
                })
            }
        }
    };
}

#[rustfmt::skip]
kernel!(
    count_singles, f32, tree_of_singles, 16, __m512, _mm512_set1_epi32, _mm512_add_epi32,
    _mm512_mask_add_epi32, _mm512_cmpge_epu32_mask, _mm512_permutex2var_ps, _mm512_mask_blend_ps,
    _mm512_cmp_ps_mask, _mm512_cvtepi32_epi8
);

#[rustfmt::skip]
kernel!(
    count_doubles, f64, tree_of_doubles, 8, __m512d, _mm512_set1_epi64, _mm512_add_epi64,
    _mm512_mask_add_epi64, _mm512_cmpge_epu64_mask, _mm512_permutex2var_pd, _mm512_mask_blend_pd,
    _mm512_cmp_pd_mask, _mm512_cvtepi64_epi8
);
