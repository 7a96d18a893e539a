//! Columns reduced to bins.
//!
//! Each part of a table gives a [`ColumnSketch`] of each column. The merged sketches decide the
//! [`Bins`], and every part is then coded by those same bins.

mod codes;
mod groups;
mod sketch;
mod thresholds;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use codes::Codes;
pub use sketch::ColumnSketch;
pub use thresholds::Thresholds;

use super::{Kind, Threshold, Training};
use crate::support::error::Result;
use crate::support::job::Job;

/// With the bin for missing values, a byte's worth.
pub const MAX_BYTE_BINS: usize = 255;

/// How one column's values map to bins. One more bin, the last, holds missing values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bins {
    pub scheme: Scheme,
    /// Whether the last bin has any rows.
    pub has_missing: bool,
    /// Whether the last bin has enough rows to learn from; see [`super::can_learn_missing`].
    pub learns_missing: bool,
    pub common: Option<CommonBin>,
}

/// A bin that holds so many of the rows that the others are best listed. It affects only speed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommonBin {
    pub bin: u8,
    /// The fraction of the rows that are in other bins.
    pub others: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Scheme {
    /// The rising cuts between neighbouring bins.
    Cuts(Vec<Threshold>),
    /// The level in each bin, rising. The other levels count as missing.
    Levels { kept: Vec<u32>, levels: u32 },
}

impl Bins {
    /// The bins of every column of a whole table.
    pub fn of(training: &Training, max_bins: usize, job: &Job) -> Result<Vec<Bins>> {
        let sketcher = ColumnSketch::maker(training);
        let bins = |column| job.check().map(|()| sketcher(column).bins(max_bins));
        training.table.columns.par_iter().map(bins).collect()
    }

    /// The number of bins, counting the one for missing values.
    pub fn count(&self) -> usize {
        match &self.scheme {
            Scheme::Cuts(cuts) => cuts.len() + 2,
            Scheme::Levels { kept, .. } => kept.len() + 1,
        }
    }

    pub fn kind(&self) -> Kind {
        match self.scheme {
            Scheme::Cuts(_) => Kind::Numeric,
            Scheme::Levels { levels, .. } => Kind::Factor { levels },
        }
    }
}
