//! Which rows are in which node of the growing tree.

use std::ops::Range;

use crate::data::bins::Codes;
use crate::simd::partition;

/// A node's rows lie side by side, and stay so when it is split.
#[derive(Default)]
pub struct Partition {
    rows: Vec<u32>,
    nodes: Vec<Range<usize>>,
    spare: Vec<u32>,
}

impl Partition {
    pub fn init_root(&mut self, rows: impl Iterator<Item = u32>) {
        self.rows.clear();
        self.rows.extend(rows);
        self.spare.resize(self.rows.len(), 0);
        self.nodes.clear();
        self.nodes.push(0..self.rows.len());
    }

    pub fn rows(&self, node: usize) -> &[u32] {
        &self.rows[self.nodes[node].clone()]
    }

    pub fn split(&mut self, node: usize, first_child: usize, column: &Codes, goes_right: &[bool]) {
        let Range { start, end } = self.nodes[node];
        let (rows, spare) = (&mut self.rows[start..end], &mut self.spare[..end - start]);
        let lefts = match column {
            Codes::Bytes(codes) => {
                let mut table = [false; 256];
                table[..goes_right.len()].copy_from_slice(goes_right);
                partition(rows, spare, |row| table[usize::from(codes[row as usize])])
            }
            Codes::Sparse { .. } => unreachable!(),
            Codes::Wide(codes) => {
                partition(rows, spare, |row| goes_right[codes[row as usize] as usize])
            }
        };
        self.nodes.resize(self.nodes.len().max(first_child + 2), 0..0);
        self.nodes[first_child] = start..start + lefts;
        self.nodes[first_child + 1] = start + lefts..end;
    }
}
