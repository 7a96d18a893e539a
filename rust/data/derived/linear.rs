//! A weighted sum of numbers.
//!
//! A missing or infinite input has a stand-in, so that one gap does not void a sum of many.

use serde::Deserialize;

use super::{Formula, is_operand};
use crate::data::Kind;

#[derive(Debug, PartialEq, Deserialize)]
pub struct Linear {
    weights: Vec<f64>,
    stand_ins: Vec<f64>,
}

impl Formula for Linear {
    fn accepts(&self, inputs: &[Kind]) -> bool {
        inputs.iter().all(|&kind| kind == Kind::Numeric)
            && [self.weights.len(), self.stand_ins.len()] == [inputs.len(); 2]
            && self.weights.iter().chain(&self.stand_ins).all(|&value| is_operand(value))
    }

    #[inline(always)]
    fn step(&self, nth: usize, total: f64, input: f64) -> f64 {
        let (weight, stand_in) = (self.weights[nth], self.stand_ins[nth]);
        total + weight * if is_operand(input) { input } else { stand_in }
    }
}
