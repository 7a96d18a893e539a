//! The kernels for AArch64, where the compiler vectorises the portable ones.

use super::{Lanes, RankLanes, portable};

#[target_feature(enable = "neon")]
pub fn extent(tile: &[RankLanes]) -> [RankLanes; 2] {
    portable::extent(tile)
}

#[target_feature(enable = "neon")]
pub fn sum_whole(tile: &[RankLanes], weights: &[u16], cuts: &[RankLanes], sums: &mut [Lanes]) {
    portable::sum_whole(tile, weights, cuts, sums)
}

#[target_feature(enable = "neon")]
pub fn sum_two_classes(
    tile: &[RankLanes],
    weights: (&[u16], u8),
    cuts: &[RankLanes],
    sums: [&mut [Lanes]; 2],
) {
    portable::sum_two_classes(tile, weights, cuts, sums)
}

#[target_feature(enable = "neon")]
pub fn sum_real(tile: &[RankLanes], values: &[f64], cuts: &[RankLanes], sums: &mut [Lanes]) {
    portable::sum_real(tile, values, cuts, sums)
}
