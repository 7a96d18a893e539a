//! The best cut of bins that are in order.

use super::screen::Bound;
use super::totals::Totals;
use super::{ColumnQuery, GradStats, Sides, SplitInfo};
use crate::tree::ROUNDING;

/// A cut whose bound is within this share of the column's highest is scored in the first pass.
const NEAR_HIGHEST: f32 = 0.99;

/// Which of a column's cuts are scored.
#[derive(Clone, Copy)]
pub enum Cuts<'a> {
    All,
    /// One, chosen by this random number, as in extremely randomised trees.
    Drawn(u64),
    /// Those whose bounds are high enough. Each slice has a bound for every `stride` entries: first
    /// with the missing values on the right, and then on the left. None exceeds `highest`.
    Screened {
        bounds: [&'a [Bound]; 2],
        stride: usize,
        highest: Bound,
    },
}

/// Tries the missing values on each side, and then on their own. `scores` is scratch space.
#[inline(always)]
pub fn best_in_order(
    totals: &Totals<impl Fn(usize) -> GradStats>,
    query: ColumnQuery,
    cuts: Cuts,
    scores: &mut Vec<(usize, f64)>,
) -> Option<SplitInfo> {
    let (node, missing) = (query.node, totals.missing());
    // The best score, its cut if it has one, and whether the missing values are on the left.
    let mut best = (query.unsplit, None, false);
    let mut consider = |score: f64, bin: Option<usize>, is_missing_left: bool| {
        if score > best.0 + best.0.abs() * ROUNDING {
            best = (score, bin, is_missing_left);
        }
    };
    for side in 0..1 + usize::from(missing.rows > 0) {
        let extra = if side == 1 { missing } else { GradStats::default() };
        let scan = Scan { totals, query, extra };
        let found = match cuts {
            Cuts::All => scan.best(0..totals.bins, scores),
            Cuts::Drawn(draw) => scan.drawn(draw),
            Cuts::Screened { bounds, stride, highest } => {
                scan.screened(bounds[side], stride, highest, scores)
            }
        };
        found.inspect(|&(bin, score)| consider(score, Some(bin), side == 1));
    }
    if node.rules.can_be_leaf(missing) && node.rules.can_be_leaf(totals.present) {
        let score = |stats| node.rules.score(stats, node.bounds);
        consider(score(totals.present) + score(missing), None, false);
    }
    let (score, bin, is_missing_left) = best;
    if score <= query.unsplit.max(query.bar()) {
        return None;
    }
    let (left, sides, missing_goes_right) = match bin {
        None => (totals.present, Sides::Present, true),
        Some(first) => {
            let (through, right) = (totals.through(first), totals.all - totals.through(first));
            // Of the cuts among bins that are empty here, the middle one suits new rows best.
            let [end] = totals.leading(|_, sum| sum.rows <= through.rows);
            let goes_right = match (missing.rows > 0, node.is_weighted) {
                (true, _) => !is_missing_left,
                (false, true) => through.hessian < right.hessian,
                (false, false) => through.rows < right.rows,
            };
            let left = if is_missing_left { through + missing } else { through };
            (left, Sides::UpTo((first + end - 1) / 2), goes_right)
        }
    };
    let (column, gain) = (query.column, score - query.unsplit);
    Some(SplitInfo { column, gain, penalised_gain: gain, left, sides, missing_goes_right })
}

/// The search for the last bin of the left child, which also takes `extra`. Its methods return
/// that bin and the children's score, and may pass over a cut below the query's bar.
struct Scan<'a, F> {
    totals: &'a Totals<F>,
    query: ColumnQuery<'a>,
    extra: GradStats,
}

impl<F: Fn(usize) -> GradStats> Scan<'_, F> {
    #[inline(always)]
    fn screened(
        &self,
        bounds: &[Bound],
        stride: usize,
        highest: Bound,
        scores: &mut Vec<(usize, f64)>,
    ) -> Option<(usize, f64)> {
        let (screen, bar) = (&self.query.node.screen, self.query.bar());
        let mut least =
            (f32::from_bits(highest) * NEAR_HIGHEST).to_bits().max(screen.needed_for(bar));
        // A second pass is needed only if constraints held down the cuts that looked best.
        loop {
            let bins = (0..self.totals.bins).filter(|bin| bounds[bin * stride] >= least);
            let found = self.best(bins, scores);
            let needed = screen.needed_for(found.map_or(bar, |(_, score)| just_below(score)));
            if needed >= least {
                return found;
            }
            least = needed;
        }
    }

    /// The first of the rising `bins` that tie for the highest score.
    #[inline(always)]
    fn best(
        &self,
        bins: impl Iterator<Item = usize>,
        scores: &mut Vec<(usize, f64)>,
    ) -> Option<(usize, f64)> {
        let (mut bar, mut highest, mut rows) = (self.query.bar(), f64::MIN, 0);
        scores.clear();
        for bin in bins {
            let through = self.totals.through(bin);
            // An empty bin repeats the cut before it.
            if std::mem::replace(&mut rows, through.rows) != through.rows
                && through.rows < self.totals.present.rows
                && let Some(score) = self.score(through, bar)
            {
                scores.push((bin, score));
                (highest, bar) = (highest.max(score), bar.max(just_below(score)));
            }
        }
        let enough = highest - highest.abs() * ROUNDING;
        scores.iter().find(|cut| cut.1 >= enough).map(|&(bin, _)| (bin, highest))
    }

    /// Draws among the cuts that leave both children large enough.
    #[inline(always)]
    fn drawn(&self, draw: u64) -> Option<(usize, f64)> {
        let (rules, extra, rest) =
            (self.query.node.rules, self.extra, self.totals.all - self.extra);
        // Each test is passed by a sum that has at most these rows or this hessian, or both.
        let (too_few, too_light) =
            ((rules.min_rows - extra.rows).max(1) - 1, rules.min_hessian - extra.hessian - 1);
        let most_rows = (rest.rows - rules.min_rows).min(self.totals.present.rows - 1);
        let most_hessian = rest.hessian - rules.min_hessian;
        let [start, end] = self.totals.leading(
            #[inline(always)]
            |test, sum| match test {
                0 => (sum.rows <= too_few) | (sum.hessian <= too_light),
                _ => (sum.rows <= most_rows) & (sum.hessian <= most_hessian),
            },
        );
        let count = end.checked_sub(start).filter(|&count| count > 0)?;
        let bin = start + (((draw >> 32) * count as u64) >> 32) as usize;
        self.score(self.totals.through(bin), self.query.bar()).map(|score| (bin, score))
    }

    /// `None` if the cut after these bins is not allowed, or does not exceed `bar`.
    #[inline(always)]
    fn score(&self, through: GradStats, bar: f64) -> Option<f64> {
        let (rules, bounds) = (self.query.node.rules, self.query.node.bounds);
        let (left, right) = (through + self.extra, self.totals.all - through - self.extra);
        let [top, bottom] = score_terms(left, right, rules.l2);
        // Constraints can only lower a score, so most cuts end here, without a division.
        if !(top > bar * bottom && rules.can_be_leaf(left) && rules.can_be_leaf(right)) {
            return None;
        }
        let free = (rules.free_value(left), rules.free_value(right));
        let held = (free.0.clamp(bounds.0, bounds.1), free.1.clamp(bounds.0, bounds.1));
        let score = match held == free {
            true => top / bottom,
            false => rules.score(left, bounds) + rules.score(right, bounds),
        };
        (f64::from(self.query.direction) * (held.1 - held.0) >= 0.0 && score > bar).then_some(score)
    }
}

/// The numerator and the denominator of G² / (H + λ), summed over both children.
#[inline(always)]
pub fn score_terms(left: GradStats, right: GradStats, l2: f64) -> [f64; 2] {
    let (left_hessian, right_hessian) = (left.hessian as f64 + l2, right.hessian as f64 + l2);
    let (left, right) = (left.gradient as f64, right.gradient as f64);
    [left * left * right_hessian + right * right * left_hessian, left_hessian * right_hessian]
}

/// Below every score that could tie with this one.
#[inline(always)]
pub fn just_below(score: f64) -> f64 {
    score - score.abs() * 8.0 * ROUNDING
}
