//! Builds the levels of an image from its planes, as they come.

use std::collections::VecDeque;

use zarr_array::values::{Reducer, element_count};
use zarr_array::{Array, Index, Input, Result, Selection, StreamOptions, StreamWriter, Values};

use crate::reduce::{factors, halved_shape, reducer};
use crate::{Image, invalid, live};

/// Writes planes in order to every level. See [`Image::stream`].
#[derive(Debug)]
#[must_use = "call `finish` to store the last frames and see any error"]
pub struct ImageStream {
    stages: Vec<Stage>,
}

/// The stream of one level.
#[derive(Debug)]
struct Stage {
    array: Array,
    writer: StreamWriter,
    /// Planes that it has yet to take, since a push was cancelled while it waited for room.
    waiting: VecDeque<Values>,
    /// How the next level follows from this one.
    halving: Option<Halving>,
    /// The last plane, if the next level wants it together with the next.
    unpaired: Option<Values>,
}

#[derive(Debug)]
struct Halving {
    /// Along the axis before a plane's, and the plane's two.
    halved: [bool; 3],
    /// The length of that first axis. If it grows, it has no end.
    depth: u64,
    reducer: Reducer,
}

impl Image {
    /// Starts a [stream](Array::stream_with) of planes, which are the last two axes, and halves them
    /// for the other levels as they come. Levels that a crash has left behind are first brought up
    /// to the start.
    ///
    /// It fails as `stream_with` does for any level, if the image has under three axes, or if its
    /// levels are not halves of each other. With no start, it also fails if the first level is empty
    /// and another is full.
    ///
    /// ```
    /// # use zarr_array::{DataType, StreamOptions, store::MemoryStore};
    /// # use zarr_image::{Image, ImageOptions};
    /// let mut options = ImageOptions::default();
    /// options.axes = Some("tyx".into());
    /// # options.compressors = Some(Vec::new());
    /// let image = Image::create(&MemoryStore::default(), [0, 2, 2], DataType::UInt8, &options)?;
    /// let mut stream = image.stream(&StreamOptions::default())?;
    /// stream.push([1_u8, 2, 3, 6])?;
    /// stream.finish()?;
    /// let image = Image::open(image.group().location())?;
    /// assert_eq!(image.levels()[1].array.read::<Vec<u8>>(..)?, [3]);
    /// # Ok::<(), zarr_array::Error>(())
    /// ```
    pub fn stream(&self, options: &StreamOptions) -> Result<ImageStream> {
        let image = Self::open(live(self.group().location()))?;
        if image.axes().len() < 3 || options.frame_ndim.is_some_and(|ndim| ndim != 2) {
            let cause =
                "an image's frames are planes of two axes, and it needs an axis before them";
            return Err(invalid(self.group().location(), cause));
        }
        let mut halvings = image.halvings_of_planes()?.into_iter();
        let plane_size =
            |array: &Array| plane_shape(array).iter().map(|&length| length as f64).product::<f64>();
        let all_planes: f64 = image.levels().iter().map(|level| plane_size(&level.array)).sum();
        let mut stages = Vec::<Stage>::new();
        for level in image.levels() {
            let mut own = options.clone();
            own.frame_ndim = Some(2);
            let share = plane_size(&level.array) / all_planes;
            own.memory = options.memory.map(|memory| (memory as f64 * share).ceil() as u64);
            own.start = options.start.filter(|_| stages.is_empty());
            let writer = level.array.stream_with(&own)?;
            if options.start.is_none()
                && stages.first().is_some_and(|it| it.position() == 0 && planes_in(&it.array) > 0)
                && writer.position() == planes_in(&level.array)
            {
                let cause = format!(
                    "its first level is empty and the level {:?} is not; start the stream at 0 to replace all levels",
                    level.path
                );
                return Err(invalid(self.group().location(), cause));
            }
            stages.push(Stage::open(level.array.clone(), writer, halvings.next(), stages.last())?);
        }
        Ok(ImageStream { stages })
    }

    fn halvings_of_planes(&self) -> Result<Vec<Halving>> {
        let method = self.method();
        let mut halvings = Vec::new();
        for (pair, halved) in self.levels().windows(2).zip(self.halvings()?) {
            let [above, below] = [&pair[0].array, &pair[1].array];
            let reducer = reducer(above, method)?;
            match halved.split_last_chunk::<3>() {
                Some((before, last))
                    if !before.contains(&true)
                        && pair[1].scale[0] / pair[0].scale[0] < 2.2
                        && above.data_type() == below.data_type()
                        && halved_shape(above.shape(), &halved)[1..] == below.shape()[1..] =>
                {
                    let depth =
                        if before.is_empty() { u64::MAX } else { above.shape()[before.len()] };
                    halvings.push(Halving { halved: *last, depth, reducer });
                }
                _ => return Err(self.not_halved(&pair[1])),
            }
        }
        Ok(halvings)
    }
}

impl ImageStream {
    /// Copies one plane, or a stack of them. It fails as [`StreamWriter::push`] does.
    pub fn push(&mut self, frames: impl Input) -> Result<()> {
        for frame in self.stages[0].writer.split(&frames)? {
            self.drain()?;
            self.stages[0].waiting.push_back(frame?);
        }
        self.drain()
    }

    /// The number of the next plane, counted from the image's origin.
    pub fn position(&self) -> u64 {
        self.stages[0].position() + self.stages[0].waiting.len() as u64
    }

    /// The first [warning](StreamWriter::warning) of any level.
    pub fn warning(&self) -> Option<&str> {
        self.stages.iter().find_map(|stage| stage.writer.warning())
    }

    /// Stores all that was pushed, in every level. A plane that lacks its partner is halved with
    /// what the level has in that place, and again when the partner comes.
    ///
    /// It fails as [`StreamWriter::flush`] does.
    pub fn flush(&mut self) -> Result<()> {
        self.drain()?;
        let mut early = None;
        for stage in &mut self.stages {
            let is_ahead = early.is_some();
            stage.flush(early.take())?;
            if stage.halving.is_some() && (is_ahead || stage.unpaired.is_some()) {
                early = Some(stage.halve_stored(stage.position())?);
            }
        }
        Ok(())
    }

    /// [Flushes](Self::flush) and ends. Dropping the stream flushes too, but cannot report an error.
    /// To see a [warning](Self::warning), flush first.
    ///
    /// It fails if the flush does.
    pub fn finish(mut self) -> Result<()> {
        let flushed = self.flush();
        self.stages.clear();
        flushed
    }

    fn drain(&mut self) -> Result<()> {
        for nth in 0..self.stages.len() {
            while !self.stages[nth].waiting.is_empty() {
                if let Some(halved) = self.stages[nth].take_next()? {
                    self.stages[nth + 1].waiting.push_back(halved);
                }
            }
        }
        Ok(())
    }
}

impl Drop for ImageStream {
    fn drop(&mut self) {
        let _ = self.flush();
    }
}

impl Stage {
    fn open(
        array: Array,
        mut writer: StreamWriter,
        halving: Option<Halving>,
        above: Option<&Self>,
    ) -> Result<Self> {
        if let Some((above, halving)) = above.and_then(|it| Some((it, it.halving.as_ref()?))) {
            // The last step, or the last plane, may have been stored before it was complete.
            let steps =
                planes_in(&array).saturating_sub(element_count(&leading_shape(&array)[1..]));
            let end = halving.planes_from(above.position());
            writer.seek(steps.min(writer.position().saturating_sub(1)).min(end))?;
            for number in writer.position()..end {
                writer.push(above.halve_stored(halving.first_within(number))?.view())?;
            }
            writer.flush()?;
        }
        let position = writer.position();
        let mut stage = Self { array, writer, waiting: VecDeque::new(), halving, unpaired: None };
        if stage.halving.as_ref().is_some_and(|halving| halving.is_second(position)) {
            stage.unpaired = Some(read_plane(&stage.current()?, position - 1)?);
        }
        Ok(stage)
    }

    fn position(&self) -> u64 {
        self.writer.position()
    }

    fn current(&self) -> Result<Array> {
        let mut array = self.array.clone();
        array.refresh().map(|()| array)
    }

    /// Pushes the first waiting plane. Returns a plane of the next level, if that completes one.
    fn take_next(&mut self) -> Result<Option<Values>> {
        let number = self.position();
        let Some(plane) = self.waiting.pop_front() else { return Ok(None) };
        if let Err(error) = self.writer.push(plane.view()) {
            self.waiting.push_front(plane);
            return Err(error);
        }
        let Some(halving) = &self.halving else { return Ok(None) };
        if halving.is_second(number + 1) {
            self.unpaired = Some(plane);
            return Ok(None);
        }
        halving.reduce(&Vec::from_iter(self.unpaired.take().into_iter().chain([plane]))).map(Some)
    }

    /// An `early` plane is stored at the position, which stays.
    fn flush(&mut self, early: Option<Values>) -> Result<()> {
        let position = self.position();
        if let Some(plane) = early {
            self.writer.push(plane.view())?;
        }
        self.writer.seek(position)
    }

    /// The plane of the next level that plane `number` goes into, from what is stored.
    fn halve_stored(&self, number: u64) -> Result<Values> {
        let halving = self.halving.as_ref().expect("only a level with another below it is halved");
        let array = self.current()?;
        let first = number - u64::from(halving.is_second(number));
        let end = first + if halving.is_second(first + 1) { 2 } else { 1 };
        let planes = (first..end.min(planes_in(&array))).map(|number| read_plane(&array, number));
        halving.reduce(&planes.collect::<Result<Vec<_>>>()?)
    }
}

impl Halving {
    /// Whether the plane is the second of a pair.
    fn is_second(&self, number: u64) -> bool {
        self.halved[0] && number % self.depth % 2 == 1
    }

    /// How many planes of the next level are complete once this one has `count`.
    fn planes_from(&self, count: u64) -> u64 {
        if !self.halved[0] {
            return count;
        }
        count / self.depth * self.depth.div_ceil(2) + count % self.depth / 2
    }

    /// The first plane that goes into plane `number` of the next level.
    fn first_within(&self, number: u64) -> u64 {
        if !self.halved[0] {
            return number;
        }
        let halved_depth = self.depth.div_ceil(2);
        number / halved_depth * self.depth + number % halved_depth * 2
    }

    /// One plane from one or two, as a stack of one.
    fn reduce(&self, planes: &[Values]) -> Result<Values> {
        let bytes = Vec::from_iter(planes.iter().map(Values::to_bytes));
        let parts = &Vec::from_iter(bytes.iter().map(|bytes| &bytes[..]));
        let own = planes[0].shape();
        let shape = &[&[planes.len() as u64], &own[own.len() - 2..]].concat();
        // The encoders have the other cores.
        Ok(self.reducer.over(shape, parts, &factors(&self.halved)).all()?)
    }
}

fn plane_shape(array: &Array) -> &[u64] {
    &array.shape()[array.shape().len() - 2..]
}

fn leading_shape(array: &Array) -> &[u64] {
    &array.shape()[..array.shape().len() - 2]
}

fn planes_in(array: &Array) -> u64 {
    element_count(leading_shape(array))
}

fn read_plane(array: &Array, mut number: u64) -> Result<Values> {
    let mut indices = Vec::new();
    for length in leading_shape(array)[1..].iter().rev() {
        indices.push(number % length);
        number /= length;
    }
    indices.push(number);
    array.read(Selection::axes(indices.into_iter().rev().map(Index::from)))
}
