//! The rows at a node, whole or in part, and how a split divides them.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::data::{Column, Response, Table, Training};
use crate::support::error::{Error, Result};
use crate::tree::{Node, Split};

/// A gap in a factor with this many levels makes so many fractions that equal rows are merged.
const MANY_BRANCHES: u32 = 16;

#[derive(Clone, Copy)]
pub struct Case {
    pub row: u32,
    pub class: u32,
    /// How much of the row is here, times its copies.
    pub fraction: f64,
}

pub struct Population<'a> {
    training: &'a Training<'a>,
    labels: &'a [i32],
    pub classes: usize,
    /// How many equal rows each row stands for; empty if none were merged.
    copies: Vec<u32>,
    /// The mean weight of a row's copies.
    weights: Option<Cow<'a, [f64]>>,
    /// The weight that counts as one observation.
    pub case_weight: f64,
}

/// A node's cases by branch, each in its former order.
pub struct Branches {
    pub known: Vec<Vec<Case>>,
    pub unknown: Vec<Case>,
    /// Each branch's share of the known weight.
    shares: Vec<f64>,
    /// The unknown cases as a leaf, and the sum of their fractions.
    unknown_leaf: Node,
    unknown_rows: f64,
}

impl<'a> Population<'a> {
    pub fn new(training: &'a Training<'a>, case_weight: f64) -> Result<Self> {
        let Response::Classes { labels, count } = training.response else {
            return Err(Error::Invalid("Quinlan's trees need a response of classes".into()));
        };
        let (copies, weights) = (Vec::new(), training.weights.map(Cow::from));
        let mut all = Population { training, labels, classes: count, copies, weights, case_weight };
        all.merge_equal_rows();
        Ok(all)
    }

    fn merge_equal_rows(&mut self) {
        let Training { table, weights, .. } = self.training;
        let mut is_scattered = vec![false; table.rows];
        for column in &table.columns {
            if let Column::Factor { codes, levels: MANY_BRANCHES.. } = column {
                is_scattered.iter_mut().zip(*codes).for_each(|(is, code)| *is |= *code < 0);
            }
        }
        let mut firsts = HashMap::new();
        for row in (0..table.rows).filter(|&row| is_scattered[row]) {
            let values: Box<[u64]> = table.columns.iter().map(|c| c.value(row).to_bits()).collect();
            let first = *firsts.entry((self.labels[row], values)).or_insert(row);
            if first != row {
                self.copies.resize(table.rows, 1);
                (self.copies[first], self.copies[row]) = (self.copies[first] + 1, 0);
                if let Some((means, given)) = self.weights.as_mut().zip(*weights) {
                    let mean = &mut means.to_mut()[first];
                    *mean += (given[row] - *mean) / f64::from(self.copies[first]);
                }
            }
        }
    }

    pub fn has_merged_rows(&self) -> bool {
        !self.copies.is_empty()
    }

    #[inline]
    pub fn copies(&self, row: usize) -> u32 {
        self.copies.get(row).copied().unwrap_or(1)
    }

    pub fn table(&self) -> &'a Table<'a> {
        &self.training.table
    }

    pub fn cases(&self) -> Vec<Case> {
        let case = |(row, &class): (usize, &i32)| Case {
            row: row as u32,
            class: class as u32,
            fraction: f64::from(self.copies(row)),
        };
        self.labels.iter().enumerate().map(case).filter(|case| case.fraction > 0.0).collect()
    }

    #[inline]
    pub fn weight(&self, case: &Case) -> f64 {
        case.fraction * self.weights.as_ref().map_or(1.0, |weights| weights[case.row as usize])
    }

    /// The leaf that holds the cases. Without any, it gives the answer `otherwise`.
    pub fn leaf(&self, cases: &[Case], otherwise: f64) -> Node {
        self.leaf_with(cases, &Node::default(), 0.0, otherwise)
    }

    /// The leaf of a branch's cases, without a pass over the unknown ones.
    pub fn branch_leaf(&self, division: &Branches, branch: usize, otherwise: f64) -> Node {
        let (known, share) = (&division.known[branch], division.share(branch));
        self.leaf_with(known, &division.unknown_leaf, share, otherwise)
    }

    /// The leaf that holds the cases and a share of another leaf.
    pub fn leaf_with(&self, cases: &[Case], other: &Node, share: f64, otherwise: f64) -> Node {
        let own: u32 = cases.iter().map(|case| self.copies(case.row as usize)).sum();
        let rows = own + if share > 0.0 { other.rows } else { 0 };
        let parts = cases.iter().map(|case| (case.class, self.weight(case)));
        let shared = other.class_weights().iter().map(|&(class, weight)| (class, share * weight));
        let node = Node::of_classes(rows as usize, self.add_by_class(parts.chain(shared)));
        if node.weight > 0.0 {
            node
        } else {
            Node { value: otherwise, weight: 0.0, rows: 0, ..node }
        }
    }

    fn add_by_class(&self, parts: impl Iterator<Item = (u32, f64)>) -> Box<[(u32, f64)]> {
        let has_weight = |part: &(u32, f64)| part.1 > 0.0;
        if self.classes <= parts.size_hint().0.max(16) {
            let mut sums = vec![0.0; self.classes];
            parts.for_each(|(class, weight)| sums[class as usize] += weight);
            return (0..).zip(sums).filter(has_weight).collect();
        }
        let mut parts: Vec<_> = parts.collect();
        parts.sort_by_key(|part| part.0);
        let sum = |run: &[(u32, f64)]| (run[0].0, run.iter().map(|part| part.1).sum());
        parts.chunk_by(|a, b| a.0 == b.0).map(sum).filter(has_weight).collect()
    }

    pub fn divide(&self, cases: &[Case], split: &Split) -> Branches {
        let column = &self.table().columns[split.column as usize];
        let branches = split.test.branches();
        let branch = |case: &Case| {
            split.test.branch(column.value(case.row as usize)).unwrap_or(branches) as u32
        };
        let taken: Vec<u32> = cases.iter().map(branch).collect();
        let mut sizes = vec![0; branches + 1];
        taken.iter().for_each(|&branch| sizes[branch as usize] += 1);
        let mut known: Vec<Vec<Case>> = sizes.into_iter().map(Vec::with_capacity).collect();
        for (&case, branch) in cases.iter().zip(taken) {
            known[branch as usize].push(case);
        }
        let unknown = known.pop().expect("the last group");
        let mut shares = Vec::new();
        if !unknown.is_empty() {
            let weight = |group: &Vec<Case>| group.iter().map(|c| self.weight(c)).sum::<f64>();
            shares.extend(known.iter().map(weight));
            let total = shares.iter().sum::<f64>().max(f64::MIN_POSITIVE);
            shares.iter_mut().for_each(|share| *share /= total);
        }
        let unknown_leaf = self.leaf(&unknown, 0.0);
        let unknown_rows = unknown.iter().map(|case| case.fraction).sum();
        Branches { known, unknown, shares, unknown_leaf, unknown_rows }
    }
}

impl Branches {
    fn share(&self, branch: usize) -> f64 {
        self.shares.get(branch).copied().unwrap_or(0.0)
    }

    /// The sum of the fractions of a branch's cases.
    pub fn rows(&self, branch: usize) -> f64 {
        let known: f64 = self.known[branch].iter().map(|case| case.fraction).sum();
        known + self.share(branch) * self.unknown_rows
    }

    /// A branch's own cases and its share of the unknown ones, merged by row if both are in order.
    pub fn branch(&self, branch: usize) -> Vec<Case> {
        let known = &self.known[branch];
        if self.unknown.is_empty() || known.is_empty() {
            return known.clone();
        }
        let mut merged = Vec::with_capacity(known.len() + self.unknown.len());
        let (mut unknown, share) = (&self.unknown[..], self.shares[branch]);
        let part = |case: &Case| Case { fraction: case.fraction * share, ..*case };
        for &case in known {
            let before;
            (before, unknown) =
                unknown.split_at(unknown.iter().take_while(|u| u.row < case.row).count());
            merged.extend(before.iter().map(part));
            merged.push(case);
        }
        merged.extend(unknown.iter().map(part));
        merged
    }

    /// As [`Self::branch`], but without a copy where the branch needs no fractions.
    pub fn take_branch(&mut self, branch: usize) -> Vec<Case> {
        if self.unknown.is_empty() {
            std::mem::take(&mut self.known[branch])
        } else {
            self.branch(branch)
        }
    }
}
