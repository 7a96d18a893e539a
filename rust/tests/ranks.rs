//! Ranks and places against the values, and trees from them against those from sorted lists.

use rand::RngExt;

use super::samples::{Sample, assert_close};
use crate::data::{
    Column, Kind, NodeRanks, Packing, Ranks, Response, SortedColumns, Sorter, Training,
};
use crate::learn::{Learner, WholeTable, deviance};
use crate::support::job::Job;
use crate::support::random::stream;
use crate::tree::Tree;

#[test]
fn places_keep_the_order_of_the_values() {
    const ROWS: u32 = 80_000;
    let (mut rng, all) = (stream(3, 0), Vec::from_iter(0..ROWS));
    let odd = [0.0, -0.0, f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
    let node = &mut NodeRanks::default();
    for distinct in [1, 9, 3000, 20_000, 1 << 30] {
        let mut value = |_| match rng.random_range(0..200) {
            at @ 0..6 if distinct != 9 => odd[at],
            _ => f64::from(rng.random_range(0..distinct)) - 4.0,
        };
        let values: Vec<f64> = (0..ROWS).map(&mut value).collect();
        let column = Column::Numeric(values[..].into());
        let ranks = Ranks::new(&column, &all, &mut Sorter::default());
        // Each way of finding places has its turn among these.
        for size in [1, 2, 8, 9, 32, 33, 100, 250, 2000, 50_000] {
            let rows: Vec<u32> = (0..size).map(|_| rng.random_range(0..ROWS)).collect();
            let own = ranks.subset(&column, &rows, node);
            for (ranks, at) in [(&ranks, &rows[..]), (&own, &all[..size])] {
                node.read(ranks, at);
                let (packing, mut list) = (Packing::for_rows(size), vec![0; size]);
                node.sort((&column, ranks), at, packing, &mut list);
                let in_order = list.iter().map(|&entry| packing.position(entry));
                let cells: Vec<_> =
                    in_order.map(|at| (node.places()[at], values[rows[at] as usize])).collect();
                for pair in cells.windows(2) {
                    let [(place, value), (next_place, next)] = [pair[0], pair[1]];
                    let is_tied = value == next || (value.is_nan() && next.is_nan());
                    assert!(is_tied || value < next || next.is_nan());
                    assert_eq!(place == next_place, is_tied);
                }
                let (last_place, last) = cells[size - 1];
                assert_eq!(
                    (node.count(), node.has_missing),
                    (last_place as usize + 1, last.is_nan())
                );
                assert!(node.count() <= 3 * size);
            }
        }
    }
}

fn grow(training: &Training, mincut: usize, mindev: f64, mut sorted: SortedColumns) -> Tree {
    let settings = deviance::Settings { mincut, minsize: 2, mindev };
    settings.grow(training, &mut sorted, WholeTable::default(), &Job::default()).unwrap()
}

fn assert_ranks_grow_the_same_tree(training: &Training, mincut: usize, mindev: f64) {
    let (table, job) = (&training.table, &Job::default());
    let ranked = SortedColumns::unsorted(table).with_ranks(table, Vec::new(), job).unwrap();
    let [found, expected] = [ranked, SortedColumns::new(table, job).unwrap()]
        .map(|sorted| grow(training, mincut, mindev, sorted));
    assert!(found.leaves() > 8);
    for (own, other) in found.preorder().zip(expected.preorder()) {
        let [own, other] = [&found.nodes[own], &expected.nodes[other]];
        assert_eq!(
            (own.rows, own.value, own.is_leaf()),
            (other.rows, other.value, other.is_leaf())
        );
        if let (Some(own), Some(other)) = (&own.split, &other.split) {
            assert_eq!((own.column, &own.test), (other.column, &other.test));
            assert_close(own.gain, other.gain);
        }
    }
}

const KINDS: [Kind; 4] =
    [Kind::Numeric, Kind::Numeric, Kind::Factor { levels: 5 }, Kind::Factor { levels: 150 }];

#[test]
fn ranks_grow_the_tree_that_lists_do() {
    for seed in 0..8 {
        let mut sample = Sample::new(seed, 3000, &KINDS, if seed < 6 { 0.0 } else { 0.05 });
        let training = sample.training(0, seed % 2 == 1);
        assert_ranks_grow_the_same_tree(&training, 1 + seed as usize % 3 * 2, 0.0);
    }
}

#[test]
fn a_wild_response_leaves_no_trace_in_the_histograms_of_other_nodes() {
    let mut sample = Sample::new(9, 3000, &KINDS, 0.0);
    let training = sample.training(0, false);
    let mut values: Vec<f64> = (0..3000).map(|row| training.response.value(row)).collect();
    (values[7], values[1234]) = (1e14, -3e9);
    let training = Training { response: Response::Numeric(&values), ..training };
    assert_ranks_grow_the_same_tree(&training, 1, 0.0);
}

#[test]
fn large_nodes_in_pieces_grow_the_same_tree() {
    for (classes, is_weighted) in [(0, false), (0, true), (2, false)] {
        let mut sample = Sample::new(4, 100_000, &KINDS[..3], 0.0);
        assert_ranks_grow_the_same_tree(&sample.training(classes, is_weighted), 5, 1e-4);
    }
}

#[test]
fn a_histogram_survives_only_while_its_ranks_do() {
    let mut sample = Sample::new(5, 60_000, &KINDS[..2], 0.0);
    let mut training = sample.training(0, false);
    // Too many values to be few, and yet several rows to each.
    let round = |row| (training.table.columns[0].value(row) * 900.0).round();
    let rounded: Vec<f64> = (0..60_000).map(round).collect();
    training.table.columns[0] = Column::Numeric(rounded[..].into());
    assert_ranks_grow_the_same_tree(&training, 20, 0.0);
}
