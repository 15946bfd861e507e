//! Streams whose frames fill several axes, and are encoded on other threads.

use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};

use fastrand::Rng;
use zarr_array::store::{Error, MemoryStore};
use zarr_array::{Array, ArrayBuilder, Group, Location, StreamOptions, StreamWriter, s};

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

    /// The store has the bytes of one write, and an attribute only if its frames cannot be counted.
    fn assert_is_in(&self, store: &MemoryStore, seed: u64) {
        let (steps, cells) = self.cells(self.frames.len());
        let (count, room) = (self.frames.len(), cells.len() / self.frames[0].len());
        let mut builder = self.builder(steps);
        if count < room {
            let array = Array::open(store).unwrap();
            let expected = format!("partial  /: a stream has filled {count} of its {room} frames");
            assert_eq!(findings(&array), [expected], "seed {seed}");
            let record = array.attributes()[StreamWriter::ATTRIBUTE].clone();
            builder = builder.attribute(StreamWriter::ATTRIBUTE, record);
        } else if cells.iter().all(|&cell| cell == 7) {
            builder = builder.attribute(StreamWriter::ATTRIBUTE, "complete");
        }
        let whole = MemoryStore::default();
        builder.create_from(&whole, cells).unwrap();
        assert_eq!(contents(store), contents(&whole), "seed {seed}");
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

        case.assert_is_in(&store, seed);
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
        case.assert_is_in(&store, seed);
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
    // A quick worker has failed before `push` returns.
    let outcome = stream.push([3_u8, 4]).and_then(|()| stream.flush());
    assert_fails(outcome, &["c/1/0", "no storage space"]);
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

fn findings(array: &Array) -> Vec<String> {
    let found = zarr_tools::verify(array.location()).unwrap();
    found.iter().map(ToString::to_string).collect()
}

#[test]
fn streams_fill_an_array_of_full_length_one_after_another() {
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let mut case = Case::new(rng);
        // Frames of the fill value are not stored, and still count.
        let dark = rng.usize(..=case.frames.len());
        case.frames[..dark].iter_mut().for_each(|frame| frame.fill(7));
        let store = MemoryStore::default();
        let steps = case.cells(case.frames.len()).0;
        let array = case.builder(rng.u64(..=steps)).create(&store).unwrap();
        let mut done = 0;
        for frames in case.frames.chunks(rng.usize(1..9)) {
            let mut writer = stream(&array, case.frame_ndim, None);
            assert_eq!(writer.position(), done, "seed {seed}");
            writer.push(frames.concat()).unwrap();
            writer.finish().unwrap();
            done += frames.len() as u64;
        }
        case.assert_is_in(&store, seed);
    }
}

#[test]
fn a_stream_that_stops_at_any_write_is_continued_without_loss() {
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let case = Case::new(rng);
        let store = MemoryStore::default();
        let steps = if rng.bool() { case.cells(case.frames.len()).0 } else { 0 };
        let array = case.builder(steps).create(&store).unwrap();
        let allowed = AtomicIsize::new(rng.isize(0..30));
        let dying = Hooked::new(&store, move |action, _| match action {
            "put" | "delete" if allowed.fetch_sub(1, Ordering::SeqCst) <= 0 => Err(Error::ReadOnly),
            _ => Ok(()),
        });
        let mut first = stream(&Array::open(Location::new(dying)).unwrap(), case.frame_ndim, None);
        let mut flushed = 0;
        for frames in case.frames.chunks(rng.usize(1..6)) {
            if first.push(frames.concat()).and_then(|()| first.flush()).is_err() {
                break;
            }
            flushed += frames.len();
        }
        drop(first);
        let mut second = stream(&array, case.frame_ndim, None);
        let position = second.position() as usize;
        assert!((flushed..=case.frames.len()).contains(&position), "seed {seed}");
        case.frames[position..].iter().for_each(|frame| second.push(frame.clone()).unwrap());
        second.finish().unwrap();
        case.assert_is_in(&store, seed);
    }
}

#[test]
fn a_stream_never_replaces_what_something_else_has_written() {
    let create =
        || bytes_array(&[2, 3, 1]).chunks([2, 2, 1]).create(&MemoryStore::default()).unwrap();
    let written = create();
    written.write(s![1, 2], 9_u8).unwrap();
    assert_eq!(stream(&written, 1, None).position(), 6);

    let repaired = create();
    stream(&repaired, 1, None).push([1_u8]).unwrap();
    assert_eq!(findings(&repaired), ["partial  /: a stream has filled 1 of its 6 frames"]);
    let mut options = StreamOptions::default();
    options.frame_ndim = Some(2);
    assert_fails(repaired.stream_with(&options), &["stopped at frame 1", "`start`"]);
    repaired.write(s![0, 1], 9_u8).unwrap();
    let mut writer = stream(&repaired, 1, None);
    writer.push([2_u8, 3, 4]).unwrap();
    assert_eq!(all(&writer.finish().unwrap()), [1, 9, 0, 0, 0, 0, 2, 3, 4]);
    assert_eq!(findings(&repaired), [""; 0]);
}

#[test]
fn a_second_stream_is_refused_until_the_first_has_ended() {
    let array = bytes_array(&[2, 1]).chunks([1, 1]).create(&MemoryStore::default()).unwrap();
    let mut first = array.stream(0).unwrap();
    first.push([1_u8]).unwrap();
    assert_fails(Array::open(array.location()).unwrap().stream(0), &["another stream"]);
    first.finish().unwrap();
    array.stream(0).unwrap().push([2_u8]).unwrap();
    assert_eq!(all(&array), [1, 2]);
}

#[test]
fn consolidated_metadata_follows_each_flush_and_a_failure_is_told() {
    let (writes, is_protected) = (Arc::new(AtomicIsize::new(0)), Arc::new(AtomicBool::new(false)));
    let (count, refuses) = (writes.clone(), is_protected.clone());
    let root = Location::new(Hooked::new(&MemoryStore::default(), move |action, key| {
        let is_of_group = (action, key) == ("put", "zarr.json");
        count.fetch_add(is_of_group.into(), Ordering::SeqCst);
        if is_of_group && refuses.load(Ordering::SeqCst) { Err(Error::ReadOnly) } else { Ok(()) }
    }));
    let array = bytes_array(&[0]).chunks([1]).create(root.join("a").unwrap()).unwrap();
    Group::open(&root).unwrap().consolidate().unwrap();
    writes.store(0, Ordering::SeqCst);
    let trusting = root.with_options(|options| options.use_consolidated = Some(true));
    let copied_length = || Group::open(&trusting).unwrap().array("a").unwrap().shape()[0];

    let mut stream = array.stream(0).unwrap();
    stream.push([1_u8; 20]).unwrap();
    stream.flush().unwrap();
    stream.flush().unwrap();
    assert_eq!((writes.load(Ordering::SeqCst), copied_length()), (1, 20));
    is_protected.store(true, Ordering::SeqCst);
    stream.push(2_u8).unwrap();
    stream.flush().unwrap();
    assert!(stream.warning().unwrap().contains("consolidate that group again"));
    is_protected.store(false, Ordering::SeqCst);
    assert_eq!((stream.finish().unwrap().warning(), copied_length()), (None, 21));
}
