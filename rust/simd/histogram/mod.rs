//! Boosting's passes over a histogram: running totals, and a bound on the score of every cut.
//!
//! A cell is two integers: a sum of gradients, and a sum of hessians above a count of rows.

// On ARM the portable kernels stand in for NEON's, and need no `unsafe`.
#![cfg_attr(target_arch = "aarch64", allow(unused_unsafe))]

pub type Cell = [i64; 2];
/// Four cells, which fill a cache line.
pub type Line = [i64; 8];

/// [`bound_cuts`] takes a multiple of this many cells.
pub const CHUNK_CELLS: usize = 16;

/// What it takes to bound the cuts of one node. Sums are read through windows of 32 bits, and the
/// floats are in the units of those windows.
#[derive(Clone, Copy)]
pub struct CutBounder {
    /// The bits below each window. The gradient's are at most 32.
    pub gradient_shift: u32,
    pub hessian_shift: u32,
    /// Those of the node.
    pub gradient: f32,
    pub hessian: i32,
    /// Added to a cut's excess gradient, to make up for all rounding.
    pub slack: f32,
    /// A child's share of the node is its hessian times `per_hessian`, plus `penalty_share`.
    pub per_hessian: f32,
    pub penalty_share: f32,
    /// Each is the least that the left child may have, and how much more it may.
    pub allowed_rows: [u32; 2],
    pub allowed_hessians: [u32; 2],
}

impl CutBounder {
    /// The bits of (|g − s G| + slack)² / (s (1 − s)), for a left child with the gradient g and the
    /// share s, or zero if the cut is not allowed. Shares are rounded down.
    #[inline(always)]
    pub fn bound(&self, gradient: i64, hessian: u64, rows: u32) -> u32 {
        let gradient = (gradient as u64 >> self.gradient_shift) as i32 as f32;
        let hessian = (hessian >> self.hessian_shift) as i32;
        let within = |value: u32, [least, more]: [u32; 2]| value.wrapping_sub(least) <= more;
        let is_allowed =
            within(rows, self.allowed_rows) & within(hessian as u32, self.allowed_hessians);
        let share = |hessian: i32| hessian as f32 * self.per_hessian + self.penalty_share;
        let (left, right) =
            (share(hessian), share((self.hessian - 1).wrapping_sub(hessian).max(0)));
        let excess = (gradient - left * self.gradient).abs() + self.slack;
        if is_allowed { (excess * excess / (left * right)).to_bits() } else { 0 }
    }
}

/// Writes the [`CutBounder::bound`] of each cell, taken as a left child, and returns the highest.
#[inline]
pub fn bound_cuts(
    bounder: &CutBounder,
    cells: &[Cell],
    count_bits: u32,
    bounds: &mut [u32],
) -> u32 {
    assert!(cells.len() == bounds.len() && cells.len().is_multiple_of(CHUNK_CELLS));
    dispatch!(avx512, bound_cuts(bounder, cells, count_bits, bounds))
}

#[inline(always)]
pub fn sum_lines(lines: &[Line]) -> Line {
    dispatch!(avx512, sum_lines(lines))
}

/// Replaces each line by the sum of it and all before it.
#[inline(always)]
pub fn accumulate_lines(lines: &mut [Line]) {
    dispatch!(avx512, accumulate_lines(lines))
}

/// [`sum_lines`], in a vector type `V`. Lines are taken in pairs, which halves the chain of sums.
#[inline(always)]
fn sum_with<V: bytemuck::Pod>(lines: &[Line], add: impl Fn(V, V) -> V) -> Line {
    let (pairs, rest) = lines.as_chunks();
    let mut sum = rest.first().map_or(V::zeroed(), |&line| bytemuck::cast(line));
    for &[first, second] in pairs {
        sum = add(sum, add(bytemuck::cast(first), bytemuck::cast(second)));
    }
    bytemuck::cast(sum)
}

/// [`accumulate_lines`], in a vector type `V`.
#[inline(always)]
fn accumulate_with<V: bytemuck::Pod>(lines: &mut [Line], add: impl Fn(V, V) -> V) {
    let mut sum = V::zeroed();
    for line in lines {
        sum = add(sum, bytemuck::cast(*line));
        *line = bytemuck::cast(sum);
    }
}

mod portable {
    use super::{Cell, CutBounder, Line, accumulate_with, sum_with};

    #[inline(always)]
    fn add(a: Line, b: Line) -> Line {
        std::array::from_fn(|word| a[word].wrapping_add(b[word]))
    }

    pub fn sum_lines(lines: &[Line]) -> Line {
        sum_with(lines, add)
    }

    pub fn accumulate_lines(lines: &mut [Line]) {
        accumulate_with(lines, add)
    }

    pub fn bound_cuts(
        bounder: &CutBounder,
        cells: &[Cell],
        count_bits: u32,
        bounds: &mut [u32],
    ) -> u32 {
        let (mask, mut highest) = ((1 << count_bits) - 1, 0);
        for (bound, &[gradient, rest]) in bounds.iter_mut().zip(cells) {
            *bound = bounder.bound(gradient, rest as u64 >> count_bits, rest as u32 & mask);
            highest = highest.max(*bound);
        }
        highest
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "aarch64")]
use portable as neon;

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::support::random::stream;

    #[test]
    fn lines_add_up() {
        let mut random = stream(0, 0);
        for count in [1, 2, 3, 256] {
            let lines: Vec<Line> = (0..count).map(|_| random.random()).collect();
            let through = |end: usize| -> Line {
                std::array::from_fn(|word| {
                    lines[..end].iter().fold(0i64, |sum, line| sum.wrapping_add(line[word]))
                })
            };
            let (mut best, mut narrow) = (lines.clone(), lines.clone());
            accumulate_lines(&mut best);
            dispatch!(accumulate_lines(&mut narrow));
            assert!(best == narrow && best.iter().copied().eq((1..=count).map(through)));
            assert_eq!([sum_lines(&lines), dispatch!(sum_lines(&lines))], [through(count); 2]);
        }
    }

    #[test]
    fn every_kernel_gives_the_same_bounds() {
        let mut random = stream(1, 0);
        let bounder = CutBounder {
            gradient_shift: 25,
            hessian_shift: 20,
            gradient: -3e7,
            hessian: 1 << 30,
            slack: 32.0,
            per_hessian: 0.8 / (1 << 30) as f32,
            penalty_share: 0.1,
            allowed_rows: [100, 800],
            allowed_hessians: [1 << 27, 3 << 28],
        };
        let cells: Vec<Cell> = (0..320)
            .map(|_| [random.random::<i64>() >> 9, random.random_range(0..1 << 60)])
            .collect();
        let [mut best, mut narrow, mut plain] = [[0; 320]; 3];
        let highest = portable::bound_cuts(&bounder, &cells, 10, &mut plain);
        assert_eq!(bound_cuts(&bounder, &cells, 10, &mut best), highest);
        assert_eq!(dispatch!(bound_cuts(&bounder, &cells, 10, &mut narrow)), highest);
        assert!(best == plain && narrow == plain && plain.contains(&0) && highest > 0);
    }
}
