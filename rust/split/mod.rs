//! The exact search for a split.
//!
//! Every search moves rows from right to left in some order, and reads the gain from a [`Sweep`]
//! at each boundary. A [`Scorer`] holds one node's responses and makes the sweeps.

mod apply_split;
mod buckets;
mod classes;
mod counts;
mod few_rows;
mod gini;
mod histograms;
mod levels;
mod log_rank;
mod moments;
mod n_log_n;
mod node_columns;
mod poisson;
mod search;
mod subsets;
mod surrogate;
mod threshold;

pub use apply_split::Side;
pub use histograms::{HistogramBuilder, Histograms};
pub use log_rank::{Lifetimes, LogRank, NelsonAalen};
pub use n_log_n::{NLogN, n_log_n};
pub use node_columns::{Coding, NodeColumns, Sharing};
pub use search::{Choice, NodeSearch, Scratch};

use crate::data::{Column, Response, ResponseKind, SortedList, Training};
use crate::simd::math::{larger, smaller};
use crate::support::chance::Chance;
use crate::tree::{Node, ROUNDING};
use buckets::RankedNode;
use counts::Counts;
use levels::Group;

/// Impurities are totals over a node's weight, not means; entropy is in natural units.
#[derive(Clone, Copy, Debug, PartialEq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Criterion {
    SquaredError,
    Poisson,
    Gini,
    Entropy,
    GainRatio,
    Misclass,
}

/// What a split must offer.
#[derive(Clone, Copy)]
pub struct SplitConstraints<'a> {
    pub min_leaf_rows: usize,
    /// The gain to exceed.
    pub min_gain: f64,
    /// Whether rows that miss the value join the better side, or are left out of the gain.
    pub places_missing: bool,
    /// If a factor's division is charged for chance, it is the gain less that which must exceed
    /// `min_gain`.
    pub chance: Option<&'a Chance>,
}

/// How a node divides in two.
pub enum Division {
    /// The `at` lowest rows go left.
    Cut { at: usize, missing_go_left: bool },
    /// The first `left` groups go left.
    Groups { groups: Vec<Group>, left: usize },
    /// The places up to `low` go left. The node has none between that and `high`.
    PlaceCut { low: u32, high: u32, missing_go_left: bool },
    /// The first `left` of a factor's places go left, in the order in which they were tried.
    Places { left: usize },
    /// A bit for each position that goes left, and the positions next to the cut.
    Rows { left: u8, low: u8, high: u8 },
}

pub struct Candidate {
    pub gain: f64,
    pub division: Division,
}

pub trait Scorer: Send + Sync {
    /// Turns to a node's rows, and describes them as a leaf.
    fn load(&mut self, rows: &[u32]) -> Node;

    /// May copy what it needs of a subtree's rows, so that they lie close together.
    fn keep(&mut self, _rows: &[u32]) {}

    /// As `load`, for rows that are at these positions among the ones kept.
    fn load_kept(&mut self, rows: &[u32], _kept_at: &[u32]) -> Node {
        self.load(rows)
    }

    /// Gains at the loaded node that differ by no more than this are tied.
    fn tolerance(&self) -> f64;

    /// The first of the best divisions of a list, if it meets the constraints.
    fn best(&self, list: &SortedList, constraints: SplitConstraints) -> Option<Candidate>;

    /// Whether a weight and one weighted sum describe a set of rows. Only then are the two methods
    /// below called.
    fn has_buckets(&self) -> bool {
        true
    }

    /// As `best`, without a list.
    fn best_by_rank(
        &self,
        _node: &mut RankedNode,
        _constraints: SplitConstraints,
    ) -> Option<Candidate> {
        unreachable!("a bucket cannot hold this scorer's statistics")
    }

    /// If a gain is the fall in the squared error of the residuals times a constant, that constant.
    fn gain_per_squared_error(&self) -> Option<f64> {
        None
    }

    /// Whether it measures squared error, without weights. Only then is the next method called.
    fn has_plain_residuals(&self) -> bool {
        false
    }

    /// Some rows' distances from the loaded node's mean. `kept_at` may be empty.
    fn plain_residuals(&self, _rows: &[u32], _kept_at: &[u32]) -> Vec<f64> {
        unreachable!("the rows have weights")
    }

    /// By position, a row's weight and its weighted distance from the node's mean.
    fn residuals(&self, _out: &mut [[f64; 2]]) {
        unreachable!("this scorer's rows have a residual for each class")
    }
}

/// Whether [`Scorer::has_buckets`] holds for most weights.
pub fn has_buckets(response: ResponseKind, criterion: Criterion) -> bool {
    matches!(
        (response, criterion),
        (ResponseKind::Numeric, _)
            | (ResponseKind::Classes(2), Criterion::Gini | Criterion::Entropy)
    )
}

/// The statistics of a left and a right side. All rows start on the right.
trait Sweep: Clone + Send + Sync {
    /// Whether `shift_block` gives a useful bound.
    const BOUNDS_BLOCKS: bool = false;

    fn shift(&mut self, entry: u32);

    /// Exchanges the sides, which is how rows without entries reach the left.
    fn swap_sides(&mut self);

    /// Shifts the rows that another sweep of the same node has shifted.
    fn merge(&mut self, other: &Self);

    fn gain(&self) -> f64;

    /// A test that is cheaper than `gain`, and true at least whenever that exceeds `min_gain`.
    #[inline]
    fn may_exceed(&self, _min_gain: f64) -> bool {
        true
    }

    /// Whether the rows' cells are worth a `prefetch`.
    #[inline]
    fn is_large(&self) -> bool {
        false
    }

    #[inline]
    fn prefetch(&self, _entry: u32) {}

    /// Shifts a whole block, and returns a bound on the gains at all its boundaries.
    #[inline]
    fn shift_block(&mut self, block: &[u32; BLOCK]) -> Bound {
        block.iter().for_each(|&entry| self.shift(entry));
        Bound { numerator: 1.0, denominator: 0.0 }
    }

    /// Shifts a block that has no boundary.
    #[inline(always)]
    fn shift_tied(&mut self, block: &[u32; BLOCK]) {
        self.shift_block(block);
    }
}

const BLOCK: usize = 8;

/// A quotient left undivided, as it is only ever compared.
#[derive(Clone, Copy)]
struct Bound {
    numerator: f64,
    denominator: f64,
}

impl Bound {
    #[inline]
    fn may_exceed(self, min_gain: f64) -> bool {
        self.numerator > min_gain * self.denominator
    }
}

/// A sweep for which the best set of levels lies in the order of their mean response.
trait ScalarSweep: Sweep {
    /// The weight, and the weighted sum of the responses, of at most [`BLOCK`] rows.
    fn moments(&self, entries: &[u32]) -> [f64; 2];

    #[inline]
    fn shift_group(&mut self, group: &Group, entries: &[u32]) {
        entries[group.range()].iter().for_each(|&entry| self.shift(entry));
    }
}

/// The entries that a gain leaves out.
fn left_out<'a>(list: &SortedList<'a>, constraints: SplitConstraints) -> &'a [u32] {
    if constraints.places_missing { &[] } else { list.split_missing().1 }
}

#[inline]
fn best_scalar(
    sweep: impl ScalarSweep,
    list: &SortedList,
    constraints: SplitConstraints,
    tolerance: f64,
) -> Option<Candidate> {
    match list.column {
        Column::Numeric(_) => threshold::best(sweep, list, constraints, tolerance),
        Column::Factor { .. } => {
            let groups = levels::groups(list, constraints, |entries| sweep.moments(entries))?;
            levels::best_in_order(sweep, groups, list, constraints, tolerance)
        }
    }
}

/// The rounding that a sum of `rows` terms can gather, as a share of its size.
fn relative_rounding(rows: usize) -> f64 {
    ROUNDING + rows as f64 * f64::EPSILON
}

/// The fastest scorer for a criterion and a response.
pub fn scorer<'a>(
    training: &Training<'a>,
    criterion: Criterion,
    n_log_n: &'a NLogN,
) -> Box<dyn Scorer + 'a> {
    let Training { response, weights, .. } = *training;
    if let Response::Classes { labels, count: 2 } = response {
        if criterion == Criterion::Gini
            && let Some(counts) = Counts::<false>::new(labels, weights, n_log_n)
        {
            return Box::new(counts);
        }
        if criterion == Criterion::Entropy
            && let Some(counts) = Counts::<true>::new(labels, weights, n_log_n)
        {
            return Box::new(counts);
        }
    }
    match (response, criterion, weights) {
        (Response::Counts { .. }, ..) | (Response::Numeric(_), Criterion::Poisson, _) => {
            Box::new(poisson::Poisson::new(response, weights))
        }
        (Response::Numeric(_), _, None) => Box::new(moments::Moments::<f64>::new(response, &[])),
        (Response::Numeric(_), _, Some(weights))
        | (Response::Classes { count: 2, .. }, Criterion::Gini, Some(weights)) => {
            Box::new(moments::Moments::<[f64; 2]>::new(response, weights))
        }
        (Response::Classes { labels, count }, ..) => {
            Box::new(classes::Classes::new(labels, count, weights, criterion, n_log_n))
        }
    }
}

/// A leaf with the given weights of the first and the second class.
fn two_class_leaf(rows: usize, first: f64, second: f64) -> Node {
    let class_weights: Box<[(u32, f64)]> = match (first > 0.0, second > 0.0) {
        (true, true) => Box::new([(0, first), (1, second)]),
        (true, false) => Box::new([(0, first)]),
        _ => Box::new([(1, second)]),
    };
    Node::of_classes(rows, class_weights)
}

#[inline(always)]
fn add_moments(first: [f64; 2], second: [f64; 2]) -> [f64; 2] {
    [first[0] + second[0], first[1] + second[1]]
}
