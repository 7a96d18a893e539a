//! The losses, one to a file. A new one joins [`LossSpec::build`].

pub mod cox;
mod custom;
mod gamma;
mod huber;
mod logistic;
mod multinomial;
mod pinball;
mod poisson;
mod squared;
mod tweedie;

use serde::{Deserialize, Serialize};

use super::command::Rows;
use super::hooks::{Objective, Terms};
use super::quantise::TermBounds;
use super::scores::{GradientPass, GradientTotals};
use crate::model::Link;
use crate::support::error::{Error, Result};

/// The least and the greatest of some numbers.
pub type Extent = (f64, f64);

/// What is known of the response before any tree is grown.
#[derive(Clone, Debug)]
pub struct ResponseSummary {
    pub extent: Extent,
    /// The mean response, or each class's share of the weight.
    pub means: Vec<f64>,
}

/// The best constant.
pub enum Start {
    /// A score for each output.
    Scores(Vec<f64>),
    /// This quantile of the response.
    Quantile(f64),
}

/// How a leaf gets its value.
#[derive(Clone, Copy)]
pub enum LeafRule {
    /// One Newton step, of at most this length after shrinkage.
    Newton { max_step: f64 },
    /// This quantile of the residuals.
    Quantile(f64),
}

pub trait Loss: Send + Sync {
    fn link(&self) -> Link;

    /// Where scores are logarithms, Newton's step is far too long if the hessian is small, as it is
    /// for a rare class.
    fn leaf_rule(&self) -> LeafRule {
        LeafRule::Newton {
            max_step: if self.link() == Link::Identity { f64::INFINITY } else { 1.0 },
        }
    }

    /// Where a row's score is measured from. A loss that depends on the error alone has rows keep
    /// that, which loses no digits to a response far from zero.
    fn origin(&self, _response: f64) -> f64 {
        0.0
    }

    /// Refuses responses that the loss is not defined for.
    fn check(&self, _response: Extent) -> Result<()> {
        Ok(())
    }

    fn start(&self, response: &ResponseSummary) -> Result<Start>;

    /// For a loss in which a row's terms depend on other rows: the function from all the scores to
    /// all the terms. Such a loss keeps the defaults of the two methods below.
    fn objective(&self, _rows: &dyn Rows) -> Result<Option<Objective<'static>>> {
        Ok(None)
    }

    /// Bounds on the terms of a row of unit weight. An objective's are measured instead.
    fn term_bounds(&self, _scores: Extent, _response: Extent) -> TermBounds {
        unreachable!("a loss without an objective bounds its own terms")
    }

    /// Fills in each row's gradient and hessian, by default as an objective gave them.
    fn gradients(&self, mut pass: GradientPass) -> GradientTotals {
        let terms = std::mem::take(pass.kept);
        let totals = pass.fill(
            #[inline(always)]
            |row| [terms[2 * row], terms[2 * row + 1], 0.0],
        );
        *pass.kept = terms;
        totals
    }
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
            "gamma" => Box::new(gamma::Gamma),
            "tweedie" => Box::new(tweedie::Tweedie { power: self.parameter }),
            "huber" => Box::new(huber::Huber { delta: self.parameter }),
            "cox" => Box::new(cox::Cox { count_unit: self.parameter }),
            "custom" => Box::new(custom::Custom { start: self.parameter }),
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

/// The start of a loss with the log link.
fn log_mean(name: &str, response: &ResponseSummary) -> Result<Start> {
    if response.means[0] == 0.0 {
        return Err(Error::Invalid(format!("loss='{name}' needs a response that is not all 0")));
    }
    Ok(Start::Scores(vec![libm::log(response.means[0])]))
}

fn require_least(name: &str, least: f64, may_be_zero: bool) -> Result<()> {
    if least > 0.0 || (least == 0.0 && may_be_zero) {
        return Ok(());
    }
    let range = if may_be_zero { "of 0 or more" } else { "above 0 ('tweedie' takes zeros)" };
    Err(Error::Invalid(format!("loss='{name}' needs a response {range}, not {least}")))
}
