//! What all the splits on one factor say of each level, worked out beforehand.

use crate::tree::{Missing, Split, Test};

pub struct Answers {
    /// Each level's string. The first is that of a missing value, and of levels that go with it.
    string_of: Vec<u32>,
    /// Strings with a bit for each split, which is set if the level goes right.
    bits: Vec<u8>,
    width: usize,
}

impl Answers {
    pub fn new(splits: &[&Split], levels: u32) -> Self {
        let width = splits.len().div_ceil(8);
        let mut bits = vec![0; width];
        for (index, split) in splits.iter().enumerate() {
            bits[index / 8] |= u8::from(split.missing == Missing::Right) << (index % 8);
        }
        let mut string_of = vec![0; levels as usize];
        for (index, split) in splits.iter().enumerate() {
            let part_from_missing = |level: u32| {
                let string = &mut string_of[level as usize];
                if *string == 0 {
                    *string = (bits.len() / width) as u32;
                    bits.extend_from_within(..width);
                }
                bits[*string as usize * width + index / 8] ^= 1 << (index % 8);
            };
            let other_side = usize::from(split.missing != Missing::Right);
            match &split.test {
                Test::Levels(sides) => {
                    sides[other_side].iter().copied().for_each(part_from_missing)
                }
                test => (0..levels)
                    .filter(|&level| test.branch(level.into()) == Some(other_side))
                    .for_each(part_from_missing),
            }
        }
        Answers { string_of, bits, width }
    }

    /// Any code that is not a level's stands for a missing value.
    #[inline]
    pub fn of(&self, code: i32) -> &[u8] {
        let string = self.string_of.get(code as usize).map_or(0, |&string| string as usize);
        &self.bits[string * self.width..][..self.width]
    }
}
