//! Bayesian additive regression trees (Chipman, George and McCulloch 2010).
//!
//! Predictors are byte bins ([`grid`]). A [`chain`] updates one tree at a time by a move
//! ([`moves`], which may be [`informed`]) under the tree [`prior`], draws the values of its
//! [`leaves`], and keeps each tree's history. The chains make a [`Posterior`].
//!
//! Residuals and leaf values are whole multiples of a small unit. Their sums are therefore exact:
//! residuals never drift, and no result depends on vector width or threads.

mod chain;
mod grid;
mod informed;
mod leaves;
mod moves;
mod prior;
mod target;
mod tree;

use ndarray::Array2;
use rayon::prelude::*;

use crate::data::Training;
use crate::model::bart::{ChainDraws, Posterior, traces};
use crate::support::error::Result;
use crate::support::job::Job;
use crate::support::random::stream;
use chain::Chain;
use grid::Grid;
use prior::TreePrior;
use target::Target;

#[derive(Clone, serde::Deserialize)]
pub struct Settings {
    pub n_trees: usize,
    pub n_draws: usize,
    pub n_chains: usize,
    /// Whether cuts are proposed by how well they fit, as large sets of levels always are.
    pub informed: bool,
    pub max_bins: usize,
    /// A node at depth `d` splits with probability `base × (1 + d)^-power`.
    pub base: f64,
    pub power: f64,
    /// The prior standard deviations of the sum of trees that reach the ends of the response.
    pub k: f64,
    pub sigma_df: f64,
    pub seed: u64,
}

#[derive(Clone, Copy)]
pub struct Schedule {
    pub burn_in: usize,
    pub thin: usize,
}

/// Takes a numeric response, or two classes that both occur. The prior of σ² is
/// `sigma_df × sigma_scale² / χ²`, with the scale in ranges of the response.
///
/// While `lengthen` answers the chains × draws of the trace with another schedule, the draws are
/// dropped and the chains follow that one. The result is what the last schedule gives alone.
pub fn fit(
    training: &Training,
    settings: &Settings,
    sigma_scale: f64,
    mut schedule: Schedule,
    mut lengthen: impl FnMut(Array2<f64>) -> Option<Schedule>,
    job: &Job,
) -> Result<Posterior> {
    let grid = Grid::new(training, settings.max_bins, job)?;
    let target = Target::new(training.response, settings, sigma_scale);
    let prior = TreePrior::new(&grid, settings, target.scale.unit > 0.0);
    let mut chains: Vec<Option<Chain>> = (0..settings.n_chains).map(|_| None).collect();
    let draws = loop {
        let run = |(index, slot): (usize, &mut Option<_>)| {
            let start =
                || Chain::new(&prior, &target, settings, stream(settings.seed, index as u64));
            let can_go_on = |chain: &Chain| chain.iterations <= schedule.burn_in;
            let chain = slot.take().filter(can_go_on).unwrap_or_else(start);
            slot.insert(chain).run(schedule, settings.n_draws, job)
        };
        let draws: Vec<ChainDraws> =
            chains.par_iter_mut().enumerate().with_max_len(1).map(run).collect::<Result<_>>()?;
        match lengthen(traces(&draws)) {
            Some(longer) => schedule = longer,
            None => break draws,
        }
    };
    Ok(Posterior::new(training.signature(), grid.codings, target.scale, draws))
}
