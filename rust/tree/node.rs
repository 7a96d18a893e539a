//! One node: what its training rows looked like, and how it divides them.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Split;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Node {
    pub rows: u32,
    pub weight: f64,
    /// The prediction: a number, or a class index.
    pub value: f64,
    /// The weighted sum of squares around `value`, for regression.
    pub squared_error: f64,
    /// The weight of each class present, by rising class. Sparse, as there may be thousands.
    pub class_weights: Box<[(u32, f64)]>,
    pub split: Option<Split>,
    /// Siblings are stored side by side, after their parent.
    pub first_child: u32,
}

impl Node {
    /// A leaf that answers with its heaviest class.
    #[inline]
    pub fn of_classes(rows: usize, class_weights: Box<[(u32, f64)]>) -> Self {
        let weight = class_weights.iter().map(|entry| entry.1).sum();
        let mut node = Node { rows: rows as u32, weight, class_weights, ..Node::default() };
        node.value = f64::from(node.majority());
        node
    }

    #[inline]
    pub fn children(&self) -> Range<usize> {
        let first = self.first_child as usize;
        self.split.as_ref().map_or(0..0, |split| first..first + split.test.branches())
    }

    pub fn is_leaf(&self) -> bool {
        self.split.is_none()
    }

    pub fn class_weight(&self, class: u32) -> f64 {
        let found = self.class_weights.binary_search_by_key(&class, |entry| entry.0);
        found.map_or(0.0, |index| self.class_weights[index].1)
    }

    /// The first of the heaviest classes.
    pub fn majority(&self) -> u32 {
        let heavier = |best: (u32, f64), next: &(u32, f64)| {
            if next.1 > best.1 * (1.0 + super::ROUNDING) { *next } else { best }
        };
        self.class_weights.iter().fold((0, 0.0), heavier).0
    }

    /// The residual sum of squares, or -2 Σ nₖ ln pₖ.
    pub fn deviance(&self) -> f64 {
        let term = |&(_, weight): &(u32, f64)| 2.0 * weight * (self.weight / weight).ln();
        self.squared_error + self.class_weights.iter().map(term).sum::<f64>().max(0.0)
    }
}
