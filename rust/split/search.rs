//! The search over the columns of one node.

use ndarray::{ArrayBase, Ix2, ViewRepr};
use rayon::prelude::*;

use super::buckets::{Buckets, RankedNode};
use super::{Candidate, Scorer, Side, SplitConstraints};
use crate::data::{
    ByPosition, Common, Form, Kind, Packing, Positions, Ranks, SortedList, Sorter, SparseLists,
    Table,
};

/// The entries that one task of a parallel search should have at least.
const TASK_ENTRIES: usize = 1 << 15;

pub struct Choice {
    pub column: usize,
    pub candidate: Candidate,
    /// What the gain counts for against other columns'.
    merit: f64,
}

/// Buffers that outlast one node.
#[derive(Default)]
pub struct Scratch {
    /// By position, once a choice is applied.
    pub sides: Vec<Side>,
    pub(super) signed_weights: ByPosition<f64>,
    pub positions: Positions,
    sorter: Sorter,
    /// Where columns are sorted on demand: the latest list, and that of the best choice so far.
    pub(super) latest: Vec<u32>,
    kept: Vec<u32>,
    /// The same for the columns that are counted by rank.
    latest_ranks: Vec<u16>,
    pub(super) kept_ranks: Vec<u16>,
    buckets: Option<Buckets>,
    pub(super) side_of_rank: Vec<Side>,
}

pub struct NodeSearch<'a> {
    pub table: &'a Table<'a>,
    pub rows: &'a [u32],
    /// Dense column by entry; without any, those that have `ranks` are counted and others sorted.
    pub lists: ArrayBase<ViewRepr<&'a u32>, Ix2, u32>,
    pub sparse: Option<&'a SparseLists>,
    pub ranks: &'a [Option<Ranks>],
    pub exact_tags: &'a [bool],
    pub packing: Packing,
    pub scorer: &'a dyn Scorer,
    pub scratch: &'a mut Scratch,
    /// Must depend on the data alone, as near ties may fall differently in a parallel search.
    pub in_parallel: bool,
}

impl NodeSearch<'_> {
    /// How many columns may vary in the node.
    #[inline]
    pub(super) fn columns(&self) -> usize {
        self.sparse.map_or(self.table.columns.len(), |sparse| sparse.columns().len())
    }

    /// The `nth` of those.
    #[inline]
    pub(super) fn column(&self, nth: usize) -> usize {
        self.sparse.map_or(nth, |sparse| sparse.columns()[nth] as usize)
    }

    /// A dense column's place among its kind.
    #[inline]
    pub(super) fn dense_place(&self, column: usize) -> usize {
        match self.sparse.map(|sparse| sparse.form(column)) {
            Some(Form::Dense(place)) => place,
            _ => column,
        }
    }

    #[inline]
    fn has_list(&self, column: usize) -> bool {
        self.lists.nrows() > 0
            || self.sparse.is_some_and(|sparse| matches!(sparse.form(column), Form::Sparse(_)))
    }

    /// A sparse column's list is written to `buffer`.
    #[inline(always)]
    pub(super) fn list<'b>(&'b self, column: usize, buffer: &'b mut Vec<u32>) -> SortedList<'b> {
        if let Some(sparse) = self.sparse
            && let Form::Sparse(form) = sparse.form(column)
        {
            let column = (column, form, &self.table.columns[column]);
            return sparse.list(column, self.rows, &self.scratch.positions, buffer);
        }
        let place = self.dense_place(column);
        let entries = self.lists.row(place).to_slice().expect("a list is contiguous");
        self.as_list(column, entries, self.exact_tags[place])
    }

    #[inline]
    fn as_list<'b>(
        &'b self,
        column: usize,
        entries: &'b [u32],
        exact_tags: bool,
    ) -> SortedList<'b> {
        let column = &self.table.columns[column];
        SortedList {
            entries,
            packing: self.packing,
            exact_tags,
            column,
            rows: self.rows,
            common: Common::default(),
        }
    }

    /// The constraints that a later column must meet: of tied gains, the first wins.
    #[inline]
    fn beyond(&self, best: &Option<Choice>, constraints: SplitConstraints) -> SplitConstraints {
        let min_gain = best.as_ref().map(|best| best.merit + self.scorer.tolerance());
        SplitConstraints { min_gain: min_gain.unwrap_or(constraints.min_gain), ..constraints }
    }

    /// The best split on any column.
    pub fn best(&self, constraints: SplitConstraints) -> Option<Choice> {
        let columns = self.columns();
        let best_among = |start: usize, count: usize| {
            let (mut best, mut constraints) = (None, constraints);
            let mut buffer = Vec::new();
            for column in (start..columns.min(start + count)).map(|nth| self.column(nth)) {
                let list = self.list(column, &mut buffer);
                if !list.entries.is_empty()
                    && let Some(candidate) = self.scorer.best(&list, constraints)
                {
                    best = Some(Choice { column, merit: candidate.gain, candidate });
                    constraints = self.beyond(&best, constraints);
                }
            }
            best
        };
        if !self.in_parallel {
            return best_among(0, columns);
        }
        let step = self.columns_per_task();
        let starts = (0..columns).into_par_iter().step_by(step);
        let finalists: Vec<Choice> = starts.filter_map(|start| best_among(start, step)).collect();
        finalists.into_iter().fold(None, |best, next| {
            if next.candidate.gain > self.beyond(&best, constraints).min_gain {
                Some(next)
            } else {
                best
            }
        })
    }

    pub(super) fn columns_per_task(&self) -> usize {
        if !self.in_parallel {
            return usize::MAX;
        }
        let cells = self.sparse.map_or(0, |sparse| sparse.cells(self.rows.len()));
        (TASK_ENTRIES * self.columns()).div_ceil(self.lists.len() + cells)
    }

    /// Replaces `best` if `column` has a better split. `merit` may lower a gain, or refuse it.
    #[inline]
    pub fn try_column(
        &mut self,
        column: usize,
        constraints: SplitConstraints,
        best: &mut Option<Choice>,
        merit: &mut impl FnMut(f64) -> Option<f64>,
    ) {
        if self.sparse.is_some_and(|sparse| !sparse.has(column)) {
            return;
        }
        let constraints = self.beyond(best, constraints);
        let found = if self.has_list(column) {
            let mut buffer = std::mem::take(&mut self.scratch.latest);
            let list = self.list(column, &mut buffer);
            let found =
                if list.entries.is_empty() { None } else { self.scorer.best(&list, constraints) };
            self.scratch.latest = buffer;
            found
        } else if let Some(Some(ranks)) = self.ranks.get(self.dense_place(column)) {
            self.count_by_rank(column, ranks, constraints)
        } else {
            self.sort_on_demand(column, constraints)
        };
        if let Some(candidate) = found
            && let Some(merit) = merit(candidate.gain).filter(|&own| own > constraints.min_gain)
        {
            *best = Some(Choice { column, candidate, merit });
            let Scratch { latest, kept, latest_ranks, kept_ranks, .. } = self.scratch;
            std::mem::swap(latest, kept);
            std::mem::swap(latest_ranks, kept_ranks);
        }
    }

    fn count_by_rank(
        &mut self,
        column: usize,
        ranks: &Ranks,
        constraints: SplitConstraints,
    ) -> Option<Candidate> {
        let Scratch { buckets, latest_ranks, .. } = self.scratch;
        latest_ranks.clear();
        latest_ranks.extend(self.rows.iter().map(|&row| ranks.of_row[row as usize]));
        // Buckets cannot leave out the rows that miss the value, whose rank is the last.
        let last = ranks.values.len() - 1;
        if !constraints.places_missing
            && ranks.values[last].is_nan()
            && latest_ranks.contains(&(last as u16))
        {
            return self.sort_on_demand(column, constraints);
        }
        let node = RankedNode {
            ranks: latest_ranks,
            values: &ranks.values,
            is_factor: self.table.columns[column].kind() != Kind::Numeric,
            buckets: buckets.get_or_insert_default(),
        };
        self.scorer.best_by_rank(node, constraints)
    }

    fn sort_on_demand(
        &mut self,
        column: usize,
        constraints: SplitConstraints,
    ) -> Option<Candidate> {
        let Scratch { sorter, latest, .. } = self.scratch;
        latest.resize(self.rows.len(), 0);
        let exact_tags = sorter.sort(&self.table.columns[column], self.rows, self.packing, latest);
        self.scorer.best(&self.as_list(column, &self.scratch.latest, exact_tags), constraints)
    }

    /// The list in which the best choice so far, on this column, was found.
    pub(super) fn chosen_list<'b>(
        &'b self,
        column: usize,
        buffer: &'b mut Vec<u32>,
    ) -> SortedList<'b> {
        if self.has_list(column) {
            self.list(column, buffer)
        } else {
            self.as_list(column, &self.scratch.kept, false)
        }
    }
}
