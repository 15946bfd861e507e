//! Takes frames one at a time, and writes each stored object once.
//!
//! The [`Collector`] copies each frame into its [row of chunks](chunk_row). The [`Worker`] hands a full
//! row to the [`Encoder`], which adds the encoded chunks to their [row of shards](shard_row). Once
//! that is full the [`Storer`] stores it, and the shape [grows](growth) over it.

mod chunk_row;
mod claim;
mod collector;
mod encoder;
mod growth;
mod order;
mod record;
mod shard_row;
mod start;
mod storer;
mod worker;

use std::sync::{Weak, mpsc};

use zarr_meta::OddPart;

use self::claim::Claim;
use self::collector::Collector;
use self::encoder::Encoder;
use self::order::FrameOrder;
use self::record::Recorder;
pub(crate) use self::record::Unfilled;
use self::storer::Storer;
use self::worker::{Runner, Worker};
use crate::document::STREAM_RECORD;
use crate::driver::{self, Monitor};
use crate::{Array, Error, Input, Result, Values};

/// Enough thin rows of chunks to keep the encoders busy. More would only leave the processor's caches.
const FRAMES_IN_MEMORY: u64 = 64 << 20;
/// The same for each of many threads.
const FRAMES_OF_A_THREAD: u64 = 4 << 20;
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
#[must_use = "call `finish` to store the last frames and see any error"]
pub struct StreamWriter {
    collector: Collector,
    worker: Worker,
}

impl Array {
    /// Starts to add frames along `axis`, with bounded memory. The stored bytes are those of
    /// one large [`append`](Self::append), except that a rectilinear axis with no pattern repeats
    /// its last edge. Nothing else may append meanwhile.
    ///
    /// It fails if the array has no such axis, cannot be written, or has another stream running.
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
        self.begin_stream(axis, &StreamOptions::default(), false)
    }

    /// Starts a [stream](Self::stream) whose pushes return while other threads encode. Frames fill
    /// the axes before their own in C order, and the first axis grows.
    ///
    /// It also fails if the frames leave no axis to grow, the start is past the array's end, or the
    /// memory is too little. With no start, the last stream must have ended between two of these frames.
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
        self.begin_stream(0, options, true)
    }

    fn begin_stream(
        &self,
        axis: usize,
        options: &StreamOptions,
        has_thread: bool,
    ) -> Result<StreamWriter> {
        let claim = driver::run(self.location(), async |io| {
            Claim::take(io, &self.state.current(io).await?).await
        })?;
        // Only from now on can no other stream change the array.
        let mut array = Self { warning: None, ..self.clone() };
        array.refresh()?;
        array.state.check_rewritable()?;
        array.check_axis(axis)?;
        array.state.require(OddPart::Encoder)?;
        array.state.require(OddPart::FillValue)?;

        let order =
            FrameOrder::new(array.shape(), axis, options.frame_ndim).map_err(Error::WrongShape)?;
        let (position, reach) = start::unfilled_frames(&array, &order, options.start.is_none())?;
        let mut collector = Collector::new(array.clone(), order.clone());
        collector.seek(options.start.unwrap_or(position))?;

        let least = collector.least_memory();
        let usual = if has_thread { least.max(self.location().options().memory) } else { least };
        let memory = options.memory.unwrap_or(usual);
        if memory < least {
            return Err(Error::Limit(format!(
                "the chunks that fill side by side take {least} bytes of frames, and the stream's \
                 memory is {memory}; give it more, or make the chunks less deep"
            )));
        }
        let threads = self.location().options().threads.count() as u64;
        let enough = (threads * FRAMES_OF_A_THREAD).min(memory / 2).max(FRAMES_IN_MEMORY);
        let for_frames = memory.min(least.saturating_mul(2).max(enough));
        let (replies, answers) = mpsc::channel();
        let encoder = Encoder {
            location: array.location().clone(),
            order: order.clone(),
            replies: replies.clone(),
            unfinished: Default::default(),
            spill: Weak::new(),
            // One row of shards may be stored while the next has begun.
            spill_memory: ((memory - for_frames) / 2).max(ENCODED_IN_MEMORY),
        };
        let recorder = Recorder::new(&array, order.clone(), position, reach).into();
        let (is_within_steps, changed) = (false, None);
        let storer = Storer { array, order, claim, recorder, replies, is_within_steps, changed };
        let both = (encoder, storer);
        let runner = if has_thread { Runner::spawn(both)? } else { Runner::Caller(both.into()) };
        Ok(StreamWriter { collector, worker: Worker::new(runner, answers, for_frames) })
    }
}

impl std::fmt::Debug for StreamWriter {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Collector { array, position, .. } = &self.collector;
        write!(out, "StreamWriter {{ array: {array:?}, position: {position}, .. }}")
    }
}

impl StreamWriter {
    /// The attribute that says how far streams have filled an array, where the array itself does
    /// not. A new empty array leaves it out.
    pub const ATTRIBUTE: &str = STREAM_RECORD;

    /// Copies one frame, or a stack of them.
    ///
    /// It fails, and does no harm, for values of a wrong type or shape. It also fails if this frame or
    /// an earlier one cannot be encoded or stored. The stream is then over, and the array keeps the
    /// shape that it had by then.
    pub fn push(&mut self, frames: impl Input) -> Result<()> {
        let (frames, count) = self.collector.as_stack(&frames)?;
        self.worker.check()?;
        let monitor = Monitor::current();
        let frame_size = self.collector.frame_size();
        monitor.iter().for_each(|it| it.expect(frame_size.saturating_mul(count)));
        for nth in 0..count {
            self.collector.push(&frames, nth, &mut self.worker)?;
            monitor.iter().for_each(|it| it.advance(frame_size));
        }
        Ok(())
    }

    /// A copy of each frame that [`push`](Self::push) would take from `frames`, for a caller that
    /// does more with them. Nothing is pushed. Fails for values of a wrong type or shape.
    pub fn split<'a, F: Input>(
        &self,
        frames: &'a F,
    ) -> Result<impl Iterator<Item = Result<Values>> + use<'a, F>> {
        let (frames, count) = self.collector.as_stack(frames)?;
        let order = self.collector.order.clone();
        let data_type = self.collector.array.data_type().clone();
        Ok((0..count).map(move |nth| {
            let mut frame = Values::zeros(data_type.clone(), &order.frame_shape)?;
            frames.copy_frame(order.axis(), nth, &mut frame, 0)?;
            Ok(frame)
        }))
    }

    /// The number of the next frame, counted from the array's origin.
    pub fn position(&self) -> u64 {
        self.collector.position
    }

    /// [Flushes](Self::flush), and goes on at another frame. Stored frames from there on are replaced.
    /// Fails if the flush does, or if that frame is past the array's end.
    pub fn seek(&mut self, position: u64) -> Result<()> {
        self.worker.check()?;
        self.collector.flush(&mut self.worker)?;
        // This comes first, since the wait can be cancelled.
        self.collector.seek(position)?;
        self.worker.wait_for_all()
    }

    /// The array's [warning](Array::warning) as of the last flush.
    pub fn warning(&self) -> Option<&str> {
        self.worker.warning.as_deref()
    }

    /// Stores all that was pushed, and grows the shape over it. Cells that this exposes and that no
    /// frame has filled read as the fill value. Shards that are not full are written again later.
    ///
    /// Consolidated metadata follows now. Between flushes it does so at most twice a minute.
    ///
    /// It fails, and ends the stream, if a frame cannot be encoded or stored, or if another writer has
    /// changed the shape.
    pub fn flush(&mut self) -> Result<()> {
        self.worker.check()?;
        self.collector.flush(&mut self.worker)?;
        self.worker.wait_for_all()
    }

    /// [Flushes](Self::flush), and returns a handle with the final shape. It fails if the flush
    /// does. Dropping the stream flushes too, but cannot report an error.
    pub fn finish(mut self) -> Result<Array> {
        let flushed = self.flush();
        let array = self.worker.end();
        flushed.and(array)
    }

    #[cfg(feature = "async")]
    pub(crate) fn data_type(&self) -> &crate::DataType {
        self.collector.array.data_type()
    }
}

impl Drop for StreamWriter {
    fn drop(&mut self) {
        let _ = self.flush();
        let _ = self.worker.end();
    }
}
