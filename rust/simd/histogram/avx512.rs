//! The kernels for x86-64 with AVX-512.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{Cell, CutBounder, Line, accumulate_with, sum_with};

with_avx512! {
    #[inline]
    pub fn sum_lines(lines: &[Line]) -> Line {
        sum_with(lines, |a, b| _mm512_add_epi64(a, b))
    }

    #[inline]
    pub fn accumulate_lines(lines: &mut [Line]) {
        accumulate_with(lines, |a, b| _mm512_add_epi64(a, b))
    }

    pub fn bound_cuts(bounder: &CutBounder, cells: &[Cell], count_bits: u32, bounds: &mut [u32]) -> u32 {
        let (bounder, whole, float) = (*bounder, |x: u32| _mm512_set1_epi32(x as i32), |x| _mm512_set1_ps(x));
        let shifts = [bounder.gradient_shift, count_bits + bounder.hessian_shift].map(u64::from);
        let shifts: __m512i = cast([shifts; 4]);
        // From two vectors of cells: the low halves of their first words, and of their second.
        let order = _mm512_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28, 2, 6, 10, 14, 18, 22, 26, 30);
        let halves = |a, b| _mm512_permutex2var_epi32(a, order, b);
        let firsts = |low, high| _mm512_shuffle_i64x2::<0b0100_0100>(low, high);
        let seconds = |low, high| _mm512_shuffle_i64x2::<0b1110_1110>(low, high);
        let within = |values, [least, more]: [u32; 2]| {
            _mm512_cmple_epu32_mask(_mm512_sub_epi32(values, whole(least)), whole(more))
        };
        let share = |hessians| {
            let scaled = _mm512_mul_ps(_mm512_cvtepi32_ps(hessians), float(bounder.per_hessian));
            _mm512_add_ps(scaled, float(bounder.penalty_share))
        };
        let mut highest = whole(0);
        for (bounds, &cells) in bounds.as_chunks_mut::<16>().0.iter_mut().zip(cells.as_chunks::<16>().0) {
            let [a, b, c, d]: [__m512i; 4] = cast(cells);
            let rows = _mm512_and_si512(seconds(halves(a, b), halves(c, d)), whole((1 << count_bits) - 1));
            let window = |cells| _mm512_srlv_epi64(cells, shifts);
            let (low, high) = (halves(window(a), window(b)), halves(window(c), window(d)));
            let (gradients, hessians) = (_mm512_cvtepi32_ps(firsts(low, high)), seconds(low, high));
            let allowed = within(rows, bounder.allowed_rows) & within(hessians, bounder.allowed_hessians);
            let rest = _mm512_sub_epi32(whole((bounder.hessian - 1) as u32), hessians);
            let (left, right) = (share(hessians), share(_mm512_max_epi32(rest, whole(0))));
            let excess = _mm512_sub_ps(gradients, _mm512_mul_ps(left, float(bounder.gradient)));
            let excess = _mm512_add_ps(_mm512_abs_ps(excess), float(bounder.slack));
            let found = _mm512_maskz_div_ps(allowed, _mm512_mul_ps(excess, excess), _mm512_mul_ps(left, right));
            (*bounds, highest) = (cast(found), _mm512_max_epu32(highest, cast(found)));
        }
        _mm512_reduce_max_epu32(highest)
    }
}
