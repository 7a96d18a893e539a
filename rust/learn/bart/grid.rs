//! The predictors as columns of byte bins, between which the trees may split.

use std::ops::Range;

use ndarray::s;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::aligned::Aligned;
use super::bin_set::BinSet;
use super::kernels::GROUP;
use crate::data::bins::{Bins, MAX_BYTE_BINS, Thresholds};
use crate::data::{Column, Kind, Table};
use crate::error::Result;
use crate::job::Job;
use crate::tree::Test;

pub const MISSING: u8 = 255;
/// A factor with more levels than this takes several columns. In each, this bin holds the levels
/// that belong to the others.
const ELSEWHERE: u8 = 254;
/// Fewer values than this are not worth another thread.
const TASK_VALUES: usize = 1 << 16;

/// How one column of bins comes from a predictor.
#[derive(Serialize, Deserialize)]
pub struct Coding {
    pub predictor: u32,
    pub scheme: Scheme,
}

#[derive(Serialize, Deserialize)]
pub enum Scheme {
    /// Bin `b` starts at `cuts[b - 1]`.
    Cuts(Vec<f64>),
    /// The bin of each level.
    Levels(Vec<u8>),
}

impl Scheme {
    fn all_of(bins: Bins) -> Vec<Scheme> {
        match bins {
            Bins::Numeric(cuts) => {
                let threshold = |cut| match cut {
                    Test::Below { threshold, .. } => threshold,
                    _ => unreachable!("bins are cut by thresholds"),
                };
                vec![Scheme::Cuts(cuts.into_iter().map(threshold).collect())]
            }
            Bins::Factor { kept, levels } => {
                let column = |own: &[u32]| {
                    let mut bins = vec![MISSING; levels as usize];
                    kept.iter().for_each(|&level| bins[level as usize] = ELSEWHERE);
                    own.iter().zip(0..).for_each(|(&level, bin)| bins[level as usize] = bin);
                    Scheme::Levels(bins)
                };
                kept.chunks(ELSEWHERE.into()).map(column).collect()
            }
        }
    }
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
                Thresholds::new(cuts.iter().copied()).code(values.slice(s![rows]), MISSING, out);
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
    bins: Aligned<u8>,
    pub padded_rows: usize,
}

impl BinnedBlock {
    pub fn new(codings: &[Coding], table: &Table, rows: Range<usize>, job: &Job) -> Result<Self> {
        let padded_rows = rows.len().next_multiple_of(GROUP);
        let mut bins = Aligned::filled(MISSING, padded_rows * codings.len());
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

/// The training rows.
pub struct Grid {
    pub codings: Vec<Coding>,
    pub binned: BinnedBlock,
    /// For each column, the bins that hold a row.
    pub occupied: Vec<BinSet>,
}

impl Grid {
    pub fn new(table: &Table, max_bins: usize, job: &Job) -> Result<Self> {
        let mut codings = Vec::new();
        for (bins, predictor) in Bins::of(table, max_bins, job)?.into_iter().zip(0..) {
            codings.extend(
                Scheme::all_of(bins).into_iter().map(|scheme| Coding { predictor, scheme }),
            );
        }
        let binned = BinnedBlock::new(&codings, table, 0..table.rows, job)?;
        let occupied = |column: u32| {
            let bins = &binned.column(column)[..table.rows];
            job.check()
                .map(|()| bins.iter().fold(BinSet::default(), |set, &bin| set.with(bin, true)))
        };
        let occupied =
            (0..codings.len() as u32).into_par_iter().map(occupied).collect::<Result<_>>()?;
        Ok(Grid { codings, binned, occupied })
    }

    pub fn is_factor(&self, column: u32) -> bool {
        matches!(self.codings[column as usize].scheme, Scheme::Levels(_))
    }
}
