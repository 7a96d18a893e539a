//! The best cut of a sorted list.

use super::{BOUND_SPAN, Candidate, Division, Side, SplitConstraints, Sweep};
use crate::data::SortedList;

/// How many blocks ahead the rows of a large node are prefetched.
const LEAD: usize = 8;

#[inline(always)]
pub(super) fn best(
    sweep: impl Sweep,
    list: &SortedList,
    constraints: SplitConstraints,
    tolerance: f64,
) -> Option<Candidate> {
    best_with(sweep, list, [constraints.min_leaf_rows; 2], constraints, tolerance)
}

/// The best cut that leaves the `least` rows on the left and on the right.
#[inline(always)]
pub(super) fn best_with(
    mut sweep: impl Sweep,
    list: &SortedList,
    least: [usize; 2],
    constraints: SplitConstraints,
    tolerance: f64,
) -> Option<Candidate> {
    let (present, missing) = list.split_missing();
    let mut best = BestCut::new(constraints.min_gain, tolerance);
    if constraints.places_missing && !missing.is_empty() {
        best.missing = Side::Right;
        best.scan(sweep.clone(), list, present, [&[], missing], least);
        best.missing = Side::Left;
        best.scan(sweep, list, present, [missing, &[]], least);
    } else {
        if !missing.is_empty() {
            sweep.leave_out(missing);
        }
        best.scan(sweep, list, present, [&[]; 2], least);
    }
    best.candidate(|at, missing| Division::ListCut { at, missing })
}

/// The first of the best boundaries so far.
#[derive(Clone, Copy)]
pub(super) struct BestCut {
    /// What the next record must exceed.
    pub min_gain: f64,
    tolerance: f64,
    /// Where the scan under way keeps the missing values.
    pub missing: Side,
    record: Option<FoundCut>,
}

#[derive(Clone, Copy)]
struct FoundCut {
    at: usize,
    gain: f64,
    missing: Side,
    is_reversed: bool,
}

impl BestCut {
    #[inline(always)]
    pub fn new(min_gain: f64, tolerance: f64) -> Self {
        BestCut { min_gain, tolerance, missing: Side::Neither, record: None }
    }

    /// Tries the boundary at which the sweep stands.
    #[inline(always)]
    pub fn offer(&mut self, at: usize, sweep: &impl Sweep) {
        self.offer_gain(at, sweep.gain(), sweep.is_reversed());
    }

    #[inline(always)]
    pub fn offer_gain(&mut self, at: usize, gain: f64, is_reversed: bool) {
        if gain > self.min_gain {
            self.record = Some(FoundCut { at, gain, missing: self.missing, is_reversed });
            self.min_gain = gain + self.tolerance;
        }
    }

    #[inline(always)]
    pub fn candidate(self, division: impl FnOnce(usize, Side) -> Division) -> Option<Candidate> {
        let FoundCut { at, gain, missing, is_reversed } = self.record?;
        Some(Candidate { is_reversed, ..Candidate::new(gain, division(at, missing)) })
    }

    /// Tries the boundaries among the `present` entries and the list's common rows, with the
    /// `missing` entries kept on the left and on the right.
    #[inline(always)]
    fn scan(
        &mut self,
        mut sweep: impl Sweep,
        list: &SortedList,
        present: &[u32],
        missing: [&[u32]; 2],
        least: [usize; 2],
    ) {
        let rows = present.len() + list.common.rows;
        // A boundary is named by the rows below it.
        let first = least[0].saturating_sub(missing[0].len()).max(1);
        let last = (rows + missing[1].len()).saturating_sub(least[1].max(1)).min(rows);
        if list.common.rows == 0 {
            sweep.shift_all(missing[0]);
            return self.scan_run(sweep, list, present, 0, [first, last]);
        }
        let (low, high) = present.split_at(list.common.at);
        if first <= low.len() {
            let mut sweep = sweep.clone();
            sweep.shift_all(missing[0]);
            self.scan_run(sweep, list, low, 0, [first, last]);
        }
        let below_high = rows - high.len();
        if below_high <= last {
            sweep.shift_all(high);
            sweep.shift_all(missing[1]);
            sweep.swap_sides();
            if first <= below_high && sweep.may_exceed(self.min_gain) {
                self.offer(below_high, &sweep);
            }
            self.scan_run(sweep, list, high, below_high, [first, last]);
        }
    }

    /// Tries the boundaries from `first` to `last` that follow an entry of a run. The sweep has
    /// shifted the rows `before` the run.
    #[inline(always)]
    fn scan_run(
        &mut self,
        sweep: impl Sweep,
        list: &SortedList,
        run: &[u32],
        before: usize,
        [first, last]: [usize; 2],
    ) {
        let (done, end) = (first.saturating_sub(before + 1), last.saturating_sub(before));
        let end = end.min(run.len());
        if done < end && run.get(end).is_none_or(|&next| list.differ(run[done], next)) {
            self.scan_entries(sweep, list, run, before, [done, end]);
        }
    }

    /// Shifts a run up to `end`, and tries the boundary after each entry from `done` on.
    #[inline(never)]
    fn scan_entries(
        &mut self,
        mut sweep: impl Sweep,
        list: &SortedList,
        run: &[u32],
        before: usize,
        [mut done, end]: [usize; 2],
    ) {
        sweep.shift_all(&run[..done]);
        // Most blocks cannot set a record, and a bound shows it for a third of the work.
        let blocks = run[done..end].as_chunks::<BOUND_SPAN>().0;
        let mut upcoming = if sweep.cells().is_large() { blocks.get(LEAD..) } else { None }
            .unwrap_or_default()
            .iter();
        for block in blocks {
            if let Some(block) = upcoming.next() {
                block.iter().for_each(|&entry| sweep.cells().prefetch(entry));
            }
            if !sweep.pass_over(block, self.min_gain) {
                self.try_each(&mut sweep, list, run, before, [done, done + BOUND_SPAN]);
            }
            done += BOUND_SPAN;
        }
        self.try_each(&mut sweep, list, run, before, [done, end]);
    }

    #[inline(always)]
    fn try_each(
        &mut self,
        sweep: &mut impl Sweep,
        list: &SortedList,
        run: &[u32],
        before: usize,
        [done, end]: [usize; 2],
    ) {
        for (at, &entry) in (done + 1..).zip(&run[done..end]) {
            sweep.shift(entry);
            // Few boundaries set a record, so this is the branch that the processor can predict.
            if sweep.may_exceed(self.min_gain)
                && run.get(at).is_none_or(|&next| list.differ(entry, next))
            {
                self.offer(before + at, sweep);
            }
        }
    }
}
