//! Divides a column's distinct values into the groups that become its bins.

use std::array::from_fn;
use std::hint::{black_box, select_unpredictable};

use crate::simd::widely_vectorised;

/// The steps of the bisection for the narrowest groups.
const STEPS: usize = 14;
/// One pass over the values tries every width that so many steps could.
const STEPS_AT_ONCE: usize = 4;
const WIDTHS: usize = 1 << STEPS_AT_ONCE;

/// Divides values into at most `most` groups, and returns where each ends. `ranks` has the weight
/// at or below each value. The search stops early if it comes within `slack` of that number.
///
/// Groups are equally wide on a scale of ranks that is stretched at both ends, because the few
/// rows in a long tail often differ most in their response. A value that fills a group alone
/// leaves its surplus to the others.
pub fn equally_wide_groups(ranks: &[f64], most: usize, slack: usize) -> Vec<usize> {
    widely_vectorised(
        #[inline(always)]
        || {
            // Each value's upper edge, after the first one's lower edge.
            let (mut edges, weight) = ([&[0.0], ranks].concat(), ranks[ranks.len() - 1]);
            for edge in &mut edges {
                let share = *edge / weight;
                *edge = share + share.sqrt() - (1.0 - share).sqrt();
            }
            let width = narrowest_width(&edges, most, slack);
            let (mut ends, mut reach) = (Vec::with_capacity(most), edges[0] + width);
            for (value, pair) in edges.windows(2).enumerate().skip(1) {
                if pair[1] > reach {
                    ends.push(value);
                    reach = pair[0] + width;
                }
            }
            ends.push(ranks.len());
            ends
        },
    )
}

#[inline(always)]
fn narrowest_width(edges: &[f64], most: usize, slack: usize) -> f64 {
    // The scale is 3 long, and any two neighbouring groups span more than one width.
    let (mut narrow, mut wide) = (0.0, 6.0 / (most - 1) as f64);
    for first_step in (0..STEPS).step_by(STEPS_AT_ONCE) {
        let mut widths = [narrow; WIDTHS + 1];
        widths[WIDTHS] = wide;
        for gap in (0..STEPS_AT_ONCE).rev().map(|level| 1 << level) {
            for at in (gap..WIDTHS).step_by(2 * gap) {
                widths[at] = (widths[at - gap] + widths[at + gap]) / 2.0;
            }
        }
        let counts = count_groups(edges, from_fn(|at| widths[at]));
        let (mut low, mut high) = (0, WIDTHS);
        for _ in first_step..STEPS.min(first_step + STEPS_AT_ONCE) {
            let middle = (low + high) / 2;
            match counts[middle] as usize {
                count if count > most => low = middle,
                count if count + slack <= most => high = middle,
                _ => return widths[middle],
            }
        }
        (narrow, wide) = (widths[low], widths[high]);
    }
    wide
}

/// How many groups each width makes.
#[inline(always)]
fn count_groups(edges: &[f64], widths: [f64; WIDTHS]) -> [u64; WIDTHS] {
    let (mut counts, mut reaches) = ([0; WIDTHS], [f64::NEG_INFINITY; WIDTHS]);
    for pair in edges.windows(2) {
        crate::simd::turn_by_turn();
        let (lower, upper) = (pair[0], pair[1]);
        for at in 0..WIDTHS {
            let starts_group = upper > reaches[at];
            counts[at] += u64::from(starts_group);
            reaches[at] = select_unpredictable(starts_group, lower + widths[at], reaches[at]);
        }
    }
    black_box(counts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_are_as_many_as_allowed_and_narrower_at_the_ends() {
        let ranks: Vec<f64> = (1..=20_000).map(f64::from).collect();
        let ends = equally_wide_groups(&ranks, 255, 0);
        assert_eq!((ends.len(), ends[254]), (255, 20_000));
        assert!(ends.is_sorted() && 20 * ends[0] < ends[128] - ends[127]);
    }

    #[test]
    fn each_lane_counts_the_groups_of_its_own_width() {
        let edges: Vec<f64> = (0..=120).map(f64::from).collect();
        let counts = count_groups(&edges, from_fn(|lane| lane as f64 + 0.5));
        assert_eq!(counts, from_fn(|lane| 120u64.div_ceil(lane.max(1) as u64)));
    }
}
