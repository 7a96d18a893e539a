//! The best cut of a numeric column.

use super::{Candidate, Demand, Division, Sweep};
use crate::data::SortedList;

#[inline]
pub(super) fn best(
    sweep: impl Sweep,
    list: &SortedList,
    demand: Demand,
    tolerance: f64,
) -> Option<Candidate> {
    let (present, missing) = list.split_missing();
    let min_leaf = demand.min_leaf_rows;
    let cut = |(at, gain), missing_go_left| Candidate {
        gain,
        division: Division::Cut { at, missing_go_left },
    };
    if missing.is_empty() || !demand.places_missing {
        let found = scan(sweep, list, present, [min_leaf; 2], demand.bar, tolerance)?;
        return Some(cut(found, false));
    }
    // With the missing rows on the right, the last boundary parts them from all the others.
    let with_first_missing = &list.entries[..=present.len()];
    let least = [min_leaf, min_leaf.saturating_sub(missing.len() - 1)];
    let right = scan(sweep.clone(), list, with_first_missing, least, demand.bar, tolerance);

    let mut sweep = sweep;
    missing.iter().for_each(|&entry| sweep.shift(entry));
    let least = [min_leaf.saturating_sub(missing.len()), min_leaf];
    let bar = right.map_or(demand.bar, |(_, gain)| gain + tolerance);
    let left = scan(sweep, list, present, least, bar, tolerance);
    left.map(|found| cut(found, true)).or(right.map(|found| cut(found, false)))
}

/// The best boundary with at least `least` of `entries` on the two sides, and its gain.
#[inline]
pub(super) fn scan(
    mut sweep: impl Sweep,
    list: &SortedList,
    entries: &[u32],
    least: [usize; 2],
    mut bar: f64,
    tolerance: f64,
) -> Option<(usize, f64)> {
    let first = least[0].max(1);
    let last = entries.len().checked_sub(least[1].max(1))?;
    if first > last || !list.differ(entries[first - 1], entries[last]) {
        return None;
    }
    entries[..first - 1].iter().for_each(|&entry| sweep.shift(entry));
    let mut best = None;
    for (index, &entry) in entries[..last].iter().enumerate().skip(first - 1) {
        sweep.shift(entry);
        // Few boundaries set a record, so this is the branch that the processor can predict.
        if sweep.may_exceed(bar) && list.differ(entry, entries[index + 1]) {
            let gain = sweep.gain();
            if gain > bar {
                best = Some((index + 1, gain));
                bar = gain + tolerance;
            }
        }
    }
    best
}
