//! The search for a split, against trying every division of every node.

use serde_json::json;

use super::samples::{KINDS, METHODS, Sample, assert_close, cart, forest, settings, with_method};
use crate::data::{Kind, Training};
use crate::learn::{self, Learner};
use crate::support::job::Job;
use crate::tree::{Tree, TreeSum};

/// The textbook's impurity, times the weight of the rows.
fn impurity(training: &Training, criterion: &str, rows: &[usize]) -> f64 {
    let cases = || rows.iter().map(|&row| (training.weight(row), training.response.value(row)));
    let total: f64 = cases().map(|(weight, _)| weight).sum();
    let mean = cases().map(|(weight, value)| weight * value).sum::<f64>() / total;
    if criterion == "squared_error" {
        return cases().map(|(weight, value)| weight * (value - mean).powi(2)).sum();
    }
    let mut shares = vec![0.0; training.response.kind().width()];
    cases().for_each(|(weight, class)| shares[class as usize] += weight / total);
    let shares = shares.into_iter().filter(|&share| share > 0.0);
    total
        * match criterion {
            "gini" => 1.0 - shares.map(|share| share * share).sum::<f64>(),
            "entropy" => -shares.map(|share| share * share.ln()).sum::<f64>(),
            _ => 1.0 - shares.fold(0.0, f64::max),
        }
}

/// Every way in which one column can divide the rows.
fn divisions(training: &Training, rows: &[usize]) -> Vec<(Vec<usize>, Vec<usize>)> {
    let mut all = Vec::new();
    for column in &training.table.columns {
        let by = |goes_left: &dyn Fn(f64) -> bool| {
            [false, true].map(|missing_go_left| {
                let goes_left = |x: f64| if x.is_nan() { missing_go_left } else { goes_left(x) };
                rows.iter().partition(|&&row| goes_left(column.value(row)))
            })
        };
        match column.kind() {
            Kind::Numeric => all.extend(rows.iter().flat_map(|&at| by(&|x| x < column.value(at)))),
            Kind::Factor { levels } => {
                all.extend((0..1 << (levels - 1)).flat_map(|set| by(&|x| set >> x as u32 & 1 == 1)))
            }
        }
    }
    all
}

fn assert_splits_are_best(tree: &Tree, training: &Training, criterion: &str, min_rows: usize) {
    let left_over = |(left, right): &(Vec<usize>, Vec<usize>)| {
        impurity(training, criterion, left) + impurity(training, criterion, right)
    };
    let is_allowed = |(left, right): &(Vec<_>, Vec<_>)| left.len().min(right.len()) >= min_rows;
    assert!(tree.leaves() > 2);
    let mut pending = vec![(0, (0..training.table.rows).collect::<Vec<_>>())];
    while let Some((index, rows)) = pending.pop() {
        let node = &tree.nodes[index];
        let Some(split) = &node.split else { continue };
        let chosen =
            rows.iter().partition(|&&row| split.branch(training.table.row(row)) == Some(0));
        let others = divisions(training, &rows).into_iter().filter(is_allowed);
        assert!(is_allowed(&chosen));
        assert_close(left_over(&chosen), others.map(|d| left_over(&d)).fold(f64::MAX, f64::min));
        pending.extend(node.children().zip([chosen.0, chosen.1]));
    }
}

fn assert_every_method_is_best(
    training: &Training,
    criterion: &str,
    min_rows: usize,
    grow: impl Fn() -> Tree,
) {
    for method in METHODS {
        assert_splits_are_best(&with_method(method, &grow), training, criterion, min_rows);
    }
}

const RESPONSES: [(usize, &str); 6] = [
    (0, "squared_error"),
    (2, "gini"),
    (2, "entropy"),
    (4, "gini"),
    (4, "entropy"),
    (3, "misclass"),
];

#[test]
fn every_split_of_a_tree_is_the_best() {
    for (seed, (classes, criterion)) in (0..).zip(RESPONSES) {
        for is_weighted in [false, true] {
            let mut sample = Sample::new(seed, 90, &KINDS, 0.0);
            let training = sample.training(classes, is_weighted);
            let grow = || cart(&training, json!({"criterion": criterion}));
            assert_every_method_is_best(&training, criterion, 1, grow);
        }
    }
}

#[test]
fn the_best_threshold_leaves_enough_rows_on_each_side() {
    for (seed, (classes, criterion)) in (10..).zip(RESPONSES) {
        let mut sample = Sample::new(seed, 150, &[Kind::Numeric; 4], 0.0);
        let training = sample.training(classes, seed % 2 == 0);
        let grow = || cart(&training, json!({"criterion": criterion, "min_samples_leaf": 9}));
        assert_every_method_is_best(&training, criterion, 9, grow);
    }
}

#[test]
fn a_forest_that_sees_everything_splits_as_well() {
    for (seed, (classes, criterion)) in (20..).zip(RESPONSES) {
        let mut sample = Sample::new(seed, 90, &KINDS, 0.0);
        let training = sample.training(classes, false);
        let all =
            json!({"criterion": criterion, "n_trees": 1, "max_features": 4, "replace": false});
        let grow = || forest(&training, all.clone()).term(0).tree.into_owned();
        assert_every_method_is_best(&training, criterion, 1, grow);
    }
}

#[test]
fn a_forest_finds_the_best_side_for_missing_values() {
    for (seed, (classes, criterion)) in (30..).zip(RESPONSES) {
        for min_rows in [1, 4] {
            let mut sample = Sample::new(seed, 100, &[Kind::Numeric; 4], 0.2);
            let training = sample.training(classes, false);
            let all = json!({
                "criterion": criterion, "n_trees": 1, "max_features": 4, "replace": false,
                "min_samples_leaf": min_rows,
            });
            let grow = || forest(&training, all.clone()).term(0).tree.into_owned();
            assert_every_method_is_best(&training, criterion, min_rows, grow);
        }
    }
}

#[test]
fn threads_find_the_split_that_one_does() {
    let (job, pool) = (&Job::default(), rayon::ThreadPoolBuilder::new().num_threads(5).build());
    let mut sample = Sample::new(40, 40_000, &[Kind::Numeric; 2], 0.0);
    for (classes, criterion) in RESPONSES {
        let training = sample.training(classes, classes != 2);
        let changes = json!({"criterion": criterion, "max_depth": 2});
        let tree = pool.as_ref().unwrap().install(|| cart(&training, changes.clone()));
        // Competitors are searched on one thread.
        let learner: learn::cart::Settings = settings(&training, changes);
        for (index, node) in tree.nodes.iter().enumerate() {
            let mut rows = learn::competitors::rows_at(&tree, index, &training.table, job).unwrap();
            assert_eq!(rows.rows().len(), node.rows as usize);
            let Some(split) = &node.split else { continue };
            let offers = learner.competitors(&training, &mut rows, job).unwrap();
            assert_close(split.gain, offers.iter().map(|offer| offer.gain).fold(0.0, f64::max));
        }
    }
}
