//! The exact search for a split.
//!
//! A [`Scorer`] loads a node's responses. [`NodeSearch`] then tries every boundary between a
//! column's values in one of three ways, which all find the same split:
//!
//! - `lanes` adds up the rows on the left of each cut afresh, for sixteen columns at once. It
//!   suits columns with few values, and nodes with few rows.
//! - `histogram` adds up the rows of each value, and moves the sums from right to left.
//! - `threshold` moves the rows of a sorted list from right to left. A sparse list is a sorted list
//!   without the rows of its common value, and is searched there too.
//!
//! The last two read the gain at each boundary from a [`Sweep`].
//!
//! # An example
//!
//! A column has 1,000 distinct values in the table. A node has five rows, whose mean response is 5.
//!
//! ```text
//! position in the node      0     1     2     3     4
//! response less the mean   -4     3    -2     4    -1
//! rank in the table       120   907   120   655   431
//! local rank                0     4     0     3     2     how many rows of the node are lower
//! ```
//!
//! A histogram by rank would have 1,000 bins, so the local ranks serve as bins. Moving the bins to
//! the left one by one gives the rows L and the sum S there, and the gain S² · 5 / (L · (5 − L)).
//!
//! ```text
//! bin                0      1      2      3      4
//! rows, sum        2, -6  0, 0   1, -1  1, 4   1, 3
//! L, S             2, -6  2, -6  3, -7  4, -3
//! gain after it     30     30    40.8   11.25
//! ```
//!
//! The best cut follows bin 2, which is rank 431. Applying it sends the rows of no higher rank left,
//! and puts the threshold midway between the values of ranks 431 and 655. Lanes would instead take
//! each row's rank as a cut, and find L and S by comparing all five ranks with it. A sorted list
//! would hold the positions 0, 2, 4, 3, 1.

mod apply_split;
mod class_sides;
mod class_table;
mod classes;
mod histogram;
mod lane_gains;
mod lane_rows;
mod lanes;
mod leaders;
mod levels;
mod log_rank;
mod moments;
mod n_log_n;
mod node_columns;
mod poisson;
mod search;
mod searcher;
mod subsets;
mod surrogate;
mod threshold;
mod two_classes;

pub use apply_split::Side;
pub use leaders::Choice;
pub use log_rank::{Lifetimes, LogRank, NelsonAalen};
pub use n_log_n::{NLogN, n_log_n};
pub use node_columns::NodeColumns;
pub use search::{NodeSearch, Scratch};

use crate::data::{Lookup, Response, RowBins, SortedList, Training};
use crate::simd::math::{larger, smaller};
use crate::support::chance::Chance;
use crate::tree::{Node, ROUNDING};
use histogram::BinBuffers;
use lane_gains::LaneGain;
use lane_rows::{LaneRows, Weighting};
use two_classes::TwoClasses;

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
    /// If a factor's division is charged for chance, it is the gain less that charge which must
    /// exceed `min_gain`.
    pub chance: Option<&'a Chance>,
}

impl SplitConstraints<'_> {
    /// As a single tree has them: missing values are left out, and chance is not charged for.
    #[inline]
    pub fn plain(min_leaf_rows: usize, min_gain: f64) -> Self {
        SplitConstraints { min_leaf_rows, min_gain, places_missing: false, chance: None }
    }
}

/// How a node divides in two. `missing` is the side of the rows that miss the value, if the node has
/// some and they are placed.
pub enum Division {
    /// The `at` lowest rows of a sorted list go left.
    ListCut { at: usize, missing: Side },
    /// The ranks up to `low`, which a row of the node has, go left.
    RankCut { low: u32, missing: Side },
    /// The first `left` of a factor's `ranks` go left, and the others right.
    Levels { ranks: Vec<u32>, left: usize },
}

/// The best division of one column.
pub struct Candidate {
    pub gain: f64,
    /// The gain less any charge for chance, by which columns are compared.
    pub penalised_gain: f64,
    /// For a surrogate: whether it is the high values that go with the primary split's left side.
    pub is_reversed: bool,
    pub division: Division,
}

impl Candidate {
    #[inline]
    fn new(gain: f64, division: Division) -> Self {
        Candidate { gain, penalised_gain: gain, is_reversed: false, division }
    }
}

/// A criterion, and the responses of the node that was last loaded.
pub trait Scorer: Send + Sync {
    /// Turns to a node's rows, and describes them as a leaf.
    fn load(&mut self, rows: &[u32]) -> Node;

    fn objective(&self) -> &dyn Objective;

    /// Appends each row's weighted distance from the node's mean. Classes have no mean, and add none.
    fn residuals(&self, _out: &mut Vec<f64>) {}

    /// Fills `out` with the squares of those or, for classes, of each row's weighted distance from
    /// the node's class shares.
    fn squared_residuals(&self, out: &mut Vec<f64>) {
        out.clear();
        self.residuals(out);
        out.iter_mut().for_each(|own| *own *= *own);
    }
}

/// What the search of one node maximises. Each method finds the first of the best divisions, if it
/// meets the constraints.
pub trait Objective: Sync {
    fn outline(&self) -> Outline<'_>;

    fn best_in_list(&self, list: &SortedList, constraints: SplitConstraints) -> Option<Candidate>;

    fn best_in_bins(
        &self,
        bins: &RowBins,
        buffers: &mut BinBuffers,
        constraints: SplitConstraints,
    ) -> Option<Candidate>;

    /// Describes the rows, which the ranks number by `indices`, for the search in lanes.
    fn fill_lanes(&self, indices: &[u32], rows: &mut LaneRows);
}

/// What the search must know of an [`Objective`] before it reads a column.
#[derive(Clone, Copy)]
pub struct Outline<'a> {
    /// Gains that differ by no more than this are tied.
    tolerance: f64,
    /// No division gains more, so one that gains this much ends the search.
    max_gain: f64,
    lane_gain: LaneGain<'a>,
    /// How many classes the node holds; zero for a numeric response.
    classes: usize,
    weighting: Weighting,
}

/// The statistics of a left and a right side. All rows start on the right.
trait Sweep: Clone {
    /// What the sweep reads of one row.
    type Cell: Copy;

    fn cells(&self) -> Lookup<'_, Self::Cell>;

    /// Moves the row of a list's entry to the left.
    fn shift(&mut self, entry: u32);

    /// Takes some rows out of the node, before any is shifted.
    fn leave_out(&mut self, entries: &[u32]);

    /// Exchanges the sides, which is how the rows that a sparse list leaves out reach the left.
    fn swap_sides(&mut self);

    fn gain(&self) -> f64;

    /// A test that is cheaper than `gain`, and true at least whenever that exceeds `min_gain`.
    fn may_exceed(&self, min_gain: f64) -> bool;

    /// Shifts a whole block if a bound shows that no boundary in it gains more than `min_gain`, and
    /// tells whether it did.
    #[inline(always)]
    fn pass_over(&mut self, _block: &[u32; BOUND_SPAN], _min_gain: f64) -> bool {
        false
    }

    /// See [`Candidate::is_reversed`].
    #[inline(always)]
    fn is_reversed(&self) -> bool {
        false
    }

    #[inline(always)]
    fn shift_all(&mut self, entries: &[u32]) {
        entries.iter().for_each(|&entry| self.shift(entry));
    }
}

/// The rows or bins that one bound covers.
const BOUND_SPAN: usize = 8;

/// The rounding that a sum of `rows` terms can gather, as a share of its size.
#[inline]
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
            && let Some(scorer) = TwoClasses::<false>::new(labels, weights, n_log_n)
        {
            return Box::new(scorer);
        }
        if criterion == Criterion::Entropy
            && let Some(scorer) = TwoClasses::<true>::new(labels, weights, n_log_n)
        {
            return Box::new(scorer);
        }
    }
    match (response, criterion, weights) {
        (Response::Counts { .. }, ..) | (Response::Numeric(_), Criterion::Poisson, _) => {
            Box::new(poisson::Poisson::new(response, weights))
        }
        (Response::Survival { .. }, ..) => {
            unreachable!("a learner searches on what stands in for it")
        }
        (Response::Numeric(values), _, None) => Box::new(moments::Moments::new(values)),
        (Response::Numeric(_), _, Some(weights))
        | (Response::Classes { count: 2, .. }, Criterion::Gini, Some(weights)) => {
            Box::new(moments::Moments::weighted(response, weights))
        }
        (Response::Classes { labels, count }, ..) => {
            Box::new(classes::Classes::new(labels, count, weights, criterion, n_log_n))
        }
    }
}

/// A leaf with the given weights of the first and the second class.
#[inline]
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

/// The first `count` items of a buffer, holding anything.
#[inline(always)]
fn room<T: Clone + Default>(buffer: &mut Vec<T>, count: usize) -> &mut [T] {
    #[cold]
    fn grow<T: Clone + Default>(buffer: &mut Vec<T>, count: usize) {
        *buffer = vec![T::default(); count.max(2 * buffer.len())];
    }
    if buffer.len() < count {
        grow(buffer, count);
    }
    &mut buffer[..count]
}
