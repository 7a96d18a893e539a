//! The search of a column with few values, by adding up a node's rows rank by rank.
//!
//! It needs no sorted list, so a learner that reads few columns at a node pays for only those.
//! Rows that miss the value always join the better side.

use super::levels::{self, Group};
use super::{Candidate, Division, ScalarSweep, SplitConstraints};
use crate::data::MAX_RANKS;
use crate::simd::math::set_bits;

/// A sweep's sums for one rank. The first word is zero exactly if the bucket is empty.
pub type Bucket = [u64; 2];

/// Empty between searches.
pub struct Buckets {
    sums: Box<[Bucket; MAX_RANKS]>,
    rows: Box<[u32; MAX_RANKS]>,
    /// One bit for each rank in use.
    used: [u64; MAX_RANKS / 64],
    groups: Vec<Group>,
}

/// One column at one node.
pub struct RankedNode<'a> {
    /// By position.
    pub ranks: &'a [u16],
    /// By rank.
    pub values: &'a [f64],
    pub is_factor: bool,
    pub buckets: &'a mut Buckets,
}

impl Default for Buckets {
    fn default() -> Self {
        Buckets {
            sums: Box::new([[0; 2]; MAX_RANKS]),
            rows: Box::new([0; MAX_RANKS]),
            used: [0; MAX_RANKS / 64],
            groups: Vec::new(),
        }
    }
}

impl Buckets {
    /// Leaves a group for each rank that the node has, rising. Unless `counts_rows`, each claims
    /// a single row.
    #[inline]
    fn group<S: ScalarSweep>(
        &mut self,
        ranks: &[u16],
        distinct: usize,
        sweep: &S,
        counts_rows: bool,
    ) {
        let sums = &mut *self.sums;
        for (position, &rank) in ranks.iter().enumerate() {
            sweep.add_to_bucket(position as u32, &mut sums[usize::from(rank) % MAX_RANKS]);
        }
        if counts_rows {
            ranks.iter().for_each(|&rank| self.rows[usize::from(rank) % MAX_RANKS] += 1);
        }
        let mut words_used = 0u64;
        let mut mark = |rank: usize, is_used: bool| {
            self.used[rank % MAX_RANKS / 64] |= u64::from(is_used) << (rank % 64);
            words_used |= 1 << (rank / 64 % 64);
        };
        if ranks.len() < distinct {
            ranks.iter().for_each(|&rank| mark(rank.into(), true));
        } else {
            sums[..distinct].iter().enumerate().for_each(|(rank, sum)| mark(rank, sum[0] != 0));
        }
        self.groups.clear();
        for word in set_bits(words_used) {
            for rank in set_bits(std::mem::take(&mut self.used[word])).map(|bit| word * 64 + bit) {
                let rows = if counts_rows { std::mem::take(&mut self.rows[rank]) } else { 1 };
                let moments = S::read_bucket(std::mem::take(&mut sums[rank]));
                self.groups.push(Group::new(rank, rows as usize, moments));
            }
        }
    }
}

#[inline]
pub(super) fn best(
    sweep: impl ScalarSweep,
    node: RankedNode,
    constraints: SplitConstraints,
    tolerance: f64,
) -> Option<Candidate> {
    let RankedNode { ranks, values, is_factor, buckets } = node;
    if ranks.iter().all(|&rank| rank == ranks[0]) {
        return None;
    }
    let counts_rows = constraints.min_leaf_rows > 1;
    buckets.group(ranks, values.len(), &sweep, counts_rows);
    let groups = &mut buckets.groups;
    let rows = if counts_rows { ranks.len() } else { groups.len() };
    if is_factor {
        levels::sort_by_mean(groups);
    }
    let scan = |groups: &[Group], min_gain: f64| {
        let constraints = SplitConstraints { min_gain, ..constraints };
        levels::scan(sweep.clone(), groups, &[], rows, constraints, tolerance)
    };
    let mut found = scan(groups, constraints.min_gain);
    if !is_factor && values[groups[groups.len() - 1].start()].is_nan() {
        groups.rotate_right(1);
        let min_gain = found.map_or(constraints.min_gain, |(_, gain)| gain + tolerance);
        // The missing rows alone on one side have been tried already.
        match scan(groups, min_gain).filter(|&(left, _)| left > 1) {
            None => groups.rotate_left(1),
            missing_left => found = missing_left,
        }
    }
    let (left, gain) = found?;
    Some(Candidate { gain, division: Division::Ranks { groups: groups.clone(), left } })
}
