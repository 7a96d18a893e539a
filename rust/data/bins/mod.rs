//! Columns reduced to bins.
//!
//! Each part of a table gives a [`ColumnSketch`] of each column. The merged sketches decide the
//! [`Bins`], and every part is then coded by those same bins.

mod codes;
mod groups;
mod sketch;
mod thresholds;

use std::ops::Range;
use std::slice::from_ref;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use codes::Codes;
pub use sketch::ColumnSketch;
pub use thresholds::Thresholds;

use super::gatherer::GATHERED_COLUMNS;
use super::{Column, Gatherer, Kind, Table, Threshold, Training};
use crate::support::error::Result;
use crate::support::job::Job;

/// With the bin for missing values, a byte's worth.
pub const MAX_BYTE_BINS: usize = 255;

/// The bins that all columns together may have, among those with a bin for each of more values than
/// a byte can number. Each node searches them all, so this bounds what they cost.
const MAX_FINE_BINS: usize = 1 << 14;

/// What `work(index, column, runs)` makes of each column, on all threads; see [`Gatherer::for_each`].
fn map_columns<T: Send>(
    table: &Table,
    runs: &[Range<usize>],
    job: &Job,
    work: impl Fn(usize, &Column, &[Range<usize>]) -> T + Sync,
) -> Result<Vec<T>> {
    // Few columns are better spread evenly than gathered.
    let is_wide = table.columns.len() >= 4 * GATHERED_COLUMNS * rayon::current_num_threads();
    let size = if is_wide { GATHERED_COLUMNS } else { 1 };
    let map_chunk = |gatherer: &mut Gatherer, (chunk, columns): (usize, &[Column])| {
        let mut results = Vec::with_capacity(size);
        gatherer.for_each(
            columns.len(),
            |nth| &columns[nth],
            runs,
            |nth, column, runs| {
                results.push(job.check().map(|()| work(chunk * size + nth, column, runs)))
            },
        );
        results
    };
    let chunks = table.columns.par_chunks(size).enumerate();
    chunks.map_init(Gatherer::default, map_chunk).flatten_iter().collect()
}

/// The bins that one column may get.
pub struct BinOptions {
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
        let offer = |_, column: &Column, _: &[_]| sketcher(column).offer(max_bins);
        map_columns(&training.table, from_ref(&all), job, offer).map(Bins::choose)
    }

    /// Gives fine bins to the columns that need the fewest, as far as [`MAX_FINE_BINS`] goes.
    /// Columns that need equally many are treated alike, so their order plays no part.
    pub fn choose(offers: Vec<BinOptions>) -> Vec<Bins> {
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
