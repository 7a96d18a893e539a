//! Which column's offer a node takes.

use std::f64::consts::LN_2;

use super::search::Offer;
use crate::data::{Column, Kind, Table};

/// A factor with this many levels for each row gains much by chance alone.
const MANY_LEVELS: f64 = 0.3;
/// How far, in nats for each unit of weight, a gain may fall short of the average.
const AVERAGE_SLACK: f64 = 1e-3 * LN_2;

pub enum Selection {
    Gain,
    /// Among the offers whose gain is at least the average of the columns marked here.
    GainRatio {
        is_averaged: Vec<bool>,
    },
}

impl Selection {
    pub fn gain_ratio(table: &Table) -> Self {
        let has_few_levels = |column: &Column| match column.kind() {
            Kind::Numeric => true,
            Kind::Factor { levels } => f64::from(levels) < MANY_LEVELS * table.rows as f64,
        };
        let mut is_averaged: Vec<bool> = table.columns.iter().map(has_few_levels).collect();
        if !is_averaged.contains(&true) {
            is_averaged.fill(true);
        }
        Selection::GainRatio { is_averaged }
    }

    /// The best of the columns' offers to a node of this weight; the first, if several tie.
    pub fn best(
        &self,
        offers: &[Option<Offer>],
        weight: f64,
        tolerance: f64,
    ) -> Option<(usize, Offer)> {
        let offers = offers.iter().enumerate().filter_map(|(column, &o)| Some((column, o?)));
        let min_gain = match self {
            Selection::Gain => 0.0,
            Selection::GainRatio { is_averaged } => {
                let averaged = offers.clone().filter(|&(column, _)| is_averaged[column]);
                let count = averaged.clone().count();
                if count == 0 {
                    return None;
                }
                let sum: f64 = averaged.map(|(_, offer)| offer.gain).sum();
                sum / count as f64 - AVERAGE_SLACK * weight
            }
        };
        let (mut best, mut best_score) = (None, 0.0);
        for (column, offer) in offers.filter(|(_, offer)| offer.gain >= min_gain) {
            let divisor = match self {
                Selection::Gain => 1.0,
                Selection::GainRatio { .. } => offer.split_information.max(tolerance),
            };
            if (offer.gain - tolerance) / divisor > best_score {
                (best, best_score) = (Some((column, offer)), offer.gain / divisor);
            }
        }
        best
    }
}
