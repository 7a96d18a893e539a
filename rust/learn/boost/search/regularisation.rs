//! A leaf's value and score under the second-order approximation of the loss, in fixed-point units.

use super::GradStats;
use crate::support::chance::Chance;

#[derive(Clone, Copy)]
pub struct Regularisation {
    pub l2: f64,
    /// A node's value moves toward its parent's, as if it had this many more rows there.
    pub path_smoothing: f64,
    pub min_rows: i64,
    pub min_hessian: i64,
    /// What one degree of freedom gains by chance: Σ gradient² over Σ hessian.
    pub noise: f64,
    /// See [`Chance::skewness`]. This is for a node whose hessian is one.
    pub skewness: f64,
}

/// The least and the greatest value that a node may take.
pub type Bounds = (f64, f64);

impl Regularisation {
    /// These rules in finer units; see [`crate::learn::boost::quantise::Units::rescaled`].
    pub fn rescaled(self, rescale: f64) -> Self {
        let min_hessian = (self.min_hessian as f64 * rescale).min((1u64 << 61) as f64) as i64;
        let (noise, skewness) = (self.noise * rescale, self.skewness * rescale.sqrt());
        Regularisation { l2: self.l2 * rescale, min_hessian, noise, skewness, ..self }
    }

    /// What a factor's levels gain by chance at a node.
    pub fn chance(&self, stats: GradStats) -> Chance {
        let skewness = self.skewness / (stats.hessian.max(1) as f64).sqrt();
        Chance { noise: self.noise, skewness, ..Chance::default() }
    }

    /// The Newton step.
    #[inline]
    pub fn value(&self, stats: GradStats, (low, high): Bounds) -> f64 {
        self.free_value(stats).clamp(low, high)
    }

    /// The Newton step, moved toward the value of the node's `parent`.
    pub fn smoothed_value(&self, stats: GradStats, parent: f64, bounds: Bounds) -> f64 {
        let (own, smoothing) = (self.value(stats, bounds), self.path_smoothing);
        let value = own + (parent - own) * (smoothing / (stats.rows.max(1) as f64 + smoothing));
        value.clamp(bounds.0, bounds.1)
    }

    #[inline]
    pub fn free_value(&self, stats: GradStats) -> f64 {
        -(stats.gradient as f64) / (stats.hessian.max(1) as f64 + self.l2)
    }

    /// Twice the fall in the loss's quadratic approximation that the step brings.
    #[inline]
    pub fn score(&self, stats: GradStats, bounds: Bounds) -> f64 {
        let value = self.value(stats, bounds);
        -value * (2.0 * stats.gradient as f64 + (stats.hessian as f64 + self.l2) * value)
    }

    #[inline]
    pub fn can_be_leaf(&self, stats: GradStats) -> bool {
        stats.rows >= self.min_rows && stats.hessian >= self.min_hessian
    }

    pub fn can_be_split(&self, stats: GradStats) -> bool {
        stats.rows >= 2 * self.min_rows && stats.hessian / 2 >= self.min_hessian
    }
}
