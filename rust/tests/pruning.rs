//! Weakest-link pruning, against the recursion that defines the best subtree.

use serde_json::json;

use super::samples::{KINDS, Sample, assert_close, cart};
use crate::tree::{Cost, PrunePath, Tree};

/// The cost and the leaves of the smallest subtree that minimises cost + `alpha` × leaves.
fn best_subtree(tree: &Tree, cost: &Cost, alpha: f64, index: usize) -> (f64, usize) {
    let node = &tree.nodes[index];
    let below = node.children().map(|child| best_subtree(tree, cost, alpha, child));
    let (kept, leaves) = below.fold((0.0, 0), |sum, part| (sum.0 + part.0, sum.1 + part.1));
    let pays = !node.is_leaf() && kept + alpha * (leaves as f64) < cost.of(node) + alpha;
    if pays { (kept, leaves) } else { (cost.of(node), 1) }
}

#[test]
fn each_subtree_of_the_path_is_the_best_between_its_alphas() {
    for seed in 0..12 {
        let (classes, cost) = match seed % 3 {
            0 => (0, Cost::Deviance),
            1 => (3, Cost::Deviance),
            _ => (3, Cost::Misclass(None)),
        };
        let mut sample = Sample::new(seed, 120, &KINDS, 0.05);
        let tree = cart(&sample.training(classes, seed % 2 == 0), json!({}));
        let path = PrunePath::new(&tree, &cost);
        assert!(path.subtrees.len() > 3 && path.subtrees.last().unwrap().leaves == 1);
        for (index, subtree) in path.subtrees.iter().enumerate() {
            let next = path.subtrees.get(index + 1).map_or(2.0 * subtree.alpha, |next| next.alpha);
            for share in [0.01, 0.99].into_iter().filter(|_| next > subtree.alpha) {
                let alpha = subtree.alpha + share * (next - subtree.alpha);
                let (least, leaves) = best_subtree(&tree, &cost, alpha, 0);
                assert_eq!((path.best_at(alpha), subtree.leaves), (index, leaves));
                assert_eq!(path.subtree(&tree, index).leaves(), leaves);
                assert_close(subtree.cost, least);
            }
        }
    }
}
