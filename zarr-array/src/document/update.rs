//! Changes a stored document, without losing anyone else's changes.

use bytes::Bytes;
use zarr_meta::Json;

use super::{encode, fetch, parse, put};
use crate::driver::Io;
use crate::lease::Lease;
use crate::retry::{self, Attempts};
use crate::{Location, Result};

/// The number of spaces at the end of a document.
///
/// An ETag can be a hash of the content, so a document that came back to its old text would let in
/// a request that was delayed since then. Where that could happen, it gets one more space for good.
pub(crate) fn epoch(text: &[u8]) -> usize {
    text.iter().rev().take_while(|&&byte| byte == b' ').count()
}

/// `text` with a line break for each write of its key that has gone `unanswered`. So a node that is
/// deleted and created again does not get the text that such a write waits for.
pub(super) fn unlike_earlier(text: Bytes, unanswered: usize) -> Bytes {
    if unanswered == 0 {
        return text;
    }
    let spaces = epoch(&text);
    [text.trim_ascii_end(), &b"\n".repeat(unanswered), &b" ".repeat(spaces)].concat().into()
}

/// How a document is changed.
#[derive(Clone, Copy)]
pub(crate) struct Update<'a> {
    location: &'a Location,
    name: &'a str,
    lease: Option<&'a Lease<'a>>,
    /// The new text gets the next [`epoch`].
    pub ends_epoch: bool,
}

impl<'a> Update<'a> {
    pub fn of(location: &'a Location, name: &'a str) -> Self {
        Self { location, name, lease: None, ends_epoch: false }
    }

    /// It fails if the lease has been lost. Without one, [`apply`](Self::apply) goes by the group's.
    pub fn under(self, lease: Option<&'a Lease<'a>>) -> Self {
        Self { lease, ..self }
    }

    /// Replaces the document with what `change` makes of its current state, unless that is `None`.
    /// `change` runs again if another writer comes in between. What does not parse is never
    /// replaced. Returns the text that is then stored.
    pub async fn apply(
        self,
        io: Io<'_>,
        mut change: impl FnMut(Option<Json>) -> Result<Option<Json>>,
    ) -> Result<Option<Bytes>> {
        let Self { location, name, .. } = self;
        let change_text = |old: Option<&[u8]>| {
            let current = old.map(|old| parse(location, name, old)).transpose()?;
            let Some(document) = change(current)? else { return Ok(None) };
            let spaces = old.map_or(0, epoch) + usize::from(self.ends_epoch);
            Ok(Some((encode(location, name, &document)? + &" ".repeat(spaces)).into()))
        };
        let groups = Lease::of_groups(io, location).map(Box::new);
        Update { lease: self.lease.or(groups.as_deref()), ..self }
            .apply_to_text(io, change_text)
            .await
    }

    /// Changes the [`epoch`] alone.
    pub async fn begin_epoch(self, io: Io<'_>) -> Result<()> {
        let add_space = |old: Option<&[u8]>| Ok(old.map(|old| [old, b" "].concat().into()));
        self.apply_to_text(io, add_space).await.map(drop)
    }

    async fn apply_to_text(
        self,
        io: Io<'_>,
        mut change: impl FnMut(Option<&[u8]>) -> Result<Option<Bytes>>,
    ) -> Result<Option<Bytes>> {
        let Self { location, name, .. } = self;
        location.check_writable()?;
        let mut attempts = Attempts::begin(io, location);
        loop {
            let seen = fetch(io, location, name).await?;
            if let Some(lease) = self.lease {
                lease.allow_write(true).await?;
            }
            let Some(text) = change(seen.as_ref().map(|seen| &seen.bytes[..]))? else {
                return Ok(seen.map(|seen| seen.bytes));
            };
            let condition = retry::unchanged(location, &location.key(name), seen.as_ref())?;
            match put(io, location, name, text.clone(), condition).await {
                Ok(()) => return Ok(Some(text)),
                Err(error) => attempts.after(io, error).await?,
            }
        }
    }
}
