//! From the choice that a search made to a split, and the side to which it sends each row.

use super::levels::Group;
use super::{Choice, Division, NodeSearch, SplitConstraints};
use crate::data::{Column, MAX_RANKS, SortedList};
use crate::tree::{Missing, Split, Test};

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u8)]
pub enum Side {
    Left,
    Right,
    /// Not placed yet; if it stays so, the row goes no further.
    Neither,
}

impl<'a> NodeSearch<'a> {
    /// Turns a choice into a split, and records each row's side.
    ///
    /// Missing values have a side only if the node has some and the constraints place them.
    pub fn apply(&mut self, choice: Choice, constraints: SplitConstraints) -> Split {
        let mut sides = std::mem::take(&mut self.scratch.sides);
        sides.clear();
        let (test, missing_side) = match choice.candidate.division {
            Division::RankCut { low, high } => {
                let side = |&rank: &u16| if rank > low { Side::Right } else { Side::Left };
                sides.extend(self.scratch.kept_ranks.iter().map(side));
                let value = |rank: u16| self.ranked_values(choice.column)[usize::from(rank)];
                (Test::between(value(low), value(high)), Side::Neither)
            }
            Division::Ranks { groups, left } => {
                self.apply_ranks(choice.column, groups.split_at(left), &mut sides)
            }
            division => {
                let mut buffer = std::mem::take(&mut self.scratch.latest);
                let list = self.chosen_list(choice.column, &mut buffer);
                let applied = apply_list(list, division, constraints, &mut sides);
                self.scratch.latest = buffer;
                applied
            }
        };
        self.scratch.sides = sides;
        let rule = [Missing::Left, Missing::Right, Missing::Stop][missing_side as usize];
        Split::new(choice.column, test, rule, choice.candidate.gain)
    }

    fn ranked_values(&self, column: usize) -> &'a [f64] {
        let ranks = self.ranks[self.dense_place(column)].as_ref();
        &ranks.expect("the column was searched by rank").values
    }

    fn apply_ranks(
        &mut self,
        column: usize,
        (left, right): (&[Group], &[Group]),
        sides: &mut Vec<Side>,
    ) -> (Test, Side) {
        let values = self.ranked_values(column);
        let side_of_rank = &mut self.scratch.side_of_rank;
        side_of_rank.resize(MAX_RANKS, Side::Neither);
        let side_of_rank = &mut side_of_rank[..MAX_RANKS];
        let mut missing_side = Side::Neither;
        for (groups, side) in [(left, Side::Left), (right, Side::Right)] {
            for rank in groups.iter().map(Group::start) {
                side_of_rank[rank] = side;
                missing_side = if values[rank].is_nan() { side } else { missing_side };
            }
        }
        sides.extend(
            self.scratch.kept_ranks.iter().map(|&rank| side_of_rank[usize::from(rank) % MAX_RANKS]),
        );

        let value = |group: &Group| Some(values[group.start()]).filter(|value| !value.is_nan());
        let codes = |groups: &[Group]| groups.iter().filter_map(value).map(|x| x as u32).collect();
        let test =
            match (self.table.columns[column], value(&left[left.len() - 1]), value(&right[0])) {
                (Column::Factor { .. }, ..) => Test::levels(codes(left), codes(right)),
                (_, Some(low), Some(high)) => Test::between(low, high),
                _ => Test::Present,
            };
        (test, missing_side)
    }

    /// Exchanges the children of the applied split.
    pub fn flip(&mut self, split: &mut Split) {
        split.test.flip();
        let flipped = [Side::Right, Side::Left, Side::Neither];
        self.scratch.sides.iter_mut().for_each(|side| *side = flipped[*side as usize]);
    }
}

fn apply_list(
    list: SortedList,
    division: Division,
    constraints: SplitConstraints,
    sides: &mut Vec<Side>,
) -> (Test, Side) {
    let common_goes_left =
        matches!(division, Division::Cut { at, .. } if list.entries_among(at) < at);
    sides.resize(list.rows.len(), if common_goes_left { Side::Left } else { Side::Right });
    let mut send = |entries: &[u32], side: Side| {
        entries.iter().for_each(|&entry| sides[list.packing.position(entry)] = side);
    };
    let (present, missing) = list.split_missing();
    let (test, missing_go_left) = match division {
        Division::Cut { at, missing_go_left } => {
            let (left, right) = present.split_at(list.entries_among(at));
            if common_goes_left {
                send(right, Side::Right)
            } else {
                send(left, Side::Left)
            }
            let test = if at < present.len() + list.common.rows {
                Test::between(list.nth_value(at - 1), list.nth_value(at))
            } else {
                Test::Present
            };
            (test, missing_go_left)
        }
        Division::Groups { groups, left } => {
            let (left, right) = groups.split_at(left);
            left.iter().for_each(|group| send(&list.entries[group.range()], Side::Left));
            let levels = |groups: &[Group]| {
                let firsts = groups.iter().filter_map(|group| present.get(group.start()));
                firsts.map(|&entry| list.value(entry) as u32).collect()
            };
            let missing_go_left = left.iter().any(|group| group.start() == present.len());
            (Test::levels(levels(left), levels(right)), missing_go_left)
        }
        Division::RankCut { .. } | Division::Ranks { .. } => unreachable!("ranks have no list"),
    };
    let missing_side = match (constraints.places_missing && !missing.is_empty(), missing_go_left) {
        (false, _) => Side::Neither,
        (true, true) => Side::Left,
        (true, false) => Side::Right,
    };
    send(missing, missing_side);
    (test, missing_side)
}
