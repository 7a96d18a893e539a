//! From scores to answers.

use super::bart::normal;
use super::first_largest;
use crate::data::ResponseKind;
use crate::simd::math::exp;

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
            Link::Logit => softmax(&[0.0, scores[0]], out),
            Link::Probit => out.copy_from_slice(&[-scores[0], scores[0]].map(normal::cdf)),
            Link::Softmax => softmax(scores, out),
        }
    }
}

#[inline]
fn softmax(scores: &[f64], proba: &mut [f64]) {
    let top = scores[first_largest(scores)];
    proba.iter_mut().zip(scores).for_each(|(cell, score)| *cell = exp(score - top));
    let total: f64 = proba.iter().sum();
    proba.iter_mut().for_each(|cell| *cell /= total);
}
