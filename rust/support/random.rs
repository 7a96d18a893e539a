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

/// A random number that depends on these two alone.
#[inline]
pub fn hash(key: u64, index: u64) -> u64 {
    SplitMix64::seed_from_u64(key.wrapping_add(index)).next_u64()
}
