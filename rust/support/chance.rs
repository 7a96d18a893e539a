//! What the best division of a factor's levels gains when the levels are pure noise.
//!
//! Boosting and forests charge a split this much, and single trees warn of one that gains no more.
//! A split pays for the levels that it singles out. Cutting 1,000 levels in half gains about 640
//! times what one fixed split would, but taking two of them apart gains only about 25 times. So a
//! few strong levels get through, while a factor of noise does not crowd out true splits.

/// The root of 2/π: the mean of |z|, which is what cutting sorted normal scores in half picks up.
const MEAN_ABSOLUTE_SCORE: f64 = 0.797_884_560_802_865_4;
/// The standard deviation of the root of the best gain, in units of the noise.
const ROOT_DEVIATION: f64 = 0.6;

/// The noise at one node.
#[derive(Clone, Copy, Debug, Default)]
pub struct Chance {
    /// What a split that is fixed in advance gains on average, along one axis of the response.
    pub noise: f64,
    /// The skewness of the sum of the node's residuals, or a bound on it. A few rows of a rare
    /// class, or a few outliers, make their levels stand out far more than normal noise would.
    pub skewness: f64,
    /// The root of the number of the response's axes beyond the first. Zero up to two classes.
    pub further_axes: f64,
    /// Where rows come in groups that err together, a group's rows beyond the first, on average.
    pub further_rows: f64,
    /// So many standard deviations are added to the usual gain.
    pub margin: f64,
}

impl Chance {
    /// The gain of the best cut that sends so many of the levels, and so many of the rows, left.
    /// Each pair is the left side's count and the node's.
    #[inline]
    pub fn gain(&self, [left_levels, levels]: [usize; 2], [left_rows, rows]: [usize; 2]) -> f64 {
        let (levels, rows) = (levels as f64, rows as f64);
        let (level_share, row_share) = (left_levels as f64 / levels, left_rows as f64 / rows);
        // No division gains more than the first axis of the levels' table holds, and the root of
        // that is a sum of roots (Davidson and Szarek 2001). Two levels offer no choice.
        let ceiling = (levels - 2.0).max(0.0).sqrt() + self.further_axes;
        let normal = ceiling * MEAN_ABSOLUTE_SCORE * tail_factor(level_share);
        // The first term of the Cornish–Fisher expansion, for the difference between the sides.
        let lopsidedness = (1.0 - 2.0 * row_share).abs() / (row_share * (1.0 - row_share)).sqrt();
        let skewed = (normal + self.skewness * lopsidedness * normal * normal / 6.0).min(ceiling);
        // With a level to each row or group, the factor can sort the rows at will.
        let crowding = (levels * (1.0 + self.further_rows) / rows).min(1.0).powi(2);
        let root = skewed + (ceiling - skewed) * crowding + self.margin * ROOT_DEVIATION;
        self.noise * root * root
    }

    /// [`Self::skewness`] from the sums of the squares and fourth powers of some residuals: the
    /// root of their sum's excess kurtosis, which is its skewness if it counts rare events.
    pub fn skewness_of(squares: f64, fourth_powers: f64, rows: f64) -> f64 {
        (fourth_powers / squares / squares - 3.0 / rows).max(0.0).sqrt()
    }
}

/// How the root of the gain falls as the cut moves from the middle to a `share` p of the levels.
/// It is φ(Φ⁻¹(p)) / √(p (1 − p)) over its value at a half, which (4 p (1 − p))^(11/32) follows.
#[inline]
fn tail_factor(share: f64) -> f64 {
    let fourth_root = (4.0 * share * (1.0 - share)).sqrt().sqrt();
    fourth_root * (fourth_root * fourth_root.sqrt()).sqrt().sqrt()
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use rand_distr::StandardNormal;

    use super::*;
    use crate::support::random::stream;

    /// The mean gain from taking apart the `top` of some levels of 100 rows each.
    fn simulated(levels: usize, top: usize) -> f64 {
        let gain = |trial: u64| {
            let mut rng = stream(1, trial);
            let mut scores: Vec<f64> = (0..levels).map(|_| rng.sample(StandardNormal)).collect();
            scores.sort_by(|a, b| b.total_cmp(a));
            let mean = scores.iter().sum::<f64>() / levels as f64;
            let excess: f64 = scores[..top].iter().map(|score| score - mean).sum();
            excess * excess * levels as f64 / (top * (levels - top)) as f64
        };
        (0..200).map(gain).sum::<f64>() / 200.0
    }

    #[test]
    fn it_is_near_what_normal_noise_gains() {
        let chance = Chance { noise: 1.0, ..Chance::default() };
        for (levels, top) in [(30, 15), (30, 3), (1000, 500), (1000, 100), (1000, 10), (1000, 2)] {
            let charged = chance.gain([top, levels], [100 * top, 100 * levels]);
            let ratio = charged / simulated(levels, top);
            assert!((0.85..1.25).contains(&ratio), "{top} of {levels}: {ratio}");
        }
    }

    #[test]
    fn the_levels_that_hold_a_rare_class_pay_what_they_gain() {
        // Forty rows of the class, each in a level of its own, among 6,000 levels of five rows.
        let skewness = Chance::skewness_of(40.0, 40.0, 30_000.0);
        let chance = Chance { noise: 1.0, skewness, ..Chance::default() };
        assert!(chance.gain([40, 6000], [200, 30_000]) > 0.99 * 6000.0);
    }
}
