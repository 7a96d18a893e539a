//! The one door into the engine, which turns a lack of memory into `MemoryError`.
//!
//! Only a pool's thread survives a large allocation that fails. So all that grows with the input
//! is allocated in [`run`], by numpy, or by [`try_collect`]. A calling thread makes only small
//! allocations, for which it holds a reserve.

use std::cell::LazyCell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Mutex, PoisonError};
use std::time::UNIX_EPOCH;

use once_cell::race::OnceBool;
use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use rayon::ThreadPoolBuilder;

pub use crate::runtime::workers::require_reserve;
use crate::runtime::workers::{self, Workers};
use crate::support::error::{Error, Result};
use crate::support::job::Job;
use crate::support::memory::{self, Headroom};

const MAX_IDLE_POOLS: usize = 8;
/// At a few hundred bytes each, they fit the least reserve.
const MAX_ITEMS_ON_CALLER: usize = 2048;
/// Rayon never frees the few kilobytes of such a pool, and a server may start threads without end.
const MAX_CALLERS_AS_POOLS: usize = 1024;

/// Pools between calls, with the process that made them. A call takes a pool for itself, so Python
/// threads never queue behind each other. Locked only with the GIL held, so never across a fork.
static IDLE_POOLS: Mutex<Vec<(u32, Workers)>> = Mutex::new(Vec::new());

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Interrupted => PyKeyboardInterrupt::new_err(()),
            Error::OutOfMemory(message) => PyMemoryError::new_err(message),
            Error::Panicked(_) => PyRuntimeError::new_err(error.to_string()),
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
    quieten_panics();
    let (pool, job) = (take_pool(threads)?, Job::default());
    let poll = |py: Python<'_>| {
        py.check_signals()?;
        progress.as_ref().map_or(Ok(()), |report| report.call1(py, (job.steps_done(),)).map(drop))
    };
    let headroom = Headroom::new(memory::resident_left, threads);
    let outcome = py.detach(|| pool.run(&job, work, headroom, || Python::attach(poll)));
    if pool.is_whole() {
        return_pool(pool);
    }
    outcome.and_then(|result| poll(py).map(|()| result))
}

/// As [`run`] on one thread, for work of up to some milliseconds. It saves the tens of microseconds
/// of the hand-over to a pool and back, and Ctrl-C waits for it.
pub fn run_briefly<T: Send>(
    py: Python<'_>,
    work: impl FnOnce(&Job) -> Result<T> + Send,
) -> PyResult<T> {
    thread_local! {
        static IS_POOL: LazyCell<bool> = const { LazyCell::new(make_caller_a_pool) };
    }
    // The buffers for a wide table can outgrow the reserve.
    if memory::has_address_space_limit() || !IS_POOL.with(|is_pool| **is_pool) {
        return run(py, 1, work);
    }
    Ok(py.detach(|| workers::run_here(work))?)
}

/// As [`run`] on one thread, for work without rayon whose time and memory follow a number of
/// `items`, such as a tree's nodes. Few of them stay on the calling thread.
pub fn run_over<T: Send>(
    py: Python<'_>,
    items: usize,
    work: impl FnOnce() -> T + Send,
) -> PyResult<T> {
    let work = |_: &Job| Ok(work());
    if items <= MAX_ITEMS_ON_CALLER { Ok(workers::run_here(work)?) } else { run(py, 1, work) }
}

/// Collects on the calling thread, as one must from Python's objects.
pub fn try_collect<T>(items: impl ExactSizeIterator<Item = PyResult<T>>) -> PyResult<Vec<T>> {
    let mut all = Vec::new();
    require_reserve()?;
    all.try_reserve_exact(items.len()).map_err(|_| workers::out_of_memory(""))?;
    for item in items {
        require_reserve()?;
        all.push(item?);
    }
    Ok(all)
}

/// Bytes for Python. PyO3's own conversion panics when memory is short.
pub struct Bytes<B = Vec<u8>>(pub B);

impl<'py, B: AsRef<[u8]>> IntoPyObject<'py> for Bytes<B> {
    type Target = PyBytes;
    type Output = Bound<'py, PyBytes>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        PyBytes::new_with(py, self.0.as_ref().len(), |room| {
            room.copy_from_slice(self.0.as_ref());
            Ok(())
        })
    }
}

/// Makes this thread the only one of a pool, so that its parallel iterators run on it and not on
/// the global pool. Work that it spawns on other pools still goes there. With no other thread to
/// lose, the pool survives a fork.
fn make_caller_a_pool() -> bool {
    static CALLERS: AtomicUsize = AtomicUsize::new(0);
    quieten_panics();
    let builder = ThreadPoolBuilder::new().num_threads(1).use_current_thread();
    CALLERS.fetch_add(1, Relaxed) < MAX_CALLERS_AS_POOLS
        && builder.build().map(std::mem::forget).is_ok()
}

fn quieten_panics() {
    static IS_DONE: OnceBool = OnceBool::new();
    IS_DONE.get_or_init(|| {
        workers::quieten_panics();
        true
    });
}

fn take_pool(threads: usize) -> Result<Workers> {
    let (mut idle, process) =
        (IDLE_POOLS.lock().unwrap_or_else(PoisonError::into_inner), std::process::id());
    // A forked child inherits the pools but not their threads, so it must not even drop them.
    idle.extract_if(.., |(owner, _)| *owner != process).for_each(std::mem::forget);
    let mut take = |threads| {
        let index = idle.iter().rposition(|(_, pool)| pool.threads() == threads)?;
        Some(Ok(idle.remove(index).1))
    };
    take(threads).unwrap_or_else(|| {
        let threads = Workers::affordable(threads);
        take(threads).unwrap_or_else(|| Workers::new(threads))
    })
}

fn return_pool(pool: Workers) {
    let mut idle = IDLE_POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    if idle.len() == MAX_IDLE_POOLS {
        idle.remove(0);
    }
    idle.push((std::process::id(), pool));
}

/// The cores that this process may run on, given its affinity and any container's quota. Finding
/// them reads files, so the answer is kept until the clock's next second.
#[pyfunction]
pub fn all_cores() -> usize {
    static SECOND: AtomicU64 = AtomicU64::new(u64::MAX);
    static CORES: AtomicUsize = AtomicUsize::new(1);
    let second = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    if SECOND.swap(second, Relaxed) != second {
        CORES.store(std::thread::available_parallelism().map_or(1, usize::from), Relaxed);
    }
    CORES.load(Relaxed)
}

/// The default number of threads. `OMP_NUM_THREADS` is how joblib, Dask and batch systems give a
/// worker its part of the cores; of a list, the first is for the outermost level.
#[pyfunction]
pub fn usable_cores() -> usize {
    let counts = std::env::var("OMP_NUM_THREADS").unwrap_or_default();
    let first = counts.split(',').next().and_then(|first| first.trim().parse().ok());
    all_cores().min(first.filter(|&count| count > 0).unwrap_or(usize::MAX))
}

/// The bytes that this process can still take.
#[pyfunction]
pub fn available_memory() -> u64 {
    memory::available()
}

/// The name of the kernels in use.
#[pyfunction]
pub fn instruction_set() -> &'static str {
    crate::simd::instruction_set().into()
}

/// The processor time that boosting's threads have spent in waiting for work.
#[pyfunction]
pub fn seconds_spun() -> f64 {
    crate::learn::boost::time_spun().as_secs_f64()
}
