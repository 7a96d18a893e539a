//! A round in which all classes' trees have the same splits, and differ only in their values.
//!
//! The splits are grown once, to tell a random half of the classes from the others: a sketch of the
//! gradients, as in SketchBoost (Iosipoi and Vakhrushev 2022). A round then costs one search, not
//! one for each class.

use super::quantise::GradStats;
use super::search::{Bounds, Regularisation};
use crate::tree::Tree;

/// The tree of one class, in fixed-point units. `leaves` has that class's sums in each leaf of
/// `shape`, in the order of the nodes.
pub fn refit(shape: &Tree, leaves: &[GradStats], rules: Regularisation, bounds: Bounds) -> Tree {
    let (mut tree, mut leaves) = (shape.clone(), leaves.iter());
    let mut sums = vec![GradStats::default(); tree.nodes.len()];
    for (index, node) in tree.nodes.iter_mut().enumerate().rev() {
        let first = node.first_child as usize;
        let Some(split) = &mut node.split else {
            sums[index] = *leaves.next_back().expect("each leaf has its sums");
            continue;
        };
        sums[index] = sums[first] + sums[first + 1];
        let score = |node: usize| rules.score(sums[node], bounds);
        split.gain = (score(first) + score(first + 1) - score(index)).max(0.0);
    }
    let mut parents = vec![0.0; tree.nodes.len()];
    for (index, node) in tree.nodes.iter_mut().enumerate() {
        node.value = rules.smoothed_value(sums[index], parents[index], bounds);
        parents[node.children()].fill(node.value);
    }
    tree
}
