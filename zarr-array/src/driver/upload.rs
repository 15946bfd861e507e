//! Objects that go up in parts. A call aborts those that it leaves unfinished before it ends.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use zarr_store::{Condition, Pending, Store, Version};

use super::Io;
use crate::{Location, Result};

type Parts = Box<dyn zarr_store::Upload>;

impl<'a> Io<'a> {
    /// `None` if the store cannot take this object in parts.
    pub async fn upload(
        self,
        location: &'a Location,
        key: &str,
        condition: Condition<'_>,
    ) -> Result<Option<Upload<'a>>> {
        let begin = |store: Arc<dyn Store>| async move {
            let request = store.writable()?.upload(key.into(), condition);
            let mut beginning = Beginning { io: self, unanswered: None };
            let answer = beginning.unanswered.insert(request).await;
            beginning.unanswered = None;
            answer
        };
        let attempt = |store| self.send(location, begin(store));
        let begun = self.when_unlocked(location, key, attempt).await?;
        // A local upload holds its key's lock.
        let io = if self.is_remote() { self } else { self.alone() };
        Ok(begun.map(|parts| Upload { io, location, key: key.into(), parts: Some(parts) }))
    }
}

/// The request that begins an upload. The server may act on it though no one waits for the answer.
struct Beginning<'a> {
    io: Io<'a>,
    unanswered: Option<Pending<Option<Parts>>>,
}

impl Drop for Beginning<'_> {
    fn drop(&mut self) {
        let Some(request) = self.unanswered.take() else { return };
        let abort = async move {
            let Some(parts) = request.await? else { return Ok(()) };
            parts.abort().await
        };
        self.io.await_before_the_end(|| Box::pin(abort));
    }
}

/// An object on its way up.
pub(crate) struct Upload<'a> {
    /// For all that is done until the upload ends.
    pub io: Io<'a>,
    location: &'a Location,
    key: String,
    parts: Option<Parts>,
}

impl<'a> Upload<'a> {
    fn parts(&self) -> &dyn zarr_store::Upload {
        self.parts.as_deref().expect("it is there until the upload is finished")
    }

    /// The part's place is fixed by this call, and not by when the future is polled.
    pub fn append(&self, pieces: Vec<Bytes>) -> impl Future<Output = Result<()>> + use<'a> {
        self.io.send(self.location, self.parts().append(pieces))
    }

    pub fn can_copy(&self, source: &Version) -> bool {
        self.parts().can_copy(source)
    }

    pub async fn append_from(&self, source: &Version, range: Range<u64>) -> Result<()> {
        self.io.send(self.location, self.parts().append_from(source, range)).await
    }

    pub async fn finish(mut self) -> Result<()> {
        self.io.send(self.location, self.parts().finish()).await?;
        self.parts = None;
        self.io.note_stored(self.location, &self.key);
        Ok(())
    }
}

impl Drop for Upload<'_> {
    fn drop(&mut self) {
        if let Some(parts) = &self.parts {
            self.io.await_before_the_end(|| parts.abort());
        }
    }
}
