//! How a member chooses a split.

use rand::RngExt;

use super::Settings;
use super::chance::NoiseMeter;
use crate::data::Training;
use crate::learn::grow::GrowthRules;
use crate::split::{NodeSearch, Side, SplitConstraints};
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
    /// Whether it is so charged, and is constant within the groups.
    pub follows_groups: bool,
}

pub struct ForestRules<'a> {
    pub settings: &'a Settings,
    pub bag: &'a Training<'a>,
    pub groups: Option<&'a [u32]>,
    pub column_rules: &'a [ColumnRule],
    /// Shuffled a little further at each node.
    pub columns: Vec<u32>,
    /// By row of the table, where many rows repeat. Equal for rows that no split can part.
    pub row_keys: Option<&'a [u64]>,
    pub noise: NoiseMeter,
    pub rng: Stream,
}

impl GrowthRules for ForestRules<'_> {
    fn share_read(&self) -> f64 {
        self.settings.max_features as f64 / self.columns.len() as f64
    }

    fn split(&mut self, node: &Node, search: &mut NodeSearch) -> Option<Split> {
        if let (Some(keys), [first, rest @ ..]) = (self.row_keys, search.columns.rows)
            && rest.iter().all(|&row| keys[row as usize] == keys[*first as usize])
        {
            return None;
        }
        // A split that gains nothing is still made, as it may open the way to an interaction.
        let min_gain = -search.tolerance - f64::MIN_POSITIVE;
        let (min_leaf_rows, column_rules) = (self.settings.min_samples_leaf, self.column_rules);
        let constraints = |column: usize| SplitConstraints {
            min_leaf_rows,
            min_gain,
            places_missing: column_rules[column].places_missing,
            chance: None,
        };
        let is_charged = |column: &u32| column_rules[*column as usize].has_many_levels;
        // The chance for a factor whose rows err alone, and for one that follows the groups.
        let (mut best, mut chances, mut drawn) = (None, [None; 2], 0);
        let kind = |column: usize| usize::from(column_rules[column].follows_groups);
        // Columns come in random order and the first of tied gains wins, so the seed breaks ties.
        // If none of the columns drawn can split, the drawing goes on.
        while best.is_none() && drawn < self.columns.len() {
            let next = drawn..self.settings.max_features.clamp(drawn + 1, self.columns.len());
            for at in next.clone() {
                let chosen = self.rng.random_range(at as u32..self.columns.len() as u32);
                self.columns.swap(at, chosen as usize);
            }
            drawn = next.end;
            let next = &self.columns[next];
            if matches!(next, &[only] if !search.columns.may_vary(only as usize)) {
                continue;
            }
            for kind in next.iter().filter(|own| is_charged(own)).map(|&own| kind(own as usize)) {
                let (groups, criterion) =
                    (self.groups.filter(|_| kind == 1), self.settings.criterion);
                let measure = || self.noise.measure(self.bag, groups, criterion, node, search);
                chances[kind].get_or_insert_with(measure);
            }
            let charge = |column: usize| {
                chances[kind(column)].as_ref().filter(|_| is_charged(&(column as u32)))
            };
            best = search.best_among(next, |column| SplitConstraints {
                chance: charge(column),
                ..constraints(column)
            });
        }
        // Two factors that each look like noise may still interact.
        if best.is_none() && chances.iter().any(Option::is_some) {
            let offer = |&column: &u32| search.best_among(&[column], constraints);
            best = self.columns.iter().filter(|column| is_charged(column)).filter_map(offer).nth(1);
        }
        let split = search.apply(best?);
        if !column_rules[split.column as usize].places_missing {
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
