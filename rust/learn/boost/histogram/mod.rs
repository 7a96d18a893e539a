//! Sums the gradients of a node's rows by bin.
//!
//! A large node is summed at once, by the threads that hold its rows. A small one is summed a panel
//! at a time, by the thread that searches that panel, so that its cells never leave the cache.

mod dense;
mod layout;
mod sparse;

use std::sync::Arc;

use aligned_vec::{AVec, ConstAlign};
use once_cell::race::OnceBox;

pub use layout::{Group, LANES, Lane, Layout, Panel, Storage};

use super::quantise::{CellFormat, PackedGradHess};
use crate::data::bins::Codes;
use crate::simd::prefetch;
use dense::{Block, DenseRows};
use sparse::SparseBins;

/// Rows summed at a time: they must stay in the second-level cache through all the panels.
const BLOCK_ROWS: usize = 2048;
const PREFETCH_ROWS: usize = 48;
/// A node with more rows in one shard is summed at once, as they would not stay in that cache.
const MAX_DEFERRED_ROWS: usize = 8192;
/// With so many panels for each shard, threads share them evenly enough.
const ENOUGH_PANELS: usize = 4;
/// What it costs to clear a cell and hand it to another thread, in dense additions.
const MERGE_COST: f64 = 4.0;

/// Cells that start at a cache line, so that each bin of a group is one line.
pub type Cells = AVec<PackedGradHess, ConstAlign<64>>;

pub fn zeroed_cells(count: usize) -> Cells {
    let mut cells = Cells::with_capacity(0, count);
    cells.resize(count, PackedGradHess::default());
    cells
}

/// A shard's columns, which never change.
pub struct HistogramBuilder {
    pub columns: Vec<Codes>,
    rows: usize,
    layout: Arc<Layout>,
    max_deferred_rows: usize,
    /// Made when first needed, which for validation rows is never.
    row_wise: OnceBox<RowWise>,
}

/// The columns again, in the forms that are quickest to sum.
struct RowWise {
    dense: DenseRows,
    /// For each panel.
    sources: Vec<Source>,
}

enum Source {
    /// The number of the panel's first group among the dense and wide ones.
    Dense(usize),
    Sparse(SparseBins),
}

/// One node's histogram, or what it takes to make it.
#[derive(Default)]
pub struct Histogram {
    /// Whether `rows` and their `pairs` are yet to be summed. If not, `cells` has the sums.
    is_deferred: bool,
    rows: Vec<u32>,
    pairs: Vec<PackedGradHess>,
    cells: Option<Cells>,
    block: Block,
}

impl HistogramBuilder {
    /// `shards` is how many hold rows of this table.
    pub fn new(columns: Vec<Codes>, layout: Arc<Layout>, rows: usize, shards: usize) -> Self {
        let mut max_deferred_rows = MAX_DEFERRED_ROWS;
        if shards > 1 && layout.panels.len() < ENOUGH_PANELS * shards {
            let break_even = MERGE_COST * layout.cells as f64 / layout.row_cost;
            max_deferred_rows = max_deferred_rows.min(break_even as usize);
        }
        HistogramBuilder { columns, rows, layout, max_deferred_rows, row_wise: OnceBox::new() }
    }

    /// Replaces `histogram` by that of some rising `rows`. `pairs` has an entry for every row.
    pub fn build(&self, pairs: &[PackedGradHess], rows: &[u32], histogram: &mut Histogram) {
        let RowWise { dense, sources } = self.row_wise();
        let gather = |rows: &[u32], gathered: &mut Vec<PackedGradHess>| {
            gathered.clear();
            let later = rows.get(PREFETCH_ROWS..).unwrap_or_default();
            gathered.extend(rows.iter().zip(later).map(|(&row, &later)| {
                prefetch(pairs.as_ptr().wrapping_add(later as usize));
                pairs[row as usize]
            }));
            gathered.extend(rows[later.len()..].iter().map(|&row| pairs[row as usize]));
        };
        histogram.is_deferred = rows.len() <= self.max_deferred_rows;
        if histogram.is_deferred {
            rows.clone_into(&mut histogram.rows);
            return gather(rows, &mut histogram.pairs);
        }
        let cells = histogram.cells.get_or_insert_with(|| zeroed_cells(self.layout.cells));
        cells.fill(PackedGradHess::default());
        for (block, own) in rows.chunks(BLOCK_ROWS).enumerate() {
            let pairs = if rows.len() == pairs.len() {
                &pairs[block * BLOCK_ROWS..][..own.len()]
            } else {
                gather(own, &mut histogram.pairs);
                &histogram.pairs
            };
            dense.add_to_all(own, pairs, &mut histogram.block, cells);
            for (panel, source) in self.layout.panels.iter().zip(sources) {
                if let Source::Sparse(sparse) = source {
                    sparse.add(own, pairs, &mut cells[panel.cells.clone()]);
                }
            }
        }
    }

    /// See [`super::command::Rows::add_histogram`].
    pub fn add_to(
        &self,
        cells: &mut [PackedGradHess],
        histogram: &Histogram,
        panel: usize,
        format: CellFormat,
    ) {
        let range = self.layout.panels[panel].cells.clone();
        match &histogram.cells {
            Some(sums) if !histogram.is_deferred => format.add(cells, &sums[range]),
            _ if format.is_wide => {
                let mut sums = zeroed_cells(range.len());
                self.add_rows(panel, &histogram.rows, &histogram.pairs, &mut sums);
                format.add(cells, &sums);
            }
            _ => self.add_rows(panel, &histogram.rows, &histogram.pairs, cells),
        }
    }

    /// `pairs` are those of `rows`, and `cells` those of the panel.
    fn add_rows(
        &self,
        panel: usize,
        rows: &[u32],
        pairs: &[PackedGradHess],
        cells: &mut [PackedGradHess],
    ) {
        let (RowWise { dense, sources }, groups) =
            (self.row_wise(), &self.layout.panels[panel].groups);
        match &sources[panel] {
            &Source::Dense(first) => {
                for (index, group) in (first..).zip(groups) {
                    dense.add_to_group(index, rows, pairs, &mut cells[group.cells.clone()]);
                }
            }
            Source::Sparse(sparse) => sparse.add(rows, pairs, cells),
        }
    }

    fn row_wise(&self) -> &RowWise {
        self.row_wise.get_or_init(|| {
            let mut groups = Vec::new();
            let panels = self.layout.panels.iter();
            let sources = panels.map(|panel| match panel.storage {
                Storage::Dense | Storage::Wide => {
                    let first_cell = |group: &Group| panel.cells.start + group.cells.start;
                    groups.extend(panel.groups.iter().map(|group| (group, first_cell(group))));
                    Source::Dense(groups.len() - panel.groups.len())
                }
                Storage::Sparse => Source::Sparse(SparseBins::new(panel, &self.columns, self.rows)),
            });
            let sources = sources.collect();
            Box::new(RowWise { dense: DenseRows::new(&groups, &self.columns, self.rows), sources })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::learn::boost::samples::{Sample, formats};

    #[test]
    fn histograms_equal_plain_sums() {
        for (seed, width) in [(0, 1), (1, 3), (2, 9), (3, 60)] {
            let sample = Sample::new(seed, 2500, width);
            let layout = Arc::new(Layout::new(&sample.bins));
            let mut builder =
                HistogramBuilder::new(sample.codes(), layout.clone(), sample.rows(), 1);
            let mut histogram = Histogram::default();
            // A limit of no rows forces every node to be summed at once.
            for (stride, limit) in [(1, 0), (1, usize::MAX), (2, 0), (7, usize::MAX), (900, 0)] {
                let rows: Vec<u32> = (0..sample.rows() as u32).step_by(stride).collect();
                builder.max_deferred_rows = limit;
                builder.build(&sample.pairs, &rows, &mut histogram);
                for (format, (index, panel)) in formats(&sample).into_iter().flat_map(|format| {
                    layout.panels.iter().enumerate().map(move |panel| (format, panel))
                }) {
                    let mut cells = zeroed_cells(panel.cells.len() * format.planes());
                    builder.add_to(&mut cells, &histogram, index, format);
                    for group in &panel.groups {
                        for (first, lane) in (group.cells.start..).zip(group.lanes()) {
                            let mut expected = sample.sums_by_bin(lane.column, &rows);
                            if panel.storage == Storage::Sparse {
                                expected[usize::from(lane.common)] = Default::default();
                            }
                            let read = |bin| format.read(&cells, first + bin * group.stride);
                            assert!((0..expected.len()).map(read).eq(expected));
                        }
                    }
                }
            }
        }
    }

    #[test]
    fn the_layout_holds_each_column_that_can_be_split_once() {
        let sample = Sample::new(3, 2500, 60);
        let layout = Layout::new(&sample.bins);
        let lanes = layout.panels.iter().flat_map(Panel::lanes);
        let mut columns: Vec<usize> = lanes.map(|lane| lane.column).collect();
        columns.sort();
        assert!(columns.into_iter().eq((0..60).filter(|&at| sample.bins[at].count() > 2)));
        for storage in [Storage::Dense, Storage::Sparse, Storage::Wide] {
            assert!(layout.panels.iter().any(|panel| panel.storage == storage));
        }
        assert!(layout.panels.windows(2).all(|pair| pair[0].cells.end == pair[1].cells.start));
    }
}
