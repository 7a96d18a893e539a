//! A drawn table for the tests, with every kind of column, and gradients for its rows.

use std::slice::from_ref;

use rand::RngExt;

use super::quantise::{CellFormat, GradStats, PackedGradHess, TermBounds, Units};
use crate::data::bins::{Bins, Codes, Scheme};
use crate::data::{Column, Response, Table, Training};
use crate::support::job::Job;
use crate::support::random::stream;

pub struct Sample {
    columns: Vec<Vec<f64>>,
    pub bins: Vec<Bins>,
    pub units: Units,
    pub pairs: Vec<PackedGradHess>,
}

impl Sample {
    /// For an odd `seed`, the hessians and the gradients span many orders of magnitude.
    pub fn new(seed: u64, rows: usize, width: usize) -> Self {
        let mut random = stream(seed, 0);
        let mut value = |kind: u64| {
            let (x, chance): (f64, f64) = random.random();
            match kind % 10 {
                0 => x,
                1 => (x * 5.0).floor(),
                2 => f64::from(x < 0.02),
                3 if chance < 0.3 => f64::NAN,
                4 if chance < 0.002 => f64::NAN,
                3 | 4 => (x * 40.0).floor(),
                5 if chance < 0.05 => f64::NAN,
                5 => (x * 300.0).floor(),
                6 => (x - 0.9).max(0.0),
                7 => (x - 0.5) * f64::from(chance < 0.1),
                8 => f64::from(x < 0.8),
                _ => 7.0,
            }
        };
        let columns: Vec<Vec<f64>> = (seed..seed + width as u64)
            .map(|kind| (0..rows).map(|_| value(kind)).collect())
            .collect();
        let table = Table {
            columns: columns.iter().map(|x| Column::Numeric(x[..].into())).collect(),
            rows,
        };
        let training = Training { table, response: Response::Numeric(&columns[0]), weights: None };
        let bins = Bins::of(&training, None, &Job::default()).unwrap();
        let units = Units::new(TermBounds { gradient: 1.0, hessian: 1.0, loss: 1.0 }, rows as u64);
        let pair = |_| {
            let size = if seed % 2 == 1 { random.random::<f64>().powi(12) } else { 1.0 };
            units.pair(size * random.random_range(-0.7..1.0), size * random.random::<f64>())
        };
        Sample { pairs: (0..rows).map(pair).collect(), columns, bins, units }
    }

    pub fn rows(&self) -> usize {
        self.pairs.len()
    }

    pub fn codes(&self) -> Vec<Codes> {
        let code = |(values, bins): (&Vec<f64>, _)| {
            Codes::new(&Column::Numeric(values[..].into()), bins, from_ref(&(0..self.rows())))
        };
        self.columns.iter().zip(&self.bins).map(code).collect()
    }

    /// Found without the codes.
    pub fn bin(&self, column: usize, row: u32) -> usize {
        let Scheme::Cuts(cuts) = &self.bins[column].scheme else { unreachable!() };
        let value = self.columns[column][row as usize];
        if value.is_nan() { cuts.len() + 1 } else { cuts.partition_point(|cut| cut.value <= value) }
    }

    pub fn stats(&self, row: u32) -> GradStats {
        self.pairs[row as usize].unpack(self.units.format.count_bits)
    }

    pub fn sums_by_bin(&self, column: usize, rows: &[u32]) -> Vec<GradStats> {
        let mut sums = vec![GradStats::default(); self.bins[column].count()];
        for &row in rows {
            let sum = &mut sums[self.bin(column, row)];
            *sum = *sum + self.stats(row);
        }
        sums
    }
}

/// The sample's own format, and the one that a table of many more rows would have.
pub fn formats(sample: &Sample) -> [CellFormat; 2] {
    [sample.units.format, CellFormat { is_wide: true, ..sample.units.format }]
}
