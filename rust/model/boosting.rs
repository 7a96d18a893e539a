//! A fitted booster: its trees, and its answers.

use std::borrow::Cow;

use once_cell::race::OnceBox;

use super::link::by_row;
use super::{ExecutionMode, Link, Model, Output, StagedModel};
use crate::data::{Signature, Table};
use crate::predict::shallow::Shallow;
use crate::simd::leaves::BLOCK_ROWS;
use crate::simd::vectorised;
use crate::support::error::{Result, require};
use crate::support::job::Job;
use crate::tree::{ScaledTree, Tree, TreeSum};

/// All that decides an answer.
#[derive(Clone, Debug, PartialEq)]
pub struct Ensemble {
    pub link: Link,
    /// The starting score of each output.
    pub base: Vec<f64>,
    /// Round by round, one for each output. Their values are already shrunk.
    pub trees: Vec<Tree>,
}

/// The mean loss after each round, also after those that early stopping discarded.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Curves {
    pub train: Vec<f64>,
    /// Empty if no rows were held out.
    pub validation: Vec<f64>,
    pub best_rounds: usize,
}

pub struct Booster {
    pub ensemble: Ensemble,
    /// `None` for a model that was trained elsewhere.
    pub curves: Option<Curves>,
    pub signature: Signature,
    compiled: OnceBox<Shallow>,
}

impl Booster {
    pub fn new(ensemble: Ensemble, curves: Option<Curves>, signature: Signature) -> Self {
        Booster { ensemble, curves, signature, compiled: OnceBox::new() }
    }

    pub fn outputs(&self) -> usize {
        self.ensemble.base.len()
    }

    pub fn rounds(&self) -> usize {
        self.ensemble.trees.len() / self.outputs()
    }

    pub fn validate(&self) -> Result<()> {
        let Ensemble { link, base, trees } = &self.ensemble;
        let fits = link.outputs(self.signature.response) == Some(base.len());
        require(fits, "the link does not fit the response")?;
        require(base.iter().all(|base| base.is_finite()), "the starting scores are not valid")?;
        let is_whole = !trees.is_empty() && trees.len().is_multiple_of(base.len());
        require(is_whole, "a round lacks a tree")?;
        if let Some(Curves { train, validation, best_rounds }) = &self.curves {
            let fit = (1..=self.rounds()).contains(best_rounds)
                && self.rounds() <= train.len()
                && (validation.is_empty() || *best_rounds <= validation.len());
            require(fit, "the curves do not fit the trees")?;
        }
        let of_member = self.signature.of_score();
        for tree in trees {
            tree.validate(&of_member)?;
            require(tree.splits().all(Shallow::accepts), "a split is not one that boosting makes")?;
        }
        Ok(())
    }

    fn compiled(&self) -> &Shallow {
        self.compiled.get_or_init(|| {
            Box::new(Shallow::new(&self.ensemble.trees, self.outputs(), &self.signature.kinds))
        })
    }

    /// Writes each row's output by the first `rounds` rounds.
    pub fn predict_first(
        &self,
        table: &Table,
        rounds: usize,
        output: Output,
        out: &mut [f64],
        job: &Job,
    ) -> Result<()> {
        let finish = |sums: &mut [[f64; BLOCK_ROWS]], cells: &mut [f64]| {
            vectorised(
                #[inline(always)]
                || self.finish(sums, output, cells),
            )
        };
        self.compiled().predict(table, 0..rounds, out, self.width(output), job, finish)
    }

    /// From the sum of each output's trees. The base comes last, so that a large one does not
    /// round each tree's value.
    #[inline(always)]
    fn finish<const ROWS: usize>(&self, sums: &mut [[f64; ROWS]], output: Output, out: &mut [f64]) {
        for (sums, base) in sums.iter_mut().zip(&self.ensemble.base) {
            sums.iter_mut().for_each(|sum| *sum += base);
        }
        match output {
            Output::Answer => self.ensemble.link.answer_block(sums, out),
            Output::Proba => self.ensemble.link.invert_block(sums, out),
            Output::Scores => by_row(sums, out),
        }
    }
}

impl TreeSum for Booster {
    fn base(&self) -> Vec<f64> {
        self.ensemble.base.clone()
    }

    fn terms(&self) -> usize {
        self.ensemble.trees.len()
    }

    fn term(&self, index: usize) -> ScaledTree<'_> {
        let tree = Cow::Borrowed(&self.ensemble.trees[index]);
        ScaledTree { tree, scale: 1.0, output: Some(index % self.outputs()) }
    }
}

impl Model for Booster {
    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn link(&self) -> Link {
        self.ensemble.link
    }

    fn predict(&self, table: &Table, output: Output, out: &mut [f64], job: &Job) -> Result<()> {
        self.predict_first(table, self.rounds(), output, out, job)
    }

    fn predict_one(&self, row: &[f64], output: Output, out: &mut [f64]) {
        self.finish(&mut self.compiled().sums_of_one(row), output, out);
    }

    fn as_staged(&self) -> Option<&dyn StagedModel> {
        Some(self)
    }

    fn columns_read(&self) -> Option<&[usize]> {
        Some(&self.compiled().columns)
    }

    fn execution_mode(&self, rows: usize) -> ExecutionMode {
        // A short block costs about as much as this many single rows.
        const MAX_SINGLE_ROWS: usize = 7;
        // Some milliseconds, for which Ctrl-C can wait.
        const MAX_BRIEF_TREES: usize = 20_000;
        match rows {
            _ if self.terms() > MAX_BRIEF_TREES => ExecutionMode::Pool,
            ..=MAX_SINGLE_ROWS => ExecutionMode::RowByRow,
            _ if rows <= 2 * BLOCK_ROWS => ExecutionMode::Brief,
            _ => ExecutionMode::Pool,
        }
    }
}

impl StagedModel for Booster {
    fn stage_shape(&self) -> (usize, usize) {
        (self.rounds(), self.outputs())
    }

    fn add_stage(
        &self,
        table: &Table,
        stage: usize,
        sums: &mut [f64],
        output: Output,
        out: &mut [f64],
        job: &Job,
    ) -> Result<()> {
        let add = |new: &mut [[f64; BLOCK_ROWS]], sums: &mut [f64]| {
            for (row, sums) in sums.chunks_exact_mut(new.len()).enumerate() {
                sums.iter_mut().zip(&*new).for_each(|(sum, values)| *sum += values[row]);
            }
        };
        self.compiled().predict(table, stage..stage + 1, sums, self.outputs(), job, add)?;
        let mut scores = vec![0.0; self.outputs()];
        let cells = out.chunks_exact_mut(self.width(output));
        for (sums, cells) in sums.chunks_exact(self.outputs()).zip(cells) {
            scores.copy_from_slice(sums);
            self.finish(scores.as_chunks_mut::<1>().0, output, cells);
        }
        Ok(())
    }
}
