//! Radix sort of one column into a sorted list.

use super::{Column, Packing, order_key};

const MISSING: u64 = u64::MAX;
const MOST_DIGIT_BITS: u32 = 11;
/// Below this, clearing the counts costs more than comparing.
const FEWEST_RADIX_ITEMS: usize = 192;

/// Buffers that outlast one sort. An item is the leading bits of a key, above a position.
#[derive(Default)]
pub struct Sorter {
    items: Vec<u64>,
    spare: Vec<u64>,
}

impl Sorter {
    /// Fills `list` with the entries of `rows`, and tells whether no two values share a tag.
    pub fn sort(
        &mut self,
        column: &Column,
        rows: &[u32],
        packing: Packing,
        list: &mut [u32],
    ) -> bool {
        match column {
            Column::Numeric(values) => self.sort_by(rows, packing, false, list, |row| {
                let value = values[row as usize];
                if value.is_nan() { MISSING } else { order_key(value) }
            }),
            Column::Factor { codes, levels } => {
                self.sort_by(rows, packing, packing.tags_codes(*levels), list, |row| {
                    u64::try_from(codes[row as usize]).unwrap_or(MISSING)
                })
            }
        }
    }

    fn sort_by(
        &mut self,
        rows: &[u32],
        packing: Packing,
        keys_are_tags: bool,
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
        // Only the bits that vary are sorted, and only as many as leave few values undecided.
        let top = u64::BITS - greatest.saturating_sub(least).leading_zeros();
        let bottom = used_bits.trailing_zeros().min(top);
        let bits = (top - bottom).min((rows.len().ilog2() + 13).clamp(22, 32));
        let (shift, is_whole_key) = (top - bits, top - bottom == bits);

        self.items.clear();
        self.items.reserve(rows.len());
        let mut missing = list.iter_mut().rev();
        for (position, &key) in self.spare.iter().enumerate() {
            if key == MISSING {
                *missing.next().expect("one entry a row") = packing.missing_tag() | position as u32;
            } else {
                self.items.push((key - least) >> shift << 32 | position as u64);
            }
        }
        self.sort_items(bits);

        let full_key = |item: &u64| key(rows[*item as u32 as usize]);
        let mut tags = Tags { packing, current: 0, have_wrapped: false };
        let mut entries = list.iter_mut();
        let mut write = |tied: &[u64]| {
            if keys_are_tags {
                tags.current = full_key(&tied[0]) as u32 * packing.tag_step();
            }
            for (&item, entry) in tied.iter().zip(&mut entries) {
                *entry = tags.current | item as u32;
            }
            tags.advance();
        };
        for run in self.items.chunk_by_mut(|a, b| a >> 32 == b >> 32) {
            if is_whole_key || run.len() == 1 {
                write(run);
            } else {
                run.sort_unstable_by_key(full_key);
                run.chunk_by(|a, b| full_key(a) == full_key(b)).for_each(&mut write);
            }
        }
        !tags.have_wrapped
    }

    fn sort_items(&mut self, bits: u32) {
        if self.items.len() < FEWEST_RADIX_ITEMS {
            return self.items.sort_unstable();
        }
        let passes = bits.div_ceil(MOST_DIGIT_BITS.min(self.items.len().ilog2() + 1));
        let width = bits.div_ceil(passes.max(1));
        self.spare.truncate(self.items.len());
        for pass in 0..passes {
            let digit = |item: u64| {
                (item >> (32 + pass * width)) as usize % (1 << width) % (1 << MOST_DIGIT_BITS)
            };
            let mut starts = [0u32; 1 << MOST_DIGIT_BITS];
            self.items.iter().for_each(|&item| starts[digit(item)] += 1);
            let mut total = 0;
            for start in &mut starts[..1 << width] {
                total += std::mem::replace(start, total);
            }
            for &item in &self.items {
                let start = &mut starts[digit(item)];
                self.spare[*start as usize] = item;
                *start += 1;
            }
            std::mem::swap(&mut self.items, &mut self.spare);
        }
    }
}

struct Tags {
    packing: Packing,
    current: u32,
    have_wrapped: bool,
}

impl Tags {
    #[inline]
    fn advance(&mut self) {
        self.current += self.packing.tag_step();
        if self.current == self.packing.missing_tag() {
            (self.current, self.have_wrapped) = (0, true);
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::data::SortedList;
    use crate::random::stream;

    #[test]
    fn lists_agree_with_a_comparison_sort() {
        let mut rng = stream(1, 0);
        for case in 0..120 {
            let values: Vec<f64> = (0..rng.random_range(1..3000))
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
            // The wide packing leaves two bits for tags, so that they wrap.
            let packing = Packing::for_rows(if case % 3 == 0 { 1 << 30 } else { rows.len() });
            let mut entries = vec![0; rows.len()];
            let exact_tags = Sorter::default().sort(&column, &rows, packing, &mut entries);
            let list =
                SortedList { entries: &entries, packing, exact_tags, column: &column, rows: &rows };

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
