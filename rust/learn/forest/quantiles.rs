//! Quantile regression forests (Meinshausen 2006), calibrated out of bag.
//!
//! A row's distribution is the mixture of the responses in the leaves that it reaches. Those
//! neighbours differ in signal as well as in noise, so the mixture is too wide. Where out-of-bag
//! rows fell within their own mixtures tells which level to read for each level asked.

use rand::RngExt;
use rayon::prelude::*;

use super::prediction::{even_block_rows, max_block_rows};
use super::{Forest, Member};
use crate::data::{Table, Training, order_key};
use crate::error::Result;
use crate::job::Job;
use crate::predict::compact::Compact;
use crate::predict::tile::{LANES, Tiles};
use crate::random::stream;
use crate::tree::Tree;

const MAX_CALIBRATION_ROWS: usize = 2000;

/// A response and its share of its leaf's weight.
type LeafResponse = (f64, f32);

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
    if bag.response.classes() > 0 {
        return Vec::new();
    }
    let varied = leaf_rows(tree, rows).filter(|&(leaf, _)| tree.nodes[leaf].squared_error > 0.0);
    let mut responses: Vec<LeafResponse> =
        varied.flat_map(|(leaf, rows)| samples(tree, bag, leaf, rows)).collect();
    responses.shrink_to_fit();
    responses
}

/// For evenly spaced rows that are out of this bag: the shares of their leaf that are below their
/// own response, and equal to it.
pub fn ranks(tree: &Tree, bag: &Training, rows: &[u32]) -> Vec<Option<[f32; 2]>> {
    if bag.response.classes() > 0 {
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
pub fn calibration(members: &[Member], seed: u64) -> Vec<f64> {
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

/// A member compiled so that a leaf's payload is a start in `samples` above a length.
pub struct LeafSamples {
    compact: Compact,
    samples: Vec<LeafResponse>,
}

impl Forest {
    /// Fills `out` with each row's quantiles at `levels`.
    pub fn predict_quantiles(
        &self,
        table: &Table,
        levels: &[f64],
        out: &mut [f64],
        job: &Job,
    ) -> Result<()> {
        if out.is_empty() {
            return Ok(());
        }
        let members = self.leaf_samples(job)?;
        let levels: Vec<f64> = levels.iter().map(|&level| self.calibrated(level)).collect();
        let block_rows =
            even_block_rows(table.rows, max_block_rows(&self.signature, members.len()));
        out.par_chunks_mut(block_rows * levels.len()).enumerate().try_for_each(|(block, out)| {
            let (start, rows) = (block * block_rows, out.len() / levels.len());
            let mut tiles = Tiles::new(table.columns.len());
            tiles.load(table, start..start + rows);
            let walk =
                |member: &LeafSamples| tiles.iter().map(|tile| member.compact.walk(tile)).collect();
            let reached: Vec<Vec<[u64; LANES]>> = members.iter().map(walk).collect();
            let mut mixture = Vec::new();
            for (row, out) in out.chunks_exact_mut(levels.len()).enumerate() {
                job.check()?;
                mixture.clear();
                for (member, reached) in members.iter().zip(&reached) {
                    let payload = reached[row / LANES][row % LANES];
                    let own =
                        &member.samples[(payload >> 32) as usize..][..payload as u32 as usize];
                    mixture.extend(own.iter().map(|&(value, share)| (value, f64::from(share))));
                }
                read_quantiles(&mut mixture, &levels, out);
            }
            Ok(())
        })
    }

    /// Built at the first call, since most forests are never asked for quantiles.
    fn leaf_samples(&self, job: &Job) -> Result<&[LeafSamples]> {
        if let Some(members) = self.leaf_samples.get() {
            return Ok(members);
        }
        let compile = |member: &Member| {
            job.check()?;
            let tree = member.bare_tree();
            let (mut varied, mut samples) = (member.record.leaf_responses.iter(), Vec::new());
            // Leaves are compiled from left to right, the order of the responses.
            let compact = Compact::new(&tree, &self.signature.kinds, |leaf| {
                let (leaf, start) = (&tree.nodes[leaf], samples.len());
                if leaf.squared_error > 0.0 {
                    samples.extend(varied.by_ref().take(leaf.rows as usize));
                } else {
                    samples.push((leaf.value, 1.0));
                }
                ((start as u64) << 32) + (samples.len() - start) as u64
            });
            Ok(LeafSamples { compact, samples })
        };
        let members = self.members.par_iter().map(compile).collect::<Result<_>>()?;
        Ok(self.leaf_samples.get_or_init(|| members))
    }

    /// Rises with `level`, so quantiles never cross.
    fn calibrated(&self, level: f64) -> f64 {
        let known = &self.out_of_bag.calibration;
        let point =
            |at: usize| at.checked_sub(1).map_or(0.0, |at| known.get(at).copied().unwrap_or(1.0));
        let at = level * (known.len() + 1) as f64;
        let (low, high) = (point(at as usize), point(at as usize + 1));
        (low + at.fract() * (high - low)).min(high)
    }
}

/// The least response at which the running weight reaches each level.
fn read_quantiles(mixture: &mut [(f64, f64)], levels: &[f64], out: &mut [f64]) {
    mixture.sort_unstable_by_key(|sample| order_key(sample.0));
    let mut total = 0.0;
    for sample in mixture.iter_mut() {
        total += sample.1;
        sample.1 = total;
    }
    for (level, cell) in levels.iter().zip(out) {
        let at = mixture.partition_point(|sample| sample.1 < level * total);
        *cell = mixture[at.min(mixture.len() - 1)].0;
    }
}
