//! Forms compiled from trees to answer quickly.

pub mod compact;
pub mod key;
pub mod shallow;
pub mod shap;
pub mod sparse_block;
pub mod tile;
