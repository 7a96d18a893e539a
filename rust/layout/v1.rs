//! Format 1. Frozen: the order of fields and of variants is the layout.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

/// A tree is a list of these.
#[derive(Deserialize)]
pub struct Node<'a> {
    pub rows: u32,
    pub weight: f64,
    pub value: f64,
    pub squared_error: f64,
    pub class_weights: Box<[(u32, f64)]>,
    pub split: Option<Split<'a>>,
    pub first_child: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Split<'a> {
    pub column: u32,
    pub test: Test<'a>,
    pub surrogates: Vec<Surrogate<'a>>,
    pub missing: Missing,
    pub gain: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Surrogate<'a> {
    pub column: u32,
    pub test: Test<'a>,
    pub agreement: f64,
    pub adjusted: f64,
}

#[derive(Serialize, Deserialize)]
pub enum Test<'a> {
    Below { threshold: f64, digits: u8, flipped: bool },
    AtMost { threshold: f64 },
    Present,
    Levels([Cow<'a, [u32]>; 2]),
    EachLevel { levels: u32 },
}

#[derive(Serialize, Deserialize)]
pub enum Missing {
    Left,
    Right,
    Stop,
    Spread,
}

/// A forest is a list of these, and then an [`OutOfBag`].
#[derive(Serialize, Deserialize)]
pub struct Member<'a> {
    /// A run of [`ArchivedNode`]s.
    #[serde(borrow, with = "serde_bytes")]
    pub archive: Cow<'a, [u8]>,
    pub leaf_responses: Cow<'a, [(f64, f32)]>,
    pub gains: Cow<'a, [(u32, f64)]>,
    pub permutation_importance: Cow<'a, [(u32, f64)]>,
}

#[derive(Serialize, Deserialize)]
pub enum ArchivedNode<'a> {
    Split { column: u32, test: Test<'a>, missing: Missing, gain: f32 },
    Mean { rows: u32, weight: Amount, value: f64, squared_error: Amount },
    Pure { rows: u32, class: u32, weight: Amount },
    Mixed { rows: u32, class_weights: Vec<(u32, Amount)> },
}

/// Most amounts are small counts, which take two bytes this way.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Amount {
    Whole(u32),
    Real(f64),
}

#[derive(Serialize, Deserialize)]
pub struct OutOfBag<'a> {
    pub predictions: Cow<'a, [f64]>,
    pub curve: Cow<'a, [[f64; 2]]>,
    pub confusion: Vec<((u32, u32), u64)>,
    pub calibration: Cow<'a, [f64]>,
}

/// A booster is this, the starting scores, a list of trees, and then [`Curves`].
#[derive(Deserialize)]
pub enum Loss {
    Squared,
    Absolute,
    Quantile(#[expect(dead_code, reason = "the header has it too")] f64),
    Poisson,
    Logistic,
    Multinomial,
}

#[derive(Serialize, Deserialize)]
pub struct Curves<'a> {
    pub train: Cow<'a, [f64]>,
    pub validation: Cow<'a, [f64]>,
    pub best_rounds: usize,
}

/// BART is a list of these, an offset, a unit, and then a list of [`Chain`]s.
#[derive(Serialize, Deserialize)]
pub struct Coding<'a> {
    pub predictor: u32,
    pub scheme: Scheme<'a>,
}

#[derive(Serialize, Deserialize)]
pub enum Scheme<'a> {
    Cuts(Cow<'a, [f64]>),
    Levels(Cow<'a, [u8]>),
}

#[derive(Serialize, Deserialize)]
pub struct Chain<'a> {
    pub trees: Vec<History<'a>>,
    pub trace: Cow<'a, [f64]>,
    pub proposed: [u64; 4],
    pub accepted: [u64; 4],
}

#[derive(Serialize, Deserialize)]
pub struct History<'a> {
    pub runs: Cow<'a, [(u8, u32)]>,
    pub steps: Vec<Step>,
    pub leaf_rows: Cow<'a, [u32]>,
    pub values: Cow<'a, [i32]>,
}

#[derive(Serialize, Deserialize)]
pub struct Step {
    pub column: u32,
    pub from: u8,
    pub to: u8,
    pub moved: Moved,
}

#[derive(Serialize, Deserialize)]
pub enum Moved {
    Range { first: u8, last: u8 },
    Set(Box<[u64; 4]>),
}
