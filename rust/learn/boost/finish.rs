//! What is left to do to a tree once its leaves have their values.

use crate::tree::{ROUNDING, Test, Tree};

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

/// Gives each inner node the rows, the weight, and the mean and spread of its leaves' values.
pub fn fill_inner_nodes(tree: &mut Tree) {
    for index in (0..tree.nodes.len()).rev() {
        let [left, right] = &tree.nodes[tree.nodes[index].children()] else { continue };
        let (rows, weight) = (left.rows + right.rows, left.weight + right.weight);
        let value = (left.value * left.weight + right.value * right.weight) / weight;
        let gap = right.value - left.value;
        let between = gap * gap * left.weight * (right.weight / weight);
        let squared_error = left.squared_error + right.squared_error + between;
        // Under squared loss a root's mean is zero, and should print so.
        let value = if value.abs() < gap.abs() * ROUNDING { 0.0 } else { value };
        let node = &mut tree.nodes[index];
        (node.rows, node.weight, node.value) = (rows, weight, value);
        node.squared_error = squared_error;
    }
}
