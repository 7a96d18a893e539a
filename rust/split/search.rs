//! The search over the columns of one node.

use rayon::prelude::*;

use super::buckets::{Buckets, RankedNode, RankedRows};
use super::few_rows::FewRows;
use super::levels::Group;
use super::{Candidate, Coding, Division, NodeColumns, Scorer, Sharing, Side, SplitConstraints};
use crate::data::{ByPosition, Kind, NodeRanks, Packing, Ranks};
use crate::support::buffer_pool::BufferPool;

/// The cells that one task of a parallel search should have at least.
const TASK_CELLS: usize = 1 << 15;

pub struct Choice {
    pub column: usize,
    pub candidate: Candidate,
    /// What the gain counts for against other columns'.
    pub merit: f64,
}

/// Buffers that outlast one node.
#[derive(Default)]
pub struct Scratch {
    /// By position, once a choice is applied.
    pub sides: Vec<Side>,
    pub(super) signed_weights: ByPosition<f64>,
    /// That of the latest offer, and that of the best choice so far.
    latest: Box<Trial>,
    pub(super) kept: Box<Trial>,
    buckets: Buckets,
    few_rows: FewRows,
    /// By place of a factor, its side and its code.
    pub(super) levels: Vec<(Side, u32)>,
}

/// What the search of one column leaves behind, for applying its split.
#[derive(Default)]
pub(super) struct Trial {
    pub ranks: NodeRanks,
    /// See [`RankedNode::order`].
    pub order: Vec<u64>,
    /// Where a list had to be made.
    pub list: Vec<u32>,
}

pub struct NodeSearch<'a> {
    pub columns: &'a NodeColumns<'a>,
    pub scorer: &'a dyn Scorer,
    pub scratch: &'a mut Scratch,
    /// See [`Scorer::tolerance`].
    pub tolerance: f64,
}

impl<'a> NodeSearch<'a> {
    /// `scorer` has loaded the node.
    #[inline(always)]
    pub fn new(
        columns: &'a NodeColumns<'a>,
        scorer: &'a dyn Scorer,
        scratch: &'a mut Scratch,
    ) -> Self {
        if let Coding::Ranks(_) = columns.coding {
            scratch.few_rows.load(scorer, columns.ranked_at);
        }
        NodeSearch { columns, scorer, scratch, tolerance: scorer.tolerance() }
    }

    /// The constraints that a later column must meet: of tied gains, the first wins.
    #[inline]
    pub fn beyond<'c>(
        &self,
        best: &Option<Choice>,
        constraints: SplitConstraints<'c>,
    ) -> SplitConstraints<'c> {
        let min_gain = best.as_ref().map(|best| best.merit + self.tolerance);
        SplitConstraints { min_gain: min_gain.unwrap_or(constraints.min_gain), ..constraints }
    }

    /// The best split on any column.
    pub fn best(&mut self, mut constraints: SplitConstraints) -> Option<Choice> {
        if self.columns.sharing != Sharing::Alone {
            return self.best_in_parallel(constraints);
        }
        let mut best = None;
        for nth in 0..self.columns.count() {
            if let Some(choice) = self.offer(self.columns.column(nth), constraints) {
                best = Some(self.keep(choice));
                constraints = self.beyond(&best, constraints);
            }
        }
        best
    }

    fn best_in_parallel(&mut self, constraints: SplitConstraints) -> Option<Choice> {
        let (columns, step) = (self.columns, self.columns_per_task());
        let spares = BufferPool::new(<(Box<Trial>, Buckets)>::default);
        let best_among = |start: usize| {
            let (mut best, mut kept) = (None, Box::default());
            spares.with(|(trial, buckets)| {
                for nth in start..columns.count().min(start + step) {
                    let (column, beyond) = (columns.column(nth), self.beyond(&best, constraints));
                    if let Some(choice) =
                        offer(columns, self.scorer, column, beyond, trial, buckets)
                    {
                        best = Some(choice);
                        std::mem::swap(trial, &mut kept);
                    }
                }
            });
            Some((best?, kept))
        };
        let starts = (0..columns.count()).into_par_iter().step_by(step);
        let finalists: Vec<_> = starts.filter_map(best_among).collect();
        finalists.into_iter().fold(None, |best, (next, trial)| {
            if next.merit <= self.beyond(&best, constraints).min_gain {
                return best;
            }
            self.scratch.kept = trial;
            Some(next)
        })
    }

    pub(super) fn columns_per_task(&self) -> usize {
        (TASK_CELLS * self.columns.count()).div_ceil(self.columns.cells())
    }

    /// The best split on one column. To be applied, it must be [kept](Self::keep) at once.
    #[inline(always)]
    pub fn offer(&mut self, column: usize, constraints: SplitConstraints) -> Option<Choice> {
        if !self.columns.may_vary(column) {
            return None;
        }
        let Scratch { latest, buckets, few_rows, .. } = self.scratch;
        if let Some(ranks) = self.columns.ranks(column)
            && few_rows.rows > 0
            && constraints.min_leaf_rows <= 1
            && constraints.chance.is_none()
            && let is_factor = self.columns.table.columns[column].kind() != Kind::Numeric
            && let Ok(candidate) = few_rows.best(ranks, is_factor, constraints.min_gain)
        {
            return candidate.map(|candidate| Choice { column, merit: candidate.gain, candidate });
        }
        offer(self.columns, self.scorer, column, constraints, latest, buckets)
    }

    /// Makes the latest offer the one that can be applied.
    #[inline]
    pub fn keep(&mut self, choice: Choice) -> Choice {
        std::mem::swap(&mut self.scratch.latest, &mut self.scratch.kept);
        choice
    }
}

#[inline(never)]
fn offer(
    columns: &NodeColumns,
    scorer: &dyn Scorer,
    column: usize,
    constraints: SplitConstraints,
    trial: &mut Trial,
    buckets: &mut Buckets,
) -> Option<Choice> {
    let candidate = match columns.ranks(column) {
        Some(ranks) => best_by_rank(columns, scorer, (column, ranks), constraints, trial, buckets),
        None => {
            let list = columns.list(column, &mut trial.list);
            if list.entries.is_empty() { None } else { scorer.best(&list, constraints) }
        }
    }?;
    let mut merit = candidate.gain;
    if let (Some(chance), Division::Groups { groups, left }) =
        (constraints.chance, &candidate.division)
    {
        let rows = |groups: &[Group]| groups.iter().map(|group| group.range().len()).sum();
        merit -= chance.gain([*left, groups.len()], [rows(&groups[..*left]), rows(groups)]);
    }
    Some(Choice { column, merit, candidate })
}

#[inline(always)]
fn best_by_rank(
    columns: &NodeColumns,
    scorer: &dyn Scorer,
    (index, all_ranks): (usize, &Ranks),
    constraints: SplitConstraints,
    Trial { ranks, order, list }: &mut Trial,
    buckets: &mut Buckets,
) -> Option<Candidate> {
    let (column, rows) = (&columns.table.columns[index], columns.ranked_at);
    let (has_buckets, order) = (
        scorer.has_buckets() && constraints.chance.is_none(),
        (column.kind() != Kind::Numeric).then_some(order),
    );
    if let Some(unread) = all_ranks.as_places(rows.len()).filter(|_| has_buckets) {
        let rows = match columns.histogram(index) {
            [] => RankedRows::Unread {
                ranks: unread,
                rows,
                places: ranks,
                pieces: columns.sharing.pieces(),
            },
            sums => RankedRows::Added(sums),
        };
        return scorer.best_by_rank(&mut RankedNode { rows, order, buckets }, constraints);
    }
    ranks.read(all_ranks, rows);
    if ranks.count() < 2 {
        return None;
    }
    // Buckets cannot leave out the rows that miss the value.
    if has_buckets && (constraints.places_missing || !ranks.has_missing) {
        let rows = RankedRows::Read(ranks);
        return scorer.best_by_rank(&mut RankedNode { rows, order, buckets }, constraints);
    }
    let packing = Packing::for_rows(rows.len());
    list.resize(rows.len(), 0);
    let exact_tags = ranks.sort((column, all_ranks), rows, packing, list);
    scorer.best(&columns.as_list(index, list, packing, exact_tags), constraints)
}
