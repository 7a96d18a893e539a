//! The plain way to send a row down a tree. It defines what the compiled predictors must answer.

use super::{Missing, Tree};

impl Tree {
    /// The node at which a row comes to rest, starting from `node`.
    #[inline]
    pub fn descend(&self, mut node: usize, row: impl Fn(usize) -> f64 + Copy) -> usize {
        while let Some(child) = self.step(node, row) {
            node = child;
        }
        node
    }

    #[inline]
    pub fn step(&self, node: usize, row: impl Fn(usize) -> f64) -> Option<usize> {
        let node = &self.nodes[node];
        Some(node.first_child as usize + node.split.as_ref()?.branch(row)?)
    }

    /// Whether a row that rests at `node` takes a mixture of the answers below it.
    #[inline]
    pub fn spreads_at(&self, node: usize) -> bool {
        self.nodes[node].split.as_ref().is_some_and(|split| split.missing == Missing::Spread)
    }

    /// Adds a row's class probabilities to `proba`, starting from `node`.
    pub fn add_proba(&self, node: usize, row: impl Fn(usize) -> f64 + Copy, proba: &mut [f64]) {
        let mut pending = Vec::new();
        let mut next = Some((node, 1.0));
        while let Some((mut index, fraction)) = next {
            // A branch that no training row took answers as its parent does.
            let mut is_empty = false;
            while let Some(child) = self.step(index, row) {
                is_empty = self.nodes[child].weight == 0.0;
                if is_empty {
                    break;
                }
                index = child;
            }
            let node = &self.nodes[index];
            if self.spreads_at(index) && !is_empty {
                let per_weight = fraction / node.weight;
                for (index, child) in node.children().zip(&self.nodes[node.children()]) {
                    if child.is_leaf() {
                        for &(class, weight) in child.class_weights() {
                            proba[class as usize] += per_weight * weight;
                        }
                    } else if child.weight > 0.0 {
                        pending.push((index, per_weight * child.weight));
                    }
                }
            } else {
                for &(class, weight) in node.class_weights() {
                    proba[class as usize] += fraction * weight / node.weight;
                }
            }
            next = pending.pop();
        }
    }
}
