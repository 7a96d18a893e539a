//! Columns of which only the entries are held.

use std::ops::{Add, Range};

use crate::support::error::{Error, Result};

/// Every row that is not listed holds zero.
#[derive(Clone, Copy)]
pub struct Sparse<'a> {
    /// Rising.
    pub rows: &'a [i32],
    pub values: &'a [f64],
}

impl<'a> Sparse<'a> {
    /// `None` unless the rows rise, stay below `count`, and have a value each.
    pub fn checked(rows: &'a [i32], values: &'a [f64], count: usize) -> Option<Self> {
        let rise = rows.windows(2).fold(true, |rise, pair| rise & (pair[0] < pair[1]));
        let is_inside = |row: &i32| (*row as usize) < count;
        let ends_fit = rows.first().is_none_or(is_inside) && rows.last().is_none_or(is_inside);
        (rise && ends_fit && rows.len() == values.len()).then_some(Sparse { rows, values })
    }

    pub fn malformed() -> Error {
        Error::Invalid("the sparse matrix has indices out of order or beyond its shape".into())
    }

    pub fn get(&self, row: usize) -> f64 {
        self.rows.binary_search(&(row as i32)).map_or(0.0, |index| self.values[index])
    }

    /// The row and value of each entry among `rows`.
    #[inline]
    pub fn within(self, rows: Range<usize>) -> impl Iterator<Item = (usize, f64)> + 'a {
        let first = self.rows.partition_point(|&row| (row as usize) < rows.start);
        let entries = self.rows[first..].iter().zip(&self.values[first..]);
        entries.map(|(&row, &value)| (row as usize, value)).take_while(move |e| e.0 < rows.end)
    }

    /// Calls `visit(position, value)` for each of some rising `rows` that has an entry, in order.
    /// The shorter of the two lists is looked up in what remains of the longer.
    pub fn for_each_among(&self, rows: &[u32], mut visit: impl FnMut(usize, f64)) {
        let mut at = 0;
        if self.rows.len() < rows.len() {
            for (&row, &value) in self.rows.iter().zip(self.values) {
                at += gallop(&rows[at..], |&other| other < row as u32);
                while rows.get(at) == Some(&(row as u32)) {
                    visit(at, value);
                    at += 1;
                }
            }
        } else {
            for (position, &row) in rows.iter().enumerate() {
                at += gallop(&self.rows[at..], |&other| other < row as i32);
                if self.rows.get(at) == Some(&(row as i32)) {
                    visit(position, self.values[at]);
                }
            }
        }
    }
}

/// As `partition_point`, in time that follows the logarithm of the answer.
#[inline]
fn gallop<T>(items: &[T], is_before: impl Fn(&T) -> bool) -> usize {
    let mut end = 1;
    while items.get(end - 1).is_some_and(&is_before) {
        end *= 2;
    }
    end / 2 + items[end / 2..(end - 1).min(items.len())].partition_point(is_before)
}

/// A matrix that is read row by row.
pub trait SparseRows: Sync {
    /// Its rows and its columns.
    fn shape(&self) -> [usize; 2];

    /// Appends the column and the value of each of a row's entries, by rising column.
    fn append_row(&self, row: usize, entries: &mut Vec<(u32, f64)>) -> Result<()>;
}

/// A matrix in CSR form. A row's entries may come in any order, and those of one cell add up.
pub struct ByRow<'a, I, T> {
    /// Where each row's entries start, and then the end.
    pub starts: &'a [I],
    pub columns: &'a [I],
    pub values: &'a [T],
    pub width: usize,
}

impl<I, T> SparseRows for ByRow<'_, I, T>
where
    I: Copy + Into<i64> + Sync,
    T: Copy + Add<Output = T> + Into<f64> + Sync,
{
    fn shape(&self) -> [usize; 2] {
        [self.starts.len() - 1, self.width]
    }

    fn append_row(&self, row: usize, entries: &mut Vec<(u32, f64)>) -> Result<()> {
        let index = |index: &I| (*index).into() as usize;
        let span = index(&self.starts[row])..index(&self.starts[row + 1]);
        let own = self.columns.get(span.clone()).zip(self.values.get(span));
        let are_inside = |own: &(&[I], _)| own.0.iter().all(|column| index(column) < self.width);
        let (columns, values) = own.filter(are_inside).ok_or_else(Sparse::malformed)?;
        let pairs =
            columns.iter().zip(values).map(|(column, &value)| (index(column) as u32, value));
        if columns.is_sorted_by(|a, b| index(a) < index(b)) {
            entries.extend(pairs.map(|(column, value)| (column, value.into())));
            return Ok(());
        }
        let mut pairs: Vec<_> = pairs.collect();
        pairs.sort_by_key(|pair| pair.0);
        for cell in pairs.chunk_by(|a, b| a.0 == b.0) {
            entries
                .push((cell[0].0, cell[1..].iter().fold(cell[0].1, |sum, own| sum + own.1).into()));
        }
        Ok(())
    }
}

/// Columns made from a matrix that is compressed by row.
pub struct Transposed {
    /// Where each column's entries lie.
    spans: Vec<Range<usize>>,
    rows: Vec<i32>,
    values: Vec<f64>,
}

impl Transposed {
    /// A row's entries may come in any order, and those of one cell add up. A column that is not
    /// wanted is left empty. `None` if the matrix is malformed.
    pub fn new<I: Copy + Into<i64>, T: Copy + Default + Add<Output = T> + Into<f64>>(
        (starts, columns, values): (&[I], &[I], &[T]),
        is_wanted: &[bool],
    ) -> Option<Self> {
        let index = |index: I| index.into() as usize;
        let mut counts = vec![0usize; is_wanted.len()];
        // The wanted entries, each as its row and its offset in it. Written without a branch.
        let (mut picked, mut of_row) = (Vec::new(), Vec::new());
        for (row, span) in starts.windows(2).enumerate() {
            let span = index(span[0])..index(span[1]);
            let (entries, mut kept) = (columns.get(span.clone())?, 0);
            of_row.resize(of_row.len().max(span.len()), (0, 0));
            for (offset, &column) in entries.iter().enumerate() {
                of_row[kept] = (row as i32, offset as u32);
                kept += usize::from(*is_wanted.get(index(column))?);
            }
            of_row[..kept].iter().for_each(|entry| counts[index(entries[entry.1 as usize])] += 1);
            picked.extend_from_slice(&of_row[..kept]);
        }
        let mut total = 0;
        let empty_span = |count: usize| {
            total += count;
            total - count..total - count
        };
        let mut spans: Vec<_> = counts.into_iter().map(empty_span).collect();
        let (mut rows, mut sums) = (vec![0; total], vec![T::default(); total]);
        for (row, offset) in picked {
            let entry = index(starts[row as usize]) + offset as usize;
            let (span, value) = (&mut spans[index(columns[entry])], *values.get(entry)?);
            if span.end > span.start && rows[span.end - 1] == row {
                sums[span.end - 1] = sums[span.end - 1] + value;
            } else {
                (rows[span.end], sums[span.end]) = (row, value);
                span.end += 1;
            }
        }
        Some(Transposed { spans, rows, values: sums.into_iter().map(T::into).collect() })
    }

    pub fn columns(&self) -> impl ExactSizeIterator<Item = Sparse<'_>> {
        let column = |span: &Range<usize>| Sparse {
            rows: &self.rows[span.clone()],
            values: &self.values[span.clone()],
        };
        self.spans.iter().map(column)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_are_found_among_few_rows_and_many() {
        let rows: Vec<i32> = (3..700).step_by(7).collect();
        let values: Vec<f64> = rows.iter().map(|&row| row.into()).collect();
        for step in [1, 2, 5, 11, 300] {
            let among: Vec<u32> = (0..800).step_by(step).flat_map(|row| [row, row]).collect();
            let mut found = vec![0.0; among.len()];
            let sparse = Sparse::checked(&rows, &values, 700).unwrap();
            sparse.for_each_among(&among, |position, value| found[position] = value);
            assert!(among.iter().map(|&row| sparse.get(row as usize)).eq(found));
        }
    }
}
