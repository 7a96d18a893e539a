//! A node's rows and sorted lists, and their stable division between its children.

use ndarray::{ArrayViewMut1, ArrayViewMut2, Axis};
use rayon::prelude::*;

use crate::buffer_pool::BufferPool;
use crate::data::{ByPosition, Lookup, encode_move, partition};
use crate::split::Side;

/// Children own disjoint parts of their parent's memory, so subtrees share nothing.
pub struct NodeRows<'a> {
    pub rows: &'a mut [u32],
    /// Column by entry.
    pub lists: ArrayViewMut2<'a, u32>,
}

/// The move of a row that goes to neither child.
const STAYS: u32 = u32::MAX;

#[derive(Default)]
pub struct Divider {
    moves: ByPosition<u32>,
    spare: Vec<u32>,
}

impl Divider {
    /// Children with fewer than `min_split_rows` rows may come back without usable lists.
    /// `constant_tag` gives the tag of a column's list if it holds a single value.
    pub fn divide<'a>(
        &mut self,
        sample: NodeRows<'a>,
        sides: &[Side],
        constant_tag: impl Fn(usize, &[u32]) -> Option<u32> + Sync,
        min_split_rows: usize,
        in_parallel: bool,
    ) -> [NodeRows<'a>; 2] {
        let NodeRows { rows, mut lists } = sample;
        let [left, right] = self.divide_rows(rows, sides);
        if left.max(right) >= min_split_rows && !lists.is_empty() {
            self.plan_moves(sides);
            let moves = self.moves.lookup();
            let divide = |spare: &mut Vec<u32>, (column, list): (usize, ArrayViewMut1<u32>)| {
                let list = list.into_slice().expect("a list is contiguous");
                if let Some(tag) = constant_tag(column, list) {
                    let (left_list, right_list) = list.split_at_mut(left);
                    for list in [left_list, right_list] {
                        list.iter_mut()
                            .enumerate()
                            .for_each(|(at, entry)| *entry = tag | at as u32);
                    }
                    return;
                }
                if left + right < list.len() {
                    remove_staying(list, moves);
                }
                partition(&mut list[..left + right], moves, spare);
            };
            if in_parallel {
                let lists: Vec<_> = lists.outer_iter_mut().enumerate().collect();
                let share = lists.len().div_ceil(4 * rayon::current_num_threads());
                let spares = BufferPool::new(Vec::new);
                spares.with(|spare| *spare = std::mem::take(&mut self.spare));
                let lists = lists.into_par_iter().with_min_len(share);
                lists.for_each(|list| spares.with(|spare| divide(spare, list)));
            } else {
                lists.outer_iter_mut().enumerate().for_each(|list| divide(&mut self.spare, list));
            }
        }
        let (left_rows, right_rows) = rows[..left + right].split_at_mut(left);
        let (left_lists, rest) = lists.split_at(Axis(1), left);
        let right_lists = rest.split_at(Axis(1), right).0;
        [
            NodeRows { rows: left_rows, lists: left_lists },
            NodeRows { rows: right_rows, lists: right_lists },
        ]
    }

    /// Returns the sizes of the children.
    fn divide_rows(&mut self, rows: &mut [u32], sides: &[Side]) -> [usize; 2] {
        if self.spare.len() < rows.len() {
            self.spare = vec![0; rows.len()];
        }
        let (spare, sides) = (&mut self.spare[..rows.len()], &sides[..rows.len()]);
        let (mut left, mut right) = (0, 0);
        for (position, &side) in sides.iter().enumerate() {
            (rows[left], spare[right]) = (rows[position], rows[position]);
            left += usize::from(side == Side::Left);
            right += side as usize & 1;
        }
        rows[left..left + right].copy_from_slice(&spare[..right]);
        [left, right]
    }

    fn plan_moves(&mut self, sides: &[Side]) {
        let (mut left, mut right) = (0, 0);
        for (position, (change, &side)) in
            self.moves.reset(sides.len()).iter_mut().zip(sides).enumerate()
        {
            if side == Side::Neither {
                *change = STAYS;
                continue;
            }
            let goes_right = side as usize;
            let new_position = std::hint::select_unpredictable(goes_right == 1, right, left);
            *change = encode_move(position, new_position, goes_right == 1);
            (left, right) = (left + 1 - goes_right, right + goes_right);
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
    use crate::random::stream;

    #[test]
    fn division_agrees_with_filtering() {
        const TAG: u32 = 1 << 20;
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
                Array2::from_shape_fn((1, order.len()), |(_, i)| order[i] * TAG + order[i]);

            let sample = NodeRows { rows: &mut rows, lists: lists.view_mut() };
            let children = Divider::default().divide(sample, &sides, |_, _| None, 0, case % 3 == 0);
            for (child, side) in children.iter().zip([Side::Left, Side::Right]) {
                let found = child
                    .lists
                    .iter()
                    .map(|entry| (entry / TAG, child.rows[(entry % TAG) as usize]));
                let expected = order.iter().filter(|&&row| sides[row as usize] == side);
                assert!(found.eq(expected.map(|&row| (row, row))));
                assert!(child.rows.is_sorted());
            }
        }
    }
}
