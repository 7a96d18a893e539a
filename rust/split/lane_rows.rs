//! A node's responses, as the search in lanes adds them up.
//!
//! Each sum that the gain needs is a *channel*: for a number, the weights and the weighted
//! responses; for classes, the weights of each class. One pass over the rows serves all the classes:
//! two share the bytes of one summand, and the rows of more are brought together class by class.

use super::room;
use crate::simd::cuts::{self, Lanes, MAX_WHOLE_WEIGHT, RankLanes};

/// The kind of the rows' weights, of which whole ones add up four times as fast.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Weighting {
    /// Each is one, or zero for a row that does not count.
    #[default]
    Ones,
    Whole,
    Real,
}

impl Weighting {
    pub fn of(weights: Option<&[f64]>) -> Self {
        let (mut are_whole, mut are_ones) = (true, true);
        for &weight in weights.unwrap_or_default() {
            are_whole &= f64::from(whole(weight) & MAX_WHOLE_WEIGHT) == weight;
            are_ones &= weight <= 1.0;
        }
        match (are_whole, are_ones) {
            (true, true) => Weighting::Ones,
            (true, false) => Weighting::Whole,
            _ => Weighting::Real,
        }
    }
}

/// A small whole number, without the checks of a cast.
#[inline(always)]
fn whole(weight: f64) -> u16 {
    crate::simd::math::round(weight) as u16
}

#[derive(Clone, Copy, Default)]
enum Summands {
    /// The weights, and then the `responses`.
    #[default]
    Pairs,
    /// Two classes in `whole_weights`, as [`cuts::sum_two_classes`] takes them, with the heaviest.
    TwoClasses(u8),
    /// The weights, with the rows class by class.
    Classes,
}

/// Its buffers outlast one node.
#[derive(Default)]
pub struct LaneRows {
    summands: Summands,
    weighting: Weighting,
    whole_weights: Vec<u16>,
    real_weights: Vec<f64>,
    responses: Vec<f64>,
    /// One for each row that has weight.
    ones: Vec<u16>,
    /// With the rows class by class: how the ranks number each, and where each class ends.
    indices: Vec<u32>,
    class_ends: Vec<u32>,
    /// By channel, the sum over the whole node.
    pub(super) totals: Vec<f64>,
    /// Whether a last channel counts rows, as the weights do not tell if a side has enough.
    pub(super) counts_rows: bool,
}

impl LaneRows {
    /// Turns to a node of so many `rows`, which `fill` describes by one of the methods below.
    #[inline(always)]
    pub(super) fn load(
        &mut self,
        rows: usize,
        weighting: Weighting,
        min_leaf_rows: usize,
        fill: impl FnOnce(&mut Self),
    ) {
        self.weighting = weighting;
        self.totals.clear();
        fill(self);
        self.counts_rows = match weighting {
            Weighting::Ones => false,
            Weighting::Whole => min_leaf_rows > 1,
            Weighting::Real => true,
        };
        if self.counts_rows {
            let ones = room(&mut self.ones, rows);
            ones.fill(1);
            if let (Summands::Pairs, Weighting::Real) = (self.summands, weighting) {
                for (one, pair) in
                    ones.iter_mut().zip(self.real_weights.iter().zip(&self.responses))
                {
                    *one = u16::from((*pair.0 != 0.0) | (*pair.1 != 0.0));
                }
            }
            self.totals.push(ones.iter().map(|&one| u32::from(one)).sum::<u32>().into());
        }
    }

    /// A node's `indices` in the order in which a tile must have its rows.
    #[inline]
    pub(super) fn arranged<'a>(&'a self, indices: &'a [u32]) -> &'a [u32] {
        if let Summands::Classes = self.summands { &self.indices[..indices.len()] } else { indices }
    }

    /// Two channels: `pair(cell)` is a row's weight and weighted response or, with real weights, any
    /// two numbers that are both zero only if it does not count. `totals` are the node's.
    #[inline(always)]
    pub(super) fn of_pairs<C: Copy>(
        &mut self,
        cells: &[C],
        pair: impl Fn(C) -> [f64; 2],
        totals: [f64; 2],
    ) {
        let rows = room(&mut self.responses, cells.len()).iter_mut().zip(cells);
        if self.weighting == Weighting::Real {
            for ((response, &cell), weight) in rows.zip(room(&mut self.real_weights, cells.len())) {
                [*weight, *response] = pair(cell);
            }
        } else {
            for ((response, &cell), weight) in rows.zip(room(&mut self.whole_weights, cells.len()))
            {
                (*weight, *response) = (whole(pair(cell)[0]), pair(cell)[1]);
            }
        }
        self.summands = Summands::Pairs;
        self.totals.extend(totals);
    }

    /// `packed(cell)` is a row's weight, above a byte that repeats it for the second class.
    #[inline(always)]
    pub(super) fn of_two_classes<C: Copy>(
        &mut self,
        cells: &[C],
        packed: impl Fn(C) -> u16,
        max_weight: u8,
        totals: [f64; 2],
    ) {
        let weights = room(&mut self.whole_weights, cells.len());
        weights.iter_mut().zip(cells).for_each(|(weight, &cell)| *weight = packed(cell));
        self.summands = Summands::TwoClasses(max_weight);
        self.totals.extend(totals);
    }

    /// A cell is a row's weight and class. Each class has `sizes` rows, and `totals` weight.
    pub(super) fn of_classes(
        &mut self,
        indices: &[u32],
        cells: &[(f64, u32)],
        sizes: &[u32],
        totals: &[f64],
    ) {
        // Each class's start, which rises to its end as its rows are written.
        let (next, mut start) = (room(&mut self.class_ends, sizes.len()), 0);
        for (next, &size) in next.iter_mut().zip(sizes) {
            (*next, start) = (start, start + size);
        }
        let (own, is_real) =
            (room(&mut self.indices, indices.len()), self.weighting == Weighting::Real);
        let reals = room(&mut self.real_weights, if is_real { own.len() } else { 0 });
        let wholes = room(&mut self.whole_weights, own.len());
        for (&index, &(weight, class)) in indices.iter().zip(cells) {
            let at = next[class as usize] as usize;
            (next[class as usize], own[at], wholes[at]) = (at as u32 + 1, index, whole(weight));
            if is_real {
                reals[at] = weight;
            }
        }
        self.summands = Summands::Classes;
        self.totals.extend(totals);
    }

    /// Fills `sums`, channel by cut with `stride` to a channel, with the sums on the left of the cuts.
    #[inline(always)]
    pub(super) fn sum(
        &self,
        tile: &[RankLanes],
        cuts: &[RankLanes],
        sums: &mut [Lanes],
        stride: usize,
    ) {
        let sum_weights = |start: usize, end: usize, sums: &mut [Lanes]| match self.weighting {
            Weighting::Real => {
                cuts::sum_real(&tile[start..end], &self.real_weights[start..], cuts, sums)
            }
            _ => cuts::sum_whole(&tile[start..end], &self.whole_weights[start..], cuts, sums),
        };
        let channels = self.totals.len() - usize::from(self.counts_rows);
        match self.summands {
            Summands::Pairs => {
                sum_weights(0, tile.len(), sums);
                cuts::sum_real(tile, &self.responses, cuts, &mut sums[stride..]);
            }
            Summands::TwoClasses(max_weight) => {
                let (first, second) = sums.split_at_mut(stride);
                cuts::sum_two_classes(
                    tile,
                    (&self.whole_weights, max_weight),
                    cuts,
                    [first, second],
                );
            }
            Summands::Classes => {
                let mut start = 0;
                for (class, &end) in self.class_ends[..channels].iter().enumerate() {
                    sum_weights(start, end as usize, &mut sums[class * stride..]);
                    start = end as usize;
                }
            }
        }
        if self.counts_rows {
            cuts::sum_whole(tile, &self.ones, cuts, &mut sums[channels * stride..]);
        }
    }
}
