//! The search over the columns of one node.

use rayon::prelude::*;

use super::lanes::{Costs, LaneSearch, Tile, UNUSED};
use super::leaders::Leaders;
use super::node_columns::NodeColumn;
use super::{
    BinBuffers, Candidate, Choice, Division, LaneRows, NodeColumns, Objective, Outline, Scorer,
    Side, SplitConstraints,
};
use crate::data::{BinFinder, ByPosition, LaneColumns, Method, RankBlock};
use crate::simd::cuts::LANES;
use crate::support::buffer_pool::BufferPool;

/// The cells that one task of a parallel search should have at least.
const TASK_CELLS: usize = 1 << 15;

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

/// What one thread needs to search a column or a tile.
#[derive(Default)]
pub(super) struct ColumnBuffers {
    pub sparse_list: Vec<u32>,
    finder: BinFinder,
    bins: BinBuffers,
    tile: Tile,
}

pub struct NodeSearch<'a> {
    pub columns: &'a NodeColumns<'a>,
    pub scorer: &'a dyn Scorer,
    pub scratch: &'a mut Scratch,
    /// Gains that differ by no more than this are tied.
    pub tolerance: f64,
    search: Search<'a>,
}

impl<'a> NodeSearch<'a> {
    /// `scorer` has loaded the node.
    #[inline(always)]
    pub fn new(
        columns: &'a NodeColumns<'a>,
        scorer: &'a dyn Scorer,
        scratch: &'a mut Scratch,
    ) -> Self {
        let search = Search::new(columns, scorer.objective());
        NodeSearch { columns, scorer, scratch, tolerance: search.outline.tolerance, search }
    }

    /// The best split on any column. Of tied gains, the first column's wins.
    pub fn best(&mut self, constraints: SplitConstraints) -> Option<Choice> {
        let Scratch { lane_rows, buffers, .. } = self.scratch;
        let [best] = self.search.all_but(None, constraints, lane_rows, buffers);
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
        let (search, Scratch { lane_rows, buffers, .. }) = (&self.search, &mut *self.scratch);
        let SplitConstraints { min_gain, min_leaf_rows, .. } =
            constraints(*columns.first()? as usize);
        let (mut best, rows) = ([None], self.columns.rows.len());
        if rows == 2
            && min_leaf_rows <= 1
            && let Some(choice) = search.first_to_part_two(columns, min_gain)
        {
            return Some(choice);
        }
        let mut leaders = Leaders::new(&mut best, min_gain, self.tolerance);
        let (most_lanes, mut is_loaded) = (columns.len().min(LANES), false);
        let mut columns = (0..).zip(columns);
        while columns.size_hint().0 > 0 && leaders.min_gain(UNUSED) < search.outline.max_gain {
            let (mut lanes, mut orders) = (LaneColumns::default(), [UNUSED; LANES]);
            let mut sources: [&[u16]; LANES] = [&[]; LANES];
            while lanes.count < LANES
                && let Some((order, &column)) = columns.next()
            {
                let column = column as usize;
                if let Some(ranks) = &self.columns.coding.columns[column].ranks
                    && let Some(narrow) = ranks.narrow()
                    && !ranks.is_factor
                    && search
                        .costs
                        .favour_lanes(most_lanes, rows.min((ranks.missing as usize).max(2) - 1))
                {
                    (sources[lanes.count], orders[lanes.count]) = (narrow, order);
                    lanes.push(column, ranks);
                } else {
                    search.column(column, order, constraints(column), buffers, &mut leaders);
                }
            }
            if !search.suits_lanes(&lanes) {
                for (&column, order) in lanes.columns[..lanes.count].iter().zip(orders) {
                    search.column(
                        column as usize,
                        order,
                        constraints(column as usize),
                        buffers,
                        &mut leaders,
                    );
                }
                continue;
            }
            if !std::mem::replace(&mut is_loaded, true) {
                search.load_lanes(lane_rows, min_leaf_rows);
            }
            buffers.tile.gather(&sources[..lanes.count], lane_rows.arranged(self.columns.indices));
            let (outline, places_missing) =
                (&search.outline, &|column| constraints(column).places_missing);
            let tile = LaneSearch {
                outline,
                rows: lane_rows,
                row_count: rows,
                columns: &lanes,
                orders,
                min_leaf_rows,
                places_missing,
            };
            buffers.tile.search(&tile, &mut leaders);
        }
        let [best] = best;
        best
    }
}

/// One objective on one node's columns.
pub(super) struct Search<'a> {
    columns: &'a NodeColumns<'a>,
    objective: &'a dyn Objective,
    outline: Outline<'a>,
    costs: Costs,
}

impl<'a> Search<'a> {
    #[inline(always)]
    pub fn new(columns: &'a NodeColumns<'a>, objective: &'a dyn Objective) -> Self {
        let outline = objective.outline();
        let costs = match columns.coding.method {
            Method::Quickest => Costs::new(&outline, columns.rows.len()),
            method => Costs { column: usize::from(method == Method::Lanes), cut: 0 },
        };
        Search { columns, objective, outline, costs }
    }

    /// The `BEST` columns of all but one, the best first.
    pub fn all_but<const BEST: usize>(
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
        let (lane_rows, sparse) = (&*lane_rows, columns.sparse_columns());
        // The parts of the work are the blocks, the loose columns, and the sparse columns.
        let parts = coding.blocks.len() + coding.loose.len() + sparse.len();
        let search_parts = |parts: std::ops::Range<usize>, buffers: &mut ColumnBuffers| {
            let mut best = [const { None }; BEST];
            let leaders =
                &mut Leaders::new(&mut best, constraints.min_gain, self.outline.tolerance);
            for part in parts {
                let Some(nth) = part.checked_sub(coding.blocks.len()) else {
                    self.block(
                        &coding.blocks[part],
                        skipped,
                        constraints,
                        lane_rows,
                        buffers,
                        leaders,
                    );
                    continue;
                };
                let column = match nth.checked_sub(coding.loose.len()) {
                    Some(nth) if !columns.may_have_entries(nth, constraints.min_leaf_rows) => {
                        continue;
                    }
                    Some(nth) => sparse[nth],
                    None => coding.loose[nth],
                };
                if skipped != Some(column as usize) {
                    self.column(column as usize, column, constraints, buffers, leaders);
                }
            }
            best
        };
        if !columns.is_shared {
            return search_parts(0..parts, buffers);
        }
        let cells = coding.cells(columns.rows.len(), columns.sparse.map(|own| own.0));
        let (step, spares) =
            ((TASK_CELLS * parts).div_ceil(cells).max(1), BufferPool::new(ColumnBuffers::default));
        spares.with(|spare| std::mem::swap(spare, buffers));
        let search_from =
            |start| spares.with(|own| search_parts(start..parts.min(start + step), own));
        let finalists: Vec<_> = (0..parts).into_par_iter().step_by(step).map(search_from).collect();
        spares.with(|spare| std::mem::swap(spare, buffers));
        let mut best = [const { None }; BEST];
        let mut leaders = Leaders::new(&mut best, constraints.min_gain, self.outline.tolerance);
        finalists.into_iter().flatten().flatten().for_each(|choice| leaders.insert(choice));
        best
    }

    /// Two rows divide in only one way, so the first column in which they differ is the best.
    /// `None` if a factor or a missing value comes before any such.
    #[inline]
    fn first_to_part_two(&self, columns: &[u32], min_gain: f64) -> Option<Choice> {
        let (coding, gain) = (self.columns.coding, self.outline.max_gain);
        if coding.method != Method::Quickest || gain == f64::INFINITY || gain <= min_gain {
            return None;
        }
        for (order, &column) in (0..).zip(columns) {
            let ranks = coding.columns[column as usize].ranks.as_ref()?;
            let [first, second] = [0, 1].map(|position| ranks.get(self.columns.indices[position]));
            if ranks.is_factor || first.max(second) == ranks.missing {
                return None;
            }
            if first != second {
                let division = Division::RankCut { low: first.min(second), missing: Side::Neither };
                let candidate =
                    Candidate { gain, penalised_gain: gain, is_reversed: false, division };
                return Some(Choice { column: column as usize, order, candidate });
            }
        }
        None
    }

    #[inline]
    fn suits_lanes(&self, lanes: &LaneColumns) -> bool {
        let cuts = self.columns.rows.len().min(lanes.values.max(2) - 1);
        self.costs.favour_lanes(lanes.count, cuts)
    }

    #[inline]
    fn load_lanes(&self, rows: &mut LaneRows, min_leaf_rows: usize) {
        let fill = |rows: &mut _| self.objective.fill_lanes(self.columns.indices, rows);
        rows.load(self.columns.rows.len(), self.outline.weighting, min_leaf_rows, fill);
    }

    fn block(
        &self,
        block: &RankBlock,
        skipped: Option<usize>,
        constraints: SplitConstraints,
        rows: &LaneRows,
        buffers: &mut ColumnBuffers,
        leaders: &mut Leaders,
    ) {
        let (columns, outline) = (&block.lanes, &self.outline);
        let (mut orders, skipped) =
            (columns.columns, skipped.map_or(UNUSED, |column| column as u32));
        for (lane, order) in orders.iter_mut().enumerate() {
            *order = if (lane < columns.count) & (*order != skipped) { *order } else { UNUSED };
        }
        if leaders.min_gain(orders.into_iter().fold(UNUSED, u32::min)) >= outline.max_gain {
            return;
        }
        if !self.suits_lanes(columns) {
            for column in orders.into_iter().filter(|&order| order != UNUSED) {
                self.column(column as usize, column, constraints, buffers, leaders);
            }
            return;
        }
        buffers.tile.copy_block(block, rows.arranged(self.columns.indices));
        let (min_leaf_rows, places_missing) =
            (constraints.min_leaf_rows, &|_| constraints.places_missing);
        let search = LaneSearch {
            outline,
            rows,
            row_count: self.columns.rows.len(),
            columns,
            orders,
            min_leaf_rows,
            places_missing,
        };
        buffers.tile.search(&search, leaders);
    }

    /// Offers one column's best split to the leaders.
    #[inline(never)]
    fn column(
        &self,
        column: usize,
        order: u32,
        constraints: SplitConstraints,
        ColumnBuffers { sparse_list, finder, bins: buffers, .. }: &mut ColumnBuffers,
        leaders: &mut Leaders,
    ) {
        let (columns, min_gain) = (self.columns, leaders.min_gain(order));
        if min_gain >= self.outline.max_gain {
            return;
        }
        let constraints = SplitConstraints { min_gain, ..constraints };
        let candidate = match columns.read(column, constraints.min_leaf_rows, sparse_list) {
            NodeColumn::List(list) => self.objective.best_in_list(&list, constraints),
            NodeColumn::Ranks(ranks) if ranks.vary_among(columns.indices) => {
                let bins = finder.find(
                    ranks,
                    columns.indices,
                    (&columns.table.columns[column], columns.rows),
                );
                self.objective.best_in_bins(&bins, buffers, constraints)
            }
            _ => None,
        };
        if let Some(candidate) = candidate {
            leaders.insert(Choice { column, order, candidate });
        }
    }
}
