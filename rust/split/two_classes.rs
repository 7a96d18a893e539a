//! The commonest case: two classes, with no weights or the small whole ones of a bootstrap.
//!
//! A row is two bytes, and a block of them adds up as plain integers. With D the excess of the
//! second class on the left, and L, R and W the weights of the sides and of the node, the Gini
//! gain is 2 D² W / (L R). The entropy gain never exceeds Pearson's χ², which is D² W / (L R p q).

use super::histogram::{self, BinSweep};
use super::{
    BOUND_SPAN, BinBuffers, Candidate, Criterion, LaneGain, LaneRows, NLogN, Objective, Outline,
    Scorer, SplitConstraints, Sweep, Weighting, larger, smaller, threshold,
};
use crate::data::{ByPosition, Lookup, RowBins, SortedList};
use crate::simd::vectorised;
use crate::tree::Node;

/// A block's weights must add up within a byte.
const MAX_WEIGHT: u8 = u8::MAX / BOUND_SPAN as u8;

/// The weight of some rows, and that of the second class among them.
#[derive(Clone, Copy, Default)]
struct ClassCounts {
    weight: usize,
    seconds: usize,
}

impl ClassCounts {
    /// Adds a cell, or the sum of up to [`BOUND_SPAN`] of them.
    #[inline(always)]
    fn add(&mut self, cell: u16) {
        self.weight += usize::from(cell >> 8);
        self.seconds += usize::from(cell & 255);
    }

    #[inline(always)]
    fn with_bin(self, bin: u64) -> ClassCounts {
        let (weight, seconds) = ((bin >> 32) as usize, bin as u32 as usize);
        ClassCounts { weight: self.weight + weight, seconds: self.seconds + seconds }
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
pub(super) struct TwoClasses<'a, const ENTROPY: bool> {
    /// By row of the table: its weight, above a byte that repeats it for the second class.
    packed: Vec<u16>,
    max_weight: u8,
    n_log_n: &'a NLogN,
    /// Those of the node's rows.
    cells: ByPosition<u16>,
    node: ClassCounts,
    /// Whether each of the node's rows weighs one.
    weighs_rows: bool,
    rows: usize,
    tolerance: f64,
}

impl<'a, const ENTROPY: bool> TwoClasses<'a, ENTROPY> {
    /// `None` if the weights do not suit.
    pub fn new(labels: &[i32], weights: Option<&[f64]>, n_log_n: &'a NLogN) -> Option<Self> {
        let mut packed: Vec<u16> =
            labels.iter().map(|&label| 256 | u16::from(label == 1)).collect();
        if let Some(weights) = weights {
            let mut total = 0;
            for (row, &weight) in packed.iter_mut().zip(weights) {
                let count = (weight as u8).min(MAX_WEIGHT);
                if f64::from(count) != weight {
                    return None;
                }
                (*row, total) = (u16::from(count) * *row, total + usize::from(count));
            }
            if total >= if ENTROPY { n_log_n.0.len() } else { i32::MAX as usize } {
                return None;
            }
        }
        let (cells, node, weighs_rows, rows, tolerance) = Default::default();
        let max_weight = (packed.iter().copied().fold(256, u16::max) >> 8) as u8;
        Some(TwoClasses { packed, max_weight, n_log_n, cells, node, weighs_rows, rows, tolerance })
    }

    #[inline(always)]
    fn sweep(&self) -> Sides<'_, ENTROPY> {
        Sides {
            cells: self.cells.lookup(),
            n_log_n: &self.n_log_n.0,
            weighs_rows: self.weighs_rows,
            both: self.node,
            left: ClassCounts::default(),
        }
    }
}

impl<const ENTROPY: bool> Scorer for TwoClasses<'_, ENTROPY> {
    fn load(&mut self, rows: &[u32]) -> Node {
        let (cells, mut node) = (self.cells.reset(rows.len()), ClassCounts::default());
        let ((blocks, rest), (row_blocks, last_rows)) =
            (cells.as_chunks_mut::<BOUND_SPAN>(), rows.as_chunks::<BOUND_SPAN>());
        let copy = |cells: &mut [u16], rows: &[u32]| {
            let own = |(cell, &row): (&mut u16, &u32)| {
                *cell = self.packed[row as usize];
                *cell
            };
            cells.iter_mut().zip(rows).map(own).sum()
        };
        blocks.iter_mut().zip(row_blocks).for_each(|(cells, rows)| node.add(copy(cells, rows)));
        node.add(copy(rest, last_rows));
        (self.node, self.rows, self.weighs_rows) = (node, rows.len(), node.weight == rows.len());
        let [weight, seconds] = self.node.floats();
        // Counts are exact, so only the last steps to a gain are rounded.
        self.tolerance = if ENTROPY {
            32.0 * f64::EPSILON * self.n_log_n.0[self.node.weight]
        } else {
            super::relative_rounding(0) * seconds * (weight - seconds) / weight
        };
        super::two_class_leaf(rows.len(), weight - seconds, seconds)
    }

    fn objective(&self) -> &dyn Objective {
        self
    }

    fn squared_residuals(&self, out: &mut Vec<f64>) {
        let [weight, seconds] = self.node.floats();
        let share = seconds / weight;
        let square =
            |&cell: &u16| 2.0 * (f64::from(cell & 255) - f64::from(cell >> 8) * share).powi(2);
        out.clear();
        out.extend(self.cells.lookup().values()[..self.rows].iter().map(square));
    }
}

impl<const ENTROPY: bool> Objective for TwoClasses<'_, ENTROPY> {
    fn outline(&self) -> Outline<'_> {
        let [weight, seconds] = self.node.floats();
        let (criterion, max_gain) = match ENTROPY {
            true => (Criterion::Entropy, self.sweep().entropy(self.node)),
            false => (Criterion::Gini, 2.0 * seconds * (weight - seconds) / weight),
        };
        Outline {
            tolerance: self.tolerance,
            max_gain,
            lane_gain: LaneGain::Classes(criterion, self.n_log_n),
            classes: 2,
            weighting: if self.weighs_rows { Weighting::Ones } else { Weighting::Whole },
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
        let [weight, seconds] = self.node.floats();
        let cells = &self.cells.lookup().values()[..indices.len()];
        rows.of_two_classes(cells, |cell| cell, self.max_weight, [weight - seconds, seconds]);
    }
}

#[derive(Clone)]
struct Sides<'a, const ENTROPY: bool> {
    cells: Lookup<'a, u16>,
    n_log_n: &'a [f64],
    weighs_rows: bool,
    both: ClassCounts,
    left: ClassCounts,
}

impl<const ENTROPY: bool> Sides<'_, ENTROPY> {
    /// The Gini gain, or χ², is (D W)² over L R times this.
    #[inline(always)]
    fn scale(&self) -> f64 {
        let [weight, seconds] = self.both.floats();
        if ENTROPY { seconds * (weight - seconds) / weight } else { weight / 2.0 }
    }

    #[inline(always)]
    fn entropy(&self, ClassCounts { weight, seconds }: ClassCounts) -> f64 {
        self.n_log_n[weight] - self.n_log_n[seconds] - self.n_log_n[weight - seconds]
    }

    /// Moves on to `after`, unless a boundary on the way may exceed `min_gain`. D is furthest out if
    /// one class's rows all came first, and L R least at an end.
    #[inline(always)]
    fn pass_to(&mut self, after: ClassCounts, min_gain: f64) -> bool {
        let ([weight, seconds], [before, seconds_before]) =
            (self.both.floats(), self.left.floats());
        let [left, seconds_after] = after.floats();
        let (firsts_before, firsts_after) = (before - seconds_before, left - seconds_after);
        let rise = seconds_after * (weight - seconds) - firsts_before * seconds;
        let fall = firsts_after * seconds - seconds_before * (weight - seconds);
        let product = |left: f64| left * (weight - left);
        let (peak, product) = (larger(rise, fall), smaller(product(before + 1.0), product(left)));
        let is_passed = peak * peak <= min_gain * (product * self.scale());
        if is_passed {
            self.left = after;
        }
        is_passed
    }

    /// The Gini gain at the boundary, as a numerator and a denominator.
    #[inline(always)]
    fn quotient(&self) -> [f64; 2] {
        let ([weight, seconds], [left, left_seconds]) = (self.both.floats(), self.left.floats());
        let excess = left_seconds * weight - seconds * left;
        [excess * excess, left * (weight - left) * self.scale()]
    }
}

impl<const ENTROPY: bool> Sweep for Sides<'_, ENTROPY> {
    type Cell = u16;

    #[inline(always)]
    fn cells(&self) -> Lookup<'_, Self::Cell> {
        self.cells
    }

    #[inline(always)]
    fn shift(&mut self, entry: u32) {
        self.left.add(self.cells.get(entry));
    }

    #[inline(always)]
    fn leave_out(&mut self, entries: &[u32]) {
        self.shift_all(entries);
        self.both = self.both.without(std::mem::take(&mut self.left));
    }

    #[inline(always)]
    fn swap_sides(&mut self) {
        self.left = self.both.without(self.left);
    }

    #[inline(always)]
    fn gain(&self) -> f64 {
        if ENTROPY {
            let right = self.both.without(self.left);
            return self.entropy(self.both) - (self.entropy(self.left) + self.entropy(right));
        }
        let [numerator, denominator] = self.quotient();
        numerator / denominator
    }

    #[inline(always)]
    fn may_exceed(&self, min_gain: f64) -> bool {
        if ENTROPY {
            return self.gain() > min_gain;
        }
        let [numerator, denominator] = self.quotient();
        numerator > min_gain * denominator
    }

    #[inline(always)]
    fn pass_over(&mut self, block: &[u32; BOUND_SPAN], min_gain: f64) -> bool {
        let mut after = self.left;
        after.add(block.iter().map(|&entry| self.cells.get(entry)).sum());
        self.pass_to(after, min_gain)
    }
}

impl<const ENTROPY: bool> BinSweep for Sides<'_, ENTROPY> {
    /// The weight is in the high half, and that of the second class in the low half.
    type Bin = u64;

    #[inline(always)]
    fn add_to_bin(bin: &mut u64, cell: u16) {
        *bin += (u64::from(cell) * (1 << 24 | 1)) & 0xFF_0000_00FF;
    }

    #[inline(always)]
    fn moments(bin: u64) -> [f64; 2] {
        [(bin >> 32) as u32, bin as u32].map(f64::from)
    }

    #[inline(always)]
    fn shift_bin(&mut self, bin: u64) {
        self.left = self.left.with_bin(bin);
    }

    #[inline(always)]
    fn leave_out_bin(&mut self, bin: u64) {
        self.both = self.both.without(ClassCounts::default().with_bin(bin));
    }

    #[inline(always)]
    fn pass_over_bins(&mut self, block: &[u64; BOUND_SPAN], min_gain: f64) -> bool {
        self.pass_to(self.left.with_bin(block.iter().sum()), min_gain)
    }

    #[inline(always)]
    fn weighs_rows(&self) -> bool {
        self.weighs_rows
    }
}
