//! GradStats the gradients of a node's rows by bin. Most of a fit's time is spent here.

use std::cell::Cell;
use std::ops::Range;

use super::quantise::PackedGradHess;
use crate::data::bins::Codes;
use crate::simd::prefetch;
use crate::simd::vectorised;

/// The most columns in a panel: a row is then copied by one instruction.
const PANEL_COLUMNS: usize = 32;
/// The most columns summed in one pass: their cells must stay in the first-level cache.
const PASS_COLUMNS: usize = 5;
/// Rows gathered at a time: they must stay in the second-level cache through all passes.
const BLOCK_ROWS: usize = 4096;
const PREFETCH_ROWS: usize = 24;
/// Cells after the last column, so that any byte can index any column without a check.
const SPARE_CELLS: usize = 256;

/// Some byte columns again, row by row, so that a scattered row costs one cache miss.
struct Panel {
    /// Where each column's cells start.
    starts: Vec<usize>,
    /// With `PANEL_COLUMNS` spare bytes at the end.
    codes: Vec<u8>,
}

pub struct HistogramBuilder {
    panels: Vec<Panel>,
    /// Where each column's cells start, and where the last ends.
    starts: Vec<usize>,
    block_codes: Vec<u8>,
    block_pairs: Vec<PackedGradHess>,
}

impl HistogramBuilder {
    pub fn new(columns: &[Codes], bin_counts: &[usize], rows: usize) -> Self {
        let mut starts = vec![0];
        bin_counts.iter().for_each(|count| starts.push(starts[starts.len() - 1] + count));
        let bytes: Vec<(&[u8], usize)> = (columns.iter().zip(&starts))
            .filter_map(|(column, &start)| match column {
                Codes::Bytes(codes) => Some((&codes[..], start)),
                _ => None,
            })
            .collect();
        let panel = |columns: &[(&[u8], usize)]| {
            let mut codes = vec![0; rows * columns.len() + PANEL_COLUMNS];
            for (row, cells) in codes.chunks_exact_mut(columns.len()).take(rows).enumerate() {
                cells.iter_mut().zip(columns).for_each(|(cell, column)| *cell = column.0[row]);
            }
            Panel { starts: columns.iter().map(|column| column.1).collect(), codes }
        };
        let block_rows = rows.min(BLOCK_ROWS);
        HistogramBuilder {
            panels: bytes.chunks(PANEL_COLUMNS).map(panel).collect(),
            starts,
            block_codes: vec![0; (block_rows + 1) * PANEL_COLUMNS],
            block_pairs: vec![PackedGradHess::default(); block_rows],
        }
    }

    pub fn cells_of(&self, column: usize) -> Range<usize> {
        self.starts[column]..self.starts[column + 1]
    }

    /// Replaces `cells` by the histogram of `rows`, which are distinct.
    pub fn sum(
        &mut self,
        columns: &[Codes],
        pairs: &[PackedGradHess],
        rows: &[u32],
        cells: &mut Vec<PackedGradHess>,
    ) {
        cells.clear();
        cells.resize(self.starts[columns.len()] + SPARE_CELLS, PackedGradHess::default());
        for (column, &start) in columns.iter().zip(&self.starts) {
            let Codes::Wide(codes) = column else { continue };
            for &row in rows {
                let cell = &mut cells[start + codes[row as usize] as usize];
                *cell = *cell + pairs[row as usize];
            }
        }
        let cells = Cell::from_mut(&mut cells[..]).as_slice_of_cells();
        for panel in &self.panels {
            let width = panel.starts.len();
            if rows.len() == pairs.len() {
                for (codes, pairs) in
                    panel.codes.chunks(BLOCK_ROWS * width).zip(pairs.chunks(BLOCK_ROWS))
                {
                    add_block(codes, pairs, &panel.starts, cells);
                }
                continue;
            }
            for block in rows.chunks(BLOCK_ROWS) {
                let block_pairs = &mut self.block_pairs[..block.len()];
                vectorised(
                    #[inline(always)]
                    || gather(panel, pairs, block, &mut self.block_codes, block_pairs),
                );
                add_block(&self.block_codes, block_pairs, &panel.starts, cells);
            }
        }
    }
}

#[inline(always)]
fn gather(
    panel: &Panel,
    pairs: &[PackedGradHess],
    rows: &[u32],
    codes: &mut [u8],
    gathered: &mut [PackedGradHess],
) {
    let (source, width) = (&panel.codes[..], panel.starts.len());
    for (index, (&row, pair)) in rows.iter().zip(gathered).enumerate() {
        if let Some(&ahead) = rows.get(index + PREFETCH_ROWS) {
            prefetch(source.as_ptr().wrapping_add(ahead as usize * width));
            prefetch(source.as_ptr().wrapping_add(ahead as usize * width + PANEL_COLUMNS - 1));
            prefetch(pairs.as_ptr().wrapping_add(ahead as usize));
        }
        *pair = pairs[row as usize];
        // The surplus is overwritten by the next row.
        let row = &source[row as usize * width..][..PANEL_COLUMNS];
        codes[index * width..][..PANEL_COLUMNS].copy_from_slice(row);
    }
}

fn add_block(
    codes: &[u8],
    pairs: &[PackedGradHess],
    starts: &[usize],
    cells: &[Cell<PackedGradHess>],
) {
    let width = starts.len();
    let mut first = 0;
    for passes_left in (1..=width.div_ceil(PASS_COLUMNS)).rev() {
        let columns = (width - first).div_ceil(passes_left);
        let pass = [add::<1>, add::<2>, add::<3>, add::<4>, add::<PASS_COLUMNS>][columns - 1];
        pass(codes, pairs, starts, first, cells);
        first += columns;
    }
}

/// Adds each row's pair to its cell in the `N` columns from `first`.
fn add<const N: usize>(
    codes: &[u8],
    pairs: &[PackedGradHess],
    starts: &[usize],
    first: usize,
    cells: &[Cell<PackedGradHess>],
) {
    let columns: [&[Cell<PackedGradHess>; SPARE_CELLS]; N] = std::array::from_fn(|column| {
        cells[starts[first + column]..].first_chunk().expect("there are spare cells")
    });
    assert!(first + N <= starts.len());
    for (row, &pair) in codes.chunks_exact(starts.len()).zip(pairs) {
        for (column, &code) in columns.iter().zip(&row[first..first + N]) {
            let cell = &column[usize::from(code)];
            cell.set(cell.get() + pair);
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::learn::boost::quantise::{Peaks, Units};
    use crate::random::stream;

    #[test]
    fn histograms_equal_plain_sums() {
        let (mut random, rows) = (stream(2, 0), 9000);
        let units = Units::new(Peaks { gradient: 1.0, hessian: 1.0, loss: 1.0 }, rows as u64);
        let pairs: Vec<_> = (0..rows)
            .map(|_| units.pair(random.random_range(-1.0..1.0), random.random()))
            .collect();
        for width in [1, 2, 4, 10, 39] {
            let counts: Vec<usize> = [700, 256, 2, 31].into_iter().cycle().take(width).collect();
            let bins: Vec<Vec<usize>> = (counts.iter())
                .map(|&count| (0..rows).map(|_| random.random_range(0..count)).collect())
                .collect();
            let code = |(bins, &count): (&Vec<usize>, &usize)| match count {
                ..=256 => Codes::Bytes(bins.iter().map(|&bin| bin as u8).collect()),
                _ => Codes::Wide(bins.iter().map(|&bin| bin as u32).collect()),
            };
            let columns: Vec<_> = bins.iter().zip(&counts).map(code).collect();
            let (mut builder, mut cells) =
                (HistogramBuilder::new(&columns, &counts, rows), Vec::new());
            for stride in [1, 2, 1000] {
                let chosen: Vec<u32> = (0..rows as u32).rev().step_by(stride).collect();
                builder.sum(&columns, &pairs, &chosen, &mut cells);
                for (column, bins) in bins.iter().enumerate() {
                    let mut plain = vec![PackedGradHess::default(); counts[column]];
                    for row in chosen.iter().map(|&row| row as usize) {
                        plain[bins[row]] = plain[bins[row]] + pairs[row];
                    }
                    assert_eq!(cells[builder.cells_of(column)], plain);
                }
            }
        }
    }
}
