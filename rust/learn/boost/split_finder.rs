//! Chooses the best cut of one column from its histogram. All amounts are in fixed-point units.

use super::quantise::GradStats;
use crate::data::bins::{Bins, Scheme};
use crate::simd::math::{extent, float};
use crate::simd::vectorised;
use crate::tree::{Missing, ROUNDING, Split, Test};

/// In a node, a level with fewer rows goes with the missing values, unless a leaf may be as small.
const MIN_LEVEL_ROWS: i64 = 10;
/// Levels are ordered as if each had this many more rows at the node's mean.
const PRIOR_ROWS: f64 = 10.0;
/// Sorting k levels of pure noise and cutting them in two gains about 2k/π times [`Regularisation::noise`].
/// Charging a little less keeps a factor of many levels from crowding out better splits.
const CHANCE_PER_LEVEL: f64 = 0.5;

/// What holds throughout a tree.
#[derive(Clone, Copy)]
pub struct Regularisation {
    pub l2: f64,
    pub min_rows: i64,
    pub min_hessian: i64,
    /// -1 if this tree's values lower the answer that the monotone constraints speak of, else 1.
    pub sign: i8,
    /// What one degree of freedom gains by chance: Σ gradient² over Σ hessian.
    pub noise: f64,
}

/// The least and the greatest value that a node may take.
pub type Bounds = (f64, f64);

impl Regularisation {
    /// The Newton step.
    pub fn value(&self, sums: GradStats, (low, high): Bounds) -> f64 {
        self.free_value(sums).clamp(low, high)
    }

    fn free_value(&self, sums: GradStats) -> f64 {
        -(sums.gradient as f64) / (sums.hessian.max(1) as f64 + self.l2)
    }

    /// Twice the fall in the loss's quadratic approximation that the step brings.
    fn score(&self, sums: GradStats, bounds: Bounds) -> f64 {
        let value = self.value(sums, bounds);
        -value * (2.0 * sums.gradient as f64 + (sums.hessian as f64 + self.l2) * value)
    }

    fn can_be_leaf(&self, sums: GradStats) -> bool {
        sums.rows >= self.min_rows && sums.hessian >= self.min_hessian
    }

    pub fn can_be_split(&self, sums: GradStats) -> bool {
        sums.rows >= 2 * self.min_rows && sums.hessian / 2 >= self.min_hessian
    }
}

#[derive(Clone, Debug)]
pub struct SplitInfo {
    pub column: usize,
    pub gain: f64,
    /// The gain, less what a factor's many levels would gain by chance. Cuts compete by this.
    pub merit: f64,
    pub left: GradStats,
    pub sides: Sides,
    missing_goes_right: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Sides {
    /// This bin and those below it go left.
    UpTo(usize),
    /// Only missing values go right.
    Present,
    /// The bins of each side. The others go with the missing values.
    Levels([Vec<usize>; 2]),
}

impl SplitInfo {
    pub fn goes_right(&self, bins: &Bins) -> Vec<bool> {
        let mut table = vec![self.missing_goes_right; bins.count()];
        let present = &mut table[..bins.count() - 1];
        match &self.sides {
            Sides::UpTo(last) => (0..).zip(present).for_each(|(bin, right)| *right = bin > *last),
            Sides::Present => present.fill(false),
            Sides::Levels([left, right]) => {
                left.iter().for_each(|&bin| present[bin] = false);
                right.iter().for_each(|&bin| present[bin] = true);
            }
        }
        table
    }

    /// The same cut, of values in place of bins.
    pub fn split(&self, bins: &Bins) -> Split {
        let test = match (&self.sides, &bins.scheme) {
            (Sides::UpTo(last), Scheme::Cuts(cuts)) => cuts[*last].into(),
            (Sides::Levels(sides), Scheme::Levels { kept, .. }) => {
                let levels = |side: usize| sides[side].iter().map(|&bin| kept[bin]).collect();
                Test::levels(levels(0), levels(1))
            }
            _ => Test::Present,
        };
        let missing = if self.missing_goes_right { Missing::Right } else { Missing::Left };
        Split::new(self.column, test, missing, self.gain)
    }
}

/// Running totals over a column's bins, of which the last holds the missing values.
#[derive(Clone, Copy)]
pub struct CumulativeHistogram<'a> {
    gradients: &'a [i64],
    hessians: &'a [i64],
    rows: &'a [i64],
}

impl<'a> CumulativeHistogram<'a> {
    /// `cells` has been through [`CumulativeHistogram::accumulate`].
    pub fn new(cells: &'a [i64]) -> Self {
        let (gradients, rest) = cells.split_at(cells.len() / 3);
        let (hessians, rows) = rest.split_at(gradients.len());
        CumulativeHistogram { gradients, hessians, rows }
    }

    /// Turns a column's histogram into running totals. These can still be subtracted.
    pub fn accumulate(cells: &mut [i64]) {
        let (gradients, rest) = cells.split_at_mut(cells.len() / 3);
        let (hessians, rows) = rest.split_at_mut(gradients.len());
        let mut sum = GradStats::default();
        for ((gradient, hessian), rows) in gradients.iter_mut().zip(hessians).zip(rows) {
            sum = sum + GradStats { gradient: *gradient, hessian: *hessian, rows: *rows };
            (*gradient, *hessian, *rows) = (sum.gradient, sum.hessian, sum.rows);
        }
    }

    fn through(&self, bin: usize) -> GradStats {
        GradStats {
            gradient: self.gradients[bin],
            hessian: self.hessians[bin],
            rows: self.rows[bin],
        }
    }

    fn bin(&self, bin: usize) -> GradStats {
        self.through(bin)
            - bin.checked_sub(1).map_or(GradStats::default(), |below| self.through(below))
    }

    fn missing_bin(&self) -> usize {
        self.rows.len() - 1
    }

    pub fn all(&self) -> GradStats {
        self.through(self.missing_bin())
    }
}

/// The search of one column in one node.
pub struct SplitFinder<'a> {
    pub rules: Regularisation,
    pub bounds: Bounds,
    pub column: usize,
    /// 1 if the answer may only rise with the column, -1 if it may only fall, and else 0.
    pub direction: i8,
    pub scores: &'a mut Vec<f64>,
}

impl SplitFinder<'_> {
    pub fn best(&mut self, totals: CumulativeHistogram, bins: &Bins) -> Option<SplitInfo> {
        match bins.scheme {
            Scheme::Cuts(_) => self.best_in_order(totals),
            Scheme::Levels { .. } => self.best_of_levels(totals),
        }
    }

    fn best_in_order(&mut self, totals: CumulativeHistogram) -> Option<SplitInfo> {
        let (all, missing) = (totals.all(), totals.bin(totals.missing_bin()));
        let present = all - missing;
        let unsplit = self.rules.score(all, self.bounds);
        let mut best = (unsplit, None);
        let mut consider = |score: f64, left: GradStats, sides: Sides, missing_goes_right: bool| {
            if score > best.0 + best.0.abs() * ROUNDING {
                let (column, gain) = (self.column, score - unsplit);
                best = (
                    score,
                    Some(SplitInfo { column, gain, merit: gain, left, sides, missing_goes_right }),
                );
            }
        };
        let (rules, bounds) = (self.rules, self.bounds);
        let scan = Scan { rules, bounds, direction: self.direction, totals };
        for extra in
            [GradStats::default(), missing].into_iter().take(1 + usize::from(missing.rows > 0))
        {
            let Some((score, first)) = scan.best(extra, self.scores) else { continue };
            let left = totals.through(first) + extra;
            // Of the cuts among bins that are empty here, the middle one suits new rows best.
            let end = totals.rows.partition_point(|&rows| rows <= totals.rows[first]);
            let right_is_larger = 2 * left.rows < all.rows;
            let goes_right = if missing.rows > 0 { extra.rows == 0 } else { right_is_larger };
            consider(score, left, Sides::UpTo((first + end - 1) / 2), goes_right);
        }
        if rules.can_be_leaf(present) && rules.can_be_leaf(missing) {
            let score = rules.score(present, bounds) + rules.score(missing, bounds);
            consider(score, present, Sides::Present, true);
        }
        best.1
    }

    /// Orders the levels by their shrunken mean gradient, and cuts that order.
    fn best_of_levels(&mut self, totals: CumulativeHistogram) -> Option<SplitInfo> {
        let all = totals.all();
        let mean = all.gradient as f64 / all.hessian as f64;
        let prior = PRIOR_ROWS * all.hessian as f64 / all.rows as f64;
        let pull = |sums: GradStats| {
            (mean * sums.hessian as f64 - sums.gradient as f64) / (sums.hessian as f64 + prior)
        };
        let fewest = MIN_LEVEL_ROWS.min(self.rules.min_rows);
        let levels = (0..totals.missing_bin()).map(|bin| (bin, totals.bin(bin)));
        let mut order: Vec<_> = levels
            .filter(|(_, sums)| sums.rows >= fewest)
            .map(|(bin, sums)| (pull(sums), bin))
            .collect();
        order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));

        // Levels that tie stay together, so that their names play no part.
        let groups: Vec<_> = order.chunk_by(|a, b| a.0 == b.0).collect();
        let count = groups.len() + 1;
        let (mut cells, mut sum) = (vec![0; 3 * count], GradStats::default());
        for index in 0..count {
            let add = |sum, &(_, bin): &(f64, usize)| sum + totals.bin(bin);
            sum = groups.get(index).map_or(all, |group| group.iter().fold(sum, add));
            (cells[index], cells[count + index]) = (sum.gradient, sum.hessian);
            cells[2 * count + index] = sum.rows;
        }
        let cut = self.best_in_order(CumulativeHistogram::new(&cells))?;
        let chance = CHANCE_PER_LEVEL * groups.len().saturating_sub(2) as f64 * self.rules.noise;
        let merit = Some(cut.gain - chance).filter(|&merit| merit > 0.0)?;
        let lefts = if let Sides::UpTo(last) = cut.sides { last + 1 } else { groups.len() };
        let bins = |side: &[&[(f64, usize)]]| {
            side.iter().copied().flatten().map(|level| level.1).collect()
        };
        Some(SplitInfo {
            merit,
            sides: Sides::Levels([bins(&groups[..lefts]), bins(&groups[lefts..])]),
            ..cut
        })
    }
}

struct Scan<'a> {
    rules: Regularisation,
    bounds: Bounds,
    direction: i8,
    totals: CumulativeHistogram<'a>,
}

impl Scan<'_> {
    /// The best score of two children, and the last bin of the left one, which also takes `extra`.
    fn best(&self, extra: GradStats, scores: &mut Vec<f64>) -> Option<(f64, usize)> {
        let (CumulativeHistogram { gradients, hessians, rows }, rules) = (self.totals, self.rules);
        let all = self.totals.all();
        let present = rows[self.totals.missing_bin().checked_sub(1)?];
        let max_rows = (all.rows - extra.rows - rules.min_rows).min(present - 1);
        let max_hessian = all.hessian - extra.hessian - rules.min_hessian;
        let start = (rows.partition_point(|&sum| sum < (rules.min_rows - extra.rows).max(1)))
            .max(hessians.partition_point(|&sum| sum < rules.min_hessian - extra.hessian));
        let end = (rows.partition_point(|&sum| sum <= max_rows))
            .min(hessians.partition_point(|&sum| sum <= max_hessian));
        scores.resize(end.checked_sub(start)?, 0.0);

        // Constraints can only lower a score, so a free winner that keeps them wins outright.
        let (gradients, hessians) = (&gradients[start..end], &hessians[start..end]);
        let (score, index) = vectorised(
            #[inline(always)]
            || {
                free_scores(gradients, hessians, extra, all, rules.l2, scores);
                first_best(scores)
            },
        )?;
        let children =
            |bin| [self.totals.through(bin) + extra, all - self.totals.through(bin) - extra];
        let keeps_direction =
            |[left, right]: [f64; 2]| f64::from(self.direction) * (right - left) >= 0.0;
        let values = children(start + index).map(|sums| rules.free_value(sums));
        if keeps_direction(values)
            && values.iter().all(|v| (self.bounds.0..=self.bounds.1).contains(v))
        {
            return Some((score, start + index));
        }
        for (score, children) in scores.iter_mut().zip((start..end).map(children)) {
            let is_allowed = keeps_direction(children.map(|sums| rules.value(sums, self.bounds)));
            let [left, right] = children.map(|sums| rules.score(sums, self.bounds));
            *score = if is_allowed { left + right } else { f64::MIN };
        }
        first_best(scores).map(|(score, index)| (score, start + index))
    }
}

#[inline(always)]
fn free_scores(
    gradients: &[i64],
    hessians: &[i64],
    extra: GradStats,
    all: GradStats,
    l2: f64,
    scores: &mut [f64],
) {
    let rest = all - extra;
    for ((score, &gradient), &hessian) in scores.iter_mut().zip(gradients).zip(hessians) {
        let (left, right) = (float(gradient + extra.gradient), float(rest.gradient - gradient));
        let left_hessian = float(hessian + extra.hessian) + l2;
        let right_hessian = float(rest.hessian - hessian) + l2;
        *score = (left * left * right_hessian + right * right * left_hessian)
            / (left_hessian * right_hessian);
    }
}

/// The first of the scores that tie for the highest.
#[inline(always)]
fn first_best(scores: &[f64]) -> Option<(f64, usize)> {
    let highest = extent(scores).1;
    let enough = highest - highest.abs() * ROUNDING;
    scores.iter().position(|&score| score >= enough).map(|index| (highest, index))
}
