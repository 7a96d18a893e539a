//! Each row judged by the members that never drew it.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::prediction::{VoteLayout, max_block_rows};
use super::{Member, Settings, quantiles};
use crate::data::Training;
use crate::error::{Result, require};
use crate::job::Job;
use crate::predict::tile::{LANES, Tiles, lanes};

/// Enough blocks to share out, in a number that does not depend on the threads.
const MIN_BLOCKS: usize = 16;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct OutOfBag {
    /// A number or a class index for each training row; NaN for a row that every member drew.
    pub predictions: Vec<f64>,
    /// After each member: the weighted loss, and the weight, of the rows judged so far.
    pub curve: Vec<[f64; 2]>,
    /// The rows with each predicted and true class.
    pub confusion: BTreeMap<(u32, u32), u64>,
    /// Sorted; see [`quantiles::calibration`].
    pub(super) calibration: Vec<f64>,
}

impl OutOfBag {
    pub(super) fn new(
        members: &[Member],
        training: &Training,
        settings: &Settings,
        job: &Job,
    ) -> Result<Self> {
        let rows = training.table.rows;
        // For each member and tile, the lanes that were not drawn.
        let undrawn = |index| {
            job.check()?;
            let lanes =
                |counts: &[u8]| counts.iter().rfold(0, |set, &n| set << 1 | u128::from(n == 0));
            Ok(settings.draw(index, rows).0.chunks(LANES).map(lanes).collect())
        };
        let undrawn: Vec<Vec<u128>> =
            (0..members.len()).into_par_iter().map(undrawn).collect::<Result<_>>()?;

        let layout = VoteLayout { classes: training.response.classes() };
        let block_rows = max_block_rows(&training.signature(), layout.width())
            .min(rows.div_ceil(MIN_BLOCKS).next_multiple_of(LANES));
        let mut predictions = vec![f64::NAN; rows];
        let scorer = OobScorer { members, undrawn: &undrawn, training, layout, job };
        let blocks = predictions.par_chunks_mut(block_rows).enumerate();
        let curves: Vec<_> = blocks
            .map(|(block, out)| scorer.block(block * block_rows, out))
            .collect::<Result<_>>()?;

        let mut confusion = BTreeMap::new();
        if layout.classes > 0 {
            for (row, &answer) in predictions.iter().enumerate().filter(|pair| !pair.1.is_nan()) {
                *confusion
                    .entry((answer as u32, training.response.value(row) as u32))
                    .or_default() += 1;
            }
        }
        let calibration = quantiles::calibration(members, settings.seed);
        Ok(OutOfBag { predictions, curve: add_curves(curves), confusion, calibration })
    }

    /// The figures of forests on different rows, each row judged by its own forest alone.
    pub(super) fn pool<'a>(parts: impl Iterator<Item = &'a OutOfBag> + Clone) -> Self {
        // The members count as taken in turn from each forest that still has some.
        let mut latest = vec![[0.0; 2]; parts.clone().count()];
        let mut pooled = OutOfBag::default();
        for round in 0..parts.clone().map(|part| part.curve.len()).max().unwrap_or(0) {
            for (index, part) in parts.clone().enumerate().filter(|pair| round < pair.1.curve.len())
            {
                latest[index] = part.curve[round];
                pooled.curve.push([0, 1].map(|at| latest.iter().map(|point| point[at]).sum()));
            }
        }
        for part in parts {
            pooled.calibration.extend(&part.calibration);
            for (cell, count) in &part.confusion {
                *pooled.confusion.entry(*cell).or_default() += count;
            }
        }
        pooled.calibration.sort_by(f64::total_cmp);
        pooled
    }

    pub(super) fn validate(&self, classes: usize) -> Result<()> {
        let is_class = |class: u32| (class as usize) < classes;
        let is_answer = |&x: &f64| classes == 0 || x.is_nan() || (x >= 0.0 && is_class(x as u32));
        let is_cell =
            |(cell, &count): (&(u32, u32), &u64)| is_class(cell.0.max(cell.1)) && count < 1 << 48;
        let levels = &self.calibration;
        let holds = self.predictions.iter().all(is_answer)
            && self.confusion.iter().all(is_cell)
            && !self.curve.is_empty()
            && levels.is_sorted()
            && levels.iter().all(|level| (0.0..=1.0).contains(level));
        require(holds, "the out-of-bag figures are not valid")
    }
}

struct OobScorer<'a> {
    members: &'a [Member],
    undrawn: &'a [Vec<u128>],
    training: &'a Training<'a>,
    layout: VoteLayout,
    job: &'a Job,
}

impl OobScorer<'_> {
    /// Fills in the predictions of the rows from `start`, and returns their part of the curve.
    fn block(&self, start: usize, predictions: &mut [f64]) -> Result<Vec<[f64; 2]>> {
        let (rows, width) = (predictions.len(), self.layout.width());
        let mut tiles = Tiles::new(self.training.table.columns.len());
        tiles.load(&self.training.table, start..start + rows);
        let (mut sums, mut votes, mut losses) =
            (vec![0.0; rows * width], vec![0.0; rows], vec![0.0; rows]);
        let mut judged_weight = 0.0;
        let mut curve = Vec::with_capacity(self.members.len());
        for (member, undrawn) in self.members.iter().zip(self.undrawn) {
            self.job.check()?;
            for (index, (tile, &undrawn)) in tiles.iter().zip(&undrawn[start / LANES..]).enumerate()
            {
                let payloads = member.compact.walk(tile.only(undrawn));
                for lane in lanes(undrawn) {
                    let at = index * LANES + lane;
                    let (sum, weight) =
                        (&mut sums[at * width..][..width], self.training.weight(start + at));
                    self.layout.add(member, payloads[lane], sum);
                    judged_weight += if votes[at] == 0.0 { weight } else { 0.0 };
                    votes[at] += 1.0;
                    predictions[at] = if self.layout.is_scalar() {
                        self.layout.answer(sum, votes[at])
                    } else {
                        new_leader(member, payloads[lane], sum, predictions[at] as usize) as f64
                    };
                    losses[at] = weight * self.training.response.loss(start + at, predictions[at]);
                }
            }
            curve.push([losses.iter().sum(), judged_weight]);
        }
        Ok(curve)
    }
}

/// Only a class that has just had a vote can overtake the leader.
fn new_leader(member: &Member, payload: u64, sum: &[f64], mut leader: usize) -> usize {
    member.for_each_share(payload, |class, _| {
        if sum[class] > sum[leader] || (sum[class] == sum[leader] && class < leader) {
            leader = class;
        }
    });
    leader
}

fn add_curves(curves: Vec<Vec<[f64; 2]>>) -> Vec<[f64; 2]> {
    let add = |total: Vec<[f64; 2]>, part: Vec<[f64; 2]>| {
        total.iter().zip(part).map(|(a, b)| [a[0] + b[0], a[1] + b[1]]).collect()
    };
    curves.into_iter().reduce(add).unwrap_or_default()
}
