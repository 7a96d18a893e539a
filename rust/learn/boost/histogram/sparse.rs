//! Histograms of the columns that are mostly one bin, in time that follows their other entries.
//! The common bin is left empty, and found later by subtraction.

use std::ops::Range;

use super::PackedGradHess;
use crate::simd::prefetch;

/// A node with fewer than one entry for this many cells notes the columns that it touches.
const CELLS_PER_ENTRY: usize = 8;
const PREFETCH_ROWS: usize = 8;

/// Compressed sparse rows, whose entries are cells.
pub struct SparseRows {
    row_starts: Vec<usize>,
    entries: Vec<u32>,
    /// Where each column's cells start, and where the last ends.
    starts: Vec<usize>,
    column_of_cell: Vec<u32>,
}

#[derive(Default)]
pub struct SparseHistogram {
    cells: Vec<PackedGradHess>,
    /// The columns that have entries, if they were noted.
    touched: Option<Vec<u32>>,
    is_touched: Vec<bool>,
}

impl SparseRows {
    /// Each column is its rows, their bins, and its number of bins.
    pub fn new(columns: &[(&[u32], &[u8], usize)], rows: usize) -> Self {
        let (mut starts, mut column_of_cell) = (vec![0], Vec::new());
        let mut row_starts = vec![0; if columns.is_empty() { 0 } else { rows + 2 }];
        for (&(rows, _, bins), column) in columns.iter().zip(0..) {
            column_of_cell.extend(std::iter::repeat_n(column, bins));
            starts.push(column_of_cell.len());
            rows.iter().for_each(|&row| row_starts[row as usize + 2] += 1);
        }
        // A counting sort, whose cursors end as the starts of the next rows.
        (1..row_starts.len()).for_each(|row| row_starts[row] += row_starts[row - 1]);
        let mut entries = vec![0; row_starts.pop().unwrap_or(0)];
        for (&(rows, bins, _), &start) in columns.iter().zip(&starts) {
            for (&row, &bin) in rows.iter().zip(bins) {
                let cursor = &mut row_starts[row as usize + 1];
                entries[*cursor] = start as u32 + u32::from(bin);
                *cursor += 1;
            }
        }
        SparseRows { row_starts, entries, starts, column_of_cell }
    }

    pub fn build(&self, pairs: &[PackedGradHess], rows: &[u32], histogram: &mut SparseHistogram) {
        let SparseHistogram { cells, touched, is_touched } = histogram;
        if self.column_of_cell.is_empty() {
            return;
        }
        is_touched.resize(self.starts.len(), false);
        match touched.take() {
            None => cells.clear(),
            Some(columns) => columns.into_iter().map(|column| column as usize).for_each(|column| {
                cells[self.starts[column]..self.starts[column + 1]].fill(PackedGradHess::default());
                is_touched[column] = false;
            }),
        }
        cells.resize(self.column_of_cell.len(), PackedGradHess::default());
        let of_row = |&row: &u32| {
            &self.entries[self.row_starts[row as usize]..self.row_starts[row as usize + 1]]
        };
        for (index, row) in rows.iter().enumerate() {
            if let Some(&ahead) = rows.get(index + PREFETCH_ROWS) {
                let first = self.entries.as_ptr().wrapping_add(self.row_starts[ahead as usize]);
                prefetch(first);
                prefetch(first.wrapping_add(16));
            }
            let pair = pairs[*row as usize];
            of_row(row).iter().for_each(|&cell| cells[cell as usize] = cells[cell as usize] + pair);
        }
        if rows.len() * self.entries.len() / pairs.len() * CELLS_PER_ENTRY < cells.len() {
            let columns =
                rows.iter().flat_map(of_row).map(|&cell| self.column_of_cell[cell as usize]);
            let is_new = |&column: &u32| !std::mem::replace(&mut is_touched[column as usize], true);
            *touched = Some(columns.filter(is_new).collect());
        }
    }

    /// `None` if the columns are known to be empty.
    #[inline]
    pub fn columns<'a>(
        &self,
        histogram: &'a SparseHistogram,
        columns: Range<usize>,
    ) -> Option<&'a [PackedGradHess]> {
        let cells = self.starts[columns.start]..self.starts[columns.end];
        (histogram.touched.is_none() || histogram.is_touched[columns].contains(&true))
            .then(|| &histogram.cells[cells])
    }
}
