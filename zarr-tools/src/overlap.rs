//! Keeps a job from writing over its own source.

use zarr_array::{Error, Location, Result};

/// Makes sure that a job which reads `source` may write at `destination`.
///
/// # Errors
///
/// [`Error::Overlap`] if one is within the other. With `overwrite`, [`Error::Unsupported`] if that
/// cannot be told, because they are two stores and one has no
/// [address](zarr_array::store::Store::address).
pub fn check_apart(source: &Location, destination: &Location, overwrite: bool) -> Result<()> {
    if source.overlaps(destination) {
        let [first, second] = [source, destination].map(Location::to_string);
        return Err(Error::Overlap { first, second });
    }
    let behind = source.computed().map(|view| view.sources()).unwrap_or_default();
    let is_unclear = |source: &Location| {
        source.store_identity() != destination.store_identity()
            && [source, destination].iter().any(|it| it.store().address().is_none())
    };
    if overwrite && behind.iter().chain([source]).any(is_unclear) {
        let side = if destination.store().address().is_none() { "destination" } else { "source" };
        return Err(Error::Unsupported(format!(
            "to overwrite could destroy the source, since the {side}'s store has no address; \
             implement `Store::address`, or write to a new place"
        )));
    }
    Ok(())
}
