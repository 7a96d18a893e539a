//! What a forest found by predicting each row with the members that never drew it.

use std::collections::BTreeMap;

use crate::data::ResponseKind;
use crate::support::error::{Result, require};

#[derive(Clone, Default)]
pub struct OutOfBag {
    /// A number or a class index for each training row; NaN for a row that every member drew.
    pub predictions: Vec<f64>,
    /// After each member: the weighted loss, and the weight, of the rows predicted so far.
    pub curve: Vec<[f64; 2]>,
    /// The weight of the rows with each predicted and true class.
    pub confusion: BTreeMap<(u32, u32), f64>,
}

impl OutOfBag {
    /// The figures of forests on different rows, each row predicted by its own forest alone.
    pub fn pool<'a>(parts: impl Iterator<Item = &'a OutOfBag> + Clone) -> Self {
        // The members count as taken in turn from each forest that still has some.
        let mut latest = vec![[0.0; 2]; parts.clone().count()];
        let mut pooled = OutOfBag::default();
        for round in 0..parts.clone().map(|part| part.curve.len()).max().unwrap_or(0) {
            for (index, part) in parts.clone().enumerate().filter(|pair| round < pair.1.curve.len())
            {
                latest[index] = part.curve[round];
                pooled.curve.push([0, 1].map(|at| latest.iter().map(|point| point[at]).sum()));
            }
        }
        for part in parts {
            for (cell, count) in &part.confusion {
                *pooled.confusion.entry(*cell).or_default() += count;
            }
        }
        pooled
    }

    pub fn validate(&self, response: ResponseKind) -> Result<()> {
        let is_class = |class: u32| response.has_classes() && (class as usize) < response.width();
        let is_answer =
            |&x: &f64| !response.has_classes() || x.is_nan() || (x >= 0.0 && is_class(x as u32));
        let is_cell = |(cell, weight): (&(u32, u32), &f64)| {
            is_class(cell.0.max(cell.1)) && (0.0..f64::MAX).contains(weight)
        };
        let holds = self.predictions.iter().all(is_answer)
            && self.confusion.iter().all(is_cell)
            && !self.curve.is_empty();
        require(holds, "the out-of-bag figures are not valid")
    }
}
