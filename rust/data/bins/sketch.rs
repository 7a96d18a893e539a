//! What binning must know of a column, in a form that can be thinned, sent and merged.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::{Bins, MAX_BYTE_BINS};
use crate::data::{Column, Threshold, from_order_key, midpoint, order_key};

/// A factor keeps bins for this many of its commonest levels.
const MAX_LEVEL_BINS: usize = 4095;
/// Enough that thinning moves a bin's edge by a small part of its width.
const THINNED_VALUES: usize = 4096;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ColumnSketch {
    Numeric(QuantileSketch),
    /// The rows of each level.
    Factor(Vec<u64>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QuantileSketch {
    /// Distinct values, as rising order keys.
    keys: Vec<u64>,
    /// The rows at or below each.
    ranks: Vec<u64>,
    /// Whether every value of the column is here.
    is_complete: bool,
}

impl ColumnSketch {
    pub fn of(column: &Column) -> Self {
        match *column {
            Column::Numeric(values) => {
                let mut keys = Vec::with_capacity(values.len());
                keys.extend(values.iter().filter(|v| !v.is_nan()).map(|&v| order_key(v)));
                keys.sort_unstable();
                let ends = (1..=keys.len()).filter(|&end| keys.get(end) != Some(&keys[end - 1]));
                let ranks = ends.map(|end| end as u64).collect();
                keys.dedup();
                ColumnSketch::Numeric(QuantileSketch { keys, ranks, is_complete: true })
            }
            Column::Factor { codes, levels } => {
                let mut counts = vec![0; levels as usize];
                codes
                    .iter()
                    .filter(|&&code| code >= 0)
                    .for_each(|&code| counts[code as usize] += 1);
                ColumnSketch::Factor(counts)
            }
        }
    }

    /// A sketch whose size does not depend on the number of rows.
    pub fn thinned(self) -> Self {
        match self {
            ColumnSketch::Numeric(all) if all.keys.len() > THINNED_VALUES => {
                let ends = all.group_ends(THINNED_VALUES, THINNED_VALUES / 4);
                let lasts = ends.into_iter().map(|end| end - 1);
                let (keys, ranks) = lasts.map(|last| (all.keys[last], all.ranks[last])).unzip();
                ColumnSketch::Numeric(QuantileSketch { keys, ranks, is_complete: false })
            }
            small => small,
        }
    }

    /// The sketch of two parts of one column.
    pub fn merged(self, other: Self) -> Self {
        match (self, other) {
            (ColumnSketch::Numeric(a), ColumnSketch::Numeric(b)) => {
                ColumnSketch::Numeric(a.merged(&b))
            }
            (ColumnSketch::Factor(a), ColumnSketch::Factor(b)) => {
                ColumnSketch::Factor(a.iter().zip(b).map(|(a, b)| a + b).collect())
            }
            _ => unreachable!("the parts of a column are of one kind"),
        }
    }

    /// `max_bins` bounds a numeric column. One with no more values gets a bin for each.
    pub fn bins(&self, max_bins: usize) -> Bins {
        match self {
            ColumnSketch::Numeric(values) => {
                let ends = values.group_ends(max_bins.min(MAX_BYTE_BINS), 0);
                let inner = ends.into_iter().filter(|&end| end < values.keys.len());
                Bins::Numeric(inner.map(|end| values.cut_before(end)).collect())
            }
            ColumnSketch::Factor(counts) => {
                // Levels that tie at the limit all go, so that their names play no part.
                let mut by_size = counts.clone();
                by_size.sort_unstable_by_key(|&count| Reverse(count));
                let too_few = by_size.get(MAX_LEVEL_BINS).copied().unwrap_or(0);
                let levels = counts.len() as u32;
                let kept = (0..levels).filter(|&level| counts[level as usize] > too_few).collect();
                Bins::Factor { kept, levels }
            }
        }
    }
}

impl QuantileSketch {
    fn merged(&self, other: &Self) -> Self {
        let mut keys = [&self.keys[..], &other.keys].concat();
        keys.sort();
        keys.dedup();
        let ranks = keys.iter().map(|&key| self.rank(key) + other.rank(key)).collect();
        QuantileSketch { keys, ranks, is_complete: self.is_complete && other.is_complete }
    }

    fn rank(&self, key: u64) -> u64 {
        self.keys.partition_point(|&known| known <= key).checked_sub(1).map_or(0, |i| self.ranks[i])
    }

    /// Divides the values into at most `most` groups, and returns where each ends. The search for
    /// the narrowest groups stops early if it comes within `slack` of that number.
    ///
    /// Groups are equally wide on a scale of ranks that is stretched at both ends, because the few
    /// rows in a long tail often differ most in their response. A value that fills a group alone
    /// leaves its surplus to the others.
    fn group_ends(&self, most: usize, slack: usize) -> Vec<usize> {
        let values = self.keys.len();
        if values <= most {
            return (1..=values).collect();
        }
        let rows = self.ranks[values - 1] as f64;
        let stretched = |rank: u64| {
            let share = rank as f64 / rows;
            share + share.sqrt() - (1.0 - share).sqrt()
        };
        let pack = |width: f64| {
            let mut ends = Vec::new();
            let (mut start, mut below) = (0, 0);
            while start < values && ends.len() <= most {
                let reach = stretched(below) + width;
                start += leading(&self.ranks[start..], |rank| stretched(rank) <= reach).max(1);
                below = self.ranks[start - 1];
                ends.push(start);
            }
            ends
        };
        // The scale is 3 long, and any two neighbouring groups span more than one width.
        let (mut narrow, mut wide) = (0.0, 6.0 / (most - 1) as f64);
        for _ in 0..14 {
            let width = (narrow + wide) / 2.0;
            match pack(width) {
                ends if ends.len() > most => narrow = width,
                ends if ends.len() + slack <= most => wide = width,
                ends => return ends,
            }
        }
        pack(wide)
    }

    fn cut_before(&self, index: usize) -> Threshold {
        let (low, high) = (from_order_key(self.keys[index - 1]), from_order_key(self.keys[index]));
        if self.is_complete {
            return Threshold::between(low, high);
        }
        // Unknown values may lie on either side of the cut, so it must be printed in full.
        Threshold { value: midpoint(low, high), digits: 0 }
    }
}

/// As `partition_point`, in time that grows with the answer and not with the slice.
fn leading(ranks: &[u64], holds: impl Fn(u64) -> bool) -> usize {
    let (mut start, mut end) = (0, 16);
    while end < ranks.len() && holds(ranks[end]) {
        (start, end) = (end, 4 * end);
    }
    start + ranks[start..end.min(ranks.len())].partition_point(|&rank| holds(rank))
}

#[cfg(test)]
mod tests {
    use ndarray::ArrayView1;

    use super::*;

    fn sketch(values: &[f64]) -> ColumnSketch {
        ColumnSketch::of(&Column::Numeric(ArrayView1::from(values)))
    }

    fn bin_sizes(bins: &Bins, values: &[f64]) -> Vec<usize> {
        let Bins::Numeric(cuts) = bins else { unreachable!() };
        let mut sizes = vec![0; cuts.len() + 1];
        for &value in values {
            sizes[cuts.partition_point(|cut| value >= cut.value)] += 1;
        }
        sizes
    }

    #[test]
    fn few_values_get_a_bin_each() {
        let values = [f64::NEG_INFINITY, -1.0, -0.0, 0.0, 1.0, 1f64.next_up(), f64::INFINITY];
        assert_eq!(bin_sizes(&sketch(&values).bins(6), &values), [1, 1, 2, 1, 1, 1]);
    }

    #[test]
    fn a_tail_behind_a_spike_keeps_its_resolution() {
        let values: Vec<f64> = (0..100_000).map(|row| f64::from((row - 90_000).max(0))).collect();
        let sizes = bin_sizes(&sketch(&values).bins(255), &values);
        assert!((250..=255).contains(&sizes.len()));
        assert_eq!(sizes[0], 90_001);
        assert!(sizes[sizes.len() - 1] < 5 && sizes[1..].iter().all(|&size| size < 80));
    }

    #[test]
    fn no_limit_is_passed() {
        let values: Vec<f64> = (0..3000).map(|row| f64::from(row % 7 * (row % 401))).collect();
        for most in 2..=255 {
            assert!((2..=most).contains(&bin_sizes(&sketch(&values).bins(most), &values).len()));
        }
    }

    #[test]
    fn thinned_parts_give_nearly_the_bins_of_the_whole() {
        let values: Vec<f64> = (0..200_000u64).map(|row| (row * 7919 % 200_003) as f64).collect();
        let parts = values.chunks(30_000).map(|part| sketch(part).thinned());
        let merged = parts.reduce(|a, b| a.merged(b).thinned()).unwrap();
        let largest =
            |sketch: ColumnSketch| bin_sizes(&sketch.bins(255), &values).into_iter().max();
        assert!(largest(merged).unwrap() * 10 < largest(sketch(&values)).unwrap() * 12);
    }
}
