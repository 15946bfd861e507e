//! Finds the stored objects in a region of the grid, without walking a huge empty region.

use std::collections::BTreeSet;
use std::ops::Range;

use zarr_grid::Coordinates;
use zarr_meta::KeyEncoding;
use zarr_store::join;

use crate::Result;
use crate::driver::{Io, Tasks};
use crate::state::State;

/// A region of up to this many chunks is cheaper to try key by key than to list.
const FEW: u64 = 16;

/// The chunks of `state` that hold an element at or beyond `bounds` on some axis, and that are
/// stored. Some that are not stored may be among them.
pub(super) async fn beyond(
    io: Io<'_>,
    state: &State,
    bounds: &[u64],
) -> Result<BTreeSet<Coordinates>> {
    let mut found = BTreeSet::new();
    for region in state.grid.regions_beyond(bounds) {
        found.extend(search(io, state, &region).await?);
    }
    Ok(found)
}

/// Goes down the folders of the keys, one axis at a time.
async fn search(io: Io<'_>, state: &State, region: &[Range<u64>]) -> Result<Vec<Coordinates>> {
    let mut prefixes = vec![Coordinates::new()];
    for (axis, range) in region.iter().enumerate() {
        let volume =
            region[axis..].iter().map(|range| range.end - range.start).fold(1, u64::saturating_mul);
        let next = if volume <= FEW {
            vec![Vec::from_iter(range.clone()); prefixes.len()]
        } else if state.metadata.key_encoding.separator() == '.' {
            return in_one_folder(io, state, region).await;
        } else {
            let list = |io, nth: usize| numbers_below(io, state, &prefixes[nth], range);
            io.map(Tasks::of_requests(prefixes.len()), list).await?
        };
        let longer = prefixes.iter().zip(next).flat_map(|(prefix, numbers)| {
            numbers.into_iter().map(|at| prefix.iter().copied().chain([at]).collect())
        });
        prefixes = longer.collect();
    }
    Ok(prefixes)
}

async fn in_one_folder(
    io: Io<'_>,
    state: &State,
    region: &[Range<u64>],
) -> Result<Vec<Coordinates>> {
    let location = &state.location;
    let names = io.list(location, location.path()).await?.objects;
    let chunks = names
        .iter()
        .filter_map(|(name, _)| state.metadata.key_encoding.coordinates(name, region.len()));
    let is_within =
        |chunk: &Vec<u64>| chunk.iter().zip(region).all(|(at, range)| range.contains(at));
    Ok(chunks.filter(is_within).map(Into::into).collect())
}

/// The names within `range` in the folder of the chunks whose coordinates begin with `prefix`.
async fn numbers_below(
    io: Io<'_>,
    state: &State,
    prefix: &[u64],
    range: &Range<u64>,
) -> Result<Vec<u64>> {
    let folder = match state.metadata.key_encoding {
        KeyEncoding::V2(_) if prefix.is_empty() => String::new(),
        encoding => encoding.key(prefix),
    };
    let listing = io.list(&state.location, &join(state.location.path(), &folder)).await?;
    let names =
        listing.folders.into_iter().chain(listing.objects.into_iter().map(|(name, _)| name));
    Ok(names.filter_map(|name| name.parse().ok()).filter(|at| range.contains(at)).collect())
}
