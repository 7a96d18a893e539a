//! A row's survival curve: the Kaplan–Meier estimate from its neighbours (Hothorn, Lausen, Benner
//! and Radespiel-Tröger 2004). A mean of the leaves' own curves would stay level wherever a small
//! leaf's last time is censored. No curve is stored, so memory does not follow leaves × times.

use super::Forest;
use super::member::kept_times;
use crate::data::Table;
use crate::support::error::Result;
use crate::support::job::Job;

impl Forest {
    /// Fills `out` with each row's chance of lasting past each of `times`.
    pub fn predict_survival(
        &self,
        table: &Table,
        times: &[f64],
        out: &mut [f64],
        job: &Job,
    ) -> Result<()> {
        self.for_each_mixture(&[kept_times], table, out, job, |_, mixture, out| {
            kaplan_meier(mixture, times, out)
        })
    }
}

fn kaplan_meier(mixture: &mut [(f64, f64)], times: &[f64], out: &mut [f64]) {
    // By time and then by sign. A censored time is negative, and is still at risk at an event then.
    mixture.sort_unstable_by_key(|sample| sample.0.to_bits().rotate_left(1));
    // Each weight becomes the chance of lasting past that sample, and then past all up to it.
    let mut at_risk = 0.0;
    for (time, weight) in mixture.iter_mut().rev() {
        let left = at_risk;
        at_risk += *weight;
        *weight = if time.is_sign_positive() && at_risk > 0.0 { left / at_risk } else { 1.0 };
    }
    let mut chance = 1.0;
    for sample in mixture.iter_mut() {
        chance *= sample.1;
        sample.1 = chance;
    }
    for (&time, cell) in times.iter().zip(out) {
        let passed = mixture.partition_point(|sample| sample.0.abs() <= time);
        *cell = passed.checked_sub(1).map_or(1.0, |last| mixture[last].1);
    }
}
