//! The best cut of bins that are in order.

use super::cumulative::Cumulative;
use super::{Bounds, GradStats, Regularisation};
use crate::simd::math::{extent, float};
use crate::simd::vectorised;
use crate::tree::ROUNDING;

/// The search for the last bin of the left child, which also takes `extra`.
pub struct Scan<'a> {
    pub rules: Regularisation,
    pub bounds: Bounds,
    /// 1 if the answer may only rise with the column, -1 if it may only fall, and else 0.
    pub direction: i8,
    pub totals: &'a Cumulative,
    pub extra: GradStats,
}

impl Scan<'_> {
    /// Whether any cut could score above `bar`. Most columns end here, without a division.
    #[inline(always)]
    pub fn may_exceed(&self, bar: f64) -> bool {
        let ([gradients, hessians, rows], extra, l2) =
            (self.totals.present(), self.extra, self.rules.l2);
        let (rest, bar) = (self.totals.all() - extra, bar - bar.abs() * 4.0 * ROUNDING);
        let (min_rows, max_rows) =
            (self.rules.min_rows - extra.rows, rest.rows - self.rules.min_rows);
        let mut any = false;
        for ((&gradient, &hessian), &rows) in gradients.iter().zip(hessians).zip(rows) {
            let [top, bottom] = score_terms(gradient, hessian, extra, rest, l2);
            any |= (top > bar * bottom) & (rows >= min_rows) & (rows <= max_rows);
        }
        any
    }

    /// The best score of two children, and its bin. With a `draw`, only that one bin is tried.
    pub fn best(&self, draw: Option<u64>, scores: &mut Vec<f64>) -> Option<(f64, usize)> {
        let ([gradients, hessians, rows], rules, extra) =
            (self.totals.present(), self.rules, self.extra);
        let rest = self.totals.all() - extra;
        let max_rows = (rest.rows - rules.min_rows).min(rows.last()? - 1);
        let mut start = (rows.partition_point(|&sum| sum < (rules.min_rows - extra.rows).max(1)))
            .max(hessians.partition_point(|&sum| sum < rules.min_hessian - extra.hessian));
        let mut end = (rows.partition_point(|&sum| sum <= max_rows))
            .min(hessians.partition_point(|&sum| sum <= rest.hessian - rules.min_hessian));
        if start >= end {
            return None;
        }
        if let Some(draw) = draw {
            start += (((draw >> 32) * (end - start) as u64) >> 32) as usize;
            end = start + 1;
        }
        scores.resize(end - start, 0.0);

        // Constraints can only lower a score, so a free winner that keeps them wins outright.
        let (score, index) = vectorised(
            #[inline(always)]
            || {
                let sums = gradients[start..end].iter().zip(&hessians[start..end]);
                for (score, (&gradient, &hessian)) in scores.iter_mut().zip(sums) {
                    let [top, bottom] = score_terms(gradient, hessian, extra, rest, rules.l2);
                    *score = top / bottom;
                }
                first_best(scores)
            },
        )?;
        let children = |bin| [self.totals.through(bin) + extra, rest - self.totals.through(bin)];
        let keeps_direction =
            |[left, right]: [f64; 2]| f64::from(self.direction) * (right - left) >= 0.0;
        let values = children(start + index).map(|stats| rules.free_value(stats));
        if keeps_direction(values)
            && values.iter().all(|v| (self.bounds.0..=self.bounds.1).contains(v))
        {
            return Some((score, start + index));
        }
        for (score, children) in scores.iter_mut().zip((start..end).map(children)) {
            let is_allowed = keeps_direction(children.map(|stats| rules.value(stats, self.bounds)));
            let [left, right] = children.map(|stats| rules.score(stats, self.bounds));
            *score = if is_allowed { left + right } else { f64::MIN };
        }
        first_best(scores).map(|(score, index)| (score, start + index))
    }
}

/// The numerator and the denominator of G² / (H + λ), summed over both children.
#[inline(always)]
pub fn score_terms(
    gradient: i64,
    hessian: i64,
    extra: GradStats,
    rest: GradStats,
    l2: f64,
) -> [f64; 2] {
    let (left, right) = (float(gradient + extra.gradient), float(rest.gradient - gradient));
    let left_hessian = float(hessian + extra.hessian) + l2;
    let right_hessian = float(rest.hessian - hessian) + l2;
    [left * left * right_hessian + right * right * left_hessian, left_hessian * right_hessian]
}

/// The first of the scores that tie for the highest.
#[inline(always)]
fn first_best(scores: &[f64]) -> Option<(f64, usize)> {
    let highest = extent(scores).1;
    let enough = highest - highest.abs() * ROUNDING;
    scores.iter().position(|&score| score >= enough).map(|index| (highest, index))
}
