//! The choice of `min_samples_leaf`, from a pilot of a few deep trees.
//!
//! The last node of at least m rows on a row's path answers much as a tree with leaves of m rows
//! would, so one walk tries every size. Sizes are scored out of bag, where the mean of a few trees
//! is noisier than a forest, most of all with small leaves:
//!
//! - Classes are scored by log loss. A few more voters answer with the table's shares, in place of
//!   the many trees that would keep a probability from zero.
//! - Numbers are scored by squared error, whose noise lies wholly in each tree's product with itself.
//!   So the mean product of the errors of two different trees is unbiased for an endless forest's
//!   loss, and a forest of n trees has 1/n of a tree's own excess over that.

use std::ops::Range;

use rayon::prelude::*;

use super::growth::{ForestGrower, GrownTree};
use super::sampling::Sampler;
use super::{Settings, Target, footprint};
use crate::data::{Response, Table};
use crate::split::NLogN;
use crate::support::error::Result;
use crate::support::job::Job;

/// The pilot is this part of the forest, within the limits below.
const MEMBERS_PER_PILOT_TREE: usize = 4;
const MIN_PILOT_TREES: usize = 6;
/// A table with many rows to score on needs few trees: about this many rows × trees in all.
const PILOT_ROWS: usize = 200_000;
const ENOUGH_PILOT_TREES: usize = 16;
/// The largest size is about this part of a bag, and so still allows a split.
const MAX_LEAF_FRACTION: f64 = 0.4;
/// A smaller leaf hardly has a hazard to estimate.
const MIN_SURVIVAL_LEAF: usize = 3;
/// Leaves that are too small cost more than leaves that are too large. So before any loss is seen, a
/// size is as likely as this power of it.
const PRIOR_POWER: f64 = 0.2;
/// Where events or counts above zero are few, the squared errors of small leaves rest on a few rows,
/// and win by luck. So a leaf without room for this many of the rare rows is less likely, as this power.
const RARE_ROWS_IN_A_LEAF: f64 = 5.0;
const RARE_PRIOR_POWER: f64 = 0.75;
/// The odds against any size stay within this log, so that a score of rare rows can overcome them.
const MAX_PRIOR_LOG_ODDS: f64 = 4.0;
/// In standard errors: a lag up to the first is a near tie, and a lead of the second is beyond chance.
const NEAR_TIE: f64 = 2.0;
const PLAIN_LEAD: f64 = 3.5;
/// The pilot's random streams, far from the members'.
const FIRST_STREAM: u64 = 1 << 62;
/// The voters that answer with the table's shares of the classes.
const PRIOR_VOTERS: f64 = 4.0;
const BLOCK_ROWS: usize = 256;

/// The best size from that of the settings up, scored on some of the table's `rows`.
pub fn choose_leaf_size(
    target: &Target,
    rows: &[u32],
    settings: &Settings,
    job: &Job,
) -> Result<usize> {
    let (table, sizes) = (&target.training.table, candidates(target, settings));
    if let [only] = sizes[..] {
        return Ok(only);
    }
    let most_trees = ENOUGH_PILOT_TREES.max(PILOT_ROWS / table.rows);
    let pilot = &Settings {
        n_trees: (settings.n_trees / MEMBERS_PER_PILOT_TREE).clamp(MIN_PILOT_TREES, most_trees),
        min_samples_leaf: sizes[0],
        ..settings.clone()
    };
    let (grower, sampler) =
        (ForestGrower::new(target, pilot, job)?, Sampler::for_pilot(target, pilot));
    let n_log_n = NLogN::new(pilot.criterion, table.rows);
    let grow = |index: usize| {
        let grown =
            grower.tree(pilot, &sampler, &n_log_n, FIRST_STREAM + index as u64, Vec::new())?;
        Ok(PilotTree::new(&grown, table, rows))
    };
    let trees = (0..pilot.n_trees).into_par_iter().with_max_len(1);
    let trees: Vec<PilotTree> = trees.map(grow).collect::<Result<_>>()?;

    // A row counts only if two trees leave it out, which is less likely for a heavy one.
    let chance_to_count = |row: usize| {
        let (out, others) = (sampler.chance_left_out(row), trees.len() as f64 - 1.0);
        1.0 - libm::pow(1.0 - out, others) * (1.0 + others * out)
    };
    let weights = sampler.truncated_weights();
    let in_bag = target.shares_of_strata(|row| 1.0 - sampler.chance_left_out(row));
    let class_shares = &target.shares_of_strata(|row| target.weight(row));
    // Rows may be rare by their number in a bag, or by their weight.
    let odds = target.usual_per_rare(&in_bag).max(target.usual_per_rare(class_shares));
    let safe_size = (RARE_ROWS_IN_A_LEAF * odds).ceil() as usize;
    let safe_size = sizes[sizes.partition_point(|&size| size < safe_size).min(sizes.len() - 1)];
    let scoring = Scoring {
        trees: &trees,
        sizes: &sizes,
        response: target.response(),
        class_shares,
        members: settings.n_trees as f64,
    };
    let mut scores = vec![Score::default(); rows.len() * sizes.len()];
    let score_block = |(block, scores): (usize, &mut [Score])| {
        let mut scorer = RowScorer { scoring, voters: Vec::new() };
        for (nth, scores) in (block * BLOCK_ROWS..).zip(scores.chunks_exact_mut(sizes.len())) {
            let row = rows[nth] as usize;
            let weight = weights.as_ref().map_or(1.0, |weights| weights[row]);
            scorer.score(nth, row, weight * target.exposure(row) / chance_to_count(row), scores);
        }
        job.check()
    };
    scores.par_chunks_mut(BLOCK_ROWS * sizes.len()).enumerate().try_for_each(score_block)?;
    Ok(likely_size(target, rows, &sizes, safe_size, &scores))
}

/// Fibonacci's numbers, from the first that gives a model of modest size, and then the largest size.
fn candidates(target: &Target, settings: &Settings) -> Vec<usize> {
    let training = target.training;
    let least = if target.survival.is_some() { MIN_SURVIVAL_LEAF } else { 1 };
    let least = least.max(settings.min_samples_leaf);
    let largest = footprint::distinct_rows(training.table.rows, settings) * MAX_LEAF_FRACTION;
    let mut sizes = std::iter::successors(Some((1, 2)), |&(size, next)| Some((next, size + next)))
        .map(|pair| pair.0)
        .skip_while(|&size| size < least || !footprint::is_modest(training, settings, size));
    let first = sizes.next().expect("they never end");
    let last = (largest as usize > first).then_some(largest as usize);
    [first]
        .into_iter()
        .chain(sizes.take_while(|&size| size < largest as usize))
        .chain(last)
        .collect()
}

/// The geometric mean of the sizes, each weighted by how likely it is to be the best, given the
/// `scores` of rows × sizes. On a small table the least of many noisy losses is often far off.
fn likely_size(
    target: &Target,
    rows: &[u32],
    sizes: &[usize],
    safe: usize,
    scores: &[Score],
) -> usize {
    let by_row = || scores.chunks_exact(sizes.len());
    let mut totals = vec![0.0; sizes.len()];
    by_row().for_each(|own| totals.iter_mut().zip(own).for_each(|(total, own)| *total += own.loss));
    let best = (0..sizes.len()).min_by(|&a, &b| totals[a].total_cmp(&totals[b])).expect("a size");
    if target.response().kind().has_classes() && totals[best] >= 0.0 {
        // No size does better than the table's shares, and the largest does the least harm.
        return sizes[sizes.len() - 1];
    }
    let log_prior = |size: usize| {
        let room = (size as f64 / safe as f64).min(1.0);
        PRIOR_POWER * libm::log(size as f64) + RARE_PRIOR_POWER * libm::log(room)
    };
    let least_log_prior = log_prior(sizes[sizes.len() - 1]) - MAX_PRIOR_LOG_ODDS;
    // The standard errors by which one size trails another, on the rows that count.
    let lag = |nth: usize, other: usize, counts: &dyn Fn(&[Score]) -> bool| {
        // The rows of a group err together, so the standard error is that of the groups' differences.
        let mut differences = vec![0.0; target.training.table.rows];
        for (&row, own) in rows.iter().zip(by_row()).filter(|(_, own)| counts(own)) {
            differences[target.group(row as usize)] += own[nth].loss - own[other].loss;
        }
        differences.retain(|&own| own != 0.0);
        let error = differences.iter().copied().fold(0.0, libm::hypot);
        if error > 0.0 { differences.iter().sum::<f64>() / error } else { 0.0 }
    };
    let lags: Vec<f64> = (0..sizes.len()).map(|nth| lag(nth, best, &|_| true)).collect();
    let (mut sum, mut all_weights) = (0.0, 0.0);
    for (&size, lag) in sizes.iter().zip(&lags) {
        let weight = libm::exp(log_prior(size).max(least_log_prior) - lag * lag / 2.0);
        (sum, all_weights) = (sum + weight * libm::log(size as f64), all_weights + weight);
    }
    let mean = libm::exp(sum / all_weights).round() as usize;

    // A large miss on a few rows can tie with a slight one on all, but it hides a real effect.
    // The few are picked by the answers alone, since picking by the loss would favour a skewed tail.
    let above = sizes.partition_point(|&size| size < mean).min(sizes.len() - 1);
    let noise = by_row().map(|own| own[above].error.powi(2)).sum::<f64>() / rows.len() as f64;
    let keeps_an_effect = |&nth: &usize| {
        let disagree = |own: &[Score]| (own[nth].error - own[above].error).powi(2) > noise;
        lags[nth] <= NEAR_TIE && lag(above, nth, &disagree) >= PLAIN_LEAD
    };
    (0..above).rfind(keeps_an_effect).map_or(mean, |nth| sizes[nth])
}

/// How a forest with leaves of one size does on one row.
#[derive(Clone, Copy, Default)]
struct Score {
    loss: f64,
    /// The mean answer less the truth; zero for classes.
    error: f64,
}

/// What the pilot keeps of one tree.
struct PilotTree {
    /// The leaf of each scored row; `None` if the tree drew the row.
    leaves: Vec<Option<u32>>,
    nodes: Vec<PilotNode>,
    /// A node's share of each class that it holds, or its mean as the share of class zero.
    outputs: Vec<(u32, f64)>,
}

#[derive(Clone, Default)]
struct PilotNode {
    parent: u32,
    rows: u32,
    outputs: Range<usize>,
}

impl PilotTree {
    fn new(GrownTree { tree, weights, .. }: &GrownTree, table: &Table, rows: &[u32]) -> Self {
        let leaf = |&row: &u32| {
            (weights[row as usize] == 0.0).then(|| tree.descend(0, table.row(row as usize)) as u32)
        };
        let (mut nodes, mut outputs) = (vec![PilotNode::default(); tree.nodes.len()], Vec::new());
        for (index, node) in tree.nodes.iter().enumerate() {
            let start = outputs.len();
            match node.class_weights() {
                [] => outputs.push((0, node.value)),
                own => outputs.extend(own.iter().map(|&(class, w)| (class, w / node.weight))),
            }
            (nodes[index].rows, nodes[index].outputs) = (node.rows, start..outputs.len());
            nodes[node.children()].iter_mut().for_each(|child| child.parent = index as u32);
        }
        PilotTree { leaves: rows.iter().map(leaf).collect(), nodes, outputs }
    }

    /// Moves `node` up to the first that has `size` rows, or to the root. Tells whether it moved.
    fn climb(&self, node: &mut u32, size: usize) -> bool {
        let start = *node;
        while *node != 0 && (self.nodes[*node as usize].rows as usize) < size {
            *node = self.nodes[*node as usize].parent;
        }
        *node != start
    }

    fn output(&self, node: u32, class: u32) -> f64 {
        let outputs = &self.outputs[self.nodes[node as usize].outputs.clone()];
        outputs.binary_search_by_key(&class, |own| own.0).map_or(0.0, |at| outputs[at].1)
    }
}

#[derive(Clone, Copy)]
struct Scoring<'a> {
    trees: &'a [PilotTree],
    sizes: &'a [usize],
    response: Response<'a>,
    /// Each class's share of the table's weight.
    class_shares: &'a [f64],
    /// The trees of the forest that is to be grown.
    members: f64,
}

struct RowScorer<'a> {
    scoring: Scoring<'a>,
    /// The trees that left the row out, each with the node that answers for it.
    voters: Vec<(&'a PilotTree, u32)>,
}

impl RowScorer<'_> {
    /// Fills in the weighted score of the `nth` scored row at each size, if two trees left it out.
    fn score(&mut self, nth: usize, row: usize, weight: f64, scores: &mut [Score]) {
        let Scoring { trees, sizes, response, .. } = self.scoring;
        self.voters.clear();
        self.voters.extend(trees.iter().filter_map(|tree| Some((tree, tree.leaves[nth]?))));
        if self.voters.len() < 2 {
            return;
        }
        let mut latest = None;
        for (&size, score) in sizes.iter().zip(scores) {
            for (tree, node) in &mut self.voters {
                if tree.climb(node, size) {
                    latest = None;
                }
            }
            *score = *latest.get_or_insert_with(|| self.of_voters(response.value(row)));
            score.loss *= weight;
        }
    }

    /// The score of a forest of such voters. A loss of classes is less that of the table's shares.
    fn of_voters(&self, truth: f64) -> Score {
        let Scoring { response, class_shares, members, .. } = self.scoring;
        let outputs = |class| self.voters.iter().map(move |&(tree, node)| tree.output(node, class));
        let voters = self.voters.len() as f64;
        if response.kind().has_classes() {
            let votes = outputs(truth as u32).sum::<f64>();
            let lift = votes / class_shares[truth as usize];
            let loss = -libm::log((lift + PRIOR_VOTERS) / (voters + PRIOR_VOTERS));
            return Score { loss, error: 0.0 };
        }
        let (mut sum, mut products, mut squares) = (0.0, 0.0, 0.0);
        for error in outputs(0).map(|answer| answer - truth) {
            (sum, products, squares) =
                (sum + error, products + error * sum, squares + error * error);
        }
        let of_pair = 2.0 * products / (voters * (voters - 1.0));
        Score { loss: of_pair + (squares / voters - of_pair) / members, error: sum / voters }
    }
}
