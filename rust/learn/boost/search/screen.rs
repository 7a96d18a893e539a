//! Upper bounds on the scores of all of a panel's cuts at once.
//!
//! A cell of running totals and the node's total decide a cut's score, whichever column it is in.
//! So one flat loop in single precision bounds them all, and only the few cuts whose bounds come
//! near the best are scored exactly. The bounds decide how long that takes, never which cut wins.
//!
//! Let the left child have the gradient g, and the share s of H, the sum of both children's
//! penalised hessians. With G for the node's gradient, the children's score is
//! (G² + (g − s G)² / (s (1 − s))) / H, and a cell's *bound* exceeds the second term.

use super::{CellFormat, GradStats, PackedGradHess, Regularisation};
use crate::simd::histogram::{CutBounder, bound_cuts};
use crate::simd::math::power_of_two;

/// The bits of a sum that are read.
const WINDOW_BITS: u32 = 30;
/// More than the relative error of the single-precision steps, and of the exact score.
const SINGLE_ERROR: f64 = 1e-6;
const DOUBLE_ERROR: f64 = 1e-9;

/// A bound's bits, which sort as positive floats do. Zero marks a cut that is not allowed.
pub type Bound = u32;

#[derive(Clone, Copy)]
pub struct Screen {
    bounder: CutBounder,
    /// From a score to the bound that it needs: a factor, and G² to take away.
    per_score: f64,
    squared_gradient: f64,
}

impl Screen {
    /// For a node that can be split. No row's gradient has more than `gradient_bits`.
    pub fn new(stats: GradStats, rules: Regularisation, gradient_bits: u32) -> Self {
        let bits = |sum: i64| i64::BITS - sum.leading_zeros();
        let gradient_shift = (bits(stats.rows) + gradient_bits).saturating_sub(WINDOW_BITS);
        let hessian_shift = bits(stats.hessian).saturating_sub(WINDOW_BITS);
        let unit = power_of_two(-(gradient_shift as i32));
        let (gradient, whole) =
            (stats.gradient as f64 * unit, stats.hessian as f64 + 2.0 * rules.l2);
        let range = |least: i64, most: i64| [least as u32, (most - least) as u32];
        let (min_rows, min_hessian) = (rules.min_rows.max(1), rules.min_hessian);
        let bounder = CutBounder {
            gradient_shift,
            hessian_shift,
            gradient: gradient as f32,
            hessian: (stats.hessian >> hessian_shift) as i32,
            slack: (2.0 + gradient.abs() * SINGLE_ERROR) as f32,
            per_hessian: (power_of_two(hessian_shift as i32) / whole) as f32,
            penalty_share: (rules.l2 / whole) as f32,
            allowed_rows: range(min_rows, stats.rows - min_rows),
            allowed_hessians: range(
                min_hessian >> hessian_shift,
                (stats.hessian - min_hessian) >> hessian_shift,
            ),
        };
        Screen { bounder, per_score: whole * unit * unit, squared_gradient: gradient * gradient }
    }

    /// No cut with a lower bound than this reaches `score`.
    #[inline(always)]
    pub fn needed_for(&self, score: f64) -> Bound {
        let term = score * self.per_score - self.squared_gradient * (1.0 + DOUBLE_ERROR);
        ((term * (1.0 - 4.0 * SINGLE_ERROR)) as f32).max(f32::MIN_POSITIVE).to_bits()
    }

    /// Writes the bound of each of a panel's `cells`, and returns the highest.
    pub fn bound(
        &self,
        cells: &[PackedGradHess],
        format: CellFormat,
        bounds: &mut [Bound],
    ) -> Bound {
        if !format.is_wide {
            return bound_cuts(
                &self.bounder,
                bytemuck::cast_slice(cells),
                format.count_bits,
                bounds,
            );
        }
        let mut highest = 0;
        for (cell, bound) in bounds.iter_mut().enumerate() {
            let GradStats { gradient, hessian, rows } = format.read(cells, cell);
            *bound = self.bounder.bound(gradient, hessian as u64, rows as u32);
            highest = highest.max(*bound);
        }
        highest
    }
}
