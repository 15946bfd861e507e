//! What the system allows this process.

use std::path::Path;
use std::sync::OnceLock;

/// For a system that does not say.
const ASSUMED_MEMORY: u64 = 8 << 30;

/// How many files or sockets any one use may keep open: an eighth of the process's limit.
pub fn open_files_allowed() -> usize {
    #[cfg(all(unix, not(miri)))]
    let limit = || rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    #[cfg(any(not(unix), miri))]
    let limit = || None::<u64>;
    static ALLOWED: OnceLock<usize> = OnceLock::new();
    *ALLOWED.get_or_init(|| (limit().unwrap_or(u64::MAX) / 8).clamp(2, 1 << 16) as usize)
}

/// The bytes of memory that the process may use. On Linux that is the machine's, or the limit of
/// its control group if that is less. Other systems are taken to have 8 GiB.
pub fn memory_allowed() -> u64 {
    static ALLOWED: OnceLock<u64> = OnceLock::new();
    let read = |path: &Path| {
        cfg!(all(target_os = "linux", not(miri))).then(|| std::fs::read_to_string(path).ok())?
    };
    *ALLOWED.get_or_init(|| memory_according_to(read))
}

fn memory_according_to(read: impl Fn(&Path) -> Option<String>) -> u64 {
    let installed = read(Path::new("/proc/meminfo")).and_then(|text| {
        let kib = text.strip_prefix("MemTotal:")?.split_whitespace().next()?;
        kib.parse::<u64>().ok()?.checked_mul(1024)
    });
    let mut allowed = installed.unwrap_or(ASSUMED_MEMORY);
    for line in read(Path::new("/proc/self/cgroup")).unwrap_or_default().lines() {
        // The two versions of control groups.
        let (root, file, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("/sys/fs/cgroup", "memory.max", group),
            [_, "memory", group] => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", group),
            _ => continue,
        };
        // A batch job's limit is on a group above its own, and a container sees its own as the root.
        for group in Path::new(group.trim_start_matches('/')).ancestors() {
            let limit = read(&Path::new(root).join(group).join(file));
            allowed =
                allowed.min(limit.and_then(|text| text.trim().parse().ok()).unwrap_or(allowed));
        }
    }
    allowed
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(groups: &str, limits: &[(&str, &str)]) -> u64 {
        let files = [("/proc/meminfo", "MemTotal:   1000 kB\n"), ("/proc/self/cgroup", groups)];
        memory_according_to(|path| {
            let found = files.iter().chain(limits).find(|(name, _)| Path::new(name) == path);
            found.map(|(_, text)| (*text).to_owned())
        })
    }

    #[test]
    fn the_lowest_limit_holds() {
        let own = ("/sys/fs/cgroup/job/step/memory.max", "max\n");
        assert_eq!(with("0::/job/step\n", &[own]), 1_024_000);
        assert_eq!(with("0::/job/step\n", &[own, ("/sys/fs/cgroup/job/memory.max", "70\n")]), 70);
        let root = "/sys/fs/cgroup/memory/memory.limit_in_bytes";
        assert_eq!(with("5:cpu:/\n4:memory:/docker/1f\n", &[(root, "90\n")]), 90);
        assert_eq!(with("4:memory:/\n", &[(root, "9223372036854771712\n")]), 1_024_000);
        assert_eq!(memory_according_to(|_| None), 8 << 30);
    }
}
