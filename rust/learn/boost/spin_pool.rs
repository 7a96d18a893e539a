//! Parallel work in bursts of microseconds.
//!
//! Rayon puts an idle thread to sleep, and waking it takes longer than splitting a small leaf. So
//! for the length of a fit, idle threads keep asking rayon for work, and nap only in a long pause.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

/// Longer than the gaps between the bursts of one tree.
const MAX_SPIN: Duration = Duration::from_millis(1);
const NAP: Duration = Duration::from_micros(50);

static SPUN_NANOSECONDS: AtomicU64 = AtomicU64::new(0);

/// How long all threads have asked for work in vain, which the system counts as busy.
pub fn time_spun() -> Duration {
    Duration::from_nanos(SPUN_NANOSECONDS.load(Relaxed))
}

/// Runs `work` with up to `threads` of the pool awake. It may go parallel only through [`each`]:
/// a thread that waited inside a piece of work could pick up the vigil, and never return to it.
pub fn awake<T>(threads: usize, work: impl FnOnce() -> T) -> T {
    let working = Arc::new(());
    if let Some(own) = rayon::current_thread_index().filter(|_| threads > 1) {
        let watched = Arc::downgrade(&working);
        rayon::spawn_broadcast(move |thread| {
            let seat = (thread.index() + thread.num_threads() - own) % thread.num_threads();
            if (1..threads).contains(&seat) {
                help_while_alive(&watched);
            }
        });
    }
    work()
}

/// Works on all items at once. The calling thread takes the first, so caches stay warm.
pub fn each<T: Send>(items: &mut [T], work: impl Fn(&mut T) + Sync) {
    let [first, rest @ ..] = items else { return };
    if rest.is_empty() {
        return work(first);
    }
    rayon::in_place_scope(|scope| {
        let unfinished = Arc::new(());
        for item in rest {
            let (token, work) = (unfinished.clone(), &work);
            scope.spawn(move |_| {
                work(item);
                drop(token);
            });
        }
        work(first);
        let watched = Arc::downgrade(&unfinished);
        drop(unfinished);
        help_while_alive(&watched);
    });
}

/// A token is dropped by a panic too, so this cannot outlast its cause.
fn help_while_alive(token: &Weak<()>) {
    let (mut idle_since, mut idle, mut spun) = (Instant::now(), Duration::ZERO, Duration::ZERO);
    while token.strong_count() > 0 {
        if rayon::yield_now() == Some(rayon::Yield::Executed) {
            (idle_since, spun) = (Instant::now(), spun + std::mem::take(&mut idle));
        } else if idle < MAX_SPIN {
            std::thread::yield_now();
            idle = idle_since.elapsed();
        } else {
            std::thread::sleep(NAP);
        }
    }
    SPUN_NANOSECONDS.fetch_add((spun + idle).as_nanos() as u64, Relaxed);
}
