//! Any number of classes, any weights, any criterion. A node pays only for the classes that it holds.

use super::class_sides::{ClassSweep, GiniSides, ImpuritySides, gini_impurity};
use super::class_table::ClassTable;
use super::histogram::BinBuffers;
use super::threshold;
use super::{
    Candidate, Criterion, Division, LaneGain, LaneRows, NLogN, Objective, Outline, Scorer,
    SplitConstraints, Weighting, add_moments, room, subsets,
};
use crate::data::{ByPosition, RowBins, SortedList};
use crate::simd::vectorised;
use crate::tree::Node;

pub(super) struct Classes<'a> {
    labels: &'a [i32],
    weights: Option<&'a [f64]>,
    weighting: Weighting,
    criterion: Criterion,
    n_log_n: &'a NLogN,
    /// Each row's weight, and its class counted among those in the node.
    rows: ByPosition<(f64, u32)>,
    /// By class of the node, its weight and its rows.
    totals: Vec<f64>,
    sizes: Vec<u32>,
    weight: f64,
    tolerance: f64,
    /// Buffers for `load`. By class of the response: its weight and rows, which are zero between
    /// calls, and its number in the node. Then the node's classes.
    tally: Vec<[f64; 2]>,
    local_classes: Vec<u32>,
    met: Vec<u32>,
}

impl<'a> Classes<'a> {
    pub fn new(
        labels: &'a [i32],
        classes: usize,
        weights: Option<&'a [f64]>,
        criterion: Criterion,
        n_log_n: &'a NLogN,
    ) -> Self {
        Classes {
            labels,
            weights,
            weighting: Weighting::of(weights),
            criterion,
            n_log_n,
            rows: ByPosition::default(),
            totals: Vec::new(),
            sizes: Vec::new(),
            weight: 0.0,
            tolerance: 0.0,
            tally: vec![[0.0; 2]; classes],
            local_classes: vec![0; classes],
            met: vec![0; classes + 1],
        }
    }

    #[inline]
    fn gini_sides(&self) -> GiniSides<'_> {
        GiniSides::new(self.rows.lookup(), &self.totals, self.tolerance * self.weight)
    }

    #[inline]
    fn impurity_sides(&self) -> ImpuritySides<'_> {
        ImpuritySides::new(self.rows.lookup(), &self.totals, self.criterion, self.n_log_n)
    }

    /// For a factor, or by sorting the rows.
    #[inline]
    fn best_by(
        &self,
        sweep: impl ClassSweep,
        bins: &RowBins,
        buffers: &mut BinBuffers,
        constraints: SplitConstraints,
    ) -> Option<Candidate> {
        let (classes, tolerance) = (self.totals.len(), self.tolerance);
        if bins.ranks.is_factor {
            let rows = (self.rows.lookup(), classes, self.tally.len() == 2);
            return subsets::best(sweep, bins, buffers, rows, constraints, tolerance);
        }
        let list = bins.sort(room(&mut buffers.list, bins.rows()), &mut buffers.spare);
        let mut best = threshold::best(sweep, &list, constraints, tolerance)?;
        if let Division::ListCut { at, missing } = best.division {
            let low = bins.rank_at(list.packing.position(list.entries[at - 1]));
            best.division = Division::RankCut { low, missing };
        }
        Some(best)
    }
}

impl Scorer for Classes<'_> {
    fn load(&mut self, rows: &[u32]) -> Node {
        let Classes { labels, weights, tally, local_classes, met, totals, sizes, .. } = self;
        let (cells, tally, met) = (self.rows.reset(rows.len()), &mut tally[..], &mut met[..]);
        for (cell, &row) in cells.iter_mut().zip(rows) {
            let (weight, class) =
                (weights.map_or(1.0, |all| all[row as usize]), labels[row as usize] as u32);
            *cell = (weight, class);
            tally[class as usize] = add_moments(tally[class as usize], [weight, 1.0]);
        }
        let mut count = 0;
        if tally.len() <= 2 * rows.len() + 8 {
            for (class, own) in (0..).zip(&*tally) {
                met[count] = class;
                count += usize::from(own[1] > 0.0);
            }
        } else {
            // A class's number is stale unless it leads back to the class.
            for &(_, class) in &*cells {
                let known = local_classes[class as usize] as usize;
                if known >= count || met[known] != class {
                    (local_classes[class as usize], met[count]) = (count as u32, class);
                    count += 1;
                }
            }
            met[..count].sort_unstable();
        }
        totals.clear();
        sizes.clear();
        let take = |(local, &class): (usize, &u32)| {
            let [total, size] = std::mem::take(&mut tally[class as usize]);
            local_classes[class as usize] = local as u32;
            totals.push(total);
            sizes.push(size as u32);
            (class, total)
        };
        let node =
            Node::of_classes(rows.len(), met[..count].iter().enumerate().map(take).collect());
        if count == 1 {
            return node;
        }
        if count < tally.len() {
            cells.iter_mut().for_each(|cell| cell.1 = local_classes[cell.1 as usize]);
        }
        let logarithms = || 1.0 + node.weight.ln().abs();
        self.weight = node.weight;
        self.tolerance = super::relative_rounding(rows.len())
            * match self.criterion {
                Criterion::Entropy => node.weight * logarithms(),
                Criterion::GainRatio => logarithms(),
                _ => node.weight,
            };
        node
    }

    fn objective(&self) -> &dyn Objective {
        self
    }

    fn squared_residuals(&self, out: &mut Vec<f64>) {
        let (totals, per_weight) = (&self.totals[..], 1.0 / self.weight);
        let purity: f64 = totals.iter().map(|total| (total * per_weight).powi(2)).sum();
        let square = |&(weight, class): &(f64, u32)| {
            weight * weight * (1.0 - 2.0 * totals[class as usize] * per_weight + purity)
        };
        out.clear();
        out.extend(
            self.rows.lookup().values()[..self.sizes.iter().sum::<u32>() as usize]
                .iter()
                .map(square),
        );
    }
}

impl Objective for Classes<'_> {
    fn outline(&self) -> Outline<'_> {
        let max_gain = match (self.criterion, &self.totals[..]) {
            (Criterion::Gini, &[a, b]) => gini_impurity(a + b, a * a + b * b),
            _ => f64::INFINITY,
        };
        Outline {
            tolerance: self.tolerance,
            max_gain,
            lane_gain: LaneGain::Classes(self.criterion, self.n_log_n),
            classes: self.totals.len(),
            weighting: self.weighting,
        }
    }

    fn best_in_list(&self, list: &SortedList, constraints: SplitConstraints) -> Option<Candidate> {
        match self.criterion {
            Criterion::Gini => {
                threshold::best(self.gini_sides(), list, constraints, self.tolerance)
            }
            _ => threshold::best(self.impurity_sides(), list, constraints, self.tolerance),
        }
    }

    fn best_in_bins(
        &self,
        bins: &RowBins,
        buffers: &mut BinBuffers,
        constraints: SplitConstraints,
    ) -> Option<Candidate> {
        let Classes { criterion, n_log_n, tolerance, .. } = *self;
        let (cells, totals) = (self.rows.lookup().values(), &self.totals[..]);
        let table = ClassTable { cells, totals, criterion, n_log_n, tolerance };
        match self.criterion {
            _ if !bins.ranks.is_factor && table.suits(bins) => vectorised(
                #[inline(always)]
                || table.best(bins, buffers, constraints),
            ),
            Criterion::Gini => self.best_by(self.gini_sides(), bins, buffers, constraints),
            _ => self.best_by(self.impurity_sides(), bins, buffers, constraints),
        }
    }

    fn fill_lanes(&self, indices: &[u32], rows: &mut LaneRows) {
        rows.of_classes(indices, self.rows.lookup().values(), &self.sizes, &self.totals);
    }
}
