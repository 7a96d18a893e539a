//! Which way each row of a block goes at one split.

use std::array::from_fn;

use super::{LANES, Lanes};
use crate::tree::{Missing, Split, Test};

/// A way is the index of a child, or one of these. It is a float so that it shares the lanes of
/// the numbers that it selects.
pub const STOP: f64 = -1.0;
pub const SPREAD: f64 = -2.0;
const UNDECIDED: f64 = -3.0;

const MAX_LISTED_LEVELS: u32 = 1024;

/// A quick form of a split's test. The rows that it leaves undecided ask the split itself.
pub enum Router {
    Threshold {
        threshold: f64,
        below: f64,
        missing: f64,
    },
    /// The way of each level.
    Listed(Box<[i8]>),
    Undecided,
}

impl Router {
    pub fn new(split: &Split) -> Self {
        let missing =
            if split.surrogates.is_empty() { way(split, |_| f64::NAN) } else { UNDECIDED };
        let cut = |threshold, flipped: bool| Router::Threshold {
            threshold,
            below: flipped.into(),
            missing,
        };
        match &split.test {
            &Test::Below { threshold, flipped, .. } => cut(threshold, flipped),
            &Test::AtMost { threshold } if threshold < f64::INFINITY => {
                cut(threshold.next_up(), false)
            }
            // No value reaches NaN.
            Test::AtMost { .. } | Test::Present => cut(f64::NAN, false),
            Test::Levels(sides) => {
                let levels =
                    sides.iter().filter_map(|side| side.last()).max().map_or(0, |last| last + 1);
                let mut ways = vec![missing as i8; levels.min(MAX_LISTED_LEVELS) as usize];
                for (child, side) in (0..).zip(sides.iter()) {
                    let listed = side.iter().take_while(|&&level| level < MAX_LISTED_LEVELS);
                    listed.for_each(|&level| ways[level as usize] = child);
                }
                Router::Listed(ways.into())
            }
            Test::EachLevel { .. } => Router::Undecided,
        }
    }

    /// `rows` has the block's values in every column.
    #[inline(always)]
    pub fn ways<'a>(
        &self,
        column: usize,
        rows: &[Lanes],
        split: impl FnOnce() -> &'a Split,
    ) -> Lanes {
        let values = &rows[column];
        let mut ways = match *self {
            Router::Threshold { threshold, below, missing } => from_fn(|lane| {
                let way = if values[lane] >= threshold { 1.0 - below } else { below };
                if values[lane].is_nan() { missing } else { way }
            }),
            Router::Listed(ref ways) => from_fn(|lane| {
                let way = ways.get(values[lane] as usize).filter(|_| !values[lane].is_nan());
                way.map_or(UNDECIDED, |&way| way.into())
            }),
            Router::Undecided => [UNDECIDED; LANES],
        };
        if ways.iter().fold(false, |any, &way| any | (way == UNDECIDED)) {
            ways = decide(ways, split(), rows);
        }
        ways
    }
}

#[inline(never)]
fn decide(ways: Lanes, split: &Split, rows: &[Lanes]) -> Lanes {
    from_fn(|lane| {
        if ways[lane] == UNDECIDED { way(split, |column| rows[column][lane]) } else { ways[lane] }
    })
}

fn way(split: &Split, row: impl Fn(usize) -> f64) -> f64 {
    let unplaced = if split.missing == Missing::Spread { SPREAD } else { STOP };
    split.branch(row).map_or(unplaced, |child| child as f64)
}
