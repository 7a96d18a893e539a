//! The best split that one column offers a node. Information is in nats, times the node's weight.

use super::cases::{Case, Population};
use super::reaches;
use crate::data::{Kind, SortedList};
use crate::split::NLogN;
use crate::tree::{Node, ROUNDING};

/// A cut must leave this share of the weight of an average class on each side,
const MIN_SIDE_SHARE: f64 = 0.1;
/// or this many observations, if that is less.
const MIN_SIDE_CAP: f64 = 25.0;

#[derive(Clone, Copy)]
pub struct Offer {
    pub gain: f64,
    /// The entropy of the division itself, in which the unknown cases are one more branch.
    pub split_information: f64,
    /// The values on either side of a cut.
    pub between: Option<(f64, f64)>,
}

pub struct GainSearch<'a> {
    population: &'a Population<'a>,
    n_log_n: &'a NLogN,
    min_leaf_rows: f64,
    node: &'a Node,
    cases: &'a [Case],
    /// By position, the class's index among those that the node has.
    classes: Vec<u32>,
    /// By position; empty if all are 1.
    weights: Vec<f64>,
    /// Gains that differ by less are tied.
    pub tolerance: f64,
}

impl<'a> GainSearch<'a> {
    pub fn new(
        population: &'a Population<'a>,
        n_log_n: &'a NLogN,
        min_leaf_rows: f64,
        node: &'a Node,
        cases: &'a [Case],
    ) -> Self {
        let present = node.class_weights();
        // A class is absent only if its weight has underflowed, and then any index will do.
        let local_class = |case: &Case| present.binary_search_by_key(&case.class, |entry| entry.0);
        let classes = if present.len() == population.classes {
            cases.iter().map(|case| case.class).collect()
        } else {
            cases.iter().map(|case| local_class(case).unwrap_or(0) as u32).collect()
        };
        let weights = cases.iter().map(|case| population.weight(case));
        let weights = if weights.clone().all(|w| w == 1.0) { vec![] } else { weights.collect() };
        let tolerance = ROUNDING * node.weight * (1.0 + node.weight.ln().abs());
        GainSearch { population, n_log_n, min_leaf_rows, node, cases, classes, weights, tolerance }
    }

    pub fn offer(&self, list: &SortedList) -> Option<Offer> {
        if self.weights.is_empty() {
            self.offer_with(list, |_| 1.0)
        } else {
            self.offer_with(list, |position| self.weights[position])
        }
    }

    fn offer_with(&self, list: &SortedList, weight: impl Fn(usize) -> f64) -> Option<Offer> {
        let (known, unknown) = list.split_missing();
        if !list.differ(*known.first()?, *known.last()?) {
            return None;
        }
        let case = |entry: u32| {
            let position = list.packing.position(entry);
            (self.classes[position] as usize, weight(position))
        };
        let mut totals: Vec<f64> = self.node.class_weights().iter().map(|entry| entry.1).collect();
        if !unknown.is_empty() {
            totals.fill(0.0);
            known.iter().map(|&entry| case(entry)).for_each(|(class, w)| totals[class] += w);
        }
        let mut offer = match list.column.kind() {
            Kind::Numeric => self.best_cut(list, known, &totals, case),
            Kind::Factor { .. } => self.each_level(list, known, &totals, case),
        }?;
        let unknown_weight = unknown.iter().map(|&entry| case(entry).1).sum();
        offer.split_information +=
            self.n_log_n.of(self.node.weight) - self.n_log_n.of(unknown_weight);
        Some(offer)
    }

    fn entropy(&self, class_weights: &[f64]) -> f64 {
        let terms: f64 = class_weights.iter().map(|&weight| self.n_log_n.of(weight)).sum();
        self.n_log_n.of(class_weights.iter().sum()) - terms
    }

    /// How many of `entries` it takes to make up a leaf of at least `min_weight`.
    fn fill_leaf<'e>(
        &self,
        list: &SortedList,
        mut entries: impl Iterator<Item = &'e u32>,
        min_weight: f64,
    ) -> Option<usize> {
        let (mut rows, mut weight) = (0.0, 0.0);
        let last = entries.position(|&entry| {
            let case = &self.cases[list.packing.position(entry)];
            rows += case.fraction;
            weight += self.population.weight(case);
            reaches(rows, self.min_leaf_rows) && reaches(weight, min_weight)
        });
        last.map(|index| index + 1)
    }

    fn each_level(
        &self,
        list: &SortedList,
        known: &[u32],
        totals: &[f64],
        case: impl Fn(u32) -> (usize, f64),
    ) -> Option<Offer> {
        let mut sums = vec![0.0; totals.len()];
        let (mut class_terms, mut branch_terms, mut large_branches) = (0.0, 0.0, 0);
        for level in known.chunk_by(|&a, &b| !list.differ(a, b)) {
            level.iter().map(|&entry| case(entry)).for_each(|(class, w)| sums[class] += w);
            let mut weight = 0.0;
            for_each_class(level, totals.len(), &case, |class| {
                let sum = std::mem::take(&mut sums[class]);
                weight += sum;
                class_terms += self.n_log_n.of(sum);
            });
            branch_terms += self.n_log_n.of(weight);
            large_branches += usize::from(self.fill_leaf(list, level.iter(), 0.0).is_some());
        }
        let gain = self.entropy(totals) - (branch_terms - class_terms);
        let offer = Offer { gain, split_information: -branch_terms, between: None };
        (large_branches >= 2).then_some(offer)
    }

    fn best_cut(
        &self,
        list: &SortedList,
        known: &[u32],
        totals: &[f64],
        case: impl Fn(u32) -> (usize, f64),
    ) -> Option<Offer> {
        let Population { classes, case_weight, .. } = *self.population;
        let total: f64 = totals.iter().sum();
        let least = (MIN_SIDE_SHARE * total / classes as f64).min(MIN_SIDE_CAP * case_weight);
        let first = self.fill_leaf(list, known.iter(), least)?;
        let last = known.len() - self.fill_leaf(list, known.iter().rev(), least)?;
        let neighbours = known.get(first - 1..=last)?.windows(2);
        let cuts = neighbours.filter(|pair| list.differ(pair[0], pair[1])).count();
        if cuts == 0 {
            return None;
        }
        // Release 8 charges a cut for saying which one it is.
        let penalty = case_weight * (cuts as f64).ln();

        let entropy = self.entropy(totals);
        // The margin covers the rounding of `squares`.
        let inverses: Vec<f64> = totals.iter().map(|sum| (1.0 + 1e-9) / sum).collect();
        let mut lefts = vec![0.0; totals.len()];
        // Each class's n ln n on both sides, as of `evaluated` entries.
        let mut terms: Vec<f64> = totals.iter().map(|&sum| self.n_log_n.of(sum)).collect();
        let (mut class_terms, mut evaluated) = (terms.iter().sum::<f64>(), 0);
        let (mut left, mut squares) = (0.0, 0.0);
        let (mut best, mut min_gain) = (None, penalty + self.tolerance);
        for (at, &entry) in (1..).zip(&known[..last]) {
            let (class, weight) = case(entry);
            squares += (2.0 * lefts[class] + weight) * weight * inverses[class];
            lefts[class] += weight;
            left += weight;
            let right = total - left;
            // Pearson's χ² needs no logarithm, and is never less than the gain.
            let is_hopeless = total * (total * squares - left * left) < min_gain * left * right;
            if is_hopeless || at < first || !list.differ(entry, known[at]) {
                continue;
            }
            let mut change = 0.0;
            for_each_class(&known[evaluated..at], totals.len(), &case, |class| {
                let sides = [lefts[class], totals[class] - lefts[class]];
                let term = self.n_log_n.of(sides[0]) + self.n_log_n.of(sides[1]);
                change += term - std::mem::replace(&mut terms[class], term);
            });
            (class_terms, evaluated) = (class_terms + change, at);
            let branch_terms = self.n_log_n.of(left) + self.n_log_n.of(right);
            let gain = entropy - (branch_terms - class_terms);
            if gain > min_gain {
                (best, min_gain) = (Some((at, gain, branch_terms)), gain + self.tolerance);
            }
        }
        best.map(|(at, gain, branch_terms)| Offer {
            gain: gain - penalty,
            split_information: -branch_terms,
            between: Some((list.value(known[at - 1]), list.value(known[at]))),
        })
    }
}

/// Visits at least the classes of `entries`, perhaps more than once, by the shorter way.
#[inline]
fn for_each_class(
    entries: &[u32],
    classes: usize,
    case: impl Fn(u32) -> (usize, f64),
    visit: impl FnMut(usize),
) {
    if entries.len() < classes {
        entries.iter().map(|&entry| case(entry).0).for_each(visit);
    } else {
        (0..classes).for_each(visit);
    }
}
