//! The sample of its responses that each leaf keeps, for quantiles and survival curves.

use rand::RngExt;

use super::Target;
use super::growth::GrownTree;
use crate::data::order_key;
use crate::model::forest::{LeafResponse, kept_responses, kept_times};
use crate::support::random::Stream;

/// A larger leaf is sampled before it is sorted. It is a power of two.
const MAX_SORTED_RESPONSES: usize = 512;

/// Leaf by leaf, from left to right.
pub fn leaf_responses(grown: &GrownTree, target: &Target) -> Vec<LeafResponse> {
    let response = target.response();
    if response.kind().has_classes() {
        return Vec::new();
    }
    let GrownTree { tree, weights, .. } = grown;
    let (survival, mut rng) = (target.survival.as_ref(), grown.rng.clone());
    let kept = if survival.is_some() { kept_times } else { kept_responses };
    let value = |row: usize| survival.map_or(response, |_| target.training.response).target(row);
    let mut responses = Vec::new();
    for (index, own) in grown.leaves() {
        let leaf = &tree.nodes[index];
        if kept(leaf) == 0 {
            continue;
        }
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
    responses
}

/// `count` responses of equal share, one from each of as many slices of their distribution.
fn thinned(mut responses: Vec<(f64, f64)>, count: usize, rng: &mut Stream) -> Vec<(f64, f64)> {
    if responses.len() > MAX_SORTED_RESPONSES {
        responses = stratified(&responses, MAX_SORTED_RESPONSES, || rng.random());
    }
    // Plain integers sort several times as fast, and the last bits of a value hardly change its place.
    const SPARE: u64 = MAX_SORTED_RESPONSES as u64 - 1;
    let key = |(at, response): (u64, &(f64, f64))| order_key(response.0) & !SPARE | at;
    let mut keys: Vec<u64> = (0..).zip(&responses).map(key).collect();
    keys.sort_unstable();
    let sorted: Vec<_> = keys.iter().map(|key| responses[(key & SPARE) as usize]).collect();
    stratified(&sorted, count, || rng.random())
}

/// Lays weighted values end to end, cuts them into `count` equal slices, and takes the value at
/// some `offset`, from 0 to 1, in each.
pub fn stratified(
    values: &[(f64, f64)],
    count: usize,
    mut offset: impl FnMut() -> f64,
) -> Vec<(f64, f64)> {
    let slice = values.iter().map(|value| value.1).sum::<f64>() / count as f64;
    let (mut at, mut before) = (0, 0.0);
    let take = |index: usize| {
        let point = (index as f64 + offset()) * slice;
        while at + 1 < values.len() && before + values[at].1 <= point {
            (at, before) = (at + 1, before + values[at].1);
        }
        (values[at].0, 1.0 / count as f64)
    };
    (0..count).map(take).collect()
}
