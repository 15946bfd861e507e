//! Finds the stored objects in a region of the grid, without walking a huge empty region.

use std::collections::BTreeSet;
use std::ops::Range;

use zarr_grid::Coordinates;
use zarr_meta::KeyEncoding;
use zarr_store::join;

use crate::Result;
use crate::state::State;

/// A region of up to this many chunks is cheaper to try key by key than to list.
const FEW: u64 = 16;

/// The chunks of `state` that hold an element at or beyond `bounds` on some axis, and that are
/// stored. Some that are not stored may be among them.
pub(super) fn beyond(state: &State, bounds: &[u64]) -> Result<Vec<Coordinates>> {
    let mut found = BTreeSet::new();
    let all: Vec<Range<u64>> = state.grid.chunk_counts().iter().map(|&count| 0..count).collect();
    for (axis, &bound) in
        bounds.iter().enumerate().filter(|&(axis, &bound)| bound < state.grid.shape()[axis])
    {
        let mut region = all.clone();
        region[axis].start = state.grid.dimensions()[axis].chunk_at(bound);
        if !region.iter().any(Range::is_empty) {
            search(state, &region, &mut Coordinates::new(), &mut found)?;
        }
    }
    Ok(found.into_iter().collect())
}

/// Adds the chunks of `region` whose coordinates begin with `prefix`.
fn search(
    state: &State,
    region: &[Range<u64>],
    prefix: &mut Coordinates,
    found: &mut BTreeSet<Coordinates>,
) -> Result<()> {
    let Some(range) = region.get(prefix.len()) else {
        found.insert(prefix.clone());
        return Ok(());
    };
    let (encoding, location) = (state.metadata.key_encoding, &state.location);
    let volume = region[prefix.len()..]
        .iter()
        .map(|range| range.end - range.start)
        .fold(1, u64::saturating_mul);
    let next: Vec<u64> = if volume <= FEW {
        range.clone().collect()
    } else if encoding.separator() == '.' {
        let names = location.store().list(location.path())?.objects;
        let chunks = names.iter().filter_map(|(name, _)| encoding.coordinates(name, region.len()));
        found.extend(
            chunks
                .filter(|chunk| chunk.iter().zip(region).all(|(at, range)| range.contains(at)))
                .map(Into::into),
        );
        return Ok(());
    } else {
        let folder = if prefix.is_empty() && matches!(encoding, KeyEncoding::V2(_)) {
            String::new()
        } else {
            encoding.key(prefix)
        };
        let listing = location.store().list(&join(location.path(), &folder))?;
        let names =
            listing.folders.into_iter().chain(listing.objects.into_iter().map(|(name, _)| name));
        names.filter_map(|name| name.parse().ok()).filter(|at| range.contains(at)).collect()
    };
    for at in next {
        prefix.push(at);
        search(state, region, prefix, found)?;
        prefix.pop();
    }
    Ok(())
}
