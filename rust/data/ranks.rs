//! A column as each row's rank among its values. A factor's ranks are its codes.

use std::sync::Arc;

use super::{Column, NodeRanks, Packing, Sorter, from_order_key, order_key};
use crate::simd::ranks::{Chunk, LANES};

const MISSING_KEY: u64 = u64::MAX;

/// A column with no more values is ranked without sorting it, and keeps them.
fn max_few_values(rows: usize) -> usize {
    (rows / 4).min(4096)
}

#[derive(Clone)]
enum ByRow {
    Narrow(Vec<u16>),
    Wide(Vec<u32>),
}

#[derive(Clone)]
pub struct Ranks {
    of_row: ByRow,
    /// The rank of a missing value, which is above all the others.
    pub missing: u32,
    /// Whether no row has that.
    is_complete: bool,
    /// The number of each rank, if they are few.
    values: Option<Arc<[f64]>>,
}

/// Ranks that need no look before they are used. All are below `count`.
#[derive(Clone, Copy)]
pub struct Unread<'a> {
    of_row: &'a [u16],
    count: usize,
}

impl Unread<'_> {
    #[inline(always)]
    pub fn count(self) -> usize {
        self.count
    }

    #[inline(always)]
    pub(super) fn get(self, row: u32) -> u32 {
        self.of_row[row as usize].into()
    }
}

impl Ranks {
    /// `rows` are all of the column's.
    pub fn new(column: &Column, rows: &[u32], sorter: &mut Sorter) -> Self {
        Self::of_few(column, rows.len()).unwrap_or_else(|| Self::by_sorting(column, rows, sorter))
    }

    /// `None` for a number that has many values, or few rows to each.
    pub fn of_few(column: &Column, rows: usize) -> Option<Self> {
        let numbers = match *column {
            Column::Numeric(numbers) => numbers,
            Column::Factor { codes, levels } => {
                let ranks = codes.iter().map(|&code| (code as u32).min(levels));
                return Some(Self::of(ranks, levels));
            }
        };
        let mut seen = Distinct::new(max_few_values(rows));
        let (mut of_row, mut buffer) = (Vec::with_capacity(rows), [0.0; 256]);
        for start in (0..rows).step_by(buffer.len()) {
            let (block, mut ids) = (start..rows.min(start + buffer.len()), [0; 256]);
            for (id, &value) in ids.iter_mut().zip(numbers.block(block.clone(), &mut buffer)) {
                *id = seen.id(value)?;
            }
            of_row.extend_from_slice(&ids[..block.len()]);
        }
        let mut sorted: Vec<(u64, u16)> = seen.keys.into_iter().zip(0..).collect();
        sorted.sort_unstable();
        let mut rank_of = vec![0; sorted.len()];
        (0..).zip(&sorted).for_each(|(rank, &(_, id))| rank_of[usize::from(id)] = rank);
        of_row.iter_mut().for_each(|id| *id = rank_of[usize::from(*id)]);
        let present = sorted.iter().filter(|entry| entry.0 != MISSING_KEY);
        let values: Arc<[f64]> = present.map(|entry| from_order_key(entry.0)).collect();
        let (of_row, missing) = (ByRow::Narrow(of_row), values.len() as u32);
        Some(Ranks {
            of_row,
            missing,
            is_complete: values.len() == sorted.len(),
            values: Some(values),
        })
    }

    fn by_sorting(column: &Column, rows: &[u32], sorter: &mut Sorter) -> Self {
        let (packing, mut entries) = (Packing::for_rows(rows.len()), vec![0; rows.len()]);
        sorter.sort(column, rows, packing, &mut entries);
        let (mut of_row, mut rank, mut previous) = (vec![0; rows.len()], 0, entries[0]);
        // In a whole list, neighbours that differ have different tags even if tags wrap.
        for entry in entries {
            rank += u32::from(packing.common_tag(&[previous, entry]).is_none());
            (of_row[packing.position(entry)], previous) = (rank, entry);
        }
        Self::of(of_row.iter().copied(), rank + u32::from(previous < packing.missing_tag()))
    }

    fn of(ranks: impl Iterator<Item = u32> + Clone, missing: u32) -> Self {
        let is_complete = ranks.clone().fold(0, u32::max) < missing;
        let of_row = match u16::try_from(missing) {
            Ok(_) => ByRow::Narrow(ranks.map(|rank| rank as u16).collect()),
            Err(_) => ByRow::Wide(ranks.collect()),
        };
        Ranks { of_row, missing, is_complete, values: None }
    }

    /// Those of some rows, by position. A number with many values is ranked again among them.
    pub fn subset(&self, column: &Column, rows: &[u32], node: &mut NodeRanks) -> Self {
        if self.values.is_some() || matches!(column, Column::Factor { .. }) {
            let of_row = match &self.of_row {
                ByRow::Narrow(all) => {
                    ByRow::Narrow(rows.iter().map(|&r| all[r as usize]).collect())
                }
                ByRow::Wide(all) => ByRow::Wide(rows.iter().map(|&r| all[r as usize]).collect()),
            };
            return Ranks { of_row, values: self.values.clone(), ..*self };
        }
        node.read(self, rows);
        Self::of(node.places().iter().copied(), node.count() as u32 - u32::from(node.has_missing))
    }

    pub fn are_few(&self, rows: usize) -> bool {
        self.missing as usize <= max_few_values(rows)
    }

    #[inline]
    pub fn get(&self, row: u32) -> u32 {
        match &self.of_row {
            ByRow::Narrow(ranks) => ranks[row as usize].into(),
            ByRow::Wide(ranks) => ranks[row as usize],
        }
    }

    /// The ranks of the first of some rows.
    #[inline(always)]
    pub fn of_lanes<const LANES: usize>(&self, rows: &[u32]) -> [i64; LANES] {
        let mut ranks = [0; LANES];
        let pairs = ranks.iter_mut().zip(&rows[..LANES]);
        match &self.of_row {
            ByRow::Narrow(all) => pairs.for_each(|(own, &row)| *own = all[row as usize].into()),
            ByRow::Wide(all) => pairs.for_each(|(own, &row)| *own = all[row as usize].into()),
        }
        ranks
    }

    /// The number in a row that has one, if the column keeps its values.
    #[inline]
    pub fn value(&self, row: u32) -> Option<f64> {
        self.values.as_ref().map(|values| values[self.get(row) as usize])
    }

    /// The ranks by row, if a node has so many rows that it can take them as its places.
    #[inline]
    pub fn as_places(&self, rows: usize) -> Option<Unread<'_>> {
        const MIN_ROWS_PER_RANK: usize = 2;
        let ByRow::Narrow(of_row) = &self.of_row else { return None };
        let count = self.missing as usize;
        (self.is_complete && count * MIN_ROWS_PER_RANK <= rows).then_some(Unread { of_row, count })
    }

    /// The last chunk is padded with a rank of its own, which changes no extreme.
    #[inline(always)]
    pub(super) fn gather(&self, rows: &[u32], out: &mut [Chunk]) {
        match &self.of_row {
            ByRow::Narrow(all) => gather(all, rows, out),
            ByRow::Wide(all) => gather(all, rows, out),
        }
    }
}

#[inline(always)]
fn gather<T: Copy + Into<u32>>(all: &[T], rows: &[u32], out: &mut [Chunk]) {
    let (rank, (whole, rest)) = (|row: u32| all[row as usize].into(), rows.as_chunks::<LANES>());
    for (out, rows) in out.iter_mut().zip(whole) {
        (0..LANES).for_each(|lane| out[lane] = rank(rows[lane]));
    }
    if let ([first, others @ ..], [.., out]) = (rest, out) {
        *out = [rank(*first); LANES];
        out[1..].iter_mut().zip(others).for_each(|(out, &row)| *out = rank(row));
    }
}

/// Numbers the distinct values of a column as they come. It is a hash table with open addressing,
/// in which a hit takes a third of the time that it does in the standard one.
struct Distinct {
    /// The bits of a value, and one more than its id; zero if the cell is free.
    cells: Vec<(u64, u16)>,
    /// By id, what the value sorts by.
    keys: Vec<u64>,
    most: usize,
}

impl Distinct {
    fn new(most: usize) -> Self {
        let cells = vec![(0, 0); (8 * most).next_power_of_two().max(2)];
        Distinct { cells, keys: Vec::new(), most }
    }

    /// `None` once there are too many.
    #[inline]
    fn id(&mut self, value: f64) -> Option<u16> {
        // Adding zero makes the two zeros one.
        let bits = if value.is_nan() { f64::NAN } else { value + 0.0 }.to_bits();
        let hash = (bits ^ bits >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let mut at = (hash >> (u64::BITS - self.cells.len().trailing_zeros())) as usize;
        while self.cells[at].1 != 0 {
            if self.cells[at].0 == bits {
                return Some(self.cells[at].1 - 1);
            }
            at = (at + 1) & (self.cells.len() - 1);
        }
        self.keys.push(if value.is_nan() { MISSING_KEY } else { order_key(value) });
        self.cells[at] = (bits, self.keys.len() as u16);
        (self.keys.len() <= self.most).then(|| self.keys.len() as u16 - 1)
    }
}
