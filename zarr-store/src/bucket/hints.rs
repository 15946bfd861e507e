//! What was last found in a bucket, from which a write guesses its condition. A wrong guess costs
//! requests, and nothing else.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use object_store::path::Path;
use object_store::{PutMode, UpdateVersion};

use crate::PerProcess;

const MAX_HINTS: usize = 4096;

#[derive(Clone)]
pub(super) enum Hint {
    /// The last write of a chunk of this array found an object there.
    Occupied,
    /// A document or another single file was last seen so.
    At(UpdateVersion),
}

/// Where there is no hint, nothing is expected.
pub(super) struct Hints(PerProcess<Mutex<HashMap<String, Hint>>>);

/// The folder that has all the chunks of an array, if `path` looks like a chunk's.
fn chunks_folder(path: &str) -> Option<&str> {
    let is_digit = |symbol: char| symbol.is_ascii_digit();
    let (mut folder, mut name) = path.rsplit_once('/').unwrap_or(("", path));
    if !name.ends_with(is_digit) {
        return None;
    }
    while let Some((above, next)) = folder.rsplit_once('/')
        && name.chars().chain(next.chars()).all(is_digit)
    {
        (folder, name) = (above, next);
    }
    Some(folder)
}

impl Hints {
    pub(super) fn new() -> Self {
        Self(PerProcess::new())
    }

    fn with<T>(&self, access: impl FnOnce(&mut HashMap<String, Hint>) -> T) -> T {
        let hints = self.0.get_or_default();
        access(&mut hints.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn set(&self, name: &str, hint: Option<Hint>) {
        self.with(|hints| {
            if hints.len() >= MAX_HINTS {
                hints.clear();
            }
            match hint {
                Some(hint) => hints.insert(name.to_owned(), hint),
                None => hints.remove(name),
            };
        });
    }

    pub(super) fn get(&self, path: &Path) -> Option<Hint> {
        let name = chunks_folder(path.as_ref()).unwrap_or(path.as_ref());
        self.with(|hints| hints.get(name).cloned())
    }

    /// After a read, a write or a deletion. Chunks are too many to remember each.
    pub(super) fn note_version(&self, path: &Path, version: Option<UpdateVersion>) {
        if chunks_folder(path.as_ref()).is_none() {
            self.set(path.as_ref(), version.map(Hint::At));
        }
    }

    /// What a write that replaces anything has `found`, or what a deletion has left.
    pub(super) fn note_found(&self, path: &Path, found: &PutMode) {
        if let Some(folder) = chunks_folder(path.as_ref()) {
            self.set(folder, (*found != PutMode::Create).then_some(Hint::Occupied));
        }
    }
}
