//! One chain of the backfitting sampler.

use std::mem::{swap, take};

use aligned_vec::AVec;
use rand::RngExt;
use rand_distr::Exp1;

use super::grid::Grid;
use super::informed::{Contrast, Histogram, max_log_tilt};
use super::leaves::{LeafModel, Leaves};
use super::moves::{Move, Proposal, Proposer};
use super::prior::{Fork, Rule, TreePrior};
use super::target::Target;
use super::tree::{CurrentTree, Draft, padded};
use super::{Schedule, Settings};
use crate::model::bart::{ChainDraws, History, MISSING, MoveCounts};
use crate::simd::BinSet;
use crate::simd::labels::{self as kernels, BLOCK_ROWS};
use crate::support::error::Result;
use crate::support::job::Job;
use crate::support::random::Stream;

/// With more levels than this, a set drawn blindly is never a good one.
const MAX_BLIND_LEVELS: u32 = 12;
/// The other moves stay blind: they cost a third as much, and more readily prune a poor cut.
const INFORMED_FRACTION: f64 = 0.4;
/// The burn-in opens with iterations in which trees only grow, by cuts drawn in proportion to their
/// marginal likelihood, as in XBART (He and Hahn 2023).
const WARM_ITERATIONS: usize = 2;

pub struct Chain<'a> {
    grid: &'a Grid,
    target: &'a Target<'a>,
    is_informed: bool,
    proposer: Proposer<'a>,
    rng: Stream,
    pub iterations: usize,
    trees: Vec<CurrentTree>,
    move_counts: MoveCounts,
    /// The response, or the probit's latent values.
    outcomes: Vec<i32>,
    /// The outcomes less every tree, once `unsettled` has been added.
    residuals: AVec<i32>,
    residual_sum: i64,
    /// The tree last updated, and its negated values. Adding them waits for the next tree's pass.
    unsettled: (usize, Vec<i32>),
    model: LeafModel,
    // Scratch for one update.
    /// Whether the residuals have the tree put back, and `leaves` their sums.
    is_measured: bool,
    leaves: Leaves,
    draft: Draft,
    either_side: [AVec<u8>; 2],
}

impl<'a> Chain<'a> {
    pub fn new(
        prior: &'a TreePrior<'a>,
        target: &'a Target<'a>,
        settings: &Settings,
        rng: Stream,
    ) -> Self {
        let (grid, rows) = (prior.grid, target.start.len());
        let mut chain = Chain {
            grid,
            target,
            is_informed: settings.informed,
            proposer: Proposer::new(prior),
            rng,
            iterations: 0,
            trees: (0..settings.n_trees).map(|_| CurrentTree::root(rows, grid)).collect(),
            move_counts: MoveCounts::default(),
            outcomes: target.start.clone(),
            residuals: padded(&target.start, 0, grid),
            residual_sum: 0,
            unsettled: (0, Vec::new()),
            model: LeafModel::default(),
            is_measured: false,
            leaves: Leaves::default(),
            draft: Draft::new(grid),
            either_side: [(); 2].map(|()| padded(&[], 0, grid)),
        };
        chain.draw_noise();
        chain
    }

    /// Goes on to the end of the burn-in, which it must not have passed, and then keeps draws.
    pub fn run(&mut self, schedule: Schedule, n_draws: usize, job: &Job) -> Result<ChainDraws> {
        while self.iterations < schedule.burn_in {
            self.sweep(self.iterations < WARM_ITERATIONS, job)?;
        }
        self.move_counts = MoveCounts::default();
        self.trees.iter_mut().for_each(|tree| tree.is_recorded = false);
        let mut histories: Vec<_> = self.trees.iter().map(|_| History::default()).collect();
        let mut trace = Vec::new();
        for _ in 0..n_draws {
            for _ in 1..schedule.thin {
                self.sweep(false, job)?;
            }
            trace.push(self.sweep(false, job)?);
            for (tree, history) in self.trees.iter_mut().zip(&mut histories) {
                tree.record(history, self.grid);
            }
        }
        histories.iter_mut().for_each(History::shrink_to_fit);
        Ok(ChainDraws { trees: histories, trace, move_counts: take(&mut self.move_counts) })
    }

    /// One iteration. Returns the figure to trace.
    fn sweep(&mut self, only_grows: bool, job: &Job) -> Result<f64> {
        for index in 0..self.trees.len() {
            job.check()?;
            self.update(index, only_grows);
        }
        let (last, values) = &mut self.unsettled;
        kernels::add(&mut self.residuals, &self.trees[*last].labels, values);
        values.clear();
        self.iterations += 1;
        job.advance();
        Ok(self.draw_noise())
    }

    fn draw_noise(&mut self) -> f64 {
        let residuals = &mut self.residuals[..self.outcomes.len()];
        let (noise_variance, traced) =
            self.target.draw(&mut self.outcomes, residuals, &mut self.rng);
        let prior_rows = noise_variance / self.target.leaf_variance;
        self.model = LeafModel { noise_variance, prior_rows };
        self.residual_sum = residuals.iter().copied().map(i64::from).sum();
        traced
    }

    /// Tries one move on a tree's shape, and then draws its values.
    fn update(&mut self, index: usize, only_grows: bool) {
        let forks = &self.trees[index].forks;
        let kind = if only_grows { Move::Grow } else { Move::draw(forks, &mut self.rng) };
        let is_informed =
            only_grows || (self.is_informed && self.rng.random::<f64>() < INFORMED_FRACTION);
        self.residual_sum += self.trees[index].fitted_sum();
        self.is_measured = false;
        self.count_splits(index, -1);
        let is_accepted = self.try_move(index, kind, is_informed).is_some();
        self.count_splits(index, 1);
        self.move_counts.proposed[kind as usize] += 1;
        self.move_counts.accepted[kind as usize] += u64::from(is_accepted);
        self.measure(index, None);

        let tree = &mut self.trees[index];
        self.model.draw_values(&self.leaves, &mut tree.values, &mut self.rng);
        self.unsettled.0 = index;
        self.unsettled.1.clear();
        self.unsettled.1.extend(tree.values.iter().map(|value| value.wrapping_neg()));
        self.residual_sum -= tree.fitted_sum();
    }

    fn count_splits(&mut self, index: usize, sign: i32) {
        if self.is_informed {
            self.proposer.count(&self.trees[index].forks, sign);
        }
    }

    /// A Metropolis-Hastings step with the leaf values integrated out. `None` if it is rejected.
    fn try_move(&mut self, index: usize, kind: Move, is_informed: bool) -> Option<()> {
        let mut proposal = self.proposer.propose(kind, &self.trees[index].forks, &mut self.rng)?;
        let (at, grid) = (proposal.forks.start, self.grid);
        let informs = |fork: &Fork| match fork.rule {
            Rule::Subset(_) => {
                is_informed || grid.occupied[fork.column as usize].count() > MAX_BLIND_LEVELS
            }
            Rule::Only(MISSING) if !grid.is_factor(fork.column) => false,
            _ => is_informed && grid.occupied[fork.column as usize].count() > 2,
        };
        if kind == Move::Nudge {
            let fork = &self.proposer.draft[at];
            if matches!(fork.rule, Rule::Subset(_)) && informs(fork) {
                return self.try_sides(index, proposal);
            }
        }
        // The twigs whose rules are drawn by this move, and by its reverse.
        let drawn = matches!(kind, Move::Grow | Move::Change) && proposal.new_leaves.len() == 2;
        let drawn = drawn.then(|| self.proposer.draft[at]).filter(informs);
        let dropped = matches!(kind, Move::Prune | Move::Change) && proposal.old_leaves.len() == 2;
        let dropped = dropped.then(|| self.trees[index].forks[at]).filter(informs);
        let contrast = drawn.or(dropped).map(|_| Contrast::draw(self.model, &mut self.rng));

        if let Some((twig, contrast)) = drawn.zip(contrast) {
            let bins = self.proposer.bins_left(&self.trees[index].forks, &proposal, twig.column);
            let histogram = self.histogram(index, &proposal, twig.column, bins);
            let (rule, log_tilt) = histogram.draw(twig.rule, contrast, &mut self.rng)?;
            self.proposer.draft[at].rule = rule;
            proposal.log_ratio -= log_tilt;
        }
        let mut margin = self.margin(index, &proposal)?;
        let (draft, old) = (&self.draft.leaves, proposal.replaced());
        margin += self.model.log_likelihood(draft, 0..draft.rows.len())
            - self.model.log_likelihood(&self.leaves, old.clone());
        if let Some((twig, contrast)) = dropped.zip(contrast) {
            let bins = self.proposer.bins_left(&self.trees[index].forks, &proposal, twig.column);
            if margin + max_log_tilt(twig.rule, bins) <= 0.0 {
                return None;
            }
            let histogram = self.histogram(index, &proposal, twig.column, bins);
            margin += histogram.log_tilt(twig.rule, contrast);
        }
        (margin > 0.0).then(|| {
            let (values, new) = (&mut self.trees[index].values, &self.draft.leaves);
            self.model.carry_values(values, (&self.leaves, old), new, &mut self.rng);
            self.adopt(index, &proposal);
        })
    }

    /// Nudges all of a fork's levels at once. They are drawn by the likelihood, so only the prior
    /// is left to judge them.
    fn try_sides(&mut self, index: usize, proposal: Proposal) -> Option<()> {
        self.measure(index, None);
        let (at, noise) = (proposal.forks.start, (&self.residuals[..], self.model.noise_variance));
        let (tree, scratch) = (&self.trees[index], &mut self.either_side);
        let right = tree.draw_sides(at, noise, self.grid, scratch, &mut self.rng);
        self.proposer.draft[at].rule = Rule::Subset(right);
        (self.margin(index, &proposal)? > 0.0).then(|| self.adopt(index, &proposal))
    }

    /// Measures a proposal. It is accepted if this plus its log likelihood ratio is above zero.
    fn margin(&mut self, index: usize, proposal: &Proposal) -> Option<f64> {
        let prior = self.proposer.log_prior_ratio(&self.trees[index].forks, proposal)?;
        self.measure(index, Some(proposal));
        let has_rows = !self.draft.leaves.rows.contains(&0);
        has_rows.then(|| proposal.log_ratio + prior + self.rng.sample::<f64, _>(Exp1))
    }

    fn histogram(&mut self, index: usize, at: &Proposal, column: u32, bins: BinSet) -> Histogram {
        self.measure(index, None);
        let node = (&self.trees[index].labels[..], at.old_leaves.clone());
        Histogram::new(node, (self.grid.binned.column(column), bins), &self.residuals, self.model)
    }

    /// The first call of an update takes the last tree out of the residuals, puts this one back in,
    /// and sums them by leaf. The same pass over the rows sums them for the subtree proposed.
    fn measure(&mut self, index: usize, proposal: Option<&Proposal>) {
        let is_first = !std::mem::replace(&mut self.is_measured, true);
        let (tree, next_tree) =
            (&self.trees[index], self.trees.get(index + 1).unwrap_or(&self.trees[0]));
        match proposal {
            Some(proposal) => self.draft.start(&self.proposer.draft[proposal.forks.clone()]),
            None if !is_first => return,
            None => {}
        }
        if is_first {
            self.leaves.reset(tree.leaf_rows.len());
            self.leaves.rows.copy_from_slice(&tree.leaf_rows);
        }
        for (block, residuals) in self.residuals.chunks_mut(BLOCK_ROWS).enumerate() {
            let rows = block * BLOCK_ROWS..block * BLOCK_ROWS + residuals.len();
            let labels = &tree.labels[rows.clone()];
            if is_first {
                let last_labels = &self.trees[self.unsettled.0].labels[rows.clone()];
                let upcoming = if rows.end < tree.labels.len() {
                    &tree.labels[rows.end..]
                } else {
                    &next_tree.labels
                };
                let tables = [&self.unsettled.1[..], &tree.values];
                kernels::add_both(residuals, [last_labels, labels], tables, upcoming);
                self.leaves.add_sums_after_first(residuals, labels, 0);
            }
            if let Some(proposal) = proposal {
                self.draft.add_block(proposal, rows, (residuals, labels), self.grid);
            }
        }
        self.leaves.complete_sums(self.residual_sum);
        if let Some(proposal) = proposal {
            self.draft.finish(proposal, &self.leaves);
        }
    }

    fn adopt(&mut self, index: usize, proposal: &Proposal) {
        let tree = &mut self.trees[index];
        self.leaves.splice(proposal.replaced(), &self.draft.leaves);
        tree.leaf_rows.clone_from(&self.leaves.rows);
        swap(&mut tree.forks, &mut self.proposer.draft);
        swap(&mut tree.labels, &mut self.draft.labels);
        tree.is_recorded = false;
    }
}
