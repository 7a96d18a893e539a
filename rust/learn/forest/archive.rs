//! A member's full tree in about 14 bytes a node, unpacked only to print, explain or export it.
//!
//! Nodes come parents first and left to right, so they need no links. Inner nodes keep no
//! statistics, since those are the sums of their children's.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::error::{Result, require};
use crate::tree::{Missing, Node, Split, Test, Tree};

#[derive(Serialize, Deserialize)]
enum Stored<'a> {
    Split { column: u32, test: Cow<'a, Test>, missing: Missing, gain: f32 },
    Mean { rows: u32, weight: Amount, value: f64, squared_error: Amount },
    Pure { rows: u32, class: u32, weight: Amount },
    Mixed { rows: u32, class_weights: Vec<(u32, Amount)> },
}

/// Most amounts are small counts, which take two bytes this way.
#[derive(Clone, Copy, Serialize, Deserialize)]
enum Amount {
    Whole(u32),
    Real(f64),
}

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
        let stored = match (&node.split, &*node.class_weights) {
            (Some(Split { column, test, missing, gain, .. }), _) => Stored::Split {
                column: *column,
                test: Cow::Borrowed(test),
                missing: *missing,
                gain: *gain as f32,
            },
            (None, []) => Stored::Mean {
                rows,
                weight: node.weight.into(),
                value: node.value,
                squared_error: node.squared_error.into(),
            },
            (None, &[(class, weight)]) => Stored::Pure { rows, class, weight: weight.into() },
            (None, weights) => Stored::Mixed {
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
            Stored::Split { column, test, missing, gain } => {
                let split = Split::new(column as usize, test.into_owned(), missing, gain.into());
                require(
                    split.has_plain_default(),
                    "a forest's split has no side for missing values",
                )?;
                let first = tree.branch_out(index, split, [Node::default(), Node::default()]);
                pending.extend([first + 1, first]);
            }
            Stored::Mean { rows, weight, value, squared_error } => {
                let (weight, squared_error) = (weight.into(), squared_error.into());
                tree.nodes[index] = Node { rows, weight, value, squared_error, ..Node::default() };
            }
            Stored::Pure { rows, class, weight } => {
                tree.nodes[index] =
                    Node::of_classes(rows as usize, Box::new([(class, weight.into())]));
            }
            Stored::Mixed { rows, class_weights } => {
                let weights = class_weights.into_iter().map(|(class, w)| (class, w.into()));
                tree.nodes[index] = Node::of_classes(rows as usize, weights.collect());
            }
        }
    }
    require(bytes.is_empty(), "a tree has bytes to spare")?;
    Ok(tree)
}

/// Gives the inner nodes of an unpacked tree their statistics.
pub fn sum_upwards(tree: &mut Tree) {
    for index in (0..tree.nodes.len()).rev() {
        let [left, right] = &tree.nodes[tree.nodes[index].children()] else { continue };
        let (rows, weight) = (left.rows.saturating_add(right.rows), left.weight + right.weight);
        let sum = if left.class_weights.is_empty() {
            let (gap, right_share) = (right.value - left.value, right.weight / weight);
            let between = gap * gap * left.weight * right_share;
            let squared_error = left.squared_error + right.squared_error + between;
            Node {
                rows,
                weight,
                value: left.value + gap * right_share,
                squared_error,
                ..Node::default()
            }
        } else {
            let mut both = [&*left.class_weights, &*right.class_weights].concat();
            both.sort_by_key(|entry| entry.0);
            let totals = both.chunk_by(|a, b| a.0 == b.0);
            let totals = totals.map(|same| (same[0].0, same.iter().map(|entry| entry.1).sum()));
            Node::of_classes(rows as usize, totals.collect())
        };
        let node = &mut tree.nodes[index];
        *node = Node { split: node.split.take(), first_child: node.first_child, ..sum };
    }
}
