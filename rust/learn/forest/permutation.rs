//! How much worse a member does on its out-of-bag rows when one column is shuffled among them.
//!
//! A row is walked again only from where a shuffled value first turns it off its own path.

use rand::seq::SliceRandom;

use super::Target;
use crate::data::Table;
use crate::model::forest::{Member, VoteLayout};
use crate::predict::compact::Compact;
use crate::predict::key::key;
use crate::support::random::Stream;

/// The rows tried by a whole forest. The mean over these is already good to about 0.001.
const ROWS_PER_FOREST: usize = 100_000;
const MIN_ROWS_PER_TREE: usize = 64;
/// A row's walks read so many values that all those of a narrower table are worth copying.
const MAX_COPIED_COLUMNS: usize = 48;

/// Where a row goes if it takes one column's value from another.
#[derive(Clone, Copy, Default)]
struct Detour {
    column: u32,
    /// Among the rows tried.
    index: u32,
    /// Where it goes in the compact tree: first the node that it turns to, and then its leaf.
    node: u32,
}

/// The rise in error for each column on the rows' paths, in a forest of `trees`.
pub fn permutation_importance(
    member: &Member,
    target: &Target,
    mut rows: Vec<u32>,
    weight: impl Fn(usize) -> f64,
    trees: usize,
    rng: &mut Stream,
) -> Vec<(u32, f64)> {
    let (rows, _) = rows.partial_shuffle(rng, MIN_ROWS_PER_TREE.max(ROWS_PER_FOREST / trees));
    if rows.len() < 2 {
        return Vec::new();
    }
    let (leaves, detours) = walk_table(&member.compact, &target.training.table, rows);
    let layout = VoteLayout(target.training.response.kind());
    let answer = |leaf: u32| member.answer(member.compact.payload(leaf), layout);
    let answers: Vec<f64> = leaves.into_iter().map(answer).collect();
    let by_column = detours.chunk_by(|a, b| a.column == b.column);

    if let Some(survival) = &target.survival {
        let error = survival.error_on(rows, weight);
        let own_error = error(&answers);
        let rise = |detours: &[Detour]| {
            let mut risks = answers.clone();
            detours.iter().for_each(|detour| risks[detour.index as usize] = answer(detour.node));
            (detours[0].column, error(&risks) - own_error)
        };
        return by_column.map(rise).filter(|entry| !entry.1.is_nan()).collect();
    }
    let weigh = |(&row, answer)| [weight(row as usize), target.loss(row as usize, answer)];
    let own: Vec<[f64; 2]> = rows.iter().zip(answers).map(weigh).collect();
    let total_weight: f64 = own.iter().map(|own| own[0]).sum();
    let rise = |&Detour { index, node, .. }: &Detour| {
        let [weight, loss] = own[index as usize];
        (target.loss(rows[index as usize] as usize, answer(node)) - loss) * weight
    };
    by_column.map(|own| (own[0].column, own.iter().map(rise).sum::<f64>() / total_weight)).collect()
}

/// The leaf of each row, and of each of the detours, which come column by column.
fn walk_table(compact: &Compact, table: &Table, rows: &[u32]) -> (Vec<u32>, Vec<Detour>) {
    // The rows are in random order, so taking each one's value from the next is a shuffle.
    let (rows, width) = (&[rows, &rows[..1]].concat()[..], table.columns.len());
    if width > MAX_COPIED_COLUMNS {
        return walk(compact, rows.len() - 1, width, |index, column| {
            let column = table.columns.get(column);
            column.map_or(0, |column| key(column.value(rows[index] as usize), column.kind()))
        });
    }
    let mut keys = Vec::with_capacity((width + 1) * rows.len());
    for column in &table.columns {
        keys.extend(rows.iter().map(|&row| key(column.value(row as usize), column.kind())));
    }
    keys.resize((width + 1) * rows.len(), 0);
    walk(compact, rows.len() - 1, width, |index, column| keys[column * rows.len() + index])
}

/// `key` takes a row's index and a column, and gives zero for the one after the last.
fn walk(
    compact: &Compact,
    rows: usize,
    columns: usize,
    key: impl Fn(usize, usize) -> u64,
) -> (Vec<u32>, Vec<Detour>) {
    let (mut leaves, mut turns) = (vec![0; rows], Vec::new());
    compact.walk_together(&mut leaves, |index, step| {
        let column = step.column();
        let [own, lent] = [step.next(key(index, column)), step.next(key(index + 1, column))];
        // Always written, since whether it is kept cannot be predicted.
        turns.push(Detour { column: column as u32, index: index as u32, node: lent });
        turns.truncate(turns.len() - usize::from(own == lent));
        own
    });
    let mut detours = first_turns(&turns, rows, columns);
    let mut nodes: Vec<u32> = detours.iter().map(|detour| detour.node).collect();
    compact.walk_together(&mut nodes, |nth, step| {
        let is_lent = step.column() == detours[nth].column as usize;
        step.next(key(detours[nth].index as usize + usize::from(is_lent), step.column()))
    });
    detours.iter_mut().zip(nodes).for_each(|(detour, leaf)| detour.node = leaf);
    (leaves, detours)
}

/// Each row's first turn on each column, by a counting sort.
fn first_turns(turns: &[Detour], rows: usize, columns: usize) -> Vec<Detour> {
    let (mut starts, mut total) = (vec![0; columns], 0);
    turns.iter().for_each(|turn| starts[turn.column as usize] += 1);
    starts.iter_mut().for_each(|start| total += std::mem::replace(start, total));
    let mut sorted = vec![Detour::default(); turns.len()];
    for &turn in turns {
        sorted[starts[turn.column as usize]] = turn;
        starts[turn.column as usize] += 1;
    }
    let mut latest = vec![u32::MAX; rows];
    sorted.retain(|turn| {
        std::mem::replace(&mut latest[turn.index as usize], turn.column) != turn.column
    });
    sorted
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::data::Kind;
    use crate::tests::samples::{Sample, cart};

    #[test]
    fn detours_end_where_walking_the_shuffled_rows_does() {
        for width in [5, MAX_COPIED_COLUMNS + 1] {
            let kind = |at| if at % 3 == 2 { Kind::Factor { levels: 70 } } else { Kind::Numeric };
            let mut sample = Sample::new(1, 300, &Vec::from_iter((0..width).map(kind)), 0.1);
            let training = sample.training(0, false);
            let (table, rows) = (&training.table, Vec::from_iter((0..300).step_by(3)));
            let tree = cart(&training, json!({}));
            let compact = Compact::new(&tree, &table.kinds(), |leaf| leaf as u64);
            let (leaves, detours) = walk_table(&compact, table, &rows);
            assert!(detours.len() > rows.len());
            for (index, column) in (0..rows.len()).flat_map(|at| (0..width).map(move |c| (at, c))) {
                let is_own =
                    |own: &&Detour| (own.index, own.column) == (index as u32, column as u32);
                let found = detours.iter().find(is_own).map_or(leaves[index], |own| own.node);
                let row =
                    |asked| rows[(index + usize::from(asked == column)) % rows.len()] as usize;
                let key =
                    |at: usize| key(table.columns[at].value(row(at)), table.columns[at].kind());
                assert_eq!(compact.payload(found), compact.walk_one(key));
            }
        }
    }
}
