//! Parallel work in bursts of microseconds.
//!
//! Rayon puts an idle thread to sleep, and waking it takes longer than splitting a small leaf. So
//! for the length of a fit, each helping thread watches a mailbox, and naps only in a long pause.

use std::any::Any;
use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr::{dangling_mut, null_mut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rayon::prelude::*;

/// Some microseconds. After them a waiting thread offers its core to any other that needs it.
const SPINS: usize = 200;
/// Longer than the gaps between the bursts of one tree.
const MAX_SPIN: Duration = Duration::from_millis(1);
const NAP: Duration = Duration::from_micros(50);

static SPUN_NANOSECONDS: AtomicU64 = AtomicU64::new(0);

/// One burst's work for the thread in a given seat. The thread that posts it has seat 0.
type Task<'a> = &'a (dyn Fn(usize) + Sync);

/// Null if empty, [`TAKEN`] while the helper works, and otherwise the address of a [`Task`].
#[derive(Default)]
#[repr(align(128))]
struct Mailbox(AtomicPtr<()>);

const TAKEN: *mut () = dangling_mut();

/// The threads that help one fit.
#[derive(Default)]
struct Crew {
    /// For each seat from 1 on.
    mailboxes: Vec<Mailbox>,
    is_dismissed: AtomicBool,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

thread_local! {
    static CREW: RefCell<Option<Arc<Crew>>> = const { RefCell::new(None) };
}

/// How long all threads have waited for work, which the system counts as busy.
pub fn time_spun() -> Duration {
    Duration::from_nanos(SPUN_NANOSECONDS.load(Relaxed))
}

/// Runs `work` with up to `threads` of the pool awake, which serve only [`each`] meanwhile.
pub fn awake<T>(threads: usize, work: impl FnOnce() -> T) -> T {
    /// Lets the helpers go, after a panic too.
    struct Dismissal;
    impl Drop for Dismissal {
        fn drop(&mut self) {
            CREW.take().inspect(|crew| crew.is_dismissed.store(true, Relaxed));
        }
    }
    let Some(own) = rayon::current_thread_index().filter(|_| threads > 1) else { return work() };
    let mailboxes = (1..threads).map(|_| Mailbox::default()).collect();
    let crew = Arc::new(Crew { mailboxes, ..Crew::default() });
    CREW.set(Some(crew.clone()));
    let _dismissal = Dismissal;
    rayon::spawn_broadcast(move |thread| {
        let seat = (thread.index() + thread.num_threads() - own) % thread.num_threads();
        if (1..threads).contains(&seat) {
            crew.serve(seat);
        }
    });
    work()
}

/// Works on all items at once. An item goes to the same thread each time, so caches stay warm.
pub fn each<T: Send>(items: &mut [T], work: impl Fn(&mut T) + Sync) {
    if let [only] = items {
        return work(only);
    }
    // Taken for the burst, so that nested work cannot post to the same mailboxes.
    let Some(crew) = CREW.take() else { return items.par_iter_mut().for_each(&work) };
    let (count, seats) = (items.len(), items.len().min(crew.mailboxes.len() + 1));
    let first = AtomicPtr::new(items.as_mut_ptr());
    crew.run(seats, &|seat| {
        for index in (seat..count).step_by(seats.max(1)) {
            // SAFETY: each seat is run once, so nothing else reaches this item.
            work(unsafe { &mut *first.load(Relaxed).add(index) });
        }
    });
    let panic = crew.panic.lock().expect("nothing panics under this lock").take();
    CREW.set(Some(crew));
    if let Some(panic) = panic {
        resume_unwind(panic);
    }
}

impl Crew {
    /// Runs `task` once for each seat. Returns, and never unwinds, when all have finished.
    fn run(&self, seats: usize, task: Task) {
        let posted = std::ptr::from_ref(&task).cast_mut().cast();
        let mailboxes = &self.mailboxes[..seats.saturating_sub(1)];
        mailboxes.iter().for_each(|mailbox| mailbox.0.store(posted, Release));
        self.attempt(task, 0);
        for (seat, Mailbox(mailbox)) in (1..).zip(mailboxes) {
            // A helper that has no core at present loses its turn.
            match mailbox.compare_exchange(posted, null_mut(), Relaxed, Relaxed) {
                Ok(_) => self.attempt(task, seat),
                Err(_) => wait_until(|| mailbox.load(Acquire).is_null()),
            }
        }
    }

    fn serve(&self, seat: usize) {
        let Mailbox(mailbox) = &self.mailboxes[seat - 1];
        while !self.is_dismissed.load(Relaxed) {
            wait_until(|| !mailbox.load(Relaxed).is_null() || self.is_dismissed.load(Relaxed));
            let posted = mailbox.load(Relaxed);
            if !posted.is_null()
                && mailbox.compare_exchange(posted, TAKEN, Acquire, Relaxed).is_ok()
            {
                // SAFETY: `run` keeps the task alive until the mailbox is empty again.
                self.attempt(unsafe { *posted.cast::<Task>() }, seat);
                mailbox.store(null_mut(), Release);
            }
        }
    }

    fn attempt(&self, task: Task, seat: usize) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| task(seat))) {
            *self.panic.lock().expect("nothing panics under this lock") = Some(panic);
        }
    }
}

fn wait_until(is_done: impl Fn() -> bool) {
    for _ in 0..SPINS {
        if is_done() {
            return;
        }
        std::hint::spin_loop();
    }
    let (start, mut spun) = (Instant::now(), Duration::ZERO);
    while !is_done() {
        // A pool that has run out of memory parks its threads by giving them work.
        rayon::yield_now();
        if spun < MAX_SPIN {
            std::thread::yield_now();
            spun = start.elapsed();
        } else {
            std::thread::sleep(NAP);
        }
    }
    SPUN_NANOSECONDS.fetch_add(spun.as_nanos() as u64, Relaxed);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pool() -> rayon::ThreadPool {
        rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap()
    }

    #[test]
    fn every_item_is_worked_on_once_in_each_burst() {
        for (threads, count) in [(1, 3), (2, 0), (2, 5), (3, 2), (3, 3)] {
            let mut items = vec![0; count];
            let bursts = || (0..200).for_each(|_| each(&mut items, |item| *item += 1));
            pool().install(|| awake(threads, bursts));
            assert_eq!(items, vec![200; count]);
        }
    }

    #[test]
    fn a_panic_in_any_seat_reaches_the_caller_and_frees_the_helpers() {
        let pool = pool();
        for failing in 0..3 {
            let burst = || each(&mut [0, 1, 2], |item| assert_ne!(*item, failing));
            assert!(catch_unwind(AssertUnwindSafe(|| pool.install(|| awake(3, burst)))).is_err());
            assert_eq!(pool.broadcast(|thread| thread.index()), [0, 1, 2]);
        }
    }
}
