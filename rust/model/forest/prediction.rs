//! The mean of the members' answers. Members are added in order, whatever the threads.

use rayon::prelude::*;

use super::{Forest, Member};
use crate::data::{ResponseKind, Signature, SparseRows, Table};
use crate::model::{DeepModel, Link, Model, first_largest};
use crate::predict::key::key;
use crate::predict::sparse_block::SparseBlock;
use crate::predict::tile::{LANES, Tiles};
use crate::support::error::Result;
use crate::support::job::Job;

/// One member walks a whole block before the next, so that its nodes are fetched once for many
/// rows. This bounds the cells of a block's tiles and sums.
const BLOCK_CELLS: usize = 1 << 19;

/// How a row's sum over members is kept: one number for regression and for two classes.
#[derive(Clone, Copy)]
pub struct VoteLayout(pub ResponseKind);

impl VoteLayout {
    pub fn is_scalar(self) -> bool {
        matches!(self.0, ResponseKind::Numeric | ResponseKind::Classes(2))
    }

    pub fn width(self) -> usize {
        if self.is_scalar() { 1 } else { self.0.width() }
    }

    #[inline]
    pub fn add(self, member: &Member, payload: u64, sum: &mut [f64]) {
        if self.is_scalar() {
            sum[0] += f64::from_bits(payload);
        } else {
            member.for_each_probability(payload, |class, probability| sum[class] += probability);
        }
    }

    /// The mean, or the class with the most votes.
    #[inline]
    pub fn answer(self, sum: &[f64], members: f64) -> f64 {
        match self.0 {
            ResponseKind::Numeric => sum[0] / members,
            ResponseKind::Classes(2) => f64::from(sum[0] / members > 0.5),
            ResponseKind::Classes(_) => first_largest(sum) as f64,
        }
    }
}

/// The most rows in a block, a multiple of [`LANES`].
pub fn max_block_rows(signature: &Signature, sum_cells: usize) -> usize {
    (BLOCK_CELLS / (signature.kinds.len() + sum_cells)).next_multiple_of(LANES).max(LANES)
}

/// Blocks as large as may be, but as many for each thread.
pub fn even_block_rows(rows: usize, most: usize) -> usize {
    let blocks = rows.div_ceil(most).next_multiple_of(rayon::current_num_threads());
    rows.div_ceil(blocks).next_multiple_of(LANES)
}

impl Forest {
    fn sums(&self) -> VoteLayout {
        VoteLayout(self.signature.response)
    }

    #[inline]
    fn answer(&self, sum: &[f64], members: f64) -> f64 {
        self.floor_of_answers() + self.sums().answer(sum, members)
    }

    fn sum_of_one(&self, row: &[f64]) -> Vec<f64> {
        let mut keys = vec![0; row.len()];
        for &column in self.columns() {
            keys[column] = key(row[column], self.signature.kinds[column]);
        }
        let mut sum = vec![0.0; self.sums().width()];
        for member in &self.members {
            self.sums().add(member, member.compact.walk_one(|column| keys[column]), &mut sum);
        }
        sum
    }

    #[inline]
    fn write_proba(&self, sum: &[f64], members: f64, proba: &mut [f64]) {
        match proba {
            [first, second] => (*first, *second) = (1.0 - sum[0] / members, sum[0] / members),
            _ => proba.iter_mut().zip(sum).for_each(|(cell, sum)| *cell = sum / members),
        }
        for (cell, floor) in proba.iter_mut().zip(&self.floors) {
            *cell = floor + self.vote_weight * *cell;
        }
    }

    /// Adds a member to `sums`, rows × the width of the [`VoteLayout`], and fills `out` with the
    /// answers or the probabilities of the members up to it.
    pub fn add_member(
        &self,
        table: &Table,
        index: usize,
        sums: &mut [f64],
        gives_proba: bool,
        out: &mut [f64],
        job: &Job,
    ) -> Result<()> {
        self.for_each_sum(&self.members[index..=index], table, sums, job, |votes, sum| {
            sum.iter_mut().zip(votes).for_each(|(sum, vote)| *sum += vote);
        })?;
        let (sums, members) = (sums.chunks_exact(self.sums().width()), (index + 1) as f64);
        if gives_proba {
            let rows = sums.zip(out.chunks_exact_mut(self.floors.len()));
            rows.for_each(|(sum, proba)| self.write_proba(sum, members, proba));
        } else {
            sums.zip(out).for_each(|(sum, cell)| *cell = self.answer(sum, members));
        }
        Ok(())
    }

    /// Calls `write(sum, cells)` with each row's sum and its part of `out`.
    fn for_each_sum(
        &self,
        members: &[Member],
        table: &Table,
        out: &mut [f64],
        job: &Job,
        write: impl Fn(&[f64], &mut [f64]) + Sync,
    ) -> Result<()> {
        let Some(cells) = out.len().checked_div(table.rows) else { return Ok(()) };
        let (layout, width) = (self.sums(), self.sums().width());
        let block_rows = even_block_rows(table.rows, max_block_rows(&self.signature, width));
        out.par_chunks_mut(block_rows * cells).enumerate().try_for_each_init(
            || Tiles::new(table.columns.len()),
            |tiles, (block, out)| {
                let (start, rows) = (block * block_rows, out.len() / cells);
                tiles.load_columns(table, start..start + rows, self.columns().iter().copied());
                let mut sums = vec![0.0; rows * width];
                for member in members {
                    job.check()?;
                    for (tile, sums) in tiles.iter().zip(sums.chunks_mut(LANES * width)) {
                        let payloads = member.compact.walk(tile);
                        if layout.is_scalar() {
                            sums.iter_mut()
                                .zip(&payloads)
                                .for_each(|(sum, &x)| *sum += f64::from_bits(x));
                        } else {
                            let rows = sums.chunks_exact_mut(width).zip(&payloads);
                            rows.for_each(|(sum, &payload)| layout.add(member, payload, sum));
                        }
                    }
                }
                sums.chunks_exact(width)
                    .zip(out.chunks_exact_mut(cells))
                    .for_each(|(s, c)| write(s, c));
                Ok(())
            },
        )
    }
}

impl Model for Forest {
    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn link(&self) -> Link {
        Link::Identity
    }

    fn as_deep(&self) -> Option<&dyn DeepModel> {
        Some(self)
    }

    fn columns_read(&self) -> Option<&[usize]> {
        Some(self.columns())
    }

    fn predict(&self, table: &Table, out: &mut [f64], job: &Job) -> Result<()> {
        let members = self.members.len() as f64;
        self.for_each_sum(&self.members, table, out, job, |sum, cell| {
            cell[0] = self.answer(sum, members)
        })
    }

    fn predict_proba(&self, table: &Table, out: &mut [f64], job: &Job) -> Result<()> {
        let members = self.members.len() as f64;
        self.for_each_sum(&self.members, table, out, job, |sum, proba| {
            self.write_proba(sum, members, proba)
        })
    }

    fn predict_proba_one(&self, row: &[f64], out: &mut [f64]) {
        self.write_proba(&self.sum_of_one(row), self.members.len() as f64, out);
    }

    fn predict_one(&self, row: &[f64]) -> f64 {
        self.answer(&self.sum_of_one(row), self.members.len() as f64)
    }
}

impl DeepModel for Forest {
    fn predict_sparse(
        &self,
        matrix: &dyn SparseRows,
        gives_proba: bool,
        out: &mut [f64],
        job: &Job,
    ) -> Result<()> {
        let (layout, width, members) =
            (self.sums(), self.sums().width(), self.members.len() as f64);
        SparseBlock::for_each(matrix, out, |block, out| {
            let mut sums = vec![0.0; block.rows() * width];
            for member in &self.members {
                job.check()?;
                for (row, sum) in sums.chunks_exact_mut(width).enumerate() {
                    layout.add(member, block.walk(&member.compact, row), sum);
                }
            }
            for (sum, cells) in
                sums.chunks_exact(width).zip(out.chunks_exact_mut(out.len() / block.rows()))
            {
                match gives_proba {
                    true => self.write_proba(sum, members, cells),
                    false => cells[0] = self.answer(sum, members),
                }
            }
            Ok(())
        })
    }
}
