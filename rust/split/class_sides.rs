//! The sweeps for any number of classes. A row costs the same however many there are.

use super::{BOUND_SPAN, Criterion, NLogN, Sweep, larger, smaller};
use crate::data::Lookup;

pub(super) trait ClassSweep: Sweep {
    /// Moves weight of one class to the left, or back if it is negative.
    fn transfer(&mut self, class: u32, weight: f64);

    /// Takes weight of one class out of the node, before any is shifted. [`Self::restart`] follows.
    fn remove(&mut self, class: u32, weight: f64);

    /// Works out what follows from the node's class weights, with all of them on the right.
    fn restart(&mut self);
}

/// The Gini index, without a division.
///
/// With D the left side's class weights less their share of the node's, and L, R and W the weights
/// of the sides and of the node, the gain is |D|² W / (L R).
#[derive(Clone)]
pub(super) struct GiniSides<'a> {
    rows: Lookup<'a, (f64, u32)>,
    /// Each class's weight on the left, and in the node.
    classes: Vec<[f64; 2]>,
    left: Sums,
    weight: f64,
    squares: f64,
    /// |D|² is the left side's squares, less L times (`linear` × its product − `quadratic` × L).
    linear: f64,
    quadratic: f64,
    /// What rounding can take from |D|².
    slack: f64,
}

/// The sums over one side's class weights that the gain depends on.
#[derive(Clone, Copy, Default)]
struct Sums {
    weight: f64,
    squares: f64,
    /// With the node's class weights.
    product: f64,
}

impl<'a> GiniSides<'a> {
    #[inline]
    pub fn new(rows: Lookup<'a, (f64, u32)>, totals: &[f64], slack: f64) -> Self {
        let (classes, left) = (totals.iter().map(|&total| [0.0, total]).collect(), Sums::default());
        let [weight, squares, linear, quadratic] = [0.0; 4];
        let mut sides =
            GiniSides { rows, classes, left, weight, squares, linear, quadratic, slack };
        sides.restart();
        sides
    }

    /// The sums go by value, so that they stay in registers.
    #[inline(always)]
    fn add(classes: &mut [[f64; 2]], sums: Sums, (weight, class): (f64, u32)) -> Sums {
        let [left, total] = &mut classes[class as usize];
        let before = std::mem::replace(left, *left + weight);
        Sums {
            weight: sums.weight + weight,
            squares: sums.squares + weight * (before + *left),
            product: sums.product + weight * *total,
        }
    }

    /// |D|².
    #[inline(always)]
    fn distance(&self, Sums { weight, squares, product }: Sums) -> f64 {
        squares - weight * (self.linear * product - self.quadratic * weight)
    }

    /// L R.
    #[inline(always)]
    fn sides(&self, sums: Sums) -> f64 {
        sums.weight * (self.weight - sums.weight)
    }

    #[inline(always)]
    fn may_gain(&self, distance: f64, sides: f64, min_gain: f64) -> bool {
        (distance + self.slack) * self.weight > min_gain * sides
    }

    #[inline(always)]
    fn right(&self) -> Sums {
        Sums {
            weight: self.weight - self.left.weight,
            squares: self.squares - 2.0 * self.left.product + self.left.squares,
            product: self.squares - self.left.product,
        }
    }
}

/// Bounded, since for a very light side the quotient is mostly rounding.
#[inline(always)]
pub(super) fn gini_impurity(weight: f64, squares: f64) -> f64 {
    larger(smaller(weight - squares / weight, weight), 0.0)
}

impl ClassSweep for GiniSides<'_> {
    #[inline(always)]
    fn transfer(&mut self, class: u32, weight: f64) {
        self.left = Self::add(&mut self.classes, self.left, (weight, class));
    }

    #[inline(always)]
    fn remove(&mut self, class: u32, weight: f64) {
        self.classes[class as usize][1] -= weight;
    }

    #[inline]
    fn restart(&mut self) {
        let add = |(weight, squares), &[_, own]: &[f64; 2]| (weight + own, squares + own * own);
        (self.weight, self.squares) = self.classes.iter().fold((0.0, 0.0), add);
        (self.linear, self.quadratic) =
            (2.0 / self.weight, self.squares / (self.weight * self.weight));
    }
}

impl Sweep for GiniSides<'_> {
    type Cell = (f64, u32);

    #[inline(always)]
    fn cells(&self) -> Lookup<'_, Self::Cell> {
        self.rows
    }

    #[inline(always)]
    fn shift(&mut self, entry: u32) {
        self.left = Self::add(&mut self.classes, self.left, self.rows.get(entry));
    }

    fn leave_out(&mut self, entries: &[u32]) {
        leave_out(self, self.rows, entries);
    }

    #[inline]
    fn swap_sides(&mut self) {
        self.classes.iter_mut().for_each(|[left, total]| *left = *total - *left);
        self.left = self.right();
    }

    #[inline(always)]
    fn gain(&self) -> f64 {
        let (left, right) = (self.left, self.right());
        gini_impurity(self.weight, self.squares)
            - gini_impurity(left.weight, left.squares)
            - gini_impurity(right.weight, right.squares)
    }

    #[inline(always)]
    fn may_exceed(&self, min_gain: f64) -> bool {
        self.may_gain(self.distance(self.left), self.sides(self.left), min_gain)
    }

    /// The bound is the largest |D|² over the smallest L R, which is concave and so least at one end.
    #[inline(always)]
    fn pass_over(&mut self, block: &[u32; BOUND_SPAN], min_gain: f64) -> bool {
        let first = Self::add(&mut self.classes, self.left, self.rows.get(block[0]));
        let (mut sums, mut peak) = (first, self.distance(first));
        for &entry in &block[1..] {
            sums = Self::add(&mut self.classes, sums, self.rows.get(entry));
            peak = larger(peak, self.distance(sums));
        }
        if self.may_gain(peak, smaller(self.sides(first), self.sides(sums)), min_gain) {
            let cells = block.iter().map(|&entry| self.rows.get(entry));
            cells.for_each(|(weight, class)| self.classes[class as usize][0] -= weight);
            return false;
        }
        self.left = sums;
        true
    }
}

fn leave_out(sweep: &mut impl ClassSweep, rows: Lookup<(f64, u32)>, entries: &[u32]) {
    let cells = entries.iter().map(|&entry| rows.get(entry));
    cells.for_each(|(weight, class)| sweep.remove(class, weight));
    sweep.restart();
}

/// Entropy, the gain ratio or misclassification. Pairs are the left and the right side.
#[derive(Clone)]
pub(super) struct ImpuritySides<'a> {
    rows: Lookup<'a, (f64, u32)>,
    criterion: Criterion,
    n_log_n: &'a NLogN,
    /// Each class's weights, and the sum of their n ln n.
    classes: Vec<([f64; 2], f64)>,
    weights: [f64; 2],
    /// The sum of n ln n over the classes of both sides.
    terms: f64,
    impurity: f64,
}

impl<'a> ImpuritySides<'a> {
    #[inline]
    pub fn new(
        rows: Lookup<'a, (f64, u32)>,
        totals: &[f64],
        criterion: Criterion,
        n_log_n: &'a NLogN,
    ) -> Self {
        let classes = totals.iter().map(|&total| ([0.0, total], 0.0)).collect();
        let (weights, terms, impurity) = Default::default();
        let mut sides =
            ImpuritySides { rows, criterion, n_log_n, classes, weights, terms, impurity };
        sides.restart();
        sides
    }

    /// The impurity of the two sides together, and the sum of their weights' n ln n.
    #[inline(always)]
    fn impurity_left_over(&self) -> [f64; 2] {
        let [left, right] = self.weights;
        if self.criterion == Criterion::Misclass {
            let most =
                |side: usize| self.classes.iter().fold(0.0, |most, c| larger(c.0[side], most));
            return [(left - most(0)) + (right - most(1)), 0.0];
        }
        let sides = self.n_log_n.of(left) + self.n_log_n.of(right);
        [sides - self.terms, sides]
    }
}

/// A fall in entropy over the information of the split, given the sum of the sides' n ln n.
#[inline(always)]
pub(super) fn gain_ratio(gain: f64, weight: f64, sides: f64, n_log_n: &NLogN) -> f64 {
    let information = n_log_n.of(weight) - sides;
    if information > 1e-9 * weight { gain / information } else { 0.0 }
}

impl ClassSweep for ImpuritySides<'_> {
    #[inline(always)]
    fn transfer(&mut self, class: u32, weight: f64) {
        let (sides, term) = &mut self.classes[class as usize];
        *sides = [sides[0] + weight, sides[1] - weight];
        self.weights = [self.weights[0] + weight, self.weights[1] - weight];
        if self.criterion != Criterion::Misclass {
            let after = self.n_log_n.of(sides[0]) + self.n_log_n.of(sides[1]);
            self.terms += after - std::mem::replace(term, after);
        }
    }

    #[inline(always)]
    fn remove(&mut self, class: u32, weight: f64) {
        self.classes[class as usize].0[1] -= weight;
    }

    #[inline]
    fn restart(&mut self) {
        (self.weights, self.terms) = ([0.0; 2], 0.0);
        for ([_, total], term) in &mut self.classes {
            *term =
                if self.criterion == Criterion::Misclass { 0.0 } else { self.n_log_n.of(*total) };
            (self.weights[1], self.terms) = (self.weights[1] + *total, self.terms + *term);
        }
        [self.impurity, _] = self.impurity_left_over();
    }
}

impl Sweep for ImpuritySides<'_> {
    type Cell = (f64, u32);

    #[inline(always)]
    fn cells(&self) -> Lookup<'_, Self::Cell> {
        self.rows
    }

    #[inline(always)]
    fn shift(&mut self, entry: u32) {
        let (weight, class) = self.rows.get(entry);
        self.transfer(class, weight);
    }

    fn leave_out(&mut self, entries: &[u32]) {
        leave_out(self, self.rows, entries);
    }

    #[inline]
    fn swap_sides(&mut self) {
        self.classes.iter_mut().for_each(|class| class.0.reverse());
        self.weights.reverse();
    }

    #[inline(always)]
    fn gain(&self) -> f64 {
        let [left_over, sides] = self.impurity_left_over();
        let (gain, weight) = (self.impurity - left_over, self.weights[0] + self.weights[1]);
        match self.criterion {
            Criterion::GainRatio => gain_ratio(gain, weight, sides, self.n_log_n),
            _ => gain,
        }
    }

    #[inline(always)]
    fn may_exceed(&self, min_gain: f64) -> bool {
        self.gain() > min_gain
    }
}
