//! Bayesian additive regression trees (Chipman, George and McCulloch 2010).
//!
//! Predictors are byte bins ([`grid`]). A [`chain`] updates one tree at a time by a move
//! ([`moves`]) under the tree [`prior`], and keeps each tree's history. The chains make a
//! [`Posterior`].
//!
//! Residuals and leaf values are whole multiples of a small unit. Their sums are therefore exact:
//! residuals never drift, and no result depends on vector width or threads.

mod chain;
mod grid;
mod moves;
mod prior;
mod target;

use rayon::prelude::*;

use crate::data::Training;
use crate::error::Result;
use crate::job::Job;
use crate::model::bart::Posterior;
use crate::random::stream;
use chain::Chain;
use grid::Grid;
use prior::TreePrior;
use target::Target;

#[derive(Clone, serde::Deserialize)]
pub struct Settings {
    pub n_trees: usize,
    pub n_draws: usize,
    pub burn_in: usize,
    pub thin: usize,
    pub n_chains: usize,
    pub max_bins: usize,
    /// A node at depth `d` splits with probability `base × (1 + d)^-power`.
    pub base: f64,
    pub power: f64,
    /// The prior standard deviations of the sum of trees that reach the ends of the response.
    pub k: f64,
    pub sigma_df: f64,
    pub seed: u64,
}

/// Takes a numeric response, or two classes that both occur. The prior of σ² is
/// `sigma_df × sigma_scale² / χ²`, with the scale in ranges of the response.
pub fn fit(
    training: &Training,
    settings: &Settings,
    sigma_scale: f64,
    job: &Job,
) -> Result<Posterior> {
    let grid = Grid::new(training, settings.max_bins, job)?;
    let target = Target::new(training.response, settings, sigma_scale);
    let prior = TreePrior::new(&grid, settings, target.scale.unit > 0.0);
    let sample = |index: usize| {
        Chain::new(&prior, &target, settings.n_trees, stream(settings.seed, index as u64))
            .run(settings, job)
    };
    let chains = (0..settings.n_chains)
        .into_par_iter()
        .with_max_len(1)
        .map(sample)
        .collect::<Result<_>>()?;
    Ok(Posterior::new(training.signature(), grid.codings, target.scale, chains))
}
