//! The kernels for x86-64 with AVX2.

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
            let look_up = |labels| _mm256_blendv_epi8(low(labels), high(labels), is_high(labels));
            add_each(values, [labels], [look_up], |_| ());
        }
        _ => portable::add(values, labels, table),
    }
}

#[target_feature(enable = "avx2")]
pub fn add_both(values: &mut [i32], labels: [&[u8]; 2], tables: [&[i32]; 2], upcoming: &[u8]) {
    if tables[0].len().max(tables[1].len()) <= 8 {
        let fetch = |row| _mm_prefetch::<_MM_HINT_T0>(upcoming.as_ptr().wrapping_add(row).cast());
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
    for (values, labels) in values.as_chunks::<GROUP>().0.iter().zip(labels.as_chunks::<GROUP>().0)
    {
        let hits = _mm256_permutevar8x32_epi32(_mm256_cmpeq_epi8(cast(*labels), label), order);
        for (index, values) in values.as_chunks::<8>().0.iter().enumerate() {
            let mask = _mm256_shuffle_epi8(hits, cast(spreads[index]));
            banks[index] = _mm256_add_epi32(banks[index], _mm256_and_si256(mask, cast(*values)));
        }
    }
    let lanes: [i32; GROUP] = cast(banks);
    lanes.into_iter().map(i64::from).sum()
}

#[target_feature(enable = "avx2")]
pub fn merge(out: &mut [u8], labels: &[u8], first: u8, last: u8, shift: i8) {
    let [first, last, shift] = [first as i8, last as i8, shift].map(|byte| _mm256_set1_epi8(byte));
    for (out, labels) in
        out.as_chunks_mut::<GROUP>().0.iter_mut().zip(labels.as_chunks::<GROUP>().0)
    {
        let labels: __m256i = cast(*labels);
        let (merged, shifted) = (_mm256_min_epi8(labels, first), _mm256_add_epi8(labels, shift));
        *out = cast(_mm256_blendv_epi8(merged, shifted, _mm256_cmpgt_epi8(labels, last)));
    }
}

#[target_feature(enable = "avx2,popcnt")]
pub fn move_range(labels: &mut [u8], bins: &[u8], from: u8, to: u8, first: u8, last: u8) -> u32 {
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
