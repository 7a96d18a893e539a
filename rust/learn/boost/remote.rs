//! Rows on a cluster: commands and their answers as bytes. Carrying them is the caller's business.

use bytemuck::{cast_slice, pod_read_unaligned};

use super::command::{Aggregate, Command, Rows};
use super::local::Local;
use super::quantise::{PackedGradHess, add_cells};
use crate::support::error::Result;
use crate::support::job::Job;

/// Bounds the size of a reply.
const MAX_LEAVES_AT_ONCE: usize = 32;
const CELL_BYTES: usize = size_of::<PackedGradHess>();

/// A histogram's cells, panel by panel.
type Histogram = Vec<Vec<PackedGradHess>>;
/// The start of a reply: the aggregate, and the cells in each panel of each histogram. The cells
/// follow as they lie in memory, since to pack them takes longer than to send them.
type Head = (Aggregate, Vec<Vec<usize>>);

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
            let ((aggregate, lengths), mut rest): (Head, _) = postcard::take_from_bytes(&reply)?;
            total = total.merged(aggregate);
            self.histograms.resize_with(lengths.len(), Vec::new);
            for (sums, lengths) in self.histograms.iter_mut().zip(lengths) {
                sums.resize_with(lengths.len(), Vec::new);
                for (sums, length) in sums.iter_mut().zip(lengths) {
                    let bytes = rest.split_off(..length * CELL_BYTES);
                    let bytes = bytes.ok_or(postcard::Error::DeserializeUnexpectedEnd)?;
                    let cells: Vec<_> =
                        bytes.chunks_exact(CELL_BYTES).map(pod_read_unaligned).collect();
                    if sums.is_empty() { *sums = cells } else { add_cells(sums, &cells) }
                }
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
}

/// A worker's end: takes the commands of a request, and returns the reply.
pub fn serve(rows: &mut Local, request: &[u8], job: &Job) -> Result<Vec<u8>> {
    let commands: Vec<Command> = postcard::from_bytes(request)?;
    let (mut total, mut histograms) = (Aggregate::default(), Vec::new());
    let builds = |command: &Command| matches!(command, Command::BuildHistogram { .. });
    // One histogram at a time, so that no shard has to keep more.
    for commands in commands.split_inclusive(builds) {
        total = total.merged(rows.take(commands, job)?);
        if commands.last().is_some_and(builds) {
            histograms.push(rows.histogram());
        }
    }
    let lengths = histograms.iter().map(|panels| panels.iter().map(Vec::len).collect()).collect();
    let head = postcard::to_stdvec::<Head>(&(total, lengths))?;
    let panels = histograms.iter().flatten().map(|cells| cast_slice(cells));
    Ok(std::iter::once(&head[..]).chain(panels).collect::<Vec<_>>().concat())
}
