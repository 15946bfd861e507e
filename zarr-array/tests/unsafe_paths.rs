//! Calls that reach `unsafe` code, few and small enough for Miri. They use no file and no C.

use std::pin::Pin;
use std::sync::{Arc, Condvar, Mutex};
use std::task::{Context, Waker};
use std::time::Duration;

use zarr_array::codec::{Codec, Fault, Registry, Sink};
use zarr_array::ndarray::{self, Array2};
use zarr_array::store::{self, ByteRange, Capabilities, Fetched, MemoryStore, Store, Version};
use zarr_array::{Array, ArrayBuilder, AsyncArray, CodecSpec, DataType, Location, Threads, s};

/// A chunk of this many bytes is worth a worker.
const WIDTH: usize = 128 << 10;

fn on_workers(store: impl Store) -> Location {
    Location::new(store).with_options(|options| options.threads = Threads::new(3))
}

fn rows() -> ArrayBuilder {
    Array::builder([4, WIDTH as u64], DataType::UInt8).chunks([1, WIDTH as u64]).compressors([])
}

fn rows_of(values: &[u8]) -> Vec<u8> {
    Vec::from_iter(values.iter().map(|&value| vec![value; WIDTH])).concat()
}

#[test]
fn workers_fill_their_own_places_of_one_result() {
    let array = rows().fill_value(9).create(on_workers(MemoryStore::default())).unwrap();
    array.write(s![..3], rows_of(&[1, 2, 3])).unwrap();
    assert!(array.read::<Vec<u8>>(s![..;-1]).unwrap() == rows_of(&[9, 3, 2, 1]));
    let batch = array.read_batch::<Vec<u8>>(&[s![[2, 0, 2]], s![1..]]).unwrap();
    assert!(batch == [rows_of(&[3, 1, 3]), rows_of(&[2, 3, 9])]);
}

#[test]
fn strings_reach_their_places() {
    let builder = Array::builder([5], DataType::String).chunks([2]).compressors([]);
    let array = builder.create(on_workers(MemoryStore::default())).unwrap();
    array.write(s![1..4], ["a", "bb", "ccc"]).unwrap();
    assert_eq!(array.read::<Vec<String>>(s![..;-1]).unwrap(), ["", "ccc", "bb", "a", ""]);
}

#[test]
fn two_threads_read_into_views_that_interleave() {
    let builder = Array::builder([2, 2], DataType::UInt16).chunks([1, 2]).compressors([]);
    let array = builder.create_from(on_workers(MemoryStore::default()), [1_u16, 2, 3, 4]).unwrap();
    let mut canvas = Array2::<u16>::zeros((2, 4));
    let (mut even, mut odd) =
        canvas.multi_slice_mut((ndarray::s![.., ..;2], ndarray::s![..;-1, 1..;2]));
    std::thread::scope(|scope| {
        scope.spawn(|| array.read_into(.., &mut even).unwrap());
        array.read_into(.., &mut odd).unwrap();
    });
    assert_eq!(canvas, ndarray::array![[1, 3, 2, 4], [3, 1, 4, 2]]);
}

#[test]
fn a_shuffle_in_vectors_puts_the_same_byte_of_each_element_together() {
    let elements = Vec::from_iter((0..70_u32).map(|at| at * 0x0103_0507));
    let shuffle = CodecSpec::new("numcodecs.shuffle").with("elementsize", 4);
    let store = MemoryStore::default();
    let builder = Array::builder([70], DataType::UInt32).chunks([70]).compressors([shuffle]);
    let array = builder.create_from(&store, &elements).unwrap();
    let planes = (0..4).flat_map(|byte| elements.iter().map(move |it| it.to_le_bytes()[byte]));
    let stored = store.get("c/0", ByteRange::ALL, None).unwrap().unwrap().bytes;
    assert_eq!(stored, Vec::from_iter(planes));
    assert_eq!(array.read::<Vec<u32>>(..).unwrap(), elements);
}

/// The remote driver lends a plan's data to the workers.
#[derive(Debug)]
struct Remote(MemoryStore);

impl Store for Remote {
    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::default();
        capabilities.remote = true;
        capabilities
    }

    fn get(
        &self,
        key: &str,
        range: ByteRange,
        seen: Option<&Version>,
    ) -> Result<Option<Fetched>, store::Error> {
        self.0.get(key, range, seen)
    }
}

#[derive(Debug, Default)]
struct Decodes {
    is_open: bool,
    begun: usize,
    ended: usize,
}

/// A codec that changes nothing, and holds each worker in the middle of decoding until it is opened.
#[derive(Debug, Clone, Default)]
struct Gate(Arc<(Mutex<Decodes>, Condvar)>);

impl Gate {
    fn with<T>(&self, change: impl FnOnce(&mut Decodes) -> T) -> T {
        let result = change(&mut self.0.0.lock().unwrap());
        self.0.1.notify_all();
        result
    }

    fn wait_until(&self, holds: impl Fn(&Decodes) -> bool) {
        drop(self.0.1.wait_while(self.0.0.lock().unwrap(), |decodes| !holds(decodes)));
    }

    /// A remote array whose rows hold 1 to 4.
    fn array(&self) -> AsyncArray {
        let (store, gate) = (MemoryStore::default(), self.clone());
        let registry = Registry::default().with("test.gate", move |_, _| Ok(gate.clone()));
        let knowing =
            |location: Location| location.with_options(|it| it.registry = registry.clone());
        let builder = rows().compressors([CodecSpec::new("test.gate")]);
        builder.create_from(knowing(on_workers(store.clone())), rows_of(&[1, 2, 3, 4])).unwrap();
        Array::open(knowing(on_workers(Remote(store)))).unwrap().into()
    }

    /// Polls until a worker is at the gate.
    fn reach(&self, mut read: Pin<&mut impl Future>) {
        while self.with(|decodes| decodes.begun == 0) {
            assert!(read.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
            std::thread::yield_now();
        }
    }
}

impl Codec for Gate {
    fn encode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Result<(), Fault> {
        output.extend(input)
    }

    fn decode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Result<(), Fault> {
        self.with(|decodes| decodes.begun += 1);
        self.wait_until(|decodes| decodes.is_open);
        let outcome = output.extend(input);
        self.with(|decodes| decodes.ended += 1);
        outcome
    }
}

#[test]
fn a_read_that_is_dropped_waits_for_its_workers() {
    let gate = Gate::default();
    let array = gate.array();
    let mut read = Box::pin(array.read::<Vec<u8>>(..));
    gate.reach(read.as_mut());
    std::thread::scope(|scope| {
        // A drop that did not wait would have this long to free what the workers write to.
        scope.spawn(|| {
            std::thread::sleep(Duration::from_millis(100));
            gate.with(|decodes| decodes.is_open = true);
        });
        drop(read);
        let (begun, ended) = gate.with(|decodes| (decodes.begun, decodes.ended));
        assert_eq!(ended, begun);
    });
    assert!(pollster::block_on(array.read::<Vec<u8>>(..)).unwrap() == rows_of(&[1, 2, 3, 4]));
}

/// Only a checker of memory can fail this.
#[test]
fn a_read_that_is_leaked_keeps_all_that_its_workers_use() {
    let gate = Gate::default();
    let array = Box::new(gate.array());
    let selections = Box::new([s![..]]);
    let mut read = Box::pin(array.read_batch::<Vec<u8>>(&*selections));
    gate.reach(read.as_mut());
    std::mem::forget(read);
    drop((array, selections));
    gate.with(|decodes| decodes.is_open = true);
    gate.wait_until(|decodes| decodes.ended == decodes.begun);
}
