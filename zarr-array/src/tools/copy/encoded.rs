//! Moves chunks as the bytes that they are, also into, out of and between shards.

use bytes::Bytes;
use zarr_grid::Coordinates;
use zarr_index::Part;
use zarr_meta::{Edges, Encoding};
use zarr_shard::{Draft, Outcome, Start};
use zarr_store::Condition;

use super::Job;
use crate::builder::peel;
use crate::tools::blocks;
use crate::{Array, Error, Result, write};

/// The shape and the codecs of an array's chunks, if they are regular and at most one level deep.
fn chunk_format(array: &Array) -> Option<(Vec<u64>, Vec<zarr_meta::CodecSpec>)> {
    let Encoding::V3 { codecs } = &array.metadata().encoding else { return None };
    let (mut levels, codecs) = peel(codecs);
    let fixed = array
        .metadata()
        .grid
        .axes
        .iter()
        .map(|edges| if let Edges::Fixed(size) = edges { Some(*size) } else { None });
    let shape = levels.pop().or_else(|| fixed.collect())?;
    levels.is_empty().then_some((shape, codecs))
}

fn has_same_objects(source: &Array, target: &Array) -> bool {
    let (from, to) = (source.metadata(), target.metadata());
    from.encoding == to.encoding && from.grid.axes == to.grid.axes
}

/// The memory that moving one object takes, as read and as sent. `None` if it must be decoded.
pub(super) fn object_cost(source: &Array, target: &Array) -> Result<Option<u64>> {
    if !super::keeps_absent(source, target) {
        return Ok(None);
    }
    let decoded = target.state.layout.decoded_size(&blocks::object_shape(target));
    let size = if has_same_objects(source, target) {
        let stored = crate::tools::stored_chunks(source)?;
        Some(
            stored
                .map_or(decoded, |stored| stored.iter().map(|(_, size)| *size).max().unwrap_or(0)),
        )
    } else {
        chunk_format(source)
            .is_some_and(|format| Some(format) == chunk_format(target))
            .then_some(decoded)
    };
    Ok(size.map(|size| size.saturating_mul(2)))
}

impl Job<'_> {
    pub(super) fn move_encoded(&self, object_cost: u64) -> Result<()> {
        let (source, target, tally, done) =
            (self.source, self.target, self.tally, self.already_stored()?);
        let (chunks, location, is_same) = (
            blocks::occupied(target.grid(), &[source])?,
            target.location(),
            has_same_objects(source, target),
        );
        let is_remote =
            [source, target].iter().any(|array| array.location().store().capabilities().remote);
        let wanted = if is_remote {
            location.options().network.max_requests
        } else {
            location.options().threads.count()
        };
        let workers = crate::threads::Scoped::new(
            (self.options.memory / object_cost.max(1)).min(wanted as u64) as usize,
        );
        let share = self.weight / chunks.len().max(1) as u64;
        zarr_shard::try_map(&workers, chunks.len(), u64::MAX, |nth| {
            let chunk = &chunks[nth];
            let pieces = match (done.contains(chunk), is_same) {
                (true, _) => Vec::new(),
                (_, true) => Vec::from_iter(
                    source.state.fetch_whole(&source.state.key(chunk))?.map(|all| all.bytes),
                ),
                _ => regroup(source, target, chunk)?,
            };
            if !pieces.is_empty() {
                location.store().put(
                    &target.state.key(chunk),
                    &write::slices(&pieces),
                    Condition::Always,
                )?;
            }
            tally.add(share);
            Ok::<_, Error>(())
        })?;
        tally.add(self.weight - share * chunks.len() as u64);
        Ok(())
    }
}

/// The bytes of one object of the target, from the chunks that the source has for it.
fn regroup(source: &Array, target: &Array, object: &Coordinates) -> Result<Vec<Bytes>> {
    let (spec, key) = (target.grid().chunk(object), target.state.key(object));
    let failed = |cause| Error::chunk(&key, cause);
    let mut draft = Draft::new(&target.state.layout, &spec.shape, None).map_err(failed)?;
    let region = blocks::ranges(target.grid(), object);
    for from in blocks::touched(source.grid(), region.clone())? {
        for (origin, bytes) in encoded_chunks(source, &from, &region)? {
            if !target.state.layout.is_bare_shard() {
                return Ok(vec![bytes]);
            }
            let within: Coordinates =
                origin.iter().zip(&spec.origin).map(|(at, start)| at - start).collect();
            draft.insert_encoded(&within, bytes).map_err(failed)?;
        }
    }
    Ok(if let Outcome::Stored(pieces) = draft.finish().map_err(failed)? {
        pieces
    } else {
        Vec::new()
    })
}

/// The origin in the array and the bytes of each chunk of one object that lies in `region`.
fn encoded_chunks(
    source: &Array,
    object: &Coordinates,
    region: &[std::ops::Range<u64>],
) -> Result<Vec<(Coordinates, Bytes)>> {
    let (state, spec, key) = (&source.state, source.grid().chunk(object), source.state.key(object));
    let (store, failed) = (state.location.store(), |cause| Error::chunk(&key, cause));
    let start = state.layout.start(&spec.shape, &Part::whole(&spec.shape)).map_err(failed)?;
    let (Start::Index(step), Some(inner), true) =
        (start, state.layout.inner_shape(), state.layout.is_bare_shard())
    else {
        return Ok(Vec::from_iter(state.fetch_whole(&key)?.map(|all| (spec.origin, all.bytes))));
    };
    let Some(shard) = crate::read::open_shard(state, object, &key, &step)? else {
        return Ok(Vec::new());
    };
    let local =
        region.iter().zip(&spec.origin).zip(&spec.visible).map(|((range, &start), &length)| {
            range.start.saturating_sub(start)..length.min(range.end - start)
        });
    let grid = zarr_grid::ChunkGrid::from_edges(
        &spec.shape,
        &Vec::from_iter(inner.iter().map(|&size| Edges::Fixed(size))),
    )?;
    let mut chunks = Vec::new();
    for chunk in blocks::touched(&grid, local.collect())? {
        let Some(range) = shard.index.get(&chunk).map_err(failed)? else { continue };
        let mut bytes = vec![0; (range.end - range.start) as usize];
        store.read_at(&key, shard.version.as_ref(), range.start, &mut bytes)?;
        chunks.push((
            grid.chunk(&chunk)
                .origin
                .iter()
                .zip(&spec.origin)
                .map(|(at, start)| at + start)
                .collect(),
            bytes.into(),
        ));
    }
    Ok(chunks)
}
