//! The search of sixteen numeric columns at once, one in each lane of a vector.
//!
//! The node's ranks in those columns are copied to a *tile*. For each cut, one pass over the tile
//! adds up the rows on its left. The cuts are the ranks from each column's lowest on or, where that
//! gives fewer, the rows' own ranks. So the cost is the rows times the fewer of the rows and the
//! values, but nothing is sorted and no branch depends on a rank.

use super::lane_gains::{CutSums, LaneGain};
use super::leaders::{Choice, Leaders};
use super::{Candidate, Division, LaneRows, Outline, Side, Weighting, larger, room};
use crate::data::{LaneColumns, RankBlock};
use crate::simd::cuts::{self, LANES, Lanes, RankLanes};
use crate::simd::{turn_by_turn, widely_vectorised};

/// The order of a lane that is not searched.
pub(super) const UNUSED: u32 = u32::MAX;

/// Among more rows, a column of two values is not worth checking for having only one.
const MAX_CHECKED_ROWS: usize = 16;

/// What the ways of searching one node cost, in tenths of a processor's cycle, roughly.
#[derive(Clone, Copy)]
pub(super) struct Costs {
    /// Of one column by itself.
    pub column: usize,
    /// Of one cut of a tile.
    pub cut: usize,
}

impl Costs {
    #[inline]
    pub fn new(outline: &Outline, rows: usize) -> Self {
        let per_row = match (outline.classes, outline.weighting) {
            (0 | 2, Weighting::Real) => 45,
            (0, _) | (_, Weighting::Real) => 25,
            _ => 7,
        };
        Costs {
            column: rows * 25 + 2000 + outline.classes * 100,
            cut: rows * per_row + 150 + outline.classes * 100,
        }
    }

    /// Whether one tile is the quicker for some columns, of which none has more `values`.
    #[inline]
    pub fn favour_lanes(self, columns: usize, rows: usize, values: usize) -> bool {
        rows.min(values.max(2) - 1) * self.cut < columns * self.column
    }
}

/// Buffers that outlast one node.
#[derive(Default)]
pub(super) struct RankTile {
    ranks: Vec<RankLanes>,
    cuts: Vec<RankLanes>,
    lanes: Vec<Lanes>,
}

/// What one tile is searched for.
pub(super) struct LaneSearch<'a> {
    pub outline: &'a Outline<'a>,
    pub rows: &'a LaneRows,
    pub row_count: usize,
    pub columns: &'a LaneColumns,
    /// By lane, the [order](Choice::order) of its column, or [`UNUSED`].
    pub orders: [u32; LANES],
    pub min_leaf_rows: usize,
    /// By column of the table.
    pub places_missing: &'a dyn Fn(usize) -> bool,
}

impl RankTile {
    #[inline]
    pub fn copy_block(&mut self, block: &RankBlock, indices: &[u32]) {
        cuts::copy_rows(&block.of_row, indices, room(&mut self.ranks, indices.len()));
    }

    /// Fills the first lanes from some columns' ranks. The others keep any ranks.
    #[inline]
    pub fn gather(&mut self, columns: &[&[u16]], indices: &[u32]) {
        /// So many rows of the tile stay in the cache while their lanes are written.
        const STRIP_ROWS: usize = 512;
        let strips = room(&mut self.ranks, indices.len()).chunks_mut(STRIP_ROWS);
        for (strip, indices) in strips.zip(indices.chunks(STRIP_ROWS)) {
            // Four columns in a pass share its loads of indices.
            for (nth, four) in (0..LANES / 4).zip(columns.chunks(4)) {
                let column = |at: usize| &four[at.min(four.len() - 1)][..four[0].len()];
                let [a, b, c, d] = [column(0), column(1), column(2), column(3)];
                for (own, &index) in strip.iter_mut().zip(indices) {
                    let at = index as usize;
                    own.0.as_chunks_mut::<4>().0[nth] = [a[at], b[at], c[at], d[at]];
                }
            }
        }
    }

    /// Offers the best cut of each lane to the leaders.
    #[inline(never)]
    pub fn search(&mut self, search: &LaneSearch, leaders: &mut Leaders) {
        widely_vectorised(
            #[inline(always)]
            || self.search_inline(search, leaders),
        )
    }

    #[inline(always)]
    fn search_inline(&mut self, search: &LaneSearch, leaders: &mut Leaders) {
        let LaneSearch { outline, rows, columns, orders, .. } = search;
        let tile = &self.ranks[..search.row_count];
        let are_binary =
            columns.values <= 2 && !columns.has_missing && tile.len() > MAX_CHECKED_ROWS;
        let [RankLanes(low), RankLanes(high)] = if are_binary {
            [0, 1].map(|rank| RankLanes([rank; LANES]))
        } else {
            cuts::extent(tile)
        };
        let (mut span, mut with_missing, mut highest_present) = (0, 0u16, [0; LANES]);
        for lane in 0..LANES {
            let is_used = orders[lane] != UNUSED;
            span = span.max(if is_used { high[lane] - low[lane] } else { 0 });
            with_missing |=
                u16::from(is_used & !are_binary & (high[lane] == columns.missing.0[lane])) << lane;
            highest_present[lane] = columns.missing.0[lane].saturating_sub(1);
        }
        let count = tile.len().min(span.into());
        if count == 0 {
            return;
        }
        let cuts = room(&mut self.cuts, count + 1);
        for (nth, (cut, row)) in (0..).zip(cuts[..count].iter_mut().zip(tile)) {
            for lane in 0..LANES {
                let rank = if count < span.into() { row.0[lane] } else { low[lane] + nth };
                cut.0[lane] = rank.min(highest_present[lane]);
            }
        }
        // One more cut gives the sums of the rows that have a value.
        cuts[count] = RankLanes(highest_present);
        let cuts = &cuts[..count + usize::from(with_missing != 0)];

        let (channels, stride) =
            (rows.totals.len(), if with_missing == 0 { count } else { 2 * count });
        let lanes = room(&mut self.lanes, channels * (stride + 2) + stride);
        let (left, lanes) = lanes.split_at_mut(channels * stride);
        let (both, lanes) = lanes.split_at_mut(channels);
        let (factors, gains) = lanes.split_at_mut(channels);
        rows.sum(tile, cuts, left, stride);
        for (both, &total) in both.iter_mut().zip(&rows.totals) {
            *both = Lanes::all(total);
        }
        let placing = if with_missing == 0 {
            0
        } else {
            account_for_missing(search, with_missing, left, both)
        };
        let gains = &mut gains[..if placing == 0 { count } else { stride }];

        let sums = CutSums { left, stride, both, counts_rows: rows.counts_rows };
        let (tolerance, min_gain) = (outline.tolerance, leaders.min_gain(0));
        let unless_unused = |lane: usize, used: f64, unused: f64| {
            if orders[lane] == UNUSED { unused } else { used }
        };
        let floor = Lanes::each(
            #[inline(always)]
            |lane| unless_unused(lane, min_gain - tolerance, f64::INFINITY),
        );
        let best =
            sums.score(outline.lane_gain, (search.min_leaf_rows, floor, tolerance), factors, gains);
        let mut best = Lanes::each(
            #[inline(always)]
            |lane| unless_unused(lane, best.0[lane], f64::NEG_INFINITY),
        );
        for _ in 0..leaders.capacity() {
            let top = greatest(best);
            if top <= leaders.min_gain(0) {
                return;
            }
            // Of the tied lanes, the one whose column comes first.
            let mut first = UNUSED;
            for (lane, order) in orders.iter().enumerate() {
                let own = order << LANES.ilog2() | lane as u32;
                first = first.min(if best.0[lane] >= top - tolerance { own } else { UNUSED });
            }
            let lane = first as usize % LANES;
            if best.0[lane] > leaders.min_gain(orders[lane]) {
                let nth = first_cut(gains, &cuts[..count], lane, best.0[lane] - tolerance);
                let (cut, side) =
                    if nth < count { (nth, Side::Right) } else { (nth - count, Side::Left) };
                let missing = if placing >> lane & 1 == 1 { side } else { Side::Neither };
                let is_reversed = matches!(outline.lane_gain, LaneGain::Agreement) && {
                    let [same, reversed] = sums.agreements(nth);
                    reversed.0[lane] > same.0[lane]
                };
                let (gain, low) = (gains[nth].0[lane], cuts[cut].0[lane].into());
                let division = Division::RankCut { low, missing };
                let candidate = Candidate { is_reversed, ..Candidate::new(gain, division) };
                let (column, order) = (columns.columns[lane] as usize, orders[lane]);
                leaders.insert(Choice { column, order, candidate });
            }
            best = Lanes::each(
                #[inline(always)]
                |own| if own == lane { f64::NEG_INFINITY } else { best.0[own] },
            );
        }
    }
}

/// Takes the rows that miss the value out of `both` in the lanes that leave them out. For the other
/// lanes, which it returns as bits, it fills the second half of each channel's sums with those of
/// the first half and these rows.
#[inline(always)]
fn account_for_missing(
    search: &LaneSearch,
    with_missing: u16,
    left: &mut [Lanes],
    both: &mut [Lanes],
) -> u16 {
    let mut placing = 0;
    for lane in crate::simd::math::set_bits(with_missing.into()) {
        placing |=
            u16::from((search.places_missing)(search.columns.columns[lane] as usize)) << lane;
    }
    for (left, both) in left.chunks_exact_mut(left.len() / both.len()).zip(both) {
        let (without, with) = left.split_at_mut(left.len() / 2);
        let (present, all) = (with[0], *both);
        *both = Lanes::each(
            #[inline(always)]
            |lane| if placing >> lane & 1 == 1 { all.0[lane] } else { present.0[lane] },
        );
        if placing != 0 {
            let missing = *both - present;
            for (with, &without) in with.iter_mut().zip(&*without) {
                *with = without + missing;
            }
        }
    }
    placing
}

#[inline(always)]
fn greatest(Lanes(mut lanes): Lanes) -> f64 {
    for half in [8, 4, 2, 1] {
        for lane in 0..half {
            lanes[lane] = larger(lanes[lane], lanes[lane + half]);
        }
    }
    lanes[0]
}

/// Of the `gains` that reach `least` in a lane, the first: missing values on the right come before
/// those on the left, and then a lower cut before a higher.
#[inline(always)]
fn first_cut(gains: &[Lanes], cuts: &[RankLanes], lane: usize, least: f64) -> usize {
    let mut first = u64::MAX;
    let (right, left) = gains.split_at(cuts.len());
    for (half, gains) in [(0, right), (1u64, left)] {
        for (nth, (gain, cut)) in (half * cuts.len() as u64..).zip(gains.iter().zip(cuts)) {
            turn_by_turn();
            let own = half << 48 | u64::from(cut.0[lane]) << 32 | nth;
            first =
                first.min(std::hint::select_unpredictable(gain.0[lane] >= least, own, u64::MAX));
        }
    }
    first as u32 as usize
}
