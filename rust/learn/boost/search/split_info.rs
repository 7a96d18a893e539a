//! A split in terms of bins.

use super::GradStats;
use crate::data::bins::{Bins, Scheme};
use crate::tree::{Missing, Split, Test};

#[derive(Clone, Debug)]
pub struct SplitInfo {
    pub column: usize,
    pub gain: f64,
    /// The gain, less what a factor's many levels would gain by chance. Splits compete by this.
    pub penalised_gain: f64,
    pub left: GradStats,
    pub sides: Sides,
    pub missing_goes_right: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Sides {
    /// This bin and those below it go left.
    UpTo(usize),
    /// Only missing values go right.
    Present,
    /// The bins of each side. The others go with the missing values.
    Levels([Vec<usize>; 2]),
}

impl SplitInfo {
    pub fn goes_right(&self, bins: &Bins) -> Vec<bool> {
        let mut table = vec![self.missing_goes_right; bins.count()];
        let present = &mut table[..bins.count() - 1];
        match &self.sides {
            Sides::UpTo(last) => {
                present[..=*last].fill(false);
                present[*last + 1..].fill(true);
            }
            Sides::Present => present.fill(false),
            Sides::Levels([left, right]) => {
                left.iter().for_each(|&bin| present[bin] = false);
                right.iter().for_each(|&bin| present[bin] = true);
            }
        }
        table
    }

    /// The split as a tree stores it, in terms of values instead of bins.
    pub fn split(&self, bins: &Bins) -> Split {
        let test = match (&self.sides, &bins.scheme) {
            (Sides::UpTo(last), Scheme::Cuts(cuts)) => cuts[*last].into(),
            (Sides::Levels(sides), Scheme::Levels { kept, .. }) => {
                let levels = |side: usize| sides[side].iter().map(|&bin| kept[bin]).collect();
                Test::levels(levels(0), levels(1))
            }
            _ => Test::Present,
        };
        let missing = if self.missing_goes_right { Missing::Right } else { Missing::Left };
        Split::new(self.column, test, missing, self.gain)
    }
}
