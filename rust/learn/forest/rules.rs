//! How a member chooses a split.

use rand::RngExt;

use super::Settings;
use super::chance::NoiseMeter;
use crate::data::Training;
use crate::learn::grow::{GrowthRules, Own};
use crate::split::{Choice, NodeSearch, Side, SplitConstraints};
use crate::support::random::Stream;
use crate::tree::{Missing, Node, Split, Tree};

/// What is settled about a column on the whole table.
#[derive(Clone, Copy)]
pub struct ColumnRule {
    /// False if it misses so few values that they must not choose their own side.
    pub places_missing: bool,
    /// Whether it is a factor, ordered or not, and so may meet a level that it never saw.
    pub has_levels: bool,
    /// Whether its splits are charged for chance.
    pub has_many_levels: bool,
}

pub struct ForestRules<'a> {
    pub settings: &'a Settings,
    pub bag: &'a Training<'a>,
    pub column_rules: &'a [ColumnRule],
    /// Shuffled a little further at each node.
    pub columns: Vec<usize>,
    pub own: Own,
    pub noise: NoiseMeter,
    /// The factors at one node that offered no more than chance would.
    pub like_noise: Vec<usize>,
    pub rng: Stream,
}

impl GrowthRules for ForestRules<'_> {
    fn own_columns(&self) -> Own {
        self.own
    }

    fn share_read(&self) -> f64 {
        self.settings.max_features as f64 / self.columns.len() as f64
    }

    fn split(&mut self, node: &Node, search: &mut NodeSearch) -> Option<Split> {
        // A split that gains nothing is still made, as it may open the way to an interaction.
        let min_gain = -search.tolerance - f64::MIN_POSITIVE;
        let (min_leaf_rows, column_rules) = (self.settings.min_samples_leaf, self.column_rules);
        let constraints = |column: usize| SplitConstraints {
            min_leaf_rows,
            min_gain,
            places_missing: column_rules[column].places_missing,
            chance: None,
        };
        let (mut best, mut chance) = (None::<Choice>, None);
        self.like_noise.clear();
        // Columns come in random order and the first of tied gains wins, so the seed breaks ties.
        // If none of the columns drawn can split, the drawing goes on.
        for drawn in 0..self.columns.len() {
            if drawn >= self.settings.max_features && best.is_some() {
                break;
            }
            let chosen = self.rng.random_range(drawn as u32..self.columns.len() as u32) as usize;
            self.columns.swap(drawn, chosen);
            let column = self.columns[drawn];
            // Two rows divide in only one way.
            if node.rows == 2 && best.is_some() {
                continue;
            }
            let mut constraints = search.beyond(&best, constraints(column));
            if column_rules[column].has_many_levels {
                let measure =
                    || self.noise.measure(self.bag, self.settings.criterion, node, search);
                constraints.chance = Some(chance.get_or_insert_with(measure));
            }
            match search.offer(column, constraints) {
                Some(choice) => best = Some(search.keep(choice)),
                None if constraints.chance.is_some() => self.like_noise.push(column),
                None => {}
            }
        }
        // Two factors that each look like noise may still interact.
        if best.is_none() && self.like_noise.len() > 1 {
            let mut offers = self.like_noise.iter().filter_map(|&column| {
                search.offer(column, constraints(column)).map(|choice| search.keep(choice))
            });
            best = offers.nth(1);
        }
        let best = best?;
        let constraints = constraints(best.column);
        let split = search.apply(best, constraints);
        if !constraints.places_missing {
            self.scatter_missing(&mut search.scratch.sides);
        }
        Some(split)
    }
}

impl ForestRules<'_> {
    /// Sends each row that has no side along with a random row that has one. If they all took the
    /// side for missing values, they would make up the leaf that later such rows reach.
    fn scatter_missing(&mut self, sides: &mut [Side]) {
        for position in 0..sides.len() {
            while sides[position] == Side::Neither {
                sides[position] = sides[self.rng.random_range(0..sides.len())];
            }
        }
    }
}

/// Gives missing values a side at each node that had none to learn from.
///
/// A missing number takes the heavier child. A missing or new level takes each child with the chance
/// that a training row did, so that the forest gives it the mean of the known levels. The draw is
/// between the heavier and the lighter, since which is the left can depend on how levels are named.
pub fn settle_missing_sides(tree: &mut Tree, column_rules: &[ColumnRule], rng: &mut Stream) {
    for index in 0..tree.nodes.len() {
        let [left, right] = &tree.nodes[tree.nodes[index].children()] else { continue };
        let (left, right) = (left.weight, right.weight);
        let split = tree.nodes[index].split.as_mut().expect("the node has children");
        if split.missing == Missing::Stop {
            let is_drawn = left == right || column_rules[split.column as usize].has_levels;
            let takes_heavier = !is_drawn || rng.random::<f64>() * (left + right) < left.max(right);
            let is_left = takes_heavier == (left > right);
            split.missing = if is_left { Missing::Left } else { Missing::Right };
        }
    }
}
