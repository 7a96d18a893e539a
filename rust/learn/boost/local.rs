//! Rows in this process, in shards that threads work on side by side.

use rayon::prelude::*;

use super::crew;
use super::fixed::MOST_SHARD_ROWS;
use super::shard::Shard;
use super::step::{Rows, Step, Tally};
use crate::data::Training;
use crate::data::bins::Bins;
use crate::error::Result;
use crate::job::Job;

/// Rows are dealt to the shards in runs, so that a sorted table gives all of them equal work.
const RUN_ROWS: usize = 512;
/// With fewer rows, a shard's histograms cost more to merge than its thread saves.
const FEWEST_SHARD_ROWS: usize = 4096;

#[derive(Default)]
pub struct Local {
    shards: Vec<Shard>,
}

impl Local {
    /// Bins one part of a table, whose first row has the number `first_row` in the whole.
    pub fn new(training: &Training, bins: &[Bins], first_row: u64, job: &Job) -> Result<Self> {
        let rows = training.table.rows;
        let threads = rayon::current_num_threads().min(rows / FEWEST_SHARD_ROWS).max(1);
        let needed = rows.div_ceil(RUN_ROWS).div_ceil(MOST_SHARD_ROWS / RUN_ROWS);
        let count = needed.next_multiple_of(threads);
        let shard = |index: usize| {
            let starts = (index * RUN_ROWS..rows).step_by(count * RUN_ROWS);
            let runs: Vec<_> = starts.map(|start| start..rows.min(start + RUN_ROWS)).collect();
            Shard::new(training, bins, &runs, first_row, job)
        };
        Ok(Local { shards: (0..count).into_par_iter().map(shard).collect::<Result<_>>()? })
    }

    /// Takes in another part of the same table.
    pub fn absorb(&mut self, other: Local) {
        self.shards.extend(other.shards);
    }

    /// How many threads these rows can keep busy.
    pub fn threads(&self) -> usize {
        self.shards.len()
    }
}

impl Rows for Local {
    fn take(&mut self, steps: &[Step], job: &Job) -> Result<Tally> {
        let mut work: Vec<_> = self.shards.iter_mut().map(|s| (s, Ok(Tally::default()))).collect();
        crew::each(&mut work, |(shard, tally)| *tally = shard.take(steps, job));
        work.into_iter().try_fold(Tally::default(), |sum, (_, tally)| Ok(sum.merged(tally?)))
    }

    fn add_histogram(&self, nth: usize, column: usize, cells: &mut [i64]) {
        self.shards.iter().for_each(|shard| shard.add_histogram(nth, column, cells));
    }

    fn lookahead(&self) -> usize {
        1
    }
}
