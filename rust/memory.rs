//! How much more memory this process can take.

/// The bytes left before an allocation fails or the kernel kills the process. It reads a few small
/// files, which takes tens of microseconds.
pub fn available() -> u64 {
    address_space_left().min(resident_left())
}

pub use system::{address_space_left, resident_left};

#[cfg(target_os = "linux")]
mod system {
    use std::fs::read_to_string;
    use std::path::Path;

    /// What `ulimit -v` and `ulimit -d` leave. Past it, allocations fail.
    pub fn address_space_left() -> u64 {
        let limits = [(libc::RLIMIT_AS, "VmSize:"), (libc::RLIMIT_DATA, "VmData:")];
        let left = limits.into_iter().filter_map(|(resource, key)| {
            let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
            // SAFETY: `limit` is a valid place for the answer.
            unsafe { libc::getrlimit(resource, &mut limit) };
            if limit.rlim_cur == libc::RLIM_INFINITY {
                return None;
            }
            let used = entry(&read_to_string("/proc/self/status").ok()?, key)? * 1024;
            Some(limit.rlim_cur.saturating_sub(used))
        });
        left.min().unwrap_or(u64::MAX)
    }

    /// What the machine and the process's control groups leave. Past it, the kernel kills.
    pub fn resident_left() -> u64 {
        let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
        let in_groups = left_in_groups(&groups, Path::new("/sys/fs/cgroup"));
        left_on_machine().into_iter().chain(in_groups).min().unwrap_or(u64::MAX)
    }

    fn left_on_machine() -> Option<u64> {
        let table = read_to_string("/proc/meminfo").ok()?;
        Some((entry(&table, "MemAvailable:")? + entry(&table, "SwapFree:")?) * 1024)
    }

    /// The names in one version of control groups.
    struct Names {
        folder: &'static str,
        limit: &'static str,
        usage: &'static str,
        page_cache: [&'static str; 2],
    }

    const V1: Names = Names {
        folder: "memory",
        limit: "memory.limit_in_bytes",
        usage: "memory.usage_in_bytes",
        page_cache: ["total_active_file", "total_inactive_file"],
    };
    const V2: Names = Names {
        folder: "",
        limit: "memory.max",
        usage: "memory.current",
        page_cache: ["active_file", "inactive_file"],
    };

    /// sysinfo reads only the topmost group, which misses Slurm's and systemd's limits, and counts
    /// the page cache as taken, so that a container looks full once it has read a large file.
    fn left_in_groups(groups: &str, mount: &Path) -> Option<u64> {
        let path_after = |mark| groups.lines().find_map(|line| Some(line.split_once(mark)?.1));
        let (path, names) = match path_after(":memory:/") {
            Some(path) => (path, V1),
            None => (path_after("0::/")?, V2),
        };
        let top = mount.join(names.folder);
        Path::new(path).ancestors().filter_map(|group| left_in(&top.join(group), &names)).min()
    }

    fn left_in(group: &Path, names: &Names) -> Option<u64> {
        let read = |name| read_to_string(group.join(name)).ok();
        let number = |name| read(name)?.trim().parse::<u64>().ok();
        // No limit is "max" in version 2, and nearly 2^63 in version 1.
        let limit = number(names.limit).filter(|&limit| limit < 1 << 62)?;
        let table = read("memory.stat")?;
        let page_cache = names.page_cache.iter().filter_map(|key| entry(&table, key)).sum();
        Some(limit.saturating_sub(number(names.usage)?.saturating_sub(page_cache)))
    }

    /// The number after `key`, in a table of one entry to a line.
    fn entry(table: &str, key: &str) -> Option<u64> {
        let mut lines = table.lines().map(str::split_whitespace);
        lines.find_map(|mut words| (words.next()? == key).then(|| words.next()?.parse().ok())?)
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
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
