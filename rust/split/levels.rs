//! The best division of a factor's levels.

use std::ops::Range;

use super::{BLOCK, Candidate, Demand, Division, ScalarSweep, add_moments};
use crate::data::{Kind, SortedList};

/// The run of a sorted list that holds one level, or the missing values.
#[derive(Clone, Copy)]
pub struct Group {
    start: u32,
    end: u32,
    pub(super) weight: f64,
    pub(super) sum: f64,
    mean: f64,
}

impl Group {
    #[inline]
    pub fn range(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// The groups that a split may place, in level order; `None` if there are fewer than two.
#[inline]
pub(super) fn groups(
    list: &SortedList,
    demand: Demand,
    moments: impl Fn(&[u32]) -> [f64; 2],
) -> Option<Vec<Group>> {
    let entries = if demand.places_missing { list.entries } else { list.split_missing().0 };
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
        let [weight, sum] = add_moments(total, moments(&entries[end..end + rest]));
        end += rest;
        groups.push(Group { start: start as u32, end: end as u32, weight, sum, mean: 0.0 });
    }
    groups
}

/// Orders the groups by their mean, and tries each boundary.
#[inline]
pub(super) fn best_in_order(
    mut sweep: impl ScalarSweep,
    mut groups: Vec<Group>,
    list: &SortedList,
    demand: Demand,
    tolerance: f64,
) -> Option<Candidate> {
    let rows = groups.last()?.end as usize;
    groups.iter_mut().for_each(|group| group.mean = group.sum / group.weight);
    groups.sort_by(|a, b| a.mean.total_cmp(&b.mean));
    let (mut bar, mut best, mut left_rows) = (demand.bar, None, 0);
    for (index, group) in groups[..groups.len() - 1].iter().enumerate() {
        sweep.shift_group(group, list.entries);
        left_rows += group.range().len();
        if sweep.may_exceed(bar) && left_rows.min(rows - left_rows) >= demand.min_leaf_rows {
            let gain = sweep.gain();
            if gain > bar {
                (best, bar) = (Some((index + 1, gain)), gain + tolerance);
            }
        }
    }
    best.map(|(left, gain)| Candidate { gain, division: Division::Groups { groups, left } })
}
