//! A forest, against its members taken one by one.

use serde_json::json;

use super::samples::{KINDS, Sample, assert_close, forest};
use crate::format::{Saved, Writer};
use crate::model::{Model, Output};
use crate::support::job::Job;
use crate::tree::TreeSum;

#[test]
fn a_forest_answers_with_the_mean_of_its_trees() {
    for (seed, classes) in (0..).zip([0, 2, 3, 9]) {
        let mut sample = Sample::new(seed, 300, &KINDS, 0.1);
        let model = forest(&sample.training(classes, seed % 2 == 0), json!({"max_depth": 6}));
        let new = Sample::new(seed + 100, 200, &KINDS, 0.1);
        let (table, width, job) = (new.table(), classes.max(1), &Job::default());

        let mut expected = vec![0.0; table.rows * width];
        for tree in (0..model.terms()).map(|index| model.term(index).tree) {
            for (row, sums) in expected.chunks_mut(width).enumerate() {
                match classes {
                    0 => sums[0] += tree.nodes[tree.descend(0, table.row(row))].value,
                    _ => tree.add_proba(0, table.row(row), sums),
                }
            }
        }
        let mut found = vec![0.0; expected.len()];
        let output = if classes == 0 { Output::Answer } else { Output::Proba };
        model.predict(&table, output, &mut found, job).unwrap();
        for (found, sum) in found.into_iter().zip(expected) {
            assert_close(found, sum / model.terms() as f64);
        }
    }
}

#[test]
fn the_seed_alone_decides_a_forest() {
    let mut sample = Sample::new(5, 200, &KINDS, 0.1);
    let training = sample.training(0, true);
    let saved = |threads: usize, seed: u64| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let (model, mut bytes) =
            (pool.install(|| forest(&training, json!({"seed": seed}))), vec![]);
        model.write(&mut Writer(&mut bytes)).unwrap();
        bytes
    };
    assert!(saved(1, 1) == saved(3, 1) && saved(1, 1) != saved(1, 2));
}
