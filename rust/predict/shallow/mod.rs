//! Vectorised prediction from many small trees.
//!
//! A block of rows is coded to bytes, and each tree then tests many rows per instruction. A tree that
//! is too large for that is walked in its compact form.
//! Either way values are added in the order of the trees, so every path gives the same bits.

mod answers;
mod coding;
mod one_row;

use std::ops::Range;

use rayon::prelude::*;

use super::compact::Compact;
use super::key::key;
use super::tile::{LANES, Tiles, columns_of};
use crate::data::{Gatherer, Kind, Table};
use crate::simd::leaves::{
    BLOCK_ROWS, LeafValues, MIN_ROWS, NodeTest, Plane, add_values, find_leaves,
};
use crate::support::buffer_pool::BufferPool;
use crate::support::error::Result;
use crate::support::job::Job;
use crate::tree::{Split, Test, Tree};
use coding::{ByteCodings, Probe};
use one_row::Walker;

/// A leaf's number must fit a byte.
const MAX_LEAVES: usize = 256;
/// The values of this many trees are added while a row's sum is in a register.
const TREES_AT_ONCE: usize = 4;

pub struct Shallow {
    kinds: Vec<Kind>,
    outputs: usize,
    /// The columns that any tree reads, and those that the large trees read.
    pub columns: Vec<usize>,
    tiled_columns: Vec<usize>,
    codings: ByteCodings,
    members: Vec<CompiledTree>,
    tests: Vec<NodeTest>,
    /// The leaves' values, padded so that any byte can index any tree's leaves without a check.
    values: Vec<f64>,
    walker: Walker,
}

enum CompiledTree {
    /// A tree's range of the tests, and where its leaves' values start.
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
    planes: Vec<Plane>,
    gatherer: Gatherer,
    tiles: Tiles,
    /// For each output, the sum of each row.
    sums: Vec<[f64; BLOCK_ROWS]>,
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
        let is_small = |tree: &&Tree| tree.leaves() <= MAX_LEAVES;
        let nodes = trees.iter().filter(is_small).flat_map(|tree| &tree.nodes);
        let splits: Vec<&Split> = nodes.filter_map(|node| node.split.as_ref()).collect();
        let (codings, probes) = ByteCodings::new(&splits, kinds);
        let read_by = |tree: &Tree| tree.splits().map(|split| split.column).collect::<Vec<_>>();
        let large = trees.iter().filter(|tree| !is_small(tree));
        let mut shallow = Shallow {
            kinds: kinds.to_vec(),
            outputs,
            columns: columns_of(trees.iter().flat_map(read_by), kinds.len()),
            tiled_columns: columns_of(large.flat_map(read_by), kinds.len()),
            walker: Walker::new(codings.bytes),
            codings,
            members: Vec::with_capacity(trees.len()),
            tests: Vec::new(),
            values: Vec::new(),
        };
        let mut probes = probes.into_iter();
        for tree in trees {
            let member = if is_small(&tree) {
                let nodes = tree.nodes.iter();
                let own: Vec<_> =
                    nodes.map(|node| node.split.as_ref().and_then(|_| probes.next())).collect();
                shallow.walker.add(tree, &own);
                shallow.add_tests(tree, &own)
            } else {
                shallow.walker.add_zero();
                let value = |leaf: usize| tree.nodes[leaf].value.to_bits();
                CompiledTree::Large(Compact::new(tree, kinds, value))
            };
            shallow.members.push(member);
        }
        shallow.values.extend([0.0; MAX_LEAVES]);
        shallow
    }

    fn add_tests(&mut self, tree: &Tree, probes: &[Option<Probe>]) -> CompiledTree {
        let (first_test, first_value) = (self.tests.len(), self.values.len());
        // Each node, with its parent's test if it is a right child.
        let mut pending: Vec<(usize, Option<usize>)> = vec![(0, None)];
        while let Some((index, parent_test)) = pending.pop() {
            let (node, mark) = (&tree.nodes[index], (self.values.len() - first_value) as u8);
            if let Some(test) = parent_test {
                self.tests[test].to = mark;
            }
            let Some(Probe { plane, question, .. }) = probes[index] else {
                self.values.push(node.value);
                continue;
            };
            let left = node.first_child as usize;
            pending.extend([(left + 1, Some(self.tests.len())), (left, None)]);
            self.tests.push(NodeTest { plane, from: mark, to: 0, question });
        }
        CompiledTree::Small(first_test..self.tests.len(), first_value)
    }

    /// Sums some rounds of trees, and calls `write(sums, cells)` with each output's sums for a
    /// block of rows, and the block's part of `out`, in which a row has `width` cells.
    pub fn predict(
        &self,
        table: &Table,
        rounds: Range<usize>,
        out: &mut [f64],
        width: usize,
        job: &Job,
        write: impl Fn(&mut [[f64; BLOCK_ROWS]], &mut [f64]) + Sync,
    ) -> Result<()> {
        let members = &self.members[rounds.start * self.outputs..rounds.end * self.outputs];
        let is_needed = (members.len() < self.members.len()).then(|| self.planes_of(members));
        let needs_tiles = members.iter().any(CompiledTree::is_large);
        let scratch = BufferPool::new(|| Scratch {
            planes: vec![Plane::ZERO; self.codings.planes],
            gatherer: Gatherer::default(),
            tiles: Tiles::new(self.kinds.len()),
            sums: vec![[0.0; BLOCK_ROWS]; self.outputs],
        });
        // Equally many equal blocks for each thread, as a few long rows take long to code.
        let (rows, threads) = (out.len() / width, rayon::current_num_threads());
        let blocks = rows.div_ceil(BLOCK_ROWS);
        let size = match blocks > 1 {
            true => rows
                .div_ceil(blocks.next_multiple_of(threads.min(blocks)))
                .next_multiple_of(MIN_ROWS),
            false => BLOCK_ROWS,
        };
        let predict_block = |(block, out): (usize, &mut [f64])| {
            let rows = block * size..block * size + out.len() / width;
            scratch.with(|Scratch { planes, gatherer, tiles, sums }| {
                self.codings.load(table, rows.clone(), planes, is_needed.as_deref(), gatherer);
                if needs_tiles {
                    tiles.load_columns(table, rows.clone(), &self.tiled_columns);
                }
                for (output, sums) in sums.iter_mut().enumerate() {
                    let members = members.iter().skip(output).step_by(self.outputs);
                    match rows.len() {
                        ..=MIN_ROWS => self.sum_block::<MIN_ROWS>(members, planes, tiles, sums),
                        _ => self.sum_block::<BLOCK_ROWS>(members, planes, tiles, sums),
                    }
                }
                write(sums, out);
            });
            job.check()
        };
        out.par_chunks_mut(size * width).enumerate().try_for_each(predict_block)
    }

    /// Whether some trees read each plane.
    fn planes_of(&self, members: &[CompiledTree]) -> Vec<bool> {
        let mut is_needed = vec![false; self.codings.planes];
        for member in members {
            let CompiledTree::Small(tests, _) = member else { continue };
            self.tests[tests.clone()].iter().for_each(|test| is_needed[test.plane as usize] = true);
        }
        is_needed
    }

    /// Fills in the first `ROWS` of the sums.
    fn sum_block<'a, const ROWS: usize>(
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
            let mut values = [LeafValues { values: &[0.0; MAX_LEAVES], count: 0 }; TREES_AT_ONCE];
            let mut trees = [&[][..]; TREES_AT_ONCE];
            for (tree, values) in trees.iter_mut().zip(&mut values) {
                let Some(CompiledTree::Small(tests, first)) =
                    members.next_if(|member| !member.is_large())
                else {
                    break;
                };
                *tree = &self.tests[tests.clone()];
                let padded = self.values[*first..].first_chunk().expect("values are padded");
                *values = LeafValues { values: padded, count: tests.len() + 1 };
            }
            find_leaves::<ROWS, TREES_AT_ONCE>(trees, planes, &self.codings.sets, &mut leaves);
            add_values::<ROWS, TREES_AT_ONCE>(&values, &leaves, sums);
            while let Some(CompiledTree::Large(compact)) =
                members.next_if(|member| member.is_large())
            {
                for (tile, sums) in tiles.iter().zip(sums.chunks_mut(LANES)) {
                    let values = compact.walk(tile).map(f64::from_bits);
                    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
                }
            }
        }
    }

    /// The sum of all the trees of each output, for one row of numbers and level codes.
    pub fn sums_of_one(&self, row: &[f64]) -> Vec<[f64; 1]> {
        let mut values = self.walker.walk(&self.codings.code_row(row));
        for (value, member) in values.iter_mut().zip(&self.members) {
            if let CompiledTree::Large(compact) = member {
                *value =
                    f64::from_bits(compact.walk_one(|column| key(row[column], self.kinds[column])));
            }
        }
        let sum =
            |output: usize| values[output..].iter().step_by(self.outputs).fold(0.0, |a, b| a + b);
        (0..self.outputs).map(|output| [sum(output)]).collect()
    }
}
