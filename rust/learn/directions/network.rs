//! Projection pursuit by a small neural network, of which only the first layer is kept.
//!
//! Two hidden layers of rectified units are fitted to the squared error by Adam (Kingma and Ba
//! 2015). The second layer lets the first find directions that matter only together. A layer's
//! units lie side by side in vector lanes and no sum runs across lanes, so that every instruction
//! set gives the same bits.

use std::array::from_fn;

use rand::RngExt;

use super::Rows;
use crate::simd::widely_vectorised;
use crate::support::error::Result;
use crate::support::job::Job;
use crate::support::random::{Stream, stream};

/// Of each layer. It is also the most targets that are fitted.
const UNITS: usize = 16;
const BATCH_ROWS: usize = 64;
/// How much of Adam's means of the gradients, and of their squares, each step keeps.
const MEAN_DECAY: f32 = 0.9;
const SQUARE_DECAY: f32 = 0.99;

type Units = [f32; UNITS];

#[derive(serde::Deserialize)]
pub struct Settings {
    pub steps: usize,
    /// It falls to zero over the second half of the steps.
    pub learning_rate: f32,
    /// Each step moves every weight toward zero by this fraction of the rate.
    pub l1: f32,
    pub seed: u64,
}

/// Each unit's weight for each input, and the mean squared error over the last tenth of the steps.
pub fn first_layer(rows: &Rows, settings: &Settings, job: &Job) -> Result<(Vec<Vec<f64>>, f64)> {
    let rng = &mut stream(settings.seed, 0);
    let mut layers = [rows.n_inputs(), UNITS, UNITS].map(|inputs| Layer::new(inputs, rng));
    let (mut unseen, mut errors) = (1.0, Vec::with_capacity(settings.steps));
    for step in 0..settings.steps {
        let left = 1.0 - step as f32 / settings.steps as f32;
        let rate = settings.learning_rate * (2.0 * left).min(1.0);
        unseen *= SQUARE_DECAY;
        let batch = from_fn(|_| rows.row(rng.random_range(0..rows.count as u32) as usize));
        errors.push(widely_vectorised(
            #[inline(always)]
            || {
                let error = add_gradients(&mut layers, &batch);
                for layer in &mut layers {
                    layer.descend(rate, settings.l1, 1.0 - unseen);
                }
                error
            },
        ));
        job.check()?;
    }
    let weights = &layers[0].weights[..rows.n_inputs()];
    let of_unit = |unit: usize| weights.iter().map(|input| f64::from(input[unit])).collect();
    let last = &errors[errors.len() * 9 / 10..];
    Ok(((0..UNITS).map(of_unit).collect(), last.iter().sum::<f64>() / last.len() as f64))
}

/// Backpropagation. Returns the batch's mean squared error.
#[inline(always)]
fn add_gradients(layers: &mut [Layer; 3], batch: &[(&[f32], &[f32]); BATCH_ROWS]) -> f64 {
    let [first, second, last] = layers;
    let (second_back, last_back) = (second.transposed(), last.transposed());
    let mut squares = [0.0; UNITS];
    for &(inputs, targets) in batch {
        let lower = rectified(first.apply(inputs));
        let upper = rectified(second.apply(&lower));
        let answers = last.apply(&upper);
        let errors = by_unit(|unit| targets.get(unit).map_or(0.0, |target| answers[unit] - target));
        squares = by_unit(|unit| squares[unit] + errors[unit] * errors[unit]);
        let live = &errors[..targets.len().min(UNITS)];
        let at_upper = where_active(&upper, combine([0.0; UNITS], live, &last_back));
        let at_lower = where_active(&lower, combine([0.0; UNITS], &at_upper, &second_back));
        last.add_gradient(&upper, &errors);
        second.add_gradient(&lower, &at_upper);
        first.add_gradient(inputs, &at_lower);
    }
    f64::from(squares.iter().sum::<f32>()) / BATCH_ROWS as f64
}

/// Each list has an entry for every input, and a last one for the biases.
struct Layer {
    weights: Vec<Units>,
    gradients: Vec<Units>,
    means: Vec<Units>,
    squares: Vec<Units>,
}

impl Layer {
    fn new(inputs: usize, rng: &mut Stream) -> Self {
        let (reach, zeros) = ((0.75 / inputs as f32).sqrt(), vec![[0.0; UNITS]; inputs + 1]);
        let mut weights = zeros.clone();
        weights[..inputs].fill_with(|| from_fn(|_| rng.random_range(-reach..reach)));
        Layer { weights, gradients: zeros.clone(), means: zeros.clone(), squares: zeros }
    }

    #[inline(always)]
    fn apply(&self, inputs: &[f32]) -> Units {
        combine(self.weights[inputs.len()], inputs, &self.weights)
    }

    #[inline(always)]
    fn transposed(&self) -> [Units; UNITS] {
        from_fn(|unit| from_fn(|input| self.weights[input][unit]))
    }

    #[inline(always)]
    fn add_gradient(&mut self, inputs: &[f32], slopes: &Units) {
        let (sums, biases) = self.gradients.split_at_mut(inputs.len());
        for nth in 0..inputs.len() {
            sums[nth] = plus_multiple(sums[nth], inputs[nth], slopes);
        }
        biases[0] = plus_multiple(biases[0], 1.0, slopes);
    }

    /// One step of Adam, which uses up the gradients. `seen` is the total weight of its squares.
    #[inline(always)]
    fn descend(&mut self, rate: f32, l1: f32, seen: f32) {
        // Added to every gradient, so that a dead unit's means never turn subnormal, which is slow.
        const FLOOR: f32 = 1e-12;
        let n_inputs = self.weights.len() - 1;
        for (input, weights) in self.weights.iter_mut().enumerate() {
            let shrinkage = if input < n_inputs { rate * l1 } else { 0.0 };
            let gradients = std::mem::take(&mut self.gradients[input]);
            let (means, squares) = (&mut self.means[input], &mut self.squares[input]);
            for unit in 0..UNITS {
                let gradient = gradients[unit] + FLOOR;
                means[unit] += (1.0 - MEAN_DECAY) * (gradient - means[unit]);
                squares[unit] += (1.0 - SQUARE_DECAY) * (gradient * gradient - squares[unit]);
                let moved =
                    weights[unit] - rate * means[unit] / ((squares[unit] / seen).sqrt() + 1e-6);
                weights[unit] = positive_part(moved.abs() - shrinkage).copysign(moved);
            }
        }
    }
}

#[inline(always)]
fn combine(mut sums: Units, factors: &[f32], terms: &[Units]) -> Units {
    let terms = &terms[..factors.len()];
    for nth in 0..factors.len() {
        sums = plus_multiple(sums, factors[nth], &terms[nth]);
    }
    sums
}

#[inline(always)]
fn plus_multiple(sums: Units, factor: f32, terms: &Units) -> Units {
    by_unit(|unit| sums[unit] + factor * terms[unit])
}

/// `from_fn`, but sure to be inlined, and so compiled for the caller's instruction set.
#[inline(always)]
#[expect(clippy::needless_range_loop)]
fn by_unit(value: impl Fn(usize) -> f32) -> Units {
    let mut units = [0.0; UNITS];
    for unit in 0..UNITS {
        units[unit] = value(unit);
    }
    units
}

#[inline(always)]
fn positive_part(value: f32) -> f32 {
    if value > 0.0 { value } else { 0.0 }
}

#[inline(always)]
fn rectified(sums: Units) -> Units {
    by_unit(|unit| positive_part(sums[unit]))
}

#[inline(always)]
fn where_active(outputs: &Units, slopes: Units) -> Units {
    by_unit(|unit| if outputs[unit] > 0.0 { slopes[unit] } else { 0.0 })
}
