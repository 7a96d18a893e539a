//! All that the learner asks of its rows, wherever they are. Nothing here grows with their number.

use serde::{Deserialize, Serialize};

use super::loss::LossSpec;
use super::quantile::{Bracket, ResidualBucket};
use super::quantise::Units;
use crate::data::ResponseKind;
use crate::error::Result;
use crate::job::Job;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    /// Tallies the number of rows, the extent of the response and the largest weight.
    Survey,
    /// Tallies the weight of each class; for a numeric response, the weight and weight × response.
    Totals { response: ResponseKind, weight_unit: f64, target_unit: f64 },
    /// Sets every row's scores, and tallies their extent.
    InitScores { loss: LossSpec, base: Vec<f64> },
    /// Finds each row's gradient and hessian for one output. Tallies the loss, if it is the first
    /// output, and the squared gradients.
    Gradients { output: usize, units: Units },
    /// Puts every row in node 0. Those outside the sample follow the splits but are not summed.
    InitRoot { sample: Option<RowSample> },
    /// Divides a node's rows between `first_child` and the next node, by their bins in a column.
    Split { node: usize, first_child: usize, column: usize, goes_right: Vec<bool> },
    /// Makes a node's histogram.
    BuildHistogram { node: usize },
    /// Tallies buckets of residuals for each bracket. Unless `is_first`, they narrow the last ones.
    CountResiduals { brackets: Vec<Bracket>, is_first: bool, weight_unit: f64 },
    /// Adds each leaf's value to its rows' scores. Tallies each leaf's rows and weight, and the
    /// extent of that output's scores.
    UpdateScores { output: usize, leaves: Vec<(usize, f64)>, weight_unit: f64 },
}

/// A random share of the rows, decided by each row's number alone.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct RowSample {
    pub key: u64,
    pub share: f64,
}

/// The answer to some commands, of which at most one tallies anything.
#[derive(Debug, Serialize, Deserialize)]
pub struct Aggregate {
    pub amounts: Vec<i128>,
    pub extent: (f64, f64),
    pub heaviest: f64,
    pub buckets: Vec<ResidualBucket>,
}

impl Default for Aggregate {
    fn default() -> Self {
        let extent = (f64::INFINITY, f64::NEG_INFINITY);
        Aggregate { amounts: Vec::new(), extent, heaviest: 0.0, buckets: Vec::new() }
    }
}

impl Aggregate {
    /// The aggregate of two sets of rows. The order makes no difference.
    pub fn merged(mut self, other: Aggregate) -> Aggregate {
        self.amounts.resize(self.amounts.len().max(other.amounts.len()), 0);
        self.amounts.iter_mut().zip(other.amounts).for_each(|(sum, amount)| *sum += amount);
        self.buckets.resize(self.buckets.len().max(other.buckets.len()), ResidualBucket::EMPTY);
        self.buckets.iter_mut().zip(other.buckets).for_each(|(sum, bucket)| sum.merge(bucket));
        self.extent = (self.extent.0.min(other.extent.0), self.extent.1.max(other.extent.1));
        self.heaviest = self.heaviest.max(other.heaviest);
        self
    }
}

/// BinnedRows rows, in this process or on a cluster.
pub trait Rows: Send + Sync {
    /// Takes the commands in order. On a cluster, this is one round trip.
    fn take(&mut self, commands: &[Command], job: &Job) -> Result<Aggregate>;

    /// Adds one column of the histogram made by the `nth` [`Command::BuildHistogram`] of the last commands.
    /// `cells` holds every bin's gradient, then every bin's hessian, then every bin's rows.
    fn add_histogram(&self, nth: usize, column: usize, cells: &mut [i64]);

    /// How many leaves are worth splitting at once, though some splits may prove needless.
    fn lookahead(&self) -> usize;
}
