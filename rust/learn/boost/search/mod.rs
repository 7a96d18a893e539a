//! Keeps the histograms of a tree's leaves, and searches them, each thread its own panels.
//!
//! A leaf keeps its histogram if it has so many rows that getting a child's by subtraction is
//! cheaper than summing it. The sums are exact either way.

mod levels;
mod regularisation;
mod screen;
mod split_finder;
mod split_info;
#[cfg(test)]
mod tests;
mod threshold;
mod totals;

use std::ops::Range;

pub use regularisation::{Bounds, Regularisation};
pub use screen::Screen;
pub use split_info::{Sides, SplitInfo};

use super::command::Rows;
use super::histogram::{Cells, Group, LANES, Lane, Layout, Panel, Storage, zeroed_cells};
use super::quantise::{CellFormat, GradStats, PackedGradHess};
use super::spin_pool;
use crate::data::bins::Bins;
use crate::simd::widely_vectorised;
use crate::tree::ROUNDING;
use split_finder::{ColumnQuery, Contenders, PanelTotals, SplitFinder};

/// Past this, a leaf gives up its histogram, and both its children are summed from their rows.
const MAX_KEPT_BYTES: usize = 1 << 27;
/// However large they are, so that the largest leaves need not be summed again and again.
const MIN_SLOTS: usize = 3;
/// A thread's histograms stay in its own cache while each has no more cells than this.
const CACHED_CELLS: usize = 4096;

// Costs, in units of adding one row to one dense column.

/// To store a cell outside the cache, and fetch it again.
const KEEPING_COST: f64 = 1.5;
/// To search both children: for a cell, for a column, and for a level, since levels are sorted.
const CELL_COST: f64 = 1.5;
const COLUMN_COST: f64 = 8.0;
const LEVEL_COST: f64 = 30.0;
/// The rows that the searching thread sums for a usual split.
const USUAL_ROWS: f64 = 100.0;
/// Less work for a split is not worth a thread.
const MIN_THREAD_COST: f64 = 1500.0;

/// All that the search must know of a node.
pub struct NodeQuery {
    pub stats: GradStats,
    /// Its score as a leaf.
    pub score: f64,
    pub rules: Regularisation,
    pub bounds: Bounds,
    pub screen: Screen,
    /// -1 if this tree's values lower the answer that monotone constraints speak of, else 1.
    pub sign: i8,
    pub is_weighted: bool,
    /// Whether each column may be used; empty if all may.
    pub columns: Vec<bool>,
    /// Whether each numeric column offers one cut at random, as in extremely randomised trees.
    pub draws_thresholds: bool,
    /// The seed of the drawn cuts.
    pub key: u64,
}

impl NodeQuery {
    #[inline(always)]
    fn may_use(&self, column: usize) -> bool {
        self.columns.is_empty() || self.columns[column]
    }
}

/// A node whose histogram may be stored in a slot, and may be searched.
pub struct HistogramTarget {
    pub node: usize,
    pub stats: GradStats,
    pub slot: Option<usize>,
    pub query: Option<NodeQuery>,
}

/// What to do with one histogram that the rows have made.
pub struct HistogramTask {
    pub summed: HistogramTarget,
    /// Its slot holds the parent's histogram, from which the sibling's follows by subtraction.
    pub sibling: Option<HistogramTarget>,
}

/// Each column's bins, and its monotone constraint.
#[derive(Clone, Copy)]
struct Columns<'a> {
    bins: &'a [Bins],
    directions: &'a [i8],
}

pub struct HistogramPool<'a> {
    columns: Columns<'a>,
    layout: Layout,
    blocks: Vec<PanelBlock>,
    slots: usize,
    max_slots: usize,
    free_slots: Vec<usize>,
    /// The fewest rows of a leaf that keeps its histogram.
    min_kept_rows: i64,
}

/// The panels of one thread. Aligned, so that two threads never write to one cache line.
#[repr(align(128))]
struct PanelBlock {
    panels: Range<usize>,
    cells: Range<usize>,
    /// For each slot, the running totals of these panels. The first is one panel of scratch space.
    histograms: Vec<Cells>,
    finder: SplitFinder,
    /// For each task, those of the summed node and of its sibling.
    leaders: Vec<[Contenders; 2]>,
}

/// How many threads the search of a histogram can keep busy.
pub fn useful_threads(layout: &Layout) -> usize {
    let total: f64 = layout.panels.iter().map(cost_of).sum();
    ((total / MIN_THREAD_COST) as usize).min(layout.panels.len()).max(1)
}

fn cost_of(panel: &Panel) -> f64 {
    let levels = |lane: &&Lane| !lane.is_ordered;
    CELL_COST * panel.cells.len() as f64
        + COLUMN_COST * panel.lanes().count() as f64
        + LEVEL_COST * panel.lanes().filter(levels).map(|lane| f64::from(lane.bins)).sum::<f64>()
        + USUAL_ROWS * panel.row_cost()
}

impl<'a> HistogramPool<'a> {
    pub fn new(bins: &'a [Bins], monotone_constraints: &'a [i8], threads: usize) -> Self {
        let layout = Layout::new(bins);
        let count = threads.min(useful_threads(&layout));
        let share = layout.panels.iter().map(cost_of).sum::<f64>() / count as f64;
        let (mut blocks, mut spent) = (Vec::<PanelBlock>::new(), 0.0);
        for (index, panel) in layout.panels.iter().enumerate() {
            if spent + cost_of(panel) / 2.0 >= blocks.len() as f64 * share {
                let (histograms, finder, leaders) = Default::default();
                let (panels, cells) = (index..index, panel.cells.clone());
                blocks.push(PanelBlock { panels, cells, histograms, finder, leaders });
            }
            let block = blocks.last_mut().expect("the first panel starts a block");
            (block.panels.end, block.cells.end) = (index + 1, panel.cells.end);
            spent += cost_of(panel);
        }
        let uncached = layout.cells.saturating_sub(CACHED_CELLS * count);
        let bytes = layout.cells.max(1) * size_of::<PackedGradHess>();
        HistogramPool {
            columns: Columns { bins, directions: monotone_constraints },
            blocks,
            slots: 0,
            max_slots: (MAX_KEPT_BYTES / bytes).max(MIN_SLOTS),
            free_slots: Vec::new(),
            min_kept_rows: (KEEPING_COST * uncached as f64 / layout.row_cost) as i64,
            layout,
        }
    }

    /// Whether a leaf of so many rows should keep its histogram, given room.
    pub fn is_worth_keeping(&self, rows: i64) -> bool {
        rows >= self.min_kept_rows
    }

    pub fn take_slot(&mut self) -> Option<usize> {
        self.free_slots.pop().or_else(|| {
            (self.slots < self.max_slots).then(|| {
                self.slots += 1;
                self.slots - 1
            })
        })
    }

    pub fn free_slot(&mut self, slot: Option<usize>) {
        self.free_slots.extend(slot);
    }

    pub fn free_all_slots(&mut self) {
        self.free_slots.clear();
        self.free_slots.extend((0..self.slots).rev());
    }

    /// How many more histograms may be kept.
    pub fn room(&self) -> usize {
        self.max_slots - self.slots + self.free_slots.len()
    }

    /// Does one task for each histogram that `rows` last made. Returns each node that has a split
    /// that gains, with the best; of tied columns, the first wins.
    pub fn search(
        &mut self,
        rows: &dyn Rows,
        tasks: &[HistogramTask],
        format: CellFormat,
    ) -> Vec<(usize, SplitInfo)> {
        let (columns, layout, slots) = (self.columns, &self.layout, self.slots);
        spin_pool::each(&mut self.blocks, |block| {
            block.make_room(layout, slots, tasks.len(), format);
            for (nth, task) in tasks.iter().enumerate() {
                block.run(task, (rows, nth), (layout, columns), format);
            }
        });
        let mut best = Vec::with_capacity(2 * tasks.len());
        for (nth, task) in tasks.iter().enumerate() {
            for (side, target) in [&task.summed].into_iter().chain(&task.sibling).enumerate() {
                let leaders = self.blocks.iter().map(|block| &block.leaders[nth][side]);
                let highest = leaders.clone().map(|own| own.highest).fold(0.0, f64::max);
                let ties = |split: &&SplitInfo| split.penalised_gain * (1.0 + ROUNDING) >= highest;
                let tied = leaders.flat_map(|own| &own.splits).filter(ties);
                let first = tied.min_by_key(|split| split.column);
                best.extend(first.map(|split| (target.node, split.clone())));
            }
        }
        best
    }
}

impl PanelBlock {
    fn make_room(&mut self, layout: &Layout, slots: usize, tasks: usize, format: CellFormat) {
        if self.histograms.is_empty() {
            let sizes = layout.panels[self.panels.clone()].iter().map(|panel| panel.cells.len());
            self.histograms.push(zeroed_cells(sizes.max().unwrap_or(0) * format.planes()));
        }
        self.histograms.resize_with(1 + slots, || zeroed_cells(self.cells.len() * format.planes()));
        self.leaders.resize_with(tasks, Default::default);
        for leaders in self.leaders.as_flattened_mut() {
            leaders.splits.clear();
            leaders.highest = 0.0;
        }
    }

    /// Each panel is summed, subtracted and searched while it is in the cache.
    fn run(
        &mut self,
        HistogramTask { summed, sibling }: &HistogramTask,
        (rows, nth): (&dyn Rows, usize),
        (layout, columns): (&Layout, Columns),
        format: CellFormat,
    ) {
        let own = summed.slot.map_or(0, |slot| 1 + slot);
        let (own, mut parent) = match sibling.as_ref().and_then(|sibling| sibling.slot) {
            None => (&mut self.histograms[own], None),
            Some(slot) => {
                let pair = self.histograms.get_disjoint_mut([own, 1 + slot]);
                let [own, parent] = pair.expect("a slot has one owner");
                (own, Some(parent))
            }
        };
        for index in self.panels.clone() {
            let panel = &layout.panels[index];
            let is_asked = |query: &NodeQuery| panel.lanes().any(|lane| query.may_use(lane.column));
            let is_stored = summed.slot.is_some() || parent.is_some();
            if !is_stored && !summed.query.as_ref().is_some_and(is_asked) {
                continue;
            }
            let start = (panel.cells.start - self.cells.start) * format.planes();
            let size = panel.cells.len() * format.planes();
            let cells = &mut own[if summed.slot.is_some() { start } else { 0 }..][..size];
            let rest = parent.as_mut().map_or(&mut [][..], |parent| &mut parent[start..][..size]);
            cells.fill(PackedGradHess::default());
            rows.add_histogram(nth, index, cells);
            widely_vectorised(
                #[inline(always)]
                || {
                    let planes = cells.chunks_mut(panel.cells.len());
                    for (plane, total) in planes.zip(format.pack(summed.stats)) {
                        totals::accumulate(panel, plane, total);
                    }
                    let words = bytemuck::cast_slice_mut::<_, i64>(rest).iter_mut();
                    for (parent, child) in words.zip(bytemuck::cast_slice(cells)) {
                        *parent = parent.wrapping_sub(*child);
                    }
                },
            );
            let sides = [(Some(summed), &*cells), (sibling.as_ref(), &*rest)];
            for ((target, cells), leaders) in sides.into_iter().zip(&mut self.leaders[nth]) {
                if let Some(HistogramTarget { query: Some(node), .. }) = target {
                    self.finder.search(
                        PanelTotals { panel, cells, format },
                        columns,
                        node,
                        leaders,
                    );
                }
            }
        }
    }
}
