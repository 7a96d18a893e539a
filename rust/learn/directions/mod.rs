//! Weighted sums of numeric columns along which a response changes, for trees to split on.

mod network;
mod ridge;

pub use network::{Settings, first_layer};
pub use ridge::ridge;

/// Inputs and targets, both row by row, and both standardised.
pub struct Examples<'a> {
    pub inputs: &'a [f32],
    pub targets: &'a [f32],
    pub count: usize,
}

impl Examples<'_> {
    pub fn n_inputs(&self) -> usize {
        self.inputs.len() / self.count
    }

    pub fn n_targets(&self) -> usize {
        self.targets.len() / self.count
    }

    #[inline(always)]
    fn row(&self, row: usize) -> (&[f32], &[f32]) {
        let (width, n_targets) = (self.n_inputs(), self.n_targets());
        (&self.inputs[row * width..][..width], &self.targets[row * n_targets..][..n_targets])
    }
}
