//! Entropy without logarithms: n H = n ln n − Σ nₖ ln nₖ, from a table.

use rayon::prelude::*;

use super::by_position::{ByPosition, Lookup};
use super::levels::Group;
use super::{
    BLOCK, Bound, Candidate, Criterion, Demand, ScalarSweep, Scorer, Sweep, greater, lesser,
};
use crate::data::SortedList;
use crate::tree::Node;

#[inline]
pub fn n_log_n(amount: f64) -> f64 {
    if amount > 0.0 { amount * amount.ln() } else { 0.0 }
}

/// n ln n, tabulated for whole numbers where the criterion needs it.
pub struct NLogN(Vec<f64>);

impl NLogN {
    pub fn new(criterion: Criterion, rows: usize) -> Self {
        let is_needed = matches!(criterion, Criterion::Entropy | Criterion::GainRatio);
        let counts =
            (0..if is_needed { rows + 1 } else { 0 }).into_par_iter().with_min_len(1 << 14);
        NLogN(counts.map(|count| n_log_n(count as f64)).collect())
    }

    #[inline]
    pub fn of(&self, amount: f64) -> f64 {
        let count = amount as u32;
        match self.0.get(count as usize) {
            Some(&value) if f64::from(count) == amount => value,
            _ => n_log_n(amount),
        }
    }
}

/// The commonest case, two classes and no weights, at one byte a row.
pub(super) struct TwoClassEntropy<'a> {
    labels: &'a [i32],
    table: &'a [f64],
    is_second: ByPosition<u8>,
    rows: usize,
    seconds: usize,
}

impl<'a> TwoClassEntropy<'a> {
    pub fn new(labels: &'a [i32], table: &'a NLogN) -> Self {
        TwoClassEntropy {
            labels,
            table: &table.0,
            is_second: ByPosition::default(),
            rows: 0,
            seconds: 0,
        }
    }
}

impl Scorer for TwoClassEntropy<'_> {
    fn load(&mut self, rows: &[u32]) -> Node {
        let mut seconds = 0;
        for (cell, &row) in self.is_second.reset(rows.len()).iter_mut().zip(rows) {
            *cell = u8::from(self.labels[row as usize] == 1);
            seconds += usize::from(*cell);
        }
        (self.rows, self.seconds) = (rows.len(), seconds);
        super::two_class_leaf(rows.len(), (rows.len() - seconds) as f64, seconds as f64)
    }

    fn tolerance(&self) -> f64 {
        // Counts are exact, so only the nine table entries of a gain are rounded.
        32.0 * f64::EPSILON * self.table[self.rows]
    }

    fn best(&self, list: &SortedList, demand: Demand) -> Option<Candidate> {
        let is_second = self.is_second.lookup();
        let left_out = super::left_out(list, demand);
        let rows = self.rows - left_out.len();
        let seconds_left_out: usize = left_out.iter().map(|&e| usize::from(is_second.get(e))).sum();
        let seconds = self.seconds - seconds_left_out;
        let table = self.table;
        let entropy = table[rows] - table[seconds] - table[rows - seconds];
        let sweep = Counts {
            is_second,
            table,
            entropy,
            share: seconds as f64 / rows as f64,
            rows,
            seconds,
            left_rows: 0,
            left_seconds: 0,
        };
        super::best_scalar(sweep, list, demand, self.tolerance())
    }
}

#[derive(Clone)]
struct Counts<'a> {
    is_second: Lookup<'a, u8>,
    table: &'a [f64],
    entropy: f64,
    /// Of the second class.
    share: f64,
    rows: usize,
    seconds: usize,
    left_rows: usize,
    left_seconds: usize,
}

impl Sweep for Counts<'_> {
    const BOUNDS_BLOCKS: bool = true;

    /// The gain never exceeds Pearson's χ² = D² n / (L R p q), where D is the excess of the second
    /// class on the left. D is furthest out if one class's rows all come first in the block.
    #[inline(always)]
    fn shift_block(&mut self, block: &[u32; BLOCK]) -> Bound {
        let seconds: u8 = block.iter().map(|&entry| self.is_second.get(entry)).sum();
        let (rows, left) = (self.rows as u32 as f64, self.left_rows as u32 as f64);
        let excess = self.left_seconds as u32 as f64 - self.share * left;
        let (rise, fall) = (
            f64::from(seconds) * (1.0 - self.share),
            f64::from(BLOCK as u8 - seconds) * self.share,
        );
        let peak = greater(excess + rise, fall - excess);
        let product = |left: f64| left * (rows - left);
        let least_product = lesser(product(left + 1.0), product(left + BLOCK as f64));
        self.left_rows += BLOCK;
        self.left_seconds += usize::from(seconds);
        Bound {
            numerator: peak * peak * rows,
            denominator: least_product * (self.share * (1.0 - self.share)),
        }
    }

    #[inline]
    fn shift(&mut self, entry: u32) {
        self.left_rows += 1;
        self.left_seconds += usize::from(self.is_second.get(entry));
    }

    #[inline]
    fn gain(&self) -> f64 {
        let side = |rows: usize, seconds: usize| {
            self.table[rows] - self.table[seconds] - self.table[rows - seconds]
        };
        let right = side(self.rows - self.left_rows, self.seconds - self.left_seconds);
        self.entropy - (side(self.left_rows, self.left_seconds) + right)
    }

    #[inline]
    fn may_exceed(&self, bar: f64) -> bool {
        self.gain() > bar
    }
}

impl ScalarSweep for Counts<'_> {
    #[inline]
    fn moments(&self, entry: u32) -> [f64; 2] {
        [1.0, f64::from(self.is_second.get(entry))]
    }

    #[inline]
    fn shift_group(&mut self, group: &Group, _: &[u32]) {
        self.left_rows += group.range().len();
        self.left_seconds += group.sum as usize;
    }
}
