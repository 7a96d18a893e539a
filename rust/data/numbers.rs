//! A numeric column in the form in which the caller holds it. NaN is missing.

use std::ops::Range;

use ndarray::{ArrayBase, Ix1, ViewRepr, s};

/// An `ArrayView1`, spelt out because that alias is invariant in its lifetime. It may be strided,
/// so that a row-major matrix needs no copy.
type View<'a, T> = ArrayBase<ViewRepr<&'a T>, Ix1, T>;

#[derive(Clone, Copy)]
pub enum Numbers<'a> {
    F64(View<'a, f64>),
    #[allow(dead_code)]
    Sparse(Sparse<'a>),
}

/// Every row that is not listed holds zero.
#[derive(Clone, Copy)]
pub struct Sparse<'a> {
    /// Rising.
    pub rows: &'a [i32],
    pub values: &'a [f64],
}

impl<'a> From<&'a [f64]> for Numbers<'a> {
    fn from(values: &'a [f64]) -> Self {
        Numbers::F64(values.into())
    }
}

impl<'a> Numbers<'a> {
    #[inline]
    pub fn get(&self, row: usize) -> f64 {
        match self {
            Numbers::F64(values) => values[row],
            Numbers::Sparse(Sparse { rows, values }) => {
                rows.binary_search(&(row as i32)).map_or(0.0, |index| values[index])
            }
        }
    }

    /// Some rows as doubles side by side: in place if they are, and else copied to `buffer`.
    #[inline]
    pub fn block<'b>(&self, rows: Range<usize>, buffer: &'b mut [f64]) -> &'b [f64]
    where
        'a: 'b,
    {
        let buffer = &mut buffer[..rows.len()];
        match *self {
            Numbers::F64(values) => {
                let values = values.slice_move(s![rows]);
                if let Some(in_place) = values.to_slice() {
                    return in_place;
                }
                buffer.iter_mut().zip(values).for_each(|(cell, value)| *cell = *value);
            }
            Numbers::Sparse(sparse) => {
                buffer.fill(0.0);
                let first = sparse.rows.partition_point(|&row| (row as usize) < rows.start);
                let listed = sparse.rows[first..].iter().zip(&sparse.values[first..]);
                for (&row, &value) in listed.take_while(|entry| (*entry.0 as usize) < rows.end) {
                    buffer[row as usize - rows.start] = value;
                }
            }
        }
        buffer
    }

    /// Calls `visit(first_row, values)` with each block of `rows` in turn.
    #[inline]
    pub fn for_each_block(&self, rows: Range<usize>, mut visit: impl FnMut(usize, &[f64])) {
        const BLOCK_ROWS: usize = 256;
        let mut buffer = [0.0; BLOCK_ROWS];
        for start in rows.clone().step_by(BLOCK_ROWS) {
            visit(start, self.block(start..rows.end.min(start + BLOCK_ROWS), &mut buffer));
        }
    }

    /// Calls `visit(row, value)` for each of a column's `rows` that is not zero, in order.
    #[inline]
    pub fn for_each_nonzero(&self, rows: usize, mut visit: impl FnMut(usize, f64)) {
        let mut unless_zero = |row: usize, value: f64| {
            if value != 0.0 {
                visit(row, value);
            }
        };
        match self {
            Numbers::Sparse(Sparse { rows, values }) => {
                rows.iter()
                    .zip(*values)
                    .for_each(|(&row, &value)| unless_zero(row as usize, value));
            }
            _ => self.for_each_block(0..rows, |start, values| {
                (start..).zip(values).for_each(|(row, &value)| unless_zero(row, value));
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_reads_alike() {
        let dense: Vec<f64> =
            (0..700).map(|row| f64::from(row * i32::from(row % 7 == 3))).collect();
        let rows: Vec<i32> = (3..700).step_by(7).collect();
        let values: Vec<f64> = rows.iter().map(|&row| row.into()).collect();
        let doubled: Vec<f64> = dense.iter().flat_map(|&value| [value, -1.0]).collect();
        let strided = Numbers::F64(View::from(&doubled[..]).slice_move(s![..;2]));
        for form in
            [dense[..].into(), strided, Numbers::Sparse(Sparse { rows: &rows, values: &values })]
        {
            assert!((0..700).map(|row| form.get(row)).eq(dense.iter().copied()));
            let (mut read, mut nonzero) = (Vec::new(), Vec::new());
            form.for_each_block(5..690, |_, block| read.extend_from_slice(block));
            form.for_each_nonzero(700, |_, value| nonzero.push(value));
            assert_eq!((&read[..], &nonzero), (&dense[5..690], &values));
        }
    }
}
