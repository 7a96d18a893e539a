//! The Gini index of a few classes along a numeric column, without a division or an allocation.
//!
//! With D the left side's class weights less their share of the node's, and L, R and W the weights
//! of the sides and of the node, the gain is |D|² W / (L R).

use super::{BLOCK, Bound, Sweep, larger, smaller};
use crate::data::Lookup;

pub const MAX_CLASSES: usize = 16;

/// The class weights of a node.
#[derive(Default)]
pub(super) struct Totals {
    classes: [f64; MAX_CLASSES],
    weight: f64,
    squares: f64,
    /// |D|² is the left side's squares, less L times (`linear` × its product − `quadratic` × L).
    linear: f64,
    quadratic: f64,
    /// What rounding can take from |D|².
    slack: f64,
}

impl Totals {
    pub fn new(weights: &[f64], tolerance: f64) -> Self {
        let mut classes = [0.0; MAX_CLASSES];
        classes[..weights.len()].copy_from_slice(weights);
        let weight: f64 = weights.iter().sum();
        let squares: f64 = weights.iter().map(|own| own * own).sum();
        let (linear, quadratic) = (2.0 / weight, squares / (weight * weight));
        Totals { classes, weight, squares, linear, quadratic, slack: tolerance * weight }
    }
}

/// The sums over the left side's classes that the gain depends on.
#[derive(Clone, Copy, Default)]
struct Sums {
    weight: f64,
    squares: f64,
    /// With the node's class weights.
    product: f64,
}

pub(super) struct GiniSides<'a> {
    rows: Lookup<'a, (f64, u32)>,
    node: &'a Totals,
    left: [f64; MAX_CLASSES],
    sums: Sums,
}

/// Class by class, or each block would pay for a call of `memcpy`.
impl Clone for GiniSides<'_> {
    #[inline(always)]
    fn clone(&self) -> Self {
        GiniSides { left: std::array::from_fn(|class| self.left[class]), ..*self }
    }
}

impl<'a> GiniSides<'a> {
    #[inline]
    pub fn new(rows: Lookup<'a, (f64, u32)>, node: &'a Totals) -> Self {
        GiniSides { rows, node, left: [0.0; MAX_CLASSES], sums: Sums::default() }
    }

    /// The sums go by value, so that they stay in registers.
    #[inline(always)]
    fn add(&mut self, sums: Sums, entry: u32) -> Sums {
        let (weight, class) = self.rows.get(entry);
        self.add_weight(sums, class as usize % MAX_CLASSES, weight)
    }

    #[inline(always)]
    fn add_weight(&mut self, sums: Sums, class: usize, weight: f64) -> Sums {
        let before = self.left[class];
        self.left[class] = before + weight;
        Sums {
            weight: sums.weight + weight,
            squares: sums.squares + weight * (before + self.left[class]),
            product: sums.product + weight * self.node.classes[class],
        }
    }

    /// |D|².
    #[inline(always)]
    fn distance(&self, Sums { weight, squares, product }: Sums) -> f64 {
        squares - weight * (self.node.linear * product - self.node.quadratic * weight)
    }

    #[inline(always)]
    fn bound(&self, distance: f64, sides: f64) -> Bound {
        Bound { numerator: (distance + self.node.slack) * self.node.weight, denominator: sides }
    }

    /// L R.
    #[inline(always)]
    fn sides(&self, sums: Sums) -> f64 {
        sums.weight * (self.node.weight - sums.weight)
    }

    #[inline(always)]
    fn right(&self) -> Sums {
        let (node, left) = (self.node, self.sums);
        Sums {
            weight: node.weight - left.weight,
            squares: node.squares - 2.0 * left.product + left.squares,
            product: node.squares - left.product,
        }
    }
}

/// Bounded, since for a very light side the quotient is mostly rounding.
#[inline(always)]
pub(super) fn impurity(weight: f64, squares: f64) -> f64 {
    larger(smaller(weight - squares / weight, weight), 0.0)
}

impl Sweep for GiniSides<'_> {
    const BOUNDS_BLOCKS: bool = true;

    #[inline]
    fn is_large(&self) -> bool {
        self.rows.is_large()
    }

    #[inline]
    fn prefetch(&self, entry: u32) {
        self.rows.prefetch(entry);
    }

    #[inline(always)]
    fn shift_block(&mut self, block: &[u32; BLOCK]) -> Bound {
        let first = self.add(self.sums, block[0]);
        let (mut sums, mut peak) = (first, self.distance(first));
        for &entry in &block[1..] {
            sums = self.add(sums, entry);
            peak = larger(peak, self.distance(sums));
        }
        self.sums = sums;
        self.bound(peak, smaller(self.sides(first), self.sides(sums)))
    }

    #[inline(always)]
    fn shift(&mut self, entry: u32) {
        self.sums = self.add(self.sums, entry);
    }

    fn merge(&mut self, other: &Self) {
        for (class, &weight) in other.left.iter().enumerate() {
            self.sums = self.add_weight(self.sums, class, weight);
        }
    }

    #[inline]
    fn swap_sides(&mut self) {
        self.left.iter_mut().zip(self.node.classes).for_each(|(own, all)| *own = all - *own);
        self.sums = self.right();
    }

    #[inline(always)]
    fn gain(&self) -> f64 {
        let (node, left, right) = (self.node, self.sums, self.right());
        impurity(node.weight, node.squares)
            - impurity(left.weight, left.squares)
            - impurity(right.weight, right.squares)
    }

    #[inline(always)]
    fn may_exceed(&self, min_gain: f64) -> bool {
        self.bound(self.distance(self.sums), self.sides(self.sums)).may_exceed(min_gain)
    }
}
