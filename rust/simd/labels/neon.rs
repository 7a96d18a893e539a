//! The kernels for ARM with NEON.

use std::arch::aarch64::*;

use bytemuck::cast;

use super::{BinSet, GROUP, portable};
use crate::simd::prefetch;

#[target_feature(enable = "neon")]
pub fn add(values: &mut [i32], labels: &[u8], table: &[i32]) {
    match table.len() {
        0..=8 => add_each(values, [labels], [short_table(table)], |_| ()),
        9..=16 => {
            let entries: uint8x16x4_t = cast(padded::<16>(table));
            add_each(values, [labels], [|bytes| vqtbl4q_u8(entries, bytes)], |_| ());
        }
        _ => portable::add(values, labels, table),
    }
}

#[target_feature(enable = "neon")]
pub fn add_both(values: &mut [i32], labels: [&[u8]; 2], tables: [&[i32]; 2], upcoming: &[u8]) {
    if tables[0].len().max(tables[1].len()) <= 8 {
        let fetch = |row| prefetch(upcoming.as_ptr().wrapping_add(row));
        add_each(values, labels, [short_table(tables[0]), short_table(tables[1])], fetch);
    } else {
        add(values, labels[0], tables[0]);
        add(values, labels[1], tables[1]);
    }
}

#[inline]
fn padded<const N: usize>(table: &[i32]) -> [i32; N] {
    std::array::from_fn(|label| *table.get(label).unwrap_or(&0))
}

/// Looks up bytes in a table of up to eight entries.
#[inline]
#[target_feature(enable = "neon")]
fn short_table(table: &[i32]) -> impl Fn(uint8x16_t) -> uint8x16_t {
    let entries: uint8x16x2_t = cast(padded::<8>(table));
    move |bytes| vqtbl2q_u8(entries, bytes)
}

/// One quarter of sixteen bytes, with each repeated to fill a lane of 32 bits.
#[inline]
#[target_feature(enable = "neon")]
fn spread(bytes: uint8x16_t, quarter: usize) -> uint8x16_t {
    let rows: [u8; 16] = std::array::from_fn(|byte| (4 * quarter + byte / 4) as u8);
    vqtbl1q_u8(bytes, cast(rows))
}

#[inline]
#[target_feature(enable = "neon")]
fn add_each<const N: usize>(
    values: &mut [i32],
    labels: [&[u8]; N],
    tables: [impl Fn(uint8x16_t) -> uint8x16_t; N],
    at_row: impl Fn(usize),
) {
    let byte_in_entry: uint8x16_t = cast([[0u8, 1, 2, 3]; 4]);
    let sixteens = values.as_chunks_mut::<16>().0;
    let labels = labels.map(|labels| &labels.as_chunks::<16>().0[..sixteens.len()]);
    for (index, values) in sixteens.iter_mut().enumerate() {
        at_row(index * 16);
        let mut totals: [int32x4_t; 4] = cast(*values);
        for (labels, look_up) in labels.iter().zip(&tables) {
            let starts = vshlq_n_u8::<2>(cast(labels[index]));
            for (quarter, total) in totals.iter_mut().enumerate() {
                let entries = look_up(vorrq_u8(spread(starts, quarter), byte_in_entry));
                *total = vaddq_s32(*total, vreinterpretq_s32_u8(entries));
            }
        }
        *values = cast(totals);
    }
}

#[target_feature(enable = "neon")]
pub fn sum(values: &[i32], labels: &[u8], label: u8) -> i64 {
    let label = vdupq_n_u8(label);
    let mut banks = [vdupq_n_s32(0); GROUP / 4];
    for (values, labels) in values.as_chunks::<GROUP>().0.iter().zip(labels.as_chunks::<GROUP>().0)
    {
        let [low, high]: [uint8x16_t; 2] = cast(*labels);
        let hits = [vceqq_u8(low, label), vceqq_u8(high, label)];
        for (index, values) in values.as_chunks::<4>().0.iter().enumerate() {
            let mask = vreinterpretq_s32_u8(spread(hits[index / 4], index % 4));
            banks[index] = vaddq_s32(banks[index], vandq_s32(mask, cast(*values)));
        }
    }
    let lanes: [i32; GROUP] = cast(banks);
    lanes.into_iter().map(i64::from).sum()
}

#[target_feature(enable = "neon")]
pub fn merge(out: &mut [u8], labels: &[u8], first: u8, last: u8, shift: i8) {
    let [first, last, shift] = [first as i8, last as i8, shift].map(|byte| vdupq_n_s8(byte));
    for (out, labels) in out.as_chunks_mut::<16>().0.iter_mut().zip(labels.as_chunks::<16>().0) {
        let labels: int8x16_t = cast(*labels);
        let (merged, shifted) = (vminq_s8(labels, first), vaddq_s8(labels, shift));
        *out = cast(vbslq_s8(vcgtq_s8(labels, last), shifted, merged));
    }
}

#[target_feature(enable = "neon")]
pub fn move_range(labels: &mut [u8], bins: &[u8], from: u8, to: u8, first: u8, last: u8) -> u32 {
    let (span, first) = (vdupq_n_u8(last - first), vdupq_n_u8(first));
    move_rows(labels, bins, from, to, |bins| vcleq_u8(vsubq_u8(bins, first), span))
}

#[target_feature(enable = "neon")]
pub fn move_set(labels: &mut [u8], bins: &[u8], from: u8, to: u8, set: &BinSet) -> u32 {
    let set: uint8x16x2_t = cast(set.0);
    move_rows(labels, bins, from, to, |bins| {
        let bit = vshlq_u8(vdupq_n_u8(1), vreinterpretq_s8_u8(vandq_u8(bins, vdupq_n_u8(7))));
        vtstq_u8(vqtbl2q_u8(set, vshrq_n_u8::<3>(bins)), bit)
    })
}

#[inline]
#[target_feature(enable = "neon")]
fn move_rows(
    labels: &mut [u8],
    bins: &[u8],
    from: u8,
    to: u8,
    test: impl Fn(uint8x16_t) -> uint8x16_t,
) -> u32 {
    let (from, to) = (vdupq_n_u8(from), vdupq_n_u8(to));
    let mut moved = vdupq_n_u32(0);
    for (labels, bins) in labels.as_chunks_mut::<16>().0.iter_mut().zip(bins.as_chunks::<16>().0) {
        let moves = vandq_u8(vceqq_u8(cast(*labels), from), test(cast(*bins)));
        *labels = cast(vbslq_u8(moves, to, cast(*labels)));
        moved = vpadalq_u16(moved, vpaddlq_u8(vshrq_n_u8::<7>(moves)));
    }
    vaddvq_u32(moved)
}
