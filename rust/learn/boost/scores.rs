//! The responses of some rows, what the model so far says of them, and the pass that turns both
//! into quantised gradients.

use std::sync::Arc;

use super::loss::Loss;
use super::quantise::{PackedGradHess, Units};
use crate::simd::math::round;
use crate::simd::widely_vectorised;

#[derive(Clone)]
pub struct Scores {
    /// Numbers, or class indexes.
    pub targets: Arc<[f64]>,
    pub weights: Option<Arc<[f64]>>,
    /// The scores, output by output, each measured from its [`Loss::origin`].
    pub values: Vec<f64>,
}

impl Scores {
    pub fn new(targets: Vec<f64>, weights: Option<Vec<f64>>) -> Self {
        Scores { targets: targets.into(), weights: weights.map(Arc::from), values: Vec::new() }
    }

    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.targets.len()
    }

    #[inline(always)]
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    #[inline(always)]
    pub fn of_output(&self, output: usize) -> &[f64] {
        &self.values[output * self.rows()..][..self.rows()]
    }

    pub fn begin(&mut self, loss: &dyn Loss, base: &[f64]) {
        self.values = Vec::with_capacity(base.len() * self.rows());
        for &base in base {
            self.values.extend(self.targets.iter().map(|&target| base - loss.origin(target)));
        }
    }
}

/// Squares have at most 50 bits, and this brings a square's own square within as many as it has.
pub const FOURTH_POWER_UNIT: f64 = 1.0 / (1u64 << 50) as f64;

/// Sums over the rows, in fixed point.
#[derive(Default)]
pub struct GradientTotals {
    /// The rows' loss, which only the pass for the first output finds.
    pub loss: i64,
    pub squared_gradients: i64,
    /// In the units of the squares, squared, times [`FOURTH_POWER_UNIT`].
    pub fourth_powers: i64,
}

/// Where each row's weighted gradient and hessian go.
pub enum Sink<'a> {
    Quantised(&'a mut [PackedGradHess]),
    Exact(&'a mut Vec<[f64; 2]>),
}

/// The work of finding the gradients of one output.
pub struct GradientPass<'a> {
    pub scores: &'a Scores,
    pub output: usize,
    pub units: Units,
    /// This field and the next are those of [`super::command::GradientRequest`].
    pub centre: Option<f64>,
    pub contrast: Option<u64>,
    /// Whether the scores have changed since a pass last kept anything for the round.
    pub starts_round: bool,
    pub sink: Sink<'a>,
    /// Whatever the loss keeps from one output to the next, or the terms that it was handed.
    pub kept: &'a mut Vec<f64>,
}

impl GradientPass<'_> {
    /// `terms` gives the gradient, the hessian and the loss of a score and a response.
    #[inline(always)]
    pub fn pointwise(mut self, terms: impl Fn(f64, f64) -> [f64; 3]) -> GradientTotals {
        let (scores, targets) = (self.scores.of_output(self.output), &self.scores.targets[..]);
        self.fill(
            #[inline(always)]
            |row| terms(scores[row], targets[row]),
        )
    }

    /// `terms` gives the gradient, the hessian and the loss of a row, before its weight.
    #[inline(always)]
    pub fn fill(&mut self, terms: impl Fn(usize) -> [f64; 3]) -> GradientTotals {
        let (units, scores) = (self.units, self.scores);
        match &mut self.sink {
            Sink::Quantised(pairs) => {
                let (pairs, weights) = (&mut pairs[..scores.rows()], scores.weights.as_deref());
                widely_vectorised(
                    #[inline(always)]
                    move || quantise(pairs, weights, units, terms),
                )
            }
            Sink::Exact(exact) => {
                exact.extend((0..scores.rows()).map(|row| {
                    let [gradient, hessian, _] = terms(row).map(|term| term * scores.weight(row));
                    [gradient, hessian]
                }));
                GradientTotals::default()
            }
        }
    }
}

#[inline(always)]
fn quantise(
    pairs: &mut [PackedGradHess],
    weights: Option<&[f64]>,
    units: Units,
    terms: impl Fn(usize) -> [f64; 3],
) -> GradientTotals {
    let (mut losses, mut squares, mut fourth_powers) = (0, 0, 0);
    let mut record = |pair: &mut PackedGradHess, [gradient, hessian, loss]: [f64; 3]| {
        *pair = units.pair(gradient, hessian);
        losses += round(loss * units.loss);
        let square = (gradient * units.gradient) * (gradient * units.gradient) * units.square;
        squares += round(square);
        fourth_powers += round(square * square * FOURTH_POWER_UNIT);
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
    GradientTotals { loss: losses, squared_gradients: squares, fourth_powers }
}
