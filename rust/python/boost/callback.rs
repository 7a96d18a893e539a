//! Python functions that a fit calls from its own threads.

use std::sync::OnceLock;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::learn::boost::{Hooks, Terms};
use crate::python::run::run_over;
use crate::support::error::{Error, Result};

type Floats<'py> = PyReadonlyArray1<'py, f64>;

/// Python's `Hooks`.
#[derive(FromPyObject)]
pub struct HooksArg {
    objective: Option<Py<PyAny>>,
    metric: Option<Py<PyAny>>,
    #[pyo3(from_py_with = copied_offsets)]
    offsets: Option<[Vec<f64>; 2]>,
}

fn copied_offsets(given: &Bound<'_, PyAny>) -> PyResult<Option<[Vec<f64>; 2]>> {
    let Some([first, second]) = given.extract::<Option<[Floats; 2]>>()? else { return Ok(None) };
    let views = [first.as_array(), second.as_array()];
    run_over(given.py(), first.len()? + second.len()?, || Some(views.map(|view| view.to_vec())))
}

/// Keeps the first exception, which the engine's errors cannot carry.
#[derive(Default)]
pub struct Callbacks(OnceLock<PyErr>);

impl Callbacks {
    pub fn call<T>(&self, call: impl FnOnce(Python) -> PyResult<T>) -> Result<T> {
        Python::attach(call).map_err(|error| {
            self.0.get_or_init(|| error);
            Error::Interrupted
        })
    }

    pub fn hooks(&self, given: HooksArg) -> Hooks<'_> {
        let copy = |array: Floats| array.as_array().to_vec();
        let objective = given.objective.map(|function| {
            Box::new(move |scores| {
                self.call(|py| -> PyResult<Terms> {
                    let (gradients, hessians, loss) =
                        function.bind(py).call1((PyArray1::from_vec(py, scores),))?.extract()?;
                    Ok((copy(gradients), copy(hessians), loss))
                })
            }) as _
        });
        let metric = given.metric.map(|function| {
            Box::new(move |answers| {
                self.call(|py| function.call1(py, (PyArray1::from_vec(py, answers),))?.extract(py))
            }) as _
        });
        Hooks { objective, metric, offsets: given.offsets }
    }

    /// The outcome of the fit, with the exception that ended it.
    pub fn outcome<T>(self, outcome: PyResult<T>) -> PyResult<T> {
        outcome.map_err(|error| self.0.into_inner().unwrap_or(error))
    }
}
