//! Sums the gradients of a node's rows by bin.
//!
//! A large node is summed row by row, at once, by the thread that holds its rows. A small one is
//! summed a column at a time, when and if the search asks for it, so that it never pays for
//! clearing and copying the bins of the whole table.

mod panels;
mod sparse;

use std::ops::Range;

use once_cell::race::OnceBox;

use super::quantise::{CellLayout, PackedGradHess};
use crate::data::bins::{Bins, Codes};
use panels::{Block, Panels, SPARE_CELLS};
use sparse::{SparseHistogram, SparseRows};

/// What a pass over so many cells costs, in units of adding one row to one column. It rises once
/// they outgrow a core's own cache.
pub fn cost_of_pass(cells: usize) -> usize {
    const CACHED_CELLS: usize = 1 << 15;
    cells + 3 * cells.saturating_sub(CACHED_CELLS)
}

/// A shard's columns, which never change.
pub struct HistogramBuilder {
    pub columns: Vec<Codes>,
    rows: usize,
    places: Vec<Place>,
    dense_columns: usize,
    dense_cells: usize,
    /// Made when first needed, which for validation rows is never.
    panels: OnceBox<Panels>,
    sparse_rows: OnceBox<SparseRows>,
}

enum Place {
    Dense(Range<usize>),
    Sparse { index: usize, bins: usize },
}

/// One node's histogram, or what it takes to make it.
#[derive(Default)]
pub struct Histogram {
    /// Empty while the dense columns wait to be asked for.
    dense: Vec<PackedGradHess>,
    sparse: SparseHistogram,
    waiting_rows: Vec<u32>,
    waiting_pairs: Vec<PackedGradHess>,
    block: Block,
}

impl HistogramBuilder {
    pub fn new(columns: Vec<Codes>, bins: &[Bins], rows: usize) -> Self {
        let (mut dense_cells, mut sparse_columns) = (0, 0);
        let place = |bins: &Bins| {
            if bins.common.is_some() {
                sparse_columns += 1;
                return Place::Sparse { index: sparse_columns - 1, bins: bins.count() };
            }
            dense_cells += bins.count();
            Place::Dense(dense_cells - bins.count()..dense_cells)
        };
        let places = bins.iter().map(place).collect();
        let (dense_columns, (panels, sparse_rows)) =
            (bins.len() - sparse_columns, Default::default());
        HistogramBuilder { columns, rows, places, dense_columns, dense_cells, panels, sparse_rows }
    }

    /// Replaces `histogram` by that of `rows`, which are distinct.
    pub fn build(
        &self,
        pairs: &[PackedGradHess],
        rows: &[u32],
        layout: CellLayout,
        histogram: &mut Histogram,
    ) {
        self.sparse_rows().build(pairs, rows, &mut histogram.sparse);
        let Histogram { dense, waiting_rows, waiting_pairs, block, .. } = histogram;
        dense.clear();
        if self.dense_columns == 0 {
            return;
        }
        if !layout.is_wide && rows.len() * self.dense_columns < 2 * cost_of_pass(self.dense_cells) {
            rows.clone_into(waiting_rows);
            waiting_pairs.clear();
            return waiting_pairs.extend(rows.iter().map(|&row| pairs[row as usize]));
        }
        dense.resize(self.dense_cells + SPARE_CELLS, PackedGradHess::default());
        self.panels().add(pairs, rows, block, dense);
        for (column, place) in self.columns.iter().zip(&self.places) {
            if let (Codes::Wide(codes), Place::Dense(cells)) = (column, place) {
                let pairs = rows.iter().map(|&row| pairs[row as usize]);
                add_column(codes, rows, pairs, &mut dense[cells.clone()]);
            }
        }
    }

    /// See [`super::command::Rows::add_histogram`].
    #[inline]
    pub fn add_to(
        &self,
        cells: &mut [PackedGradHess],
        histogram: &Histogram,
        columns: Range<usize>,
        layout: CellLayout,
    ) -> bool {
        let Histogram { dense, sparse, waiting_rows: rows, waiting_pairs: pairs, .. } = histogram;
        match (&self.places[columns.start], &self.columns[columns.start]) {
            (&Place::Sparse { index, .. }, _) => {
                let bins = self.sparse_rows().columns(sparse, index..index + columns.len());
                return bins.map(|bins| layout.add(cells, bins)).is_some();
            }
            (Place::Dense(own), _) if !dense.is_empty() => layout.add(cells, &dense[own.clone()]),
            (_, Codes::Bytes(codes)) => add_column(codes, rows, pairs.iter().copied(), cells),
            (_, Codes::Wide(codes)) => add_column(codes, rows, pairs.iter().copied(), cells),
            (_, Codes::Sparse { .. }) => unreachable!("the bins decide the form"),
        }
        true
    }

    fn panels(&self) -> &Panels {
        self.panels.get_or_init(|| {
            let bytes = self.columns.iter().zip(&self.places).filter_map(|column| match column {
                (Codes::Bytes(codes), Place::Dense(cells)) => Some((&codes[..], cells.start)),
                _ => None,
            });
            Box::new(Panels::new(&bytes.collect::<Vec<_>>(), self.rows))
        })
    }

    #[inline]
    fn sparse_rows(&self) -> &SparseRows {
        self.sparse_rows.get_or_init(|| {
            let sparse = self.columns.iter().zip(&self.places).filter_map(|column| match column {
                (Codes::Sparse { rows, bins }, Place::Sparse { bins: count, .. }) => {
                    Some((&rows[..], &bins[..], *count))
                }
                _ => None,
            });
            Box::new(SparseRows::new(&sparse.collect::<Vec<_>>(), self.rows))
        })
    }
}

#[inline]
fn add_column<C: Copy + Into<u32>>(
    codes: &[C],
    rows: &[u32],
    pairs: impl Iterator<Item = PackedGradHess>,
    cells: &mut [PackedGradHess],
) {
    for (&row, pair) in rows.iter().zip(pairs) {
        let cell = &mut cells[codes[row as usize].into() as usize];
        *cell = *cell + pair;
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::data::bins::Scheme;
    use crate::learn::boost::quantise::{Peaks, Units};
    use crate::support::random::stream;

    #[test]
    fn histograms_equal_plain_sums() {
        let (mut random, rows) = (stream(2, 0), 9000);
        let units = Units::new(Peaks { gradient: 1.0, hessian: 1.0, loss: 1.0 }, rows as u64);
        let pairs: Vec<_> = (0..rows)
            .map(|_| units.pair(random.random_range(-1.0..1.0), random.random()))
            .collect();
        for width in [1, 2, 4, 10, 53] {
            let shapes = [(700, None), (256, None), (200, Some(3)), (2, None), (31, None)];
            let (mut bins, mut columns, mut plain) = (Vec::new(), Vec::new(), Vec::new());
            for (count, common) in shapes.into_iter().cycle().take(width) {
                let scheme = Scheme::Levels { kept: (1..count).collect(), levels: count };
                bins.push(Bins { scheme, learns_missing: true, common });
                let codes: Vec<u32> = (0..rows).map(|_| random.random_range(0..count)).collect();
                let listed = (0..).zip(codes).filter(|entry| common.is_none() || entry.1 > 180);
                let (rows, codes): (Vec<u32>, Vec<u32>) = listed.unzip();
                let bytes = codes.iter().map(|&bin| bin as u8).collect();
                columns.push(match common {
                    Some(_) => Codes::Sparse { rows: rows.clone(), bins: bytes },
                    None if count > 256 => Codes::Wide(codes.clone()),
                    None => Codes::Bytes(bytes),
                });
                plain.push((rows, codes));
            }
            let (builder, mut histogram) =
                (HistogramBuilder::new(columns, &bins, rows), Histogram::default());
            for stride in [1, 1000, 700, 2] {
                let chosen: Vec<u32> = (0..rows as u32).step_by(stride).collect();
                builder.build(&pairs, &chosen, units.layout, &mut histogram);
                for (column, (rows, codes)) in plain.iter().enumerate() {
                    let mut expected = vec![PackedGradHess::default(); bins[column].count()];
                    let mut found = expected.clone();
                    for (&row, &bin) in
                        rows.iter().zip(codes).filter(|entry| entry.0.is_multiple_of(stride as u32))
                    {
                        expected[bin as usize] = expected[bin as usize] + pairs[row as usize];
                    }
                    builder.add_to(&mut found, &histogram, column..column + 1, units.layout);
                    assert_eq!(found, expected);
                }
            }
        }
    }
}
