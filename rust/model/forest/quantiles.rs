//! Quantile regression forests (Meinshausen 2006), calibrated out of bag.
//!
//! A row's distribution is the mixture of the responses in the leaves that it reaches. Those
//! neighbours differ from it in signal, which makes the mixture too wide, and in noise, which can
//! make it too narrow. So each level asked is moved twice before it is read. First it becomes the
//! level at which that share of out-of-bag responses fell within their own mixtures. Then its log
//! odds are multiplied by the row's *stretch*: a second forest's estimate of how far out in their
//! mixtures the responses of such rows fell, where one is the average.

use super::Forest;
use super::assessment::stretched;
use super::mixture::RESPONSE_COUNTERS;
use crate::data::{Table, order_key};
use crate::model::{Model, Output};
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
        let calibration = &self.assessment().calibration;
        let levels: Vec<f64> = levels.iter().map(|&level| calibration.level_for(level)).collect();
        let mut stretches = Vec::new();
        if let Some(stretch) = &calibration.stretch {
            stretches.resize(table.rows, 0.0);
            stretch.predict(table, Output::Answer, &mut stretches, job)?;
        }
        self.for_each_mixture(RESPONSE_COUNTERS, table, out, job, |row, mixture, out| {
            let own = |&level: &f64| stretches.get(row).map_or(level, |&by| stretched(level, by));
            read_quantiles(mixture, levels.iter().map(own), out)
        })
    }
}

/// The least response at which the running weight reaches each level.
fn read_quantiles(mixture: &mut [(f64, f64)], levels: impl Iterator<Item = f64>, out: &mut [f64]) {
    mixture.sort_unstable_by_key(|sample| order_key(sample.0));
    let mut total = 0.0;
    for sample in mixture.iter_mut() {
        total += sample.1;
        sample.1 = total;
    }
    for (level, cell) in levels.zip(out) {
        let at = mixture.partition_point(|sample| sample.1 < level * total);
        *cell = mixture[at.min(mixture.len() - 1)].0;
    }
}
