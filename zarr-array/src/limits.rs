//! Limits that no option changes.

use std::sync::OnceLock;

/// A hierarchy deeper than this is taken for a loop of links.
pub(crate) const MAX_DEPTH: usize = 32;

/// How many files or sockets any one use may keep open: an eighth of the process's limit.
pub fn open_files_allowed() -> usize {
    #[cfg(all(unix, not(miri)))]
    let limit = || rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    #[cfg(any(not(unix), miri))]
    let limit = || None::<u64>;
    static ALLOWED: OnceLock<usize> = OnceLock::new();
    *ALLOWED.get_or_init(|| (limit().unwrap_or(u64::MAX) / 8).clamp(2, 1 << 16) as usize)
}
