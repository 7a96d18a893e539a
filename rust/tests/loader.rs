//! An altered payload is refused, or gives a model that is safe to use.

use std::path::Path;

use rand::RngExt;
use serde_json::Value;

use super::samples::Sample;
use crate::data::{Kind, ResponseKind, Signature};
use crate::format::{Saved, Version, Writer, load};
use crate::model::Output;
use crate::model::SingleTree;
use crate::model::bart::Posterior;
use crate::model::boosting::Booster;
use crate::model::forest::Forest;
use crate::support::job::Job;
use crate::support::random::{Stream, stream};

const ALTERATIONS: usize = 300;

/// The signature and the payload of a file in the first format, whose fixtures never change.
fn fixture(name: &str) -> (Signature, Vec<u8>) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/saving/fixtures/format1");
    let file = std::fs::read(folder.join(format!("{name}.tw"))).unwrap();
    let header_bytes = u64::from_le_bytes(file[12..20].try_into().unwrap());
    let (header, payload) = file[28..file.len() - 32].split_at(header_bytes as usize);
    let schema = &serde_json::from_slice::<Value>(header).unwrap()["schema"];
    let levels = |variable: &Value| variable["levels"].as_array().unwrap().len();
    let kind = |variable: &Value| match variable["kind"] == "factor" {
        true => Kind::Factor { levels: levels(variable) as u32 },
        false => Kind::Numeric,
    };
    let response = match levels(&schema["response"]) {
        0 => ResponseKind::Numeric,
        count => ResponseKind::Classes(count),
    };
    let kinds = schema["predictors"].as_array().unwrap().iter().map(kind).collect();
    (Signature::new(kinds, response), payload.to_vec())
}

fn altered(payload: &[u8], rng: &mut Stream) -> Vec<u8> {
    let (mut bytes, at) = (payload.to_vec(), rng.random_range(0..payload.len()));
    match rng.random_range(0..6) {
        0 => bytes[at] ^= 1 << rng.random_range(0..8),
        1 => bytes[at] = rng.random_range(0..8),
        2 => bytes[at] = bytes[at].wrapping_add(1),
        3 => drop(bytes.remove(at)),
        // The largest count or index that 32 bits hold.
        4 => drop(bytes.splice(at..=at, [0xff, 0xff, 0xff, 0xff, 0x0f])),
        _ => bytes.swap(at, rng.random_range(0..payload.len())),
    }
    bytes
}

/// Goes through every predictor of the model, and returns its payload.
fn exercise(model: &impl Saved, rows: &Sample) -> Vec<u8> {
    let (table, response, job) = (rows.table(), model.signature().response, &Job::default());
    for &output in &[Output::Answer, Output::Proba][..1 + usize::from(response.has_classes())] {
        let width = model.width(output);
        model.predict(&table, output, &mut vec![0.0; table.rows * width], job).unwrap();
        for row in (0..4).map(|row| Vec::from_iter((0..table.columns.len()).map(table.row(row)))) {
            model.predict_one(&row, output, &mut vec![0.0; width]);
        }
    }
    assert!((0..model.terms()).all(|index| model.term(index).tree.leaves() > 0));
    let mut payload = Vec::new();
    model.write(&mut Writer(&mut payload)).unwrap();
    payload
}

fn assert_withstands_alteration<M: Saved>(names: &[&str]) {
    let mut rng = stream(7, 0);
    for name in names {
        let (signature, first) = fixture(name);
        let rows = Sample::new(1, 40, &signature.kinds, 0.1);
        let open = |bytes: &[u8], version| load::<M>(bytes, version, signature.clone());
        let latest = exercise(&open(&first, Version::One).unwrap(), &rows);
        assert_eq!(exercise(&open(&latest, Version::Three).unwrap(), &rows), latest);
        for (payload, version) in [(first, Version::One), (latest, Version::Three)] {
            assert!(open(&payload[..payload.len() - 1], version).is_err());
            assert!(open(&[&payload[..], &[0]].concat(), version).is_err());
            let models = (0..ALTERATIONS).flat_map(|_| open(&altered(&payload, &mut rng), version));
            let n_opened = models.inspect(|model| drop(exercise(model, &rows))).count();
            assert!((1..ALTERATIONS).contains(&n_opened), "{name}: {n_opened} opened");
        }
    }
}

#[test]
fn altered_trees() {
    assert_withstands_alteration::<SingleTree>(&["tree", "cart", "c45", "id3"]);
}

#[test]
fn altered_forests() {
    assert_withstands_alteration::<Forest>(&["forest_classes", "forest_numbers"]);
}

#[test]
fn altered_boosters() {
    assert_withstands_alteration::<Booster>(&["boost_classes", "boost_poisson"]);
}

#[test]
fn altered_posteriors() {
    assert_withstands_alteration::<Posterior>(&["bart_classes", "bart_numbers"]);
}
