//! Rows on a cluster: commands and their answers as bytes. Carrying them is the caller's business.

use std::ops::Range;

use super::command::{Aggregate, Command, Rows};
use super::local::Local;
use crate::data::bins::Bins;
use crate::error::Result;
use crate::job::Job;

/// Bounds the size of a reply.
const MAX_LEAVES_AT_ONCE: usize = 32;

/// A worker's aggregate and its histograms, each with all columns end to end.
type Reply = (Aggregate, Vec<Vec<i64>>);

/// The learner's end. `exchange` gives a request to every worker, and returns all their replies.
pub struct Remote<F> {
    exchange: F,
    columns: Vec<Range<usize>>,
    histograms: Vec<Vec<i64>>,
}

impl<F> Remote<F> {
    pub fn new(bins: &[Bins], exchange: F) -> Self {
        Remote { exchange, columns: cell_ranges(bins), histograms: Vec::new() }
    }
}

impl<F: FnMut(&[u8]) -> Result<Vec<Vec<u8>>> + Send + Sync> Rows for Remote<F> {
    fn take(&mut self, commands: &[Command], job: &Job) -> Result<Aggregate> {
        job.check()?;
        self.histograms.clear();
        let mut total = Aggregate::default();
        for reply in (self.exchange)(&postcard::to_stdvec(commands)?)? {
            let (aggregate, histograms): Reply = postcard::from_bytes(&reply)?;
            total = total.merged(aggregate);
            if self.histograms.is_empty() {
                self.histograms = histograms;
            } else {
                self.histograms.iter_mut().zip(&histograms).for_each(|(sum, more)| add(sum, more));
            }
        }
        Ok(total)
    }

    fn add_histogram(&self, nth: usize, column: usize, cells: &mut [i64]) {
        add(cells, &self.histograms[nth][self.columns[column].clone()]);
    }

    fn lookahead(&self) -> usize {
        MAX_LEAVES_AT_ONCE
    }
}

/// A worker's end: takes the commands of a request, and returns the reply.
pub fn serve(rows: &mut Local, bins: &[Bins], request: &[u8], job: &Job) -> Result<Vec<u8>> {
    let commands: Vec<Command> = postcard::from_bytes(request)?;
    let columns = cell_ranges(bins);
    let (mut total, mut histograms) = Reply::default();
    // One histogram at a time, so that no shard has to keep more.
    for commands in
        commands.split_inclusive(|command| matches!(command, Command::BuildHistogram { .. }))
    {
        total = total.merged(rows.take(commands, job)?);
        if let Some(Command::BuildHistogram { .. }) = commands.last() {
            let mut histogram = vec![0; columns.last().map_or(0, |last| last.end)];
            for (column, cells) in columns.iter().enumerate() {
                rows.add_histogram(0, column, &mut histogram[cells.clone()]);
            }
            histograms.push(histogram);
        }
    }
    Ok(postcard::to_stdvec(&(total, histograms))?)
}

fn cell_ranges(bins: &[Bins]) -> Vec<Range<usize>> {
    let next = |end: &mut usize, bins: &Bins| {
        let start = std::mem::replace(end, *end + 3 * bins.count());
        Some(start..*end)
    };
    bins.iter().scan(0, next).collect()
}

fn add(sums: &mut [i64], more: &[i64]) {
    sums.iter_mut().zip(more).for_each(|(sum, amount)| *sum += amount);
}
