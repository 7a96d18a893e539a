//! Row-wise histograms of byte columns. Most of a fit's time is spent here.

use std::cell::Cell;

use super::PackedGradHess;
use crate::simd::{prefetch, vectorised};

/// The most columns in a panel: a row is then copied by one instruction.
const PANEL_COLUMNS: usize = 32;
/// The most columns summed in one pass: their cells must stay in the first-level cache.
const PASS_COLUMNS: usize = 5;
/// Rows gathered at a time: they must stay in the second-level cache through all passes.
const BLOCK_ROWS: usize = 4096;
const PREFETCH_ROWS: usize = 24;
/// Cells after the last column, so that any byte can index any column without a check.
pub const SPARE_CELLS: usize = 256;

/// Some byte columns again, row by row, so that a scattered row costs one cache miss.
struct Panel {
    /// Where each column's cells start.
    starts: Vec<usize>,
    /// With `PANEL_COLUMNS` spare bytes at the end.
    codes: Vec<u8>,
}

pub struct Panels(Vec<Panel>);

/// The rows of a node, gathered a block at a time.
#[derive(Default)]
pub struct Block {
    codes: Vec<u8>,
    pairs: Vec<PackedGradHess>,
}

impl Panels {
    /// Each column comes with where its cells start.
    pub fn new(columns: &[(&[u8], usize)], rows: usize) -> Self {
        let panel = |columns: &[(&[u8], usize)]| {
            let mut codes = vec![0; rows * columns.len() + PANEL_COLUMNS];
            for (row, cells) in codes.chunks_exact_mut(columns.len()).take(rows).enumerate() {
                cells.iter_mut().zip(columns).for_each(|(cell, column)| *cell = column.0[row]);
            }
            Panel { starts: columns.iter().map(|column| column.1).collect(), codes }
        };
        Panels(columns.chunks(PANEL_COLUMNS).map(panel).collect())
    }

    /// Adds the histogram of `rows`, which are distinct, to `cells`.
    pub fn add(
        &self,
        pairs: &[PackedGradHess],
        rows: &[u32],
        block: &mut Block,
        cells: &mut [PackedGradHess],
    ) {
        let cells = Cell::from_mut(cells).as_slice_of_cells();
        block.pairs.resize(pairs.len().min(BLOCK_ROWS), PackedGradHess::default());
        block.codes.resize((block.pairs.len() + 1) * PANEL_COLUMNS, 0);
        for panel in &self.0 {
            if rows.len() == pairs.len() {
                let blocks = panel.codes.chunks(BLOCK_ROWS * panel.starts.len());
                for (codes, pairs) in blocks.zip(pairs.chunks(BLOCK_ROWS)) {
                    add_block(codes, pairs, &panel.starts, cells);
                }
                continue;
            }
            for rows in rows.chunks(BLOCK_ROWS) {
                let gathered = &mut block.pairs[..rows.len()];
                vectorised(
                    #[inline(always)]
                    || gather(panel, pairs, rows, &mut block.codes, gathered),
                );
                add_block(&block.codes, gathered, &panel.starts, cells);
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
