//! What every other module may use, none of which knows of trees.

pub mod buffer_pool;
pub mod chance;
pub mod error;
pub mod job;
pub mod memory;
pub mod r_permutation;
pub mod random;
