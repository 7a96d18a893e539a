//! Seeded tests that span modules. Those of one kernel or structure lie beside it.

mod compact;
mod forest;
mod layers;
mod loader;
mod methods;
mod pruning;

pub mod samples;
mod splits;
mod workers;
