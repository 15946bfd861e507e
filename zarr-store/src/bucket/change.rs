//! Makes each write and deletion conditional, also one that is to replace whatever is there.
//!
//! The network can deliver a request long after we have given it up and sent another. With a
//! condition on what it was made for, it then fails and does not undo what came later.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use object_store::path::Path;
use object_store::{
    Error as Refusal, GetOptions, MultipartUpload, ObjectStoreExt, PutMode, PutPayload, PutResult,
};

use super::clients::Client;
use super::dialect::{Dialect, spelled};
use super::hints::Hint;
use super::read::{Sight, Token};
use super::refusal::{failure, has_code, is_cut_off, is_not_implemented};
use super::unanswered::{CHANGE, Change};
use super::{BucketStore, Service};
use crate::pending::HeldCondition;
use crate::{ByteRange, Error, Result, check_key};

/// How often a conditional request is sent again after its connection has broken, where the
/// transport does not do that.
const MAX_CUT_OFFS: u32 = 5;
/// How often other writers may come between our look at an object and our write.
const MAX_ROUNDS: u32 = 32;
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// An object that keeps its ETag and its time for this long has not changed and changed back.
const PROOF_OF_NO_CHANGE: Duration = Duration::from_secs(2);

const NO_CONDITIONS: Error = Error::Unsupported(
    "write conditionally; wrap it with `without_conditions` or set `conditional_put` to `disabled`",
);
const REFUSES_WHAT_HOLDS: Error = Error::Unsupported(
    "write conditionally: the service refuses a condition that holds, though nobody else is \
     writing; wrap it with `without_conditions` or set `conditional_put` to `disabled`",
);

pub(super) enum Action<'a> {
    Put(&'a PutPayload),
    Delete,
    Complete(&'a mut dyn MultipartUpload),
}

/// A write or a deletion of one object, through all its requests.
struct Changing<'a> {
    store: &'a BucketStore,
    key: &'a str,
    path: Path,
    action: Action<'a>,
    dialect: &'a Dialect,
    /// The caller has no condition of its own.
    replaces_any: bool,
    may_have_landed: bool,
}

/// The refusals in a row after which the object was still as their condition said.
struct Unchanged {
    sight: Sight,
    since: Instant,
    refusals: u32,
}

impl BucketStore {
    /// The condition in the client's terms.
    pub(super) fn mode(&self, key: &str, condition: &HeldCondition) -> Result<PutMode> {
        check_key(key)?;
        Ok(match condition {
            HeldCondition::Always => PutMode::Overwrite,
            _ if !self.conditional => return Err(Error::Unsupported("write conditionally")),
            HeldCondition::Absent => PutMode::Create,
            HeldCondition::Unchanged(version) => {
                PutMode::Update(Token::of(key, version)?.for_update())
            }
        })
    }

    pub(super) async fn change<'a>(
        &'a self,
        key: &'a str,
        action: Action<'a>,
        wanted: PutMode,
    ) -> Result<()> {
        let [of_puts, of_deletions, of_uploads] = &self.bucket.dialects;
        let (dialect, takes_condition) = match action {
            Action::Put(_) => (of_puts, true),
            Action::Delete => (of_deletions, self.bucket.service != Service::Callers),
            Action::Complete(_) => (of_uploads, self.bucket.service == Service::S3),
        };
        let takes_condition =
            takes_condition && self.conditional && !dialect.lacks_conditions.load(Relaxed);
        let replaces_any = wanted == PutMode::Overwrite;
        let path = self.path(key)?;
        let mut changing = Changing {
            store: self,
            key,
            path,
            action,
            dialect,
            replaces_any,
            may_have_landed: false,
        };
        match (takes_condition, replaces_any) {
            (true, _) => changing.conditionally(wanted).await,
            (false, true) => changing.plainly().await,
            (false, false) => Err(changing.no_conditions()),
        }
    }

    /// Whether the object is `payload`.
    async fn holds(&self, key: &str, payload: &PutPayload) -> Result<bool> {
        let limit = payload.content_length() as u64;
        match self.clone().fetch(key.to_owned(), ByteRange::Whole { limit }, None).await {
            Ok(Some(stored)) => Ok(stored.bytes.iter().eq(payload.iter().flatten())),
            Ok(None) | Err(Error::TooLarge { .. }) => Ok(false),
            Err(error) => Err(error),
        }
    }
}

impl Changing<'_> {
    fn is_deletion(&self) -> bool {
        matches!(self.action, Action::Delete)
    }

    fn failure(&self, refusal: &Refusal) -> Error {
        failure(if self.is_deletion() { "delete" } else { "write" }, self.key, refusal)
    }

    fn no_conditions(&self) -> Error {
        if self.is_deletion() { Error::Unsupported("delete conditionally") } else { NO_CONDITIONS }
    }

    async fn plainly(&mut self) -> Result<()> {
        match self.send(PutMode::Overwrite, false).await {
            Err(Refusal::NotFound { .. }) if self.is_deletion() => Ok(()),
            sent => sent.map_err(|refusal| self.failure(&refusal)),
        }
    }

    /// The condition of the first request, and whether it is a guess.
    async fn first_condition(&mut self, wanted: PutMode) -> Result<(PutMode, bool)> {
        let (store, key) = (self.store, self.key);
        if !self.replaces_any {
            // Some services honour a condition only on a plain write. With those, the look leaves
            // a race only the time of one request.
            if !matches!(self.action, Action::Put(_)) && store.look(key).await?.state != wanted {
                return Err(Error::conflict(key));
            }
            return Ok((wanted, false));
        }
        match (store.bucket.hints.get(&self.path), self.is_deletion()) {
            (Some(Hint::At(version)), _) => Ok((PutMode::Update(version), true)),
            (None, false) => Ok((PutMode::Create, true)),
            (_, is_deletion) => match store.look(key).await {
                // So a bucket that may not be listed says that there is nothing.
                Err(Error::Forbidden { .. }) if !is_deletion => Ok((PutMode::Create, true)),
                sight => Ok((sight?.state, false)),
            },
        }
    }

    async fn conditionally(&mut self, wanted: PutMode) -> Result<()> {
        let (store, key, dialect) = (self.store, self.key, self.dialect);
        let (mut condition, mut is_guess) = self.first_condition(wanted).await?;
        let mut unchanged: Option<Unchanged> = None;
        for round in 0..MAX_ROUNDS {
            if self.is_deletion() && condition == PutMode::Create {
                self.note_outcome(None);
                return Ok(());
            }
            if self.replaces_any && !is_guess {
                store.bucket.hints.note_found(&self.path, &condition);
            }
            // From the second refusal of a condition that holds, the two spellings take turns.
            let refusals = unchanged.as_ref().map_or(0, |unchanged| unchanged.refusals);
            let is_other_turn = refusals > 0 && refusals.is_multiple_of(2);
            let is_bare = dialect.wants_bare_etags.load(Relaxed) ^ is_other_turn;
            let Err(refusal) = self.send(spelled(&condition, is_bare), is_guess).await else {
                dialect.note_success(&condition, is_bare);
                return Ok(());
            };
            if self.is_over_after(&refusal, &condition, is_guess).await? {
                return Ok(());
            }
            let is_believed = dialect.believes_refusal(&condition);
            if is_believed && !self.replaces_any {
                return Err(Error::conflict(key));
            }
            if round > 0 {
                let pause = LONGEST_PAUSE.min(FIRST_PAUSE * (1 << round.min(16)));
                tokio::time::sleep(pause.mul_f32(0.5 + fastrand::f32() / 2.0)).await;
            }
            let sight = store.look(key).await?;
            is_guess = false;
            if sight.state == condition {
                unchanged = Some(Unchanged::after(unchanged, sight)?);
            } else if self.replaces_any {
                (condition, unchanged) = (sight.state, None);
            } else {
                return Err(Error::conflict(key));
            }
        }
        Err(Error::conflict(key))
    }

    /// True if the work is done despite the `refusal`, and false if the condition has failed.
    async fn is_over_after(
        &mut self,
        refusal: &Refusal,
        condition: &PutMode,
        is_guess: bool,
    ) -> Result<bool> {
        let is_gone = matches!(refusal, Refusal::NotFound { .. });
        if is_not_implemented(refusal) && *condition != PutMode::Overwrite {
            if !self.replaces_any {
                return Err(self.no_conditions());
            }
            self.plainly().await?;
            self.dialect.lacks_conditions.store(true, Relaxed);
            return Ok(true);
        }
        if is_gone && self.is_deletion() && (self.replaces_any || self.may_have_landed) {
            self.note_outcome(None);
            return Ok(true);
        }
        if is_gone && !self.replaces_any && !has_code(refusal, "NoSuchBucket") {
            return Err(Error::conflict(self.key));
        }
        let has_failed = match refusal {
            Refusal::Precondition { .. } | Refusal::AlreadyExists { .. } => true,
            _ if is_gone => {
                matches!(condition, PutMode::Update(_)) && !has_code(refusal, "NoSuchUpload")
            }
            // A service that refuses a long body may close the connection before it has come.
            _ => is_guess && is_cut_off(refusal),
        };
        match self.action {
            _ if !has_failed => Err(self.failure(refusal)),
            // A write that was repeated after a lost answer can conflict with itself.
            Action::Put(payload) if self.may_have_landed && !is_cut_off(refusal) => {
                self.store.holds(self.key, payload).await
            }
            _ => Ok(false),
        }
    }

    async fn send(&mut self, condition: PutMode, is_guess: bool) -> object_store::Result<()> {
        let count = self.store.unanswered(&self.path);
        let may_repeat =
            !is_guess && condition != PutMode::Overwrite && matches!(self.action, Action::Put(_));
        let mut cut_offs = 0;
        loop {
            let change = Change::new(condition.clone(), is_guess, count);
            // The attempts of a caller's client are hidden from us, so its call counts as one.
            let attempt = (self.store.bucket.service == Service::Callers).then(|| change.attempt());
            let outcome = CHANGE.scope(change.clone(), self.request(&condition)).await;
            if let Some(attempt) = attempt {
                attempt.end(!matches!(outcome, Err(Refusal::Generic { .. })));
            }
            self.may_have_landed |= change.may_have_landed.load(Relaxed);
            match outcome {
                Err(refusal) if may_repeat && cut_offs < MAX_CUT_OFFS && is_cut_off(&refusal) => {
                    cut_offs += 1;
                }
                outcome => return outcome.map(|stored| self.note_outcome(stored)),
            }
        }
    }

    fn note_outcome(&self, stored: Option<PutResult>) {
        let hints = &self.store.bucket.hints;
        if stored.is_none() {
            hints.note_found(&self.path, &PutMode::Create);
        }
        hints.note_version(&self.path, stored.filter(|put| put.e_tag.is_some()).map(Into::into));
    }

    async fn request(&mut self, condition: &PutMode) -> object_store::Result<Option<PutResult>> {
        let (bucket, path) = (&self.store.bucket, &self.path);
        match &mut self.action {
            Action::Put(payload) => {
                let payload = *payload;
                let put = |client: Client| async move {
                    client.put_opts(path, payload.clone(), condition.clone().into()).await
                };
                bucket.clients.request(payload.content_length(), put).await.map(Some)
            }
            Action::Complete(upload) => upload.complete().await.map(Some),
            Action::Delete => {
                let delete = |client: Client| async move {
                    if bucket.service != Service::Azure {
                        return client.delete(path).await;
                    }
                    // This client deletes only in batches, which OneLake lacks. Our transport
                    // turns this request for the same blob into a deletion.
                    let head = GetOptions { head: true, ..GetOptions::default() };
                    client.get_opts(path, head).await.map(drop)
                };
                bucket.clients.request(0, delete).await.map(|()| None)
            }
        }
    }
}

impl Unchanged {
    /// Counts one more refusal, and fails once they are shown to be the service's fault.
    fn after(before: Option<Self>, sight: Sight) -> Result<Self> {
        let Some(before) = before.filter(|before| before.sight == sight) else {
            return Ok(Self { sight, since: Instant::now(), refusals: 1 });
        };
        if before.refusals >= 3 && before.since.elapsed() >= PROOF_OF_NO_CHANGE {
            return Err(REFUSES_WHAT_HOLDS);
        }
        Ok(Self { refusals: before.refusals + 1, ..before })
    }
}
