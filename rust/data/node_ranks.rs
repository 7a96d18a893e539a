//! One column at one node, as small numbers in the order of the values: the rows' places.
//!
//! There are at most a few places for each row, so a table by place costs what the rows do, however
//! many values the column has. No way of finding them branches on a row's value.

use rayon::prelude::*;

use super::by_position::for_each_pair;
use super::sorter::sort_digits;
use super::{Column, Packing, Ranks, Unread, gather};
use crate::simd::ranks::{Chunk, LANES, MAX_COMPARED_CHUNKS, count_lower, extent};
use crate::simd::vectorised;

/// Ranks that span no more than this many for each row serve as they are.
const MAX_PLACES_PER_ROW: usize = 3;
/// A sparser bitmap costs more than a sort.
const MAX_WORDS_PER_ROW: usize = 6;

/// Its buffers outlast one node.
#[derive(Default)]
pub struct NodeRanks {
    /// By position, and then padding.
    places: Vec<Chunk>,
    rows: usize,
    /// Above every row's place. Some places may have no rows.
    count: u32,
    /// Whether the last place is that of a missing value.
    pub has_missing: bool,
    /// If the places are just the ranks from this one on.
    pub first_rank: Option<u32>,
    words: Vec<u64>,
    starts: Vec<u32>,
}

impl NodeRanks {
    #[inline]
    pub fn places(&self) -> &[u32] {
        &self.places.as_flattened()[..self.rows]
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.count as usize
    }

    /// Calls `add` with each row's cell, and the sum that its place has.
    #[inline(always)]
    pub fn add_up<C: Copy, S>(&self, cells: &[C], sums: &mut [S], add: impl Fn(&mut S, C)) {
        assert!(self.count() <= sums.len());
        for_each_pair(self.places(), cells, |place, cell| {
            // SAFETY: every way of reading a column leaves `count` above each row's place.
            add(unsafe { sums.get_unchecked_mut(place as usize) }, cell)
        });
    }

    /// Turns to a column whose ranks serve as they are. All the places must then be read.
    #[inline(always)]
    pub fn turn_to<'a>(&'a mut self, ranks: Unread<'a>, rows: usize) -> UnreadPlaces<'a> {
        self.resize(rows);
        (self.count, self.has_missing, self.first_rank) = (ranks.count() as u32, false, Some(0));
        UnreadPlaces { ranks, places: &mut self.places.as_flattened_mut()[..rows] }
    }

    #[inline]
    fn resize(&mut self, rows: usize) {
        self.rows = rows;
        if self.places.len() < rows.div_ceil(LANES) {
            self.places = vec![[0; LANES]; rows.div_ceil(LANES)];
        }
    }

    #[inline]
    pub fn read(&mut self, ranks: &Ranks, rows: &[u32]) {
        self.resize(rows.len());
        let chunks = &mut self.places[..rows.len().div_ceil(LANES)];
        // Padded with a rank that the node has, which changes no extreme.
        chunks[chunks.len() - 1] = [ranks.get(rows[0]); LANES];
        ranks.gather(rows, chunks.as_flattened_mut());
        let (low, high) = extent(chunks);
        (self.has_missing, self.first_rank) = (high == ranks.missing, None);
        let span = (high - low) as usize + 1;
        // For a single chunk, choosing would cost more than comparing.
        self.count = if chunks.len() > 1 && span <= MAX_PLACES_PER_ROW * rows.len() {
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
                || self.by_bitmap(low, high),
            )
        } else {
            self.by_sorting(low, span)
        };
    }

    /// A place is the number of bits set below the rank's own.
    #[inline(always)]
    fn by_bitmap(&mut self, low: u32, high: u32) -> u32 {
        let NodeRanks { places, words, starts, rows, .. } = self;
        let (chunks, used) = (&mut places[..rows.div_ceil(LANES)], low as usize / 64..);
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
    fn by_sorting(&mut self, low: u32, span: usize) -> u32 {
        let places = &mut self.places.as_flattened_mut()[..self.rows];
        self.words.clear();
        self.words.extend((0..).zip(&*places).map(|(at, &rank)| u64::from(rank - low) << 32 | at));
        self.words.resize(2 * places.len(), 0);
        let (items, spare) = self.words.split_at_mut(places.len());
        let sorted = if sort_digits(items, spare, 32, span.ilog2() + 1) { spare } else { items };
        let (mut place, mut previous) = (0, 0);
        for &item in &*sorted {
            place += u32::from(item >> 32 != previous);
            (places[item as u32 as usize], previous) = (place, item >> 32);
        }
        place + 1
    }

    /// Fills `list` with the entries of the `rows` that were read, by a counting sort. Tells whether
    /// no two values share a tag.
    pub fn sort(
        &mut self,
        (column, ranks): (&Column, &Ranks),
        rows: &[u32],
        packing: Packing,
        list: &mut [u32],
    ) -> bool {
        let places = &self.places.as_flattened()[..self.rows];
        self.starts.clear();
        self.starts.resize(self.count as usize, 0);
        let starts = &mut self.starts[..];
        places.iter().for_each(|&place| starts[place as usize] += 1);
        let present =
            self.rows - if self.has_missing { starts[starts.len() - 1] as usize } else { 0 };
        let mut total = 0;
        starts.iter_mut().for_each(|start| total += std::mem::replace(start, total));
        let mut write = |place: u32, entry: u32| {
            let start = &mut starts[place as usize];
            (list[*start as usize], *start) = (entry, *start + 1);
        };
        let tags_codes =
            matches!(*column, Column::Factor { levels, .. } if packing.tags_codes(levels));
        if tags_codes {
            for (position, (&place, &row)) in (0..).zip(places.iter().zip(rows)) {
                write(place, (ranks.get(row) * packing.tag_step()) | position);
            }
        } else {
            (0..).zip(places).for_each(|(at, &place)| write(place, packing.tag(place) | at));
        }
        list[present..].iter_mut().for_each(|entry| *entry |= packing.missing_tag());
        tags_codes || packing.tags_ranks(self.count)
    }
}

/// The places of a node, or of a piece of it, before they are read.
#[must_use]
pub struct UnreadPlaces<'a> {
    ranks: Unread<'a>,
    places: &'a mut [u32],
}

impl<'a> UnreadPlaces<'a> {
    pub fn in_pieces(self, size: usize) -> impl IndexedParallelIterator<Item = UnreadPlaces<'a>> {
        self.places
            .par_chunks_mut(size)
            .map(move |places| UnreadPlaces { places, ranks: self.ranks })
    }

    pub fn read(self, rows: &[u32]) {
        assert_eq!(rows.len(), self.places.len());
        gather(self.ranks.of_row, rows, self.places);
    }

    /// As [`NodeRanks::add_up`]. In one pass, the waits for a rank and for a sum overlap.
    #[inline(always)]
    pub fn read_and_add_up<C: Copy, S>(
        self,
        rows: &[u32],
        cells: &[C],
        sums: &mut [S],
        add: impl Fn(&mut S, C),
    ) {
        assert!(self.ranks.count() <= sums.len() && rows.len() == self.places.len());
        let mut add = |place: &mut u32, row: u32, cell| {
            *place = self.ranks.get(row);
            // SAFETY: every such rank is below the count.
            add(unsafe { sums.get_unchecked_mut(*place as usize) }, cell);
        };
        let (places, last_places) = self.places.as_chunks_mut::<LANES>();
        let (cells, last_cells) = cells[..rows.len()].as_chunks::<LANES>();
        let (rows, last_rows) = rows.as_chunks::<LANES>();
        for (places, (rows, cells)) in places.iter_mut().zip(rows.iter().zip(cells)) {
            for lane in 0..LANES {
                add(&mut places[lane], rows[lane], cells[lane]);
            }
        }
        for (place, (&row, &cell)) in last_places.iter_mut().zip(last_rows.iter().zip(last_cells)) {
            add(place, row, cell);
        }
    }
}
