//! Rows that no split can part, of which a few can stand for all while a tree grows.
//!
//! A *set* is the rows with equal predictors and, for classes, one class. Every gain depends only on
//! each set's weight and mean. So a bag keeps `min_samples_leaf` rows of a set as its *stand-ins*,
//! which share that weight and have that mean. A side then has enough stand-ins exactly when it has
//! enough rows, and the splits are those that all the rows would give.

use rustc_hash::FxHashMap;

use crate::data::{Response, Table};
use crate::split::Scorer;
use crate::tree::Tree;

/// Rows of more columns seldom repeat.
const MAX_KEYED_COLUMNS: usize = 64;
/// Stand-ins have fractional weights, which are slower to add, so they must be this many times fewer.
const MIN_ROWS_PER_STAND_IN: usize = 4;

/// A hash of each row, if a sample shows that one row in a few has an equal.
pub fn keys_if_rows_repeat(table: &Table) -> Option<Vec<u64>> {
    const SAMPLED_ROWS: usize = 4096;
    const MAX_ROWS_PER_REPEAT: usize = 16;
    let mut keys = (table.columns.len() <= MAX_KEYED_COLUMNS).then(|| vec![0; table.rows])?;
    table.add_row_keys(&mut keys);
    let step = table.rows.div_ceil(SAMPLED_ROWS);
    let mut sample: Vec<u64> = keys.iter().step_by(step).copied().collect();
    sample.sort_unstable();
    // A sampled row's equal is sampled too only once in `step` times.
    let repeats = step * sample.windows(2).filter(|pair| pair[0] == pair[1]).count();
    (repeats * MAX_ROWS_PER_REPEAT >= sample.len()).then_some(keys)
}

pub struct EqualRows {
    set_of_row: Vec<u32>,
    /// Each set's first response. Measured from it, equal responses keep exactly their mean.
    origins: Vec<f64>,
    stand_ins: u32,
}

/// One bag as its stand-ins. By row of the table, and zero for any other row.
pub struct StandIns {
    pub weights: Vec<f64>,
    /// Empty for classes.
    pub means: Vec<f64>,
    /// How many rows of each set the bag has.
    sizes: Vec<u32>,
}

impl EqualRows {
    /// `None` if the sets are too small to repay the work.
    pub fn new(keys: &[u64], response: Response, min_leaf_rows: usize) -> Option<Self> {
        let (mut sets, mut origins, mut sizes) = (FxHashMap::default(), Vec::new(), Vec::new());
        let (has_classes, mut room) =
            (response.kind().has_classes(), keys.len() / MIN_ROWS_PER_STAND_IN);
        let set_of = |(row, &key): (usize, &u64)| {
            let value = response.value(row);
            let class = if has_classes { value as u64 } else { 0 };
            let set = *sets.entry(key.wrapping_add(class)).or_insert_with(|| {
                origins.push(value);
                sizes.push(0);
                sizes.len() as u32 - 1
            });
            sizes[set as usize] += 1;
            room = room.checked_sub(usize::from(sizes[set as usize] <= min_leaf_rows))?;
            Some(set)
        };
        let set_of_row = keys.iter().enumerate().map(set_of).collect::<Option<_>>()?;
        Some(EqualRows { set_of_row, origins, stand_ins: min_leaf_rows.try_into().ok()? })
    }

    /// `weights` are by row of the table, and zero for a row that is not in the bag.
    pub fn stand_ins(&self, weights: &[f64], response: Response) -> StandIns {
        let values = if let Response::Numeric(values) = response { values } else { &[] };
        let (mut sizes, mut sums) =
            (vec![0; self.origins.len()], vec![[0.0; 2]; self.origins.len()]);
        let (mut chosen, mut count) = (vec![0; weights.len() / MIN_ROWS_PER_STAND_IN + 1], 0);
        for (row, (&set, &weight)) in self.set_of_row.iter().zip(weights).enumerate() {
            let (set, is_drawn) = (set as usize, weight > 0.0);
            let excess = values.get(row).map_or(0.0, |value| value - self.origins[set]);
            sums[set] = [sums[set][0] + weight, sums[set][1] + weight * excess];
            chosen[count] = row;
            count += usize::from(is_drawn & (sizes[set] < self.stand_ins));
            sizes[set] += u32::from(is_drawn);
        }
        let (mut weights, mut means) = (vec![0.0; weights.len()], vec![0.0; values.len()]);
        for &row in &chosen[..count] {
            let set = self.set_of_row[row] as usize;
            let [weight, excess] = sums[set];
            weights[row] = weight / f64::from(sizes[set].min(self.stand_ins));
            means
                .get_mut(row)
                .into_iter()
                .for_each(|mean| *mean = self.origins[set] + excess / weight);
        }
        StandIns { weights, means, sizes }
    }

    /// Gives a tree of stand-ins the sizes and the leaves of the bag's own rows, and returns those in
    /// the order of the leaves. `order` has the stand-ins in that order, and `weights` and `scorer` are the bag's.
    pub fn restore(
        &self,
        tree: &mut Tree,
        (mut order, StandIns { mut sizes, .. }): (&[u32], StandIns),
        weights: &[f64],
        scorer: &mut dyn Scorer,
    ) -> Vec<u32> {
        // Where the next row of each set goes, and where each leaf's rows lie.
        let (mut next, mut end, mut leaves) = (vec![0; sizes.len()], 0, Vec::new());
        for leaf in tree.preorder().filter(|&index| tree.nodes[index].is_leaf()) {
            let (start, own) = (end, order.split_off(..tree.nodes[leaf].rows as usize));
            for &row in own.expect("the leaves share the stand-ins") {
                let set = self.set_of_row[row as usize] as usize;
                if let size @ 1.. = std::mem::take(&mut sizes[set]) {
                    (next[set], end) = (end, end + size);
                }
            }
            leaves.push((leaf, start as usize..end as usize));
        }
        // A row that is not in the bag is written past the end.
        let mut rows = vec![0; end as usize + 1];
        for (row, (&set, &weight)) in (0..).zip(self.set_of_row.iter().zip(weights)) {
            let (next, is_drawn) = (&mut next[set as usize], weight > 0.0);
            rows[std::hint::select_unpredictable(is_drawn, *next, end) as usize] = row;
            *next += u32::from(is_drawn);
        }
        rows.pop();
        for (leaf, own) in leaves {
            tree.nodes[leaf].describe_as(scorer.load(&rows[own]));
        }
        for index in (0..tree.nodes.len()).rev() {
            if let [left, right] = &tree.nodes[tree.nodes[index].children()] {
                tree.nodes[index].rows = left.rows + right.rows;
            }
        }
        rows
    }
}
