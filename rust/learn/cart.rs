//! CART (Breiman, Friedman, Olshen and Stone 1984), by the rules of R's `rpart`.

use super::competitors::{Competitors, NO_LIMITS};
use super::grow::{GrowthRules, Limits, TreeGrower};
use super::{Learner, WholeTable};
use crate::data::{CodedRows, Response, Training};
use crate::split::{self, Criterion, NLogN, NodeSearch, Side, SplitConstraints, n_log_n};
use crate::support::error::Result;
use crate::support::job::Job;
use crate::tree::{Cost, LossMatrix, Missing, Node, PrunePath, ROUNDING, Split, Stats, Tree};

#[derive(Clone, serde::Deserialize)]
pub struct Settings {
    pub criterion: Criterion,
    pub cp: f64,
    pub min_samples_split: usize,
    pub min_samples_leaf: usize,
    pub max_depth: Option<usize>,
    pub max_leaves: Option<usize>,
    /// Per unit of the root's weight, with entropy in bits.
    pub min_impurity_decrease: f64,
    /// Positive, and summing to one.
    pub priors: Option<Vec<f64>>,
    pub loss: Option<LossMatrix>,
    /// For counts, the coefficient of variation of a gamma prior on the rates; zero for none.
    pub shrink: Option<f64>,
}

#[derive(Clone)]
struct CartRules<'a> {
    settings: &'a Settings,
    /// With the weights that the user gave, which surrogates and the larger side go by.
    given: &'a Training<'a>,
    /// With the weights that impurity goes by.
    altered: &'a Training<'a>,
    /// By class, from an altered weight to one that carries the priors alone. Empty if they agree.
    to_prior_weight: &'a [f64],
    /// The events and the exposure that the prior on the rates is worth.
    prior_counts: Option<(f64, f64)>,
    complete: &'a [bool],
    risk: &'a Cost,
    alpha: f64,
    min_gain: f64,
}

impl Learner for Settings {
    fn grow(
        &self,
        training: &Training,
        coded: &mut CodedRows,
        whole: WholeTable,
        job: &Job,
    ) -> Result<Tree> {
        let (altered_weights, to_prior_weight) = self.alter_weights(training, coded.rows()).unzip();
        let weights = altered_weights.as_deref().or(training.weights);
        let altered = &Training { weights, ..training.clone() };
        let is_regression = !training.response.kind().has_classes();
        let risk = &if is_regression { Cost::Deviance } else { Cost::Misclass(self.loss.clone()) };
        let criterion = self.criterion;
        let n_log_n = &NLogN::new(criterion, coded.rows().len());

        let mut root = split::scorer(altered, criterion, n_log_n).load(coded.rows());
        let is_in_bits = matches!(criterion, Criterion::Entropy | Criterion::GainRatio);
        let unit = if is_in_bits { std::f64::consts::LN_2 } else { 1.0 };
        let mut rules = CartRules {
            settings: self,
            given: training,
            altered,
            to_prior_weight: to_prior_weight.as_deref().unwrap_or_default(),
            prior_counts: self.prior_counts(&root),
            complete: whole.complete,
            risk,
            alpha: 0.0,
            min_gain: self.min_impurity_decrease * unit * root.weight,
        };
        rules.describe(&mut root);
        rules.alpha = self.cp * whole.cp_unit(risk, &root);

        let min_split_rows = self.min_samples_split.max(self.min_samples_leaf.saturating_mul(2));
        let limits = Limits { min_split_rows, max_depth: self.max_depth.unwrap_or(usize::MAX) };
        let grower = TreeGrower { training: altered, criterion, n_log_n, limits, job };
        let tree = match self.max_leaves {
            None => grower.grow(coded, &rules)?,
            Some(leaves) => grower.grow_best_first(coded, &mut rules, leaves)?,
        };
        let path = PrunePath::new(&tree, risk);
        Ok(path.prune(tree, path.best_at(rules.alpha)))
    }

    fn competitors(
        &self,
        training: &Training,
        node: &mut CodedRows,
        job: &Job,
    ) -> Result<Vec<Split>> {
        let all_rows: Vec<u32> = (0..training.table.rows as u32).collect();
        let (altered_weights, _) = self.alter_weights(training, &all_rows).unzip();
        let weights = altered_weights.as_deref().or(training.weights);
        let (training, criterion) = (&Training { weights, ..training.clone() }, self.criterion);
        let n_log_n = &NLogN::new(criterion, node.rows().len());
        let finish = |split, node: &Node, search: &mut NodeSearch| {
            self.finish(training, split, node, search)
        };
        let grower = TreeGrower { training, criterion, n_log_n, limits: NO_LIMITS, job };
        Competitors { min_leaf_rows: self.min_samples_leaf, finish, found: vec![] }
            .find(&grower, node)
    }

    /// As in `rpart`. With priors or a loss, a fold's share of the weight is not its share of risk.
    fn pricing_root(&self, training: &Training, rows: &[u32]) -> Option<Node> {
        let n_log_n = NLogN::new(self.criterion, rows.len());
        (self.priors.is_none() && self.loss.is_none())
            .then(|| split::scorer(training, self.criterion, &n_log_n).load(rows))
    }

    fn class_factors(&self, training: &Training, rows: &[u32]) -> Option<Vec<f64>> {
        let priors = self.priors.as_ref()?;
        Some(factors_for(priors, &class_totals(training, rows)))
    }
}

impl Settings {
    /// Makes an applied split's gain a fall in impurity, and puts the lower mean on the left.
    fn finish(
        &self,
        altered: &Training,
        mut split: Split,
        node: &Node,
        search: &mut NodeSearch,
    ) -> Split {
        let (weights, origin) = (search.side_weights(altered.weights), node.value);
        if self.criterion == Criterion::GainRatio {
            split.gain *=
                n_log_n(weights[0] + weights[1]) - n_log_n(weights[0]) - n_log_n(weights[1]);
        }
        let weight = |row| altered.weight(row);
        let (sums, exposures) = match altered.response {
            Response::Numeric(values) | Response::Survival { times: values, .. } => {
                (search.side_sums(|row| weight(row) * (values[row] - origin)), weights)
            }
            Response::Classes { labels, .. } => {
                (search.side_sums(|row| weight(row) * (f64::from(labels[row]) - origin)), weights)
            }
            Response::Counts { counts, exposure } => (
                search.side_sums(|row| weight(row) * (counts[row] - origin * exposure[row])),
                search.side_sums(|row| weight(row) * exposure[row]),
            ),
        };
        if sums[0] / exposures[0] >= sums[1] / exposures[1] {
            search.flip(&mut split);
        }
        split
    }

    /// The prior's mean is the root's rate.
    fn prior_counts(&self, root: &Node) -> Option<(f64, f64)> {
        let shrink = self.shrink.filter(|&shrink| shrink > 0.0)?;
        let events = 1.0 / (shrink * shrink);
        (root.counts()?.events > 0.0).then(|| (events, events / root.value))
    }

    /// Breiman's altered priors: each class counts by its prior and by the cost of mistaking it.
    /// Returns the rows' weights, and the factors that take the loss out again.
    fn alter_weights(&self, training: &Training, rows: &[u32]) -> Option<(Vec<f64>, Vec<f64>)> {
        if self.priors.is_none() && self.loss.is_none() {
            return None;
        }
        let totals = class_totals(training, rows);
        let priors = self.priors.as_ref().unwrap_or(&totals);
        let stake = |class: usize| self.loss.as_ref().map_or(1.0, |loss| loss[class].iter().sum());
        let altered: Vec<f64> =
            (0..totals.len()).map(|class| priors[class] * stake(class)).collect();
        let (plain, altered) = (factors_for(priors, &totals), factors_for(&altered, &totals));
        let weight = |row| training.weight(row) * altered[training.response.value(row) as usize];
        let back = plain.iter().zip(&altered).map(|(plain, altered)| plain / altered).collect();
        Some(((0..training.table.rows).map(weight).collect(), back))
    }
}

fn class_totals(training: &Training, rows: &[u32]) -> Vec<f64> {
    let mut totals = vec![0.0; training.response.kind().width()];
    for &row in rows {
        totals[training.response.value(row as usize) as usize] += training.weight(row as usize);
    }
    totals
}

/// What to multiply each class's weights by for the classes present to have the given shares.
fn factors_for(shares: &[f64], totals: &[f64]) -> Vec<f64> {
    let classes = || shares.iter().zip(totals);
    let all_shares: f64 = classes().filter(|(_, total)| **total > 0.0).map(|pair| pair.0).sum();
    let scale = totals.iter().sum::<f64>() / all_shares;
    classes().map(|(share, &total)| if total > 0.0 { share * scale / total } else { 1.0 }).collect()
}

impl GrowthRules for CartRules<'_> {
    fn describe(&self, node: &mut Node) {
        if let Some((events, exposure)) = self.prior_counts {
            node.shrink_towards(events, exposure);
        }
        let (Stats::Classes(weights), [_, ..]) = (&mut node.stats, self.to_prior_weight) else {
            return;
        };
        for (class, weight) in weights.iter_mut() {
            *weight *= self.to_prior_weight[*class as usize];
        }
        node.weight = weights.iter().map(|entry| entry.1).sum();
        node.value = f64::from(self.risk.cheapest_class(node));
    }

    fn split(&mut self, node: &Node, search: &mut NodeSearch) -> Option<Split> {
        // No subtree can save more than the node's whole risk, so pruning would undo this split.
        if self.risk.of(node) <= self.alpha {
            return None;
        }
        let constraints = SplitConstraints::plain(self.settings.min_samples_leaf, search.tolerance);
        let best = search.best(constraints)?;
        let split = search.apply(best);
        let mut split = self.settings.finish(self.altered, split, node, search);
        if split.gain < self.min_gain * (1.0 - ROUNDING) {
            return None;
        }
        let column = split.column as usize;
        if self.complete.get(column) != Some(&true) {
            split.surrogates = search.surrogates(column, self.given.weights);
            self.place_the_rest(&mut split, search);
        }
        Some(split)
    }
}

impl CartRules<'_> {
    /// Sends rows without the primary predictor by the surrogates, and then to the larger side.
    fn place_the_rest(&self, split: &mut Split, search: &mut NodeSearch) {
        let [left, right] = search.side_weights(self.given.weights);
        if (left - right).abs() > ROUNDING * (left + right) {
            split.missing = if left > right { Missing::Left } else { Missing::Right };
        }
        if !search.has_unplaced() {
            return;
        }
        let rows = search.scratch.sides.iter_mut().zip(search.columns.rows);
        for (side, &row) in rows.filter(|(side, _)| **side == Side::Neither) {
            let branch = split.branch(search.columns.table.row(row as usize));
            *side = branch.map_or(Side::Neither, |branch| [Side::Left, Side::Right][branch]);
        }
    }
}
