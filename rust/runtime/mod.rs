//! The thread pool and the allocator, which let the bindings interrupt a job or survive its failure.

mod allocator;
pub mod workers;
