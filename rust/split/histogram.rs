//! The search of a column by adding up a node's rows in one bin for each value.
//!
//! It needs no sorted list, so a learner that reads few columns at a node pays for only those.

use bytemuck::Pod;

use super::threshold::BestCut;
use super::{BOUND_SPAN, Candidate, Division, Side, SplitConstraints, Sweep, levels, room};
use crate::data::RowBins;

/// Among fewer bins, too many blocks come close to the record for a bound to spare them.
const MIN_BOUNDED_BINS: usize = 96;

/// A sweep for which a weight and one weighted sum describe a set of rows.
pub(super) trait BinSweep: Sweep {
    /// The weight and the sum of some rows, in the form that is quickest to add to.
    type Bin: Pod;

    fn add_to_bin(bin: &mut Self::Bin, cell: Self::Cell);

    /// A bin's weight and sum.
    fn moments(bin: Self::Bin) -> [f64; 2];

    fn shift_bin(&mut self, bin: Self::Bin);

    /// As [`Sweep::leave_out`].
    fn leave_out_bin(&mut self, bin: Self::Bin);

    /// As [`Sweep::pass_over`].
    #[inline(always)]
    fn pass_over_bins(&mut self, _block: &[Self::Bin; BOUND_SPAN], _min_gain: f64) -> bool {
        false
    }

    /// Whether a bin's weight is the number of its rows.
    fn weighs_rows(&self) -> bool;

    /// Whether a row counts towards the least that a side must have.
    #[inline(always)]
    fn counts(_cell: Self::Cell) -> bool {
        true
    }
}

/// Buffers that outlast one node.
#[derive(Default)]
pub struct BinBuffers {
    pub(super) sums: Vec<ZeroChunk>,
    pub(super) sizes: Vec<ZeroChunk>,
    /// A factor's bins, in the order of its search.
    pub(super) order: Vec<u64>,
    pub(super) list: Vec<u32>,
    pub(super) spare: Vec<u32>,
}

/// Room for the bins of a small node, which is cleared without a call.
type ZeroChunk = [u64; 32];

/// `count` zeros.
#[inline(always)]
pub(super) fn cleared<T: Pod>(buffer: &mut Vec<ZeroChunk>, count: usize) -> &mut [T] {
    let chunks = room(buffer, (count * size_of::<T>()).div_ceil(size_of::<ZeroChunk>()));
    match chunks {
        [only] => *only = [0; _],
        _ => chunks.fill([0; _]),
    }
    &mut bytemuck::cast_slice_mut(chunks)[..count]
}

pub(super) struct Histogram<'a, S: BinSweep> {
    /// Without the bin of missing values, if those are left out.
    pub sums: &'a [S::Bin],
    /// Each bin's rows, or empty if the weights will do.
    sizes: &'a [u32],
}

impl<'a, S: BinSweep> Histogram<'a, S> {
    /// Adds up the rows, and leaves those that miss the value out of the sweep unless they are
    /// placed.
    #[inline(always)]
    pub fn new(
        sweep: &mut S,
        bins: &RowBins,
        [sums, sizes]: [&'a mut Vec<ZeroChunk>; 2],
        constraints: SplitConstraints,
    ) -> Self {
        let mut histogram = Histogram::<S> { sums: &[], sizes: &[] };
        if (constraints.min_leaf_rows > 1 || constraints.chance.is_some()) && !sweep.weighs_rows() {
            let sizes = cleared(sizes, bins.count());
            bins.add_up(sweep.cells().values(), sizes, |size, cell| {
                *size += u32::from(S::counts(cell))
            });
            histogram.sizes = sizes;
        }
        let sums = cleared(sums, bins.count());
        bins.add_up(sweep.cells().values(), sums, S::add_to_bin);
        histogram.sums = match &*sums {
            [present @ .., missing] if bins.has_missing && !constraints.places_missing => {
                sweep.leave_out_bin(*missing);
                present
            }
            all => all,
        };
        histogram
    }

    /// The rows of a bin; where a leaf needs only one, anything positive if it has some.
    #[inline(always)]
    pub fn size(&self, bin: usize) -> f64 {
        self.sizes.get(bin).map_or_else(|| S::moments(self.sums[bin])[0], |&rows| rows.into())
    }

    /// Tries the boundaries among the first `count` bins that leave the `least` rows on their sides.
    #[inline(always)]
    fn scan(&self, mut sweep: S, count: usize, least: [usize; 2], best: &mut BestCut) {
        let has_enough = |least: usize| {
            let (mut rows, too_few) = (0.0, least.saturating_sub(1) as f64);
            move |&bin: &usize| {
                rows += self.size(bin);
                rows > too_few
            }
        };
        let (mut first, mut fills_left) = (0, has_enough(least[0]));
        while first < count && !fills_left(&first) {
            sweep.shift_bin(self.sums[first]);
            first += 1;
        }
        let Some(end) = (first + 1..count).rfind(has_enough(least[1])) else { return };
        let mut rest = &self.sums[first..end];
        if rest.len() >= MIN_BOUNDED_BINS {
            while let Some((block, after)) = rest.split_first_chunk::<BOUND_SPAN>() {
                if !sweep.pass_over_bins(block, best.min_gain) {
                    try_each(&mut sweep, block, end - after.len(), best);
                }
                rest = after;
            }
        }
        try_each(&mut sweep, rest, end, best);
    }
}

#[inline(always)]
pub(super) fn best<S: BinSweep>(
    mut sweep: S,
    bins: &RowBins,
    BinBuffers { sums, sizes, order, spare, .. }: &mut BinBuffers,
    constraints: SplitConstraints,
    tolerance: f64,
) -> Option<Candidate> {
    let histogram = Histogram::new(&mut sweep, bins, [sums, sizes], constraints);
    let (sums, least) = (histogram.sums, constraints.min_leaf_rows);
    if bins.ranks.is_factor {
        levels::order_by_mean(sums.len(), |bin| S::moments(sums[bin]), order);
        let shift = |sweep: &mut S, bin: usize| sweep.shift_bin(sums[bin]);
        let rows = |bin| (histogram.size(bin) as i64 as usize).max(1);
        let cut = levels::best_in_order(sweep, order, shift, rows, constraints, tolerance)?;
        return Some(cut.candidate(order.iter().map(|&bin| bin as u32).collect(), bins, spare));
    }
    let (mut best, last) = (BestCut::new(constraints.min_gain, tolerance), bins.count() - 1);
    let places_missing =
        bins.has_missing && constraints.places_missing && histogram.size(last) > 0.0;
    if places_missing {
        best.missing = Side::Right;
    }
    histogram.scan(sweep.clone(), sums.len(), [least; 2], &mut best);
    if places_missing {
        best.missing = Side::Left;
        sweep.shift_bin(sums[last]);
        let least = [least.saturating_sub(histogram.size(last) as usize), least];
        histogram.scan(sweep, last, least, &mut best);
    }
    best.candidate(|bin, missing| Division::RankCut { low: bins.rank_of(bin), missing })
}

/// Tries the boundary after each of the bins that come before the one at `end`.
#[inline(always)]
fn try_each<S: BinSweep>(sweep: &mut S, bins: &[S::Bin], end: usize, best: &mut BestCut) {
    let mut rest = bins.iter();
    // An inner loop for the usual case, in which the record stays as it is.
    while rest.any(|&bin| {
        sweep.shift_bin(bin);
        sweep.may_exceed(best.min_gain)
    }) {
        best.offer(end - 1 - rest.len(), sweep);
    }
}
