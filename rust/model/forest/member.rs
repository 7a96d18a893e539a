//! One tree of a forest: a compact form that predicts, and a record that holds the rest.

use rayon::prelude::*;

use super::archive;
use super::prediction::VoteLayout;
use crate::data::{ResponseKind, Signature};
use crate::predict::compact::Compact;
use crate::predict::tile::columns_of;
use crate::support::error::{Result, require};
use crate::tree::{Node, Stats, Tree};

/// What is saved of a member.
#[derive(Clone)]
pub struct Record {
    pub archive: Vec<u8>,
    /// Responses, with their weights, from the regression leaves where they are not all equal: each
    /// leaf's [`kept_responses`] or, in format 1, all of its own. A survival forest has each leaf's
    /// [`kept_times`].
    pub leaf_responses: Vec<(f64, f32)>,
    /// The fall in impurity from each column that is used.
    pub gains: Vec<(u32, f64)>,
}

pub struct Member {
    pub record: Record,
    /// A leaf's payload is its mean or its probability of the second class. With more classes it is
    /// a start in `probabilities` above a length, or a class above a length of zero.
    pub compact: Compact,
    probabilities: Vec<(u32, f64)>,
}

impl Member {
    pub fn new(
        tree: &Tree,
        signature: &Signature,
        leaf_responses: Vec<(f64, f32)>,
    ) -> Result<Self> {
        let mut gains = vec![0.0; signature.kinds.len()];
        tree.add_gains(&mut gains);
        let gains = (0..).zip(gains).filter(|entry| entry.1 > 0.0).collect();
        let record = Record { archive: archive::pack(tree)?, leaf_responses, gains };
        Ok(Member::compile(record, tree, signature))
    }

    pub fn restore_all(records: Vec<Record>, signature: &Signature) -> Result<Vec<Self>> {
        records.into_par_iter().map(|record| Member::restore(record, signature)).collect()
    }

    fn restore(record: Record, signature: &Signature) -> Result<Self> {
        let tree = archive::unpack(&record.archive)?;
        tree.validate(signature)?;
        let leaves = || tree.nodes.iter().filter(|node| node.is_leaf());
        let is_filled = |leaf: &Node| leaf.rows > 0 && leaf.weight > 0.0;
        require(leaves().all(is_filled), "a forest has an empty leaf")?;
        let is_response =
            |&(value, fraction): &(f64, f32)| value.is_finite() && (0.0..=1.0).contains(&fraction);
        let responses = &record.leaf_responses;
        require(
            response_counter(
                &tree,
                responses.len(),
                &[kept_responses, varied_rows, kept_times, |_| 0],
            )
            .is_some()
                && responses.iter().all(is_response),
            "the responses do not fit the leaves",
        )?;
        let is_score =
            |entry: &(u32, f64)| (entry.0 as usize) < signature.kinds.len() && entry.1.is_finite();
        require(record.gains.iter().all(is_score), "an importance is not valid")?;
        Ok(Member::compile(record, &tree, signature))
    }

    fn compile(record: Record, tree: &Tree, signature: &Signature) -> Self {
        let mut probabilities = Vec::new();
        let compact = Compact::new(tree, &signature.kinds, |leaf| {
            let leaf = &tree.nodes[leaf];
            match (signature.response, leaf.class_weights()) {
                (ResponseKind::Numeric, _) => leaf.value.to_bits(),
                (ResponseKind::Classes(2), _) => (leaf.class_weight(1) / leaf.weight).to_bits(),
                (ResponseKind::Classes(_), [(class, _)]) => u64::from(*class) << 32,
                (ResponseKind::Classes(_), weights) => {
                    let start = probabilities.len() as u64;
                    probabilities.extend(
                        weights.iter().map(|&(class, weight)| (class, weight / leaf.weight)),
                    );
                    start << 32 | weights.len() as u64
                }
            }
        });
        probabilities.shrink_to_fit();
        Member { record, compact, probabilities }
    }

    /// The memory that the member holds.
    pub fn bytes(&self) -> usize {
        let Record { archive, leaf_responses, gains } = &self.record;
        let pairs = gains.len() + self.probabilities.len();
        let record = archive.len() + size_of_val(&leaf_responses[..]);
        size_of::<Self>() + record + pairs * size_of::<(u32, f64)>() + self.compact.bytes()
    }

    /// The tree with its leaves' statistics alone.
    pub fn bare_tree(&self) -> Tree {
        archive::unpack(&self.record.archive).expect("an archive is checked when it is loaded")
    }

    pub fn tree(&self) -> Tree {
        let mut tree = self.bare_tree();
        tree.fill_inner_nodes();
        tree
    }

    /// The mean of a leaf, or the first of its commonest classes.
    pub fn answer(&self, payload: u64, layout: VoteLayout) -> f64 {
        if layout.is_scalar() {
            return layout.answer(&[f64::from_bits(payload)], 1.0);
        }
        let mut best = (0, 0.0);
        self.for_each_probability(payload, |class, fraction| {
            best = if fraction > best.1 { (class, fraction) } else { best };
        });
        best.0 as f64
    }

    /// Calls `add(class, fraction)` for the classes of a leaf, where there are not exactly two.
    #[inline]
    pub fn for_each_probability(&self, payload: u64, mut add: impl FnMut(usize, f64)) {
        match ((payload >> 32) as usize, payload as u32 as usize) {
            (class, 0) => add(class, 1.0),
            (start, count) => {
                self.probabilities[start..start + count]
                    .iter()
                    .for_each(|&(class, fraction)| add(class as usize, fraction));
            }
        }
    }
}

/// The columns that any of the members reads, rising.
pub fn columns_read<'a>(members: impl Iterator<Item = &'a Member>, columns: usize) -> Vec<usize> {
    columns_of(members.flat_map(|member| member.compact.columns()), columns)
}

/// How many responses stand for those of a leaf of `rows`. A row's mixture draws on every member,
/// so a few from each are enough, and neither a model's size nor a quantile's cost follows the rows.
pub fn responses_for(rows: usize) -> usize {
    (2 * rows.isqrt()).clamp(8, 64).min(rows)
}

/// How many responses a leaf keeps: none if they all equal its mean.
pub fn kept_responses(leaf: &Node) -> usize {
    responses_for(varied_rows(leaf))
}

/// How many survival times a leaf keeps. Its risk tells nothing of them, even if they are equal.
pub fn kept_times(leaf: &Node) -> usize {
    responses_for(leaf.rows as usize)
}

/// A leaf's rows, or zero if all have one response. Format 1 kept so many responses.
pub(super) fn varied_rows(leaf: &Node) -> usize {
    let is_varied = matches!(leaf.stats, Stats::Numeric { .. }) && !leaf.is_pure();
    if is_varied { leaf.rows as usize } else { 0 }
}

/// Tells how many of a member's responses belong to a leaf.
pub(super) type Counter = fn(&Node) -> usize;

/// The first of the counters by which a tree has `total` responses.
pub(super) fn response_counter(tree: &Tree, total: usize, counters: &[Counter]) -> Option<Counter> {
    let leaves = || tree.nodes.iter().filter(|node| node.is_leaf());
    counters.iter().copied().find(|count| leaves().map(count).sum::<usize>() == total)
}
