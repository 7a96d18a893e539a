//! A node's rows and sorted lists, and their stable division between its children.

use ndarray::{ArrayViewMut1, ArrayViewMut2, Axis};
use rayon::prelude::*;

use crate::data::{ByPosition, Lookup, Packing, encode_move, gather, partition};
use crate::simd::partition_by_sides;
use crate::split::{Sharing, Side};
use crate::support::buffer_pool::BufferPool;

/// Children own disjoint parts of their parent's memory, so subtrees share nothing.
pub struct NodeRows<'a> {
    pub rows: &'a mut [u32],
    /// Where they are among a subtree's own ranks; empty if it has none.
    pub kept_at: &'a mut [u32],
    /// Column by entry.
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
        let kept_at = if self.kept_at.is_empty() { &mut [] } else { split(&mut self.kept_at) };
        NodeRows { rows: split(&mut self.rows), kept_at, lists }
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
    /// Puts the left child's rows first, and returns the sizes of the children. `kept_rows` are those
    /// that have a subtree's own ranks.
    #[inline(always)]
    pub fn divide_rows(
        &mut self,
        NodeRows { rows, kept_at, .. }: &mut NodeRows,
        sides: &[Side],
        kept_rows: &[u32],
    ) -> [usize; 2] {
        if self.spare.len() < rows.len() {
            self.spare = vec![0; rows.len()];
        }
        let spare = &mut self.spare[..rows.len()];
        let divided = if kept_at.is_empty() { &mut *rows } else { &mut *kept_at };
        let sizes = partition_by_sides(divided, spare, bytemuck::cast_slice(sides));
        gather(kept_rows, kept_at, rows);
        sizes
    }

    /// The same for the lists, given those sizes.
    pub fn divide_lists(
        &mut self,
        lists: &mut ArrayViewMut2<u32>,
        (exact_tags, packing): (&[bool], Packing),
        sides: &[Side],
        [left, right]: [usize; 2],
        sharing: Sharing,
    ) {
        self.plan_moves(sides);
        let moves = self.moves.lookup();
        // The result is the same in any pieces, so there need be no more than keep the threads busy.
        let pieces = match sharing {
            Sharing::Threads { pieces } => {
                pieces.min(rayon::current_num_threads() / lists.nrows().max(1) + 1)
            }
            Sharing::Alone => 1,
        };
        let divide = |spare: &mut Vec<u32>, (column, list): (usize, ArrayViewMut1<u32>)| {
            let list = list.into_slice().expect("a list is contiguous");
            if let Some(tag) = packing.common_tag(list).filter(|_| exact_tags[column]) {
                let (left_list, right_list) = list.split_at_mut(left);
                for list in [left_list, right_list] {
                    list.iter_mut().enumerate().for_each(|(at, entry)| *entry = tag | at as u32);
                }
                return;
            }
            if left + right < list.len() {
                remove_staying(list, moves);
            }
            partition(&mut list[..left + right], moves, spare, pieces);
        };
        if let Sharing::Threads { .. } = sharing {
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

            let lists = Some(lists.view_mut());
            let mut sample = NodeRows { rows: &mut rows, kept_at: &mut [], lists };
            let (mut divider, tags) =
                (Divider::default(), (&[false][..], Packing::for_rows(1 << 20)));
            let sharing = [Sharing::Alone, Sharing::Threads { pieces: 1 + case % 5 }][case / 2 % 2];
            let sizes = divider.divide_rows(&mut sample, &sides, &[]);
            divider.divide_lists(sample.lists.as_mut().unwrap(), tags, &sides, sizes, sharing);
            let right = sample.split_off(sizes);
            for (child, side) in [sample, right].into_iter().zip([Side::Left, Side::Right]) {
                let lists = child.lists.unwrap();
                let found =
                    lists.iter().map(|entry| (entry / TAG, child.rows[(entry % TAG) as usize]));
                let expected = order.iter().filter(|&&row| sides[row as usize] == side);
                assert!(found.eq(expected.map(|&row| (row, row))));
                assert!(child.rows.is_sorted());
            }
        }
    }
}
