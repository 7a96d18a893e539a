//! The engine of treewright. Each module uses only those to its left:
//! `simd` → `data` → `tree` → `predict` → `model` → `format` → `python`.
//! `split` and `learn` do the fitting, from `data` to a `model`, and only `python` calls them.

// The bindings are the only caller, so the dead-code lint needs them to see what is used.
#![cfg_attr(not(feature = "python"), allow(dead_code, unused_imports))]

mod allocator;
mod buffer_pool;
mod data;
mod error;
mod format;
mod job;
mod layout;
mod learn;
mod memory;
mod model;
mod predict;
#[cfg(feature = "python")]
mod python;
mod r_permutation;
mod random;
mod simd;
mod split;
#[cfg(test)]
mod tests;
mod tree;
mod workers;
