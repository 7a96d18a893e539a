//! The choice of `min_samples_leaf`, from a pilot of a few deep trees.
//!
//! The last node of at least m rows on a row's way answers much as a tree with leaves of m rows
//! would, so one walk tries every size. Sizes are scored out of bag by squared error, which for
//! classes is the Brier score. The mean of a few trees is noisier than a forest, most of all with
//! small leaves. But that noise lies wholly in each tree's product with itself, so the mean product
//! of the errors of two different trees is unbiased for an endless forest's loss.

use rayon::prelude::*;

use super::growth::{ForestGrower, GrownTree};
use super::sampling::Sampler;
use super::{Settings, Target, footprint};
use crate::data::{Response, Training};
use crate::split::NLogN;
use crate::support::error::Result;
use crate::support::job::Job;
use crate::support::random::stream;
use crate::tree::Node;

/// The pilot is this part of the forest, within the limits below.
const MEMBERS_PER_PILOT_TREE: usize = 4;
const MIN_PILOT_TREES: usize = 6;
/// A table with many rows to judge by needs few trees: about this many rows × trees in all.
const PILOT_ROWS: usize = 200_000;
const ENOUGH_PILOT_TREES: usize = 16;
const MAX_JUDGES: usize = 20_000;
const MIN_JUDGES: usize = 2000;
/// Judges × classes, since a large node has a share of each.
const MAX_JUDGED_CELLS: usize = 1_000_000;
/// The largest size leaves room for about this many leaves.
const MIN_LEAVES: f64 = 6.0;
/// A smaller leaf hardly has a hazard to estimate.
const MIN_SURVIVAL_LEAF: usize = 3;
/// Where most counts are zero, or one class dominates, the losses of small leaves rest on a few rows
/// and win by luck. So a leaf has room for this many of the rare rows, unless a smaller one wins by
/// so many standard errors.
const RARE_ROWS_IN_A_LEAF: f64 = 5.0;
const CLEAR_MARGIN: f64 = 2.0;
/// The pilot's streams, far from the members'.
const FIRST_STREAM: u64 = 1 << 62;

pub fn choose_leaf_size(target: &Target, settings: &Settings, job: &Job) -> Result<usize> {
    let training = target.training;
    let (rows, sizes) = (training.table.rows, candidates(target, settings));
    if let [only] = sizes[..] {
        return Ok(only);
    }
    let most_trees = ENOUGH_PILOT_TREES.max(PILOT_ROWS / rows);
    let pilot = &Settings {
        n_trees: (settings.n_trees / MEMBERS_PER_PILOT_TREE).clamp(MIN_PILOT_TREES, most_trees),
        min_samples_leaf: sizes[0],
        ..settings.clone()
    };
    let (grower, sampler) =
        (ForestGrower::new(target, pilot, job)?, Sampler::for_pilot(training, pilot));
    let n_log_n = NLogN::new(pilot.criterion, sampler.size());
    let width = training.response.kind().width();
    let judges = sampler.judges(
        (MAX_JUDGED_CELLS / width).clamp(MIN_JUDGES, MAX_JUDGES),
        &mut stream(pilot.seed, FIRST_STREAM - 1),
    );
    let ask = |index: usize| {
        let grown =
            grower.tree(pilot, &sampler, &n_log_n, FIRST_STREAM + index as u64, Vec::new())?;
        Ok(Answers::new(&grown, training, &judges, &sizes))
    };
    let trees = (0..pilot.n_trees).into_par_iter().with_max_len(1);
    let answers: Vec<Answers> = trees.map(ask).collect::<Result<_>>()?;

    // A judge counts only if two trees leave it out, which is less likely for a heavy one.
    let chance_to_count = |row: u32| {
        let (out, others) = (sampler.chance_left_out(row as usize), answers.len() as f64 - 1.0);
        1.0 - libm::pow(1.0 - out, others) * (1.0 + others * out)
    };
    let reweigh = |&(row, weight): &(u32, f64)| {
        (row, weight * target.exposure(row as usize) / chance_to_count(row))
    };
    let judges: Vec<(u32, f64)> = judges.iter().map(reweigh).collect();
    let loss = |size| job.check().map(|()| losses(&answers, size, &judges, target.response()));
    let losses: Vec<Vec<f64>> =
        (0..sizes.len()).into_par_iter().map(loss).collect::<Result<_>>()?;
    let totals: Vec<f64> = losses.iter().map(|own| own.iter().sum()).collect();
    let best_from = |first: usize| {
        (first..sizes.len()).min_by(|&a, &b| totals[a].total_cmp(&totals[b])).expect("a size")
    };
    let least = RARE_ROWS_IN_A_LEAF * target.usual_per_rare();
    let first_safe = sizes.partition_point(|&size| (size as f64) < least).min(sizes.len() - 1);
    let (best, safe) = (best_from(0), best_from(first_safe));
    let gaps = losses[safe].iter().zip(&losses[best]).map(|(safe, best)| safe - best);
    let is_clear = totals[safe] - totals[best] > CLEAR_MARGIN * gaps.fold(0.0, libm::hypot);
    Ok(sizes[if is_clear { best } else { safe }])
}

/// Fibonacci's numbers, from the first that gives a model of modest size.
fn candidates(target: &Target, settings: &Settings) -> Vec<usize> {
    let training = target.training;
    let least = if target.survival.is_some() { MIN_SURVIVAL_LEAF } else { 1 };
    let largest = footprint::distinct_rows(training.table.rows, settings) / MIN_LEAVES;
    let mut sizes = std::iter::successors(Some((1, 2)), |&(size, next)| Some((next, size + next)))
        .map(|pair| pair.0)
        .skip_while(|&size| size < least || !footprint::is_modest(training, settings, size));
    sizes.next().into_iter().chain(sizes.take_while(|&size| size as f64 <= largest)).collect()
}

/// What one tree says of the judges.
struct Answers {
    /// By size and judge, an index into `outputs`; `None` if the tree drew the judge.
    reached: Vec<Vec<Option<u32>>>,
    /// A node's share of each class that it holds, or its mean as the share of class zero.
    outputs: Vec<Vec<(u32, f64)>>,
}

impl Answers {
    fn new(grown: &GrownTree, training: &Training, judges: &[(u32, f64)], sizes: &[usize]) -> Self {
        let tree = &grown.tree;
        let mut reached = vec![vec![None; judges.len()]; sizes.len()];
        let (mut outputs, mut places) = (Vec::new(), vec![None; tree.nodes.len()]);
        for (judge, row) in judges.iter().map(|judge| judge.0 as usize).enumerate() {
            if grown.weights[row] > 0.0 {
                continue;
            }
            let mut node = 0;
            for (reached, &size) in reached.iter_mut().zip(sizes).rev() {
                while let Some(child) = tree.step(node, training.table.row(row))
                    && tree.nodes[child].rows as usize >= size
                {
                    node = child;
                }
                reached[judge] = Some(*places[node].get_or_insert_with(|| {
                    outputs.push(output(&tree.nodes[node]));
                    outputs.len() as u32 - 1
                }));
            }
        }
        Answers { reached, outputs }
    }
}

fn output(node: &Node) -> Vec<(u32, f64)> {
    match node.class_weights() {
        [] => vec![(0, node.value)],
        weights => weights.iter().map(|&(class, weight)| (class, weight / node.weight)).collect(),
    }
}

/// Each judge's loss from an endless forest at one of the sizes, less a constant.
fn losses(answers: &[Answers], size: usize, judges: &[(u32, f64)], response: Response) -> Vec<f64> {
    let (mut losses, mut sums) = (vec![0.0; judges.len()], vec![0.0; response.kind().width()]);
    let has_classes = response.kind().has_classes();
    for (judge, &(row, weight)) in judges.iter().enumerate() {
        let truth = response.value(row as usize);
        let origin = if has_classes { 0.0 } else { truth };
        let outputs = answers
            .iter()
            .filter_map(|own| own.reached[size][judge].map(|place| &own.outputs[place as usize]));
        let (mut trees, mut products) = (0.0, 0.0);
        for output in outputs.clone() {
            trees += 1.0;
            for &(class, share) in output {
                products += (share - origin) * sums[class as usize];
                sums[class as usize] += share - origin;
            }
        }
        if trees >= 2.0 {
            let hits = if has_classes { sums[truth as usize] } else { 0.0 };
            losses[judge] = weight * 2.0 * (products / (trees - 1.0) - hits) / trees;
        }
        outputs.flatten().for_each(|&(class, _)| sums[class as usize] = 0.0);
    }
    losses
}
