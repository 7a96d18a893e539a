//! The search of a column by adding up a node's rows place by place.
//!
//! It needs no sorted list, so a learner that reads few columns at a node pays for only those.
//! Rows that miss the value always join the better side.

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use super::threshold::BestCut;
use super::{BLOCK, Bound, Candidate, Division, SplitConstraints, Sweep};
use crate::data::{NodeRanks, Unread, UnreadPlaces, order_key};

/// Among fewer buckets, too many blocks come close to the record for a bound to spare them.
const MIN_BOUNDED_BUCKETS: usize = 96;

/// A sweep for which a weight and one weighted sum describe a set of rows.
pub(super) trait BucketSweep: Sweep {
    /// Those two, in whatever form is quickest to add to.
    type Bucket: Pod + Send;
    type Cell: Copy + Sync;

    /// By position.
    fn cells(&self) -> &[Self::Cell];

    fn add_to_bucket(bucket: &mut Self::Bucket, cell: Self::Cell);

    fn merge_buckets(bucket: &mut Self::Bucket, other: Self::Bucket);

    fn read_bucket(bucket: Self::Bucket) -> [f64; 2];

    fn shift_bucket(&mut self, bucket: Self::Bucket);

    /// As [`Sweep::shift_block`].
    #[inline]
    fn shift_buckets(&mut self, block: &[Self::Bucket; BLOCK]) -> Bound {
        block.iter().for_each(|&bucket| self.shift_bucket(bucket));
        Bound { numerator: 1.0, denominator: 0.0 }
    }

    /// Whether every row is known to weigh one.
    #[inline]
    fn weighs_rows(&self, _rows: usize) -> bool {
        false
    }
}

/// Buffers that outlast one node.
#[derive(Default)]
pub struct Buckets {
    sums: Vec<Block>,
    /// Rows by place, where weights do not tell them.
    sizes: Vec<Block>,
    /// The same for a factor, in the order of its search.
    ordered_sums: Vec<Block>,
    ordered_sizes: Vec<Block>,
}

/// Room for the buckets of a small node, which is cleared without a call.
type Block = [u64; 32];

/// One column at one node.
pub struct RankedNode<'a> {
    pub rows: RankedRows<'a>,
    /// For a factor, takes the places that have rows, in the order in which they were tried.
    pub order: Option<&'a mut Vec<u64>>,
    pub buckets: &'a mut Buckets,
}

pub enum RankedRows<'a> {
    Read(&'a NodeRanks),
    /// To be read into `places`, in `pieces` that threads share.
    Unread {
        ranks: Unread<'a>,
        rows: &'a [u32],
        places: &'a mut NodeRanks,
        pieces: usize,
    },
    /// Added up already: see [`super::Histograms`].
    Added(&'a [[f64; 2]]),
}

/// Buckets in the order of a search.
#[derive(Clone, Copy)]
struct Ordered<'a, B> {
    sums: &'a [B],
    /// Empty if the weights will do.
    sizes: &'a [u32],
}

#[inline(always)]
pub(super) fn best<S: BucketSweep>(
    sweep: S,
    RankedNode { rows, order, buckets }: &mut RankedNode,
    constraints: SplitConstraints,
    tolerance: f64,
) -> Option<Candidate> {
    let SplitConstraints { min_leaf_rows: least, min_gain, .. } = constraints;
    let Buckets { sums, sizes, ordered_sums, ordered_sizes } = buckets;
    let (sums, ranks): (&[S::Bucket], Option<&NodeRanks>) = match *rows {
        RankedRows::Read(ranks) => {
            let sums = cleared(sums, ranks.count());
            ranks.add_up(sweep.cells(), sums, S::add_to_bucket);
            (sums, Some(ranks))
        }
        RankedRows::Unread { ranks, rows, ref mut places, pieces } => {
            let (sums, unread) = (cleared(sums, ranks.count()), places.turn_to(ranks, rows.len()));
            match pieces {
                1 => unread.read_and_add_up(rows, sweep.cells(), sums, S::add_to_bucket),
                _ => fill_in_pieces::<S>(unread, rows, sweep.cells(), sums, pieces),
            }
            (sums, Some(places))
        }
        RankedRows::Added(sums) => (bytemuck::cast_slice(sums), None),
    };
    let count = sums.len();
    let sizes: &[u32] = match ranks {
        Some(ranks) if least > 1 && !sweep.weighs_rows(ranks.places().len()) => {
            let sizes = cleared(sizes, count);
            ranks.add_up(ranks.places(), sizes, |size, _| *size += 1);
            sizes
        }
        _ => &[],
    };
    let ordered = Ordered { sums, sizes };

    if let Some(order) = order {
        order_by_mean::<S>(sums, order);
        let (sums, sizes) =
            (in_order(sums, order, ordered_sums), in_order(sizes, order, ordered_sizes));
        let (last, gain) = Ordered { sums, sizes }.scan(sweep, [least; 2], min_gain, tolerance)?;
        return Some(Candidate { gain, division: Division::Places { left: last + 1 } });
    }
    let (mut best, mut missing_go_left) =
        (ordered.scan(sweep.clone(), [least; 2], min_gain, tolerance), false);
    if ranks.is_some_and(|ranks| ranks.has_missing) {
        let (mut sweep, missing) = (sweep, count - 1);
        sweep.shift_bucket(sums[missing]);
        let least = [least.saturating_sub(ordered.size::<S>(missing) as usize), least];
        let min_gain = best.map_or(min_gain, |(_, gain)| gain + tolerance);
        let present = Ordered { sums: &sums[..missing], sizes };
        if let Some(left) = present.scan(sweep, least, min_gain, tolerance) {
            (best, missing_go_left) = (Some(left), true);
        }
    }
    let (low, gain) = best?;
    let is_used = |&place: &usize| S::read_bucket(sums[place])[0] > 0.0;
    let (low, high) = (low as u32, (low + 1..count).find(is_used).expect("a side has rows") as u32);
    Some(Candidate { gain, division: Division::PlaceCut { low, high, missing_go_left } })
}

#[inline(never)]
fn fill_in_pieces<S: BucketSweep>(
    places: UnreadPlaces,
    rows: &[u32],
    cells: &[S::Cell],
    sums: &mut [S::Bucket],
    pieces: usize,
) {
    let (size, count) = (rows.len().div_ceil(pieces), sums.len());
    let places = places.in_pieces(size);
    let fill = |(places, (rows, cells)): (UnreadPlaces, _)| {
        let mut own = vec![Zeroable::zeroed(); count];
        places.read_and_add_up(rows, cells, &mut own, S::add_to_bucket);
        own
    };
    let parts = places.zip(rows.par_chunks(size).zip(cells.par_chunks(size)));
    for part in parts.map(fill).collect::<Vec<_>>() {
        sums.iter_mut().zip(part).for_each(|(sum, own)| S::merge_buckets(sum, own));
    }
}

/// At least `count` items, holding anything.
#[inline(always)]
fn room<T: Pod>(buffer: &mut Vec<Block>, count: usize) -> &mut [T] {
    let blocks = (count * size_of::<T>()).div_ceil(size_of::<Block>()).max(1);
    if buffer.len() < blocks {
        *buffer = vec![[0; _]; blocks.next_power_of_two()];
    }
    bytemuck::cast_slice_mut(&mut buffer[..blocks])
}

#[inline(always)]
fn cleared<T: Pod>(buffer: &mut Vec<Block>, count: usize) -> &mut [T] {
    let items = room(buffer, count);
    match bytemuck::cast_slice_mut::<T, Block>(items) {
        [only] => *only = [0; _],
        all => all.fill([0; _]),
    }
    &mut items[..count]
}

#[inline(always)]
fn in_order<'a, T: Pod>(items: &[T], order: &[u64], buffer: &'a mut Vec<Block>) -> &'a [T] {
    if items.is_empty() {
        return &[];
    }
    let ordered = &mut room(buffer, order.len())[..order.len()];
    ordered.iter_mut().zip(order).for_each(|(own, &place)| *own = items[place as usize]);
    ordered
}

/// Equal means keep the order of their places.
#[inline(always)]
fn order_by_mean<S: BucketSweep>(sums: &[S::Bucket], order: &mut Vec<u64>) {
    order.resize(sums.len(), 0);
    let (places, mut used) = (&mut order[..], 0);
    for (place, &bucket) in (0..).zip(sums) {
        places[used] = place;
        used += usize::from(S::read_bucket(bucket)[0] > 0.0);
    }
    order.truncate(used);
    let place_bits = sums.len().next_power_of_two() as u64 - 1;
    for place in order.iter_mut() {
        let [weight, sum] = S::read_bucket(sums[*place as usize]);
        *place |= order_key(sum / weight) & !place_bits;
    }
    order.sort_unstable();
    order.iter_mut().for_each(|item| *item &= place_bits);
}

impl<B: Copy> Ordered<'_, B> {
    /// The rows of a bucket; where a leaf needs only one, anything positive if it has some.
    #[inline(always)]
    fn size<S: BucketSweep<Bucket = B>>(self, at: usize) -> f64 {
        self.sizes.get(at).map_or_else(|| S::read_bucket(self.sums[at])[0], |&rows| rows.into())
    }

    /// The last bucket on the left of the best boundary with `least` rows on its sides, and the gain.
    #[inline(always)]
    fn scan<S: BucketSweep<Bucket = B>>(
        self,
        mut sweep: S,
        least: [usize; 2],
        min_gain: f64,
        tolerance: f64,
    ) -> Option<(usize, f64)> {
        let has_enough = |least: usize| {
            let (mut rows, too_few) = (0.0, least.saturating_sub(1) as f64);
            move |&at: &usize| {
                rows += self.size::<S>(at);
                rows > too_few
            }
        };
        let (mut first, mut fills_left) = (0, has_enough(least[0]));
        while first < self.sums.len() && !fills_left(&first) {
            sweep.shift_bucket(self.sums[first]);
            first += 1;
        }
        let end = (first + 1..self.sums.len()).rfind(has_enough(least[1]))?;
        let (mut record, mut rest) = (BestCut::new(min_gain, tolerance), &self.sums[first..end]);
        if S::BOUNDS_BLOCKS && rest.len() >= MIN_BOUNDED_BUCKETS {
            while let Some((block, after)) = rest.split_first_chunk::<BLOCK>() {
                let before = sweep.clone();
                if sweep.shift_buckets(block).may_exceed(record.min_gain) {
                    try_each(before, block, end - after.len(), &mut record);
                }
                rest = after;
            }
        }
        try_each(sweep, rest, end, &mut record);
        record.best
    }
}

/// Tries the boundary after each of the buckets that come before the one at `end`.
#[inline(always)]
fn try_each<S: BucketSweep>(mut sweep: S, buckets: &[S::Bucket], end: usize, record: &mut BestCut) {
    let mut rest = buckets.iter();
    // An inner loop for the usual case, in which the record stays as it is.
    while rest.any(|&bucket| {
        sweep.shift_bucket(bucket);
        sweep.may_exceed(record.min_gain)
    }) {
        record.offer(end - 1 - rest.len(), sweep.gain());
    }
}
