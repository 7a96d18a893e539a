//! The losses, one to a file. A new one joins [`LossSpec::build`].

mod logistic;
mod multinomial;
mod pinball;
mod poisson;
mod squared;

use serde::{Deserialize, Serialize};

use super::quantise::Peaks;
use super::scores::{GradientPass, GradientTotals};
use crate::error::{Error, Result};
use crate::model::Link;

/// The least and the greatest of some numbers.
pub type Extent = (f64, f64);

/// What is known of the response before any tree is grown.
#[derive(Clone, Debug)]
pub struct ResponseSummary {
    pub extent: Extent,
    /// The mean response, or each class's share of the weight.
    pub means: Vec<f64>,
}

/// How a leaf, and the constant that the model starts from, get their values.
#[derive(Clone, Copy)]
pub enum LeafRule {
    /// One Newton step, of at most this length after shrinkage.
    Newton { max_step: f64 },
    /// This quantile of the residuals.
    Quantile(f64),
}

/// For scores that are logarithms. Newton's step is far too long where the hessian is small, as
/// it is for a rare class.
const LOG_STEP: LeafRule = LeafRule::Newton { max_step: 1.0 };

pub trait Loss: Send + Sync {
    fn link(&self) -> Link;

    fn leaf_rule(&self) -> LeafRule;

    /// Whether the loss depends on the error alone. Rows then keep that in place of their score,
    /// which loses no digits to a response far from zero.
    fn keeps_errors(&self) -> bool {
        false
    }

    /// Refuses responses that the loss is not defined for.
    fn check(&self, _response: Extent) -> Result<()> {
        Ok(())
    }

    /// The best constant for each output. [`LeafRule::Quantile`] moves on from it.
    fn start(&self, response: &ResponseSummary) -> Result<Vec<f64>>;

    /// Bounds on the terms of a row of unit weight.
    fn peaks(&self, scores: Extent, response: Extent) -> Peaks;

    /// Fills in each row's gradient and hessian.
    fn gradients(&self, pass: GradientPass) -> GradientTotals;
}

/// A loss in the form in which it travels.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LossSpec {
    pub name: String,
    /// Such as the level of a quantile.
    pub parameter: f64,
}

impl LossSpec {
    pub fn build(&self) -> Result<Box<dyn Loss>> {
        Ok(match self.name.as_str() {
            "squared" => Box::new(squared::Squared),
            "absolute" => Box::new(pinball::Pinball::ABSOLUTE),
            "quantile" => Box::new(pinball::Pinball::at(self.parameter)),
            "poisson" => Box::new(poisson::Poisson),
            "logistic" => Box::new(logistic::Logistic),
            "multinomial" => Box::new(multinomial::Multinomial),
            unknown => return Err(Error::Invalid(format!("there is no loss {unknown:?}"))),
        })
    }
}

fn reach((low, high): Extent) -> f64 {
    high.max(-low)
}

/// Finite for a class without rows too.
fn log_probability(probability: f64) -> f64 {
    libm::log(probability.max(1e-15))
}
