//! Informed proposals (Zanella 2020): rules drawn by how well they divide a node's residuals.
//!
//! The column and the kind of rule are drawn beforehand. A rule's *tilt* is its chance here
//! over its chance in the prior, and is all that the Metropolis-Hastings ratio needs besides.

use std::f64::consts::LN_2;
use std::ops::Range;

use rand::RngExt;
use rand_distr::StandardNormal;

use super::leaves::LeafModel;
use super::prior::Rule;
use crate::model::bart::MISSING;
use crate::simd::{BinSet, vectorised};
use crate::support::random::Stream;

const BINS: usize = 256;

/// Calls `visit` with each row whose label is in `leaves`. Eight labels are tested at a time.
#[inline(always)]
pub fn for_each_row(labels: &[u8], leaves: Range<u8>, mut visit: impl FnMut(usize)) {
    const ONES: u64 = u64::MAX / 255;
    const SIGNS: u64 = ONES << 7;
    // Multiplying by this gathers the sign bits in the top byte.
    const GATHER: u64 = 0x0002_0408_1020_4081;
    let (first, last) = (ONES * u64::from(leaves.start), ONES * u64::from(leaves.end - 1));
    for (group, labels) in labels.chunks(64).enumerate() {
        let mut hits = 0;
        for (index, &word) in labels.as_chunks().0.iter().enumerate() {
            let word = u64::from_le_bytes(word);
            let inside = ((word | SIGNS) - first) & ((last | SIGNS) - (word & !SIGNS)) & !word;
            hits |= (inside & SIGNS).wrapping_mul(GATHER) >> 56 << (8 * index);
        }
        while hits != 0 {
            visit(64 * group + hits.trailing_zeros() as usize);
            hits &= hits - 1;
        }
    }
}

/// The two values that a proposed set of levels is meant to tell apart. They are drawn without
/// regard to the tree, and serve a move and its reverse alike.
#[derive(Clone, Copy)]
pub struct Contrast {
    gap: f64,
    /// From the node's mean to halfway between the values.
    shift: f64,
}

impl Contrast {
    pub fn draw(model: LeafModel, rng: &mut Stream) -> Self {
        // The data often allow a much smaller gap than the prior expects.
        let prior = (2.0 * model.noise_variance / model.prior_rows).sqrt();
        let scale = prior * 2.0 / f64::from(1 << rng.random_range(0..4));
        let gap = scale * rng.sample::<f64, _>(StandardNormal);
        Contrast { gap, shift: gap * rng.random_range(-0.5..0.5) }
    }
}

/// One node's rows by their bin in one column.
pub struct Histogram {
    /// The number of rows, and the sum of their residuals.
    totals: [[i64; 2]; BINS],
    /// The bins that the node's ancestors let through.
    bins: BinSet,
    model: LeafModel,
}

/// An upper bound on the log tilt, which often rejects a move before any histogram is built.
pub fn max_log_tilt(rule: Rule, bins: BinSet) -> f64 {
    match rule {
        Rule::Subset(_) => f64::from(bins.count() + 1) * LN_2,
        _ => f64::from(bins.count()).ln(),
    }
}

impl Histogram {
    pub fn new(
        (labels, leaves): (&[u8], Range<u8>),
        (column, bins): (&[u8], BinSet),
        residuals: &[i32],
        model: LeafModel,
    ) -> Self {
        let mut totals = [[0; 2]; BINS];
        for_each_row(labels, leaves, |row| {
            let [rows, sum] = &mut totals[usize::from(column[row])];
            *rows += 1;
            *sum += i64::from(residuals[row]);
        });
        Histogram { totals, bins, model }
    }

    /// A rule of the same kind as `like`, and its log tilt. `None` if no rule divides the rows.
    pub fn draw(&self, like: Rule, contrast: Contrast, rng: &mut Stream) -> Option<(Rule, f64)> {
        if let Rule::Subset(coins) = like {
            let mut right = coins;
            for (bin, chance) in self.chances_of_right(contrast) {
                right = right.with(bin, rng.random::<f64>() < chance);
            }
            return Some((Rule::Subset(right), self.log_tilt(Rule::Subset(right), contrast)));
        }
        let choices = self.choices(like);
        let mut rest = rng.random::<f64>() * choices.total;
        let is_drawn = |weight: &f64| {
            rest -= weight;
            rest < 0.0
        };
        let index = choices.weights[..choices.count].iter().position(is_drawn)?;
        let rule = match (like, choices.bins[index]) {
            (Rule::From { missing_too, .. }, first) => Rule::From { first, missing_too },
            (_, bin) => Rule::Only(bin),
        };
        Some((rule, choices.log_tilt(index)))
    }

    pub fn log_tilt(&self, rule: Rule, contrast: Contrast) -> f64 {
        match rule {
            Rule::Subset(right) => {
                // The contrast is as likely to have either sign.
                let (mut as_drawn, mut mirrored) = (1.0, 1.0);
                for (bin, chance) in self.chances_of_right(contrast) {
                    let chance = if right.contains(bin) { chance } else { 1.0 - chance };
                    as_drawn *= 2.0 * chance;
                    mirrored *= 2.0 * (1.0 - chance);
                }
                let divides = 1.0 - 0.5f64.powi(self.bins.count() as i32 - 1);
                (f64::midpoint(as_drawn, mirrored) * divides).ln()
            }
            Rule::From { first: bin, .. } | Rule::Only(bin) => {
                let choices = self.choices(rule);
                choices.log_tilt(choices.bins[..choices.count].partition_point(|&b| b < bin))
            }
        }
    }

    fn total(&self) -> [i64; 2] {
        self.totals.iter().fold([0; 2], |all, bin| [all[0] + bin[0], all[1] + bin[1]])
    }

    /// For each bin with rows, the posterior chance that they have the contrast's right value.
    fn chances_of_right(&self, contrast: Contrast) -> impl Iterator<Item = (u8, f64)> {
        let [rows, sum] = self.total();
        let middle = sum as f64 / (rows as f64 + self.model.prior_rows) + contrast.shift;
        let slope = contrast.gap / self.model.noise_variance;
        let chance = move |(bin, &[rows, sum]): (u8, &[i64; 2])| {
            (rows > 0).then(|| (bin, logistic(slope * (sum as f64 - rows as f64 * middle))))
        };
        (0..=MISSING).zip(&self.totals).filter_map(chance)
    }

    /// Every cut, or every single level, weighed by roughly its marginal likelihood.
    fn choices(&self, like: Rule) -> Choices {
        let mut choices = Choices { bins: [0; BINS], weights: [0.0; BINS], count: 0, total: 0.0 };
        let (mut rows, mut sums) = ([0.0; BINS], [0.0; BINS]);
        let mut push = |bin: u8, side: [i64; 2]| {
            choices.bins[choices.count] = bin;
            (rows[choices.count], sums[choices.count]) = (side[0] as f64, side[1] as f64);
            choices.count += 1;
        };
        if let Rule::From { missing_too, .. } = like {
            let mut left = if missing_too { [0; 2] } else { self.totals[usize::from(MISSING)] };
            for (rank, bin) in members(self.bins.with(MISSING, false)).enumerate() {
                if rank > 0 {
                    push(bin, left);
                }
                let [rows, sum] = self.totals[usize::from(bin)];
                left = [left[0] + rows, left[1] + sum];
            }
        } else {
            members(self.bins).for_each(|bin| push(bin, self.totals[usize::from(bin)]));
        }
        let [all_rows, all_sum] = self.total().map(|total| total as f64);
        let LeafModel { noise_variance, prior_rows } = self.model;
        let weights = &mut choices.weights[..choices.count];
        vectorised(
            #[inline(always)]
            || {
                // The sums make way for the exponents.
                for ((weight, &rows), sum) in weights.iter_mut().zip(&rows).zip(&mut sums) {
                    let (near, far) = (rows + prior_rows, all_rows - rows + prior_rows);
                    let inverse = 1.0 / (near * far);
                    let squares = sum.powi(2) * far + (all_sum - *sum).powi(2) * near;
                    *sum = squares * inverse * (0.5 / noise_variance);
                    *weight = if (rows > 0.0) & (rows < all_rows) { inverse.sqrt() } else { 0.0 };
                }
                // Floats that are not negative have the order of their bits.
                let bits = sums[..weights.len()].iter().map(|sum| sum.to_bits() as i64);
                let best = f64::from_bits(bits.fold(0, i64::max) as u64);
                for (weight, exponent) in weights.iter_mut().zip(&sums) {
                    *weight *= rough_exp(exponent - best);
                }
            },
        );
        choices.total = weights.iter().sum();
        choices
    }
}

struct Choices {
    bins: [u8; BINS],
    weights: [f64; BINS],
    count: usize,
    total: f64,
}

impl Choices {
    fn log_tilt(&self, index: usize) -> f64 {
        (self.weights[index] / self.total * self.count as f64).ln()
    }
}

fn members(set: BinSet) -> impl Iterator<Item = u8> {
    let (mut words, mut index) = (set.0, 0);
    std::iter::from_fn(move || {
        while *words.get(index)? == 0 {
            index += 1;
        }
        let bit = words[index].trailing_zeros();
        words[index] &= words[index] - 1;
        Some(64 * index as u8 + bit as u8)
    })
}

pub fn logistic(log_odds: f64) -> f64 {
    1.0 / (1.0 + libm::exp(-log_odds))
}

/// For an exponent of at most zero. A proposal need not be exact, since its ratio corrects for it.
#[inline(always)]
fn rough_exp(exponent: f64) -> f64 {
    (0..8).fold(1.0 + exponent.max(-100.0) / 256.0, |power, _| power * power)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::labels::PADDING;
    use crate::support::random::stream;

    #[test]
    fn rows_are_found_by_their_labels() {
        let mut rng = stream(0, 0);
        let mut labels: Vec<u8> = (0..1000).map(|_| rng.random_range(0..128)).collect();
        labels.resize(1056, PADDING);
        for leaves in [0..1, 0..128, 5..7, 127..128] {
            let mut found = Vec::new();
            for_each_row(&labels, leaves.clone(), |row| found.push(row));
            assert!(found.into_iter().eq((0..1056).filter(|&row| leaves.contains(&labels[row]))));
        }
    }
}
