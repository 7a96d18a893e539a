//! The search, with its screen and its subtraction, against trying every cut of every column.

use std::sync::Arc;

use super::*;
use crate::learn::boost::command::{Aggregate, Command};
use crate::learn::boost::histogram::{Histogram, HistogramBuilder};
use crate::learn::boost::quantise::bits_for;
use crate::learn::boost::samples::{Sample, formats};
use crate::support::error::Result;
use crate::support::job::Job;

/// One histogram.
struct Summed(HistogramBuilder, Histogram, CellFormat);

impl Rows for Summed {
    fn take(&mut self, _: &[Command], _: &Job) -> Result<Aggregate> {
        unreachable!("the search sends no commands")
    }

    fn add_histogram(&self, _: usize, panel: usize, cells: &mut [PackedGradHess]) {
        self.0.add_to(cells, &self.1, panel, self.2);
    }

    fn lookahead(&self) -> usize {
        1
    }
}

fn total(sums: impl IntoIterator<Item = GradStats>) -> GradStats {
    sums.into_iter().fold(GradStats::default(), |sum, stats| sum + stats)
}

/// The highest gain of a column, if any is allowed.
fn brute_force(
    sample: &Sample,
    rows: &[u32],
    node: &NodeQuery,
    column: usize,
    direction: i8,
) -> f64 {
    let (mut sums, rules) = (sample.sums_by_bin(column, rows), node.rules);
    let missing = sums.pop().filter(|_| sample.bins[column].learns_missing).unwrap_or_default();
    let present = total(sums.iter().copied());
    let gain = |left: GradStats, direction: i8| {
        let (all, score) = (present + missing, |stats| rules.score(stats, node.bounds));
        let rise = rules.value(all - left, node.bounds) - rules.value(left, node.bounds);
        let is_allowed = rules.can_be_leaf(left)
            && rules.can_be_leaf(all - left)
            && f64::from(direction) * rise >= 0.0;
        if is_allowed { score(left) + score(all - left) - score(all) } else { 0.0 }
    };
    let (mut best, mut left) = (gain(present, 0), GradStats::default());
    for sum in sums {
        left = left + sum;
        if (1..present.rows).contains(&left.rows) {
            best = best.max(gain(left, direction)).max(gain(left + missing, direction));
        }
    }
    best
}

#[test]
fn a_summed_node_and_a_subtracted_one_get_the_best_split() {
    let mut found_any = 0;
    for seed in 0..24 {
        let width = [1, 2, 5, 12, 45][seed as usize % 5];
        let sample = Sample::new(seed, 1500, width);
        let (units, format) = (sample.units, formats(&sample)[usize::from(seed % 7 < 2)]);
        let directions: Vec<i8> =
            (0..width as u64).map(|at| [0, 1, -1, 0][((at + seed / 3) % 4) as usize]).collect();
        let rules = Regularisation {
            l2: [0.0, 1.0, 300.0][seed as usize % 3] * units.hessian,
            path_smoothing: 0.0,
            min_rows: [1, 20][usize::from(seed % 4 == 0)],
            min_hessian: (units.hessian * [0.0, 0.5][usize::from(seed % 8 > 5)]) as i64,
            noise: 0.0,
            skewness: 0.0,
        };
        let limit =
            [f64::INFINITY, 0.4 * units.gradient / units.hessian][usize::from(seed % 6 > 3)];
        let query = |rows: &[u32]| {
            let (stats, bounds) =
                (total(rows.iter().map(|&row| sample.stats(row))), (-limit, limit));
            NodeQuery {
                stats,
                score: rules.score(stats, bounds),
                rules,
                bounds,
                screen: Screen::new(stats, rules, bits_for(1500)),
                sign: 1,
                is_weighted: false,
                columns: (0..width as u64).map(|at| at == 0 || (at + seed) % 9 > 0).collect(),
                draws_thresholds: false,
                key: 0,
            }
        };
        let all: Vec<u32> = (0..1500).collect();
        let (few, rest): (Vec<u32>, Vec<u32>) = all.iter().partition(|&&row| row % 11 == 0);
        let nodes = [all, few, rest];
        let target = |node: usize, slot| {
            let query = query(&nodes[node]);
            HistogramTarget { node, stats: query.stats, slot, query: Some(query) }
        };
        let builder =
            HistogramBuilder::new(sample.codes(), Arc::new(Layout::new(&sample.bins)), 1500, 1);
        let mut rows = Summed(builder, Histogram::default(), format);
        let mut pool = HistogramPool::new(&sample.bins, &directions, 1 + seed as usize % 3);
        let (slot, mut found) = (pool.take_slot(), Vec::new());
        let tasks = [
            HistogramTask { summed: target(0, slot), sibling: None },
            HistogramTask { summed: target(1, None), sibling: Some(target(2, slot)) },
        ];
        for task in tasks {
            rows.0.build(&sample.pairs, &nodes[task.summed.node], &mut rows.1);
            found.extend(pool.search(&rows, &[task], format));
        }
        for (index, own) in nodes.iter().enumerate() {
            let node = query(own);
            let gain_of = |column| brute_force(&sample, own, &node, column, directions[column]);
            let best = (0..width).filter(|&at| node.may_use(at)).map(gain_of).fold(0.0, f64::max);
            let split = found.iter().find(|entry| entry.0 == index).map(|entry| &entry.1);
            let gain = split.map_or(0.0, |split| split.gain);
            assert!(
                (gain - best).abs() <= 1e-9 * (best + node.score),
                "seed {seed}: {gain}, not {best}"
            );
            if let Some(split) = split {
                let goes_right = split.goes_right(&sample.bins[split.column]);
                let lefts = own.iter().filter(|&&row| !goes_right[sample.bin(split.column, row)]);
                assert_eq!(total(lefts.map(|&row| sample.stats(row))), split.left);
                found_any += 1;
            }
        }
    }
    assert!(found_any > 55);
}

#[test]
fn no_cut_scores_above_its_bound() {
    for seed in 0..40 {
        let sample = Sample::new(seed, 16 << (seed % 5), 1);
        let (count, format) = (sample.rows(), sample.units.format);
        // Sorted by their gradients, so that the sums are as large and as lopsided as they can be.
        let mut stats: Vec<GradStats> = (0..count as u32).map(|row| sample.stats(row)).collect();
        stats.sort_by_key(|stats| stats.gradient * [1, -1, 0][seed as usize % 3]);
        let (all, l2) = (total(stats.iter().copied()), [0.0, 1e9, 1e60][seed as usize / 14]);
        let rules = Regularisation {
            l2,
            path_smoothing: 0.0,
            min_rows: 1,
            min_hessian: 0,
            noise: 0.0,
            skewness: 0.0,
        };
        let lefts: Vec<GradStats> =
            (1..=count).map(|end| total(stats[..end].iter().copied())).collect();
        let cells: Vec<_> = lefts.iter().map(|&left| format.pack(left)[0]).collect();
        let (screen, mut bounds) =
            (Screen::new(all, rules, bits_for(count as u64)), vec![0; count]);
        screen.bound(&cells, format, &mut bounds);
        assert_eq!(bounds.pop(), Some(0));
        for (left, bound) in lefts.into_iter().zip(bounds) {
            let [top, bottom] = threshold::score_terms(left, all - left, l2);
            assert!(bound >= screen.needed_for(top / bottom), "seed {seed}");
        }
    }
}
