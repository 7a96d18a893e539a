//! Monotone constraints on leaves whose values were not fitted under them.

use crate::tree::{Test, Tree};

/// Moves leaf values that were fitted one by one until they keep the monotone constraints.
pub fn enforce_monotonicity(tree: &mut Tree, monotone_constraints: &[i8]) {
    let mut extents: Vec<_> = tree.nodes.iter().map(|node| (node.value, node.value)).collect();
    for (index, node) in tree.nodes.iter().enumerate().rev() {
        if let [left, right] = extents[node.children()] {
            extents[index] = (left.0.min(right.0), left.1.max(right.1));
        }
    }
    let mut bounds = vec![(f64::NEG_INFINITY, f64::INFINITY); tree.nodes.len()];
    for (index, node) in tree.nodes.iter_mut().enumerate() {
        let (low, high) = bounds[index];
        node.value = node.value.clamp(low, high);
        bounds[node.children()].fill((low, high));
        let Some(split) = &node.split else { continue };
        let direction = monotone_constraints[split.column as usize];
        if direction != 0 && split.test != Test::Present {
            let first = node.first_child as usize;
            let (lower, upper) =
                if direction > 0 { (first, first + 1) } else { (first + 1, first) };
            let middle = extents[lower].1.midpoint(extents[upper].0).clamp(low, high);
            (bounds[lower].1, bounds[upper].0) = (middle, middle);
        }
    }
}
