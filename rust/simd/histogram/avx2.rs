//! The kernels for x86-64 with AVX2.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{Cell, CutBounder, Line, accumulate_with, sum_with};

#[inline]
#[target_feature(enable = "avx2")]
fn add(a: [__m256i; 2], b: [__m256i; 2]) -> [__m256i; 2] {
    [_mm256_add_epi64(a[0], b[0]), _mm256_add_epi64(a[1], b[1])]
}

#[inline]
#[target_feature(enable = "avx2")]
pub fn sum_lines(lines: &[Line]) -> Line {
    sum_with(lines, |a, b| add(a, b))
}

#[inline]
#[target_feature(enable = "avx2")]
pub fn accumulate_lines(lines: &mut [Line]) {
    accumulate_with(lines, |a, b| add(a, b))
}

#[target_feature(enable = "avx2")]
pub fn bound_cuts(
    bounder: &CutBounder,
    cells: &[Cell],
    count_bits: u32,
    bounds: &mut [u32],
) -> u32 {
    let (bounder, whole, float) =
        (*bounder, |x: u32| _mm256_set1_epi32(x as i32), |x| _mm256_set1_ps(x));
    let shifts = [bounder.gradient_shift, count_bits + bounder.hessian_shift].map(u64::from);
    let shifts: __m256i = cast([shifts; 2]);
    // These shuffles stay within each half of a vector, so the even cells come before the odd.
    let evens = |a: __m256i, b: __m256i| -> __m256i {
        cast(_mm256_shuffle_ps::<0b1000_1000>(cast(a), cast(b)))
    };
    let odds = |a: __m256i, b: __m256i| -> __m256i {
        cast(_mm256_shuffle_ps::<0b1101_1101>(cast(a), cast(b)))
    };
    let order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    let within = |values, [least, more]: [u32; 2]| {
        let above = _mm256_sub_epi32(values, whole(least));
        _mm256_cmpeq_epi32(_mm256_min_epu32(above, whole(more)), above)
    };
    let share = |hessians| {
        let scaled = _mm256_mul_ps(_mm256_cvtepi32_ps(hessians), float(bounder.per_hessian));
        _mm256_add_ps(scaled, float(bounder.penalty_share))
    };
    let mut highest = whole(0);
    for (bounds, &cells) in bounds.as_chunks_mut::<8>().0.iter_mut().zip(cells.as_chunks::<8>().0) {
        let [a, b, c, d]: [__m256i; 4] = cast(cells);
        let rows = _mm256_and_si256(odds(evens(a, b), evens(c, d)), whole((1 << count_bits) - 1));
        let window = |cells| _mm256_srlv_epi64(cells, shifts);
        let (low, high) = (evens(window(a), window(b)), evens(window(c), window(d)));
        let (gradients, hessians) = (_mm256_cvtepi32_ps(evens(low, high)), odds(low, high));
        let allowed = _mm256_and_si256(
            within(rows, bounder.allowed_rows),
            within(hessians, bounder.allowed_hessians),
        );
        let rest = _mm256_sub_epi32(whole((bounder.hessian - 1) as u32), hessians);
        let (left, right) = (share(hessians), share(_mm256_max_epi32(rest, whole(0))));
        let excess = _mm256_sub_ps(gradients, _mm256_mul_ps(left, float(bounder.gradient)));
        let excess = _mm256_add_ps(_mm256_andnot_ps(float(-0.0), excess), float(bounder.slack));
        let found = _mm256_div_ps(_mm256_mul_ps(excess, excess), _mm256_mul_ps(left, right));
        let found = _mm256_and_si256(cast(found), allowed);
        *bounds = cast(_mm256_permutevar8x32_epi32(found, order));
        highest = _mm256_max_epu32(highest, found);
    }
    cast::<_, [u32; 8]>(highest).into_iter().fold(0, u32::max)
}
