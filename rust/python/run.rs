//! Runs engine work on threads of our own, while the calling thread watches for Ctrl-C.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::{Error, Result};
use crate::job::Job;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
const MAX_IDLE_POOLS: usize = 8;

/// Pools between calls, with the process that made them. A call takes a pool for itself, so Python
/// threads never queue behind each other. Locked only with the GIL held, so never across a fork.
static IDLE_POOLS: Mutex<Vec<(u32, ThreadPool)>> = Mutex::new(Vec::new());

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Interrupted => PyKeyboardInterrupt::new_err(()),
            Error::OutOfMemory(message) => PyMemoryError::new_err(message),
            Error::Invalid(_) | Error::Damaged(_) => PyValueError::new_err(error.to_string()),
        }
    }
}

/// Runs `work` without the GIL. Rayon must be used only in here: its global pool hangs after a fork.
pub fn run<T: Send>(
    py: Python<'_>,
    threads: usize,
    work: impl FnOnce(&Job) -> Result<T> + Send,
) -> PyResult<T> {
    run_with_progress(py, threads, None, work)
}

/// As [`run`], calling `progress` now and then with the number of steps done.
pub fn run_with_progress<T: Send>(
    py: Python<'_>,
    threads: usize,
    progress: Option<Py<PyAny>>,
    work: impl FnOnce(&Job) -> Result<T> + Send,
) -> PyResult<T> {
    let pool = take_pool(threads)?;
    let job = Job::default();
    let poll = |py: Python<'_>| {
        py.check_signals()?;
        progress.as_ref().map_or(Ok(()), |report| report.call1(py, (job.steps_done(),)).map(drop))
    };
    let outcome = py.detach(|| {
        let (sender, receiver) = channel();
        pool.in_place_scope(|scope| {
            let job = &job;
            scope.spawn(move |_| drop(sender.send(work(job))));
            loop {
                match receiver.recv_timeout(POLL_INTERVAL) {
                    Ok(result) => return Ok(result?),
                    Err(RecvTimeoutError::Timeout) => {
                        Python::attach(poll).inspect_err(|_| job.cancel())?;
                    }
                    // The scope raises the worker's panic in place of this error.
                    Err(RecvTimeoutError::Disconnected) => return Err(Error::Interrupted.into()),
                }
            }
        })
    });
    return_pool(pool);
    outcome.and_then(|result| poll(py).map(|()| result))
}

fn take_pool(threads: usize) -> PyResult<ThreadPool> {
    let mut idle = IDLE_POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    // A forked child inherits the pools but not their threads, so it must not even drop them.
    idle.extract_if(.., |(owner, _)| *owner != std::process::id()).for_each(std::mem::forget);
    match idle.iter().rposition(|(_, pool)| pool.current_num_threads() == threads) {
        Some(index) => Ok(idle.remove(index).1),
        None => ThreadPoolBuilder::new()
            .num_threads(threads)
            .thread_name(|index| format!("treewright-{index}"))
            .build()
            .map_err(|error| PyRuntimeError::new_err(error.to_string())),
    }
}

fn return_pool(pool: ThreadPool) {
    let mut idle = IDLE_POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    if idle.len() == MAX_IDLE_POOLS {
        idle.remove(0);
    }
    idle.push((std::process::id(), pool));
}

/// The cores that this process may use, given its affinity and any container quota.
#[pyfunction]
pub fn usable_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The bytes that this process can still take.
#[pyfunction]
pub fn available_memory() -> u64 {
    crate::memory::available()
}

/// The name of the kernels in use.
#[pyfunction]
pub fn instruction_set() -> &'static str {
    crate::simd::instruction_set().into()
}
