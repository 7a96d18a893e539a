//! Squared error, and with it the Gini index of two classes: twice the squared error of 0 and 1.
//!
//! With responses centred on the node's mean, a split gains S² W / (L R), where S is the weighted
//! sum on the left and L, R and W are the weights of the sides and of the node. Nothing cancels.

use std::borrow::Cow;

use super::histogram::{self, BinSweep};
use super::{
    BOUND_SPAN, BinBuffers, Candidate, LaneGain, LaneRows, Objective, Outline, Scorer,
    SplitConstraints, Sweep, Weighting, add_moments, larger, smaller, threshold,
};
use crate::data::{ByPosition, Lookup, Response, RowBins, SortedList};
use crate::simd::vectorised;
use crate::tree::{Node, ROUNDING};

/// A row's weight and weighted response. Without weights it takes half the cache.
pub(super) trait Moment: Copy + Default + Send + Sync + 'static {
    fn weight(self) -> f64;
    fn response(self) -> f64;
    fn with_sum(self, sum: f64) -> Self;
}

impl Moment for f64 {
    #[inline]
    fn weight(self) -> f64 {
        1.0
    }
    #[inline]
    fn response(self) -> f64 {
        self
    }
    #[inline]
    fn with_sum(self, sum: f64) -> Self {
        sum
    }
}

impl Moment for [f64; 2] {
    #[inline]
    fn weight(self) -> f64 {
        self[0]
    }
    #[inline]
    fn response(self) -> f64 {
        self[1]
    }
    #[inline]
    fn with_sum(self, sum: f64) -> Self {
        [self[0], sum]
    }
}

/// Weighted sums over a node's responses.
struct Totals {
    /// The first response. Measured from it, equal responses have exactly no spread.
    origin: f64,
    weight: f64,
    sum: f64,
    /// Measured from zero.
    plain_sum: f64,
}

impl Totals {
    #[inline(always)]
    fn of<M: Moment>(first: M, cells: impl Iterator<Item = M>) -> Self {
        let mut totals = Totals { origin: first.response(), weight: 0.0, sum: 0.0, plain_sum: 0.0 };
        for cell in cells {
            totals.weight += cell.weight();
            totals.sum += cell.weight() * (cell.response() - totals.origin);
            totals.plain_sum += cell.weight() * cell.response();
        }
        totals
    }
}

#[derive(Default)]
pub(super) struct Moments<'a, M: Moment> {
    /// By row of the table, its weight beside its response, so that one cache miss fetches both.
    of_row: Cow<'a, [M]>,
    has_classes: bool,
    weighting: Weighting,
    /// Once loaded, each row's weight and its weighted distance from the mean.
    rows: ByPosition<M>,
    count: usize,
    weight: f64,
    /// What rounding in the mean leaves of the sum.
    sum: f64,
    squared_error: f64,
    tolerance: f64,
}

impl<'a> Moments<'a, f64> {
    pub fn new(values: &'a [f64]) -> Self {
        Moments { of_row: values.into(), ..Default::default() }
    }
}

impl Moments<'_, [f64; 2]> {
    pub fn weighted(response: Response, weights: &[f64]) -> Self {
        let of_row = weights
            .iter()
            .enumerate()
            .map(|(row, &weight)| [weight, response.value(row)])
            .collect();
        let (has_classes, weighting) =
            (response.kind().has_classes(), Weighting::of(Some(weights)));
        Moments { of_row, has_classes, weighting, ..Default::default() }
    }
}

impl<M: Moment> Moments<'_, M> {
    #[inline]
    fn scale(&self) -> f64 {
        if self.has_classes { 2.0 } else { 1.0 }
    }

    /// A node's weights and responses, to be written and then [centred](Self::centre).
    #[inline]
    pub fn cells(&mut self, rows: usize) -> &mut [M] {
        self.count = rows;
        self.rows.reset(rows)
    }

    pub fn centre(&mut self) -> Node {
        let cells = &self.rows.lookup().values()[..self.count];
        self.centre_by(Totals::of(cells[0], cells.iter().copied()))
    }

    #[inline(always)]
    fn centre_by(&mut self, Totals { origin, weight, sum, plain_sum }: Totals) -> Node {
        let (rows, cells) = (self.count, self.rows.reset(self.count));
        let has_classes = self.has_classes;
        let of_zero = |cell: &M| cell.weight() * (1.0 - cell.response());
        let weight_of_zeros = if has_classes { cells.iter().map(of_zero).sum() } else { 0.0 };
        let mean_offset = sum / weight;
        let centre = |cell: &mut M| {
            let distance = cell.response() - origin - mean_offset;
            *cell = cell.with_sum(cell.weight() * distance);
            [cell.response(), cell.response() * distance]
        };
        // Four rows are added up apart, so that the next four need not wait for each of them.
        let (mut sums, (fours, rest)) = ([0.0; 2], cells.as_chunks_mut::<4>());
        for [a, b, c, d] in fours {
            let pairs = [add_moments(centre(a), centre(b)), add_moments(centre(c), centre(d))];
            sums = add_moments(sums, add_moments(pairs[0], pairs[1]));
        }
        let [centred_sum, squared_error] = rest.iter_mut().map(centre).fold(sums, add_moments);
        (self.weight, self.sum, self.squared_error) = (weight, centred_sum, squared_error);
        self.tolerance = super::relative_rounding(rows) * squared_error;
        if has_classes {
            return super::two_class_leaf(rows, weight_of_zeros, plain_sum);
        }
        // The textbook's mean to the last bit, which decides how a half is rounded in print.
        let value = if squared_error > 0.0 { plain_sum / weight } else { origin };
        // Responses far from zero were rounded before they came, by enough to break true ties.
        let mean_weight = weight / rows as f64;
        let input_rounding =
            4.0 * f64::EPSILON * value.abs() * (squared_error * mean_weight).sqrt();
        self.tolerance += input_rounding.min(1e-5 * squared_error);
        Node::of_numbers(rows as u32, weight, value, squared_error)
    }

    #[inline(always)]
    fn sweep(&self) -> Sides<'_, M> {
        Sides {
            rows: self.rows.lookup(),
            weighs_rows: self.weighting == Weighting::Ones,
            weight: self.weight,
            residue: self.sum,
            mean: 0.0,
            scale: self.scale(),
            left: [0.0; 2],
        }
    }
}

impl<M: Moment> Scorer for Moments<'_, M> {
    fn load(&mut self, rows: &[u32]) -> Node {
        let first = self.of_row[rows[0] as usize];
        if rows.len() == 1 && !self.has_classes {
            return Node::of_numbers(1, first.weight(), first.response(), 0.0);
        }
        self.count = rows.len();
        vectorised(
            #[inline(always)]
            || {
                let (cells, of_row) = (self.rows.reset(rows.len()), &self.of_row[..]);
                let copy = |(cell, &row): (&mut M, &u32)| {
                    *cell = of_row[row as usize];
                    *cell
                };
                let totals = Totals::of(first, cells.iter_mut().zip(rows).map(copy));
                self.centre_by(totals)
            },
        )
    }

    fn objective(&self) -> &dyn Objective {
        self
    }

    fn residuals(&self, out: &mut Vec<f64>) {
        out.extend(self.rows.lookup().values()[..self.count].iter().map(|row| row.response()));
    }

    fn squared_residuals(&self, out: &mut Vec<f64>) {
        let rows = &self.rows.lookup().values()[..self.count];
        out.clear();
        out.extend(rows.iter().map(|row| self.scale() * row.response() * row.response()));
    }
}

impl<M: Moment> Objective for Moments<'_, M> {
    fn outline(&self) -> Outline<'_> {
        Outline {
            tolerance: self.tolerance,
            max_gain: self.scale() * self.squared_error,
            lane_gain: LaneGain::SquaredError(self.scale()),
            classes: 0,
            weighting: self.weighting,
        }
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
        vectorised(
            #[inline(always)]
            || histogram::best(self.sweep(), bins, buffers, constraints, self.tolerance),
        )
    }

    fn fill_lanes(&self, indices: &[u32], rows: &mut LaneRows) {
        let moments = |row: M| [row.weight(), row.response()];
        rows.of_pairs(&self.rows.lookup().values()[..indices.len()], moments, [self.weight, 0.0]);
    }
}

#[derive(Clone)]
struct Sides<'a, M> {
    rows: Lookup<'a, M>,
    weighs_rows: bool,
    weight: f64,
    /// What rounding in the node's mean leaves of the sum over all its rows.
    residue: f64,
    /// Zero unless rows are left out, which moves the others' mean off the centre.
    mean: f64,
    scale: f64,
    /// The weight and the sum.
    left: [f64; 2],
}

impl<M: Moment> Sides<'_, M> {
    /// S² and L R.
    #[inline(always)]
    fn square_and_product(&self) -> [f64; 2] {
        let [weight, sum] = self.left;
        let sum = sum - self.mean * weight;
        [sum * sum, weight * (self.weight - weight)]
    }

    /// As [`Sweep::pass_over`], given each part's weight and sum. The bound is the largest S² over
    /// the smallest L R, which is concave and so least at one end.
    #[inline(always)]
    fn pass_over_parts(&mut self, part: impl Fn(usize) -> [f64; 2], min_gain: f64) -> bool {
        let [first, mut sum] = add_moments(self.left, part(0));
        let (mut rest, mut low, mut high) = (0.0, sum, sum);
        for nth in 1..BOUND_SPAN {
            [rest, sum] = add_moments([rest, sum], part(nth));
            (low, high) = (smaller(low, sum), larger(high, sum));
        }
        let last = first + rest;
        let drift = [self.mean * first, self.mean * last];
        let peak = larger(high - smaller(drift[0], drift[1]), larger(drift[0], drift[1]) - low);
        let product = smaller(first * (self.weight - first), last * (self.weight - last));
        let is_passed = peak * peak * (self.scale * self.weight) <= min_gain * product;
        if is_passed {
            self.left = [last, sum];
        }
        is_passed
    }

    #[inline(always)]
    fn moments_of(&self, entry: u32) -> [f64; 2] {
        let row = self.rows.get(entry);
        [row.weight(), row.response()]
    }
}

impl<M: Moment> Sweep for Sides<'_, M> {
    type Cell = M;

    #[inline(always)]
    fn cells(&self) -> Lookup<'_, Self::Cell> {
        self.rows
    }

    #[inline(always)]
    fn shift(&mut self, entry: u32) {
        self.left = add_moments(self.left, self.moments_of(entry));
    }

    #[inline(always)]
    fn leave_out(&mut self, entries: &[u32]) {
        self.shift_all(entries);
        let bin = std::mem::take(&mut self.left);
        self.leave_out_bin(bin);
    }

    #[inline(always)]
    fn swap_sides(&mut self) {
        self.left = [self.weight - self.left[0], self.mean * self.weight - self.left[1]];
    }

    #[inline(always)]
    fn gain(&self) -> f64 {
        let [square, product] = self.square_and_product();
        // A right side this light may be nothing but rounding.
        let is_sound = self.weight - self.left[0] > ROUNDING * self.weight && product > 0.0;
        if is_sound { square * (self.scale * self.weight) / product } else { 0.0 }
    }

    #[inline(always)]
    fn may_exceed(&self, min_gain: f64) -> bool {
        let [square, product] = self.square_and_product();
        square * (self.scale * self.weight) > min_gain * product
    }

    #[inline(always)]
    fn pass_over(&mut self, block: &[u32; BOUND_SPAN], min_gain: f64) -> bool {
        let rows = self.rows;
        let part = |nth: usize| [rows.get(block[nth]).weight(), rows.get(block[nth]).response()];
        self.pass_over_parts(part, min_gain)
    }
}

impl<M: Moment> BinSweep for Sides<'_, M> {
    type Bin = [f64; 2];

    #[inline(always)]
    fn add_to_bin(bin: &mut [f64; 2], row: M) {
        *bin = add_moments(*bin, [row.weight(), row.response()]);
    }

    #[inline(always)]
    fn moments(bin: [f64; 2]) -> [f64; 2] {
        bin
    }

    #[inline(always)]
    fn shift_bin(&mut self, bin: [f64; 2]) {
        self.left = add_moments(self.left, bin);
    }

    #[inline(always)]
    fn leave_out_bin(&mut self, [weight, sum]: [f64; 2]) {
        self.weight -= weight;
        self.mean = (self.residue - sum) / self.weight;
    }

    #[inline(always)]
    fn pass_over_bins(&mut self, block: &[[f64; 2]; BOUND_SPAN], min_gain: f64) -> bool {
        self.pass_over_parts(|nth| block[nth], min_gain)
    }

    #[inline(always)]
    fn weighs_rows(&self) -> bool {
        self.weighs_rows
    }
}
