//! The held-out cost of every size on a pruning path.

use rayon::prelude::*;

use super::{Learner, WholeTable};
use crate::data::{CodedRows, Column, Kind, Reading, Training};
use crate::support::error::Result;
use crate::support::job::Job;
use crate::tree::{Cost, PrunePath, Tree};

pub struct Estimate {
    /// The mean cost per unit of weight.
    pub error: f64,
    pub standard_error: f64,
}

/// With weight w and cost c: the sums of w c, w² c and w² c².
type CostMoments = [f64; 3];

pub struct CrossValidation<'a> {
    pub learner: &'a dyn Learner,
    pub training: &'a Training<'a>,
    pub cost: &'a Cost,
    /// Each row's fold, from zero, with none empty and at least two.
    pub folds: &'a [u32],
    /// Rising. Each fold's tree is pruned at each, as a share of [`WholeTable::cp_unit`].
    pub cps: &'a [f64],
}

impl CrossValidation<'_> {
    pub fn run(&self, job: &Job) -> Result<Vec<Estimate>> {
        let coded = CodedRows::new(&self.training.table, Reading::EveryColumn, job)?;
        let factors = self.learner.class_factors(self.training, coded.rows());
        let weight = |row: usize| {
            let class = self.training.response.value(row) as usize;
            self.training.weight(row) * factors.as_ref().map_or(1.0, |factors| factors[class])
        };
        // A factor counts as having gaps, since a level that a node never saw is one.
        let rows = self.training.table.rows;
        let is_complete =
            |column: &Column| column.kind() == Kind::Numeric && column.count_missing(rows) == 0;
        let complete: Vec<bool> = self.training.table.columns.iter().map(is_complete).collect();
        let root = self.learner.pricing_root(self.training, coded.rows());
        let whole = WholeTable { complete: &complete, root: root.as_ref() };
        let score_fold = |&fold: &u32| {
            let mut others = coded.subset(|row| self.folds[row] != fold);
            let tree = self.learner.grow(self.training, &mut others, whole, job)?;
            let held_out = (0..self.folds.len()).filter(|&row| self.folds[row] == fold);
            Ok(self.score(&tree, whole, held_out.map(|row| (row, weight(row)))))
        };
        let folds: Vec<u32> = (0..=self.folds.iter().copied().max().unwrap_or(0)).collect();
        let mut totals = vec![CostMoments::default(); self.cps.len()];
        // A batch at a time, as each fold in flight holds a copy of the lists.
        for batch in folds.chunks(rayon::current_num_threads()) {
            for sums in batch.par_iter().map(score_fold).collect::<Result<Vec<_>>>()? {
                totals.iter_mut().zip(sums).for_each(|(total, sums)| add(total, sums, 1.0));
            }
        }

        let weights = (0..self.folds.len()).map(weight);
        let (total_weight, squares) =
            weights.fold((0.0, 0.0), |(sum, sq), w| (sum + w, sq + w * w));
        let estimate = |[costs, cross, square_costs]: CostMoments| {
            let error = f64::max(costs / total_weight, 0.0);
            let spread = square_costs - 2.0 * error * cross + error * error * squares;
            Estimate { error, standard_error: spread.max(0.0).sqrt() / total_weight }
        };
        Ok(totals.into_iter().map(estimate).collect())
    }

    /// Each node on a row's way answers for a range of `cps`, so one walk scores them all.
    fn score(
        &self,
        tree: &Tree,
        whole: WholeTable,
        rows: impl Iterator<Item = (usize, f64)>,
    ) -> Vec<CostMoments> {
        let path = PrunePath::new(tree, self.cost);
        let unit = whole.cp_unit(self.cost, &tree.nodes[0]);
        // An infinite cp must give the root even where that costs nothing.
        let alpha = |&cp: &f64| if cp.is_finite() { cp * unit } else { cp };
        // A cp of zero stands for the tree as grown, with its splits that save nothing.
        let subtree = |cp: &f64| if *cp == 0.0 { 0 } else { path.best_at(alpha(cp)) };
        let subtrees: Vec<usize> = self.cps.iter().map(subtree).collect();
        let first_cp = |&collapse: &usize| subtrees.partition_point(|&subtree| subtree < collapse);
        let leaf_from: Vec<usize> = path.collapses_at.iter().map(first_cp).collect();

        let mut changes = vec![CostMoments::default(); self.cps.len() + 1];
        for (row, weight) in rows {
            let (mut next, mut end) = (Some(0), self.cps.len());
            while let Some(node) = next.filter(|_| end > 0) {
                next = tree.step(node, self.training.table.row(row));
                let start = if next.is_some() { leaf_from[node] } else { 0 };
                if start < end {
                    let response = self.training.response;
                    let (truth, exposure) = (response.value(row), response.exposure(row));
                    let cost = weight * self.cost.of_row(&tree.nodes[node], truth, exposure);
                    let sums = [cost, weight * cost, cost * cost];
                    add(&mut changes[start], sums, 1.0);
                    add(&mut changes[end], sums, -1.0);
                    end = start;
                }
            }
        }
        let running = |total: &mut CostMoments, &change: &CostMoments| {
            add(total, change, 1.0);
            Some(*total)
        };
        changes[..self.cps.len()].iter().scan(CostMoments::default(), running).collect()
    }
}

fn add(total: &mut CostMoments, sums: CostMoments, sign: f64) {
    total.iter_mut().zip(sums).for_each(|(total, sum)| *total += sign * sum);
}
