//! The sole right to change an array's shape, in a store that has conditional writes and no locks.
//!
//! A holder can be paused at any point, and its requests can land at any later time. So each of its
//! writes is on condition of a version that it saw while the lease was still its own, and whoever
//! takes over changes those versions before relying on them. Time decides only how long others wait.

mod record;
mod tenure;
mod vacancy;

use std::ops::Range;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures_util::future::{Either, select};
use zarr_store::{ByteRange, Condition, Fetched, Store};

pub(crate) use self::record::Claim;
use self::record::{Record, Status};
pub(crate) use self::tenure::{GROUP_LEASE, Keeper, Tenure};
pub(crate) use self::vacancy::Vacancy;
use crate::driver::Io;
use crate::retry::{self, Attempts, Deadline, Polls};
use crate::{Error, LeaseKind, Location, Result};

/// The name of the lease's object in the array's folder. It stays there, since a deletion that was
/// delayed could remove a later holder's lease.
pub(crate) const LEASE: &str = ".lease";
/// How long a holder may be silent, unless it asks for more.
pub(crate) const PATIENCE: Duration = Duration::from_secs(4);
/// Google Cloud Storage takes about one write a second to an object.
pub(crate) const RENEWAL: Duration = Duration::from_secs(1);
/// No holder can ask for more patience than this.
const LONGEST_WAIT: Duration = Duration::from_secs(300);
const LONGEST_RECORD: ByteRange = ByteRange::Whole { limit: 1 << 20 };

/// Whether `error` says that another writer has taken the lease over.
pub(crate) fn is_ousted(error: &Error) -> bool {
    matches!(error, Error::LeaseLost { kind: LeaseKind::Array, .. })
}

/// Whether the shape of the array at `location` is being changed, or a holder's writes may still land.
pub(crate) async fn is_taken(io: Io<'_>, location: &Location) -> Result<bool> {
    Ok(Sighting::make(io, location).await?.record.status != Status::Free)
}

/// One state of the lease's object.
#[derive(Clone)]
struct Sighting {
    record: Record,
    /// `None` if the array has never had a lease.
    fetched: Option<Fetched>,
    /// When it was asked for.
    time: Instant,
}

impl Sighting {
    async fn make(io: Io<'_>, location: &Location) -> Result<Self> {
        let key = location.key(LEASE);
        let time = io.now();
        let fetched = io.get(location, &key, LONGEST_RECORD, None).await?;
        let record = fetched.as_ref().map(|fetched| Record::parse(&key, &fetched.bytes));
        Ok(Self { record: record.transpose()?.unwrap_or_default(), fetched, time })
    }

    /// Waits until the lease is free or abandoned, or its holder has been silent for too long.
    async fn once_unheld(io: Io<'_>, location: &Location) -> Result<Self> {
        let mut polls = Polls::default();
        let deadline = Deadline::begin(io, location);
        loop {
            let seen = Self::make(io, location).await?;
            let patience = Duration::from_millis(seen.record.patience_ms).min(LONGEST_WAIT);
            if seen.record.status != Status::Held
                || polls.unchanged_for(io, seen.fetched.as_ref()) >= patience
            {
                return Ok(seen);
            }
            deadline.check(io, &location.key(LEASE))?;
            polls.pause(io).await?;
        }
    }

    async fn replace(&self, io: Io<'_>, location: &Location, record: Record) -> Result<()> {
        let key = location.key(LEASE);
        let condition = retry::unchanged(location, &key, self.fetched.as_ref())?;
        io.put(location, &key, &[record.next_text()], condition).await
    }
}

/// A lease that is held. If it is dropped, the next writer takes it over at once.
pub(crate) struct Lease<'a> {
    io: Io<'a>,
    location: Location,
    pub token: u64,
    ousted: Vec<Claim>,
    /// The latest that showed the lease to be ours, or the one that it was taken on.
    latest: Mutex<Sighting>,
    /// Tasks share their looks at the lease. These count the ones that have begun and that have ended.
    looks_begun: AtomicU64,
    looks_ended: futures_util::lock::Mutex<u64>,
    has_written: AtomicBool,
    has_ended: AtomicBool,
}

impl<'a> Lease<'a> {
    /// `None` if the object has changed since it was `seen`.
    async fn take(
        io: Io<'a>,
        location: &Location,
        seen: Sighting,
        token: u64,
        claim: Option<Claim>,
        patience: Duration,
    ) -> Result<Option<Self>> {
        let patience_ms = patience.as_millis() as u64;
        let record =
            Record { status: Status::Held, token, patience_ms, claim, ..seen.record.clone() };
        let lease = Self {
            location: location.clone(),
            ousted: seen.record.ousted.clone(),
            latest: Mutex::new(seen.clone()),
            looks_begun: 0.into(),
            looks_ended: 0.into(),
            has_written: false.into(),
            has_ended: false.into(),
            token,
            io,
        };
        let taken = match seen.replace(io, location, record).await {
            // The conflict may be with our own request, whose answer was lost.
            Err(error) if error.is_conflict() => lease.confirm().await,
            taken => taken,
        };
        match taken {
            Err(error) if is_ousted(&error) => Ok(None),
            taken => taken.map(|()| Some(lease)),
        }
    }

    fn latest(&self) -> MutexGuard<'_, Sighting> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Fails unless the lease was still ours at some time after this call began.
    async fn confirm(&self) -> Result<()> {
        let begun_before = self.looks_begun.load(Ordering::SeqCst);
        let mut ended = self.looks_ended.lock().await;
        if *ended > begun_before {
            return Ok(());
        }
        let number = self.looks_begun.fetch_add(1, Ordering::SeqCst) + 1;
        let seen = Sighting::make(self.io, &self.location).await?;
        if !seen.record.is_held_by(self.token) {
            self.has_ended.store(true, Ordering::Relaxed);
            let location = self.location.to_string();
            return Err(Error::LeaseLost { location, kind: LeaseKind::Array });
        }
        *self.latest() = seen;
        *ended = number;
        Ok(())
    }

    /// Comes between seeing an object's version and writing on condition of it.
    pub async fn allow_write(&self) -> Result<()> {
        self.confirm().await?;
        self.has_written.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Comes before writing on condition of an object's absence. That needs no look at the lease,
    /// since a later holder leaves none of our claim absent. One is made after a pause, to stop early.
    pub async fn allow_creation(&self) -> Result<()> {
        if self.io.since(self.latest().time) >= RENEWAL {
            self.confirm().await?;
        }
        self.has_written.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Whether an ousted holder's write could still replace the object at `chunk`. It must then get
    /// a new version before the shape exposes its cells, even if its values stay.
    pub fn must_fence(&self, chunk: &[u64], is_stored: bool) -> bool {
        self.ousted.iter().any(|claim| claim.may_write(chunk, is_stored))
    }

    /// The boxes in the grid in which that holds for absent objects too.
    pub fn boxes_to_fence(&self) -> impl Iterator<Item = &[Range<u64>]> {
        self.ousted.iter().filter(|claim| claim.adds_objects).map(|claim| &claim.objects[..])
    }

    /// Renews the lease until `work` has ended, and drops the work if the lease is lost.
    pub async fn hold_during<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        match select(pin!(work), pin!(self.renew_until_lost())).await {
            Either::Left((outcome, _)) => outcome,
            Either::Right((error, _)) => Err(error),
        }
    }

    async fn renew_until_lost(&self) -> Error {
        loop {
            if let Err(error) = self.io.sleep(RENEWAL).await {
                return error;
            }
            // After any other failure the work may still be done in time.
            if let Err(error) = self.rewrite(|_| ()).await
                && is_ousted(&error)
            {
                return error;
            }
        }
    }

    async fn rewrite(&self, change: impl Fn(&mut Record)) -> Result<()> {
        let mut attempts = Attempts::begin(self.io, &self.location);
        if !self.latest().record.is_held_by(self.token) {
            self.confirm().await?;
        }
        loop {
            let seen = self.latest().clone();
            let mut record = seen.record.clone();
            change(&mut record);
            match seen.replace(self.io, &self.location, record).await {
                Ok(()) => return Ok(()),
                Err(error) => attempts.after(self.io, error).await?,
            }
            self.confirm().await?;
        }
    }

    async fn end(self, change: impl Fn(&mut Record)) -> Result<()> {
        if self.has_ended.load(Ordering::Relaxed) {
            return Ok(());
        }
        let outcome = self.rewrite(change).await;
        self.has_ended.fetch_or(outcome.is_ok(), Ordering::Relaxed);
        outcome
    }

    /// Ends the lease after all of its writes were answered. A failure only makes others wait.
    pub async fn release(self) {
        let _ = self.end(Record::release).await;
    }

    /// Ends it after a failure.
    pub async fn give_up(self) {
        if !self.has_written.load(Ordering::Relaxed) {
            return self.release().await;
        }
        let _ = self.end(|record| record.status = Status::Abandoned).await;
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        if !self.has_ended.load(Ordering::Relaxed) {
            let store = self.location.store().clone();
            let key = self.location.key(LEASE);
            self.io.await_before_the_end(|| Box::pin(abandon(store, key, self.token)));
        }
    }
}

/// Goes straight to the store, since a call that is cancelled makes no more requests.
async fn abandon(store: Arc<dyn Store>, key: String, token: u64) -> Result<(), zarr_store::Error> {
    let seen = store.clone().get_async(key.clone(), LONGEST_RECORD, None).await?;
    if let Some(Fetched { bytes, version: Some(version), .. }) = seen
        && let Ok(record) = Record::parse(&key, &bytes)
        && record.is_held_by(token)
    {
        let text = Record { status: Status::Abandoned, ..record }.next_text();
        store.put_async(key, vec![text], Condition::Unchanged(&version)).await?;
    }
    Ok(())
}
