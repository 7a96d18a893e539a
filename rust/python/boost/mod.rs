//! Fitting by gradient boosting, here or on a cluster.

mod callback;
mod cluster;
mod model;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pythonize::depythonize;

use super::columns::{Vector, slice};
use super::run::{run, run_with_progress};
use super::table::TrainingArg;
use crate::data::bins::Bins;
use crate::learn::boost::{self, Fold, Race, RiskSets, Settings, Standing};
use callback::{Callbacks, HooksArg};
pub use cluster::{
    PyBins, PyRows, bin_part, choose_bins, fit_remote, merge_sketches, sketch_columns,
};
pub use model::PyBooster;

/// The times of the events, and Cox's hazard at each for a relative risk of one.
#[pyfunction]
pub fn cox_baseline<'py>(
    training: TrainingArg<'py>,
    risks: PyReadonlyArray1<'py, f64>,
    count_unit: f64,
) -> PyResult<(Vector<'py, f64>, Vector<'py, f64>)> {
    let (py, training) = (risks.py(), training.training()?);
    let (rows, risks) = (0..training.table.rows, slice(&risks, training.table.rows)?);
    let (times, hazards) = run(py, 1, |_| {
        let times: Vec<_> = rows.clone().map(|row| training.response.target(row)).collect();
        let weights: Vec<_> = rows.map(|row| training.weight(row)).collect();
        let sets = RiskSets::new(&times, &weights, count_unit);
        Ok((sets.endings.iter().map(|ending| ending.time).collect(), sets.baseline(risks)))
    })?;
    Ok((PyArray1::from_vec(py, times), PyArray1::from_vec(py, hazards)))
}

#[pyfunction]
pub fn bin_table(
    py: Python<'_>,
    training: TrainingArg<'_>,
    max_bins: Option<usize>,
    threads: usize,
) -> PyResult<PyBins> {
    let training = training.training()?;
    run(py, threads, |job| Bins::of(&training, max_bins, job)).map(PyBins)
}

#[pyfunction]
pub fn fit_boost(
    training: TrainingArg<'_>,
    validation: Option<TrainingArg<'_>>,
    hooks: HooksArg,
    bins: &PyBins,
    settings: &Bound<'_, PyAny>,
    threads: usize,
    progress: Option<Py<PyAny>>,
) -> PyResult<Py<PyBooster>> {
    let (py, settings): (_, Settings) = (settings.py(), depythonize(settings)?);
    let training = training.training()?;
    let validation = validation.as_ref().map(TrainingArg::training).transpose()?;
    let (bins, callbacks) = (bins.for_table(&training.table)?, Callbacks::default());
    let hooks = callbacks.hooks(hooks);
    let fitted = run_with_progress(py, threads, progress, |job| {
        boost::fit(&training, validation.as_ref(), hooks, bins, &settings, job)
    });
    PyBooster::new(py, callbacks.outcome(fitted)?, training.signature())
}

/// See [`Race`].
#[pyfunction]
pub fn race_boost(
    tables: (TrainingArg<'_>, Option<TrainingArg<'_>>),
    folds: Vec<[PyReadonlyArray1<'_, u32>; 2]>,
    hooks: Vec<Vec<HooksArg>>,
    bins: &PyBins,
    candidates: &Bound<'_, PyAny>,
    schedule: Py<PyAny>,
    threads: usize,
) -> PyResult<()> {
    let (py, candidates): (_, Vec<Settings>) = (candidates.py(), depythonize(candidates)?);
    let (table, callbacks) = (&tables.0.training()?, Callbacks::default());
    let validation = tables.1.as_ref().map(TrainingArg::training).transpose()?;
    let folds: Vec<_> = folds.iter().map(|fold| fold.each_ref().map(|x| x.as_array())).collect();
    let bins = bins.for_table(&table.table)?;
    let of_candidate =
        |hooks: Vec<HooksArg>| hooks.into_iter().map(|each| callbacks.hooks(each)).collect();
    let hooks = hooks.into_iter().map(of_candidate).collect();
    let outcome = run(py, threads, |job| {
        let folds: Vec<Fold> = folds.iter().map(|fold| fold.map(|rows| rows.to_vec())).collect();
        let schedule = |standings: Vec<Vec<Standing>>| {
            callbacks.call(|py| {
                let arrays = |Standing { losses, scores }| {
                    [losses, scores].map(|values| PyArray1::from_vec(py, values))
                };
                let by_fold =
                    |folds: Vec<Standing>| folds.into_iter().map(arrays).collect::<Vec<_>>();
                let standings: Vec<_> = standings.into_iter().map(by_fold).collect();
                schedule.call1(py, (standings,))?.extract(py)
            })
        };
        Race {
            table,
            validation: validation.as_ref(),
            bins,
            folds: &folds,
            candidates: &candidates,
        }
        .run(hooks, &schedule, job)
    });
    callbacks.outcome(outcome)
}
