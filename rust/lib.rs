//! The engine of treewright. docs/architecture.md lists its layers, and `tests/layers.rs` holds them.

// The bindings are the only caller, so the dead-code lint needs them to see what is used.
#![cfg_attr(not(feature = "python"), allow(dead_code, unused_imports))]

mod data;
mod format;
mod layout;
mod learn;
mod model;
mod predict;
#[cfg(feature = "python")]
mod python;
mod runtime;
mod simd;
mod split;
mod support;
#[cfg(test)]
mod tests;
mod tree;
