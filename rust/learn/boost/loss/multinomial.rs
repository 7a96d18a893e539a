//! Log loss for any number of classes, with the softmax link and a diagonal hessian.

use super::{
    Extent, GradientPass, GradientTotals, Loss, ResponseSummary, Start, TermBounds, log_probability,
};
use crate::model::Link;
use crate::simd::math::{exp, larger, ln, round};
use crate::simd::widely_vectorised;
use crate::support::error::Result;
use crate::support::random::stream;

pub struct Multinomial;

impl Loss for Multinomial {
    fn link(&self) -> Link {
        Link::Softmax
    }

    fn start(&self, response: &ResponseSummary) -> Result<Start> {
        Ok(Start::Scores(response.means.iter().copied().map(log_probability).collect()))
    }

    fn term_bounds(&self, (low, high): Extent, _: Extent) -> TermBounds {
        TermBounds { gradient: 1.0, hessian: 0.5, loss: high - low + ln(f64::from(u32::MAX)) }
    }

    fn gradients(&self, mut pass: GradientPass) -> GradientTotals {
        let (rows, output) = (pass.scores.rows(), pass.output);
        let loss = if pass.starts_round {
            widely_vectorised(
                #[inline(always)]
                || normalise(&mut pass),
            )
        } else {
            0
        };
        if let Some(key) = pass.contrast {
            return GradientTotals { loss, ..contrast(pass, key) };
        }
        // Friedman's factor, as the classes' trees all step at once.
        let classes = (pass.scores.values.len() / rows).max(2) as f64;
        let factor = classes / (classes - 1.0);
        let (scores, labels) = (pass.scores.of_output(output), &pass.scores.targets[..rows]);
        let normalisers = std::mem::take(pass.kept);
        let kept = &normalisers[..rows];
        let totals = pass.fill(
            #[inline(always)]
            |row| {
                let probability = exp(scores[row] - kept[row]);
                let truth = if labels[row] == output as f64 { 1.0 } else { 0.0 };
                [probability - truth, factor * probability * (1.0 - probability), 0.0]
            },
        );
        *pass.kept = normalisers;
        GradientTotals { loss, ..totals }
    }
}

/// The gradients of the log loss of whether a row is in a random half of the classes.
fn contrast(mut pass: GradientPass, key: u64) -> GradientTotals {
    let (all, rows) = (pass.scores, pass.scores.rows());
    let classes = all.values.len() / rows;
    let (mut is_chosen, mut probabilities) = (vec![0.0; classes], vec![0.0; rows]);
    for class in rand::seq::index::sample(&mut stream(key, 0), classes, classes / 2) {
        is_chosen[class] = 1.0;
        let (sums, scores, normalisers) =
            (&mut probabilities[..], all.of_output(class), &pass.kept[..rows]);
        widely_vectorised(
            #[inline(always)]
            move || {
                for row in 0..rows {
                    sums[row] += exp(scores[row] - normalisers[row]);
                }
            },
        );
    }
    pass.fill(
        #[inline(always)]
        |row| {
            let (probability, truth) = (probabilities[row], is_chosen[all.targets[row] as usize]);
            [probability - truth, probability * (1.0 - probability), 0.0]
        },
    )
}

/// Keeps each row's log Σ exp(score) for the whole round, and returns the loss.
#[inline(always)]
fn normalise(pass: &mut GradientPass) -> i64 {
    let (all, normalisers, rows) = (pass.scores, &mut *pass.kept, pass.scores.rows());
    let mut tops = all.values[..rows].to_vec();
    for scores in all.values.chunks_exact(rows) {
        for (top, &score) in tops.iter_mut().zip(scores) {
            *top = larger(*top, score);
        }
    }
    normalisers.clear();
    normalisers.resize(rows, 0.0);
    for scores in all.values.chunks_exact(rows) {
        for ((sum, &score), &top) in normalisers.iter_mut().zip(scores).zip(&tops) {
            *sum += exp(score - top);
        }
    }
    for (sum, &top) in normalisers.iter_mut().zip(&tops) {
        *sum = top + ln(*sum);
    }
    let loss = |row: usize| {
        let own_score = all.values[all.targets[row] as usize * rows + row];
        round((normalisers[row] - own_score) * all.weight(row) * pass.units.loss)
    };
    (0..rows).map(loss).sum()
}
