//! One tree of a forest: a compact form that predicts, and a record that holds the rest.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::archive;
use super::prediction::VoteLayout;
use crate::data::Signature;
use crate::error::{Result, require};
use crate::predict::compact::Compact;
use crate::tree::{Node, Tree};

/// What is saved of a member.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    archive: Vec<u8>,
    /// The responses, with their weights, in the regression leaves where they are not all equal.
    pub(super) leaf_responses: Vec<(f64, f32)>,
    /// By column used: the fall in impurity, and the rise in out-of-bag error when it is shuffled.
    pub gains: Vec<(u32, f64)>,
    pub permutation_importance: Vec<(u32, f64)>,
}

pub struct Member {
    pub record: Record,
    /// A leaf's payload is its mean or its share of the second class. With more classes it is a
    /// start in `shares` above a length, or a class above a length of zero.
    pub(super) compact: Compact,
    shares: Vec<(u32, f64)>,
    /// Kept until the forest is assembled; see [`super::quantiles::ranks`].
    pub ranks: Vec<Option<[f32; 2]>>,
}

impl Member {
    pub(super) fn new(
        tree: &Tree,
        signature: &Signature,
        leaf_responses: Vec<(f64, f32)>,
    ) -> Result<Self> {
        let mut gains = vec![0.0; signature.kinds.len()];
        tree.add_gains(&mut gains);
        let gains = (0..).zip(gains).filter(|entry| entry.1 > 0.0).collect();
        let record = Record {
            archive: archive::pack(tree)?,
            leaf_responses,
            gains,
            permutation_importance: Vec::new(),
        };
        Ok(Member::compile(record, tree, signature))
    }

    pub fn restore_all(records: Vec<Record>, signature: &Signature) -> Result<Vec<Self>> {
        records.into_par_iter().map(|record| Member::restore(record, signature)).collect()
    }

    fn restore(record: Record, signature: &Signature) -> Result<Self> {
        let tree = archive::unpack(&record.archive)?;
        tree.validate(signature)?;
        let leaves = || tree.nodes.iter().filter(|node| node.is_leaf());
        let is_filled = |leaf: &Node| {
            leaf.rows > 0
                && leaf.weight > 0.0
                && leaf.class_weights.is_empty() == (signature.classes == 0)
        };
        require(leaves().all(is_filled), "a forest has an empty leaf")?;
        let varied_rows =
            leaves().filter(|leaf| leaf.squared_error > 0.0).map(|leaf| leaf.rows as usize);
        let is_response =
            |&(value, share): &(f64, f32)| value.is_finite() && (0.0..=1.0).contains(&share);
        let responses = &record.leaf_responses;
        require(
            varied_rows.sum::<usize>() == responses.len() && responses.iter().all(is_response),
            "the responses do not fit the leaves",
        )?;
        let is_score =
            |entry: &(u32, f64)| (entry.0 as usize) < signature.kinds.len() && entry.1.is_finite();
        require(
            record.gains.iter().chain(&record.permutation_importance).all(is_score),
            "an importance is not valid",
        )?;
        Ok(Member::compile(record, &tree, signature))
    }

    fn compile(record: Record, tree: &Tree, signature: &Signature) -> Self {
        let mut shares = Vec::new();
        let compact = Compact::new(tree, &signature.kinds, |leaf| {
            let leaf = &tree.nodes[leaf];
            match (signature.classes, &*leaf.class_weights) {
                (0, _) => leaf.value.to_bits(),
                (2, _) => (leaf.class_weight(1) / leaf.weight).to_bits(),
                (_, [(class, _)]) => u64::from(*class) << 32,
                (_, weights) => {
                    let start = shares.len() as u64;
                    shares.extend(
                        weights.iter().map(|&(class, weight)| (class, weight / leaf.weight)),
                    );
                    start << 32 | weights.len() as u64
                }
            }
        });
        shares.shrink_to_fit();
        Member { record, compact, shares, ranks: Vec::new() }
    }

    pub fn with_ranks(self, ranks: Vec<Option<[f32; 2]>>) -> Self {
        Member { ranks, ..self }
    }

    /// The tree with its leaves' statistics alone.
    pub(super) fn bare_tree(&self) -> Tree {
        archive::unpack(&self.record.archive).expect("an archive is checked when it is loaded")
    }

    pub fn tree(&self) -> Tree {
        let mut tree = self.bare_tree();
        archive::sum_upwards(&mut tree);
        tree
    }

    /// The mean of a leaf, or the first of its commonest classes.
    pub(super) fn answer(&self, payload: u64, classes: usize) -> f64 {
        let layout = VoteLayout { classes };
        if layout.is_scalar() {
            return layout.answer(&[f64::from_bits(payload)], 1.0);
        }
        let mut best = (0, 0.0);
        self.for_each_share(payload, |class, share| {
            best = if share > best.1 { (class, share) } else { best };
        });
        best.0 as f64
    }

    /// Calls `add(class, share)` for the classes of a leaf, where there are not exactly two.
    #[inline]
    pub(super) fn for_each_share(&self, payload: u64, mut add: impl FnMut(usize, f64)) {
        match ((payload >> 32) as usize, payload as u32 as usize) {
            (class, 0) => add(class, 1.0),
            (start, count) => {
                self.shares[start..start + count]
                    .iter()
                    .for_each(|&(class, share)| add(class as usize, share));
            }
        }
    }
}
