//! The commonest case: two classes, with no weights or the small whole ones of a bootstrap.
//!
//! A row is two bytes, and a block of them adds up as plain integers. With D the excess of the
//! second class on the left, and L, R and W the weights of the sides and of the node, the Gini
//! gain is 2 D² W / (L R). The entropy gain never exceeds Pearson's χ², which is D² W / (L R p q).

use super::buckets::{self, Bucket, RankedNode};
use super::levels::Group;
use super::{
    BLOCK, Bound, Candidate, NLogN, ScalarSweep, Scorer, SplitConstraints, Sweep, larger, smaller,
};
use crate::data::{ByPosition, Lookup, SortedList};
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
        let (cells, node) = Default::default();
        Some(Counts { packed, n_log_n: &n_log_n.0, cells, node, tolerance: 0.0 })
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

impl<const ENTROPY: bool> Scorer for Counts<'_, ENTROPY> {
    fn load(&mut self, rows: &[u32]) -> Node {
        let mut node = ClassCounts::default();
        for (cell, &row) in self.cells.reset(rows.len()).iter_mut().zip(rows) {
            let packed = u16::from(self.packed[row as usize]);
            *cell = (packed >> 1) * (256 | packed & 1);
            node.add(*cell);
        }
        let [weight, seconds] = node.floats();
        self.node = node;
        // Counts are exact, so only the last steps to a gain are rounded.
        self.tolerance = if ENTROPY {
            32.0 * f64::EPSILON * self.n_log_n[node.weight]
        } else {
            super::relative_rounding(0) * seconds * (weight - seconds) / weight
        };
        super::two_class_leaf(rows.len(), weight - seconds, seconds)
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

    fn best_by_rank(&self, node: RankedNode, constraints: SplitConstraints) -> Option<Candidate> {
        buckets::best(self.sweep(self.node), node, constraints, self.tolerance)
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

    /// D is furthest out if one class's rows all come first in the block, and L R least at an end.
    #[inline(always)]
    fn shift_block(&mut self, block: &[u32; BLOCK]) -> Bound {
        let sum = block.iter().map(|&entry| self.cells.get(entry)).sum();
        let ([weight, seconds], [before, seconds_before]) =
            (self.both.floats(), self.left.floats());
        self.left.add(sum);
        let [after, seconds_after] = self.left.floats();
        let (firsts_before, firsts_after) = (before - seconds_before, after - seconds_after);
        let rise = seconds_after * (weight - seconds) - firsts_before * seconds;
        let fall = firsts_after * seconds - seconds_before * (weight - seconds);
        let product = |left: f64| left * (weight - left);
        self.quotient(larger(rise, fall), smaller(product(before + 1.0), product(after)))
    }

    #[inline]
    fn shift(&mut self, entry: u32) {
        self.left.add(self.cells.get(entry));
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

    /// The weight goes in the high half of one word, and the second class in the low half.
    #[inline(always)]
    fn add_to_bucket(&self, position: u32, bucket: &mut Bucket) {
        let cell = u64::from(self.cells.get(position));
        bucket[0] += (cell << 24 | cell) & 0xFF_0000_00FF;
    }

    #[inline(always)]
    fn read_bucket([halves, _]: Bucket) -> [f64; 2] {
        [(halves >> 32) as u32, halves as u32].map(f64::from)
    }

    #[inline]
    fn shift_group(&mut self, group: &Group, _: &[u32]) {
        self.left.weight += group.weight as i64 as usize;
        self.left.seconds += group.sum as i64 as usize;
    }
}
