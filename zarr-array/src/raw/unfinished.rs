//! Stores a node in steps. Until it is whole, its `zarr.json` is a marker that every reader refuses.
//! The marker holds an intent: what its writer needs to go on after an interruption.

use zarr_meta::{Json, ZarrFormat};
use zarr_store::Condition;

use crate::document::{self, Documents, UNFINISHED_COPY, Update, V3};
use crate::driver::run;
use crate::{Error, Location, Result, group, remove};

/// Whether a document or a marker is stored at `location`, even one that does not parse.
pub fn has_document(location: &Location) -> Result<bool> {
    Ok(run(location, async |io| Documents::fetch_main(io, location).await)?.is_some())
}

/// Makes room for a new node with `documents`, and makes groups of the folders above it.
///
/// # Errors
///
/// [`Error::UnfinishedCopy`] or [`Error::Occupied`] if a node is there and `overwrite` is not set.
/// `Occupied` too if it cannot be a member of what is above, or a key is left that `is_in_the_way`.
pub fn make_room(
    location: &Location,
    documents: &Documents,
    overwrite: bool,
    is_in_the_way: &dyn Fn(&str) -> bool,
) -> Result<()> {
    let check = |key: String, _| match is_in_the_way(&key) {
        true => Err(Error::Occupied {
            location: location.to_string(),
            problem: format!("it holds {key:?}"),
        }),
        false => Ok(()),
    };
    run(location, async |io| {
        let parents = documents.check_parents(io, location).await?;
        let present = io.walk(location, location.path()).await?;
        if !present.objects.is_empty() || present.next.is_some() {
            let stored = document::read(io, location, V3).await.ok().flatten();
            if !overwrite && stored.is_some_and(|stored| stored.get(UNFINISHED_COPY).is_some()) {
                return Err(Error::UnfinishedCopy { location: location.to_string() });
            }
            documents.make_room(io, location, overwrite).await?;
            io.walk_all(location, location.path(), check).await?;
        }
        parents.create(io, documents.zarr_format()).await
    })
}

/// Stores the marker of a node that will have `documents`. A transaction shows nothing before its
/// commit, so there the main document is stored instead.
pub fn mark(location: &Location, documents: &Documents, intent: Json) -> Result<()> {
    let Documents { name, main, .. } = documents.stand_in(location, intent)?;
    run(location, async |io| document::put(io, location, name, main, Condition::Always).await)
}

/// That of the marker at `location`, if there is one. It fails on a `zarr.json` that does not parse.
pub fn intent(location: &Location) -> Result<Option<Json>> {
    let marker = run(location, async |io| document::read(io, location, V3).await)?;
    let intent = marker.as_ref().and_then(|marker| marker.get(UNFINISHED_COPY));
    Ok(intent.filter(|intent| !remove::is_replaced_group(intent)).cloned())
}

/// Does nothing if the marker is gone. It fails if that would be longer than a document may be.
pub fn replace_intent(location: &Location, intent: &Json) -> Result<()> {
    let replace = |marker: Option<Json>| {
        Ok(marker.and_then(|mut marker| {
            *marker.get_mut(UNFINISHED_COPY)? = intent.clone();
            Some(marker)
        }))
    };
    run(location, async |io| Update::of(location, V3).apply(io, replace).await.map(drop))
}

/// Stores `documents` in place of the marker. [`sync`](super::sync) what they announce first.
pub fn finish(location: &Location, documents: &Documents) -> Result<()> {
    run(location, async |io| documents.replace_marker(io, location).await)
}

/// As [`Group::consolidate`](crate::Group::consolidate), and also takes in the nodes at `paths`,
/// which may be below folders that are no groups.
pub fn consolidate(group: &Location, format: ZarrFormat, paths: Vec<String>) -> Result<()> {
    let paths = paths.into_iter().collect();
    run(group, async |io| group::consolidate(io, group, format, paths).await)
}

/// Brings a finished node and its members into the consolidated metadata above it. Returns a warning
/// for the user if that fails, since the node itself is stored.
pub fn update_groups_above(location: &Location, documents: &Documents) -> Result<Option<String>> {
    run(location, async |io| {
        let renewed = group::renew_copies(io, location, documents).await;
        Ok(renewed.err().map(|cause| group::outdated_copies(location, cause)))
    })
}
