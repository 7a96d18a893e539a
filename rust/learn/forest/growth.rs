//! Growing the members: each on its own sample of rows, with its own draws of columns.

use std::ops::Range;

use rayon::prelude::*;

use super::chance::{ChanceTest, MAX_FREE_LEVELS};
use super::footprint::{self, MemoryWatch};
use super::rules::{ColumnRule, ForestRules, default_to_heavier_children};
use super::sampling::Sampler;
use super::{GrownMember, Settings, Target, calibration, permutation};
use crate::buffer_pool::BufferPool;
use crate::data::{Column, Form, Kind, Ranks, SortedColumns, Sorter, Training, can_learn_missing};
use crate::error::Result;
use crate::job::Job;
use crate::learn::grow::{Limits, TreeGrower};
use crate::model::forest::Member;
use crate::random::Stream;
use crate::split::{NLogN, can_count_by_rank};
use crate::tree::Tree;

// What a column without a list adds to a node, if dividing one list costs one: for each row that
// is sorted, for each row that is counted, and for each bucket.
const SORT_COST: f64 = 14.0;
const COUNT_COST: f64 = 1.5;
const BUCKET_COST: f64 = 4.0;

/// What all the trees on one table share.
pub struct ForestGrower<'a> {
    target: &'a Target<'a>,
    job: &'a Job,
    sorted: SortedColumns,
    ranks: Vec<Option<Ranks>>,
    column_rules: Vec<ColumnRule>,
}

pub(super) struct GrownTree {
    pub tree: Tree,
    /// By row of the table; zero if it was not drawn.
    pub weights: Vec<f64>,
    /// The rows drawn, in the order of the leaves.
    pub rows: Vec<u32>,
    pub rng: Stream,
}

impl GrownTree {
    /// Each leaf and its rows, from left to right.
    pub fn leaves(&self) -> impl Iterator<Item = (usize, &[u32])> {
        let (nodes, mut rows) = (&self.tree.nodes, &self.rows[..]);
        self.tree.preorder().filter(|&index| nodes[index].is_leaf()).map(move |index| {
            (index, rows.split_off(..nodes[index].rows as usize).expect("leaves share the rows"))
        })
    }
}

impl<'a> ForestGrower<'a> {
    pub fn new(target: &'a Target<'a>, settings: &Settings, job: &'a Job) -> Result<Self> {
        let (training, table) = (target.training, &target.training.table);
        let (sorted, ranks) = prepare_columns(training, settings, job)?;
        let rule = |(index, column): (usize, &Column)| {
            let missing = match sorted.form(index) {
                Form::Dense(_) => column.count_missing(table.rows),
                Form::Sparse(sparse) => sparse.missing as usize,
            };
            ColumnRule {
                places_missing: missing == 0
                    || can_learn_missing(missing as u64, table.rows as u64),
                has_many_levels: matches!(column.kind(), Kind::Factor { levels } if levels > MAX_FREE_LEVELS),
            }
        };
        let column_rules = table.columns.par_iter().enumerate().map(rule).collect();
        Ok(ForestGrower { target, job, sorted, ranks, column_rules })
    }

    /// The members with the given indexes. Each depends only on the data, the settings and its index.
    pub fn members(&self, settings: &Settings, indexes: Range<usize>) -> Result<Vec<GrownMember>> {
        let (target, training) = (self.target, self.target.training);
        let signature = training.signature();
        let sampler = &Sampler::new(training, settings);
        let n_log_n = &NLogN::new(settings.criterion, sampler.size());
        let judges = calibration::judges(target, sampler, settings.seed);
        let watch = MemoryWatch::new(training.table.rows, indexes.len());
        let grow_member = |index: usize| {
            let mut grown = self.tree(settings, sampler, n_log_n, index as u64)?;
            target.finish_leaves(&mut grown);
            let (responses, ranks) = calibration::describe_leaves(&grown, target, &judges);
            let mut member = Member::new(&grown.tree, &signature, responses)?;
            let rows = 0..training.table.rows as u32;
            member.record.permutation_importance = permutation::permutation_importance(
                &member,
                target,
                rows.filter(|&row| grown.weights[row as usize] == 0.0).collect(),
                |row| sampler.weight_left_out(row) * target.exposure(row),
                settings.n_trees,
                &mut grown.rng,
            );
            let member = GrownMember { member, ranks };
            watch.add(&member)?;
            self.job.advance();
            Ok(member)
        };
        indexes.into_par_iter().with_max_len(1).map(grow_member).collect()
    }

    pub(super) fn tree(
        &self,
        settings: &Settings,
        sampler: &Sampler,
        n_log_n: &NLogN,
        index: u64,
    ) -> Result<GrownTree> {
        let (counts, rng) = sampler.draw(index);
        let (target, mut weights) = (self.target, sampler.bag_weights(&counts));
        weights.iter_mut().enumerate().for_each(|(row, weight)| *weight *= target.exposure(row));
        let (table, response) = (target.training.table.clone(), target.response());
        let bag = &Training { table, response, weights: Some(&weights) };
        let mut sample = self.sorted.subset(|row| counts[row] > 0);
        let mut rules = ForestRules {
            settings,
            bag,
            column_rules: &self.column_rules,
            columns: (0..bag.table.columns.len()).collect(),
            chance: ChanceTest::default(),
            rng,
        };
        let limits = Limits {
            min_split_rows: settings.min_samples_leaf.saturating_mul(2),
            max_depth: settings.max_depth.unwrap_or(usize::MAX),
        };
        let (criterion, ranks, job) = (settings.criterion, &self.ranks, self.job);
        let grower = TreeGrower { training: bag, criterion, n_log_n, ranks, limits, job };
        let mut tree = match &target.survival {
            Some(survival) => grower.grow_by(survival.scorer(&weights), &mut sample, &mut rules),
            None => grower.grow_alone(&mut sample, &mut rules),
        }?;
        let mut rng = rules.rng;
        default_to_heavier_children(&mut tree, &mut rng);
        Ok(GrownTree { tree, weights, rows: sample.rows, rng })
    }
}

/// For the dense columns, sorted lists or else ranks of those with few values: whichever is cheaper.
fn prepare_columns(
    training: &Training,
    settings: &Settings,
    job: &Job,
) -> Result<(SortedColumns, Vec<Option<Ranks>>)> {
    let table = &training.table;
    let unsorted = SortedColumns::unsorted(table).with_sparse_lists(table, job)?;
    let dense = unsorted.dense_columns(table);
    let can_count = can_count_by_rank(training.response, settings.criterion);
    let sorters = BufferPool::new(Sorter::default);
    let rank = |column| sorters.with(|sorter| Ranks::new(column, &unsorted.rows, sorter));
    let ranks: Vec<_> = dense
        .par_iter()
        .map(|&column| job.check().map(|()| can_count.then(|| rank(&table.columns[column]))?))
        .collect::<Result<_>>()?;
    drop(sorters);
    let cost = |ranks: &Option<Ranks>| match ranks {
        Some(ranks) => COUNT_COST + BUCKET_COST * ranks.values.len() as f64 / table.rows as f64,
        None => SORT_COST,
    };
    let columns = table.columns.len() as f64;
    let mean_cost = ranks.iter().map(cost).sum::<f64>() / dense.len().max(1) as f64;
    let keeps_lists = mean_cost * (settings.max_features as f64) >= columns;
    footprint::check_workspace(table, settings, if keeps_lists { dense.len() } else { 0 })?;
    if !keeps_lists {
        return Ok((unsorted, ranks));
    }
    Ok((unsorted.with_dense_lists(table, job)?, Vec::new()))
}
