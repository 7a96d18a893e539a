//! Reads a row-major matrix several columns at a time, so that each cache line is fetched seldom.

use std::ops::Range;

use ndarray::ArrayView1;

use crate::data::{Column, Numbers};
use crate::simd::prefetch;

/// The columns that are read at once.
pub const GATHERED_COLUMNS: usize = 8;
/// Bounds the buffers. Longer columns are read one by one.
const MAX_ROWS: usize = 1 << 17;
const PREFETCH_ROWS: usize = 12;

/// Buffers for the columns that were last gathered.
#[derive(Default)]
pub struct Gatherer {
    singles: Vec<f32>,
    doubles: Vec<f64>,
}

impl Gatherer {
    /// Copies of some `runs` of rows, one after another, if these are [`GATHERED_COLUMNS`] columns
    /// of one row-major matrix of floats.
    pub fn gather<'a>(
        &mut self,
        columns: impl Iterator<Item = Column<'a>> + Clone,
        runs: &[Range<usize>],
    ) -> Option<[Column<'_>; GATHERED_COLUMNS]> {
        let singles = columns.clone().map_while(|column| match column {
            Column::Numeric(Numbers::F32(values)) => Some(values),
            _ => None,
        });
        let doubles = columns.map_while(|column| match column {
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
        let matrix = Array2::from_shape_fn((70, 20), |(row, column)| (100 * row + column) as f32);
        let column = |at| Column::Numeric(matrix.index_axis(Axis(1), at).into());
        let (chosen, runs, mut gatherer) =
            ([0, 1, 2, 5, 5, 9, 18, 19], [2..40, 69..70], Gatherer::default());
        let copies = gatherer.gather(chosen.map(column).into_iter(), &runs).unwrap();
        for (copy, at) in copies.iter().zip(chosen) {
            let expected = runs.iter().cloned().flatten().map(|row| column(at).value(row));
            assert!((0..39).map(|row| copy.value(row)).eq(expected));
        }
        assert!(gatherer.gather((0..7).map(column), &runs).is_none());
    }
}
