//! One thread's part in the search of a node: a column by itself, or a tile of them.

use std::ops::Range;

use super::lanes::{LaneSearch, RankTile, UNUSED};
use super::leaders::Leaders;
use super::node_columns::NodeColumn;
use super::search::Goal;
use super::{BinBuffers, Choice, LaneRows, SplitConstraints};
use crate::data::{BinFinder, LaneColumns, RankBlock};
use crate::simd::cuts::LANES;

/// Buffers that outlast one node.
#[derive(Default)]
pub(super) struct ColumnBuffers {
    pub sparse_list: Vec<u32>,
    pub tile: RankTile,
    finder: BinFinder,
    bins: BinBuffers,
}

pub(super) struct Searcher<'a> {
    goal: &'a Goal<'a>,
    pub buffers: &'a mut ColumnBuffers,
    leaders: Leaders<'a>,
    constraints: SplitConstraints<'a>,
}

impl<'a> Searcher<'a> {
    /// It keeps as many of the best columns as `best` has room for.
    #[inline]
    pub fn new(
        goal: &'a Goal<'a>,
        buffers: &'a mut ColumnBuffers,
        best: &'a mut [Option<Choice>],
        constraints: SplitConstraints<'a>,
    ) -> Self {
        let leaders = Leaders::new(best, constraints.min_gain, goal.outline.tolerance);
        Searcher { goal, buffers, leaders, constraints }
    }

    /// Whether a column of this [order](Choice::order) could still join the leaders.
    #[inline]
    pub fn has_hope(&self, order: u32) -> bool {
        self.leaders.min_gain(order) < self.goal.outline.max_gain
    }

    /// Searches the columns in some of the node's [slots](super::NodeColumns::slots), but for one.
    pub fn slots(&mut self, slots: Range<usize>, skipped: u32, lane_rows: &LaneRows) {
        let (columns, least) = (self.goal.columns, self.constraints.min_leaf_rows);
        let (blocks, loose) = (&columns.coding.blocks, &columns.coding.loose);
        for (nth, block) in
            blocks.iter().enumerate().take(slots.end.div_ceil(LANES)).skip(slots.start / LANES)
        {
            let lanes =
                slots.start.saturating_sub(nth * LANES)..(slots.end - nth * LANES).min(LANES);
            self.block(block, lanes, skipped, lane_rows);
        }
        let blocked = blocks.len() * LANES;
        for nth in slots.start.saturating_sub(blocked)..slots.end.saturating_sub(blocked) {
            let column =
                loose.get(nth).copied().or_else(|| columns.sparse_column(nth - loose.len(), least));
            if let Some(column) = column.filter(|&column| column != skipped) {
                self.column(column as usize, column, self.constraints);
            }
        }
    }

    /// Searches some `lanes` of a block one by one or, if they include the first, all as a tile.
    fn block(&mut self, block: &RankBlock, lanes: Range<usize>, skipped: u32, rows: &LaneRows) {
        let (columns, mut orders, constraints) =
            (&block.lanes, block.lanes.columns, self.constraints);
        for (lane, order) in orders.iter_mut().enumerate() {
            *order = if (lane < columns.count) & (*order != skipped) { *order } else { UNUSED };
        }
        if !self.goal.suits_lanes(columns) {
            for &column in orders[lanes].iter().filter(|&&order| order != UNUSED) {
                self.column(column as usize, column, constraints);
            }
        } else if lanes.start == 0 && self.has_hope(orders.into_iter().fold(UNUSED, u32::min)) {
            self.buffers.tile.copy_block(block, rows.arranged(self.goal.columns.indices));
            self.tile(rows, columns, orders, &|_| constraints.places_missing);
        }
    }

    /// Searches the tile, which has been filled with these columns.
    #[inline]
    pub fn tile(
        &mut self,
        rows: &LaneRows,
        columns: &LaneColumns,
        orders: [u32; LANES],
        places_missing: &dyn Fn(usize) -> bool,
    ) {
        let (outline, row_count) = (&self.goal.outline, self.goal.columns.rows.len());
        let min_leaf_rows = self.constraints.min_leaf_rows;
        let search =
            LaneSearch { outline, rows, row_count, columns, orders, min_leaf_rows, places_missing };
        self.buffers.tile.search(&search, &mut self.leaders);
    }

    #[inline(never)]
    pub fn column(&mut self, column: usize, order: u32, constraints: SplitConstraints) {
        if !self.has_hope(order) {
            return;
        }
        let Goal { columns, objective, .. } = *self.goal;
        let ColumnBuffers { sparse_list, finder, bins: buffers, .. } = self.buffers;
        let constraints =
            SplitConstraints { min_gain: self.leaders.min_gain(order), ..constraints };
        let candidate = match columns.read(column, constraints.min_leaf_rows, sparse_list) {
            NodeColumn::List(list) => objective.best_in_list(&list, constraints),
            NodeColumn::Ranks(ranks) if ranks.vary_among(columns.indices) => {
                let source = (&columns.table.columns[column], columns.rows);
                objective.best_in_bins(
                    &finder.find(ranks, columns.indices, source),
                    buffers,
                    constraints,
                )
            }
            _ => None,
        };
        if let Some(candidate) = candidate {
            self.leaders.insert(Choice { column, order, candidate });
        }
    }
}
