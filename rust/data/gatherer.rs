//! Reads a row-major matrix several columns at a time, so that each cache line is fetched seldom.

use std::ops::Range;
use std::slice::from_ref;

use ndarray::ArrayView1;

use super::numbers::CACHE_LINE;
use super::{Column, Numbers};
use crate::simd::prefetch;

/// The columns that are read at once.
pub const GATHERED_COLUMNS: usize = 8;
/// Bounds the buffers. Longer columns are read one by one.
const MAX_ROWS: usize = 1 << 17;
const PREFETCH_ROWS: usize = 12;
/// A first-level cache has about so many lines, in so many sets.
const CACHE_LINES: usize = 512;
const CACHE_SETS: usize = 64;

/// Buffers for the columns that were last gathered.
#[derive(Default)]
pub struct Gatherer {
    singles: Vec<f32>,
    doubles: Vec<f64>,
}

impl Gatherer {
    /// Calls `visit(nth, column, runs)` for `count` columns in turn, with the column and these `runs`
    /// of rows, or with a copy of those rows and its one run.
    #[inline]
    pub fn for_each<'a, 't: 'a>(
        &mut self,
        count: usize,
        column: impl Fn(usize) -> &'a Column<'t> + Copy,
        runs: &[Range<usize>],
        mut visit: impl FnMut(usize, &Column, &[Range<usize>]),
    ) {
        let all = 0..runs.iter().map(Range::len).sum();
        for first in (0..count).step_by(GATHERED_COLUMNS) {
            let chunk = first..count.min(first + GATHERED_COLUMNS);
            let copies = self.gather(chunk.clone().map(column), runs);
            for nth in chunk {
                match &copies {
                    Some(copies) => visit(nth, &copies[nth - first], from_ref(&all)),
                    None => visit(nth, column(nth), runs),
                }
            }
        }
    }

    /// Copies of some `runs` of rows, one after another, if these are [`GATHERED_COLUMNS`] columns
    /// of one row-major matrix of floats.
    fn gather<'a, 't: 'a>(
        &mut self,
        columns: impl Iterator<Item = &'a Column<'t>> + Clone,
        runs: &[Range<usize>],
    ) -> Option<[Column<'_>; GATHERED_COLUMNS]> {
        let singles = columns.clone().map_while(|column| match *column {
            Column::Numeric(Numbers::F32(values)) => Some(values),
            _ => None,
        });
        let doubles = columns.map_while(|column| match *column {
            Column::Numeric(Numbers::F64(values)) => Some(values),
            _ => None,
        });
        let copies = match copy(singles, runs, &mut self.singles) {
            Some(copies) => copies.map(Numbers::F32),
            None => copy(doubles, runs, &mut self.doubles)?.map(Numbers::F64),
        };
        Some(copies.map(Column::Numeric))
    }
}

fn copy<'a, 'b, T: Copy + Default + 'a>(
    mut views: impl Iterator<Item = ArrayView1<'a, T>>,
    runs: &[Range<usize>],
    buffer: &'b mut Vec<T>,
) -> Option<[ArrayView1<'b, T>; GATHERED_COLUMNS]> {
    let (first, count) = (views.next()?, runs.iter().map(Range::len).sum::<usize>());
    let stride = first.strides()[0];
    if stride < GATHERED_COLUMNS as isize || count > MAX_ROWS {
        return None;
    }
    // Rows that all stay in the cache are read as soon without a copy. Those that lie a large power
    // of two apart compete for a few of its sets.
    let crowding = (1 << (stride as usize * size_of::<T>()).trailing_zeros()) / CACHE_LINE;
    if count * crowding.clamp(1, CACHE_SETS) <= CACHE_LINES {
        return None;
    }
    let mut starts = [first.as_ptr(); GATHERED_COLUMNS];
    for start in &mut starts[1..] {
        *start = views
            .next()
            .filter(|view| view.strides()[0] == stride && view.len() == first.len())?
            .as_ptr();
    }
    // Spaced by an odd number of cache lines, so that the copies do not evict each other.
    let spacing = count.next_multiple_of(32) + 16;
    buffer.resize(buffer.len().max(GATHERED_COLUMNS * spacing), T::default());
    let mut next = buffer.as_mut_ptr();
    for run in runs {
        assert!(run.end <= first.len());
        for offset in run.clone().map(|row| row * stride as usize) {
            prefetch(
                starts[GATHERED_COLUMNS - 1].wrapping_add(offset + PREFETCH_ROWS * stride as usize),
            );
            for (column, start) in starts.iter().enumerate() {
                // SAFETY: every view has this stride and this row, and each copy has room for all rows.
                unsafe { *next.add(column * spacing) = *start.add(offset) };
            }
            next = next.wrapping_add(1);
        }
    }
    Some(std::array::from_fn(|column| buffer[column * spacing..][..count].into()))
}

#[cfg(test)]
mod tests {
    use ndarray::{Array2, Axis};

    use super::*;

    #[test]
    fn the_copies_hold_the_rows_of_the_runs() {
        // Only the second width crowds the cache, and so is copied, but for the last seven columns.
        for (width, copied) in [(20, 0), (1024, GATHERED_COLUMNS)] {
            let matrix = Array2::from_shape_fn((70, width), |(row, at)| (100 * row + at) as f32);
            let columns = [0, 1, 2, 5, 5, 9, 18, 19, 0, 1, 2, 3, 4, 5, 6]
                .map(|at| Column::Numeric(matrix.index_axis(Axis(1), at).into()));
            let values = |column: &Column, runs: &[Range<usize>]| {
                Vec::from_iter(runs.iter().cloned().flatten().map(|row| column.value(row)))
            };
            let (runs, mut seen) = ([2..40, 69..70], Vec::new());
            Gatherer::default().for_each(
                columns.len(),
                |nth| &columns[nth],
                &runs,
                |nth, column, own| {
                    assert_eq!(values(column, own), values(&columns[nth], &runs));
                    seen.push((nth, own != runs));
                },
            );
            assert!(seen.into_iter().eq((0..15).map(|nth| (nth, nth < copied))));
        }
    }
}
