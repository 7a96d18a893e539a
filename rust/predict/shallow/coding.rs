//! Codes columns as bytes, so that each split asks a question of one byte.
//!
//! A block of rows is coded to planes, and a single row to a string of bytes.

use std::ops::Range;

use super::answers::Answers;
use crate::data::bins::Thresholds;
use crate::data::{Column, Gatherer, Kind, Table};
use crate::simd::leaves::{BLOCK_ROWS, LevelSet, Plane, Question, level_bytes};
use crate::simd::vectorised;
use crate::tree::{Missing, Split, Test};

/// The code of a missing value; all others are below it.
const MISSING: u8 = u8::MAX;
/// A column with more thresholds than this has several codings.
const MAX_THRESHOLDS: usize = MISSING as usize - 1;

/// How to tell whether a split sends a row right.
#[derive(Clone, Copy)]
pub struct Probe {
    /// For a block of rows: the plane to read, and what to ask of it.
    pub plane: u32,
    pub question: Question,
    /// For one row: whether this byte, under the mask, is above the limit.
    pub byte: u32,
    pub mask: u8,
    pub limit: u8,
}

pub struct ByteCodings {
    list: Vec<ByteCoding>,
    pub planes: usize,
    pub bytes: usize,
    /// Set `k` of the first eight holds the bytes that have bit `k`.
    pub sets: Vec<LevelSet>,
}

struct ByteCoding {
    column: usize,
    planes: Range<usize>,
    scheme: ByteScheme,
}

enum ByteScheme {
    /// A code is the number of thresholds that a value reaches. There is a plane in which missing
    /// values are lowest and one in which they are highest, if some split `needs` it.
    Numbers { thresholds: Thresholds, needs: [bool; 2] },
    /// A code is a level.
    FewLevels(Answers),
    /// A level does not fit a byte, so a code holds the answers of eight splits.
    ManyLevels(Answers),
}

impl ByteCodings {
    /// The codings that some splits need, and a probe for each split.
    pub fn new(splits: &[&Split], kinds: &[Kind]) -> (Self, Vec<Probe>) {
        let sets = (0..8).map(|bit| set_of(|byte| byte >> bit & 1 == 1)).collect();
        let mut codings = ByteCodings { list: Vec::new(), planes: 0, bytes: 0, sets };
        let mut order: Vec<usize> = (0..splits.len()).collect();
        order.sort_by_key(|&index| splits[index].column);
        let mut probes = Vec::with_capacity(splits.len());
        for indexes in order.chunk_by(|&a, &b| splits[a].column == splits[b].column) {
            let own: Vec<&Split> = indexes.iter().map(|&index| splits[index]).collect();
            let column = own[0].column as usize;
            let found = match kinds[column] {
                Kind::Numeric => codings.add_numbers(column, &own),
                Kind::Factor { levels } => codings.add_factor(column, levels, &own),
            };
            probes.extend(indexes.iter().copied().zip(found));
        }
        probes.sort_unstable_by_key(|pair| pair.0);
        (codings, probes.into_iter().map(|pair| pair.1).collect())
    }

    fn add(&mut self, column: usize, scheme: ByteScheme, planes: usize, bytes: usize) {
        self.list.push(ByteCoding { column, planes: self.planes..self.planes + planes, scheme });
        self.planes += planes;
        self.bytes += bytes;
    }

    fn add_numbers(&mut self, column: usize, splits: &[&Split]) -> Vec<Probe> {
        let threshold = |split: &&Split| match split.test {
            Test::Below { threshold, .. } => Some(threshold),
            _ => None,
        };
        let mut rising: Vec<f64> = splits.iter().filter_map(threshold).collect();
        rising.sort_unstable_by(f64::total_cmp);
        rising.dedup();
        // Each split's coding, the last code that goes left, and the side for missing values.
        let position = |split: &&Split| {
            let (part, limit) = threshold(split).map_or((0, MISSING - 1), |threshold| {
                let rank = rising.partition_point(|&lower| lower < threshold);
                (rank / MAX_THRESHOLDS, (rank % MAX_THRESHOLDS) as u8)
            });
            (part, limit, usize::from(split.missing == Missing::Right))
        };
        let positions: Vec<_> = splits.iter().map(position).collect();
        let mut needs = vec![[false; 2]; rising.len().div_ceil(MAX_THRESHOLDS).max(1)];
        positions.iter().for_each(|&(part, _, side)| needs[part][side] = true);
        let mut starts = Vec::new();
        for (part, &needs) in needs.iter().enumerate() {
            starts.push((self.planes, self.bytes));
            let own = rising.iter().copied().skip(part * MAX_THRESHOLDS).take(MAX_THRESHOLDS);
            let scheme = ByteScheme::Numbers { thresholds: Thresholds::new(own), needs };
            self.add(column, scheme, usize::from(needs[0]) + usize::from(needs[1]), 2);
        }
        let probe = |(part, limit, side): (usize, u8, usize)| Probe {
            plane: (starts[part].0 + side * usize::from(needs[part][0])) as u32,
            question: Question::Above(signed(limit) as i8),
            byte: (starts[part].1 + side) as u32,
            mask: u8::MAX,
            limit,
        };
        positions.into_iter().map(probe).collect()
    }

    fn add_factor(&mut self, column: usize, levels: u32, splits: &[&Split]) -> Vec<Probe> {
        let (answers, fits_byte) = (Answers::new(splits, levels), levels <= u32::from(MISSING));
        let mut probes = Vec::with_capacity(splits.len());
        for index in 0..splits.len() {
            let (byte, bit) = (index / 8, index % 8);
            let (plane, set) = if fits_byte {
                self.sets.push(set_of(|level| answers.of(level.into())[byte] >> bit & 1 == 1));
                (self.planes, self.sets.len() - 1)
            } else {
                (self.planes + 2 * byte, bit)
            };
            probes.push(Probe {
                plane: plane as u32,
                question: Question::In(set as u32),
                byte: (self.bytes + byte) as u32,
                mask: 1 << bit,
                limit: 0,
            });
        }
        let bytes = splits.len().div_ceil(8);
        match fits_byte {
            true => self.add(column, ByteScheme::FewLevels(answers), 2, bytes),
            false => self.add(column, ByteScheme::ManyLevels(answers), 2 * bytes, bytes),
        }
        probes
    }

    /// Fills the planes of a block, or at least those that `is_needed` names. Columns come in
    /// order, so that those of a row-major matrix find the block's cache lines still at hand.
    pub fn load(
        &self,
        table: &Table,
        rows: Range<usize>,
        planes: &mut [Plane],
        is_needed: Option<&[bool]>,
        gatherer: &mut Gatherer,
    ) {
        let needed = |plane: usize| is_needed.is_none_or(|is_needed| is_needed[plane]);
        let codings: Vec<&ByteCoding> =
            self.list.iter().filter(|coding| coding.planes.clone().any(needed)).collect();
        let column = |nth: usize| &table.columns[codings[nth].column];
        gatherer.for_each(codings.len(), column, &[rows], |nth, column, runs| {
            codings[nth].load(column, runs[0].clone(), planes, needed)
        });
    }

    /// The bytes of one row of numbers and level codes, and a spare one for leaves to read.
    pub fn code_row(&self, row: &[f64]) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.bytes + 1);
        for coding in &self.list {
            let value = row[coding.column];
            match &coding.scheme {
                ByteScheme::Numbers { .. } if value.is_nan() => bytes.extend([0, MISSING]),
                ByteScheme::Numbers { thresholds, .. } => {
                    bytes.extend([thresholds.reached(value); 2])
                }
                ByteScheme::FewLevels(answers) | ByteScheme::ManyLevels(answers) => {
                    let level = if value.is_nan() { -1 } else { value as i32 };
                    bytes.extend_from_slice(answers.of(level));
                }
            }
        }
        bytes.push(0);
        bytes
    }
}

impl ByteCoding {
    /// Fills this coding's planes among all the `planes`, or at least those that are `needed`.
    fn load(
        &self,
        column: &Column,
        rows: Range<usize>,
        planes: &mut [Plane],
        needed: impl Fn(usize) -> bool,
    ) {
        let planes = &mut planes[self.planes.clone()];
        match (&self.scheme, column) {
            (ByteScheme::Numbers { thresholds, needs }, Column::Numeric(values)) => {
                let mut codes = Plane::ZERO;
                thresholds.code(values, rows.clone(), MISSING, &mut codes.0[..rows.len()]);
                vectorised(
                    #[inline(always)]
                    || write_numbers(&codes, *needs, planes),
                );
            }
            (ByteScheme::FewLevels(_), Column::Factor { codes, .. }) => {
                write_levels(codes[rows.clone()].iter().map(|&code| code.max(-1) as u8), planes)
            }
            (ByteScheme::ManyLevels(answers), Column::Factor { codes, .. }) => {
                let of_rows: Vec<_> = codes[rows.clone()].iter().map(|&c| answers.of(c)).collect();
                for (byte, pair) in planes.chunks_exact_mut(2).enumerate() {
                    if needed(self.planes.start + 2 * byte) {
                        let mut codes = [0; BLOCK_ROWS];
                        codes.iter_mut().zip(&of_rows).for_each(|(code, all)| *code = all[byte]);
                        vectorised(
                            #[inline(always)]
                            || write_levels(codes.iter().copied(), pair),
                        );
                    }
                }
            }
            _ => unreachable!("the table has the model's columns"),
        }
    }
}

#[inline(always)]
fn write_numbers(codes: &Plane, needs: [bool; 2], planes: &mut [Plane]) {
    if needs[0] {
        for (low, &code) in planes[0].0.iter_mut().zip(&codes.0) {
            *low = signed(if code == MISSING { 0 } else { code });
        }
    }
    if needs[1] {
        for (high, &code) in planes[usize::from(needs[0])].0.iter_mut().zip(&codes.0) {
            *high = signed(code);
        }
    }
}

#[inline(always)]
fn write_levels(levels: impl Iterator<Item = u8>, pair: &mut [Plane]) {
    let [positions, bits] = pair else { unreachable!("a level takes two planes") };
    for ((position, bit), level) in positions.0.iter_mut().zip(&mut bits.0).zip(levels) {
        [*position, *bit] = level_bytes(level);
    }
}

fn set_of(is_member: impl Fn(u8) -> bool) -> LevelSet {
    let mut set = LevelSet::default();
    (0..=u8::MAX).filter(|&byte| is_member(byte)).for_each(|byte| set.insert(byte));
    set
}

/// Keeps the order of bytes under the signed comparison, which is the one that vectors have.
#[inline(always)]
fn signed(code: u8) -> u8 {
    code ^ 0x80
}
