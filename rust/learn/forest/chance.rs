//! How much of a factor's gain is real.
//!
//! The best division of many levels gains a great deal even if they are noise, and would crowd out
//! every true split. So the spread between the levels' means is set against what their rows would
//! give by chance, and the gain counts only by the share that is left. Classes enter as indicators.

use crate::data::{Column, Response, Training};
use crate::tree::Node;

/// A factor of no more levels gains about as much by chance as a number does.
pub const MAX_FREE_LEVELS: u32 = 10;
/// Chance is taken to reach this many standard deviations above its mean.
const MARGIN: f64 = 2.0;
const END: u32 = u32::MAX;
const CHUNK_ROWS: usize = 256;

/// One level's rows at a node. A residual is a response less the node's mean.
#[derive(Clone, Copy, Default)]
struct Level {
    weight: f64,
    /// Of the weighted residuals; unused for three or more classes.
    sum: f64,
    /// Of their squares, which is what the square of their sum is by chance.
    squares: f64,
    /// For three or more classes, the position of the level's latest row.
    latest: u32,
}

/// Buffers that outlast one node.
#[derive(Default)]
pub struct ChanceTest {
    /// By code, after the missing values. Empty between calls.
    levels: Vec<Level>,
    present: Vec<u32>,
    /// The slot, weight and residual of some rows.
    cells: Vec<(usize, f64, f64)>,
    /// By position, that of the previous row of the same level.
    previous: Vec<u32>,
    /// By class: the node's share, and one level's weight. Zero between calls.
    classes: Vec<[f64; 2]>,
}

impl ChanceTest {
    /// The share of the spread between a factor's levels, in a node, that chance does not explain.
    pub fn real_share(&mut self, bag: &Training, column: usize, node: &Node, rows: &[u32]) -> f64 {
        let Column::Factor { codes, levels } = bag.table.columns[column] else {
            unreachable!("only factors have levels")
        };
        self.levels.resize(self.levels.len().max(levels as usize + 1), Level::default());
        self.present.clear();
        let slot = |row: u32| (codes[row as usize].max(-1) + 1) as usize;
        let between = match bag.response {
            Response::Classes { labels, count: count @ 3.. } => {
                self.classes.resize(count, [0.0; 2]);
                self.spread_of_classes(bag, labels, node, rows, slot)
            }
            Response::Classes { labels, .. } => {
                let mean = node.class_weight(1) / node.weight;
                self.spread(bag, |row| f64::from(labels[row]) - mean, rows, slot)
            }
            Response::Numeric(values) => {
                self.spread(bag, |row| values[row] - node.value, rows, slot)
            }
            Response::Counts { .. } => unreachable!("a forest fits counts as rates"),
        };
        let (mut by_level, mut squares) = (0.0, 0.0);
        for &slot in &self.present {
            let level = std::mem::take(&mut self.levels[slot as usize]);
            by_level += level.squares / level.weight;
            squares += level.squares;
        }
        let (rows, levels) = (rows.len() as f64, self.present.len() as f64);
        let mean = (by_level - squares / node.weight) * rows / (rows - 1.0);
        // As for a beta distribution, which that of R² is.
        let deviation = mean * (2.0 / (levels - 1.0) * (1.0 - levels / rows)).sqrt();
        let share = 1.0 - (mean + MARGIN * deviation) / between;
        // With a level to each row there is no evidence at all.
        if levels < rows { share.max(0.0) } else { 0.0 }
    }

    #[inline]
    fn level(&mut self, slot: usize) -> &mut Level {
        let level = &mut self.levels[slot];
        if level.weight == 0.0 {
            self.present.push(slot as u32);
            level.latest = END;
        }
        level
    }

    /// Fills in the levels, and returns the sum of squares between them.
    fn spread(
        &mut self,
        bag: &Training,
        residual: impl Fn(usize) -> f64,
        rows: &[u32],
        slot: impl Fn(u32) -> usize,
    ) -> f64 {
        for rows in rows.chunks(CHUNK_ROWS) {
            // A loop of its own, short enough for many of its cache misses to overlap.
            self.cells.clear();
            let cell = |&row: &u32| (slot(row), bag.weight(row as usize), residual(row as usize));
            self.cells.extend(rows.iter().map(cell));
            for at in 0..rows.len() {
                let (slot, weight, residual) = self.cells[at];
                let level = self.level(slot);
                level.weight += weight;
                level.sum += weight * residual;
                level.squares += (weight * residual).powi(2);
            }
        }
        let levels = self.present.iter().map(|&slot| self.levels[slot as usize]);
        levels.map(|level| level.sum * level.sum / level.weight).sum()
    }

    /// The same, in a time that does not depend on the number of classes.
    fn spread_of_classes(
        &mut self,
        bag: &Training,
        labels: &[i32],
        node: &Node,
        rows: &[u32],
        slot: impl Fn(u32) -> usize,
    ) -> f64 {
        let mut purity = 0.0;
        for &(class, weight) in node.class_weights() {
            self.classes[class as usize][0] = weight / node.weight;
            purity += (weight / node.weight).powi(2);
        }
        self.previous.clear();
        for (position, &row) in (0..).zip(rows) {
            let weight = bag.weight(row as usize);
            let share = self.classes[labels[row as usize] as usize][0];
            let level = self.level(slot(row));
            level.weight += weight;
            level.squares += weight * weight * (1.0 - 2.0 * share + purity);
            let previous = std::mem::replace(&mut level.latest, position);
            self.previous.push(previous);
        }
        let mut between = -purity * node.weight;
        for level in self.present.iter().map(|&slot| self.levels[slot as usize]) {
            let earlier = |&at: &u32| Some(self.previous[at as usize]).filter(|&at| at != END);
            let own = std::iter::successors(Some(level.latest), earlier)
                .map(|position| rows[position as usize] as usize);
            own.clone().for_each(|row| self.classes[labels[row] as usize][1] += bag.weight(row));
            let totals = own.map(|row| std::mem::take(&mut self.classes[labels[row] as usize][1]));
            between += totals.map(|total| total * total).sum::<f64>() / level.weight;
        }
        node.class_weights().iter().for_each(|&(class, _)| self.classes[class as usize][0] = 0.0);
        between.max(0.0)
    }
}
