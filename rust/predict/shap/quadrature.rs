//! Gauss-Legendre quadrature on [0, 1].

use std::f64::consts::PI;

#[derive(Clone, Copy)]
pub struct Point {
    pub t: f64,
    pub weight: f64,
}

/// The rule that is exact for polynomials of degree below `2 × count`.
pub fn points(count: usize) -> Vec<Point> {
    let n = count as f64;
    // The Legendre polynomial of degree `count` on [-1, 1], and its slope.
    let legendre = |x: f64| {
        let (mut lower, mut value) = (1.0, x);
        for k in (1..count).map(|k| k as f64) {
            (lower, value) = (value, ((2.0 * k + 1.0) * x * value - k * lower) / (k + 1.0));
        }
        (value, n * (lower - x * value) / ((1.0 - x) * (1.0 + x)))
    };
    let point = |index: usize| {
        let mut root = libm::cos(PI * (index as f64 + 0.75) / (n + 0.5));
        // From this start, Newton's method has converged after four steps.
        for _ in 0..4 {
            let (value, slope) = legendre(root);
            root -= value / slope;
        }
        let weight = 1.0 / ((1.0 - root) * (1.0 + root) * legendre(root).1.powi(2));
        Point { t: 0.5 * (1.0 - root), weight }
    };
    (0..count).map(point).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn powers_are_integrated_exactly() {
        for count in [1, 2, 3, 4, 9, 40, 500] {
            let points = super::points(count);
            for degree in [0, 1, count as i32, 2 * count as i32 - 1] {
                let integral: f64 = points.iter().map(|p| p.weight * p.t.powi(degree)).sum();
                assert!((integral * f64::from(degree + 1) - 1.0).abs() < 1e-12, "{count} {degree}");
            }
        }
    }
}
