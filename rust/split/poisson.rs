//! The Poisson deviance of counts over their exposures.
//!
//! A split gains the deviance of its two sides' counts from what their common rate expects.

use super::histogram::{self, BinSweep};
use super::{
    BinBuffers, Candidate, LaneGain, LaneRows, Objective, Outline, Scorer, SplitConstraints, Sweep,
    Weighting, add_moments, threshold,
};
use crate::data::{ByPosition, Lookup, Response, RowBins, SortedList};
use crate::tree::{Node, ROUNDING, poisson_deviance};

/// A weighted exposure and a weighted count.
type Tally = [f64; 2];

pub(super) struct Poisson<'a> {
    response: Response<'a>,
    weights: Option<&'a [f64]>,
    /// That of the weighted exposures.
    weighting: Weighting,
    rows: ByPosition<Tally>,
    count: usize,
    total: Tally,
    deviance: f64,
    tolerance: f64,
}

impl<'a> Poisson<'a> {
    pub fn new(response: Response<'a>, weights: Option<&'a [f64]>) -> Self {
        let has_exposure = matches!(response, Response::Counts { .. });
        let weighting = if has_exposure { Weighting::Real } else { Weighting::of(weights) };
        let (rows, count, total, deviance, tolerance) = Default::default();
        Poisson { response, weights, weighting, rows, count, total, deviance, tolerance }
    }

    #[inline]
    fn sweep(&self) -> Sides<'_> {
        let weighs_rows = self.weighting == Weighting::Ones;
        Sides { rows: self.rows.lookup(), weighs_rows, total: self.total, left: [0.0; 2] }
    }
}

impl Scorer for Poisson<'_> {
    fn load(&mut self, rows: &[u32]) -> Node {
        let cells = self.rows.reset(rows.len());
        let (mut weight, mut total) = (0.0, [0.0; 2]);
        for (cell, &row) in cells.iter_mut().zip(rows) {
            let row = row as usize;
            let own = self.weights.map_or(1.0, |weights| weights[row]);
            *cell = [own * self.response.exposure(row), own * self.response.value(row)];
            (weight, total) = (weight + own, add_moments(total, *cell));
        }
        let [exposure, events] = total;
        let rate = events / exposure;
        let deviance: f64 =
            cells.iter().map(|cell| poisson_deviance(cell[1], rate * cell[0])).sum();
        let rounding = super::relative_rounding(rows.len());
        // Equal rates, but for rounding.
        let deviance = if deviance > rounding * rounding * events { deviance } else { 0.0 };
        (self.count, self.total, self.deviance) = (rows.len(), total, deviance);
        self.tolerance = rounding * (deviance + (deviance * events).sqrt());
        Node::of_counts(rows.len() as u32, weight, events, exposure, deviance)
    }

    fn objective(&self) -> &dyn Objective {
        self
    }

    fn residuals(&self, out: &mut Vec<f64>) {
        let (rows, rate) = (self.rows.lookup().values(), self.total[1] / self.total[0]);
        out.extend(rows[..self.count].iter().map(|[exposure, events]| events - rate * exposure));
    }
}

impl Objective for Poisson<'_> {
    fn outline(&self) -> Outline<'_> {
        let Poisson { tolerance, deviance: max_gain, weighting, .. } = *self;
        Outline { tolerance, max_gain, lane_gain: LaneGain::Poisson, classes: 0, weighting }
    }

    fn best_in_list(&self, list: &SortedList, constraints: SplitConstraints) -> Option<Candidate> {
        threshold::best(self.sweep(), list, constraints, self.tolerance)
    }

    fn best_in_bins(
        &self,
        bins: &RowBins,
        buffers: &mut BinBuffers,
        constraints: SplitConstraints,
    ) -> Option<Candidate> {
        histogram::best(self.sweep(), bins, buffers, constraints, self.tolerance)
    }

    fn fill_lanes(&self, indices: &[u32], rows: &mut LaneRows) {
        rows.of_pairs(&self.rows.lookup().values()[..indices.len()], |row| row, self.total);
    }
}

#[inline]
pub(super) fn gain([left_exposure, left_events]: Tally, [exposure, events]: Tally) -> f64 {
    let (rate, right_exposure) = (events / exposure, exposure - left_exposure);
    // A right side this light may be nothing but rounding.
    if right_exposure <= ROUNDING * exposure || rate <= 0.0 {
        return 0.0;
    }
    poisson_deviance(left_events, rate * left_exposure)
        + poisson_deviance(events - left_events, rate * right_exposure)
}

#[derive(Clone)]
struct Sides<'a> {
    rows: Lookup<'a, Tally>,
    weighs_rows: bool,
    total: Tally,
    left: Tally,
}

impl Sweep for Sides<'_> {
    type Cell = Tally;

    #[inline(always)]
    fn cells(&self) -> Lookup<'_, Self::Cell> {
        self.rows
    }

    #[inline]
    fn shift(&mut self, entry: u32) {
        self.left = add_moments(self.left, self.rows.get(entry));
    }

    #[inline]
    fn leave_out(&mut self, entries: &[u32]) {
        self.shift_all(entries);
        let bin = std::mem::take(&mut self.left);
        self.leave_out_bin(bin);
    }

    #[inline]
    fn swap_sides(&mut self) {
        self.left = [self.total[0] - self.left[0], self.total[1] - self.left[1]];
    }

    #[inline]
    fn gain(&self) -> f64 {
        gain(self.left, self.total)
    }

    /// A deviance is at most twice Pearson's χ², which needs no logarithm.
    #[inline]
    fn may_exceed(&self, min_gain: f64) -> bool {
        let ([exposure, events], [left_exposure, left_events]) = (self.total, self.left);
        let excess = left_events * exposure - events * left_exposure;
        2.0 * excess * excess > min_gain * events * left_exposure * (exposure - left_exposure)
    }
}

impl BinSweep for Sides<'_> {
    type Bin = Tally;

    #[inline(always)]
    fn add_to_bin(bin: &mut Tally, row: Tally) {
        *bin = add_moments(*bin, row);
    }

    #[inline(always)]
    fn moments(bin: Tally) -> [f64; 2] {
        bin
    }

    #[inline(always)]
    fn shift_bin(&mut self, bin: Tally) {
        self.left = add_moments(self.left, bin);
    }

    #[inline(always)]
    fn leave_out_bin(&mut self, bin: Tally) {
        self.total = [self.total[0] - bin[0], self.total[1] - bin[1]];
    }

    #[inline(always)]
    fn weighs_rows(&self) -> bool {
        self.weighs_rows
    }
}
