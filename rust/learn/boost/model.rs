//! A fitted booster: its trees, its curves, and its answers.

use std::borrow::Cow;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::loss::Loss;
use crate::data::{Signature, Table};
use crate::error::{Result, require};
use crate::job::Job;
use crate::predict::shallow::Shallow;
use crate::predict::{Predictor, first_largest};
use crate::tree::{Term, Tree, TreeSum};

/// All that is saved.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Ensemble {
    pub loss: Loss,
    /// The starting score of each output.
    pub base: Vec<f64>,
    /// Round by round, one for each output. Their values are already shrunk.
    pub trees: Vec<Tree>,
    /// The mean loss after each round, also after those that early stopping discarded.
    pub train_curve: Vec<f64>,
    /// Empty without validation rows.
    pub validation_curve: Vec<f64>,
    pub best_rounds: usize,
}

impl Ensemble {
    pub fn new(loss: Loss, base: Vec<f64>) -> Self {
        let (train_curve, validation_curve) = Default::default();
        Ensemble { loss, base, trees: Vec::new(), train_curve, validation_curve, best_rounds: 0 }
    }

    pub fn record_validation(&mut self, loss: f64) {
        self.validation_curve.push(loss);
        if self.best_rounds == 0 || loss < self.validation_curve[self.best_rounds - 1] {
            self.best_rounds = self.validation_curve.len();
        }
    }

    pub fn rounds(&self) -> usize {
        self.trees.len() / self.base.len()
    }

    pub fn validate(&self, signature: &Signature) -> Result<()> {
        let outputs = self.loss.outputs(signature.classes);
        require(self.loss.fits(signature.classes), "the loss does not fit the response")?;
        let has_base = self.base.len() == outputs && self.base.iter().all(|base| base.is_finite());
        require(has_base, "the starting scores are not valid")?;
        require(self.trees.len().is_multiple_of(outputs), "a round lacks a tree")?;
        let curves_fit = (1..=self.rounds()).contains(&self.best_rounds)
            && self.rounds() <= self.train_curve.len()
            && [0, self.train_curve.len()].contains(&self.validation_curve.len());
        require(curves_fit, "the curves do not fit the trees")?;
        let of_member = Signature { kinds: signature.kinds.clone(), classes: 0 };
        for tree in &self.trees {
            tree.validate(&of_member)?;
            let mut splits = tree.nodes.iter().filter_map(|node| node.split.as_ref());
            require(splits.all(Shallow::accepts), "a split is not one that boosting makes")?;
        }
        Ok(())
    }
}

pub struct Booster {
    pub ensemble: Ensemble,
    pub signature: Signature,
    compiled: OnceLock<Shallow>,
}

impl Booster {
    pub fn new(ensemble: Ensemble, signature: Signature) -> Self {
        Booster { ensemble, signature, compiled: OnceLock::new() }
    }

    pub fn outputs(&self) -> usize {
        self.ensemble.base.len()
    }

    fn compiled(&self) -> &Shallow {
        self.compiled.get_or_init(|| {
            Shallow::new(&self.ensemble.trees, self.outputs(), &self.signature.kinds)
        })
    }

    /// Adds one round to `sums`, which holds each row's outputs side by side, and writes what
    /// [`predict_first`](Self::predict_first) would then write.
    pub fn add_round(
        &self,
        table: &Table,
        round: usize,
        sums: &mut [f64],
        out: &mut [f64],
        as_proba: bool,
        job: &Job,
    ) -> Result<()> {
        self.compiled().predict(
            table,
            round..round + 1,
            sums,
            self.outputs(),
            job,
            |new, sums| {
                sums.iter_mut().zip(new).for_each(|(sum, value)| *sum += *value);
            },
        )?;
        let mut scores = vec![0.0; self.outputs()];
        let cells = out.chunks_exact_mut(if as_proba { self.signature.classes } else { 1 });
        for (sums, cells) in sums.chunks_exact(self.outputs()).zip(cells) {
            scores.copy_from_slice(sums);
            if as_proba {
                self.shares(&mut scores, cells)
            } else {
                cells[0] = self.answer(&mut scores)
            }
        }
        Ok(())
    }

    /// Writes each row's answer, or else its class probabilities, by the first `rounds` rounds.
    pub fn predict_first(
        &self,
        table: &Table,
        rounds: usize,
        out: &mut [f64],
        as_proba: bool,
        job: &Job,
    ) -> Result<()> {
        let (compiled, width) = (self.compiled(), self.signature.classes.max(1));
        if as_proba {
            compiled.predict(table, 0..rounds, out, width, job, |sums, out| self.shares(sums, out))
        } else {
            compiled.predict(table, 0..rounds, out, 1, job, |sums, out| out[0] = self.answer(sums))
        }
    }

    /// The number or the class index, given the sum of each output's trees.
    #[inline]
    fn answer(&self, sums: &mut [f64]) -> f64 {
        let scores = self.scores(sums);
        match self.ensemble.loss {
            Loss::Poisson => libm::exp(scores[0]),
            Loss::Logistic => f64::from(scores[0] > 0.0),
            Loss::Multinomial => first_largest(scores) as f64,
            _ => scores[0],
        }
    }

    #[inline]
    fn shares(&self, sums: &mut [f64], shares: &mut [f64]) {
        let scores = self.scores(sums);
        // A logistic score is the second class's, against zero for the first.
        let (reference, scored) = shares.split_at_mut(shares.len() - scores.len());
        reference.fill(0.0);
        scored.copy_from_slice(scores);
        let top = shares[first_largest(shares)];
        shares.iter_mut().for_each(|share| *share = super::math::exp(*share - top));
        let total: f64 = shares.iter().sum();
        shares.iter_mut().for_each(|share| *share /= total);
    }

    /// The base comes last, so that a large one does not round each tree's value.
    #[inline]
    fn scores<'a>(&self, sums: &'a mut [f64]) -> &'a [f64] {
        sums.iter_mut().zip(&self.ensemble.base).for_each(|(sum, base)| *sum += base);
        sums
    }
}

impl TreeSum for Booster {
    fn base(&self) -> Vec<f64> {
        self.ensemble.base.clone()
    }

    fn terms(&self) -> usize {
        self.ensemble.trees.len()
    }

    fn term(&self, index: usize) -> Term<'_> {
        let tree = Cow::Borrowed(&self.ensemble.trees[index]);
        Term { tree, scale: 1.0, output: Some(index % self.outputs()) }
    }
}

impl Predictor for Booster {
    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn predict(&self, table: &Table, out: &mut [f64], job: &Job) -> Result<()> {
        self.predict_first(table, self.ensemble.rounds(), out, false, job)
    }

    fn predict_proba(&self, table: &Table, out: &mut [f64], job: &Job) -> Result<()> {
        self.predict_first(table, self.ensemble.rounds(), out, true, job)
    }

    fn predict_one(&self, row: &[f64]) -> f64 {
        self.answer(&mut self.compiled().sums_of_one(&self.ensemble.trees, row))
    }

    fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok(postcard::to_stdvec(&self.ensemble)?)
    }
}
