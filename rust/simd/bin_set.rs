//! A set of byte bins.

use std::ops::{BitAnd, Not, RangeInclusive};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct BinSet(pub [u64; 4]);

impl BinSet {
    pub fn range(bins: RangeInclusive<u8>) -> Self {
        let below = |end: usize| {
            BinSet(std::array::from_fn(|word| {
                ((1u128 << end.saturating_sub(64 * word).min(64)) - 1) as u64
            }))
        };
        below(usize::from(*bins.end()) + 1) & !below(usize::from(*bins.start()))
    }

    #[inline]
    pub fn contains(&self, bin: u8) -> bool {
        self.0[usize::from(bin / 64)] >> (bin % 64) & 1 == 1
    }

    pub fn with(mut self, bin: u8, is_member: bool) -> Self {
        let word = &mut self.0[usize::from(bin / 64)];
        *word = *word & !(1 << (bin % 64)) | u64::from(is_member) << (bin % 64);
        self
    }

    pub fn count(&self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    /// Whether `count() > 1`, at less cost.
    pub fn has_several(&self) -> bool {
        let words = self.0.iter().filter(|&&word| word != 0).count();
        words > 1 || self.0.iter().any(|word| word & word.wrapping_sub(1) != 0)
    }

    /// Whether `other` holds some members, but not all.
    pub fn is_divided_by(self, other: Self) -> bool {
        let shared = self & other;
        shared != BinSet::default() && shared != self
    }

    /// The member that has `rank` smaller ones.
    pub fn nth(&self, mut rank: u32) -> u8 {
        for (index, &word) in self.0.iter().enumerate() {
            if let Some(rest) = rank.checked_sub(word.count_ones()) {
                rank = rest;
            } else {
                let upper = (0..rank).fold(word, |bits, _| bits & (bits - 1));
                return (64 * index as u32 + upper.trailing_zeros()) as u8;
            }
        }
        unreachable!("the rank is below the count")
    }
}

impl BitAnd for BinSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        BinSet(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }
}

impl Not for BinSet {
    type Output = Self;

    fn not(self) -> Self {
        BinSet(self.0.map(|word| !word))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_holds_its_members_in_order() {
        for (first, last) in [(0, 0), (0, 255), (63, 64), (5, 200), (128, 191), (255, 255)] {
            let set = BinSet::range(first..=last);
            assert!((0..set.count()).map(|rank| set.nth(rank)).eq(first..=last));
            assert!((0..=255).filter(|&bin| set.contains(bin)).eq(first..=last));
        }
    }
}
