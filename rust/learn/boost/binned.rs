//! Rows as boosting keeps them: a bin for each predictor, a response and a weight.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::data::Training;
use crate::data::bins::{Bins, Codes};
use crate::support::error::Result;
use crate::support::job::Job;

#[derive(Serialize, Deserialize)]
pub struct BinnedRows {
    pub columns: Vec<Codes>,
    /// The rows' numbers in the whole table.
    pub numbers: Vec<Range<u64>>,
    /// See [`crate::data::Response::target`].
    pub targets: Vec<f64>,
    pub weights: Option<Vec<f64>>,
}

impl BinnedRows {
    /// Bins some runs of rows. `first_row` is the number of `training`'s first in the whole table.
    pub fn new(
        training: &Training,
        bins: &[Bins],
        runs: &[Range<usize>],
        first_row: u64,
        job: &Job,
    ) -> Result<Self> {
        let collect = |value: &dyn Fn(usize) -> f64| {
            let mut values = Vec::with_capacity(runs.iter().map(Range::len).sum());
            runs.iter().for_each(|run| values.extend(run.clone().map(value)));
            values
        };
        let number = |row: usize| first_row + row as u64;
        Ok(BinnedRows {
            columns: Codes::of_table(&training.table, bins, runs, job)?,
            numbers: runs.iter().map(|run| number(run.start)..number(run.end)).collect(),
            targets: collect(&|row| training.response.target(row)),
            weights: training.weights.map(|weights| collect(&|row| weights[row])),
        })
    }

    pub fn rows(&self) -> usize {
        self.targets.len()
    }

    /// Some of the rows, rising, numbered anew from `first_row`.
    pub fn select(&self, rows: &[u32], first_row: u64) -> Self {
        fn pick<T: Copy>(values: &[T], rows: &[u32]) -> Vec<T> {
            rows.iter().map(|&row| values[row as usize]).collect()
        }
        let mut new_rows = vec![None; self.rows()];
        rows.iter().zip(0..).for_each(|(&row, new_row)| new_rows[row as usize] = Some(new_row));
        let select = |column: &Codes| match column {
            Codes::Bytes(codes) => Codes::Bytes(pick(codes, rows)),
            Codes::Wide(codes) => Codes::Wide(pick(codes, rows)),
            Codes::Sparse { common, rows, bins } => {
                let kept = |(&row, &bin): (&u32, &u8)| Some((new_rows[row as usize]?, bin));
                let (rows, bins) = rows.iter().zip(bins).filter_map(kept).unzip::<u32, _, _, _>();
                Codes::Sparse { common: *common, rows, bins }
            }
        };
        BinnedRows {
            columns: self.columns.iter().map(select).collect(),
            numbers: std::iter::once(first_row..first_row + rows.len() as u64).collect(),
            targets: pick(&self.targets, rows),
            weights: self.weights.as_ref().map(|weights| pick(weights, rows)),
        }
    }

    /// These rows, followed by more of the same table.
    pub fn joined(mut self, other: BinnedRows) -> Self {
        let rows = self.rows();
        self.columns
            .iter_mut()
            .zip(other.columns)
            .for_each(|(codes, more)| codes.append(rows, more));
        self.numbers.extend(other.numbers);
        self.targets.extend(other.targets);
        self.weights.iter_mut().zip(other.weights).for_each(|(weights, more)| weights.extend(more));
        self
    }
}
