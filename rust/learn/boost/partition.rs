//! Which rows are in which node of the growing tree.

use std::ops::Range;

use crate::data::bins::Codes;

/// A node's rows lie side by side, and stay so when it is split.
#[derive(Default)]
pub struct Partition {
    rows: Vec<u32>,
    nodes: Vec<Range<usize>>,
    spare: Vec<u32>,
}

impl Partition {
    pub fn plant(&mut self, rows: impl Iterator<Item = u32>) {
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
                divide(rows, spare, |row| table[usize::from(codes[row])])
            }
            Codes::Wide(codes) => divide(rows, spare, |row| goes_right[usize::from(codes[row])]),
        };
        self.nodes.resize(self.nodes.len().max(first_child + 2), 0..0);
        self.nodes[first_child] = start..start + lefts;
        self.nodes[first_child + 1] = start + lefts..end;
    }
}

/// A stable partition without branches. Returns how many rows go left.
fn divide(rows: &mut [u32], spare: &mut [u32], goes_right: impl Fn(usize) -> bool) -> usize {
    let mut rights = 0;
    for index in 0..rows.len() {
        let row = rows[index];
        rows[index - rights] = row;
        spare[rights] = row;
        rights += usize::from(goes_right(row as usize));
    }
    let lefts = rows.len() - rights;
    rows[lefts..].copy_from_slice(&spare[..rights]);
    lefts
}
