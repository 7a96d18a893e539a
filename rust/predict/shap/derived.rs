//! Hands the Shapley value of each derived column on to the columns that it is made of.
//!
//! Fixed shares would give `a` and `b` nothing where they cancel in `a - b`. So an input first gets
//! its own effect: how much the derived column's main effect changes as that input alone goes from
//! its typical value to the row's, averaged over the others being typical and being the row's. That
//! is the Shapley value for two inputs, and for any number if the main effect is linear. Only what
//! those effects leave of the derived column's value goes by fixed shares, so the sum is kept.

use ndarray::{ArrayViewMut2, ArrayViewMut3, Axis};
use rayon::prelude::*;

use crate::data::{Derivation, Derived, Table};
use crate::support::error::Result;
use crate::support::job::Job;
use crate::tree::{Missing, ScaledTree, Test, TreeSum};

/// What an output is expected to be, up to a constant, when one column alone steers the row.
#[derive(Clone, Default)]
struct MainEffect {
    /// Rising thresholds, each with the change at it, and after `accumulate` with the value from it on.
    steps: Vec<(f64, f64)>,
    if_missing: f64,
}

impl MainEffect {
    fn add(&mut self, term: &ScaledTree, column: u32) {
        let nodes = &term.tree.nodes;
        // Each node, with the values and the share of weight that reach it, and whether gaps do.
        let mut pending = vec![(0, f64::NEG_INFINITY, f64::INFINITY, term.scale, true)];
        while let Some((index, low, high, share, has_gaps)) = pending.pop() {
            let (node, left) = (&nodes[index], nodes[index].first_child as usize);
            match &node.split {
                None => {
                    let value = share * node.value;
                    if low < high {
                        self.steps.extend([(low, value), (high, -value)]);
                    }
                    self.if_missing += if has_gaps { value } else { 0.0 };
                }
                Some(split) if split.column == column => {
                    let cut = match split.test {
                        Test::Below { threshold, .. } => threshold,
                        _ => f64::INFINITY,
                    };
                    let goes_left = split.missing == Missing::Left;
                    pending.push((left, low, high.min(cut), share, has_gaps && goes_left));
                    pending.push((left + 1, low.max(cut), high, share, has_gaps && !goes_left));
                }
                Some(_) if node.weight > 0.0 => pending.extend(node.children().map(|child| {
                    let fraction = (nodes[child].weight / node.weight).min(1.0);
                    (child, low, high, share * fraction, has_gaps)
                })),
                Some(_) => {}
            }
        }
    }

    fn accumulate(&mut self) {
        self.steps.sort_by(|a, b| a.0.total_cmp(&b.0));
        self.steps.dedup_by(|later, earlier| {
            earlier.1 += if later.0 == earlier.0 { later.1 } else { 0.0 };
            later.0 == earlier.0
        });
        (1..self.steps.len()).for_each(|step| self.steps[step].1 += self.steps[step - 1].1);
    }

    fn at(&self, value: f64) -> f64 {
        if value.is_nan() {
            return self.if_missing;
        }
        let reached = self.steps.partition_point(|step| step.0 <= value);
        reached.checked_sub(1).map_or(0.0, |last| self.steps[last].1)
    }
}

/// Adds the `values` (rows × columns × outputs) of the derived columns to those of their inputs.
/// `given` is the user's table.
pub fn credit_inputs(
    model: &dyn TreeSum,
    derivation: &Derivation,
    given: &Table,
    mut values: ArrayViewMut3<f64>,
    job: &Job,
) -> Result<()> {
    let (n_given, derived) = (given.columns.len(), derivation.columns());
    if derived.is_empty() {
        return Ok(());
    }
    let mut effects = vec![vec![MainEffect::default(); values.dim().2]; derived.len()];
    effects.par_iter_mut().zip(n_given as u32..u32::MAX).try_for_each(|(effects, column)| {
        for term in (0..model.terms()).map(|index| model.term(index)) {
            let effect = term.output.and_then(|output| effects.get_mut(output));
            if let Some(effect) = effect.filter(|_| term.tree.splits().any(|s| s.column == column))
            {
                effect.add(&term, column);
            }
        }
        effects.iter_mut().for_each(MainEffect::accumulate);
        job.check()
    })?;
    let rows: Vec<_> = values.axis_iter_mut(Axis(0)).collect();
    rows.into_par_iter().enumerate().try_for_each(|(row, mut values)| {
        for (column, (derived, effects)) in (n_given..).zip(derived.iter().zip(&effects)) {
            let inputs: Vec<f64> = derived.inputs.iter().copied().map(given.row(row)).collect();
            credit_row(derived, column, effects, &inputs, &mut values);
        }
        job.check()
    })
}

fn credit_row(
    derived: &Derived,
    column: usize,
    effects: &[MainEffect],
    inputs: &[f64],
    values: &mut ArrayViewMut2<f64>,
) {
    let typical = &derived.typical;
    // The derived value, where the inputs that `is_known` names are the row's and the rest typical.
    let value_with = |is_known: &dyn Fn(usize) -> bool| {
        derived.value(|nth| if is_known(nth) { inputs[nth] } else { typical[nth] })
    };
    if !typical.is_empty() {
        let (none, all) = (value_with(&|_| false), value_with(&|_| true));
        for (own, &input) in derived.inputs.iter().enumerate() {
            let (alone, without) = (value_with(&|nth| nth == own), value_with(&|nth| nth != own));
            for (output, effect) in effects.iter().enumerate() {
                let (first, last) =
                    (effect.at(alone) - effect.at(none), effect.at(all) - effect.at(without));
                values[[input, output]] += (first + last) / 2.0;
                values[[column, output]] -= (first + last) / 2.0;
            }
        }
    }
    for (&input, share) in derived.inputs.iter().zip(&derived.shares) {
        for output in 0..effects.len() {
            values[[input, output]] += share * values[[column, output]];
        }
    }
}
