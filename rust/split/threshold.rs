//! The best cut of a numeric column.

use rayon::prelude::*;

use super::{BLOCK, Candidate, Division, SplitConstraints, Sweep};
use crate::data::SortedList;

/// How many blocks ahead the rows of a large node are prefetched.
const LEAD: usize = 8;
/// From this many rows to a value, blocks are not worth bounding.
const MIN_TIED_ROWS: usize = 24;

#[inline]
pub(super) fn best(
    sweep: impl Sweep,
    list: &SortedList,
    constraints: SplitConstraints,
    tolerance: f64,
) -> Option<Candidate> {
    let (present, missing) = list.split_missing();
    let min_leaf = constraints.min_leaf_rows;
    let cut = |(at, gain), missing_go_left| Candidate {
        gain,
        division: Division::Cut { at, missing_go_left },
    };
    if list.common.rows > 0 {
        let scan = |sweep, missing, min_gain| {
            scan_sparse(sweep, list, present, missing, min_leaf, min_gain, tolerance)
        };
        if missing.is_empty() || !constraints.places_missing {
            return scan(sweep, [&[], &[]], constraints.min_gain).map(|found| cut(found, false));
        }
        let right = scan(sweep.clone(), [&[], missing], constraints.min_gain);
        let min_gain = right.map_or(constraints.min_gain, |(_, gain)| gain + tolerance);
        let left = scan(sweep, [missing, &[]], min_gain);
        return left.map(|found| cut(found, true)).or(right.map(|found| cut(found, false)));
    }
    if missing.is_empty() || !constraints.places_missing {
        let found =
            scan(sweep, list, &[], present, [min_leaf; 2], constraints.min_gain, tolerance)?;
        return Some(cut(found, false));
    }
    // With the missing rows on the right, the last boundary parts them from all the others.
    let with_first_missing = &list.entries[..=present.len()];
    let least = [min_leaf, min_leaf.saturating_sub(missing.len() - 1)];
    let right =
        scan(sweep.clone(), list, &[], with_first_missing, least, constraints.min_gain, tolerance);

    let least = [min_leaf.saturating_sub(missing.len()), min_leaf];
    let min_gain = right.map_or(constraints.min_gain, |(_, gain)| gain + tolerance);
    let left = scan(sweep, list, missing, present, least, min_gain, tolerance);
    left.map(|found| cut(found, true)).or(right.map(|found| cut(found, false)))
}

/// The best boundary with at least `least` of `entries` on the two sides, and its gain. `on_left`
/// are kept there. For a list in pieces, the sweep must have shifted nothing.
#[inline(always)]
pub(super) fn scan<S: Sweep>(
    mut sweep: S,
    list: &SortedList,
    on_left: &[u32],
    entries: &[u32],
    least: [usize; 2],
    min_gain: f64,
    tolerance: f64,
) -> Option<(usize, f64)> {
    let done = least[0].max(1) - 1;
    let last = entries.len().checked_sub(least[1].max(1))?;
    if done >= last || !list.differ(entries[done], entries[last]) {
        return None;
    }
    let (record, empty) =
        (BestCut::new(min_gain, tolerance), (list.pieces > 1).then(|| sweep.clone()));
    on_left.iter().for_each(|&entry| sweep.shift(entry));
    entries[..done].iter().for_each(|&entry| sweep.shift(entry));
    match empty {
        Some(empty) => scan_in_pieces([sweep, empty], list, &entries[..=last], done, record),
        None => scan_on(sweep, list, &entries[..=last], done, record),
    }
}

/// Threads first add up a piece each, which tells where the sweep stands at the start of every
/// piece, and then scan them.
#[inline(never)]
fn scan_in_pieces<S: Sweep>(
    [sweep, empty]: [S; 2],
    list: &SortedList,
    entries: &[u32],
    done: usize,
    mut record: BestCut,
) -> Option<(usize, f64)> {
    let last = entries.len() - 1;
    let size = (last - done).div_ceil(list.pieces);
    let add_up = |piece| {
        let mut own = empty.clone();
        shift_all(&mut own, piece);
        own
    };
    let before_last = entries[done..last - 1].par_chunks_exact(size);
    let mut sweeps: Vec<S> = rayon::iter::once(sweep).chain(before_last.map(add_up)).collect();
    for nth in 1..sweeps.len() {
        let [before, own] = sweeps.get_disjoint_mut([nth - 1, nth]).expect("they are two");
        own.merge(before);
    }
    let scan = |(nth, sweep)| {
        let start = done + nth * size;
        scan_on(sweep, list, &entries[..=last.min(start + size)], start, record)
    };
    let finalists: Vec<_> = sweeps.into_par_iter().enumerate().filter_map(scan).collect();
    finalists.into_iter().for_each(|(at, gain)| record.offer(at, gain));
    record.best
}

/// Tries the boundaries between `entries`, of which the sweep has shifted `done`.
#[inline(always)]
fn scan_on<S: Sweep>(
    mut sweep: S,
    list: &SortedList,
    entries: &[u32],
    mut done: usize,
    mut record: BestCut,
) -> Option<(usize, f64)> {
    let last = entries.len() - 1;
    if S::BOUNDS_BLOCKS && list.max_values(entries) * MIN_TIED_ROWS < entries.len() {
        // Most blocks have no boundary, and need only be added up.
        for block in entries[done..last].as_chunks::<BLOCK>().0 {
            if list.packing.common_tag(&entries[done..=done + BLOCK]).is_some() {
                sweep.shift_tied(block);
            } else {
                for at in done + 1..=done + BLOCK {
                    sweep.shift(entries[at - 1]);
                    if list.differ(entries[at - 1], entries[at]) {
                        record.try_one(&sweep, at, [0, usize::MAX]);
                    }
                }
            }
            done += BLOCK;
        }
    } else if S::BOUNDS_BLOCKS {
        // Most blocks cannot set a record, and a bound shows it for a third of the work.
        let blocks = entries[done..last].as_chunks::<BLOCK>().0;
        let mut upcoming =
            if sweep.is_large() { blocks.get(LEAD..) } else { None }.unwrap_or_default().iter();
        for block in blocks {
            if let Some(block) = upcoming.next() {
                block.iter().for_each(|&entry| sweep.prefetch(entry));
            }
            let before = sweep.clone();
            if sweep.shift_block(block).may_exceed(record.min_gain)
                && list.differ(block[0], entries[done + BLOCK])
            {
                record.try_each(before, list, &entries[..=done + BLOCK], done);
            }
            done += BLOCK;
        }
    }
    record.try_each(sweep, list, entries, done);
    record.best
}

/// As [`scan`], for a list that leaves out some common rows. `missing` are kept on the two sides.
#[inline(always)]
pub(super) fn scan_sparse<S: Sweep>(
    mut sweep: S,
    list: &SortedList,
    present: &[u32],
    missing: [&[u32]; 2],
    min_leaf: usize,
    min_gain: f64,
    tolerance: f64,
) -> Option<(usize, f64)> {
    let (low, high) = present.split_at(list.common.at);
    let rows = present.len() + list.common.rows;
    // The boundaries that leave enough rows on both sides.
    let first = min_leaf.saturating_sub(missing[0].len()).max(1);
    let last = (rows + missing[1].len()).saturating_sub(min_leaf.max(1)).min(rows);
    let mut record = BestCut::new(min_gain, tolerance);
    if low.len() >= first {
        let mut sweep = sweep.clone();
        shift_all(&mut sweep, missing[0]);
        record.try_within(&sweep, list, low, 0, [first, last]);
        shift_all(&mut sweep, low);
        record.try_one(&sweep, low.len(), [first, last]);
    }
    let below_high = rows - high.len();
    if below_high <= last {
        shift_all(&mut sweep, high);
        shift_all(&mut sweep, missing[1]);
        sweep.swap_sides();
        record.try_one(&sweep, below_high, [first, last]);
        record.try_within(&sweep, list, high, below_high, [first, last]);
        if last == rows && !high.is_empty() {
            shift_all(&mut sweep, high);
            record.try_one(&sweep, rows, [first, last]);
        }
    }
    record.best
}

#[inline(always)]
pub(super) fn shift_all(sweep: &mut impl Sweep, entries: &[u32]) {
    let (blocks, rest) = entries.as_chunks::<BLOCK>();
    blocks.iter().for_each(|block| _ = sweep.shift_block(block));
    rest.iter().for_each(|&entry| sweep.shift(entry));
}

#[derive(Clone, Copy)]
pub(super) struct BestCut {
    pub min_gain: f64,
    tolerance: f64,
    pub best: Option<(usize, f64)>,
}

impl BestCut {
    #[inline(always)]
    pub fn new(min_gain: f64, tolerance: f64) -> Self {
        BestCut { min_gain, tolerance, best: None }
    }

    /// Tries the boundary at which the sweep stands, if it is from `first` to `last`.
    #[inline(always)]
    fn try_one(&mut self, sweep: &impl Sweep, at: usize, [first, last]: [usize; 2]) {
        if sweep.may_exceed(self.min_gain) && (first..=last).contains(&at) {
            self.offer(at, sweep.gain());
        }
    }

    /// The same for the boundaries inside a run of entries, which has `before` rows below it.
    #[inline(always)]
    fn try_within(
        &mut self,
        sweep: &impl Sweep,
        list: &SortedList,
        run: &[u32],
        before: usize,
        [first, last]: [usize; 2],
    ) {
        let least = [first.saturating_sub(before), (before + run.len()).saturating_sub(last)];
        if let &[lowest, .., highest] = run
            && list.differ(lowest, highest)
            && let Some((at, gain)) =
                scan(sweep.clone(), list, &[], run, least, self.min_gain, self.tolerance)
        {
            self.offer(before + at, gain);
        }
    }

    #[inline(always)]
    pub fn offer(&mut self, at: usize, gain: f64) {
        if gain > self.min_gain {
            (self.best, self.min_gain) = (Some((at, gain)), gain + self.tolerance);
        }
    }

    /// Tries the boundaries between the entries from `done` on.
    #[inline(always)]
    fn try_each(&mut self, mut sweep: impl Sweep, list: &SortedList, entries: &[u32], done: usize) {
        for at in done + 1..entries.len() {
            sweep.shift(entries[at - 1]);
            // Few boundaries set a record, so this is the branch that the processor can predict.
            if sweep.may_exceed(self.min_gain) && list.differ(entries[at - 1], entries[at]) {
                self.offer(at, sweep.gain());
            }
        }
    }
}
