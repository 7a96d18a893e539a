//! Sends one row down many trees at once.
//!
//! Every question is a comparison of one byte, so the steps have no branches, and eight trees
//! overlap their waits.

use super::coding::Probe;
use crate::tree::Tree;

const LANES: usize = 8;

#[derive(Clone, Copy)]
struct Hop {
    /// Which of the row's bytes to read.
    byte: u32,
    /// How far on the left child is; zero for a leaf.
    skip: u16,
    mask: u8,
    /// A greater byte goes right.
    limit: u8,
}

const LEAF: Hop = Hop { byte: 0, skip: 0, mask: 0, limit: 0 };

pub struct Walker {
    hops: Vec<Hop>,
    values: Vec<f64>,
    roots: Vec<usize>,
    /// How many bytes a row has, not counting its spare one.
    bytes: usize,
}

impl Walker {
    pub fn new(bytes: usize) -> Self {
        Walker { hops: vec![LEAF], values: vec![0.0], roots: Vec::new(), bytes }
    }

    /// Adds a tree of at most 256 leaves, with the probe of each node that has a split.
    pub fn add(&mut self, tree: &Tree, probes: &[Option<Probe>]) {
        assert!(!probes.is_empty() && probes.len() == tree.nodes.len());
        self.roots.push(self.hops.len());
        for (index, (node, probe)) in tree.nodes.iter().zip(probes).enumerate() {
            self.values.push(node.value);
            self.hops.push(probe.map_or(LEAF, |Probe { byte, mask, limit, .. }| {
                let skip = (node.first_child as usize - index) as u16;
                assert!(
                    index + usize::from(skip) + 1 < probes.len() && byte as usize <= self.bytes
                );
                Hop { byte, skip, mask, limit }
            }));
        }
    }

    /// Stands in for a tree that is walked elsewhere.
    pub fn add_zero(&mut self) {
        self.roots.push(0);
    }

    /// The value of each tree.
    pub fn walk(&self, bytes: &[u8]) -> Vec<f64> {
        assert!(bytes.len() > self.bytes);
        let step = |node: &mut usize| {
            // SAFETY: `add` asserts that every root, and all that a hop reads or leads to, exists.
            let (hop, byte) = unsafe {
                let hop = self.hops.get_unchecked(*node);
                (hop, *bytes.get_unchecked(hop.byte as usize))
            };
            *node += usize::from(hop.skip) + usize::from(byte & hop.mask > hop.limit);
        };
        let mut values = Vec::with_capacity(self.roots.len() + LANES);
        for roots in self.roots.chunks(LANES) {
            let mut nodes: [usize; LANES] =
                std::array::from_fn(|lane| *roots.get(lane).unwrap_or(&0));
            let mut progress = 0;
            loop {
                nodes.iter_mut().for_each(step);
                // Indexes only grow, so their sum stands still once all are leaves.
                if std::mem::replace(&mut progress, nodes.iter().sum()) == progress {
                    break;
                }
            }
            values.extend(nodes.map(|node| self.values[node]));
        }
        values.truncate(self.roots.len());
        values
    }
}
