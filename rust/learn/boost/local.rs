//! Rows in this process, in shards that threads work on side by side.

use rayon::prelude::*;

use super::binned::BinnedRows;
use super::command::{Aggregate, Command, Rows};
use super::quantise::MAX_SHARD_ROWS;
use super::shard::Shard;
use super::spin_pool;
use crate::data::Training;
use crate::data::bins::Bins;
use crate::error::Result;
use crate::job::Job;

/// Rows are dealt to the shards in runs, so that a sorted table gives all of them equal work.
const RUN_ROWS: usize = 512;
/// With fewer rows, a shard's histograms cost more to merge than its thread saves.
const MIN_SHARD_ROWS: usize = 4096;
/// The most rows in one of the pieces that a worker's shards are put together from.
const PIECE_ROWS: usize = 16_384;

pub struct Local {
    shards: Vec<Shard>,
}

impl Local {
    /// Bins a whole table.
    pub fn new(training: &Training, bins: &[Bins], job: &Job) -> Result<Self> {
        let rows = training.table.rows;
        let count = shard_count(rows, RUN_ROWS);
        let shard = |index: usize| {
            let starts = (index * RUN_ROWS..rows).step_by(count * RUN_ROWS);
            let runs: Vec<_> = starts.map(|start| start..rows.min(start + RUN_ROWS)).collect();
            Ok(Shard::new(BinnedRows::new(training, bins, &runs, 0, job)?, bins))
        };
        Ok(Local { shards: (0..count).into_par_iter().map(shard).collect::<Result<_>>()? })
    }

    /// Bins one part of a table, whose first row has the number `first_row` in the whole.
    pub fn pieces(
        part: &Training,
        bins: &[Bins],
        first_row: u64,
        job: &Job,
    ) -> Result<Vec<BinnedRows>> {
        let piece = |start: usize| {
            let run = start..part.table.rows.min(start + PIECE_ROWS);
            BinnedRows::new(part, bins, &[run], first_row, job)
        };
        (0..part.table.rows).step_by(PIECE_ROWS).map(piece).collect()
    }

    /// Takes in the [`pieces`](Self::pieces) of any parts of one table.
    pub fn of_pieces(pieces: Vec<BinnedRows>, bins: &[Bins]) -> Self {
        let count = shard_count(pieces.iter().map(BinnedRows::rows).sum(), PIECE_ROWS);
        let mut hands: Vec<(usize, Vec<BinnedRows>)> =
            (0..count).map(|_| Default::default()).collect();
        for piece in pieces {
            let (rows, hand) = hands.iter_mut().min_by_key(|hand| hand.0).expect("there are hands");
            *rows += piece.rows();
            hand.push(piece);
        }
        let joined =
            hands.into_iter().filter_map(|hand| hand.1.into_iter().reduce(BinnedRows::joined));
        Local { shards: joined.map(|binned| Shard::new(binned, bins)).collect() }
    }

    /// How many threads these rows can keep busy.
    pub fn threads(&self) -> usize {
        self.shards.len()
    }
}

impl Rows for Local {
    fn take(&mut self, commands: &[Command], job: &Job) -> Result<Aggregate> {
        let mut work: Vec<_> =
            self.shards.iter_mut().map(|s| (s, Ok(Aggregate::default()))).collect();
        spin_pool::each(&mut work, |(shard, aggregate)| *aggregate = shard.take(commands, job));
        work.into_iter()
            .try_fold(Aggregate::default(), |sum, (_, aggregate)| Ok(sum.merged(aggregate?)))
    }

    fn add_histogram(&self, nth: usize, column: usize, cells: &mut [i64]) {
        self.shards.iter().for_each(|shard| shard.add_histogram(nth, column, cells));
    }

    fn lookahead(&self) -> usize {
        1
    }
}

/// The same number of shards for each thread, all with room for `spare` rows above the mean.
fn shard_count(rows: usize, spare: usize) -> usize {
    let threads = rayon::current_num_threads().min(rows / MIN_SHARD_ROWS).max(1);
    rows.div_ceil(MAX_SHARD_ROWS - spare).next_multiple_of(threads)
}
