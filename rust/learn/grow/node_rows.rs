//! A node's rows and sorted lists, and their stable division between its children.

use ndarray::{ArrayViewMut1, ArrayViewMut2, Axis};
use rayon::prelude::*;

use crate::data::{ByPosition, Lookup, encode_move, gather, partition};
use crate::simd::partition_by_sides;
use crate::split::Side;
use crate::support::buffer_pool::BufferPool;

/// Children own disjoint parts of their parent's memory, so subtrees share nothing.
pub struct NodeRows<'a> {
    pub rows: &'a mut [u32],
    /// Where they are in a subtree's own copy of the ranks; empty if it has none.
    pub local_indices: &'a mut [u32],
    /// One matrix row for each sorted list.
    pub lists: Option<ArrayViewMut2<'a, u32>>,
}

impl<'a> NodeRows<'a> {
    /// Keeps the first `left` rows, and gives the `right` that follow.
    #[inline(always)]
    pub fn split_off(&mut self, [left, right]: [usize; 2]) -> Self {
        let split = |own: &mut &'a mut [u32]| {
            let (first, rest) = std::mem::take(own).split_at_mut(left);
            *own = first;
            &mut rest[..right]
        };
        let lists = self.lists.take().map(|lists| {
            let (first, rest) = lists.split_at(Axis(1), left);
            self.lists = Some(first);
            rest.split_at(Axis(1), right).0
        });
        let local_indices =
            if self.local_indices.is_empty() { &mut [] } else { split(&mut self.local_indices) };
        NodeRows { rows: split(&mut self.rows), local_indices, lists }
    }
}

/// The move of a row that goes to neither child.
const STAYS: u32 = u32::MAX;

#[derive(Default)]
pub struct Divider {
    moves: ByPosition<u32>,
    spare: Vec<u32>,
}

impl Divider {
    /// Puts the left child's rows first, and returns the sizes of the children. `table_rows` are the
    /// table's rows by local index.
    #[inline(always)]
    pub fn divide_rows(
        &mut self,
        NodeRows { rows, local_indices, .. }: &mut NodeRows,
        sides: &[Side],
        table_rows: &[u32],
    ) -> [usize; 2] {
        if self.spare.len() < rows.len() {
            self.spare = vec![0; rows.len()];
        }
        let spare = &mut self.spare[..rows.len()];
        let divided = if local_indices.is_empty() { &mut *rows } else { &mut *local_indices };
        let sizes = partition_by_sides(divided, spare, bytemuck::cast_slice(sides));
        gather(table_rows, local_indices, rows);
        sizes
    }

    /// Puts the left child's entries first in each list, given the sizes of the children.
    pub fn divide_lists(
        &mut self,
        lists: &mut ArrayViewMut2<u32>,
        sides: &[Side],
        [left, right]: [usize; 2],
        is_shared: bool,
    ) {
        self.plan_moves(sides);
        let moves = self.moves.lookup();
        let divide = |spare: &mut Vec<u32>, list: ArrayViewMut1<u32>| {
            let list = list.into_slice().expect("a list is contiguous");
            if left + right < list.len() {
                remove_staying(list, moves);
            }
            partition(&mut list[..left + right], moves, spare);
        };
        if is_shared {
            let lists: Vec<_> = lists.outer_iter_mut().collect();
            let share = lists.len().div_ceil(4 * rayon::current_num_threads());
            let spares = BufferPool::new(Vec::new);
            spares.with(|spare| *spare = std::mem::take(&mut self.spare));
            let lists = lists.into_par_iter().with_min_len(share);
            lists.for_each(|list| spares.with(|spare| divide(spare, list)));
            self.spare = spares.with(std::mem::take);
        } else {
            lists.outer_iter_mut().for_each(|list| divide(&mut self.spare, list));
        }
    }

    fn plan_moves(&mut self, sides: &[Side]) {
        let (mut left, mut right) = (0, 0);
        let moves = self.moves.reset(sides.len()).iter_mut().zip(sides);
        for (position, (change, &side)) in moves.enumerate() {
            let (goes_right, stays) = (side as usize & 1, side as usize >> 1);
            let new_position = std::hint::select_unpredictable(goes_right == 1, right, left);
            *change = encode_move(position, new_position, goes_right == 1) | (STAYS * stays as u32);
            (left, right) = (left + usize::from(side == Side::Left), right + goes_right);
        }
    }
}

fn remove_staying(list: &mut [u32], moves: Lookup<u32>) {
    let mut kept = 0;
    for index in 0..list.len() {
        list[kept] = list[index];
        kept += usize::from(moves.get(list[index]) != STAYS);
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;
    use rand::RngExt;
    use rand::seq::SliceRandom;

    use super::*;
    use crate::support::random::stream;

    #[test]
    fn division_agrees_with_filtering() {
        const KEY: u32 = 1 << 20;
        let mut rng = stream(2, 0);
        for case in 0..200 {
            let size = rng.random_range(1..150);
            let options = &[Side::Left, Side::Right, Side::Neither][..2 + case % 2];
            let sides: Vec<Side> =
                (0..size).map(|_| options[rng.random_range(0..options.len())]).collect();
            let mut order: Vec<u32> = (0..size).collect();
            order.shuffle(&mut rng);
            let mut rows: Vec<u32> = (0..size).collect();
            let mut lists =
                Array2::from_shape_fn((1, order.len()), |(_, i)| order[i] * KEY + order[i]);

            let lists = Some(lists.view_mut());
            let mut node_rows = NodeRows { rows: &mut rows, local_indices: &mut [], lists };
            let (mut divider, is_shared) = (Divider::default(), case / 2 % 2 == 1);
            let sizes = divider.divide_rows(&mut node_rows, &sides, &[]);
            divider.divide_lists(node_rows.lists.as_mut().unwrap(), &sides, sizes, is_shared);
            let right = node_rows.split_off(sizes);
            for (child, side) in [node_rows, right].into_iter().zip([Side::Left, Side::Right]) {
                let lists = child.lists.unwrap();
                let found =
                    lists.iter().map(|entry| (entry / KEY, child.rows[(entry % KEY) as usize]));
                let expected = order.iter().filter(|&&row| sides[row as usize] == side);
                assert!(found.eq(expected.map(|&row| (row, row))));
                assert!(child.rows.is_sorted());
            }
        }
    }
}
