//! Branch-free stable partition, by table-driven vector compression.
//!
//! A branch on an item's side would be mispredicted half of the time. So every item is written to
//! both sides, and only its own side advances. `spare` is as long as `items`.

use bytemuck::Pod;

/// Moves the items that go left to the front, in order, and returns their number. Bit 0 of an
/// item's `change` is its side, and the rest is XORed into it. `prefetch` is told of each item some
/// time before `change` is.
#[inline]
pub fn partition_and_relabel(
    items: &mut [u32],
    spare: &mut [u32],
    change: impl Fn(u32) -> u32,
    prefetch: Option<impl Fn(u32)>,
) -> usize {
    dispatch!(partition_and_relabel(items, spare, change, prefetch))
}

/// Partitions by a byte for each item: 0 for left, 1 for right, and 2 to drop it. Returns the sizes
/// of the two sides.
#[inline]
pub fn partition_by_sides(items: &mut [u32], spare: &mut [u32], sides: &[u8]) -> [usize; 2] {
    dispatch!(partition_by_sides(items, spare, sides))
}

/// How many items ahead their changes are prefetched.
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

    #[inline(always)]
    fn next_eight(&self) -> [u32; 8] {
        *self.items[self.done..].first_chunk().expect("eight items remain")
    }

    /// Takes the next eight items. `to_front` gives them with those of a set of lanes first.
    #[inline(always)]
    fn take_eight<V: Pod>(&mut self, go_right: u8, to_front: impl Fn(u8) -> V) {
        const { assert!(size_of::<V>() == size_of::<[u32; 8]>()) };
        let Progress { items, spare, done, rights } = self;
        assert!(items[*done..].len() >= 8);
        // SAFETY: `rights <= done`, and `done + 8` is within `items`, which is as long as `spare`.
        unsafe {
            items
                .as_mut_ptr()
                .add(*done - *rights)
                .cast::<V>()
                .write_unaligned(to_front(!go_right));
            spare.as_mut_ptr().add(*rights).cast::<V>().write_unaligned(to_front(go_right));
        }
        *done += 8;
        *rights += go_right.count_ones() as usize;
    }

    /// [`partition_and_relabel`], where `take` takes eight items, given their changes.
    #[inline(always)]
    fn by_changes(
        mut self,
        change: impl Fn(u32) -> u32,
        prefetch: Option<impl Fn(u32)>,
        take: impl Fn(&mut Self, [u32; 8]),
    ) -> usize {
        while let Some(eight) = self.items[self.done..].first_chunk::<8>() {
            // SAFETY: a reference is valid to read. Volatile, or the compiler would pick the items
            // out of a vector; eight plain loads beat that, and a gather instruction too.
            let read = |item: &u32| unsafe { std::ptr::read_volatile(item) };
            if let Some(prefetch) = &prefetch
                && let Some(ahead) = self.items[self.done..].first_chunk::<{ LEAD + 8 }>()
            {
                ahead[LEAD..].iter().for_each(|item| prefetch(read(item)));
            }
            let at = |lane: usize| change(read(&eight[lane]));
            let changes = [at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7)];
            take(&mut self, changes);
        }
        self.finish(change)
    }

    /// [`partition_by_sides`], where `take` takes eight items, given those that go right.
    #[inline(always)]
    fn by_bytes(mut self, sides: &[u8], take: impl Fn(&mut Self, u8)) -> [usize; 2] {
        const ONES: u64 = u64::from_le_bytes([1; 8]);
        /// Brings the low bit of each byte to the top byte.
        const GATHER: u64 = 0x0102_0408_1020_4080;
        let eights = sides.as_chunks::<8>().0.iter().map(|&eight| u64::from_le_bytes(eight));
        for eight in eights.take_while(|eight| eight & !ONES == 0) {
            take(&mut self, (eight.wrapping_mul(GATHER) >> 56) as u8);
        }
        self.finish_by_bytes(sides)
    }

    #[inline(always)]
    fn finish_by_bytes(self, sides: &[u8]) -> [usize; 2] {
        let Progress { items, spare, done, mut rights } = self;
        let mut lefts = done - rights;
        for (index, &side) in (done..items.len()).zip(&sides[done..]) {
            (items[lefts], spare[rights]) = (items[index], items[index]);
            (lefts, rights) = (lefts + usize::from(side == 0), rights + usize::from(side & 1));
        }
        items[lefts..][..rights].copy_from_slice(&spare[..rights]);
        [lefts, rights]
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

    pub fn partition_by_sides(items: &mut [u32], spare: &mut [u32], sides: &[u8]) -> [usize; 2] {
        Progress::new(items, spare).finish_by_bytes(sides)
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
mod avx2;
#[cfg(target_arch = "aarch64")]
mod neon;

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
            let sides: Vec<u8> = items.iter().map(|&item| goes_right(item).into()).collect();
            check(&|a, b| partition_by_sides(a, b, &sides)[0], &plain);
            check(&|a, b| portable::partition_by_sides(a, b, &sides)[0], &plain);
            check(&|a, b| partition_and_relabel(a, b, change, Some(drop)), &relabelled);
            check(&|a, b| portable::partition_and_relabel(a, b, change, Some(drop)), &relabelled);
        }
    }
}
