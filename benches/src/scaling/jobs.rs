//! The jobs. Each has 1 GiB of `uint32` in chunks of 1 MiB and shards of 64 MiB, unless its name says
//! otherwise, and checks the values that come of it.

use std::sync::Arc;

use zarr_array::codec::Registry;
use zarr_array::store::MemoryStore;
use zarr_array::{
    Array, ArrayBuilder, CodecSpec, DataType, Location, Selection, StreamOptions, Threads, s,
};
use zarr_image::ImageOptions;
use zarr_tools::{CopyOptions, CopyPlan};

use super::clock::{Clock, Timing};
use super::stand_ins::{WaitingCodec, WaitingStore};
use crate::Result;

const SIDE: u64 = 16384;
const FRAME: usize = 2048 * 2048;
const LOCAL: bool = false;
const REMOTE: bool = true;

/// Runs one job.
pub type Job = fn(&Bench) -> Result<Timing>;

/// With their names.
pub const ALL: [(&str, Job); 17] = [
    ("Read chunks", |bench| bench.read(chunks(), LOCAL)),
    ("Read shards", |bench| bench.read(shards(), LOCAL)),
    ("Read remote chunks", |bench| bench.read(chunks(), REMOTE)),
    ("Read remote shards", |bench| bench.read(shards(), REMOTE)),
    ("Read 64 MiB of remote 8 KiB chunks", |bench| bench.read(small_chunks(), REMOTE)),
    ("Write chunks", |bench| bench.write(chunks(), LOCAL)),
    ("Write shards", |bench| bench.write(shards(), LOCAL)),
    ("Write remote chunks", |bench| bench.write(chunks(), REMOTE)),
    ("Write remote shards", |bench| bench.write(shards(), REMOTE)),
    ("Batch of 256 crops", |bench| bench.batch()),
    ("Append 128 MiB at a time", |bench| bench.append()),
    ("Stream into chunks", |bench| bench.stream(frames())),
    ("Stream into shards", |bench| bench.stream(frames().shards([16, 1024, 1024]))),
    ("Copy into shards, with another codec", |bench| {
        bench.copy(chunks(), shards().compressors([codec().with("level", 2)]))
    }),
    ("Copy planes into time series", |bench| {
        let volume = builder(&[1024, 512, 512]);
        bench.copy(volume.clone().chunks([1, 512, 512]), volume.chunks([1024, 16, 16]))
    }),
    ("Pyramid of chunks", |bench| bench.pyramid(chunks())),
    ("Pyramid of shards", |bench| bench.pyramid(shards())),
];

/// What the arrays hold, in C order.
pub fn values() -> Vec<u32> {
    let mut bytes = vec![0; (SIDE * SIDE) as usize];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes.into_iter().map(u32::from).collect()
}

fn codec() -> CodecSpec {
    CodecSpec::new("example.waiting")
}

fn builder(shape: &[u64]) -> ArrayBuilder {
    Array::builder(shape, DataType::UInt32).compressors([codec()])
}

fn chunks() -> ArrayBuilder {
    builder(&[SIDE, SIDE]).chunks([512, 512])
}

fn shards() -> ArrayBuilder {
    chunks().shards([4096, 4096])
}

fn small_chunks() -> ArrayBuilder {
    builder(&[4096, 4096]).chunks([32, 64])
}

fn frames() -> ArrayBuilder {
    builder(&[0, 2048, 2048]).chunks([1, 512, 512])
}

fn ensure(is_right: bool) -> Result<()> {
    if is_right { Ok(()) } else { Err("the values are wrong".into()) }
}

/// What one run of a job has.
pub struct Bench<'a> {
    values: &'a [u32],
    threads: Threads,
    memory: u64,
    clock: Arc<Clock>,
}

impl<'a> Bench<'a> {
    /// There are as many simulated cores as `workers`.
    pub fn new(values: &'a [u32], workers: usize, memory: u64) -> Self {
        Self { values, threads: Threads::new(workers), memory, clock: Arc::default() }
    }

    fn time<T: Send>(&self, job: impl FnOnce() -> Result<T> + Send) -> Result<(T, Timing)> {
        self.clock.run(self.threads.count(), job)
    }

    /// An empty store.
    fn location(&self, is_remote: bool) -> Location {
        let clock = self.clock.clone();
        let store =
            WaitingStore { memory: MemoryStore::default(), clock: clock.clone(), is_remote };
        Location::new(store).with_options(|options| {
            options.threads = self.threads.clone();
            options.memory = self.memory;
            options.registry = Registry::default().with(&codec().name, move |settings, _| {
                // It changes nothing, but a copy to another level must encode again.
                let _: u8 = settings.or("level", 1)?;
                Ok(WaitingCodec(clock.clone()))
            });
        })
    }

    fn values_of(&self, array: &Array) -> &[u32] {
        &self.values[..array.shape().iter().product::<u64>() as usize]
    }

    fn filled(&self, builder: ArrayBuilder, is_remote: bool) -> Result<Array> {
        let array = builder.create(self.location(is_remote))?;
        array.write(.., self.values_of(&array))?;
        Ok(array)
    }

    /// That the array at `location` has all the values.
    fn check(&self, location: &Location) -> Result<()> {
        ensure(Array::open(location)?.read::<Vec<u32>>(..)? == self.values)
    }

    fn read(&self, builder: ArrayBuilder, is_remote: bool) -> Result<Timing> {
        let array = self.filled(builder, is_remote)?;
        let (read, timing) = self.time(|| Ok(array.read::<Vec<u32>>(..)?))?;
        ensure(read == self.values_of(&array)).map(|()| timing)
    }

    fn write(&self, builder: ArrayBuilder, is_remote: bool) -> Result<Timing> {
        let array = builder.create(self.location(is_remote))?;
        let ((), timing) = self.time(|| Ok(array.write(.., self.values)?))?;
        self.check(array.location()).map(|()| timing)
    }

    fn batch(&self) -> Result<Timing> {
        let array = self.filled(shards(), LOCAL)?;
        let mut random = fastrand::Rng::with_seed(2);
        let corners = [(); 256].map(|()| [(); 2].map(|()| random.u64(..SIDE - 256)));
        let crops = corners.map(|[y, x]| Selection::axes([y..y + 256, x..x + 256]));
        let (read, timing) = self.time(|| Ok(array.read_batch::<Vec<u32>>(&crops)?))?;
        let is_right = |([y, x], crop): ([u64; 2], Vec<u32>)| {
            let row = |y| &self.values[(y * SIDE + x) as usize..][..256];
            crop.chunks(256).eq((y..y + 256).map(row))
        };
        ensure(corners.into_iter().zip(read).all(is_right)).map(|()| timing)
    }

    fn append(&self) -> Result<Timing> {
        let mut array = frames().create(self.location(LOCAL))?;
        let append = |frames| array.append(0, frames).map(drop);
        let ((), timing) =
            self.time(|| Ok(self.values.chunks(8 * FRAME).try_for_each(append)?))?;
        self.check(array.location()).map(|()| timing)
    }

    fn stream(&self, builder: ArrayBuilder) -> Result<Timing> {
        let array = builder.create(self.location(LOCAL))?;
        let (_, timing) = self.time(|| {
            let mut stream = array.stream_with(&StreamOptions::default())?;
            self.values.chunks(FRAME).try_for_each(|frame| stream.push(frame))?;
            Ok(stream.finish()?)
        })?;
        self.check(array.location()).map(|()| timing)
    }

    fn copy(&self, from: ArrayBuilder, to: ArrayBuilder) -> Result<Timing> {
        let (source, target) = (self.filled(from, LOCAL)?, &self.location(LOCAL));
        let (_, timing) = self.time(|| {
            let mut plan = CopyPlan::new(source.location(), target, &CopyOptions::default())?;
            plan.lay_out(|_, _| to.clone())?;
            Ok(plan.run()?)
        })?;
        self.check(target).map(|()| timing)
    }

    fn pyramid(&self, builder: ArrayBuilder) -> Result<Timing> {
        let (source, image) = (self.filled(builder, LOCAL)?, &self.location(LOCAL));
        let options = &ImageOptions::default();
        let (_, timing) =
            self.time(|| Ok(zarr_image::pyramid(source.location(), image, options)?))?;
        self.check(&image.join("0")?)?;
        // Each cell of a column of the second level is the mean of four, rounded.
        let column: Vec<u32> = Array::open(image.join("1")?)?.read(s![.., -1])?;
        let sum = |rows: &[u32]| {
            rows.chunks(SIDE as usize).flat_map(|row| row.iter().rev().take(2)).sum()
        };
        let mut pairs = self.values.chunks(2 * SIDE as usize).map(sum).zip(column);
        ensure(pairs.all(|(sum, mean): (u32, u32)| sum.abs_diff(4 * mean) <= 2)).map(|()| timing)
    }
}
