//! Takes frames one at a time, and writes each stored object once.
//!
//! The frames that share their chunks are a *band*, and the objects that a band goes to are a *row*.
//! [`Intake`] copies frames into bands, a [`Worker`] hands those to [`Rows`], and that encodes and
//! stores them.

mod band;
mod claim;
mod intake;
mod order;
mod record;
mod row;
mod rows;
mod start;
mod worker;

use zarr_meta::OddPart;

use self::claim::Claim;
pub(crate) use self::claim::STREAM_LOCK;
use self::intake::Intake;
use self::order::Order;
use self::record::Recorder;
pub(crate) use self::record::{STREAM_RECORD, Unfilled};
use self::rows::{Job, Rows};
use self::worker::Worker;
use super::decision::Guard;
use crate::driver::{self, Watched};
use crate::{Array, Error, Input, Result, Values, View};

const DEFAULT_MEMORY: u64 = 512 << 20;
/// Enough thin bands to keep the encoders busy. More would only leave the processor's caches.
const FRAMES_IN_MEMORY: u64 = 64 << 20;
/// The least room for the encoded chunks of unfinished rows. Those beyond it go to a scratch file.
const ENCODED_IN_MEMORY: u64 = 32 << 20;

/// See [`Array::stream_with`].
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct StreamOptions {
    /// How many of the last axes a frame has. The default is all but the first.
    pub frame_ndim: Option<usize>,
    /// The number of the first frame, counted from the array's origin. Stored frames from there on
    /// are replaced. The default is the first frame that is [not filled](Array::stream).
    pub start: Option<u64>,
    /// The most bytes of frames that wait to be encoded, and of chunks that wait for their shard.
    /// It must hold the frames of the chunks that fill side by side, and twice those for pushes to
    /// go on while they are encoded. The default is 512 MiB, or those frames if they are more.
    pub memory: Option<u64>,
}

/// Writes frames in order. See [`Array::stream`] and [`Array::stream_with`].
///
/// It holds frames until their chunks are full. It holds encoded chunks until their shard is full,
/// in a [scratch file](crate::Options::scratch) where they exceed both 32 MiB and its memory. The
/// array's shape grows once all that it exposes is stored.
#[derive(Debug)]
#[must_use = "call `finish` to store the last frames and see any error"]
pub struct StreamWriter {
    intake: Intake,
    worker: Worker,
}

impl Array {
    /// Starts to add frames along `axis`, with bounded memory. The stored bytes are those of
    /// one large [`append`](Self::append), except that a rectilinear axis with no pattern repeats
    /// its last edge. It fails if another stream is running, and nothing else may append meanwhile.
    ///
    /// An array in which nothing is stored is filled from its start. One that a stream has left
    /// partly filled has the attribute `zarrkit.stream`, and the next goes on from there unless
    /// something else has been written behind that. In any other array the frames go to the end.
    ///
    /// Each push waits until the chunks and shards that it fills are encoded and stored.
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
        let (array, claim) = self.for_stream(axis)?;
        let order = Order::new(array.shape(), vec![axis])?;
        let (intake, recorder) = begin(&array, &order, None)?;
        let rows = Rows::new(array, order, claim, recorder, ENCODED_IN_MEMORY);
        Ok(StreamWriter { intake, worker: Worker::inline(rows) })
    }

    /// Starts a [stream](Self::stream) whose pushes return while other threads encode. Frames fill
    /// the axes before their own in C order, and the first axis grows.
    ///
    /// ```
    /// # use zarr_array::{Array, DataType, StreamOptions, s, store::MemoryStore};
    /// // Time, channel, y and x.
    /// let builder = Array::builder([0, 2, 1, 2], DataType::UInt8).compressors([]);
    /// let array = builder.chunks([1, 1, 1, 2]).create(&MemoryStore::default())?;
    /// let mut options = StreamOptions::default();
    /// options.frame_ndim = Some(2);
    /// let mut stream = array.stream_with(&options)?;
    /// for frame in 1..=3_u8 {
    ///     stream.push([frame, frame])?;
    /// }
    /// // The frame that the last time point lacks reads as the fill value.
    /// assert_eq!(stream.finish()?.read::<Vec<u8>>(s![1])?, [3, 3, 0, 0]);
    /// # Ok::<(), zarr_array::Error>(())
    /// ```
    pub fn stream_with(&self, options: &StreamOptions) -> Result<StreamWriter> {
        let (array, claim) = self.for_stream(0)?;
        let rank = array.shape().len();
        let frame_ndim = options.frame_ndim.unwrap_or(rank - 1);
        if frame_ndim >= rank {
            return Err(Error::WrongShape(format!(
                "frames of {frame_ndim} axes leave no axis to grow in an array of {rank}"
            )));
        }
        let order = Order::new(array.shape(), Vec::from_iter(0..rank - frame_ndim))?;
        let (intake, recorder) = begin(&array, &order, options.start)?;
        let least = intake.least_memory();
        let memory = options.memory.unwrap_or(least.max(DEFAULT_MEMORY));
        if memory < least {
            return Err(Error::Limit(format!(
                "the chunks that fill side by side take {least} bytes of frames, and the stream's \
                 memory is {memory}; give it more, or make the chunks less deep"
            )));
        }
        let for_frames = memory.min(least.saturating_mul(2).max(FRAMES_IN_MEMORY));
        // One row may be stored while the next has begun.
        let for_a_row = ((memory - for_frames) / 2).max(ENCODED_IN_MEMORY);
        let worker =
            Worker::spawn(Rows::new(array, order, claim, recorder, for_a_row), for_frames)?;
        Ok(StreamWriter { intake, worker })
    }

    /// The right to stream, and a handle to the array as it is stored once that is ours.
    fn for_stream(&self, axis: usize) -> Result<(Self, Claim)> {
        Guard::check_reshapable(&self.state)?;
        let claim = driver::run(self.location(), async |io| {
            Claim::take(io, &self.state.current(io).await?).await
        })?;
        let mut array = Self { warning: None, ..self.clone() };
        array.refresh()?;
        array.state.check_rewritable()?;
        array.check_axis(axis)?;
        array.state.require(OddPart::Encoder)?;
        array.state.require(OddPart::FillValue)?;
        Ok((array, claim))
    }
}

fn begin(array: &Array, order: &Order, start: Option<u64>) -> Result<(Intake, Recorder)> {
    let (position, reach) = start::unfilled_frames(array, order, start.is_none())?;
    let mut intake = Intake::new(array.clone(), order.clone());
    intake.seek(start.unwrap_or(position))?;
    Ok((intake, Recorder::new(array, order.clone(), position, reach)))
}

impl StreamWriter {
    /// The attribute that says how far streams have filled an array, where the array itself does
    /// not. A new empty array leaves it out.
    pub const ATTRIBUTE: &str = STREAM_RECORD;

    /// Copies one frame, or a stack of them. Values of a wrong type or shape are refused and do no
    /// harm. After an error in encoding or storing, which may be that of an earlier frame, the array
    /// keeps the shape that it had by then, and the stream is over.
    pub fn push(&mut self, frames: impl Input) -> Result<()> {
        let (frames, count) = self.intake.as_stack(&frames)?;
        self.worker.check()?;
        let watched = Watched::current();
        let frame_size = self.intake.frame_size();
        watched.expect(frame_size.saturating_mul(count));
        for nth in 0..count {
            self.push_frame(&frames, nth)?;
            watched.advance(frame_size);
        }
        Ok(())
    }

    /// A copy of each frame that [`push`](Self::push) would take from `frames`, for a caller that
    /// does more with them. Nothing is pushed.
    pub fn split<'a, F: Input>(
        &self,
        frames: &'a F,
    ) -> Result<impl Iterator<Item = Result<Values>> + use<'a, F>> {
        let (frames, count) = self.intake.as_stack(frames)?;
        let order = self.intake.order().clone();
        let data_type = self.intake.data_type().clone();
        Ok((0..count).map(move |nth| {
            let mut frame = Values::zeros(data_type.clone(), &order.frame_shape)?;
            frames.copy_frame(order.axis(), nth, &mut frame, 0)?;
            Ok(frame)
        }))
    }

    /// The number of the next frame, counted from the array's origin.
    pub fn position(&self) -> u64 {
        self.intake.position()
    }

    /// [Flushes](Self::flush), and goes on at another frame, which is at most the array's end.
    /// Stored frames from there on are replaced.
    pub fn seek(&mut self, position: u64) -> Result<()> {
        self.begin_flush()?;
        // This comes first, since the wait can be cancelled.
        self.intake.seek(position)?;
        self.worker.wait_for_all()
    }

    /// The array's [warning](Array::warning) as of the last flush.
    pub fn warning(&self) -> Option<&str> {
        self.worker.warning()
    }

    /// Stores all that was pushed, and grows the shape over it. Cells that this exposes and that no
    /// frame has filled read as the fill value. Shards that are not full are written again later.
    ///
    /// Consolidated metadata follows now. Between flushes it does so at most twice a minute.
    pub fn flush(&mut self) -> Result<()> {
        self.begin_flush()?;
        self.worker.wait_for_all()
    }

    fn begin_flush(&mut self) -> Result<()> {
        self.worker.check()?;
        for band in self.intake.take_unfinished() {
            self.worker.submit(Job::Take(band))?;
        }
        self.worker.submit(Job::Flush { position: self.position() })
    }

    /// [Flushes](Self::flush), and returns a handle with the final shape. Dropping the stream
    /// flushes too, but cannot report an error.
    pub fn finish(mut self) -> Result<Array> {
        let flushed = self.flush();
        let array = self.worker.end();
        flushed.and(array)
    }

    #[cfg(feature = "async")]
    pub(crate) fn data_type(&self) -> &crate::DataType {
        self.intake.data_type()
    }

    fn push_frame(&mut self, frames: &View, nth: u64) -> Result<()> {
        match self.intake.take(frames, nth, &mut self.worker)? {
            Some(full) => self.worker.submit(Job::Take(full)),
            None => Ok(()),
        }
    }
}

impl Drop for StreamWriter {
    fn drop(&mut self) {
        let _ = self.flush();
        let _ = self.worker.end();
    }
}
