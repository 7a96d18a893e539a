//! Vectorised prediction from many small trees.
//!
//! A block of rows is coded to bytes, and each tree then tests 32 rows per instruction. A tree that
//! is too large for that, or reads a column too wide for a byte, is walked in its compact form.
//! Either way values are added in the order of the trees, so every path gives the same bits.

mod coding;
mod one_row;

use std::ops::Range;

use once_cell::race::OnceBox;

use rayon::prelude::*;

use super::compact::Compact;
use super::key::key;
use super::tile::{LANES, Tiles};
use crate::data::{Kind, Table};
use crate::error::Result;
use crate::job::Job;
use crate::simd::leaves::{BLOCK_ROWS, LevelSet, Plane, Turn, find_leaves};
use crate::tree::{Split, Test, Tree};
use coding::Coding;
use one_row::Walker;

/// A leaf's number must fit a byte.
const MAX_LEAVES: usize = 256;
/// The values of this many trees are added while a row's sum is in a register.
const TREES_AT_ONCE: usize = 4;

pub struct Shallow {
    kinds: Vec<Kind>,
    outputs: usize,
    /// The columns that have planes.
    codings: Vec<(usize, Coding)>,
    members: Vec<CompiledTree>,
    turns: Vec<Turn>,
    sets: Vec<LevelSet>,
    /// Padded, so that any byte can index any tree's leaves without a check.
    values: Vec<f64>,
    walker: OnceBox<Walker>,
}

enum CompiledTree {
    /// Its turns, and where its values start.
    Small(Range<usize>, usize),
    /// The payloads are the bits of the leaves' values.
    Large(Compact),
}

impl CompiledTree {
    fn is_large(&self) -> bool {
        matches!(self, CompiledTree::Large(_))
    }
}

/// One thread's buffers.
struct Scratch {
    planes: Vec<[Plane; 2]>,
    tiles: Tiles,
    /// For each output, the sum of each row.
    sums: Vec<[f64; BLOCK_ROWS]>,
    of_row: Vec<f64>,
}

impl Shallow {
    pub fn accepts(split: &Split) -> bool {
        let is_plain = matches!(
            split.test,
            Test::Below { flipped: false, .. } | Test::Present | Test::Levels(_)
        );
        is_plain && split.has_plain_default()
    }

    /// Compiles valid trees whose splits it [`accepts`](Self::accepts). They add to the outputs in turn.
    pub fn new(trees: &[Tree], outputs: usize, kinds: &[Kind]) -> Self {
        let mut thresholds: Vec<Option<Vec<f64>>> = vec![None; kinds.len()];
        for split in trees.iter().flat_map(Tree::splits) {
            let used = thresholds[split.column as usize].get_or_insert_default();
            if let Test::Below { threshold, .. } = split.test {
                used.push(threshold);
            }
        }
        let coding =
            |(column, used): (usize, Option<_>)| Some((column, Coding::new(kinds[column], used?)?));
        let mut shallow = Shallow {
            kinds: kinds.to_vec(),
            outputs,
            codings: thresholds.into_iter().enumerate().filter_map(coding).collect(),
            members: Vec::with_capacity(trees.len()),
            turns: Vec::new(),
            sets: Vec::new(),
            values: Vec::new(),
            walker: OnceBox::new(),
        };
        for tree in trees {
            let is_coded = |split| shallow.coding_of(split).is_some();
            let is_small = tree.leaves() <= MAX_LEAVES && tree.splits().all(is_coded);
            let member = match is_small {
                true => shallow.add_turns(tree),
                false => CompiledTree::Large(Compact::new(tree, kinds, |leaf| {
                    tree.nodes[leaf].value.to_bits()
                })),
            };
            shallow.members.push(member);
        }
        shallow.values.extend([0.0; MAX_LEAVES]);
        shallow
    }

    fn coding_of(&self, split: &Split) -> Option<usize> {
        self.codings.binary_search_by_key(&(split.column as usize), |coding| coding.0).ok()
    }

    fn add_turns(&mut self, tree: &Tree) -> CompiledTree {
        let (first_turn, first_value) = (self.turns.len(), self.values.len());
        // Each node, with its parent's turn if it is a right child.
        let mut pending: Vec<(usize, Option<usize>)> = vec![(0, None)];
        while let Some((index, parent_turn)) = pending.pop() {
            let (node, mark) = (&tree.nodes[index], (self.values.len() - first_value) as u8);
            if let Some(turn) = parent_turn {
                self.turns[turn].to = mark;
            }
            let Some(split) = &node.split else {
                self.values.push(node.value);
                continue;
            };
            let coding = self.coding_of(split).expect("a small tree's columns are coded");
            let (half, question) = self.codings[coding].1.question(split, &mut self.sets);
            let left = node.first_child as usize;
            pending.extend([(left + 1, Some(self.turns.len())), (left, None)]);
            self.turns.push(Turn {
                plane: (2 * coding + half) as u32,
                from: mark,
                to: 0,
                question,
            });
        }
        CompiledTree::Small(first_turn..self.turns.len(), first_value)
    }

    /// Sums some rounds of trees, and calls `write(sums, cells)` with each row's sum for each
    /// output and its `width` cells of `out`.
    pub fn predict(
        &self,
        table: &Table,
        rounds: Range<usize>,
        out: &mut [f64],
        width: usize,
        job: &Job,
        write: impl Fn(&mut [f64], &mut [f64]) + Sync,
    ) -> Result<()> {
        let members = &self.members[rounds.start * self.outputs..rounds.end * self.outputs];
        let needs_tiles = members.iter().any(CompiledTree::is_large);
        let needed = self.codings_for(members);
        let scratch = || Scratch {
            planes: vec![[Plane::ZERO; 2]; self.codings.len()],
            tiles: Tiles::new(self.kinds.len()),
            sums: vec![[0.0; BLOCK_ROWS]; self.outputs],
            of_row: vec![0.0; self.outputs],
        };
        let blocks = out.par_chunks_mut(BLOCK_ROWS * width).enumerate().with_min_len(2);
        blocks.try_for_each_init(
            scratch,
            |Scratch { planes, tiles, sums, of_row }, (block, out)| {
                let rows = block * BLOCK_ROWS..block * BLOCK_ROWS + out.len() / width;
                for &index in &needed {
                    let (column, coding) = &self.codings[index];
                    coding.load(&table.columns[*column], rows.clone(), &mut planes[index]);
                }
                if needs_tiles {
                    tiles.load(table, rows);
                }
                for (output, sums) in sums.iter_mut().enumerate() {
                    let members = members.iter().skip(output).step_by(self.outputs);
                    self.sum_block(members, planes.as_flattened(), tiles, sums);
                }
                for (row, cells) in out.chunks_exact_mut(width).enumerate() {
                    of_row.iter_mut().zip(&*sums).for_each(|(sum, sums)| *sum = sums[row]);
                    write(of_row, cells);
                }
                job.check()
            },
        )
    }

    fn codings_for(&self, members: &[CompiledTree]) -> Vec<usize> {
        let mut is_needed = vec![false; self.codings.len()];
        for member in members {
            let CompiledTree::Small(turns, _) = member else { continue };
            self.turns[turns.clone()]
                .iter()
                .for_each(|turn| is_needed[turn.plane as usize / 2] = true);
        }
        (0..is_needed.len()).filter(|&index| is_needed[index]).collect()
    }

    fn sum_block<'a>(
        &self,
        members: impl Iterator<Item = &'a CompiledTree>,
        planes: &[Plane],
        tiles: &Tiles,
        sums: &mut [f64; BLOCK_ROWS],
    ) {
        sums.fill(0.0);
        let mut members = members.peekable();
        let mut leaves = [Plane::ZERO; TREES_AT_ONCE];
        while members.peek().is_some() {
            let mut values = [&[0.0; MAX_LEAVES]; TREES_AT_ONCE];
            for (leaves, values) in leaves.iter_mut().zip(&mut values) {
                let Some(CompiledTree::Small(turns, first)) =
                    members.next_if(|member| !member.is_large())
                else {
                    break;
                };
                find_leaves(&self.turns[turns.clone()], planes, &self.sets, leaves);
                *values = self.values[*first..].first_chunk().expect("values are padded");
            }
            for (row, sum) in sums.iter_mut().enumerate() {
                let value = |tree: usize| values[tree][usize::from(leaves[tree].0[row])];
                *sum = (0..TREES_AT_ONCE).fold(*sum, |sum, tree| sum + value(tree));
            }
            while let Some(CompiledTree::Large(compact)) =
                members.next_if(|member| member.is_large())
            {
                for (tile, sums) in tiles.iter().zip(sums.chunks_exact_mut(LANES)) {
                    let values = compact.walk(tile).map(f64::from_bits);
                    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
                }
            }
        }
    }

    /// The sum of all the trees of each output, for one row of numbers and level codes. `trees`
    /// are those that were compiled.
    pub fn sums_of_one(&self, trees: &[Tree], row: &[f64]) -> Vec<f64> {
        let walker = self.walker.get_or_init(|| {
            let small = trees
                .iter()
                .zip(&self.members)
                .map(|(tree, member)| (!member.is_large()).then_some(tree));
            Box::new(Walker::new(small, &self.codings))
        });
        let mut values = walker.walk(row, &self.codings);
        for (value, member) in values.iter_mut().zip(&self.members) {
            if let CompiledTree::Large(compact) = member {
                *value =
                    f64::from_bits(compact.walk_one(|column| key(row[column], self.kinds[column])));
            }
        }
        let sum =
            |output: usize| values[output..].iter().step_by(self.outputs).fold(0.0, |a, b| a + b);
        (0..self.outputs).map(sum).collect()
    }
}
