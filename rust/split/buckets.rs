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
    /// Visits a group for each rank that the node has, rising. Unless `counts_rows`, each claims
    /// a single row.
    #[inline(always)]
    fn for_each_group<S: ScalarSweep>(
        &mut self,
        ranks: &[u16],
        distinct: usize,
        sweep: &S,
        counts_rows: bool,
        mut visit: impl FnMut(Group),
    ) {
        let sums = &mut *self.sums;
        for (position, &rank) in ranks.iter().enumerate() {
            sweep.add_to_bucket(position as u32, &mut sums[usize::from(rank) % MAX_RANKS]);
        }
        if counts_rows {
            ranks.iter().for_each(|&rank| self.rows[usize::from(rank) % MAX_RANKS] += 1);
        }
        let mut words_used = 0u64;
        if ranks.len() < distinct {
            for rank in ranks.iter().map(|&rank| usize::from(rank) % MAX_RANKS) {
                self.used[rank / 64] |= 1 << (rank % 64);
                words_used |= 1 << (rank / 64);
            }
        } else {
            for (word, sums) in sums[..distinct].chunks(64).enumerate() {
                self.used[word] = sums.iter().rfold(0, |set, sum| 2 * set + u64::from(sum[0] != 0));
                words_used |= 1 << word;
            }
        }
        for word in set_bits(words_used) {
            for rank in set_bits(std::mem::take(&mut self.used[word])).map(|bit| word * 64 + bit) {
                let rows = if counts_rows { std::mem::take(&mut self.rows[rank]) } else { 1 };
                let moments = S::read_bucket(std::mem::take(&mut sums[rank]));
                visit(Group::new(rank, rows as usize, moments));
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
    if !is_factor && !values[values.len() - 1].is_nan() {
        return best_cut(sweep, ranks, values.len(), buckets, constraints, tolerance);
    }
    let mut groups = std::mem::take(&mut buckets.groups);
    groups.clear();
    buckets.for_each_group(ranks, values.len(), &sweep, counts_rows, |group| groups.push(group));
    buckets.groups = groups;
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

/// For a number that is never missing, whose groups are needed only once and in their own order.
#[inline(always)]
fn best_cut<S: ScalarSweep>(
    mut sweep: S,
    ranks: &[u16],
    distinct: usize,
    buckets: &mut Buckets,
    constraints: SplitConstraints,
    tolerance: f64,
) -> Option<Candidate> {
    let SplitConstraints { min_leaf_rows, mut min_gain, .. } = constraints;
    let (mut best, mut low, mut left_rows) = (None, 0, 0);
    let allowed = min_leaf_rows.max(1)..=ranks.len().saturating_sub(min_leaf_rows);
    buckets.for_each_group(
        ranks,
        distinct,
        &sweep.clone(),
        min_leaf_rows > 1,
        #[inline(always)]
        |group| {
            let high = group.start() as u16;
            if sweep.may_exceed(min_gain) && allowed.contains(&left_rows) {
                let gain = sweep.gain();
                if gain > min_gain {
                    (best, min_gain) = (Some((gain, low, high)), gain + tolerance);
                }
            }
            sweep.shift_group(&group, &[]);
            (low, left_rows) = (high, left_rows + group.range().len());
        },
    );
    best.map(|(gain, low, high)| Candidate { gain, division: Division::RankCut { low, high } })
}
