//! Proposals for a tree's next shape, and their part of the Metropolis-Hastings ratio.

use std::ops::Range;

use rand::RngExt;

use super::prior::{Fork, Region, Rule, TreePrior};
use crate::simd::BinSet;
use crate::simd::labels::MAX_LEAVES;
use crate::support::random::Stream;

/// How often a column is borrowed from a split of another tree, if those are counted. Among many
/// predictors the prior seldom tries the few that matter.
const BORROWED: f64 = 0.8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Move {
    /// Splits a leaf.
    Grow,
    /// Joins two sibling leaves.
    Prune,
    /// Gives any inner node a new rule.
    Change,
    /// Moves an inner node's cut a little, or one of its levels across. With many rows a rule from
    /// the prior is seldom as good as the one in place, and only this move still refines it.
    Nudge,
}

impl Move {
    pub const ALL: [Move; 4] = [Move::Grow, Move::Prune, Move::Change, Move::Nudge];

    fn probability(self, tree: &[Fork]) -> f64 {
        match self {
            Move::Grow if tree.is_empty() => 1.0,
            _ if tree.is_empty() => 0.0,
            _ => 0.25,
        }
    }

    pub fn draw(tree: &[Fork], rng: &mut Stream) -> Move {
        let mut rest: f64 = rng.random();
        let is_drawn = |kind: &Move| {
            rest -= kind.probability(tree);
            rest < 0.0
        };
        Move::ALL.into_iter().find(is_drawn).unwrap_or(Move::Grow)
    }
}

/// One subtree replaced by another.
pub struct Proposal {
    /// The leaves of the old subtree in the old tree, and of the new one in the new tree.
    pub old_leaves: Range<u8>,
    pub new_leaves: Range<u8>,
    /// The new subtree's range in [`Proposer::draft`].
    pub forks: Range<usize>,
    /// The log of the chance of the way back over that of the way there.
    pub log_ratio: f64,
}

impl Proposal {
    pub fn replaced(&self) -> Range<usize> {
        self.old_leaves.start.into()..self.old_leaves.end.into()
    }
}

pub struct Proposer<'a> {
    prior: &'a TreePrior<'a>,
    region: Region,
    /// The whole tree last proposed.
    pub draft: Vec<Fork>,
    /// The splits on each column, and on all, in the trees that have been counted.
    splits: Vec<u32>,
    total_splits: u32,
}

impl<'a> Proposer<'a> {
    pub fn new(prior: &'a TreePrior<'a>) -> Self {
        let splits = vec![0; prior.grid.occupied.len()];
        Proposer { prior, region: Region::default(), draft: Vec::new(), splits, total_splits: 0 }
    }

    /// Adds a tree to the count of splits, or with a `sign` of -1 takes it out. A tree must be out
    /// while it is moved, so that a move and its reverse see one count.
    pub fn count(&mut self, tree: &[Fork], sign: i32) {
        for fork in tree {
            let splits = &mut self.splits[fork.column as usize];
            *splits = splits.wrapping_add_signed(sign);
            self.total_splits = self.total_splits.wrapping_add_signed(sign);
        }
    }

    /// A column and a rule for the node located.
    fn draw_rule(&self, rng: &mut Stream) -> Option<(u32, Rule)> {
        let column = if self.total_splits > 0 && rng.random_bool(BORROWED) {
            let (rank, mut passed) = (rng.random_range(0..self.total_splits), 0);
            let holds_rank = |splits: &u32| {
                passed += splits;
                passed > rank
            };
            self.splits.iter().position(holds_rank)? as u32
        } else {
            self.prior.draw_column(&self.region, rng)
        };
        Some((column, self.prior.draw_rule(&self.region, column, rng)?))
    }

    /// The log probability that [`Self::draw_rule`] gives a fork's column and rule.
    fn log_rule(&self, fork: &Fork) -> f64 {
        let log_prior = self.prior.log_rule(&self.region, fork);
        if self.total_splits == 0 {
            return log_prior;
        }
        let fraction = f64::from(self.splits[fork.column as usize]) / f64::from(self.total_splits);
        let tilt = fraction / self.prior.chance_of_column(&self.region, fork.column);
        log_prior + (1.0 - BORROWED + BORROWED * tilt).ln()
    }

    /// `None` is a proposal that the prior rules out, which counts as rejected.
    pub fn propose(&mut self, kind: Move, tree: &[Fork], rng: &mut Stream) -> Option<Proposal> {
        tree.clone_into(&mut self.draft);
        match kind {
            Move::Grow => self.grow(tree, rng),
            Move::Prune => Some(self.prune(tree, rng)),
            Move::Change => self.change(tree, rng),
            Move::Nudge => self.nudge(tree, rng),
        }
    }

    /// The log of the draft's prior over that of `tree`; `None` if the prior rules the draft out.
    pub fn log_prior_ratio(&mut self, tree: &[Fork], proposal: &Proposal) -> Option<f64> {
        let mut log_prior = |tree, leaves: &Range<u8>| {
            self.prior.log_subtree(tree, leaves.clone(), &mut self.region)
        };
        let new = log_prior(&self.draft, &proposal.new_leaves);
        (new > f64::NEG_INFINITY).then(|| new - log_prior(tree, &proposal.old_leaves))
    }

    /// The bins of a column that can reach the node which a proposal replaces.
    pub fn bins_left(&mut self, tree: &[Fork], proposal: &Proposal, column: u32) -> BinSet {
        self.prior.locate(tree, proposal.old_leaves.clone(), &mut self.region);
        self.prior.bins_left(&self.region, column)
    }

    fn grow(&mut self, tree: &[Fork], rng: &mut Stream) -> Option<Proposal> {
        let leaf = rng.random_range(0..=tree.len() as u8);
        self.prior.locate(tree, leaf..leaf + 1, &mut self.region);
        if !self.region.can_split() || tree.len() + 1 == MAX_LEAVES {
            return None;
        }
        let (column, rule) = self.draw_rule(rng)?;
        let twig = Fork { column, rule, from: leaf, to: leaf + 1, end: leaf + 2 };
        let index = tree.partition_point(|fork| fork.from <= leaf);
        self.renumber_after(leaf, 1);
        self.draft.insert(index, twig);
        Some(Proposal {
            old_leaves: leaf..leaf + 1,
            new_leaves: twig.leaves(),
            forks: index..index + 1,
            log_ratio: self.log_prune_over_grow(tree, &self.draft, &twig),
        })
    }

    fn prune(&mut self, tree: &[Fork], rng: &mut Stream) -> Proposal {
        let mut twigs = (0..tree.len()).filter(|&index| tree[index].is_twig());
        let chosen = rng.random_range(0..twigs.clone().count());
        let index = twigs.nth(chosen).expect("the twig was counted");
        let twig = self.draft.remove(index);
        self.renumber_after(twig.from, -1);
        self.prior.locate(tree, twig.leaves(), &mut self.region);
        Proposal {
            old_leaves: twig.leaves(),
            new_leaves: twig.from..twig.to,
            forks: index..index,
            log_ratio: -self.log_prune_over_grow(&self.draft, tree, &twig),
        }
    }

    /// The log of the chance of pruning `twig` from `large` over that of growing it on `small`.
    fn log_prune_over_grow(&self, small: &[Fork], large: &[Fork], twig: &Fork) -> f64 {
        let twigs = large.iter().filter(|fork| fork.is_twig()).count();
        let prune = Move::Prune.probability(large) / twigs as f64;
        let grow = Move::Grow.probability(small) / (small.len() + 1) as f64;
        (prune / grow).ln() - self.log_rule(twig)
    }

    fn renumber_after(&mut self, leaf: u8, shift: i8) {
        for fork in &mut self.draft {
            for bound in [&mut fork.from, &mut fork.to, &mut fork.end] {
                *bound = bound.wrapping_add_signed(if *bound > leaf { shift } else { 0 });
            }
        }
    }

    fn change(&mut self, tree: &[Fork], rng: &mut Stream) -> Option<Proposal> {
        let index = rng.random_range(0..tree.len());
        self.prior.locate(tree, tree[index].leaves(), &mut self.region);
        let (column, rule) = self.draw_rule(rng)?;
        self.draft[index] = Fork { column, rule, ..tree[index] };
        let log_ratio = self.log_rule(&tree[index]) - self.log_rule(&self.draft[index]);
        Some(same_shape(tree, index, log_ratio))
    }

    /// The way back is as likely as the way there.
    fn nudge(&mut self, tree: &[Fork], rng: &mut Stream) -> Option<Proposal> {
        let index = rng.random_range(0..tree.len());
        let Fork { column, rule, .. } = &mut self.draft[index];
        let bins = self.prior.grid.occupied[*column as usize];
        match rule {
            Rule::From { first, .. } => {
                // Steps of every scale up to a quarter of the column: which is best depends on the
                // number of rows.
                let reach = (bins.count() >> rng.random_range(2..7)).max(1);
                let distance = rng.random_range(1..=reach) as i8;
                *first =
                    first.checked_add_signed(if rng.random() { distance } else { -distance })?;
            }
            Rule::Subset(right) => {
                let bin = bins.nth(rng.random_range(0..bins.count()));
                *right = right.with(bin, !right.contains(bin));
            }
            Rule::Only(_) => return None,
        }
        Some(same_shape(tree, index, 0.0))
    }
}

fn same_shape(tree: &[Fork], index: usize, log_ratio: f64) -> Proposal {
    let leaves = tree[index].leaves();
    Proposal {
        forks: index..index + leaves.len() - 1,
        old_leaves: leaves.clone(),
        new_leaves: leaves,
        log_ratio,
    }
}
