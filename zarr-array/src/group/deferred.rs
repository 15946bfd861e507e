//! Lets a run of changes reach consolidated metadata once, at its end.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use zarr_meta::ZarrFormat;
use zarr_store::PerProcess;

use super::copies::{consolidate_above, has_copies};
use super::{Group, consolidate};
use crate::driver::{self, Io};
use crate::{Location, Result};

/// The identity of each group whose consolidation is put off. Any handle's changes count, also those
/// of one that was opened by its path.
fn deferring_groups<T>(work: impl FnOnce(&mut Vec<String>) -> T) -> T {
    static GROUPS: PerProcess<Mutex<Vec<String>>> = PerProcess::new();
    let groups = GROUPS.get_or_default();
    work(&mut groups.lock().unwrap_or_else(PoisonError::into_inner))
}

/// Whether the consolidated metadata of `group`, and all above it, is brought up to date later.
pub(super) fn is_deferred(group: &Location) -> bool {
    is_within_exclusion(group)
        || deferring_groups(|groups| !groups.is_empty() && groups.contains(&group.identity()))
}

pub(super) fn is_within_exclusion(group: &Location) -> bool {
    group.exclusions().any(|exclusion| exclusion.group.identity() == group.identity())
}

/// A run of changes below one group. See [`Group::defer_consolidation`].
#[derive(Debug)]
#[must_use = "call `finish` to see any error"]
pub struct DeferredConsolidation {
    location: Location,
    format: ZarrFormat,
    /// `None` once it has ended.
    identity: Option<String>,
}

impl Group {
    /// Begins a run of changes. Each change usually rewrites the consolidated metadata above it,
    /// which takes long in a large hierarchy. Until the run ends, this process's changes to this
    /// group and below it leave that metadata as it is.
    ///
    /// ```
    /// # use zarr_array::{Group, store::MemoryStore};
    /// let mut plate = Group::create(&MemoryStore::default())?;
    /// plate.consolidate()?;
    /// let deferred = plate.defer_consolidation();
    /// for well in 0..96 {
    ///     Group::create(plate.join(&well.to_string())?)?;
    /// }
    /// deferred.finish()?;
    /// # Ok::<(), zarr_array::Error>(())
    /// ```
    pub fn defer_consolidation(&self) -> DeferredConsolidation {
        let identity = self.location.identity();
        deferring_groups(|groups| groups.push(identity.clone()));
        let format = self.metadata.zarr_format;
        DeferredConsolidation { location: self.location.clone(), format, identity: Some(identity) }
    }
}

impl DeferredConsolidation {
    /// Brings consolidated metadata up to date. Dropping this does so too, but cannot report
    /// an error.
    ///
    /// It fails if a group's document cannot be read or stored.
    pub fn finish(mut self) -> Result<()> {
        self.end()
    }

    fn end(&mut self) -> Result<()> {
        let Some(identity) = self.identity.take() else { return Ok(()) };
        let removed = deferring_groups(|groups| {
            groups.iter().position(|other| *other == identity).map(|at| groups.swap_remove(at))
        });
        // The child of a fork finds none, and leaves the work to its parent.
        if removed.is_none() || is_deferred(&self.location) {
            return Ok(());
        }
        driver::run(&self.location, async |io| {
            catch_up(io, &self.location, self.format, false).await
        })
    }
}

impl Drop for DeferredConsolidation {
    fn drop(&mut self) {
        let _ = self.end();
    }
}

/// Consolidates `group` again if it has been, or if it `must` be, and then the groups above it.
pub(super) async fn catch_up(
    io: Io<'_>,
    group: &Location,
    format: ZarrFormat,
    must: bool,
) -> Result<()> {
    if must || has_copies(io, group, format).await? {
        consolidate(io, group, format, BTreeSet::new()).await?;
    }
    consolidate_above(io, group, format).await
}
