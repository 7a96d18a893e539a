//! Rows on a cluster: commands and their answers as bytes. Carrying them is the caller's business.

use std::ops::{Deref, Range};

use bytemuck::{cast_slice, pod_collect_to_vec};

use super::command::{Aggregate, Command, Rows};
use super::local::Local;
use super::quantise::{CellFormat, PackedGradHess, add_cells};
use crate::support::error::Result;
use crate::support::job::Job;

/// Bounds the size of a reply.
const MAX_LEAVES_AT_ONCE: usize = 32;

/// By histogram and panel, its bytes among a reply's cells.
type Spans = Vec<Vec<Range<usize>>>;
/// The start of a reply. The cells follow as they lie in memory, since to pack them takes longer
/// than to send them.
type Head = (Aggregate, Spans);

/// The learner's end. `exchange` gives a request to every worker, and returns all their replies.
pub struct Remote<F, B> {
    exchange: F,
    /// The last ones, each with where its cells start.
    replies: Vec<(B, usize, Spans)>,
}

impl<F, B> Remote<F, B> {
    pub fn new(exchange: F) -> Self {
        Remote { exchange, replies: Vec::new() }
    }
}

impl<F, B> Rows for Remote<F, B>
where
    F: FnMut(&[u8]) -> Result<Vec<B>> + Send + Sync,
    B: Deref<Target = [u8]> + Send + Sync,
{
    fn take(&mut self, commands: &[Command], job: &Job) -> Result<Aggregate> {
        job.check()?;
        self.replies.clear();
        let mut total = Aggregate::default();
        for reply in (self.exchange)(&postcard::to_stdvec(commands)?)? {
            let ((aggregate, panels), cells): (Head, _) = postcard::take_from_bytes(&reply)?;
            let start = reply.len() - cells.len();
            total = total.merged(aggregate);
            self.replies.push((reply, start, panels));
        }
        Ok(total)
    }

    fn add_histogram(&self, nth: usize, panel: usize, cells: &mut [PackedGradHess]) {
        for (reply, start, panels) in &self.replies {
            let own = pod_collect_to_vec(&reply[*start..][panels[nth][panel].clone()]);
            // A worker with few rows in the node sends one plane, whatever the table's format.
            if own.len() < cells.len() {
                CellFormat::WIDE.add(cells, &own)
            } else {
                add_cells(cells, &own)
            }
        }
    }

    fn lookahead(&self) -> usize {
        MAX_LEAVES_AT_ONCE
    }
}

/// A worker's end: takes the commands of a request, and returns the reply.
pub fn serve(rows: &mut Local, request: &[u8], job: &Job) -> Result<Vec<u8>> {
    let commands: Vec<Command> = postcard::from_bytes(request)?;
    let (mut total, mut histograms) = (Aggregate::default(), Vec::new());
    // One histogram at a time, so that no shard has to keep more.
    let builds = |command: &Command| matches!(command, Command::BuildHistogram { .. });
    for commands in commands.split_inclusive(builds) {
        total = total.merged(rows.take(commands, job)?);
        if let Some(&Command::BuildHistogram { node }) = commands.last() {
            histograms.push(rows.histogram(node));
        }
    }
    let mut end = 0;
    let mut span = |cells: &Vec<_>| {
        end += size_of_val(&cells[..]);
        end - size_of_val(&cells[..])..end
    };
    let spans = histograms.iter().map(|panels| panels.iter().map(&mut span).collect()).collect();
    let head = postcard::to_stdvec::<Head>(&(total, spans))?;
    let panels = histograms.iter().flatten().map(|cells| cast_slice(cells));
    Ok(std::iter::once(&head[..]).chain(panels).collect::<Vec<_>>().concat())
}
