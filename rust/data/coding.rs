//! The forms in which the exact search reads a table's columns, each chosen by its values.
//!
//! | Column | Form |
//! | --- | --- |
//! | A factor, or a number with few values | [`Ranks`] |
//! | A number with many values | A [sorted list](SortedColumns) if every node reads every column, and otherwise ranks |
//! | A number that is mostly one value | Ranks if it has very few values, and otherwise a [sparse list](SparseLists) of its other cells, with ranks too if columns are drawn. A table that is nearly all such columns of few cells has only the lists. |
//!
//! A subtree that reads a large share of the columns drawn makes sorted lists from its ranks. Where
//! every column has ranks, a small node drops all lists. `learn/grow/subtree.rs` has both limits.

use std::sync::Arc;

use ndarray::Array2;
use rayon::prelude::*;

use super::distinct::Distinct;
use super::ranks::max_few_values;
use super::sorted::require_room;
use super::sparse_columns::{Uncommon, find_uncommon};
use super::{BinFinder, Packing, Ranks, SortedColumns, Sorter, SparseLists, Table};
use crate::simd::cuts::{LANES, RankLanes};
use crate::support::buffer_pool::BufferPool;
use crate::support::error::Result;
use crate::support::job::Job;

/// A column is *thin* if no more than one row in this many differs from its common value: the first
/// in a table of up to [`MAX_ROOMY_CELLS`], and the second in one where memory counts for more.
const THIN_ROWS_PER_CELL: [usize; 2] = [32, 8];
const MAX_ROOMY_CELLS: usize = 1 << 26;
/// Thin columns do without ranks if they are most of the table, unless it is roomy and they are
/// fewer than this.
const MIN_THIN_COLUMNS: usize = 128;
/// A column of no more values is searched sooner in lanes than in a sparse list.
const MAX_LANE_VALUES: u32 = 8;
/// Each parallel task codes about this many cells, or one column.
const TASK_CELLS: usize = 1 << 13;

/// Which columns the search of a node reads.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    EveryColumn,
    DrawnColumns,
}

/// How numeric columns are searched. All find the same splits, and only tests force one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(not(test), allow(dead_code))]
pub enum Method {
    #[default]
    Quickest,
    Lanes,
    Histograms,
    SortedLists,
    SparseLists,
}

#[cfg(test)]
thread_local! {
    pub static FORCED_METHOD: std::cell::Cell<Method> = Default::default();
}

/// What the nodes of a tree, or of a subtree, share of the columns.
pub struct Coding {
    pub columns: Vec<CodedColumn>,
    /// How the sorted lists' entries divide their bits.
    pub packing: Packing,
    /// If every column is read, the numeric columns' ranks again, row by row.
    pub blocks: Vec<RankBlock>,
    /// The columns that are in no block, and have ranks or a sorted list.
    pub loose: Vec<u32>,
    /// How many columns have ranks, and how many a sorted list.
    pub ranked: usize,
    pub listed: usize,
    /// Whether a column of many values has ranks.
    pub has_many_ranks: bool,
    work_per_row: usize,
    reading: Reading,
    pub method: Method,
}

pub struct CodedColumn {
    pub ranks: Option<Ranks>,
    /// Which of the sorted lists is its own, and whether no two values share a key there.
    pub list: Option<(u32, bool)>,
}

/// Columns side by side, one to a lane.
#[derive(Clone, Copy, Default)]
pub struct LaneColumns {
    pub count: usize,
    pub columns: [u32; LANES],
    /// Each column's rank for a missing value.
    pub missing: RankLanes,
    /// The most distinct values that any of them has, with missing as one.
    pub values: usize,
    pub has_missing: bool,
}

impl LaneColumns {
    #[inline]
    pub fn push(&mut self, column: usize, ranks: &Ranks) {
        (self.columns[self.count], self.missing.0[self.count]) =
            (column as u32, ranks.missing as u16);
        self.values = self.values.max(ranks.missing as usize + usize::from(!ranks.is_complete));
        self.has_missing |= !ranks.is_complete;
        self.count += 1;
    }
}

/// The ranks of some columns, stored row by row so that one load fetches a row's.
pub struct RankBlock {
    pub lanes: LaneColumns,
    pub of_row: Vec<RankLanes>,
}

/// Some rows of a table, rising, with each column in the form that suits it.
pub struct CodedRows {
    pub sorted: SortedColumns,
    pub sparse: Option<SparseLists>,
    pub coding: Arc<Coding>,
}

impl CodedRows {
    /// All the rows.
    pub fn new(table: &Table, reading: Reading, job: &Job) -> Result<Self> {
        #[cfg(test)]
        let method = FORCED_METHOD.get();
        #[cfg(not(test))]
        let method = Method::Quickest;
        let (rows, width) = (table.rows, table.columns.len());
        let mut uncommon = find_uncommon(table, method, job)?;
        let is_roomy = rows * width <= MAX_ROOMY_CELLS;
        let is_thin =
            |own: &&Uncommon| own.cells.len() * THIN_ROWS_PER_CELL[usize::from(!is_roomy)] <= rows;
        let thin = uncommon.iter().flatten().filter(is_thin).count();
        let thin_have_ranks = 2 * thin <= width || (is_roomy && thin < MIN_THIN_COLUMNS);
        require_room(rows, if thin_have_ranks { width } else { width - thin })?;

        let all_rows: Vec<u32> = (0..rows as u32).collect();
        let buffers = BufferPool::new(|| (Distinct::new(max_few_values(rows)), Sorter::default()));
        let lists_many = match method {
            Method::Quickest => reading == Reading::EveryColumn,
            _ => method == Method::SortedLists,
        };
        let code = |(column, uncommon): (_, &mut Option<Uncommon>)| {
            job.check()?;
            let ranks = match &*uncommon {
                Some(own) if is_thin(&own) && !thin_have_ranks => None,
                Some(_) if method == Method::SparseLists => None,
                Some(own) if lists_many && own.values.len() >= MAX_LANE_VALUES as usize => None,
                Some(own) => Some(Ranks::of_sparse(own, rows)),
                None => buffers.with(|(seen, sorter)| {
                    let is_wanted = |few: &Ranks| few.is_factor || method != Method::SortedLists;
                    let few = Ranks::of_few(column, rows, seen).filter(is_wanted);
                    few.or_else(|| {
                        (!lists_many).then(|| Ranks::by_sorting(column, &all_rows, sorter))
                    })
                }),
            };
            uncommon.take_if(|_| ranks.as_ref().is_some_and(|own| own.missing <= MAX_LANE_VALUES));
            Ok(CodedColumn { ranks, list: None })
        };
        let pairs = table.columns.par_iter().zip(&mut uncommon).with_min_len(TASK_CELLS / rows);
        let mut columns: Vec<CodedColumn> = pairs.map(code).collect::<Result<_>>()?;
        drop(buffers);

        let is_listed = |&at: &usize| columns[at].ranks.is_none() && uncommon[at].is_none();
        let listed: Vec<usize> = (0..width).filter(is_listed).collect();
        let sparse = SparseLists::new(uncommon, rows);
        let sorted = SortedColumns::new(table, &listed, all_rows, job)?;
        for (nth, (&column, &is_exact)) in (0..).zip(listed.iter().zip(&sorted.has_exact_keys)) {
            columns[column].list = Some((nth, is_exact));
        }
        let coding = Arc::new(Coding::new(columns, sorted.packing, reading, method));
        Ok(CodedRows { sorted, sparse, coding })
    }

    pub fn rows(&self) -> &[u32] {
        &self.sorted.rows
    }

    /// The rows that `is_kept` names, without sorting again.
    pub fn subset(&self, is_kept: impl Fn(usize) -> bool) -> Self {
        let (sparse, coding) = (self.sparse.clone(), self.coding.clone());
        CodedRows { sorted: self.sorted.subset(is_kept), sparse, coding }
    }

    /// How many of the table's rows miss a column.
    pub fn count_missing(&self, table: &Table, column: usize) -> usize {
        let sparse = self.sparse.as_ref().and_then(|sparse| sparse.column(column));
        match (sparse, &self.coding.columns[column].ranks) {
            (Some(sparse), _) => sparse.missing as usize,
            (_, Some(ranks)) if ranks.is_complete => 0,
            _ => table.columns[column].count_missing(table.rows),
        }
    }
}

impl Coding {
    fn new(columns: Vec<CodedColumn>, packing: Packing, reading: Reading, method: Method) -> Self {
        let (mut blocked, mut loose) = (Vec::new(), Vec::new());
        for (index, column) in
            columns.iter().enumerate().filter(|_| reading == Reading::EveryColumn)
        {
            match &column.ranks {
                Some(ranks) if !ranks.is_factor && ranks.narrow().is_some() => {
                    blocked.push((index, ranks))
                }
                None if column.list.is_none() => {}
                _ => loose.push(index as u32),
            }
        }
        // A block costs what its column of most values does.
        blocked.sort_by_key(|(_, ranks)| ranks.missing);
        let blocks: Vec<_> = blocked.par_chunks(LANES).map(RankBlock::new).collect();
        let ranked = columns.iter().filter(|column| column.ranks.is_some()).count();
        let listed = columns.iter().filter(|column| column.list.is_some()).count();
        let in_blocks = blocks.iter().map(|block| block.lanes.count.min(block.lanes.values + 1));
        let work_per_row = 1 + loose.len() + in_blocks.sum::<usize>();
        let has_many_ranks =
            columns.iter().flat_map(|column| &column.ranks).any(|own| !own.are_few());
        Coding {
            columns,
            packing,
            blocks,
            loose,
            ranked,
            listed,
            has_many_ranks,
            work_per_row,
            reading,
            method,
        }
    }

    /// About how much work it is to search every column of a node, in cells read one by one.
    pub fn work(&self, rows: usize, sparse: Option<&SparseLists>) -> usize {
        rows * self.work_per_row + sparse.map_or(0, |sparse| sparse.cells(rows))
    }

    /// A copy of the ranks of some rows, by position. If there are no sorted lists yet, it comes
    /// with those of the columns of many values that `wants_list` names.
    pub fn subset(
        &self,
        table: &Table,
        rows: &[u32],
        wants_list: impl Fn(usize) -> bool,
        finder: &mut BinFinder,
    ) -> (Self, Array2<u32>) {
        let packing = if self.listed > 0 { self.packing } else { Packing::for_rows(rows.len()) };
        let (mut entries, ends) = (Vec::new(), &mut Vec::new());
        let positions: Vec<u32> = (0..rows.len() as u32).collect();
        let copy = |(index, column): (usize, &CodedColumn)| {
            let Some(ranks) = &column.ranks else { return CodedColumn { ranks: None, ..*column } };
            let (own, start) = (ranks.subset(rows, finder), entries.len());
            let list = (self.listed == 0 && !ranks.are_few() && wants_list(index)).then(|| {
                entries.resize(start + rows.len(), 0);
                let bins = finder.find(&own, &positions, (&table.columns[index], rows));
                ((start / rows.len()) as u32, bins.sort(&mut entries[start..], ends).has_exact_keys)
            });
            CodedColumn { ranks: Some(own), list }
        };
        let columns = self.columns.iter().enumerate().map(copy).collect();
        let coding = Coding::new(columns, packing, self.reading, self.method);
        let lists = Array2::from_shape_vec((entries.len() / rows.len(), rows.len()), entries);
        (coding, lists.expect("each list has every row"))
    }
}

impl RankBlock {
    fn new(columns: &[(usize, &Ranks)]) -> Self {
        /// So many rows of a block stay in the cache while their lanes are written.
        const STRIP_ROWS: usize = 256;
        let mut lanes = LaneColumns::default();
        columns.iter().for_each(|&(column, ranks)| lanes.push(column, ranks));
        let narrow: Vec<&[u16]> = columns.iter().filter_map(|own| own.1.narrow()).collect();
        let mut of_row = vec![RankLanes::default(); narrow[0].len()];
        for (nth, strip) in of_row.chunks_mut(STRIP_ROWS).enumerate() {
            for (lane, ranks) in (0..LANES).zip(&narrow) {
                let pairs = strip.iter_mut().zip(&ranks[nth * STRIP_ROWS..]);
                pairs.for_each(|(row, &rank)| row.0[lane] = rank);
            }
        }
        RankBlock { lanes, of_row }
    }
}
