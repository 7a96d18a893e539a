//! The predictors as columns of byte bins, between which the trees may split.

use rayon::prelude::*;

use crate::data::Training;
use crate::data::bins::{self, Bins};
use crate::model::bart::{BinnedBlock, Coding, MISSING, Scheme};
use crate::simd::BinSet;
use crate::support::error::Result;
use crate::support::job::Job;

/// A factor with more levels than this takes several columns. In each, this bin holds the levels
/// that belong to the others.
const ELSEWHERE: u8 = 254;

fn schemes_of(bins: Bins) -> Vec<Scheme> {
    match bins.scheme {
        bins::Scheme::Cuts(cuts) => {
            vec![Scheme::Cuts(cuts.iter().map(|cut| cut.value).collect())]
        }
        bins::Scheme::Levels { kept, levels } => {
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

/// The training rows.
pub struct Grid {
    pub codings: Vec<Coding>,
    pub binned: BinnedBlock,
    /// For each column, the bins that hold a row. That of missing values is left out if it has too
    /// few rows to learn from: they are still fitted, but no rule is made for them or kept.
    pub occupied: Vec<BinSet>,
    /// For each column, one over the number of columns that its predictor takes.
    pub column_weights: Vec<f64>,
}

impl Grid {
    pub fn new(training: &Training, max_bins: usize, job: &Job) -> Result<Self> {
        let table = &training.table;
        let (mut codings, mut column_weights, mut learns_missing) =
            (Vec::new(), Vec::new(), Vec::new());
        for (bins, predictor) in Bins::of(training, Some(max_bins), job)?.into_iter().zip(0..) {
            learns_missing.push(bins.learns_missing);
            let schemes = schemes_of(bins);
            column_weights.extend(schemes.iter().map(|_| 1.0 / schemes.len() as f64));
            codings.extend(schemes.into_iter().map(|scheme| Coding { predictor, scheme }));
        }
        let binned = BinnedBlock::new(&codings, table, 0..table.rows, job)?;
        let occupied = |(column, coding): (usize, &Coding)| {
            job.check()?;
            let bins = &binned.column(column as u32)[..table.rows];
            let set = bins.iter().fold(BinSet::default(), |set, &bin| set.with(bin, true));
            let is_learnt = learns_missing[coding.predictor as usize];
            Ok(set.with(MISSING, is_learnt && set.contains(MISSING)))
        };
        let occupied = codings.par_iter().enumerate().map(occupied).collect::<Result<_>>()?;
        Ok(Grid { codings, binned, occupied, column_weights })
    }

    pub fn is_factor(&self, column: u32) -> bool {
        matches!(self.codings[column as usize].scheme, Scheme::Levels(_))
    }
}
