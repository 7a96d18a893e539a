//! Columns reduced to bins.
//!
//! Each part of a table gives a [`ColumnSketch`] of each column. The merged sketches decide the
//! [`Bins`], and every part is then coded by those same bins.

mod codes;
mod gather;
mod groups;
mod sketch;
mod thresholds;

use std::slice::from_ref;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use codes::Codes;
pub use gather::{GATHERED_COLUMNS, Gatherer};
pub use sketch::ColumnSketch;
pub use thresholds::Thresholds;

use super::{Column, Kind, Threshold, Training};
use crate::support::error::Result;
use crate::support::job::Job;

/// With the bin for missing values, a byte's worth.
pub const MAX_BYTE_BINS: usize = 255;

/// The bins that all columns together may have, among those with a bin for each of more values than
/// a byte can number. Each node searches them all, so this bounds what they cost.
const MAX_FINE_BINS: usize = 1 << 14;

/// How many of a table's columns a thread takes at a time. Few columns are better spread evenly.
fn chunk_size(columns: usize) -> usize {
    if columns >= 4 * GATHERED_COLUMNS * rayon::current_num_threads() {
        GATHERED_COLUMNS
    } else {
        1
    }
}

/// The bins that one column may get.
pub struct Offer {
    coarse: Bins,
    /// A bin for each value, if there are too many for a byte and they repeat.
    fine: Option<Bins>,
}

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
    /// The bins of every column of a whole table; see [`ColumnSketch::offer`].
    pub fn of(training: &Training, max_bins: Option<usize>, job: &Job) -> Result<Vec<Bins>> {
        let sketcher = ColumnSketch::maker(training);
        let all = 0..training.table.rows;
        let offers = |gatherer: &mut Gatherer, columns: &[Column]| {
            let copies = gatherer.gather(columns.iter().copied(), from_ref(&all));
            let offer = |column| job.check().map(|()| sketcher(column).offer(max_bins));
            copies
                .as_ref()
                .map_or(columns, |copies| copies)
                .iter()
                .map(offer)
                .collect::<Result<Vec<_>>>()
        };
        let chunks = training.table.columns.par_chunks(chunk_size(training.table.columns.len()));
        let offers: Vec<_> = chunks.map_init(Gatherer::default, offers).collect::<Result<_>>()?;
        Ok(Bins::choose(offers.into_iter().flatten().collect()))
    }

    /// Gives fine bins to the columns that need the fewest, as far as [`MAX_FINE_BINS`] goes.
    /// Columns that need equally many are treated alike, so their order plays no part.
    pub fn choose(offers: Vec<Offer>) -> Vec<Bins> {
        let fine = offers.iter().filter_map(|offer| offer.fine.as_ref());
        let mut counts: Vec<usize> = fine.map(Bins::count).collect();
        counts.sort_unstable();
        let mut total = 0;
        let too_many = counts.into_iter().find(|count| {
            total += count;
            total > MAX_FINE_BINS
        });
        let fits = |fine: &Bins| too_many.is_none_or(|count| fine.count() < count);
        offers.into_iter().map(|offer| offer.fine.filter(fits).unwrap_or(offer.coarse)).collect()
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
