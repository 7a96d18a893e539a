//! The memory that a forest takes, foreseen in time to refuse it.

use std::sync::Mutex;

use super::Settings;
use crate::data::{Table, Training};
use crate::model::forest::{Member, responses_for};
use crate::support::error::{Error, Result};
use crate::support::memory;
use crate::tree::Node;

/// For each row: the draw, the weights and the buffers of a tree that is growing.
const WORKSPACE_BYTES_PER_ROW: f64 = 60.0;
/// For each row, the out-of-bag answer and what it is worked out in.
const SCORING_BYTES_PER_ROW: f64 = 24.0;
/// What the allocator loses between members.
const SLACK: f64 = 1.15;
/// A smaller need is not worth asking the system about.
const MIN_CHECKED_BYTES: f64 = 16e6;

/// A leaf and its parent, in the archive and in the compact tree.
const BYTES_PER_LEAF: f64 = 68.0;
/// A chosen leaf size keeps a member within this, on a table of up to a million rows.
const MAX_MEMBER_BYTES: f64 = 6e6;

fn check(bytes: f64, what: impl FnOnce() -> String, advice: &str) -> Result<()> {
    let free = if bytes < MIN_CHECKED_BYTES { return Ok(()) } else { memory::available() as f64 };
    if bytes <= free {
        return Ok(());
    }
    let (what, bytes, free) = (what(), size(bytes), size(free));
    Err(Error::OutOfMemory(format!(
        "{what} would need about {bytes} more memory, and {free} is free; {advice}"
    )))
}

fn size(bytes: f64) -> String {
    if bytes < 1e10 { format!("{:.0} MB", bytes / 1e6) } else { format!("{:.0} GB", bytes / 1e9) }
}

/// The different rows that a tree draws, for equal weights.
pub fn distinct_rows(rows: usize, settings: &Settings) -> f64 {
    let fraction = settings.sample_fraction;
    rows as f64 * if settings.replace { 1.0 - libm::exp(-fraction) } else { fraction }
}

/// The rows that a leaf has on average, given the least.
fn mean_leaf_rows(min_samples_leaf: usize) -> f64 {
    1.4 * min_samples_leaf as f64 - 0.4
}

/// Whether members with such leaves are small enough for a default. Past a million rows the limit
/// grows with the table, or more rows would give coarser trees.
pub fn is_modest(training: &Training, settings: &Settings, min_samples_leaf: usize) -> bool {
    let (rows, leaf_rows) = (training.table.rows, mean_leaf_rows(min_samples_leaf));
    let has_responses = min_samples_leaf > 1 && !training.response.kind().has_classes();
    let responses = if has_responses { responses_for(leaf_rows.ceil() as usize) } else { 0 };
    let leaf_bytes = BYTES_PER_LEAF + (responses * size_of::<(f64, f32)>()) as f64;
    let bytes = distinct_rows(rows, settings) / leaf_rows * leaf_bytes;
    bytes <= MAX_MEMBER_BYTES * (rows as f64 / 1e6).max(1.0)
}

/// Refuses a fit whose first trees could not even be grown.
pub fn check_workspace(table: &Table, settings: &Settings) -> Result<()> {
    let (rows, drawn) = (table.rows as f64, distinct_rows(table.rows, settings));
    let most_leaves = libm::exp2(settings.max_depth.map_or(f64::INFINITY, |depth| depth as f64));
    let leaves = (drawn / mean_leaf_rows(settings.min_samples_leaf)).min(most_leaves);
    let node_bytes = 2.0 * leaves * size_of::<Node>() as f64;
    let threads = rayon::current_num_threads().min(settings.n_trees) as f64;
    let each = rows * WORKSPACE_BYTES_PER_ROW + node_bytes;
    check(
        threads * each,
        || format!("growing {threads} trees at once on {rows} rows"),
        "lower n_jobs or sample_fraction, or raise min_samples_leaf",
    )
}

/// Projects a forest's size from the members so far.
pub struct MemoryWatch {
    rows: usize,
    members: usize,
    /// The members grown, and their bytes.
    grown: Mutex<(usize, usize)>,
}

impl MemoryWatch {
    pub fn new(rows: usize, members: usize) -> Self {
        MemoryWatch { rows, members, grown: Mutex::default() }
    }

    pub fn add(&self, member: &Member) -> Result<()> {
        let (count, bytes) = {
            let mut so_far = self.grown.lock().expect("no panic under the lock");
            so_far.0 += 1;
            so_far.1 += member.bytes();
            *so_far
        };
        // Again now and then, since other programs take memory too.
        if !count.is_power_of_two() && count % 64 != 0 {
            return Ok(());
        }
        let (rows, members) = (self.rows as f64, self.members as f64);
        let to_grow = SLACK * bytes as f64 / count as f64 * (members - count as f64);
        // A bit for each member and row tells whether it was drawn.
        let to_score = rows * (SCORING_BYTES_PER_ROW + members / 8.0);
        check(
            to_grow + to_score,
            || format!("n_trees={members} on {rows} rows"),
            "lower n_trees, max_depth or sample_fraction, or raise min_samples_leaf",
        )
    }
}
