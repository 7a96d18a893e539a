//! The best division of a factor's levels.

use std::ops::Range;

use super::{BLOCK, Candidate, Division, ScalarSweep, SplitConstraints, add_moments};
use crate::data::{Kind, SortedList};

/// The rows of a node that have one value, or that miss it.
#[derive(Clone, Copy)]
pub struct Group {
    start: u32,
    rows: u32,
    pub(super) weight: f64,
    pub(super) sum: f64,
    mean: f64,
}

impl Group {
    #[inline]
    pub(super) fn new(start: usize, rows: usize, [weight, sum]: [f64; 2]) -> Self {
        Group { start: start as u32, rows: rows as u32, weight, sum, mean: 0.0 }
    }

    /// Its place in a sorted list or, where there is none, its rank.
    #[inline]
    pub fn start(&self) -> usize {
        self.start as usize
    }

    #[inline]
    pub fn range(&self) -> Range<usize> {
        self.start()..self.start() + self.rows as usize
    }
}

/// The groups that a split may place, in level order; `None` if there are fewer than two.
#[inline]
pub(super) fn groups(
    list: &SortedList,
    constraints: SplitConstraints,
    moments: impl Fn(&[u32]) -> [f64; 2],
) -> Option<Vec<Group>> {
    let entries = if constraints.places_missing { list.entries } else { list.split_missing().0 };
    if !list.differ(*entries.first()?, *entries.last()?) {
        return None;
    }
    Some(all_groups(list, entries, moments))
}

#[inline]
pub(super) fn all_groups(
    list: &SortedList,
    entries: &[u32],
    moments: impl Fn(&[u32]) -> [f64; 2],
) -> Vec<Group> {
    let Kind::Factor { levels } = list.column.kind() else { unreachable!("groups are of levels") };
    let mut groups = Vec::with_capacity(entries.len().min(levels as usize + 1));
    let mut end = 0;
    while let Some(&first) = entries.get(end) {
        let (start, mut total) = (end, [0.0; 2]);
        while let Some(block) = entries[end..].first_chunk::<BLOCK>()
            && !list.differ(first, block[BLOCK - 1])
        {
            (total, end) = (add_moments(total, moments(block)), end + BLOCK);
        }
        let rest = entries[end..].iter().take_while(|&&entry| !list.differ(first, entry)).count();
        total = add_moments(total, moments(&entries[end..end + rest]));
        end += rest;
        groups.push(Group::new(start, end - start, total));
    }
    groups
}

/// Orders the groups by their mean, and tries each boundary.
#[inline]
pub(super) fn best_in_order(
    sweep: impl ScalarSweep,
    mut groups: Vec<Group>,
    list: &SortedList,
    constraints: SplitConstraints,
    tolerance: f64,
) -> Option<Candidate> {
    let rows = groups.last()?.range().end;
    sort_by_mean(&mut groups);
    let (left, gain) = scan(sweep, &groups, list.entries, rows, constraints, tolerance)?;
    Some(Candidate { gain, division: Division::Groups { groups, left } })
}

#[inline]
pub(super) fn sort_by_mean(groups: &mut [Group]) {
    groups.iter_mut().for_each(|group| group.mean = group.sum / group.weight);
    groups.sort_by(|a, b| a.mean.total_cmp(&b.mean));
}

/// See [`crate::support::chance::Chance::gain`].
#[inline]
pub(super) fn charge(constraints: SplitConstraints, levels: [usize; 2], rows: [usize; 2]) -> f64 {
    constraints.chance.map_or(0.0, |chance| chance.gain(levels, rows))
}

/// How many of the groups, which hold `rows` rows, go left at the best boundary, and its gain.
#[inline]
pub(super) fn scan(
    mut sweep: impl ScalarSweep,
    groups: &[Group],
    entries: &[u32],
    rows: usize,
    constraints: SplitConstraints,
    tolerance: f64,
) -> Option<(usize, f64)> {
    let (mut min_gain, mut best, mut left_rows) = (constraints.min_gain, None, 0);
    for (index, group) in groups[..groups.len() - 1].iter().enumerate() {
        sweep.shift_group(group, entries);
        left_rows += group.rows as usize;
        if sweep.may_exceed(min_gain)
            && left_rows.min(rows - left_rows) >= constraints.min_leaf_rows
        {
            let gain = sweep.gain();
            let merit = gain - charge(constraints, [index + 1, groups.len()], [left_rows, rows]);
            if merit > min_gain {
                (best, min_gain) = (Some((index + 1, gain)), merit + tolerance);
            }
        }
    }
    best
}
