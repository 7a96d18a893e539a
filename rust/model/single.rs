//! Prediction from one tree: the compact form where it applies, the plain walker for the rest.

use std::borrow::Cow;

use once_cell::race::OnceBox;

use rayon::prelude::*;

use super::{DeepModel, Link, Model, Output, first_largest};
use crate::data::{Signature, SparseRows, Table};
use crate::predict::compact::{Compact, UNFINISHED};
use crate::predict::sparse_block::SparseBlock;
use crate::predict::tile::{LANES, Tiles, columns_of, lanes};
use crate::support::buffer_pool::BufferPool;
use crate::support::error::Result;
use crate::support::job::Job;
use crate::tree::{ROUNDING, ScaledTree, Split, Tree, TreeSum};

const TASK_ROWS: usize = 8 * LANES;

pub struct SingleTree {
    pub tree: Tree,
    pub signature: Signature,
    compiled: OnceBox<Compiled>,
}

struct Compiled {
    compact: Compact,
    /// [`SingleTree::value_of`] each node.
    values: Vec<f64>,
    /// The columns of the splits, and those together with their surrogates'.
    tiled_columns: Vec<usize>,
    columns: Vec<usize>,
}

impl SingleTree {
    pub fn new(tree: Tree, signature: Signature) -> Self {
        SingleTree { tree, signature, compiled: OnceBox::new() }
    }

    fn compiled(&self) -> &Compiled {
        self.compiled.get_or_init(|| {
            let tree = &self.tree;
            let (count, own) = (self.signature.kinds.len(), |split: &Split| split.column);
            let surrogates = tree.splits().flat_map(|split| &split.surrogates).map(|s| s.column);
            Box::new(Compiled {
                tiled_columns: columns_of(tree.splits().map(own), count),
                columns: columns_of(tree.splits().map(own).chain(surrogates), count),
                compact: Compact::new(tree, &self.signature.kinds, |leaf| leaf as u64),
                values: (0..tree.nodes.len()).map(|node| self.value_of(node)).collect(),
            })
        })
    }

    /// Calls `write(row, node, cells)` with the node at which each row rests and its part of `out`.
    fn for_each_row<T: Send>(
        &self,
        table: &Table,
        out: &mut [T],
        job: &Job,
        write: impl Fn(usize, usize, &mut [T]) + Sync,
    ) -> Result<()> {
        let Some(width) = out.len().checked_div(table.rows) else { return Ok(()) };
        let Compiled { compact, tiled_columns, .. } = self.compiled();
        let buffers = BufferPool::new(|| Tiles::new(table.columns.len()));
        let fill = |tiles: &mut Tiles, start: usize, out: &mut [T]| {
            let rows = start..start + out.len() / width;
            tiles.load_columns(table, rows.clone(), tiled_columns);
            let tile = tiles.iter().next().expect("a block has rows");
            let mut reached = compact.walk(tile.only(!tile.missing()));
            lanes(tile.missing()).for_each(|lane| reached[lane] = UNFINISHED);
            for (row, (cells, reached)) in rows.zip(out.chunks_exact_mut(width).zip(reached)) {
                let mut node = (reached & !UNFINISHED) as usize;
                if reached & UNFINISHED != 0 {
                    node = self.tree.descend(node, table.row(row));
                }
                write(row, node, cells);
            }
            job.check()
        };
        out.par_chunks_mut(TASK_ROWS * width).enumerate().try_for_each(|(task, out)| {
            let mut blocks = (task * TASK_ROWS..).step_by(LANES).zip(out.chunks_mut(LANES * width));
            buffers.with(|tiles| blocks.try_for_each(|(start, out)| fill(tiles, start, out)))
        })
    }

    /// The node at which each row rests.
    pub fn apply(&self, table: &Table, nodes: &mut [u32], job: &Job) -> Result<()> {
        self.for_each_row(table, nodes, job, |_, node, cell| cell[0] = node as u32)
    }

    /// The cells of a row that rests at a node, given the node's [value](Self::value_of).
    #[inline(always)]
    fn write(
        &self,
        (node, value): (usize, f64),
        row: impl Fn(usize) -> f64 + Copy,
        output: Output,
        cells: &mut [f64],
    ) {
        if output == Output::Proba {
            // An empty leaf has no probabilities of its own; the walker finds its parent's.
            let start = if self.tree.nodes[node].weight > 0.0 { node } else { 0 };
            self.tree.add_proba(start, row, cells);
        } else {
            cells[0] = if value.is_nan() { self.mixed_vote(node, row) } else { value };
        }
    }

    /// A node's answer, or NaN where a row's answer is a mixture.
    #[inline]
    fn value_of(&self, node: usize) -> f64 {
        if self.tree.spreads_at(node) { f64::NAN } else { self.tree.nodes[node].value }
    }

    fn mixed_vote(&self, node: usize, row: impl Fn(usize) -> f64 + Copy) -> f64 {
        let mut proba = vec![0.0; self.signature.response.width()];
        self.tree.add_proba(node, row, &mut proba);
        // A tie goes to the first class, whatever rounding has made of it.
        proba
            .iter_mut()
            .zip(0..)
            .for_each(|(probability, k)| *probability -= f64::from(k) * ROUNDING);
        first_largest(&proba) as f64
    }
}

impl TreeSum for SingleTree {
    fn base(&self) -> Vec<f64> {
        vec![0.0; self.signature.response.width()]
    }

    fn terms(&self) -> usize {
        1
    }

    fn term(&self, _: usize) -> ScaledTree<'_> {
        let output = (!self.signature.response.has_classes()).then_some(0);
        ScaledTree { tree: Cow::Borrowed(&self.tree), scale: 1.0, output }
    }
}

impl Model for SingleTree {
    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn link(&self) -> Link {
        Link::Identity
    }

    fn predict(&self, table: &Table, output: Output, out: &mut [f64], job: &Job) -> Result<()> {
        let values = &self.compiled().values;
        self.for_each_row(table, out, job, |row, node, cells| {
            self.write((node, values[node]), table.row(row), output, cells)
        })
    }

    fn predict_one(&self, row: &[f64], output: Output, out: &mut [f64]) {
        let row = |column: usize| row[column];
        let node = self.tree.descend(0, row);
        self.write((node, self.value_of(node)), row, output, out)
    }

    fn as_deep(&self) -> Option<&dyn DeepModel> {
        Some(self)
    }

    fn columns_read(&self) -> Option<&[usize]> {
        Some(&self.compiled().columns)
    }
}

impl DeepModel for SingleTree {
    fn predict_sparse(
        &self,
        matrix: &dyn SparseRows,
        output: Output,
        out: &mut [f64],
        job: &Job,
    ) -> Result<()> {
        let Compiled { compact, values, .. } = self.compiled();
        SparseBlock::for_each(matrix, out, |block, out| {
            for (row, cells) in out.chunks_exact_mut(out.len() / block.rows()).enumerate() {
                let node = match block.entries(row).iter().any(|entry| entry.1.is_nan()) {
                    true => self.tree.descend(0, block.row(row)),
                    false => block.walk(compact, row) as usize,
                };
                self.write((node, values[node]), block.row(row), output, cells);
            }
            job.check()
        })
    }
}
