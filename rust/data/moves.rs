//! The stable partition of one sorted list, where growth spends much of its time.

use rayon::prelude::*;

use super::Lookup;
use crate::simd::partition_and_relabel;

/// Bit 0 is the side. The rest, XORed into an entry, give it its new position.
#[inline]
pub fn encode_move(position: usize, new_position: usize, goes_right: bool) -> u32 {
    ((position ^ new_position) << 1) as u32 | u32::from(goes_right)
}

/// Moves the left entries to the front, in order, and gives all their new positions. Threads share
/// the work if it is in more than one of `pieces`.
#[inline]
pub fn partition(list: &mut [u32], moves: Lookup<u32>, spare: &mut Vec<u32>, pieces: usize) {
    if spare.len() < list.len() {
        *spare = vec![0; list.len()];
    }
    let spare = &mut spare[..list.len()];
    if pieces > 1 {
        return partition_in_pieces(list, moves, spare, list.len().div_ceil(pieces));
    }
    partition_piece(list, moves, spare);
}

#[inline]
fn partition_piece(piece: &mut [u32], moves: Lookup<u32>, spare: &mut [u32]) -> usize {
    let prefetch = moves.is_large().then_some(move |entry| moves.prefetch(entry));
    partition_and_relabel(piece, spare, move |entry| moves.get(entry), prefetch)
}

#[inline(never)]
fn partition_in_pieces(mut list: &mut [u32], moves: Lookup<u32>, spare: &mut [u32], size: usize) {
    let pieces = list.par_chunks_mut(size).zip(spare.par_chunks_mut(size));
    let sides = pieces.map(|(piece, spare)| {
        let left = partition_piece(piece, moves, spare);
        spare.copy_from_slice(piece);
        spare.split_at(left)
    });
    let (lefts, rights): (Vec<_>, Vec<_>) = sides.unzip();
    let with_room = |run| (list.split_off_mut(..<[u32]>::len(run)).expect("the runs fit"), run);
    let runs: Vec<_> = lefts.into_iter().chain(rights).map(with_room).collect();
    runs.into_par_iter().for_each(|(room, run)| room.copy_from_slice(run));
}
