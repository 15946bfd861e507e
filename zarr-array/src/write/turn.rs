//! Lets a long change to a shard land among many short ones, which would otherwise always come first.
//!
//! A writer that has the shard's turn asks the others to wait. That is only advice: every write is
//! conditional all the same.

use std::time::Duration;

use futures_util::future::{Either, join, select};
use zarr_store::{ByteRange, Condition, Fetched, Lock};

use crate::driver::{Io, Scoped};
use crate::lease::RENEWAL;
use crate::retry::{self, Attempts, Deadline, Polls};
use crate::{Error, Location, Result};

/// After a shard's key, it names the lock or the object that stands for the turn.
pub(crate) const TURN: &str = ".turn";
/// How long others wait for a holder that is silent, and so may have been killed.
const SHORTEST: Duration = Duration::from_secs(3);
const LONGEST: Duration = Duration::from_secs(24);

/// One writer's view of the turn of one shard.
pub(super) struct Turn<'a> {
    io: Io<'a>,
    location: &'a Location,
    key: String,
    held: Option<Held>,
}

enum Held {
    Lock { _lock: Lock, threads: Scoped },
    Object { token: u64, patience: Duration },
}

impl<'a> Turn<'a> {
    /// `None` if the store or the options leave no need or no means for turns.
    pub fn of(io: Io<'a>, location: &'a Location, shard: &str) -> Option<Self> {
        let capabilities = location.store().capabilities();
        let has_means = match location.has_locks() {
            // To wait for a lock would block the thread that polls all tasks of a remote call.
            true => !io.is_remote(),
            false => capabilities.remote && capabilities.conditional_put,
        };
        let is_needed = has_means && !location.options().single_writer;
        is_needed.then(|| Self { io, location, key: [shard, TURN].concat(), held: None })
    }

    /// For the work of an attempt.
    pub fn io(&self) -> Io<'_> {
        match &self.held {
            Some(Held::Lock { threads, .. }) => self.io.under_lock(threads),
            _ => self.io,
        }
    }

    /// Makes a `request` of a bucket. If another writer has the turn, this waits until that is
    /// over, and fails with a conflict.
    pub async fn give_way_beside<T>(&self, request: impl Future<Output = Result<T>>) -> Result<T> {
        if self.held.is_some() {
            return request.await;
        }
        let (turn, answer) = join(self.fetch(), request).await;
        let Some(turn) = turn? else { return answer };
        // An empty object counts as released: the holder could not delete it.
        if turn.bytes.is_empty() {
            return answer;
        }
        drop(answer);
        if self.until_over(Some(turn)).await?.is_some() {
            self.remove().await;
        }
        Err(zarr_store::Error::conflict(&self.key).into())
    }

    /// The same in a store with locks.
    pub async fn give_way_to_lock(&self) -> Result<()> {
        if self.held.is_some() || !self.io.is_locked(self.location, &self.key)? {
            return Ok(());
        }
        self.io.lock(self.location, &self.key).await?;
        Err(zarr_store::Error::conflict(&self.key).into())
    }

    /// Gets ready for the attempt after one that has ended in `error`.
    pub async fn after(&mut self, attempts: &mut Attempts, error: Error) -> Result<()> {
        let has_given_way =
            matches!(&error, Error::Store(zarr_store::Error::Conflict { key }) if *key == self.key);
        attempts.count(self.io, error)?;
        if !has_given_way {
            self.take().await?;
        }
        Ok(())
    }

    /// Takes the turn, or keeps it.
    pub async fn take(&mut self) -> Result<()> {
        if self.location.is_remote() {
            return self.take_object().await;
        }
        if self.held.is_none() {
            let threads = Scoped::new(self.location.options().threads.count());
            let lock = self.io.lock(self.location, &self.key).await?;
            self.held = lock.map(|_lock| Held::Lock { _lock, threads });
        }
        Ok(())
    }

    async fn take_object(&mut self) -> Result<()> {
        let (mut seen, patience) = match self.held {
            // We may have been too busy to renew it.
            Some(Held::Object { patience, .. }) => (self.fetch().await?, LONGEST.min(2 * patience)),
            _ => (None, SHORTEST),
        };
        let mut attempts = Attempts::begin(self.io, self.location);
        loop {
            if !self.is_ours(seen.as_ref()) {
                self.held = None;
                seen = self.until_over(seen).await?;
            }
            self.held = Some(Held::Object { token: self.io.random(), patience });
            let Err(error) = self.store(seen.as_ref()).await else { return Ok(()) };
            attempts.count(self.io, error)?;
            seen = self.fetch().await?;
            if self.is_ours(seen.as_ref()) {
                return Ok(());
            }
        }
    }

    /// Runs `work`, and shows the others meanwhile that the turn's holder is alive.
    pub async fn hold_during<T>(
        turn: Option<&Self>,
        work: impl Future<Output = Result<T>> + Unpin,
    ) -> Result<T> {
        let Some(turn @ Self { held: Some(Held::Object { .. }), .. }) = turn else {
            return work.await;
        };
        match select(work, Box::pin(turn.renew_for_ever())).await {
            Either::Left((outcome, _)) => outcome,
            Either::Right((error, _)) => Err(error),
        }
    }

    async fn renew_for_ever(&self) -> Error {
        loop {
            if let Err(error) = self.io.sleep(RENEWAL).await {
                return error;
            }
            if let Ok(seen) = self.fetch().await
                && self.is_ours(seen.as_ref())
            {
                let _ = self.store(seen.as_ref()).await;
            }
        }
    }

    /// The object holds the milliseconds of patience, the token, and a number that always differs.
    async fn store(&self, seen: Option<&Fetched>) -> Result<()> {
        let Some(Held::Object { token, patience }) = self.held else { return Ok(()) };
        let text = format!("{} {token} {}", patience.as_millis(), self.io.random());
        let condition = retry::unchanged(self.location, &self.key, seen)?;
        self.io.put(self.location, &self.key, &[text.into()], condition).await
    }

    fn is_ours(&self, seen: Option<&Fetched>) -> bool {
        let Some(Held::Object { token, .. }) = self.held else { return false };
        seen.and_then(|seen| number_in(seen, 1)) == Some(token)
    }

    async fn fetch(&self) -> Result<Option<Fetched>> {
        self.io.get(self.location, &self.key, ByteRange::Whole { limit: 64 }, None).await
    }

    /// Waits until the object that was `seen` is gone, or returns it once it has had its time.
    async fn until_over(&self, mut seen: Option<Fetched>) -> Result<Option<Fetched>> {
        let mut polls = Polls::default();
        let deadline = Deadline::begin(self.io, self.location);
        while let Some(turn) = &seen {
            let patience = Duration::from_millis(number_in(turn, 0).unwrap_or(0)).min(LONGEST);
            if polls.unchanged_for(self.io, Some(turn)) >= patience {
                break;
            }
            deadline.check(self.io, &self.key)?;
            polls.pause(self.io).await?;
            seen = self.fetch().await?;
        }
        Ok(seen)
    }

    /// A failure only makes others wait.
    async fn remove(&self) {
        if self.io.delete(self.location, &self.key, Condition::Always).await.is_err() {
            let _ = self.io.put(self.location, &self.key, &[], Condition::Always).await;
        }
    }

    pub async fn end(mut self) {
        if matches!(self.held, Some(Held::Object { .. })) {
            self.remove().await;
        }
        self.held = None;
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if matches!(self.held, Some(Held::Object { .. })) {
            let store = self.location.store().clone();
            self.io
                .await_before_the_end(|| store.delete_async(self.key.clone(), Condition::Always));
        }
    }
}

fn number_in(turn: &Fetched, nth: usize) -> Option<u64> {
    str::from_utf8(&turn.bytes).ok()?.split(' ').nth(nth)?.parse().ok()
}
