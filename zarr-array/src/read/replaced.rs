//! Notices that an array has been deleted, shrunk or replaced under a handle.
//!
//! A read ends with a look at the document. On a disk that is one `stat`. A server is asked only if
//! the read has met an absent chunk, or one that is newer than the handle's last look.

use std::sync::Arc;

use futures_util::future::join;
use zarr_grid::{Edges, Run};
use zarr_meta::{JsonObject, ZarrFormat};

use super::Presence;
use crate::document::{self, V2_ATTRIBUTES};
use crate::driver::Io;
use crate::group::is_only_consolidated;
use crate::state::{Fingerprints, Found, Look, State};
use crate::{Error, Result, Staleness};
use zarr_meta::packing::{is_packed, means_the_same};

/// What of the stored array must be as the handle knows it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Compare {
    /// All that its values depend on.
    Everything,
    /// Only how a chunk is encoded, for a host that changes the rest without telling us.
    Encoding,
}

impl State {
    /// Runs `read`, and fails if its values may be those of another array, or the fill value only
    /// because the array is gone. Returns the stored state, if it had reason to look at it.
    pub async fn checked_read(
        self: &Arc<Self>,
        io: Io<'_>,
        read: impl Future<Output = Result<Presence>>,
        compare: Compare,
    ) -> Result<Option<Arc<Self>>> {
        // An archive on a server needs no request to tell that it has not changed.
        let look_costs_request = self.location.is_remote() && self.fingerprints().is_none();
        let outcome = if look_costs_request && !self.freshness.has_seen_document() {
            // Side by side, so that the first look costs no round trip.
            let (outcome, stored) = Box::pin(join(read, self.confirm(io, compare))).await;
            stored.and(outcome)
        } else {
            read.await
        };
        match outcome {
            Ok(Presence::Stored)
                if look_costs_request && !self.freshness.has_met_newer_object() =>
            {
                Ok(None)
            }
            Ok(_) => self.confirm(io, compare).await,
            // A chunk of another array can also look like damage.
            Err(damage @ Error::Chunk { .. }) => match self.confirm(io, compare).await {
                Err(replaced @ (Error::Stale { .. } | Error::UnfinishedCopy { .. })) => {
                    Err(replaced)
                }
                _ => Err(damage),
            },
            Err(error) => Err(error),
        }
    }

    /// Fails unless this state fits the array that is stored now. Returns its state, if that is another.
    pub async fn confirm(
        self: &Arc<Self>,
        io: Io<'_>,
        compare: Compare,
    ) -> Result<Option<Arc<Self>>> {
        if self.is_unannounced {
            return Ok(None);
        }
        let fingerprints = self.fingerprints();
        let last = self.freshness.last_look.load_full();
        let found = match &last {
            Some(last) if fingerprints.is_some() && last.fingerprints == fingerprints => {
                last.found.clone()
            }
            _ => Box::pin(self.look(io, last.as_deref(), fingerprints, compare)).await?,
        };
        Ok(if let Found::Newer(stored) = found { Some(stored) } else { None })
    }

    fn fingerprints(&self) -> Option<Fingerprints> {
        let of = |name| document::fingerprint(&self.location, name);
        let is_v2 = self.metadata.zarr_format() == ZarrFormat::V2;
        Some((of(self.document_name())?, if is_v2 { of(V2_ATTRIBUTES)? } else { Vec::new() }))
    }

    async fn look(
        self: &Arc<Self>,
        io: Io<'_>,
        last: Option<&Look>,
        fingerprints: Option<Fingerprints>,
        compare: Compare,
    ) -> Result<Found> {
        let end_look = self.freshness.begin_look();
        let last = last.map(|last| &last.found);
        // Its document need not be parsed again if that has not changed.
        let known = if let Some(Found::Newer(state)) = last { state } else { self };
        let stored = match compare {
            Compare::Everything => known.current_with_attributes(io).await,
            Compare::Encoding => known.current(io).await,
        };
        let found = match stored {
            Ok(stored) if Arc::ptr_eq(&stored, self) => Found::Unchanged,
            Ok(stored) => self.check_can_read(&stored, compare).map(|()| Found::Newer(stored))?,
            Err(error) => {
                let may_have_none = self.document.is_none()
                    && matches!(
                        error,
                        Error::Stale { .. } | Error::Store(zarr_store::Error::Forbidden { .. })
                    );
                let format = self.metadata.zarr_format();
                match last {
                    Some(Found::OnlyConsolidated) if may_have_none => {}
                    None if may_have_none
                        && is_only_consolidated(io, &self.location, format).await? => {}
                    _ => return Err(error),
                }
                Found::OnlyConsolidated
            }
        };
        end_look(Look { fingerprints, found: found.clone() });
        Ok(found)
    }

    /// The state that is stored now, with those of v2's attributes that say what its numbers mean.
    async fn current_with_attributes(self: &Arc<Self>, io: Io<'_>) -> Result<Arc<Self>> {
        let (stored, attributes) = join(self.current(io), self.v2_attributes(io)).await;
        let stored = stored?;
        match attributes? {
            Some(attributes) if !means_the_same(&attributes, &stored.metadata.attributes) => {
                let mut metadata = stored.metadata.clone();
                metadata.attributes = attributes;
                stored.successor(metadata, stored.document.clone()).map(Arc::new)
            }
            _ => Ok(stored),
        }
    }

    /// `None` in v3, and where `.zattrs` has nothing to tell.
    async fn v2_attributes(&self, io: Io<'_>) -> Result<Option<JsonObject>> {
        if self.metadata.zarr_format() != ZarrFormat::V2 || self.is_unannounced {
            return Ok(None);
        }
        match document::read(io, &self.location, V2_ATTRIBUTES).await {
            Ok(Some(attributes)) => Ok(attributes.into_attributes().ok()),
            // The values of an array open even if its attributes do not.
            Ok(None)
            | Err(Error::Metadata { .. } | Error::Store(zarr_store::Error::TooLarge { .. })) => {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// Fails if the caller may have packed its numbers by attributes that `.zattrs` no longer has.
    /// That costs a request, so a write to any other array goes without.
    pub async fn check_v2_packing(&self, io: Io<'_>) -> Result<()> {
        if is_packed(&self.metadata.attributes)
            && let Some(stored) = Box::pin(self.v2_attributes(io)).await?
            && !means_the_same(&self.metadata.attributes, &stored)
        {
            return Err(self.stale(Staleness::Repacked));
        }
        Ok(())
    }

    /// Fails unless this state gives the right values for every cell in its shape.
    pub fn check_can_read(&self, stored: &Self, compare: Compare) -> Result<()> {
        if !self.metadata.encodes_like(&stored.metadata) {
            return Err(self.stale(Staleness::Replaced));
        }
        if compare == Compare::Encoding {
            return Ok(());
        }
        if !self.metadata.grid.axes.iter().zip(&stored.metadata.grid.axes).all(keeps_edges) {
            return Err(self.stale(Staleness::Replaced));
        }
        self.check_not_shrunk(stored)?;
        self.check_meaning(stored)
    }

    pub fn check_not_shrunk(&self, stored: &Self) -> Result<()> {
        let mut lengths = self.metadata.shape.iter().zip(&stored.metadata.shape);
        if lengths.any(|(ours, stored)| stored < ours) {
            Err(self.stale(Staleness::Shrunk))
        } else {
            Ok(())
        }
    }

    pub fn check_meaning(&self, stored: &Self) -> Result<()> {
        match means_the_same(&self.metadata.attributes, &stored.metadata.attributes) {
            true => Ok(()),
            false => Err(self.stale(Staleness::Repacked)),
        }
    }
}

/// Growing adds edges, and changes none.
fn keeps_edges((ours, stored): (&Edges, &Edges)) -> bool {
    let (ours, stored) = match (ours, stored) {
        (Edges::Runs(ours), Edges::Runs(stored)) => (ours, stored),
        // Icechunk shows zarr-python a regular axis as runs.
        (Edges::Runs(ours), Edges::Fixed(size)) => return ours.iter().all(|run| run.size == *size),
        _ => return ours == stored,
    };
    let [ours, stored] = [ours, stored].map(|runs| Run::merge(runs.iter().copied()));
    let Some((last, before)) = ours.split_last() else { return true };
    let goes_on = |run: &Run| run.size == last.size && run.count >= last.count;
    stored.starts_with(before) && stored.get(before.len()).is_some_and(goes_on)
}
