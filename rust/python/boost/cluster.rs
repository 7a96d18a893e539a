//! The pieces from which `treewright.dask` builds a fit. Only bytes travel between them.

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pythonize::depythonize;

use super::callback::Callbacks;
use super::model::PyBooster;
use crate::data::Table;
use crate::data::bins::{Bins, ColumnSketch};
use crate::learn::boost::{
    self, BinnedRows, Hooks, Local, Problem, Remote, Rows, Settings, Trainer,
};
use crate::python::run::{Bytes, run, run_with_progress};
use crate::python::table::{SignatureArg, TrainingArg};
use crate::support::error::{Error, Result};

/// What binning must know of one part of a table.
#[pyfunction]
pub fn sketch_columns(py: Python<'_>, part: TrainingArg<'_>) -> PyResult<Bytes> {
    let part = part.training()?;
    run(py, 1, |job| {
        let sketcher = ColumnSketch::maker(&part);
        let sketch = |column| job.check().map(|()| sketcher(column).thinned());
        let sketches: Vec<_> = part.table.columns.iter().map(sketch).collect::<Result<_>>()?;
        Ok(Bytes(postcard::to_stdvec(&sketches)?))
    })
}

#[pyfunction]
pub fn merge_sketches(
    py: Python<'_>,
    first: PyBackedBytes,
    others: Vec<PyBackedBytes>,
) -> PyResult<Bytes> {
    run(py, 1, |_| {
        let mut merged: Vec<ColumnSketch> = postcard::from_bytes(&first)?;
        for other in &others {
            let other: Vec<ColumnSketch> = postcard::from_bytes(other)?;
            merged = merged.into_iter().zip(other).map(|(a, b)| a.merged(b)).collect();
        }
        let thinned: Vec<_> = merged.into_iter().map(ColumnSketch::thinned).collect();
        Ok(Bytes(postcard::to_stdvec(&thinned)?))
    })
}

#[pyfunction]
pub fn choose_bins(py: Python<'_>, sketch: &[u8], max_bins: Option<usize>) -> PyResult<PyBins> {
    run(py, 1, |_| {
        let sketches: Vec<ColumnSketch> = postcard::from_bytes(sketch)?;
        Ok(PyBins(Bins::choose(sketches.iter().map(|sketch| sketch.offer(max_bins)).collect())))
    })
}

#[pyclass(frozen, name = "Bins", module = "treewright._core")]
pub struct PyBins(pub Vec<Bins>);

impl PyBins {
    pub fn for_table(&self, table: &Table) -> Result<&Vec<Bins>> {
        let fits = self.0.iter().map(Bins::kind).eq(table.kinds());
        fits.then_some(&self.0)
            .ok_or_else(|| Error::Invalid("the bins do not match the columns".into()))
    }
}

#[pymethods]
impl PyBins {
    /// Undoes pickling.
    #[new]
    fn new(py: Python<'_>, bytes: &[u8]) -> PyResult<Self> {
        run(py, 1, |_| Ok(PyBins(postcard::from_bytes(bytes)?)))
    }

    fn __getnewargs__(&self, py: Python<'_>) -> PyResult<(Bytes,)> {
        run(py, 1, |_| Ok((Bytes(postcard::to_stdvec(&self.0)?),)))
    }
}

/// Bins a part whose first row has the number `first_row` in the whole table.
#[pyfunction]
pub fn bin_part(
    py: Python<'_>,
    part: TrainingArg<'_>,
    first_row: u64,
    bins: &PyBins,
) -> PyResult<Bytes> {
    let part = part.training()?;
    let bins = bins.for_table(&part.table)?;
    run(py, 1, |job| Ok(Bytes(postcard::to_stdvec(&Local::pieces(&part, bins, first_row, job)?)?)))
}

/// The binned rows that one worker holds.
#[pyclass(name = "Rows", module = "treewright._core")]
pub struct PyRows {
    rows: Local,
    threads: usize,
}

#[pymethods]
impl PyRows {
    /// `parts` come from [`bin_part`], with the same bins.
    #[new]
    fn new(
        py: Python<'_>,
        parts: Vec<PyBackedBytes>,
        bins: &PyBins,
        threads: usize,
    ) -> PyResult<Self> {
        run(py, threads, |_| {
            let mut pieces = Vec::new();
            for part in &parts {
                pieces.extend(postcard::from_bytes::<Vec<BinnedRows>>(part)?);
            }
            Ok(PyRows { rows: Local::of_pieces(pieces, &bins.0), threads })
        })
    }

    fn serve(&mut self, py: Python<'_>, request: PyBackedBytes) -> PyResult<Bytes> {
        run(py, self.threads, |job| boost::serve(&mut self.rows, &request, job)).map(Bytes)
    }
}

/// `training` and `validation` give a request to each worker's [`PyRows`], and return the replies.
#[pyfunction]
pub fn fit_remote(
    py: Python<'_>,
    training: Py<PyAny>,
    validation: Option<Py<PyAny>>,
    bins: &PyBins,
    schema: SignatureArg,
    settings: &Bound<'_, PyAny>,
    progress: Option<Py<PyAny>>,
) -> PyResult<Py<PyBooster>> {
    let (signature, settings): (_, Settings) = (schema.signature(), depythonize(settings)?);
    let callbacks = Callbacks::default();
    let fitted = run_with_progress(py, 1, progress, |job| {
        let remote = |exchange: Py<PyAny>| -> Box<dyn Rows> {
            let callbacks = &callbacks;
            Box::new(Remote::new(move |request: &[u8]| {
                callbacks
                    .call(|py| exchange.call1(py, (request,))?.extract::<Vec<PyBackedBytes>>(py))
            }))
        };
        let (training, validation) = (remote(training), validation.map(remote));
        let (bins, response) = (&bins.0, signature.response);
        let problem =
            Problem { training, validation, hooks: Hooks::default(), bins, response, threads: 1 };
        Trainer::new(problem, &settings, job)?.run()
    });
    PyBooster::new(py, callbacks.outcome(fitted)?, signature)
}
