//! A pool of threads that runs one job at a time, while the calling thread keeps watch.

use std::ops::RangeInclusive;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::mpsc::sync_channel;
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::runtime::allocator::{self, CALLERS_RESERVE, WORKERS_RESERVE};
use crate::support::error::{Error, Result};
use crate::support::job::Job;
use crate::support::memory::{self, Headroom};

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// The least is what `malloc` asks the kernel for when its heap cannot grow.
const CALLERS_RESERVE_BYTES: RangeInclusive<u64> = 1 << 20..=8 << 20;
/// A stack, and what a thread allocates as it starts, where a failure cannot be survived.
const THREAD_BYTES: u64 = 3 << 20;
const MAX_WAIT_FOR_STRANDING: Duration = Duration::from_secs(60);

pub struct Workers {
    pool: ThreadPool,
    stranded: &'static AtomicUsize,
}

impl Workers {
    /// Fewer than `threads` if their stacks would take much of the address space that is left.
    pub fn affordable(threads: usize) -> usize {
        (memory::address_space_left() / (8 * THREAD_BYTES)).clamp(1, threads.max(1) as u64) as usize
    }

    pub fn new(threads: usize) -> Result<Self> {
        memory::make_room_for(threads);
        if memory::address_space_left() < threads as u64 * THREAD_BYTES {
            return Err(out_of_memory(""));
        }
        let stranded: &'static AtomicUsize = Box::leak(Box::default());
        let pool = ThreadPoolBuilder::new()
            .num_threads(threads)
            .thread_name(|index| format!("treewright-{index}"))
            .start_handler(move |_| allocator::enrol_worker(stranded))
            .build()
            .map_err(|error| {
                Error::OutOfMemory(format!("cannot start {threads} threads: {error}; lower n_jobs"))
            })?;
        if memory::has_address_space_limit() {
            // Every thread must have started before a job can take the last of the memory.
            pool.broadcast(|_| ());
        }
        Ok(Workers { pool, stranded })
    }

    pub fn threads(&self) -> usize {
        self.pool.current_num_threads()
    }

    /// Whether it can take another job.
    pub fn is_whole(&self) -> bool {
        self.stranded.load(Relaxed) == 0
    }

    /// Runs `work`, and stops it if memory runs short or `poll`, called now and then, fails.
    pub fn run<T: Send, E: From<Error>>(
        &self,
        job: &Job,
        work: impl FnOnce(&Job) -> Result<T> + Send,
        mut headroom: Headroom,
        poll: impl Fn() -> std::result::Result<(), E>,
    ) -> std::result::Result<T, E> {
        require_reserve()?;
        let _reserve = RunningJob::start();
        let (sender, receiver) = sync_channel(1);
        let task: Box<dyn FnOnce() + Send + '_> =
            Box::new(move || drop(sender.send(catch_panic(|| work(job)))));
        // SAFETY: what the task borrows outlives its use, since nothing below unwinds, and the loop
        // ends only when the work has, or when every thread is stranded. A scope could do only the
        // first.
        let task: Box<dyn FnOnce() + Send> = unsafe { std::mem::transmute(task) };
        self.pool.spawn(task);

        let (mut stop, mut polled) = (None, Instant::now());
        let outcome = loop {
            if let Ok(outcome) = receiver.recv_timeout(headroom.interval().min(POLL_INTERVAL)) {
                break outcome;
            }
            if !self.is_whole() {
                job.cancel();
                self.strand_all();
                CALLERS_RESERVE.release();
                return Err(
                    out_of_memory(". What it had taken stays taken until Python exits").into()
                );
            }
            if stop.is_none() {
                let look = catch_panic(|| {
                    if headroom.is_spent() {
                        return Err(out_of_memory(""));
                    }
                    if polled.elapsed() < POLL_INTERVAL {
                        return Ok(Ok(()));
                    }
                    polled = Instant::now();
                    Ok(poll())
                });
                stop = look.unwrap_or_else(|error| Err(error.into())).err();
                stop.iter().for_each(|_| job.cancel());
            }
        };
        stop.map_or_else(|| Ok(explained(outcome, job)?), Err)
    }

    /// A thread takes up a broadcast as soon as it is idle, or waits for another thread's work.
    fn strand_all(&self) {
        let (stranded, start) = (self.stranded, Instant::now());
        self.pool.spawn_broadcast(move |_| allocator::strand(stranded));
        while stranded.load(Acquire) < self.threads() {
            if start.elapsed() > MAX_WAIT_FOR_STRANDING {
                eprintln!("treewright ran out of memory while it held a lock");
                std::process::abort();
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

/// Runs `work` on this thread, with no watch kept.
pub fn run_here<T>(work: impl FnOnce(&Job) -> Result<T>) -> Result<T> {
    require_reserve()?;
    let job = Job::default();
    explained(catch_panic(|| work(&job)), &job)
}

/// Fails unless the reserve is held that lets this thread survive a small allocation that fails.
#[inline]
pub fn require_reserve() -> Result<()> {
    let (least, most) = CALLERS_RESERVE_BYTES.into_inner();
    CALLERS_RESERVE.hold(|| (memory::available() / 2).clamp(least, most) as usize);
    if CALLERS_RESERVE.is_held() { Ok(()) } else { Err(out_of_memory("")) }
}

/// Keeps the workers' reserve for as long as any job runs.
struct RunningJob;

static RUNNING_JOBS: AtomicUsize = AtomicUsize::new(0);

impl RunningJob {
    fn start() -> Self {
        RUNNING_JOBS.fetch_add(1, Relaxed);
        if memory::has_address_space_limit() {
            // What a job takes between two checks grows with the job, and so with the room it fills.
            WORKERS_RESERVE.hold(|| (memory::available() / 4) as usize);
        }
        RunningJob
    }
}

impl Drop for RunningJob {
    fn drop(&mut self) {
        if RUNNING_JOBS.fetch_sub(1, Relaxed) == 1 {
            WORKERS_RESERVE.release();
        }
    }
}

fn explained<T>(outcome: Result<T>, job: &Job) -> Result<T> {
    match outcome {
        Err(Error::Interrupted) if job.met_shortage() => Err(out_of_memory("")),
        outcome => outcome,
    }
}

pub fn out_of_memory(postscript: &str) -> Error {
    Error::OutOfMemory(format!(
        "this call needs more memory than is left; give it fewer rows or columns, lower n_jobs, or \
         fit a smaller model (lower n_trees, max_depth or n_draws, or raise min_samples_leaf)\
         {postscript}"
    ))
}

/// Only ever tried, so a fork cannot leave it in a child's way.
static PANIC_LOCATION: Mutex<String> = Mutex::new(String::new());

/// Keeps the panics of jobs off stderr, since they come back as errors.
pub fn quieten_panics() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if rayon::current_thread_index().is_none() {
            report(panic);
        } else if let (Ok(mut location), Some(at)) = (PANIC_LOCATION.try_lock(), panic.location()) {
            *location = format!(" at {at}");
        }
    }));
}

fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        let location = PANIC_LOCATION.try_lock().map(|mut text| std::mem::take(&mut *text));
        Err(Error::Panicked(format!("{text}{}", location.unwrap_or_default())))
    })
}
