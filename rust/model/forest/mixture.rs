//! A row's neighbours: the training responses in the leaves that it reaches.

use rayon::prelude::*;

use super::member::{Counter, kept_responses, response_counter, varied_rows};
use super::prediction::{even_block_rows, max_block_rows};
use super::{Forest, Member};
use crate::data::{Signature, Table};
use crate::predict::compact::Compact;
use crate::predict::key::key;
use crate::predict::tile::{LANES, Tiles};
use crate::support::buffer_pool::BufferPool;
use crate::support::error::{Error, Result};
use crate::support::job::Job;

/// A response and its fraction of its leaf's weight.
pub type LeafResponse = (f64, f32);

/// A member compiled so that a leaf's payload is a start in its responses above a length, or an
/// index into `means` above a length of zero.
pub struct LeafSamples {
    compact: Compact,
    means: Vec<f64>,
}

/// The ways in which a regression tree's responses may be divided among its leaves.
pub(super) const RESPONSE_COUNTERS: &[Counter] = &[kept_responses, varied_rows];

impl LeafSamples {
    pub fn of_responses(member: &Member, signature: &Signature) -> Result<Self> {
        LeafSamples::new(member, RESPONSE_COUNTERS, signature)
    }

    fn new(member: &Member, counters: &[Counter], signature: &Signature) -> Result<Self> {
        let tree = member.bare_tree();
        let count = response_counter(&tree, member.record.leaf_responses.len(), counters)
            .ok_or_else(|| Error::Invalid("the responses do not fit the leaves".into()))?;
        // Leaves are compiled from left to right, the order of the responses.
        let (mut end, mut means) = (0, Vec::new());
        let compact = Compact::new(&tree, &signature.kinds, |leaf| {
            let (leaf, start) = (&tree.nodes[leaf], end);
            end += count(leaf) as u64;
            if end > start {
                return start << 32 | (end - start);
            }
            means.push(leaf.value);
            (means.len() as u64 - 1) << 32
        });
        Ok(LeafSamples { compact, means })
    }

    /// The payload of the leaf that a row reaches.
    pub fn walk(&self, table: &Table, row: usize) -> u64 {
        self.compact.walk_one(|column| {
            table.columns.get(column).map_or(0, |column| key(column.value(row), column.kind()))
        })
    }

    /// Calls `add(response, fraction)` for those of a leaf of the `member` that this was made from.
    #[inline]
    pub fn for_each(&self, member: &Member, payload: u64, mut add: impl FnMut(f64, f64)) {
        match ((payload >> 32) as usize, payload as u32 as usize) {
            (index, 0) => add(self.means[index], 1.0),
            (start, count) => {
                let own = &member.record.leaf_responses[start..][..count];
                own.iter().for_each(|&(value, fraction)| add(value, fraction.into()));
            }
        }
    }
}

impl Forest {
    /// Calls `read(row, mixture, cells)` with each row's weighted responses and its part of `out`.
    pub(super) fn for_each_mixture(
        &self,
        counters: &[Counter],
        table: &Table,
        out: &mut [f64],
        job: &Job,
        read: impl Fn(usize, &mut [(f64, f64)], &mut [f64]) + Sync,
    ) -> Result<()> {
        if out.is_empty() {
            return Ok(());
        }
        let (members, cells) = (self.leaf_samples(counters, job)?, out.len() / table.rows);
        let block_rows =
            even_block_rows(table.rows, max_block_rows(&self.signature, members.len()));
        let tiles = BufferPool::new(|| Tiles::new(table.columns.len()));
        out.par_chunks_mut(block_rows * cells).enumerate().try_for_each(|(block, out)| {
            let (start, rows) = (block * block_rows, out.len() / cells);
            let reached: Vec<Vec<[u64; LANES]>> = tiles.with(|tiles| {
                tiles.load_columns(table, start..start + rows, self.columns());
                let walk = |member: &LeafSamples| {
                    tiles.iter().map(|tile| member.compact.walk(tile)).collect()
                };
                members.iter().map(walk).collect()
            });
            let mut mixture = Vec::new();
            for (row, out) in out.chunks_exact_mut(cells).enumerate() {
                job.check()?;
                mixture.clear();
                for ((member, leaves), reached) in self.members.iter().zip(members).zip(&reached) {
                    let payload = reached[row / LANES][row % LANES];
                    leaves.for_each(member, payload, |value, fraction| {
                        mixture.push((value, fraction))
                    });
                }
                read(start + row, &mut mixture, out);
            }
            Ok(())
        })
    }

    /// Built at the first call, since most forests are asked for neither quantiles nor curves.
    fn leaf_samples(&self, counters: &[Counter], job: &Job) -> Result<&[LeafSamples]> {
        if let Some(members) = self.leaf_samples.get() {
            return Ok(members);
        }
        let compile = |member: &Member| {
            job.check()?;
            LeafSamples::new(member, counters, &self.signature)
        };
        let members: Vec<_> = self.members.par_iter().map(compile).collect::<Result<_>>()?;
        Ok(self.leaf_samples.get_or_init(|| Box::new(members)))
    }
}
