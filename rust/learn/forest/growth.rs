//! Growing the members: each on its own sample of rows, with its own draws of columns.

use std::ops::Range;

use rayon::prelude::*;

use super::chance::{MAX_FREE_LEVELS, NoiseMeter, is_constant_within};
use super::equal_rows::{EqualRows, keys_if_rows_repeat};
use super::footprint::{self, MemoryWatch};
use super::leaf_responses::leaf_responses;
use super::rules::{ColumnRule, ForestRules, settle_missing_sides};
use super::sampling::Sampler;
use super::{Settings, Target};
use crate::data::{
    CodedRows, Column, Kind, Method, Reading, Response, Training, can_learn_missing,
};
use crate::learn::grow::{Limits, TreeGrower};
use crate::model::forest::Member;
use crate::split::{self, NLogN};
use crate::support::buffer_pool::BufferPool;
use crate::support::error::Result;
use crate::support::job::Job;
use crate::support::random::Stream;
use crate::tree::{Node, Tree};

/// What all the trees on one table share.
pub struct ForestGrower<'a> {
    target: &'a Target<'a>,
    job: &'a Job,
    coded: CodedRows,
    row_keys: Option<Vec<u64>>,
    equal_rows: Option<EqualRows>,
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
        let table = &target.training.table;
        let coded = CodedRows::new(table, Reading::DrawnColumns, job)?;
        footprint::check_workspace(table, settings)?;
        let rule = |(index, column): (usize, &Column)| {
            let missing = coded.count_missing(table, index);
            let has_many_levels =
                matches!(column.kind(), Kind::Factor { levels } if levels > MAX_FREE_LEVELS);
            let groups = target.groups.as_ref().filter(|_| has_many_levels);
            ColumnRule {
                places_missing: missing == 0
                    || can_learn_missing(missing as u64, table.rows as u64),
                has_levels: column.kind() != Kind::Numeric
                    || settings.ordered_factors.binary_search(&(index as u32)).is_ok(),
                has_many_levels,
                follows_groups: groups.is_some_and(|groups| is_constant_within(groups, column)),
            }
        };
        let column_rules: Vec<_> = table.columns.par_iter().enumerate().map(rule).collect();
        let row_keys = (!coded.coding.has_many_ranks).then(|| keys_if_rows_repeat(table)).flatten();
        // The log-rank test, the charge for chance and scattered missing values need each row.
        let needs_only_sums = target.survival.is_none()
            && column_rules.iter().all(|rule| rule.places_missing && !rule.has_many_levels);
        let may_merge = needs_only_sums && coded.coding.method == Method::Quickest;
        let equal_rows = (row_keys.as_ref().filter(|_| may_merge))
            .and_then(|keys| EqualRows::new(keys, target.response(), settings.min_samples_leaf));
        Ok(ForestGrower { target, job, coded, row_keys, equal_rows, column_rules })
    }

    /// The members with the given indexes. Each depends only on the data, the settings and its index.
    pub fn members(&self, settings: &Settings, indexes: Range<usize>) -> Result<Vec<Member>> {
        let (target, training) = (self.target, self.target.training);
        let signature = training.signature();
        let sampler = &Sampler::new(target, settings);
        let n_log_n = &NLogN::new(settings.criterion, training.table.rows);
        let watch = MemoryWatch::new(training.table.rows, indexes.len());
        let grow_member = |index: usize, nodes: &mut Vec<Node>| {
            let mut grown =
                self.tree(settings, sampler, n_log_n, index as u64, std::mem::take(nodes))?;
            target.finish_leaves(&mut grown);
            let member = Member::new(&grown.tree, &signature, leaf_responses(&grown, target))?;
            watch.add(&member)?;
            self.job.advance();
            *nodes = grown.tree.nodes;
            Ok(member)
        };
        let spares = BufferPool::new(Vec::new);
        let indexes = indexes.into_par_iter().with_max_len(1);
        indexes.map(|index| spares.with(|nodes| grow_member(index, nodes))).collect()
    }

    pub(super) fn tree(
        &self,
        settings: &Settings,
        sampler: &Sampler,
        n_log_n: &NLogN,
        index: u64,
        spare: Vec<Node>,
    ) -> Result<GrownTree> {
        let (counts, rng) = sampler.draw(index);
        let (target, mut weights) = (self.target, sampler.bag_weights(&counts));
        weights.iter_mut().enumerate().for_each(|(row, weight)| *weight *= target.exposure(row));
        let (table, response) = (target.training.table.clone(), target.response());
        let bag = Training { table, response, weights: Some(&weights) };
        let grow = |bag: &Training, sample| self.grow(settings, n_log_n, bag, sample, rng, spare);
        let Some(equal_rows) = &self.equal_rows else {
            let (tree, rows, rng) = grow(&bag, self.coded.subset(|row| counts[row] > 0))?;
            return Ok(GrownTree { tree, weights, rows, rng });
        };
        let stand_ins = equal_rows.stand_ins(&weights, response);
        let mut scorer = split::scorer(&bag, settings.criterion, n_log_n);
        let response =
            if stand_ins.means.is_empty() { response } else { Response::Numeric(&stand_ins.means) };
        let smaller = Training { response, weights: Some(&stand_ins.weights), ..bag };
        let sample = self.coded.subset(|row| stand_ins.weights[row] > 0.0);
        let (mut tree, order, rng) = grow(&smaller, sample)?;
        let rows = equal_rows.restore(&mut tree, (&order, stand_ins), &weights, &mut *scorer);
        drop(scorer);
        Ok(GrownTree { tree, weights, rows, rng })
    }

    /// The tree of one bag, its rows in the order of the leaves, and what is left of the stream.
    fn grow(
        &self,
        settings: &Settings,
        n_log_n: &NLogN,
        bag: &Training,
        mut sample: CodedRows,
        rng: Stream,
        spare: Vec<Node>,
    ) -> Result<(Tree, Vec<u32>, Stream)> {
        let target = self.target;
        let mut rules = ForestRules {
            settings,
            bag,
            groups: target.groups.as_deref(),
            column_rules: &self.column_rules,
            columns: (0..bag.table.columns.len() as u32).collect(),
            row_keys: self.row_keys.as_deref(),
            noise: NoiseMeter::default(),
            rng,
        };
        let limits = Limits {
            min_split_rows: settings.min_samples_leaf.saturating_mul(2),
            max_depth: settings.max_depth.unwrap_or(usize::MAX),
        };
        let (criterion, job) = (settings.criterion, self.job);
        let grower = TreeGrower { training: bag, criterion, n_log_n, limits, job };
        let survival = target.survival.as_ref().zip(bag.weights);
        let scorer = survival.map(|(survival, weights)| Box::new(survival.scorer(weights)) as _);
        let mut tree = grower.grow_alone(&mut sample, &mut rules, scorer, spare)?;
        let mut rng = rules.rng;
        settle_missing_sides(&mut tree, &self.column_rules, &mut rng);
        Ok((tree, sample.sorted.rows, rng))
    }
}
