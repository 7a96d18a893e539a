//! A binary tree compiled to 16 bytes a node, and walked by many rows at once.
//!
//! In a deep tree each step waits for memory, and its direction cannot be predicted. So steps have
//! no branches, and a whole tile of rows takes each step in turn while their next nodes are
//! fetched. Every few steps, the rows that have arrived drop out.

use once_cell::race::OnceBox;

use super::key::{LevelKeys, number_key};
use super::tile::{LANES, Tile, lanes};
use crate::data::{Kind, order_key};
use crate::simd::prefetch;
use crate::tree::{Missing, Split, Test, Tree};

const ROWS_TOGETHER: usize = 8;
const STEPS_TOGETHER: usize = 4;

/// Marks the payload of an inner node at which the plain walker must take over.
pub const UNFINISHED: u64 = 1 << 63;

// The low bits of `CompactNode::slot`, which are free because slots are multiples of `LANES`.
const SET: u32 = 63;
const MISSING_GOES_HIGH: u32 = 64;
const FLAGS: u32 = SET | MISSING_GOES_HIGH;

#[derive(Clone, Copy, Default)]
#[repr(align(16))]
pub struct CompactNode {
    /// The greatest key that takes `next`, a set as in [`LevelKeys`], or a leaf's payload.
    operand: u64,
    /// Where the column starts in a tile, with the flags above.
    slot: u32,
    /// High keys and members of the set take the step after this one. A leaf points at itself.
    next: u32,
}

impl CompactNode {
    /// The column that it reads. A leaf reads one after the last, whose key must be zero.
    #[inline(always)]
    pub fn column(self) -> usize {
        self.slot as usize / LANES
    }

    /// The index of the step to which a key leads.
    #[inline(always)]
    pub fn next(self, key: u64) -> u32 {
        self.advance::<FLAGS>(key)
    }

    /// `HEEDED` are the flags that can matter; the code for the others is left out.
    #[inline(always)]
    fn advance<const HEEDED: u32>(self, key: u64) -> u32 {
        let flags = self.slot & HEEDED;
        let limit = self.operand << (key as u32 & flags & SET);
        // The key of a missing number is zero, which this turns into the highest.
        let lift = u64::from(flags / MISSING_GOES_HIGH);
        self.next + u32::from(key.wrapping_sub(lift) > limit - lift)
    }
}

pub struct Compact {
    steps: Vec<CompactNode>,
    columns: usize,
    /// Those of the flags that any step has.
    flags: u32,
    /// See [`Compact::walk_mostly_zeros`].
    zero_paths: OnceBox<Vec<CompactNode>>,
}

/// The keys from `first` to the next span's, and those of them that are in a set.
#[derive(Clone, Copy)]
struct Span {
    first: u64,
    set: u64,
}

impl Compact {
    /// Compiles a valid tree; `payload` gives what to return for a leaf.
    ///
    /// Where a split has no plain side for missing values, the result holds only for rows that
    /// miss nothing, and may be [`UNFINISHED`] plus the node that the row has reached.
    pub fn new(tree: &Tree, kinds: &[Kind], mut payload: impl FnMut(usize) -> u64) -> Self {
        let mut steps = Vec::with_capacity(tree.nodes.len());
        steps.push(CompactNode::default());
        let mut compact =
            Compact { steps, columns: kinds.len(), flags: 0, zero_paths: OnceBox::new() };
        let mut pending = vec![(0, 0)];
        while let Some((index, at)) = pending.pop() {
            let node = &tree.nodes[index];
            match node.split.as_ref().map(|split| compact.add_split(at, tree, index, split, kinds))
            {
                None => compact.set_leaf(at, payload(index)),
                Some(None) => compact.set_leaf(at, UNFINISHED | index as u64),
                Some(Some(child_steps)) => pending.extend(node.children().zip(child_steps).rev()),
            }
        }
        compact.steps.shrink_to_fit();
        compact
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.steps[..])
    }

    /// Returns where the two children go, or `None` for a multiway split.
    fn add_split(
        &mut self,
        at: usize,
        tree: &Tree,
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
                // Without a default, rows outside the first set face a second; let those be few.
                let children = &tree.nodes[tree.nodes[node].children()];
                let larger = usize::from(children[1].rows > children[0].rows);
                let listed = if split.has_plain_default() { 1 - missing_side } else { larger };
                let pair = self.add_set(at, column, &sides[listed], kinds[column]);
                let mut child_steps = [pair; 2];
                child_steps[listed] = pair + 1;
                if !split.has_plain_default() {
                    let rest = self.add_set(pair, column, &sides[1 - listed], kinds[column]);
                    self.set_leaf(rest, UNFINISHED | node as u64);
                    child_steps[1 - listed] = rest + 1;
                }
                return Some(child_steps);
            }
        };
        let flags = u32::from(missing_side != low_side) * MISSING_GOES_HIGH;
        let pair = self.add_pair();
        self.set_step(at, column, flags, order_key(greatest_low), pair);
        Some([pair + low_side, pair + 1 - low_side])
    }

    /// Returns the pair of steps for the other keys and for the members.
    fn add_set(&mut self, at: usize, column: usize, members: &[u32], kind: Kind) -> usize {
        let Kind::Factor { levels } = kind else { unreachable!("sets are for factors") };
        let keys = LevelKeys::new(levels);
        let word_of = |&level: &u32| keys.key(level as i32) & !63;
        let mut spans = Vec::new();
        let mut end = keys.key(-1);
        for word in members.chunk_by(|a, b| word_of(a) == word_of(b)) {
            let first = word_of(&word[0]);
            if first > end {
                spans.push(Span { first: end, set: keys.set(&[]) });
            }
            spans.push(Span { first, set: keys.set(word) });
            end = first + 64;
        }
        if end <= keys.key(levels as i32 - 1) {
            spans.push(Span { first: end, set: keys.set(&[]) });
        }
        let pair = self.add_pair();
        self.add_spans(at, column, &spans, pair);
        pair
    }

    /// A step holds one word of keys, so others before it bisect the spans by comparing keys.
    fn add_spans(&mut self, at: usize, column: usize, spans: &[Span], pair: usize) {
        if let [span] = spans {
            return self.set_step(at, column, SET, span.set, pair);
        }
        let ((low, high), halves) = (spans.split_at(spans.len() / 2), self.add_pair());
        self.set_step(at, column, 0, high[0].first - 1, halves);
        self.add_spans(halves, column, low, pair);
        self.add_spans(halves + 1, column, high, pair);
    }

    fn add_pair(&mut self) -> usize {
        self.steps.extend([CompactNode::default(); 2]);
        self.steps.len() - 2
    }

    fn set_step(&mut self, at: usize, column: usize, flags: u32, operand: u64, pair: usize) {
        assert!(column < self.columns);
        self.steps[at] =
            CompactNode { operand, slot: (column * LANES) as u32 | flags, next: pair as u32 };
        self.flags |= flags;
    }

    /// A leaf reads the tile's spare column, whose zeros exceed no operand, and so stays put.
    fn set_leaf(&mut self, at: usize, payload: u64) {
        let slot = (self.columns * LANES) as u32;
        self.steps[at] = CompactNode { operand: payload, slot, next: at as u32 };
    }

    /// The payload that each row of a tile reaches; the other lanes have no meaning.
    #[inline]
    pub fn walk(&self, tile: Tile<'_>) -> [u64; LANES] {
        match self.flags & if tile.missing() == 0 { SET } else { FLAGS } {
            0 => self.walk_heeding::<0>(tile),
            SET => self.walk_heeding::<SET>(tile),
            MISSING_GOES_HIGH => self.walk_heeding::<MISSING_GOES_HIGH>(tile),
            _ => self.walk_heeding::<FLAGS>(tile),
        }
    }

    fn walk_heeding<const HEEDED: u32>(&self, tile: Tile<'_>) -> [u64; LANES] {
        let (keys, steps) = (tile.keys(), self.steps.as_ptr());
        assert_eq!(keys.len(), (self.columns + 1) * LANES);
        // SAFETY: `add_pair` appends both steps that `next` can lead to, and a leaf leads only to
        // itself, as nothing writes to a tile's spare column.
        let step_at = |cursor: *const CompactNode| unsafe { *cursor };
        // SAFETY: a slot is at most `columns * LANES`, and a lane is below `LANES`.
        let key_at =
            |slot: u32, lane: u32| unsafe { *keys.get_unchecked((slot & !FLAGS | lane) as usize) };

        // The rows still on their way come first. Those after them are stale but valid.
        let mut walkers: [u32; LANES] = std::array::from_fn(|lane| lane as u32);
        if tile.rows() != u128::MAX {
            walkers.iter_mut().zip(lanes(tile.rows())).for_each(|(own, lane)| *own = lane as u32);
        }
        let (mut cursors, mut payloads) = ([steps; LANES], [0; LANES]);
        let mut upcoming = tile.upcoming().chunks_exact(16);
        let mut walking = tile.rows().count_ones() as usize;
        while walking > 0 {
            for _ in 0..STEPS_TOGETHER {
                let groups = cursors.as_chunks_mut::<ROWS_TOGETHER>().0.iter_mut();
                let groups = groups.zip(walkers.as_chunks::<ROWS_TOGETHER>().0);
                for (cursors, walkers) in groups.take(walking.div_ceil(ROWS_TOGETHER)) {
                    if let Some(two_lines) = upcoming.next() {
                        prefetch(&two_lines[0]);
                        prefetch(&two_lines[8]);
                    }
                    for (cursor, &lane) in cursors.iter_mut().zip(walkers) {
                        let step = step_at(*cursor);
                        let next = step.advance::<HEEDED>(key_at(step.slot, lane));
                        *cursor = steps.wrapping_add(next as usize);
                        prefetch(*cursor);
                    }
                }
            }
            let mut kept = 0;
            for index in 0..walking.min(LANES) {
                let (cursor, lane) = (cursors[index], walkers[index]);
                let step = step_at(cursor);
                payloads[lane as usize % LANES] = step.operand;
                (cursors[kept % LANES], walkers[kept % LANES]) = (cursor, lane);
                kept += usize::from(steps.wrapping_add(step.next as usize) != cursor);
            }
            walking = kept;
        }
        payloads
    }

    /// The payload that one row reaches, given its key for each column.
    #[inline]
    pub fn walk_one(&self, key: impl Fn(usize) -> u64) -> u64 {
        let (mut cursor, mut step) = (0, self.steps[0]);
        while step.next != cursor {
            cursor = step.next(key(step.column()));
            step = self.steps[cursor as usize];
        }
        step.operand
    }

    /// The payload that one row of numbers reaches, given its keys and then a zero for the leaves.
    ///
    /// A tree of sparse columns is deep, and nearly every step of a row is that of a zero. So this
    /// reads a copy of the steps in which a zero always leads to the next in memory, and `next` is
    /// the other way. No load then waits for the one before it.
    #[inline]
    pub fn walk_mostly_zeros(&self, keys: &[u64]) -> u64 {
        let (steps, zero) =
            (self.zero_paths.get_or_init(|| Box::new(self.by_zero_paths())), number_key(0.0));
        let mut at = 0;
        loop {
            at += steps[at..].iter().take_while(|step| keys[step.column()] == zero).count();
            let step = steps[at];
            if step.column() == self.columns {
                return step.operand;
            }
            at = if step.next(keys[step.column()]) == step.next(zero) {
                at + 1
            } else {
                step.next as usize
            };
        }
    }

    fn by_zero_paths(&self) -> Vec<CompactNode> {
        let mut steps = Vec::<CompactNode>::with_capacity(self.steps.len());
        // A step that starts a path, and the copied one that leads to it.
        let mut pending = vec![(0, None)];
        while let Some((mut at, from)) = pending.pop() {
            if let Some::<usize>(from) = from {
                steps[from].next = steps.len() as u32;
            }
            while let step = self.steps[at as usize]
                && step.next != at
            {
                at = step.next(number_key(0.0));
                pending.push((2 * step.next + 1 - at, Some(steps.len())));
                steps.push(step);
            }
            steps.push(self.steps[at as usize]);
        }
        steps
    }

    /// Moves each of `cursors` to a leaf, for walkers that are in no tile. They take a step each in
    /// turn, to where `next(walker, step)` says. The root is step zero.
    #[inline(always)]
    pub fn walk_together(
        &self,
        cursors: &mut [u32],
        mut next: impl FnMut(usize, CompactNode) -> u32,
    ) {
        let mut all: Vec<u32> = (0..cursors.len() as u32).collect();
        let mut walking = &mut all[..];
        while !walking.is_empty() {
            let mut kept = 0;
            for nth in 0..walking.len() {
                let (walker, cursor) = (walking[nth], &mut cursors[walking[nth] as usize]);
                let after = next(walker as usize, self.steps[*cursor as usize]);
                prefetch(self.steps.as_ptr().wrapping_add(after as usize));
                walking[kept] = walker;
                kept += usize::from(std::mem::replace(cursor, after) != after);
            }
            walking = &mut walking[..kept];
        }
    }

    #[inline]
    pub fn payload(&self, leaf: u32) -> u64 {
        self.steps[leaf as usize].operand
    }

    /// The column of each step that reads one.
    pub fn columns(&self) -> impl Iterator<Item = u32> + '_ {
        let columns = self.steps.iter().map(|step| step.column());
        columns.filter(|&column| column < self.columns).map(|column| column as u32)
    }
}
