//! The buckets of a regression tree's columns with few values, handed down from node to node.
//!
//! Only the smaller child's rows are added up, and the larger has what is left of its parent's.
//! That needs rows without weights, whose counts leave no rounding in a bucket that empties.

use rayon::prelude::*;

use super::{Scorer, Sharing, add_moments};
use crate::data::{Ranks, Unread};
use crate::simd::vectorised;

/// With fewer rows, keeping histograms costs what it saves.
const MIN_ROWS: usize = 128;
/// A difference has the rounding of what it was taken from. So sums are made afresh once a node's
/// squared error is this far below that of the last node that made them.
const MAX_FALL: f64 = 256.0;

/// A count and a sum for each rank.
type Histogram = Vec<[f64; 2]>;

pub struct Histograms {
    /// By dense column; empty for one with too many values for the node's rows.
    columns: Vec<Histogram>,
    first_squared_error: f64,
    /// Those of the right child, once the node is divided and these are the left's.
    pub right: Option<Box<Histograms>>,
}

/// Some rows of the table, and where they are among a subtree's own ranks if it has any.
type Rows<'a> = [&'a [u32]; 2];

/// For the node that `scorer` has loaded.
pub struct HistogramBuilder<'a> {
    pub ranks: &'a [Ranks],
    pub scorer: &'a dyn Scorer,
    pub squared_error: f64,
    pub sharing: Sharing,
}

impl HistogramBuilder<'_> {
    #[inline]
    pub fn is_worth_it(scorer: &dyn Scorer, rows: usize) -> bool {
        rows >= MIN_ROWS && scorer.has_plain_residuals()
    }

    /// The node's, from those that it inherits if they will do.
    pub fn of_node(&self, inherited: Option<Box<Histograms>>, rows: Rows) -> Box<Histograms> {
        let max_first = MAX_FALL * self.squared_error;
        let Some(mut own) = inherited.filter(|own| own.first_squared_error <= max_first) else {
            return self.add_up(rows, rows[0].len());
        };
        for (histogram, ranks) in own.columns.iter_mut().zip(self.ranks) {
            match ranks.as_places(rows[0].len()) {
                // A subtree that ranks a column again changes the ranks only by making them fewer.
                Some(ranks) if ranks.count() == histogram.len() => centre(histogram),
                _ => histogram.clear(),
            }
        }
        own
    }

    /// The left child's, which hold the right's, given the node's rows once they are divided.
    pub fn divide(
        &self,
        mut own: Box<Histograms>,
        rows: Rows,
        [left, right]: [usize; 2],
    ) -> Option<Box<Histograms>> {
        if left.max(right) < MIN_ROWS || left + right < rows[0].len() {
            return None;
        }
        let part = if left < right { 0..left } else { left..left + right };
        let smaller = rows.map(|rows| rows.get(part.clone()).unwrap_or_default());
        let smaller = self.add_up(smaller, left.max(right));
        for (all, part) in own.columns.iter_mut().zip(&smaller.columns) {
            let pairs = all.as_flattened_mut().iter_mut().zip(part.as_flattened());
            pairs.for_each(|(all, part)| *all -= part);
        }
        let (mut first, second) = if left < right { (smaller, own) } else { (own, smaller) };
        first.right = Some(second);
        Some(first)
    }

    /// Those of some rows, for the columns that have one at a node of `size`.
    fn add_up(&self, [rows, kept_at]: Rows, size: usize) -> Box<Histograms> {
        let residuals = &self.scorer.plain_residuals(rows, kept_at)[..];
        let rows = if kept_at.is_empty() { rows } else { kept_at };
        let of_column = |ranks: &Ranks| match (ranks.as_places(size), self.sharing.pieces()) {
            (None, _) => Vec::new(),
            (Some(ranks), 1) => histogram(ranks, rows, residuals),
            (Some(ranks), pieces) => in_pieces(ranks, rows, residuals, rows.len().div_ceil(pieces)),
        };
        let columns = match self.sharing {
            Sharing::Alone => self.ranks.iter().map(of_column).collect(),
            Sharing::Threads { .. } => self.ranks.par_iter().map(of_column).collect(),
        };
        Box::new(Histograms { columns, first_squared_error: self.squared_error, right: None })
    }
}

impl Histograms {
    /// Empty if the column has none.
    #[inline]
    pub(super) fn of(&self, dense_column: usize) -> &[[f64; 2]] {
        &self.columns[dense_column]
    }
}

fn histogram(ranks: Unread, rows: &[u32], residuals: &[f64]) -> Histogram {
    let mut buckets = vec![[0.0; 2]; ranks.count()];
    let add = |bucket: &mut [f64; 2], residual| *bucket = add_moments(*bucket, [1.0, residual]);
    vectorised(
        #[inline(always)]
        || ranks.add_up(rows, residuals, &mut buckets, add),
    );
    buckets
}

fn in_pieces(ranks: Unread, rows: &[u32], residuals: &[f64], size: usize) -> Histogram {
    let pieces = rows.par_chunks(size).zip(residuals.par_chunks(size));
    let parts: Vec<_> = pieces.map(|(rows, residuals)| histogram(ranks, rows, residuals)).collect();
    let total = |rank: usize| parts.iter().map(|part| part[rank]).fold([0.0; 2], add_moments);
    (0..ranks.count()).map(total).collect()
}

/// Makes the sums those of distances from the rows' own mean.
fn centre(histogram: &mut Histogram) {
    let [rows, sum] = histogram.iter().copied().fold([0.0; 2], add_moments);
    let mean = sum / rows;
    for [rows, sum] in histogram {
        *sum = f64::from(*rows > 0.0) * (*sum - *rows * mean);
    }
}
