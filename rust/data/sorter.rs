//! Radix sort of one column into a sorted list.

use super::{Column, Numbers, Packing, Sparse, order_key};

pub(super) const MISSING: u64 = u64::MAX;
const MAX_DIGIT_BITS: u32 = 11;
const DIGITS: usize = 1 << MAX_DIGIT_BITS;
/// Below this, clearing the counts costs more than comparing.
const MIN_RADIX_ITEMS: usize = 192;
/// From this many on, items are first dealt by their leading digit into piles that fit the cache.
const MIN_PILED_ITEMS: usize = 1 << 18;

/// Buffers that outlast one sort. An item is the leading bits of a key, above a position.
#[derive(Default)]
pub struct Sorter {
    items: Vec<u64>,
    spare: Vec<u64>,
    /// The key and position of a sparse column's entries.
    nonzero: Vec<(u64, u32)>,
}

impl Sorter {
    /// Fills `list` with the entries of `rows`, and tells whether no two values share a key.
    pub fn sort(
        &mut self,
        column: &Column,
        rows: &[u32],
        packing: Packing,
        list: &mut [u32],
    ) -> bool {
        match column {
            Column::Numeric(Numbers::F64(values)) => {
                self.sort_by(rows, packing, list, |row| key_of(values[row as usize]))
            }
            Column::Numeric(Numbers::F32(values)) => {
                self.sort_by(rows, packing, list, |row| key_of(values[row as usize].into()))
            }
            Column::Numeric(Numbers::Sparse(sparse)) if rows.is_sorted() => {
                self.sort_sparse(sparse, rows, packing, list)
            }
            Column::Numeric(values) => {
                self.sort_by(rows, packing, list, |row| key_of(values.get(row as usize)))
            }
            Column::Factor { codes, .. } => self.sort_by(rows, packing, list, |row| {
                u64::try_from(codes[row as usize]).unwrap_or(MISSING)
            }),
        }
    }

    /// Gives the list that the column's dense form would, without sorting the zeros.
    fn sort_sparse(
        &mut self,
        sparse: &Sparse,
        rows: &[u32],
        packing: Packing,
        list: &mut [u32],
    ) -> bool {
        let nonzero = &mut self.nonzero;
        nonzero.clear();
        sparse.for_each_among(rows, |position, value| {
            nonzero.extend((value != 0.0).then_some((key_of(value), position as u32)));
        });
        self.spare.clear();
        self.spare.extend(nonzero.iter().map(|entry| u64::from(entry.1)));
        nonzero.sort_unstable();
        let (present, missing) = nonzero.split_at(nonzero.partition_point(|e| e.0 != MISSING));
        let (below, above) = present.split_at(present.partition_point(|e| e.0 < order_key(0.0)));
        for (entry, &(_, position)) in list.iter_mut().rev().zip(missing) {
            *entry = packing.missing_key() | position;
        }
        let mut keys = EntryKeys { packing, current: 0, have_wrapped: false };
        let write = |sorted: &[(u64, u32)], list: &mut [u32], keys: &mut EntryKeys| {
            let mut entries = list.iter_mut();
            for tied in sorted.chunk_by(|a, b| a.0 == b.0) {
                tied.iter()
                    .zip(&mut entries)
                    .for_each(|(own, entry)| *entry = keys.current | own.1);
                keys.advance();
            }
        };
        write(below, list, &mut keys);
        let (mut at, mut start) = (below.len(), 0);
        for end in self.spare.iter().map(|&position| position as usize).chain([rows.len()]) {
            let zeros = list[at..at + end - start].iter_mut().zip(start..end);
            zeros.for_each(|(entry, position)| *entry = keys.current | position as u32);
            (at, start) = (at + end - start, end + 1);
        }
        if at > below.len() {
            keys.advance();
        }
        write(above, &mut list[at..], &mut keys);
        !keys.have_wrapped
    }

    fn sort_by(
        &mut self,
        rows: &[u32],
        packing: Packing,
        list: &mut [u32],
        key: impl Fn(u32) -> u64,
    ) -> bool {
        let (mut least, mut greatest, mut used_bits) = (u64::MAX, 0, 0);
        self.spare.clear();
        self.spare.extend(rows.iter().map(|&row| key(row)).inspect(|&key| {
            if key != MISSING {
                (least, greatest, used_bits) = (least.min(key), greatest.max(key), used_bits | key);
            }
        }));
        // An item holds as many as fit of the bits that vary.
        let unused = greatest.saturating_sub(least).leading_zeros();
        let varying = (u64::BITS - unused).saturating_sub(used_bits.trailing_zeros());
        let position_mask = rows.len().next_power_of_two() as u64 - 1;
        let is_whole_key = varying <= position_mask.leading_zeros();
        self.items.clear();
        self.items.reserve(rows.len());
        let mut missing = list.iter_mut().rev();
        for (position, &key) in self.spare.iter().enumerate() {
            if key == MISSING {
                *missing.next().expect("one entry a row") = packing.missing_key() | position as u32;
            } else {
                self.items
                    .push((key - least).wrapping_shl(unused) & !position_mask | position as u64);
            }
        }
        // The radix sort takes only as many bits as leave few values undecided.
        let bits = varying.clamp(1, (rows.len().ilog2() + 13).clamp(22, 33));
        self.sort_items(bits);

        let position = |item: u64| (item & position_mask) as u32;
        let full_key = |item: &u64| key(rows[position(*item) as usize]);
        let mut keys = EntryKeys { packing, current: 0, have_wrapped: false };
        let mut entries = list.iter_mut();
        let mut write = |tied: &[u64]| {
            for (&item, entry) in tied.iter().zip(&mut entries) {
                *entry = keys.current | position(item);
            }
            keys.advance();
        };
        for run in self.items.chunk_by_mut(|a, b| (a ^ b) >> (u64::BITS - bits) == 0) {
            if run.len() == 1 || varying <= bits {
                write(run);
                continue;
            }
            run.sort_unstable();
            for run in run.chunk_by_mut(|a, b| a ^ b <= position_mask) {
                if run.len() == 1 || is_whole_key {
                    write(run);
                } else {
                    run.sort_unstable_by_key(full_key);
                    run.chunk_by(|a, b| full_key(a) == full_key(b)).for_each(&mut write);
                }
            }
        }
        !keys.have_wrapped
    }

    /// Sorts the items by their leading `bits`.
    fn sort_items(&mut self, bits: u32) {
        let Sorter { items, spare, .. } = self;
        spare.truncate(items.len());
        let (lowest, pile_bits) = (u64::BITS - bits, bits.saturating_sub(MAX_DIGIT_BITS));
        if items.len() < MIN_PILED_ITEMS || pile_bits == 0 {
            if sort_digits(items, spare, lowest, bits) {
                std::mem::swap(items, spare);
            }
            return;
        }
        let ends = counting_sort(items, spare, lowest + pile_bits, MAX_DIGIT_BITS);
        std::mem::swap(items, spare);
        let mut start = 0;
        for end in ends.map(|end| end as usize) {
            let (pile, spare) = (&mut items[start..end], &mut spare[..end - start]);
            if sort_digits(pile, spare, lowest, pile_bits) {
                pile.copy_from_slice(spare);
            }
            start = end;
        }
    }
}

#[inline]
pub(super) fn key_of(value: f64) -> u64 {
    if value.is_nan() { MISSING } else { order_key(value) }
}

/// Sorts by `bits` bits from the `lowest` up, and tells whether the result is in `spare`.
pub(super) fn sort_digits<'a>(
    mut items: &'a mut [u64],
    mut spare: &'a mut [u64],
    lowest: u32,
    bits: u32,
) -> bool {
    if items.len() < MIN_RADIX_ITEMS {
        items.sort_unstable();
        return false;
    }
    let passes = bits.div_ceil(MAX_DIGIT_BITS.min(items.len().ilog2() + 1));
    let width = bits.div_ceil(passes);
    for pass in 0..passes {
        counting_sort(items, spare, lowest + pass * width, width);
        std::mem::swap(&mut items, &mut spare);
    }
    passes % 2 == 1
}

/// A stable sort by one digit. Returns where the items of each of its values end.
#[inline(always)]
fn counting_sort(items: &[u64], sorted: &mut [u64], lowest: u32, width: u32) -> [u32; DIGITS] {
    let digit = |item: u64| (item >> lowest) as usize % (1 << width) % DIGITS;
    let mut starts = [0; DIGITS];
    items.iter().for_each(|&item| starts[digit(item)] += 1);
    let mut total = 0;
    for start in &mut starts[..1 << width] {
        total += std::mem::replace(start, total);
    }
    for &item in items {
        let start = &mut starts[digit(item)];
        sorted[*start as usize] = item;
        *start += 1;
    }
    starts
}

/// Gives the entries of each distinct value in turn their key.
struct EntryKeys {
    packing: Packing,
    current: u32,
    have_wrapped: bool,
}

impl EntryKeys {
    #[inline]
    fn advance(&mut self) {
        self.current += self.packing.key_step();
        if self.current == self.packing.missing_key() {
            (self.current, self.have_wrapped) = (0, true);
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::data::SortedList;
    use crate::support::random::stream;

    #[test]
    fn lists_agree_with_a_comparison_sort() {
        let mut rng = stream(1, 0);
        for case in 0..120 {
            let fewest = if case < 8 { MIN_PILED_ITEMS * 9 / 8 } else { 1 };
            let values: Vec<f64> = (0..fewest + rng.random_range(0..3000))
                .map(|_| match (case % 4, rng.random_range(0..40)) {
                    (_, 0) => f64::NAN,
                    (0, _) => rng.random::<f64>() - 0.5,
                    (1, _) => f64::from(rng.random_range(-9..9)) * 0.5,
                    (2, 1) => [f64::INFINITY, f64::NEG_INFINITY, -0.0, 0.0][rng.random_range(0..4)],
                    _ => 1.0 + f64::from(rng.random_range(0..500)) * f64::EPSILON,
                })
                .collect();
            let rows: Vec<u32> = (0..values.len() as u32).collect();
            let column = Column::Numeric(values.as_slice().into());
            // The wide packing leaves two bits for keys, so that they wrap.
            let packing = Packing::for_rows(if case % 3 == 0 { 1 << 30 } else { rows.len() });
            let mut entries = vec![0; rows.len()];
            let has_exact_keys = Sorter::default().sort(&column, &rows, packing, &mut entries);
            let list = SortedList {
                entries: &entries,
                packing,
                has_exact_keys,
                column: &column,
                rows: &rows,
                common: Default::default(),
            };

            let (present, missing) = list.split_missing();
            let mut expected: Vec<f64> = values.iter().copied().filter(|x| !x.is_nan()).collect();
            expected.sort_by(f64::total_cmp);
            assert_eq!(
                present.iter().map(|&entry| list.value(entry)).collect::<Vec<_>>(),
                expected
            );
            assert!(missing.iter().all(|&entry| list.value(entry).is_nan()));
            for gap in [1, 3] {
                for (&low, &high) in present.iter().zip(present.iter().skip(gap)) {
                    assert_eq!(list.differ(low, high), list.value(low) != list.value(high));
                }
            }
        }
    }
}
