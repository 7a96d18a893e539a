//! Growing the members: each on its own sample of rows, with its own draws of columns.

use std::ops::Range;

use rand::RngExt;
use rand::distr::{Distribution, Uniform};
use rayon::prelude::*;

use super::{GrownMember, calibration, permutation};
use crate::buffer_pool::BufferPool;
use crate::data::{Ranks, SortedColumns, Sorter, Training};
use crate::error::Result;
use crate::job::Job;
use crate::learn::grow::{GrowthRules, Limits, TreeGrower};
use crate::model::forest::Member;
use crate::random::{Stream, stream};
use crate::split::{Criterion, NLogN, NodeSearch, SplitConstraints, can_count_by_rank};
use crate::tree::{Missing, Node, Split, Tree};

// What a column without a list adds to a node, if dividing one list costs one: for each row that
// is sorted, for each row that is counted, and for each bucket.
const SORT_COST: f64 = 14.0;
const COUNT_COST: f64 = 1.5;
const BUCKET_COST: f64 = 4.0;

#[derive(Clone, serde::Deserialize)]
pub struct Settings {
    pub n_trees: usize,
    pub criterion: Criterion,
    pub max_features: usize,
    pub min_samples_leaf: usize,
    pub max_depth: Option<usize>,
    pub sample_fraction: f64,
    pub replace: bool,
    pub seed: u64,
}

impl Settings {
    /// The draws for each tree.
    fn sample_size(&self, rows: usize) -> usize {
        ((self.sample_fraction * rows as f64).round() as usize).clamp(1, rows)
    }

    /// How often a tree drew each row, and its stream from there on.
    pub(super) fn draw(&self, tree: usize, rows: usize) -> (Vec<u8>, Stream) {
        let mut rng = stream(self.seed, tree as u64);
        let mut counts = vec![0u8; rows];
        if self.replace {
            let any_row = Uniform::new(0, rows as u32).expect("a table has rows");
            // A row is drawn once on average, so a count never nears the limit of a byte.
            let drawn = any_row.sample_iter(&mut rng).take(self.sample_size(rows));
            drawn.for_each(|row| counts[row as usize] += 1);
        } else {
            let chosen = rand::seq::index::sample(&mut rng, rows, self.sample_size(rows));
            chosen.into_iter().for_each(|row| counts[row] = 1);
        }
        (counts, rng)
    }
}

/// The members with the given indexes. Each depends only on the data, the settings and its index.
pub fn grow(
    training: &Training,
    settings: &Settings,
    indexes: Range<usize>,
    job: &Job,
) -> Result<Vec<GrownMember>> {
    let table = &training.table;
    let (sorted, ranks) = prepare_columns(training, settings, job)?;
    let n_log_n = &NLogN::new(settings.criterion, settings.sample_size(table.rows));
    let limits = Limits {
        min_split_rows: settings.min_samples_leaf.saturating_mul(2),
        max_depth: settings.max_depth.unwrap_or(usize::MAX),
    };
    let signature = training.signature();

    let grow_member = |index: usize| {
        let (counts, rng) = settings.draw(index, table.rows);
        let weights: Vec<f64> =
            (0..table.rows).map(|row| f64::from(counts[row]) * training.weight(row)).collect();
        let bag = &Training { weights: Some(&weights), ..training.clone() };
        let mut sample = sorted.subset(|row| counts[row] > 0);
        let mut rules = ForestRules { settings, columns: (0..table.columns.len()).collect(), rng };
        let grower = TreeGrower {
            training: bag,
            criterion: settings.criterion,
            n_log_n,
            ranks: &ranks,
            limits,
            job,
        };
        let mut tree = grower.grow_alone(&mut sample, &mut rules)?;
        default_to_heavier_children(&mut tree, &mut rules.rng);

        let mut member =
            Member::new(&tree, &signature, calibration::leaf_responses(&tree, bag, &sample.rows))?;
        let left_out = (0..table.rows as u32).filter(|&row| counts[row as usize] == 0);
        member.record.permutation_importance = permutation::permutation_importance(
            &member,
            training,
            left_out.collect(),
            settings.n_trees,
            &mut rules.rng,
        );
        let ranks = calibration::ranks(&tree, bag, &sample.rows);
        job.advance();
        Ok(GrownMember { member, ranks })
    };
    indexes.into_par_iter().with_max_len(1).map(grow_member).collect()
}

/// Sorted lists, or else ranks for the columns with few values: whichever makes a node cheaper.
fn prepare_columns(
    training: &Training,
    settings: &Settings,
    job: &Job,
) -> Result<(SortedColumns, Vec<Option<Ranks>>)> {
    let (table, unsorted) = (&training.table, SortedColumns::unsorted(&training.table));
    let can_count = can_count_by_rank(training.response, settings.criterion);
    let sorters = BufferPool::new(Sorter::default);
    let rank = |column| sorters.with(|sorter| Ranks::new(column, &unsorted.rows, sorter));
    let ranks: Vec<_> = (table.columns.par_iter())
        .map(|column| job.check().map(|()| can_count.then(|| rank(column))?))
        .collect::<Result<_>>()?;
    drop(sorters);
    let cost = |ranks: &Option<Ranks>| match ranks {
        Some(ranks) => COUNT_COST + BUCKET_COST * ranks.values.len() as f64 / table.rows as f64,
        None => SORT_COST,
    };
    let columns = table.columns.len() as f64;
    let mean_cost = ranks.iter().map(cost).sum::<f64>() / columns;
    if mean_cost * (settings.max_features as f64) < columns {
        return Ok((unsorted, ranks));
    }
    Ok((SortedColumns::new(table, job)?, Vec::new()))
}

struct ForestRules<'a> {
    settings: &'a Settings,
    /// Shuffled a little further at each node.
    columns: Vec<usize>,
    rng: Stream,
}

impl GrowthRules for ForestRules<'_> {
    fn split(&mut self, _: &Node, search: &mut NodeSearch) -> Option<Split> {
        // A split that gains nothing is still made, as it may open the way to an interaction.
        let min_gain = -search.scorer.tolerance() - f64::MIN_POSITIVE;
        let constraints = SplitConstraints {
            min_leaf_rows: self.settings.min_samples_leaf,
            min_gain,
            places_missing: true,
        };
        let mut best = None;
        // Columns come in random order and the first of tied gains wins, so the seed breaks ties.
        // If none of the columns drawn can split, the drawing goes on.
        for drawn in 0..self.columns.len() {
            if drawn >= self.settings.max_features && best.is_some() {
                break;
            }
            let chosen = self.rng.random_range(drawn..self.columns.len());
            self.columns.swap(drawn, chosen);
            search.try_column(self.columns[drawn], constraints, &mut best);
        }
        Some(search.apply(best?, constraints))
    }
}

/// Where a node had no missing values to learn from, they take the heavier child. A tie is drawn
/// by lot, since which side is the left can depend on how levels are named.
fn default_to_heavier_children(tree: &mut Tree, rng: &mut Stream) {
    for index in 0..tree.nodes.len() {
        let [left, right] = &tree.nodes[tree.nodes[index].children()] else { continue };
        let (left, right) = (left.weight, right.weight);
        let split = tree.nodes[index].split.as_mut().expect("the node has children");
        if split.missing == Missing::Stop {
            let is_left = if left == right { rng.random() } else { left > right };
            split.missing = if is_left { Missing::Left } else { Missing::Right };
        }
    }
}
