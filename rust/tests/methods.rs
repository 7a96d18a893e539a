//! Bins against the values, and the trees of each method of search against the others'.

use rand::RngExt;
use serde_json::json;

use super::samples::{METHODS, Sample, assert_close, cart, forest, with_method};
use crate::data::{BinFinder, CodedRows, Column, Kind, Method, Reading, Response, Table, Training};
use crate::learn::forest::equal_rows::EqualRows;
use crate::support::job::Job;
use crate::support::random::stream;
use crate::tree::{Node, Tree, TreeSum};

#[test]
fn bins_keep_the_order_of_the_values() {
    const ROWS: u32 = 80_000;
    let (mut rng, finder) = (stream(3, 0), &mut BinFinder::default());
    let odd = [0.0, -0.0, f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
    for (distinct, zeros) in [(1, 0), (9, 0), (3000, 0), (20_000, 0), (1 << 30, 0), (9000, 170)] {
        let mut value = |_| match rng.random_range(0..200) {
            at @ 0..6 if distinct != 9 => odd[at],
            at if at < zeros => 0.0,
            _ => f64::from(rng.random_range(0..distinct)) - 4.0,
        };
        let values: Vec<f64> = (0..ROWS).map(&mut value).collect();
        let table = Table { columns: vec![Column::Numeric(values[..].into())], rows: values.len() };
        let coding = CodedRows::new(&table, Reading::DrawnColumns, &Job::default()).unwrap().coding;
        // Each way of finding local ranks has its turn among these.
        for size in [1, 2, 8, 9, 32, 33, 100, 250, 2000, 50_000] {
            let rows: Vec<u32> = (0..size).map(|_| rng.random_range(0..ROWS)).collect();
            let (own, positions) = (coding.subset(&table, &rows, |_| false, finder).0, 0..size);
            for (coding, indices) in [(&*coding, &rows), (&own, &positions.collect())] {
                let ranks = coding.columns[0].ranks.as_ref().unwrap();
                let bins = finder.find(ranks, indices, (&table.columns[0], &rows));
                let mut cells = Vec::new();
                bins.for_each(|at, bin| cells.push((bin, values[rows[at as usize] as usize])));
                cells.sort_by_key(|cell| cell.0);
                for (&(bin, value), &(next_bin, next)) in cells.iter().zip(&cells[1..]) {
                    let is_tied = value == next || (value.is_nan() && next.is_nan());
                    assert!(is_tied || value < next || next.is_nan());
                    assert_eq!(bin == next_bin, is_tied);
                }
                let (last_bin, last) = cells[cells.len() - 1];
                let is_last = last_bin as usize + 1 == bins.count();
                assert_eq!(bins.has_missing && is_last, last.is_nan());
                assert!((last_bin as usize) < bins.count() && bins.count() <= 3 * rows.len());
            }
        }
    }
}

#[test]
fn a_forced_method_leaves_a_column_no_other_form() {
    let sample = Sample::new(0, 200, &[Kind::Numeric; 4], 0.0);
    for method in [Method::Lanes, Method::Histograms, Method::SortedLists, Method::SparseLists] {
        for reading in [Reading::EveryColumn, Reading::DrawnColumns] {
            let code = || CodedRows::new(&sample.table(), reading, &Job::default()).unwrap();
            let CodedRows { coding, sparse, .. } = with_method(method, code);
            let counts =
                [coding.ranked, coding.listed, sparse.map_or(0, |own| own.columns().len())];
            let expected = match method {
                Method::SortedLists => [0, 4, 0],
                Method::SparseLists => [0, 0, 4],
                _ => [4, 0, 0],
            };
            assert_eq!(counts, expected);
        }
    }
}

fn assert_methods_agree(methods: &[Method], grow: impl Fn() -> Tree) {
    let expected = with_method(Method::SortedLists, &grow);
    assert!(expected.leaves() > 3);
    for &method in methods {
        let found = with_method(method, &grow);
        for (own, other) in found.preorder().zip(expected.preorder()) {
            let [own, other] = [&found.nodes[own], &expected.nodes[other]];
            let outline = |node: &Node| (node.rows, node.value, node.is_leaf());
            assert_eq!(outline(own), outline(other), "{method:?}");
            let (Some(own), Some(other)) = (&own.split, &other.split) else { continue };
            let [tests, other_tests] = [own, other].map(|split| {
                let surrogates = split.surrogates.iter().map(|each| (each.column, &each.test));
                (split.column, &split.test, split.missing, Vec::from_iter(surrogates))
            });
            assert_eq!(tests, other_tests, "{method:?}");
            assert_close(own.gain, other.gain);
        }
    }
}

const NUMBER: Kind = Kind::Numeric;
const KINDS: [Kind; 6] =
    [NUMBER, NUMBER, NUMBER, NUMBER, Kind::Factor { levels: 5 }, Kind::Factor { levels: 40 }];
const RESPONSES: [(usize, &str); 8] = [
    (0, "squared_error"),
    (0, "poisson"),
    (2, "gini"),
    (2, "entropy"),
    (5, "gini"),
    (5, "entropy"),
    (3, "gain_ratio"),
    (3, "misclass"),
];

#[test]
fn every_method_grows_the_same_tree_and_surrogates() {
    for (seed, (classes, criterion)) in (0..).zip(RESPONSES.repeat(4)) {
        let mut sample = Sample::new(seed, 400, &KINDS, if seed < 16 { 0.0 } else { 0.1 });
        let training = sample.training(classes, seed / 8 % 2 == 1);
        let counts = Vec::from_iter((0..400).map(|row| training.response.value(row).abs().floor()));
        let response =
            if criterion == "poisson" { Response::Numeric(&counts) } else { training.response };
        let changes = json!({"criterion": criterion, "min_samples_leaf": 1 + seed % 3 * 2});
        let training = &Training { response, ..training };
        assert_methods_agree(&METHODS, || cart(training, changes.clone()));
    }
}

#[test]
fn every_method_grows_the_same_forest() {
    for (seed, (classes, criterion)) in (0..).zip(RESPONSES.repeat(4)) {
        // More columns than one tile holds, with gaps that are placed and gaps too few for that.
        let mut sample =
            Sample::new(seed, 200, &[NUMBER; 20], [0.0, 0.02, 0.2, 0.0][seed as usize / 8]);
        let training = sample.training(classes, seed >= 24);
        let changes = json!({
            "criterion": criterion.replace("poisson", "squared_error"), "n_trees": 1,
            "max_features": 3 + seed % 2 * 15, "min_samples_leaf": 1 + seed % 3,
        });
        assert_methods_agree(&METHODS, || {
            forest(&training, changes.clone()).term(0).tree.into_owned()
        });
    }
}

#[test]
fn stand_ins_for_equal_rows_grow_the_same_forest() {
    const FEW: [Kind; 3] = [Kind::Factor { levels: 3 }, NUMBER, Kind::Factor { levels: 4 }];
    for (seed, (classes, criterion)) in (0..).zip(RESPONSES[..6].repeat(4)) {
        let mut sample = Sample::new(seed, 24_000, &FEW, if seed < 12 { 0.0 } else { 0.1 });
        let training = sample.training(classes, seed / 6 % 2 == 1);
        let sizes = Vec::from_iter((0..24_000).map(|row| training.response.value(row).abs()));
        let response = if classes == 0 { Response::Numeric(&sizes) } else { training.response };
        let least = if classes == 0 { [1, 30][seed as usize / 12] } else { 1 + seed % 5 };
        let keys = &mut vec![0; 24_000];
        training.table.add_row_keys(keys);
        assert!(EqualRows::new(keys, response, least as usize).is_some());
        let changes = json!({
            "criterion": criterion, "n_trees": 1, "max_features": 3, "min_samples_leaf": least,
        });
        let grow = || forest(&Training { response, ..training.clone() }, changes.clone());
        let [found, expected] = [Method::Quickest, Method::Histograms]
            .map(|method| with_method(method, grow).term(0).tree.into_owned());
        assert!(expected.leaves() > 30 && found.nodes.len() == expected.nodes.len());
        for (own, other) in found.nodes.iter().zip(&expected.nodes) {
            let test = |node: &Node| node.split.clone().map(|split| (split.column, split.test));
            assert_eq!((own.rows, test(own)), (other.rows, test(other)));
            assert_close(own.weight, other.weight);
            assert_close(own.deviance(), other.deviance());
        }
    }
}

#[test]
fn nodes_that_threads_share_grow_the_same_tree() {
    for (classes, is_weighted) in [(0, false), (0, true), (2, false), (4, false)] {
        let mut sample = Sample::new(4, 70_000, &KINDS[..5], 0.01);
        let training = sample.training(classes, is_weighted);
        let methods = [Method::Quickest, Method::Histograms];
        assert_methods_agree(&methods, || cart(&training, json!({"max_depth": 4})));
    }
}
