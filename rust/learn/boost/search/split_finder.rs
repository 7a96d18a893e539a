//! Finds the best split of one column from its histogram.

use super::cumulative::Cumulative;
use super::threshold::{Scan, score_terms};
use super::{CellLayout, GradStats, NodeQuery, PackedGradHess, Sides, SplitInfo};
use crate::data::bins::{Bins, Scheme};
use crate::support::random::hash;
use crate::tree::ROUNDING;

/// Levels are ordered as if each had this many more rows at the node's mean.
const PRIOR_ROWS: f64 = 10.0;

#[derive(Default)]
pub struct SplitFinder {
    totals: Cumulative,
    /// Running totals over the two sides of a factor's division, and its missing values.
    groups: Cumulative,
    order: Vec<(f64, usize)>,
    scores: Vec<f64>,
}

/// One column at one node.
#[derive(Clone, Copy)]
pub struct ColumnQuery<'a> {
    pub node: &'a NodeQuery,
    pub column: usize,
    pub bins: &'a Bins,
    /// See [`Scan::direction`].
    pub direction: i8,
    /// The merit that another column has reached.
    pub to_beat: f64,
}

impl SplitFinder {
    /// May pass over a split that does not beat the query's mark.
    #[inline(always)]
    pub fn best(
        &mut self,
        cells: &[PackedGradHess],
        layout: CellLayout,
        query: ColumnQuery,
    ) -> Option<SplitInfo> {
        let (totals, node) = (&mut self.totals, query.node);
        totals.load(cells, layout, query.bins.common, node.stats);
        // Missing values that are too few to learn from have no say, and follow the larger side.
        let (mut ignored, mut unsplit) = (GradStats::default(), node.score);
        if !query.bins.learns_missing && totals.bin(totals.missing_bin()).rows > 0 {
            ignored = totals.bin(totals.missing_bin());
            totals.set(totals.missing_bin(), node.stats - ignored);
            unsplit = node.rules.score(totals.all(), node.bounds);
        }
        let mut split = match query.bins.scheme {
            Scheme::Cuts(_) => {
                let draw = node.draws_thresholds.then(|| hash(node.key, query.column as u64));
                if draw.is_none() && !may_exceed(totals, query, unsplit + query.to_beat) {
                    return None;
                }
                best_in_order(totals, query, unsplit, draw, &mut self.scores)?
            }
            Scheme::Levels { .. } => self.best_of_levels(query, unsplit)?,
        };

        if !split.missing_goes_right {
            split.left = split.left + ignored;
        }
        Some(split)
    }

    /// Orders the levels by their shrunken mean gradient, and cuts that order (Fisher 1958).
    fn best_of_levels(&mut self, query: ColumnQuery, unsplit: f64) -> Option<SplitInfo> {
        let SplitFinder { totals, groups, order, scores } = self;
        let (all, rules) = (totals.all(), query.node.rules);
        let mean = all.gradient as f64 / all.hessian as f64;
        let prior = PRIOR_ROWS * all.hessian as f64 / all.rows as f64;
        // No split scores more than giving every level a leaf of its own.
        let mut ceiling = 0.0;
        order.clear();
        for (bin, stats) in (0..=totals.missing_bin()).map(|bin| (bin, totals.bin(bin))) {
            let (gradient, hessian) = (stats.gradient as f64, stats.hessian as f64);
            if stats.rows > 0 {
                ceiling += gradient * gradient / hessian;
                if bin < totals.missing_bin() {
                    order.push(((mean * hessian - gradient) / (hessian + prior), bin));
                }
            }
        }
        if ceiling * (1.0 + 1e-9) <= unsplit + query.to_beat {
            return None;
        }
        order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));

        // Levels that tie stay together, so that their names play no part.
        let tied = order.chunk_by(|a, b| a.0 == b.0);
        let (missing, chance) = (totals.bin(totals.missing_bin()), rules.chance(all));
        let score = |side| rules.score(side, query.node.bounds);
        // The best cut so far: its score less its charge, that charge, and its left side.
        let mut best = (unsplit + query.to_beat, 0.0, (order.len(), all - missing));
        let (mut lefts, mut sum) = (0, GradStats::default());
        for group in tied {
            sum = group.iter().fold(sum, |sum, level| sum + totals.bin(level.1));
            lefts += group.len();
            if lefts == order.len() {
                break;
            }
            for left in [sum, sum + missing].into_iter().take(1 + usize::from(missing.rows > 0)) {
                let [top, bottom] =
                    score_terms(left.gradient, left.hessian, GradStats::default(), all, rules.l2);
                if top > best.0 * bottom && rules.can_be_leaf(left) && rules.can_be_leaf(all - left)
                {
                    let charge =
                        chance.gain([lefts, order.len()], [left.rows as usize, all.rows as usize]);
                    let bar = best.0 + best.0.abs() * ROUNDING + charge;
                    if top > bar * bottom && score(left) + score(all - left) > bar {
                        best = (score(left) + score(all - left) - charge, charge, (lefts, sum));
                    }
                }
            }
        }
        let (_, charge, (lefts, sum)) = best;
        groups.reset(3);
        (0..).zip([sum, all - missing, all]).for_each(|(index, sum)| groups.set(index, sum));
        let split = best_in_order(groups, query, unsplit, None, scores)?;
        let (charge, lefts) =
            if split.sides == Sides::Present { (0.0, order.len()) } else { (charge, lefts) };
        let merit = Some(split.gain - charge).filter(|&merit| merit > 0.0)?;
        let (left, right) = order.split_at(lefts);
        let sides = [left, right].map(|side| side.iter().map(|level| level.1).collect());
        Some(SplitInfo { merit, sides: Sides::Levels(sides), ..split })
    }
}

#[inline(always)]
fn scan<'a>(totals: &'a Cumulative, query: ColumnQuery, extra: GradStats) -> Scan<'a> {
    Scan {
        rules: query.node.rules,
        bounds: query.node.bounds,
        direction: query.direction,
        totals,
        extra,
    }
}

#[inline(always)]
fn may_exceed(totals: &Cumulative, query: ColumnQuery, bar: f64) -> bool {
    let missing = totals.bin(totals.missing_bin());
    scan(totals, query, GradStats::default()).may_exceed(bar)
        || (missing.rows > 0 && scan(totals, query, missing).may_exceed(bar))
}

/// Tries the missing values on each side, and then on their own.
fn best_in_order(
    totals: &Cumulative,
    query: ColumnQuery,
    unsplit: f64,
    draw: Option<u64>,
    scores: &mut Vec<f64>,
) -> Option<SplitInfo> {
    let (all, missing) = (totals.all(), totals.bin(totals.missing_bin()));
    let (&NodeQuery { rules, bounds, is_weighted, .. }, column) = (query.node, query.column);
    let mut best = (unsplit, None);
    let mut consider = |score: f64, left: GradStats, sides: Sides, missing_goes_right: bool| {
        if score > best.0 + best.0.abs() * ROUNDING {
            let gain = score - unsplit;
            best = (
                score,
                Some(SplitInfo { column, gain, merit: gain, left, sides, missing_goes_right }),
            );
        }
    };
    for extra in [GradStats::default(), missing].into_iter().take(1 + usize::from(missing.rows > 0))
    {
        let Some((score, first)) = scan(totals, query, extra).best(draw, scores) else { continue };
        let (left, [.., rows]) = (totals.through(first) + extra, totals.present());
        // Of the cuts among bins that are empty here, the middle one suits new rows best.
        let end = rows.partition_point(|&through| through <= rows[first]);
        let goes_right = match (missing.rows > 0, is_weighted) {
            (true, _) => extra.rows == 0,
            (false, true) => left.hessian < all.hessian - left.hessian,
            (false, false) => left.rows < all.rows - left.rows,
        };
        consider(score, left, Sides::UpTo((first + end - 1) / 2), goes_right);
    }
    let present = all - missing;
    if rules.can_be_leaf(present) && rules.can_be_leaf(missing) {
        consider(
            rules.score(present, bounds) + rules.score(missing, bounds),
            present,
            Sides::Present,
            true,
        );
    }
    best.1
}
