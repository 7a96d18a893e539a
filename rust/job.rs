//! The link between a running computation and the thread that waits for it.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use crate::error::{Error, Result};

#[derive(Default)]
pub struct Job {
    cancelled: AtomicBool,
    steps_done: AtomicUsize,
}

impl Job {
    /// Long loops call this at least every few tens of milliseconds.
    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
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
