//! The engine of treewright. Data goes one way: coded columns ([`data`]) are searched ([`split`])
//! by a learner ([`learn`]) into trees ([`tree`]), which are compiled for prediction ([`predict`]).

mod buffer_pool;
pub mod data;
pub mod error;
pub mod job;
pub mod learn;
pub mod predict;
mod prefetch;
#[cfg(feature = "python")]
mod python;
pub mod r_permutation;
pub mod random;
pub mod split;
pub mod tree;
