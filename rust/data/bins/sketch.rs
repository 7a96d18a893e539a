//! What binning must know of a column, in a form that can be thinned, sent and merged.

use serde::{Deserialize, Serialize};

use super::groups::equally_wide_groups;
use super::{BinOptions, Bins, CommonBin, MAX_BYTE_BINS, MAX_FINE_BINS, Scheme};
use crate::data::{
    Column, Numbers, Threshold, Training, can_learn_missing, from_order_key, midpoint, order_key,
};

/// Enough that thinning moves a bin's edge by a small part of its width.
const THINNED_VALUES: usize = 4096;
/// Values repeat if at least this fraction of them have so many rows. That holds for days, and not
/// for a measurement that is rounded only enough to tie in its middle.
const MIN_REPEATED_FRACTION: f64 = 2.0 / 3.0;
const MIN_REPEATS: f64 = 3.0;
/// With this much of a column in one bin, listing the other rows makes histograms quicker.
const MIN_COMMON_FRACTION: f64 = 0.6;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ColumnSketch {
    rows: u64,
    missing: u64,
    values: Values,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Values {
    Numeric(QuantileSketch),
    /// The rows of each level.
    Factor(Vec<u64>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct QuantileSketch {
    /// Distinct values, as rising order keys.
    keys: Vec<u64>,
    /// The weight at or below each.
    ranks: Vec<f64>,
    /// Whether every value of the column is here.
    is_complete: bool,
}

impl ColumnSketch {
    /// The function that sketches a column of these rows.
    pub fn maker<'a>(training: &'a Training) -> impl Fn(&Column) -> Self + Sync + 'a {
        let (rows, weights) = (training.table.rows, training.weights);
        let weight = weights.map_or(rows as f64, |weights| weights.iter().sum());
        move |column| {
            let (values, present) = match *column {
                Column::Numeric(values) => {
                    let (sketch, present) = QuantileSketch::of(&values, rows, weights, weight);
                    (Values::Numeric(sketch), present as u64)
                }
                Column::Factor { codes, levels } => {
                    let mut counts = vec![0; levels as usize];
                    codes
                        .iter()
                        .filter(|&&code| code >= 0)
                        .for_each(|&code| counts[code as usize] += 1);
                    let present = counts.iter().sum();
                    (Values::Factor(counts), present)
                }
            };
            ColumnSketch { rows: rows as u64, missing: rows as u64 - present, values }
        }
    }

    /// A sketch whose size does not depend on the number of rows.
    pub fn thinned(mut self) -> Self {
        if let Values::Numeric(all) = &mut self.values
            && all.keys.len() > THINNED_VALUES
            // Values that already repeat in a part may each get a bin in the whole.
            && (all.keys.len() > MAX_FINE_BINS || 2 * (self.rows - self.missing) < 3 * all.keys.len() as u64)
        {
            let ends = all.group_ends(THINNED_VALUES, THINNED_VALUES / 4);
            let lasts = ends.into_iter().map(|end| end - 1);
            let (keys, ranks) = lasts.map(|last| (all.keys[last], all.ranks[last])).unzip();
            *all = QuantileSketch { keys, ranks, is_complete: false };
        }
        self
    }

    /// The sketch of two parts of one column.
    pub fn merged(self, other: Self) -> Self {
        let values = match (self.values, other.values) {
            (Values::Numeric(a), Values::Numeric(b)) => Values::Numeric(a.merged(&b)),
            (Values::Factor(a), Values::Factor(b)) => {
                Values::Factor(a.iter().zip(b).map(|(a, b)| a + b).collect())
            }
            _ => unreachable!("the parts of a column are of one kind"),
        };
        ColumnSketch { rows: self.rows + other.rows, missing: self.missing + other.missing, values }
    }

    /// `max_bins` bounds a numeric column. Without it the bound is [`MAX_BYTE_BINS`], but a column
    /// whose values repeat is also offered a bin for each.
    pub fn offer(&self, max_bins: Option<usize>) -> BinOptions {
        let is_fine = max_bins.is_none() && self.has_many_repeated_values();
        let coarse = self.bins(max_bins.unwrap_or(usize::MAX).min(MAX_BYTE_BINS));
        BinOptions { coarse, fine: is_fine.then(|| self.bins(MAX_FINE_BINS)) }
    }

    /// Rows are counted by their weight, in units of the mean.
    fn has_many_repeated_values(&self) -> bool {
        let Values::Numeric(QuantileSketch { ranks, is_complete: true, .. }) = &self.values else {
            return false;
        };
        (MAX_BYTE_BINS + 1..MAX_FINE_BINS).contains(&ranks.len()) && {
            let row_weight = ranks[ranks.len() - 1] / (self.rows - self.missing) as f64;
            // Half a row of slack keeps rounding from deciding for equal weights.
            let repeats = |pair: &&[f64]| pair[1] - pair[0] > (MIN_REPEATS - 0.5) * row_weight;
            ranks.windows(2).filter(repeats).count() as f64
                >= MIN_REPEATED_FRACTION * ranks.len() as f64
        }
    }

    /// A numeric column with no more than `max_bins` values gets a bin for each.
    fn bins(&self, max_bins: usize) -> Bins {
        let (scheme, mut sizes, missing): (_, Vec<f64>, _) = match &self.values {
            Values::Numeric(values) => {
                let ends = values.group_ends(max_bins, 0);
                let inner = ends.iter().filter(|&&end| end < values.keys.len());
                let cuts = inner.map(|&end| values.cut_before(end)).collect();
                let rows_per_weight = (self.rows - self.missing) as f64 / values.rank(u64::MAX);
                let size = |below: &mut f64, end: &usize| {
                    let rank = values.ranks[end - 1];
                    Some((rank - std::mem::replace(below, rank)) * rows_per_weight)
                };
                (Scheme::Cuts(cuts), ends.iter().scan(0.0, size).collect(), self.missing)
            }
            Values::Factor(counts) => {
                // Among many levels, one that occurs once cannot be told from noise. Pooling these
                // bounds the cost of an identifier, and teaches what to do with a new level.
                let present = counts.iter().filter(|&&count| count > 0).count();
                let (too_few, levels) = (u64::from(present > MAX_BYTE_BINS), counts.len() as u32);
                let kept: Vec<u32> =
                    (0..levels).filter(|&level| counts[level as usize] > too_few).collect();
                let sizes = kept.iter().map(|&level| counts[level as usize]);
                let missing = self.rows - sizes.clone().sum::<u64>();
                let sizes = sizes.map(|size| size as f64).collect();
                (Scheme::Levels { kept, levels }, sizes, missing)
            }
        };
        let mut bins = Bins {
            scheme,
            has_missing: missing > 0,
            learns_missing: can_learn_missing(missing, self.rows),
            common: None,
        };
        sizes.resize(bins.count() - 1, 0.0);
        sizes.push(missing as f64);
        let common = sizes.iter().position(|&size| size >= MIN_COMMON_FRACTION * self.rows as f64);
        bins.common = common.filter(|_| sizes.len() <= MAX_BYTE_BINS + 1).map(|bin| CommonBin {
            bin: bin as u8,
            others: (1.0 - sizes[bin] / self.rows as f64).max(0.0),
        });
        bins
    }
}

impl QuantileSketch {
    /// The sketch, and the rows that have a value. Zeros are counted by subtraction, so a column
    /// gives the same bits whether it comes dense or sparse.
    fn of(values: &Numbers, rows: usize, weights: Option<&[f64]>, weight: f64) -> (Self, usize) {
        let (mut keys, mut weighted) = (Vec::new(), Vec::new());
        let (mut zeros, mut zero_weight, mut present) = (rows, weight, rows);
        match (values, weights) {
            (Numbers::Sparse(_), _) | (_, Some(_)) => {
                values.for_each_nonzero(rows, |row, value| {
                    zeros -= 1;
                    zero_weight -= weights.map_or(1.0, |weights| weights[row]);
                    match weights {
                        _ if value.is_nan() => present -= 1,
                        None => keys.push(order_key(value)),
                        Some(weights) => weighted.push((order_key(value), weights[row].to_bits())),
                    }
                })
            }
            _ => {
                present -= nonzero_keys(values, rows, &mut keys);
                zeros = present - keys.len();
                zero_weight = zeros as f64;
            }
        }
        keys.sort_unstable();
        weighted.sort_unstable();
        let (mut ranks, mut rank) = (Vec::new(), 0.0);
        if weights.is_none() {
            let ends = (1..=keys.len()).filter(|&end| keys.get(end) != Some(&keys[end - 1]));
            ranks.extend(ends.map(|end| end as f64));
            keys.dedup();
        }
        for tied in weighted.chunk_by(|a, b| a.0 == b.0) {
            rank += tied.iter().map(|entry| f64::from_bits(entry.1)).sum::<f64>();
            keys.push(tied[0].0);
            ranks.push(rank);
        }
        if zeros > 0 {
            let at = keys.partition_point(|&key| key < order_key(0.0));
            keys.insert(at, order_key(0.0));
            ranks.insert(at, at.checked_sub(1).map_or(0.0, |below| ranks[below]));
            ranks[at..].iter_mut().for_each(|rank| *rank += zero_weight.max(f64::MIN_POSITIVE));
        }
        (QuantileSketch { keys, ranks, is_complete: true }, present)
    }

    fn merged(&self, other: &Self) -> Self {
        let mut keys = [&self.keys[..], &other.keys].concat();
        keys.sort();
        keys.dedup();
        let ranks = keys.iter().map(|&key| self.rank(key) + other.rank(key)).collect();
        QuantileSketch { keys, ranks, is_complete: self.is_complete && other.is_complete }
    }

    fn rank(&self, key: u64) -> f64 {
        self.keys
            .partition_point(|&known| known <= key)
            .checked_sub(1)
            .map_or(0.0, |i| self.ranks[i])
    }

    /// Divides the values into at most `most` groups, and returns where each ends. See
    /// [`equally_wide_groups`].
    fn group_ends(&self, most: usize, slack: usize) -> Vec<usize> {
        match self.keys.len() {
            values if values <= most => (1..=values).collect(),
            _ => equally_wide_groups(&self.ranks, most, slack),
        }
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

/// Appends the order keys of a dense column's values other than zero. Returns how many are missing.
fn nonzero_keys(values: &Numbers, rows: usize, keys: &mut Vec<u64>) -> usize {
    const CHUNK: usize = 16;
    let mut missing = 0;
    values.for_each_block(0..rows, |_, block| {
        for values in block.chunks(CHUNK) {
            // Shifting drops the sign, so that both zeros count.
            if values.iter().fold(0, |any, value| any | value.to_bits() << 1) == 0 {
                continue;
            }
            // Without branches: each key is written, and only a wanted one stays.
            let (mut fresh, mut count) = ([0; CHUNK], 0);
            for &value in values {
                fresh[count % CHUNK] = order_key(value);
                count += usize::from(value.abs() > 0.0);
                missing += usize::from(value.is_nan());
            }
            keys.extend_from_slice(&fresh);
            keys.truncate(keys.len() - CHUNK + count);
        }
    });
    missing
}

#[cfg(test)]
mod tests {

    use super::*;
    use crate::data::{Response, Table};

    fn sketch(values: &[f64]) -> ColumnSketch {
        weighted_sketch(values, None)
    }

    fn weighted_sketch(values: &[f64], weights: Option<&[f64]>) -> ColumnSketch {
        let table = Table { columns: Vec::new(), rows: values.len() };
        let training = Training { table, response: Response::Numeric(values), weights };
        ColumnSketch::maker(&training)(&Column::Numeric(values.into()))
    }

    fn bin_sizes(bins: &Bins, values: &[f64]) -> Vec<usize> {
        let Scheme::Cuts(cuts) = &bins.scheme else { unreachable!() };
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
    fn whole_weights_give_the_bins_of_repeated_rows() {
        let values: Vec<f64> = (-500..2500).map(f64::from).collect();
        let weights: Vec<f64> = values.iter().map(|&x| if x < 100.0 { 9.0 } else { 1.0 }).collect();
        let repeat = |(&value, &weight): (&f64, &f64)| std::iter::repeat_n(value, weight as usize);
        let repeated: Vec<f64> = values.iter().zip(&weights).flat_map(repeat).collect();
        assert_eq!(weighted_sketch(&values, Some(&weights)).bins(50), sketch(&repeated).bins(50));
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
