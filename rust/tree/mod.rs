//! Node storage, shared by every family. Nothing here recurses, so depth has no limit.

mod cost;
mod node;
mod prune;
mod split;
mod stored;
mod sum;
mod validate;
mod walk;

pub use cost::{Cost, LossMatrix, poisson_deviance};
pub use node::{Counts, Node, Stats};
pub use prune::PrunePath;
pub use split::{Missing, Split, Surrogate, Test};
pub use sum::{ScaledTree, TreeSum};

/// Sums that differ by less than this share of their size are tied.
pub const ROUNDING: f64 = 1e-12;

/// The root is node 0.
#[derive(Clone, Debug, PartialEq)]
pub struct Tree {
    pub nodes: Vec<Node>,
}

impl Tree {
    pub fn new(root: Node) -> Self {
        Tree { nodes: vec![root] }
    }

    /// Turns a leaf into an inner node, and returns the index of its first child.
    pub fn branch_out(
        &mut self,
        leaf: usize,
        split: Split,
        children: impl IntoIterator<Item = Node>,
    ) -> usize {
        let first_child = self.nodes.len();
        self.nodes.extend(children);
        self.nodes[leaf].split = Some(split);
        self.nodes[leaf].first_child = first_child as u32;
        first_child
    }

    /// Replaces a leaf by a tree.
    pub fn graft(&mut self, leaf: usize, subtree: Tree) {
        let shift = self.nodes.len() as u32 - 1;
        let mut moved = subtree.nodes.into_iter().map(|mut node| {
            node.first_child += if node.is_leaf() { 0 } else { shift };
            node
        });
        self.nodes[leaf] = moved.next().expect("a tree has a root");
        self.nodes.extend(moved);
    }

    /// A copy in which the nodes that `is_cut` names have become leaves.
    pub fn cut(&self, is_cut: impl Fn(usize) -> bool) -> Tree {
        let as_leaf = |index: usize| {
            let node = &self.nodes[index];
            Node { split: None, first_child: 0, stats: node.stats.clone(), ..*node }
        };
        let mut copy = Tree::new(as_leaf(0));
        let mut pending = vec![(0, 0)];
        while let Some((original, index)) = pending.pop() {
            let node = &self.nodes[original];
            if let Some(split) = node.split.as_ref().filter(|_| !is_cut(original)) {
                let first = copy.branch_out(index, split.clone(), node.children().map(as_leaf));
                pending.extend(node.children().zip(first..copy.nodes.len()).rev());
            }
        }
        copy
    }

    /// Describes each inner node of a binary tree by the leaves below it.
    pub fn fill_inner_nodes(&mut self) {
        for index in (0..self.nodes.len()).rev() {
            let [left, right] = &self.nodes[self.nodes[index].children()] else { continue };
            let merged = Node::merged(left, right);
            self.nodes[index].describe_as(merged);
        }
    }

    pub fn splits(&self) -> impl Iterator<Item = &Split> {
        self.nodes.iter().filter_map(|node| node.split.as_ref())
    }

    /// The nodes, parents first and from left to right.
    #[inline]
    pub fn preorder(&self) -> impl Iterator<Item = usize> {
        let (mut next, mut pending) = (Some(0), Vec::new());
        std::iter::from_fn(move || {
            let index = next.take().or_else(|| pending.pop())?;
            let mut children = self.nodes[index].children();
            next = children.next();
            children.rev().for_each(|child| pending.push(child));
            Some(index)
        })
    }

    pub fn leaves(&self) -> usize {
        self.nodes.iter().filter(|node| node.is_leaf()).count()
    }

    pub fn depth(&self) -> usize {
        let mut depths = vec![0; self.nodes.len()];
        for (index, node) in self.nodes.iter().enumerate() {
            let below = depths[index] + 1;
            depths[node.children()].fill(below);
        }
        depths.into_iter().max().unwrap_or(0)
    }

    /// Adds each split's gain to its column, and to its surrogates' by their adjusted agreement.
    pub fn add_gains(&self, gains: &mut [f64]) {
        for split in self.splits() {
            gains[split.column as usize] += split.gain;
            for surrogate in &split.surrogates {
                gains[surrogate.column as usize] += split.gain * surrogate.adjusted;
            }
        }
    }
}
