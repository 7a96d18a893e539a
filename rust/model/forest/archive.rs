//! A member's full tree in about 14 bytes a node, unpacked only to print, explain or export it.
//!
//! Nodes come parents first and left to right, so they need no links. Inner nodes keep no
//! statistics, since those are the sums of their children's.

use crate::layout::v1::{Amount, ArchivedNode};
use crate::support::error::{Result, require};
use crate::tree::{Node, Split, Stats, Tree};

impl From<f64> for Amount {
    fn from(value: f64) -> Self {
        if f64::from(value as u32) == value {
            Amount::Whole(value as u32)
        } else {
            Amount::Real(value)
        }
    }
}

impl From<Amount> for f64 {
    fn from(amount: Amount) -> Self {
        match amount {
            Amount::Whole(count) => count.into(),
            Amount::Real(value) => value,
        }
    }
}

pub fn pack(tree: &Tree) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(tree.nodes.len() * 16);
    for node in tree.preorder().map(|index| &tree.nodes[index]) {
        let rows = node.rows;
        let stored = match (&node.split, node.class_weights()) {
            (Some(Split { column, test, missing, gain, .. }), _) => ArchivedNode::Split {
                column: *column,
                test: test.into(),
                missing: (*missing).into(),
                gain: *gain as f32,
            },
            (None, []) => ArchivedNode::Mean {
                rows,
                weight: node.weight.into(),
                value: node.value,
                squared_error: node.deviance().into(),
            },
            (None, &[(class, weight)]) => ArchivedNode::Pure { rows, class, weight: weight.into() },
            (None, weights) => ArchivedNode::Mixed {
                rows,
                class_weights: weights.iter().map(|&(class, w)| (class, w.into())).collect(),
            },
        };
        bytes = postcard::to_io(&stored, bytes)?;
    }
    bytes.shrink_to_fit();
    Ok(bytes)
}

/// The tree with its leaves' statistics alone.
pub fn unpack(mut bytes: &[u8]) -> Result<Tree> {
    let mut tree = Tree::new(Node::default());
    let mut pending = vec![0];
    while let Some(index) = pending.pop() {
        let stored;
        (stored, bytes) = postcard::take_from_bytes(bytes)?;
        match stored {
            ArchivedNode::Split { column, test, missing, gain } => {
                let split = Split::new(column as usize, test.into(), missing.into(), gain.into());
                require(
                    split.has_plain_default(),
                    "a forest's split has no side for missing values",
                )?;
                let first = tree.branch_out(index, split, [Node::default(), Node::default()]);
                pending.extend([first + 1, first]);
            }
            ArchivedNode::Mean { rows, weight, value, squared_error } => {
                tree.nodes[index] =
                    Node::of_numbers(rows, weight.into(), value, squared_error.into());
            }
            ArchivedNode::Pure { rows, class, weight } => {
                tree.nodes[index] =
                    Node::of_classes(rows as usize, Box::new([(class, weight.into())]));
            }
            ArchivedNode::Mixed { rows, class_weights } => {
                let weights = class_weights.into_iter().map(|(class, w)| (class, w.into()));
                tree.nodes[index] = Node::of_classes(rows as usize, weights.collect());
            }
        }
    }
    require(bytes.is_empty(), "a tree has bytes to spare")?;
    // The last node is a leaf, and so tells the kind of response.
    if let Stats::Classes(_) = tree.nodes[tree.nodes.len() - 1].stats {
        let inner = tree.nodes.iter_mut().filter(|node| !node.is_leaf());
        inner.for_each(|node| node.stats = Stats::Classes(Box::default()));
    }
    Ok(tree)
}
