//! One node: what its training rows looked like, and how it divides them.

use std::ops::Range;

use super::{ROUNDING, Split, poisson_deviance};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    pub rows: u32,
    pub weight: f64,
    /// The prediction: a number, or a class index.
    pub value: f64,
    pub stats: Stats,
    pub split: Option<Split>,
    /// Siblings are stored side by side, after their parent.
    pub first_child: u32,
}

/// What a node keeps of its rows' responses, by their kind.
#[derive(Clone, Debug, PartialEq)]
pub enum Stats {
    /// The weighted sum of squares around the node's value.
    Numeric { squared_error: f64 },
    /// The weight of each class present, by rising class. Sparse, as there may be thousands.
    Classes(Box<[(u32, f64)]>),
    /// Boxed, so that other nodes are no larger for it.
    Counts(Box<Counts>),
}

/// Weighted sums over a node's rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Counts {
    pub events: f64,
    pub exposure: f64,
    /// Poisson's, around the node's value, which may be shrunk from the rows' own rate.
    pub deviance: f64,
}

impl Default for Stats {
    fn default() -> Self {
        Stats::Numeric { squared_error: 0.0 }
    }
}

impl Node {
    /// A leaf that answers with a number.
    #[inline]
    pub fn of_numbers(rows: u32, weight: f64, value: f64, squared_error: f64) -> Self {
        Node {
            rows,
            weight,
            value,
            stats: Stats::Numeric { squared_error },
            split: None,
            first_child: 0,
        }
    }

    /// A leaf that answers with its rows' rate.
    pub fn of_counts(rows: u32, weight: f64, events: f64, exposure: f64, deviance: f64) -> Self {
        let stats = Stats::Counts(Box::new(Counts { events, exposure, deviance }));
        Node { rows, weight, value: events / exposure, stats, split: None, first_child: 0 }
    }

    /// A leaf that answers with its heaviest class.
    #[inline]
    pub fn of_classes(rows: usize, class_weights: Box<[(u32, f64)]>) -> Self {
        let weight = class_weights.iter().map(|entry| entry.1).sum();
        let stats = Stats::Classes(class_weights);
        let mut node =
            Node { rows: rows as u32, weight, value: 0.0, stats, split: None, first_child: 0 };
        node.value = f64::from(node.majority());
        node
    }

    /// The leaf that holds the rows of two nodes.
    pub fn merged(left: &Node, right: &Node) -> Self {
        let (rows, weight) = (left.rows.saturating_add(right.rows), left.weight + right.weight);
        match left.stats {
            // The pairwise update of Chan, Golub and LeVeque.
            Stats::Numeric { .. } => {
                let (gap, right_share) = (right.value - left.value, right.weight / weight);
                let between = gap * gap * left.weight * right_share;
                let mean = left.value + gap * right_share;
                // The mean of residuals is zero, and should print so.
                let mean = if mean.abs() < gap.abs() * ROUNDING { 0.0 } else { mean };
                Node::of_numbers(rows, weight, mean, left.deviance() + right.deviance() + between)
            }
            Stats::Counts(_) => unreachable!("every node of counts keeps its own statistics"),
            Stats::Classes(_) => {
                let mut both = [left.class_weights(), right.class_weights()].concat();
                both.sort_by_key(|entry| entry.0);
                let totals = both.chunk_by(|a, b| a.0 == b.0);
                let totals = totals.map(|same| (same[0].0, same.iter().map(|entry| entry.1).sum()));
                Node::of_classes(rows as usize, totals.collect())
            }
        }
    }

    /// Takes another node's account of its rows, and keeps its own place in the tree.
    pub fn describe_as(&mut self, other: Node) {
        *self = Node { split: self.split.take(), first_child: self.first_child, ..other };
    }

    #[inline]
    pub fn children(&self) -> Range<usize> {
        let first = self.first_child as usize;
        self.split.as_ref().map_or(0..0, |split| first..first + split.test.branches())
    }

    pub fn is_leaf(&self) -> bool {
        self.split.is_none()
    }

    /// Whether all its rows have one response.
    #[inline]
    pub fn is_pure(&self) -> bool {
        match &self.stats {
            Stats::Numeric { squared_error } => *squared_error == 0.0,
            Stats::Classes(weights) => weights.len() < 2,
            Stats::Counts(counts) => counts.deviance == 0.0,
        }
    }

    pub fn counts(&self) -> Option<&Counts> {
        if let Stats::Counts(counts) = &self.stats { Some(counts) } else { None }
    }

    /// Makes a node that answers with its rows' own rate answer as if it also held these.
    pub fn shrink_towards(&mut self, events: f64, exposure: f64) {
        if let Stats::Counts(own) = &mut self.stats {
            self.value = (own.events + events) / (own.exposure + exposure);
            own.deviance += poisson_deviance(own.events, self.value * own.exposure);
        }
    }

    /// Empty unless the response has classes.
    #[inline]
    pub fn class_weights(&self) -> &[(u32, f64)] {
        if let Stats::Classes(weights) = &self.stats { weights } else { &[] }
    }

    pub fn class_weight(&self, class: u32) -> f64 {
        let weights = self.class_weights();
        weights.binary_search_by_key(&class, |entry| entry.0).map_or(0.0, |index| weights[index].1)
    }

    /// The first of the heaviest classes.
    pub fn majority(&self) -> u32 {
        let heavier = |best: (u32, f64), next: &(u32, f64)| {
            if next.1 > best.1 * (1.0 + ROUNDING) { *next } else { best }
        };
        self.class_weights().iter().fold((0, 0.0), heavier).0
    }

    /// The residual sum of squares, the Poisson deviance, or -2 Σ nₖ ln pₖ.
    pub fn deviance(&self) -> f64 {
        let term = |&(_, weight): &(u32, f64)| 2.0 * weight * (self.weight / weight).ln();
        match &self.stats {
            Stats::Numeric { squared_error } => *squared_error,
            Stats::Counts(counts) => counts.deviance,
            // Plus zero, as an empty sum is negative zero.
            Stats::Classes(weights) => weights.iter().map(term).sum::<f64>().max(0.0) + 0.0,
        }
    }
}
