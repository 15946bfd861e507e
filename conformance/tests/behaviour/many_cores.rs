//! What keeps many cores busy. Each test holds one piece of work back until another has begun, or
//! counts threads.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, Condvar, Mutex};
use std::thread::ThreadId;
use std::time::Duration;

use zarr_array::codec::{Codec, Fault, Registry, Sink};
use zarr_array::store::{Error, MemoryStore, Store};
use zarr_array::{
    Array, ArrayBuilder, CodecSpec, DataType, Location, Monitor, StreamOptions, Threads, s,
};
use zarr_image::{ImageOptions, Method};
use zarr_tools::{CopyOptions, CopyPlan};

use crate::support::*;

const CHUNK: u64 = 64 << 10;

/// What has happened so far.
#[derive(Debug, Clone, Default)]
struct Events(Arc<(Mutex<Seen>, Condvar)>);

#[derive(Debug, Default)]
struct Seen {
    codec_calls: usize,
    codec_threads: HashSet<ThreadId>,
    keys: BTreeSet<String>,
}

impl Events {
    fn with<T>(&self, change: impl FnOnce(&mut Seen) -> T) -> T {
        let result = change(&mut self.0.0.lock().unwrap());
        self.0.1.notify_all();
        result
    }

    /// The limit only turns a hang into a failure.
    fn wait_until(&self, holds: impl Fn(&Seen) -> bool) {
        let (seen, limit) = (self.0.0.lock().unwrap(), Duration::from_secs(120));
        let (seen, wait) = self.0.1.wait_timeout_while(seen, limit, |seen| !holds(seen)).unwrap();
        drop(seen);
        assert!(!wait.timed_out(), "nothing else went on meanwhile");
    }

    /// With four threads and this as a codec.
    fn location(&self, store: impl Store) -> Location {
        let events = self.clone();
        Location::new(store).with_options(|options| {
            options.threads = Threads::new(4);
            options.registry = Registry::default().with("noted", move |_, _| Ok(events.clone()));
        })
    }

    /// A store in which `action` on the key `first` waits until that on `second` has begun.
    fn overtaking(
        &self,
        inner: &MemoryStore,
        action: &'static str,
        [first, second]: [&'static str; 2],
    ) -> Hooked {
        let events = self.clone();
        Hooked::new(inner, move |this, key| {
            if this == action {
                events.with(|seen| seen.keys.insert(key.to_owned()));
                events.wait_until(|seen| key != first || seen.keys.contains(second));
            }
            Ok(())
        })
    }
}

impl Codec for Events {
    fn encode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Result<(), Fault> {
        self.with(|seen| {
            seen.codec_calls += 1;
            seen.codec_threads.insert(std::thread::current().id());
        });
        output.extend(input)
    }

    fn decode(&self, input: &[u8], shape: &[u64], output: &mut Sink) -> Result<(), Fault> {
        self.encode(input, shape, output)
    }
}

fn noted(shape: &[u64]) -> ArrayBuilder {
    bytes_array(shape).compressors([CodecSpec::new("noted")])
}

fn ramp(len: u64) -> Vec<u8> {
    (0..len).map(|at| (at % 251) as u8 + 1).collect()
}

#[test]
fn appends_encode_on_the_same_threads() {
    let events = Events::default();
    let location = events.location(MemoryStore::default());
    let mut array = noted(&[0]).chunks([CHUNK]).create(location).unwrap();
    for _ in 0..20 {
        array.append(0, vec![1_u8; 8 * CHUNK as usize]).unwrap();
    }
    assert!(events.with(|seen| seen.codec_threads.len()) <= 4);
}

#[test]
fn appends_from_the_tasks_of_a_pool_do_not_wait_for_themselves() {
    let pool = Arc::new(rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap());
    for threads in [Threads::new(2), pool.clone().into()] {
        let location = Location::new(MemoryStore::default()).with_options(|options| {
            options.threads = threads;
            options.conflict_timeout = Duration::from_secs(60);
        });
        let array = &bytes_array(&[0]).chunks([CHUNK]).create(&location).unwrap();
        let append = || _ = array.clone().append(0, vec![1_u8; 4 * CHUNK as usize]).unwrap();
        pool.in_place_scope(|scope| {
            (0..16).for_each(|_| scope.spawn(|_| append()));
            append();
        });
        assert_eq!(Array::open(location).unwrap().shape(), [17 * 4 * CHUNK]);
    }
}

#[test]
fn a_stream_encodes_the_next_shard_while_one_is_stored() {
    let events = Events::default();
    let waiting = events.clone();
    let store = Hooked::new(&MemoryStore::default(), move |action, key| {
        if (action, key) == ("put", "c/0/0") {
            waiting.with(|seen| seen.keys.insert(key.to_owned()));
            waiting.wait_until(|seen| seen.codec_calls >= 7);
        }
        Ok(())
    });
    let builder = noted(&[0, CHUNK]).chunks([1, CHUNK]).shards([4, CHUNK]);
    let array = builder.create(events.location(store)).unwrap();
    let mut stream = array.stream_with(&StreamOptions::default()).unwrap();
    let values = ramp(8 * CHUNK);
    let (first, second) = values.split_at(values.len() / 2);
    stream.push(first).unwrap();
    events.wait_until(|seen| !seen.keys.is_empty());
    stream.push(second).unwrap();
    assert!(all(&stream.finish().unwrap()) == values);
}

#[test]
fn a_stream_whose_store_panics_fails() {
    let store = Hooked::new(&MemoryStore::default(), |action, key| {
        assert_ne!((action, key), ("put", "c/0/0"), "this is meant to fail");
        Ok(())
    });
    let array = bytes_array(&[0, 1]).chunks([2, 1]).create(Location::new(store)).unwrap();
    let mut stream = array.stream_with(&StreamOptions::default()).unwrap();
    stream.push([1_u8]).unwrap();
    assert_fails(stream.finish(), &["thread has failed"]);
}

/// 1024 chunks of 64 bytes in a remote store.
fn small_remote_chunks(
    events: &Events,
    hook: impl Fn(&str, &str) -> Result<(), Error> + Send + Sync + 'static,
) -> Array {
    let inner = MemoryStore::default();
    let near = Events::default().location(inner.clone());
    noted(&[CHUNK]).chunks([64]).create_from(near, ramp(CHUNK)).unwrap();
    let mut store = Hooked::new(&inner, hook);
    store.capabilities.remote = true;
    Array::open(events.location(store)).unwrap()
}

#[test]
fn many_small_remote_chunks_are_decoded_on_several_threads() {
    let events = Events::default();
    let waiting = events.clone();
    let array = small_remote_chunks(&events, move |_, key| {
        waiting.wait_until(|seen| key != "c/0" || !seen.codec_threads.is_empty());
        Ok(())
    });
    let monitor = Monitor::default();
    assert!(monitor.watch(|| all(&array)) == ramp(CHUNK));
    assert_eq!(monitor.progress(), (CHUNK, CHUNK));
    assert!((2..=4).contains(&events.with(|seen| seen.codec_threads.len())));

    // A few are not worth a thread.
    events.with(|seen| seen.codec_threads.clear());
    array.read::<Vec<u8>>(s![64..6400]).unwrap();
    assert_eq!(
        events.with(|seen| seen.codec_threads.clone()),
        [std::thread::current().id()].into()
    );
}

#[test]
fn a_failure_or_a_cancellation_on_any_of_those_threads_ends_the_read() {
    for failing in ["c/0", "c/500", "c/1023"] {
        let refuse =
            move |_: &str, key: &str| if key == failing { Err(Error::ReadOnly) } else { Ok(()) };
        let array = small_remote_chunks(&Events::default(), refuse);
        assert_fails(array.read::<Vec<u8>>(..), &[&Error::ReadOnly.to_string()]);
    }
    let monitor = Monitor::default();
    let cancelling = monitor.clone();
    let array = small_remote_chunks(&Events::default(), move |_, key| {
        if key == "c/500" {
            cancelling.cancel();
        }
        Ok(())
    });
    assert_fails(monitor.watch(|| array.read::<Vec<u8>>(..)), &["cancelled"]);
}

#[test]
fn a_copy_goes_on_while_a_block_is_stored() {
    let events = Events::default();
    let source = events.location(MemoryStore::default());
    bytes_array(&[64 * CHUNK]).chunks([CHUNK]).create_from(&source, ramp(64 * CHUNK)).unwrap();
    // The memory has no room for both at once, unless the chunks between them have left it.
    let store = events.overtaking(&MemoryStore::default(), "put", ["c/0", "c/63"]);
    let target = events.location(store).with_options(|options| options.memory = 20 * CHUNK);
    let mut plan = CopyPlan::new(&source, &target, &CopyOptions::default()).unwrap();
    plan.lay_out(|_, builder| builder.compressors([CodecSpec::new("noted")])).unwrap();
    plan.run().unwrap();
    assert!(all(&Array::open(target).unwrap()) == ramp(64 * CHUNK));
}

#[test]
fn a_pyramid_makes_blocks_side_by_side() {
    // Each plane is a block.
    let (events, inner) = (Events::default(), MemoryStore::default());
    let builder = Array::builder([2, 2048, 2048], DataType::UInt64).compressors([]);
    let array = builder.chunks([1, 256, 256]).create(&inner).unwrap();
    array.write(s![.., 0, 0], [3_u64, 5]).unwrap();
    let source = events.location(events.overtaking(&inner, "get", ["c/0/0/0", "c/1/0/0"]));
    let mut options = ImageOptions::default();
    (options.axes, options.levels) = (Some("tyx".into()), Some(2));
    (options.method, options.compressors) = (Some(Method::Nearest), Some(Vec::new()));
    let image = events.location(MemoryStore::default());
    zarr_image::pyramid(&source, &image, &options).unwrap();
    let halved = Array::open(image.join("1").unwrap()).unwrap();
    assert_eq!(halved.read::<Vec<u64>>(s![.., 0, 0]).unwrap(), [3, 5]);
}
