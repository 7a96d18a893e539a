//! The stable partition of one sorted list between a node's children.

use super::Lookup;
use crate::simd::partition_and_relabel;

/// Bit 0 is the side. The rest, XORed into an entry, give it its new position.
#[inline]
pub fn encode_move(position: usize, new_position: usize, goes_right: bool) -> u32 {
    ((position ^ new_position) << 1) as u32 | u32::from(goes_right)
}

/// Moves the left entries to the front, in order, and gives all their new positions.
#[inline]
pub fn partition(list: &mut [u32], moves: Lookup<u32>, spare: &mut Vec<u32>) {
    if spare.len() < list.len() {
        *spare = vec![0; list.len()];
    }
    let prefetch = moves.is_large().then_some(move |entry| moves.prefetch(entry));
    partition_and_relabel(list, &mut spare[..list.len()], move |entry| moves.get(entry), prefetch);
}
