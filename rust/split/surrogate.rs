//! Surrogates: the splits on other columns that best imitate the applied one.

use rayon::prelude::*;

use super::{
    BLOCK, Bound, NodeSearch, Sharing, Side, Sweep, add_moments, larger, levels, threshold,
};
use crate::data::{Column, Common, Lookup, SortedList};
use crate::tree::{Surrogate, Test};

const MAX_SURROGATES: usize = 5;
const MIN_ROWS_EACH_WAY: usize = 2;

/// The primary split, as the surrogates see it.
#[derive(Clone, Copy)]
struct Primary<'a> {
    /// A row's weight if it goes left, minus that if it goes right, and zero if it has no side.
    signed_weights: Lookup<'a, f64>,
    /// The weights of the two sides.
    weights: [f64; 2],
    /// How many rows have no side.
    unplaced: usize,
    tolerance: f64,
}

impl NodeSearch<'_> {
    /// The best surrogates for the sides applied, best first.
    pub fn surrogates(
        &mut self,
        primary_column: usize,
        weight: impl Fn(usize) -> f64,
    ) -> Box<[Surrogate]> {
        let (mut weights, mut unplaced) = ([0.0; 2], 0);
        let cells = self.scratch.signed_weights.reset(self.columns.rows.len());
        for ((cell, &row), &side) in
            cells.iter_mut().zip(self.columns.rows).zip(&self.scratch.sides)
        {
            *cell = weight(row as usize) * [1.0, -1.0, 0.0][side as usize];
            weights = [weights[0] + cell.max(0.0), weights[1] - cell.min(0.0)];
            unplaced += usize::from(side == Side::Neither);
        }
        let (total, majority) = (weights[0] + weights[1], weights[0].max(weights[1]));
        let tolerance = super::relative_rounding(self.columns.rows.len()) * total;
        let signed_weights = self.scratch.signed_weights.lookup();
        let primary = Primary { signed_weights, weights, unplaced, tolerance };

        let imitate = |buffer: &mut Vec<u32>, column: usize| {
            let (test, agreed) =
                primary.imitate(&self.columns.list(column, buffer), majority + tolerance)?;
            let adjusted = (agreed - majority) / (total - majority);
            Some(Surrogate { column: column as u32, test, agreement: agreed / total, adjusted })
        };
        let other = |nth| Some(self.columns.column(nth)).filter(|&column| column != primary_column);
        let mut found: Vec<Surrogate> = if self.columns.sharing == Sharing::Alone {
            let (columns, buffer) = ((0..self.columns.count()).filter_map(other), &mut Vec::new());
            columns.filter_map(|column| imitate(buffer, column)).collect()
        } else {
            let all =
                (0..self.columns.count()).into_par_iter().with_min_len(self.columns_per_task());
            all.filter_map(other).map_init(Vec::new, imitate).flatten_iter().collect()
        };
        let mut take_best = || {
            let is_better =
                |a: usize, b: usize| found[a].agreement > found[b].agreement + tolerance / total;
            let best = (0..found.len())
                .reduce(|best, next| if is_better(next, best) { next } else { best })?;
            Some(found.remove(best))
        };
        std::iter::from_fn(&mut take_best).take(MAX_SURROGATES).collect()
    }
}

impl Primary<'_> {
    /// The test on one column that agrees most, and the weight that it agrees on.
    #[inline]
    fn imitate(self, list: &SortedList, min_gain: f64) -> Option<(Test, f64)> {
        let (present, missing) = list.split_missing();
        if present.is_empty() {
            return None;
        }
        let (mut placed, entries) = (SortedList { entries: present, ..*list }, &mut Vec::new());
        if self.unplaced > 0 {
            let has_side = |entry: &&u32| self.signed_weights.get(**entry) != 0.0;
            let (low, high) = present.split_at(list.common.at);
            entries.extend(low.iter().filter(has_side));
            placed.common.at = entries.len();
            entries.extend(high.iter().filter(has_side));
            let listed = entries.len() + missing.iter().filter(has_side).count();
            placed.common.rows = list.common.rows.min(list.rows.len() - self.unplaced - listed);
            placed.entries = entries;
        }
        match list.column {
            Column::Numeric(_) => self.imitate_by_threshold(list, &placed, min_gain),
            Column::Factor { .. } => self.imitate_by_levels(list, placed.entries, min_gain),
        }
    }

    /// `placed` is the list without the rows that miss either column.
    #[inline]
    fn imitate_by_threshold(
        self,
        list: &SortedList,
        placed: &SortedList,
        min_gain: f64,
    ) -> Option<(Test, f64)> {
        let mut weights = self.weights;
        for signed in list.split_missing().1.iter().map(|&entry| self.signed_weights.get(entry)) {
            weights[usize::from(signed < 0.0)] -= signed.abs();
        }
        let half = (weights[0] + weights[1]) / 2.0;
        let (signed_weights, lead) = (self.signed_weights, weights[1] - half);
        let start = Agreement { signed_weights, half, lead, first_lead: lead };
        let (entries, least, tolerance) = (placed.entries, MIN_ROWS_EACH_WAY, self.tolerance);
        let (at, agreed) = if placed.common.rows > 0 {
            threshold::scan_sparse(
                start.clone(),
                placed,
                entries,
                [&[]; 2],
                least,
                min_gain,
                tolerance,
            )
        } else {
            threshold::scan(start.clone(), placed, &[], entries, [least; 2], min_gain, tolerance)
        }?;
        // Rows that miss the primary have no say, but the cut still lies just past the last low
        // value, ahead of any of theirs: it is the lowest of the tied thresholds.
        let (low, Common { rows, value, .. }) = (placed.nth_value(at - 1), list.common);
        let lows = || {
            let listed = list.split_missing().0.partition_point(|&entry| list.value(entry) <= low);
            listed + if value <= low { rows } else { 0 }
        };
        let high = list.nth_value(if self.unplaced == 0 { at } else { lows() });
        let mut test = Test::between(low, high);
        let (mut at_cut, (left, right)) = (start, entries.split_at(placed.entries_among(at)));
        if left.len() == at {
            threshold::shift_all(&mut at_cut, left);
        } else {
            threshold::shift_all(&mut at_cut, right);
            at_cut.swap_sides();
        }
        if at_cut.lead < 0.0 {
            test.flip();
        }
        Some((test, agreed))
    }

    fn imitate_by_levels(
        self,
        list: &SortedList,
        entries: &[u32],
        min_gain: f64,
    ) -> Option<(Test, f64)> {
        let moments = |entries: &[u32]| {
            let signed = entries.iter().map(|&entry| self.signed_weights.get(entry));
            signed.map(|signed| [signed.abs(), signed]).fold([0.0; 2], add_moments)
        };
        let (mut sides, mut rows, mut agreed) = ([Vec::new(), Vec::new()], [0; 2], 0.0);
        for group in levels::all_groups(list, entries, moments) {
            let is_tied = group.sum.abs() <= self.tolerance;
            let goes_right =
                if is_tied { self.weights[0] <= self.weights[1] } else { group.sum < 0.0 };
            sides[usize::from(goes_right)].push(list.value(entries[group.start()]) as u32);
            rows[usize::from(goes_right)] += group.range().len();
            agreed += (group.weight + group.sum.abs()) / 2.0;
        }
        let [left, right] = sides;
        let is_useful = agreed > min_gain && rows[0].min(rows[1]) >= MIN_ROWS_EACH_WAY;
        is_useful.then(|| (Test::levels(left, right), agreed))
    }
}

/// Low values going left agree on `half + lead`, and going right on `half - lead`.
#[derive(Clone)]
struct Agreement<'a> {
    signed_weights: Lookup<'a, f64>,
    half: f64,
    lead: f64,
    /// With all the rows on the right.
    first_lead: f64,
}

impl Sweep for Agreement<'_> {
    const BOUNDS_BLOCKS: bool = true;

    #[inline(always)]
    fn shift_block(&mut self, block: &[u32; BLOCK]) -> Bound {
        let mut peak = 0.0;
        for &entry in block {
            self.shift(entry);
            peak = larger(peak, self.lead.abs());
        }
        Bound { numerator: self.half + peak, denominator: 1.0 }
    }

    #[inline]
    fn shift(&mut self, entry: u32) {
        self.lead += self.signed_weights.get(entry);
    }

    fn merge(&mut self, other: &Self) {
        self.lead += other.lead - other.first_lead;
    }

    #[inline]
    fn swap_sides(&mut self) {
        self.lead = -self.lead;
    }

    #[inline]
    fn gain(&self) -> f64 {
        self.half + self.lead.abs()
    }

    #[inline]
    fn may_exceed(&self, min_gain: f64) -> bool {
        self.gain() > min_gain
    }
}
