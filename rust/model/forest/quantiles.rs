//! Quantile regression forests (Meinshausen 2006), calibrated out of bag.
//!
//! A row's distribution is the mixture of the responses in the leaves that it reaches. Those
//! neighbours differ in signal as well as in noise, so the mixture is too wide. Where out-of-bag
//! rows fell within their own mixtures tells which level to read for each level asked.

use super::Forest;
use super::member::{kept_responses, varied_rows};
use crate::data::{Table, order_key};
use crate::support::error::Result;
use crate::support::job::Job;

impl Forest {
    /// Fills `out` with each row's quantiles at `levels`.
    pub fn predict_quantiles(
        &self,
        table: &Table,
        levels: &[f64],
        out: &mut [f64],
        job: &Job,
    ) -> Result<()> {
        let levels: Vec<f64> = levels.iter().map(|&level| self.calibrated(level)).collect();
        self.for_each_mixture(&[kept_responses, varied_rows], table, out, job, |mixture, out| {
            read_quantiles(mixture, &levels, out)
        })
    }

    /// Rises with `level`, so quantiles never cross.
    fn calibrated(&self, level: f64) -> f64 {
        let known = &self.out_of_bag.calibration;
        let point =
            |at: usize| at.checked_sub(1).map_or(0.0, |at| known.get(at).copied().unwrap_or(1.0));
        let at = level * (known.len() + 1) as f64;
        let (low, high) = (point(at as usize), point(at as usize + 1));
        (low + at.fract() * (high - low)).min(high)
    }
}

/// The least response at which the running weight reaches each level.
fn read_quantiles(mixture: &mut [(f64, f64)], levels: &[f64], out: &mut [f64]) {
    mixture.sort_unstable_by_key(|sample| order_key(sample.0));
    let mut total = 0.0;
    for sample in mixture.iter_mut() {
        total += sample.1;
        sample.1 = total;
    }
    for (level, cell) in levels.iter().zip(out) {
        let at = mixture.partition_point(|sample| sample.1 < level * total);
        *cell = mixture[at.min(mixture.len() - 1)].0;
    }
}
