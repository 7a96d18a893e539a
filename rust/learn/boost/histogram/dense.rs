//! Histograms of byte columns, a group at a time. Most of a large fit's time is spent here.

use super::PackedGradHess;
use super::layout::{Group, LANES};
use crate::data::bins::Codes;
use crate::simd::prefetch;

/// The most groups in a strip: half a cache line for each row.
const STRIP_GROUPS: usize = 8;
pub const PREFETCH_ROWS: usize = 24;

/// The bins of all dense groups again, row by row in strips of several groups, so that a scattered
/// row costs one cache miss for the whole strip.
pub struct DenseRows {
    strips: Vec<Vec<[u8; LANES]>>,
    groups: Vec<Stored>,
}

/// Where a group's bins are.
struct Stored {
    strip: usize,
    /// The groups of that strip, and this one's position among them.
    stride: usize,
    offset: usize,
    columns: usize,
    /// No bin leads past so many cells.
    cells: usize,
}

impl DenseRows {
    pub fn new(groups: &[&Group], columns: &[Codes], rows: usize) -> Self {
        let size = groups.len().div_ceil(groups.len().div_ceil(STRIP_GROUPS).max(1)).max(1);
        let mut dense = DenseRows { strips: Vec::new(), groups: Vec::new() };
        for (strip, groups) in groups.chunks(size).enumerate() {
            let stride = groups.len();
            let mut codes = vec![[0; LANES]; rows * stride];
            for (offset, group) in groups.iter().enumerate() {
                let lanes = group.lanes().iter();
                let bytes: Vec<_> = lanes.map(|lane| columns[lane.column].bytes(rows)).collect();
                let [a, b, c, d] = std::array::from_fn(|lane| &bytes[lane % bytes.len()][..rows]);
                for (row, codes) in (0..rows).zip(codes.chunks_exact_mut(stride)) {
                    codes[offset] = [a[row], b[row], c[row], d[row]];
                }
                let highest = bytes.iter().filter_map(|bytes| bytes.iter().copied().max()).max();
                let cells = (usize::from(highest.unwrap_or(0)) + 1) * LANES;
                dense.groups.push(Stored { strip, stride, offset, columns: bytes.len(), cells });
            }
            dense.strips.push(codes);
        }
        dense
    }

    /// Adds each of `pairs` to the `cells` of a group, at the bins of its row.
    pub fn add(
        &self,
        group: usize,
        rows: &[u32],
        pairs: &[PackedGradHess],
        cells: &mut [PackedGradHess],
    ) {
        let stored = &self.groups[group];
        let add = [add::<1>, add::<2>, add::<3>, add::<LANES>][stored.columns - 1];
        let (codes, cells) =
            (&self.strips[stored.strip][stored.offset..], &mut cells[..stored.cells]);
        // SAFETY: `new` found how many cells the group's bins reach.
        unsafe { add(codes, stored, rows, pairs, cells) }
    }
}

/// # Safety
///
/// Every bin of the group must lead to one of the `cells`.
unsafe fn add<const COLUMNS: usize>(
    codes: &[[u8; LANES]],
    &Stored { stride, offset, .. }: &Stored,
    rows: &[u32],
    pairs: &[PackedGradHess],
    cells: &mut [PackedGradHess],
) {
    let mut add_row = |row: u32, pair: PackedGradHess| {
        let bins = &codes[row as usize * stride];
        for (lane, &bin) in bins[..COLUMNS].iter().enumerate() {
            // SAFETY: the caller vouches for it.
            let cell = unsafe { cells.get_unchecked_mut(usize::from(bin) * LANES + lane) };
            *cell = *cell + pair;
        }
    };
    // A strip's first group brings the rows into the cache for the others.
    let ahead = rows.get(PREFETCH_ROWS..).filter(|_| offset == 0).unwrap_or(&[]);
    for ((&row, &pair), &later) in rows.iter().zip(pairs).zip(ahead) {
        prefetch(codes.as_ptr().wrapping_add(later as usize * stride));
        prefetch(codes.as_ptr().wrapping_add(later as usize * stride + stride - 1));
        add_row(row, pair);
    }
    for (&row, &pair) in rows[ahead.len()..].iter().zip(&pairs[ahead.len()..]) {
        add_row(row, pair);
    }
}
