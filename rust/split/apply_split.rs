//! From the choice that a search made to a split, and the side to which it sends each row.

use super::few_rows::MAX_ROWS;
use super::levels::Group;
use super::{Choice, Division, NodeSearch, Scratch, SplitConstraints};
use crate::data::{Kind, NodeRanks, Packing, SortedList};
use crate::tree::{Missing, Split, Test};

#[derive(Clone, Copy, Debug, PartialEq, bytemuck::NoUninit)]
#[repr(u8)]
pub enum Side {
    Left,
    Right,
    /// Not placed yet; if it stays so, the row goes no further.
    Neither,
}

/// The sides of a few rows, for each set of them that goes left.
static SIDES_OF_SET: [[Side; MAX_ROWS]; 1 << MAX_ROWS] = {
    let (mut table, mut cell) = ([[Side::Right; MAX_ROWS]; _], 0);
    while cell < MAX_ROWS << MAX_ROWS {
        if (cell / MAX_ROWS) >> (cell % MAX_ROWS) & 1 == 1 {
            table[cell / MAX_ROWS][cell % MAX_ROWS] = Side::Left;
        }
        cell += 1;
    }
    table
};

impl NodeSearch<'_> {
    /// Turns a choice into a split, and records each row's side.
    ///
    /// Missing values have a side only if the node has some and the constraints place them.
    #[inline]
    pub fn apply(&mut self, choice: Choice, constraints: SplitConstraints) -> Split {
        let (columns, Scratch { sides, kept, levels, .. }) = (self.columns, &mut *self.scratch);
        let ranks = columns.ranks(choice.column);
        if !columns.histogram(choice.column).is_empty()
            && let Some(unread) = ranks.and_then(|ranks| ranks.as_places(columns.rows.len()))
        {
            kept.ranks.turn_to(unread, columns.rows.len()).read(columns.ranked_at);
        }
        sides.clear();
        let (test, missing_side) = match (choice.candidate.division, ranks) {
            (Division::Rows { left, low, high }, Some(ranks)) => {
                sides.extend_from_slice(&SIDES_OF_SET[usize::from(left)]);
                sides.truncate(columns.rows.len());
                let value = |at: u8| columns.value(choice.column, ranks, at.into());
                let codes = |own: Side| {
                    let rows = columns.ranked_at.iter().zip(&*sides).filter(|row| *row.1 == own);
                    rows.map(|row| ranks.get(*row.0)).collect()
                };
                let test = match columns.table.columns[choice.column].kind() {
                    Kind::Numeric => Test::between(value(low), value(high)),
                    Kind::Factor { .. } => Test::levels(codes(Side::Left), codes(Side::Right)),
                };
                (test, Side::Neither)
            }
            (Division::PlaceCut { low, high, missing_go_left }, Some(ranks)) => {
                let value = |at| columns.value(choice.column, ranks, at);
                apply_cut(&kept.ranks, [low, high], missing_go_left, value, sides)
            }
            (Division::Places { left }, Some(ranks)) => {
                levels.clear();
                levels.resize(kept.ranks.count(), (Side::Neither, 0));
                for (nth, &place) in kept.order.iter().enumerate() {
                    levels[place as usize].0 = if nth < left { Side::Left } else { Side::Right };
                }
                apply_levels(&kept.ranks, levels, |at| ranks.get(columns.ranked_at[at]), sides)
            }
            (division, Some(_)) => {
                let packing = Packing::for_rows(columns.rows.len());
                let list = columns.as_list(choice.column, &kept.list, packing, false);
                apply_list(list, division, constraints, sides)
            }
            (division, None) => {
                let list = columns.list(choice.column, &mut kept.list);
                apply_list(list, division, constraints, sides)
            }
        };
        let rule = [Missing::Left, Missing::Right, Missing::Stop][missing_side as usize];
        Split::new(choice.column, test, rule, choice.candidate.gain)
    }

    /// Exchanges the children of the applied split.
    pub fn flip(&mut self, split: &mut Split) {
        split.test.flip();
        let flipped = [Side::Right, Side::Left, Side::Neither];
        self.scratch.sides.iter_mut().for_each(|side| *side = flipped[*side as usize]);
    }
}

/// `value` gives the number at a position.
#[inline(never)]
fn apply_cut(
    node: &NodeRanks,
    [low, high]: [u32; 2],
    missing_go_left: bool,
    value: impl Fn(usize) -> f64,
    sides: &mut Vec<Side>,
) -> (Test, Side) {
    let (places, last) = (node.places(), node.count() as u32 - 1);
    let rights = last - low - u32::from(missing_go_left);
    let side =
        |place: &u32| if place.wrapping_sub(low + 1) < rights { Side::Right } else { Side::Left };
    sides.extend(places.iter().map(side));
    let value = |own| value(places.iter().position(|&place| place == own).expect("it has rows"));
    let is_missing = node.has_missing && high == last;
    let test = if is_missing { Test::Present } else { Test::between(value(low), value(high)) };
    (test, if node.has_missing { side(&last) } else { Side::Neither })
}

/// `levels` have their sides, and get their codes from `code`, which takes a position.
#[inline(never)]
fn apply_levels(
    node: &NodeRanks,
    levels: &mut [(Side, u32)],
    code: impl Fn(usize) -> u32,
    sides: &mut Vec<Side>,
) -> (Test, Side) {
    sides.extend(node.places().iter().map(|&place| levels[place as usize].0));
    match node.first_rank {
        Some(first) => levels.iter_mut().zip(first..).for_each(|(level, code)| level.1 = code),
        None => {
            (0..).zip(node.places()).for_each(|(at, &place)| levels[place as usize].1 = code(at))
        }
    }
    let (present, missing) = levels.split_at(levels.len() - usize::from(node.has_missing));
    let codes = |side| present.iter().filter(|own| own.0 == side).map(|own| own.1).collect();
    let test = Test::levels(codes(Side::Left), codes(Side::Right));
    (test, missing.first().map_or(Side::Neither, |level| level.0))
}

#[inline(never)]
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
        _ => unreachable!("the division was found without a list"),
    };
    let missing_side = match (constraints.places_missing && !missing.is_empty(), missing_go_left) {
        (false, _) => Side::Neither,
        (true, true) => Side::Left,
        (true, false) => Side::Right,
    };
    send(missing, missing_side);
    (test, missing_side)
}
