//! The question that an inner node asks of a row.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Split {
    pub column: u32,
    pub test: Test,
    /// Tried in order for a row that `test` cannot place.
    pub surrogates: Box<[Surrogate]>,
    /// The last resort for such a row.
    pub missing: Missing,
    /// The fall in the learner's own impurity.
    pub gain: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Test {
    /// `x < threshold` takes the first child, or the second if `flipped`.
    Below {
        threshold: f64,
        /// The significant digits that keep a printed threshold strictly between the training
        /// values around it; zero if it must be printed in full.
        digits: u8,
        flipped: bool,
    },
    /// `x <= threshold` takes the first child.
    AtMost { threshold: f64 },
    /// Every number takes the first child, so only missing values can take the second.
    Present,
    /// The sorted level codes of each child. A level in neither is treated as missing.
    Levels(Box<[Vec<u32>; 2]>),
    /// Level `k` takes child `k`.
    EachLevel { levels: u32 },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Missing {
    Left,
    Right,
    /// The row stays at the node and takes its answer.
    Stop,
    /// The row goes down every branch, in proportion to the branches' training weights.
    Spread,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Surrogate {
    pub column: u32,
    pub test: Test,
    /// The share of the rows with the primary predictor that both splits send the same way.
    pub agreement: f64,
    /// The share of the majority rule's mistakes that the surrogate puts right.
    pub adjusted: f64,
}

impl Split {
    pub fn new(column: usize, test: Test, missing: Missing, gain: f64) -> Self {
        Split { column: column as u32, test, surrogates: Box::default(), missing, gain }
    }

    /// Whether all rows that the test cannot place take one fixed child.
    pub fn has_plain_default(&self) -> bool {
        self.surrogates.is_empty() && matches!(self.missing, Missing::Left | Missing::Right)
    }

    /// The child that a row takes, counted from the first; `None` if it stops or spreads.
    #[inline]
    pub fn branch(&self, row: impl Fn(usize) -> f64) -> Option<usize> {
        self.test
            .branch(row(self.column as usize))
            .or_else(|| self.surrogates.iter().find_map(|s| s.test.branch(row(s.column as usize))))
            .or(match self.missing {
                Missing::Left => Some(0),
                Missing::Right => Some(1),
                Missing::Stop | Missing::Spread => None,
            })
    }
}

impl Test {
    /// The cut midway between two neighbouring training values, `low < high`.
    pub fn between(low: f64, high: f64) -> Self {
        let threshold = midpoint(low, high);
        Test::Below { threshold, digits: digits_between(low, threshold, high), flipped: false }
    }

    pub fn levels(mut left: Vec<u32>, mut right: Vec<u32>) -> Self {
        left.sort_unstable();
        right.sort_unstable();
        Test::Levels(Box::new([left, right]))
    }

    /// Exchanges the two children of a threshold or a level set.
    pub fn flip(&mut self) {
        match self {
            Test::Below { flipped, .. } => *flipped = !*flipped,
            Test::Levels(sides) => sides.swap(0, 1),
            _ => unreachable!("only thresholds and level sets are flipped"),
        }
    }

    pub fn branches(&self) -> usize {
        match self {
            Test::EachLevel { levels } => *levels as usize,
            _ => 2,
        }
    }

    #[inline]
    pub fn branch(&self, value: f64) -> Option<usize> {
        if value.is_nan() {
            return None;
        }
        match self {
            Test::Below { threshold, flipped, .. } => {
                Some(usize::from((value >= *threshold) != *flipped))
            }
            Test::AtMost { threshold } => Some(usize::from(value > *threshold)),
            Test::Present => Some(0),
            Test::Levels(sides) => {
                sides.iter().position(|side| side.binary_search(&(value as u32)).is_ok())
            }
            Test::EachLevel { levels } => (value < f64::from(*levels)).then_some(value as usize),
        }
    }
}

/// A value in `(low, high]`, halfway where doubles allow it.
pub fn midpoint(low: f64, high: f64) -> f64 {
    if low == f64::NEG_INFINITY {
        return if high == f64::INFINITY { 0.0 } else { f64::MIN };
    }
    let middle = low.midpoint(high);
    if middle > low { middle } else { high }
}

fn digits_between(low: f64, threshold: f64, high: f64) -> u8 {
    const FEWEST: u8 = 6;
    // Six digits move a number by at most 5e-6 of itself; this spares most nodes the formatting.
    if (threshold - low).min(high - threshold) > 1e-5 * threshold.abs() {
        return FEWEST;
    }
    let separates = |digits: &u8| {
        let printed = format!("{threshold:.*e}", usize::from(digits - 1));
        printed.parse().is_ok_and(|rounded: f64| low < rounded && rounded < high)
    };
    (FEWEST..=17).find(separates).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_separates_any_two_doubles() {
        let values = [f64::NEG_INFINITY, f64::MIN, -1.0, 0.0, 5e-324, 1.0, 1f64.next_up()];
        let values = [&values[..], &[f64::MAX, f64::INFINITY]].concat();
        for (index, &low) in values.iter().enumerate() {
            for &high in &values[index + 1..] {
                let test = Test::between(low, high);
                assert_eq!((test.branch(low), test.branch(high)), (Some(0), Some(1)));
            }
        }
    }

    #[test]
    fn a_threshold_gets_the_digits_it_needs() {
        assert_eq!(digits_between(1.9, 2.45, 3.0), 6);
        assert_eq!(digits_between(20240103.0, 20240103.5, 20240104.0), 9);
        assert_eq!(digits_between(1.0, 1f64.next_up(), 1f64.next_up()), 0);
    }
}
