//! Exact weakest-link pruning, in one pass up the tree and one down.
//!
//! A link is a set of splits that collapse together. Going up, a node starts a link with its own
//! split and absorbs every link below it that is at least as strong, since those cannot outlive
//! it. The links left over wait in a heap, and heaps merge small into large: O(n log² n) in all.

use std::collections::BinaryHeap;

use super::{Cost, ROUNDING, Tree};
use crate::data::order_key;

/// Strengths are quotients of differences, so they carry more rounding than a plain sum.
const TIED_STRENGTH: f64 = 1e-10;

pub struct Subtree {
    pub leaves: usize,
    pub cost: f64,
    /// The least price per leaf at which this subtree is the best.
    pub alpha: f64,
}

pub struct PrunePath {
    /// From the whole tree to the root alone.
    pub subtrees: Vec<Subtree>,
    /// For each node, the first subtree in which it is a leaf or gone.
    pub collapses_at: Vec<usize>,
}

impl PrunePath {
    /// The path of a binary tree.
    pub fn new(tree: &Tree, cost: &Cost) -> Self {
        let costs: Vec<f64> = tree.nodes.iter().map(|node| cost.of(node)).collect();
        let saving = |index: usize| {
            let saving = costs[index] - costs[tree.nodes[index].children()].iter().sum::<f64>();
            if saving.abs() <= ROUNDING * costs[index] { 0.0 } else { saving }
        };
        let mut strengths = link_strengths(tree, saving);
        for (index, node) in tree.nodes.iter().enumerate() {
            let ceiling = strengths[index];
            strengths[node.children()].iter_mut().for_each(|own| *own = own.min(ceiling));
        }

        let (leaves, mut splits): (Vec<usize>, Vec<usize>) =
            (0..costs.len()).partition(|&index| tree.nodes[index].is_leaf());
        splits.sort_by_key(|&index| order_key(strengths[index]));
        let cost = leaves.iter().map(|&index| costs[index]).sum();
        let mut subtrees = vec![Subtree { leaves: leaves.len(), cost, alpha: 0.0 }];
        let mut collapses_at = vec![0; costs.len()];
        let mut rest = &splits[..];
        while let Some(&weakest) = rest.first() {
            let alpha = strengths[weakest];
            let tied;
            (tied, rest) = rest.split_at(rest.partition_point(|&i| is_within(strengths[i], alpha)));
            tied.iter().for_each(|&index| collapses_at[index] = subtrees.len());
            let so_far = subtrees[subtrees.len() - 1].cost;
            let cost = tied.iter().fold(so_far, |cost, &index| cost + saving(index));
            let cost = if rest.is_empty() { costs[0] } else { cost };
            subtrees.push(Subtree { leaves: rest.len() + 1, cost, alpha });
        }
        PrunePath { subtrees, collapses_at }
    }

    /// The smallest subtree that minimises cost + `alpha` × leaves.
    pub fn best_at(&self, alpha: f64) -> usize {
        self.subtrees.partition_point(|subtree| is_within(subtree.alpha, alpha)).saturating_sub(1)
    }

    pub fn subtree(&self, tree: &Tree, index: usize) -> Tree {
        tree.cut(|node| self.collapses_at[node] <= index)
    }

    /// As [`Self::subtree`], without copying the nodes.
    pub fn prune(&self, mut tree: Tree, index: usize) -> Tree {
        // Where each node that stays will be. Parents come before their children.
        let (mut stays, mut moved_to) =
            (vec![false; tree.nodes.len()], Vec::with_capacity(tree.nodes.len()));
        let mut kept = 0;
        stays[0] = true;
        for (at, node) in tree.nodes.iter_mut().enumerate() {
            node.split.take_if(|_| !stays[at] || self.collapses_at[at] <= index);
            stays[node.children()].fill(true);
            moved_to.push(kept);
            kept += u32::from(stays[at]);
        }
        let mut stays = stays.into_iter();
        tree.nodes.retain_mut(|node| {
            node.first_child = if node.is_leaf() { 0 } else { moved_to[node.first_child as usize] };
            stays.next() == Some(true)
        });
        tree.nodes.shrink_to_fit();
        tree
    }
}

fn is_within(strength: f64, alpha: f64) -> bool {
    strength <= alpha * (1.0 + TIED_STRENGTH)
}

/// The saving per split of the link that each inner node heads.
fn link_strengths(tree: &Tree, saving: impl Fn(usize) -> f64) -> Vec<f64> {
    let count = tree.nodes.len();
    let mut strengths = vec![0.0; count];
    // The saving and the number of splits of each link, and the links that wait below each node.
    let mut links = vec![(0.0, 0.0); count];
    let mut waiting: Vec<BinaryHeap<(u64, usize)>> = vec![BinaryHeap::new(); count];
    for (index, node) in tree.nodes.iter().enumerate().rev().filter(|(_, node)| !node.is_leaf()) {
        let mut below = BinaryHeap::new();
        node.children().for_each(|child| below.append(&mut std::mem::take(&mut waiting[child])));
        let (mut saved, mut splits) = (saving(index), 1.0);
        while let Some(&(_, strongest)) = below.peek()
            && strengths[strongest] >= saved / splits
        {
            (saved, splits) = (saved + links[strongest].0, splits + links[strongest].1);
            below.pop();
        }
        (links[index], strengths[index]) = ((saved, splits), f64::max(saved / splits, 0.0));
        below.push((order_key(strengths[index]), index));
        waiting[index] = below;
    }
    strengths
}
