//! Which rows are in which node of the growing tree.

use std::ops::Range;

use crate::data::bins::Codes;
use crate::simd::partition_by_sides;

/// A node's rows lie side by side, rising, and a split reorders them in place:
///
/// ```text
/// rows    0 1 2 3 4 5      node 0 is 0..6
/// sides   1 0 0 1 0 1      by each row's bin
/// rows    1 2 4 0 3 5      node 1 is 0..3, and node 2 is 3..6
/// ```
#[derive(Default)]
pub struct Partition {
    rows: Vec<u32>,
    nodes: Vec<Range<usize>>,
    spare: Vec<u32>,
    /// For each row of the node that is being split, 1 if it goes right.
    sides: Vec<u8>,
    /// By row, whether it parts from a sparse column's common bin. All false between splits.
    parts: Vec<bool>,
}

impl Partition {
    /// Starts a tree. Each of `count` rows goes to the root of the partition that `sides` names,
    /// or else to the first.
    pub fn init_roots(count: usize, sides: Option<&[u8]>, [first, second]: [&mut Partition; 2]) {
        first.rows.clear();
        first.rows.extend(0..count as u32);
        first.spare.resize(count, 0);
        let kept = sides
            .map_or(count, |sides| partition_by_sides(&mut first.rows, &mut first.spare, sides)[0]);
        first.rows[kept..].clone_into(&mut second.rows);
        first.rows.truncate(kept);
        for partition in [first, second] {
            partition.spare.resize(count, 0);
            partition.sides.resize(count, 0);
            partition.nodes.clear();
            partition.nodes.push(0..partition.rows.len());
        }
    }

    pub fn rows(&self, node: usize) -> &[u32] {
        &self.rows[self.nodes[node].clone()]
    }

    /// `goes_right` has an entry for each of the column's bins.
    pub fn split(&mut self, node: usize, first_child: usize, column: &Codes, goes_right: &[bool]) {
        let Range { start, end } = self.nodes[node].clone();
        let (rows, sides) = (&mut self.rows[start..end], &mut self.sides[..end - start]);
        match column {
            _ if rows.is_empty() => {}
            Codes::Bytes(codes) => {
                let mut table = [false; 256];
                table[..goes_right.len()].copy_from_slice(goes_right);
                let codes = &codes[..self.spare.len()];
                // SAFETY: `init_roots` made the rows, all below the length that it gave `spare`.
                let bin = |row: usize| unsafe { *codes.get_unchecked(row) };
                find_sides(rows, sides, |row| table[usize::from(bin(row))]);
            }
            Codes::Wide(codes) => find_sides(rows, sides, |row| goes_right[codes[row] as usize]),
            Codes::Sparse { common, rows: listed, bins } => {
                let usual = goes_right[usize::from(*common)];
                self.parts.resize(self.spare.len(), false);
                let parts = &mut self.parts[..];
                for (&row, &bin) in listed.iter().zip(bins) {
                    parts[row as usize] = goes_right[usize::from(bin)] != usual;
                }
                find_sides(rows, sides, |row| parts[row] != usual);
                listed.iter().for_each(|&row| parts[row as usize] = false);
            }
        }
        let [lefts, _] = partition_by_sides(rows, &mut self.spare[..end - start], sides);
        self.nodes.resize(self.nodes.len().max(first_child + 2), 0..0);
        self.nodes[first_child] = start..start + lefts;
        self.nodes[first_child + 1] = start + lefts..end;
    }
}

#[inline(always)]
fn find_sides(rows: &[u32], sides: &mut [u8], goes_right: impl Fn(usize) -> bool) {
    let ((eights, rest), (of_eights, of_rest)) =
        (rows.as_chunks::<8>(), sides.as_chunks_mut::<8>());
    for (sides, rows) in of_eights.iter_mut().zip(eights) {
        (0..8).for_each(|lane| sides[lane] = goes_right(rows[lane] as usize).into());
    }
    of_rest.iter_mut().zip(rest).for_each(|(side, &row)| *side = goes_right(row as usize).into());
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::learn::boost::samples::Sample;
    use crate::support::random::stream;

    #[test]
    fn every_node_keeps_its_rows_in_order() {
        let (sample, mut random) = (Sample::new(0, 2500, 10), stream(0, 0));
        let sides: Vec<u8> = (0..2500).map(|row| u8::from(row % 5 == 0)).collect();
        let (mut partition, mut others) = <(Partition, Partition)>::default();
        Partition::init_roots(2500, Some(&sides), [&mut partition, &mut others]);
        assert!(others.rows(0).iter().copied().eq((0..2500).step_by(5)));
        let mut expected = vec![(0..2500).filter(|row| row % 5 != 0).collect::<Vec<u32>>()];
        // Breadth first, so that every form of column meets large, small and empty nodes.
        for (node, (column, codes)) in
            sample.codes().iter().enumerate().cycle().take(40).enumerate()
        {
            assert_eq!(partition.rows(node), expected[node]);
            let goes_right: Vec<bool> =
                (0..sample.bins[column].count()).map(|_| random.random()).collect();
            partition.split(node, expected.len(), codes, &goes_right);
            let (right, left) =
                expected[node].iter().partition(|&&row| goes_right[sample.bin(column, row)]);
            expected.extend([left, right]);
        }
        assert!((40..expected.len()).all(|leaf| partition.rows(leaf) == expected[leaf]));
    }
}
