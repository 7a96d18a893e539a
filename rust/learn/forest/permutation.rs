//! How much worse a member does on its out-of-bag rows when one column is shuffled among them.
//!
//! It is measured as the member grows, so that a forest need not keep its training data.

use std::collections::BTreeMap;

use rand::seq::SliceRandom;

use super::Target;
use crate::data::Training;
use crate::model::forest::{Member, VoteLayout};
use crate::predict::key::key;
use crate::random::Stream;

/// The rows tried by a whole forest. The mean over these is already good to about 0.001.
const ROWS_PER_FOREST: usize = 100_000;
const MIN_ROWS_PER_TREE: usize = 64;

/// A column asked on a row's way.
struct Detour {
    column: usize,
    own_key: u64,
    /// From another row.
    lent_key: u64,
    /// The first place at which the lent key leaves the way.
    turn: Option<u32>,
}

/// The rise in error for each column on the rows' ways, in a forest of `trees`.
pub fn permutation_importance(
    member: &Member,
    target: &Target,
    mut rows: Vec<u32>,
    weight: impl Fn(usize) -> f64,
    trees: usize,
    rng: &mut Stream,
) -> Vec<(u32, f64)> {
    let (Training { table, response, .. }, compact) = (target.training, &member.compact);
    let (rows, _) = rows.partial_shuffle(rng, MIN_ROWS_PER_TREE.max(ROWS_PER_FOREST / trees));
    if rows.len() < 2 {
        return Vec::new();
    }
    let key_of = |row: usize, column: usize| {
        key(table.columns[column].value(row), table.columns[column].kind())
    };
    let answer = |payload: u64| member.answer(payload, VoteLayout(response.kind()));
    let mut answers = Vec::with_capacity(rows.len());
    // By column, the index and the new answer of each row that takes another way.
    let mut changes: BTreeMap<u32, Vec<(usize, f64)>> = BTreeMap::new();
    let mut detours: Vec<Detour> = Vec::new();
    // By column, where its detour is if the row has one.
    let mut places = vec![0; table.columns.len()];
    let find = |detours: &[Detour], places: &[usize], column: usize| {
        Some(places[column]).filter(|&at| detours.get(at).is_some_and(|own| own.column == column))
    };
    for (index, row) in rows.iter().map(|&row| row as usize).enumerate() {
        // The rows are in random order, so taking each one's value from the next is a shuffle.
        let (lender, mut place) = (rows[(index + 1) % rows.len()] as usize, 0);
        detours.clear();
        while let Some(column) = compact.column_at(place) {
            let at = find(&detours, &places, column).unwrap_or_else(|| {
                let (own_key, lent_key) = (key_of(row, column), key_of(lender, column));
                places[column] = detours.len();
                detours.push(Detour { column, own_key, lent_key, turn: None });
                detours.len() - 1
            });
            let Detour { own_key, lent_key, turn, .. } = &mut detours[at];
            let (next, other) =
                (compact.advance(place, *own_key), compact.advance(place, *lent_key));
            *turn = turn.or((other != next).then_some(other));
            place = next;
        }
        answers.push(answer(compact.walk_from(place, |column| key_of(row, column))));
        for &Detour { column, lent_key, turn, .. } in &detours {
            let Some(turn) = turn else { continue };
            let shuffled = |asked| if asked == column { lent_key } else { key_of(row, asked) };
            let change = (index, answer(compact.walk_from(turn, shuffled)));
            changes.entry(column as u32).or_default().push(change);
        }
    }

    if let Some(survival) = &target.survival {
        let error = survival.error_on(rows, weight);
        let own_error = error(&answers);
        let rise = |(column, changes): (u32, Vec<(usize, f64)>)| {
            let mut risks = answers.clone();
            changes.into_iter().for_each(|(index, risk)| risks[index] = risk);
            (column, error(&risks) - own_error)
        };
        return changes.into_iter().map(rise).filter(|entry| !entry.1.is_nan()).collect();
    }
    let total_weight: f64 = rows.iter().map(|&row| weight(row as usize)).sum();
    let rise = |(index, answer): (usize, f64)| {
        let row = rows[index] as usize;
        (target.loss(row, answer) - target.loss(row, answers[index])) * weight(row) / total_weight
    };
    changes.into_iter().map(|(column, own)| (column, own.into_iter().map(rise).sum())).collect()
}
