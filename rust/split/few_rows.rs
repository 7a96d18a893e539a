//! The search of a node of a few rows, which most nodes of a full tree are.
//!
//! There, putting rows in order costs more in calls and wrong guesses at branches than in work. So
//! each row in a vector's lanes adds up the rows that are no higher, and all cuts are scored at once.

use super::{Candidate, Division, Scorer};
use crate::data::{Ranks, order_key};
use crate::simd::math::larger;
use crate::simd::vectorised;
use crate::tree::ROUNDING;

pub const MAX_ROWS: usize = 8;

/// One node. Lanes beyond its rows repeat the last, with no weight.
#[derive(Default)]
pub struct FewRows {
    /// Zero if the node is not searched in this way.
    pub rows: usize,
    ranked_at: [u32; MAX_ROWS],
    /// A weight and a weighted residual.
    cells: [[f64; 2]; MAX_ROWS],
    weight: f64,
    inverse_scale: f64,
    tolerance: f64,
}

/// The column needs the full search.
pub struct HasMissing;

impl FewRows {
    #[inline]
    pub fn load(&mut self, scorer: &dyn Scorer, ranked_at: &[u32]) {
        self.rows = 0;
        if ranked_at.len() <= MAX_ROWS
            && let Some(scale) = scorer.gain_per_squared_error()
        {
            (self.rows, self.cells) = (ranked_at.len(), [[0.0; 2]; MAX_ROWS]);
            self.ranked_at = std::array::from_fn(|lane| ranked_at[lane.min(self.rows - 1)]);
            scorer.residuals(&mut self.cells[..self.rows]);
            self.weight = self.cells.iter().map(|cell| cell[0]).sum();
            (self.inverse_scale, self.tolerance) =
                (1.0 / (scale * self.weight), scorer.tolerance());
        }
    }

    /// The best division that leaves a row on each side.
    #[inline(always)]
    pub fn best(
        &self,
        ranks: &Ranks,
        is_factor: bool,
        min_gain: f64,
    ) -> Result<Option<Candidate>, HasMissing> {
        if self.rows <= 4 {
            vectorised(
                #[inline(always)]
                || self.best_in_lanes::<4>(ranks, is_factor, min_gain),
            )
        } else {
            vectorised(
                #[inline(always)]
                || self.best_in_lanes::<MAX_ROWS>(ranks, is_factor, min_gain),
            )
        }
    }

    #[inline(always)]
    fn best_in_lanes<const LANES: usize>(
        &self,
        ranks: &Ranks,
        is_factor: bool,
        min_gain: f64,
    ) -> Result<Option<Candidate>, HasMissing> {
        let mut keys: [i64; LANES] = ranks.of_lanes(&self.ranked_at);
        let mut highest = keys[0];
        for key in keys {
            highest = highest.max(key);
        }
        if highest == i64::from(ranks.missing) {
            return Err(HasMissing);
        }
        if is_factor {
            // By the level's mean, and then by its code.
            let [weights, sums] = self.add_up(&keys, |other, own| other == own);
            let code_bits = u64::from(ranks.missing).next_power_of_two() - 1;
            highest = i64::MIN;
            for lane in 0..LANES {
                keys[lane] |=
                    (order_key(sums[lane] / weights[lane]) & !code_bits) as i64 ^ i64::MIN;
                highest = highest.max(keys[lane]);
            }
        }
        let [weights, sums] = self.add_up(&keys, |other, own| other <= own);
        let mut gains = [0.0; LANES];
        for lane in 0..LANES {
            let right = self.weight - weights[lane];
            let product = weights[lane] * right;
            let gain = sums[lane] * sums[lane] / (product * self.inverse_scale);
            // A right side this light may be nothing but rounding.
            let gain = if (right > ROUNDING * self.weight) & (product > 0.0) { gain } else { 0.0 };
            gains[lane] = if keys[lane] < highest { gain } else { f64::NEG_INFINITY };
        }
        let mut gain = gains[0];
        for own in gains {
            gain = larger(gain, own);
        }
        if gain <= min_gain {
            return Ok(None);
        }
        let (mut cut, mut next) = (highest, highest);
        for lane in 0..LANES {
            cut = cut.min(if gains[lane] >= gain - self.tolerance { keys[lane] } else { highest });
        }
        for key in keys {
            next = next.min(if key > cut { key } else { highest });
        }
        let (mut left, mut up_to_next, mut below) = (0, 0, 0);
        for (lane, key) in keys.into_iter().enumerate() {
            left |= u8::from(key <= cut) << lane;
            up_to_next |= u8::from(key <= next) << lane;
            below |= u8::from(key < cut) << lane;
        }
        let [low, high] = [left ^ below, up_to_next ^ left].map(|set| set.trailing_zeros() as u8);
        Ok(Some(Candidate { gain, division: Division::Rows { left, low, high } }))
    }

    /// For each lane, the weight and the sum of the rows whose key counts for its own.
    #[inline(always)]
    fn add_up<const LANES: usize>(
        &self,
        keys: &[i64; LANES],
        counts: impl Fn(i64, i64) -> bool,
    ) -> [[f64; LANES]; 2] {
        let (mut weights, mut sums) = ([0.0; LANES], [0.0; LANES]);
        for (&other, &[weight, sum]) in keys.iter().zip(&self.cells).take(self.rows) {
            for lane in 0..LANES {
                let mask = u64::from(counts(other, keys[lane])).wrapping_neg();
                weights[lane] += f64::from_bits(weight.to_bits() & mask);
                sums[lane] += f64::from_bits(sum.to_bits() & mask);
            }
        }
        [weights, sums]
    }
}
