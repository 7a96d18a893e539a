//! What a quantile regression forest keeps of its rows: see [`crate::model::forest`].

use rand::RngExt;

use super::GrownMember;
use crate::data::Training;
use crate::model::forest::{LeafResponse, keeps_responses};
use crate::random::stream;
use crate::tree::Tree;

const MAX_CALIBRATION_ROWS: usize = 2000;

/// Each leaf with its training rows, which growth leaves in the order of the leaves.
fn leaf_rows<'a>(tree: &'a Tree, mut rows: &'a [u32]) -> impl Iterator<Item = (usize, &'a [u32])> {
    tree.preorder().filter(|&index| tree.nodes[index].is_leaf()).map(move |leaf| {
        let own;
        (own, rows) = rows.split_at(tree.nodes[leaf].rows as usize);
        (leaf, own)
    })
}

fn samples<'a>(
    tree: &Tree,
    bag: &'a Training,
    leaf: usize,
    rows: &'a [u32],
) -> impl Iterator<Item = LeafResponse> + 'a {
    let weight = tree.nodes[leaf].weight;
    rows.iter().map(move |&row| {
        (bag.response.value(row as usize), (bag.weight(row as usize) / weight) as f32)
    })
}

/// The samples of the leaves whose mean does not tell them.
pub fn leaf_responses(tree: &Tree, bag: &Training, rows: &[u32]) -> Vec<LeafResponse> {
    if bag.response.kind().has_classes() {
        return Vec::new();
    }
    let varied = leaf_rows(tree, rows).filter(|&(leaf, _)| keeps_responses(&tree.nodes[leaf]));
    let mut responses: Vec<LeafResponse> =
        varied.flat_map(|(leaf, rows)| samples(tree, bag, leaf, rows)).collect();
    responses.shrink_to_fit();
    responses
}

/// For evenly spaced rows that are out of this bag: the shares of their leaf that are below their
/// own response, and equal to it.
pub fn ranks(tree: &Tree, bag: &Training, rows: &[u32]) -> Vec<Option<[f32; 2]>> {
    if bag.response.kind().has_classes() {
        return Vec::new();
    }
    let mut rows_of_leaf = vec![&rows[..0]; tree.nodes.len()];
    leaf_rows(tree, rows).for_each(|(leaf, own)| rows_of_leaf[leaf] = own);
    let rank = |row: usize| {
        let (leaf, own) = (tree.descend(0, bag.table.row(row)), bag.response.value(row));
        // A stump's leaves are huge, and a sample of them serves as well.
        let leaf_samples = samples(tree, bag, leaf, rows_of_leaf[leaf]);
        let mut sums = [0.0; 3];
        for (value, share) in leaf_samples.step_by(rows_of_leaf[leaf].len().div_ceil(256)) {
            sums[usize::from(value >= own) + usize::from(value > own)] += share;
        }
        [sums[0], sums[1]].map(|sum| sum / sums.iter().sum::<f32>().max(f32::MIN_POSITIVE))
    };
    let chosen = (0..bag.table.rows).step_by(bag.table.rows.div_ceil(MAX_CALIBRATION_ROWS));
    chosen.map(|row| (bag.weight(row) == 0.0).then(|| rank(row))).collect()
}

/// The level at which each of those rows' responses lies in its out-of-bag mixture, sorted.
pub fn calibration(members: &[GrownMember], seed: u64) -> Vec<f64> {
    let mut rng = stream(seed, u64::MAX);
    let level = |row: usize| {
        let ranks = members.iter().filter_map(|member| *member.ranks.get(row)?);
        let add = |sums: [f64; 3], [below, equal]: [f32; 2]| {
            [sums[0] + f64::from(below), sums[1] + f64::from(equal), sums[2] + 1.0]
        };
        let [below, equal, count] = ranks.fold([0.0; 3], add);
        // A place among its equals is drawn by lot, or ties would pull all levels to the middle.
        (count > 0.0).then(|| ((below + rng.random::<f64>() * equal) / count).min(1.0))
    };
    let mut levels: Vec<f64> = (0..members[0].ranks.len()).filter_map(level).collect();
    levels.sort_by(f64::total_cmp);
    levels
}
