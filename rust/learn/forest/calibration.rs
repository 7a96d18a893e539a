//! What a quantile regression forest keeps of its rows: see [`crate::model::forest`].

use rand::RngExt;

use super::growth::GrownTree;
use super::sampling::Sampler;
use super::{GrownMember, Target};
use crate::data::order_key;
use crate::model::forest::{LeafResponse, kept_responses, kept_times};
use crate::support::random::{Stream, stream};

const CALIBRATION_ROWS: usize = 2000;
/// A larger leaf is sampled before it is sorted.
const MAX_SORTED_RESPONSES: usize = 512;

/// For each of the [`judges`] that is out of a member's bag: the shares of its leaf that are below
/// its own response, and equal to it.
pub type JudgeRanks = Vec<Option<[f32; 2]>>;

/// The rows that calibrate the quantiles, with their weights.
pub fn judges(target: &Target, sampler: &Sampler, seed: u64) -> Vec<(u32, f64)> {
    if target.response().kind().has_classes() || target.survival.is_some() {
        return Vec::new();
    }
    sampler.judges(CALIBRATION_ROWS, &mut stream(seed, u64::MAX - 1))
}

/// The responses that a member keeps, and where the judges fall among them.
pub fn describe_leaves(
    grown: &GrownTree,
    target: &Target,
    judges: &[(u32, f64)],
) -> (Vec<LeafResponse>, JudgeRanks) {
    let (table, response) = (&target.training.table, target.response());
    if response.kind().has_classes() {
        return Default::default();
    }
    let GrownTree { tree, weights, .. } = grown;
    let (survival, mut rng) = (target.survival.as_ref(), grown.rng.clone());
    let kept = if survival.is_some() { kept_times } else { kept_responses };
    let value = |row: usize| survival.map_or_else(|| response.value(row), |s| s.signed_time(row));
    let (mut responses, mut starts) = (Vec::new(), vec![0; tree.nodes.len()]);
    for (index, own) in grown.leaves() {
        let leaf = &tree.nodes[index];
        if kept(leaf) == 0 {
            continue;
        }
        starts[index] = responses.len();
        let own = own.iter().map(|&row| row as usize);
        let own = own.map(|row| (value(row), weights[row] / leaf.weight));
        let stored = |(value, share): (f64, f64)| (value, share as f32);
        match kept(leaf) {
            kept if kept == own.len() => responses.extend(own.map(stored)),
            kept => {
                responses.extend(thinned(own.collect(), kept, &mut rng).into_iter().map(stored))
            }
        }
    }
    responses.shrink_to_fit();

    let rank = |row: usize| {
        let (index, own) = (tree.descend(0, table.row(row)), value(row));
        let leaf = &tree.nodes[index];
        let kept = &responses[starts[index]..][..kept_responses(leaf)];
        let mut sums = [0.0; 3];
        for &(value, share) in kept.iter().chain(kept.is_empty().then_some(&(leaf.value, 1.0))) {
            sums[usize::from(value >= own) + usize::from(value > own)] += share;
        }
        [sums[0], sums[1]].map(|sum| sum / sums.iter().sum::<f32>())
    };
    let rows = judges.iter().map(|judge| judge.0 as usize);
    let ranks = rows.map(|row| (weights[row] == 0.0).then(|| rank(row))).collect();
    (responses, ranks)
}

/// `count` responses of equal share, one from each of as many slices of their distribution.
fn thinned(mut responses: Vec<(f64, f64)>, count: usize, rng: &mut Stream) -> Vec<(f64, f64)> {
    if responses.len() > MAX_SORTED_RESPONSES {
        responses = stratified(&responses, MAX_SORTED_RESPONSES, || rng.random());
    }
    responses.sort_unstable_by_key(|response| order_key(response.0));
    stratified(&responses, count, || rng.random())
}

/// Lays weighted values end to end, cuts them into `count` equal slices, and takes the value at
/// some `place`, from 0 to 1, in each.
fn stratified(
    values: &[(f64, f64)],
    count: usize,
    mut place: impl FnMut() -> f64,
) -> Vec<(f64, f64)> {
    let slice = values.iter().map(|value| value.1).sum::<f64>() / count as f64;
    let (mut at, mut before) = (0, 0.0);
    let take = |index: usize| {
        let point = (index as f64 + place()) * slice;
        while at + 1 < values.len() && before + values[at].1 <= point {
            (at, before) = (at + 1, before + values[at].1);
        }
        (values[at].0, 1.0 / count as f64)
    };
    (0..count).map(take).collect()
}

/// The levels at which the judges' responses lie in their out-of-bag mixtures: sorted, and repeated
/// by weight.
pub fn calibration(members: &[GrownMember], judges: &[(u32, f64)], seed: u64) -> Vec<f64> {
    let mut rng = stream(seed, u64::MAX);
    let level = |(index, &(_, weight)): (usize, &(u32, f64))| {
        let ranks = members.iter().filter_map(|member| *member.ranks.get(index)?);
        let add = |sums: [f64; 3], [below, equal]: [f32; 2]| {
            [sums[0] + f64::from(below), sums[1] + f64::from(equal), sums[2] + 1.0]
        };
        let [below, equal, count] = ranks.fold([0.0; 3], add);
        // A place among its equals is drawn by lot, or ties would pull all levels to the middle.
        (count > 0.0).then(|| (((below + rng.random::<f64>() * equal) / count).min(1.0), weight))
    };
    let mut levels: Vec<(f64, f64)> = judges.iter().enumerate().filter_map(level).collect();
    levels.sort_by(|a, b| a.0.total_cmp(&b.0));
    stratified(&levels, levels.len(), || 0.5).into_iter().map(|level| level.0).collect()
}
