//! A column as each row's rank among its distinct values. A factor's ranks are its codes.

use std::sync::Arc;

use super::distinct::Distinct;
use super::sorter::MISSING;
use super::sparse_columns::{MISSING_RANK, Uncommon};
use super::{BinFinder, Column, Numbers, Packing, Sorter, from_order_key, gather};
use crate::simd::cuts::MAX_LANE_RANK;

/// A column with no more distinct values is ranked without sorting it, and keeps them.
pub(super) fn max_few_values(rows: usize) -> usize {
    (rows / 4).min(4096)
}

#[derive(Clone)]
enum RankStorage {
    /// No rank exceeds [`MAX_LANE_RANK`].
    Narrow(Vec<u16>),
    Wide(Vec<u32>),
}

#[derive(Clone)]
pub struct Ranks {
    of_row: RankStorage,
    /// The rank of a missing value, which is above all the others.
    pub missing: u32,
    /// Whether no row misses its value.
    pub is_complete: bool,
    pub is_factor: bool,
    /// The number that each rank stands for, if they are few.
    values: Option<Arc<[f64]>>,
}

impl Ranks {
    /// `None` for a numeric column that has many values, or few rows to each.
    pub(super) fn of_few(column: &Column, rows: usize, seen: &mut Distinct) -> Option<Self> {
        match *column {
            Column::Numeric(numbers) => Self::by_hashing(&numbers, rows, seen),
            Column::Factor { codes, levels } => {
                let ranks = codes.iter().map(|&code| (code as u32).min(levels));
                Some(Ranks { is_factor: true, ..Self::of(ranks, levels) })
            }
        }
    }

    fn by_hashing(numbers: &Numbers, rows: usize, seen: &mut Distinct) -> Option<Self> {
        seen.clear();
        let (mut of_row, mut buffer) = (Vec::with_capacity(rows), [0.0; 256]);
        for start in (0..rows).step_by(buffer.len()) {
            let block = numbers.block(start..rows.min(start + buffer.len()), &mut buffer);
            of_row.resize(start + block.len(), 0);
            seen.identify(block, &mut of_row[start..])?;
            // Few values would nearly always have repeated in a whole block.
            if start == 0 && seen.keys.len() == 256 {
                return None;
            }
        }
        // The two zeros have an id each, as have NaNs whose bits differ.
        let mut keys = seen.keys.clone();
        keys.sort_unstable();
        keys.dedup();
        let rank = |own: &u64| keys.partition_point(|key| key < own) as u16;
        let rank_of: Vec<u16> = seen.keys.iter().map(rank).collect();
        of_row.iter_mut().for_each(|id| *id = rank_of[usize::from(*id)]);
        let is_complete = keys.pop_if(|last| *last == MISSING).is_none();
        let (missing, values) = (keys.len() as u32, keys.into_iter().map(from_order_key).collect());
        let of_row = RankStorage::Narrow(of_row);
        Some(Ranks { of_row, missing, is_complete, is_factor: false, values: Some(values) })
    }

    /// `rows` are all of the column's.
    pub(super) fn by_sorting(column: &Column, rows: &[u32], sorter: &mut Sorter) -> Self {
        let (packing, mut entries) = (Packing::for_rows(rows.len()), vec![0; rows.len()]);
        sorter.sort(column, rows, packing, &mut entries);
        let (mut of_row, mut rank, mut previous) = (vec![0; rows.len()], 0, entries[0]);
        // In a list of all the rows, neighbours that differ have different keys even if keys wrap.
        for entry in entries {
            rank += u32::from(packing.keys_differ(previous, entry));
            (of_row[packing.position(entry)], previous) = (rank, entry);
        }
        Self::of(of_row.into_iter(), rank + u32::from(previous < packing.missing_key()))
    }

    /// The ranks of a column that is mostly one value, from its other cells.
    pub(super) fn of_sparse(Uncommon { column, cells, values }: &Uncommon, rows: usize) -> Self {
        let (common, missing) = (column.lower_ranks, column.ranks + 1);
        let whole =
            |rank| if rank == MISSING_RANK { missing } else { rank + u32::from(rank >= common) };
        let of_row = if missing <= MAX_LANE_RANK {
            let mut ranks = vec![common as u16; rows];
            cells.iter().for_each(|&(row, rank)| ranks[row as usize] = whole(rank) as u16);
            RankStorage::Narrow(ranks)
        } else {
            let mut ranks = vec![common; rows];
            cells.iter().for_each(|&(row, rank)| ranks[row as usize] = whole(rank));
            RankStorage::Wide(ranks)
        };
        let (lower, higher) = values.split_at(common as usize);
        let values = (values.len() <= max_few_values(rows))
            .then(|| lower.iter().chain([&column.common]).chain(higher).copied().collect());
        Ranks { of_row, missing, is_complete: column.missing == 0, is_factor: false, values }
    }

    fn of(ranks: impl Iterator<Item = u32>, missing: u32) -> Self {
        let of_row = match missing {
            ..=MAX_LANE_RANK => RankStorage::Narrow(ranks.map(|rank| rank as u16).collect()),
            _ => RankStorage::Wide(ranks.collect()),
        };
        // From the copy, which no other thread can change.
        let is_complete = match &of_row {
            RankStorage::Narrow(ranks) => !ranks.contains(&(missing as u16)),
            RankStorage::Wide(ranks) => !ranks.contains(&missing),
        };
        Ranks { of_row, missing, is_complete, is_factor: false, values: None }
    }

    /// The ranks of some rows, by position. A column of many values is ranked again among them.
    pub(super) fn subset(&self, rows: &[u32], finder: &mut BinFinder) -> Self {
        if self.are_few() {
            let of_row = match &self.of_row {
                RankStorage::Narrow(all) => RankStorage::Narrow(gathered(all, rows)),
                RankStorage::Wide(all) => RankStorage::Wide(gathered(all, rows)),
            };
            return Ranks { of_row, values: self.values.clone(), ..*self };
        }
        let (bins, count, has_missing) = finder.local_ranks(self, rows);
        Self::of(bins.iter().copied(), count - u32::from(has_missing))
    }

    /// Whether the column is a factor, or has few values for its rows.
    #[inline]
    pub fn are_few(&self) -> bool {
        self.is_factor || self.values.is_some()
    }

    #[inline]
    pub fn get(&self, row: u32) -> u32 {
        match &self.of_row {
            RankStorage::Narrow(ranks) => ranks[row as usize].into(),
            RankStorage::Wide(ranks) => ranks[row as usize],
        }
    }

    /// Whether some rows have more than one rank.
    #[inline]
    pub fn vary_among(&self, rows: &[u32]) -> bool {
        fn vary<T: PartialEq>(all: &[T], rows: &[u32]) -> bool {
            let first = &all[rows[0] as usize];
            rows[1..].iter().any(|&row| all[row as usize] != *first)
        }
        match &self.of_row {
            RankStorage::Narrow(all) => vary(all, rows),
            RankStorage::Wide(all) => vary(all, rows),
        }
    }

    /// The ranks by row, if they fit a vector's lanes.
    #[inline]
    pub fn narrow(&self) -> Option<&[u16]> {
        if let RankStorage::Narrow(ranks) = &self.of_row { Some(ranks) } else { None }
    }

    /// The number that each rank stands for, if the column keeps them.
    #[inline]
    pub fn values(&self) -> Option<&[f64]> {
        self.values.as_deref()
    }

    /// Calls `visit` with the rank of each of some rows, and the item beside it.
    #[inline(always)]
    pub fn zip<T>(
        &self,
        rows: &[u32],
        items: impl IntoIterator<Item = T>,
        mut visit: impl FnMut(u32, T),
    ) {
        let pairs = rows.iter().zip(items);
        match &self.of_row {
            RankStorage::Narrow(all) => {
                pairs.for_each(|(&row, it)| visit(all[row as usize].into(), it))
            }
            RankStorage::Wide(all) => pairs.for_each(|(&row, item)| visit(all[row as usize], item)),
        }
    }

    #[inline(always)]
    pub(super) fn gather(&self, rows: &[u32], out: &mut [u32]) {
        match &self.of_row {
            RankStorage::Narrow(all) => gather(all, rows, out),
            RankStorage::Wide(all) => gather(all, rows, out),
        }
    }
}

fn gathered<T: Copy + Default>(all: &[T], rows: &[u32]) -> Vec<T> {
    let mut own = vec![T::default(); rows.len()];
    gather(all, rows, &mut own);
    own
}
