//! The fitted models. They know nothing of how they were learned.
//!
//! A model compiles itself at its first prediction, into a `OnceBox`. Threads race to fill that and
//! never wait for it, so a process that is forked meanwhile cannot inherit a held lock.

pub mod bart;
mod blend;
pub mod boosting;
pub mod forest;
mod link;
mod single;

use crate::data::{Signature, SparseRows, Table};
use crate::predict::tile::LANES;
use crate::support::error::Result;
use crate::support::job::Job;
use crate::tree::TreeSum;
pub use link::Link;
pub use single::SingleTree;

/// What to write for each row.
#[derive(Clone, Copy, PartialEq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Output {
    /// A number, or the index of a class.
    Answer,
    /// The probability of each class.
    Proba,
    /// The sums before the link, which only a booster is asked for.
    Scores,
}

/// A fitted model of any family.
pub trait Model: TreeSum {
    fn signature(&self) -> &Signature;

    /// What turns the sum of its trees into its answers.
    fn link(&self) -> Link;

    /// The cells that a row has in an output.
    fn width(&self, output: Output) -> usize {
        match output {
            Output::Answer => 1,
            Output::Proba => self.signature().response.width(),
            Output::Scores => self.base().len(),
        }
    }

    /// Fills `out`, which starts as zeros, with each row's cells.
    fn predict(&self, table: &Table, output: Output, out: &mut [f64], job: &Job) -> Result<()>;

    /// As [`predict`](Self::predict), for one row of numbers and level codes.
    fn predict_one(&self, row: &[f64], output: Output, out: &mut [f64]);

    /// The only columns on which its answers depend, if it keeps a list of them.
    fn columns_read(&self) -> Option<&[usize]> {
        None
    }

    /// The model, if its trees are so deep that a sparse matrix is best read row by row.
    fn as_deep(&self) -> Option<&dyn DeepModel> {
        None
    }

    /// The model, if its first trees are a model too.
    fn as_staged(&self) -> Option<&dyn StagedModel> {
        None
    }

    /// Builds now what the first prediction would build.
    fn compile(&self) {
        self.columns_read();
        self.terms();
    }

    /// The quickest way to answer so many rows.
    fn execution_mode(&self, rows: usize) -> ExecutionMode {
        const MAX_SINGLE_ROWS: usize = 4;
        // A walk is one row's way down one tree; these take up to a millisecond.
        const MAX_BRIEF_WALKS: usize = 4096;
        match rows {
            _ if rows.saturating_mul(self.terms()) > MAX_BRIEF_WALKS => ExecutionMode::Pool,
            ..=MAX_SINGLE_ROWS => ExecutionMode::RowByRow,
            _ if rows <= LANES => ExecutionMode::Brief,
            _ => ExecutionMode::Pool,
        }
    }
}

pub trait DeepModel: Sync {
    /// As [`Model::predict`].
    fn predict_sparse(
        &self,
        matrix: &dyn SparseRows,
        output: Output,
        out: &mut [f64],
        job: &Job,
    ) -> Result<()>;
}

/// A *stage* is one of a forest's trees, or one of a booster's rounds.
pub trait StagedModel: Sync {
    /// The stages, and the running sums that a row keeps between them.
    fn stage_shape(&self) -> (usize, usize);

    /// Adds a stage to `sums`, and fills `out` as the model of the stages up to it would.
    fn add_stage(
        &self,
        table: &Table,
        stage: usize,
        sums: &mut [f64],
        output: Output,
        out: &mut [f64],
        job: &Job,
    ) -> Result<()>;
}

#[derive(Clone, Copy, PartialEq)]
pub enum ExecutionMode {
    /// One row at a time, on the calling thread.
    RowByRow,
    /// As a table, on the calling thread.
    Brief,
    /// As a table, on a pool's threads.
    Pool,
}

/// The class that a vote elects: the first of those with the highest score.
pub fn first_largest(scores: &[f64]) -> usize {
    let mut best = 0;
    for (class, &score) in scores.iter().enumerate() {
        if score > scores[best] {
            best = class;
        }
    }
    best
}
