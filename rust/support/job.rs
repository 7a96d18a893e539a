//! The link between a running computation and the thread that waits for it.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use crate::support::error::{Error, Result};

/// How often an allocation has failed.
static SHORTAGES: AtomicUsize = AtomicUsize::new(0);

/// Fails every running job at its next check.
pub fn report_shortage() {
    SHORTAGES.fetch_add(1, Relaxed);
}

pub struct Job {
    cancelled: AtomicBool,
    steps_done: AtomicUsize,
    earlier_shortages: usize,
}

impl Default for Job {
    fn default() -> Self {
        Job {
            cancelled: false.into(),
            steps_done: 0.into(),
            earlier_shortages: SHORTAGES.load(Relaxed),
        }
    }
}

impl Job {
    /// Long loops call this at least every few tens of milliseconds, and loops that allocate
    /// call it as they go: it is how a job that is short of memory gives back what it holds.
    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) || self.met_shortage() {
            Err(Error::Interrupted)
        } else {
            Ok(())
        }
    }

    /// Whether an allocation has failed since the job began.
    #[inline]
    pub fn met_shortage(&self) -> bool {
        SHORTAGES.load(Relaxed) != self.earlier_shortages
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// Counts one step of the progress bar.
    pub fn advance(&self) {
        self.steps_done.fetch_add(1, Relaxed);
    }

    pub fn steps_done(&self) -> usize {
        self.steps_done.load(Relaxed)
    }
}
