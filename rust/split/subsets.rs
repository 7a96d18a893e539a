//! Sets of levels by their classes, where for three or more no one order need hold the best.

use super::class_sides::ClassSweep;
use super::histogram::BinBuffers;
use super::levels::{self, BestLevels};
use super::{Candidate, SplitConstraints, room};
use crate::data::{Lookup, RowBins};

const MAX_EXHAUSTIVE_LEVELS: usize = 12;
const POWER_ITERATIONS: usize = 24;

/// `rows` has each row's weight and its class among the node's `classes`. `is_ordered` if the
/// response has only two, so that the share of the second orders the levels.
pub(super) fn best<S: ClassSweep>(
    mut sweep: S,
    bins: &RowBins,
    BinBuffers { order, list, spare, .. }: &mut BinBuffers,
    (rows, classes, is_ordered): (Lookup<(f64, u32)>, usize, bool),
    constraints: SplitConstraints,
    tolerance: f64,
) -> Option<Candidate> {
    let list = bins.sort(room(list, bins.rows()), spare).entries;
    if bins.has_missing && !constraints.places_missing {
        spare.pop();
        sweep.leave_out(&list[spare.last().map_or(0, |&end| end as usize)..]);
    }
    let mut table = LevelTable::new(list, spare, rows, classes);
    let count = Some(table.levels.len()).filter(|&count| count > 1)?;
    let cut = if is_ordered || count > MAX_EXHAUSTIVE_LEVELS {
        if !is_ordered {
            table.project_on_principal_axis(classes);
        }
        levels::order_by_mean(count, |at| [table.levels[at].weight, table.levels[at].sum], order);
        let shift = |sweep: &mut S, level| table.transfer(sweep, level, 1.0);
        let rows = |level: usize| table.levels[level].rows;
        levels::best_in_order(sweep, order, shift, rows, constraints, tolerance)?
    } else {
        let totals = [count, table.levels.iter().map(|level| level.rows).sum()];
        let mut best = BestLevels::new(constraints, tolerance, totals);
        let subset = table.best_subset(sweep, &mut best);
        let side = |bit| (0..count as u64).filter(move |level| subset >> level & 1 == bit);
        order.clear();
        order.extend(side(1).chain(side(0)));
        best.found()?
    };
    let order = order.iter().map(|&level| table.levels[level as usize].bin).collect();
    Some(cut.candidate(order, bins, spare))
}

/// The weight of each class in each level that has rows, without the zeros.
struct LevelTable {
    levels: Vec<Level>,
    cells: Vec<(u32, f64)>,
}

struct Level {
    bin: u32,
    rows: usize,
    weight: f64,
    /// Of the weighted classes, or of their scores on the principal axis.
    sum: f64,
    /// Where its cells start and end.
    span: [usize; 2],
}

impl LevelTable {
    /// From a list sorted by bin, and where each bin's entries end.
    fn new(list: &[u32], ends: &[u32], rows: Lookup<(f64, u32)>, classes: usize) -> Self {
        let mut levels = Vec::with_capacity(ends.len().min(list.len()));
        let mut cells = Vec::<(u32, f64)>::with_capacity(list.len().min(ends.len() * classes));
        // By class, one more than its latest cell.
        let (mut latest, mut first) = (vec![0; classes], 0);
        for (bin, &end) in (0..).zip(ends) {
            let entries = &list[std::mem::replace(&mut first, end as usize)..end as usize];
            if entries.is_empty() {
                continue;
            }
            let (start, mut total, mut sum) = (cells.len(), 0.0, 0.0);
            for (weight, class) in entries.iter().map(|&entry| rows.get(entry)) {
                let latest = &mut latest[class as usize];
                if *latest <= start {
                    cells.push((class, 0.0));
                    *latest = cells.len();
                }
                cells[*latest - 1].1 += weight;
                (total, sum) = (total + weight, sum + weight * f64::from(class));
            }
            levels.push(Level {
                bin,
                rows: entries.len(),
                weight: total,
                sum,
                span: [start, cells.len()],
            });
        }
        LevelTable { levels, cells }
    }

    /// Moves a level to the left if `sign` is one, and back if it is minus one.
    #[inline(always)]
    fn transfer(&self, sweep: &mut impl ClassSweep, level: usize, sign: f64) {
        let [start, end] = self.levels[level].span;
        self.cells[start..end].iter().for_each(|&(class, w)| sweep.transfer(class, sign * w));
    }

    /// Tries every subset, in Gray-code order so that each step moves one level. Returns a bit for
    /// each level on the left of the best.
    fn best_subset(&self, mut sweep: impl ClassSweep, best: &mut BestLevels) -> u32 {
        let (mut subset, mut left_rows, mut found) = (0u32, 0, 0);
        // The last level stays on the right, since a subset and its complement are one split.
        for step in 1u32..1 << (self.levels.len() - 1) {
            let moved = step.trailing_zeros() as usize;
            subset ^= 1 << moved;
            let (goes_left, rows) = (subset >> moved & 1 == 1, self.levels[moved].rows);
            left_rows = if goes_left { left_rows + rows } else { left_rows - rows };
            self.transfer(&mut sweep, moved, if goes_left { 1.0 } else { -1.0 });
            if best.offer(&sweep, [subset.count_ones() as usize, left_rows]) {
                found = subset;
            }
        }
        found
    }

    /// Sets each level's mean to its score on the first principal component of the levels' class
    /// shares (Coppersmith, Hong and Hosking 1999), found by power iteration.
    fn project_on_principal_axis(&mut self, classes: usize) {
        let LevelTable { levels, cells } = self;
        let cells_of = |level: &Level| &cells[level.span[0]..level.span[1]];
        let weight: f64 = levels.iter().map(|level| level.weight).sum();
        // Irregular, so that no symmetry among the classes can hide the axis from the start.
        let mut axis: Vec<f64> = (1..=classes).map(|class| libm::sin(class as f64)).collect();
        for _ in 0..POWER_ITERATIONS {
            for level in levels.iter_mut() {
                level.sum =
                    cells_of(level).iter().map(|&(class, w)| w * axis[class as usize]).sum();
            }
            let mean = levels.iter().map(|level| level.sum).sum::<f64>() / weight;
            axis.fill(0.0);
            for level in levels.iter() {
                let score = level.sum / level.weight - mean;
                cells_of(level).iter().for_each(|&(class, w)| axis[class as usize] += w * score);
            }
            let size = axis.iter().fold(0.0, |most: f64, value| most.max(value.abs()));
            if size == 0.0 {
                return;
            }
            axis.iter_mut().for_each(|value| *value /= size);
        }
    }
}
