//! Rows in this process, in shards that threads work on side by side.

use std::sync::Arc;

use rayon::prelude::*;

use super::binned::BinnedRows;
use super::command::{Aggregate, Command, Rows};
use super::histogram::{Layout, Panel};
use super::quantise::{CellFormat, MAX_SHARD_ROWS, PackedGradHess};
use super::search::useful_threads;
use super::shard::Shard;
use super::spin_pool;
use crate::data::Training;
use crate::data::bins::Bins;
use crate::support::error::Result;
use crate::support::job::Job;

/// Rows are dealt to the shards in runs, so that a sorted table gives all of them equal work.
const RUN_ROWS: usize = 256;
/// With fewer rows, a shard's work is done sooner than it is handed to another thread.
const MIN_SHARD_ROWS: usize = 3000;
/// The most rows in one of the pieces that a worker's shards are put together from.
const PIECE_ROWS: usize = 16_384;

pub struct Local {
    shards: Vec<Shard>,
    layout: Arc<Layout>,
}

impl Local {
    fn of_shards(binned: Vec<BinnedRows>, bins: &[Bins]) -> Self {
        let (layout, count) = (Arc::new(Layout::new(bins)), binned.len());
        let shards = binned.into_iter().map(|rows| Shard::new(rows, layout.clone(), count));
        Local { shards: shards.collect(), layout }
    }

    /// Bins a whole table.
    pub fn new(training: &Training, bins: &[Bins], job: &Job) -> Result<Self> {
        let rows = training.table.rows;
        let count = shard_count(rows, RUN_ROWS, rayon::current_num_threads());
        let shard = |index: usize| {
            let starts = (index * RUN_ROWS..rows).step_by(count * RUN_ROWS);
            let runs: Vec<_> = starts.map(|start| start..rows.min(start + RUN_ROWS)).collect();
            BinnedRows::new(training, bins, &runs, 0, job)
        };
        Ok(Local::of_shards((0..count).into_par_iter().map(shard).collect::<Result<_>>()?, bins))
    }

    /// Some rising `rows` of a table that is binned already, for `threads` to share.
    pub fn of_rows(binned: &BinnedRows, rows: &[u32], bins: &[Bins], threads: usize) -> Self {
        let size = rows.len().div_ceil(shard_count(rows.len(), 0, threads));
        let shard = |(index, rows)| binned.select(rows, (index * size) as u64);
        Local::of_shards(rows.par_chunks(size).enumerate().map(shard).collect(), bins)
    }

    /// A handle on these binned rows for another fit, with scores of its own.
    pub fn fork(&self) -> Self {
        Local { shards: self.shards.iter().map(Shard::fork).collect(), layout: self.layout.clone() }
    }

    /// The whole of the last histogram, panel by panel. It is wide only if its `node` needs that.
    pub fn histogram(&self, node: usize) -> Vec<Vec<PackedGradHess>> {
        let rows: usize = self.shards.iter().map(|shard| shard.sampled_rows(node)).sum();
        let format = CellFormat { is_wide: rows > MAX_SHARD_ROWS, ..self.shards[0].format() };
        let sum = |(index, panel): (usize, &Panel)| {
            let mut cells = vec![PackedGradHess::default(); panel.cells.len() * format.planes()];
            self.shards.iter().for_each(|shard| shard.add_histogram(0, index, &mut cells, format));
            cells
        };
        self.layout.panels.par_iter().enumerate().map(sum).collect()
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
        let count = shard_count(
            pieces.iter().map(BinnedRows::rows).sum(),
            PIECE_ROWS,
            rayon::current_num_threads(),
        );
        let mut hands: Vec<(usize, Vec<BinnedRows>)> =
            (0..count).map(|_| Default::default()).collect();
        for piece in pieces {
            let (rows, hand) = hands.iter_mut().min_by_key(|hand| hand.0).expect("there are hands");
            *rows += piece.rows();
            hand.push(piece);
        }
        let joined =
            hands.into_iter().filter_map(|hand| hand.1.into_iter().reduce(BinnedRows::joined));
        Local::of_shards(joined.collect(), bins)
    }

    /// How many threads a fit of these rows can keep busy.
    pub fn threads(&self) -> usize {
        self.shards.len().max(useful_threads(&self.layout)).min(rayon::current_num_threads())
    }
}

impl Rows for Local {
    fn take(&mut self, commands: &[Command], job: &Job) -> Result<Aggregate> {
        if let [only] = &mut self.shards[..] {
            return only.take(commands, job);
        }
        let mut work: Vec<_> =
            self.shards.iter_mut().map(|s| (s, Ok(Aggregate::default()))).collect();
        spin_pool::each(&mut work, |(shard, aggregate)| *aggregate = shard.take(commands, job));
        work.into_iter()
            .try_fold(Aggregate::default(), |sum, (_, aggregate)| Ok(sum.merged(aggregate?)))
    }

    fn add_histogram(&self, nth: usize, panel: usize, cells: &mut [PackedGradHess]) {
        self.shards.iter().for_each(|shard| shard.add_histogram(nth, panel, cells, shard.format()));
    }

    fn scores(&self) -> Result<Vec<f64>> {
        let mut scores = Vec::new();
        self.shards.iter().for_each(|shard| shard.write_scores(&mut scores));
        Ok(scores)
    }

    fn responses(&self) -> Result<Vec<(f64, f64)>> {
        let mut numbered: Vec<_> = self.shards.iter().flat_map(Shard::responses).collect();
        numbered.sort_by_key(|&(number, _)| number);
        Ok(numbered.into_iter().map(|(_, response)| response).collect())
    }

    fn lookahead(&self) -> usize {
        1
    }
}

/// How many shards to make: equally many for each thread, all with room for `spare` rows above the mean.
fn shard_count(rows: usize, spare: usize, threads: usize) -> usize {
    let threads = threads.min(rows / MIN_SHARD_ROWS).max(1);
    rows.div_ceil(MAX_SHARD_ROWS - spare).next_multiple_of(threads)
}
