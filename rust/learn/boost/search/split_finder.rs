//! Finds the best splits in one panel of a node's histogram.

use super::levels::LevelSearch;
use super::screen::Bound;
use super::threshold::{Cuts, best_in_order, just_below};
use super::totals::{totals_of, with_missing_first};
use super::{CellFormat, Columns, Group, LANES, NodeQuery, PackedGradHess, Panel, SplitInfo};
use crate::data::bins::Scheme;
use crate::simd::{turn_by_turn, widely_vectorised};
use crate::support::random::hash;

/// The bound of a column that the screen cannot judge.
const UNSCREENED: Bound = Bound::MAX;
const MAX_SCREENED_DRAWN_BINS: u32 = 64;

/// The splits of one node that were at some time the best so far, or tied with it.
#[derive(Default)]
pub struct Contenders {
    pub splits: Vec<SplitInfo>,
    /// The highest penalised gain among them.
    pub highest: f64,
}

/// One column at one node.
#[derive(Clone, Copy)]
pub struct ColumnQuery<'a> {
    pub node: &'a NodeQuery,
    pub column: usize,
    /// 1 if the answer may only rise with the column, -1 if it may only fall, and else 0.
    pub direction: i8,
    /// The score, as one leaf, of the rows that have a say.
    pub unsplit: f64,
    /// The penalised gain that another column has reached.
    pub to_beat: f64,
}

impl ColumnQuery<'_> {
    /// A split that scores no more than this neither wins nor ties.
    #[inline(always)]
    pub fn bar(&self) -> f64 {
        just_below(self.unsplit + self.to_beat)
    }
}

/// Scratch space.
#[derive(Default)]
pub struct SplitFinder {
    /// Each cell's bound, with the missing values on the right and on the left.
    bounds: [Vec<Bound>; 2],
    shifted: Vec<PackedGradHess>,
    contenders: Vec<Contender>,
    scores: Vec<(usize, f64)>,
    levels: LevelSearch,
}

/// A column that may hold the best split.
#[derive(Clone, Copy)]
struct Contender {
    bound: Bound,
    group: usize,
    lane: usize,
}

/// A panel of running totals.
#[derive(Clone, Copy)]
pub struct PanelTotals<'a> {
    pub panel: &'a Panel,
    pub cells: &'a [PackedGradHess],
    pub format: CellFormat,
}

impl PanelTotals<'_> {
    #[inline(always)]
    fn has_missing(&self, group: &Group, lane: usize, node: &NodeQuery) -> bool {
        totals_of(self.cells, self.format, group, lane, node.stats).missing().rows > 0
    }
}

impl SplitFinder {
    pub fn search(
        &mut self,
        totals: PanelTotals,
        columns: Columns,
        node: &NodeQuery,
        leaders: &mut Contenders,
    ) {
        let needed =
            |leaders: &Contenders| node.screen.needed_for(just_below(node.score + leaders.highest));
        let mut least = needed(leaders);
        widely_vectorised(
            #[inline(always)]
            || self.find_contenders(totals, columns, node, least),
        );
        // The likeliest column goes first, so that it rules out most of the others.
        let likeliness = |&index: &usize| self.contenders[index].bound.wrapping_add(1);
        if let Some(likeliest) = (0..self.contenders.len()).max_by_key(likeliness) {
            self.contenders.swap(0, likeliest);
        }
        for index in 0..self.contenders.len() {
            let contender = self.contenders[index];
            if contender.bound >= least
                && let Some(split) = self.best_of(contender, totals, columns, node, leaders.highest)
            {
                leaders.highest = leaders.highest.max(split.penalised_gain);
                leaders.splits.push(split);
                least = needed(leaders);
            }
        }
    }

    /// Lists the columns that the node may use, but for those whose bounds are below `least`.
    #[inline(always)]
    fn find_contenders(
        &mut self,
        totals: PanelTotals,
        columns: Columns,
        node: &NodeQuery,
        least: Bound,
    ) {
        let panel = totals.panel;
        self.contenders.clear();
        let mut sides = 0;
        // A drawn cut is no better than the best, but to find that out pays only for few bins.
        if !node.draws_thresholds || panel.groups[0].lanes()[0].bins <= MAX_SCREENED_DRAWN_BINS {
            let in_group = |group: &Group| {
                (0..group.lanes().len()).any(|lane| totals.has_missing(group, lane, node))
            };
            let has_missing = panel.has_missing && panel.groups.iter().any(in_group);
            if self.screen(totals, node, has_missing) < least && !has_missing && !panel.has_levels {
                return;
            }
            sides = 1 + usize::from(has_missing);
        }
        for (number, group) in panel.groups.iter().enumerate() {
            let mut highest = [0; LANES];
            for bounds in &self.bounds[..sides] {
                highest = highest_by_lane(&bounds[group.cells.clone()], highest);
            }
            if group.stride == 1 {
                highest[0] = highest.into_iter().fold(0, Bound::max);
            }
            for (index, lane) in group.lanes().iter().enumerate() {
                // Rows that have no say change the total, which the screen took to be the node's.
                let ignores_rows = sides == 2
                    && !columns.bins[lane.column].learns_missing
                    && totals.has_missing(group, index, node);
                let is_screened = sides > 0 && lane.is_ordered && !ignores_rows;
                let bound = if is_screened { highest[index] } else { UNSCREENED };
                if bound >= least && node.may_use(lane.column) {
                    self.contenders.push(Contender { bound, group: number, lane: index });
                }
            }
        }
    }

    /// Fills in the bounds, and returns the highest.
    #[inline(always)]
    fn screen(&mut self, totals: PanelTotals, node: &NodeQuery, has_missing: bool) -> Bound {
        let (PanelTotals { panel, cells, format }, size) = (totals, totals.panel.cells.len());
        let mut highest = 0;
        for (side, bounds) in self.bounds.iter_mut().enumerate() {
            bounds.resize(bounds.len().max(size), 0);
            if side == 1 && !has_missing {
                break;
            }
            let mut cells = cells;
            if side == 1 {
                self.shifted.resize(self.shifted.len().max(cells.len()), PackedGradHess::default());
                for (plane, shifted) in cells.chunks(size).zip(self.shifted.chunks_mut(size)) {
                    with_missing_first(panel, plane, shifted);
                }
                cells = &self.shifted[..cells.len()];
            }
            highest = highest.max(node.screen.bound(cells, format, &mut bounds[..size]));
        }
        highest
    }

    /// May pass over a split whose penalised gain is below `to_beat`.
    #[inline(always)]
    fn best_of(
        &mut self,
        Contender { bound, group, lane }: Contender,
        PanelTotals { panel, cells, format }: PanelTotals,
        columns: Columns,
        node: &NodeQuery,
        to_beat: f64,
    ) -> Option<SplitInfo> {
        let group = &panel.groups[group];
        let column = group.lanes()[lane].column;
        let (bins, direction) = (&columns.bins[column], columns.directions[column] * node.sign);
        let mut query = ColumnQuery { node, column, direction, unsplit: node.score, to_beat };
        let mut totals = totals_of(cells, format, group, lane, node.stats);
        // Missing values that are too few to learn from have no say, and follow the larger side.
        if !bins.learns_missing && totals.missing().rows > 0 {
            totals.all = totals.present;
            query.unsplit = node.rules.score(totals.all, node.bounds);
        }
        let mut split = match bins.scheme {
            Scheme::Levels { .. } => self.levels.best(&totals, query, &mut self.scores)?,
            Scheme::Cuts(_) => {
                let cuts = if node.draws_thresholds {
                    Cuts::Drawn(hash(node.key, column as u64))
                } else if bound == UNSCREENED {
                    Cuts::All
                } else {
                    let bounds = self.bounds.each_ref().map(|all| &all[group.cells.start + lane..]);
                    Cuts::Screened { bounds, stride: group.stride, highest: bound }
                };
                best_in_order(&totals, query, cuts, &mut self.scores)?
            }
        };
        if !split.missing_goes_right {
            split.left = split.left + (node.stats - totals.all);
        }
        Some(split)
    }
}

/// The highest bound in each lane of a group, or else `floors`.
#[inline(always)]
fn highest_by_lane(bounds: &[Bound], floors: [Bound; LANES]) -> [Bound; LANES] {
    #[inline(always)]
    fn raise<const N: usize>(mut highest: [Bound; N], lines: &[[Bound; N]]) -> [Bound; N] {
        for line in lines {
            turn_by_turn();
            for lane in 0..N {
                highest[lane] = highest[lane].max(line[lane]);
            }
        }
        highest
    }
    let (long, rest) = bounds.as_chunks::<{ 4 * LANES }>();
    let highest = raise(floors, rest.as_chunks().0);
    if long.is_empty() {
        highest
    } else {
        raise(highest, raise([0; 4 * LANES], long).as_chunks().0)
    }
}
