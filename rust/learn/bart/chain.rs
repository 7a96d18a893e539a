//! One chain of the backfitting sampler.

use std::mem::swap;
use std::ops::Range;

use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};

use super::Settings;
use super::grid::Grid;
use super::moves::{Move, Proposal, Proposer};
use super::prior::{Fork, TreePrior};
use super::target::Target;
use crate::error::Result;
use crate::job::Job;
use crate::model::bart::{ChainDraws, History, MoveCounts, Relabel};
use crate::random::Stream;
use crate::simd::labels::{self as kernels, BLOCK_ROWS, PADDING};
use aligned_vec::{AVec, CACHELINE_ALIGN};

/// One of the trees, as it is now.
struct CurrentTree {
    forks: Vec<Fork>,
    /// The leaf of each row.
    labels: AVec<u8>,
    values: Vec<i32>,
    leaf_rows: Vec<u32>,
    /// Whether its history has this shape as its last.
    is_recorded: bool,
}

/// The size of each leaf, and the sum in it of what the other trees leave unexplained.
#[derive(Default)]
struct Leaves {
    rows: Vec<u32>,
    sums: Vec<i64>,
}

pub struct Chain<'a> {
    grid: &'a Grid,
    target: &'a Target<'a>,
    proposer: Proposer<'a>,
    rng: Stream,
    trees: Vec<CurrentTree>,
    move_counts: MoveCounts,
    /// The response, or the probit's latent values.
    outcomes: Vec<i32>,
    /// The outcomes less every tree, once `unsettled` has been added.
    residuals: AVec<i32>,
    residual_sum: i64,
    /// The tree last updated, and its negated values. Adding them waits for the next tree's pass.
    unsettled: (usize, Vec<i32>),
    noise_variance: f64,
    // Scratch for one update.
    leaves: Leaves,
    draft_leaves: Leaves,
    draft_labels: AVec<u8>,
    draft_steps: Vec<Relabel>,
}

impl<'a> Chain<'a> {
    pub fn new(
        prior: &'a TreePrior<'a>,
        target: &'a Target<'a>,
        trees: usize,
        rng: Stream,
    ) -> Self {
        let (rows, padded_rows) = (target.start.len(), prior.grid.binned.padded_rows);
        let labels = || padded(&vec![0; rows], PADDING, padded_rows);
        let root = |_| CurrentTree {
            forks: Vec::new(),
            labels: labels(),
            values: vec![0],
            leaf_rows: vec![rows as u32],
            is_recorded: false,
        };
        Chain {
            grid: prior.grid,
            target,
            proposer: Proposer::new(prior),
            rng,
            draft_labels: labels(),
            trees: (0..trees).map(root).collect(),
            move_counts: MoveCounts::default(),
            outcomes: target.start.clone(),
            residuals: padded(&target.start, 0, padded_rows),
            residual_sum: 0,
            unsettled: (0, Vec::new()),
            noise_variance: 0.0,
            leaves: Leaves::default(),
            draft_leaves: Leaves::default(),
            draft_steps: Vec::new(),
        }
    }

    pub fn run(mut self, settings: &Settings, job: &Job) -> Result<ChainDraws> {
        self.draw_noise();
        for _ in 0..settings.burn_in {
            self.sweep(job)?;
        }
        self.move_counts = MoveCounts::default();
        let mut histories: Vec<_> = self.trees.iter().map(|_| History::default()).collect();
        let mut trace = Vec::new();
        for _ in 0..settings.n_draws {
            for _ in 1..settings.thin {
                self.sweep(job)?;
            }
            trace.push(self.sweep(job)?);
            for (tree, history) in self.trees.iter_mut().zip(&mut histories) {
                tree.record(history, self.grid);
            }
        }
        histories.iter_mut().for_each(History::shrink_to_fit);
        Ok(ChainDraws { trees: histories, trace, move_counts: self.move_counts })
    }

    /// One iteration. Returns the figure to trace.
    fn sweep(&mut self, job: &Job) -> Result<f64> {
        for index in 0..self.trees.len() {
            job.check()?;
            self.update(index);
        }
        let (last, values) = &mut self.unsettled;
        kernels::add(&mut self.residuals, &self.trees[*last].labels, values);
        values.clear();
        job.advance();
        Ok(self.draw_noise())
    }

    fn draw_noise(&mut self) -> f64 {
        let residuals = &mut self.residuals[..self.outcomes.len()];
        let (variance, traced) = self.target.draw(&mut self.outcomes, residuals, &mut self.rng);
        self.noise_variance = variance;
        self.residual_sum = residuals.iter().copied().map(i64::from).sum();
        traced
    }

    /// Draws one tree's shape with its leaf values integrated out, and then the values.
    fn update(&mut self, index: usize) {
        let kind = Move::draw(&self.trees[index].forks, &mut self.rng);
        let proposal = self.proposer.propose(kind, &self.trees[index].forks, &mut self.rng);
        self.move_counts.proposed[kind as usize] += 1;
        self.residual_sum += self.trees[index].fitted_sum();
        self.measure(index, proposal.as_ref());
        if let Some(proposal) = proposal
            && self.accepts(&proposal)
        {
            self.move_counts.accepted[kind as usize] += 1;
            self.adopt(index, &proposal);
        }
        self.draw_values(index);
        self.residual_sum -= self.trees[index].fitted_sum();
    }

    /// The one pass over the rows. It takes the last tree out of the residuals and puts this one
    /// back in, and sums them by leaf, for this tree and for the subtree proposed.
    fn measure(&mut self, index: usize, proposal: Option<&Proposal>) {
        let (tree, next_tree) =
            (&self.trees[index], self.trees.get(index + 1).unwrap_or(&self.trees[0]));
        let (leaves, draft) = (&mut self.leaves, &mut self.draft_leaves);
        let forks =
            proposal.map_or(&[][..], |proposal| &self.proposer.draft[proposal.forks.clone()]);
        self.draft_steps.clear();
        self.draft_steps.extend(forks.iter().map(Fork::relabel));
        leaves.reset(tree.leaf_rows.len());
        leaves.rows.copy_from_slice(&tree.leaf_rows);
        draft.reset(forks.len() + 1);
        let first = proposal.map_or(0, |proposal| proposal.new_leaves.start);

        for (block, residuals) in self.residuals.chunks_mut(BLOCK_ROWS).enumerate() {
            let rows = block * BLOCK_ROWS..block * BLOCK_ROWS + residuals.len();
            let labels = &tree.labels[rows.clone()];
            let last_labels = &self.trees[self.unsettled.0].labels[rows.clone()];
            let upcoming = if rows.end < tree.labels.len() {
                &tree.labels[rows.end..]
            } else {
                &next_tree.labels
            };
            kernels::add_both(
                residuals,
                [last_labels, labels],
                [&self.unsettled.1, &tree.values],
                upcoming,
            );
            leaves.add_sums_after_first(residuals, labels, 0);

            let Some(Proposal { old_leaves: old, new_leaves: new, .. }) = proposal else {
                continue;
            };
            let draft_labels = &mut self.draft_labels[rows.clone()];
            kernels::merge(
                draft_labels,
                labels,
                first,
                old.end - 1,
                new.end.wrapping_sub(old.end) as i8,
            );
            for (step, fork) in self.draft_steps.iter().zip(forks) {
                draft.rows[usize::from(fork.to - first)] +=
                    step.apply(draft_labels, &self.grid.binned, rows.clone());
            }
            draft.add_sums_after_first(residuals, draft_labels, first);
        }

        leaves.complete_sums(self.residual_sum);
        if let Some(proposal) = proposal {
            let old = widen(&proposal.old_leaves);
            draft.complete_sums(leaves.sums[old.clone()].iter().sum());
            // So far each leaf has the rows that were moved to it, though some went further.
            draft.rows[0] = leaves.rows[old].iter().sum();
            for fork in forks {
                draft.rows[usize::from(fork.from - first)] -=
                    draft.rows[usize::from(fork.to - first)];
            }
        }
    }

    fn accepts(&mut self, proposal: &Proposal) -> bool {
        let draft = &self.draft_leaves;
        if draft.rows.contains(&0) {
            return false;
        }
        let new = self.log_likelihood(draft, 0..draft.rows.len());
        let old = self.log_likelihood(&self.leaves, widen(&proposal.old_leaves));
        proposal.log_ratio + new - old > -self.rng.sample::<f64, _>(Exp1)
    }

    /// The prior of a leaf's value weighs as much as this many rows.
    fn prior_rows(&self) -> f64 {
        self.noise_variance / self.target.leaf_variance
    }

    /// The marginal likelihood of some leaves, but for a factor that no division of them changes.
    fn log_likelihood(&self, leaves: &Leaves, range: Range<usize>) -> f64 {
        let prior_rows = self.prior_rows();
        let of_leaf = |leaf: usize| {
            let weight = f64::from(leaves.rows[leaf]) + prior_rows;
            (prior_rows / weight).ln()
                + (leaves.sums[leaf] as f64).powi(2) / (weight * self.noise_variance)
        };
        0.5 * range.map(of_leaf).sum::<f64>()
    }

    fn adopt(&mut self, index: usize, proposal: &Proposal) {
        let (tree, old) = (&mut self.trees[index], widen(&proposal.old_leaves));
        self.leaves.rows.splice(old.clone(), self.draft_leaves.rows.iter().copied());
        self.leaves.sums.splice(old, self.draft_leaves.sums.iter().copied());
        tree.leaf_rows.clone_from(&self.leaves.rows);
        swap(&mut tree.forks, &mut self.proposer.draft);
        swap(&mut tree.labels, &mut self.draft_labels);
        tree.is_recorded = false;
    }

    fn draw_values(&mut self, index: usize) {
        let prior_rows = self.prior_rows();
        let draw = |(&rows, &sum): (&u32, &i64)| {
            let shrinkage = 1.0 / (f64::from(rows) + prior_rows);
            let deviation = (self.noise_variance * shrinkage).sqrt();
            let value =
                sum as f64 * shrinkage + deviation * self.rng.sample::<f64, _>(StandardNormal);
            (value + 0.5f64.copysign(value)) as i32
        };
        let values = &mut self.trees[index].values;
        values.clear();
        values.extend(self.leaves.rows.iter().zip(&self.leaves.sums).map(draw));
        self.unsettled.0 = index;
        self.unsettled.1.clear();
        self.unsettled.1.extend(values.iter().map(|value| value.wrapping_neg()));
    }
}

impl CurrentTree {
    fn fitted_sum(&self) -> i64 {
        let leaves = self.leaf_rows.iter().zip(&self.values);
        leaves.map(|(&rows, &value)| i64::from(rows) * i64::from(value)).sum()
    }

    fn record(&mut self, history: &mut History, grid: &Grid) {
        if !self.is_recorded {
            let step = |fork: &Fork| {
                fork.relabel_for_new_rows(grid.occupied[fork.column as usize], &self.leaf_rows)
            };
            history.push_shape(self.forks.iter().map(step), &self.leaf_rows);
            self.is_recorded = true;
        }
        history.push_draw(&self.values);
    }
}

impl Leaves {
    fn reset(&mut self, leaves: usize) {
        self.rows.clear();
        self.rows.resize(leaves, 0);
        self.sums.clear();
        self.sums.resize(leaves, 0);
    }

    /// Adds a block of rows to every leaf but the first, whose label is `first`.
    #[inline]
    fn add_sums_after_first(&mut self, residuals: &[i32], labels: &[u8], first: u8) {
        for (sum, label) in self.sums.iter_mut().zip(first..).skip(1) {
            *sum += kernels::sum(residuals, labels, label);
        }
    }

    /// The first leaf has whatever the others lack of `total`.
    fn complete_sums(&mut self, total: i64) {
        self.sums[0] = total - self.sums[1..].iter().sum::<i64>();
    }
}

fn widen(leaves: &Range<u8>) -> Range<usize> {
    leaves.start.into()..leaves.end.into()
}

/// `values`, and then `filler` up to `length`. Aligned, so that no vector straddles two cache lines.
fn padded<T: Copy>(values: &[T], filler: T, length: usize) -> AVec<T> {
    AVec::from_iter(
        CACHELINE_ALIGN,
        values.iter().copied().chain(std::iter::repeat(filler)).take(length),
    )
}
