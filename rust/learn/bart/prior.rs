//! The prior on trees: which nodes split, and by which rules.
//!
//! A node splits with a probability that falls with depth, if any column still has two bins that
//! its ancestors let through. It picks one of those columns, and then a rule that leaves such bins
//! on both sides. Predictors are equally likely, however many columns a factor takes.

use std::ops::Range;

use rand::RngExt;

use super::Settings;
use super::grid::Grid;
use crate::model::bart::{MISSING, Moved, Relabel};
use crate::simd::BinSet;
use crate::simd::labels::MAX_LEAVES;
use crate::support::random::Stream;

/// How often a numeric column with gaps asks only whether the value is missing: one rule in three,
/// as in Kapelner and Bleich (2015).
const MISSING_ALONE: f64 = 1.0 / 3.0;
/// How often a factor sends a random subset of its levels right, and not just one.
const SUBSET: f64 = 0.5;

/// Which bins go right.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    From { first: u8, missing_too: bool },
    Only(u8),
    Subset(BinSet),
}

impl Rule {
    pub fn right(&self) -> BinSet {
        match *self {
            Rule::From { first, missing_too } => {
                BinSet::range(first..=MISSING).with(MISSING, missing_too)
            }
            Rule::Only(bin) => BinSet::default().with(bin, true),
            Rule::Subset(bins) => bins,
        }
    }
}

/// An inner node. A tree is a list of these, each before those below it and to its right.
///
/// Leaves are numbered from the left: `from..to` are under the left child and `to..end` under the
/// right one. Any node is thus named by its range of leaves.
#[derive(Clone, Copy, Debug)]
pub struct Fork {
    pub column: u32,
    pub rule: Rule,
    pub from: u8,
    pub to: u8,
    pub end: u8,
}

impl Fork {
    pub fn leaves(&self) -> Range<u8> {
        self.from..self.end
    }

    pub fn relabel(&self) -> Relabel {
        let moved = match self.rule {
            Rule::From { first, missing_too } => {
                Moved::Range { first, last: MISSING - u8::from(!missing_too) }
            }
            Rule::Only(bin) => Moved::Range { first: bin, last: bin },
            Rule::Subset(set) => Moved::Set(Box::new(set)),
        };
        Relabel { column: self.column, from: self.from, to: self.to, moved }
    }

    /// The step to keep for new rows. If too few training rows missed the column, nothing has been
    /// learnt about such rows, and they take the larger side.
    pub fn relabel_for_new_rows(&self, occupied: BinSet, leaf_rows: &[u32]) -> Relabel {
        let rows = |from: u8, end: u8| leaf_rows[from.into()..end.into()].iter().sum::<u32>();
        let missing_too = if occupied.contains(MISSING) {
            self.rule.right().contains(MISSING)
        } else {
            rows(self.to, self.end) > rows(self.from, self.to)
        };
        let rule = match self.rule {
            Rule::From { first, .. } => Rule::From { first, missing_too },
            Rule::Only(bin) if missing_too == (bin == MISSING) => self.rule,
            _ => Rule::Subset((self.rule.right() & occupied).with(MISSING, missing_too)),
        };
        Fork { rule, ..*self }.relabel()
    }

    /// Whether both children are leaves.
    pub fn is_twig(&self) -> bool {
        self.end - self.from == 2
    }
}

/// What a node's ancestors leave to it.
#[derive(Default)]
pub struct Region {
    depth: usize,
    /// The bins left in each column that an ancestor split.
    narrowed: Vec<(u32, BinSet)>,
    /// The columns with at least two bins left.
    open_columns: usize,
    /// The sum of their [`Grid::column_weights`].
    open_weight: f64,
}

impl Region {
    pub fn can_split(&self) -> bool {
        self.open_columns > 0
    }
}

pub struct TreePrior<'a> {
    pub grid: &'a Grid,
    /// The columns with at least two bins.
    columns: Vec<u32>,
    total_weight: f64,
    /// By depth, the log probabilities of splitting and of staying a leaf.
    log_split: Vec<f64>,
    log_stay: Vec<f64>,
}

impl<'a> TreePrior<'a> {
    pub fn new(grid: &'a Grid, settings: &Settings, response_varies: bool) -> Self {
        let is_open = |&column: &u32| response_varies && grid.occupied[column as usize].count() > 1;
        let split =
            (0..MAX_LEAVES).map(|depth| settings.base * (1.0 + depth as f64).powf(-settings.power));
        let columns: Vec<u32> = (0..grid.occupied.len() as u32).filter(is_open).collect();
        TreePrior {
            grid,
            total_weight: columns.iter().map(|&column| grid.column_weights[column as usize]).sum(),
            columns,
            log_split: split.clone().map(f64::ln).collect(),
            log_stay: split.map(|split| (-split).ln_1p()).collect(),
        }
    }

    /// Sets `region` to that of the node above `leaves`.
    pub fn locate(&self, tree: &[Fork], leaves: Range<u8>, region: &mut Region) {
        region.depth = 0;
        region.narrowed.clear();
        let is_ancestor = |fork: &&Fork| {
            fork.from <= leaves.start && leaves.end <= fork.end && fork.leaves() != leaves
        };
        for fork in tree.iter().filter(is_ancestor) {
            let side = if leaves.start < fork.to { !fork.rule.right() } else { fork.rule.right() };
            match region.narrowed.iter_mut().find(|entry| entry.0 == fork.column) {
                Some((_, bins)) => *bins = *bins & side,
                None => region
                    .narrowed
                    .push((fork.column, self.grid.occupied[fork.column as usize] & side)),
            }
            region.depth += 1;
        }
        (region.open_columns, region.open_weight) = (self.columns.len(), self.total_weight);
        for (column, _) in region.narrowed.iter().filter(|(_, bins)| !bins.has_several()) {
            region.open_columns -= 1;
            region.open_weight -= self.grid.column_weights[*column as usize];
        }
    }

    pub fn bins_left(&self, region: &Region, column: u32) -> BinSet {
        let narrowed = region.narrowed.iter().find(|entry| entry.0 == column);
        narrowed.map_or(self.grid.occupied[column as usize], |entry| entry.1)
    }

    /// The probability of a [`Rule::Only`] in a column that has `bins` left.
    fn chance_of_only(&self, column: u32, bins: BinSet) -> f64 {
        if self.grid.is_factor(column) {
            // Every division of three levels sets one apart.
            if self.grid.occupied[column as usize].count() <= 3 { 1.0 } else { 1.0 - SUBSET }
        } else if !bins.contains(MISSING) {
            0.0
        } else if bins.count() == 2 {
            1.0
        } else {
            MISSING_ALONE
        }
    }

    /// For a node that can split.
    pub fn draw_column(&self, region: &Region, rng: &mut Stream) -> u32 {
        loop {
            let column = self.columns[rng.random_range(0..self.columns.len())];
            let weight = self.grid.column_weights[column as usize];
            let is_open = self.bins_left(region, column).has_several();
            if is_open && (weight == 1.0 || rng.random_bool(weight)) {
                return column;
            }
        }
    }

    /// The probability that [`Self::draw_column`] gives an open column.
    pub fn chance_of_column(&self, region: &Region, column: u32) -> f64 {
        self.grid.column_weights[column as usize] / region.open_weight
    }

    /// `None` if the column has nothing left to divide.
    pub fn draw_rule(&self, region: &Region, column: u32, rng: &mut Stream) -> Option<Rule> {
        let bins = Some(self.bins_left(region, column)).filter(BinSet::has_several)?;
        let is_only = rng.random::<f64>() < self.chance_of_only(column, bins);
        let rule = match (self.grid.is_factor(column), is_only) {
            (true, true) => Rule::Only(bins.nth(rng.random_range(0..bins.count()))),
            (true, false) => loop {
                let right = BinSet(rng.random());
                if bins.is_divided_by(right) {
                    break Rule::Subset(right);
                }
            },
            (false, true) => Rule::Only(MISSING),
            (false, false) => {
                let values = bins.with(MISSING, false);
                Rule::From {
                    first: values.nth(rng.random_range(1..values.count())),
                    missing_too: rng.random(),
                }
            }
        };
        Some(rule)
    }

    /// The log probability of drawing a fork's column and rule. It leaves out the coins
    /// for `missing_too` and for each bin of a subset, which cancel in every ratio.
    pub fn log_rule(&self, region: &Region, fork: &Fork) -> f64 {
        let bins = self.bins_left(region, fork.column);
        if !bins.is_divided_by(fork.rule.right()) {
            return f64::NEG_INFINITY;
        }
        let only = self.chance_of_only(fork.column, bins);
        let within_column = match fork.rule {
            Rule::Only(_) if self.grid.is_factor(fork.column) => only / f64::from(bins.count()),
            Rule::Only(_) => only,
            Rule::Subset(_) => (1.0 - only) / (1.0 - 0.5f64.powi(bins.count() as i32 - 1)),
            Rule::From { first, .. } => {
                let values = bins.with(MISSING, false);
                let is_cut = values.contains(first) && values.nth(0) < first;
                if is_cut { (1.0 - only) / f64::from(values.count() - 1) } else { 0.0 }
            }
        };
        (within_column * self.chance_of_column(region, fork.column)).ln()
    }

    /// The log prior of the part of `tree` above `leaves`, given the rest. `region` is scratch.
    pub fn log_subtree(&self, tree: &[Fork], leaves: Range<u8>, region: &mut Region) -> f64 {
        let mut total = 0.0;
        for fork in tree.iter().filter(|fork| leaves.start <= fork.from && fork.end <= leaves.end) {
            self.locate(tree, fork.leaves(), region);
            total += self.log_split[region.depth] + self.log_rule(region, fork);
        }
        for leaf in leaves {
            self.locate(tree, leaf..leaf + 1, region);
            total += if region.can_split() { self.log_stay[region.depth] } else { 0.0 };
        }
        total
    }
}
