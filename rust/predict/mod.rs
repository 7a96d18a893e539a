//! Forms compiled from trees to answer quickly.

pub mod compact;
pub mod key;
pub mod shallow;
pub mod shap;
mod single;
pub mod tile;

pub use single::SingleTree;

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
