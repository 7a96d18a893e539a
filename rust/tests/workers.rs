//! How a job ends when it panics or memory runs short. A failed allocation stops every job in the
//! process, so those tests are Python's, each in a process of its own.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::runtime::workers::Workers;
use crate::support::error::{Error, Result};
use crate::support::job::Job;
use crate::support::memory::Headroom;

fn run<T: Send>(
    workers: &Workers,
    gauge: fn() -> u64,
    work: impl FnOnce(&Job) -> Result<T> + Send,
) -> Result<T> {
    workers.run(&Job::default(), work, Headroom::new(gauge, 2), || Ok(()))
}

#[test]
fn a_panic_is_an_error_and_the_pool_goes_on() {
    let workers = Workers::new(2).unwrap();
    let outcome = run(&workers, || u64::MAX, |_| Ok(rayon::join(|| 1, || panic!("lost a row")).0));
    assert!(matches!(outcome, Err(Error::Panicked(text)) if text.contains("lost a row")));
    assert_eq!(run(&workers, || u64::MAX, |_| Ok(5)), Ok(5));
}

#[test]
fn a_job_is_stopped_while_some_memory_is_left() {
    static LEFT: AtomicU64 = AtomicU64::new(100 << 20);
    let falling = || LEFT.fetch_sub(5 << 20, Relaxed);
    let outcome: Result<()> = run(&Workers::new(2).unwrap(), falling, |job| {
        loop {
            job.check()?;
            std::thread::yield_now();
        }
    });
    assert!(matches!(outcome, Err(Error::OutOfMemory(text)) if text.contains("n_trees")));
    assert_eq!(LEFT.load(Relaxed), 5 << 20);
}

#[cfg(target_os = "linux")]
#[test]
fn the_tightest_control_group_counts_and_its_caches_do_not() {
    use crate::support::memory::system::resident_left_under;

    let root = std::env::temp_dir().join(format!("treewright-groups-{}", std::process::id()));
    // Each call adds to the files of those before it.
    let left_with = |files: &[(&str, &str)]| {
        for (file, text) in files {
            let path = root.join(if file.starts_with("proc") { "" } else { "sys/fs/cgroup" });
            std::fs::create_dir_all(path.join(file).parent().unwrap()).unwrap();
            std::fs::write(path.join(file), text).unwrap();
        }
        resident_left_under(&root)
    };
    assert_eq!(left_with(&[("proc/meminfo", "MemAvailable: 9 kB\nSwapFree: 0 kB\n")]), 9216);
    let nested = [
        ("proc/self/cgroup", "0::/job/step/task\n"),
        ("job/memory.max", "1000\n"),
        ("job/memory.current", "900\n"),
        ("job/memory.stat", "anon 500\ninactive_file 300\nactive_file 100\n"),
        ("job/step/memory.max", "max\n"),
        ("job/step/task/memory.max", "2000\n"),
        ("job/step/task/memory.current", "10\n"),
        ("job/step/task/memory.stat", "anon 10\n"),
    ];
    assert_eq!(left_with(&nested), 500);
    assert_eq!(left_with(&[("proc/meminfo", "MemAvailable: 9 kB\nSwapFree: 1 kB\n")]), 1524);
    assert_eq!(left_with(&[("proc/sys/vm/swappiness", "0\n")]), 500);
    assert_eq!(left_with(&[("proc/sys/vm/swappiness", "60\n")]), 1524);
    let little_swap =
        [("job/step/memory.swap.max", "7\n"), ("job/step/memory.swap.current", "2\n")];
    assert_eq!(left_with(&little_swap), 505);
    assert_eq!(left_with(&[("job/step/memory.swap.max", "0\n")]), 500);
    assert_eq!(left_with(&[("job/step/task/memory.high", "210\n")]), 200);
    // In version 1, a container sees its own group at the top, under the host's name for it.
    let version_1 = [
        ("proc/self/cgroup", "4:memory:/docker/1f\n0::/\n"),
        ("memory/memory.limit_in_bytes", "800\n"),
        ("memory/memory.usage_in_bytes", "700\n"),
        ("memory/memory.stat", "inactive_file 1\ntotal_inactive_file 50\n"),
    ];
    assert_eq!(left_with(&version_1), 1174);
    assert_eq!(left_with(&[("memory/memory.swappiness", "0\n")]), 150);
    std::fs::remove_dir_all(root).unwrap();
}
