//! A fitted BART model: draws from the posterior of a sum of trees, in whole units.

mod answers;
mod coding;
mod history;
mod mean;
pub mod normal;
mod posterior;
mod relabel;

pub use answers::Interval;
pub use coding::{BinnedBlock, Coding, MISSING, Scheme};
pub use history::History;
pub use posterior::{ChainDraws, MoveCounts, Posterior, Scale, Spell, traces};
pub use relabel::{Moved, Relabel};
