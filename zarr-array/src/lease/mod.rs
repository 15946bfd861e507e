//! A sole right, in a store that has compare-and-swap and no locks. `docs/leases.md` explains it.
//!
//! A holder can be paused at any point, and its requests can land at any later time. So each of its
//! writes is on condition of a version that it saw while the lease was still its own, and whoever
//! takes over changes those versions before relying on them. Time decides only how long others wait.

mod keeper;
mod record;

use std::pin::pin;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures_util::future::{Either, select, try_join};
use zarr_store::{ByteRange, Condition, Fetched};

pub(crate) use self::keeper::Keeper;
pub(crate) use self::record::Claim;
use self::record::{Record, Status};
use crate::driver::{Deadline, Io};
use crate::location::LeaseId;
use crate::retry::{self, Attempts};
use crate::{Error, LeaseKind, Location, Result};

/// The name of a lease's object. It stays, since a late deletion could remove a later holder's.
pub const LEASE: &str = ".lease";
/// A group's lock, or its lease's folder. It lies within a member, where no other reader warns of it.
pub const GROUP_LOCK: &str = ".group";
/// A stream's lock, or its lease's folder.
pub(crate) const STREAM_LOCK: &str = ".stream";
/// After a shard's key, it names the lock or the lease that is the shard's turn.
pub(crate) const TURN: &str = ".turn";

/// How long a holder may be silent, unless it asks for more.
pub(crate) const PATIENCE: Duration = Duration::from_secs(4);
pub(crate) const LONGEST_TURN: Duration = Duration::from_secs(24);
const LONGEST_PATIENCE: Duration = Duration::from_secs(300);
/// Google Cloud Storage takes about one write a second to an object.
const RENEWAL: Duration = Duration::from_secs(1);
const LONGEST_RECORD: ByteRange = ByteRange::Whole { limit: 1 << 20 };

/// One call's handle to a lease. If it is dropped while held, the next writer takes over at once.
pub(crate) struct Lease<'a> {
    io: Io<'a>,
    pub id: LeaseId,
    /// Within nested calls of `Group::exclusively`, the lease of the one around this.
    outer: Option<Box<Lease<'a>>>,
    seen: Mutex<Seen>,
    /// Tasks share their confirmations. These count the ones that have begun and that have ended.
    reads_begun: AtomicU64,
    reads_ended: futures_util::lock::Mutex<u64>,
    /// Whether this handle has taken it, and not yet ended or lost it.
    is_held: AtomicBool,
    has_written: AtomicBool,
}

/// One state of the lease's object.
#[derive(Clone, Default)]
struct Seen {
    record: Record,
    fetched: Option<Fetched>,
    asked_at: Option<Instant>,
    /// Whether we have replaced it since.
    is_outdated: bool,
}

impl<'a> Lease<'a> {
    /// A handle with a new fencing token. Until it reads the object, it takes that to be absent.
    pub fn new(io: Io<'a>, kind: LeaseKind, location: &Location, key: String) -> Self {
        Self::resume(io, LeaseId { kind, location: location.clone(), key, token: io.random() })
    }

    pub fn of_array(io: Io<'a>, location: &Location) -> Self {
        Self::new(io, LeaseKind::Array, location, location.key(LEASE))
    }

    /// A handle to a lease that an earlier call has taken.
    pub fn resume(io: Io<'a>, id: LeaseId) -> Self {
        let (seen, reads_begun, reads_ended, is_held, has_written) = Default::default();
        Self { io, id, outer: None, seen, reads_begun, reads_ended, is_held, has_written }
    }

    /// The leases of all calls of `Group::exclusively` that `location` comes from, as one.
    pub fn of_groups(io: Io<'a>, location: &Location) -> Option<Self> {
        let ids = location.exclusions().filter_map(|exclusion| exclusion.lease.clone());
        ids.fold(None, |others, id| {
            let mut lease = Self::resume(io, id);
            lease.outer = others.map(Box::new);
            Some(lease)
        })
    }

    pub async fn confirm_groups(io: Io<'a>, location: &Location) -> Result<()> {
        let Some(lease) = Self::of_groups(io, location) else { return Ok(()) };
        Box::pin(lease.confirm()).await
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Looks into the record as it was last read.
    pub fn record<T>(&self, look: impl FnOnce(&Record) -> T) -> T {
        look(&self.seen().record)
    }

    pub fn is_held(&self) -> bool {
        self.is_held.load(SeqCst)
    }

    async fn read(&self) -> Result<Seen> {
        let LeaseId { kind, location, key, .. } = &self.id;
        let asked_at = Some(self.io.now());
        let fetched = self.io.get(location, key, LONGEST_RECORD, None).await?;
        let record = fetched.as_ref().map(|fetched| Record::parse(*kind, key, &fetched.bytes));
        let record = record.transpose()?.unwrap_or_default();
        Ok(Seen { record, fetched, asked_at, is_outdated: false })
    }

    /// Changes the record, on condition that it is still as it was last read.
    pub async fn compare_and_swap(&self, change: impl FnOnce(&mut Record)) -> Result<()> {
        let LeaseId { kind, location, key, .. } = &self.id;
        let Seen { mut record, fetched, .. } = self.seen().clone();
        change(&mut record);
        let condition = retry::unchanged(location, key, fetched.as_ref())?;
        let swapped = self.io.put(location, key, &[record.next_text(*kind)], condition).await;
        self.seen().is_outdated = true;
        swapped
    }

    /// False if it is held, or if a holder's writes may still land.
    pub async fn is_free(&self) -> Result<bool> {
        *self.seen() = self.read().await?;
        Ok(self.record(|record| record.status == Status::Free))
    }

    /// Waits until it is free, and then says true, or until its holder has given up or gone silent.
    pub async fn wait(&self) -> Result<bool> {
        let Self { io, id: LeaseId { kind, location, key, .. }, .. } = self;
        let longest = if *kind == LeaseKind::Turn { LONGEST_TURN } else { LONGEST_PATIENCE };
        let deadline = Deadline::begin(*io, location);
        let (mut known, mut since, mut states, mut pause) = (None, io.now(), 0, Duration::ZERO);
        while !self.is_free().await? {
            let Record { status, token, writes, patience_ms, .. } = self.record(Record::clone);
            if known.replace((token, writes)) != Some((token, writes)) {
                (since, states) = (io.now(), states + 1);
            }
            let patience = Duration::from_millis(patience_ms).min(longest);
            if status == Status::Abandoned || io.since(since) >= patience {
                return Ok(false);
            }
            // One change may be a takeover. Two show a stream that is alive, and it may run for days.
            if *kind == LeaseKind::Stream && states > 2 {
                return Err(Error::StreamRunning { location: location.to_string() });
            }
            deadline.check(*io, key)?;
            pause = (2 * pause).clamp(Duration::from_millis(10), Duration::from_millis(250));
            io.sleep(pause.mul_f64(0.5 + retry::fraction(*io))).await?;
        }
        Ok(true)
    }

    /// Takes it as it was last read. False if another writer was faster. Without a `claim`, that of
    /// the last holder stays.
    pub async fn try_take(&self, claim: Option<Claim>, patience: Duration) -> Result<bool> {
        self.is_held.store(true, SeqCst);
        let take = |record: &mut Record| {
            (record.status, record.token) = (Status::Held, self.id.token);
            record.patience_ms = patience.as_millis() as u64;
            record.claim = claim.or(record.claim.take());
        };
        let taken = match self.compare_and_swap(take).await {
            // The conflict may be with our own request, whose answer was lost.
            Err(error) if error.is_conflict() => self.confirm().await,
            taken => taken,
        };
        if self.is_held() { taken.map(|()| true) } else { Ok(false) }
    }

    /// Waits for it and takes it. Says whether the last holder may still be at work.
    pub async fn acquire(&self, patience: Duration) -> Result<bool> {
        let deadline = Deadline::begin(self.io, &self.id.location);
        loop {
            let was_free = self.wait().await?;
            if self.try_take(None, patience).await? {
                return Ok(!was_free);
            }
            deadline.check(self.io, &self.id.key)?;
        }
    }

    /// Fails unless the lease was still ours at some time after this call began.
    pub async fn confirm(&self) -> Result<()> {
        let Some(outer) = &self.outer else { return self.confirm_own().await };
        try_join(self.confirm_own(), Box::pin(outer.confirm())).await.map(drop)
    }

    async fn confirm_own(&self) -> Result<()> {
        let begun_before = self.reads_begun.load(SeqCst);
        let mut ended = self.reads_ended.lock().await;
        if *ended > begun_before {
            return Ok(());
        }
        let number = self.reads_begun.fetch_add(1, SeqCst) + 1;
        let seen = self.read().await?;
        if !seen.record.is_held_by(self.id.token) {
            self.is_held.store(false, SeqCst);
            let location = self.id.location.to_string();
            return Err(Error::LeaseLost { location, kind: self.id.kind });
        }
        (*self.seen(), *ended) = (seen, number);
        Ok(())
    }

    /// Comes between seeing an object's version, or its absence, and writing on condition of that.
    pub async fn allow_write(&self, is_stored: bool) -> Result<()> {
        // A later holder of an array's lease leaves none of our claim absent, so a creation is safe
        // anyway. After a pause it is confirmed all the same, to stop early.
        let is_recent = self.seen().asked_at.is_some_and(|time| self.io.since(time) < RENEWAL);
        if is_stored || self.id.kind != LeaseKind::Array || !is_recent {
            self.confirm().await?;
        }
        self.has_written.store(true, SeqCst);
        Ok(())
    }

    /// Renews the lease until `work` has ended. If it is lost, work that depends on it is dropped.
    pub async fn hold_during<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let renew_until_lost = async {
            loop {
                self.io.timer(RENEWAL).await;
                // After any other failure the work may still be done in time.
                if let Err(lost @ Error::LeaseLost { .. }) = self.update(|_| ()).await {
                    return lost;
                }
            }
        };
        match select(pin!(work), pin!(renew_until_lost)).await {
            Either::Left((outcome, _)) => outcome,
            Either::Right((_, work)) if self.id.kind == LeaseKind::Turn => work.await,
            Either::Right((lost, _)) => Err(lost),
        }
    }

    /// Changes the record, as long as the lease is ours.
    pub async fn update(&self, change: impl Fn(&mut Record)) -> Result<()> {
        let mut attempts = Attempts::begin(self.io, &self.id.location);
        loop {
            let is_known = self.record(|record| record.is_held_by(self.id.token));
            if !is_known || self.seen().is_outdated {
                self.confirm().await?;
            }
            match self.compare_and_swap(&change).await {
                Ok(()) => return Ok(()),
                Err(error) => attempts.after(self.io, error).await?,
            }
        }
    }

    /// Ends the lease with a last `change`, unless it is lost.
    pub async fn end_with(self, change: impl Fn(&mut Record)) -> Result<()> {
        if self.is_held() {
            self.update(change).await?;
            self.is_held.store(false, SeqCst);
        }
        Ok(())
    }

    /// Work that has not succeeded may have requests under way, so the next holder must fence it.
    /// A failure here only makes others wait.
    pub async fn end(self, has_succeeded: bool) {
        let is_clean = has_succeeded || !self.has_written.load(SeqCst);
        let end = |record: &mut Record| {
            record.status = if is_clean { Status::Free } else { Status::Abandoned };
            record.claim.take_if(|_| is_clean);
        };
        let _ = self.end_with(end).await;
    }

    /// Ends a turn, whoever has it. Nothing rests on one, so a late deletion does no harm.
    pub async fn remove(&self) {
        let LeaseId { location, key, .. } = &self.id;
        if self.io.delete(location, key, Condition::Always).await.is_err() {
            let _ = self.io.put(location, key, &[], Condition::Always).await;
        }
        self.is_held.store(false, SeqCst);
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        if self.is_held() {
            self.io.await_before_the_end(|| Box::pin(abandon(self.id.clone())));
        }
    }
}

/// Goes straight to the store, since a call that is cancelled makes no more requests.
async fn abandon(LeaseId { kind, location, key, token }: LeaseId) -> Result<(), zarr_store::Error> {
    let store = location.store().clone();
    if kind == LeaseKind::Turn {
        return store.delete_async(key, Condition::Always).await;
    }
    let seen = store.clone().get_async(key.clone(), LONGEST_RECORD, None).await?;
    if let Some(Fetched { bytes, version: Some(version), .. }) = seen
        && let Ok(record) = Record::parse(kind, &key, &bytes)
        && record.is_held_by(token)
    {
        let text = Record { status: Status::Abandoned, ..record }.next_text(kind);
        store.put_async(key, vec![text], Condition::Unchanged(&version)).await?;
    }
    Ok(())
}
