//! Rows on a cluster: commands and their answers as bytes. Carrying them is the caller's business.

use super::command::{Aggregate, Command, Rows};
use super::local::Local;
use super::quantise::{PackedGradHess, add_cells};
use crate::support::error::Result;
use crate::support::job::Job;

/// Bounds the size of a reply.
const MAX_LEAVES_AT_ONCE: usize = 32;

/// Panel by panel.
type Histogram = Vec<Vec<PackedGradHess>>;
type Reply = (Aggregate, Vec<Histogram>);

/// The learner's end. `exchange` gives a request to every worker, and returns all their replies.
pub struct Remote<F> {
    exchange: F,
    histograms: Vec<Histogram>,
}

impl<F> Remote<F> {
    pub fn new(exchange: F) -> Self {
        Remote { exchange, histograms: Vec::new() }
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
                let panels = self.histograms.iter_mut().flatten().zip(histograms.iter().flatten());
                panels.for_each(|(sum, more)| add_cells(sum, more));
            }
        }
        Ok(total)
    }

    fn add_histogram(&self, nth: usize, panel: usize, cells: &mut [PackedGradHess]) {
        add_cells(cells, &self.histograms[nth][panel]);
    }

    fn lookahead(&self) -> usize {
        MAX_LEAVES_AT_ONCE
    }

    fn scores(&self) -> Option<Vec<f64>> {
        None
    }
}

/// A worker's end: takes the commands of a request, and returns the reply.
pub fn serve(rows: &mut Local, request: &[u8], job: &Job) -> Result<Vec<u8>> {
    let commands: Vec<Command> = postcard::from_bytes(request)?;
    let (mut total, mut histograms) = Reply::default();
    let builds = |command: &Command| matches!(command, Command::BuildHistogram { .. });
    // One histogram at a time, so that no shard has to keep more.
    for commands in commands.split_inclusive(builds) {
        total = total.merged(rows.take(commands, job)?);
        if commands.last().is_some_and(builds) {
            histograms.push(rows.histogram());
        }
    }
    Ok(postcard::to_stdvec(&(total, histograms))?)
}
