//! From scores to answers.

use super::bart::normal;
use super::first_largest;
use crate::data::ResponseKind;
use crate::simd::math::{exp, larger};

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Link {
    Identity,
    Log,
    /// The one score is the second class's log-odds.
    Logit,
    Probit,
    /// A score for each class.
    Softmax,
}

impl Link {
    /// The scores that a row has, or `None` if the link does not suit the response.
    pub fn outputs(self, response: ResponseKind) -> Option<usize> {
        match self {
            Link::Identity | Link::Log => (!response.has_classes()).then_some(1),
            Link::Logit | Link::Probit => (response == ResponseKind::Classes(2)).then_some(1),
            Link::Softmax => response.has_classes().then_some(response.width()),
        }
    }

    /// The number, or the index of the likeliest class.
    #[inline]
    pub fn answer(self, scores: &[f64]) -> f64 {
        match self {
            Link::Identity => scores[0],
            Link::Log => libm::exp(scores[0]),
            Link::Logit | Link::Probit => f64::from(scores[0] > 0.0),
            Link::Softmax => first_largest(scores) as f64,
        }
    }

    /// Writes each class's probability, or else the number.
    #[inline]
    pub fn invert(self, scores: &[f64], out: &mut [f64]) {
        match self {
            Link::Identity | Link::Log => out[0] = self.answer(scores),
            Link::Logit => out.copy_from_slice(&logistic(scores[0])),
            Link::Probit => out.copy_from_slice(&[-scores[0], scores[0]].map(normal::cdf)),
            Link::Softmax => {
                out.copy_from_slice(scores);
                softmax(out.as_chunks_mut::<1>().0);
            }
        }
    }

    /// As [`answer`](Self::answer), for as many of a block's rows as `out` has room for.
    #[inline(always)]
    pub fn answer_block<const ROWS: usize>(self, scores: &[[f64; ROWS]], out: &mut [f64]) {
        if self != Link::Softmax {
            return out.iter_mut().zip(&scores[0]).for_each(|(cell, &x)| *cell = self.answer(&[x]));
        }
        let mut top = scores[0];
        out.fill(0.0);
        for (class, scores) in scores.iter().enumerate().skip(1) {
            for ((best, top), &score) in out.iter_mut().zip(&mut top).zip(scores) {
                *best = if score > *top { class as f64 } else { *best };
                *top = larger(score, *top);
            }
        }
    }

    /// As [`invert`](Self::invert), for as many of a block's rows as `out` has room for.
    #[inline(always)]
    pub fn invert_block<const ROWS: usize>(self, scores: &mut [[f64; ROWS]], out: &mut [f64]) {
        match self {
            Link::Identity | Link::Log => self.answer_block(scores, out),
            Link::Logit => {
                for (pair, &score) in out.as_chunks_mut().0.iter_mut().zip(&scores[0]) {
                    *pair = logistic(score);
                }
            }
            Link::Probit => {
                out.chunks_exact_mut(2).zip(scores[0]).for_each(|(pair, x)| self.invert(&[x], pair))
            }
            Link::Softmax => {
                softmax(scores);
                by_row(scores, out);
            }
        }
    }
}

/// Writes a block that is held output by output, row by row.
#[inline(always)]
pub fn by_row<const ROWS: usize>(block: &[[f64; ROWS]], out: &mut [f64]) {
    for (row, cells) in out.chunks_exact_mut(block.len()).enumerate() {
        cells.iter_mut().zip(block).for_each(|(cell, of_output)| *cell = of_output[row]);
    }
}

#[inline(always)]
fn logistic(score: f64) -> [f64; 2] {
    let odds = exp(-score.abs());
    let (first, second) = if score > 0.0 { (odds, 1.0) } else { (1.0, odds) };
    [first / (1.0 + odds), second / (1.0 + odds)]
}

/// Turns several rows' scores into probabilities, in place.
#[inline(always)]
fn softmax<const ROWS: usize>(classes: &mut [[f64; ROWS]]) {
    let (mut top, mut total) = (classes[0], [0.0; ROWS]);
    for scores in &*classes {
        for row in 0..ROWS {
            top[row] = larger(scores[row], top[row]);
        }
    }
    for scores in &mut *classes {
        for row in 0..ROWS {
            scores[row] = exp(scores[row] - top[row]);
            total[row] += scores[row];
        }
    }
    for probabilities in classes {
        for row in 0..ROWS {
            probabilities[row] /= total[row];
        }
    }
}
