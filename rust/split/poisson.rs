//! The Poisson deviance of counts over their exposures.
//!
//! A split gains the deviance of its two sides' counts from what their common rate expects.

use super::buckets::{self, BucketSweep, RankedNode};
use super::levels::Group;
use super::{Candidate, ScalarSweep, Scorer, SplitConstraints, Sweep, add_moments};
use crate::data::{ByPosition, Lookup, Response, SortedList};
use crate::tree::{Node, ROUNDING, poisson_deviance};

/// A weighted exposure and a weighted count.
type Tally = [f64; 2];

pub(super) struct Poisson<'a> {
    response: Response<'a>,
    weights: Option<&'a [f64]>,
    rows: ByPosition<Tally>,
    total: Tally,
    tolerance: f64,
}

impl<'a> Poisson<'a> {
    pub fn new(response: Response<'a>, weights: Option<&'a [f64]>) -> Self {
        Poisson { response, weights, rows: ByPosition::default(), total: [0.0; 2], tolerance: 0.0 }
    }

    fn sides(&self, left_out: &[u32]) -> Sides<'_> {
        let mut sides = Sides { rows: self.rows.lookup(), total: self.total, left: [0.0; 2] };
        sides.total = add_moments(self.total, sides.moments(left_out).map(|sum| -sum));
        sides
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
        (self.total, self.tolerance) = (total, rounding * (deviance + (deviance * events).sqrt()));
        Node::of_counts(rows.len() as u32, weight, events, exposure, deviance)
    }

    fn tolerance(&self) -> f64 {
        self.tolerance
    }

    fn best(&self, list: &SortedList, constraints: SplitConstraints) -> Option<Candidate> {
        let sweep = self.sides(super::left_out(list, constraints));
        super::best_scalar(sweep, list, constraints, self.tolerance)
    }

    fn best_by_rank(
        &self,
        node: &mut RankedNode,
        constraints: SplitConstraints,
    ) -> Option<Candidate> {
        buckets::best(self.sides(&[]), node, constraints, self.tolerance)
    }

    fn residuals(&self, out: &mut [[f64; 2]]) {
        let (rows, rate) = (self.rows.lookup(), self.total[1] / self.total[0]);
        for (position, out) in (0..).zip(out) {
            let [exposure, events] = rows.get(position);
            *out = [exposure, events - rate * exposure];
        }
    }
}

#[derive(Clone)]
struct Sides<'a> {
    rows: Lookup<'a, Tally>,
    total: Tally,
    left: Tally,
}

impl Sweep for Sides<'_> {
    #[inline]
    fn shift(&mut self, entry: u32) {
        self.left = add_moments(self.left, self.rows.get(entry));
    }

    fn merge(&mut self, other: &Self) {
        self.left = add_moments(self.left, other.left);
    }

    #[inline]
    fn swap_sides(&mut self) {
        self.left = [self.total[0] - self.left[0], self.total[1] - self.left[1]];
    }

    #[inline]
    fn gain(&self) -> f64 {
        let ([exposure, events], [left_exposure, left_events]) = (self.total, self.left);
        let (rate, right_exposure) = (events / exposure, exposure - left_exposure);
        // A right side this light may be nothing but rounding.
        if right_exposure <= ROUNDING * exposure || rate <= 0.0 {
            return 0.0;
        }
        poisson_deviance(left_events, rate * left_exposure)
            + poisson_deviance(events - left_events, rate * right_exposure)
    }

    /// A deviance is at most twice Pearson's χ², which needs no logarithm.
    #[inline]
    fn may_exceed(&self, min_gain: f64) -> bool {
        let ([exposure, events], [left_exposure, left_events]) = (self.total, self.left);
        let excess = left_events * exposure - events * left_exposure;
        2.0 * excess * excess > min_gain * events * left_exposure * (exposure - left_exposure)
    }
}

impl ScalarSweep for Sides<'_> {
    #[inline(always)]
    fn moments(&self, entries: &[u32]) -> [f64; 2] {
        entries.iter().map(|&entry| self.rows.get(entry)).fold([0.0; 2], add_moments)
    }

    #[inline]
    fn shift_group(&mut self, group: &Group, _: &[u32]) {
        self.left = add_moments(self.left, [group.weight, group.sum]);
    }
}

impl BucketSweep for Sides<'_> {
    type Bucket = Tally;
    type Cell = Tally;

    #[inline(always)]
    fn cells(&self) -> &[Tally] {
        self.rows.values()
    }

    #[inline(always)]
    fn add_to_bucket(bucket: &mut Tally, row: Tally) {
        *bucket = add_moments(*bucket, row);
    }

    fn merge_buckets(bucket: &mut Tally, other: Tally) {
        *bucket = add_moments(*bucket, other);
    }

    #[inline(always)]
    fn read_bucket(bucket: Tally) -> [f64; 2] {
        bucket
    }

    #[inline(always)]
    fn shift_bucket(&mut self, bucket: Tally) {
        self.left = add_moments(self.left, bucket);
    }
}
