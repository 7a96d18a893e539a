//! Which rows each tree draws, and what they weigh in it.
//!
//! Weights must reach the draw, since a leaf of one row answers the same whatever that row weighs.
//! But a draw in strict proportion would spend itself on a few heavy rows, which would then never
//! be out of bag. So the rates are tempered, and a drawn row carries the rest of its weight.

use rand::RngExt;
use rand::distr::{Distribution, Uniform};
use rand_distr::weighted::WeightedAliasIndex;

use super::Settings;
use crate::data::Training;
use crate::support::random::{Stream, stream};

/// In draws for each of the mean row's. At this rate one tree in twenty still leaves a row out.
const MAX_RATE: f64 = 3.0;
/// Below this, a rate falls only as the root of the weight, so that light regions are still seen.
const LOW_RATE: f64 = 0.1;
/// Without replacement, the most that weight can raise a row's chance to.
const MAX_CHANCE: f64 = 0.85;
/// Without replacement, a pilot draws no more than this, so as to leave rows out.
const MAX_PILOT_FRACTION: f64 = 0.7;

pub struct Sampler {
    rows: usize,
    /// The draws for each tree.
    size: usize,
    replace: bool,
    seed: u64,
    /// `None` if all rows weigh the same.
    weighted: Option<WeightedDraw>,
}

struct WeightedDraw {
    /// With a mean of one.
    weights: Vec<f64>,
    /// How often a tree draws each row, on average.
    expected: Vec<f64>,
    /// For drawing with replacement.
    alias: Option<WeightedAliasIndex<f64>>,
}

impl Sampler {
    pub fn new(training: &Training, settings: &Settings) -> Self {
        Sampler::up_to(1.0, training, settings)
    }

    pub fn for_pilot(training: &Training, settings: &Settings) -> Self {
        Sampler::up_to(if settings.replace { 1.0 } else { MAX_PILOT_FRACTION }, training, settings)
    }

    fn up_to(max_fraction: f64, training: &Training, settings: &Settings) -> Self {
        let (rows, replace) = (training.table.rows, settings.replace);
        let size_of = |fraction: f64| ((fraction * rows as f64).round() as usize).clamp(1, rows);
        let size = size_of(settings.sample_fraction.min(max_fraction));
        // Weights cannot reach the draw of such a forest, so they must not reach its pilot's.
        let takes_all = size_of(settings.sample_fraction) == rows;
        let fraction = size as f64 / rows as f64;
        let weighted = training.weights.and_then(relative).map(|weights| {
            let mut expected = capped(&weights, MAX_RATE);
            expected.iter_mut().for_each(|rate| *rate = rate.max((LOW_RATE * *rate).sqrt()));
            let scale = size as f64 / expected.iter().sum::<f64>();
            for rate in &mut expected {
                *rate = match (replace, takes_all) {
                    (true, _) => *rate * scale,
                    (false, true) => fraction,
                    (false, false) => (*rate * scale).min(MAX_CHANCE.max(fraction)),
                };
            }
            let alias = replace.then(|| {
                WeightedAliasIndex::new(expected.clone()).expect("rates are positive and finite")
            });
            WeightedDraw { weights, expected, alias }
        });
        Sampler { rows, size, replace, seed: settings.seed, weighted }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// How often a tree drew each row, and its stream from there on.
    pub fn draw(&self, tree: u64) -> (Vec<u8>, Stream) {
        let mut rng = stream(self.seed, tree);
        let mut counts = vec![0u8; self.rows];
        // No row expects more than a few draws, so a count never nears the limit of a byte.
        let mut count = |row: usize| counts[row] += 1;
        match (&self.weighted, self.replace) {
            (None, true) => {
                let any_row = Uniform::new(0, self.rows as u32).expect("a table has rows");
                any_row.sample_iter(&mut rng).take(self.size).for_each(|row| count(row as usize));
            }
            (None, false) => {
                rand::seq::index::sample(&mut rng, self.rows, self.size).into_iter().for_each(count)
            }
            (Some(WeightedDraw { alias: Some(alias), .. }), _) => {
                alias.sample_iter(&mut rng).take(self.size).for_each(count);
            }
            (Some(WeightedDraw { expected, .. }), _) => {
                while !counts.contains(&1) {
                    counts =
                        expected.iter().map(|&chance| rng.random_bool(chance).into()).collect();
                }
            }
        }
        (counts, rng)
    }

    /// Each row's weight in a tree. On average it is in proportion to the weight given.
    pub fn bag_weights(&self, counts: &[u8]) -> Vec<f64> {
        let Some(WeightedDraw { weights, expected, .. }) = &self.weighted else {
            return counts.iter().map(|&count| count.into()).collect();
        };
        let fraction = self.size as f64 / self.rows as f64;
        // Rounded, so that a draw weighs exactly one where no rate was tempered. The scorers are
        // fastest on whole numbers.
        let per_draw = |row: usize| rounded(weights[row] * fraction / expected[row]);
        (0..self.rows).map(|row| f64::from(counts[row]) * per_draw(row)).collect()
    }

    /// The chance that a tree does not draw a row.
    pub fn chance_left_out(&self, row: usize) -> f64 {
        let even = self.size as f64 / self.rows as f64;
        let expected = self.weighted.as_ref().map_or(even, |draw| draw.expected[row]);
        if self.replace { libm::exp(-expected) } else { 1.0 - expected }
    }

    /// What a row stands for when it is out of bag, which a heavy one seldom is.
    pub fn weight_left_out(&self, row: usize) -> f64 {
        self.weighted.as_ref().map_or(1.0, |draw| draw.weights[row] / self.chance_left_out(row))
    }

    /// About `count` random rows, with weights that make them stand for the table, on which to
    /// settle something for all rows. A few very heavy rows must not settle it alone, so their
    /// weights are truncated (Ionides 2008).
    pub fn judges(&self, count: usize, rng: &mut Stream) -> Vec<(u32, f64)> {
        let cap = (self.rows as f64).sqrt().max(MAX_RATE);
        let weights = self.weighted.as_ref().map(|draw| capped(&draw.weights, cap));
        let judge = |row: usize| {
            let weight = weights.as_ref().map_or(1.0, |weights| weights[row]);
            let share = weight * count as f64 / self.rows as f64;
            let chance = if count < self.rows { share.min(1.0) } else { 1.0 };
            rng.random_bool(chance).then_some((row as u32, weight / chance))
        };
        (0..self.rows).filter_map(judge).collect()
    }
}

/// To 24 bits, which hides the rounding of what came before.
fn rounded(value: f64) -> f64 {
    f64::from_bits((value.to_bits() + (1 << 28)) >> 29 << 29)
}

/// The weights with a mean of one and no trace of their scale, unless they are all equal.
fn relative(weights: &[f64]) -> Option<Vec<f64>> {
    let heaviest = weights.iter().copied().fold(0.0, f64::max);
    let mut shares: Vec<f64> = weights.iter().map(|w| rounded(w / heaviest).max(1e-60)).collect();
    if shares.iter().all(|&share| share == 1.0) {
        return None;
    }
    let mean = shares.iter().sum::<f64>() / shares.len() as f64;
    shares.iter_mut().for_each(|share| *share /= mean);
    Some(shares)
}

/// Weights with a mean of one, scaled up so that they still have it when cut off at `cap`.
fn capped(weights: &[f64], cap: f64) -> Vec<f64> {
    let mut scale = 1.0;
    // Newton's method on a concave function: each pass but the last cuts off further rows.
    loop {
        let (mut room, mut uncut) = (weights.len() as f64, 0.0);
        for &weight in weights {
            if weight * scale >= cap { room -= cap } else { uncut += weight }
        }
        if room <= uncut * scale * (1.0 + 1e-9) {
            return weights.iter().map(|weight| (weight * scale).min(cap)).collect();
        }
        scale = room / uncut;
    }
}
