//! The search over the columns of one node.

use rayon::prelude::*;

use super::lanes::{Costs, UNUSED};
use super::leaders::Leaders;
use super::searcher::{ColumnBuffers, Searcher};
use super::{
    Candidate, Choice, Division, LaneRows, NodeColumns, Objective, Outline, Scorer, Side,
    SplitConstraints,
};
use crate::data::{ByPosition, LaneColumns, Method};
use crate::simd::cuts::LANES;
use crate::support::buffer_pool::BufferPool;

/// The [work](crate::data::Coding::work) that one task of a parallel search should have at least.
const TASK_WORK: usize = 1 << 15;

/// Buffers that outlast one node.
#[derive(Default)]
pub struct Scratch {
    /// By position, once a choice is applied.
    pub sides: Vec<Side>,
    /// By rank of a factor.
    pub(super) level_sides: Vec<Side>,
    pub(super) signed_weights: ByPosition<f64>,
    pub(super) lane_rows: LaneRows,
    pub(super) buffers: ColumnBuffers,
}

pub struct NodeSearch<'a> {
    pub columns: &'a NodeColumns<'a>,
    pub scorer: &'a dyn Scorer,
    pub scratch: &'a mut Scratch,
    /// Gains that differ by no more than this are tied.
    pub tolerance: f64,
    goal: Goal<'a>,
}

impl<'a> NodeSearch<'a> {
    /// `scorer` has loaded the node.
    #[inline(always)]
    pub fn new(
        columns: &'a NodeColumns<'a>,
        scorer: &'a dyn Scorer,
        scratch: &'a mut Scratch,
    ) -> Self {
        let goal = Goal::new(columns, scorer.objective());
        NodeSearch { columns, scorer, scratch, tolerance: goal.outline.tolerance, goal }
    }

    /// The best split on any column. Of tied gains, the first column's wins.
    pub fn best(&mut self, constraints: SplitConstraints) -> Option<Choice> {
        let Scratch { lane_rows, buffers, .. } = self.scratch;
        let [best] = self.goal.best_of_all_but(None, constraints, lane_rows, buffers);
        best
    }

    /// The best split on some columns, whose constraints may differ only in `places_missing` and
    /// `chance`. Of tied gains, the first one's wins.
    #[inline]
    pub fn best_among<'c>(
        &mut self,
        columns: &[u32],
        constraints: impl Fn(usize) -> SplitConstraints<'c>,
    ) -> Option<Choice> {
        let (goal, Scratch { lane_rows, buffers, .. }) = (&self.goal, &mut *self.scratch);
        let (shared, rows) = (constraints(*columns.first()? as usize), self.columns.rows.len());
        if let Some(choice) = goal.first_to_part_two_rows(columns, shared) {
            return Some(choice);
        }
        let (mut best, most_lanes, mut is_loaded) = ([None], columns.len().min(LANES), false);
        let mut searcher = Searcher::new(goal, buffers, &mut best, shared);
        let mut columns = (0..).zip(columns);
        while columns.size_hint().0 > 0 && searcher.has_hope(UNUSED) {
            // Fills one tile with the columns that suit it, and searches the others on the way.
            let (mut lanes, mut orders) = (LaneColumns::default(), [UNUSED; LANES]);
            let mut sources: [&[u16]; LANES] = [&[]; LANES];
            while lanes.count < LANES
                && let Some((order, &column)) = columns.next()
            {
                let column = column as usize;
                if let Some(ranks) = &self.columns.coding.columns[column].ranks
                    && let Some(narrow) = ranks.narrow().filter(|_| !ranks.is_factor)
                    && goal.costs.favour_lanes(most_lanes, rows, ranks.missing as usize)
                {
                    (sources[lanes.count], orders[lanes.count]) = (narrow, order);
                    lanes.push(column, ranks);
                } else {
                    searcher.column(column, order, constraints(column));
                }
            }
            if goal.suits_lanes(&lanes) {
                if !std::mem::replace(&mut is_loaded, true) {
                    goal.load_lanes(lane_rows, shared.min_leaf_rows);
                }
                searcher
                    .buffers
                    .tile
                    .gather(&sources[..lanes.count], lane_rows.arranged(self.columns.indices));
                searcher
                    .tile(lane_rows, &lanes, orders, &|column| constraints(column).places_missing);
            } else {
                for (&column, order) in lanes.columns[..lanes.count].iter().zip(orders) {
                    searcher.column(column as usize, order, constraints(column as usize));
                }
            }
        }
        let [best] = best;
        best
    }
}

/// One objective on one node's columns.
pub(super) struct Goal<'a> {
    pub columns: &'a NodeColumns<'a>,
    pub objective: &'a dyn Objective,
    pub outline: Outline<'a>,
    costs: Costs,
}

impl<'a> Goal<'a> {
    #[inline(always)]
    pub fn new(columns: &'a NodeColumns<'a>, objective: &'a dyn Objective) -> Self {
        let outline = objective.outline();
        let costs = match columns.coding.method {
            Method::Quickest => Costs::new(&outline, columns.rows.len()),
            method => Costs { column: usize::from(method == Method::Lanes), cut: 0 },
        };
        Goal { columns, objective, outline, costs }
    }

    /// The `BEST` columns of all but one, the best first.
    pub fn best_of_all_but<const BEST: usize>(
        &self,
        skipped: Option<usize>,
        constraints: SplitConstraints,
        lane_rows: &mut LaneRows,
        buffers: &mut ColumnBuffers,
    ) -> [Option<Choice>; BEST] {
        let (columns, coding) = (self.columns, self.columns.coding);
        if coding.blocks.iter().any(|block| self.suits_lanes(&block.lanes)) {
            self.load_lanes(lane_rows, constraints.min_leaf_rows);
        }
        let (lane_rows, skipped) = (&*lane_rows, skipped.map_or(UNUSED, |column| column as u32));
        let slots = columns.slots();
        let search = |slots, buffers: &mut ColumnBuffers| {
            let mut best = [const { None }; BEST];
            Searcher::new(self, buffers, &mut best, constraints).slots(slots, skipped, lane_rows);
            best
        };
        if !columns.is_shared {
            return search(0..slots, buffers);
        }
        let work = coding.work(columns.rows.len(), columns.sparse.map(|own| own.0));
        let step = (TASK_WORK * slots).div_ceil(work).max(1);
        let spares = BufferPool::new(ColumnBuffers::default);
        spares.with(|spare| std::mem::swap(spare, buffers));
        let search_from = |start| spares.with(|own| search(start..slots.min(start + step), own));
        let finalists: Vec<_> = (0..slots).into_par_iter().step_by(step).map(search_from).collect();
        spares.with(|spare| std::mem::swap(spare, buffers));
        let mut best = [const { None }; BEST];
        let mut leaders = Leaders::new(&mut best, constraints.min_gain, self.outline.tolerance);
        finalists.into_iter().flatten().flatten().for_each(|choice| leaders.insert(choice));
        best
    }

    /// Two rows divide in only one way, so the first column in which they differ is the best.
    /// `None` for more rows, or if a factor or a missing value comes before any such column.
    #[inline]
    fn first_to_part_two_rows(
        &self,
        columns: &[u32],
        constraints: SplitConstraints,
    ) -> Option<Choice> {
        let (coding, gain) = (self.columns.coding, self.outline.max_gain);
        let &[first_row, second_row] = self.columns.indices else { return None };
        let is_allowed = constraints.min_leaf_rows <= 1 && gain > constraints.min_gain;
        if coding.method != Method::Quickest || gain == f64::INFINITY || !is_allowed {
            return None;
        }
        for (order, &column) in (0..).zip(columns) {
            let ranks = coding.columns[column as usize].ranks.as_ref()?;
            let (first, second) = (ranks.get(first_row), ranks.get(second_row));
            if ranks.is_factor || first.max(second) == ranks.missing {
                return None;
            }
            if first != second {
                let division = Division::RankCut { low: first.min(second), missing: Side::Neither };
                return Some(Choice {
                    column: column as usize,
                    order,
                    candidate: Candidate::new(gain, division),
                });
            }
        }
        None
    }

    #[inline]
    pub fn suits_lanes(&self, lanes: &LaneColumns) -> bool {
        self.costs.favour_lanes(lanes.count, self.columns.rows.len(), lanes.values)
    }

    #[inline]
    fn load_lanes(&self, rows: &mut LaneRows, min_leaf_rows: usize) {
        let fill = |rows: &mut _| self.objective.fill_lanes(self.columns.indices, rows);
        rows.load(self.columns.rows.len(), self.outline.weighting, min_leaf_rows, fill);
    }
}
