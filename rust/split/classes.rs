//! Any number of classes, any weights, any criterion. A node pays only for the classes that it holds.

use super::class_sides::{ClassSweep, GiniSides, ImpuritySides, gini_impurity};
use super::histogram::{BinBuffers, cleared};
use super::threshold::{self, BestCut};
use super::{
    Candidate, Criterion, Division, LaneGain, LaneRows, NLogN, Objective, Outline, Scorer, Side,
    SplitConstraints, Weighting, room, subsets,
};
use crate::data::{ByPosition, RowBins, SortedList};
use crate::tree::Node;

/// A table of bins by classes that has more cells for each row costs more than sorting the rows.
const MAX_CELLS_PER_ROW: usize = 2;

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
    /// Buffers for `load`: by class of the response, its weight, rows and number in the node, of
    /// which the first two are zero between calls; and the classes met.
    tally: Vec<(f64, u32, u32)>,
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
            tally: vec![(0.0, 0, 0); classes],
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
        if bins.count() * classes <= MAX_CELLS_PER_ROW * bins.rows() {
            return self.best_in_table(sweep, bins, buffers, constraints);
        }
        let list = bins.sort(room(&mut buffers.list, bins.rows()), &mut buffers.spare);
        let mut best = threshold::best(sweep, &list, constraints, tolerance)?;
        if let Division::ListCut { at, missing } = best.division {
            let low = bins.rank_at(list.packing.position(list.entries[at - 1]));
            best.division = Division::RankCut { low, missing };
        }
        Some(best)
    }

    /// By a histogram with a cell for each bin and class.
    fn best_in_table<S: ClassSweep>(
        &self,
        mut sweep: S,
        bins: &RowBins,
        BinBuffers { sums, sizes, .. }: &mut BinBuffers,
        constraints: SplitConstraints,
    ) -> Option<Candidate> {
        let (classes, cells) = (self.totals.len(), self.rows.lookup().values());
        let (table, sizes): (&mut [f64], &mut [u32]) =
            (cleared(sums, bins.count() * classes), cleared(sizes, bins.count()));
        bins.for_each(|position, bin| {
            let (weight, class) = cells[position as usize];
            table[bin as usize * classes + class as usize] += weight;
            sizes[bin as usize] += 1;
        });
        let weights_of = |bin: usize| (0..).zip(&table[bin * classes..][..classes]);
        let shift = |sweep: &mut S, bin| weights_of(bin).for_each(|(at, &w)| sweep.transfer(at, w));
        let (present, missing) = sizes.split_at(sizes.len() - usize::from(bins.has_missing));
        let missing = missing.first().map_or(0, |&rows| rows as usize);
        let (mut rows, least) = (bins.rows(), constraints.min_leaf_rows.max(1));
        if missing > 0 && !constraints.places_missing {
            weights_of(present.len()).for_each(|(class, &weight)| sweep.remove(class, weight));
            sweep.restart();
            rows -= missing;
        }
        let mut best = BestCut::new(constraints.min_gain, self.tolerance);
        let mut scan = |mut sweep: S, mut left: usize, missing: Side| {
            best.missing = missing;
            for (bin, &size) in present.iter().enumerate().filter(|own| *own.1 > 0) {
                shift(&mut sweep, bin);
                left += size as usize;
                if sweep.may_exceed(best.min_gain) && left.min(rows - left) >= least {
                    best.offer(bin, &sweep);
                }
            }
        };
        if missing > 0 && constraints.places_missing {
            scan(sweep.clone(), 0, Side::Right);
            shift(&mut sweep, present.len());
            scan(sweep, missing, Side::Left);
        } else {
            scan(sweep, 0, Side::Neither);
        }
        best.candidate(|bin, missing| Division::RankCut { low: bins.rank_of(bin), missing })
    }
}

impl Scorer for Classes<'_> {
    fn load(&mut self, rows: &[u32]) -> Node {
        let (cells, tally, met) =
            (self.rows.reset(rows.len()), &mut self.tally[..], &mut self.met[..]);
        let mut count = 0;
        for (cell, &row) in cells.iter_mut().zip(rows) {
            let weight = self.weights.map_or(1.0, |weights| weights[row as usize]);
            *cell = (weight, self.labels[row as usize] as u32);
            let (total, size, _) = &mut tally[cell.1 as usize];
            met[count] = cell.1;
            count += usize::from(*size == 0);
            (*total, *size) = (*total + weight, *size + 1);
        }
        met[..count].sort_unstable();
        self.totals.clear();
        self.sizes.clear();
        let take = |(local, &class): (usize, &u32)| {
            let (total, size, _) =
                std::mem::replace(&mut tally[class as usize], (0.0, 0, local as u32));
            self.totals.push(total);
            self.sizes.push(size);
            (class, total)
        };
        let node =
            Node::of_classes(rows.len(), met[..count].iter().enumerate().map(take).collect());
        if count == 1 {
            return node;
        }
        cells.iter_mut().for_each(|cell| cell.1 = tally[cell.1 as usize].2);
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
        match self.criterion {
            Criterion::Gini => self.best_by(self.gini_sides(), bins, buffers, constraints),
            _ => self.best_by(self.impurity_sides(), bins, buffers, constraints),
        }
    }

    fn fill_lanes(&self, indices: &[u32], rows: &mut LaneRows) {
        rows.of_classes(indices, self.rows.lookup().values(), &self.sizes, &self.totals);
    }
}
