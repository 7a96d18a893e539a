//! One value for each row of a node, looked up straight from a list's entries.

use crate::simd::prefetch;

/// Its length is a power of two, so one mask both strips an entry's key and proves the bounds.
#[derive(Default)]
pub struct ByPosition<T> {
    values: Vec<T>,
    mask: usize,
}

impl<T: Copy + Default> ByPosition<T> {
    /// The cells of a node of `rows` rows, to be overwritten.
    #[inline]
    pub fn reset(&mut self, rows: usize) -> &mut [T] {
        self.mask = rows.next_power_of_two() - 1;
        if self.values.len() <= self.mask {
            // Not resized: fresh zeroed pages cost nothing until they are touched.
            self.values = vec![T::default(); self.mask + 1];
        }
        &mut self.values[..rows]
    }

    #[inline]
    pub fn lookup(&self) -> Lookup<'_, T> {
        Lookup(&self.values[..=self.mask])
    }
}

#[derive(Clone, Copy)]
pub struct Lookup<'a, T>(&'a [T]);

impl<'a, T: Copy> Lookup<'a, T> {
    /// The values by position, followed by padding.
    #[inline]
    pub fn values(self) -> &'a [T] {
        self.0
    }

    /// Whether the values outgrow a core's own cache so far that they are worth prefetching.
    #[inline]
    pub fn is_large(self) -> bool {
        size_of_val(self.0) > 1 << 20
    }

    #[inline(always)]
    pub fn prefetch(self, entry: u32) {
        prefetch(self.0.as_ptr().wrapping_add(entry as usize & (self.0.len() - 1)));
    }

    #[inline(always)]
    pub fn get(self, entry: u32) -> T {
        // SAFETY: `lookup` never makes an empty slice, and `x & (len - 1)` is below `len`.
        unsafe { *self.0.get_unchecked(entry as usize & (self.0.len() - 1)) }
    }
}

/// Starts `out` with the values at some indexes. Eight at a time, which halves the instructions.
#[inline(always)]
pub fn gather<T: Copy + Into<U>, U>(values: &[T], indexes: &[u32], out: &mut [U]) {
    let (out, last_out) = out[..indexes.len()].as_chunks_mut::<8>();
    let (indexes, last_indexes) = indexes.as_chunks::<8>();
    for (out, indexes) in out.iter_mut().zip(indexes) {
        for lane in 0..8 {
            out[lane] = values[indexes[lane] as usize].into();
        }
    }
    for (out, &index) in last_out.iter_mut().zip(last_indexes) {
        *out = values[index as usize].into();
    }
}

/// Calls `visit` with each index and the cell beside it, eight at a time.
#[inline(always)]
pub fn for_each_pair<C: Copy>(indexes: &[u32], cells: &[C], mut visit: impl FnMut(u32, C)) {
    let (cells, last_cells) = cells[..indexes.len()].as_chunks::<8>();
    let (indexes, last_indexes) = indexes.as_chunks::<8>();
    for (indexes, cells) in indexes.iter().zip(cells) {
        for lane in 0..8 {
            visit(indexes[lane], cells[lane]);
        }
    }
    last_indexes.iter().zip(last_cells).for_each(|(&index, &cell)| visit(index, cell));
}
