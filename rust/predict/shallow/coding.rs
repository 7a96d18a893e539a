//! Codes a block of a column as two planes of bytes, by the thresholds that the trees use.

use std::ops::Range;

use crate::data::bins::Thresholds;
use crate::data::{Column, Kind};
use crate::simd::leaves::{LevelSet, Plane, Question, level_bytes};
use crate::tree::{Missing, Split, Test};

/// The code of a missing value; all others are below it.
const MISSING: u8 = u8::MAX;

pub enum Coding {
    /// A value's code is the number of thresholds that it reaches. A missing value is lowest in
    /// the first plane and highest in the second.
    Numeric {
        rising: Vec<f64>,
        thresholds: Thresholds,
    },
    Factor {
        levels: u32,
    },
}

impl Coding {
    /// `None` if a byte is too small for the column.
    pub fn new(kind: Kind, mut rising: Vec<f64>) -> Option<Self> {
        if let Kind::Factor { levels } = kind {
            return (levels <= u32::from(MISSING)).then_some(Coding::Factor { levels });
        }
        rising.sort_unstable_by(f64::total_cmp);
        rising.dedup();
        (rising.len() < usize::from(MISSING)).then(|| Coding::Numeric {
            thresholds: Thresholds::new(rising.iter().copied()),
            rising,
        })
    }

    /// For a numeric column, which of its two planes to read, and the last code that goes left.
    pub fn comparison(&self, split: &Split) -> Option<(usize, u8)> {
        let Coding::Numeric { rising, .. } = self else { return None };
        let last_left = match split.test {
            Test::Below { threshold, .. } => {
                rising.partition_point(|&lower| lower < threshold) as u8
            }
            _ => MISSING - 1,
        };
        Some((usize::from(split.missing == Missing::Right), last_left))
    }

    /// Which of the column's planes to read, and the question that sends a row right.
    pub fn question(&self, split: &Split, sets: &mut Vec<LevelSet>) -> (usize, Question) {
        if let Some((half, last_left)) = self.comparison(split) {
            return (half, Question::Above(signed(last_left) as i8));
        }
        let mut set = LevelSet::default();
        for level in 0..=MISSING {
            let value = if level == MISSING { f64::NAN } else { f64::from(level) };
            if split.branch(|_| value) == Some(1) {
                set.insert(level);
            }
        }
        sets.push(set);
        (0, Question::In(sets.len() as u32 - 1))
    }

    pub fn load(&self, column: &Column, rows: Range<usize>, [first, second]: &mut [Plane; 2]) {
        match (self, column) {
            (Coding::Numeric { thresholds, .. }, Column::Numeric(values)) => {
                thresholds.code(values, rows.clone(), MISSING, &mut second.0[..rows.len()]);
                for (low, high) in first.0.iter_mut().zip(&mut second.0) {
                    (*low, *high) =
                        (signed(if *high == MISSING { 0 } else { *high }), signed(*high));
                }
            }
            (Coding::Factor { .. }, Column::Factor { codes, .. }) => {
                for ((place, bit), &code) in first.0.iter_mut().zip(&mut second.0).zip(&codes[rows])
                {
                    [*place, *bit] = level_bytes(code.max(-1) as u8);
                }
            }
            _ => unreachable!("the table has the model's columns"),
        }
    }
}

/// Keeps the order of bytes under the signed comparison, which is the one that vectors have.
#[inline]
fn signed(code: u8) -> u8 {
    code ^ 0x80
}
