//! What a forest measures on a sample of its out-of-bag rows, the first time that it is needed.

use super::Forest;

#[derive(Default)]
pub struct Assessment {
    /// By column, a member's mean rise in error when the column is shuffled. It is empty only in a
    /// forest that was never assessed.
    pub permutation_importance: Vec<f64>,
    pub calibration: Calibration,
}

/// Tells at which level to read a row's mixture, for each level asked. See [`super::quantiles`].
#[derive(Default)]
pub struct Calibration {
    /// The sorted levels at which responses lay in their out-of-bag mixtures, each unstretched by
    /// its row's stretch.
    pub levels: Vec<f64>,
    /// Predicts each row's stretch. Without it, as in formats 1 and 2, no level is stretched.
    pub stretch: Option<Box<Forest>>,
}

/// The least stretch, since a forest can predict zero.
const MIN_STRETCH: f64 = 0.05;

/// Multiplies a level's log odds by `stretch`, which moves it away from a half if that is above one.
pub fn stretched(level: f64, stretch: f64) -> f64 {
    1.0 / (1.0 + libm::pow((1.0 - level) / level, stretch.max(MIN_STRETCH)))
}

/// Undoes [`stretched`].
pub fn unstretched(level: f64, stretch: f64) -> f64 {
    1.0 / (1.0 + libm::pow((1.0 - level) / level, 1.0 / stretch.max(MIN_STRETCH)))
}

impl Calibration {
    /// The level to read for a stretch of one. It rises with `level`, so quantiles never cross.
    pub fn level_for(&self, level: f64) -> f64 {
        let known = &self.levels;
        let point =
            |at: usize| at.checked_sub(1).map_or(0.0, |at| known.get(at).copied().unwrap_or(1.0));
        let at = level * (known.len() + 1) as f64;
        let (low, high) = (point(at as usize), point(at as usize + 1));
        (low + at.fract() * (high - low)).min(high)
    }
}
