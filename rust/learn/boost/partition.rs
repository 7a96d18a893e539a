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
    /// By row, whether it parts from a sparse column's common bin. All false between splits.
    parts: Vec<bool>,
}

impl Partition {
    /// Starts a tree with those of `rows` rows that are `chosen`, each of which is asked in turn.
    pub fn init_root(&mut self, rows: usize, mut chosen: impl FnMut(u32) -> bool) {
        self.rows.resize(rows, 0);
        self.spare.resize(rows, 0);
        // Without branches: each row is written, and only a chosen one stays.
        let mut count = 0;
        for row in 0..rows as u32 {
            self.rows[count] = row;
            count += usize::from(chosen(row));
        }
        self.nodes.clear();
        self.nodes.push(0..count);
    }

    pub fn rows(&self, node: usize) -> &[u32] {
        &self.rows[self.nodes[node].clone()]
    }

    pub fn split(
        &mut self,
        node: usize,
        first_child: usize,
        (column, common): (&Codes, Option<u8>),
        goes_right: &[bool],
    ) {
        let (Range { start, end }, count) = (self.nodes[node].clone(), self.rows.len());
        let (rows, spare) = (&mut self.rows[start..end], &mut self.spare[..end - start]);
        let lefts = match column {
            _ if rows.is_empty() => 0,
            Codes::Bytes(codes) => {
                let mut table = [false; 256];
                table[..goes_right.len()].copy_from_slice(goes_right);
                partition(rows, spare, |row| table[usize::from(codes[row as usize])])
            }
            Codes::Sparse { rows: listed, bins } => {
                let (usual, parts) =
                    (goes_right[usize::from(common.unwrap_or(0))], &mut self.parts);
                parts.resize(count, false);
                for (&row, &bin) in listed.iter().zip(bins) {
                    parts[row as usize] = goes_right[usize::from(bin)] != usual;
                }
                let lefts = partition(rows, spare, |row| parts[row as usize] != usual);
                listed.iter().for_each(|&row| parts[row as usize] = false);
                lefts
            }
            Codes::Wide(codes) => {
                partition(rows, spare, |row| goes_right[codes[row as usize] as usize])
            }
        };
        self.nodes.resize(self.nodes.len().max(first_child + 2), 0..0);
        self.nodes[first_child] = start..start + lefts;
        self.nodes[first_child + 1] = start + lefts..end;
    }
}
