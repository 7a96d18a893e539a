//! Which rows each tree draws, and what they weigh in it.
//!
//! Weights must reach the draw, since a leaf of one row answers the same whatever that row weighs.
//! But a draw in strict proportion would spend itself on a few heavy rows, which would then never
//! be out of bag. So the rates are tempered, and a drawn row carries the rest of its weight.
//!
//! With groups, it is those that are drawn, each by the mean weight of its rows. A *unit* is a group
//! or, without groups, a row.

use rand::RngExt;
use rand::distr::{Distribution, Uniform};
use rand_distr::weighted::WeightedAliasIndex;

use super::{Settings, Target};
use crate::support::random::{Stream, stream};

/// The most draws that a unit expects, over those of the mean unit. At this rate one tree in twenty still leaves a row out.
const MAX_RATE: f64 = 3.0;
/// Below this, a rate falls only as the root of the weight, so that light regions are still seen.
const LOW_RATE: f64 = 0.1;
/// Without replacement, the most that weight can raise a row's chance to.
const MAX_CHANCE: f64 = 0.85;
/// Without replacement, a pilot draws no more than this, so as to leave rows out.
const MAX_PILOT_FRACTION: f64 = 0.7;

pub struct Sampler {
    rows: usize,
    /// Each row's unit; `None` if that is the row itself.
    groups: Option<Vec<u32>>,
    units: usize,
    /// The draws for each tree.
    size: usize,
    replace: bool,
    seed: u64,
    /// `None` if all rows weigh the same.
    weighted: Option<WeightedDraw>,
}

struct WeightedDraw {
    /// By row, with a mean of one.
    weights: Vec<f64>,
    /// How often a tree draws each unit, on average.
    expected: Vec<f64>,
    /// For drawing with replacement.
    alias: Option<WeightedAliasIndex<f64>>,
}

impl Sampler {
    pub fn new(target: &Target, settings: &Settings) -> Self {
        Sampler::up_to(1.0, target, settings)
    }

    pub fn for_pilot(target: &Target, settings: &Settings) -> Self {
        Sampler::up_to(if settings.replace { 1.0 } else { MAX_PILOT_FRACTION }, target, settings)
    }

    fn up_to(max_fraction: f64, target: &Target, settings: &Settings) -> Self {
        let (rows, groups, replace) =
            (target.training.table.rows, target.groups.clone(), settings.replace);
        let units = groups.iter().flatten().max().map_or(rows, |&last| last as usize + 1);
        let size_of = |fraction: f64| ((fraction * units as f64).round() as usize).clamp(1, units);
        let size = size_of(settings.sample_fraction.min(max_fraction));
        // Weights cannot reach the draw of a forest that takes every row, so they must not reach
        // its pilot's.
        let takes_all = size_of(settings.sample_fraction) == units;
        let fraction = size as f64 / units as f64;
        let weighted = target.training.weights.and_then(relative).map(|weights| {
            let by_group = groups.as_ref().map(|groups| group_means(&weights, groups, units));
            let mut expected = capped(by_group.as_ref().unwrap_or(&weights), MAX_RATE);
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
        Sampler { rows, groups, units, size, replace, seed: settings.seed, weighted }
    }

    /// How often a tree drew each row, and its random stream from there on.
    pub fn draw(&self, tree: u64) -> (Vec<u8>, Stream) {
        let mut rng = stream(self.seed, tree);
        let mut counts = vec![0u8; self.units];
        // No unit expects more than a few draws, so a count never nears the limit of a byte.
        let mut count = |unit: usize| counts[unit] += 1;
        match (&self.weighted, self.replace) {
            (None, true) => {
                let any = Uniform::new(0, self.units as u32).expect("a table has rows");
                any.sample_iter(&mut rng).take(self.size).for_each(|unit| count(unit as usize));
            }
            (None, false) => rand::seq::index::sample(&mut rng, self.units, self.size)
                .into_iter()
                .for_each(count),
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
        if let Some(groups) = &self.groups {
            counts = groups.iter().map(|&group| counts[group as usize]).collect();
        }
        (counts, rng)
    }

    /// Each row's weight in a tree. On average it is in proportion to the weight given.
    pub fn bag_weights(&self, counts: &[u8]) -> Vec<f64> {
        let Some(WeightedDraw { weights, .. }) = &self.weighted else {
            return counts.iter().map(|&count| count.into()).collect();
        };
        let fraction = self.size as f64 / self.units as f64;
        // Rounded, so that a draw weighs exactly one where no rate was tempered. The scorers are
        // fastest on whole numbers.
        let per_draw = |row: usize| rounded(weights[row] * fraction / self.expected_draws(row));
        (0..self.rows).map(|row| f64::from(counts[row]) * per_draw(row)).collect()
    }

    #[inline]
    fn expected_draws(&self, row: usize) -> f64 {
        let unit = self.groups.as_ref().map_or(row, |groups| groups[row] as usize);
        let even = || self.size as f64 / self.units as f64;
        self.weighted.as_ref().map_or_else(even, |draw| draw.expected[unit])
    }

    /// The chance that a tree does not draw a row.
    pub fn chance_left_out(&self, row: usize) -> f64 {
        let expected = self.expected_draws(row);
        if self.replace { libm::exp(-expected) } else { 1.0 - expected }
    }

    /// The rows' weights, for settling something for all rows; `None` if they are equal. A few very
    /// heavy rows must not settle it alone, so their weights are truncated (Ionides 2008).
    pub fn truncated_weights(&self) -> Option<Vec<f64>> {
        let cap = (self.rows as f64).sqrt().max(MAX_RATE);
        self.weighted.as_ref().map(|draw| capped(&draw.weights, cap))
    }

    /// About `count` random rows, rising, and weights that make them stand for the table.
    pub fn sample(&self, count: usize, rng: &mut Stream) -> (Vec<u32>, Vec<f64>) {
        let weights = self.truncated_weights();
        let draw = |row: usize| {
            let weight = weights.as_ref().map_or(1.0, |weights| weights[row]);
            let share = weight * count as f64 / self.rows as f64;
            let chance = if count < self.rows { share.min(1.0) } else { 1.0 };
            rng.random_bool(chance).then_some((row as u32, weight / chance))
        };
        (0..self.rows).filter_map(draw).unzip()
    }
}

/// The mean weight in each of `count` groups, scaled so that those means have a mean of one.
fn group_means(weights: &[f64], groups: &[u32], count: usize) -> Vec<f64> {
    let mut totals = vec![(0.0, 0.0); count];
    for (&weight, &group) in weights.iter().zip(groups) {
        let (sum, rows) = &mut totals[group as usize];
        (*sum, *rows) = (*sum + weight, *rows + 1.0);
    }
    let means: Vec<f64> = totals.into_iter().map(|(sum, rows)| sum / rows).collect();
    relative(&means).unwrap_or_else(|| vec![1.0; count])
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
