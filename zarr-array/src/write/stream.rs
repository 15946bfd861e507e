//! Appends frames one at a time, and writes each stored object once.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use zarr_index::{Part, Split};
use zarr_meta::OddPart;
use zarr_shard::{Cells, Draft, Piece, Workers};

use super::Writer;
use super::decision::Action;
use super::edges::Beyond;
use super::object::{Change, Edit};
use super::resize::{ShapeLock, longer_by, slab};
use crate::data::c_strides;
use crate::driver::{self, Io, Tasks};
use crate::object::Object;
use crate::state::State;
use crate::transfer::Spill;
use crate::{Array, Error, Input, Result, Values, View};

/// The encoded chunks of a row stay in memory up to this size, and the rest go to a scratch file.
const ENCODED_IN_MEMORY: u64 = 32 << 20;

/// Appends frames along one axis. See [`Array::stream`].
///
/// It holds the frames of one row of inner chunks. The encoded chunks of the row of shards in
/// progress are held too, beyond 32 MiB in a [scratch file](crate::Options::scratch). When that row
/// is full, it is stored and the array's shape grows.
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
    axis: usize,
    origin: u64,
    /// The length of an inner chunk.
    depth: u64,
    /// The frames that are not encoded yet, and where the next one goes.
    buffered: Range<u64>,
    frames: Option<Values>,
    /// The first frames, if they share their inner chunks with stored ones. Other writers may change
    /// those, so these are encoded only when the row is stored.
    joining: Option<(Range<u64>, Values)>,
    /// One for each object of the row, in C order.
    drafts: Vec<Mutex<Option<Unstored>>>,
    spill: Spill,
}

#[derive(Debug)]
struct Unstored {
    draft: Draft,
    /// How many of its pieces have been offered to the spill.
    offered: usize,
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
        let lock = driver::run(self.location(), async |io| ShapeLock::take(io, &self.state).await)?;
        let array = Self { state: lock.before, ..self.clone() };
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
        self.unless_failed(async |stream, io| {
            let frame_bytes = stream.array.state.layout.decoded_size(&stream.frame_shape());
            io.expect(frame_bytes.saturating_mul(count));
            for nth in 0..count {
                stream.push_frame(io, &view, nth).await?;
                io.advance(frame_bytes);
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
        self.unless_failed(async |stream, io| {
            let Some(mut row) = stream.row.take() else { return Ok(()) };
            row.encode(io).await?;
            stream.store(io, row).await
        })
    }

    fn unless_failed(&mut self, plan: impl AsyncFnOnce(&mut Self, Io) -> Result<()>) -> Result<()> {
        if std::mem::replace(&mut self.failed, true) {
            return Err(Error::Invalid("the stream has ended in an earlier error".into()));
        }
        let state = self.array.state.clone();
        driver::run(&state.location, async |io| plan(self, io).await)?;
        self.failed = false;
        Ok(())
    }

    fn frame_shape(&self) -> Vec<u64> {
        let mut shape = self.array.shape().to_vec();
        shape.remove(self.axis);
        shape
    }

    async fn push_frame(&mut self, io: Io<'_>, frames: &View<'_>, nth: u64) -> Result<()> {
        let mut row = self.row.take().map_or_else(|| self.next_row(), Ok)?;
        let buffer = match &mut row.frames {
            Some(buffer) => buffer,
            none => {
                let shape = [vec![row.depth], self.frame_shape()].concat();
                none.insert(Values::zeros(self.array.data_type().clone(), &shape)?)
            }
        };
        frames.copy_frame(
            self.axis,
            nth,
            buffer,
            (row.buffered.end - row.buffered.start) as usize,
        )?;
        row.buffered.end += 1;
        if (row.buffered.end - row.origin).is_multiple_of(row.depth) {
            row.encode(io).await?;
        }
        if row.buffered.end == row.state.grid.shape()[self.axis] {
            return self.store(io, row).await;
        }
        self.row = Some(row);
        Ok(())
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
        let dimension =
            self.state_with_length(longer_by(start, 1)?)?.grid.dimensions()[self.axis].clone();
        let chunk = dimension.chunk_at(start);
        let origin = dimension.chunk_start(chunk);
        let size = dimension.chunk_size(chunk);
        let state = Arc::new(self.state_with_length(origin + size)?);
        Ok(Row {
            axis: self.axis,
            origin,
            depth: state.layout.inner_shape().map_or(size, |inner| inner[self.axis]),
            buffered: start..start,
            frames: None,
            joining: None,
            drafts: Vec::new(),
            spill: Spill::new(state.location.options().scratch.clone(), ENCODED_IN_MEMORY),
            state,
        })
    }

    async fn store(&mut self, io: Io<'_>, row: Row) -> Result<()> {
        let lock = ShapeLock::take(io, &self.array.state).await?;
        let ours = &self.array.state;
        let stored = &lock.before;
        if !ours.encodes_like(stored)
            || ours.metadata.shape != stored.metadata.shape
            || ours.metadata.grid != stored.metadata.grid
        {
            return Err(ours.stale("was resized during a stream, whose last frames are not stored"));
        }
        let after = Arc::new(self.state_with_length(row.buffered.end)?);
        row.store(lock.io(io), &after, self.array.shape()[self.axis]).await?;
        self.array.state = lock.announce(io, &after).await?;
        Ok(())
    }
}

impl Drop for StreamWriter {
    fn drop(&mut self) {
        let _ = self.flush();
    }
}

impl Row {
    /// Each object's share of the frames at `range`, which lie one after another in a buffer.
    fn split(&self, range: Range<u64>) -> Result<Split> {
        let grid = &self.state.grid;
        let mut shape = grid.shape().to_vec();
        shape[..=self.axis].rotate_right(1);
        let mut strides = c_strides(&shape);
        strides[..=self.axis].rotate_left(1);
        let part = slab(self.axis, range).resolve(grid)?.into_strided_part(0, &strides);
        Ok(part.split(grid.dimensions())?)
    }

    /// Moves the buffered frames into the drafts.
    async fn encode(&mut self, io: Io<'_>) -> Result<()> {
        let range = self.buffered.clone();
        self.buffered.start = range.end;
        if !range.is_empty() && !(range.start - self.origin).is_multiple_of(self.depth) {
            self.joining = self.frames.take().map(|frames| (range, frames));
            return Ok(());
        }
        let split = &self.split(range)?;
        let Some(frames) = self.frames.as_ref().filter(|_| !split.is_empty()) else {
            return Ok(());
        };
        if self.drafts.is_empty() {
            self.drafts
                .try_reserve_exact(split.len())
                .map_err(|_| zarr_index::Error::TooManyChunks)?;
            self.drafts.resize_with(split.len(), Mutex::default);
        }
        let bytes_each = self.state.layout.decoded_size(frames.shape()) / split.len() as u64;
        let row = &*self;
        let frames = &frames.view();
        let tasks = Tasks::new(split.len(), bytes_each.saturating_mul(4));
        io.for_each(tasks, |io, nth| {
            io.compute(bytes_each, move |workers| row.encode_object(split, nth, frames, workers))
        })
        .await
    }

    fn encode_object(
        &self,
        split: &Split,
        nth: usize,
        frames: &View,
        workers: &dyn Workers,
    ) -> Result<()> {
        let object = Object::at(&self.state, split.chunk(nth));
        let failed = |cause| object.error(cause);
        let slot = || self.drafts[nth].lock().unwrap_or_else(PoisonError::into_inner);
        let begun = slot().take();
        let Unstored { mut draft, mut offered } = match begun {
            Some(begun) => begun,
            None => {
                let draft = Draft::new(&self.state.layout, object.shape(), None).map_err(failed)?;
                Unstored { draft, offered: 0 }
            }
        };
        draft.write(&split.part(nth), frames.cells(), workers).map_err(failed)?;
        // With one row of chunks in it, the object is stored next.
        if self.depth < object.shape()[self.axis] {
            for piece in draft.pieces_mut().skip(offered) {
                if let Piece::New(bytes) = piece {
                    *piece = self.spill.keep(std::mem::take(bytes))?;
                }
                offered += 1;
            }
        }
        *slot() = Some(Unstored { draft, offered });
        Ok(())
    }

    /// `start` is the array's stored length.
    async fn store(&self, io: Io<'_>, after: &Arc<State>, start: u64) -> Result<()> {
        let joining = self.joining.as_ref().map(|(range, frames)| (range.clone(), frames.view()));
        let objects =
            &self.split(joining.as_ref().map_or(start..start + 1, |(range, _)| range.clone()))?;
        if objects.is_empty() {
            return Ok(());
        }
        let nothing = &Part::uniform(after.grid.shape().iter().map(|_| 0..0));
        let frames = joining.as_ref().map(|(_, frames)| frames.cells());
        let action = if start > self.origin { Action::Merge } else { Action::Replace };
        let tasks =
            Writer::new(after).tasks(objects.len(), &after.grid.chunk(&objects.chunk(0)).shape);
        io.for_each(tasks, |io, nth| async move {
            let begun = self
                .drafts
                .get(nth)
                .and_then(|slot| slot.lock().unwrap_or_else(PoisonError::into_inner).take());
            let change = Change {
                state: after,
                object: &Object::at(after, objects.chunk(nth)),
                part: if frames.is_some() { &objects.part(nth) } else { nothing },
                edit: Edit::Write(frames.unwrap_or(Cells::Fixed(&[]))),
                spill: Some(&self.spill),
            };
            change.carry_out(io, action, begun.map(|begun| begun.draft)).await
        })
        .await
    }
}
