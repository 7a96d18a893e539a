//! The best division of a factor's levels, which for a number or two classes lies in the order of
//! their mean responses.

use super::{Candidate, Division, SplitConstraints, Sweep};
use crate::data::{RowBins, order_key};

/// Fills `order` with the bins that have weight, given each one's weight and sum. Equal means keep
/// the order of their bins.
#[inline(always)]
pub(super) fn order_by_mean(
    count: usize,
    moments: impl Fn(usize) -> [f64; 2],
    order: &mut Vec<u64>,
) {
    order.resize(count, 0);
    let (bins, mut used) = (&mut order[..], 0);
    for bin in 0..count {
        bins[used] = bin as u64;
        used += usize::from(moments(bin)[0] > 0.0);
    }
    order.truncate(used);
    let bin_bits = count.next_power_of_two() as u64 - 1;
    for bin in order.iter_mut() {
        let [weight, sum] = moments(*bin as usize);
        *bin |= order_key(sum / weight) & !bin_bits;
    }
    order.sort_unstable();
    order.iter_mut().for_each(|item| *item &= bin_bits);
}

/// The best of the divisions tried so far.
pub(super) struct BestLevels<'a> {
    constraints: SplitConstraints<'a>,
    tolerance: f64,
    /// The node's levels and rows.
    totals: [usize; 2],
    /// How many levels go left, with the gain and the penalised gain.
    record: Option<(usize, [f64; 2])>,
}

impl<'a> BestLevels<'a> {
    #[inline(always)]
    pub fn new(constraints: SplitConstraints<'a>, tolerance: f64, totals: [usize; 2]) -> Self {
        BestLevels { constraints, tolerance, totals, record: None }
    }

    /// Tries the division at which the sweep stands, given the levels and rows on its left. Tells
    /// whether it is the best.
    #[inline(always)]
    pub fn offer(&mut self, sweep: &impl Sweep, [left_levels, left_rows]: [usize; 2]) -> bool {
        let SplitConstraints { min_gain, min_leaf_rows, chance, .. } = self.constraints;
        let [levels, rows] = self.totals;
        if !sweep.may_exceed(min_gain) || left_rows.min(rows - left_rows) < min_leaf_rows {
            return false;
        }
        let gain = sweep.gain();
        let charge = chance.map_or(0.0, |own| own.gain([left_levels, levels], [left_rows, rows]));
        let is_best = gain - charge > min_gain;
        if is_best {
            self.record = Some((left_levels, [gain, gain - charge]));
            self.constraints.min_gain = gain - charge + self.tolerance;
        }
        is_best
    }

    #[inline(always)]
    pub fn found(self) -> Option<LevelCut> {
        self.record.map(|(left, gains)| LevelCut { left, gains })
    }
}

/// How many levels go left, with the gain and the penalised gain.
pub(super) struct LevelCut {
    pub left: usize,
    pub gains: [f64; 2],
}

impl LevelCut {
    /// `order` has the bins that go left first. `spare` is a buffer.
    pub fn candidate(self, mut order: Vec<u32>, bins: &RowBins, spare: &mut Vec<u32>) -> Candidate {
        bins.ranks_of(&mut order, spare);
        let ([gain, penalised_gain], left) = (self.gains, self.left);
        let division = Division::Levels { ranks: order, left };
        Candidate { gain, penalised_gain, is_reversed: false, division }
    }
}

/// Tries each boundary in an `order` of the bins.
#[inline(always)]
pub(super) fn best_in_order<S: Sweep>(
    mut sweep: S,
    order: &[u64],
    shift: impl Fn(&mut S, usize),
    rows: impl Fn(usize) -> usize,
    constraints: SplitConstraints,
    tolerance: f64,
) -> Option<LevelCut> {
    let totals = [order.len(), order.iter().map(|&bin| rows(bin as usize)).sum()];
    let (mut best, mut left_rows) = (BestLevels::new(constraints, tolerance, totals), 0);
    for (left_levels, &bin) in (1..order.len()).zip(order) {
        shift(&mut sweep, bin as usize);
        left_rows += rows(bin as usize);
        best.offer(&sweep, [left_levels, left_rows]);
    }
    best.found()
}
