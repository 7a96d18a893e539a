//! How much worse a member does on its out-of-bag rows when one column is shuffled among them.
//!
//! It is measured as the member grows, so that a forest need not keep its training data.

use std::collections::BTreeMap;

use rand::RngExt;
use rand::seq::SliceRandom;

use crate::data::Training;
use crate::random::Stream;
use crate::tree::Tree;

/// The rows tried by a whole forest. The mean over these is already good to about 0.001.
const ROWS_PER_FOREST: usize = 100_000;
const FEWEST_ROWS_PER_TREE: usize = 64;

/// The rise in mean loss for each column on the rows' ways, in a forest of `trees`.
pub fn harms(
    tree: &Tree,
    training: &Training,
    mut rows: Vec<usize>,
    trees: usize,
    rng: &mut Stream,
) -> Vec<(u32, f64)> {
    let Training { table, response, .. } = training;
    let (rows, _) = rows.partial_shuffle(rng, FEWEST_ROWS_PER_TREE.max(ROWS_PER_FOREST / trees));
    if rows.len() < 2 {
        return Vec::new();
    }
    let total_weight: f64 = rows.iter().map(|&row| training.weight(row)).sum();
    let mut harms = BTreeMap::new();
    // For each column asked on the way: the row that lends its value, and where that turns off.
    let mut detours: Vec<(usize, usize, Option<usize>)> = Vec::new();
    for (index, &row) in rows.iter().enumerate() {
        let mut node = 0;
        detours.clear();
        while let Some(split) = &tree.nodes[node].split {
            let column = split.column as usize;
            let at = detours.iter().position(|detour| detour.0 == column).unwrap_or_else(|| {
                detours.push((
                    column,
                    rows[(index + rng.random_range(1..rows.len())) % rows.len()],
                    None,
                ));
                detours.len() - 1
            });
            let next = tree.step(node, table.row(row)).expect("a member places every row");
            let (_, lender, turn) = &mut detours[at];
            if turn.is_none() {
                *turn = tree.step(node, table.row(*lender)).filter(|&other| other != next);
            }
            node = next;
        }
        let loss = |leaf: usize| response.loss(row, tree.nodes[leaf].value);
        for &(column, lender, turn) in &detours {
            let Some(turn) = turn else { continue };
            let shuffled = |asked: usize| {
                table.columns[asked].value(if asked == column { lender } else { row })
            };
            let rise = loss(tree.descend(turn, shuffled)) - loss(node);
            *harms.entry(column as u32).or_insert(0.0) +=
                rise * training.weight(row) / total_weight;
        }
    }
    harms.into_iter().collect()
}
