//! Keys: names separated by `/`.

use crate::{Error, Result};

/// TensorStore uses the same suffix, so that the two exclude each other.
pub(crate) const LOCK_SUFFIX: &str = ".__lock";

/// Refuses a key that could reach outside a store's root or name a lock file.
pub fn check_key(key: &str) -> Result<()> {
    let problem = |name: &str| match name {
        "" => Some("it has an empty name in it"),
        "." | ".." => Some("`.` and `..` are not allowed as names"),
        _ if name.contains('\0') => Some("it has a NUL character in it"),
        _ if name.ends_with(LOCK_SUFFIX) => Some("names ending in `.__lock` are reserved"),
        _ => None,
    };
    key.split('/')
        .find_map(problem)
        .map_or(Ok(()), |problem| Err(Error::InvalidKey { key: key.into(), problem }))
}

/// A folder is a key, or empty for the root.
pub(crate) fn check_folder(folder: &str) -> Result<()> {
    if folder.is_empty() { Ok(()) } else { check_key(folder) }
}

/// Joins two paths with `/`. Either may be empty.
pub fn join(folder: &str, name: &str) -> String {
    [folder, if folder.is_empty() || name.is_empty() { "" } else { "/" }, name].concat()
}
