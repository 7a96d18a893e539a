//! The fitted model: the draws of every chain, and their form as shared trees.

use std::borrow::Cow;

use once_cell::race::OnceBox;

use ndarray::Array2;

use super::Coding;
use super::history::History;
use super::mean::Merged;
use super::relabel::to_tree;
use crate::data::{ResponseKind, Signature};
use crate::support::error::{Result, require};
use crate::tree::{ScaledTree, Tree, TreeSum};

pub struct Posterior {
    pub signature: Signature,
    pub codings: Vec<Coding>,
    pub scale: Scale,
    pub chains: Vec<ChainDraws>,
    merged: OnceBox<Merged>,
}

/// A sum of trees stands for `offset + unit × sum`.
#[derive(Clone, Copy)]
pub struct Scale {
    pub offset: f64,
    pub unit: f64,
}

impl Scale {
    #[inline]
    pub fn value(&self, units: f64) -> f64 {
        self.offset + self.unit * units
    }
}

/// What a chain keeps.
pub struct ChainDraws {
    pub trees: Vec<History>,
    /// σ, or the probit's log-likelihood, at each draw.
    pub trace: Vec<f64>,
    pub move_counts: MoveCounts,
}

/// Chains × draws.
pub fn traces(chains: &[ChainDraws]) -> Array2<f64> {
    let shape = (chains.len(), chains[0].trace.len());
    Array2::from_shape_fn(shape, |(chain, draw)| chains[chain].trace[draw])
}

/// Counts for grow, prune, change and nudge moves, after the burn-in.
#[derive(Default)]
pub struct MoveCounts {
    pub proposed: [u64; 4],
    pub accepted: [u64; 4],
}

/// Consecutive draws in which one tree keeps its shape.
pub struct Spell {
    /// The shape, with the leaf values of the first draw.
    pub tree: Tree,
    /// Counted through the chains, one after the other.
    pub first_draw: usize,
    /// Draws × nodes, with zero at the inner nodes.
    pub values: Array2<f64>,
}

impl Posterior {
    pub fn new(
        signature: Signature,
        codings: Vec<Coding>,
        scale: Scale,
        chains: Vec<ChainDraws>,
    ) -> Self {
        Posterior { signature, codings, scale, chains, merged: OnceBox::new() }
    }

    pub fn is_probit(&self) -> bool {
        self.signature.response.has_classes()
    }

    pub fn trees(&self) -> usize {
        self.chains[0].trees.len()
    }

    /// The draws of all chains together.
    pub fn draws(&self) -> usize {
        self.chains.len() * self.chains[0].trace.len()
    }

    /// Chains × draws of σ, or of the probit's log-likelihood.
    pub fn trace(&self) -> Array2<f64> {
        traces(&self.chains)
    }

    /// The fraction of one kind of proposal that was accepted; NaN if none was made.
    pub fn acceptance(&self, kind: usize) -> f64 {
        let counts = self.chains.iter().map(|chain| &chain.move_counts);
        let accepted: f64 =
            counts.clone().map(|move_counts| move_counts.accepted[kind] as f64).sum();
        accepted / counts.map(|move_counts| move_counts.proposed[kind] as f64).sum::<f64>()
    }

    /// The mean number of splits on each predictor in a draw.
    pub fn splits(&self) -> Vec<f64> {
        let mut counts = vec![0; self.signature.kinds.len()];
        for run in self.histories().flat_map(History::runs) {
            for step in run.steps {
                counts[self.codings[step.column as usize].predictor as usize] += run.draws().len();
            }
        }
        counts.into_iter().map(|count| count as f64 / self.draws() as f64).collect()
    }

    /// Every draw of one of the trees.
    pub fn spells(&self, tree: usize) -> Vec<Spell> {
        let mut next_draw = 0;
        let runs = self.chains.iter().flat_map(|chain| chain.trees[tree].runs());
        runs.map(|run| {
            let scaled = |&value: &i32| self.scale.unit * f64::from(value);
            let first: Vec<f64> = run.draws().take(1).flatten().map(scaled).collect();
            let (tree, leaves) = to_tree(run.steps, &self.codings, run.leaf_rows, &first);
            let mut values = Array2::zeros((run.draws().len(), tree.nodes.len()));
            for (mut row, draw) in values.outer_iter_mut().zip(run.draws()) {
                leaves.iter().zip(draw).for_each(|(&node, value)| row[node] = scaled(value));
            }
            let first_draw = next_draw;
            next_draw += run.draws().len();
            Spell { tree, first_draw, values }
        })
        .collect()
    }

    fn histories(&self) -> impl Iterator<Item = &History> {
        self.chains.iter().flat_map(|chain| &chain.trees)
    }

    pub fn merged(&self) -> &Merged {
        self.merged.get_or_init(|| Box::new(Merged::new(self.histories())))
    }

    pub fn validate(&self) -> Result<()> {
        let Posterior { signature, codings, scale, chains, .. } = self;
        require(
            matches!(signature.response, ResponseKind::Numeric | ResponseKind::Classes(2)),
            "BART needs a number or two classes",
        )?;
        let fits = codings.iter().all(|coding| coding.fits(&signature.kinds));
        require(fits, "the bins do not fit the columns")?;
        let is_moderate = |number: &f64| number.abs() < 1e150;
        require(
            [scale.offset, scale.unit].iter().all(is_moderate) && scale.unit >= 0.0,
            "the scale is not valid",
        )?;
        require(!chains.is_empty() && self.trees() > 0 && self.draws() > 0, "there are no draws")?;
        let draws = chains[0].trace.len();
        for ChainDraws { trees, trace, move_counts } in chains {
            require(
                trees.len() == self.trees() && trace.len() == draws,
                "the chains differ in size",
            )?;
            let is_traced =
                |figure: &f64| is_moderate(figure) && (self.is_probit() || *figure >= scale.unit);
            require(trace.iter().all(is_traced), "the trace is not valid")?;
            let counts_fit = move_counts
                .accepted
                .iter()
                .zip(move_counts.proposed)
                .all(|(&part, all)| part <= all);
            require(counts_fit, "more moves were accepted than proposed")?;
        }
        self.histories().try_for_each(|history| history.validate(codings, draws))
    }
}

/// The posterior mean, on the latent scale for a probit model.
impl TreeSum for Posterior {
    fn base(&self) -> Vec<f64> {
        vec![self.scale.offset]
    }

    fn terms(&self) -> usize {
        self.merged().trees()
    }

    fn term(&self, index: usize) -> ScaledTree<'_> {
        let (steps, leaf_rows, totals) = self.merged().tree(index);
        let values: Vec<f64> =
            totals.iter().map(|&total| self.scale.unit * f64::from(total)).collect();
        let (tree, _) = to_tree(steps, &self.codings, leaf_rows, &values);
        ScaledTree { tree: Cow::Owned(tree), scale: 1.0 / self.draws() as f64, output: Some(0) }
    }
}
