//! Columns reduced to byte bins.
//!
//! Each part of a table gives a [`ColumnSketch`] of each column. The merged sketches decide the
//! [`Bins`], and every part is then coded by those same bins.

mod codes;
mod sketch;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use codes::{Codes, Thresholds};
pub use sketch::ColumnSketch;

use super::{Kind, Table, Threshold};
use crate::error::Result;
use crate::job::Job;

/// With the bin for missing values, a byte's worth.
pub const MAX_BYTE_BINS: usize = 255;

/// How one column's values map to bins. One more bin, the last, holds missing values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Bins {
    /// The rising cuts between neighbouring bins.
    Numeric(Vec<Threshold>),
    /// The level in each bin, rising. The other levels count as missing.
    Factor { kept: Vec<u32>, levels: u32 },
}

impl Bins {
    /// The bins of every column of a whole table.
    pub fn of(table: &Table, max_bins: usize, job: &Job) -> Result<Vec<Bins>> {
        let bins = |column| job.check().map(|()| ColumnSketch::of(column).bins(max_bins));
        table.columns.par_iter().map(bins).collect()
    }

    /// The number of bins, counting the one for missing values.
    pub fn count(&self) -> usize {
        match self {
            Bins::Numeric(cuts) => cuts.len() + 2,
            Bins::Factor { kept, .. } => kept.len() + 1,
        }
    }

    pub fn kind(&self) -> Kind {
        match *self {
            Bins::Numeric(_) => Kind::Numeric,
            Bins::Factor { levels, .. } => Kind::Factor { levels },
        }
    }
}
