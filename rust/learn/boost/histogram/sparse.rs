//! Histograms of the columns that are mostly one bin, in time that follows their other entries.
//! The common bin is left empty, and found later by subtraction.

use super::PackedGradHess;
use super::layout::{LANES, Panel};
use crate::data::bins::Codes;
use crate::simd::{prefetch, widely_vectorised};

/// With more, rows are fetched ahead of their turn.
const CACHED_ENTRIES: usize = 1 << 16;
const PREFETCH_ROWS: usize = 12;
/// The entries that are copied at once.
const CHUNK: usize = 16;
/// The entries that are added in one loop.
const BATCH: usize = 256;

/// A panel as compressed sparse rows, whose entries are cells.
pub struct SparseBins {
    row_starts: Vec<u32>,
    /// With `CHUNK` spare ones at the end.
    entries: Vec<u32>,
    /// Every entry is below this.
    cells: usize,
}

impl SparseBins {
    pub fn new(panel: &Panel, columns: &[Codes], rows: usize) -> Self {
        let mut row_starts = vec![0u32; rows + 2];
        let mut total = 0;
        for lane in panel.lanes() {
            let (listed, _) = columns[lane.column].uncommon(lane.common);
            listed.iter().for_each(|&row| row_starts[row as usize + 2] += 1);
            total += listed.len();
        }
        assert!(u32::try_from(total).is_ok());
        // A counting sort, whose cursors end as the starts of the next rows.
        (1..row_starts.len()).for_each(|row| row_starts[row] += row_starts[row - 1]);
        let mut entries = vec![0; total + CHUNK];
        for group in &panel.groups {
            for (first, lane) in (group.cells.start..).zip(group.lanes()) {
                let (listed, bins) = columns[lane.column].uncommon(lane.common);
                for (&row, &bin) in listed.iter().zip(&*bins) {
                    let cursor = &mut row_starts[row as usize + 1];
                    entries[*cursor as usize] = (first + usize::from(bin) * LANES) as u32;
                    *cursor += 1;
                }
            }
        }
        row_starts.pop();
        let cells = entries.iter().copied().max().map_or(0, |cell| cell as usize + 1);
        SparseBins { row_starts, entries, cells }
    }

    /// Adds each of `pairs` to the panel's `cells`, at the entries of its row.
    pub fn add(&self, rows: &[u32], pairs: &[PackedGradHess], cells: &mut [PackedGradHess]) {
        let (cells, pairs) = (&mut cells[..self.cells], &pairs[..rows.len()]);
        let is_cached = self.row_starts.len() + self.entries.len() <= CACHED_ENTRIES;
        widely_vectorised(
            #[inline(always)]
            move || match is_cached {
                true => self.add_in_batches::<false>(rows, pairs, cells),
                false => self.add_in_batches::<true>(rows, pairs, cells),
            },
        )
    }

    /// A loop over one row's few entries would be mispredicted at its end. So entries are first
    /// copied side by side, a fixed number at a time, and then added in one long loop.
    #[inline(always)]
    fn add_in_batches<const PREFETCHES: bool>(
        &self,
        rows: &[u32],
        pairs: &[PackedGradHess],
        cells: &mut [PackedGradHess],
    ) {
        let (row_starts, entries) = (&self.row_starts[..], self.entries.as_ptr());
        let (mut batch, mut owners) = ([0; BATCH + CHUNK], [0; BATCH + CHUNK]);
        let mut add = |batch: &[u32], owners: &[u32]| {
            for (&cell, &owner) in batch.iter().zip(owners) {
                // SAFETY: `add` gave as many cells as any entry needs, and a pair for each row.
                unsafe {
                    let cell = cells.get_unchecked_mut(cell as usize);
                    *cell = *cell + *pairs.get_unchecked(owner as usize);
                }
            }
        };
        let mut count = 0;
        for (index, &row) in rows.iter().enumerate() {
            if PREFETCHES && let Some(&later) = rows.get(index + PREFETCH_ROWS) {
                prefetch(entries.wrapping_add(row_starts[later as usize] as usize + CHUNK / 2));
            }
            let end = row_starts[row as usize + 1] as usize;
            let mut start = row_starts[row as usize] as usize;
            loop {
                if count >= BATCH {
                    add(&batch[..count], &owners);
                    count = 0;
                }
                // SAFETY: no row ends past the spare entries' start, and `start <= end`.
                let chunk = unsafe { entries.add(start).cast::<[u32; CHUNK]>().read() };
                batch[count..count + CHUNK].copy_from_slice(&chunk);
                owners[count..count + CHUNK].fill(index as u32);
                if end - start <= CHUNK {
                    count += end - start;
                    break;
                }
                (count, start) = (count + CHUNK, start + CHUNK);
            }
        }
        add(&batch[..count], &owners);
    }
}
