//! Format 3: the records that differ from those of format 2.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

/// A forest is a list of these, an [`OutOfBag`], a list with the least probability of each class,
/// an [`Assessment`], and then a list of these that predict the stretch.
#[derive(Serialize, Deserialize)]
pub struct Member<'a> {
    /// A run of [`ArchivedNode`](super::v1::ArchivedNode)s.
    #[serde(borrow, with = "serde_bytes")]
    pub archive: Cow<'a, [u8]>,
    pub leaf_responses: Cow<'a, [(f64, f32)]>,
    pub gains: Cow<'a, [(u32, f64)]>,
}

#[derive(Serialize, Deserialize)]
pub struct OutOfBag<'a> {
    pub predictions: Cow<'a, [f64]>,
    pub curve: Cow<'a, [[f64; 2]]>,
    pub confusion: Vec<((u32, u32), f64)>,
}

#[derive(Serialize, Deserialize)]
pub struct Assessment<'a> {
    pub permutation_importance: Cow<'a, [f64]>,
    pub calibration: Cow<'a, [f64]>,
}
