//! Forms compiled from trees to answer quickly.

pub mod compact;
pub mod key;
pub mod shallow;
pub mod shap;
mod single;
pub mod tile;

use crate::data::{Signature, Table};
use crate::error::Result;
use crate::job::Job;
use crate::tree::TreeSum;
pub use single::SingleTree;

/// A fitted model of any family. An answer is a number, or the index of a class.
pub trait Predictor: TreeSum {
    fn signature(&self) -> &Signature;

    fn predict(&self, table: &Table, out: &mut [f64], job: &Job) -> Result<()>;

    /// Fills `out`, which starts as zeros, with each row's probability of each class.
    fn predict_proba(&self, table: &Table, out: &mut [f64], job: &Job) -> Result<()>;

    fn predict_one(&self, row: &[f64]) -> f64;

    /// The payload of a saved file.
    fn to_bytes(&self) -> Result<Vec<u8>>;
}

/// The class that a vote elects: the first of those with the highest score.
pub fn first_largest(scores: &[f64]) -> usize {
    let mut best = 0;
    for (class, &score) in scores.iter().enumerate() {
        if score > scores[best] {
            best = class;
        }
    }
    best
}
