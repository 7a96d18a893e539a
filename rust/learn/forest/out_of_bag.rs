//! Each row predicted by the members that never drew it.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::sampling::Sampler;
use super::{Settings, Target};
use crate::model::forest::{Member, OutOfBag, VoteLayout, columns_read, max_block_rows};
use crate::predict::tile::{LANES, Tiles, lanes};
use crate::simd::math::larger;
use crate::support::buffer_pool::BufferPool;
use crate::support::error::Result;
use crate::support::job::Job;

/// Enough blocks to share out, in a number that does not depend on the threads.
const MIN_BLOCKS: usize = 16;

pub fn score(
    members: &[Member],
    target: &Target,
    settings: &Settings,
    job: &Job,
) -> Result<OutOfBag> {
    let (training, rows) = (target.training, target.training.table.rows);
    let sampler = Sampler::new(target, settings);
    // For each member and tile, the lanes that were not drawn.
    let undrawn = |index: usize| {
        job.check()?;
        let lanes = |counts: &[u8]| counts.iter().rfold(0, |set, &n| set << 1 | u128::from(n == 0));
        Ok(sampler.draw(index as u64).0.chunks(LANES).map(lanes).collect())
    };
    let undrawn: Vec<Vec<u128>> =
        (0..members.len()).into_par_iter().map(undrawn).collect::<Result<_>>()?;
    if let Some(survival) = &target.survival {
        return survival.out_of_bag(members, &undrawn, job);
    }

    let layout = VoteLayout(training.response.kind());
    let block_rows = max_block_rows(&training.signature(), layout.width())
        .min(rows.div_ceil(MIN_BLOCKS).next_multiple_of(LANES));
    let mut predictions = vec![f64::NAN; rows];
    let width = training.table.columns.len();
    let columns = &columns_read(members.iter(), width);
    let scorer = OobScorer { members, undrawn: &undrawn, target, columns, layout, job };
    let tiles = BufferPool::new(|| Tiles::new(width));
    let score = |(block, out)| tiles.with(|tiles| scorer.block(block * block_rows, out, tiles));
    let blocks = predictions.par_chunks_mut(block_rows).enumerate();
    let curves: Vec<_> = blocks.map(score).collect::<Result<_>>()?;

    predictions.iter_mut().for_each(|answer| *answer += target.floor);
    let mut confusion = BTreeMap::new();
    if layout.0.has_classes() {
        for (row, &answer) in predictions.iter().enumerate().filter(|pair| !pair.1.is_nan()) {
            *confusion.entry((answer as u32, training.response.value(row) as u32)).or_default() +=
                training.weight(row);
        }
    }
    Ok(OutOfBag { predictions, curve: add_curves(curves), confusion })
}

struct OobScorer<'a> {
    members: &'a [Member],
    undrawn: &'a [Vec<u128>],
    target: &'a Target<'a>,
    columns: &'a [usize],
    layout: VoteLayout,
    job: &'a Job,
}

impl OobScorer<'_> {
    /// Fills in the predictions of the rows from `start`, and returns their part of the curve.
    fn block(
        &self,
        start: usize,
        predictions: &mut [f64],
        tiles: &mut Tiles,
    ) -> Result<Vec<[f64; 2]>> {
        let (rows, width) = (predictions.len(), self.layout.width());
        tiles.load_columns(&self.target.training.table, start..start + rows, self.columns);
        let (mut sums, mut votes, mut losses) =
            (vec![0.0; rows * width], vec![0.0; rows], vec![0.0; rows]);
        let mut scored_weight = 0.0;
        let mut curve = Vec::with_capacity(self.members.len());
        for (member, undrawn) in self.members.iter().zip(self.undrawn) {
            self.job.check()?;
            for (index, (tile, &undrawn)) in tiles.iter().zip(&undrawn[start / LANES..]).enumerate()
            {
                let payloads = member.compact.walk(tile.only(undrawn));
                for lane in lanes(undrawn) {
                    let at = index * LANES + lane;
                    let (sum, weight) =
                        (&mut sums[at * width..][..width], self.target.weight(start + at));
                    scored_weight += if votes[at] == 0.0 { weight } else { 0.0 };
                    votes[at] += 1.0;
                    predictions[at] = if self.layout.is_scalar() {
                        self.layout.add(member, payloads[lane], sum);
                        self.layout.answer(sum, votes[at])
                    } else {
                        add_votes(member, payloads[lane], sum, predictions[at] as usize) as f64
                    };
                    losses[at] = weight * self.target.loss(start + at, predictions[at]);
                }
            }
            curve.push([losses.iter().sum(), scored_weight]);
        }
        Ok(curve)
    }
}

/// Returns the new leader. Only a class that has just had a vote can overtake the old one.
#[inline]
fn add_votes(member: &Member, payload: u64, sum: &mut [f64], leader: usize) -> usize {
    let (mut best, mut most) = (leader, 0.0);
    member.for_each_probability(payload, |class, probability| {
        sum[class] += probability;
        best = std::hint::select_unpredictable(sum[class] > most, class, best);
        most = larger(sum[class], most);
    });
    let is_ahead = (most > sum[leader]) | ((most == sum[leader]) & (best < leader));
    std::hint::select_unpredictable(is_ahead, best, leader)
}

fn add_curves(curves: Vec<Vec<[f64; 2]>>) -> Vec<[f64; 2]> {
    let add = |total: Vec<[f64; 2]>, part: Vec<[f64; 2]>| {
        total.iter().zip(part).map(|(a, b)| [a[0] + b[0], a[1] + b[1]]).collect()
    };
    curves.into_iter().reduce(add).unwrap_or_default()
}
