//! A binary tree compiled to 16 bytes a node, and walked by many rows at once.
//!
//! In a deep tree each step waits for memory, and its direction cannot be predicted. So steps have
//! no branches, several rows advance together to overlap their waits, and every few steps the rows
//! that have arrived make room for the others.

use std::hint::select_unpredictable;

use super::tile::{LANES, Tile, lanes};
use crate::data::Kind;
use crate::tree::{Missing, Split, Test, Tree};

/// Factors with more levels keep sorted lists: bit sets would grow as levels × nodes.
const MOST_BIT_SET_LEVELS: u32 = 511;
const ROWS_TOGETHER: usize = 8;
const STEPS_TOGETHER: usize = 4;

/// Marks the payload of an inner node at which the plain walker must take over.
pub const UNFINISHED: u64 = 1 << 63;

// The low bits of `Step::slot`, which are free because slots are multiples of `LANES`.
const BIT_SET: u32 = 1;
const SORTED_SET: u32 = 2;
const MISSING_GOES_HIGH: u32 = 4;
const FLAGS: u32 = LANES as u32 - 1;

#[derive(Clone, Copy, Default)]
struct Step {
    /// The greatest number that takes `next`, the start of a set in `words`, or a leaf's payload.
    operand: u64,
    /// Where the column starts in a tile, with the flags above.
    slot: u32,
    /// High numbers and members of the set take the step after this one. A leaf points at itself.
    next: u32,
}

pub struct Compact {
    steps: Vec<Step>,
    /// Level sets: bits by key, or a length and then sorted keys.
    words: Vec<u64>,
    columns: usize,
    /// Those of the flags that any step has.
    flags: u32,
}

impl Compact {
    /// Compiles a valid tree; `payload` gives what to return for a leaf.
    ///
    /// Where a split has no plain side for missing values, the result holds only for rows that
    /// miss nothing, and may be [`UNFINISHED`] plus the node that the row has reached.
    pub fn new(tree: &Tree, kinds: &[Kind], mut payload: impl FnMut(usize) -> u64) -> Self {
        let mut steps = Vec::with_capacity(tree.nodes.len());
        steps.push(Step::default());
        let mut compact = Compact { steps, words: vec![0], columns: kinds.len(), flags: 0 };
        let mut pending = vec![(0, 0)];
        while let Some((index, at)) = pending.pop() {
            let node = &tree.nodes[index];
            match node.split.as_ref().map(|split| compact.add_split(at, index, split, kinds)) {
                None => compact.set_leaf(at, payload(index)),
                Some(None) => compact.set_leaf(at, UNFINISHED | index as u64),
                Some(Some(places)) => pending.extend(node.children().zip(places).rev()),
            }
        }
        compact.steps.shrink_to_fit();
        compact.words.shrink_to_fit();
        compact
    }

    /// Returns where the two children go, or `None` for a multiway split.
    fn add_split(
        &mut self,
        at: usize,
        node: usize,
        split: &Split,
        kinds: &[Kind],
    ) -> Option<[usize; 2]> {
        let column = split.column as usize;
        let missing_side = usize::from(split.missing == Missing::Right);
        let (greatest_low, low_side) = match &split.test {
            Test::Below { threshold, flipped, .. } => {
                (threshold.next_down(), usize::from(*flipped))
            }
            Test::AtMost { threshold } => (*threshold, 0),
            Test::Present => (f64::INFINITY, 0),
            Test::EachLevel { .. } => return None,
            Test::Levels(sides) => {
                let kind = kinds[column];
                let listed = 1 - missing_side;
                let pair = self.add_set(at, column, &sides[listed], kind);
                let mut places = [pair; 2];
                places[listed] = pair + 1;
                if !split.has_plain_default() {
                    let rest = self.add_set(pair, column, &sides[missing_side], kind);
                    self.set_leaf(rest, UNFINISHED | node as u64);
                    places[missing_side] = rest + 1;
                }
                return Some(places);
            }
        };
        let flags = u32::from(missing_side != low_side) * MISSING_GOES_HIGH;
        let pair = self.add_step(at, column, flags, greatest_low.to_bits());
        Some([pair + low_side, pair + 1 - low_side])
    }

    fn add_set(&mut self, at: usize, column: usize, members: &[u32], kind: Kind) -> usize {
        let Kind::Factor { levels } = kind else { unreachable!("sets are for factors") };
        let start = self.words.len();
        let keys = members.iter().map(|&level| u64::from(level) + 1);
        if levels > MOST_BIT_SET_LEVELS {
            self.words.push(members.len() as u64);
            self.words.extend(keys);
            return self.add_step(at, column, SORTED_SET, start as u64);
        }
        self.words.resize(start + levels as usize / 64 + 1, 0);
        for key in keys {
            self.words[start + key as usize / 64] |= 1 << (key % 64);
        }
        self.add_step(at, column, BIT_SET, start as u64)
    }

    fn add_step(&mut self, at: usize, column: usize, flags: u32, operand: u64) -> usize {
        assert!(column < self.columns);
        let next = self.steps.len();
        self.steps.extend([Step::default(); 2]);
        self.steps[at] = Step { operand, slot: (column * LANES) as u32 | flags, next: next as u32 };
        self.flags |= flags;
        next
    }

    /// A leaf reads the tile's spare column, which exceeds no operand, and so stays put.
    fn set_leaf(&mut self, at: usize, payload: u64) {
        let slot = (self.columns * LANES) as u32;
        self.steps[at] = Step { operand: payload, slot, next: at as u32 };
    }

    /// `HEEDED` are the flags that can matter; the code for the others is left out.
    #[inline(always)]
    fn advance<const HEEDED: u32>(&self, step: Step, key: u64) -> u32 {
        let has = |flag: u32| step.slot & HEEDED & flag != 0;
        let number = f64::from_bits(key);
        let is_high =
            (number > f64::from_bits(step.operand)) | (has(MISSING_GOES_HIGH) & number.is_nan());
        if has(SORTED_SET) {
            return step.next + u32::from(self.in_sorted_set(step.operand as usize, key));
        }
        if HEEDED & BIT_SET == 0 {
            return step.next + u32::from(is_high);
        }
        // Word zero has no members, so a step without a set adds nothing here.
        let word = select_unpredictable(has(BIT_SET), step.operand.wrapping_add(key / 64), 0);
        let is_member = (self.words[word as usize] >> (key % 64)) as u32 & 1;
        step.next + (is_member | u32::from(is_high) & !step.slot)
    }

    #[cold]
    fn in_sorted_set(&self, start: usize, key: u64) -> bool {
        self.words[start + 1..][..self.words[start] as usize].binary_search(&key).is_ok()
    }

    /// The payload that each row of a tile reaches; the other lanes have no meaning.
    #[inline]
    pub fn walk(&self, tile: Tile<'_>) -> [u64; LANES] {
        match self.flags & if tile.gaps() == 0 { !MISSING_GOES_HIGH } else { FLAGS } {
            0 => self.walk_heeding::<0>(tile),
            BIT_SET => self.walk_heeding::<BIT_SET>(tile),
            MISSING_GOES_HIGH => self.walk_heeding::<MISSING_GOES_HIGH>(tile),
            _ => self.walk_heeding::<FLAGS>(tile),
        }
    }

    fn walk_heeding<const HEEDED: u32>(&self, tile: Tile<'_>) -> [u64; LANES] {
        let keys = tile.keys();
        assert_eq!(keys.len(), (self.columns + 1) * LANES);
        // SAFETY: `add_step` appends both steps that `next` can lead to, and a leaf leads only to
        // itself, as nothing writes to a tile's spare column.
        let step_at = |place: u32| unsafe { *self.steps.get_unchecked(place as usize) };
        // SAFETY: a slot is at most `columns * LANES`, and a lane is below `LANES`.
        let key_at = |slot: u32, lane: u8| unsafe {
            *keys.get_unchecked((slot & !FLAGS | u32::from(lane)) as usize)
        };

        // The rows still on their way come first. Those after them are stale but valid.
        let mut walkers: [u8; LANES] = std::array::from_fn(|lane| lane as u8);
        if tile.rows() != u128::MAX {
            walkers.fill((tile.rows().trailing_zeros() as usize % LANES) as u8);
            walkers
                .iter_mut()
                .zip(lanes(tile.rows()))
                .for_each(|(walker, lane)| *walker = lane as u8);
        }
        let (mut places, mut payloads) = ([0u32; LANES], [0; LANES]);
        let mut walking = tile.rows().count_ones() as usize;
        while walking > 0 {
            let groups = places.as_chunks_mut::<ROWS_TOGETHER>().0.iter_mut();
            let groups = groups.zip(walkers.as_chunks::<ROWS_TOGETHER>().0);
            for (places, walkers) in groups.take(walking.div_ceil(ROWS_TOGETHER)) {
                for _ in 0..STEPS_TOGETHER {
                    for (place, &lane) in places.iter_mut().zip(walkers) {
                        let step = step_at(*place);
                        *place = self.advance::<HEEDED>(step, key_at(step.slot, lane));
                    }
                }
            }
            let mut kept = 0;
            for index in 0..walking.min(LANES) {
                let (place, lane) = (places[index], walkers[index]);
                let step = step_at(place);
                payloads[usize::from(lane) % LANES] = step.operand;
                (places[kept % LANES], walkers[kept % LANES]) = (place, lane);
                kept += usize::from(step.next != place);
            }
            walking = kept;
        }
        payloads
    }

    /// The payload that one row reaches, given its key for each column.
    #[inline]
    pub fn walk_one(&self, key: impl Fn(usize) -> u64) -> u64 {
        let mut place = 0;
        loop {
            let step = self.steps[place as usize];
            if step.next == place {
                return step.operand;
            }
            place = self.advance::<FLAGS>(step, key(step.slot as usize / LANES));
        }
    }
}
