//! What a forest learns. Counts and survival times each stand in as a regression.

use std::collections::HashMap;

use super::Settings;
use super::growth::GrownTree;
use super::survival::Survival;
use crate::data::{Response, Training};
use crate::split::{Criterion, NelsonAalen};
use crate::tree::{Node, poisson_deviance};

/// Censored times dominate if there are this many of them for each event.
const DOMINANT_ODDS: f64 = 6.0;

pub struct Target<'a> {
    /// As it was given, with counts or times for a response. Its weights decide the draws.
    pub training: &'a Training<'a>,
    /// Each row's group, counted from zero. A bag takes or leaves a group as a whole.
    pub(super) groups: Option<Vec<u32>>,
    /// Each row's count for one unit of its exposure.
    pub(super) rates: Option<Vec<f64>>,
    pub(super) survival: Option<Survival<'a>>,
    pub(super) is_poisson: bool,
    /// Added to every rate, so that no count is ruled out.
    pub(super) floor: f64,
}

impl<'a> Target<'a> {
    pub fn new(
        training: &'a Training<'a>,
        events: Option<&'a [bool]>,
        settings: &Settings,
    ) -> Self {
        let (rows, value) = (0..training.table.rows, |row| training.response.value(row));
        let rate = |row| value(row) / training.response.exposure(row);
        let has_exposure = matches!(training.response, Response::Counts { .. });
        let mut target = Target {
            training,
            groups: None,
            rates: has_exposure.then(|| rows.clone().map(rate).collect()),
            survival: events.map(|events| Survival::new(training, events)),
            is_poisson: settings.criterion == Criterion::Poisson,
            floor: 0.0,
        };
        if target.is_poisson && rows.clone().any(|row| value(row) == 0.0) {
            let count: f64 = rows.clone().map(|row| training.weight(row) * value(row)).sum();
            let time: f64 = rows.map(|row| target.weight(row)).sum();
            target.floor = count / time / (training.table.rows + 1) as f64;
        }
        target
    }

    /// Rows with one key make a group. Groups are numbered as they first appear, so that their
    /// names play no part.
    pub fn with_groups(self, keys: Option<&[u64]>) -> Self {
        let mut numbers = HashMap::new();
        let mut number = |&key: &u64| {
            let next = numbers.len() as u32;
            *numbers.entry(key).or_insert(next)
        };
        Target { groups: keys.map(|keys| keys.iter().map(&mut number).collect()), ..self }
    }

    /// Without groups, each row is its own.
    pub(super) fn group(&self, row: usize) -> usize {
        self.groups.as_ref().map_or(row, |groups| groups[row] as usize)
    }

    /// Classes and survival times have none, and a count's would depend on its exposure.
    pub(super) fn has_quantiles(&self) -> bool {
        matches!(self.training.response, Response::Numeric(_)) && self.survival.is_none()
    }

    /// The share of the rows' `weight` in each class; or in the counts of zero and the others; or in the
    /// censored times and the events. Empty for other numbers.
    pub(super) fn shares_of_strata(&self, weight: impl Fn(usize) -> f64) -> Vec<f64> {
        let (training, kind) = (self.training, self.training.response.kind());
        let mut weights = vec![0.0; kind.width().max(2)];
        for row in 0..training.table.rows {
            let value = training.response.value(row);
            let stratum = match &self.survival {
                Some(survival) => usize::from(survival.is_event(row)),
                None if self.is_poisson => usize::from(value > 0.0),
                None if kind.has_classes() => value as usize,
                None => return Vec::new(),
            };
            weights[stratum] += weight(row);
        }
        let total: f64 = weights.iter().sum();
        weights.iter().map(|weight| weight / total).collect()
    }

    /// The odds of a count of zero, or of a censored time if those dominate, from
    /// [`Self::shares_of_strata`]. It is zero for any other response.
    pub(super) fn usual_per_rare(&self, shares: &[f64]) -> f64 {
        let has_events = self.is_poisson || self.survival.is_some();
        let odds = if has_events { shares[0] / shares[1] } else { 0.0 };
        if self.is_poisson || odds >= DOMINANT_ODDS { odds } else { 0.0 }
    }

    /// What a growing node describes: the response, its rate, or its martingale residual.
    pub(super) fn response(&self) -> Response<'_> {
        match (&self.rates, &self.survival) {
            (Some(rates), _) => Response::Numeric(rates),
            (_, Some(survival)) => Response::Numeric(&survival.residuals),
            _ => self.training.response,
        }
    }

    /// A row's exposure, by which its weight is multiplied once it is drawn. One if there is none.
    #[inline]
    pub(super) fn exposure(&self, row: usize) -> f64 {
        self.training.response.exposure(row)
    }

    /// What a row counts for in an error.
    #[inline]
    pub(super) fn weight(&self, row: usize) -> f64 {
        self.training.weight(row) * self.exposure(row)
    }

    /// Makes a member a plain regression tree of rates or risks, whose inner nodes follow from its
    /// leaves.
    pub(super) fn finish_leaves(&self, grown: &mut GrownTree) {
        if !self.is_poisson && self.survival.is_none() {
            return;
        }
        let (estimate, weights) = (&mut NelsonAalen::default(), &grown.weights);
        let finish = |(index, rows): (usize, &[u32])| {
            let leaf = &grown.tree.nodes[index];
            let error = |row: usize| weights[row] * self.response().loss(row, leaf.value);
            let (value, squared_error) = match &self.survival {
                Some(survival) => (survival.risk(rows, weights, estimate), 0.0),
                None if leaf.is_pure() => (self.response().value(rows[0] as usize), 0.0),
                None => (leaf.value, rows.iter().map(|&row| error(row as usize)).sum()),
            };
            (index, Node::of_numbers(leaf.rows, leaf.weight, value, squared_error))
        };
        let leaves: Vec<(usize, Node)> = grown.leaves().map(finish).collect();
        leaves.into_iter().for_each(|(index, leaf)| grown.tree.nodes[index] = leaf);
    }

    /// A row's squared error, Poisson deviance or wrong class, for one unit of exposure, given the
    /// mean of some members.
    #[inline]
    pub(super) fn loss(&self, row: usize, answer: f64) -> f64 {
        if !self.is_poisson {
            return self.response().loss(row, answer);
        }
        poisson_deviance(self.response().value(row), answer + self.floor)
    }
}
