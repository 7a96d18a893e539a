//! From a node's cases to the splits that its columns offer.

use std::sync::Arc;

use ndarray::Array2;
use rayon::prelude::*;

use super::cases::{Case, Population};
use super::search::{GainSearch, Offer};
use crate::data::{Common, Kind, Packing, SortedColumns, SortedList, Sorter, midpoint};
use crate::split::{Criterion, NLogN};
use crate::support::error::Result;
use crate::support::job::Job;
use crate::tree::{Missing, Node, Split, Test};

/// Less work than this many entries is not worth handing to another thread.
const MIN_SHARED_ENTRIES: usize = 1 << 16;

pub struct Splitter<'a> {
    pub population: &'a Population<'a>,
    pub min_leaf_rows: f64,
    /// The rows of the root's cases.
    pub all_rows: Arc<SortedColumns>,
    pub job: &'a Job,
    n_log_n: NLogN,
}

impl<'a> Splitter<'a> {
    pub fn new(population: &'a Population<'a>, min_leaf_rows: u32, job: &'a Job) -> Result<Self> {
        let table = population.table();
        let (columns, rows) = (Vec::from_iter(0..table.columns.len()), 0..table.rows as u32);
        let mut all_rows = SortedColumns::new(table, &columns, rows.collect(), job)?;
        if population.has_merged_rows() {
            all_rows = all_rows.subset(|row| population.copies(row) > 0);
        }
        Ok(Splitter {
            population,
            min_leaf_rows: f64::from(min_leaf_rows),
            all_rows: Arc::new(all_rows),
            job,
            n_log_n: NLogN::new(Criterion::Entropy, table.rows),
        })
    }

    pub fn sort(&self, cases: &[Case]) -> Result<SortedColumns> {
        let columns = &self.population.table().columns;
        let rows: Vec<u32> = cases.iter().map(|case| case.row).collect();
        let (packing, mut sorter) = (Packing::for_rows(rows.len()), Sorter::default());
        let mut lists = Array2::zeros((columns.len(), rows.len()));
        let entries = lists.as_slice_mut().expect("the lists are contiguous");
        let has_exact_keys = (columns.iter().zip(entries.chunks_mut(rows.len())))
            .map(|(column, list)| {
                self.job.check().map(|()| sorter.sort(column, &rows, packing, list))
            })
            .collect::<Result<_>>()?;
        Ok(SortedColumns { rows, lists, has_exact_keys, packing })
    }

    fn list<'s>(&'s self, sorted: &'s SortedColumns, column: usize) -> SortedList<'s> {
        SortedList {
            entries: sorted.lists.row(column).to_slice().expect("the lists are contiguous"),
            packing: sorted.packing,
            has_exact_keys: sorted.has_exact_keys[column],
            column: &self.population.table().columns[column],
            rows: &sorted.rows,
            common: Common::default(),
        }
    }

    /// Each column's offer, and the difference within which gains are tied.
    pub fn offers(
        &self,
        node: &Node,
        cases: &[Case],
        sorted: &SortedColumns,
    ) -> Result<(Vec<Option<Offer>>, f64)> {
        let search =
            GainSearch::new(self.population, &self.n_log_n, self.min_leaf_rows, node, cases);
        let columns = &self.population.table().columns;
        let offer = |column| self.job.check().map(|()| search.offer(&self.list(sorted, column)));
        let offers: Result<Vec<_>> = if sorted.lists.len() < MIN_SHARED_ENTRIES {
            (0..columns.len()).map(offer).collect()
        } else {
            (0..columns.len()).into_par_iter().map(offer).collect()
        };
        Ok((offers?, search.tolerance))
    }

    pub fn split(&self, column: usize, offer: Offer) -> Split {
        let test = match self.population.table().columns[column].kind() {
            Kind::Factor { levels } => Test::EachLevel { levels },
            Kind::Numeric => {
                let (low, high) = offer.between.expect("a numeric column offers a cut");
                Test::AtMost { threshold: self.threshold(column, low, high) }
            }
        };
        Split::new(column, test, Missing::Spread, offer.gain / std::f64::consts::LN_2)
    }

    /// The greatest value in the whole column that is not above the midpoint.
    fn threshold(&self, column: usize, low: f64, high: f64) -> f64 {
        // So that 0.2 counts as midway between 0.1 and 0.3, however they were rounded.
        let rounding = f64::EPSILON * low.abs().max(high.abs());
        let middle = midpoint(low, high) + if rounding.is_finite() { rounding } else { 0.0 };
        let list = self.list(&self.all_rows, column);
        let is_low = |&entry: &u32| list.value(entry) <= middle && list.value(entry) < high;
        let (known, _) = list.split_missing();
        let next = known.partition_point(is_low);
        shortened(list.value(known[next - 1]), list.value(known[next]))
    }
}

/// `value` to six significant digits, or as many more as keep it in `value..next`. The tree tests
/// the very number that it prints. Whole numbers, among which are dates, stay as they are.
fn shortened(value: f64, next: f64) -> f64 {
    if value.fract() == 0.0 {
        // Without the sign of a negative zero.
        return value + 0.0;
    }
    (5..16)
        .filter_map(|decimals| format!("{value:.decimals$e}").parse().ok())
        .find(|rounded| (value..next).contains(rounded))
        .unwrap_or(value)
}
