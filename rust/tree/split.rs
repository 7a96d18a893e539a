//! The question that an inner node asks of a row.

use crate::data::Threshold;

#[derive(Clone, Debug, PartialEq)]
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

#[derive(Clone, Debug, PartialEq)]
pub enum Test {
    /// `x < threshold` takes the first child, or the second if `flipped`.
    Below {
        threshold: f64,
        /// See [`Threshold::digits`].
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

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Missing {
    Left,
    Right,
    /// The row stays at the node and takes its answer.
    Stop,
    /// The row goes down every branch, in proportion to the branches' training weights.
    Spread,
}

#[derive(Clone, Debug, PartialEq)]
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

impl From<Threshold> for Test {
    fn from(Threshold { value, digits }: Threshold) -> Self {
        Test::Below { threshold: value, digits, flipped: false }
    }
}

impl Test {
    /// The cut midway between two neighbouring training values, `low < high`.
    #[inline]
    pub fn between(low: f64, high: f64) -> Self {
        // Broken only if another thread has written to the column since it was sorted.
        assert!(low < high, "a sorted column is out of order");
        Threshold::between(low, high).into()
    }

    pub fn levels(left: Vec<u32>, right: Vec<u32>) -> Self {
        let mut sides = Box::new([left, right]);
        for side in &mut *sides {
            side.sort_unstable();
            side.dedup();
        }
        Test::Levels(sides)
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
