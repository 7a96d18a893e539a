//! The log-rank test, as a regression on log-rank scores.
//!
//! A row's score is its event less the node's own Nelson–Aalen hazard up to its time. Their sum on
//! one side is the log-rank numerator, observed less expected events. With the variance that it has
//! when the rows are permuted (Peto and Peto 1972), the best split is that of least squared error.

use super::moments::Moments;
use super::{Objective, Scorer};
use crate::data::Response;
use crate::tree::Node;

/// Right-censored times, by row.
pub struct Lifetimes<'a> {
    /// Equal for equal times.
    pub ranks: Vec<u32>,
    pub events: &'a [bool],
}

/// The Nelson–Aalen estimate for some rows, in buffers that outlast one node.
#[derive(Default)]
pub struct NelsonAalen {
    /// A row's rank above its position, rising.
    keys: Vec<u64>,
    /// The hazard at each distinct time, from the last.
    hazards: Vec<f64>,
}

impl NelsonAalen {
    /// Calls `visit(position, cumulative hazard)` for the rows, in order of time.
    #[inline]
    pub fn for_each(
        &mut self,
        lifetimes: &Lifetimes,
        rows: &[u32],
        weight: impl Fn(usize) -> f64,
        mut visit: impl FnMut(usize, f64),
    ) {
        let Self { keys, hazards } = self;
        let key = |(position, &row)| u64::from(lifetimes.ranks[row as usize]) << 32 | position;
        keys.clear();
        keys.extend((0u64..).zip(rows).map(key));
        keys.sort_unstable();
        let ties = || keys.chunk_by(|a, b| a >> 32 == b >> 32);
        let mut at_risk = 0.0;
        hazards.clear();
        hazards.extend(ties().rev().map(|tied| {
            let mut ending = 0.0;
            for row in tied.iter().map(|&key| rows[key as u32 as usize] as usize) {
                at_risk += weight(row);
                ending += weight(row) * f64::from(lifetimes.events[row]);
            }
            ending / at_risk
        }));
        let mut cumulative = 0.0;
        for (tied, hazard) in ties().zip(hazards.iter().rev()) {
            cumulative += hazard;
            tied.iter().for_each(|&key| visit(key as u32 as usize, cumulative));
        }
    }
}

pub struct LogRank<'a> {
    lifetimes: &'a Lifetimes<'a>,
    /// The scores on the whole table. Their mean is a node's value, since its own sum to zero.
    residuals: &'a [f64],
    weights: &'a [f64],
    estimate: NelsonAalen,
    moments: Moments<'a, [f64; 2]>,
}

impl<'a> LogRank<'a> {
    pub fn new(lifetimes: &'a Lifetimes, residuals: &'a [f64], weights: &'a [f64]) -> Self {
        let moments = Moments::weighted(Response::Numeric(residuals), weights);
        LogRank { lifetimes, residuals, weights, estimate: NelsonAalen::default(), moments }
    }
}

impl Scorer for LogRank<'_> {
    fn load(&mut self, rows: &[u32]) -> Node {
        let (lifetimes, weights) = (self.lifetimes, self.weights);
        let (cells, mut sum) = (self.moments.cells(rows.len()), 0.0);
        let score = |position: usize, hazard: f64| {
            let row = rows[position] as usize;
            cells[position] = [weights[row], f64::from(lifetimes.events[row]) - hazard];
            sum += weights[row] * self.residuals[row];
        };
        self.estimate.for_each(lifetimes, rows, |row| weights[row], score);
        let node = self.moments.centre();
        Node { value: sum / node.weight, ..node }
    }

    fn objective(&self) -> &dyn Objective {
        &self.moments
    }

    fn residuals(&self, out: &mut Vec<f64>) {
        self.moments.residuals(out)
    }
}
