//! A binary tree compiled to 16 bytes a node, walked by sixteen rows at once.
//!
//! In a deep tree each step waits for a cache miss and cannot be predicted. So the steps have no
//! branches, and the rows of a [`Tile`] advance together to overlap their waits.

use super::tile::{LANES, MISSING_KEY, Tile, number_key};
use crate::data::Kind;
use crate::tree::{Missing, Split, Test, Tree};

/// Factors with more levels keep sorted lists: bit sets would grow as levels × nodes.
const MOST_BIT_SET_LEVELS: u32 = 511;

/// Marks the payload of an inner node at which the plain walker must take over.
pub const UNFINISHED: u64 = 1 << 63;

// The low bits of `Step::slot`, which are free because slots are multiples of `LANES`.
const WRAP_MISSING: u32 = 1;
const BIT_SET: u32 = 2;
const SORTED_SET: u32 = 4;
const FLAGS: u32 = LANES as u32 - 1;

#[derive(Clone, Copy, Default)]
struct Step {
    /// The greatest key that takes `next`, the start of a set in `words`, or a leaf's payload.
    operand: u64,
    /// Where the column starts in a tile, with the flags above.
    slot: u32,
    /// A leaf points at itself.
    next: u32,
}

pub struct Compact {
    steps: Vec<Step>,
    /// Level sets: bits by key, or a length and then sorted keys. Members take `next + 1`.
    words: Vec<u64>,
    columns: usize,
    has_sets: bool,
}

impl Compact {
    /// Compiles a valid tree; `payload` gives what to return for a leaf.
    ///
    /// Where a split has no plain side for missing values, the result holds only for rows that
    /// miss nothing, and may be [`UNFINISHED`] plus the node that the row has reached.
    pub fn new(tree: &Tree, kinds: &[Kind], payload: impl Fn(usize) -> u64) -> Self {
        let mut steps = Vec::with_capacity(tree.nodes.len());
        steps.push(Step::default());
        let mut compact = Compact { steps, words: vec![0], columns: kinds.len(), has_sets: false };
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
        let (greatest_low_key, low_side) = match &split.test {
            Test::Below { threshold, flipped, .. } => {
                (number_key(*threshold) - 1, usize::from(*flipped))
            }
            Test::AtMost { threshold } => (number_key(*threshold), 0),
            Test::Present => (u64::MAX, 0),
            Test::EachLevel { .. } => return None,
            Test::Levels(sides) => {
                let listed = 1 - missing_side;
                let pair = self.add_set(at, column, &sides[listed], kinds[column]);
                let mut places = [pair; 2];
                places[listed] = pair + 1;
                if !split.has_plain_default() {
                    let rest = self.add_set(pair, column, &sides[missing_side], kinds[column]);
                    self.set_leaf(rest, UNFINISHED | node as u64);
                    places[missing_side] = rest + 1;
                }
                return Some(places);
            }
        };
        // Subtracting one wraps the missing key, zero, round to the top.
        let wrap = u32::from(missing_side != low_side) * WRAP_MISSING;
        let pair = self.add_step(at, column, wrap, greatest_low_key - u64::from(wrap));
        Some([pair + low_side, pair + 1 - low_side])
    }

    fn add_set(&mut self, at: usize, column: usize, members: &[u32], kind: Kind) -> usize {
        let Kind::Factor { levels } = kind else { unreachable!("sets are for factors") };
        let start = self.words.len();
        let keys = members.iter().map(|&level| u64::from(level) + 1);
        self.has_sets = true;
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
        next
    }

    /// A leaf reads the tile's spare column, whose key exceeds no operand, and so stays put.
    fn set_leaf(&mut self, at: usize, payload: u64) {
        let slot = (self.columns * LANES) as u32;
        self.steps[at] = Step { operand: payload, slot, next: at as u32 };
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.steps[..]) + size_of_val(&self.words[..])
    }

    #[inline(always)]
    fn advance<const SETS: bool>(&self, step: Step, key: u64) -> u32 {
        let above = key.wrapping_sub(u64::from(step.slot & WRAP_MISSING)) > step.operand;
        if !SETS {
            return step.next + u32::from(above);
        }
        if step.slot & SORTED_SET != 0 {
            return step.next + u32::from(self.in_sorted_set(step.operand as usize, key));
        }
        let is_set = step.slot & BIT_SET != 0;
        let word = std::hint::select_unpredictable(is_set, step.operand.wrapping_add(key / 64), 0);
        let member = self.words[word as usize] >> (key % 64) & 1 != 0;
        step.next + u32::from(std::hint::select_unpredictable(is_set, member, above))
    }

    #[cold]
    fn in_sorted_set(&self, start: usize, key: u64) -> bool {
        self.words[start + 1..][..self.words[start] as usize].binary_search(&key).is_ok()
    }

    /// The payload that each row of a tile reaches.
    #[inline]
    pub fn walk(&self, tile: Tile<'_>) -> [u64; LANES] {
        if self.has_sets { self.walk_lanes::<true>(tile) } else { self.walk_lanes::<false>(tile) }
    }

    fn walk_lanes<const SETS: bool>(&self, tile: Tile<'_>) -> [u64; LANES] {
        let keys = tile.keys();
        assert_eq!(keys.len(), (self.columns + 1) * LANES);
        let mut places = [0u32; LANES];
        loop {
            let mut moved = 0;
            for (lane, place) in places.iter_mut().enumerate() {
                // SAFETY: `add_step` appends both steps that `next` can lead to, and a leaf leads
                // only to itself, because a tile's spare column always holds `MISSING_KEY`.
                let step = unsafe { *self.steps.get_unchecked(*place as usize) };
                // SAFETY: a slot is at most `columns * LANES`, and the length is asserted above.
                let key = unsafe { *keys.get_unchecked((step.slot & !FLAGS) as usize + lane) };
                let next = self.advance::<SETS>(step, key);
                moved |= next ^ *place;
                *place = next;
            }
            if moved == 0 {
                return places.map(|place| self.steps[place as usize].operand);
            }
        }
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
            place = self.advance::<true>(step, key(step.slot as usize / LANES));
        }
    }
}

const _: () = assert!(MISSING_KEY == 0);
