//! The stored objects of an array, by their coordinates in its [grid](Array::grid).

use std::ops::Range;
use std::sync::Arc;

use zarr_meta::ArrayMetadata;
use zarr_shard::Layout;
use zarr_store::{ByteRange, Fetched};

use zarr_grid::remembered;
use zarr_memory::OpenShard;

use crate::document::STREAM_RECORD;
use crate::driver::run;
use crate::object::Object;
use crate::read::{self, Compare, name_overlong};
use crate::state::State;
use crate::write::Unfilled;
use crate::{Array, Location, Result};

/// An object up to this size is checked from one request.
const SMALL_OBJECT: u64 = 1 << 20;

/// A handle for an array whose document is not stored yet, and that nobody else writes. It fails if
/// the metadata or the codecs cannot be used.
pub fn unannounced(location: &Location, metadata: ArrayMetadata) -> Result<Array> {
    let mut state = State::new(location, metadata, None)?;
    state.is_unannounced = true;
    Ok(Array::from_state(state))
}

/// The array's codecs, ready for use.
pub fn layout(array: &Array) -> &Arc<Layout> {
    &array.state.layout
}

/// The key of an object in the store.
pub fn object_key(array: &Array, object: &[u64]) -> String {
    array.state.key(object)
}

/// The last frames of an array, if a stream has yet to fill them.
pub fn unfilled_frames(metadata: &ArrayMetadata) -> Option<Range<u64>> {
    Unfilled::of(metadata).map(|record| record.position..record.end(metadata))
}

/// Shortens an axis, which is then no longer what a stream wrote. Unless it `keeps_its_start`, it no
/// longer begins where its dimension does either.
pub fn cut_axis(metadata: &mut ArrayMetadata, axis: usize, length: u64, keeps_its_start: bool) {
    metadata.shape[axis] = length;
    metadata.attributes.shift_remove(STREAM_RECORD);
    if !keeps_its_start {
        remembered::forget(metadata, axis);
    }
}

/// Fails if the array has been deleted, shrunk or replaced since it was opened.
pub fn check_current(array: &Array) -> Result<()> {
    run(array.location(), async |io| array.state.confirm(io, Compare::Everything).await.map(drop))
}

/// A range of each object as its codecs made it, or all of it if the rest could not be tied to the
/// same version. The requests go out together, so a store may join them.
pub fn get_objects(
    array: &Array,
    objects: &[&[u64]],
    range: ByteRange,
) -> Result<Vec<Option<Fetched>>> {
    let (state, range) = (&array.state, &range);
    let most = if let ByteRange::Span(span) = range { span.end - span.start } else { u64::MAX };
    run(array.location(), async |io| {
        let requests = objects.iter().map(|object| async move {
            let likely = state.layout.decoded_size(&state.grid.chunk(object).shape).min(most);
            let _room = io.room_to_fetch(&state.location, likely).await;
            state.fetch_start(io, &state.key(object), range.clone()).await
        });
        futures_util::future::try_join_all(requests).await
    })
}

/// All of an object. It fails if that is longer than an intact one can be.
pub fn get_intact_object(array: &Array, object: &[u64]) -> Result<Option<Fetched>> {
    let range = array.state.whole_range(&array.grid().chunk(object).shape);
    Ok(get_objects(array, &[object], range).map_err(name_overlong)?.remove(0))
}

/// Fetches the outermost index of a shard. It fails if that is damaged or cannot be read alone.
pub fn open_shard(array: &Array, object: &[u64]) -> Result<Option<Arc<OpenShard>>> {
    let state = &array.state;
    let object = Object::at(state, object.into());
    let step = state.layout.index_step(object.shape()).map_err(|cause| object.error(cause))?;
    run(array.location(), async |io| read::open_shard(io, state, &object, &step).await)
}

/// The index that this handle has last fetched of a shard, which may have changed since.
pub fn cached_shard(array: &Array, object: &[u64]) -> Option<Arc<OpenShard>> {
    array.state.cache.get(&object.into())
}

/// Decodes all of an object of about `size` bytes, and keeps nothing. It fails on damage.
pub fn check_object(array: &Array, object: &[u64], size: u64) -> Result<()> {
    let object = Object::at(&array.state, object.into());
    let small_size = (size <= SMALL_OBJECT).then_some(size);
    run(array.location(), async |io| array.state.check_object(io, &object, small_size).await)
}
