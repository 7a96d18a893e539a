//! Replaces values by the numbers of their bins.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Bins, MAX_BYTE_BINS, Scheme, Thresholds};
use crate::data::{Column, Numbers};

/// One column's bins, row by row.
#[derive(Clone, Serialize, Deserialize)]
pub enum Codes {
    Bytes(Vec<u8>),
    /// For a factor of many levels.
    Wide(Vec<u32>),
    /// The rising rows that are outside the column's common bin, and their bins.
    Sparse {
        rows: Vec<u32>,
        bins: Vec<u8>,
    },
}

impl Codes {
    /// Codes the given rising runs of rows, one after another.
    pub fn new(column: &Column, bins: &Bins, runs: &[Range<usize>]) -> Self {
        let missing = bins.count() - 1;
        let mut bytes = Vec::new();
        match (column, &bins.scheme) {
            (Column::Numeric(values), Scheme::Cuts(cuts)) => {
                let bin = |value: f64| match value.is_nan() {
                    true => missing as u8,
                    false => cuts.partition_point(|cut| cut.value <= value) as u8,
                };
                if matches!(values, Numbers::Sparse(_)) && bins.common == Some(bin(0.0)) {
                    return Codes::of_nonzero(values, runs, bin);
                }
                let thresholds = Thresholds::new(cuts.iter().map(|cut| cut.value));
                bytes.resize(runs.iter().map(Range::len).sum(), 0);
                let mut rest = &mut bytes[..];
                for run in runs {
                    let codes = rest.split_off_mut(..run.len()).expect("the runs were counted");
                    thresholds.code(values, run.clone(), missing as u8, codes);
                }
            }
            (Column::Factor { codes, .. }, Scheme::Levels { kept, levels }) => {
                let mut bin_of = vec![missing as u32; *levels as usize + 1];
                (0..).zip(kept).for_each(|(bin, &level)| bin_of[level as usize + 1] = bin);
                let codes = runs.iter().flat_map(|run| &codes[run.clone()]);
                let wide = codes.map(|&code| bin_of[(code.max(-1) + 1) as usize]);
                if missing > MAX_BYTE_BINS {
                    return Codes::Wide(wide.collect());
                }
                bytes.reserve_exact(runs.iter().map(Range::len).sum());
                wide.for_each(|bin| bytes.push(bin as u8));
            }
            _ => unreachable!("bins are of their column's kind"),
        }
        let Some(common) = bins.common else { return Codes::Bytes(bytes) };
        let (rows, bins) = (0..).zip(bytes).filter(|entry| entry.1 != common).unzip();
        Codes::Sparse { rows, bins }
    }

    /// In time that follows the entries.
    fn of_nonzero(values: &Numbers, runs: &[Range<usize>], bin: impl Fn(f64) -> u8) -> Self {
        let (mut rows, mut bins, common) = (Vec::new(), Vec::new(), bin(0.0));
        let (mut rest, mut before) = (runs, 0);
        values.for_each_nonzero(runs.last().map_or(0, |run| run.end), |row, value| {
            while let [run, later @ ..] = rest
                && run.end <= row
            {
                (before, rest) = (before + run.len(), later);
            }
            if let [run, ..] = rest
                && run.start <= row
                && bin(value) != common
            {
                rows.push((before + row - run.start) as u32);
                bins.push(bin(value));
            }
        });
        Codes::Sparse { rows, bins }
    }

    /// Adds more rows, which the same bins have coded, to the `count` that are here.
    pub fn append(&mut self, count: usize, other: Codes) {
        match (self, other) {
            (Codes::Bytes(codes), Codes::Bytes(more)) => codes.extend(more),
            (Codes::Wide(codes), Codes::Wide(more)) => codes.extend(more),
            (Codes::Sparse { rows, bins }, Codes::Sparse { rows: more_rows, bins: more }) => {
                rows.extend(more_rows.iter().map(|row| row + count as u32));
                bins.extend(more);
            }
            _ => unreachable!("the bins decide the form"),
        }
    }
}
