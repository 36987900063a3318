//! The kernel's count of the processes that it killed for lack of memory.

use std::fs;

/// How many it has killed in this process's cgroup, which simulators inherit. Without a memory
/// cgroup, the count is the whole host's.
pub fn memory_kills() -> Option<u64> {
    let cgroups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let files =
        cgroups.lines().filter_map(|line| match line.split_once(':')?.1.split_once(':')? {
            ("", path) => Some(format!("/sys/fs/cgroup{path}/memory.events")),
            ("memory", path) => Some(format!("/sys/fs/cgroup/memory{path}/memory.oom_control")),
            _ => None,
        });
    files.chain(["/proc/vmstat".into()]).find_map(|file| {
        let counts = fs::read_to_string(file).ok()?;
        counts.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
    })
}
