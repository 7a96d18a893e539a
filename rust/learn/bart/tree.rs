//! One tree of a running chain, and the passes over the rows that a move needs.

use std::ops::Range;

use aligned_vec::{AVec, CACHELINE_ALIGN};
use rand::RngExt;

use super::grid::Grid;
use super::informed::{for_each_row, logistic};
use super::leaves::Leaves;
use super::moves::Proposal;
use super::prior::Fork;
use crate::model::bart::{History, MISSING, Relabel};
use crate::simd::BinSet;
use crate::simd::labels::{self as kernels, PADDING};
use crate::support::random::Stream;

pub struct CurrentTree {
    pub forks: Vec<Fork>,
    /// The leaf of each row.
    pub labels: AVec<u8>,
    pub values: Vec<i32>,
    pub leaf_rows: Vec<u32>,
    /// Whether its history has this shape as its last.
    pub is_recorded: bool,
}

impl CurrentTree {
    pub fn root(rows: usize, grid: &Grid) -> Self {
        CurrentTree {
            forks: Vec::new(),
            labels: padded(&vec![0; rows], PADDING, grid),
            values: vec![0],
            leaf_rows: vec![rows as u32],
            is_recorded: false,
        }
    }

    pub fn fitted_sum(&self) -> i64 {
        let leaves = self.leaf_rows.iter().zip(&self.values);
        leaves.map(|(&rows, &value)| i64::from(rows) * i64::from(value)).sum()
    }

    pub fn record(&mut self, history: &mut History, grid: &Grid) {
        if !self.is_recorded {
            let step = |fork: &Fork| {
                fork.relabel_for_new_rows(grid.occupied[fork.column as usize], &self.leaf_rows)
            };
            history.push_shape(self.forks.iter().map(step), &self.leaf_rows);
            self.is_recorded = true;
        }
        history.push_draw(&self.values);
    }

    /// Draws a side for every level at one fork, by the likelihood given the leaf values. The
    /// levels are then independent, so one pass settles them all. `residuals` lack this tree.
    pub fn draw_sides(
        &self,
        index: usize,
        (residuals, noise_variance): (&[i32], f64),
        grid: &Grid,
        scratch: &mut [AVec<u8>; 2],
        rng: &mut Stream,
    ) -> BinSet {
        let fork = &self.forks[index];
        let column = grid.binned.column(fork.column);
        // The leaf that each row would reach on either side.
        let [left, right] = scratch;
        kernels::merge(left, &self.labels, fork.from, fork.end - 1, 0);
        right.copy_from_slice(left);
        kernels::move_range(right, column, fork.from, fork.to, 0, MISSING);
        for below in &self.forks[index + 1..index + fork.leaves().len() - 1] {
            let labels = if below.from < fork.to { &mut *left } else { &mut *right };
            below.relabel().apply(labels, &grid.binned, 0..residuals.len());
        }
        let mut gains = [0.0; 256];
        let (left, right) = (&left[..], &right[..]);
        for_each_row(&self.labels, fork.leaves(), |row| {
            let [low, high] = [left[row], right[row]].map(|leaf| self.values[usize::from(leaf)]);
            let (low, high, residual) = (i64::from(low), i64::from(high), residuals[row]);
            let gain = (high - low).wrapping_mul(2 * i64::from(residual) - low - high);
            gains[usize::from(column[row])] += gain as f64;
        });
        let mut sides = BinSet(rng.random());
        for (bin, gain) in (0..=MISSING).zip(gains).filter(|&(_, gain)| gain != 0.0) {
            sides = sides.with(bin, rng.random::<f64>() < logistic(0.5 * gain / noise_variance));
        }
        sides
    }
}

/// The rows under a proposed subtree.
pub struct Draft {
    /// Each row's leaf in the whole tree.
    pub labels: AVec<u8>,
    /// The leaves of the subtree alone.
    pub leaves: Leaves,
    steps: Vec<Relabel>,
}

impl Draft {
    pub fn new(grid: &Grid) -> Self {
        Draft { labels: padded(&[], PADDING, grid), leaves: Leaves::default(), steps: Vec::new() }
    }

    pub fn start(&mut self, forks: &[Fork]) {
        self.steps.clear();
        self.steps.extend(forks.iter().map(Fork::relabel));
        self.leaves.reset(forks.len() + 1);
    }

    /// `residuals` and the tree's `labels` are those of `rows`.
    #[inline]
    pub fn add_block(
        &mut self,
        Proposal { old_leaves: old, new_leaves: new, .. }: &Proposal,
        rows: Range<usize>,
        (residuals, labels): (&[i32], &[u8]),
        grid: &Grid,
    ) {
        let draft = &mut self.labels[rows.clone()];
        kernels::merge(draft, labels, new.start, old.end - 1, new.end.wrapping_sub(old.end) as i8);
        for step in &self.steps {
            self.leaves.rows[usize::from(step.to - new.start)] +=
                step.apply(draft, &grid.binned, rows.clone());
        }
        self.leaves.add_sums_after_first(residuals, draft, new.start);
    }

    pub fn finish(&mut self, proposal: &Proposal, of_tree: &Leaves) {
        let (old, first) = (proposal.replaced(), proposal.new_leaves.start);
        self.leaves.complete_sums(of_tree.sums[old.clone()].iter().sum());
        // So far each leaf has the rows that were moved to it, though some went further.
        let rows = &mut self.leaves.rows;
        rows[0] = of_tree.rows[old].iter().sum();
        for step in &self.steps {
            rows[usize::from(step.from - first)] -= rows[usize::from(step.to - first)];
        }
    }
}

/// `values`, and then `filler` to a column's length. Aligned, so that no vector straddles two cache
/// lines.
pub fn padded<T: Copy>(values: &[T], filler: T, grid: &Grid) -> AVec<T> {
    let values = values.iter().copied().chain(std::iter::repeat(filler));
    AVec::from_iter(CACHELINE_ALIGN, values.take(grid.binned.padded_rows))
}
