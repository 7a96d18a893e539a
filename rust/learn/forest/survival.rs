//! Random survival forests (Ishwaran, Kogalur, Blackstone and Lauer 2008).
//!
//! A leaf's risk is their mortality, its cumulative hazard averaged over the table's event times,
//! as a multiple of the whole table's.

use rayon::prelude::*;

use crate::data::Training;
use crate::learn::concordance::concordance;
use crate::model::forest::{Member, OutOfBag};
use crate::predict::key::key;
use crate::predict::tile::LANES;
use crate::split::{Lifetimes, LogRank, NelsonAalen};
use crate::support::error::Result;
use crate::support::job::Job;

/// So many members' answers for every row are held at once.
const MEMBERS_TOGETHER: usize = 16;

pub struct Survival<'a> {
    training: &'a Training<'a>,
    lifetimes: Lifetimes<'a>,
    /// The rows in order of time.
    order: Vec<u32>,
    /// Each row's event less the table's cumulative hazard at its time.
    pub residuals: Vec<f64>,
    /// By rank, the weight of the events at that time or later.
    later_events: Vec<f64>,
    mortality: f64,
}

impl<'a> Survival<'a> {
    /// The response of `training` is the time.
    pub fn new(training: &'a Training<'a>, events: &'a [bool]) -> Self {
        let time = |row: &u32| training.response.value(*row as usize);
        let mut order: Vec<u32> = (0..training.table.rows as u32).collect();
        order.par_sort_by(|a, b| time(a).total_cmp(&time(b)));
        let (mut ranks, mut later_events) = (vec![0; order.len()], Vec::new());
        for (rank, tied) in (0..).zip(order.chunk_by(|a, b| time(a) == time(b))) {
            let rows = tied.iter().map(|&row| row as usize);
            rows.clone().for_each(|row| ranks[row] = rank);
            later_events.push(rows.filter(|&row| events[row]).map(|r| training.weight(r)).sum());
        }
        for rank in (1..later_events.len()).rev() {
            later_events[rank - 1] += later_events[rank];
        }
        let (lifetimes, weight) = (Lifetimes { ranks, events }, |row| training.weight(row));
        let (mut residuals, estimate) = (vec![0.0; order.len()], &mut NelsonAalen::default());
        estimate.for_each(&lifetimes, &order, weight, |position, hazard| {
            let row = order[position] as usize;
            residuals[row] = f64::from(events[row]) - hazard;
        });
        let mut own =
            Survival { training, lifetimes, order, residuals, later_events, mortality: 0.0 };
        own.mortality = own.mortality(&own.order, weight, estimate);
        own
    }

    pub fn scorer<'b>(&'b self, weights: &'b [f64]) -> LogRank<'b> {
        LogRank::new(&self.lifetimes, &self.residuals, weights)
    }

    /// A step of the cumulative hazard counts once for each event from its time on.
    fn mortality(
        &self,
        rows: &[u32],
        weight: impl Fn(usize) -> f64,
        estimate: &mut NelsonAalen,
    ) -> f64 {
        let (mut total, mut before) = (0.0, 0.0);
        estimate.for_each(&self.lifetimes, rows, weight, |position, hazard| {
            let rank = self.lifetimes.ranks[rows[position] as usize];
            total += (hazard - before) * self.later_events[rank as usize];
            before = hazard;
        });
        total
    }

    pub fn risk(&self, rows: &[u32], weights: &[f64], estimate: &mut NelsonAalen) -> f64 {
        self.mortality(rows, |row| weights[row], estimate) / self.mortality
    }

    pub fn is_event(&self, row: usize) -> bool {
        self.lifetimes.events[row]
    }

    /// A function from these rows' risks to one less their concordance. A NaN risk is left out.
    pub fn error_on(
        &self,
        rows: &[u32],
        weight: impl Fn(usize) -> f64,
    ) -> impl Fn(&[f64]) -> f64 + Sync + 'static {
        let rows = rows.iter().map(|&row| row as usize);
        let times: Vec<f64> = rows.clone().map(|row| self.training.response.value(row)).collect();
        let events: Vec<bool> = rows.clone().map(|row| self.lifetimes.events[row]).collect();
        let weights: Option<Vec<f64>> = self.training.weights.map(|_| rows.map(weight).collect());
        move |risks| 1.0 - concordance(&times, &events, risks, weights.as_deref())
    }

    /// Concordance is no sum over rows, so after each member all the rows are scored afresh.
    pub fn out_of_bag(
        &self,
        members: &[Member],
        undrawn: &[Vec<u128>],
        job: &Job,
    ) -> Result<OutOfBag> {
        let (table, kinds) = (&self.training.table, self.training.table.kinds());
        let error = self.error_on(&self.order, |row| self.training.weight(row));
        let ask = |(member, undrawn): (&Member, &Vec<u128>)| {
            job.check()?;
            let answer = |row: usize| {
                let key = |column: usize| key(table.columns[column].value(row), kinds[column]);
                let is_out = undrawn[row / LANES] >> (row % LANES) & 1 == 1;
                if is_out { f64::from_bits(member.compact.walk_one(key)) } else { f64::NAN }
            };
            Ok((0..table.rows).map(answer).collect())
        };
        let score = |risks: &Vec<f64>| {
            job.check()?;
            let in_order: Vec<f64> = self.order.iter().map(|&row| risks[row as usize]).collect();
            let error = error(&in_order);
            Ok(if error.is_nan() { [0.0; 2] } else { [error, 1.0] })
        };
        let (mut totals, mut curve) = (vec![(0.0, 0.0); table.rows], Vec::new());
        for (members, undrawn) in
            members.chunks(MEMBERS_TOGETHER).zip(undrawn.chunks(MEMBERS_TOGETHER))
        {
            let mut stages: Vec<Vec<f64>> =
                members.par_iter().zip(undrawn).map(ask).collect::<Result<_>>()?;
            for stage in &mut stages {
                for (risk, (sum, votes)) in stage.iter_mut().zip(&mut totals) {
                    *sum += if risk.is_nan() { 0.0 } else { *risk };
                    *votes += f64::from(!risk.is_nan());
                    *risk = *sum / *votes;
                }
            }
            curve.extend(stages.par_iter().map(score).collect::<Result<Vec<_>>>()?);
        }
        let mean = |&(sum, votes): &(f64, f64)| if votes > 0.0 { sum / votes } else { f64::NAN };
        Ok(OutOfBag {
            predictions: totals.iter().map(mean).collect(),
            curve,
            ..OutOfBag::default()
        })
    }
}
