//! The search of a column with few values, by adding up a node's rows rank by rank.
//!
//! It needs no sorted list, so a learner that reads few columns at a node pays for only those.
//! Rows that miss the value always join the better side.

use super::levels::{self, Group};
use super::{Candidate, Demand, Division, ScalarSweep, add_moments};
use crate::data::MOST_RANKS;

/// Empty between searches.
pub struct Buckets {
    moments: Box<[[f64; 2]; MOST_RANKS]>,
    rows: Box<[u32; MOST_RANKS]>,
    /// One bit for each rank in use.
    used: [u64; MOST_RANKS / 64],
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
            moments: Box::new([[0.0; 2]; MOST_RANKS]),
            rows: Box::new([0; MOST_RANKS]),
            used: [0; MOST_RANKS / 64],
            groups: Vec::new(),
        }
    }
}

impl Buckets {
    /// Leaves a group for each rank that the node has, rising.
    #[inline]
    fn group(&mut self, ranks: &[u16], distinct: usize, sweep: &impl ScalarSweep) {
        for (position, &rank) in ranks.iter().enumerate() {
            let rank = usize::from(rank) % MOST_RANKS;
            self.moments[rank] = add_moments(self.moments[rank], sweep.moments(&[position as u32]));
            self.rows[rank] += 1;
        }
        let mut words_used = 0u64;
        let mut mark = |rank: usize, is_used: bool| {
            self.used[rank % MOST_RANKS / 64] |= u64::from(is_used) << (rank % 64);
            words_used |= 1 << (rank / 64 % 64);
        };
        if ranks.len() < distinct {
            ranks.iter().for_each(|&rank| mark(rank.into(), true));
        } else {
            self.rows[..distinct].iter().enumerate().for_each(|(rank, &rows)| mark(rank, rows > 0));
        }
        self.groups.clear();
        for word in ones(words_used) {
            for rank in ones(std::mem::take(&mut self.used[word])).map(|bit| word * 64 + bit) {
                let rows = std::mem::take(&mut self.rows[rank]) as usize;
                self.groups.push(Group::new(rank, rows, std::mem::take(&mut self.moments[rank])));
            }
        }
    }
}

#[inline]
fn ones(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        bit
    })
}

#[inline]
pub(super) fn best(
    sweep: impl ScalarSweep,
    node: RankedNode,
    demand: Demand,
    tolerance: f64,
) -> Option<Candidate> {
    let RankedNode { ranks, values, is_factor, buckets } = node;
    if ranks.iter().all(|&rank| rank == ranks[0]) {
        return None;
    }
    buckets.group(ranks, values.len(), &sweep);
    let groups = &mut buckets.groups;
    if is_factor {
        levels::sort_by_mean(groups);
    }
    let scan = |groups: &[Group], bar: f64| {
        let demand = Demand { bar, ..demand };
        levels::scan(sweep.clone(), groups, &[], ranks.len(), demand, tolerance)
    };
    let mut found = scan(groups, demand.bar);
    if !is_factor && values[groups[groups.len() - 1].start()].is_nan() {
        groups.rotate_right(1);
        let bar = found.map_or(demand.bar, |(_, gain)| gain + tolerance);
        // The missing rows alone on one side have been tried already.
        match scan(groups, bar).filter(|&(left, _)| left > 1) {
            None => groups.rotate_left(1),
            missing_left => found = missing_left,
        }
    }
    let (left, gain) = found?;
    Some(Candidate { gain, division: Division::Ranks { groups: groups.clone(), left } })
}
