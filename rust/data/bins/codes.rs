//! Replaces values by the numbers of their bins.

use std::borrow::Cow;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Bins, MAX_BYTE_BINS, Scheme, Thresholds, map_columns};
use crate::data::{Column, Numbers, Table};
use crate::support::error::Result;
use crate::support::job::Job;

/// A column lists the rows outside its common bin if they are at most this fraction. With more, a
/// byte for each row takes little more memory, and divides a node's rows sooner.
const MAX_LISTED_FRACTION: f64 = 0.04;

/// One column's bins, row by row.
#[derive(Clone, Serialize, Deserialize)]
pub enum Codes {
    Bytes(Vec<u8>),
    /// For more bins than a byte can number.
    Wide(Vec<u32>),
    /// The rising rows that are outside the column's common bin, and their bins.
    Sparse {
        common: u8,
        rows: Vec<u32>,
        bins: Vec<u8>,
    },
}

impl Codes {
    /// [`Codes::new`] for every column.
    pub fn of_table(
        table: &Table,
        bins: &[Bins],
        runs: &[Range<usize>],
        job: &Job,
    ) -> Result<Vec<Self>> {
        map_columns(table, runs, job, |index, column, runs| Codes::new(column, &bins[index], runs))
    }

    /// Codes the given rising runs of rows, one after another.
    pub fn new(column: &Column, bins: &Bins, runs: &[Range<usize>]) -> Self {
        let missing = bins.count() - 1;
        let common = bins
            .common
            .filter(|common| common.others <= MAX_LISTED_FRACTION)
            .map(|common| common.bin);
        let mut bytes = Vec::new();
        match (column, &bins.scheme) {
            (Column::Numeric(values), Scheme::Cuts(cuts)) if missing > MAX_BYTE_BINS => {
                let bin = |&value: &f64| match value.is_nan() {
                    true => missing as u32,
                    false => cuts.partition_point(|cut| cut.value <= value) as u32,
                };
                let mut codes = Vec::with_capacity(runs.iter().map(Range::len).sum());
                for run in runs {
                    values.for_each_block(run.clone(), |_, block| {
                        codes.extend(block.iter().map(bin))
                    });
                }
                return Codes::Wide(codes);
            }
            (Column::Numeric(values), Scheme::Cuts(cuts)) => {
                let bin = |value: f64| match value.is_nan() {
                    true => missing as u8,
                    false => cuts.partition_point(|cut| cut.value <= value) as u8,
                };
                if matches!(values, Numbers::Sparse(_)) && common == Some(bin(0.0)) {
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
        let Some(common) = common else { return Codes::Bytes(bytes) };
        let (rows, bins) = list_uncommon(&bytes, common);
        Codes::Sparse { common, rows, bins }
    }

    /// The bin of each of so many rows, in a column that is not wide.
    pub fn bytes(&self, count: usize) -> Cow<'_, [u8]> {
        match self {
            Codes::Bytes(bytes) => Cow::Borrowed(bytes),
            Codes::Sparse { common, rows, bins } => {
                let mut bytes = vec![*common; count];
                rows.iter().zip(bins).for_each(|(&row, &bin)| bytes[row as usize] = bin);
                Cow::Owned(bytes)
            }
            Codes::Wide(_) => unreachable!("the bins decide the form"),
        }
    }

    /// The rising rows that are outside the column's `common` bin, and their bins.
    pub fn uncommon(&self, common: u8) -> (Cow<'_, [u32]>, Cow<'_, [u8]>) {
        match self {
            Codes::Bytes(bytes) => {
                let (rows, bins) = list_uncommon(bytes, common);
                (Cow::Owned(rows), Cow::Owned(bins))
            }
            Codes::Sparse { rows, bins, .. } => (Cow::Borrowed(rows), Cow::Borrowed(bins)),
            Codes::Wide(_) => unreachable!("the bins decide the form"),
        }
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
        Codes::Sparse { common, rows, bins }
    }

    /// Adds more rows, which the same bins have coded, to the `count` that are here.
    pub fn append(&mut self, count: usize, other: Codes) {
        match (self, other) {
            (Codes::Bytes(codes), Codes::Bytes(more)) => codes.extend(more),
            (Codes::Wide(codes), Codes::Wide(more)) => codes.extend(more),
            (
                Codes::Sparse { rows, bins, .. },
                Codes::Sparse { rows: more_rows, bins: more, .. },
            ) => {
                rows.extend(more_rows.iter().map(|row| row + count as u32));
                bins.extend(more);
            }
            _ => unreachable!("the bins decide the form"),
        }
    }
}

fn list_uncommon(bytes: &[u8], common: u8) -> (Vec<u32>, Vec<u8>) {
    const BLOCK_ROWS: usize = 32;
    let mut rows = vec![0; bytes.iter().filter(|&&bin| bin != common).count() + 1];
    let mut count = 0;
    for (block, bins) in bytes.chunks(BLOCK_ROWS).enumerate() {
        if bins.iter().fold(0, |any, bin| any | (bin ^ common)) != 0 {
            // Without branches: each row is written, and only a wanted one stays.
            for (index, &bin) in bins.iter().enumerate() {
                rows[count] = (block * BLOCK_ROWS + index) as u32;
                count += usize::from(bin != common);
            }
        }
    }
    rows.pop();
    let bins = rows.iter().map(|&row| bytes[row as usize]).collect();
    (rows, bins)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::{Response, Sparse, Table, Training};
    use crate::support::job::Job;

    #[test]
    fn a_column_has_the_same_bins_and_codes_whether_it_comes_dense_or_sparse() {
        for gap in [2, 5, 40] {
            let rows: Vec<i32> = (0..4000).step_by(gap).collect();
            let value =
                |&row: &i32| if row % 7 == 0 { f64::NAN } else { f64::from(row % 101 - 30) };
            let (values, mut dense): (Vec<f64>, _) =
                (rows.iter().map(value).collect(), vec![0.0; 4000]);
            rows.iter().zip(&values).for_each(|(&row, &value)| dense[row as usize] = value);
            let forms =
                [dense[..].into(), Numbers::Sparse(Sparse { rows: &rows, values: &values })];
            let table = Table { columns: forms.map(Column::Numeric).into(), rows: 4000 };
            let training = Training { table, response: Response::Numeric(&dense), weights: None };
            let bins = Bins::of(&training, None, &Job::default()).unwrap();
            assert_eq!(bins[0], bins[1]);
            let Scheme::Cuts(cuts) = &bins[0].scheme else { unreachable!() };
            let bin = |row: usize| match dense[row].is_nan() {
                true => cuts.len() + 1,
                false => cuts.iter().filter(|cut| dense[row] >= cut.value).count(),
            };
            let runs = [3..700, 1500..1501, 2000..4000];
            let expected: Vec<u8> =
                runs.iter().cloned().flatten().map(|row| bin(row) as u8).collect();
            for column in &training.table.columns {
                let codes = Codes::new(column, &bins[0], &runs);
                assert_eq!(matches!(codes, Codes::Sparse { .. }), gap == 40);
                assert_eq!(codes.bytes(expected.len()), expected);
            }
        }
    }
}
