//! A client's way to the bucket. It decides the fate of each request, and plants the faults.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures_channel::oneshot;
use zarr_store::{
    ByteRange, Capabilities, Condition, Error, Fetched, Listable, Listing, Page, Pending, Store,
    Upload, Version, Writable,
};

use super::bucket::{Tag, Wanted};
use super::world::{Call, Shared, World};
use crate::document;
use crate::lease::{GROUP_LOCK, LEASE, STREAM_LOCK, TURN};

type Result<T> = std::result::Result<T, Error>;

/// A mistake that the plans could have. The link alters their requests or answers to that effect.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    /// Chunks are written whatever their version.
    DroppedCondition,
    /// The shape is stored without waiting for the chunks.
    EarlyCommit,
    /// A holder that has seen an object takes the lease to be still its own.
    SkippedLook,
    /// The same for the holder of a group's lease.
    SkippedLookAtGroup,
    /// Whoever takes a group over leaves the leases of its arrays as they are.
    UnfencedMembers,
    /// A takeover leaves the document as it is.
    UnfencedDocument,
    /// A holder does not store fill values where an earlier one may create an object.
    UnfencedAbsence,
    /// A change whose answer was lost counts as not made.
    WrongVerdict,
    /// All versions of an object have one fingerprint.
    StaleCache,
}

#[derive(Clone)]
pub struct Link {
    world: Shared,
    client: usize,
    /// The number of the call that is under way, or of none.
    pub call: Arc<AtomicUsize>,
    /// For [`Fault::SkippedLook`]: the lease as it was last seen, and whether it is due again.
    last_lease: Arc<Mutex<(Option<Fetched>, bool)>>,
}

#[derive(Debug, Clone)]
enum Mutation {
    Put { bytes: Bytes, wanted: Wanted, is_in_parts: bool },
    Delete,
}

pub fn is_chunk(key: &str) -> bool {
    !key.ends_with(LEASE)
        && !key.ends_with(TURN)
        && !document::ALL.iter().any(|name| key.ends_with(name))
}

fn only_ends_epoch(world: &World, key: &str, bytes: &[u8]) -> bool {
    bytes.strip_suffix(b" ").is_some_and(|rest| world.bucket.bytes(key).as_deref() == Some(rest))
}

fn is_free(lease: &[u8]) -> bool {
    lease.starts_with(br#"{"status":"free""#)
}

fn latency(world: &mut World) -> Duration {
    let most = if world.has_mishap(1.0) { 15_000 } else { 40 };
    world.millis(most)
}

impl Link {
    pub fn new(world: Shared, client: usize) -> Self {
        Self { world, client, call: Arc::new(usize::MAX.into()), last_lease: Arc::default() }
    }

    fn has(&self, fault: Fault) -> bool {
        self.world.lock().fault == Some(fault)
    }

    /// `request` runs at the bucket: never, once or twice, and not always before its answer comes.
    async fn exchange<T: Send + 'static>(
        &self,
        stall: Duration,
        request: impl Fn(&mut World) -> Result<T> + Clone + Send + 'static,
    ) -> Result<T> {
        let (sender, answer) = oneshot::channel();
        {
            let mut world = self.world.lock();
            let timed_out = || Error::io("reach", "the bucket", io::ErrorKind::TimedOut.into());
            if world.killed.contains(&self.client) {
                return Err(timed_out());
            }
            let fails = world.has_mishap(0.4);
            let is_lost = (fails && world.rng.u8(..4) > 0) || world.has_mishap(0.5);
            if let Some(call) = world.calls.get_mut(self.call.load(Ordering::Relaxed)) {
                call.has_failed_request |= fails;
                call.had_lost_answer |= is_lost;
            }
            // This copy's answer is lost, and the client has sent another or given up.
            if is_lost {
                world.count("lost answer");
                let request = request.clone();
                let most = if world.rng.bool() { 15_000 } else { 10 };
                let delay = world.millis(most);
                world.after(delay, move |world| drop(request(world)));
            }
            let delay = stall + latency(&mut world);
            world.after(delay, move |world| {
                let outcome = if fails { Err(timed_out()) } else { request(world) };
                let delay = latency(world);
                world.after(delay, |_| drop(sender.send(outcome)));
            });
        }
        answer.await.unwrap()
    }

    /// The worst moment for a holder to be paused is while it sends a write, so that is made likely.
    fn stall(&self, call: usize) -> Duration {
        let mut world = self.world.lock();
        let stalls = world.calls[call].is_growth && world.has_mishap(3.0);
        if stalls { world.pause(self.client) } else { Duration::ZERO }
    }

    async fn mutate(self, key: String, mut mutation: Mutation) -> Result<()> {
        let call = self.call.load(Ordering::Relaxed);
        if let Mutation::Put { wanted, bytes, .. } = &mut mutation {
            if is_chunk(&key) && self.has(Fault::DroppedCondition) {
                *wanted = Wanted::Anything;
            }
            if self.has(Fault::UnfencedMembers)
                && is_free(bytes)
                && self.world.lock().bucket.bytes(&key).is_none_or(|old| is_free(&old))
            {
                return Ok(());
            }
            if self.has(Fault::UnfencedDocument) && only_ends_epoch(&self.world.lock(), &key, bytes)
            {
                return Ok(());
            }
        }
        let stall = if key.ends_with(LEASE) { Duration::ZERO } else { self.stall(call) };
        let is_early = is_chunk(&key)
            && self.has(Fault::EarlyCommit)
            && self.world.lock().calls[call].is_growth;
        let sent = Sent { call, holder: holder_of(&self.world.lock(), &key) };
        let request = move |world: &mut World| apply(world, sent, &key, &mutation);
        if !is_early {
            return self.exchange(stall, request).await;
        }
        let mut world = self.world.lock();
        let delay = latency(&mut world);
        world.after(delay, move |world| drop(request(world)));
        Ok(())
    }

    async fn fetch(
        &self,
        key: String,
        range: ByteRange,
        wanted: Wanted,
    ) -> Result<Option<Fetched>> {
        let call = self.call.load(Ordering::Relaxed);
        let request = move |world: &mut World| {
            let found = world.bucket.get(&key, range.clone(), wanted);
            let outcome = found.as_ref().map(Option::is_some).map_err(drop);
            world.note(|| format!("call {call} gets {key} {range:?}: {outcome:?}"));
            found
        };
        self.exchange(Duration::ZERO, request).await
    }

    async fn fetch_lease(&self, key: String, range: ByteRange) -> Result<Option<Fetched>> {
        let is_skipped = match key.contains(GROUP_LOCK) {
            true => self.has(Fault::SkippedLookAtGroup) && key.starts_with("time"),
            false => self.has(Fault::SkippedLook),
        };
        if let (Some(old), is_due @ true) = &mut *self.last_lease.lock().unwrap()
            && is_skipped
        {
            *is_due = false;
            return Ok(Some(old.clone()));
        }
        let Some(mut found) = self.fetch(key.clone(), range, Wanted::Anything).await? else {
            return Ok(None);
        };
        let mut text = String::from_utf8_lossy(&found.bytes).into_owned();
        let call = self.call.load(Ordering::Relaxed);
        let is_held = text.contains("held")
            && self.world.lock().holders.get(&key).is_some_and(|it| it.0 == call);
        if self.has(Fault::UnfencedAbsence) {
            text = text.replace(r#""adds_objects":true"#, r#""adds_objects":false"#);
        }
        if self.has(Fault::WrongVerdict) {
            text = text.replace(r#""has_landed":true"#, r#""has_landed":false"#);
        }
        found.bytes = text.into();
        if is_skipped {
            *self.last_lease.lock().unwrap() = (is_held.then(|| found.clone()), false);
        }
        Ok(Some(found))
    }
}

/// Who has sent a request, and when.
#[derive(Clone, Copy)]
struct Sent {
    call: usize,
    holder: Option<(usize, u64)>,
}

/// That of the lease of the array that `key` is in.
fn holder_of(world: &World, key: &str) -> Option<(usize, u64)> {
    world.holders.get(&format!("{}/{LEASE}", key.split('/').next()?)).copied()
}

/// What the bucket does with a request.
fn apply(world: &mut World, sent: Sent, key: &str, mutation: &Mutation) -> Result<()> {
    let call = sent.call;
    let was_taken = world.bucket.bytes(key).is_some_and(|old| !is_free(&old));
    match mutation {
        Mutation::Delete => world.bucket.delete(key),
        Mutation::Put { bytes, wanted, is_in_parts } => {
            if !world.bucket.holds(key, *wanted) || is_excused(world, sent, key, *wanted) {
                world.note(|| format!("call {call} is refused {key}"));
                return Err(Error::conflict(key));
            }
            if only_ends_epoch(world, key, bytes) {
                world.count("takeover");
            }
            world.bucket.put(key, bytes, *is_in_parts);
        }
    }
    world.note(|| match mutation {
        Mutation::Put { bytes, .. } if key.ends_with(LEASE) => {
            format!("call {call} puts {bytes:?}")
        }
        Mutation::Put { wanted, is_in_parts, .. } => {
            format!("call {call} puts {key} on {wanted:?}, in parts: {is_in_parts}")
        }
        Mutation::Delete => format!("call {call} deletes {key}"),
    });
    if let (Mutation::Put { bytes, .. }, true) = (mutation, key.ends_with(LEASE)) {
        let record: serde_json::Value = serde_json::from_slice(bytes).unwrap();
        let token = record["token"].as_u64().unwrap();
        let is_new =
            world.holders.insert(key.into(), (call, token)).is_some_and(|it| it.1 != token);
        if is_new && was_taken && key.contains(GROUP_LOCK) {
            world.count("takeover of a group");
        } else if is_new && was_taken && key.contains(STREAM_LOCK) {
            world.count("takeover of a stream");
        }
    } else if !key.ends_with(TURN)
        && let Err(problem) = world.scenario.observe(call, key, world.bucket.clock)
    {
        world.violate(format!("call {call} {problem}"));
    }
    Ok(())
}

/// The cases that `docs/guarantees.md` leaves open, in which an object has come back to the state
/// that a late request was made for. Such a request is dropped here, and counted.
fn is_excused(world: &mut World, Sent { call, holder }: Sent, key: &str, wanted: Wanted) -> bool {
    let Call { start, is_growth, has_ended, .. } = world.calls[call];
    if !is_growth || !world.bucket.has_come_back(key, wanted, start) {
        return false;
    }
    // A call that has lost its lease may hold a later one by now.
    let has_lost = holder_of(world, key) != holder || holder.is_some_and(|it| it.0 != call);
    if key.starts_with("new") && key.ends_with(document::V3) {
        world.count("excused marker");
    } else if is_chunk(key) && (has_lost || has_ended) {
        world.count("excused request");
    } else {
        return false;
    }
    true
}

impl std::fmt::Debug for Link {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "the link of client {}", self.client)
    }
}

impl Store for Link {
    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::default();
        capabilities.remote = true;
        capabilities.conditional_put = true;
        capabilities
    }

    fn get(&self, _: &str, _: ByteRange, _: Option<&Version>) -> Result<Option<Fetched>> {
        unreachable!("the remote driver never blocks")
    }

    fn fingerprint(&self, version: &Version) -> Option<Vec<u8>> {
        let etag = if self.has(Fault::StaleCache) { 0 } else { version.token::<Tag>()?.etag };
        Some(etag.to_le_bytes().into())
    }

    fn get_async(
        self: Arc<Self>,
        key: String,
        range: ByteRange,
        seen: Option<Version>,
    ) -> Pending<Option<Fetched>> {
        let wanted = seen.as_ref().map_or(Condition::Always, Condition::Unchanged).into();
        Box::pin(async move {
            if key.ends_with(LEASE) {
                return self.fetch_lease(key, range).await;
            }
            let found = self.fetch(key, range, wanted).await;
            self.last_lease.lock().unwrap().1 = true;
            found
        })
    }

    fn as_listable(&self) -> Option<&dyn Listable> {
        Some(self)
    }

    fn as_writable(&self) -> Option<&dyn Writable> {
        Some(self)
    }
}

impl Listable for Link {
    fn list(&self, _: &str) -> Result<Listing> {
        unreachable!("the remote driver never blocks")
    }

    fn list_async(&self, folder: String) -> Option<Pending<Listing>> {
        let list = move |world: &mut World| world.bucket.contents.list(&folder);
        let link = self.clone();
        Some(Box::pin(async move { link.exchange(Duration::ZERO, list).await }))
    }

    fn walk_async(&self, folder: String) -> Option<Pending<Page>> {
        let walk =
            move |world: &mut World| Ok(Page::new(world.bucket.contents.walk(&folder)?, None));
        let link = self.clone();
        Some(Box::pin(async move { link.exchange(Duration::ZERO, walk).await }))
    }
}

impl Writable for Link {
    fn put(&self, _: &str, _: &[&[u8]], _: Condition) -> Result<()> {
        unreachable!("the remote driver never blocks")
    }

    fn delete(&self, _: &str, _: Condition) -> Result<()> {
        unreachable!("the remote driver never blocks")
    }

    fn put_async(
        &self,
        key: String,
        pieces: Vec<Bytes>,
        condition: Condition,
    ) -> Option<Pending<()>> {
        let bytes = pieces.concat().into();
        let put = Mutation::Put { bytes, wanted: condition.into(), is_in_parts: false };
        Some(Box::pin(self.clone().mutate(key, put)))
    }

    fn delete_async(&self, key: String, condition: Condition) -> Option<Pending<()>> {
        assert!(matches!(condition, Condition::Always), "a bucket cannot delete on a condition");
        Some(Box::pin(self.clone().mutate(key, Mutation::Delete)))
    }

    fn upload(&self, key: String, condition: Condition) -> Pending<Option<Box<dyn Upload>>> {
        let parts =
            Parts { link: self.clone(), key, wanted: condition.into(), pieces: Mutex::default() };
        Box::pin(async { Ok(Some(Box::new(parts) as _)) })
    }
}

/// Only the request that joins them has an effect, so the others are left out.
struct Parts {
    link: Link,
    key: String,
    wanted: Wanted,
    pieces: Mutex<Vec<Bytes>>,
}

impl Upload for Parts {
    fn append(&self, pieces: Vec<Bytes>) -> Pending<()> {
        self.pieces.lock().unwrap().extend(pieces);
        Box::pin(async { Ok(()) })
    }

    fn finish(&self) -> Pending<()> {
        let bytes = self.pieces.lock().unwrap().concat().into();
        let put = Mutation::Put { bytes, wanted: self.wanted, is_in_parts: true };
        Box::pin(self.link.clone().mutate(self.key.clone(), put))
    }

    fn abort(&self) -> Pending<()> {
        Box::pin(async { Ok(()) })
    }
}
