//! The learners, each with its own rules.

pub mod bart;
pub mod boost;
pub mod quinlan;
