//! Any model as a weighted sum of trees: the one view that SHAP and the exporters need.

use std::borrow::Cow;

use super::Tree;

pub struct ScaledTree<'a> {
    /// Its nodes carry the weight of the training rows that reached them.
    pub tree: Cow<'a, Tree>,
    pub scale: f64,
    /// The output to which a regression tree adds its value. A classification tree has `None`,
    /// and adds its class shares to all outputs.
    pub output: Option<usize>,
}

/// The model's outputs before any link function are `base + Σ scale × tree`.
pub trait TreeSum: Send + Sync {
    /// One entry for each output.
    fn base(&self) -> Vec<f64>;
    fn terms(&self) -> usize;
    fn term(&self, index: usize) -> ScaledTree<'_>;
}
