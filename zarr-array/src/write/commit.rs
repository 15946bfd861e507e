//! Puts a changed object in the place of the old one.

use zarr_shard::{Outcome, Piece};
use zarr_store::{Condition, Fetched};

use super::object::Change;
use crate::Result;
use crate::driver::Io;
use crate::retry;
use crate::transfer::{self, Pinned, Sources, Target};

pub(super) type NewObject = Outcome<Vec<Piece>>;

/// What a new object takes the place of.
#[derive(Clone, Copy)]
pub(super) enum Replaces<'a> {
    /// Whatever is there, since none of it matters.
    Anything,
    /// This object or this absence, and nothing that another writer has made of it since.
    Seen(Option<&'a Fetched>),
}

impl Change<'_> {
    pub(super) async fn commit(
        self,
        io: Io<'_>,
        new: NewObject,
        replaces: Replaces<'_>,
    ) -> Result<()> {
        let location = &self.state.location;
        let key = &self.object.key;
        let seen = if let Replaces::Seen(seen) = replaces { seen } else { None };
        let must_fence = self.lease.is_some_and(|lease| {
            lease.record(|record| record.must_fence(&self.object.chunk, seen.is_some()))
        });
        let changes_nothing = matches!(
            (replaces, &new),
            (_, Outcome::Unchanged) | (Replaces::Seen(None), Outcome::Empty)
        );
        if changes_nothing && !must_fence {
            return Ok(());
        }
        let condition = match replaces {
            Replaces::Anything => Condition::Always,
            Replaces::Seen(seen) => retry::unchanged(location, key, seen)?,
        };
        if let Some(lease) = self.lease {
            Box::pin(lease.allow_write(seen.is_some())).await?;
        }
        self.state.cache.forget(&self.object.chunk);
        let pieces = match (new, seen) {
            (Outcome::Stored(pieces), _) => pieces,
            (Outcome::Unchanged, Some(seen)) => {
                vec![Piece::Kept { source: Piece::OLD, range: 0..seen.size }]
            }
            _ => match self.safe_deletion(condition).filter(|_| !must_fence) {
                Some(condition) => return io.delete(location, key, condition).await,
                None => vec![self.blank(io).await?],
            },
        };
        let old = seen.map(|seen| Pinned::of(location, key, seen));
        let sources = Sources { objects: old.as_slice(), spill: self.spill };
        let target =
            Target { needs_new_version: must_fence, ..Target::new(location, key, condition) };
        transfer::store_pieces(io, target, pieces, sources).await
    }

    /// `None` if a deletion could remove what another writer has just stored, or be undone.
    fn safe_deletion(self, wanted: Condition<'_>) -> Option<Condition<'_>> {
        let location = &self.state.location;
        // A creation that is still on its way would find the key absent again, and land.
        if location.unanswered_writes(&self.object.key) > 0 {
            return None;
        }
        if matches!(wanted, Condition::Always) || location.store().capabilities().conditional_delete
        {
            return Some(wanted);
        }
        location.options().single_writer.then_some(Condition::Always)
    }

    /// An object that reads as the fill value.
    async fn blank(self, io: Io<'_>) -> Result<Piece> {
        let layout = &self.state.layout;
        self.encode(io, |_| layout.encode_empty(self.object.shape())).await.map(Piece::New)
    }
}
