//! A tree's leaves given all other trees: their marginal likelihood, and draws of their values.

use std::ops::Range;

use rand::RngExt;
use rand_distr::StandardNormal;

use crate::simd::labels as kernels;
use crate::support::random::Stream;

/// A value is drawn on the far side of its conditional mean, with this correlation (Adler 1981).
/// The data pin each tree tightly given the others, so plain draws pass an effect from tree to tree
/// by a slow random walk, and a split cannot be pruned until its effect has gone.
const OVERRELAXATION: f64 = -0.95;
/// A value this many standard deviations out is left from the chain's start, and is drawn afresh.
const MAX_SCORE: f64 = 7.0;

/// The size of each leaf, and the sum in it of what the other trees leave unexplained.
#[derive(Default)]
pub struct Leaves {
    pub rows: Vec<u32>,
    pub sums: Vec<i64>,
}

impl Leaves {
    pub fn reset(&mut self, leaves: usize) {
        self.rows.clear();
        self.rows.resize(leaves, 0);
        self.sums.clear();
        self.sums.resize(leaves, 0);
    }

    /// Adds a block of rows to every leaf but the first, whose label is `first`.
    #[inline]
    pub fn add_sums_after_first(&mut self, residuals: &[i32], labels: &[u8], first: u8) {
        for (sum, label) in self.sums.iter_mut().zip(first..).skip(1) {
            *sum += kernels::sum(residuals, labels, label);
        }
    }

    /// The first leaf has whatever the others lack of `total`.
    pub fn complete_sums(&mut self, total: i64) {
        self.sums[0] = total - self.sums[1..].iter().sum::<i64>();
    }

    /// Replaces the leaves in `old` by all of `new`.
    pub fn splice(&mut self, old: Range<usize>, new: &Leaves) {
        self.rows.splice(old.clone(), new.rows.iter().copied());
        self.sums.splice(old, new.sums.iter().copied());
    }
}

/// Normal noise around a leaf's value, which has a normal prior. In squared units.
#[derive(Clone, Copy, Default)]
pub struct LeafModel {
    pub noise_variance: f64,
    /// The prior of a leaf's value weighs as much as this many rows.
    pub prior_rows: f64,
}

impl LeafModel {
    /// The marginal likelihood of some leaves, but for a factor that no division of them changes.
    pub fn log_likelihood(&self, leaves: &Leaves, range: Range<usize>) -> f64 {
        let of_leaf = |leaf: usize| {
            let weight = f64::from(leaves.rows[leaf]) + self.prior_rows;
            (self.prior_rows / weight).ln()
                + (leaves.sums[leaf] as f64).powi(2) / (weight * self.noise_variance)
        };
        0.5 * range.map(of_leaf).sum::<f64>()
    }

    /// The conditional mean and standard deviation of a leaf's value.
    fn moments(&self, leaves: &Leaves, leaf: usize) -> (f64, f64) {
        let shrinkage = 1.0 / (f64::from(leaves.rows[leaf]) + self.prior_rows);
        (leaves.sums[leaf] as f64 * shrinkage, (self.noise_variance * shrinkage).sqrt())
    }

    pub fn draw_values(&self, leaves: &Leaves, values: &mut [i32], rng: &mut Stream) {
        let fresh = (1.0 - OVERRELAXATION * OVERRELAXATION).sqrt();
        for (leaf, value) in values.iter_mut().enumerate() {
            let (mean, deviation) = self.moments(leaves, leaf);
            let noise = deviation * rng.sample::<f64, _>(StandardNormal);
            let offset = f64::from(*value) - mean;
            let is_usual = offset.abs() < MAX_SCORE * deviation;
            let step = if is_usual { OVERRELAXATION * offset + fresh * noise } else { noise };
            *value = round(mean + step);
        }
    }

    /// Replaces the values of the leaves in `old` by values for `new`, which have the same standard
    /// scores where they can. Scores are independent of the shape, so this is as right as a fresh
    /// draw, and it keeps the direction in which overrelaxation was moving.
    pub fn carry_values(
        &self,
        values: &mut Vec<i32>,
        (leaves, old): (&Leaves, Range<usize>),
        new: &Leaves,
        rng: &mut Stream,
    ) {
        let score = |leaf: usize| {
            let (mean, deviation) = self.moments(leaves, leaf);
            ((f64::from(values[leaf]) - mean) / deviation).clamp(-MAX_SCORE, MAX_SCORE)
        };
        let larger = |rows: &[u32]| usize::from(rows[1] > rows[0]);
        let carried = |leaf: usize| {
            let score = match (old.len(), new.rows.len()) {
                (1, 2) if leaf == larger(&new.rows) => score(old.start),
                (1, 2) => rng.sample(StandardNormal),
                (2, 1) => score(old.start + larger(&leaves.rows[old.clone()])),
                _ => score(old.start + leaf),
            };
            let (mean, deviation) = self.moments(new, leaf);
            round(mean + deviation * score)
        };
        let carried: Vec<i32> = (0..new.rows.len()).map(carried).collect();
        values.splice(old, carried);
    }
}

fn round(value: f64) -> i32 {
    (value + 0.5f64.copysign(value)) as i32
}
