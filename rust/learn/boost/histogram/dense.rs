//! Histograms of dense and wide columns, a group at a time. Most of a large fit's time is spent here.

use super::PackedGradHess;
use super::layout::{Group, LANES};
use crate::data::bins::Codes;
use crate::simd::{prefetch, vectorised};

/// The most groups in a strip: a row is then copied by one instruction.
const STRIP_GROUPS: usize = 8;
/// Two groups are summed in one pass if they have no more cells, which fit the first-level cache.
const PASS_CELLS: usize = 1536;
const PREFETCH_ROWS: usize = 24;

/// One row of a group: a byte for each of its columns, or all four for one wide column.
type Slot = [u8; LANES];

/// The bins of all dense and wide groups again, row by row in strips of several groups, so that a
/// scattered row costs one cache miss for the whole strip.
pub struct DenseRows {
    /// Each with [`STRIP_GROUPS`] spare slots at the end.
    strips: Vec<Vec<Slot>>,
    groups: Vec<StoredGroup>,
    rows: usize,
}

/// Where a group's bins are.
struct StoredGroup {
    strip: usize,
    /// The groups of that strip, and this one's position among them.
    stride: usize,
    offset: usize,
    /// Its byte columns, of which a wide group has none.
    columns: usize,
    /// Its first cell in the whole histogram.
    first_cell: usize,
    /// No bin leads past so many cells.
    cells: usize,
}

/// Scratch space, for some rows of a strip side by side.
#[derive(Default)]
pub struct Block(Vec<Slot>);

impl DenseRows {
    /// Each group comes with its first cell in the whole histogram.
    pub fn new(groups: &[(&Group, usize)], columns: &[Codes], rows: usize) -> Self {
        let size = groups.len().div_ceil(groups.len().div_ceil(STRIP_GROUPS).max(1)).max(1);
        let mut dense = DenseRows { strips: Vec::new(), groups: Vec::new(), rows };
        for (strip, groups) in groups.chunks(size).enumerate() {
            let stride = groups.len();
            let mut all = vec![Slot::default(); rows * stride + STRIP_GROUPS];
            for (offset, &(group, first_cell)) in groups.iter().enumerate() {
                let slots = all.chunks_exact_mut(stride).map(|row| &mut row[offset]);
                let (columns, cells) = store(group, columns, rows, slots);
                dense.groups.push(StoredGroup {
                    strip,
                    stride,
                    offset,
                    columns,
                    first_cell,
                    cells,
                });
            }
            dense.strips.push(all);
        }
        dense
    }

    /// Adds each of `pairs` to the `cells` of one group, at the bins of its row.
    pub fn add_to_group(
        &self,
        group: usize,
        rows: &[u32],
        pairs: &[PackedGradHess],
        cells: &mut [PackedGradHess],
    ) {
        let stored = &self.groups[group];
        let (slots, stride) = (&self.strips[stored.strip][stored.offset..], stored.stride);
        let slots = rows.iter().map(|&row| std::ptr::from_ref(&slots[row as usize * stride]));
        // SAFETY: the slots are the group's own.
        unsafe { add(std::slice::from_ref(stored), slots, pairs, cells) }
    }

    /// As [`add_to_group`](Self::add_to_group) for all of them, given the whole histogram's `cells`.
    /// The `rows` are rising and distinct.
    pub fn add_to_all(
        &self,
        rows: &[u32],
        pairs: &[PackedGradHess],
        Block(block): &mut Block,
        cells: &mut [PackedGradHess],
    ) {
        let (first, last) = (rows[0] as usize, rows[rows.len() - 1] as usize);
        assert!(last < self.rows && pairs.len() == rows.len());
        block.resize((rows.len() + 1) * STRIP_GROUPS, Slot::default());
        for groups in self.groups.chunk_by(|a, b| a.strip == b.strip) {
            let (strip, stride) = (&self.strips[groups[0].strip][..], groups[0].stride);
            let slots = if last - first + 1 == rows.len() {
                &strip[first * stride..]
            } else {
                vectorised(
                    #[inline(always)]
                    || gather(strip, stride, rows, block),
                );
                &block[..]
            };
            assert!(slots.len() >= rows.len() * stride);
            let mut rest = groups;
            while let [first, later @ ..] = rest {
                let fits = |second: &StoredGroup| {
                    second.columns > 0 && first.cells + second.cells <= PASS_CELLS
                };
                let is_double = first.columns == LANES && later.first().is_some_and(fits);
                let pass = rest.split_off(..1 + usize::from(is_double)).expect("they were there");
                let start = slots[first.offset..].as_ptr();
                let slots = (0..rows.len()).map(|row| start.wrapping_add(row * stride));
                // SAFETY: these are the groups' own slots, or copies of them.
                unsafe { add(pass, slots, pairs, &mut cells[first.first_cell..]) }
            }
        }
    }
}

/// Writes a group's bins, a row to each slot. Returns its byte columns, and the cells they reach.
fn store<'a>(
    group: &Group,
    columns: &[Codes],
    rows: usize,
    slots: impl Iterator<Item = &'a mut Slot>,
) -> (usize, usize) {
    if let Codes::Wide(bins) = &columns[group.lanes()[0].column] {
        slots.zip(bins).for_each(|(slot, bin)| *slot = bin.to_ne_bytes());
        return (0, bins.iter().copied().max().unwrap_or(0) as usize + 1);
    }
    let bytes: Vec<_> = group.lanes().iter().map(|lane| columns[lane.column].bytes(rows)).collect();
    let [a, b, c, d] = std::array::from_fn(|lane| &bytes[lane % bytes.len()][..rows]);
    (0..rows).zip(slots).for_each(|(row, slot)| *slot = [a[row], b[row], c[row], d[row]]);
    let highest = bytes.iter().filter_map(|bytes| bytes.iter().copied().max()).max();
    (bytes.len(), (usize::from(highest.unwrap_or(0)) + 1) * LANES)
}

#[inline(always)]
fn gather(strip: &[Slot], stride: usize, rows: &[u32], block: &mut [Slot]) {
    for (index, &row) in rows.iter().enumerate() {
        if let Some(&later) = rows.get(index + PREFETCH_ROWS) {
            prefetch(strip.as_ptr().wrapping_add(later as usize * stride));
            prefetch(strip.as_ptr().wrapping_add(later as usize * stride + STRIP_GROUPS - 1));
        }
        // The surplus is overwritten by the next row.
        let (from, to) = (row as usize * stride, index * stride);
        block[to..to + STRIP_GROUPS].copy_from_slice(&strip[from..from + STRIP_GROUPS]);
    }
}

/// Adds each pair to the cells of one group, or of two neighbours, at the bins in its row's slots.
/// `cells` starts with the first group's.
///
/// # Safety
///
/// Each of `slots` must point to what [`store`] wrote for these groups, in one row.
unsafe fn add<I: Iterator<Item = *const Slot>>(
    groups: &[StoredGroup],
    slots: I,
    pairs: &[PackedGradHess],
    cells: &mut [PackedGradHess],
) {
    let last = &groups[groups.len() - 1];
    let second = last.first_cell - groups[0].first_cell;
    let cells = &mut cells[..groups[0].cells.max(second + last.cells)];
    let kernels = [
        add_columns::<0, I>,
        add_columns::<1, I>,
        add_columns::<2, I>,
        add_columns::<3, I>,
        add_columns::<4, I>,
        add_columns::<5, I>,
        add_columns::<6, I>,
        add_columns::<7, I>,
        add_columns::<8, I>,
    ];
    let columns: usize = groups.iter().map(|group| group.columns).sum();
    // SAFETY: `store` found how many cells each group's bins reach.
    unsafe { kernels[columns](slots, pairs, cells, second) }
}

/// [`add`] for so many byte columns, or for one wide one. `second` is where the second group starts.
///
/// # Safety
///
/// Each of `slots` must point to that many bins, and every bin must lead to one of the `cells`.
unsafe fn add_columns<const COLUMNS: usize, I: Iterator<Item = *const Slot>>(
    slots: I,
    pairs: &[PackedGradHess],
    cells: &mut [PackedGradHess],
    second: usize,
) {
    let first = cells.as_mut_ptr();
    let starts = [first, first.wrapping_add(second)];
    for (slot, &pair) in slots.zip(pairs) {
        // SAFETY: the caller vouches for all that is read and written.
        unsafe {
            if COLUMNS == 0 {
                let cell = starts[0].add(u32::from_ne_bytes(*slot) as usize);
                *cell = *cell + pair;
            }
            for column in 0..COLUMNS {
                let bin = usize::from(*slot.cast::<u8>().add(column));
                let cell = starts[column / LANES].add(bin * LANES + column % LANES);
                *cell = *cell + pair;
            }
        }
    }
}
