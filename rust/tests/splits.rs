//! The search for a split, against trying every division of every node.

use serde_json::json;

use super::samples::{KINDS, Sample, assert_close, cart, forest};
use crate::data::{Kind, Training};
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
            rows.iter().partition(|&&row| goes_left(column.value(row)))
        };
        match column.kind() {
            Kind::Numeric => all.extend(rows.iter().map(|&at| by(&|x| x < column.value(at)))),
            Kind::Factor { levels } => {
                all.extend((1..1 << (levels - 1)).map(|set| by(&|x| set >> x as u32 & 1 == 1)))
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
            let tree = cart(&training, json!({"criterion": criterion}));
            assert_splits_are_best(&tree, &training, criterion, 1);
        }
    }
}

#[test]
fn the_best_threshold_leaves_enough_rows_on_each_side() {
    for (seed, (classes, criterion)) in (10..).zip(RESPONSES) {
        let mut sample = Sample::new(seed, 150, &[Kind::Numeric; 3], 0.0);
        let training = sample.training(classes, seed % 2 == 0);
        let tree = cart(&training, json!({"criterion": criterion, "min_samples_leaf": 9}));
        assert_splits_are_best(&tree, &training, criterion, 9);
    }
}

#[test]
fn a_forest_that_sees_everything_splits_as_well() {
    for (seed, (classes, criterion)) in (20..).zip(RESPONSES) {
        let mut sample = Sample::new(seed, 90, &KINDS, 0.0);
        let training = sample.training(classes, false);
        let all =
            json!({"criterion": criterion, "n_trees": 1, "max_features": 4, "replace": false});
        assert_splits_are_best(&forest(&training, all).term(0).tree, &training, criterion, 1);
    }
}
