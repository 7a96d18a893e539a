//! The mean of the members' answers. Members are added in order, whatever the threads.

use rayon::prelude::*;

use super::{Forest, Member};
use crate::data::{ResponseKind, Signature, SparseRows, Table};
use crate::model::{DeepModel, Link, Model, Output, StagedModel, first_largest};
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

    /// A row's cells, from its `sum` over so many members.
    #[inline(always)]
    fn write(&self, sum: &[f64], members: usize, output: Output, cells: &mut [f64]) {
        let members = members as f64;
        if output != Output::Proba {
            return cells[0] = self.floor_of_answers() + self.sums().answer(sum, members);
        }
        match cells {
            [first, second] => (*first, *second) = (1.0 - sum[0] / members, sum[0] / members),
            _ => cells.iter_mut().zip(sum).for_each(|(cell, sum)| *cell = sum / members),
        }
        for (cell, floor) in cells.iter_mut().zip(&self.floors) {
            *cell = floor + self.vote_weight * *cell;
        }
    }

    /// [`write`](Self::write) for each of some rows.
    fn write_all(&self, sums: &[f64], members: usize, output: Output, out: &mut [f64]) {
        let rows = sums.chunks_exact(self.sums().width()).zip(out.chunks_mut(self.width(output)));
        rows.for_each(|(sum, cells)| self.write(sum, members, output, cells));
    }

    /// Calls `write(sums, cells)` with each block of rows' sums and its part of `out`.
    fn for_each_block(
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
                tiles.load_columns(table, start..start + rows, self.columns());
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
                write(&sums, out);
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

    fn as_staged(&self) -> Option<&dyn StagedModel> {
        Some(self)
    }

    fn columns_read(&self) -> Option<&[usize]> {
        Some(self.columns())
    }

    fn predict(&self, table: &Table, output: Output, out: &mut [f64], job: &Job) -> Result<()> {
        self.for_each_block(&self.members, table, out, job, |sums, out| {
            self.write_all(sums, self.members.len(), output, out)
        })
    }

    fn predict_one(&self, row: &[f64], output: Output, out: &mut [f64]) {
        let mut keys = vec![0; row.len()];
        for &column in self.columns() {
            keys[column] = key(row[column], self.signature.kinds[column]);
        }
        let mut sum = vec![0.0; self.sums().width()];
        for member in &self.members {
            self.sums().add(member, member.compact.walk_one(|column| keys[column]), &mut sum);
        }
        self.write(&sum, self.members.len(), output, out);
    }
}

impl DeepModel for Forest {
    fn predict_sparse(
        &self,
        matrix: &dyn SparseRows,
        output: Output,
        out: &mut [f64],
        job: &Job,
    ) -> Result<()> {
        let (layout, width) = (self.sums(), self.sums().width());
        SparseBlock::for_each(matrix, out, |block, out| {
            let mut sums = vec![0.0; block.rows() * width];
            for member in &self.members {
                job.check()?;
                for (row, sum) in sums.chunks_exact_mut(width).enumerate() {
                    layout.add(member, block.walk(&member.compact, row), sum);
                }
            }
            self.write_all(&sums, self.members.len(), output, out);
            Ok(())
        })
    }
}

impl StagedModel for Forest {
    fn stage_shape(&self) -> (usize, usize) {
        (self.members.len(), self.sums().width())
    }

    fn add_stage(
        &self,
        table: &Table,
        stage: usize,
        sums: &mut [f64],
        output: Output,
        out: &mut [f64],
        job: &Job,
    ) -> Result<()> {
        self.for_each_block(&self.members[stage..=stage], table, sums, job, |votes, sums| {
            sums.iter_mut().zip(votes).for_each(|(sum, vote)| *sum += vote);
        })?;
        self.write_all(sums, stage + 1, output, out);
        Ok(())
    }
}
