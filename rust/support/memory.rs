//! How much more memory this process can take.

use std::time::Duration;

pub use system::{address_space_left, has_address_space_limit, resident_left};

/// The bytes left before an allocation fails or the kernel kills the process. It reads a few small
/// files, which takes tens of microseconds.
pub fn available() -> u64 {
    address_space_left().min(resident_left())
}

/// glibc gives each new thread an arena that takes 64 MB of address space, and maps a page for every
/// allocation of a thread that could not get one. Where space is that tight, threads must share.
/// Freed memory that glibc has kept is returned too, as a stack cannot be taken from it.
pub fn make_room_for(_threads: usize) {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        let affordable = address_space_left() / (512 << 20);
        if affordable < _threads as u64 {
            // SAFETY: both take only numbers, and lock what they change.
            unsafe {
                libc::mallopt(libc::M_ARENA_MAX, affordable.max(1) as i32);
                libc::malloc_trim(0);
            }
        }
    }
}

/// Watches the memory that is left while a job runs, to stop the job before the kernel would.
pub struct Headroom {
    gauge: fn() -> u64,
    threads: u64,
    /// What a job may still touch on the way to its next check. The first look sets it.
    floor: Option<u64>,
    above_floor: u64,
}

impl Headroom {
    const MAX_FLOOR: u64 = 512 << 20;
    /// About as fast as a thread can touch new pages.
    const BYTES_PER_MILLISECOND: u64 = 4 << 20;
    /// A shorter job is never looked at.
    const MIN_MILLISECONDS: u64 = 2;

    pub fn new(gauge: fn() -> u64, threads: usize) -> Self {
        Headroom { gauge, threads: threads.max(1) as u64, floor: None, above_floor: 0 }
    }

    /// How long the next look can wait.
    pub fn interval(&self) -> Duration {
        let milliseconds = self.above_floor / (self.threads * Self::BYTES_PER_MILLISECOND);
        Duration::from_millis(milliseconds.max(Self::MIN_MILLISECONDS))
    }

    pub fn is_spent(&mut self) -> bool {
        let left = (self.gauge)();
        let floor = *self.floor.get_or_insert((left / 8).min(Self::MAX_FLOOR));
        self.above_floor = left.saturating_sub(floor);
        self.above_floor == 0
    }
}

#[cfg(target_os = "linux")]
pub mod system {
    use std::fs::read_to_string;
    use std::path::{Path, PathBuf};

    /// The limits of `ulimit -v` and `ulimit -d` that are set, each with the name of its usage.
    fn address_space_limits() -> impl Iterator<Item = (u64, &'static str)> {
        let resources = [(libc::RLIMIT_AS, "VmSize:"), (libc::RLIMIT_DATA, "VmData:")];
        resources.into_iter().filter_map(|(resource, usage)| {
            let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
            // SAFETY: `limit` is valid for writing.
            unsafe { libc::getrlimit(resource, &mut limit) };
            (limit.rlim_cur != libc::RLIM_INFINITY).then_some((limit.rlim_cur, usage))
        })
    }

    /// This reads no file.
    pub fn has_address_space_limit() -> bool {
        address_space_limits().next().is_some()
    }

    /// Past it, allocations fail.
    pub fn address_space_left() -> u64 {
        let left = address_space_limits().filter_map(|(limit, usage)| {
            let used = entry(&read_to_string("/proc/self/status").ok()?, usage)? * 1024;
            Some(limit.saturating_sub(used))
        });
        left.min().unwrap_or(u64::MAX)
    }

    /// What the machine and the process's control groups leave. Past it, the kernel kills.
    pub fn resident_left() -> u64 {
        resident_left_under(Path::new("/"))
    }

    /// As [`resident_left`], by the `proc` and `sys` in `root`.
    ///
    /// sysinfo reads only the topmost group, which misses Slurm's and systemd's limits, and counts
    /// the page cache as taken, so that a container looks full once it has read a large file.
    pub fn resident_left_under(root: &Path) -> u64 {
        let read = |path| read_to_string(root.join(path)).unwrap_or_default();
        let (machine, listing) = (read("proc/meminfo"), read("proc/self/cgroup"));
        let path_after = |mark| listing.lines().find_map(|line| Some(line.split_once(mark)?.1));
        let (path, top, left): (_, _, fn(&Group, u64) -> _) = match path_after(":memory:/") {
            Some(path) => (Some(path), "sys/fs/cgroup/memory", Group::left_in_version_1),
            None => (path_after("0::/"), "sys/fs/cgroup", Group::left_in_version_2),
        };
        let ancestors = path.into_iter().flat_map(|path| Path::new(path).ancestors());
        let groups: Vec<_> = ancestors.map(|group| Group(root.join(top).join(group))).collect();

        let mut swap = entry(&machine, "SwapFree:").unwrap_or(0) * 1024;
        let mut swaps_for_groups = false;
        if swap > 0 {
            // A limit on any group above the process holds for it, whichever limit it meets.
            let allowed = |group: &Group| group.left("memory.swap.max", "memory.swap.current");
            swap = groups.iter().filter_map(allowed).fold(swap, u64::min);
            // At a swappiness of 0, only a shortage on the whole machine makes the kernel swap.
            let own = groups.iter().find_map(|group| group.number("memory.swappiness"));
            swaps_for_groups =
                own.or_else(|| read("proc/sys/vm/swappiness").trim().parse().ok()) != Some(0);
        }
        let on_machine = entry(&machine, "MemAvailable:").map(|free| free * 1024 + swap);
        let swap = if swaps_for_groups { swap } else { 0 };
        let in_groups = groups.iter().filter_map(|group| left(group, swap));
        in_groups.chain(on_machine).min().unwrap_or(u64::MAX)
    }

    /// A control group's folder.
    struct Group(PathBuf);

    impl Group {
        fn left_in_version_1(&self, swap: u64) -> Option<u64> {
            let memory = self.left("memory.limit_in_bytes", "memory.usage_in_bytes")?;
            let both = self.left("memory.memsw.limit_in_bytes", "memory.memsw.usage_in_bytes");
            let caches = self.total(&["total_active_file", "total_inactive_file"])?;
            Some((memory + swap).min(both.unwrap_or(u64::MAX)) + caches)
        }

        /// Past `memory.high` nothing is killed, but a process that cannot swap all but stops.
        fn left_in_version_2(&self, swap: u64) -> Option<u64> {
            let limits = ["memory.max", "memory.high"].into_iter();
            let memory = limits.filter_map(|limit| self.left(limit, "memory.current")).min()?;
            Some(
                memory
                    + swap
                    + self.total(&["active_file", "inactive_file", "slab_reclaimable"])?,
            )
        }

        /// No limit is "max" in version 2, and nearly 2⁶³ in version 1.
        fn left(&self, limit: &str, usage: &str) -> Option<u64> {
            let limit = self.number(limit).filter(|&limit| limit < 1 << 62)?;
            Some(limit.saturating_sub(self.number(usage)?))
        }

        fn number(&self, file: &str) -> Option<u64> {
            read_to_string(self.0.join(file)).ok()?.trim().parse().ok()
        }

        fn total(&self, keys: &[&str]) -> Option<u64> {
            let table = read_to_string(self.0.join("memory.stat")).ok()?;
            Some(keys.iter().filter_map(|key| entry(&table, key)).sum())
        }
    }

    /// The number after `key`, in a table of one entry to a line.
    fn entry(table: &str, key: &str) -> Option<u64> {
        let mut lines = table.lines().map(str::split_whitespace);
        lines.find_map(|mut words| (words.next()? == key).then(|| words.next()?.parse().ok())?)
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    pub fn has_address_space_limit() -> bool {
        false
    }

    pub fn address_space_left() -> u64 {
        u64::MAX
    }

    pub fn resident_left() -> u64 {
        let mut system = sysinfo::System::new();
        system.refresh_memory();
        // macOS compresses other programs' memory and grows its swap file to make room.
        let on_macos = cfg!(target_os = "macos");
        let memory = if on_macos { system.total_memory() } else { system.available_memory() };
        memory + system.free_swap()
    }
}
