//! The exact weighted quantile of each leaf's residuals, found without moving them.
//!
//! Each pass counts the residuals in a bracket into buckets, and the bucket that holds the quantile
//! becomes the next bracket. Eight passes always suffice, and three or four are usual.

use serde::{Deserialize, Serialize};

use super::command::{Command, Rows};
use super::partition::Partition;
use super::quantise::positive;
use super::scores::Scores;
use crate::data::{from_order_key, order_key};
use crate::support::error::Result;
use crate::support::job::Job;
use crate::tree::ROUNDING;

const BUCKET_BITS: u32 = 8;
const BUCKETS: usize = 1 << BUCKET_BITS;
/// Bounds the size of an aggregate, however many leaves a tree has.
const LEAVES_AT_ONCE: usize = 256;

/// The order keys between which a leaf's quantile lies.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Bracket {
    leaf: usize,
    low: u64,
    high: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ResidualBucket {
    weight: i64,
    low: u64,
    high: u64,
}

impl ResidualBucket {
    pub const EMPTY: ResidualBucket = ResidualBucket { weight: 0, low: u64::MAX, high: 0 };

    #[inline]
    pub fn merge(&mut self, other: ResidualBucket) {
        self.weight += other.weight;
        self.low = self.low.min(other.low);
        self.high = self.high.max(other.high);
    }
}

/// A shard's state in the search: for each bracket, the keys and weights of the residuals still inside it.
#[derive(Default)]
pub struct Residuals(Vec<Vec<(u64, i64)>>);

impl Residuals {
    pub fn load(
        &mut self,
        brackets: &[Bracket],
        rows: &Partition,
        errors: &Scores,
        weight_unit: f64,
    ) {
        let residual = |&row: &u32| {
            let row = row as usize;
            (order_key(-errors.values[row]), positive(errors.weight(row) * weight_unit))
        };
        let of_leaf = |bracket: &Bracket| rows.rows(bracket.leaf).iter().map(residual).collect();
        self.0 = brackets.iter().map(of_leaf).collect();
    }

    pub fn count(&mut self, brackets: &[Bracket]) -> Vec<ResidualBucket> {
        let mut buckets = vec![[ResidualBucket::EMPTY; BUCKETS]; brackets.len()];
        for ((bracket, inside), buckets) in brackets.iter().zip(&mut self.0).zip(&mut buckets) {
            let span = bracket.high - bracket.low;
            let mut kept = 0;
            for index in 0..inside.len() {
                let residual = inside[index];
                inside[kept] = residual;
                kept += usize::from(residual.0.wrapping_sub(bracket.low) <= span);
            }
            inside.truncate(kept);
            let shift = (u64::BITS - span.leading_zeros()).saturating_sub(BUCKET_BITS);
            for &(key, weight) in &*inside {
                let bucket = ((key - bracket.low) >> shift) as usize;
                buckets[bucket].merge(ResidualBucket { weight, low: key, high: key });
            }
        }
        buckets.into_flattened()
    }
}

/// The learner's state in the search for one leaf's quantile.
struct LeafQuantile {
    bracket: Bracket,
    /// The weight of the whole leaf, and of its residuals below the bracket and up to its top.
    total: i64,
    below: i64,
    through: i64,
    /// The next residual above the bracket.
    above: Option<u64>,
}

impl LeafQuantile {
    fn narrow(&mut self, buckets: &[ResidualBucket], level: f64) {
        if self.total == 0 {
            self.total = buckets.iter().map(|bucket| bucket.weight).sum();
        }
        let mut filled = buckets.iter().filter(|bucket| bucket.weight > 0);
        for bucket in filled.by_ref() {
            self.through = self.below + bucket.weight;
            if self.through as f64 >= level * self.total as f64 * (1.0 - ROUNDING) {
                (self.bracket.low, self.bracket.high) = (bucket.low, bucket.high);
                break;
            }
            self.below = self.through;
        }
        self.above = filled.next().map(|bucket| bucket.low).or(self.above);
    }

    fn is_done(&self) -> bool {
        self.bracket.low == self.bracket.high || self.total == 0
    }

    /// The quantile. Where a whole interval is optimal, as for an even count's median, its middle.
    fn answer(&self, level: f64) -> f64 {
        let value = if self.total == 0 { 0.0 } else { from_order_key(self.bracket.low) };
        let is_on_edge = self.through as f64 <= level * self.total as f64 * (1.0 + ROUNDING);
        self.above.filter(|_| is_on_edge).map_or(value, |key| value.midpoint(from_order_key(key)))
    }
}

/// The quantile `level` of the sampled rows' residuals in each leaf, after taking `pending`.
pub fn of_leaves(
    rows: &mut dyn Rows,
    pending: &mut Vec<Command>,
    leaves: &[usize],
    level: f64,
    weight_unit: f64,
    job: &Job,
) -> Result<Vec<f64>> {
    let start = |&leaf: &usize| {
        let bracket = Bracket { leaf, low: 0, high: u64::MAX };
        LeafQuantile { bracket, total: 0, below: 0, through: 0, above: None }
    };
    let mut searches: Vec<_> = leaves.iter().map(start).collect();
    for searches in searches.chunks_mut(LEAVES_AT_ONCE) {
        let mut is_first = true;
        while is_first || !searches.iter().all(LeafQuantile::is_done) {
            let brackets = searches.iter().map(|search| search.bracket).collect();
            pending.push(Command::CountResiduals { brackets, is_first, weight_unit });
            let buckets = rows.take(&std::mem::take(pending), job)?.buckets;
            for (search, buckets) in searches.iter_mut().zip(buckets.chunks(BUCKETS)) {
                search.narrow(buckets, level);
            }
            is_first = false;
        }
    }
    Ok(searches.iter().map(|search| search.answer(level)).collect())
}
