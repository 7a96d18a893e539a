//! A tree's shape as a list of steps, each of which moves some rows from one leaf to another.

use std::ops::Range;

use super::{BinnedBlock, Coding, MISSING, Scheme};
use crate::simd::BinSet;
use crate::simd::labels::{self as kernels, MAX_LEAVES};
use crate::support::error::{Result, require};
use crate::tree::{Missing, Node, Split, Test, Tree};

/// All rows start in leaf 0. Leaves are numbered from the left, and a step comes before those
/// below it and to its right.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Relabel {
    pub column: u32,
    pub from: u8,
    pub to: u8,
    pub moved: Moved,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Moved {
    Range { first: u8, last: u8 },
    Set(Box<BinSet>),
}

impl Moved {
    #[inline]
    fn contains(&self, bin: u8) -> bool {
        match self {
            Moved::Range { first, last } => bin.wrapping_sub(*first) <= last - first,
            Moved::Set(set) => set.contains(bin),
        }
    }
}

impl Relabel {
    /// Updates the labels of `rows`, and returns how many moved.
    #[inline]
    pub fn apply(&self, labels: &mut [u8], binned: &BinnedBlock, rows: Range<usize>) -> u32 {
        let bins = &binned.column(self.column)[rows];
        match &self.moved {
            &Moved::Range { first, last } => {
                kernels::move_range(labels, bins, self.from, self.to, first, last)
            }
            Moved::Set(set) => kernels::move_set(labels, bins, self.from, self.to, set),
        }
    }

    fn split(&self, coding: &Coding) -> Split {
        let test = match (&coding.scheme, &self.moved) {
            (Scheme::Levels(bins), moved) => {
                let (right, left) =
                    (0..bins.len() as u32).partition(|&level| moved.contains(bins[level as usize]));
                Test::levels(left, right)
            }
            (Scheme::Cuts(cuts), &Moved::Range { first, .. }) if first != MISSING => {
                Test::Below { threshold: cuts[usize::from(first) - 1], digits: 0, flipped: false }
            }
            (Scheme::Cuts(_), _) => Test::Present,
        };
        let missing = if self.moved.contains(MISSING) { Missing::Right } else { Missing::Left };
        Split::new(coding.predictor as usize, test, missing, 0.0)
    }

    fn fits(&self, codings: &[Coding]) -> bool {
        match (codings.get(self.column as usize).map(|coding| &coding.scheme), &self.moved) {
            (Some(Scheme::Cuts(cuts)), &Moved::Range { first, last }) => {
                let is_cut = (1..=cuts.len()).contains(&first.into()) && last >= MISSING - 1;
                is_cut || (first, last) == (MISSING, MISSING)
            }
            (Some(Scheme::Levels(_)), Moved::Range { first, last }) => first == last,
            (Some(Scheme::Levels(_)), Moved::Set(_)) => true,
            _ => false,
        }
    }
}

/// The leaf of every row of a block.
#[inline]
pub fn label_rows(steps: &[Relabel], binned: &BinnedBlock, labels: &mut [u8]) {
    labels.fill(0);
    for step in steps {
        step.apply(labels, binned, 0..labels.len());
    }
}

/// The leaf of one row, given its bin in each column.
#[inline]
pub fn label_row(steps: &[Relabel], bins: &[u8]) -> usize {
    let take = |label: u8, step: &Relabel| {
        let moves = (label == step.from) & step.moved.contains(bins[step.column as usize]);
        std::hint::select_unpredictable(moves, step.to, label)
    };
    steps.iter().fold(0, take).into()
}

/// A tree of relabelling steps as an ordinary [`Tree`], and the node of each leaf.
pub fn to_tree(
    steps: &[Relabel],
    codings: &[Coding],
    leaf_rows: &[u32],
    values: &[f64],
) -> (Tree, Vec<usize>) {
    let node = |leaves: Range<usize>| {
        let rows: u32 = leaf_rows[leaves.clone()].iter().sum();
        let contribution =
            |leaf: usize| f64::from(leaf_rows[leaf]) / f64::from(rows) * values[leaf];
        Node::of_numbers(rows, rows.into(), leaves.map(contribution).sum(), 0.0)
    };
    let leaves = leaf_rows.len();
    let mut tree = Tree::new(node(0..leaves));
    // By first leaf: the lowest node so far, and where its leaves end.
    let (mut nodes, mut ends) = (vec![0; leaves], vec![leaves; leaves]);
    for step in steps {
        let (from, to) = (usize::from(step.from), usize::from(step.to));
        let split = step.split(&codings[step.column as usize]);
        nodes[from] = tree.branch_out(nodes[from], split, [node(from..to), node(to..ends[from])]);
        nodes[to] = nodes[from] + 1;
        (ends[from], ends[to]) = (to, ends[from]);
    }
    (tree, nodes)
}

pub fn validate(steps: &[Relabel], codings: &[Coding]) -> Result<()> {
    require(steps.len() < MAX_LEAVES, "a tree has too many leaves")?;
    let mut ends = [0; 256];
    ends[0] = steps.len() as u8 + 1;
    for step in steps {
        require(step.fits(codings), "a split does not fit its column")?;
        let (from, to) = (usize::from(step.from), usize::from(step.to));
        require(from < to && step.to < ends[from], "a split is out of order")?;
        (ends[from], ends[to]) = (step.to, ends[from]);
    }
    Ok(())
}
