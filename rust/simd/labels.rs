//! BART's loops over rows: table look-ups and masked sums by byte label.
//!
//! A row's label is the position of its leaf, from the left, in one byte.
//!
//! All slices have one length, a multiple of [`GROUP`]. The arithmetic is on integers, so the
//! vector kernels and their portable twins agree to the last bit.

use super::BinSet;

pub const GROUP: usize = 32;
/// The label of the rows that fill the last group. It is negative as a signed byte.
pub const PADDING: u8 = 255;
/// Labels are compared as signed bytes.
pub const MAX_LEAVES: usize = 128;
/// The most rows that [`sum`] takes. Its lanes then hold 64 values each, which cannot overflow
/// while their mean is below 2²⁵.
pub const BLOCK_ROWS: usize = 2048;

/// Defines each kernel as a call of its best version.
macro_rules! dispatched {
    ($($(#[$doc:meta])* fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {$(
        $(#[$doc])*
        #[inline]
        pub fn $name($($argument: $type),*) $(-> $result)? {
            dispatch!($name($($argument),*))
        }
    )*};
}

dispatched! {
    /// Adds to each row's value the entry of `table` for its label. Padding gets any number.
    fn add(values: &mut [i32], labels: &[u8], table: &[i32]);
    /// [`add`] for two trees in one pass, which also fetches the labels of the next pass.
    fn add_both(values: &mut [i32], labels: [&[u8]; 2], tables: [&[i32]; 2], upcoming: &[u8]);
    /// The sum of the values of the rows with one label.
    fn sum(values: &[i32], labels: &[u8], label: u8) -> i64;
    /// Copies labels, merging `first..=last` into `first` and adding `shift` to those above.
    fn merge(out: &mut [u8], labels: &[u8], first: u8, last: u8, shift: i8);
    /// Moves the rows whose bin is in `first..=last` from one label to another, and counts them.
    fn move_range(labels: &mut [u8], bins: &[u8], from: u8, to: u8, first: u8, last: u8) -> u32;
    /// Moves the rows whose bin is in `set` from one label to another, and counts them.
    fn move_set(labels: &mut [u8], bins: &[u8], from: u8, to: u8, set: &BinSet) -> u32;
}

mod portable {
    use super::{BinSet, GROUP};

    pub fn add(values: &mut [i32], labels: &[u8], table: &[i32]) {
        for (value, &label) in values.iter_mut().zip(labels) {
            *value = value.wrapping_add(*table.get(usize::from(label)).unwrap_or(&0));
        }
    }

    pub fn add_both(values: &mut [i32], labels: [&[u8]; 2], tables: [&[i32]; 2], _: &[u8]) {
        add(values, labels[0], tables[0]);
        add(values, labels[1], tables[1]);
    }

    pub fn sum(values: &[i32], labels: &[u8], label: u8) -> i64 {
        let mut lanes = [0i32; GROUP];
        for (values, labels) in values.chunks_exact(GROUP).zip(labels.chunks_exact(GROUP)) {
            for lane in 0..GROUP {
                let mask = -i32::from(labels[lane] == label);
                lanes[lane] = lanes[lane].wrapping_add(values[lane] & mask);
            }
        }
        lanes.into_iter().map(i64::from).sum()
    }

    pub fn merge(out: &mut [u8], labels: &[u8], first: u8, last: u8, shift: i8) {
        for (out, &label) in out.iter_mut().zip(labels) {
            let label = label as i8;
            let is_above = label > last as i8;
            *out = if is_above { label.wrapping_add(shift) } else { label.min(first as i8) } as u8;
        }
    }

    pub fn move_range(
        labels: &mut [u8],
        bins: &[u8],
        from: u8,
        to: u8,
        first: u8,
        last: u8,
    ) -> u32 {
        move_rows(labels, bins, from, to, |bin| bin.wrapping_sub(first) <= last - first)
    }

    pub fn move_set(labels: &mut [u8], bins: &[u8], from: u8, to: u8, set: &BinSet) -> u32 {
        move_rows(labels, bins, from, to, |bin| set.contains(bin))
    }

    fn move_rows(
        labels: &mut [u8],
        bins: &[u8],
        from: u8,
        to: u8,
        test: impl Fn(u8) -> bool,
    ) -> u32 {
        let move_group = |(labels, bins): (&mut [u8], &[u8])| {
            let mut moved = 0u8;
            for (label, &bin) in labels.iter_mut().zip(bins) {
                let moves = (*label == from) & test(bin);
                *label = if moves { to } else { *label };
                moved += u8::from(moves);
            }
            u32::from(moved)
        };
        labels.chunks_exact_mut(GROUP).zip(bins.chunks_exact(GROUP)).map(move_group).sum()
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::{BinSet, GROUP, portable};

    #[target_feature(enable = "avx2")]
    pub fn add(values: &mut [i32], labels: &[u8], table: &[i32]) {
        match table.len() {
            0..=8 => add_each(values, [labels], [short_table(table)], |_| ()),
            9..=16 => {
                let (low, high) = (short_table(&table[..8]), short_table(&table[8..]));
                let is_high = |labels| _mm256_cmpgt_epi32(labels, _mm256_set1_epi32(7));
                let look_up =
                    |labels| _mm256_blendv_epi8(low(labels), high(labels), is_high(labels));
                add_each(values, [labels], [look_up], |_| ());
            }
            _ => portable::add(values, labels, table),
        }
    }

    #[target_feature(enable = "avx2")]
    pub fn add_both(values: &mut [i32], labels: [&[u8]; 2], tables: [&[i32]; 2], upcoming: &[u8]) {
        if tables[0].len().max(tables[1].len()) <= 8 {
            let fetch =
                |row| _mm_prefetch::<_MM_HINT_T0>(upcoming.as_ptr().wrapping_add(row).cast());
            add_each(values, labels, [short_table(tables[0]), short_table(tables[1])], fetch);
        } else {
            add(values, labels[0], tables[0]);
            add(values, labels[1], tables[1]);
        }
    }

    /// Looks up eight labels in a table of up to eight entries.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn short_table(table: &[i32]) -> impl Fn(__m256i) -> __m256i {
        let lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
        let inside = _mm256_cmpgt_epi32(_mm256_set1_epi32(table.len() as i32), lanes);
        // SAFETY: only the lanes inside the slice are read.
        let entries = unsafe { _mm256_maskload_epi32(table.as_ptr(), inside) };
        move |labels| _mm256_permutevar8x32_epi32(entries, labels)
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn add_each<const N: usize>(
        values: &mut [i32],
        labels: [&[u8]; N],
        tables: [impl Fn(__m256i) -> __m256i; N],
        at_row: impl Fn(usize),
    ) {
        let groups = values.as_chunks_mut::<GROUP>().0;
        let labels = labels.map(|labels| &labels.as_chunks::<GROUP>().0[..groups.len()]);
        for (group, values) in groups.iter_mut().enumerate() {
            at_row(group * GROUP);
            for (part, values) in values.as_chunks_mut::<8>().0.iter_mut().enumerate() {
                let mut total: __m256i = cast(*values);
                for (labels, look_up) in labels.iter().zip(&tables) {
                    let bytes = i64::from_le_bytes(labels[group].as_chunks().0[part]);
                    total = _mm256_add_epi32(
                        total,
                        look_up(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(bytes))),
                    );
                }
                *values = cast(total);
            }
        }
    }

    #[target_feature(enable = "avx2")]
    pub fn sum(values: &[i32], labels: &[u8], label: u8) -> i64 {
        let label = _mm256_set1_epi8(label as i8);
        // A byte shuffle stays within each half of a vector, so each half first gets its rows.
        let order = _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7);
        let spreads: [[i32; 8]; 4] = const {
            let mut spreads = [[0; 8]; 4];
            let mut row = 0;
            while row < GROUP {
                spreads[row / 8][row % 8] = 0x0101_0101 * (row / 8 * 4 + row % 4) as i32;
                row += 1;
            }
            spreads
        };
        let mut banks = [_mm256_setzero_si256(); 4];
        for (values, labels) in
            values.as_chunks::<GROUP>().0.iter().zip(labels.as_chunks::<GROUP>().0)
        {
            let hits = _mm256_permutevar8x32_epi32(_mm256_cmpeq_epi8(cast(*labels), label), order);
            for (index, values) in values.as_chunks::<8>().0.iter().enumerate() {
                let mask = _mm256_shuffle_epi8(hits, cast(spreads[index]));
                banks[index] =
                    _mm256_add_epi32(banks[index], _mm256_and_si256(mask, cast(*values)));
            }
        }
        let lanes: [i32; GROUP] = cast(banks);
        lanes.into_iter().map(i64::from).sum()
    }

    #[target_feature(enable = "avx2")]
    pub fn merge(out: &mut [u8], labels: &[u8], first: u8, last: u8, shift: i8) {
        let [first, last, shift] =
            [first as i8, last as i8, shift].map(|byte| _mm256_set1_epi8(byte));
        for (out, labels) in
            out.as_chunks_mut::<GROUP>().0.iter_mut().zip(labels.as_chunks::<GROUP>().0)
        {
            let labels: __m256i = cast(*labels);
            let (merged, shifted) =
                (_mm256_min_epi8(labels, first), _mm256_add_epi8(labels, shift));
            *out = cast(_mm256_blendv_epi8(merged, shifted, _mm256_cmpgt_epi8(labels, last)));
        }
    }

    #[target_feature(enable = "avx2,popcnt")]
    pub fn move_range(
        labels: &mut [u8],
        bins: &[u8],
        from: u8,
        to: u8,
        first: u8,
        last: u8,
    ) -> u32 {
        let (span, first) = (_mm256_set1_epi8((last - first) as i8), _mm256_set1_epi8(first as i8));
        move_rows(labels, bins, from, to, |bins| {
            _mm256_cmpeq_epi8(_mm256_max_epu8(_mm256_sub_epi8(bins, first), span), span)
        })
    }

    #[target_feature(enable = "avx2,popcnt")]
    pub fn move_set(labels: &mut [u8], bins: &[u8], from: u8, to: u8, set: &BinSet) -> u32 {
        let [a, b, c, d] = set.0.map(|word| word as i64);
        let (low, high) = (_mm256_setr_epi64x(a, b, a, b), _mm256_setr_epi64x(c, d, c, d));
        let bits = _mm256_set1_epi64x(i64::from_le_bytes([1, 2, 4, 8, 16, 32, 64, 128]));
        move_rows(labels, bins, from, to, |bins| {
            let index = _mm256_and_si256(_mm256_srli_epi16::<3>(bins), _mm256_set1_epi8(15));
            let (low, high) = (_mm256_shuffle_epi8(low, index), _mm256_shuffle_epi8(high, index));
            let bit = _mm256_shuffle_epi8(bits, _mm256_and_si256(bins, _mm256_set1_epi8(7)));
            _mm256_cmpeq_epi8(_mm256_and_si256(_mm256_blendv_epi8(low, high, bins), bit), bit)
        })
    }

    #[target_feature(enable = "avx2,popcnt")]
    fn move_rows(
        labels: &mut [u8],
        bins: &[u8],
        from: u8,
        to: u8,
        test: impl Fn(__m256i) -> __m256i,
    ) -> u32 {
        let (from, to) = (_mm256_set1_epi8(from as i8), _mm256_set1_epi8(to as i8));
        let mut moved = 0;
        for (labels, bins) in
            labels.as_chunks_mut::<GROUP>().0.iter_mut().zip(bins.as_chunks::<GROUP>().0)
        {
            let moves = _mm256_and_si256(_mm256_cmpeq_epi8(cast(*labels), from), test(cast(*bins)));
            *labels = cast(_mm256_blendv_epi8(cast(*labels), to, moves));
            moved += _mm256_movemask_epi8(moves).count_ones();
        }
        moved
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::random::stream;

    #[test]
    fn the_kernels_agree_with_their_portable_twins() {
        let mut rng = stream(0, 0);
        for leaves in [1, 2, 8, 9, 16, 17, 127] {
            let real = rng.random_range(1..BLOCK_ROWS);
            let rows = real.next_multiple_of(GROUP);
            let mut labels: Vec<u8> = (0..real).map(|_| rng.random_range(0..leaves)).collect();
            labels.resize(rows, PADDING);
            let bins: Vec<u8> = (0..rows).map(|_| rng.random()).collect();
            let mut numbers =
                |count| (0..count).map(|_| rng.random::<i32>() >> 7).collect::<Vec<_>>();
            let (values, table) = (numbers(rows), numbers(usize::from(leaves)));
            let label = labels[0];

            let (mut fast, mut plain) = (values.clone(), values.clone());
            add(&mut fast, &labels, &table);
            portable::add(&mut plain, &labels, &table);
            let sides: Vec<u8> = bins.iter().map(|bin| bin % 2).collect();
            add_both(&mut fast, [&labels, &sides], [&table, &[5, -7]], &[]);
            portable::add_both(&mut plain, [&labels, &sides], [&table, &[5, -7]], &[]);
            assert_eq!(fast[..real], plain[..real]);

            let chosen = (0..real).filter(|&row| labels[row] == label);
            let exact: i64 = chosen.map(|row| i64::from(values[row])).sum();
            assert_eq!(sum(&values, &labels, label), exact);
            assert_eq!(portable::sum(&values, &labels, label), exact);

            let (mut fast, mut plain) = (labels.clone(), labels.clone());
            let (first, last, set) =
                (bins[0].min(bins[1]), bins[0].max(bins[1]), BinSet(rng.random()));
            assert_eq!(
                move_range(&mut fast, &bins, label, 3, first, last),
                portable::move_range(&mut plain, &bins, label, 3, first, last)
            );
            assert_eq!(
                move_set(&mut fast, &bins, 3, 5, &set),
                portable::move_set(&mut plain, &bins, 3, 5, &set)
            );
            assert_eq!(fast, plain);

            for shift in [-1, 0, 1] {
                merge(&mut fast, &labels, label / 2, label, shift);
                portable::merge(&mut plain, &labels, label / 2, label, shift);
                assert_eq!(fast, plain);
                assert!(fast[real..].iter().all(|&label| label == PADDING));
            }
        }
    }
}
