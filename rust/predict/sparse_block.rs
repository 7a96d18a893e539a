//! Rows of a sparse matrix, which walk a deep tree without being turned into columns.

use std::ops::Range;

use rayon::prelude::*;

use super::compact::Compact;
use super::key::number_key;
use crate::data::SparseRows;
use crate::support::buffer_pool::BufferPool;
use crate::support::error::Result;

/// One tree walks a whole block before the next, so that its nodes are fetched once for many rows.
const MAX_BLOCK_ROWS: usize = 4096;
/// This bounds the cells of a block's answers.
const MAX_BLOCK_CELLS: usize = 1 << 19;

pub struct SparseBlock {
    /// A column and a value, row after row, and by rising column within each.
    entries: Vec<(u32, f64)>,
    /// Where each row's entries start, and then the end.
    starts: Vec<usize>,
    /// One row's keys: those of zeros between walks, and then the spare one that leaves read.
    keys: Vec<u64>,
}

impl SparseBlock {
    /// Calls `answer(block, cells)` on all threads, with each block of rows and its part of `out`.
    pub fn for_each(
        matrix: &dyn SparseRows,
        out: &mut [f64],
        answer: impl Fn(&mut SparseBlock, &mut [f64]) -> Result<()> + Sync,
    ) -> Result<()> {
        let [rows, columns] = matrix.shape();
        let Some(width) = out.len().checked_div(rows) else { return Ok(()) };
        let most = (MAX_BLOCK_CELLS / width).clamp(1, MAX_BLOCK_ROWS);
        let size = most.min(rows.div_ceil(2 * rayon::current_num_threads()));
        let blocks = BufferPool::new(|| {
            let keys = std::iter::repeat_n(number_key(0.0), columns).chain([0]).collect();
            SparseBlock { entries: Vec::new(), starts: Vec::new(), keys }
        });
        out.par_chunks_mut(size * width).enumerate().try_for_each(|(nth, out)| {
            blocks.with(|block| {
                block.load(matrix, nth * size..nth * size + out.len() / width)?;
                answer(block, out)
            })
        })
    }

    fn load(&mut self, matrix: &dyn SparseRows, rows: Range<usize>) -> Result<()> {
        self.entries.clear();
        self.starts.clear();
        self.starts.push(0);
        for row in rows {
            matrix.append_row(row, &mut self.entries)?;
            self.starts.push(self.entries.len());
        }
        Ok(())
    }

    pub fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub fn entries(&self, row: usize) -> &[(u32, f64)] {
        &self.entries[self.starts[row]..self.starts[row + 1]]
    }

    /// One row, as the function from column to value that the plain walker takes.
    pub fn row(&self, row: usize) -> impl Fn(usize) -> f64 + Copy + '_ {
        let entries = self.entries(row);
        move |column| {
            let found = entries.binary_search_by_key(&(column as u32), |entry| entry.0);
            found.map_or(0.0, |at| entries[at].1)
        }
    }

    /// The payload that a row reaches.
    #[inline]
    pub fn walk(&mut self, compact: &Compact, row: usize) -> u64 {
        let (entries, keys) =
            (&self.entries[self.starts[row]..self.starts[row + 1]], &mut self.keys[..]);
        entries.iter().for_each(|&(column, value)| keys[column as usize] = number_key(value));
        let payload = compact.walk_mostly_zeros(keys);
        entries.iter().for_each(|&(column, _)| keys[column as usize] = number_key(0.0));
        payload
    }
}
