//! The system's allocator, with a way out when memory runs short.
//!
//! Rust aborts when an allocation fails, and an allocator may not unwind. So a failure first gives
//! up a reserve and counts a shortage, which stops each job at its next check. A worker whose
//! request cannot be met even then is stranded: it sleeps for good, and its job is abandoned.

#[cfg(not(target_os = "linux"))]
use std::alloc::System as Mapping;
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};
use std::time::Duration;

use crate::support::memory;

/// A container grants any request, and kills when the pages are touched. So one of this size is
/// first held against what is left, at about a hundredth of the cost of touching it.
const LARGE_REQUEST: usize = 32 << 20;
#[cfg(target_os = "linux")]
const MIN_HUGE_BLOCK: usize = 4 << 20;
/// Meanwhile the job's other threads stop, and free what they hold.
const RETRIES: usize = 20;
const RETRY_INTERVAL: Duration = Duration::from_millis(5);

/// Lets the workers reach their next check.
pub static WORKERS_RESERVE: Reserve = Reserve(AtomicPtr::new(null_mut()));
/// Lets any other thread return to Python.
pub static CALLERS_RESERVE: Reserve = Reserve(AtomicPtr::new(null_mut()));

thread_local! {
    /// On a worker, the count of its pool's stranded threads.
    static STRANDED: Cell<Option<&'static AtomicUsize>> = const { Cell::new(None) };
}

/// Lets this thread be stranded, in which case it adds one to `stranded`.
pub fn enrol_worker(stranded: &'static AtomicUsize) {
    STRANDED.set(Some(stranded));
}

/// The thread runs no more code, so what it has borrowed may go.
pub fn strand(stranded: &AtomicUsize) -> ! {
    stranded.fetch_add(1, Release);
    loop {
        std::thread::sleep(Duration::from_secs(3600));
    }
}

/// A block that takes address space but no pages, save the first, which holds its layout.
pub struct Reserve(AtomicPtr<Layout>);

impl Reserve {
    pub fn is_held(&self) -> bool {
        !self.0.load(Acquire).is_null()
    }

    /// Takes a block, unless one is held or none can be had.
    pub fn hold(&self, bytes: impl FnOnce() -> usize) {
        if !self.is_held()
            && let Ok(layout) = Layout::array::<Layout>(1 + bytes() / size_of::<Layout>())
        {
            // SAFETY: the layout is that of at least one `Layout`, which a block can therefore hold.
            unsafe {
                let block = Mapping.alloc(layout).cast::<Layout>();
                if !block.is_null() {
                    block.write(layout);
                    self.replace(block);
                }
            }
        }
    }

    pub fn release(&self) {
        self.replace(null_mut());
    }

    fn replace(&self, block: *mut Layout) {
        let old = self.0.swap(block, AcqRel);
        if !old.is_null() {
            // SAFETY: `hold` made the block and wrote its layout, and the swap made it ours alone.
            unsafe { Mapping.dealloc(old.cast(), old.read()) };
        }
    }
}

/// Blocks straight from the kernel. One from glibc's heap might never go back to it.
#[cfg(target_os = "linux")]
struct Mapping;

#[cfg(target_os = "linux")]
impl Mapping {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let kind = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: the kernel chooses an unused place, at the start of a page.
        let block = unsafe { libc::mmap(null_mut(), layout.size(), access, kind, -1, 0) };
        if block == libc::MAP_FAILED { null_mut() } else { block.cast() }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller had the block from `alloc`, and is done with it.
        unsafe { libc::munmap(block.cast(), layout.size()) };
    }
}

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: every block comes from `System` and goes back to it, and nothing here unwinds.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that `System` needs.
        let block = obtain(layout.size(), move || unsafe { System.alloc(layout) });
        with_huge_pages(block, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as for `alloc`.
        obtain(layout.size(), move || unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let growth = size.saturating_sub(layout.size());
        // SAFETY: as for `alloc`; an attempt that fails leaves the block as it was.
        with_huge_pages(
            obtain(growth, move || unsafe { System.realloc(block, layout, size) }),
            size,
        )
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as for `alloc`.
        unsafe { System.dealloc(block, layout) }
    }
}

#[inline(always)]
fn obtain(bytes: usize, request: impl Fn() -> *mut u8) -> *mut u8 {
    let attempt =
        move || if bytes < LARGE_REQUEST || may_touch(bytes) { request() } else { null_mut() };
    let block = attempt();
    if block.is_null() { recover(attempt) } else { block }
}

/// Asks for huge pages, as NumPy does. They spare a large block most of its page faults, which can
/// take a fifth of a fit, and most misses in the table of addresses. A zeroed block goes
/// without, since much of one may never be touched.
#[inline(always)]
fn with_huge_pages(block: *mut u8, bytes: usize) -> *mut u8 {
    #[cfg(target_os = "linux")]
    if bytes >= MIN_HUGE_BLOCK && !block.is_null() {
        // SAFETY: a query, and advice that changes no content. It covers whole pages, so that a
        // mapping is not split, which would keep `realloc` from moving it without a copy.
        unsafe {
            let before = block.addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
            libc::madvise(block.wrapping_sub(before).cast(), before + bytes, libc::MADV_HUGEPAGE);
        }
    }
    block
}

/// Only a worker is refused, since for any other thread that would be an abort.
#[cold]
fn may_touch(bytes: usize) -> bool {
    STRANDED.get().is_none() || bytes as u64 <= memory::resident_left()
}

#[cold]
#[inline(never)]
fn recover(attempt: impl Fn() -> *mut u8) -> *mut u8 {
    crate::support::job::report_shortage();
    WORKERS_RESERVE.release();
    let Some(stranded) = STRANDED.get() else {
        CALLERS_RESERVE.release();
        return attempt();
    };
    for _ in 0..RETRIES {
        let block = attempt();
        if !block.is_null() {
            return block;
        }
        std::thread::sleep(RETRY_INTERVAL);
    }
    strand(stranded)
}
