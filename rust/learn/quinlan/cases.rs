//! The rows at a node, whole or in part, and how a split divides them.

use crate::data::{Response, Table, Training};
use crate::error::{Error, Result};
use crate::tree::{Node, Split};

#[derive(Clone, Copy)]
pub struct Case {
    pub row: u32,
    pub class: u32,
    /// How much of the row is here.
    pub fraction: f64,
}

pub struct Population<'a> {
    training: &'a Training<'a>,
    labels: &'a [i32],
    pub classes: usize,
    /// The weight that counts as one observation. Weights are frequencies, but never so small that
    /// there would be fewer observations than rows.
    pub case_weight: f64,
}

/// A node's cases by branch, each in its former order.
pub struct Branches {
    pub known: Vec<Vec<Case>>,
    pub unknown: Vec<Case>,
    /// Each branch's share of the known weight.
    shares: Vec<f64>,
}

impl<'a> Population<'a> {
    pub fn new(training: &'a Training<'a>) -> Result<Self> {
        let Response::Classes { labels, count } = training.response else {
            return Err(Error::Invalid("Quinlan's trees need a response of classes".into()));
        };
        let mean = |weights: &[f64]| weights.iter().sum::<f64>() / weights.len() as f64;
        let case_weight = training.weights.map_or(1.0, mean).min(1.0);
        Ok(Population { training, labels, classes: count, case_weight })
    }

    pub fn table(&self) -> &'a Table<'a> {
        &self.training.table
    }

    pub fn cases(&self) -> Vec<Case> {
        let case = |(row, &class)| Case { row, class: class as u32, fraction: 1.0 };
        (0..).zip(self.labels).map(case).collect()
    }

    #[inline]
    pub fn weight(&self, case: &Case) -> f64 {
        case.fraction * self.training.weight(case.row as usize)
    }

    /// The leaf that holds the cases. Without any, it gives the answer `otherwise`.
    pub fn leaf<'c>(&self, cases: impl Iterator<Item = &'c Case>, otherwise: f64) -> Node {
        let mut rows = 0;
        let parts = cases.map(|case| (case.class, self.weight(case))).inspect(|_| rows += 1);
        let class_weights = self.add_by_class(parts);
        let node = Node::of_classes(rows, class_weights);
        if node.weight > 0.0 {
            node
        } else {
            Node { value: otherwise, weight: 0.0, rows: 0, ..node }
        }
    }

    pub fn add_by_class(&self, parts: impl Iterator<Item = (u32, f64)>) -> Box<[(u32, f64)]> {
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
        Branches { known, unknown, shares }
    }
}

impl Branches {
    /// A branch's own cases and its share of the unknown ones, merged by row if both are in order.
    pub fn branch(&self, branch: usize) -> Vec<Case> {
        let known = &self.known[branch];
        if self.unknown.is_empty() || known.is_empty() {
            return known.clone();
        }
        let mut merged = Vec::with_capacity(known.len() + self.unknown.len());
        let mut known = known.iter().copied().peekable();
        for case in &self.unknown {
            merged.extend(std::iter::from_fn(|| known.next_if(|next| next.row < case.row)));
            merged.push(Case { fraction: case.fraction * self.shares[branch], ..*case });
        }
        merged.extend(known);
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
