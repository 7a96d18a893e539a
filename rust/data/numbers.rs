//! A numeric column in the form in which the caller holds it. NaN is missing.

use std::ops::Range;

use ndarray::{ArrayBase, Ix1, ViewRepr};

use super::Sparse;
use super::derived::DerivedColumn;
use crate::simd::prefetch;

pub(super) const CACHE_LINE: usize = 64;

/// An `ArrayView1`, spelt out because that alias is invariant in its lifetime. It may be strided,
/// so that a row-major matrix needs no copy.
type View<'a, T> = ArrayBase<ViewRepr<&'a T>, Ix1, T>;

#[derive(Clone, Copy)]
pub enum Numbers<'a> {
    F64(View<'a, f64>),
    F32(View<'a, f32>),
    Integers(Integers<'a>),
    Sparse(Sparse<'a>),
    Derived(DerivedColumn<'a>),
}

macro_rules! integers {
    ($($variant:ident $element:ty),*) => {
        /// Kept apart and never inlined, so that the loops that read floats stay small.
        #[derive(Clone, Copy)]
        pub enum Integers<'a> {
            $($variant(View<'a, $element>)),*
        }

        $(impl<'a> From<View<'a, $element>> for Numbers<'a> {
            fn from(values: View<'a, $element>) -> Self {
                Numbers::Integers(Integers::$variant(values))
            }
        })*

        impl Integers<'_> {
            #[inline(never)]
            fn get(&self, row: usize) -> f64 {
                match self {
                    $(Integers::$variant(values) => values[row] as f64),*
                }
            }

            #[inline(never)]
            fn copy(&self, first: usize, buffer: &mut [f64]) {
                match self {
                    $(Integers::$variant(values) => copy(values, first, buffer, |x| x as f64)),*
                }
            }
        }
    };
}

integers!(I64 i64, I32 i32, I16 i16, I8 i8, U64 u64, U32 u32, U16 u16, U8 u8);

/// Fills `buffer` with the rows from `first` on.
#[inline(always)]
fn copy<T: Copy, U>(values: &View<T>, first: usize, buffer: &mut [U], convert: impl Fn(T) -> U) {
    assert!(first <= values.len() && buffer.len() <= values.len() - first);
    if let Some(values) = values.to_slice() {
        return buffer.iter_mut().zip(&values[first..]).for_each(|(cell, &x)| *cell = convert(x));
    }
    // Long rows defeat the processor's own prefetching, and the next columns are read soon.
    let is_wide = values.strides()[0].unsigned_abs() * size_of::<T>() > 4 * CACHE_LINE;
    for (row, cell) in (first..).zip(buffer) {
        // SAFETY: the assertion covers every row.
        let value = unsafe { values.uget(row) };
        if is_wide {
            prefetch(std::ptr::from_ref(value).wrapping_byte_add(CACHE_LINE));
        }
        *cell = convert(*value);
    }
}

/// Some rows side by side: in place if they are, and else copied to `buffer`.
#[inline(always)]
pub(super) fn side_by_side<'b, T: Copy>(
    values: &View<'b, T>,
    rows: Range<usize>,
    buffer: &'b mut [T],
) -> &'b [T] {
    if let Some(in_place) = values.to_slice() {
        return &in_place[rows];
    }
    let buffer = &mut buffer[..rows.len()];
    copy(values, rows.start, buffer, |value| value);
    buffer
}

impl<'a> From<View<'a, f64>> for Numbers<'a> {
    fn from(values: View<'a, f64>) -> Self {
        Numbers::F64(values)
    }
}

impl<'a> From<View<'a, f32>> for Numbers<'a> {
    fn from(values: View<'a, f32>) -> Self {
        Numbers::F32(values)
    }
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
            Numbers::F32(values) => values[row].into(),
            Numbers::Integers(values) => values.get(row),
            Numbers::Sparse(sparse) => sparse.get(row),
            Numbers::Derived(column) => column.get(row),
        }
    }

    /// Some rows as doubles side by side: in place if they are, and else copied to `buffer`.
    #[inline]
    pub fn block<'b>(&self, rows: Range<usize>, buffer: &'b mut [f64]) -> &'b [f64]
    where
        'a: 'b,
    {
        let buffer = &mut buffer[..rows.len()];
        match self {
            Numbers::F64(values) => return side_by_side(values, rows, buffer),
            Numbers::F32(values) => copy(values, rows.start, buffer, f64::from),
            Numbers::Integers(values) => values.copy(rows.start, buffer),
            Numbers::Derived(column) => column.copy(rows.start, buffer),
            Numbers::Sparse(sparse) => {
                buffer.fill(0.0);
                sparse.within(rows.clone()).for_each(|(row, x)| buffer[row - rows.start] = x);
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
    use ndarray::s;

    use super::*;

    #[test]
    fn every_form_reads_alike() {
        let dense: Vec<f64> =
            (0..700).map(|row| f64::from(row * i32::from(row % 7 == 3))).collect();
        let rows: Vec<i32> = (3..700).step_by(7).collect();
        let values: Vec<f64> = rows.iter().map(|&row| row.into()).collect();
        let doubled: Vec<f64> = dense.iter().flat_map(|&value| [value, -1.0]).collect();
        let strided = Numbers::F64(View::from(&doubled[..]).slice_move(s![..;2]));
        let singles: Vec<f32> = dense.iter().map(|&value| value as f32).collect();
        let whole: Vec<u16> = dense.iter().rev().map(|&value| value as u16).collect();
        let backwards = View::from(&whole[..]).slice_move(s![..;-1]).into();
        let sparse = Numbers::Sparse(Sparse { rows: &rows, values: &values });
        for form in [dense[..].into(), strided, View::from(&singles[..]).into(), backwards, sparse]
        {
            assert!((0..700).map(|row| form.get(row)).eq(dense.iter().copied()));
            let (mut read, mut nonzero) = (Vec::new(), Vec::new());
            form.for_each_block(5..690, |_, block| read.extend_from_slice(block));
            form.for_each_nonzero(700, |_, value| nonzero.push(value));
            assert_eq!((&read[..], &nonzero), (&dense[5..690], &values));
        }
    }
}
