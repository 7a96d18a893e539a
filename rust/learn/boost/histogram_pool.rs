//! Keeps the histograms of a tree's leaves, and searches them, each thread its own columns.

use std::ops::Range;

use super::command::Rows;
use super::spin_pool;
use super::split_finder::{Bounds, CumulativeHistogram, Regularisation, SplitFinder, SplitInfo};
use crate::data::bins::Bins;
use crate::simd::vectorised;
use crate::tree::ROUNDING;

/// Past this, a leaf gives up its histogram, and both its children are summed from their rows.
const MAX_KEPT_BYTES: usize = 1 << 27;
/// Less work is not worth a thread.
const MIN_THREAD_BINS: usize = 256;

/// A node whose histogram is to be stored in `slot`, and searched if it has `bounds`.
#[derive(Clone, Copy)]
pub struct HistogramTarget {
    pub node: usize,
    pub slot: usize,
    pub bounds: Option<Bounds>,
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
}

#[derive(Default)]
struct FeatureBlock {
    columns: Range<usize>,
    /// For each slot, the running totals of these columns.
    histograms: Vec<Vec<i64>>,
    scores: Vec<f64>,
    /// With their nodes, column by column.
    cuts: Vec<(usize, SplitInfo)>,
}

impl<'a> HistogramPool<'a> {
    pub fn new(bins: &'a [Bins], monotone_constraints: &'a [i8], threads: usize) -> Self {
        // A level costs more than a numeric bin, as levels are sorted.
        let cost = |bins: &Bins| {
            bins.count() * if bins.kind() == crate::data::Kind::Numeric { 1 } else { 6 }
        };
        let total: usize = bins.iter().map(cost).sum();
        let count = threads.min(total / MIN_THREAD_BINS).max(1);
        let mut blocks: Vec<FeatureBlock> = Vec::new();
        let mut spent = 0;
        for (column, bins) in bins.iter().enumerate() {
            let is_full = (spent + cost(bins) / 2) * count >= blocks.len() * total;
            match blocks.last_mut() {
                Some(block) if !is_full => block.columns.end += 1,
                _ => blocks
                    .push(FeatureBlock { columns: column..column + 1, ..FeatureBlock::default() }),
            }
            spent += cost(bins);
        }
        let max_slots =
            MAX_KEPT_BYTES / (3 * size_of::<i64>() * bins.iter().map(Bins::count).sum::<usize>());
        HistogramPool {
            bins,
            monotone_constraints,
            blocks,
            slots: 0,
            max_slots,
            free_slots: Vec::new(),
        }
    }

    pub fn take_slot(&mut self) -> usize {
        self.free_slots.pop().unwrap_or_else(|| {
            self.slots += 1;
            self.slots - 1
        })
    }

    pub fn free_slot(&mut self, slot: usize) {
        self.free_slots.push(slot);
    }

    pub fn free_all_slots(&mut self) {
        self.free_slots = (0..self.slots).rev().collect();
    }

    /// How many more histograms may be kept.
    pub fn room(&self) -> usize {
        self.max_slots.saturating_sub(self.slots - self.free_slots.len())
    }

    /// Does one task for each histogram that `rows` last made. Returns each node that has a cut
    /// that gains, with the best; of tied columns, the first wins.
    pub fn search(
        &mut self,
        rows: &dyn Rows,
        tasks: &[HistogramTask],
        rules: Regularisation,
    ) -> Vec<(usize, SplitInfo)> {
        let (bins, monotone_constraints, slots) =
            (self.bins, self.monotone_constraints, self.slots);
        spin_pool::each(&mut self.blocks, |block| {
            let cells = 3 * bins[block.columns.clone()].iter().map(Bins::count).sum::<usize>();
            block.histograms.resize_with(slots, || vec![0; cells]);
            for (nth, task) in tasks.iter().enumerate() {
                let mut end = 0;
                for column in block.columns.clone() {
                    let cells = end..end + 3 * bins[column].count();
                    end = cells.end;
                    block
                        .store(task, cells.clone(), |cells| rows.add_histogram(nth, column, cells));
                    for target in [task.summed].into_iter().chain(task.sibling) {
                        let Some(bounds) = target.bounds else { continue };
                        let (direction, scores) =
                            (monotone_constraints[column] * rules.sign, &mut block.scores);
                        let totals =
                            CumulativeHistogram::new(&block.histograms[target.slot][cells.clone()]);
                        let mut finder = SplitFinder { rules, bounds, column, direction, scores };
                        block.cuts.extend(
                            finder.best(totals, &bins[column]).map(|cut| (target.node, cut)),
                        );
                    }
                }
            }
        });
        let mut best: Vec<(usize, SplitInfo)> = Vec::new();
        for (node, cut) in self.blocks.iter_mut().flat_map(|block| block.cuts.drain(..)) {
            match best.iter_mut().find(|(known, _)| *known == node) {
                Some((_, best)) if cut.merit > best.merit * (1.0 + ROUNDING) => *best = cut,
                Some(_) => {}
                None => best.push((node, cut)),
            }
        }
        best
    }
}

impl FeatureBlock {
    fn store(&mut self, task: &HistogramTask, cells: Range<usize>, add: impl FnOnce(&mut [i64])) {
        let summed = &mut self.histograms[task.summed.slot][cells.clone()];
        summed.fill(0);
        add(summed);
        CumulativeHistogram::accumulate(summed);
        let Some(sibling) = task.sibling else { return };
        let slots = self.histograms.get_disjoint_mut([task.summed.slot, sibling.slot]);
        let [summed, parent] = slots.expect("slots differ").map(|slot| &mut slot[cells.clone()]);
        vectorised(
            #[inline(always)]
            || parent.iter_mut().zip(&*summed).for_each(|(parent, child)| *parent -= child),
        );
    }
}
