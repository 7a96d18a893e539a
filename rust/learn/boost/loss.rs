//! The losses: each row's gradient, hessian and loss, and bounds on them.

use serde::{Deserialize, Serialize};

use super::math::{exp, larger, ln, round, vectorised};
use super::quantise::{PackedGradHess, Peaks, Units};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Loss {
    Squared,
    Absolute,
    Quantile(f64),
    Poisson,
    Logistic,
    Multinomial,
}

impl Loss {
    /// The number of scores that a row has.
    pub fn outputs(self, classes: usize) -> usize {
        if self == Loss::Multinomial { classes } else { 1 }
    }

    pub fn fits(self, classes: usize) -> bool {
        match self {
            Loss::Logistic => classes == 2,
            Loss::Multinomial => classes > 0,
            _ => classes == 0,
        }
    }

    /// Whether the loss depends on the error alone. Rows then keep that in place of their score,
    /// which loses no digits to a response far from zero.
    pub fn is_of_errors(self) -> bool {
        matches!(self, Loss::Squared | Loss::Absolute | Loss::Quantile(_))
    }

    /// The quantile of its residuals that a leaf answers with, if not a Newton step.
    pub fn quantile(self) -> Option<f64> {
        match self {
            Loss::Absolute => Some(0.5),
            Loss::Quantile(share) => Some(share),
            _ => None,
        }
    }

    /// Bounds for rows with scores from `low` to `high`.
    pub fn peaks(self, (low, high): (f64, f64), largest_target: f64, heaviest: f64) -> Peaks {
        let reach = high.max(-low);
        let (gradient, hessian, loss) = match self {
            Loss::Squared => (reach, 1.0, reach * reach),
            Loss::Absolute | Loss::Quantile(_) => (1.0, 1.0, reach),
            Loss::Poisson => {
                // The margin covers rounding, by which `exp` may fall as its argument rises.
                let mean = exp(high) * 1.001;
                let surprise = largest_target * (ln(largest_target) - low).max(0.0);
                (mean.max(largest_target), mean, 2.0 * (surprise + mean))
            }
            Loss::Logistic => (1.0, 0.25, reach + 1.0),
            Loss::Multinomial => (1.0, 0.5, high - low + ln(f64::from(u32::MAX))),
        };
        Peaks { gradient: gradient * heaviest, hessian: hessian * heaviest, loss: loss * heaviest }
    }
}

/// The responses of some rows, and what the model so far says of them.
pub struct Scores {
    /// Numbers, or class indexes.
    pub targets: Vec<f64>,
    pub weights: Option<Vec<f64>>,
    /// Output by output.
    pub values: Vec<f64>,
    /// Each row's log Σ exp(score) as a round of multinomial trees began.
    normalisers: Vec<f64>,
}

impl Scores {
    pub fn new(targets: Vec<f64>, weights: Option<Vec<f64>>) -> Self {
        Scores { targets, weights, values: Vec::new(), normalisers: Vec::new() }
    }

    #[inline(always)]
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    pub fn begin(&mut self, loss: Loss, base: &[f64]) {
        let start = |base: f64, target: f64| if loss.is_of_errors() { base - target } else { base };
        self.values = Vec::with_capacity(base.len() * self.targets.len());
        for &base in base {
            self.values.extend(self.targets.iter().map(|&target| start(base, target)));
        }
    }

    /// Fills `pairs` for one output. Returns the rows' total loss, which is right only for the
    /// first output, and the sum of their squared gradients.
    pub fn gradients(
        &mut self,
        loss: Loss,
        output: usize,
        units: Units,
        pairs: &mut [PackedGradHess],
    ) -> [i64; 2] {
        vectorised(
            #[inline(always)]
            || self.portable_gradients(loss, output, units, pairs),
        )
    }

    #[inline(always)]
    fn portable_gradients(
        &mut self,
        loss: Loss,
        output: usize,
        units: Units,
        pairs: &mut [PackedGradHess],
    ) -> [i64; 2] {
        let rows = pairs.len();
        let starts_round = loss == Loss::Multinomial && output == 0;
        let multinomial_loss = if starts_round { self.normalise(units) } else { 0 };
        let (scores, targets) = (&self.values[output * rows..][..rows], &self.targets[..rows]);
        let weights = self.weights.as_deref();
        macro_rules! fill {
            (|$row:ident| $terms:expr) => {
                fill(
                    pairs,
                    weights,
                    units,
                    #[inline(always)]
                    |$row| $terms,
                )
            };
        }
        match loss {
            Loss::Squared => fill!(|row| [scores[row], 1.0, scores[row] * scores[row]]),
            Loss::Absolute => fill!(|row| pinball(scores[row], 1.0, -1.0)),
            Loss::Quantile(share) => fill!(|row| pinball(scores[row], 1.0 - share, -share)),
            Loss::Poisson => fill!(|row| poisson(scores[row], targets[row])),
            Loss::Logistic => fill!(|row| logistic(scores[row], targets[row])),
            Loss::Multinomial => {
                // Friedman's factor, as the classes' trees all step at once.
                let classes = (self.values.len() / rows).max(2) as f64;
                let (factor, normalisers) = (classes / (classes - 1.0), &self.normalisers[..rows]);
                let [_, squares] = fill!(|row| {
                    let share = exp(scores[row] - normalisers[row]);
                    let truth = if targets[row] == output as f64 { 1.0 } else { 0.0 };
                    [share - truth, factor * share * (1.0 - share), 0.0]
                });
                [multinomial_loss, squares]
            }
        }
    }

    /// Returns the multinomial loss.
    #[inline(always)]
    fn normalise(&mut self, units: Units) -> i64 {
        let rows = self.targets.len();
        let mut tops = self.values[..rows].to_vec();
        for scores in self.values.chunks_exact(rows) {
            for (top, &score) in tops.iter_mut().zip(scores) {
                *top = larger(*top, score);
            }
        }
        self.normalisers.clear();
        self.normalisers.resize(rows, 0.0);
        for scores in self.values.chunks_exact(rows) {
            for ((sum, &score), &top) in self.normalisers.iter_mut().zip(scores).zip(&tops) {
                *sum += exp(score - top);
            }
        }
        for (sum, &top) in self.normalisers.iter_mut().zip(&tops) {
            *sum = top + ln(*sum);
        }
        let loss = |row: usize| {
            let own_score = self.values[self.targets[row] as usize * rows + row];
            round((self.normalisers[row] - own_score) * self.weight(row) * units.loss)
        };
        (0..rows).map(loss).sum()
    }
}

/// `terms` gives a row's gradient, hessian and loss.
#[inline(always)]
fn fill(
    pairs: &mut [PackedGradHess],
    weights: Option<&[f64]>,
    units: Units,
    terms: impl Fn(usize) -> [f64; 3],
) -> [i64; 2] {
    let (mut losses, mut squares) = (0, 0);
    let mut record = |pair: &mut PackedGradHess, [gradient, hessian, loss]: [f64; 3]| {
        *pair = units.pair(gradient, hessian);
        losses += round(loss * units.loss);
        squares += round((gradient * units.gradient) * (gradient * units.gradient) * units.square);
    };
    match weights {
        None => {
            for (row, pair) in pairs.iter_mut().enumerate() {
                record(pair, terms(row));
            }
        }
        Some(weights) => {
            for (row, (pair, weight)) in pairs.iter_mut().zip(weights).enumerate() {
                let [gradient, hessian, loss] = terms(row);
                record(pair, [gradient * weight, hessian * weight, loss * weight]);
            }
        }
    }
    [losses, squares]
}

#[inline(always)]
fn pinball(error: f64, slope_above: f64, slope_below: f64) -> [f64; 3] {
    let slope = if error > 0.0 { slope_above } else { slope_below };
    [if error == 0.0 { 0.0 } else { slope }, 1.0, slope * error]
}

/// The loss is the deviance.
#[inline(always)]
fn poisson(score: f64, count: f64) -> [f64; 3] {
    let mean = exp(score);
    [mean - count, mean, 2.0 * (count * (ln(count) - score) + (mean - count))]
}

#[inline(always)]
fn logistic(score: f64, class: f64) -> [f64; 3] {
    let sign = 1.0 - 2.0 * class;
    let odds = exp(-score.abs());
    let likelier = 1.0 / (1.0 + odds);
    let rarer = odds * likelier;
    let wrongness = sign * score;
    let wrong_share = if wrongness > 0.0 { likelier } else { rarer };
    [sign * wrong_share, likelier * rarer, larger(wrongness, 0.0) + ln(1.0 + odds)]
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::random::stream;

    #[test]
    fn the_vectorised_gradients_equal_the_portable_ones() {
        let mut random = stream(1, 0);
        let mut draw = |count, high| (0..count).map(|_| random.random_range(0.0..high)).collect();
        let targets: Vec<f64> = (0..301).map(|row| f64::from(row % 2)).collect();
        let mut scores = Scores::new(targets, Some(draw(301, 1.0)));
        scores.values = draw(602, 8.0);
        scores.values.iter_mut().for_each(|score| *score -= 4.0);
        let smooth = [Loss::Squared, Loss::Poisson, Loss::Logistic, Loss::Multinomial];
        for loss in smooth.into_iter().chain([Loss::Absolute, Loss::Quantile(0.3)]) {
            let units = Units::new(loss.peaks((-4.0, 4.0), 1.0, 1.0), 301);
            let (mut fast, mut plain) =
                ([PackedGradHess::default(); 301], [PackedGradHess::default(); 301]);
            let total = scores.gradients(loss, 0, units, &mut fast);
            assert_eq!(total, scores.portable_gradients(loss, 0, units, &mut plain));
            assert!(total[0] > 0 && fast == plain);
        }
    }
}
