//! Projection pursuit by a small neural network, of which only the first layer is kept.
//!
//! Two hidden layers of rectified units are fitted to the squared error by Adam (Kingma and Ba
//! 2015). The second layer lets the first find directions that matter only together. A layer's
//! units lie side by side in vector lanes and no sum runs across lanes, so that every instruction
//! set gives the same bits.

use bytemuck::{Pod, Zeroable, cast_slice};
use rand::RngExt;

use super::Examples;
use crate::simd::{turn_by_turn, widely_vectorised};
use crate::support::error::Result;
use crate::support::job::Job;
use crate::support::random::{Stream, stream};

/// Of each layer. In a hidden one the last is always 1, and so gives the next layer its biases.
const UNITS: usize = 16;
const BIAS: usize = UNITS - 1;
const BATCH_ROWS: usize = 64;
/// So many sums are taken together, so that none waits for its last addition.
const SUMS_AT_ONCE: usize = 4;
/// How much of Adam's means of the gradients, and of their squares, each step keeps.
const MEAN_DECAY: f32 = 0.9;
const SQUARE_DECAY: f32 = 0.99;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct ByUnit([f32; UNITS]);

type Batch = [ByUnit; BATCH_ROWS];

#[derive(serde::Deserialize)]
pub struct Settings {
    pub steps: usize,
    /// It falls to zero over the second half of the steps.
    pub learning_rate: f32,
    /// Each step moves every weight toward zero by this fraction of the rate.
    pub l1: f32,
    pub seed: u64,
}

/// Each unit's weight for each input, and the squared error per row over the last tenth of the steps.
pub fn first_layer(
    rows: &Examples,
    settings: &Settings,
    job: &Job,
) -> Result<(Vec<Vec<f64>>, f64)> {
    let (rng, n_inputs) = (&mut stream(settings.seed, 0), rows.n_inputs());
    let mut layers = [n_inputs, BIAS, BIAS].map(|inputs| Layer::new(inputs, rng));
    let (width, n_targets) = (layers[0].weights.len(), rows.n_targets().min(UNITS));
    let (mut inputs, mut targets) = (vec![0.0; BATCH_ROWS * width], [ByUnit::ZERO; BATCH_ROWS]);
    inputs.chunks_mut(width).for_each(|row| row[n_inputs] = 1.0);
    let (mut unseen, mut errors) = (1.0, Vec::with_capacity(settings.steps));
    for step in 0..settings.steps {
        for (inputs, targets) in inputs.chunks_mut(width).zip(&mut targets) {
            let drawn = rows.row(rng.random_range(0..rows.count as u32) as usize);
            inputs[..n_inputs].copy_from_slice(drawn.0);
            targets.0[..n_targets].copy_from_slice(&drawn.1[..n_targets]);
        }
        let left = 1.0 - step as f32 / settings.steps as f32;
        let rate = settings.learning_rate * (2.0 * left).min(1.0);
        unseen *= SQUARE_DECAY;
        errors.push(widely_vectorised(
            #[inline(always)]
            || {
                let error = backpropagate(&mut layers, &inputs, &targets, n_targets);
                for layer in &mut layers {
                    layer.descend(rate, settings.l1, 1.0 - unseen);
                }
                error
            },
        ));
        job.check()?;
    }
    let weights = &layers[0].weights[..n_inputs];
    let of_unit = |unit: usize| weights.iter().map(|input| f64::from(input.0[unit])).collect();
    let last = &errors[errors.len() * 9 / 10..];
    Ok(((0..BIAS).map(of_unit).collect(), last.iter().sum::<f64>() / last.len() as f64))
}

/// Sets every layer's gradients, and returns the squared error per row.
#[inline(always)]
fn backpropagate(
    layers: &mut [Layer; 3],
    inputs: &[f32],
    targets: &Batch,
    n_targets: usize,
) -> f64 {
    let [first, second, last] = layers;
    let lower = rectified(first.apply(inputs));
    let upper = rectified(second.apply(cast_slice(&lower)));
    let (mut errors, mut squares) = (last.apply(cast_slice(&upper)), ByUnit::ZERO);
    for row in 0..BATCH_ROWS {
        let error = |unit| errors[row].0[unit] - targets[row].0[unit];
        errors[row] = ByUnit::of(|unit| if unit < n_targets { error(unit) } else { 0.0 });
        squares = ByUnit::of(|unit| squares.0[unit] + errors[row].0[unit] * errors[row].0[unit]);
    }
    let at_upper = last.slopes_before(&upper, &errors, n_targets);
    let at_lower = second.slopes_before(&lower, &at_upper, BIAS);
    last.set_gradients(cast_slice(&upper), &errors);
    second.set_gradients(cast_slice(&lower), &at_upper);
    first.set_gradients(inputs, &at_lower);
    f64::from(squares.0.iter().sum::<f32>()) / BATCH_ROWS as f64
}

/// Each list has an entry for every input, one for the biases, and padding.
struct Layer {
    n_inputs: usize,
    weights: Vec<ByUnit>,
    gradients: Vec<ByUnit>,
    means: Vec<ByUnit>,
    squares: Vec<ByUnit>,
}

impl Layer {
    fn new(n_inputs: usize, rng: &mut Stream) -> Self {
        let zeros = vec![ByUnit::ZERO; (n_inputs + 1).next_multiple_of(SUMS_AT_ONCE)];
        let (reach, mut weights) = ((0.75 / n_inputs as f32).sqrt(), zeros.clone());
        for input in &mut weights[..n_inputs] {
            input.0.fill_with(|| rng.random_range(-reach..reach));
        }
        Layer { n_inputs, weights, gradients: zeros.clone(), means: zeros.clone(), squares: zeros }
    }

    /// `inputs` has a cell for each row and entry of the weights.
    #[inline(always)]
    fn apply(&self, inputs: &[f32]) -> Batch {
        let (mut sums, width) = ([ByUnit::ZERO; BATCH_ROWS], self.weights.len());
        multiply(&mut sums, |row, input| inputs[row * width + input], &self.weights);
        sums
    }

    #[inline(always)]
    fn set_gradients(&mut self, inputs: &[f32], slopes: &Batch) {
        let width = self.weights.len();
        multiply(&mut self.gradients, |input, row| inputs[row * width + input], slopes);
    }

    /// The error's slopes at the hidden layer that gave `inputs`, from those at its own first units.
    #[inline(always)]
    fn slopes_before(&self, inputs: &Batch, slopes: &Batch, n_units: usize) -> Batch {
        let (mut before, mut by_unit) = ([ByUnit::ZERO; BATCH_ROWS], [ByUnit::ZERO; UNITS]);
        for (unit, weights) in by_unit.iter_mut().enumerate().take(n_units) {
            *weights =
                ByUnit::of(|input| if input < BIAS { self.weights[input].0[unit] } else { 0.0 });
        }
        multiply(&mut before, |row, unit| slopes[row].0[unit], &by_unit[..n_units]);
        for row in 0..BATCH_ROWS {
            let slope = |unit| before[row].0[unit];
            before[row] =
                ByUnit::of(|unit| if inputs[row].0[unit] > 0.0 { slope(unit) } else { 0.0 });
        }
        before
    }

    /// One step of Adam. `seen` is the total weight of the gradients in its squares.
    #[inline(always)]
    fn descend(&mut self, rate: f32, l1: f32, seen: f32) {
        // Added to every gradient, so that a dead unit's means never turn subnormal, which is slow.
        const FLOOR: f32 = 1e-12;
        for input in 0..=self.n_inputs {
            let shrinkage = if input < self.n_inputs { rate * l1 } else { 0.0 };
            let gradients = ByUnit::of(|unit| self.gradients[input].0[unit] + FLOOR).0;
            let (means, squares) = (self.means[input].0, self.squares[input].0);
            let means =
                ByUnit::of(|at| means[at] + (1.0 - MEAN_DECAY) * (gradients[at] - means[at]));
            let squares = ByUnit::of(|at| {
                squares[at] + (1.0 - SQUARE_DECAY) * (gradients[at] * gradients[at] - squares[at])
            });
            let weights = self.weights[input].0;
            self.weights[input] = ByUnit::of(|at| {
                let moved =
                    weights[at] - rate * means.0[at] / ((squares.0[at] / seen).sqrt() + 1e-6);
                positive_part(moved.abs() - shrinkage).copysign(moved)
            });
            (self.means[input], self.squares[input]) = (means, squares);
        }
    }
}

impl ByUnit {
    const ZERO: ByUnit = ByUnit([0.0; UNITS]);

    /// As `array::from_fn`, but sure to be inlined, and so compiled for the caller's instruction set.
    #[inline(always)]
    fn of(value: impl Fn(usize) -> f32) -> Self {
        turn_by_turn();
        let mut units = ByUnit::ZERO;
        for unit in 0..UNITS {
            units.0[unit] = value(unit);
        }
        units
    }
}

/// A matrix product: `out[i]` is the sum over `k` of `factor(i, k) × terms[k]`.
#[inline(always)]
#[expect(clippy::needless_range_loop)]
fn multiply(out: &mut [ByUnit], factor: impl Fn(usize, usize) -> f32, terms: &[ByUnit]) {
    for block in 0..out.len() / SUMS_AT_ONCE {
        let (first, mut sums) = (block * SUMS_AT_ONCE, [ByUnit::ZERO; SUMS_AT_ONCE]);
        for k in 0..terms.len() {
            for lane in 0..SUMS_AT_ONCE {
                let factor = factor(first + lane, k);
                sums[lane] = ByUnit::of(|unit| sums[lane].0[unit] + factor * terms[k].0[unit]);
            }
        }
        out[first..first + SUMS_AT_ONCE].copy_from_slice(&sums);
    }
}

#[inline(always)]
fn positive_part(value: f32) -> f32 {
    if value > 0.0 { value } else { 0.0 }
}

#[inline(always)]
fn rectified(mut sums: Batch) -> Batch {
    for row in &mut sums {
        *row = ByUnit::of(|unit| if unit == BIAS { 1.0 } else { positive_part(row.0[unit]) });
    }
    sums
}
