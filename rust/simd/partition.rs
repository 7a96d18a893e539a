//! Branch-free stable partition, by table-driven vector compression.
//!
//! A branch on an item's side would be mispredicted half of the time. So every item is written to
//! both sides, and only its own side advances. `spare` is as long as `items`.

/// Moves the items that do not go right to the front, in order, and returns their number.
#[inline]
pub fn partition(items: &mut [u32], spare: &mut [u32], goes_right: impl Fn(u32) -> bool) -> usize {
    dispatch!(partition(items, spare, goes_right))
}

/// As [`partition`], where bit 0 of an item's `change` is its side, and the rest is XORed into it.
/// `prefetch` is told of each item some time before `change` is.
#[inline]
pub fn partition_and_relabel(
    items: &mut [u32],
    spare: &mut [u32],
    change: impl Fn(u32) -> u32,
    prefetch: Option<impl Fn(u32)>,
) -> usize {
    dispatch!(partition_and_relabel(items, spare, change, prefetch))
}

/// A partition under way. Of the first `done` items, `rights` are in `spare`, and the others start
/// `items`. So `rights <= done`.
struct Progress<'a> {
    items: &'a mut [u32],
    spare: &'a mut [u32],
    done: usize,
    rights: usize,
}

impl<'a> Progress<'a> {
    #[inline(always)]
    fn new(items: &'a mut [u32], spare: &'a mut [u32]) -> Self {
        assert_eq!(spare.len(), items.len());
        Progress { items, spare, done: 0, rights: 0 }
    }

    /// Takes the remaining items one by one.
    #[inline(always)]
    fn finish(self, change: impl Fn(u32) -> u32) -> usize {
        let Progress { items, spare, done, mut rights } = self;
        for index in done..items.len() {
            let change = change(items[index]);
            let item = items[index] ^ change >> 1;
            (items[index - rights], spare[rights]) = (item, item);
            rights += change as usize & 1;
        }
        let lefts = items.len() - rights;
        items[lefts..].copy_from_slice(&spare[..rights]);
        lefts
    }
}

mod portable {
    use super::Progress;

    pub fn partition(
        items: &mut [u32],
        spare: &mut [u32],
        goes_right: impl Fn(u32) -> bool,
    ) -> usize {
        Progress::new(items, spare).finish(|item| goes_right(item).into())
    }

    pub fn partition_and_relabel(
        items: &mut [u32],
        spare: &mut [u32],
        change: impl Fn(u32) -> u32,
        _: Option<impl Fn(u32)>,
    ) -> usize {
        Progress::new(items, spare).finish(change)
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::Progress;

    /// How many items ahead their changes are prefetched.
    const LEAD: usize = 64;
    /// The sides of this many eights are found before any moves, so that no load waits to learn
    /// where a store goes.
    const EIGHTS_AT_ONCE: usize = 64;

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

    /// Takes the next eight items, XORed with `changes`.
    #[inline]
    #[target_feature(enable = "avx2,popcnt")]
    fn take_eight(progress: &mut Progress, changes: __m256i, go_right: u8) {
        let Progress { items, spare, done, rights } = progress;
        let eight: [u32; 8] = *items[*done..].first_chunk().expect("eight items remain");
        let eight = _mm256_xor_si256(cast(eight), changes);
        // SAFETY: `rights <= done`, and `done + 8` is within `items`, which is as long as `spare`.
        unsafe {
            let places = [items.as_mut_ptr().add(*done - *rights), spare.as_mut_ptr().add(*rights)];
            for (lanes, place) in [!go_right, go_right].into_iter().zip(places) {
                let order = cast(TO_FRONT[usize::from(lanes)]);
                _mm256_storeu_si256(place.cast(), _mm256_permutevar8x32_epi32(eight, order));
            }
        }
        *done += 8;
        *rights += go_right.count_ones() as usize;
    }

    #[target_feature(enable = "avx2,popcnt")]
    pub fn partition(
        items: &mut [u32],
        spare: &mut [u32],
        goes_right: impl Fn(u32) -> bool,
    ) -> usize {
        let (mut progress, mut masks) = (Progress::new(items, spare), [0u8; EIGHTS_AT_ONCE]);
        while progress.items.len() - progress.done >= 8 {
            let eights = progress.items[progress.done..].as_chunks::<8>().0;
            let masks = &mut masks[..eights.len().min(EIGHTS_AT_ONCE)];
            for (mask, eight) in masks.iter_mut().zip(eights) {
                *mask =
                    eight.iter().rev().fold(0, |mask, &item| 2 * mask + u8::from(goes_right(item)));
            }
            for &mask in &*masks {
                take_eight(&mut progress, _mm256_setzero_si256(), mask);
            }
        }
        progress.finish(|item| goes_right(item).into())
    }

    #[target_feature(enable = "avx2,popcnt")]
    pub fn partition_and_relabel(
        items: &mut [u32],
        spare: &mut [u32],
        change: impl Fn(u32) -> u32,
        prefetch: Option<impl Fn(u32)>,
    ) -> usize {
        let mut progress = Progress::new(items, spare);
        while let Some(eight) = progress.items[progress.done..].first_chunk::<8>() {
            // SAFETY: a reference is valid to read. Volatile, or the compiler would pick the items
            // out of a vector; eight plain loads beat that, and a gather instruction too.
            let read = |item: &u32| unsafe { std::ptr::read_volatile(item) };
            if let Some(prefetch) = &prefetch
                && let Some(ahead) = progress.items[progress.done..].first_chunk::<{ LEAD + 8 }>()
            {
                ahead[LEAD..].iter().for_each(|item| prefetch(read(item)));
            }
            let at = |lane: usize| change(read(&eight[lane])) as i32;
            let changes = _mm256_setr_epi32(at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7));
            let go_right =
                _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_slli_epi32::<31>(changes)));
            take_eight(&mut progress, _mm256_srli_epi32::<1>(changes), go_right as u8);
        }
        progress.finish(change)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kernel_partitions_stably() {
        for (count, modulus) in [(0, 2), (7, 2), (8, 1), (1000, 3), (1031, 50), (520, 9999)] {
            let goes_right = |item: u32| (item * item / 7).is_multiple_of(modulus);
            let change = |item: u32| (item % 5) << 1 | u32::from(goes_right(item));
            let items: Vec<u32> = (0..count).map(|item| item * 37 % 1999).collect();
            let (right, left): (Vec<u32>, Vec<u32>) =
                items.iter().partition(|&&item| goes_right(item));
            let (lefts, plain) = (left.len(), [left, right].concat());
            let relabelled: Vec<u32> = plain.iter().map(|item| item ^ (item % 5)).collect();
            let check = |kernel: &dyn Fn(&mut [u32], &mut [u32]) -> usize, expected: &[u32]| {
                let mut found = items.clone();
                assert_eq!(kernel(&mut found, &mut items.clone()), lefts);
                assert_eq!(found, expected);
            };
            check(&|a, b| partition(a, b, goes_right), &plain);
            check(&|a, b| portable::partition(a, b, goes_right), &plain);
            check(&|a, b| partition_and_relabel(a, b, change, Some(drop)), &relabelled);
            check(&|a, b| portable::partition_and_relabel(a, b, change, Some(drop)), &relabelled);
        }
    }
}
