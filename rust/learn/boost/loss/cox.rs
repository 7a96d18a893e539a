//! Cox's proportional hazards, in which a row's score is the logarithm of its relative risk.
//!
//! A lone event adds its term of the partial likelihood. Events that share a time are taken to lie
//! somewhere in an interval with hazard h, in which a row of risk r has its event with probability
//! 1 − exp(−h r) (Prentice and Gloeckler 1978), and h is the likeliest. Breslow's rule for ties
//! would pull the risks together, and leave every curve too high.

use std::ops::Range;

use super::{Loss, Objective, ResponseSummary, Rows, Start, Terms};
use crate::model::Link;
use crate::simd::math::{exp, ln};
use crate::simd::vectorised;
use crate::support::error::Result;

/// Sums and ratios of the risks of scores within it stay finite.
const MAX_SCORE: f64 = 299.0;

pub struct Cox {
    /// The weight of one observation if the weights are counts, and else zero.
    pub count_unit: f64,
}

impl Loss for Cox {
    fn link(&self) -> Link {
        Link::Log
    }

    fn start(&self, _: &ResponseSummary) -> Result<Start> {
        Ok(Start::Scores(vec![0.0]))
    }

    fn objective(&self, rows: &dyn Rows) -> Result<Option<Objective<'static>>> {
        let (signed_times, weights): (Vec<_>, Vec<_>) = rows.responses()?.into_iter().unzip();
        let sets = RiskSets::new(&signed_times, &weights, self.count_unit);
        let null = sets.terms(&vec![0.0; signed_times.len()]).2;
        Ok(Some(Box::new(move |scores| {
            let (gradients, hessians, deviance) = sets.terms(&scores);
            // Less that of equal risks, so that tables of any size can be compared.
            Ok((gradients, hessians, deviance - null))
        })))
    }
}

/// The rows in order of time, so that those at risk at any time are the last ones. They are sorted
/// once, so each use takes linear time. A *position* is one in that order.
pub struct RiskSets {
    /// The row at each position. A time censored at an event comes after it, and is at risk then.
    rows: Vec<u32>,
    weights: Vec<f64>,
    /// One for each distinct time of an event.
    pub endings: Vec<Ending>,
}

pub struct Ending {
    pub time: f64,
    /// The positions of the rows whose event is then.
    positions: Range<usize>,
    /// The rows, or with counts for weights the observations that they stand for.
    observations: f64,
}

impl Ending {
    fn is_lone(&self) -> bool {
        self.observations < 1.5
    }
}

impl RiskSets {
    /// A censored time has a minus sign.
    pub fn new(signed_times: &[f64], weights: &[f64], count_unit: f64) -> Self {
        // With the sign as the last bit.
        let keys = signed_times.iter().map(|time| time.to_bits().rotate_left(1));
        let mut sorted: Vec<(u64, u32)> = keys.zip(0..).collect();
        sorted.sort_unstable();
        let rows: Vec<u32> = sorted.iter().map(|&(_, row)| row).collect();
        let weights: Vec<f64> = rows.iter().map(|&row| weights[row as usize]).collect();
        let (mut endings, mut end) = (Vec::new(), 0);
        for tied in sorted.chunk_by(|a, b| a.0 == b.0) {
            let (time, positions) = (signed_times[tied[0].1 as usize], end..end + tied.len());
            end = positions.end;
            if time.is_sign_positive() {
                let weight: f64 = weights[positions.clone()].iter().sum();
                let counted = if count_unit > 0.0 { weight / count_unit } else { 0.0 };
                let observations = counted.max(tied.len() as f64);
                endings.push(Ending { time, positions, observations });
            }
        }
        RiskSets { rows, weights, endings }
    }

    /// The hazard at each of the endings, for a relative risk of one.
    pub fn baseline(&self, risks_by_row: &[f64]) -> Vec<f64> {
        let risks = self.in_order(risks_by_row);
        let at_risk = self.at_risk(&risks);
        let hazard = |ending: &Ending| {
            self.hazard(ending, &risks, &at_risk).unwrap_or_else(|| {
                // The likeliest is infinite. This leaves less than one of the rows alive.
                let least =
                    risks[ending.positions.clone()].iter().copied().fold(f64::MAX, f64::min);
                (1.0 + ln(ending.observations)) / least
            })
        };
        self.endings.iter().map(hazard).collect()
    }

    /// Each row's gradient and hessian, as if the baseline were known, and the mean deviance. The
    /// exact diagonal of the hessian would not make a weight count as repeated rows.
    fn terms(&self, scores: &[f64]) -> Terms {
        let mut risks = self.in_order(scores);
        vectorised(
            #[inline(always)]
            || {
                for risk in &mut risks {
                    *risk = exp(risk.clamp(-MAX_SCORE, MAX_SCORE));
                }
            },
        );
        let at_risk = self.at_risk(&risks);
        let (mut gradients, mut hessians) = (vec![0.0; risks.len()], vec![0.0; risks.len()]);
        // A row's terms are the events expected of it before its time, and those of its own event.
        let mut write = |at: usize, cumulative: f64, [gradient, hessian]: [f64; 2]| {
            let (row, earlier) = (self.rows[at] as usize, cumulative * risks[at]);
            (gradients[row], hessians[row]) = (earlier + gradient, earlier + hessian);
        };
        // By position, the likelihood of a row's event, so that the logarithms can be taken at once.
        let mut likelihoods = vec![1.0; risks.len()];
        let (mut cumulative, mut written, mut loss) = (0.0, 0, 0.0);
        for ending in &self.endings {
            let Some(hazard) = self.hazard(ending, &risks, &at_risk) else { break };
            let Range { start, end } = ending.positions;
            for at in written..start {
                write(at, cumulative, [0.0; 2]);
            }
            if ending.is_lone() {
                likelihoods[start] = hazard * risks[start];
                write(start, cumulative, [likelihoods[start] - 1.0, likelihoods[start]]);
            } else {
                for at in start..end {
                    let (slope, curvature) = slope_and_curvature(hazard * risks[at]);
                    likelihoods[at] = hazard * risks[at] / (slope + hazard * risks[at]);
                    write(at, cumulative, [-slope, curvature]);
                }
                loss += hazard * at_risk[end];
            }
            (cumulative, written) = (cumulative + hazard, end);
        }
        (written..risks.len()).for_each(|at| write(at, cumulative, [0.0; 2]));
        vectorised(
            #[inline(always)]
            || {
                for (likelihood, weight) in likelihoods.iter_mut().zip(&self.weights) {
                    *likelihood = weight * ln(*likelihood);
                }
            },
        );
        loss -= likelihoods.iter().sum::<f64>();
        (gradients, hessians, 2.0 * loss / self.weights.iter().sum::<f64>())
    }

    fn in_order(&self, by_row: &[f64]) -> Vec<f64> {
        self.rows.iter().map(|&row| by_row[row as usize]).collect()
    }

    /// For each position and the end, the weighted risk of the rows from there on.
    fn at_risk(&self, risks: &[f64]) -> Vec<f64> {
        let (mut sums, mut sum) = (vec![0.0; risks.len() + 1], 0.0);
        for at in (0..risks.len()).rev() {
            sum += self.weights[at] * risks[at];
            sums[at] = sum;
        }
        sums
    }

    /// The likeliest hazard at a time. `None` if its events are tied, and no row outlasts them.
    #[inline(always)]
    fn hazard(&self, ending: &Ending, risks: &[f64], at_risk: &[f64]) -> Option<f64> {
        const MAX_STEPS: usize = 100;
        let Range { start, end } = ending.positions;
        if ending.is_lone() {
            return Some(self.weights[start] / at_risk[start]);
        }
        let (weights, lasting) = (&self.weights[start..end], at_risk[end]);
        if lasting == 0.0 {
            return None;
        }
        // Newton's steps from zero, which only rise, since the slopes are convex in the hazard.
        let mut hazard = weights.iter().sum::<f64>() / at_risk[start].midpoint(lasting);
        for _ in 0..MAX_STEPS {
            let (mut excess, mut fall) = (-hazard * lasting, hazard * lasting);
            for (weight, risk) in weights.iter().zip(&risks[start..end]) {
                let (slope, curvature) = slope_and_curvature(hazard * risk);
                (excess, fall) = (excess + weight * slope, fall + weight * curvature);
            }
            hazard *= 1.0 + excess / fall;
            // The next step would be about the square of this one.
            if excess < 1e-6 * fall {
                break;
            }
        }
        Some(hazard)
    }
}

/// The first derivative of ln(1 − exp(−x)) by ln x, and minus the second.
#[inline(always)]
fn slope_and_curvature(x: f64) -> (f64, f64) {
    if x < 0.1 {
        // The series is quicker, and loses no digits.
        let square = x * x;
        let rest = square * (1.0 / 12.0 - square * (1.0 / 720.0 - square * (1.0 / 30_240.0)));
        let slope = 1.0 - x / 2.0 + rest;
        return (slope, slope * (x / 2.0 + rest));
    }
    let slope = if x < 700.0 { x / (exp(x) - 1.0) } else { 0.0 };
    (slope, slope * (slope + x - 1.0))
}
