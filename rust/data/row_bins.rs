//! One column at one node, as a histogram bin for each row. Bins rise with the values, and hold
//! one value each.
//!
//! There are at most a few bins for each row, so a histogram costs what the node's rows do, however
//! many values the column has. Where the column's ranks would be too many, the bins are *local
//! ranks*: the rows' ranks among the node's own rows. No way of finding them branches on a value.

use super::by_position::for_each_pair;
use super::sorter::sort_digits;
use super::{Column, Common, Packing, Ranks, SortedList};
use crate::simd::ranks::{Chunk, LANES, MAX_COMPARED_CHUNKS, count_lower, extent};
use crate::simd::vectorised;

/// With this many rows for each of the column's ranks, those serve as bins without being read first.
const MIN_ROWS_PER_RANK: usize = 2;
/// A node's ranks serve as bins if they span no more than this many for each row.
const MAX_BINS_PER_ROW: usize = 3;
/// A sparser bitmap costs more than a sort.
const MAX_WORDS_PER_ROW: usize = 6;

#[derive(Clone, Copy)]
pub struct RowBins<'a> {
    pub ranks: &'a Ranks,
    /// The node's rows, as `ranks` numbers them.
    rows: &'a [u32],
    /// The column, and the same rows as the table numbers them.
    source: (&'a Column<'a>, &'a [u32]),
    of_row: OfRow<'a>,
    /// Above every row's bin. Some bins may have no rows.
    count: usize,
    /// Whether the last bin is for missing values.
    pub has_missing: bool,
    /// The rank of the first bin, if the bins are consecutive ranks.
    first_rank: Option<u32>,
}

#[derive(Clone, Copy)]
enum OfRow<'a> {
    /// The column's own ranks.
    ByRow(&'a [u16]),
    ByPosition(&'a [u32]),
}

impl RowBins<'_> {
    #[inline]
    pub fn count(&self) -> usize {
        self.count
    }

    #[inline]
    pub fn rows(&self) -> usize {
        self.rows.len()
    }

    /// Calls `add` with the sum of each row's bin, and the row's cell.
    #[inline(always)]
    pub fn add_up<C: Copy, S>(&self, cells: &[C], sums: &mut [S], mut add: impl FnMut(&mut S, C)) {
        assert!(self.count <= sums.len());
        // SAFETY: every way of finding the bins leaves `count` above each of them.
        let mut add = |bin: u32, cell| add(unsafe { sums.get_unchecked_mut(bin as usize) }, cell);
        match self.of_row {
            OfRow::ByRow(ranks) => {
                for_each_pair(self.rows, cells, |row, cell| add(ranks[row as usize].into(), cell))
            }
            OfRow::ByPosition(bins) => for_each_pair(bins, cells, add),
        }
    }

    /// Calls `visit(position, bin)` for each row.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(u32, u32)) {
        match self.of_row {
            OfRow::ByRow(ranks) => {
                (0..).zip(self.rows).for_each(|(at, &row)| visit(at, ranks[row as usize].into()))
            }
            OfRow::ByPosition(bins) => (0..).zip(bins).for_each(|(at, &bin)| visit(at, bin)),
        }
    }

    #[inline]
    pub fn rank_at(&self, position: usize) -> u32 {
        self.ranks.get(self.rows[position])
    }

    /// The column's rank for a bin that has rows.
    #[inline]
    pub fn rank_of(&self, bin: usize) -> u32 {
        match (self.first_rank, self.of_row) {
            (None, OfRow::ByPosition(bins)) => {
                self.rank_at(bins.iter().position(|&own| own == bin as u32).expect("it has rows"))
            }
            (first, _) => first.unwrap_or(0) + bin as u32,
        }
    }

    /// Replaces each of some bins that have rows by its rank. `spare` is a buffer.
    pub fn ranks_of(&self, bins: &mut [u32], spare: &mut Vec<u32>) {
        if let Some(first) = self.first_rank {
            return bins.iter_mut().for_each(|bin| *bin += first);
        }
        spare.resize(spare.len().max(self.count), 0);
        self.for_each(|position, bin| spare[bin as usize] = self.rank_at(position as usize));
        bins.iter_mut().for_each(|bin| *bin = spare[*bin as usize]);
    }

    /// Makes a list in `entries` by a counting sort, and fills `ends` with where each bin's end.
    pub fn sort<'b>(&'b self, entries: &'b mut [u32], ends: &mut Vec<u32>) -> SortedList<'b> {
        let (packing, (column, rows)) = (Packing::for_rows(self.rows.len()), self.source);
        ends.clear();
        ends.resize(self.count, 0);
        let next = &mut ends[..];
        self.for_each(|_, bin| next[bin as usize] += 1);
        let missing = if self.has_missing { next[next.len() - 1] as usize } else { 0 };
        let mut total = 0;
        next.iter_mut().for_each(|start| total += std::mem::replace(start, total));
        self.for_each(|position, bin| {
            let next = &mut next[bin as usize];
            (entries[*next as usize], *next) = (packing.key(bin) | position, *next + 1);
        });
        entries[rows.len() - missing..].iter_mut().for_each(|own| *own |= packing.missing_key());
        let has_exact_keys = packing.tells_apart(self.count as u32);
        SortedList { entries, packing, has_exact_keys, column, rows, common: Common::default() }
    }
}

/// Buffers that outlast one node.
#[derive(Default)]
pub struct BinFinder {
    /// By position, and then padding.
    bins: Vec<Chunk>,
    first_rank: Option<u32>,
    words: Vec<u64>,
    starts: Vec<u32>,
}

impl BinFinder {
    #[inline]
    pub fn find<'a>(
        &'a mut self,
        ranks: &'a Ranks,
        rows: &'a [u32],
        source: (&'a Column<'a>, &'a [u32]),
    ) -> RowBins<'a> {
        let (has_missing, first_rank) = (!ranks.is_complete, Some(0));
        let count = ranks.missing as usize + usize::from(has_missing);
        if let Some(own) = ranks.narrow().filter(|_| count * MIN_ROWS_PER_RANK <= rows.len()) {
            return RowBins {
                ranks,
                rows,
                source,
                of_row: OfRow::ByRow(own),
                count,
                has_missing,
                first_rank,
            };
        }
        let (_, count, has_missing) = self.local_ranks(ranks, rows);
        let of_row = OfRow::ByPosition(&self.bins.as_flattened()[..rows.len()]);
        let (count, first_rank) = (count as usize, self.first_rank);
        RowBins { ranks, rows, source, of_row, count, has_missing, first_rank }
    }

    /// The bins by position, their number, and whether the last is for missing values.
    #[inline]
    pub(super) fn local_ranks(&mut self, ranks: &Ranks, rows: &[u32]) -> (&[u32], u32, bool) {
        if self.bins.len() < rows.len().div_ceil(LANES) {
            self.bins = vec![[0; LANES]; rows.len().div_ceil(LANES)];
        }
        let chunks = &mut self.bins[..rows.len().div_ceil(LANES)];
        // Padded with a rank that the node has, which changes no extreme.
        chunks[chunks.len() - 1] = [ranks.get(rows[0]); LANES];
        ranks.gather(rows, chunks.as_flattened_mut());
        let (low, high) = extent(chunks);
        let span = (high - low) as usize + 1;
        self.first_rank = None;
        let count = if span <= MAX_BINS_PER_ROW * rows.len() {
            if low > 0 {
                chunks.iter_mut().for_each(|chunk| *chunk = chunk.map(|rank| rank - low));
            }
            self.first_rank = Some(low);
            span as u32
        } else if chunks.len() <= MAX_COMPARED_CHUNKS {
            count_lower(chunks, rows.len()) + 1
        } else if span / 64 <= MAX_WORDS_PER_ROW * rows.len() {
            vectorised(
                #[inline(always)]
                || self.by_bitmap(rows.len(), low, high),
            )
        } else {
            self.by_sorting(rows.len(), low, span)
        };
        (&self.bins.as_flattened()[..rows.len()], count, high == ranks.missing)
    }

    /// Sets a bit for each rank. A local rank is then the number of bits set below the rank's own.
    #[inline(always)]
    fn by_bitmap(&mut self, rows: usize, low: u32, high: u32) -> u32 {
        let BinFinder { bins, words, starts, .. } = self;
        let (chunks, used) = (&mut bins[..rows.div_ceil(LANES)], low as usize / 64..);
        let length = high as usize / 64 + 1;
        words.resize(words.len().max(length), 0);
        starts.resize(starts.len().max(length), 0);
        let (words, starts) = (&mut words[..length], &mut starts[..length]);
        words[used.clone()].fill(0);
        for chunk in &*chunks {
            for &rank in chunk {
                words[rank as usize / 64] |= 1 << (rank % 64);
            }
        }
        let mut count = 0;
        for (start, word) in starts[used.clone()].iter_mut().zip(&words[used]) {
            (*start, count) = (count, count + word.count_ones());
        }
        for chunk in chunks {
            for rank in chunk {
                let (word, below) = (*rank as usize / 64, (1 << (*rank % 64)) - 1);
                *rank = starts[word] + (words[word] & below).count_ones();
            }
        }
        count
    }

    #[inline(never)]
    fn by_sorting(&mut self, rows: usize, low: u32, span: usize) -> u32 {
        let bins = &mut self.bins.as_flattened_mut()[..rows];
        self.words.clear();
        self.words.extend((0..).zip(&*bins).map(|(at, &rank)| u64::from(rank - low) << 32 | at));
        self.words.resize(2 * rows, 0);
        let (items, spare) = self.words.split_at_mut(rows);
        let sorted = if sort_digits(items, spare, 32, span.ilog2() + 1) { spare } else { items };
        let (mut bin, mut previous) = (0, 0);
        for &item in &*sorted {
            bin += u32::from(item >> 32 != previous);
            (bins[item as u32 as usize], previous) = (bin, item >> 32);
        }
        bin + 1
    }
}
