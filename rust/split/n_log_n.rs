//! Entropy without logarithms: n H = n ln n − Σ nₖ ln nₖ, from a table.

use rayon::prelude::*;

use super::Criterion;

#[inline]
pub fn n_log_n(amount: f64) -> f64 {
    if amount > 0.0 { amount * amount.ln() } else { 0.0 }
}

/// n ln n, tabulated for whole numbers where the criterion needs it.
pub struct NLogN(pub(super) Vec<f64>);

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
