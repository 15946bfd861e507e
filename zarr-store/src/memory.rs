//! A store in memory.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use bytes::Bytes;

use crate::key::check_folder;
use crate::object::joined;
use crate::{
    ByteRange, Capabilities, Condition, Error, Fetched, Listable, Listing, Lock, LockOptions,
    Lockable, Result, Store, Version, Writable, check_key,
};

/// Objects in memory. Clones share them.
#[derive(Clone, Default)]
pub struct MemoryStore {
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    unlocked: Condvar,
}

#[derive(Default)]
struct State {
    objects: BTreeMap<String, (Bytes, Generation, SystemTime)>,
    locks: HashSet<String>,
}

#[derive(Clone, Copy, PartialEq)]
struct Generation(u64);

impl State {
    fn holds(&self, key: &str, condition: Condition) -> bool {
        let current = self.objects.get(key).map(|(_, generation, _)| generation);
        match condition {
            Condition::Always => true,
            Condition::Absent => current.is_none(),
            Condition::Unchanged(version) => current.is_some() && current == version.token(),
        }
    }
}

impl MemoryStore {
    fn state(&self) -> MutexGuard<'_, State> {
        self.shared.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn state_if(&self, key: &str, condition: Condition) -> Result<MutexGuard<'_, State>> {
        check_key(key)?;
        Some(self.state())
            .filter(|state| state.holds(key, condition))
            .ok_or_else(|| Error::conflict(key))
    }
}

impl std::fmt::Debug for MemoryStore {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_struct("MemoryStore").field("objects", &self.state().objects.len()).finish()
    }
}

impl Store for MemoryStore {
    fn capabilities(&self) -> Capabilities {
        Capabilities::conditional()
    }

    fn get(
        &self,
        key: &str,
        range: ByteRange,
        version: Option<&Version>,
    ) -> Result<Option<Fetched>> {
        let condition = version.map_or(Condition::Always, Condition::Unchanged);
        let object = self.state_if(key, condition)?.objects.get(key).cloned();
        let Some((bytes, generation, time)) = object else { return Ok(None) };
        let size = bytes.len() as u64;
        let range = range.resolve(key, size)?;
        let bytes = bytes.slice(range.start as usize..range.end as usize);
        Ok(Some(Fetched::new(bytes, size, Some(Version::new(generation))).dated(Some(time))))
    }

    fn is_current(&self, key: &str, version: &Version) -> Result<bool> {
        Ok(self.state().holds(key, Condition::Unchanged(version)))
    }

    fn fingerprint(&self, version: &Version) -> Option<Vec<u8>> {
        Some(version.token::<Generation>()?.0.to_le_bytes().into())
    }

    fn current_fingerprint(&self, key: &str) -> Option<Vec<u8>> {
        let generation = self.state().objects.get(key).map(|(_, generation, _)| generation.0);
        Some(generation.into_iter().flat_map(u64::to_le_bytes).collect())
    }

    fn address(&self) -> Option<String> {
        Some(format!("memory://{:p}", self.shared))
    }

    fn as_listable(&self) -> Option<&dyn Listable> {
        Some(self)
    }

    fn as_writable(&self) -> Option<&dyn Writable> {
        Some(self)
    }

    fn as_lockable(&self) -> Option<&dyn Lockable> {
        Some(self)
    }
}

impl Listable for MemoryStore {
    fn list(&self, folder: &str) -> Result<Listing> {
        check_folder(folder)?;
        let state = self.state();
        let within =
            state.objects.range(folder.to_owned()..).take_while(|(key, _)| key.starts_with(folder));
        Ok(Listing::from_keys(
            folder,
            within.map(|(key, (bytes, ..))| (key.as_str(), bytes.len() as u64)),
        ))
    }
}

impl Writable for MemoryStore {
    fn put(&self, key: &str, pieces: &[&[u8]], condition: Condition) -> Result<()> {
        let bytes = joined(key, pieces)?;
        let mut state = self.state_if(key, condition)?;
        let generation = Generation(crate::object::unique_number());
        state.objects.insert(key.to_owned(), (bytes, generation, SystemTime::now()));
        Ok(())
    }

    fn delete(&self, key: &str, condition: Condition) -> Result<()> {
        self.state_if(key, condition)?.objects.remove(key);
        Ok(())
    }
}

impl Lockable for MemoryStore {
    fn lock(&self, name: &str, options: LockOptions) -> Result<Lock> {
        let is_held = |state: &mut State| state.locks.contains(name);
        let waited =
            self.shared.unlocked.wait_timeout_while(self.state(), options.timeout, is_held);
        let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        if !state.locks.insert(name.to_owned()) {
            return Err(options.timed_out(name));
        }
        Ok(Box::new(Held { store: self.clone(), name: name.to_owned() }))
    }

    fn is_locked(&self, name: &str) -> Result<bool> {
        Ok(self.state().locks.contains(name))
    }
}

struct Held {
    store: MemoryStore,
    name: String,
}

impl Drop for Held {
    fn drop(&mut self) {
        self.store.state().locks.remove(&self.name);
        self.store.shared.unlocked.notify_all();
    }
}
