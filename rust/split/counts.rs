//! The commonest case: two classes, with no weights or the small whole ones of a bootstrap.
//!
//! A row is two bytes, and a block of them adds up as plain integers. With D the excess of the
//! second class on the left, and L, R and W the weights of the sides and of the node, the Gini
//! gain is 2 D² W / (L R). The entropy gain never exceeds Pearson's χ², which is D² W / (L R p q).

use super::buckets::{self, BucketSweep, RankedNode};
use super::levels::Group;
use super::{
    BLOCK, Bound, Candidate, NLogN, ScalarSweep, Scorer, SplitConstraints, Sweep, larger, smaller,
};
use crate::data::{ByPosition, Lookup, SortedList, gather};
use crate::simd::vectorised;
use crate::tree::Node;

/// A block's weights must add up within a byte.
const MAX_WEIGHT: u8 = u8::MAX / BLOCK as u8;

/// The weight of some rows, and that of the second class among them.
#[derive(Clone, Copy, Default)]
struct ClassCounts {
    weight: usize,
    seconds: usize,
}

impl ClassCounts {
    /// Adds a cell, or the sum of up to [`BLOCK`] of them.
    #[inline(always)]
    fn add(&mut self, cell: u16) {
        self.weight += usize::from(cell >> 8);
        self.seconds += usize::from(cell & 255);
    }

    #[inline(always)]
    fn without(self, part: ClassCounts) -> ClassCounts {
        ClassCounts { weight: self.weight - part.weight, seconds: self.seconds - part.seconds }
    }

    /// Signed, as that converts in one instruction.
    #[inline(always)]
    fn floats(self) -> [f64; 2] {
        [self.weight as i64 as f64, self.seconds as i64 as f64]
    }
}

/// Measures entropy if `ENTROPY`, and otherwise the Gini index.
pub(super) struct Counts<'a, const ENTROPY: bool> {
    /// By row of the table: the weight, above one bit for the class.
    packed: Vec<u8>,
    n_log_n: &'a [f64],
    /// A row's weight, above a byte that repeats it for the second class.
    cells: ByPosition<u16>,
    /// The cells of a subtree's rows.
    kept: Vec<u16>,
    node: ClassCounts,
    tolerance: f64,
}

impl<'a, const ENTROPY: bool> Counts<'a, ENTROPY> {
    /// `None` if the weights do not suit.
    pub fn new(labels: &[i32], weights: Option<&[f64]>, n_log_n: &'a NLogN) -> Option<Self> {
        let mut packed: Vec<u8> = labels.iter().map(|&label| 2 | u8::from(label == 1)).collect();
        if let Some(weights) = weights {
            let mut total = 0;
            for (row, &weight) in packed.iter_mut().zip(weights) {
                let count = (weight as u8).min(MAX_WEIGHT);
                if f64::from(count) != weight {
                    return None;
                }
                (*row, total) = (count << 1 | *row & 1, total + usize::from(count));
            }
            if total >= if ENTROPY { n_log_n.0.len() } else { u32::MAX as usize } {
                return None;
            }
        }
        let (cells, kept, node) = Default::default();
        Some(Counts { packed, n_log_n: &n_log_n.0, cells, kept, node, tolerance: 0.0 })
    }

    #[inline(always)]
    fn describe(&mut self, rows: usize) -> Node {
        let (mut node, (blocks, rest)) =
            (ClassCounts::default(), self.cells.reset(rows).as_chunks::<BLOCK>());
        blocks.iter().for_each(|block| node.add(block.iter().sum()));
        node.add(rest.iter().sum());
        let [weight, seconds] = node.floats();
        self.node = node;
        // Counts are exact, so only the last steps to a gain are rounded.
        self.tolerance = if ENTROPY {
            32.0 * f64::EPSILON * self.n_log_n[node.weight]
        } else {
            super::relative_rounding(0) * seconds * (weight - seconds) / weight
        };
        super::two_class_leaf(rows, weight - seconds, seconds)
    }

    #[inline]
    fn sweep(&self, both: ClassCounts) -> Sides<'_, ENTROPY> {
        Sides {
            cells: self.cells.lookup(),
            n_log_n: self.n_log_n,
            both,
            left: ClassCounts::default(),
        }
    }
}

#[inline(always)]
fn unpack(packed: u8) -> u16 {
    u16::from(packed >> 1) * (256 | u16::from(packed & 1))
}

impl<const ENTROPY: bool> Scorer for Counts<'_, ENTROPY> {
    fn load(&mut self, rows: &[u32]) -> Node {
        for (cell, &row) in self.cells.reset(rows.len()).iter_mut().zip(rows) {
            *cell = unpack(self.packed[row as usize]);
        }
        self.describe(rows.len())
    }

    fn keep(&mut self, rows: &[u32]) {
        self.kept.clear();
        self.kept.extend(rows.iter().map(|&row| unpack(self.packed[row as usize])));
    }

    fn load_kept(&mut self, _: &[u32], kept_at: &[u32]) -> Node {
        gather(&self.kept, kept_at, self.cells.reset(kept_at.len()));
        self.describe(kept_at.len())
    }

    fn tolerance(&self) -> f64 {
        self.tolerance
    }

    fn best(&self, list: &SortedList, constraints: SplitConstraints) -> Option<Candidate> {
        let cells = self.cells.lookup();
        let mut left_out = ClassCounts::default();
        super::left_out(list, constraints).iter().for_each(|&entry| left_out.add(cells.get(entry)));
        super::best_scalar(
            self.sweep(self.node.without(left_out)),
            list,
            constraints,
            self.tolerance,
        )
    }

    fn best_by_rank(
        &self,
        node: &mut RankedNode,
        constraints: SplitConstraints,
    ) -> Option<Candidate> {
        vectorised(
            #[inline(always)]
            || buckets::best(self.sweep(self.node), node, constraints, self.tolerance),
        )
    }

    fn gain_per_squared_error(&self) -> Option<f64> {
        (!ENTROPY).then_some(2.0)
    }

    fn residuals(&self, out: &mut [[f64; 2]]) {
        let [weight, seconds] = self.node.floats();
        let mean = seconds / weight;
        for (out, cell) in out.iter_mut().zip(self.cells.lookup().values()) {
            let [weight, second] = [cell >> 8, cell & 255].map(f64::from);
            *out = [weight, second - weight * mean];
        }
    }
}

#[derive(Clone)]
struct Sides<'a, const ENTROPY: bool> {
    cells: Lookup<'a, u16>,
    n_log_n: &'a [f64],
    both: ClassCounts,
    left: ClassCounts,
}

impl<const ENTROPY: bool> Sides<'_, ENTROPY> {
    /// The Gini gain or χ², from D W and L R.
    #[inline(always)]
    fn quotient(&self, excess: f64, product: f64) -> Bound {
        let [weight, seconds] = self.both.floats();
        let scale = if ENTROPY { seconds * (weight - seconds) / weight } else { weight / 2.0 };
        Bound { numerator: excess * excess, denominator: product * scale }
    }

    /// D is furthest out if one class's rows all came first, and L R least at an end.
    #[inline(always)]
    fn bound_since(&self, before: ClassCounts) -> Bound {
        let ([weight, seconds], [before, seconds_before]) = (self.both.floats(), before.floats());
        let [after, seconds_after] = self.left.floats();
        let (firsts_before, firsts_after) = (before - seconds_before, after - seconds_after);
        let rise = seconds_after * (weight - seconds) - firsts_before * seconds;
        let fall = firsts_after * seconds - seconds_before * (weight - seconds);
        let product = |left: f64| left * (weight - left);
        self.quotient(larger(rise, fall), smaller(product(before + 1.0), product(after)))
    }

    /// D W and L R at the boundary.
    #[inline(always)]
    fn excess_and_product(&self) -> [f64; 2] {
        let ([weight, seconds], [left, left_seconds]) = (self.both.floats(), self.left.floats());
        [left_seconds * weight - seconds * left, left * (weight - left)]
    }
}

impl<const ENTROPY: bool> Sweep for Sides<'_, ENTROPY> {
    const BOUNDS_BLOCKS: bool = true;

    #[inline]
    fn is_large(&self) -> bool {
        self.cells.is_large()
    }

    #[inline]
    fn prefetch(&self, entry: u32) {
        self.cells.prefetch(entry);
    }

    #[inline(always)]
    fn shift_block(&mut self, block: &[u32; BLOCK]) -> Bound {
        let before = self.left;
        self.left.add(block.iter().map(|&entry| self.cells.get(entry)).sum());
        self.bound_since(before)
    }

    #[inline]
    fn shift(&mut self, entry: u32) {
        self.left.add(self.cells.get(entry));
    }

    fn merge(&mut self, other: &Self) {
        self.left.weight += other.left.weight;
        self.left.seconds += other.left.seconds;
    }

    #[inline]
    fn swap_sides(&mut self) {
        self.left = self.both.without(self.left);
    }

    #[inline(always)]
    fn gain(&self) -> f64 {
        if ENTROPY {
            let table = self.n_log_n;
            let entropy = |ClassCounts { weight, seconds }| {
                table[weight] - table[seconds] - table[weight - seconds]
            };
            return entropy(self.both)
                - (entropy(self.left) + entropy(self.both.without(self.left)));
        }
        let [excess, product] = self.excess_and_product();
        let Bound { numerator, denominator } = self.quotient(excess, product);
        numerator / denominator
    }

    #[inline(always)]
    fn may_exceed(&self, min_gain: f64) -> bool {
        if ENTROPY {
            return self.gain() > min_gain;
        }
        let [excess, product] = self.excess_and_product();
        self.quotient(excess, product).may_exceed(min_gain)
    }
}

impl<const ENTROPY: bool> ScalarSweep for Sides<'_, ENTROPY> {
    #[inline(always)]
    fn moments(&self, entries: &[u32]) -> [f64; 2] {
        let mut tally = ClassCounts::default();
        tally.add(entries.iter().map(|&entry| self.cells.get(entry)).sum());
        tally.floats()
    }

    #[inline]
    fn shift_group(&mut self, group: &Group, _: &[u32]) {
        self.left.weight += group.weight as i64 as usize;
        self.left.seconds += group.sum as i64 as usize;
    }
}

impl<const ENTROPY: bool> BucketSweep for Sides<'_, ENTROPY> {
    /// The weight is in the high half, and the second class in the low half.
    type Bucket = u64;
    type Cell = u16;

    #[inline(always)]
    fn cells(&self) -> &[u16] {
        self.cells.values()
    }

    #[inline(always)]
    fn add_to_bucket(bucket: &mut u64, cell: u16) {
        *bucket += (u64::from(cell) * (1 << 24 | 1)) & 0xFF_0000_00FF;
    }

    fn merge_buckets(bucket: &mut u64, other: u64) {
        *bucket += other;
    }

    #[inline(always)]
    fn read_bucket(bucket: u64) -> [f64; 2] {
        [(bucket >> 32) as u32, bucket as u32].map(f64::from)
    }

    #[inline(always)]
    fn shift_bucket(&mut self, bucket: u64) {
        self.left.weight += (bucket >> 32) as usize;
        self.left.seconds += bucket as u32 as usize;
    }

    #[inline(always)]
    fn shift_buckets(&mut self, block: &[u64; BLOCK]) -> Bound {
        let before = self.left;
        self.shift_bucket(block.iter().sum());
        self.bound_since(before)
    }

    #[inline]
    fn weighs_rows(&self, rows: usize) -> bool {
        self.both.weight == rows
    }
}
