//! Format 2: the records that differ from those of format 1.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::v1::Split;

/// A tree is a list of these.
#[derive(Serialize, Deserialize)]
pub struct Node<'a> {
    pub rows: u32,
    pub weight: f64,
    pub value: f64,
    pub stats: Stats<'a>,
    pub split: Option<Split<'a>>,
    pub first_child: u32,
}

#[derive(Serialize, Deserialize)]
pub enum Stats<'a> {
    Numeric { squared_error: f64 },
    Classes(Cow<'a, [(u32, f64)]>),
    Counts { events: f64, exposure: f64, deviance: f64 },
}

/// A booster is this, the starting scores, a list of trees, and then optional curves.
#[derive(Serialize, Deserialize)]
pub enum Link {
    Identity,
    Log,
    Logit,
    Softmax,
    Probit,
}

/// A forest is a list of [`Member`](super::v1::Member)s, this, and then a list with the least
/// probability of each class.
#[derive(Serialize, Deserialize)]
pub struct OutOfBag<'a> {
    pub predictions: Cow<'a, [f64]>,
    pub curve: Cow<'a, [[f64; 2]]>,
    pub confusion: Vec<((u32, u32), f64)>,
    pub calibration: Cow<'a, [f64]>,
}
