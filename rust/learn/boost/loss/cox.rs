//! Cox's proportional hazards, in which a row's score is the logarithm of its relative risk.
//!
//! A lone event adds its term of the partial likelihood. Events that share a time are taken to lie
//! somewhere in an interval with hazard h, in which a row of risk r has its event with probability
//! 1 − exp(−h r) (Prentice and Gloeckler 1978), and h is the likeliest. Breslow's rule for ties
//! would pull the risks together, and leave every curve too high.

use super::{LOG_STEP, LeafRule, Loss, Objective, ResponseSummary, Rows, Start, Terms};
use crate::model::Link;
use crate::simd::math::{exp, ln};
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

    fn leaf_rule(&self) -> LeafRule {
        LOG_STEP
    }

    fn start(&self, _: &ResponseSummary) -> Result<Start> {
        Ok(Start::Scores(vec![0.0]))
    }

    fn objective(&self, rows: &dyn Rows) -> Result<Option<Objective<'static>>> {
        let (signed_times, weights): (Vec<_>, _) = rows.responses()?.into_iter().unzip();
        let sets = RiskSets::new(&signed_times, weights, self.count_unit);
        let null = sets.terms(&vec![0.0; signed_times.len()]).2;
        Ok(Some(Box::new(move |scores| {
            let (gradients, hessians, deviance) = sets.terms(&scores);
            // Less that of equal risks, so that tables of any size can be compared.
            Ok((gradients, hessians, deviance - null))
        })))
    }
}

/// Who is at risk at each time of an event. They are sorted once, so each use takes linear time.
pub struct RiskSets {
    /// The distinct times of events, rising.
    pub times: Vec<f64>,
    /// For each row, how many of those it outlasts. A time censored at one of them outlasts it.
    outlasted: Vec<u32>,
    /// For each time, the rows whose event is then.
    events: Vec<Vec<u32>>,
    weights: Vec<f64>,
    count_unit: f64,
}

impl RiskSets {
    /// A censored time has a minus sign.
    pub fn new(signed_times: &[f64], weights: Vec<f64>, count_unit: f64) -> Self {
        let mut times: Vec<f64> =
            signed_times.iter().copied().filter(|time| time.is_sign_positive()).collect();
        times.sort_unstable_by(f64::total_cmp);
        times.dedup();
        let mut events = vec![Vec::new(); times.len()];
        let outlasted = |(&time, row): (&f64, u32)| {
            let mut reached = times.partition_point(|&other| other <= time.abs());
            if time.is_sign_positive() {
                reached -= 1;
                events[reached].push(row);
            }
            reached as u32
        };
        let outlasted = signed_times.iter().zip(0..).map(outlasted).collect();
        RiskSets { times, outlasted, events, weights, count_unit }
    }

    /// The hazard at each of the times, for a relative risk of one.
    pub fn baseline(&self, risks: &[f64]) -> Vec<f64> {
        let hazard = |(rows, lasting): (&Vec<u32>, f64)| {
            self.hazard(rows, risks, lasting).unwrap_or_else(|| {
                // The likeliest is infinite. This leaves less than one of the rows alive.
                let least =
                    rows.iter().fold(f64::MAX, |least, &row| least.min(risks[row as usize]));
                (1.0 + ln(self.observations(rows))) / least
            })
        };
        self.events.iter().zip(self.lasting(risks)).map(hazard).collect()
    }

    /// Each row's gradient and hessian, as if the baseline were known, and the mean deviance. The
    /// exact diagonal of the hessian would not make a weight count as repeated rows.
    fn terms(&self, scores: &[f64]) -> Terms {
        let risk = |score: &f64| exp(score.clamp(-MAX_SCORE, MAX_SCORE));
        let risks: Vec<f64> = scores.iter().map(risk).collect();
        let (mut gradients, mut hessians) = (vec![0.0; risks.len()], vec![0.0; risks.len()]);
        let (mut cumulative, mut loss) = (vec![0.0], 0.0);
        for (rows, lasting) in self.events.iter().zip(self.lasting(&risks)) {
            let (hazard, is_lone) = (self.hazard(rows, &risks, lasting), self.is_lone(rows));
            let hazard = hazard.inspect(|&hazard| {
                for row in rows.iter().map(|&row| row as usize) {
                    let (weight, expected) = (self.weights[row], hazard * risks[row]);
                    if is_lone {
                        (gradients[row], hessians[row]) = (expected - 1.0, expected);
                        loss -= weight * ln(expected);
                    } else {
                        let (slope, curvature) = slope_and_curvature(expected);
                        (gradients[row], hessians[row]) = (-slope, curvature);
                        loss -= weight * ln(-libm::expm1(-expected));
                    }
                }
                loss += if is_lone { 0.0 } else { hazard * lasting };
            });
            cumulative.push(cumulative[cumulative.len() - 1] + hazard.unwrap_or(0.0));
        }
        for (row, &outlasted) in self.outlasted.iter().enumerate() {
            let expected = risks[row] * cumulative[outlasted as usize];
            gradients[row] += expected;
            hessians[row] += expected;
        }
        (gradients, hessians, 2.0 * loss / self.weights.iter().sum::<f64>())
    }

    /// For each time, the weighted risk of the rows that outlast it.
    fn lasting(&self, risks: &[f64]) -> impl Iterator<Item = f64> {
        let mut sums = vec![0.0; self.times.len() + 1];
        for (row, &outlasted) in self.outlasted.iter().enumerate() {
            sums[outlasted as usize] += self.weights[row] * risks[row];
        }
        (0..self.times.len()).rev().for_each(|time| sums[time] += sums[time + 1]);
        sums.into_iter().skip(1)
    }

    /// The likeliest hazard at a time at which `rows` end. `None` if they are tied and the last.
    fn hazard(&self, rows: &[u32], risks: &[f64], lasting: f64) -> Option<f64> {
        const MAX_STEPS: usize = 100;
        let pairs = rows.iter().map(|&row| (self.weights[row as usize], risks[row as usize]));
        let weight: f64 = pairs.clone().map(|(weight, _)| weight).sum();
        let ending: f64 = pairs.clone().map(|(weight, risk)| weight * risk).sum();
        if self.is_lone(rows) {
            return Some(weight / (lasting + ending));
        }
        if lasting == 0.0 {
            return None;
        }
        // Newton's steps from zero, which only rise, since the slopes are convex in the hazard.
        let mut hazard = weight / (lasting + ending / 2.0);
        for _ in 0..MAX_STEPS {
            let (mut excess, mut fall) = (-hazard * lasting, hazard * lasting);
            for (weight, risk) in pairs.clone() {
                let (slope, curvature) = slope_and_curvature(hazard * risk);
                (excess, fall) = (excess + weight * slope, fall + weight * curvature);
            }
            hazard *= 1.0 + excess / fall;
            if excess < 1e-6 * fall {
                break;
            }
        }
        Some(hazard)
    }

    fn is_lone(&self, rows: &[u32]) -> bool {
        self.observations(rows) < 1.5
    }

    fn observations(&self, rows: &[u32]) -> f64 {
        if self.count_unit == 0.0 {
            return rows.len() as f64;
        }
        let weight: f64 = rows.iter().map(|&row| self.weights[row as usize]).sum();
        (weight / self.count_unit).max(rows.len() as f64)
    }
}

/// The first derivative of ln(1 − exp(−x)) by ln x, and minus the second.
fn slope_and_curvature(x: f64) -> (f64, f64) {
    let slope = x / libm::expm1(x);
    // For a small x, the subtraction would lose the digits.
    (slope, slope * if x < 1e-5 { x / 2.0 } else { slope + x - 1.0 })
}
