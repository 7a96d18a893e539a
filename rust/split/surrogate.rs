//! Surrogates: the splits on other columns that best imitate the applied one.
//!
//! They are found by the usual search. Its gain is then the weight that a split sends the same way
//! as the primary, and rows that the primary leaves without a side have no weight.

use super::histogram::{self, BinSweep, Histogram};
use super::levels::LevelCut;
use super::search::Goal;
use super::{
    BOUND_SPAN, BinBuffers, Candidate, Choice, LaneGain, LaneRows, NodeSearch, Objective, Outline,
    Scratch, Side, SplitConstraints, Sweep, Weighting, add_moments, larger, threshold,
};
use crate::data::{Lookup, RowBins, SortedList};
use crate::simd::vectorised;
use crate::tree::Surrogate;

const MAX_SURROGATES: usize = 5;
const MIN_ROWS_EACH_WAY: usize = 2;

/// The primary split, as the surrogates see it.
#[derive(Clone, Copy)]
struct Primary<'a> {
    /// A row's weight if it goes left, minus that if it goes right, and zero if it has no side.
    signed_weights: Lookup<'a, f64>,
    sides: &'a [Side],
    /// Whether any row that has a side weighs other than one.
    is_weighted: bool,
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
        row_weights: Option<&[f64]>,
    ) -> Box<[Surrogate]> {
        let (columns, rows) = (self.columns, self.side_rows());
        let weights =
            row_weights.map_or(rows.map(|rows| rows as f64), |own| self.side_sums(|row| own[row]));
        let unplaced = columns.rows.len() - rows[0] - rows[1];
        let Scratch { sides, signed_weights, lane_rows, buffers, .. } = self.scratch;
        let cells = signed_weights.reset(columns.rows.len());
        let sign = |side| f64::from(i32::from(side == Side::Left) - i32::from(side == Side::Right));
        vectorised(
            #[inline(always)]
            || cells.iter_mut().zip(&*sides).for_each(|(cell, &side)| *cell = sign(side)),
        );
        if let Some(weights) = row_weights {
            cells
                .iter_mut()
                .zip(columns.rows)
                .for_each(|(cell, &row)| *cell *= weights[row as usize]);
        }
        let (total, majority) = (weights[0] + weights[1], weights[0].max(weights[1]));
        let tolerance = super::relative_rounding(columns.rows.len()) * total;
        let signed_weights = signed_weights.lookup();
        let primary = Primary {
            signed_weights,
            sides,
            is_weighted: row_weights.is_some(),
            weights,
            unplaced,
            tolerance,
        };
        let constraints = SplitConstraints::plain(MIN_ROWS_EACH_WAY, majority + tolerance);
        let best: [_; MAX_SURROGATES] = Goal::new(columns, &primary).best_of_all_but(
            Some(primary_column),
            constraints,
            lane_rows,
            buffers,
        );
        let mut surrogates = Vec::with_capacity(best.iter().flatten().count());
        for Choice { column, candidate, .. } in best.into_iter().flatten() {
            let form = columns.form_of(column, &candidate.division, &mut buffers.sparse_list);
            let mut test = columns.test(column, &form, candidate.division);
            if candidate.is_reversed {
                test.flip();
            }
            let (agreement, adjusted) =
                (candidate.gain / total, (candidate.gain - majority) / (total - majority));
            surrogates.push(Surrogate { column: column as u32, test, agreement, adjusted });
        }
        surrogates.into()
    }
}

impl<'a> Primary<'a> {
    #[inline(always)]
    fn sweep(&self) -> Agreement<'a> {
        let half = (self.weights[0] + self.weights[1]) / 2.0;
        let weighs_rows = !self.is_weighted;
        Agreement {
            signed_weights: self.signed_weights,
            weighs_rows,
            half,
            lead: self.weights[1] - half,
        }
    }

    /// How many of a list's lowest rows, and how many of its highest, hold enough that have a side.
    fn least_rows(&self, list: &SortedList) -> Option<[usize; 2]> {
        if self.unplaced == 0 {
            return Some([MIN_ROWS_EACH_WAY; 2]);
        }
        // Runs of rows, each with the number that have a side.
        let run = |&entry: &u32| (1, usize::from(self.signed_weights.get(entry) != 0.0));
        let common = match list.common.rows {
            0 => (0, 0),
            rows => {
                let listed: usize = list.entries.iter().map(|entry| run(entry).1).sum();
                (rows, list.rows.len() - self.unplaced - listed)
            }
        };
        let (low, high) = list.split_missing().0.split_at(list.common.at);
        let mut runs = low.iter().map(run).chain([common]).chain(high.iter().map(run));
        let enough = |runs: &mut dyn Iterator<Item = (usize, usize)>| {
            let (mut rows, mut placed) = (0, 0);
            while placed < MIN_ROWS_EACH_WAY {
                let run = runs.next()?;
                (rows, placed) = (rows + run.0, placed + run.1);
            }
            Some(rows)
        };
        Some([enough(&mut runs.clone())?, enough(&mut runs.by_ref().rev())?])
    }

    /// Each level goes the way of most of its weight.
    fn best_levels(
        &self,
        bins: &RowBins,
        BinBuffers { sums, sizes, spare, .. }: &mut BinBuffers,
        constraints: SplitConstraints,
    ) -> Option<Candidate> {
        let histogram = Histogram::new(&mut self.sweep(), bins, [sums, sizes], constraints);
        let goes_right = |signed: f64| match signed.abs() <= self.tolerance {
            true => self.weights[0] <= self.weights[1],
            false => signed < 0.0,
        };
        let (mut rows, mut agreed) = ([0.0; 2], 0.0);
        for (bin, &[weight, signed]) in histogram.sums.iter().enumerate() {
            rows[usize::from(goes_right(signed))] += histogram.size(bin);
            agreed += (weight + signed.abs()) / 2.0;
        }
        if agreed <= constraints.min_gain || rows[0].min(rows[1]) < MIN_ROWS_EACH_WAY as f64 {
            return None;
        }
        let side = |is_right| {
            let levels = (0..).zip(histogram.sums);
            levels
                .filter(move |(_, own)| own[0] > 0.0 && goes_right(own[1]) == is_right)
                .map(|own| own.0)
        };
        let cut = LevelCut { left: side(false).count(), gains: [agreed; 2] };
        Some(cut.candidate(side(false).chain(side(true)).collect(), bins, spare))
    }
}

impl Objective for Primary<'_> {
    fn outline(&self) -> Outline<'_> {
        Outline {
            tolerance: self.tolerance,
            max_gain: self.weights[0] + self.weights[1],
            lane_gain: LaneGain::Agreement,
            classes: 2,
            weighting: if self.is_weighted { Weighting::Real } else { Weighting::Ones },
        }
    }

    fn best_in_list(&self, list: &SortedList, constraints: SplitConstraints) -> Option<Candidate> {
        threshold::best_with(
            self.sweep(),
            list,
            self.least_rows(list)?,
            constraints,
            self.tolerance,
        )
    }

    fn best_in_bins(
        &self,
        bins: &RowBins,
        buffers: &mut BinBuffers,
        constraints: SplitConstraints,
    ) -> Option<Candidate> {
        match bins.ranks.is_factor {
            true => self.best_levels(bins, buffers, constraints),
            false => histogram::best(self.sweep(), bins, buffers, constraints, self.tolerance),
        }
    }

    fn fill_lanes(&self, indices: &[u32], rows: &mut LaneRows) {
        if self.is_weighted {
            let cells = &self.signed_weights.values()[..indices.len()];
            rows.of_pairs(
                cells,
                |signed| [larger(signed, 0.0), larger(-signed, 0.0)],
                self.weights,
            );
        } else {
            let packed =
                |side| u16::from(side != Side::Neither) << 8 | u16::from(side == Side::Right);
            rows.of_two_classes(self.sides, packed, 1, self.weights);
        }
    }
}

/// Low values going left agree on `half + lead`, and going right on `half - lead`.
#[derive(Clone)]
struct Agreement<'a> {
    signed_weights: Lookup<'a, f64>,
    weighs_rows: bool,
    half: f64,
    lead: f64,
}

impl Sweep for Agreement<'_> {
    type Cell = f64;

    #[inline(always)]
    fn cells(&self) -> Lookup<'_, Self::Cell> {
        self.signed_weights
    }

    #[inline(always)]
    fn shift(&mut self, entry: u32) {
        self.lead += self.signed_weights.get(entry);
    }

    #[inline(always)]
    fn leave_out(&mut self, entries: &[u32]) {
        let mut bin = [0.0; 2];
        entries
            .iter()
            .for_each(|&entry| Self::add_to_bin(&mut bin, self.signed_weights.get(entry)));
        self.leave_out_bin(bin);
    }

    #[inline(always)]
    fn swap_sides(&mut self) {
        self.lead = -self.lead;
    }

    #[inline(always)]
    fn gain(&self) -> f64 {
        self.half + self.lead.abs()
    }

    #[inline(always)]
    fn may_exceed(&self, min_gain: f64) -> bool {
        self.gain() > min_gain
    }

    #[inline(always)]
    fn pass_over(&mut self, block: &[u32; BOUND_SPAN], min_gain: f64) -> bool {
        let (mut lead, mut peak) = (self.lead, 0.0);
        for &entry in block {
            lead += self.signed_weights.get(entry);
            peak = larger(peak, lead.abs());
        }
        let is_passed = self.half + peak <= min_gain;
        if is_passed {
            self.lead = lead;
        }
        is_passed
    }

    #[inline(always)]
    fn is_reversed(&self) -> bool {
        self.lead < 0.0
    }
}

impl BinSweep for Agreement<'_> {
    /// The weight, and the signed weight.
    type Bin = [f64; 2];

    #[inline(always)]
    fn add_to_bin(bin: &mut [f64; 2], signed: f64) {
        *bin = add_moments(*bin, [signed.abs(), signed]);
    }

    #[inline(always)]
    fn moments(bin: [f64; 2]) -> [f64; 2] {
        bin
    }

    #[inline(always)]
    fn shift_bin(&mut self, [_, signed]: [f64; 2]) {
        self.lead += signed;
    }

    #[inline(always)]
    fn leave_out_bin(&mut self, [weight, signed]: [f64; 2]) {
        (self.half, self.lead) = (self.half - weight / 2.0, self.lead + signed / 2.0);
    }

    #[inline(always)]
    fn weighs_rows(&self) -> bool {
        self.weighs_rows
    }

    #[inline(always)]
    fn counts(signed: f64) -> bool {
        signed != 0.0
    }
}
