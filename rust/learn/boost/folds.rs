//! Fits of several candidate settings on several folds, which advance side by side.
//!
//! The table is binned once, and a fold's rows are shared by all its candidates. Which candidates
//! go on, and for how long, is the caller's decision.

use std::slice::from_ref;

use rayon::prelude::*;

use super::binned::BinnedRows;
use super::local::Local;
use super::trainer::{Problem, Trainer};
use super::{Hooks, Settings, spin_pool};
use crate::data::Training;
use crate::data::bins::Bins;
use crate::support::error::Result;
use crate::support::job::Job;

/// The rising rows that a fold learns from, and those that it is judged on.
pub type Fold = [Vec<u32>; 2];

/// How one candidate stands on one fold.
pub struct Standing {
    /// The held-out loss after each round since the last report.
    pub losses: Vec<f64>,
    /// The held-out rows' scores, each row's side by side.
    pub scores: Vec<f64>,
}

/// From the standings, by candidate and fold, to how many more rounds each candidate gets.
pub type Schedule<'a> = &'a (dyn Fn(Vec<Vec<Standing>>) -> Result<Vec<usize>> + Sync);

pub struct Race<'a> {
    pub table: &'a Training<'a>,
    /// The table that the folds are judged on, if it is another.
    pub validation: Option<&'a Training<'a>>,
    pub bins: &'a [Bins],
    pub folds: &'a [Fold],
    pub candidates: &'a [Settings],
}

impl Race<'_> {
    /// `schedule` is called before the first round, and then until it grants no more.
    /// A candidate that is once granted nothing is over. `hooks` are by candidate and fold.
    pub fn run(&self, hooks: Vec<Vec<Hooks>>, schedule: Schedule, job: &Job) -> Result<()> {
        let bin = |table: &Training| {
            BinnedRows::new(table, self.bins, from_ref(&(0..table.table.rows)), 0, job)
        };
        let binned = (bin(self.table)?, self.validation.map(bin).transpose()?);
        let tables = [&binned.0, binned.1.as_ref().unwrap_or(&binned.0)];
        // Several folds keep the threads busy by themselves, with no waiting for each other.
        let threads = if self.folds.len() > 1 { 1 } else { rayon::current_num_threads() };
        let rows_of = |fold: &Fold| {
            [0, 1].map(|side| Local::of_rows(tables[side], &fold[side], self.bins, threads))
        };
        let folds: Vec<[Local; 2]> = self.folds.par_iter().map(rows_of).collect();
        let threads = folds[0][0].threads().min(threads);
        drop(binned);

        let start = |settings, [training, validation]: &[Local; 2], hooks| {
            let problem = Problem {
                training: Box::new(training.fork()),
                validation: Some(Box::new(validation.fork())),
                hooks,
                bins: self.bins,
                response: self.table.response.kind(),
                threads,
            };
            Trainer::new(problem, settings, job)
        };
        let mut fits: Vec<Vec<Trainer>> = (self.candidates.iter().zip(hooks))
            .map(|(settings, hooks)| {
                folds.iter().zip(hooks).map(|(fold, hooks)| start(settings, fold, hooks)).collect()
            })
            .collect::<Result<_>>()?;
        let at_start =
            |fits: &mut Vec<Trainer>| fits.iter_mut().map(|fit| standing_after(fit, 0)).collect();
        let mut standings = fits.iter_mut().map(at_start).collect::<Result<_>>()?;
        loop {
            let granted = schedule(standings)?;
            if granted.iter().all(|&rounds| rounds == 0) {
                return Ok(());
            }
            fits.iter_mut()
                .zip(&granted)
                .filter(|pair| *pair.1 == 0)
                .for_each(|pair| pair.0.clear());
            let advance = |(fits, &rounds): (&mut Vec<Trainer>, &usize)| match &mut fits[..] {
                [only] => Ok(vec![spin_pool::awake(threads, || standing_after(only, rounds))?]),
                fits => fits
                    .par_iter_mut()
                    .with_max_len(1)
                    .map(|fit| standing_after(fit, rounds))
                    .collect(),
            };
            standings = match threads {
                1 => fits
                    .par_iter_mut()
                    .zip(&granted)
                    .with_max_len(1)
                    .map(advance)
                    .collect::<Result<_>>()?,
                _ => fits.iter_mut().zip(&granted).map(advance).collect::<Result<_>>()?,
            };
        }
    }
}

fn standing_after(fit: &mut Trainer, rounds: usize) -> Result<Standing> {
    (0..rounds).try_for_each(|_| fit.round().map(drop))?;
    let losses = fit.curves.validation[fit.curves.validation.len() - rounds..].to_vec();
    Ok(Standing { losses, scores: fit.validation_scores()? })
}
