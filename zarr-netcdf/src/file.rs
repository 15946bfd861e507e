//! One state of one file in a store. A read of any other state is an error.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use zarr_array::store::{ByteRange, Error, Fetched, Result, Store, Version};
use zarr_array::{Bytes, Location, Network, raw};

use crate::fault::damaged;
use crate::merge::{Batches, merged};

/// A file that has just been written gets its fingerprint once the disk's clock has ticked.
const PAUSES_TO_SETTLE: [Duration; 6] = [Duration::from_millis(10); 6];
/// How many requests one read of scattered ranges has under way.
const SIDE_BY_SIDE: usize = 16;

#[derive(Debug)]
pub(crate) struct File {
    pub store: Arc<dyn Store>,
    pub key: String,
    network: Network,
    state: OnceLock<State>,
    has_changed: AtomicBool,
    batches: Batches,
    /// Bytes that came with the header and will soon be asked for, by their offsets.
    pub kept: OnceLock<Vec<(u64, Bytes)>>,
}

/// The file as the first read found it.
#[derive(Debug)]
struct State {
    size: u64,
    fingerprint: Option<Vec<u8>>,
    /// On a disk this is the open file, so there the fingerprint stands in for it.
    version: Option<Version>,
}

impl File {
    pub fn new(store: Arc<dyn Store>, key: String, network: Network) -> Arc<Self> {
        let (state, has_changed, batches, kept) = Default::default();
        Arc::new(Self { store, key, network, state, has_changed, batches, kept })
    }

    pub fn is_remote(&self) -> bool {
        self.store.capabilities().remote
    }

    /// 0 before the first read.
    pub fn size(&self) -> u64 {
        self.state.get().map_or(0, |state| state.size)
    }

    pub fn fingerprint(&self) -> Option<&[u8]> {
        self.state.get()?.fingerprint.as_deref()
    }

    /// Whether a read has found another state.
    pub fn has_changed(&self) -> bool {
        self.has_changed.load(Ordering::Relaxed)
    }

    /// The bytes in `range`. Neighbours that are asked for at the same time share a request.
    pub async fn read(self: &Arc<Self>, range: Range<u64>) -> Result<Bytes> {
        let mut kept = self.kept.get().into_iter().flatten();
        if let Some(bytes) = kept.find_map(|(start, bytes)| cut(*start, bytes, &range))
            && !range.is_empty()
        {
            return Ok(bytes);
        }
        let bytes = match self.is_remote() {
            true => {
                self.batches.read(range.clone(), self.network, |all| self.clone().fetch(all)).await
            }
            false => self.clone().fetch(range.clone()).await,
        };
        self.whole(bytes?, &range)
    }

    /// The bytes in each of `ranges`, which ascend.
    pub async fn read_all(self: &Arc<Self>, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let read = |(span, members): (Range<u64>, Range<usize>)| async move {
            let bytes = self.read(span.clone()).await?;
            let parts = ranges[members].iter().filter_map(|range| cut(span.start, &bytes, range));
            // Copied, so that the gaps are freed.
            Ok::<_, Error>(Vec::from_iter(parts.map(|part| Bytes::copy_from_slice(&part))))
        };
        stream::iter(merged(ranges, self.network))
            .map(read)
            .buffered(SIDE_BY_SIDE)
            .try_concat()
            .await
    }

    /// As much of `range` as the file has. The request keeps to the budget of `folder`, whose store
    /// is the file's, and can be cancelled.
    pub fn read_in(&self, folder: &Location, range: Range<u64>) -> zarr_array::Result<Bytes> {
        self.settle()?;
        let answer = match raw::get(folder, &self.key, ByteRange::Span(range), self.version()) {
            Ok(fetched) => Ok(fetched),
            Err(zarr_array::Error::Store(error)) => Err(error),
            Err(other) => return Err(other),
        };
        Ok(self.accept(answer)?)
    }

    /// Fails if the file has changed, as far as that can be told without a request.
    pub fn check(self: &Arc<Self>) -> Result<()> {
        if self.has_changed() {
            return Err(self.changed());
        }
        let is_same = |ours| self.store.current_fingerprint(&self.key).as_deref() == Some(ours);
        if self.is_remote() || self.fingerprint().is_some_and(is_same) {
            return Ok(());
        }
        if self.is_current()? { Ok(()) } else { Err(self.changed()) }
    }

    /// Whether the file is still as it was found. On a server that takes a request.
    pub fn is_current(self: &Arc<Self>) -> Result<bool> {
        match pollster::block_on(self.read(0..0)) {
            Err(_) if self.has_changed() => Ok(false),
            outcome => outcome.map(|_| true),
        }
    }

    /// Changes when the file does, as far as [`check`](Self::check) can tell.
    pub fn current_fingerprint(&self) -> Option<Vec<u8>> {
        match self.is_remote() {
            true => Some(vec![self.has_changed().into()]),
            false => self.store.current_fingerprint(&self.key),
        }
    }

    fn version(&self) -> Option<&Version> {
        self.state.get()?.version.as_ref()
    }

    async fn fetch(self: Arc<Self>, range: Range<u64>) -> Result<Bytes> {
        self.settle()?;
        let (key, version) = (self.key.clone(), self.version().cloned());
        self.accept(self.store.clone().get_async(key, ByteRange::Span(range), version).await)
    }

    /// Notes the state of a file on a disk before any of it is read.
    fn settle(&self) -> Result<()> {
        if self.state.get().is_some() || self.store.as_disk().is_none() {
            return Ok(());
        }
        let Some(head) = self.store.get(&self.key, ByteRange::NONE, None)? else { return Ok(()) };
        let Some(version) = head.version else { return Ok(()) };
        for pause in PAUSES_TO_SETTLE {
            if self.store.fingerprint(&version).is_none() {
                std::thread::sleep(pause);
                self.store.is_current(&self.key, &version)?;
            }
        }
        let fingerprint = self.store.fingerprint(&version);
        let version = fingerprint.is_none().then_some(version);
        self.state.get_or_init(|| State { size: head.size, fingerprint, version });
        Ok(())
    }

    fn accept(&self, answer: Result<Option<Fetched>>) -> Result<Bytes> {
        let Fetched { bytes, size, version, .. } = match answer {
            Ok(Some(fetched)) => fetched,
            Ok(None) if self.state.get().is_none() => {
                let cause = io::Error::new(io::ErrorKind::NotFound, "there is no such file");
                return Err(Error::io("read", &self.key, cause));
            }
            Ok(None) | Err(Error::Conflict { .. }) => return Err(self.changed()),
            Err(error) => return Err(error),
        };
        let fingerprint = version.as_ref().and_then(|version| self.store.fingerprint(version));
        let first = || State { size, fingerprint: fingerprint.clone(), version: version.clone() };
        let state = self.state.get_or_init(first);
        // A store that is given the version checks that itself.
        let lacks_one =
            state.fingerprint.is_none() || (fingerprint.is_none() && state.version.is_some());
        let is_same = state.size == size
            && (lacks_one || state.fingerprint == fingerprint)
            // A local store goes on serving a file that has been replaced, or is being written.
            && match version.filter(|_| !self.is_remote()) {
                Some(version) => self.store.is_current(&self.key, &version)?,
                None => true,
            };
        if is_same { Ok(bytes) } else { Err(self.changed()) }
    }

    fn whole(&self, bytes: Bytes, range: &Range<u64>) -> Result<Bytes> {
        if bytes.len() as u64 == range.end - range.start {
            return Ok(bytes);
        }
        Err(damaged(format!("it ends before byte {}", range.end)).at(&self.key))
    }

    fn changed(&self) -> Error {
        self.has_changed.store(true, Ordering::Relaxed);
        let cause = io::Error::other("the file has changed since it was opened; open it again");
        Error::io("read", &self.key, cause)
    }
}

/// `range` of a file, if it lies within the `bytes` that begin at `start`.
pub(crate) fn cut(start: u64, bytes: &Bytes, range: &Range<u64>) -> Option<Bytes> {
    let is_within = start <= range.start && range.end - start <= bytes.len() as u64;
    is_within.then(|| bytes.slice((range.start - start) as usize..(range.end - start) as usize))
}
