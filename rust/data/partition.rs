//! The stable partition of one sorted list, where growth spends much of its time.
//!
//! A branch on an entry's side would be mispredicted half of the time. So every entry is written
//! to both sides, and only its own side advances.

use super::Lookup;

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
    let spare = &mut spare[..list.len()];
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("popcnt") {
        // SAFETY: the processor has the features.
        return unsafe { avx2::partition(list, moves, spare) };
    }
    finish(list, moves, spare, 0, 0);
}

/// Partitions from entry `done` on, when `right` of the earlier ones are in `spare`.
#[inline(always)]
fn finish(list: &mut [u32], moves: Lookup<u32>, spare: &mut [u32], done: usize, mut right: usize) {
    for index in done..list.len() {
        let change = moves.get(list[index]);
        let entry = list[index] ^ change >> 1;
        (list[index - right], spare[right]) = (entry, entry);
        right += change as usize & 1;
    }
    let left = list.len() - right;
    list[left..].copy_from_slice(&spare[..right]);
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use super::Lookup;

    /// How many entries ahead their moves are prefetched.
    const LEAD: usize = 64;

    /// For each set of lanes, the permutation that brings them to the front.
    static TO_FRONT: [[u32; 8]; 256] = {
        let mut table = [[0; 8]; 256];
        let mut cell = 0;
        while cell < 256 * 8 {
            let (set, lane) = (cell / 8, cell % 8);
            if set >> lane & 1 == 1 {
                table[set][(set % (1 << lane)).count_ones() as usize] = lane as u32;
            }
            cell += 1;
        }
        table
    };

    #[target_feature(enable = "avx2,popcnt")]
    pub fn partition(list: &mut [u32], moves: Lookup<u32>, spare: &mut [u32]) {
        assert_eq!(spare.len(), list.len());
        let (entries, rights, size) = (list.as_mut_ptr(), spare.as_mut_ptr(), list.len());
        let prefetch_end = if moves.is_large() { size.saturating_sub(LEAD + 8) } else { 0 };
        let (mut done, mut right) = (0, 0);
        while done + 8 <= size {
            // SAFETY: `right <= done`, and `done + 8` is within both slices, as `done + LEAD + 8`
            // is while prefetching. That bounds every load and store.
            unsafe {
                // Eight plain loads beat a gather instruction on most processors. Volatile, or
                // the compiler would pick them out of the vector, which is slower still.
                let entry = |lane: usize| entries.add(done + lane).read_volatile();
                if done < prefetch_end {
                    (LEAD..LEAD + 8).for_each(|lane| moves.prefetch(entry(lane)));
                }
                let at = |lane: usize| moves.get(entry(lane)) as i32;
                let changes =
                    _mm256_setr_epi32(at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7));
                let block = _mm256_loadu_si256(entries.add(done).cast());
                let moved = _mm256_xor_si256(block, _mm256_srli_epi32::<1>(changes));
                let go_right =
                    _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_slli_epi32::<31>(changes))) as u8;
                for (lanes, place) in
                    [(!go_right, entries.add(done - right)), (go_right, rights.add(right))]
                {
                    let order = _mm256_loadu_si256(TO_FRONT[usize::from(lanes)].as_ptr().cast());
                    _mm256_storeu_si256(place.cast(), _mm256_permutevar8x32_epi32(moved, order));
                }
                right += go_right.count_ones() as usize;
            }
            done += 8;
        }
        super::finish(list, moves, spare, done, right);
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::data::ByPosition;
    use crate::random::stream;

    #[test]
    fn the_vector_kernel_equals_the_portable_one() {
        let mut rng = stream(3, 0);
        for size in (1..100).chain([300_000]) {
            let mut moves = ByPosition::default();
            moves.reset(size).fill_with(|| rng.random());
            let mut vector: Vec<u32> = (0..size).map(|_| rng.random()).collect();
            let mut portable = vector.clone();
            partition(&mut vector, moves.lookup(), &mut Vec::new());
            finish(&mut portable, moves.lookup(), &mut vec![0; size], 0, 0);
            assert_eq!(vector, portable);
        }
    }
}
