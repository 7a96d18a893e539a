//! The sum, difference, product or ratio of two numbers.
//!
//! It is missing if either is missing or infinite, or if it would divide by zero.

use serde::Deserialize;

use super::{Formula, is_operand};
use crate::data::Kind;

#[derive(Debug, PartialEq, Deserialize)]
pub struct Arithmetic {
    operator: Operator,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
enum Operator {
    #[serde(rename = "+")]
    Add,
    #[serde(rename = "-")]
    Subtract,
    #[serde(rename = "*")]
    Multiply,
    #[serde(rename = "/")]
    Divide,
}

impl Formula for Arithmetic {
    fn accepts(&self, inputs: &[Kind]) -> bool {
        inputs == [Kind::Numeric; 2]
    }

    #[inline(always)]
    fn step(&self, nth: usize, total: f64, input: f64) -> f64 {
        let input = if is_operand(input) { input } else { f64::NAN };
        match self.operator {
            _ if nth == 0 => input,
            Operator::Add => total + input,
            Operator::Subtract => total - input,
            Operator::Multiply => total * input,
            Operator::Divide => total / if input == 0.0 { f64::NAN } else { input },
        }
    }
}
