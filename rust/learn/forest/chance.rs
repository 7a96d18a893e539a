//! The noise at a member's node, by which a factor of many levels is charged for [`Chance`].

use crate::data::{Response, Training};
use crate::split::{Criterion, NodeSearch};
use crate::support::chance::Chance;
use crate::tree::Node;

/// A factor of no more levels gains about as much by chance as a number does.
pub const MAX_FREE_LEVELS: u32 = 10;
/// In standard deviations. A factor that is drawn may have no rival, so noise must fail by itself.
const MARGIN: f64 = 1.0;

/// Buffers that outlast one node.
#[derive(Default)]
pub struct NoiseMeter {
    /// By position, a row's weighted residual.
    residuals: Vec<f64>,
    /// By class, its share of the node. Only the node's own classes are up to date.
    shares: Vec<f64>,
}

impl NoiseMeter {
    /// Classes enter as indicators, so a row's residual is then a vector.
    pub fn measure(
        &mut self,
        bag: &Training,
        criterion: Criterion,
        node: &Node,
        search: &NodeSearch,
    ) -> Chance {
        let rows = search.columns.rows;
        let shares = || node.class_weights().iter().map(|&(_, weight)| weight / node.weight);
        let [purity, cubes] = [2, 3].map(|power| shares().map(|p| p.powi(power)).sum::<f64>());
        let add = |[squares, fourths]: [f64; 2], square: f64| {
            [squares + square, fourths + square * square]
        };
        // What a square is measured in, which keeps its own square within range.
        let mut unit = 1.0;
        let [squares, fourth_powers] = if let Response::Classes { labels, count } = bag.response {
            self.shares.resize(count, 0.0);
            for (&(class, _), share) in node.class_weights().iter().zip(shares()) {
                self.shares[class as usize] = share;
            }
            let square = |&row: &u32| {
                let share = self.shares[labels[row as usize] as usize];
                bag.weight(row as usize).powi(2) * (1.0 - 2.0 * share + purity)
            };
            rows.iter().map(square).fold([0.0; 2], add)
        } else {
            self.residuals.clear();
            search.scorer.residuals(&mut self.residuals);
            unit = self.residuals.iter().fold(f64::MIN_POSITIVE, |most, c| most.max(c * c));
            let per_unit = 1.0 / unit;
            self.residuals.iter().map(|own| own * own * per_unit).fold([0.0; 2], add)
        };
        let rows = rows.len() as f64;
        // The fall in squared error, or in the Gini index, that a fixed split brings on average.
        let fall = unit * squares / node.weight * rows / (rows - 1.0);
        let (gini, classes) = (1.0 - purity, node.class_weights().len() as f64);
        let (noise, axes) = match criterion {
            Criterion::SquaredError => (fall, 1.0),
            Criterion::Poisson => (fall / node.value, 1.0),
            Criterion::Gini => {
                // The trace of the indicators' covariance, squared, over that of its square.
                let axes = gini * gini / (purity - 2.0 * cubes + purity * purity);
                let axes = axes.max(1.0).min(classes - 1.0);
                (fall / axes, axes)
            }
            Criterion::Entropy => (fall / gini / 2.0, classes - 1.0),
            // Over the information of an even split.
            Criterion::GainRatio => (fall / gini / node.weight, classes - 1.0),
            // Its gain is no square, so this is only of the right size, for levels of a few rows.
            Criterion::Misclass => (fall / gini * (1.0 - shares().fold(0.0, f64::max)) * 3.0, 1.0),
        };
        Chance {
            noise,
            skewness: Chance::skewness_of(squares, fourth_powers, rows),
            further_axes: (axes - 1.0).max(0.0).sqrt(),
            margin: MARGIN,
        }
    }
}
