//! Appends frames one at a time, and writes each stored object once.

use std::sync::{Arc, Mutex, PoisonError};

use zarr_grid::Coordinates;
use zarr_index::Selection;
use zarr_meta::OddPart;
use zarr_shard::{Draft, Outcome};
use zarr_store::Fetched;

use super::edges::Beyond;
use super::for_each_object;
use super::object::{Object, Replaces, Writer};
use super::resize::{Turn, slab};
use crate::data::c_strides;
use crate::state::State;
use crate::{Array, Error, Input, Result, Values};

/// Appends frames along one axis. See [`Array::stream`].
///
/// It holds the frames of one row of inner chunks, and the encoded shards of the row of shards in
/// progress. When that row is full, it is stored and the array's shape grows.
#[derive(Debug)]
#[must_use = "call `finish` to store the last frames and see any error"]
pub struct StreamWriter {
    array: Array,
    axis: usize,
    row: Option<Row>,
    failed: bool,
}

/// A row of stored objects across the array. Positions are along the stream's axis.
#[derive(Debug)]
struct Row {
    /// The array as it will be when the row is full.
    state: Arc<State>,
    origin: u64,
    /// Frames before this are in the drafts, and the ones from it on are in `frames`.
    encoded: u64,
    position: u64,
    /// The length of an inner chunk.
    depth: u64,
    frames: Values,
    objects: Vec<Mutex<Option<InProgress>>>,
}

#[derive(Debug)]
struct InProgress {
    chunk: Coordinates,
    draft: Draft,
    /// What was stored, if the row already held part of the array.
    seen: Option<Option<Fetched>>,
}

impl Array {
    /// Starts to append frames along `axis`, with bounded memory. The stored bytes are those of
    /// one large [`append`](Self::append), except that a rectilinear axis with no pattern repeats
    /// its last edge. The stream must be the array's only appender.
    ///
    /// ```
    /// # use zarr_array::{Array, DataType, s, store::MemoryStore};
    /// let builder = Array::builder([0, 2], DataType::UInt8).chunks([4, 2]).shards([16, 2]);
    /// let mut stream = builder.compressors([]).create(&MemoryStore::default())?.stream(0)?;
    /// for frame in 0..17_u8 {
    ///     stream.push([frame, frame])?;
    /// }
    /// let array = stream.finish()?;
    /// assert_eq!(array.read::<Vec<u8>>(s![16])?, [16, 16]);
    /// # Ok::<(), zarr_array::Error>(())
    /// ```
    pub fn stream(&self, axis: usize) -> Result<StreamWriter> {
        let array = Self { state: Turn::take(&self.state)?.before, ..self.clone() };
        array.check_axis(axis)?;
        array.state.require(OddPart::Encoder)?;
        array.state.require(OddPart::FillValue)?;
        Ok(StreamWriter { array, axis, row: None, failed: false })
    }
}

impl StreamWriter {
    /// Appends one frame, or several. Values of a wrong type or shape are refused and do no harm.
    /// After any other error the array keeps the rows that were stored, and the stream is over.
    pub fn push(&mut self, frames: impl Input) -> Result<()> {
        let (view, count) =
            frames.as_view(self.array.data_type())?.for_append(self.array.shape(), self.axis)?;
        self.unless_failed(|stream| {
            for nth in 0..count {
                let mut row = stream.row.take().map_or_else(|| stream.next_row(), Ok)?;
                view.copy_frame(
                    stream.axis,
                    nth,
                    &mut row.frames,
                    (row.position - row.encoded) as usize,
                )?;
                row.position += 1;
                if (row.position - row.origin).is_multiple_of(row.depth) {
                    row.encode(stream.axis, stream.array.shape()[stream.axis])?;
                }
                if row.position == row.state.grid.shape()[stream.axis] {
                    stream.store(row)?
                } else {
                    stream.row = Some(row)
                }
            }
            Ok(())
        })
    }

    /// Stores the last, partial row, and returns a handle with the final shape. Dropping the
    /// stream stores it too, but cannot report an error.
    pub fn finish(mut self) -> Result<Array> {
        self.flush().map(|()| self.array.clone())
    }

    #[cfg(feature = "async")]
    pub(crate) fn array(&self) -> &Array {
        &self.array
    }

    fn flush(&mut self) -> Result<()> {
        self.unless_failed(|stream| {
            let Some(mut row) = stream.row.take() else { return Ok(()) };
            row.encode(stream.axis, stream.array.shape()[stream.axis])?;
            stream.store(row)
        })
    }

    fn unless_failed(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if std::mem::replace(&mut self.failed, true) {
            return Err(Error::Invalid("the stream has ended in an earlier error".into()));
        }
        work(self).map(|()| self.failed = false)
    }

    fn state_with_length(&self, length: u64) -> Result<State> {
        let mut shape = self.array.shape().to_vec();
        shape[self.axis] = length;
        self.array.state.successor(
            self.array.reshaped(self.array.metadata(), &shape, Beyond::RepeatLast)?,
            None,
        )
    }

    fn next_row(&self) -> Result<Row> {
        let start = self.array.shape()[self.axis];
        let next = start
            .checked_add(1)
            .ok_or_else(|| Error::Invalid("the axis would be longer than 2^64-1".into()))?;
        let dimension = self.state_with_length(next)?.grid.dimensions()[self.axis].clone();
        let chunk = dimension.chunk_at(start);
        let (origin, size) = (dimension.chunk_start(chunk), dimension.chunk_size(chunk));
        let state = Arc::new(self.state_with_length(origin + size)?);

        let depth = state.layout.inner_shape().map_or(size, |inner| inner[self.axis]);
        let mut shape = self.array.shape().to_vec();
        shape.remove(self.axis);
        shape.insert(0, depth);
        let frames = Values::zeros(self.array.data_type().clone(), &shape)?;
        Ok(Row {
            state,
            origin,
            encoded: start,
            position: start,
            depth,
            frames,
            objects: Vec::new(),
        })
    }

    fn store(&mut self, row: Row) -> Result<()> {
        let turn = Turn::take(&self.array.state)?;
        let (ours, stored) = (&self.array.state, &turn.before);
        if !ours.encodes_like(stored)
            || (&ours.metadata.shape, &ours.metadata.grid)
                != (&stored.metadata.shape, &stored.metadata.grid)
        {
            return Err(ours.stale("was resized during a stream, whose last frames are not stored"));
        }
        let (after, start) =
            (Arc::new(self.state_with_length(row.position)?), self.array.shape()[self.axis]);
        let writer =
            Writer { state: &after, workers: &turn.workers, appended: Some((self.axis, start)) };
        for_each_object(
            &after.location,
            &turn.workers,
            row.objects.len(),
            row.object_size(),
            |nth| {
                let object = row.objects[nth].lock().unwrap_or_else(PoisonError::into_inner).take();
                object.map_or(Ok(()), |object| object.commit(&writer, self.axis, start))
            },
        )?;
        self.array.state = turn.announce(&after)?;
        Ok(())
    }
}

impl Drop for StreamWriter {
    fn drop(&mut self) {
        let _ = self.flush();
    }
}

impl Row {
    fn object_size(&self) -> u64 {
        self.state.layout.decoded_size(self.frames.shape()) / self.objects.len().max(1) as u64
    }

    /// Moves the buffered frames into the drafts. `stored` is the array's stored length.
    fn encode(&mut self, axis: usize, stored: u64) -> Result<()> {
        let (state, location) = (&self.state, &self.state.location);
        let mut strides = c_strides(self.frames.shape());
        strides[..=axis].rotate_left(1);
        let part = slab(axis, self.encoded..self.position)
            .resolve(&state.grid)?
            .into_strided_part(0, &strides);
        let split = part.split(state.grid.dimensions())?;
        self.objects.resize_with(self.objects.len().max(split.len()), Mutex::default);

        let (frames, workers) = (self.frames.view(), location.options().threads.workers());
        for_each_object(location, &workers, split.len(), self.object_size(), |nth| {
            let (chunk, slot) = (split.chunk(nth), || {
                self.objects[nth].lock().unwrap_or_else(PoisonError::into_inner)
            });
            let key = state.key(&chunk);
            let begun = slot().take();
            let mut object = begun
                .map_or_else(|| InProgress::begin(state, chunk, &key, stored > self.origin), Ok)?;
            object
                .draft
                .write(&split.part(nth), frames.cells(), &workers)
                .map_err(|cause| Error::chunk(&key, cause))?;
            *slot() = Some(object);
            Ok(())
        })?;
        self.encoded = self.position;
        Ok(())
    }
}

impl InProgress {
    fn begin(state: &State, chunk: Coordinates, key: &str, holds_data: bool) -> Result<Self> {
        let seen = holds_data.then(|| state.fetch_whole(key)).transpose()?;
        let old = seen.iter().flatten().map(|seen| seen.bytes.clone()).next();
        let draft = Draft::new(&state.layout, &state.grid.chunk(&chunk).shape, old)
            .map_err(|cause| Error::chunk(key, cause))?;
        Ok(Self { chunk, draft, seen })
    }

    fn commit(self, writer: &Writer, axis: usize, start: u64) -> Result<()> {
        let (state, object) = (writer.state, Object::at(writer.state, self.chunk));
        let Object { key, spec, .. } = &object;
        let outcome = self.draft.finish().map_err(|cause| Error::chunk(key, cause))?;
        let pieces =
            if let Outcome::Stored(pieces) = &outcome { Some(pieces.clone()) } else { None };
        let replaces =
            self.seen.as_ref().map_or(Replaces::Anything, |seen| Replaces::Seen(seen.as_ref()));
        match writer.commit(&object, outcome, replaces) {
            Err(error) if error.is_conflict() => {}
            result => return result,
        }
        // Someone changed older cells of this object, so our frames go into their version.
        let mut ranges: Vec<_> = spec
            .origin
            .iter()
            .zip(&spec.visible)
            .map(|(&origin, length)| origin..origin + length)
            .collect();
        ranges[axis].start = start;
        let resolved = Selection::axes(ranges).resolve(&state.grid)?;
        let mut frames = Values::zeros(state.metadata.data_type.clone(), resolved.shape())?;
        let part = resolved.into_part().split(state.grid.dimensions())?.part(0);
        let read = state.layout.read(
            pieces.map(|pieces| pieces.concat()).as_deref(),
            &spec.shape,
            &part,
            frames.cells_mut(),
        );
        read.map_err(|cause| Error::chunk(key, cause))?;
        writer.write_object(&object, &part, frames.view().cells())
    }
}
