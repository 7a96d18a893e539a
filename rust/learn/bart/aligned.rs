//! A buffer that starts on a cache line, so that no vector access straddles two.

use std::ops::{Deref, DerefMut};

const CACHE_LINE: usize = 64;

pub struct Aligned<T> {
    buffer: Vec<T>,
    start: usize,
}

impl<T: Copy> Aligned<T> {
    /// `values`, and then `filler` up to `length`.
    pub fn padded(values: &[T], filler: T, length: usize) -> Self {
        let mut aligned = Aligned::filled(filler, length);
        aligned[..values.len()].copy_from_slice(values);
        aligned
    }

    pub fn filled(filler: T, length: usize) -> Self {
        let mut buffer = vec![filler; length + CACHE_LINE / size_of::<T>()];
        let start = buffer.as_ptr().addr().wrapping_neg() % CACHE_LINE / size_of::<T>();
        buffer.truncate(start + length);
        Aligned { buffer, start }
    }
}

impl<T> Deref for Aligned<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.buffer[self.start..]
    }
}

impl<T> DerefMut for Aligned<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.buffer[self.start..]
    }
}
