//! How much of a factor's gain is real.
//!
//! The best division of many levels gains a great deal even if they are noise, and would crowd out
//! every true split. So the spread between the levels' means is set against what their rows would
//! give by chance, and the gain counts only by the share that is left. Classes enter as indicators.

use crate::data::{Response, Training};
use crate::simd::math::larger;
use crate::split::NodeSearch;
use crate::tree::Node;

/// A factor of no more levels gains about as much by chance as a number does.
pub const MAX_FREE_LEVELS: u32 = 10;
/// Chance is taken to reach this many standard deviations above its mean.
const MARGIN: f64 = 2.0;
const END: u32 = u32::MAX;

/// One level's rows at a node. A residual is a response less the node's mean.
#[derive(Clone, Copy, Default)]
struct Level {
    weight: f64,
    /// Of the weighted residuals; unused where each class has its own.
    sum: f64,
    /// Of their squares, which is what the square of their sum is by chance.
    squares: f64,
}

impl Level {
    #[inline(always)]
    fn add(&mut self, [weight, residual]: [f64; 2]) {
        self.weight += weight;
        self.sum += residual;
        self.squares += residual * residual;
    }
}

/// Buffers that outlast one node.
#[derive(Default)]
pub struct ChanceTest {
    /// By place.
    levels: Vec<Level>,
    /// By position, a row's weight and weighted residual.
    cells: Vec<[f64; 2]>,
    /// By place, the position of the level's latest row.
    latest: Vec<u32>,
    /// By position, that of the previous row of the same level.
    previous: Vec<u32>,
    /// By class: the node's share, and one level's weight. Zero between calls.
    classes: Vec<[f64; 2]>,
}

impl ChanceTest {
    /// The share of the spread between a factor's levels, in a node, that chance does not explain.
    pub fn real_share(
        &mut self,
        bag: &Training,
        column: usize,
        node: &Node,
        search: &mut NodeSearch,
    ) -> f64 {
        let (scorer, rows) = (search.scorer, search.columns.rows);
        let ranks = search.places(column);
        self.levels.clear();
        self.levels.resize(ranks.count(), Level::default());
        let mut between = match bag.response {
            Response::Classes { labels, count } if !scorer.has_buckets() => {
                self.classes.resize(count, [0.0; 2]);
                self.spread_of_classes(bag, labels, node, rows, ranks.places())
            }
            _ => {
                self.cells.resize(self.cells.len().max(rows.len()), [0.0; 2]);
                scorer.residuals(&mut self.cells[..rows.len()]);
                ranks.add_up(&self.cells, &mut self.levels, Level::add);
                0.0
            }
        };
        let (mut by_level, mut squares, mut levels) = (0.0, 0.0, 0);
        for level in &self.levels {
            let per_weight = 1.0 / larger(level.weight, f64::MIN_POSITIVE);
            between += level.sum * level.sum * per_weight;
            by_level += level.squares * per_weight;
            (squares, levels) = (squares + level.squares, levels + u32::from(level.weight > 0.0));
        }
        let (rows, levels) = (rows.len() as f64, f64::from(levels));
        let mean = (by_level - squares / node.weight) * rows / (rows - 1.0);
        // As for a beta distribution, which that of R² is.
        let deviation = mean * (2.0 / (levels - 1.0) * (1.0 - levels / rows)).sqrt();
        let share = 1.0 - (mean + MARGIN * deviation) / between;
        // With a level to each row there is no evidence at all.
        if levels < rows { share.max(0.0) } else { 0.0 }
    }

    /// Fills in the levels, and returns the sum of squares between them, in a time that does not
    /// depend on the number of classes.
    fn spread_of_classes(
        &mut self,
        bag: &Training,
        labels: &[i32],
        node: &Node,
        rows: &[u32],
        places: &[u32],
    ) -> f64 {
        let mut purity = 0.0;
        for &(class, weight) in node.class_weights() {
            self.classes[class as usize][0] = weight / node.weight;
            purity += (weight / node.weight).powi(2);
        }
        self.previous.clear();
        self.latest.clear();
        self.latest.resize(self.levels.len(), END);
        for (position, (&row, &place)) in (0..).zip(rows.iter().zip(places)) {
            let weight = bag.weight(row as usize);
            let share = self.classes[labels[row as usize] as usize][0];
            let level = &mut self.levels[place as usize];
            level.weight += weight;
            level.squares += weight * weight * (1.0 - 2.0 * share + purity);
            let previous = std::mem::replace(&mut self.latest[place as usize], position);
            self.previous.push(previous);
        }
        let mut between = -purity * node.weight;
        for (level, &latest) in self.levels.iter().zip(&self.latest).filter(|own| *own.1 != END) {
            let earlier = |&at: &u32| Some(self.previous[at as usize]).filter(|&at| at != END);
            let own = std::iter::successors(Some(latest), earlier)
                .map(|position| rows[position as usize] as usize);
            own.clone().for_each(|row| self.classes[labels[row] as usize][1] += bag.weight(row));
            let totals = own.map(|row| std::mem::take(&mut self.classes[labels[row] as usize][1]));
            between += totals.map(|total| total * total).sum::<f64>() / level.weight;
        }
        node.class_weights().iter().for_each(|&(class, _)| self.classes[class as usize][0] = 0.0);
        between.max(0.0)
    }
}
