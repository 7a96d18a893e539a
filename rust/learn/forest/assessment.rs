//! The figures that few users read: permutation importance, and the calibration of quantiles.
//!
//! A fit only sets a sample of its rows aside for them. They are measured when first asked for, or
//! when the forest is saved, since a file holds no training rows.

use rayon::prelude::*;

use super::calibration::calibrate;
use super::permutation::permutation_importance;
use super::sampling::Sampler;
use super::{Settings, Target};
use crate::data::Training;
use crate::model::forest::{Assessment, Calibration, Forest};
use crate::support::error::Result;
use crate::support::job::Job;
use crate::support::random::stream;

/// The sample has about this many cells, within the limits on its rows.
const SAMPLE_CELLS: usize = 1 << 21;
const MIN_SAMPLE_ROWS: usize = 2000;
const MAX_SAMPLE_ROWS: usize = 10_000;

pub struct Assessor {
    /// The sample's rows in the table, rising.
    pub rows: Vec<u32>,
    /// They make the sample stand for the table.
    weights: Vec<f64>,
    /// Draws each member's bag again.
    sampler: Sampler,
    settings: Settings,
}

impl Assessor {
    pub fn new(target: &Target, settings: &Settings) -> Self {
        let sampler = Sampler::new(target, settings);
        let count = SAMPLE_CELLS / target.training.table.columns.len();
        let count = count.clamp(MIN_SAMPLE_ROWS, MAX_SAMPLE_ROWS);
        let (rows, weights) = sampler.sample(count, &mut stream(settings.seed, u64::MAX - 1));
        Assessor { rows, weights, sampler, settings: settings.clone() }
    }

    /// `sample` holds the `rows` of the table on which `forest` was grown.
    pub fn assess(&self, forest: &Forest, sample: Target, job: &Job) -> Result<Assessment> {
        let Training { table, response, .. } = sample.training;
        let training =
            Training { table: table.clone(), response: *response, weights: Some(&self.weights) };
        let sample = &Target { training: &training, floor: forest.floor_of_answers(), ..sample };
        let measure = |(index, member)| {
            job.check()?;
            let (counts, mut rng) = self.sampler.draw(index as u64);
            let is_left_out = |&at: &u32| counts[self.rows[at as usize] as usize] == 0;
            let left_out: Vec<u32> = (0..self.rows.len() as u32).filter(is_left_out).collect();
            // A heavy row is seldom out of bag, and then stands for the times that it is in.
            let weight = |at: usize| {
                sample.weight(at) / self.sampler.chance_left_out(self.rows[at] as usize)
            };
            let (rows, trees) = (left_out.clone(), forest.members.len());
            Ok((permutation_importance(member, sample, rows, weight, trees, &mut rng), left_out))
        };
        let members = forest.members.par_iter().enumerate();
        let (rises, left_out): (Vec<_>, Vec<_>) = members.map(measure).collect::<Result<_>>()?;
        let calibration = if sample.has_quantiles() {
            calibrate(forest, sample, &left_out, &self.settings, job)?
        } else {
            Calibration::default()
        };
        let permutation_importance = forest.mean_by_column(rises.iter().flatten());
        Ok(Assessment { permutation_importance, calibration })
    }
}
