//! Quantile regression forests (Meinshausen 2006), calibrated out of bag.
//!
//! A row's distribution is the mixture of the responses in the leaves that it reaches. Those
//! neighbours differ in signal as well as in noise, so the mixture is too wide. Where out-of-bag
//! rows fell within their own mixtures tells which level to read for each level asked.

use rayon::prelude::*;

use super::member::response_counter;
use super::prediction::{even_block_rows, max_block_rows};
use super::{Forest, Member};
use crate::data::{Table, order_key};
use crate::error::Result;
use crate::job::Job;
use crate::predict::compact::Compact;
use crate::predict::tile::{LANES, Tiles};

/// A response and its share of its leaf's weight.
pub type LeafResponse = (f64, f32);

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
            let count = response_counter(&tree, varied.len()).expect("checked when it is loaded");
            // Leaves are compiled from left to right, the order of the responses.
            let compact = Compact::new(&tree, &self.signature.kinds, |leaf| {
                let (leaf, start) = (&tree.nodes[leaf], samples.len());
                match count(leaf) {
                    0 => samples.push((leaf.value, 1.0)),
                    count => samples.extend(varied.by_ref().take(count)),
                }
                ((start as u64) << 32) + (samples.len() - start) as u64
            });
            Ok(LeafSamples { compact, samples })
        };
        let members: Vec<_> = self.members.par_iter().map(compile).collect::<Result<_>>()?;
        Ok(self.leaf_samples.get_or_init(|| Box::new(members)))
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
