//! Any zarr-python store, through its own methods.
//!
//! Such a store has no versions. Counters in this process stand in for them, so its threads lose
//! none of each other's changes. Other processes are not seen.

use std::convert::Infallible;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use pyo3::buffer::PyBuffer;
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tokio::sync::oneshot;
use zarr_array::Json;
use zarr_array::store::{
    ByteRange, Capabilities, Condition, Error, Fetched, Listable, Listing, Lock, LockOptions,
    Lockable, MemoryStore, Pending, PerProcess, Store, Version, Writable,
};

type Result<T> = std::result::Result<T, Error>;
type Answer = PyResult<Option<Vec<u8>>>;

/// Stands for the size of an object of which only a part was read.
const UNKNOWN_SIZE: u64 = 1 << 62;

#[derive(Debug)]
pub struct PythonStore {
    /// The `Bridge` of `_stores.py`.
    pub bridge: Py<PyAny>,
    /// Identifies the Python store, so that all its arrays share one budget of requests.
    pub identity: usize,
    /// The address of the local folder that holds the store's objects, if that is known.
    pub folder_address: Option<String>,
    pub is_transaction: bool,
}

/// Keys share these by their hash, which at worst makes a call try again.
#[derive(Default)]
struct Counter {
    /// Odd while a change is under way.
    changes: AtomicU64,
    turn: Mutex<()>,
}

fn counter(key: &str) -> Arc<Counter> {
    static COUNTERS: PerProcess<Vec<Arc<Counter>>> = PerProcess::new();
    let Ok(all) = COUNTERS
        .get_or_try_init(|| Ok::<_, Infallible>((0..1 << 12).map(|_| Arc::default()).collect()));
    all[BuildHasherDefault::<DefaultHasher>::new().hash_one(key) as usize % all.len()].clone()
}

/// A lease would be a key that some stores refuse, and no safer than the counters.
static LOCKS: PerProcess<MemoryStore> = PerProcess::new();

impl Counter {
    fn is_at(&self, version: &Version) -> bool {
        let changes = self.changes.load(Ordering::SeqCst);
        changes.is_multiple_of(2) && version.token() == Some(&changes)
    }
}

/// Is called with the finished `concurrent.futures.Future` of a request.
#[pyclass]
struct Reply(Option<oneshot::Sender<Answer>>);

#[pymethods]
impl Reply {
    fn __call__(&mut self, future: &Bound<PyAny>) {
        let answer = future.call_method0("result").and_then(|result| copy_of(&result));
        self.0.take().map(|sender| sender.send(answer));
    }
}

fn copy_of(result: &Bound<PyAny>) -> Answer {
    if result.is_none() {
        return Ok(None);
    }
    let buffer = PyBuffer::<u8>::get(result)?;
    let mut bytes = zarr_array::codec::zeroed(buffer.item_count())
        .map_err(|error| PyMemoryError::new_err(error.to_string()))?;
    buffer.copy_to_slice(result.py(), &mut bytes)?;
    Ok(Some(bytes))
}

impl PythonStore {
    /// `start` calls a method of the bridge.
    async fn request(
        &self,
        key: &str,
        start: impl for<'py> FnOnce(&Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>>,
    ) -> Result<Option<Vec<u8>>> {
        let (sender, receiver) = oneshot::channel();
        let failed = |cause| Error::io("reach", key, cause);
        Python::attach(|py| {
            start(self.bridge.bind(py))?
                .call_method1("add_done_callback", (Reply(Some(sender)),))
                .map(drop)
        })
        .map_err(|error| failed(io::Error::other(error)))?;
        let answer =
            receiver.await.map_err(|_| failed(io::Error::other("its event loop has closed")))?;
        answer.map_err(|error| failed(io::Error::other(error)))
    }

    async fn fetch(
        &self,
        key: &str,
        range: ByteRange,
        pinned: Option<&Version>,
    ) -> Result<Option<Fetched>> {
        let counter = counter(key);
        let version = Version::weak(counter.changes.load(Ordering::SeqCst));
        let found = self.request(key, |bridge| match &range {
            ByteRange::Span(span) if span.is_empty() => bridge.call_method1("find", (key,)),
            ByteRange::Span(span) => bridge.call_method1("get_span", (key, span.start, span.end)),
            ByteRange::Suffix(len) => bridge.call_method1("get_suffix", (key, len)),
            _ => bridge.call_method1("get", (key,)),
        });
        let found = found.await?;
        if pinned.is_some_and(|pinned| found.is_none() || !counter.is_at(pinned)) {
            return Err(Error::conflict(key));
        }
        let Some(bytes) = found else { return Ok(None) };
        let len = bytes.len() as u64;
        let size = match &range {
            ByteRange::Span(span) if span.start + len < span.end => span.start + len,
            ByteRange::Suffix(wanted) if len < *wanted => len,
            ByteRange::Span(_) | ByteRange::Suffix(_) => UNKNOWN_SIZE,
            whole => whole.resolve(key, len)?.end,
        };
        Ok(Some(Fetched::new(bytes.into(), size, Some(version))))
    }

    /// The sorted keys and sizes that a `method` of the bridge gives as JSON.
    fn keys(&self, method: &str, folder: &str) -> Result<Vec<(String, u64)>> {
        let listed = self.request(folder, |bridge| bridge.call_method1(method, (folder,)));
        let text = pollster::block_on(listed)?.ok_or(Error::Unlistable)?;
        let keys = Json::parse(&text).and_then(|json| json.deserialize());
        keys.map_err(|cause| Error::io("list", folder, io::Error::other(cause)))
    }

    fn change(
        &self,
        key: &str,
        condition: Condition,
        start: impl for<'py> FnOnce(&Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>>,
    ) -> Result<()> {
        let counter = counter(key);
        let _turn = counter.turn.lock().unwrap_or_else(PoisonError::into_inner);
        let holds = match condition {
            Condition::Always => true,
            Condition::Absent => self.get(key, ByteRange::NONE, None)?.is_none(),
            Condition::Unchanged(version) => counter.is_at(version),
        };
        if !holds {
            return Err(Error::conflict(key));
        }
        counter.changes.fetch_add(1, Ordering::SeqCst);
        let outcome = pollster::block_on(self.request(key, start));
        counter.changes.fetch_add(1, Ordering::SeqCst);
        outcome.map(drop)
    }
}

impl Store for PythonStore {
    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::default();
        capabilities.remote = true;
        capabilities.conditional_put = true;
        capabilities.conditional_delete = true;
        capabilities.hides_sizes = true;
        capabilities.is_transaction = self.is_transaction;
        capabilities
    }

    fn get(
        &self,
        key: &str,
        range: ByteRange,
        version: Option<&Version>,
    ) -> Result<Option<Fetched>> {
        pollster::block_on(self.fetch(key, range, version))
    }

    fn get_async(
        self: Arc<Self>,
        key: String,
        range: ByteRange,
        version: Option<Version>,
    ) -> Pending<Option<Fetched>> {
        Box::pin(async move { self.fetch(&key, range, version.as_ref()).await })
    }

    fn is_current(&self, key: &str, version: &Version) -> Result<bool> {
        Ok(counter(key).is_at(version))
    }

    fn address(&self) -> Option<String> {
        self.folder_address.clone().or_else(|| Some(format!("python://{:x}", self.identity)))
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

impl Listable for PythonStore {
    fn list(&self, folder: &str) -> Result<Listing> {
        let keys = self.keys("list", folder)?;
        Ok(Listing::from_keys(folder, keys.iter().map(|(key, size)| (&**key, *size))))
    }

    fn walk(&self, folder: &str) -> Result<Vec<(String, u64)>> {
        self.keys("walk", folder)
    }
}

impl Writable for PythonStore {
    fn put(&self, key: &str, pieces: &[&[u8]], condition: Condition) -> Result<()> {
        let len = pieces.iter().map(|piece| piece.len()).sum();
        let join = |mut bytes: &mut [u8]| {
            Ok(pieces.iter().try_for_each(|piece| bytes.write_all(piece))?)
        };
        self.change(key, condition, |bridge| {
            bridge.call_method1("set", (key, PyBytes::new_with(bridge.py(), len, join)?))
        })
    }

    fn delete(&self, key: &str, condition: Condition) -> Result<()> {
        self.change(key, condition, |bridge| bridge.call_method1("delete", (key,)))
    }
}

impl Lockable for PythonStore {
    fn lock(&self, name: &str, options: LockOptions) -> Result<Lock> {
        LOCKS.get_or_default().lock(&format!("{:x}/{name}", self.identity), options)
    }

    fn is_locked(&self, name: &str) -> Result<bool> {
        LOCKS.get_or_default().is_locked(&format!("{:x}/{name}", self.identity))
    }
}
