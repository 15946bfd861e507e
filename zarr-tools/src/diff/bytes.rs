//! Compares stored objects byte by byte.

use std::collections::BTreeSet;
use std::ops::Range;

use zarr_array::store::{ByteRange, Fetched};
use zarr_array::{Location, Monitor, Network, Result, raw};

use super::{Difference, both, memory_of_a_side, only_in, tasks};
use crate::unreadable;

/// Most objects are small, so the first piece is too, and many can be under way.
const FIRST_PIECE: u64 = 256 << 10;
const PIECE: u64 = 8 << 20;

/// How far two objects have been compared.
enum Outcome {
    Same,
    SameSoFar,
    Different(String),
}

/// Each object of the first side counts as `progress` once it is done with.
pub(super) fn diff_keys(
    roots: [&Location; 2],
    [ours, theirs]: [&BTreeSet<String>; 2],
    progress: Option<&Monitor>,
) -> Result<Vec<Difference>> {
    let keys = Vec::from_iter(ours.union(theirs));
    let limit = |of: fn(Network) -> u64| {
        let remote = roots.iter().filter(|root| root.is_remote());
        remote.map(|root| of(root.options().network).max(1)).min().unwrap_or(u64::MAX)
    };
    let [first, later] = [FIRST_PIECE, PIECE].map(|it| it.min(limit(|it| it.max_request_size)));
    // Both sides may be on one server.
    let memory = memory_of_a_side(roots[0]).min(limit(|it| it.max_bytes / 2));
    let tasks = tasks(roots).within(memory);
    let begin = |key: &&String| match ours.contains(*key) && theirs.contains(*key) {
        true => compare(roots, key, 0..first, progress),
        false => Ok(Outcome::Different(only_in(ours.contains(*key)))),
    };
    let mut outcomes = tasks.map(&keys, |_| first, begin)?;
    let long = keys.iter().zip(&mut outcomes).filter(|(_, it)| matches!(it, Outcome::SameSoFar));
    tasks.for_each(
        long,
        |_| later,
        |(key, outcome)| -> Result<()> {
            let mut start = first;
            while matches!(outcome, Outcome::SameSoFar) {
                *outcome = compare(roots, key, start..start + later, progress)?;
                start += later;
            }
            Ok(())
        },
    )?;
    let difference = |(key, outcome): (&String, Outcome)| match outcome {
        Outcome::Different(description) => Some(Difference { path: key.clone(), description }),
        _ => None,
    };
    Ok(keys.into_iter().zip(outcomes).filter_map(difference).collect())
}

fn compare(
    roots: [&Location; 2],
    key: &str,
    range: Range<u64>,
    progress: Option<&Monitor>,
) -> Result<Outcome> {
    let [a, b] = both(roots, roots, |root| piece(root, key, range.clone()))?;
    let is_same = a.bytes == b.bytes;
    if is_same && range.end < a.size.max(b.size) {
        return Ok(Outcome::SameSoFar);
    }
    progress.iter().for_each(|progress| progress.advance(a.size));
    if is_same {
        return Ok(Outcome::Same);
    }
    let at = range.start + a.bytes.iter().zip(&b.bytes).take_while(|(x, y)| x == y).count() as u64;
    Ok(Outcome::Different(format!(
        "{} and {} bytes, which first differ at offset {at}",
        a.size, b.size
    )))
}

fn piece(root: &Location, key: &str, range: Range<u64>) -> Result<Fetched> {
    let key = root.key(key);
    let fetched = raw::get(root, &key, ByteRange::Span(range), None)?;
    let mut fetched = fetched.ok_or_else(|| unreadable(&key))?;
    // It may be an open file, and the other side may take long.
    fetched.version = None;
    Ok(fetched)
}
