//! Squared error, and with it the Gini index of two classes: twice the squared error of 0 and 1.
//!
//! With responses centred on the node's mean, a split gains S² W / (L R), where S is the weighted
//! sum on the left and L, R and W are the weights of the sides and of the node. Nothing cancels.

use super::buckets::{self, BucketSweep, RankedNode};
use super::levels::Group;
use super::{
    BLOCK, Bound, Candidate, ScalarSweep, Scorer, SplitConstraints, Sweep, add_moments, larger,
    smaller,
};
use crate::data::{ByPosition, Lookup, Response, SortedList};
use crate::simd::vectorised;
use crate::tree::{Node, ROUNDING};

/// A row's weight and weighted response. Without weights it takes half the cache.
pub(super) trait Moment: Copy + Default + Send + Sync {
    const IS_WEIGHTED: bool;

    fn new(weights: &[f64], row: usize, response: f64) -> Self;
    fn weight(self) -> f64;
    fn response(self) -> f64;
    fn with_sum(self, sum: f64) -> Self;
}

impl Moment for f64 {
    const IS_WEIGHTED: bool = false;

    #[inline]
    fn new(_: &[f64], _: usize, response: f64) -> Self {
        response
    }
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
    const IS_WEIGHTED: bool = true;

    #[inline]
    fn new(weights: &[f64], row: usize, response: f64) -> Self {
        [weights[row], response]
    }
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

pub(super) struct Moments<'a, M> {
    response: Response<'a>,
    weights: &'a [f64],
    /// Once loaded, each row's weight and its weighted distance from the mean.
    rows: ByPosition<M>,
    /// The weights and responses of a subtree's rows.
    kept: Vec<M>,
    count: usize,
    weight: f64,
    /// The first response, and the mean's distance from it.
    mean: [f64; 2],
    /// What rounding in the mean leaves of the sum.
    sum: f64,
    tolerance: f64,
}

impl<'a, M: Moment> Moments<'a, M> {
    pub fn new(response: Response<'a>, weights: &'a [f64]) -> Self {
        let (rows, kept) = Default::default();
        Moments {
            response,
            weights,
            rows,
            kept,
            count: 0,
            weight: 0.0,
            mean: [0.0; 2],
            sum: 0.0,
            tolerance: 0.0,
        }
    }

    fn scale(&self) -> f64 {
        if self.response.kind().has_classes() { 2.0 } else { 1.0 }
    }

    /// A node's weights and responses, to be written and then [centred](Self::centre).
    #[inline]
    pub fn cells(&mut self, rows: usize) -> &mut [M] {
        self.count = rows;
        self.rows.reset(rows)
    }

    #[inline(always)]
    pub fn centre(&mut self) -> Node {
        let cells = &self.rows.lookup().values()[..self.count];
        self.centre_by(Totals::of(cells[0], cells.iter().copied()))
    }

    #[inline(always)]
    fn centre_by(&mut self, Totals { origin, weight, sum, plain_sum }: Totals) -> Node {
        let (rows, cells) = (self.count, self.rows.reset(self.count));
        let has_classes = self.response.kind().has_classes();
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
        (self.weight, self.mean, self.sum) = (weight, [origin, mean_offset], centred_sum);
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
}

impl<M: Moment> Scorer for Moments<'_, M> {
    fn load(&mut self, rows: &[u32]) -> Node {
        let (weights, response) = (self.weights, self.response);
        let cells = self.cells(rows.len());
        // A loop of its own, short enough for many of its cache misses to overlap.
        for (cell, &row) in cells.iter_mut().zip(rows) {
            *cell = M::new(weights, row as usize, response.value(row as usize));
        }
        self.centre()
    }

    fn keep(&mut self, rows: &[u32]) {
        let (weights, response) = (self.weights, self.response);
        let cell = |&row: &u32| M::new(weights, row as usize, response.value(row as usize));
        self.kept.clear();
        self.kept.extend(rows.iter().map(cell));
    }

    fn load_kept(&mut self, _: &[u32], kept_at: &[u32]) -> Node {
        if let (&[at], Response::Numeric(_)) = (kept_at, self.response) {
            let row = self.kept[at as usize];
            return Node::of_numbers(1, row.weight(), row.response(), 0.0);
        }
        self.count = kept_at.len();
        vectorised(
            #[inline(always)]
            || {
                let (cells, kept) = (self.rows.reset(kept_at.len()), &self.kept[..]);
                let copy = |(cell, &at): (&mut M, &u32)| {
                    *cell = kept[at as usize];
                    *cell
                };
                let first = kept[kept_at[0] as usize];
                let totals = Totals::of(first, cells.iter_mut().zip(kept_at).map(copy));
                self.centre_by(totals)
            },
        )
    }

    fn tolerance(&self) -> f64 {
        self.tolerance
    }

    fn best(&self, list: &SortedList, constraints: SplitConstraints) -> Option<Candidate> {
        let rows = self.rows.lookup();
        let left_out = super::left_out(list, constraints);
        let scale = self.scale();
        if left_out.is_empty() {
            let sweep = Sides::<M, false>::new(rows, self.weight, 0.0, scale);
            return super::best_scalar(sweep, list, constraints, self.tolerance);
        }
        let (mut weight, mut sum) = (self.weight, self.sum);
        for &entry in left_out {
            (weight, sum) = (weight - rows.get(entry).weight(), sum - rows.get(entry).response());
        }
        let sweep = Sides::<M, true>::new(rows, weight, sum / weight, scale);
        super::best_scalar(sweep, list, constraints, self.tolerance)
    }

    fn best_by_rank(
        &self,
        node: &mut RankedNode,
        constraints: SplitConstraints,
    ) -> Option<Candidate> {
        let sweep = || Sides::<M, false>::new(self.rows.lookup(), self.weight, 0.0, self.scale());
        vectorised(
            #[inline(always)]
            || buckets::best(sweep(), node, constraints, self.tolerance),
        )
    }

    fn gain_per_squared_error(&self) -> Option<f64> {
        Some(self.scale())
    }

    fn has_plain_residuals(&self) -> bool {
        !M::IS_WEIGHTED
    }

    fn plain_residuals(&self, rows: &[u32], kept_at: &[u32]) -> Vec<f64> {
        let distance = |response: f64| response - self.mean[0] - self.mean[1];
        match kept_at {
            [] => rows.iter().map(|&row| distance(self.response.value(row as usize))).collect(),
            _ => kept_at.iter().map(|&at| distance(self.kept[at as usize].response())).collect(),
        }
    }

    fn residuals(&self, out: &mut [[f64; 2]]) {
        let rows = out.iter_mut().zip(self.rows.lookup().values());
        rows.for_each(|(out, row)| *out = [row.weight(), row.response()]);
    }
}

/// `OFF_CENTRE` when rows are left out, so that the others' mean is no longer zero.
#[derive(Clone)]
struct Sides<'a, M, const OFF_CENTRE: bool> {
    rows: Lookup<'a, M>,
    weight: f64,
    mean: f64,
    inverse_scale: f64,
    left_weight: f64,
    left_sum: f64,
}

impl<'a, M: Moment, const OFF_CENTRE: bool> Sides<'a, M, OFF_CENTRE> {
    #[inline]
    fn new(rows: Lookup<'a, M>, weight: f64, mean: f64, scale: f64) -> Self {
        let inverse_scale = 1.0 / (scale * weight);
        Sides { rows, weight, mean, inverse_scale, left_weight: 0.0, left_sum: 0.0 }
    }

    /// S.
    #[inline]
    fn sum(&self) -> f64 {
        if OFF_CENTRE { self.left_sum - self.mean * self.left_weight } else { self.left_sum }
    }

    /// Shifts a block, given each part's weight and sum. The bound is the largest S² over the
    /// smallest L R, which is concave and so least at one end.
    #[inline(always)]
    fn shift_eight(&mut self, part: impl Fn(usize) -> [f64; 2]) -> Bound {
        [self.left_weight, self.left_sum] = add_moments([self.left_weight, self.left_sum], part(0));
        let (first_product, mut low, mut high) = (self.product(), self.sum(), self.sum());
        let mut weight = 0.0;
        for nth in 1..BLOCK {
            [weight, self.left_sum] = add_moments([weight, self.left_sum], part(nth));
            let sum = if OFF_CENTRE { self.sum() - self.mean * weight } else { self.sum() };
            (low, high) = (smaller(low, sum), larger(high, sum));
        }
        self.left_weight += weight;
        let peak = larger(high, -low);
        let denominator = smaller(first_product, self.product()) * self.inverse_scale;
        Bound { numerator: peak * peak, denominator }
    }

    /// L R.
    #[inline]
    fn product(&self) -> f64 {
        self.left_weight * (self.weight - self.left_weight)
    }
}

impl<M: Moment, const OFF_CENTRE: bool> Sweep for Sides<'_, M, OFF_CENTRE> {
    const BOUNDS_BLOCKS: bool = true;

    #[inline]
    fn is_large(&self) -> bool {
        self.rows.is_large()
    }

    #[inline]
    fn prefetch(&self, entry: u32) {
        self.rows.prefetch(entry);
    }

    #[inline(always)]
    fn shift_block(&mut self, block: &[u32; BLOCK]) -> Bound {
        let rows = self.rows;
        self.shift_eight(|nth| [rows.get(block[nth]).weight(), rows.get(block[nth]).response()])
    }

    /// Added up apart, so that the next block need not wait for this one.
    #[inline(always)]
    fn shift_tied(&mut self, block: &[u32; BLOCK]) {
        let [weight, sum] = self.moments(block);
        self.left_weight += weight;
        self.left_sum += sum;
    }

    #[inline]
    fn shift(&mut self, entry: u32) {
        let row = self.rows.get(entry);
        self.left_weight += row.weight();
        self.left_sum += row.response();
    }

    fn merge(&mut self, other: &Self) {
        self.left_weight += other.left_weight;
        self.left_sum += other.left_sum;
    }

    #[inline]
    fn swap_sides(&mut self) {
        self.left_weight = self.weight - self.left_weight;
        self.left_sum = self.mean * self.weight - self.left_sum;
    }

    #[inline]
    fn gain(&self) -> f64 {
        let (square, product) = (self.sum() * self.sum(), self.product());
        // A right side this light may be nothing but rounding.
        let is_sound = self.weight - self.left_weight > ROUNDING * self.weight && product > 0.0;
        if is_sound { square / (product * self.inverse_scale) } else { 0.0 }
    }

    #[inline]
    fn may_exceed(&self, min_gain: f64) -> bool {
        let (square, product) = (self.sum() * self.sum(), self.product());
        square > min_gain * self.inverse_scale * product
    }
}

impl<M: Moment, const OFF_CENTRE: bool> ScalarSweep for Sides<'_, M, OFF_CENTRE> {
    #[inline(always)]
    fn moments(&self, entries: &[u32]) -> [f64; 2] {
        let rows = entries.iter().map(|&entry| self.rows.get(entry));
        rows.map(|row| [row.weight(), row.response()]).fold([-0.0; 2], add_moments)
    }

    #[inline]
    fn shift_group(&mut self, group: &Group, _: &[u32]) {
        self.left_weight += group.weight;
        self.left_sum += group.sum;
    }
}

impl<M: Moment> BucketSweep for Sides<'_, M, false> {
    type Bucket = [f64; 2];
    type Cell = M;

    #[inline(always)]
    fn cells(&self) -> &[M] {
        self.rows.values()
    }

    #[inline(always)]
    fn add_to_bucket(bucket: &mut [f64; 2], row: M) {
        *bucket = add_moments(*bucket, [row.weight(), row.response()]);
    }

    fn merge_buckets(bucket: &mut [f64; 2], other: [f64; 2]) {
        *bucket = add_moments(*bucket, other);
    }

    #[inline(always)]
    fn read_bucket(bucket: [f64; 2]) -> [f64; 2] {
        bucket
    }

    #[inline(always)]
    fn shift_bucket(&mut self, [weight, sum]: [f64; 2]) {
        self.left_weight += weight;
        self.left_sum += sum;
    }

    #[inline(always)]
    fn shift_buckets(&mut self, block: &[[f64; 2]; BLOCK]) -> Bound {
        self.shift_eight(|nth| block[nth])
    }

    #[inline]
    fn weighs_rows(&self, _: usize) -> bool {
        !M::IS_WEIGHTED
    }
}
