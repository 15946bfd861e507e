//! Compares stored objects byte by byte.

use std::collections::BTreeSet;
use std::ops::Range;

use futures_util::future::try_join;
use zarr_store::{ByteRange, Fetched};

use super::{Difference, only_in};
use crate::driver::{Io, Tasks};
use crate::tools::unreadable;
use crate::{Location, Result};

/// Most objects are small, so the first piece is too, and many can be under way.
const FIRST_PIECE: u64 = 256 << 10;
const PIECE: u64 = 8 << 20;

/// With `counts_progress`, each object of the first side counts once it is done with.
pub(super) async fn diff_keys(
    io: Io<'_>,
    roots: [&Location; 2],
    [ours, theirs]: [&BTreeSet<String>; 2],
    counts_progress: bool,
) -> Result<Vec<Difference>> {
    let keys = &Vec::from_iter(ours.union(theirs));
    let compare = |io, nth: usize| async move {
        let key = keys[nth];
        let description = match ours.contains(key) && theirs.contains(key) {
            true => diff_object(io, roots, key, counts_progress).await?,
            false => Some(only_in(ours.contains(key))),
        };
        Ok(description.map(|description| Difference { path: key.clone(), description }))
    };
    Ok(io.map(Tasks::new(keys.len(), 16 << 10), compare).await?.into_iter().flatten().collect())
}

async fn diff_object(
    io: Io<'_>,
    [first, second]: [&Location; 2],
    key: &str,
    counts_progress: bool,
) -> Result<Option<String>> {
    let mut range = 0..FIRST_PIECE;
    loop {
        let remote = if first.is_remote() { first } else { second };
        let _room = io.room_to_fetch(remote, 2 * (range.end - range.start)).await;
        let (a, b) =
            try_join(piece(io, first, key, range.clone()), piece(io, second, key, range.clone()))
                .await?;
        let is_same = a.bytes == b.bytes;
        if is_same && range.end < a.size.max(b.size) {
            range = range.end..range.end + PIECE;
            continue;
        }
        if counts_progress {
            io.advance(a.size);
        }
        if is_same {
            return Ok(None);
        }
        let at =
            range.start + a.bytes.iter().zip(&b.bytes).take_while(|(x, y)| x == y).count() as u64;
        return Ok(Some(format!(
            "{} and {} bytes, which first differ at offset {at}",
            a.size, b.size
        )));
    }
}

async fn piece(io: Io<'_>, root: &Location, key: &str, range: Range<u64>) -> Result<Fetched> {
    let key = root.key(key);
    let fetched = io.get(root, &key, ByteRange::Span(range), None).await?;
    let mut fetched = fetched.ok_or_else(|| unreadable(&key))?;
    // It may be an open file, and the other side may take long.
    fetched.version = None;
    Ok(fetched)
}
