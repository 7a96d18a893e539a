//! Exact Shapley values of any sum of trees.
//!
//! **The game.** A coalition of columns is worth the model's mean answer when only those columns
//! steer the row. At a split on a column in the coalition, the row does what it does in prediction:
//! it follows the test, a surrogate or the default, stops, or spreads. At any other split it takes
//! each child with that child's share of the node's training weight, and stops with the rest.
//!
//! **The method.** Along the path to a leaf, let `o` and `z` be the products of the shares that one
//! column's splits let through with the column in and out of the coalition. The leaf adds to that
//! column `value × (o − z) × ∫₀¹ Π (z + t (o − z)) dt`, with the product over the path's other
//! columns. That is a polynomial in `t`, so Gauss-Legendre quadrature is exact, and at each of its
//! points one pass over the tree serves all leaves and columns. Every factor lies in [0, 1], which
//! keeps the pass accurate at any depth.

mod derived;
mod pass;
mod plan;
mod quadrature;
mod router;

use ndarray::{ArrayViewMut2, ArrayViewMut3, Axis};
use rayon::prelude::*;

use crate::data::Table;
use crate::support::error::Result;
use crate::support::job::Job;
use crate::tree::{ScaledTree, TreeSum};
pub use derived::credit_inputs;
use pass::Pass;
use plan::Plan;

/// The rows that go through a tree together.
const LANES: usize = 16;
type Lanes = [f64; LANES];

/// Trees are taken in groups of about this many nodes. Groups run in parallel, so that a few rows
/// use every core too, and are added in order, so that no result depends on the threads.
const GROUP_NODES: usize = 8192;
const MAX_GROUP_TREES: usize = 512;

/// Adds the Shapley values of the outputs from `first_output` on to `values` (rows × columns ×
/// outputs), and returns what the empty coalition is worth to each.
pub fn explain(
    model: &dyn TreeSum,
    first_output: usize,
    table: &Table,
    mut values: ArrayViewMut3<f64>,
    job: &Job,
) -> Result<Vec<f64>> {
    let mut bases = model.base().split_off(first_output);
    if model.terms() == 0 {
        return Ok(bases);
    }
    let group_trees = (GROUP_NODES / model.term(0).tree.nodes.len()).clamp(1, MAX_GROUP_TREES);
    // Only a few groups are unpacked at a time, as a large forest would fill memory.
    let indices: Vec<usize> = (0..model.terms()).collect();
    for indices in indices.chunks(group_trees * 4 * rayon::current_num_threads()) {
        let unpack = |&index| job.check().map(|()| model.term(index));
        let terms: Vec<ScaledTree> = indices.par_iter().map(unpack).collect::<Result<_>>()?;
        let outputs = (first_output..).zip(&mut bases).zip(values.axis_iter_mut(Axis(2)));
        for ((output, base), mut values) in outputs {
            let plan = |terms| job.check().map(|()| plan_group(terms, output, table));
            let groups: Vec<_> = terms.par_chunks(group_trees).map(plan).collect::<Result<_>>()?;
            *base = groups.iter().flatten().fold(*base, |base, plan| base + plan.base);
            let blocks: Vec<_> = values.axis_chunks_iter_mut(Axis(0), LANES).collect();
            let add = |(block, values)| add_block(&groups, table, block * LANES, values, job);
            blocks.into_par_iter().enumerate().try_for_each(add)?;
        }
    }
    Ok(bases)
}

fn plan_group<'a>(terms: &'a [ScaledTree], output: usize, table: &Table) -> Vec<Plan<'a>> {
    let mut latest = vec![None; table.columns.len()];
    let terms = terms.iter().filter(|term| term.output.is_none_or(|own| own == output));
    terms.map(|term| Plan::new(term, output, &mut latest)).collect()
}

fn add_block(
    groups: &[Vec<Plan>],
    table: &Table,
    first_row: usize,
    mut values: ArrayViewMut2<f64>,
    job: &Job,
) -> Result<()> {
    // Spare lanes repeat the last row.
    let row = |lane: usize| (first_row + lane).min(table.rows - 1);
    let columns = table.columns.iter();
    let rows: Vec<Lanes> =
        columns.map(|column| std::array::from_fn(|lane| column.value(row(lane)))).collect();
    let credit_group = |plans: &Vec<Plan>| {
        let mut pass = Pass::new(&rows);
        plans.iter().try_for_each(|plan| pass.add(plan, job))?;
        Ok(pass.into_credits())
    };
    for credits in groups.par_iter().map(credit_group).collect::<Result<Vec<_>>>()? {
        for (mut column, credits) in values.columns_mut().into_iter().zip(credits) {
            column.iter_mut().zip(credits).for_each(|(value, credit)| *value += credit);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests;
