//! All that the learner asks of its rows, wherever they are.
//!
//! Only the commands that serve [`super::Hooks`] have a size that grows with the rows.

use serde::{Deserialize, Serialize};

use super::loss::{Extent, LossSpec};
use super::quantile::{Bracket, ResidualBucket};
use super::quantise::{GradStats, PackedGradHess, Units};
use crate::data::ResponseKind;
use crate::support::error::{Error, Result};
use crate::support::job::Job;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    /// Reports the number of rows, the extent of the response, and the largest weight.
    Survey,
    /// Reports the weight of each class; for a numeric response, the weight and weight × response.
    Totals { response: ResponseKind, weight_unit: f64, target_unit: f64 },
    /// Sets every row's scores, and reports their extent.
    InitScores { loss: LossSpec, base: Vec<f64> },
    /// Adds to each row's scores, and reports their extent.
    AddScores { by_row: Vec<f64> },
    /// Hands each row a gradient and a hessian, for a loss that does not work them out itself.
    SetTerms { by_row: Vec<[f64; 2]> },
    /// Finds each row's gradient and hessian. Reports the loss, if it is the first output, and the
    /// gradients' squares and fourth powers.
    Gradients(GradientRequest),
    /// Finds the gradients of each output in turn, and reports its `stats` in each of the leaves.
    /// It follows [`Command::Gradients`] in the same round.
    SumOutputs { leaves: Vec<usize> },
    /// Puts every row in node 0. Those outside the sample follow the splits but are not summed.
    InitRoot { sample: Option<RowSample> },
    /// Divides a node's rows between `first_child` and the next node, by their bins in a column.
    Split { node: usize, first_child: usize, column: usize, goes_right: Vec<bool> },
    /// Reports a node's sums, as the only `stats`.
    SumNode { node: usize },
    /// Reports the largest gradient and hessian in a node.
    MeasureNode { node: usize },
    /// Quantises anew the gradients of a node that has been measured.
    Requantise { node: usize, units: Units },
    /// Makes a node's histogram.
    BuildHistogram { node: usize },
    /// Reports buckets of residuals for each bracket. Unless `is_first`, they narrow the last ones.
    CountResiduals { brackets: Vec<Bracket>, is_first: bool, weight_unit: f64 },
    /// Adds to the scores of the leaves' rows. `values` has one for each leaf, for each output from
    /// `first_output` on. Reports each leaf's rows and weight, and the extent of those scores.
    UpdateScores { first_output: usize, leaves: Vec<usize>, values: Vec<f64>, weight_unit: f64 },
}

/// Which gradients to find.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct GradientRequest {
    pub output: usize,
    pub units: Units,
    /// A quantile's gradient then says whether the error is above this number, instead of zero.
    pub centre: Option<f64>,
    /// A seed that draws half the classes. The gradients are then of those against the rest.
    pub contrast: Option<u64>,
}

/// A random fraction of the rows, decided by each row's number alone.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct RowSample {
    pub key: u64,
    pub fraction: f64,
}

/// The answer to some commands, of which at most one reports in any one field.
#[derive(Debug, Serialize, Deserialize)]
pub struct Aggregate {
    pub amounts: Vec<i128>,
    pub stats: Vec<GradStats>,
    pub extent: Extent,
    pub maxima: Maxima,
    pub buckets: Vec<ResidualBucket>,
}

/// The largest sizes among some rows.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Maxima {
    pub weight: f64,
    pub gradient: f64,
    pub hessian: f64,
}

impl Default for Aggregate {
    fn default() -> Self {
        let (amounts, stats, maxima, buckets) = Default::default();
        Aggregate { amounts, stats, extent: (f64::INFINITY, f64::NEG_INFINITY), maxima, buckets }
    }
}

impl Aggregate {
    /// The aggregate of two sets of rows. The order makes no difference.
    pub fn merged(mut self, other: Aggregate) -> Aggregate {
        self.amounts.resize(self.amounts.len().max(other.amounts.len()), 0);
        self.amounts.iter_mut().zip(other.amounts).for_each(|(sum, amount)| *sum += amount);
        self.buckets.resize(self.buckets.len().max(other.buckets.len()), ResidualBucket::EMPTY);
        self.buckets.iter_mut().zip(other.buckets).for_each(|(sum, bucket)| sum.merge(bucket));
        self.stats.resize(self.stats.len().max(other.stats.len()), GradStats::default());
        self.stats.iter_mut().zip(other.stats).for_each(|(sum, stats)| *sum = *sum + stats);
        self.extent = (self.extent.0.min(other.extent.0), self.extent.1.max(other.extent.1));
        self.maxima = Maxima {
            weight: self.maxima.weight.max(other.maxima.weight),
            gradient: self.maxima.gradient.max(other.maxima.gradient),
            hessian: self.maxima.hessian.max(other.maxima.hessian),
        };
        self
    }
}

/// Binned rows, in this process or on a cluster.
pub trait Rows: Send + Sync {
    /// Takes the commands in order. On a cluster, this is one round trip.
    fn take(&mut self, commands: &[Command], job: &Job) -> Result<Aggregate>;

    /// Adds one panel of the histogram made by the `nth` [`Command::BuildHistogram`] of the last
    /// commands to `cells`, in the format of the last units. Sparse columns lack their common bins.
    fn add_histogram(&self, nth: usize, panel: usize, cells: &mut [PackedGradHess]);

    /// How many leaves are worth splitting at once, though some splits may prove needless.
    fn lookahead(&self) -> usize;

    /// Each row's scores side by side, in the table's order.
    fn scores(&self) -> Result<Vec<f64>> {
        Err(not_at_hand())
    }

    /// Each row's response and weight, in the table's order.
    fn responses(&self) -> Result<Vec<(f64, f64)>> {
        Err(not_at_hand())
    }
}

fn not_at_hand() -> Error {
    Error::Invalid("this needs the rows in one process".into())
}
