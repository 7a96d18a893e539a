//! What a node costs if it is a leaf, and what a new row costs there.

use super::{Node, ROUNDING, Stats};

/// The probability that stands in for zero when a held-out row's deviance is taken.
const MIN_PROBABILITY: f64 = 1e-3;

/// The cost of each answer (inner) for each true class (outer).
pub type LossMatrix = Vec<Vec<f64>>;

#[derive(Clone)]
pub enum Cost {
    /// For regression, the sum of squares or the Poisson deviance.
    Deviance,
    /// Without a loss matrix, every mistake costs one.
    Misclass(Option<LossMatrix>),
}

/// A count that rounding has left below zero is zero.
#[inline]
pub fn poisson_deviance(count: f64, expected: f64) -> f64 {
    if count <= 0.0 {
        return 2.0 * expected;
    }
    let (excess, ratio) = (count - expected, count / expected);
    // Near one, the ratio has lost the digits that matter.
    let log = if ratio > 0.5 { libm::log1p(excess / expected) } else { libm::log(ratio) };
    2.0 * (count * log - excess).max(0.0)
}

impl Cost {
    pub fn of(&self, node: &Node) -> f64 {
        match self {
            Cost::Deviance => node.deviance(),
            Cost::Misclass(_) => self.of_answer(node, node.value as usize),
        }
    }

    /// The cost of a row of unit weight with response `truth`, answered by `node`.
    pub fn of_row(&self, node: &Node, truth: f64, exposure: f64) -> f64 {
        match (self, &node.stats) {
            (Cost::Deviance, Stats::Numeric { .. }) => (truth - node.value).powi(2),
            (Cost::Deviance, Stats::Counts(_)) => {
                let expected = node.value * exposure;
                poisson_deviance(
                    truth,
                    if expected > 0.0 { expected } else { MIN_PROBABILITY * truth },
                )
            }
            (Cost::Deviance, Stats::Classes(_)) => {
                let share = node.class_weight(truth as u32) / node.weight;
                -2.0 * if share > 0.0 { share } else { MIN_PROBABILITY }.ln()
            }
            (Cost::Misclass(_), _) => self.of_mistake(truth as usize, node.value as usize),
        }
    }

    /// The first of the cheapest classes.
    pub fn cheapest_class(&self, node: &Node) -> u32 {
        let Cost::Misclass(Some(loss)) = self else { return node.majority() };
        let costs = (0..loss.len()).map(|class| (class as u32, self.of_answer(node, class)));
        let cheaper = |best: (u32, f64), next: (u32, f64)| {
            if next.1 < best.1 * (1.0 - ROUNDING) { next } else { best }
        };
        costs.fold((0, f64::INFINITY), cheaper).0
    }

    fn of_answer(&self, node: &Node, answer: usize) -> f64 {
        let cost = |&(class, weight): &(u32, f64)| weight * self.of_mistake(class as usize, answer);
        node.class_weights().iter().map(cost).sum()
    }

    fn of_mistake(&self, truth: usize, answer: usize) -> f64 {
        match self {
            Cost::Misclass(Some(loss)) => loss[truth][answer],
            _ => f64::from(truth != answer),
        }
    }
}
