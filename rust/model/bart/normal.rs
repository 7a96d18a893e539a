//! The normal distribution: what the probit link and the prediction intervals need of it.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use once_cell::race::OnceBox;

const KNOTS_PER_UNIT: f64 = 32.0;
/// Above this, Φ rounds to 1.
const REACH: f64 = 8.5;

/// The Taylor series of Φ at each knot. They are right to 1e-15, and several times faster than
/// `erfc`, which would otherwise take most of the time of a prediction.
#[inline]
fn taylor_series() -> &'static [[f64; 7]] {
    static SERIES: OnceBox<Vec<[f64; 7]>> = OnceBox::new();
    let series = |knot: usize| {
        let z = knot as f64 / KNOTS_PER_UNIT - REACH;
        let mut terms = [exact_cdf(z), exact_density(z), 0.0, 0.0, 0.0, 0.0, 0.0];
        // From Φ'' = -z Φ'.
        for power in 2..terms.len() {
            let k = power as f64;
            terms[power] = -(z * terms[power - 1] + (k - 2.0) / (k - 1.0) * terms[power - 2]) / k;
        }
        terms
    };
    SERIES
        .get_or_init(|| {
            Box::new((0..=(2.0 * REACH * KNOTS_PER_UNIT) as usize).map(series).collect())
        })
        .as_slice()
}

fn exact_cdf(z: f64) -> f64 {
    0.5 * libm::erfc(-z * FRAC_1_SQRT_2)
}

pub fn exact_density(z: f64) -> f64 {
    libm::exp(-0.5 * z * z) / TAU.sqrt()
}

/// Φ(z), and its slope to four digits.
#[inline]
fn cdf_and_density(z: f64) -> (f64, f64) {
    if z.abs() < REACH {
        let knot = ((z + REACH) * KNOTS_PER_UNIT + 0.5) as u32;
        let h = z - (f64::from(knot) / KNOTS_PER_UNIT - REACH);
        let [a, b, c, d, e, f, g] = taylor_series()[knot as usize];
        let h2 = h * h;
        let rise = h * (b + c * h + h2 * (d + e * h + h2 * (f + g * h)));
        (a + rise, b + 2.0 * c * h + 3.0 * d * h2)
    } else if z > 0.0 {
        (1.0, 0.0)
    } else {
        (exact_cdf(z), exact_density(z))
    }
}

#[inline]
pub fn cdf(z: f64) -> f64 {
    cdf_and_density(z).0
}

/// The point with probability `tail`, at most a half, below it in an equal mixture of normals.
/// `precisions` are the inverses of their standard deviations.
pub fn mixture_quantile(means: &[f64], precisions: &[f64], tail: f64, guess: f64) -> f64 {
    const MAX_STEPS: usize = 200;
    let count = means.len() as f64;
    let (mut low, mut high, mut narrowest) = (f64::INFINITY, f64::NEG_INFINITY, f64::INFINITY);
    for (mean, precision) in means.iter().zip(precisions) {
        let deviation = 1.0 / precision;
        low = low.min(mean - REACH * deviation);
        high = high.max(*mean);
        narrowest = narrowest.min(deviation);
    }
    // Newton's method, which falls back on bisection when it leaves the bracket.
    let mut point = guess;
    for _ in 0..MAX_STEPS {
        let (mut below, mut slope) = (0.0, 0.0);
        for (mean, precision) in means.iter().zip(precisions) {
            let (probability, density) = cdf_and_density((point - mean) * precision);
            below += probability;
            slope += density * precision;
        }
        *(if below < tail * count { &mut low } else { &mut high }) = point;
        let step = (tail * count - below) / slope;
        if step.abs() < 1e-4 * narrowest {
            return point + step;
        }
        point = if low < point + step && point + step < high {
            point + step
        } else {
            low.midpoint(high)
        };
    }
    point
}

/// Φ⁻¹ of a probability between 0 and 1.
pub fn quantile(probability: f64) -> f64 {
    let lower = |tail| mixture_quantile(&[0.0], &[1.0], tail, 0.0);
    if probability <= 0.5 { lower(probability) } else { -lower(1.0 - probability) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_series_match_erfc() {
        for z in (-9000..9000).map(|step| f64::from(step) * 0.001003) {
            let error = (cdf(z) - exact_cdf(z)).abs();
            assert!(error < 1e-15 && error < 1e-9 * exact_cdf(z), "{z}");
        }
    }

    #[test]
    fn quantiles_invert_the_distribution() {
        assert!((quantile(0.975) - 1.959963984540054).abs() < 1e-8);
        assert!((quantile(1e-12) + 7.034483825301132).abs() < 1e-6);
        let (means, precisions) = ([-50.0, 0.0, 80.0], [1.0, 10.0, 0.5]);
        for tail in [1e-6, 0.025, 0.4, 0.5] {
            let point = mixture_quantile(&means, &precisions, tail, 30.0);
            let below = |index: usize| exact_cdf((point - means[index]) * precisions[index]) / 3.0;
            assert!(((0..3).map(below).sum::<f64>() / tail - 1.0).abs() < 1e-6);
        }
    }
}
