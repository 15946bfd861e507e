//! Gets a range from a server, in whichever way the server allows.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;

use super::Server;
use super::answer::{Answer, Failure, Seen, append};
use crate::net::Whole;
use crate::net::link::Link;
use crate::net::request::Setback;
use crate::{ByteRange, Error, Fetched, Version, check_key};

pub(super) struct Token {
    pub(super) seen: Seen,
    whole: Option<Whole>,
}

impl Token {
    /// A read that is `pinned` to a version learns nothing new about it.
    fn into_version(mut self, pinned: Option<&Seen>) -> Option<Version> {
        self.seen.may_change_unseen |= pinned.is_some_and(|pinned| pinned.may_change_unseen);
        let is_strong = self.seen.strong_etag().is_some()
            && !self.seen.may_change_unseen
            && self.whole.is_none();
        Some(if is_strong { Version::new(self) } else { Version::weak(self) })
    }
}

impl Server {
    pub(super) async fn fetch(
        self: Arc<Self>,
        key: String,
        range: ByteRange,
        version: Option<Version>,
    ) -> crate::Result<Option<Fetched>> {
        check_key(&key)?;
        let token = |version| Version::token::<Token>(version).ok_or_else(|| Error::conflict(&key));
        let pinned = version.as_ref().map(token).transpose()?;
        if let Some(whole) = pinned.and_then(|token| token.whole.as_ref()) {
            return whole.cut(&key, &range, version.clone()).map(Some);
        }
        let link = self.link.to(|| self.base.origin().ascii_serialization());
        let pinned = pinned.map(|token| &token.seen);
        link.hedging.run(|| self.repeat(&link, &key, &range, pinned)).await
    }

    async fn repeat(
        &self,
        link: &Link,
        key: &str,
        range: &ByteRange,
        pinned: Option<&Seen>,
    ) -> crate::Result<Option<Fetched>> {
        let mut attempts = self.patience.begin();
        loop {
            let slot = link.window.enter(key).await;
            let outcome = self.read(key, range, pinned).await;
            slot.end(matches!(outcome, Err(Failure::Request(Setback::Throttled(_), _))));
            match outcome {
                Ok(fetched) => return Ok(fetched),
                Err(Failure::Final(error)) => return Err(error),
                Err(Failure::Request(setback, problem)) => {
                    let paused = attempts.pause(setback, problem).await;
                    paused.map_err(|cause| Error::io("read", key, cause))?;
                }
            }
        }
    }

    async fn read(
        &self,
        key: &str,
        range: &ByteRange,
        pinned: Option<&Seen>,
    ) -> Result<Option<Fetched>, Failure> {
        let mut answer = self.ask_first(key, range, pinned).await?;
        if let Answer::Part(seen, start) = answer {
            answer = self.ask_for_rest(key, range, seen, start).await?;
        }
        if matches!(answer, Answer::NoRange | Answer::Encoded) {
            answer = match self.ask(key, &ByteRange::ALL, pinned).await? {
                Answer::Part(..) => Answer::NoRange,
                answer => answer,
            };
        }
        match answer {
            Answer::Missing => Ok(None),
            Answer::Whole(seen, whole) => {
                let time = seen.stored_by;
                let version = Token { seen, whole: whole.kept_for(range) }.into_version(pinned);
                Ok(Some(whole.cut(key, range, version)?.dated(time)))
            }
            Answer::Part(seen, bytes) => {
                let size = seen.size;
                let time = seen.stored_by;
                let version = Token { seen, whole: None }.into_version(pinned);
                Ok(Some(Fetched::new(bytes, size, version).dated(time)))
            }
            _ => Err(Failure::lasting("the server sends neither the range nor the whole object")),
        }
    }

    /// Asks for `range`, or else for a byte at either end, which tells the size.
    async fn ask_first(
        &self,
        key: &str,
        range: &ByteRange,
        pinned: Option<&Seen>,
    ) -> Result<Answer, Failure> {
        let is_suffix = matches!(range, ByteRange::Suffix(_));
        if !(is_suffix && self.refuses_suffixes.load(Ordering::Relaxed)) {
            let answer = self.ask(key, range, pinned).await?;
            let is_refused = match &answer {
                Answer::Part(seen, bytes) => {
                    bytes.is_empty() && !is_complete(key, range, seen, bytes)
                }
                other => matches!(other, Answer::NoRange),
            };
            self.refuses_suffixes.fetch_or(is_suffix && is_refused, Ordering::Relaxed);
            if !matches!(answer, Answer::NoRange) {
                return Ok(answer);
            }
        }
        for probe in [ByteRange::NONE, ByteRange::Suffix(0)].iter().filter(|probe| *probe != range)
        {
            match self.ask(key, probe, pinned).await? {
                Answer::NoRange => {}
                answer => return Ok(answer),
            }
        }
        Ok(Answer::NoRange)
    }

    /// Completes `range` from its `start`. A server may send less at a time than it is asked for.
    async fn ask_for_rest(
        &self,
        key: &str,
        range: &ByteRange,
        seen: Seen,
        start: Bytes,
    ) -> Result<Answer, Failure> {
        if is_complete(key, range, &seen, &start) {
            return Ok(Answer::Part(seen, start));
        }
        let wanted = range.resolve(key, seen.size)?;
        let mut bytes = Vec::from(start);
        while !is_complete(key, range, &seen, &bytes) {
            let rest = ByteRange::Span(wanted.start + bytes.len() as u64..wanted.end);
            match self.ask(key, &rest, Some(&seen)).await? {
                Answer::Part(_, more) if more.is_empty() => return Ok(Answer::NoRange),
                Answer::Part(_, more) => append(&mut bytes, &more)?,
                other => return Ok(other),
            }
        }
        Ok(Answer::Part(seen, bytes.into()))
    }
}

fn is_complete(key: &str, range: &ByteRange, seen: &Seen, bytes: &[u8]) -> bool {
    range
        .resolve(key, seen.size)
        .is_ok_and(|wanted| wanted.end - wanted.start == bytes.len() as u64)
}
