//! A row's neighbours: the training responses in the leaves that it reaches.

use rayon::prelude::*;

use super::member::response_counter;
use super::prediction::{even_block_rows, max_block_rows};
use super::{Forest, Member};
use crate::buffer_pool::BufferPool;
use crate::data::Table;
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
    /// Calls `read(mixture, cells)` with each row's weighted responses and its part of `out`.
    pub(super) fn for_each_mixture(
        &self,
        table: &Table,
        out: &mut [f64],
        job: &Job,
        read: impl Fn(&mut [(f64, f64)], &mut [f64]) + Sync,
    ) -> Result<()> {
        if out.is_empty() {
            return Ok(());
        }
        let (members, cells) = (self.leaf_samples(job)?, out.len() / table.rows);
        let block_rows =
            even_block_rows(table.rows, max_block_rows(&self.signature, members.len()));
        let tiles = BufferPool::new(|| Tiles::new(table.columns.len()));
        out.par_chunks_mut(block_rows * cells).enumerate().try_for_each(|(block, out)| {
            let (start, rows) = (block * block_rows, out.len() / cells);
            let reached: Vec<Vec<[u64; LANES]>> = tiles.with(|tiles| {
                tiles.load_columns(table, start..start + rows, self.columns().iter().copied());
                let walk = |member: &LeafSamples| {
                    tiles.iter().map(|tile| member.compact.walk(tile)).collect()
                };
                members.iter().map(walk).collect()
            });
            let mut mixture = Vec::new();
            for (row, out) in out.chunks_exact_mut(cells).enumerate() {
                job.check()?;
                mixture.clear();
                for (member, reached) in members.iter().zip(&reached) {
                    let payload = reached[row / LANES][row % LANES];
                    let own =
                        &member.samples[(payload >> 32) as usize..][..payload as u32 as usize];
                    mixture.extend(own.iter().map(|&(value, share)| (value, f64::from(share))));
                }
                read(&mut mixture, out);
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
}
