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
mod avx2;
#[cfg(target_arch = "aarch64")]
mod neon;

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::support::random::stream;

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
