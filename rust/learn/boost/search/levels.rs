//! The best division of a factor's levels.

use super::threshold::{Cuts, best_in_order, score_terms};
use super::totals::Totals;
use super::{ColumnQuery, GradStats, Sides, SplitInfo};
use crate::tree::ROUNDING;

/// Levels are ordered as if each had this many more rows at the node's mean.
const PRIOR_ROWS: f64 = 10.0;

/// Scratch space.
#[derive(Default)]
pub struct LevelSearch {
    /// Each level that has rows: the key that it is sorted by, and its bin.
    order: Vec<(f64, usize)>,
}

/// A cut of the sorted levels.
struct Cut {
    /// The children's score, less the `charge` for what such a cut gains by chance.
    penalised_score: f64,
    charge: f64,
    /// How many levels go left, and their total.
    levels: usize,
    left: GradStats,
}

impl LevelSearch {
    /// Orders the levels by their shrunken mean gradient, and cuts that order (Fisher 1958).
    pub fn best(
        &mut self,
        totals: &Totals<impl Fn(usize) -> GradStats>,
        query: ColumnQuery,
        scores: &mut Vec<(usize, f64)>,
    ) -> Option<SplitInfo> {
        let (LevelSearch { order }, all, rules) = (self, totals.all, query.node.rules);
        let mean = all.gradient as f64 / all.hessian as f64;
        let prior = PRIOR_ROWS * all.hessian as f64 / all.rows as f64;
        // No split scores more than giving every level a leaf of its own.
        let alone =
            |stats: GradStats| (stats.gradient as f64).powi(2) / stats.hessian.max(1) as f64;
        let mut ceiling = alone(totals.missing());
        order.clear();
        for (bin, stats) in (0..totals.bins).map(|bin| (bin, totals.bin(bin))) {
            if stats.rows > 0 {
                let (gradient, hessian) = (stats.gradient as f64, stats.hessian as f64);
                ceiling += alone(stats);
                order.push(((mean * hessian - gradient) / (hessian + prior), bin));
            }
        }
        if order.is_empty() || ceiling * (1.0 + 1e-9) <= query.bar() {
            return None;
        }
        order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));

        // Levels that tie stay together, so that their names play no part.
        let tied = order.chunk_by(|a, b| a.0 == b.0);
        let (missing, chance) = (totals.missing(), rules.chance(all));
        let score = |side| rules.score(side, query.node.bounds);
        let mut best = Cut {
            penalised_score: query.bar(),
            charge: 0.0,
            levels: order.len(),
            left: totals.present,
        };
        let (mut levels, mut sum) = (0, GradStats::default());
        for group in tied {
            sum = group.iter().fold(sum, |sum, level| sum + totals.bin(level.1));
            levels += group.len();
            if levels == order.len() {
                break;
            }
            for left in [sum, sum + missing].into_iter().take(1 + usize::from(missing.rows > 0)) {
                let (right, bar) = (all - left, best.penalised_score);
                let [top, bottom] = score_terms(left, right, rules.l2);
                if top > bar * bottom && rules.can_be_leaf(left) && rules.can_be_leaf(right) {
                    let charge =
                        chance.gain([levels, order.len()], [left.rows as usize, all.rows as usize]);
                    let bar = bar + bar.abs() * ROUNDING + charge;
                    if top > bar * bottom && score(left) + score(right) > bar {
                        let penalised_score = score(left) + score(right) - charge;
                        best = Cut { penalised_score, charge, levels, left: sum };
                    }
                }
            }
        }
        // The two sides are now two bins, and it remains to place the missing values.
        let through = |side: usize| if side == 0 { best.left } else { totals.present };
        let split = best_in_order(&Totals::new(through, 2, all), query, Cuts::All, scores)?;
        let (charge, lefts) = if split.sides == Sides::Present {
            (0.0, order.len())
        } else {
            (best.charge, best.levels)
        };
        let penalised_gain = Some(split.gain - charge).filter(|&gain| gain > 0.0)?;
        let (left, right) = order.split_at(lefts);
        let sides = [left, right].map(|side| side.iter().map(|level| level.1).collect());
        Some(SplitInfo { penalised_gain, sides: Sides::Levels(sides), ..split })
    }
}
