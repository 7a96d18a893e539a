//! Finds the leaf of each row of a block by asking every row every question of a small tree, as
//! QuickScorer does (Lucchese and others 2015), but with one byte of state for a row.
//!
//! Leaves are numbered from the left, and a row is marked with the first leaf under the node that
//! it has reached. Nodes come parents first, so the rows at a node are just those with its mark,
//! and only the ones that go right need a new mark.

// Only AVX-512 has an `add_values` of its own, and the portable one needs no `unsafe`.
#![allow(unused_unsafe)]

pub const BLOCK_ROWS: usize = 256;
/// The kernels work on a block's first `ROWS` rows, which must be a multiple of this.
pub const MIN_ROWS: usize = 64;

/// A byte for each row of a block.
#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct Plane(pub [u8; BLOCK_ROWS]);

impl Plane {
    pub const ZERO: Plane = Plane([0; BLOCK_ROWS]);
}

/// One split, as it is put to a block of rows.
#[derive(Clone, Copy)]
pub struct NodeTest {
    pub plane: u32,
    /// The marks of the node and of its right child.
    pub from: u8,
    pub to: u8,
    pub question: Question,
}

#[derive(Clone, Copy)]
pub enum Question {
    /// Whether the plane's byte, as a signed one, is greater.
    Above(i8),
    /// Whether the level is in this one of the sets. It takes two planes: see [`level_bytes`].
    In(u32),
}

/// The low four bits and the top bit of a level choose a byte, and the other three a bit in it.
#[derive(Clone, Copy, Default)]
pub struct LevelSet([[u8; 16]; 2]);

/// A level's bytes in its two planes.
#[inline]
pub fn level_bytes(level: u8) -> [u8; 2] {
    [level & 0x8f, 1 << (level >> 4 & 7)]
}

impl LevelSet {
    pub fn insert(&mut self, level: u8) {
        let [position, bit] = level_bytes(level);
        self.0[usize::from(position >> 7)][usize::from(position & 15)] |= bit;
    }

    #[inline]
    fn contains(&self, position: u8, bit: u8) -> bool {
        self.0[usize::from(position >> 7)][usize::from(position & 15)] & bit == bit
    }
}

/// Finds the leaves of several trees, each given as its tests.
pub fn find_leaves<const ROWS: usize, const TREES: usize>(
    trees: [&[NodeTest]; TREES],
    planes: &[Plane],
    sets: &[LevelSet],
    leaves: &mut [Plane; TREES],
) {
    #[cfg(target_arch = "x86_64")]
    if super::instruction_set() == super::InstructionSet::Avx512 {
        // SAFETY: `instruction_set` has found the features that this kernel enables.
        return unsafe { avx512::find_leaves::<ROWS, TREES>(trees, planes, sets, leaves) };
    }
    for (tests, leaves) in trees.into_iter().zip(leaves) {
        dispatch!(find_leaves::<ROWS>(tests, planes, sets, leaves))
    }
}

/// The values of one tree's leaves.
#[derive(Clone, Copy)]
pub struct LeafValues<'a> {
    /// Padded, so that any byte can index them without a check.
    pub values: &'a [f64; 256],
    pub count: usize,
}

/// Adds to each row's sum the value of its leaf in each tree, in turn.
pub fn add_values<const ROWS: usize, const TREES: usize>(
    trees: &[LeafValues; TREES],
    leaves: &[Plane; TREES],
    sums: &mut [f64; BLOCK_ROWS],
) {
    dispatch!(avx512, add_values::<ROWS, TREES>(trees, leaves, sums))
}

mod portable {
    use super::{BLOCK_ROWS, LeafValues, LevelSet, NodeTest, Plane, Question};

    pub fn add_values<const ROWS: usize, const TREES: usize>(
        trees: &[LeafValues; TREES],
        leaves: &[Plane; TREES],
        sums: &mut [f64; BLOCK_ROWS],
    ) {
        let values = trees.map(|tree| tree.values);
        for (row, sum) in sums[..ROWS].iter_mut().enumerate() {
            let value = |tree: usize| values[tree][usize::from(leaves[tree].0[row])];
            *sum = (0..TREES).fold(*sum, |sum, tree| sum + value(tree));
        }
    }

    pub fn find_leaves<const ROWS: usize>(
        tests: &[NodeTest],
        planes: &[Plane],
        sets: &[LevelSet],
        leaves: &mut Plane,
    ) {
        *leaves = Plane::ZERO;
        for &NodeTest { plane, from, to, question } in tests {
            let rows = leaves.0[..ROWS].iter_mut().zip(planes[plane as usize].0);
            let advance = |mark: &mut u8, right: bool| {
                *mark = if (*mark == from) & right { to } else { *mark }
            };
            match question {
                Question::Above(limit) => {
                    rows.for_each(|(mark, code)| advance(mark, code as i8 > limit))
                }
                Question::In(set) => {
                    for ((mark, position), bit) in rows.zip(planes[plane as usize + 1].0) {
                        advance(mark, sets[set as usize].contains(position, bit));
                    }
                }
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "aarch64")]
mod neon;

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::support::random::stream;

    #[test]
    fn the_vector_kernel_equals_its_portable_twin() {
        assert_twins_agree::<BLOCK_ROWS>();
        assert_twins_agree::<MIN_ROWS>();
    }

    fn assert_twins_agree<const ROWS: usize>() {
        let mut random = stream(3, 0);
        let levels: [u8; BLOCK_ROWS] = std::array::from_fn(|row| row as u8);
        let planes = [0, 1].map(|half| Plane(levels.map(|level| level_bytes(level)[half])));
        let planes = [planes[0], planes[1], Plane(levels.map(|level| level.wrapping_mul(37)))];
        for _ in 0..200 {
            let mut sets = [LevelSet::default(); 4];
            (0..600).for_each(|index| sets[index % 4].insert(random.random()));
            let test = |to: u8| {
                let (plane, question) = match random.random_range(0..8) {
                    set @ 0..4 => (0, Question::In(set)),
                    _ => (2, Question::Above(random.random())),
                };
                NodeTest { plane, from: random.random_range(0..to), to, question }
            };
            let tests: Vec<_> = (1..=255).map(test).collect();
            let (mut fast, mut plain) = (Plane::ZERO, Plane::ZERO);
            let mut pair = [Plane::ZERO; 2];
            find_leaves::<ROWS, 2>([&tests[..9], &tests], &planes, &sets, &mut pair);
            portable::find_leaves::<ROWS>(&tests, &planes, &sets, &mut plain);
            assert!(pair[1] == plain && plain != Plane::ZERO);
            dispatch!(find_leaves::<ROWS>(&tests, &planes, &sets, &mut fast));
            assert_eq!(fast, plain);
        }
    }

    #[test]
    fn values_are_added_in_the_order_of_the_trees() {
        let mut random = stream(4, 0);
        let values: [[f64; 256]; 2] = random.random();
        for count in [1, 16, 17, 32, 33, 256] {
            let leaves = [(); 2]
                .map(|()| Plane([(); BLOCK_ROWS].map(|()| random.random_range(0..count) as u8)));
            let mut sums = [0.1; BLOCK_ROWS];
            add_values::<BLOCK_ROWS, 2>(
                &values.each_ref().map(|values| LeafValues { values, count }),
                &leaves,
                &mut sums,
            );
            let value = |tree: usize, row: usize| values[tree][usize::from(leaves[tree].0[row])];
            assert_eq!(sums, std::array::from_fn(|row| 0.1 + value(0, row) + value(1, row)));
        }
    }
}
