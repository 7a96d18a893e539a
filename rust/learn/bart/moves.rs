//! Proposals for a tree's next shape, with all of the Metropolis-Hastings ratio but the likelihood.

use std::ops::Range;

use rand::RngExt;

use super::prior::{Fork, Region, Rule, TreePrior};
use crate::random::Stream;
use crate::simd::labels::MAX_LEAVES;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Move {
    /// Splits a leaf.
    Grow,
    /// Joins two sibling leaves.
    Prune,
    /// Gives any inner node a new rule from the prior.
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
    /// The new subtree's place in [`Proposer::draft`].
    pub forks: Range<usize>,
    /// The log of the prior ratio times the proposal ratio.
    pub log_ratio: f64,
}

pub struct Proposer<'a> {
    prior: &'a TreePrior<'a>,
    region: Region,
    /// The whole tree last proposed.
    pub draft: Vec<Fork>,
}

impl<'a> Proposer<'a> {
    pub fn new(prior: &'a TreePrior<'a>) -> Self {
        Proposer { prior, region: Region::default(), draft: Vec::new() }
    }

    /// `None` is a proposal that the prior rules out, which counts as rejected.
    pub fn propose(&mut self, kind: Move, tree: &[Fork], rng: &mut Stream) -> Option<Proposal> {
        tree.clone_into(&mut self.draft);
        let mut proposal = match kind {
            Move::Grow => self.grow(tree, rng)?,
            Move::Prune => self.prune(tree, rng),
            Move::Change => self.change(tree, rng),
            Move::Nudge => self.nudge(tree, rng)?,
        };
        let new =
            self.prior.log_subtree(&self.draft, proposal.new_leaves.clone(), &mut self.region);
        if new == f64::NEG_INFINITY {
            return None;
        }
        proposal.log_ratio +=
            new - self.prior.log_subtree(tree, proposal.old_leaves.clone(), &mut self.region);
        Some(proposal)
    }

    fn grow(&mut self, tree: &[Fork], rng: &mut Stream) -> Option<Proposal> {
        let leaf = rng.random_range(0..=tree.len() as u8);
        self.prior.locate(tree, leaf..leaf + 1, &mut self.region);
        if !self.region.can_split() || tree.len() + 1 == MAX_LEAVES {
            return None;
        }
        let (column, rule) = self.prior.draw_rule(&self.region, rng);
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
        (prune / grow).ln() - self.prior.log_rule(&self.region, twig)
    }

    fn renumber_after(&mut self, leaf: u8, shift: i8) {
        for fork in &mut self.draft {
            for bound in [&mut fork.from, &mut fork.to, &mut fork.end] {
                *bound = bound.wrapping_add_signed(if *bound > leaf { shift } else { 0 });
            }
        }
    }

    fn change(&mut self, tree: &[Fork], rng: &mut Stream) -> Proposal {
        let index = rng.random_range(0..tree.len());
        self.prior.locate(tree, tree[index].leaves(), &mut self.region);
        let fork = &mut self.draft[index];
        (fork.column, fork.rule) = self.prior.draw_rule(&self.region, rng);
        let log_rule = |fork| self.prior.log_rule(&self.region, fork);
        same_shape(tree, index, log_rule(&tree[index]) - log_rule(fork))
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
