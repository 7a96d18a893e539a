//! The noise at a member's node, by which a factor of many levels is charged for [`Chance`].

use crate::data::{Column, Response, Training};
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
    /// The node's rows as (group, class, position), sorted.
    by_group: Vec<(u32, i32, u32)>,
    /// The squared residual of each row, or of each group's sum.
    squares: Vec<f64>,
}

impl NoiseMeter {
    /// With `groups`, it is for a factor that is constant within them: their rows then err together.
    pub fn measure(
        &mut self,
        bag: &Training,
        groups: Option<&[u32]>,
        criterion: Criterion,
        node: &Node,
        search: &NodeSearch,
    ) -> Chance {
        let shares = || node.class_weights().iter().map(|&(_, weight)| weight / node.weight);
        let [purity, cubes] = [2, 3].map(|power| shares().map(|p| p.powi(power)).sum::<f64>());
        match groups {
            Some(groups) => self.square_by_group(bag, groups, node, purity, search),
            None => search.scorer.squared_residuals(&mut self.squares),
        }
        let (units, total) = (self.squares.len() as f64, sum(&self.squares, |own| own));
        // As shares of their total, so that their own squares stay within range.
        let per_total = 1.0 / total.max(f64::MIN_POSITIVE);
        let concentration = sum(&self.squares, |own| (own * per_total).powi(2));
        // The fall in squared error, or in the Gini index, that a fixed split brings on average.
        let fall = total / node.weight * units / (units - 1.0).max(1.0);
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
            skewness: Chance::skewness_of(1.0, concentration, units),
            further_axes: (axes - 1.0).max(0.0).sqrt(),
            further_rows: f64::from(node.rows) / units - 1.0,
            margin: MARGIN,
        }
    }

    /// Classes enter as indicators, so a residual is then a vector. `purity` is the sum of the
    /// squares of the node's class shares.
    fn square_by_group(
        &mut self,
        bag: &Training,
        groups: &[u32],
        node: &Node,
        purity: f64,
        search: &NodeSearch,
    ) {
        let NoiseMeter { residuals, shares, by_group, squares } = self;
        let (rows, mut labels) = (search.columns.rows, None);
        if let Response::Classes { labels: all, count } = bag.response {
            labels = Some(all);
            shares.resize(count, 0.0);
            for &(class, weight) in node.class_weights() {
                shares[class as usize] = weight / node.weight;
            }
        } else {
            residuals.clear();
            search.scorer.residuals(residuals);
        }
        let square = |unit: &[(u32, i32, u32)]| {
            if labels.is_none() {
                return unit.iter().map(|row| residuals[row.2 as usize]).sum::<f64>().powi(2);
            }
            let (mut weight, mut own_squares, mut product) = (0.0, 0.0, 0.0);
            for class in unit.chunk_by(|a, b| a.1 == b.1) {
                let own: f64 =
                    class.iter().map(|row| bag.weight(rows[row.2 as usize] as usize)).sum();
                (weight, own_squares) = (weight + own, own_squares + own * own);
                product += own * shares[class[0].1 as usize];
            }
            own_squares - 2.0 * weight * product + weight * weight * purity
        };
        let entries = (0..).zip(rows).map(|(position, &row)| {
            (groups[row as usize], labels.map_or(0, |labels| labels[row as usize]), position)
        });
        squares.clear();
        by_group.clear();
        by_group.extend(entries);
        by_group.sort_unstable();
        squares.extend(by_group.chunk_by(|a, b| a.0 == b.0).map(square));
    }
}

/// In four parts, so that no addition waits for the last.
fn sum(values: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    let (fours, rest) = values.as_chunks::<4>();
    let add = |sums: [f64; 4], four: &[f64; 4]| std::array::from_fn(|at| sums[at] + term(four[at]));
    fours.iter().fold([0.0; 4], add).into_iter().chain(rest.iter().map(|&own| term(own))).sum()
}

/// Whether all the rows of each group have one value, as copies do.
pub fn is_constant_within(groups: &[u32], column: &Column) -> bool {
    // Groups are numbered as they first appear.
    let mut firsts = Vec::new();
    groups.iter().enumerate().all(|(row, &group)| {
        let value = column.value(row).to_bits();
        firsts.resize(firsts.len().max(group as usize + 1), value);
        firsts[group as usize] == value
    })
}
