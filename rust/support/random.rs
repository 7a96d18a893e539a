//! Random streams that depend on the seed and the piece of work, never on the thread.

use rand::{Rng, SeedableRng};
use rand_xoshiro::{SplitMix64, Xoshiro256PlusPlus};

pub type Stream = Xoshiro256PlusPlus;

/// The stream of one tree, chain or fold.
pub fn stream(seed: u64, index: u64) -> Stream {
    // Scrambled first, so that neighbouring seeds share no streams.
    let base = SplitMix64::seed_from_u64(seed).next_u64();
    Stream::seed_from_u64(base.wrapping_add(index))
}

/// A random number that depends on these two alone: one step of SplitMix64, written out so that a
/// loop over rows can be vectorised.
#[inline(always)]
pub fn hash(key: u64, index: u64) -> u64 {
    let state = key.wrapping_add(index).wrapping_add(0x9e37_79b9_7f4a_7c15);
    let mixed = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ mixed >> 31
}
