//! Predictors as columns of byte bins, between which the trees split.

use std::ops::Range;

use aligned_vec::{AVec, avec};
use rayon::prelude::*;

use crate::data::bins::{MAX_BYTE_BINS, Thresholds};
use crate::data::{Column, Kind, Table};
use crate::simd::labels::GROUP;
use crate::support::error::Result;
use crate::support::job::Job;

pub const MISSING: u8 = 255;
/// Fewer values than this are not worth another thread.
const TASK_VALUES: usize = 1 << 16;

/// How one column of bins comes from a predictor.
pub struct Coding {
    pub predictor: u32,
    pub scheme: Scheme,
}

pub enum Scheme {
    /// Bin `b` starts at `cuts[b - 1]`.
    Cuts(Vec<f64>),
    /// The bin of each level.
    Levels(Vec<u8>),
}

impl Coding {
    /// `row` has a value for each predictor.
    pub fn bin(&self, row: &[f64]) -> u8 {
        let value = row[self.predictor as usize];
        match &self.scheme {
            _ if value.is_nan() => MISSING,
            Scheme::Cuts(cuts) => cuts.partition_point(|&cut| cut <= value) as u8,
            Scheme::Levels(bins) => bins[value as usize],
        }
    }

    fn fill(&self, table: &Table, rows: Range<usize>, out: &mut [u8]) {
        match (&self.scheme, &table.columns[self.predictor as usize]) {
            (Scheme::Cuts(cuts), Column::Numeric(values)) => {
                Thresholds::new(cuts.iter().copied()).code(values, rows, MISSING, out);
            }
            (Scheme::Levels(bins), Column::Factor { codes, .. }) => {
                for (bin, &code) in out.iter_mut().zip(&codes[rows]) {
                    *bin = if code < 0 { MISSING } else { bins[code as usize] };
                }
            }
            _ => unreachable!("a coding is of its predictor's kind"),
        }
    }

    pub fn fits(&self, kinds: &[Kind]) -> bool {
        match (&self.scheme, kinds.get(self.predictor as usize)) {
            (Scheme::Cuts(cuts), Some(Kind::Numeric)) => {
                let is_rising =
                    cuts.is_sorted_by(|a, b| a < b) && !cuts.iter().any(|cut| cut.is_nan());
                is_rising && cuts.len() < MAX_BYTE_BINS
            }
            (Scheme::Levels(bins), Some(&Kind::Factor { levels })) => bins.len() == levels as usize,
            _ => false,
        }
    }
}

/// Some rows of a table, column by column, each column padded to whole groups.
pub struct BinnedBlock {
    bins: AVec<u8>,
    pub padded_rows: usize,
}

impl BinnedBlock {
    pub fn new(codings: &[Coding], table: &Table, rows: Range<usize>, job: &Job) -> Result<Self> {
        let padded_rows = rows.len().next_multiple_of(GROUP);
        let mut bins = avec![MISSING; padded_rows * codings.len()];
        let columns = bins.par_chunks_mut(padded_rows).zip(codings);
        columns.with_min_len(TASK_VALUES.div_ceil(padded_rows)).try_for_each(
            |(bins, coding)| {
                coding.fill(table, rows.clone(), &mut bins[..rows.len()]);
                job.check()
            },
        )?;
        Ok(BinnedBlock { bins, padded_rows })
    }

    #[inline]
    pub fn column(&self, column: u32) -> &[u8] {
        &self.bins[column as usize * self.padded_rows..][..self.padded_rows]
    }
}
