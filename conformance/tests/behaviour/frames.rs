//! Streams whose frames fill several axes, and are encoded on other threads.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};

use fastrand::Rng;
use zarr_array::store::{Error, MemoryStore};
use zarr_array::{Array, ArrayBuilder, Location, StreamOptions, StreamWriter, s};

use crate::support::{Hooked, all, assert_fails, bytes_array, contents};

fn stream(array: &Array, frame_ndim: usize, start: Option<u64>) -> StreamWriter {
    let mut options = StreamOptions::default();
    options.frame_ndim = Some(frame_ndim);
    options.start = start;
    array.stream_with(&options).unwrap()
}

fn is_chunk_write(action: &str, key: &str) -> bool {
    action == "put" && key.starts_with("c/")
}

/// Random frames for an array of random shape and layout.
struct Case {
    /// That of one step along the first axis.
    step_shape: Vec<u64>,
    chunks: Vec<u64>,
    shards: Option<Vec<u64>>,
    frame_ndim: usize,
    frames: Vec<Vec<u8>>,
}

impl Case {
    fn new(rng: &mut Rng) -> Self {
        let step_shape = Vec::from_iter((0..rng.usize(1..5)).map(|_| rng.u64(1..5)));
        let chunks = Vec::from_iter((0..=step_shape.len()).map(|_| rng.u64(1..4)));
        let shards = rng.bool().then(|| chunks.iter().map(|it| it * rng.u64(1..3)).collect());
        let frame_ndim = rng.usize(0..=step_shape.len().min(2));
        let frame_len = step_shape.iter().rev().take(frame_ndim).product::<u64>();
        let count = rng.u64(1..=5 * step_shape.iter().product::<u64>() / frame_len);
        let frames = (0..count).map(|_| (0..frame_len).map(|_| rng.u8(..)).collect()).collect();
        Self { step_shape, chunks, shards, frame_ndim, frames }
    }

    fn builder(&self, steps: u64) -> ArrayBuilder {
        let shape = [&[steps], &self.step_shape[..]].concat();
        let builder = bytes_array(&shape).chunks(&self.chunks).fill_value(7);
        self.shards.iter().fold(builder, |builder, shards| builder.shards(shards))
    }

    /// The first `count` frames, and the fill value up to the end of their last step.
    fn cells(&self, count: usize) -> (u64, Vec<u8>) {
        let step_len = self.step_shape.iter().product::<u64>() as usize;
        let mut cells = self.frames[..count].concat();
        cells.resize(cells.len().next_multiple_of(step_len), 7);
        ((cells.len() / step_len) as u64, cells)
    }

    fn written_whole(&self) -> MemoryStore {
        let store = MemoryStore::default();
        let (steps, cells) = self.cells(self.frames.len());
        self.builder(steps).create(&store).unwrap().write(.., cells).unwrap();
        store
    }
}

#[test]
fn frames_give_the_bytes_of_one_write_and_store_each_object_once() {
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let case = Case::new(rng);
        let store = MemoryStore::default();
        let written = Arc::new(Mutex::new(Vec::new()));
        let log = written.clone();
        let hooked = Hooked::new(&store, move |action, key| {
            log.lock().unwrap().extend(is_chunk_write(action, key).then(|| key.to_owned()));
            Ok(())
        });
        let array = case.builder(0).create(Location::new(hooked)).unwrap();
        let mut stream = stream(&array, case.frame_ndim, None);
        case.frames.chunks(rng.usize(1..4)).for_each(|stack| stream.push(stack.concat()).unwrap());
        stream.finish().unwrap();

        assert_eq!(contents(&store), contents(&case.written_whole()), "seed {seed}");
        let mut written = written.lock().unwrap().clone();
        written.sort();
        assert!(written.is_sorted_by(|a, b| a < b), "seed {seed}: {written:?}");
    }
}

#[test]
fn what_is_flushed_is_read_by_others_and_a_new_stream_goes_on_from_any_frame() {
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let case = Case::new(rng);
        let store = MemoryStore::default();
        let array = case.builder(0).create(&store).unwrap();
        let mut writer = stream(&array, case.frame_ndim, None);
        for (nth, frame) in case.frames.iter().enumerate() {
            writer.push(frame.clone()).unwrap();
            if rng.usize(..case.frames.len()) >= 3 {
                continue;
            }
            writer.flush().unwrap();
            assert_eq!(all(&Array::open(&store).unwrap()), case.cells(nth + 1).1, "seed {seed}");
            if rng.bool() {
                let start = rng.usize(..=nth + 1);
                writer.finish().unwrap();
                writer = stream(&array, case.frame_ndim, Some(start as u64));
                case.frames[start..=nth].iter().for_each(|it| writer.push(it.clone()).unwrap());
            }
        }
        writer.finish().unwrap();
        assert_eq!(contents(&store), contents(&case.written_whole()), "seed {seed}");
    }
}

#[test]
fn frames_that_a_stream_does_not_replace_stay() {
    let builder = bytes_array(&[2, 3, 1]).chunks([2, 2, 1]).shards([2, 4, 1]);
    let array = builder.create_from(&MemoryStore::default(), [1_u8, 2, 3, 4, 5, 6]).unwrap();
    let mut stream = stream(&array, 1, Some(1));
    stream.push([8_u8, 9, 10]).unwrap();
    assert_eq!(all(&stream.finish().unwrap()), [1, 8, 9, 10, 5, 6]);
}

#[test]
fn a_push_returns_before_its_frame_is_stored() {
    let (release, released) = mpsc::channel::<()>();
    let released = Mutex::new(released);
    let hooked = Hooked::new(&MemoryStore::default(), move |action, key| {
        if is_chunk_write(action, key) {
            let _ = released.lock().unwrap().recv();
        }
        Ok(())
    });
    let array = bytes_array(&[0, 2]).chunks([1, 2]).create(Location::new(hooked)).unwrap();
    let mut stream = stream(&array, 1, None);
    stream.push([1_u8, 2]).unwrap();
    stream.push([3_u8, 4]).unwrap();
    assert_eq!(Array::open(array.location()).unwrap().shape(), [0, 2]);
    drop(release);
    assert_eq!(all(&stream.finish().unwrap()), [1, 2, 3, 4]);
}

#[test]
fn an_error_of_the_workers_reaches_the_caller_and_keeps_what_was_flushed() {
    let is_full = Arc::new(AtomicBool::new(false));
    let seen = is_full.clone();
    let store = MemoryStore::default();
    let hooked = Hooked::new(&store, move |action, key| {
        match is_chunk_write(action, key) && seen.load(Ordering::SeqCst) {
            true => Err(Error::io("write", key, std::io::ErrorKind::StorageFull.into())),
            false => Ok(()),
        }
    });
    let array = bytes_array(&[0, 2]).chunks([1, 2]).create(Location::new(hooked)).unwrap();
    let mut stream = stream(&array, 1, None);
    stream.push([1_u8, 2]).unwrap();
    stream.flush().unwrap();
    is_full.store(true, Ordering::SeqCst);
    stream.push([3_u8, 4]).unwrap();
    assert_fails(stream.flush(), &["c/1/0", "no storage space"]);
    assert_fails(stream.push([5_u8, 6]), &["earlier error"]);
    assert_eq!(all(&Array::open(&store).unwrap()), [1, 2]);
}

#[test]
fn mistakes_are_refused_and_do_no_harm() {
    let builder = bytes_array(&[0, 4, 1000]).chunks([1, 4, 1000]);
    let array = builder.create(&MemoryStore::default()).unwrap();
    let with = |change: fn(&mut StreamOptions)| {
        let mut options = StreamOptions::default();
        options.frame_ndim = Some(1);
        change(&mut options);
        array.stream_with(&options)
    };
    assert_fails(with(|it| it.frame_ndim = Some(3)), &["no axis to grow"]);
    assert_fails(with(|it| it.start = Some(1)), &["ends at frame 0"]);
    assert_fails(with(|it| it.memory = Some(3999)), &["4000 bytes"]);

    let mut stream = with(|it| it.memory = Some(4000)).unwrap();
    assert_fails(stream.push([1_u8; 999]), &["neither a frame of shape [1000]"]);
    assert_fails(stream.push([1.0_f32; 1000]), &["f32"]);
    stream.push([2_u8; 9000]).unwrap();
    assert_eq!(stream.finish().unwrap().read::<Vec<u8>>(s![.., 1, 0]).unwrap(), [2, 2, 0]);
}
