//! Keeps the histograms of a tree's leaves, and searches them, each thread its own columns.
//!
//! A leaf keeps its histogram if it has so many rows that getting a child's by subtraction is
//! cheaper than summing it. The sums are exact either way.

mod cumulative;
mod regularisation;
mod split_finder;
mod split_info;
mod threshold;

use std::ops::Range;

pub use regularisation::{Bounds, Regularisation};
pub use split_info::{Sides, SplitInfo};

use super::command::Rows;
use super::histogram::cost_of_pass;
use super::quantise::{CellLayout, GradStats, PackedGradHess};
use super::spin_pool;
use crate::data::Kind;
use crate::data::bins::Bins;
use crate::simd::vectorised;
use crate::tree::ROUNDING;
use split_finder::{ColumnQuery, SplitFinder};
use threshold::score_terms;

/// Past this, a leaf gives up its histogram, and both its children are summed from their rows.
const MAX_KEPT_BYTES: usize = 1 << 27;
/// However large they are, so that the largest leaves need not be summed again and again.
const MIN_SLOTS: usize = 3;
/// Less work is not worth a thread.
const MIN_THREAD_BINS: usize = 256;
/// What a column costs the search apart from its bins, in bins.
const COLUMN_BINS: usize = 16;
/// The most indicators that are summed and subtracted as one.
const RUN_COLUMNS: usize = 128;

/// All that the search must know of a node.
pub struct NodeQuery {
    pub stats: GradStats,
    /// Its score as a leaf.
    pub score: f64,
    pub rules: Regularisation,
    pub bounds: Bounds,
    /// -1 if this tree's values lower the answer that monotone constraints speak of, else 1.
    pub sign: i8,
    pub is_weighted: bool,
    /// Whether each column may be used; empty if all may.
    pub columns: Vec<bool>,
    /// Whether each numeric column offers one cut at random, as in extremely randomised trees.
    pub draws_thresholds: bool,
    /// The seed of those draws.
    pub key: u64,
}

/// A node whose histogram may be stored in a slot, and may be searched.
pub struct HistogramTarget {
    pub node: usize,
    pub slot: Option<usize>,
    pub query: Option<NodeQuery>,
}

/// What to do with one histogram that the rows have made.
pub struct HistogramTask {
    pub summed: HistogramTarget,
    /// Its slot holds the parent's histogram, from which the sibling's follows by subtraction.
    pub sibling: Option<HistogramTarget>,
}

pub struct HistogramPool<'a> {
    bins: &'a [Bins],
    monotone_constraints: &'a [i8],
    blocks: Vec<FeatureBlock>,
    slots: usize,
    max_slots: usize,
    free_slots: Vec<usize>,
    /// The fewest rows of a leaf that keeps its histogram.
    min_kept_rows: i64,
}

#[derive(Default)]
struct FeatureBlock {
    /// Each is one column, or neighbouring indicators.
    runs: Vec<Range<usize>>,
    bins: usize,
    /// For each slot, the cells of these columns.
    histograms: Vec<Vec<PackedGradHess>>,
    /// One run of a node without a slot. All zero between uses.
    spare: Vec<PackedGradHess>,
    finder: SplitFinder,
    /// With their nodes, column by column.
    splits: Vec<(usize, SplitInfo)>,
}

impl<'a> HistogramPool<'a> {
    pub fn new(bins: &'a [Bins], monotone_constraints: &'a [i8], threads: usize) -> Self {
        // A level costs more than a numeric bin, as levels are sorted.
        let cost = |bins: &Bins| {
            COLUMN_BINS + bins.count() * if bins.kind() == Kind::Numeric { 1 } else { 6 }
        };
        let total: usize = bins.iter().map(cost).sum();
        let count = threads.min(total / MIN_THREAD_BINS).max(1);
        let (mut blocks, mut spent) = (Vec::<FeatureBlock>::new(), 0);
        for (column, own) in bins.iter().enumerate() {
            if (spent + cost(own) / 2) * count >= blocks.len() * total {
                blocks.push(FeatureBlock::default());
            }
            let block = blocks.last_mut().expect("the first column starts a block");
            let joins = |run: &Range<usize>| {
                run.len() < RUN_COLUMNS && own.is_indicator() && bins[run.start].is_indicator()
            };
            match block.runs.last_mut() {
                Some(run) if joins(run) => run.end += 1,
                _ => block.runs.push(column..column + 1),
            }
            block.bins += own.count();
            spent += cost(own);
        }
        let cells: usize = bins.iter().map(Bins::count).sum();
        // A sparse column is taken to have an entry in one row of ten.
        let tenths: usize =
            bins.iter().map(|bins| if bins.common.is_some() { 1 } else { 10 }).sum();
        HistogramPool {
            bins,
            monotone_constraints,
            blocks,
            slots: 0,
            max_slots: (MAX_KEPT_BYTES / (cells * size_of::<PackedGradHess>())).max(MIN_SLOTS),
            free_slots: Vec::new(),
            min_kept_rows: (10 * cost_of_pass(cells) / tenths) as i64,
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
        layout: CellLayout,
    ) -> Vec<(usize, SplitInfo)> {
        let (columns, slots) = ((self.bins, self.monotone_constraints), self.slots);
        spin_pool::each(&mut self.blocks, |block| {
            let cells = block.bins * layout.cells_per_bin();
            block.histograms.resize_with(slots, || vec![PackedGradHess::default(); cells]);
            for (nth, task) in tasks.iter().enumerate() {
                vectorised(
                    #[inline(always)]
                    || block.run(task, (rows, nth), columns, layout),
                );
            }
        });
        let mut best: Vec<(usize, SplitInfo)> = Vec::new();
        for (node, split) in self.blocks.iter_mut().flat_map(|block| block.splits.drain(..)) {
            match best.iter_mut().find(|(known, _)| *known == node) {
                Some((_, best)) if split.merit > best.merit * (1.0 + ROUNDING) => *best = split,
                Some(_) => {}
                None => best.push((node, split)),
            }
        }
        best
    }
}

impl FeatureBlock {
    /// Each run is summed, subtracted and searched while it is in the first-level cache.
    #[inline(always)]
    fn run(
        &mut self,
        HistogramTask { summed, sibling }: &HistogramTask,
        (rows, nth): (&dyn Rows, usize),
        (bins, monotone_constraints): (&[Bins], &[i8]),
        layout: CellLayout,
    ) {
        let FeatureBlock { runs, histograms, spare, finder, splits, .. } = self;
        let slots = [summed.slot, sibling.as_ref().and_then(|sibling| sibling.slot)];
        let [mut own, mut parent] =
            slots.map(|slot| slot.map(|slot| std::mem::take(&mut histograms[slot])));
        let (mut to_beat, mut end) = ([0.0; 2], 0);
        for run in runs.iter() {
            let width = bins[run.start].count() * layout.cells_per_bin();
            let range = end..end + run.len() * width;
            end = range.end;
            let is_asked = |query: &NodeQuery| run.clone().any(|column| query.may_use(column));
            if own.is_none() && parent.is_none() && !summed.query.as_ref().is_some_and(is_asked) {
                continue;
            }
            if spare.len() < range.len() {
                spare.resize(range.len(), PackedGradHess::default());
            }
            let cells = &mut spare[..range.len()];
            let has_rows = rows.add_histogram(nth, run.clone(), cells);
            if let Some(own) = &mut own {
                own[range.clone()].copy_from_slice(cells);
            }
            let rest = parent.as_mut().map_or(&mut [][..], |parent| &mut parent[range]);
            if has_rows {
                rest.iter_mut().zip(&*cells).for_each(|(parent, &child)| *parent = *parent - child);
            }
            let sides = [(Some(summed).filter(|_| has_rows), &*cells), (sibling.as_ref(), &*rest)];
            for ((target, cells), to_beat) in sides.into_iter().zip(&mut to_beat) {
                let Some(HistogramTarget { node: id, query: Some(node), .. }) = target else {
                    continue;
                };
                for (column, cells) in run.clone().zip(cells.chunks_exact(width)) {
                    let is_hopeless = run.len() > 1 && node.rules_out(cells, layout, *to_beat);
                    if is_hopeless || !node.may_use(column) {
                        continue;
                    }
                    let (bins, direction) =
                        (&bins[column], monotone_constraints[column] * node.sign);
                    let query = ColumnQuery { node, column, bins, direction, to_beat: *to_beat };
                    if let Some(split) = finder.best(cells, layout, query)
                        && split.merit > *to_beat
                    {
                        *to_beat = split.merit;
                        splits.push((*id, split));
                    }
                }
            }
            if has_rows {
                cells.fill(PackedGradHess::default());
            }
        }
        for (slot, cells) in slots.into_iter().zip([own, parent]) {
            slot.zip(cells).into_iter().for_each(|(slot, cells)| histograms[slot] = cells);
        }
    }
}

impl NodeQuery {
    #[inline(always)]
    fn may_use(&self, column: usize) -> bool {
        self.columns.is_empty() || self.columns[column]
    }

    /// Whether an indicator surely gains less than `to_beat`. With no value missing it has one split.
    #[inline(always)]
    fn rules_out(&self, cells: &[PackedGradHess], layout: CellLayout, to_beat: f64) -> bool {
        let mut through = [GradStats::default(); 3];
        layout.accumulate(cells, |bin, total| through[bin] = total);
        let ([_, listed, all], none) = (through, GradStats::default());
        let bar = self.score + to_beat;
        let [top, bottom] =
            score_terms(listed.gradient, listed.hessian, none, self.stats, self.rules.l2);
        all.rows < self.rules.min_rows
            || (all.rows == listed.rows && top <= (bar - bar.abs() * 4.0 * ROUNDING) * bottom)
    }
}
