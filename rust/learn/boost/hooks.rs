//! What the caller may add to a fit of local rows. All of it is by row, in the table's order.

use crate::support::error::Result;

/// Each row's gradient and hessian before its weight, and the mean loss.
pub type Terms = (Vec<f64>, Vec<f64>, f64);

type Callback<'a, T> = Box<dyn Fn(Vec<f64>) -> Result<T> + Send + Sync + 'a>;
pub type Objective<'a> = Callback<'a, Terms>;
pub type Metric<'a> = Callback<'a, f64>;

#[derive(Default)]
pub struct Hooks<'a> {
    /// From the training rows' scores to their terms, for a user's own loss.
    pub objective: Option<Objective<'a>>,
    /// From the validation rows' values or class probabilities to a figure that stands in for the
    /// loss. Lower is better.
    pub metric: Option<Metric<'a>>,
    /// The scores that the training rows and the validation rows start from, in place of a constant.
    pub offsets: Option<[Vec<f64>; 2]>,
}
