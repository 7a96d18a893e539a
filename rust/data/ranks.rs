//! A column as each row's rank among its values. A factor's ranks are its codes.

use std::sync::Arc;

use super::by_position::for_each_pair;
use super::distinct::Distinct;
use super::sorter::MISSING;
use super::{Column, NodeRanks, Packing, Sorter, from_order_key, gather};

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
    pub(super) of_row: &'a [u16],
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

    /// Calls `add` with each row's cell, and the sum that its rank has.
    #[inline(always)]
    pub fn add_up<C: Copy, S>(
        self,
        rows: &[u32],
        cells: &[C],
        sums: &mut [S],
        add: impl Fn(&mut S, C),
    ) {
        assert!(self.count <= sums.len());
        for_each_pair(rows, cells, |row, cell| {
            // SAFETY: every rank is below the count.
            add(unsafe { sums.get_unchecked_mut(self.get(row) as usize) }, cell)
        });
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
            let block = numbers.block(start..rows.min(start + buffer.len()), &mut buffer);
            of_row.resize(start + block.len(), 0);
            seen.identify(block, &mut of_row[start..])?;
        }
        // The two zeros have an id each, as have NaNs that differ.
        let mut keys = seen.keys.clone();
        keys.sort_unstable();
        keys.dedup();
        let rank = |own: &u64| keys.partition_point(|key| key < own) as u16;
        let rank_of: Vec<u16> = seen.keys.iter().map(rank).collect();
        of_row.iter_mut().for_each(|id| *id = rank_of[usize::from(*id)]);
        let is_complete = keys.pop_if(|last| *last == MISSING).is_none();
        let (missing, values) = (keys.len() as u32, keys.into_iter().map(from_order_key).collect());
        Some(Ranks { of_row: ByRow::Narrow(of_row), missing, is_complete, values: Some(values) })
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
        Self::of(of_row.into_iter(), rank + u32::from(previous < packing.missing_tag()))
    }

    fn of(ranks: impl Iterator<Item = u32>, missing: u32) -> Self {
        let of_row = match u16::try_from(missing) {
            Ok(_) => ByRow::Narrow(ranks.map(|rank| rank as u16).collect()),
            Err(_) => ByRow::Wide(ranks.collect()),
        };
        // From the copy, which no other thread can change.
        let is_complete = match &of_row {
            ByRow::Narrow(ranks) => !ranks.contains(&(missing as u16)),
            ByRow::Wide(ranks) => !ranks.contains(&missing),
        };
        Ranks { of_row, missing, is_complete, values: None }
    }

    /// Those of some rows, by position. A number with many values is ranked again among them.
    pub fn subset(&self, column: &Column, rows: &[u32], node: &mut NodeRanks) -> Self {
        if self.values.is_some() || matches!(column, Column::Factor { .. }) {
            let of_row = match &self.of_row {
                ByRow::Narrow(all) => ByRow::Narrow(gathered(all, rows)),
                ByRow::Wide(all) => ByRow::Wide(gathered(all, rows)),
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

    #[inline(always)]
    pub(super) fn gather(&self, rows: &[u32], out: &mut [u32]) {
        match &self.of_row {
            ByRow::Narrow(all) => gather(all, rows, out),
            ByRow::Wide(all) => gather(all, rows, out),
        }
    }
}

fn gathered<T: Copy + Default>(all: &[T], rows: &[u32]) -> Vec<T> {
    let mut own = vec![T::default(); rows.len()];
    gather(all, rows, &mut own);
    own
}
