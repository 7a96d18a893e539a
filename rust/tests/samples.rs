//! Random tables, and the models that the tests fit on them.

use rand::RngExt;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::data::{
    CodedRows, Column, FORCED_METHOD, Kind, Method, Reading, Response, Table, Training,
};
use crate::learn::{Learner, WholeTable, cart, forest};
use crate::model::forest::Forest;
use crate::support::job::Job;
use crate::support::random::stream;
use crate::tree::Tree;

/// Numeric columns take turns at being distinct, tied, distinct, and mostly zero.
pub const KINDS: [Kind; 4] =
    [Kind::Numeric, Kind::Numeric, Kind::Factor { levels: 3 }, Kind::Factor { levels: 7 }];

pub const METHODS: [Method; 5] =
    [Method::Quickest, Method::Lanes, Method::Histograms, Method::SortedLists, Method::SparseLists];

/// Runs `work`, in which the tables coded on this thread are searched by one method alone.
pub fn with_method<T>(method: Method, work: impl FnOnce() -> T) -> T {
    FORCED_METHOD.set(method);
    let result = work();
    FORCED_METHOD.set(Method::Quickest);
    result
}

pub struct Sample {
    kinds: Vec<Kind>,
    numbers: Vec<Vec<f64>>,
    codes: Vec<Vec<i32>>,
    values: Vec<f64>,
    labels: Vec<i32>,
    weights: Vec<f64>,
}

impl Sample {
    /// `missing` is the share of cells without a value.
    pub fn new(seed: u64, rows: usize, kinds: &[Kind], missing: f64) -> Self {
        let mut rng = stream(seed, 0);
        let (mut numbers, mut values) = (Vec::new(), vec![0.0; rows]);
        for (index, kind) in kinds.iter().enumerate() {
            let cell = |value: &mut f64| {
                let number = match *kind {
                    Kind::Factor { levels } => f64::from(rng.random_range(0..levels)),
                    Kind::Numeric if index % 2 == 0 => rng.random_range(-3.0..3.0),
                    Kind::Numeric if index % 4 == 3 && rng.random_bool(0.8) => 0.0,
                    Kind::Numeric if index % 4 == 3 => rng.random_range(-1.0..3.0),
                    Kind::Numeric => f64::from(rng.random_range(-2..4)),
                };
                *value += (2.0 * number).sin() + rng.random::<f64>();
                if rng.random_bool(missing) { f64::NAN } else { number }
            };
            numbers.push(values.iter_mut().map(cell).collect::<Vec<_>>());
        }
        let code = |number: &f64| if number.is_nan() { -1 } else { *number as i32 };
        let codes = numbers.iter().map(|column| column.iter().map(code).collect()).collect();
        let weights = (0..rows).map(|_| rng.random_range(0.2..5.0)).collect();
        Sample { kinds: kinds.to_vec(), numbers, codes, values, labels: Vec::new(), weights }
    }

    pub fn table(&self) -> Table<'_> {
        let column = |index: usize| match self.kinds[index] {
            Kind::Numeric => Column::Numeric(self.numbers[index][..].into()),
            Kind::Factor { levels } => Column::Factor { codes: &self.codes[index], levels },
        };
        Table { columns: (0..self.kinds.len()).map(column).collect(), rows: self.values.len() }
    }

    /// With no `classes`, the response is a number.
    pub fn training(&mut self, classes: usize, is_weighted: bool) -> Training<'_> {
        let label = |value: &f64| (value.floor() as i32).rem_euclid(classes.max(1) as i32);
        self.labels = self.values.iter().map(label).collect();
        let response = match classes {
            0 => Response::Numeric(&self.values),
            count => Response::Classes { labels: &self.labels, count },
        };
        Training { table: self.table(), response, weights: is_weighted.then_some(&self.weights) }
    }
}

/// Any learner's settings, read as those from Python are: full trees, but for the `changes`.
pub fn settings<S: DeserializeOwned>(training: &Training, changes: Value) -> S {
    let mut all = json!({
        "criterion": if training.response.kind().has_classes() { "gini" } else { "squared_error" },
        "cp": 0.0,
        "min_samples_split": 2,
        "min_samples_leaf": 1,
        "min_impurity_decrease": 0.0,
        "n_trees": 12,
        "max_features": 2,
        "sample_fraction": 1.0,
        "replace": true,
        "smoothing": 0.0,
        "seed": 1,
    });
    for (name, value) in changes.as_object().unwrap() {
        all[name] = value.clone();
    }
    serde_json::from_value(all).unwrap()
}

pub fn cart(training: &Training, changes: Value) -> Tree {
    let (settings, job): (cart::Settings, _) = (settings(training, changes), &Job::default());
    let mut coded = CodedRows::new(&training.table, Reading::EveryColumn, job).unwrap();
    settings.grow(training, &mut coded, WholeTable::default(), job).unwrap()
}

pub fn forest(training: &Training, changes: Value) -> Forest {
    let (settings, job): (forest::Settings, _) = (settings(training, changes), &Job::default());
    let target = &forest::Target::new(training, None, &settings);
    let grower = forest::ForestGrower::new(target, &settings, job).unwrap();
    let members = grower.members(&settings, 0..settings.n_trees).unwrap();
    forest::assemble(members, target, &settings, job).unwrap()
}

#[track_caller]
pub fn assert_close(found: f64, expected: f64) {
    assert!((found - expected).abs() <= 1e-8 * (1.0 + expected.abs()), "{found} is not {expected}");
}
