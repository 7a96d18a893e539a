//! The response in whole units, and the draws that belong to it: σ, or the probit's latent values.

use rand::RngExt;
use rand_distr::{ChiSquared, Exp1, StandardNormal};

use super::Settings;
use crate::data::Response;
use crate::model::bart::{Scale, normal};
use crate::support::random::Stream;

/// The units in the widest spread that a residual can have. The sums of [`crate::simd::labels`] are
/// exact up to eight times this.
const UNITS_IN_SPREAD: f64 = (1 << 22) as f64;

/// Variances are in squared units.
pub struct Target<'a> {
    pub scale: Scale,
    /// The prior variance of a leaf's value.
    pub leaf_variance: f64,
    /// Where every chain starts, with all trees at zero.
    pub start: Vec<i32>,
    noise: Noise<'a>,
}

enum Noise<'a> {
    Normal { prior_squares: f64, chi_squared: ChiSquared<f64> },
    Probit { labels: &'a [i32] },
}

impl<'a> Target<'a> {
    pub fn new(response: Response<'a>, settings: &Settings, sigma_scale: f64) -> Self {
        // `reach` is how far from the offset `k` prior standard deviations of the sum extend.
        let units_per = |reach: f64, spread: f64| {
            let deviation = reach / settings.k;
            let units = UNITS_IN_SPREAD / deviation.max(spread);
            (units, (deviation * units).powi(2) / settings.n_trees as f64)
        };
        match response {
            Response::Counts { .. } | Response::Survival { .. } => {
                unreachable!("`fit` takes neither")
            }
            Response::Numeric(values) => {
                let low = values.iter().copied().fold(f64::INFINITY, f64::min);
                let high = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
                let (units, leaf_variance) = units_per(0.5, 1.0);
                let scale = Scale { offset: low.midpoint(high), unit: (high - low) / units };
                // A constant response gives 0 / 0, which casts to zero.
                let in_units = |value: &f64| ((value - scale.offset) / scale.unit).round() as i32;
                let noise = Noise::Normal {
                    prior_squares: settings.sigma_df * (sigma_scale * units).powi(2),
                    chi_squared: ChiSquared::new(settings.sigma_df + values.len() as f64)
                        .expect("there is a row"),
                };
                Target { scale, leaf_variance, start: values.iter().map(in_units).collect(), noise }
            }
            Response::Classes { labels, .. } => {
                let base_rate =
                    labels.iter().filter(|&&label| label == 1).count() as f64 / labels.len() as f64;
                let (units, leaf_variance) = units_per(3.0, 8.0);
                let scale = Scale { offset: normal::quantile(base_rate), unit: 1.0 / units };
                Target {
                    scale,
                    leaf_variance,
                    start: vec![0; labels.len()],
                    noise: Noise::Probit { labels },
                }
            }
        }
    }

    /// Draws what does not belong to a tree. `residuals` are `outcomes` less the sum of trees.
    ///
    /// Returns the variance of the noise, and the figure to trace: σ or the log-likelihood.
    pub fn draw(
        &self,
        outcomes: &mut [i32],
        residuals: &mut [i32],
        rng: &mut Stream,
    ) -> (f64, f64) {
        match self.noise {
            Noise::Normal { prior_squares, chi_squared } => {
                let squares: i128 =
                    residuals.iter().map(|&r| i128::from(i64::from(r).pow(2))).sum();
                // Noise finer than a unit cannot be told from rounding.
                let variance =
                    ((prior_squares + squares as f64) / rng.sample(chi_squared)).max(1.0);
                (variance, variance.sqrt() * self.scale.unit)
            }
            Noise::Probit { labels } => {
                let units = 1.0 / self.scale.unit;
                let mut likelihood = LogProduct::default();
                for ((outcome, residual), &label) in outcomes.iter_mut().zip(residuals).zip(labels)
                {
                    let sum = outcome.wrapping_sub(*residual);
                    let sign = f64::from(2 * label - 1);
                    let margin = sign * self.scale.value(sum.into());
                    likelihood.multiply(normal::cdf(margin));
                    *residual = (sign * draw_above(-margin, rng) * units) as i32;
                    *outcome = sum.wrapping_add(*residual);
                }
                (units * units, likelihood.log())
            }
        }
    }
}

/// The log of a product of probabilities, with a logarithm only when it is about to underflow.
struct LogProduct {
    log: f64,
    product: f64,
}

impl Default for LogProduct {
    fn default() -> Self {
        LogProduct { log: 0.0, product: 1.0 }
    }
}

impl LogProduct {
    const TINY: f64 = 1e-150;

    #[inline]
    fn multiply(&mut self, probability: f64) {
        self.product *= probability.max(Self::TINY);
        if self.product < Self::TINY {
            *self = LogProduct { log: self.log(), product: 1.0 };
        }
    }

    fn log(&self) -> f64 {
        self.log + self.product.ln()
    }
}

/// A standard normal draw, given that it exceeds `bound`.
fn draw_above(bound: f64, rng: &mut Stream) -> f64 {
    // Above this, plain rejection would waste more than Robert's (1995) exponential proposal costs.
    const PLAIN_UP_TO: f64 = 0.5;
    if bound < PLAIN_UP_TO {
        loop {
            let z: f64 = rng.sample(StandardNormal);
            let z = if bound >= 0.0 { z.abs() } else { z };
            if z > bound {
                return z;
            }
        }
    }
    let rate = 0.5 * (bound + (bound * bound + 4.0).sqrt());
    loop {
        let z = bound + rng.sample::<f64, _>(Exp1) / rate;
        if 2.0 * rng.sample::<f64, _>(Exp1) >= (z - rate).powi(2) {
            return z;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::random::stream;

    #[test]
    fn truncated_draws_have_the_right_mean() {
        let mut rng = stream(0, 0);
        for bound in [-3.0, -0.4, 0.0, 0.3, 0.5, 2.0, 20.0] {
            let mean = (0..100_000).map(|_| draw_above(bound, &mut rng)).sum::<f64>() / 1e5;
            assert!(
                (mean - normal::exact_density(bound) / normal::cdf(-bound)).abs() < 0.01,
                "{bound}"
            );
        }
    }
}
