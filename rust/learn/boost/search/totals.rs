//! Running totals over each column's bins, which is the form in which histograms are kept and read.

use bytemuck::{cast, cast_slice, cast_slice_mut};

use super::{CellFormat, GradStats, Group, LANES, PackedGradHess, Panel, Storage};
use crate::simd::histogram::{accumulate_lines, sum_lines};
use crate::simd::turn_by_turn;

/// Replaces each cell of a panel by the total of its bin and all before it. Whatever a sparse
/// column lacks of the node's `total` is in its common bin.
#[inline(always)]
pub fn accumulate(panel: &Panel, cells: &mut [PackedGradHess], total: PackedGradHess) {
    if panel.storage == Storage::Wide {
        let mut sum = PackedGradHess::default();
        for cell in &mut cells[panel.groups[0].cells.clone()] {
            sum = sum + *cell;
            *cell = sum;
        }
        return;
    }
    if panel.storage == Storage::Sparse {
        for group in &panel.groups {
            let cells = &mut cells[group.cells.clone()];
            let sums: [PackedGradHess; LANES] = cast(sum_lines(cast_slice(cells)));
            for (index, lane) in group.lanes().iter().enumerate() {
                cells[usize::from(lane.common) * LANES + index] = total - sums[index];
            }
        }
    }
    for group in &panel.groups {
        accumulate_lines(cast_slice_mut(&mut cells[group.cells.clone()]));
    }
}

/// From a panel's running totals, those in which each column's missing values come first.
#[inline(always)]
pub fn with_missing_first(panel: &Panel, cells: &[PackedGradHess], shifted: &mut [PackedGradHess]) {
    shifted[panel.filled_cells()..].fill(PackedGradHess::default());
    for group in &panel.groups {
        let (cells, shifted) = (&cells[group.cells.clone()], &mut shifted[group.cells.clone()]);
        let mut missing = [PackedGradHess::default(); LANES];
        for (index, lane) in group.lanes().iter().enumerate() {
            let last = (lane.bins as usize - 1) * group.stride + index;
            missing[index] = cells[last] - cells[last - group.stride];
        }
        if group.stride == 1 {
            missing = [missing[0]; LANES];
        }
        for (shifted, line) in
            shifted.as_chunks_mut::<LANES>().0.iter_mut().zip(cells.as_chunks::<LANES>().0)
        {
            turn_by_turn();
            for lane in 0..LANES {
                shifted[lane] = line[lane] + missing[lane];
            }
        }
    }
}

/// One column's running totals at one node.
#[derive(Clone, Copy)]
pub struct Totals<F> {
    /// The total of a bin and all before it.
    through: F,
    /// The bins that hold values.
    pub bins: usize,
    /// Those bins together.
    pub present: GradStats,
    /// With the missing values.
    pub all: GradStats,
}

/// The totals of the column in one `lane` of a group, given all its panel's `cells`.
#[inline(always)]
pub fn totals_of(
    cells: &[PackedGradHess],
    format: CellFormat,
    group: &Group,
    lane: usize,
    all: GradStats,
) -> Totals<impl Fn(usize) -> GradStats + Copy> {
    let (first, stride) = (group.cells.start + lane, group.stride);
    let through = move |bin: usize| format.read(cells, first + bin * stride);
    Totals::new(through, group.lanes()[lane].bins as usize - 1, all)
}

impl<F: Fn(usize) -> GradStats> Totals<F> {
    /// There is at least one bin.
    #[inline(always)]
    pub fn new(through: F, bins: usize, all: GradStats) -> Self {
        Totals { present: through(bins - 1), through, bins, all }
    }

    #[inline(always)]
    pub fn through(&self, bin: usize) -> GradStats {
        (self.through)(bin)
    }

    #[inline(always)]
    pub fn bin(&self, bin: usize) -> GradStats {
        self.through(bin) - bin.checked_sub(1).map_or(GradStats::default(), &self.through)
    }

    #[inline(always)]
    pub fn missing(&self) -> GradStats {
        self.all - self.present
    }

    /// For each test, how many bins pass it. Those that do come first.
    #[inline(always)]
    pub fn leading<const N: usize>(&self, passes: impl Fn(usize, GradStats) -> bool) -> [usize; N] {
        // A bisection without branches, in which the tests overlap their waits for memory.
        let (mut lasts, mut size) = ([0; N], self.bins);
        while size > 1 {
            let half = size / 2;
            for (test, last) in lasts.iter_mut().enumerate() {
                let is_passed = passes(test, self.through(*last + half));
                *last = std::hint::select_unpredictable(is_passed, *last + half, *last);
            }
            size -= half;
        }
        for (test, last) in lasts.iter_mut().enumerate() {
            *last += usize::from(passes(test, self.through(*last)));
        }
        lasts
    }
}
