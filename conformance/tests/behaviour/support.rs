//! What the tests share.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::Arc;

use zarr_array::store::{
    ByteRange, Capabilities, Condition, CountingStore, Error, Fetched, Listing, Lock, LockOptions,
    Lockable, MemoryStore, Store, Version,
};
pub use zarr_array::store::{Listable, Writable};
use zarr_array::{Array, ArrayBuilder, Bytes, CodecSpec, DataType, Json};

pub fn bytes_array(shape: &[u64]) -> ArrayBuilder {
    Array::builder(shape, DataType::UInt8).compressors([])
}

pub fn little() -> CodecSpec {
    CodecSpec::new("bytes").with("endian", "little")
}

pub fn counting() -> CountingStore {
    CountingStore::new(Arc::new(MemoryStore::default()))
}

pub fn all(array: &Array) -> Vec<u8> {
    array.read(..).unwrap()
}

pub fn put(store: &dyn Store, key: &str, bytes: impl AsRef<[u8]>) {
    store.put(key, &[bytes.as_ref()], Condition::Always).unwrap();
}

pub fn get(store: &dyn Store, key: &str) -> Bytes {
    store.get(key, ByteRange::ALL, None).unwrap().unwrap().bytes
}

pub fn contents(store: &dyn Store) -> BTreeMap<String, Bytes> {
    store.walk("").unwrap().into_iter().map(|(key, _)| (key.clone(), get(store, &key))).collect()
}

pub fn keys(store: &dyn Store) -> Vec<String> {
    contents(store).into_keys().collect()
}

#[track_caller]
pub fn assert_fails<T: Debug>(result: zarr_array::Result<T>, fragments: &[&str]) {
    let message = result.unwrap_err().to_string();
    assert!(
        fragments.iter().all(|fragment| message.contains(fragment)),
        "{message:?} lacks one of {fragments:?}"
    );
}

type Hook = dyn Fn(&str, &str) -> Result<(), Error> + Send + Sync;

/// A memory store that calls a hook with the action and the key before each operation.
pub struct Hooked {
    inner: MemoryStore,
    pub capabilities: Capabilities,
    pub has_locks: bool,
    pub has_address: bool,
    hook: Box<Hook>,
}

impl Hooked {
    pub fn new(
        inner: &MemoryStore,
        hook: impl Fn(&str, &str) -> Result<(), Error> + Send + Sync + 'static,
    ) -> Self {
        Self {
            inner: inner.clone(),
            capabilities: inner.capabilities(),
            has_locks: true,
            has_address: true,
            hook: Box::new(hook),
        }
    }
}

impl Debug for Hooked {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.inner.fmt(out)
    }
}

impl Store for Hooked {
    fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    fn get(
        &self,
        key: &str,
        range: ByteRange,
        version: Option<&Version>,
    ) -> Result<Option<Fetched>, Error> {
        (self.hook)("get", key).and_then(|()| self.inner.get(key, range, version))
    }

    fn is_current(&self, key: &str, version: &Version) -> Result<bool, Error> {
        (self.hook)("check", key).and_then(|()| self.inner.is_current(key, version))
    }

    fn address(&self) -> Option<String> {
        self.inner.address().filter(|_| self.has_address)
    }

    fn as_listable(&self) -> Option<&dyn Listable> {
        Some(self)
    }

    fn as_writable(&self) -> Option<&dyn Writable> {
        Some(self)
    }

    fn as_lockable(&self) -> Option<&dyn Lockable> {
        self.has_locks.then_some(self)
    }
}

impl Listable for Hooked {
    fn list(&self, folder: &str) -> Result<Listing, Error> {
        (self.hook)("list", folder).and_then(|()| self.inner.list(folder))
    }
}

impl Writable for Hooked {
    fn put(&self, key: &str, pieces: &[&[u8]], condition: Condition) -> Result<(), Error> {
        (self.hook)("put", key).and_then(|()| self.inner.put(key, pieces, condition))
    }

    fn delete(&self, key: &str, condition: Condition) -> Result<(), Error> {
        (self.hook)("delete", key).and_then(|()| self.inner.delete(key, condition))
    }
}

impl Lockable for Hooked {
    fn lock(&self, name: &str, options: LockOptions) -> Result<Lock, Error> {
        (self.hook)("lock", name).and_then(|()| self.inner.lock(name, options))
    }

    fn is_locked(&self, name: &str) -> Result<bool, Error> {
        (self.hook)("probe", name).and_then(|()| self.inner.is_locked(name))
    }
}

/// A store in which `interlude` runs once, just before the first `action` on `key`.
pub fn interrupted(
    inner: &MemoryStore,
    action: &'static str,
    key: &'static str,
    interlude: impl FnOnce() + Send + 'static,
) -> Arc<Hooked> {
    let interlude = std::sync::Mutex::new(Some(interlude));
    Arc::new(Hooked::new(inner, move |seen_action, seen_key| {
        let due = interlude.lock().unwrap().take_if(|_| (seen_action, seen_key) == (action, key));
        due.into_iter().for_each(|interlude| interlude());
        Ok(())
    }))
}

/// A v2 array of 8 `int32` in chunks of 4. Of repeated keys the last counts, so `changes` override.
pub fn v2_document(changes: &str) -> String {
    let base = r#""zarr_format": 2, "shape": [8], "chunks": [4], "dtype": "<i4", "fill_value": 0,
        "order": "C", "compressor": null, "filters": null"#;
    format!("{{{base}{}{changes}}}", if changes.is_empty() { "" } else { ", " })
}

/// The same in v3.
pub fn v3_document(changes: &str) -> String {
    let base = r#""zarr_format": 3, "node_type": "array", "shape": [8], "data_type": "int32",
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [4]}},
        "chunk_key_encoding": {"name": "v2"}, "fill_value": 0,
        "codecs": [{"name": "bytes", "configuration": {"endian": "little"}}]"#;
    format!("{{{base}{}{changes}}}", if changes.is_empty() { "" } else { ", " })
}

/// A chunk of those arrays that holds 1, 2, 3 and 4.
pub const FOUR: &[u8] = b"\x01\0\0\0\x02\0\0\0\x03\0\0\0\x04\0\0\0";

/// A store with one of those documents, and `chunk` under the key `0`.
pub fn stored(document: &str, chunk: &[u8]) -> MemoryStore {
    let store = MemoryStore::default();
    put(&store, if document.contains("node_type") { "zarr.json" } else { ".zarray" }, document);
    put(&store, "0", chunk);
    store
}

pub fn json(text: impl AsRef<[u8]>) -> Json {
    Json::parse(text.as_ref()).unwrap()
}
