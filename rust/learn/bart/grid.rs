//! The predictors as byte bins, between which the trees may split.

use std::ops::Range;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::aligned::Aligned;
use super::bin_set::BinSet;
use super::kernels::GROUP;
use crate::data::{Column, Kind, Table};
use crate::error::Result;
use crate::job::Job;
use crate::tree::midpoint;

pub const MISSING: u8 = 255;

#[derive(Serialize, Deserialize)]
pub enum Coding {
    /// Bin `b` starts at `cuts[b - 1]`.
    Cuts(Vec<f64>),
    /// The bin of each level.
    Levels(Vec<u8>),
}

impl Coding {
    fn new(column: &Column, max_bins: usize) -> Self {
        match *column {
            Column::Numeric(values) => {
                let mut sorted: Vec<f64> = values.iter().copied().filter(|v| !v.is_nan()).collect();
                sorted.sort_unstable_by(f64::total_cmp);
                let all: Vec<usize> =
                    (1..sorted.len()).filter(|&i| sorted[i - 1] < sorted[i]).collect();
                let n = all.len().min(max_bins - 1);
                let at = |k: usize| all[(2 * k + 1) * all.len() / (2 * n)];
                Coding::Cuts((0..n).map(|k| midpoint(sorted[at(k) - 1], sorted[at(k)])).collect())
            }
            Column::Factor { levels, .. } => {
                Coding::Levels((0..levels).map(|l| l.min(254) as u8).collect())
            }
        }
    }

    #[inline]
    pub fn bin(&self, value: f64) -> u8 {
        match self {
            _ if value.is_nan() => MISSING,
            Coding::Cuts(cuts) => cuts.partition_point(|&cut| cut <= value) as u8,
            Coding::Levels(bins) => bins[value as usize],
        }
    }

    pub fn fits(&self, kind: Kind) -> bool {
        match (self, kind) {
            (Coding::Cuts(cuts), Kind::Numeric) => {
                cuts.len() < 255
                    && cuts.is_sorted_by(|a, b| a < b)
                    && !cuts.iter().any(|c| c.is_nan())
            }
            (Coding::Levels(bins), Kind::Factor { levels }) => bins.len() == levels as usize,
            _ => false,
        }
    }
}

/// Some rows of a table, column by column, each column padded to whole groups.
pub struct Binned {
    bins: Aligned<u8>,
    pub padded_rows: usize,
}

impl Binned {
    pub fn new(codings: &[Coding], table: &Table, rows: Range<usize>) -> Self {
        let padded_rows = rows.len().next_multiple_of(GROUP);
        let mut bins = Aligned::filled(MISSING, padded_rows * codings.len());
        for ((bins, coding), column) in
            bins.chunks_mut(padded_rows).zip(codings).zip(&table.columns)
        {
            for (bin, row) in bins.iter_mut().zip(rows.clone()) {
                *bin = coding.bin(column.value(row));
            }
        }
        Binned { bins, padded_rows }
    }

    #[inline]
    pub fn column(&self, column: u32) -> &[u8] {
        &self.bins[column as usize * self.padded_rows..][..self.padded_rows]
    }
}

/// The training rows.
pub struct Grid {
    codings: Vec<Coding>,
    pub binned: Binned,
    /// For each column, the bins that hold a row.
    pub occupied: Vec<BinSet>,
}

impl Grid {
    pub fn new(table: &Table, max_bins: usize, job: &Job) -> Result<Self> {
        let coding = |column| job.check().map(|()| Coding::new(column, max_bins));
        let codings: Vec<_> = table.columns.par_iter().map(coding).collect::<Result<_>>()?;
        let binned = Binned::new(&codings, table, 0..table.rows);
        let occupied = |column: usize| {
            let bins = &binned.column(column as u32)[..table.rows];
            bins.iter().fold(BinSet::default(), |set, &bin| set.with(bin, true))
        };
        let occupied = (0..codings.len()).map(occupied).collect();
        Ok(Grid { codings, binned, occupied })
    }

    pub fn is_factor(&self, column: u32) -> bool {
        matches!(self.codings[column as usize], Coding::Levels(_))
    }

    pub fn into_codings(self) -> Vec<Coding> {
        self.codings
    }
}
