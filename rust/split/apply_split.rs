//! From the choice that a search made to a split, and the side to which it sends each row.

use super::node_columns::NodeColumn;
use super::{Choice, Division, NodeColumns, NodeSearch, Scratch, add_moments, room};
use crate::data::{Ranks, SortedList};
use crate::tree::{Missing, Split, Test};

/// From this many rows on, a node is likely to have the rank that follows a cut.
const MIN_FULL_ROWS: usize = 32;

#[derive(Clone, Copy, Debug, Default, PartialEq, bytemuck::NoUninit)]
#[repr(u8)]
pub enum Side {
    Left,
    Right,
    /// Not placed yet; if it stays so, the row goes no further.
    #[default]
    Neither,
}

impl NodeSearch<'_> {
    /// Turns a choice into a split, and records each row's side.
    ///
    /// Missing values have a side only if the node has some and the constraints placed them.
    #[inline]
    pub fn apply(&mut self, Choice { column, candidate, .. }: Choice) -> Split {
        let (columns, Scratch { sides, level_sides, buffers, .. }) =
            (self.columns, &mut *self.scratch);
        sides.resize(columns.rows.len(), Side::Right);
        let form = columns.form_of(column, &candidate.division, &mut buffers.sparse_list);
        let missing = match (&form, &candidate.division) {
            (NodeColumn::List(list), &Division::ListCut { at, missing }) => {
                send_by_list(list, at, missing, sides);
                missing
            }
            (NodeColumn::Ranks(ranks), &Division::RankCut { low, missing }) => {
                let (side, none) =
                    (|rank| if rank > low { Side::Right } else { Side::Left }, ranks.missing);
                if ranks.is_complete {
                    ranks.zip(columns.indices, sides, |rank, own| *own = side(rank));
                } else {
                    let side =
                        |rank| std::hint::select_unpredictable(rank == none, missing, side(rank));
                    ranks.zip(columns.indices, sides, |rank, own| *own = side(rank));
                }
                missing
            }
            (NodeColumn::Ranks(ranks), Division::Levels { ranks: levels, left }) => {
                let by_rank = room(level_sides, ranks.missing as usize + 1);
                by_rank[ranks.missing as usize] = Side::Neither;
                for (nth, &rank) in levels.iter().enumerate() {
                    by_rank[rank as usize] = if nth < *left { Side::Left } else { Side::Right };
                }
                ranks.zip(columns.indices, sides, |rank, own| *own = by_rank[rank as usize]);
                by_rank[ranks.missing as usize]
            }
            _ => unreachable!("a division is of the form that was searched"),
        };
        let test = columns.test(column, &form, candidate.division);
        let missing = [Missing::Left, Missing::Right, Missing::Stop][missing as usize];
        Split::new(column, test, missing, candidate.gain)
    }

    /// Whether the applied split leaves a row without a side.
    pub fn has_unplaced(&self) -> bool {
        bytemuck::cast_slice(&self.scratch.sides).contains(&(Side::Neither as u8))
    }

    /// How many rows the applied split sends left, and how many right.
    pub(super) fn side_rows(&self) -> [usize; 2] {
        // Bit 0 marks the right side and bit 1 neither, so a word counts eight rows at once.
        const LOW_BITS: u64 = u64::from_le_bytes([1; 8]);
        let count = |word: u64| ((word & LOW_BITS).wrapping_mul(LOW_BITS) >> 56) as usize;
        let (eights, rest) = bytemuck::cast_slice::<_, u8>(&self.scratch.sides).as_chunks::<8>();
        let words = eights.iter().map(|&eight| u64::from_le_bytes(eight));
        let last = rest.iter().fold(0, |word, &side| word << 8 | u64::from(side));
        let add =
            |[right, neither]: [usize; 2], word| [right + count(word), neither + count(word >> 1)];
        let [right, neither] = words.fold(add([0; 2], last), add);
        [self.scratch.sides.len() - right - neither, right]
    }

    /// The sums of an amount over the table's rows on the two sides of the applied split.
    #[inline(always)]
    pub fn side_sums(&self, amount: impl Fn(usize) -> f64) -> [f64; 2] {
        const SHARES: [[f64; 2]; 3] = [[1.0, 0.0], [0.0, 1.0], [0.0, 0.0]];
        let rows = self.columns.rows.iter().zip(&self.scratch.sides);
        rows.fold([0.0; 2], |sums, (&row, &side)| {
            let ([left, right], amount) = (SHARES[side as usize], amount(row as usize));
            add_moments(sums, [left * amount, right * amount])
        })
    }

    /// The weights of the two sides of the applied split.
    pub fn side_weights(&self, weights: Option<&[f64]>) -> [f64; 2] {
        match weights {
            Some(weights) => self.side_sums(|row| weights[row]),
            None => self.side_rows().map(|rows| rows as f64),
        }
    }

    /// Exchanges the children of the applied split.
    pub fn flip(&mut self, split: &mut Split) {
        split.test.flip();
        for side in &mut self.scratch.sides {
            *side = match side {
                Side::Left => Side::Right,
                Side::Right => Side::Left,
                Side::Neither => Side::Neither,
            };
        }
    }
}

impl NodeColumns<'_> {
    /// The form of a column in which a division was found.
    #[inline(always)]
    pub(super) fn form_of<'b>(
        &'b self,
        column: usize,
        division: &Division,
        buffer: &'b mut Vec<u32>,
    ) -> NodeColumn<'b> {
        match (division, &self.coding.columns[column].ranks) {
            (Division::ListCut { .. }, _) | (_, None) => self.read(column, 1, buffer),
            (_, Some(ranks)) => NodeColumn::Ranks(ranks),
        }
    }

    /// The test that makes a division.
    #[inline(always)]
    pub(super) fn test(&self, column: usize, form: &NodeColumn, division: Division) -> Test {
        match (form, division) {
            (NodeColumn::List(list), Division::ListCut { at, .. }) => {
                if at == list.split_missing().0.len() + list.common.rows {
                    return Test::Present;
                }
                Test::between(list.nth_value(at - 1), list.nth_value(at))
            }
            (NodeColumn::Ranks(ranks), Division::RankCut { low, .. }) => {
                self.test_above(column, ranks, low)
            }
            (NodeColumn::Ranks(ranks), Division::Levels { ranks: levels, left }) => {
                let codes = |own: &[u32]| {
                    let mut codes = own.to_vec();
                    codes.retain(|&rank| rank != ranks.missing);
                    codes
                };
                Test::levels(codes(&levels[..left]), codes(&levels[left..]))
            }
            _ => unreachable!("a division is of the form that was searched"),
        }
    }

    /// The cut between the rank `low` and the next that the node has.
    #[inline(always)]
    fn test_above(&self, column: usize, ranks: &Ranks, low: u32) -> Test {
        if let Some(&[value, next, ..]) = ranks.values().map(|values| &values[low as usize..])
            && (low + 2 == ranks.missing && ranks.is_complete
                || self.indices.len() >= MIN_FULL_ROWS
                    && self.indices.iter().any(|&index| ranks.get(index) == low + 1))
        {
            return Test::between(value, next);
        }
        // Each rank's distance above the cut, over its position. That of `low` wraps to the highest.
        let (mut lowest, mut highest) = (u64::MAX, 0);
        ranks.zip(self.indices, 0u64.., |rank, position| {
            let own = u64::from(rank.wrapping_sub(low + 1)) << 32 | position;
            (lowest, highest) = (lowest.min(own), highest.max(own));
        });
        let high = low + 1 + (lowest >> 32) as u32;
        let in_table =
            |own: u64| self.table.columns[column].value(self.rows[own as u32 as usize] as usize);
        match ranks.values() {
            _ if high == ranks.missing => Test::Present,
            Some(values) => Test::between(values[low as usize], values[high as usize]),
            None => Test::between(in_table(highest), in_table(lowest)),
        }
    }
}

#[inline(never)]
fn send_by_list(list: &SortedList, at: usize, missing_side: Side, sides: &mut [Side]) {
    let (present, missing) = list.split_missing();
    let (left, right) = present.split_at(list.entries_among(at));
    let common_goes_left = left.len() < at;
    sides.fill(if common_goes_left { Side::Left } else { Side::Right });
    let moved = if common_goes_left { (right, Side::Right) } else { (left, Side::Left) };
    for (entries, side) in [moved, (missing, missing_side)] {
        entries.iter().for_each(|&entry| sides[list.packing.position(entry)] = side);
    }
}
