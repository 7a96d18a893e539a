//! Any number of classes, any weights, any criterion. A row costs the same however many classes
//! there are, and a node only pays for the classes that it holds.

use super::gini::{self, GiniSides};
use super::subsets::{self, LevelTable};
use super::{
    Candidate, Criterion, NLogN, ScalarSweep, Scorer, SplitConstraints, Sweep, levels, threshold,
};
use crate::data::{ByPosition, Column, Lookup, SortedList};
use crate::tree::Node;

pub(super) struct Classes<'a> {
    labels: &'a [i32],
    weights: Option<&'a [f64]>,
    criterion: Criterion,
    n_log_n: &'a NLogN,
    /// Each row's weight, and its class counted among those in the node.
    rows: ByPosition<(f64, u32)>,
    totals: Vec<f64>,
    /// Where the faster sweep applies.
    few_classes: Option<gini::Totals>,
    tolerance: f64,
    /// By class: scratch for `load`, whose weights are zero between calls.
    tally: Vec<(f64, u32)>,
}

impl<'a> Classes<'a> {
    pub fn new(
        labels: &'a [i32],
        classes: usize,
        weights: Option<&'a [f64]>,
        criterion: Criterion,
        n_log_n: &'a NLogN,
    ) -> Self {
        let (rows, totals, tally) = (ByPosition::default(), Vec::new(), vec![(0.0, 0); classes]);
        let (few_classes, tolerance) = (None, 0.0);
        Classes { labels, weights, criterion, n_log_n, rows, totals, few_classes, tolerance, tally }
    }

    fn sweep(&self, left_out: &[u32]) -> ClassSides<'_> {
        let rows = self.rows.lookup();
        let mut classes: Vec<[f64; 2]> = self.totals.iter().map(|&total| [0.0, total]).collect();
        for (weight, class) in left_out.iter().map(|&entry| rows.get(entry)) {
            classes[class as usize][1] -= weight;
        }
        let mut sweep = ClassSides {
            rows,
            criterion: self.criterion,
            n_log_n: self.n_log_n,
            weights: [0.0, classes.iter().map(|class| class[1]).sum()],
            terms: [0.0; 2],
            impurity: 0.0,
            classes,
        };
        sweep.terms[1] = sweep.classes.iter().map(|class| sweep.term(class[1])).sum();
        sweep.impurity = sweep.side_impurity(1);
        sweep
    }
}

impl Scorer for Classes<'_> {
    fn load(&mut self, rows: &[u32]) -> Node {
        let cells = self.rows.reset(rows.len());
        let mut present = Vec::new();
        for (cell, &row) in cells.iter_mut().zip(rows) {
            let weight = self.weights.map_or(1.0, |weights| weights[row as usize]);
            *cell = (weight, self.labels[row as usize] as u32);
            let total = &mut self.tally[cell.1 as usize].0;
            if *total == 0.0 {
                present.push((cell.1, 0.0));
            }
            *total += weight;
        }
        present.sort_unstable_by_key(|entry| entry.0);
        self.totals.clear();
        for (local, (class, weight)) in present.iter_mut().enumerate() {
            *weight = std::mem::replace(&mut self.tally[*class as usize], (0.0, local as u32)).0;
            self.totals.push(*weight);
        }
        cells.iter_mut().for_each(|cell| cell.1 = self.tally[cell.1 as usize].1);

        let node = Node::of_classes(rows.len(), present.into());
        let logarithms = || 1.0 + node.weight.ln().abs();
        self.tolerance = super::relative_rounding(rows.len())
            * match self.criterion {
                Criterion::Entropy => node.weight * logarithms(),
                Criterion::GainRatio => logarithms(),
                _ => node.weight,
            };
        let are_few = self.criterion == Criterion::Gini && self.totals.len() <= gini::MAX_CLASSES;
        self.few_classes = are_few.then(|| gini::Totals::new(&self.totals, self.tolerance));
        node
    }

    fn tolerance(&self) -> f64 {
        self.tolerance
    }

    fn has_buckets(&self) -> bool {
        false
    }

    fn best(&self, list: &SortedList, constraints: SplitConstraints) -> Option<Candidate> {
        let left_out = super::left_out(list, constraints);
        if let (Column::Numeric(_), Some(totals), []) = (list.column, &self.few_classes, left_out) {
            let sweep = GiniSides::new(self.rows.lookup(), totals);
            return threshold::best(sweep, list, constraints, self.tolerance);
        }
        let sweep = self.sweep(left_out);
        if let Column::Numeric(_) = list.column {
            return threshold::best(sweep, list, constraints, self.tolerance);
        }
        let mut groups = levels::groups(list, constraints, |entries| sweep.moments(entries))?;
        if self.tally.len() > 2 {
            let table = LevelTable::new(&groups, list.entries, sweep.rows, self.totals.len());
            if groups.len() <= subsets::MAX_EXHAUSTIVE_LEVELS {
                return table.best_subset(sweep, groups, constraints, self.tolerance);
            }
            table.project_on_principal_axis(&mut groups);
        }
        levels::best_in_order(sweep, groups, list, constraints, self.tolerance)
    }
}

/// Pairs are the left and the right side.
#[derive(Clone)]
pub(super) struct ClassSides<'a> {
    rows: Lookup<'a, (f64, u32)>,
    criterion: Criterion,
    n_log_n: &'a NLogN,
    classes: Vec<[f64; 2]>,
    weights: [f64; 2],
    /// The sum of `term` over the classes.
    terms: [f64; 2],
    impurity: f64,
}

impl ClassSides<'_> {
    /// Moves weight of one class to the left, or back if it is negative.
    #[inline(always)]
    pub fn transfer(&mut self, class: u32, weight: f64) {
        for (side, change) in [weight, -weight].into_iter().enumerate() {
            let before = self.classes[class as usize][side];
            self.classes[class as usize][side] = before + change;
            self.terms[side] += self.term(before + change) - self.term(before);
            self.weights[side] += change;
        }
    }

    #[inline(always)]
    fn term(&self, weight: f64) -> f64 {
        match self.criterion {
            Criterion::Entropy | Criterion::GainRatio => self.n_log_n.of(weight),
            _ => weight * weight,
        }
    }

    #[inline(always)]
    fn side_impurity(&self, side: usize) -> f64 {
        let (weight, terms) = (self.weights[side], self.terms[side]);
        match self.criterion {
            Criterion::Entropy | Criterion::GainRatio => self.n_log_n.of(weight) - terms,
            Criterion::Misclass => {
                weight - self.classes.iter().fold(0.0, |most, c| c[side].max(most))
            }
            _ => gini::impurity(weight, terms),
        }
    }
}

impl Sweep for ClassSides<'_> {
    #[inline(always)]
    fn shift(&mut self, entry: u32) {
        let (weight, class) = self.rows.get(entry);
        self.transfer(class, weight);
    }

    fn merge(&mut self, other: &Self) {
        (0..).zip(&other.classes).for_each(|(class, sides)| self.transfer(class, sides[0]));
    }

    #[inline]
    fn swap_sides(&mut self) {
        self.classes
            .iter_mut()
            .chain([&mut self.weights, &mut self.terms])
            .for_each(|pair| pair.reverse());
    }

    #[inline(always)]
    fn gain(&self) -> f64 {
        let gain = self.impurity - self.side_impurity(0) - self.side_impurity(1);
        if self.criterion != Criterion::GainRatio {
            return gain;
        }
        let [left, right] = self.weights;
        let information = self.term(left + right) - self.term(left) - self.term(right);
        if information > 1e-9 * (left + right) { gain / information } else { 0.0 }
    }
}

impl ScalarSweep for ClassSides<'_> {
    #[inline]
    fn moments(&self, entries: &[u32]) -> [f64; 2] {
        let rows = entries.iter().map(|&entry| self.rows.get(entry));
        rows.map(|(weight, class)| [weight, weight * f64::from(class)])
            .fold([0.0; 2], super::add_moments)
    }
}
