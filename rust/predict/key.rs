//! Values as the integers that compact trees compare, so that one comparison serves every split.

use crate::data::{Kind, order_key};

#[inline]
pub fn key(value: f64, kind: Kind) -> u64 {
    match kind {
        Kind::Numeric => number_key(value),
        Kind::Factor { levels } => {
            LevelKeys::new(levels).key(if value.is_nan() { -1 } else { value as i32 })
        }
    }
}

/// Zero for a missing number, which is below the key of every other.
#[inline]
pub fn number_key(value: f64) -> u64 {
    order_key(value) & u64::from(!value.is_nan()).wrapping_neg()
}

/// A factor's levels, in words of up to 57. A key is the top bit, a word, and six bits of offset.
///
/// A set has a zero for each member of one word, counting from the top bit. Shifted left by a key's
/// offset, it is below the key exactly if its top bit is then zero: otherwise the ones that end
/// the set outweigh the key's word and offset.
#[derive(Clone, Copy)]
pub struct LevelKeys {
    per_word: u32,
}

impl LevelKeys {
    #[inline]
    pub fn new(levels: u32) -> Self {
        let word_bits = u32::BITS - (levels / 32).leading_zeros();
        LevelKeys { per_word: 57 - word_bits }
    }

    /// A missing level, whose code is negative, comes first.
    #[inline]
    pub fn key(self, code: i32) -> u64 {
        let index = code.max(-1).wrapping_add(1) as u32;
        let word = if self.per_word < 57 { index / self.per_word } else { 0 };
        1 << 63 | u64::from(word) << 6 | u64::from(index - word * self.per_word)
    }

    /// The members must be of one word.
    pub fn set(self, members: &[u32]) -> u64 {
        members.iter().fold(u64::MAX, |set, &code| set ^ 1 << (63 - self.key(code as i32) % 64))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shifted_set_is_below_the_keys_of_its_members_alone() {
        for levels in [1, 31, 32, 104, 5000, 1 << 30] {
            let keys = LevelKeys::new(levels);
            let last_word = keys.key(levels as i32 - 1) >> 6;
            let codes =
                (0..levels).rev().take_while(|&code| keys.key(code as i32) >> 6 == last_word);
            let codes: Vec<u32> = codes.collect();
            // The worst case has every other level of the word in the set.
            for &outsider in &codes {
                let members: Vec<u32> = codes.iter().copied().filter(|&c| c != outsider).collect();
                for &code in &codes {
                    let key = keys.key(code as i32);
                    assert_eq!(key > keys.set(&members) << (key % 64), code != outsider);
                }
            }
        }
    }
}
