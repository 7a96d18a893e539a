//! The search over the columns of one node, and the sides to which its result sends the rows.

use ndarray::{ArrayBase, Ix2, ViewRepr};
use rayon::prelude::*;

use super::{Candidate, Demand, Division, Scorer};
use crate::data::{ByPosition, Packing, SortedList, Sorter, Table};
use crate::tree::{Missing, Split, Test};

/// The entries that one task of a parallel search should have at least.
const TASK_ENTRIES: usize = 1 << 15;

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u8)]
pub enum Side {
    Left,
    Right,
    /// Not placed yet; if it stays so, the row goes no further.
    Neither,
}

pub struct Choice {
    pub column: usize,
    pub candidate: Candidate,
}

/// Buffers that outlast one node.
#[derive(Default)]
pub struct Scratch {
    /// By position, once a choice is adopted.
    pub sides: Vec<Side>,
    pub(super) signed_weights: ByPosition<f64>,
    sorter: Sorter,
    /// Where columns are sorted on demand: the latest list, and that of the best choice so far.
    latest: Vec<u32>,
    kept: Vec<u32>,
}

pub struct Search<'a> {
    pub table: &'a Table<'a>,
    pub rows: &'a [u32],
    /// Column by entry; without any columns, they are sorted on demand.
    pub lists: ArrayBase<ViewRepr<&'a u32>, Ix2, u32>,
    pub exact_tags: &'a [bool],
    pub packing: Packing,
    pub scorer: &'a dyn Scorer,
    pub scratch: &'a mut Scratch,
    /// Must depend on the data alone, as near ties may fall differently in a parallel search.
    pub in_parallel: bool,
}

impl Search<'_> {
    #[inline]
    pub(super) fn list(&self, column: usize) -> SortedList<'_> {
        let entries = self.lists.row(column).to_slice().expect("a list is contiguous");
        self.as_list(column, entries, self.exact_tags[column])
    }

    #[inline]
    fn as_list<'b>(
        &'b self,
        column: usize,
        entries: &'b [u32],
        exact_tags: bool,
    ) -> SortedList<'b> {
        let column = &self.table.columns[column];
        SortedList { entries, packing: self.packing, exact_tags, column, rows: self.rows }
    }

    /// The demand that a later column must meet: of tied gains, the first wins.
    #[inline]
    fn beyond(&self, best: &Option<Choice>, demand: Demand) -> Demand {
        let bar = best.as_ref().map(|best| best.candidate.gain + self.scorer.tolerance());
        Demand { bar: bar.unwrap_or(demand.bar), ..demand }
    }

    /// The best split on any column.
    pub fn best(&self, demand: Demand) -> Option<Choice> {
        let columns = self.table.columns.len();
        let best_among = |start: usize, count: usize| {
            let (mut best, mut demand) = (None, demand);
            for column in start..columns.min(start + count) {
                if let Some(candidate) = self.scorer.best(&self.list(column), demand) {
                    best = Some(Choice { column, candidate });
                    demand = self.beyond(&best, demand);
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
            if next.candidate.gain > self.beyond(&best, demand).bar { Some(next) } else { best }
        })
    }

    pub(super) fn columns_per_task(&self) -> usize {
        if self.in_parallel { TASK_ENTRIES.div_ceil(self.rows.len()) } else { usize::MAX }
    }

    /// Replaces `best` if `column` has a better split.
    #[inline]
    pub fn try_column(&mut self, column: usize, demand: Demand, best: &mut Option<Choice>) {
        let demand = self.beyond(best, demand);
        let found = if self.lists.nrows() > 0 {
            self.scorer.best(&self.list(column), demand)
        } else {
            let Scratch { sorter, latest, .. } = self.scratch;
            latest.resize(self.rows.len(), 0);
            let exact_tags =
                sorter.sort(&self.table.columns[column], self.rows, self.packing, latest);
            let found =
                self.scorer.best(&self.as_list(column, &self.scratch.latest, exact_tags), demand);
            found.inspect(|_| std::mem::swap(&mut self.scratch.latest, &mut self.scratch.kept))
        };
        if let Some(candidate) = found {
            *best = Some(Choice { column, candidate });
        }
    }

    /// Turns a choice into a split, and records each row's side.
    ///
    /// Missing values have a side only if the node has some and the demand was to place them.
    pub fn adopt(&mut self, choice: Choice, demand: Demand) -> Split {
        let mut sides = std::mem::take(&mut self.scratch.sides);
        sides.clear();
        sides.resize(self.rows.len(), Side::Right);
        let list = if self.lists.nrows() > 0 {
            self.list(choice.column)
        } else {
            self.as_list(choice.column, &self.scratch.kept, false)
        };
        let mut send = |entries: &[u32], side: Side| {
            entries.iter().for_each(|&entry| sides[list.packing.position(entry)] = side);
        };
        let (present, missing) = list.split_missing();
        let (test, missing_go_left) = match choice.candidate.division {
            Division::Cut { at, missing_go_left } => {
                send(&present[..at], Side::Left);
                let cut = |&high| Test::between(list.value(present[at - 1]), list.value(high));
                (present.get(at).map_or(Test::Present, cut), missing_go_left)
            }
            Division::Groups { groups, left } => {
                let (left, right) = groups.split_at(left);
                left.iter().for_each(|group| send(&list.entries[group.range()], Side::Left));
                let levels = |groups: &[super::Group]| {
                    let firsts = groups.iter().filter_map(|group| present.get(group.range().start));
                    firsts.map(|&entry| list.value(entry) as u32).collect()
                };
                let missing_go_left = left.iter().any(|group| group.range().start == present.len());
                (Test::levels(levels(left), levels(right)), missing_go_left)
            }
        };
        let (side, rule) = match (demand.places_missing && !missing.is_empty(), missing_go_left) {
            (false, _) => (Side::Neither, Missing::Stop),
            (true, true) => (Side::Left, Missing::Left),
            (true, false) => (Side::Right, Missing::Right),
        };
        send(missing, side);
        self.scratch.sides = sides;
        Split::new(choice.column, test, rule, choice.candidate.gain)
    }

    /// Exchanges the children of the adopted split.
    pub fn flip(&mut self, split: &mut Split) {
        split.test.flip();
        let flipped = [Side::Right, Side::Left, Side::Neither];
        self.scratch.sides.iter_mut().for_each(|side| *side = flipped[*side as usize]);
    }
}
