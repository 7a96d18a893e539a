//! The gains of a tile's cuts, from the sums on their left.
//!
//! L, R and W are the weights of the sides and of the node. A gain that needs logarithms is first
//! bounded by Pearson's χ² in all lanes, and worked out only where that could set a record.

use super::class_sides::gain_ratio;
use super::{Criterion, NLogN, larger, poisson};
use crate::simd::cuts::{LANES, Lanes};
use crate::simd::math::set_bits;
use crate::tree::ROUNDING;

#[derive(Clone, Copy)]
pub enum LaneGain<'a> {
    /// Times a constant.
    SquaredError(f64),
    Poisson,
    Classes(Criterion, &'a NLogN),
    /// The weight that a cut sends the way of a primary split, whose two sides are the classes.
    Agreement,
}

/// The sums of a tile's [channels](super::lane_rows).
pub(super) struct CutSums<'a> {
    /// On the left: channel by cut, with `stride` cuts to a channel.
    pub left: &'a [Lanes],
    pub stride: usize,
    /// By channel, on both sides.
    pub both: &'a [Lanes],
    /// Whether the last channel counts rows.
    pub counts_rows: bool,
}

impl CutSums<'_> {
    #[inline(always)]
    fn left(&self, channel: usize, cut: usize) -> Lanes {
        self.left[channel * self.stride + cut]
    }

    #[inline(always)]
    fn classes(&self) -> usize {
        self.both.len() - usize::from(self.counts_rows)
    }

    /// The weight that a cut sends the way of the primary split, with its low values on the left and
    /// on the right.
    #[inline(always)]
    pub fn agreements(&self, cut: usize) -> [Lanes; 2] {
        let (first, second) = (self.left(0, cut), self.left(1, cut));
        [first + (self.both[1] - second), second + (self.both[0] - first)]
    }

    /// Fills in the gains, with minus infinity for a cut that leaves a side fewer than the `least`
    /// rows, and returns the greatest in each lane. A gain below `min_gain`, or more than the
    /// `tolerance` below another, may be minus infinity too.
    #[inline(always)]
    pub fn score(
        &self,
        measure: LaneGain,
        (least, mut min_gain, tolerance): (usize, Lanes, f64),
        factors: &mut [Lanes],
        gains: &mut [Lanes],
    ) -> Lanes {
        let is_numeric = matches!(measure, LaneGain::SquaredError(_) | LaneGain::Poisson);
        let weight_channels = if is_numeric { 1 } else { self.classes() };
        let mut weight = self.both[0];
        for &class in &self.both[1..weight_channels] {
            weight = weight + class;
        }
        self.prepare(measure, weight, factors);
        let (least, mut best) = (least.max(1) as f64, Lanes::all(f64::NEG_INFINITY));
        for (cut, gains) in gains.iter_mut().enumerate() {
            let mut left = self.left(0, cut);
            for class in 1..weight_channels {
                left = left + self.left(class, cut);
            }
            let right = weight - left;
            let gain = match measure {
                LaneGain::Agreement => {
                    let [same, reversed] = self.agreements(cut);
                    Lanes::each(
                        #[inline(always)]
                        |lane| larger(same.0[lane], reversed.0[lane]),
                    )
                }
                LaneGain::Classes(Criterion::GainRatio | Criterion::Misclass, _) => {
                    Lanes::all(f64::INFINITY)
                }
                _ => {
                    let product = left * right;
                    let gain = self.numerator(is_numeric, cut, [left, weight], factors) / product;
                    Lanes::each(
                        #[inline(always)]
                        |lane| {
                            // A right side this light may be nothing but rounding.
                            let is_sound = right.0[lane] > ROUNDING * weight.0[lane];
                            if is_sound & (product.0[lane] > 0.0) { gain.0[lane] } else { 0.0 }
                        },
                    )
                }
            };
            let [left, right] = match self.counts_rows {
                true => [
                    self.left(self.classes(), cut),
                    self.both[self.classes()] - self.left(self.classes(), cut),
                ],
                false => [left, right],
            };
            *gains = Lanes::each(
                #[inline(always)]
                |lane| {
                    let has_enough = (left.0[lane] >= least) & (right.0[lane] >= least);
                    if has_enough { gain.0[lane] } else { f64::NEG_INFINITY }
                },
            );
            if !matches!(
                measure,
                LaneGain::SquaredError(_)
                    | LaneGain::Agreement
                    | LaneGain::Classes(Criterion::Gini, _)
            ) {
                let mut hopeful = 0;
                for lane in 0..LANES {
                    hopeful |= u16::from(gains.0[lane] > min_gain.0[lane]) << lane;
                }
                *gains = Lanes::all(f64::NEG_INFINITY);
                if hopeful != 0 {
                    let floor = self.work_out(measure, cut, hopeful, gains) - 2.0 * tolerance;
                    min_gain = Lanes::each(
                        #[inline(always)]
                        |lane| larger(min_gain.0[lane], floor),
                    );
                }
            }
            best = Lanes::each(
                #[inline(always)]
                |lane| larger(gains.0[lane], best.0[lane]),
            );
        }
        best
    }

    /// What [`Self::numerator`] needs of the node: a constant and the mean for a number, and a
    /// constant for each class.
    #[inline(always)]
    fn prepare(&self, measure: LaneGain, weight: Lanes, factors: &mut [Lanes]) {
        let inverse = |of: Lanes| {
            Lanes::each(
                #[inline(always)]
                |lane| 1.0 / larger(of.0[lane], f64::MIN_POSITIVE),
            )
        };
        match measure {
            LaneGain::SquaredError(scale) => {
                (factors[0], factors[1]) = (weight * Lanes::all(scale), self.both[1] / weight)
            }
            // A deviance is at most twice χ².
            LaneGain::Poisson => {
                factors[1] = self.both[1] / weight;
                let events = factors[1];
                let scale = weight * Lanes::all(2.0) / events;
                factors[0] =
                    Lanes::each(|lane| if events.0[lane] > 0.0 { scale.0[lane] } else { 0.0 });
            }
            LaneGain::Classes(Criterion::Gini, _) => factors.fill(inverse(weight)),
            LaneGain::Classes(..) => {
                for (factor, &class) in factors.iter_mut().zip(self.both) {
                    *factor = inverse(class);
                }
            }
            LaneGain::Agreement => {}
        }
    }

    /// The gain, or its bound, times L R.
    #[inline(always)]
    fn numerator(
        &self,
        is_numeric: bool,
        cut: usize,
        [left, weight]: [Lanes; 2],
        factors: &[Lanes],
    ) -> Lanes {
        if is_numeric {
            let excess = self.left(1, cut) - factors[1] * left;
            return excess * excess * factors[0];
        }
        let mut sum = Lanes::default();
        for (class, &factor) in factors[..self.classes()].iter().enumerate() {
            // W times the class's excess on the left, which is exact for whole weights.
            let excess = self.left(class, cut) * weight - self.both[class] * left;
            sum = sum + excess * factor * excess;
        }
        sum
    }

    /// Writes a cut's gains in the `hopeful` lanes, one by one, and returns the greatest.
    #[inline(never)]
    fn work_out(&self, measure: LaneGain, cut: usize, hopeful: u16, gains: &mut Lanes) -> f64 {
        let mut greatest = f64::NEG_INFINITY;
        for lane in set_bits(hopeful.into()).map(|lane| lane % LANES) {
            let left = |channel: usize| self.left[channel * self.stride + cut].0[lane];
            let both = |channel: usize| self.both[channel].0[lane];
            let classes = (0..self.classes()).map(|at| [left(at), both(at) - left(at), both(at)]);
            gains.0[lane] = match measure {
                LaneGain::Classes(criterion, n_log_n) => class_gain(criterion, n_log_n, classes),
                _ => poisson::gain([left(0), left(1)], [both(0), both(1)]),
            };
            greatest = larger(gains.0[lane], greatest);
        }
        greatest
    }
}

/// From each class's weight on the left, on the right and in the node.
#[inline(always)]
pub(super) fn class_gain(
    criterion: Criterion,
    n_log_n: &NLogN,
    classes: impl Iterator<Item = [f64; 3]>,
) -> f64 {
    if criterion == Criterion::Misclass {
        let heavier = |most: [f64; 3], own: [f64; 3]| [0, 1, 2].map(|at| larger(own[at], most[at]));
        let [left, right, both] = classes.fold([0.0; 3], heavier);
        return left + right - both;
    }
    let (mut weights, mut terms) = ([0.0; 3], 0.0);
    for class in classes {
        weights = [weights[0] + class[0], weights[1] + class[1], weights[2] + class[2]];
        terms += n_log_n.of(class[0]) + n_log_n.of(class[1]) - n_log_n.of(class[2]);
    }
    let sides = n_log_n.of(weights[0]) + n_log_n.of(weights[1]);
    let gain = n_log_n.of(weights[2]) - sides + terms;
    if criterion == Criterion::GainRatio {
        gain_ratio(gain, weights[2], sides, n_log_n)
    } else {
        gain
    }
}
