//! Guards speed by counting: small calls must not cost more as a shard holds more chunks.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Arc;

use zarr_array::store::{CountingStore, MemoryStore};
use zarr_array::{Array, DataType, Location, Threads, s};

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every call goes on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: as the caller promises.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as the caller promises.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The allocations and store calls of a one-element write, a cold read and a warm one.
fn costs(side: u64) -> [(u64, u64); 3] {
    let store = CountingStore::new(Arc::new(MemoryStore::default()));
    let location =
        Location::new(store.clone()).with_options(|options| options.threads = Threads::new(1));
    let array = Array::builder([side; 3], DataType::UInt8)
        .chunks([1; 3])
        .shards([side; 3])
        .compressors([])
        .create(location)
        .unwrap();
    array.write(.., 1_u8).unwrap();
    let measure = |call: &dyn Fn()| {
        store.take_counts();
        let before = ALLOCATIONS.get();
        call();
        let (allocations, counts) = (ALLOCATIONS.get() - before, store.take_counts());
        (allocations, counts.reads + counts.checks + counts.writes)
    };
    let write = || array.write(s![3, 4, 5], 2_u8).unwrap();
    let read = || assert_eq!(array.read::<u8>(s![3, 4, 5]).unwrap(), 2);
    // The first round fills this thread's spare buffers.
    let round = || [measure(&write), measure(&read), measure(&read)];
    round();
    round()
}

#[test]
fn small_calls_cost_the_same_in_a_shard_of_64_times_the_chunks() {
    let (small, large) = (costs(8), costs(32));
    assert!(
        small.iter().zip(&large).all(|(small, large)| large.0 <= small.0 && large.1 == small.1),
        "{small:?} and {large:?}"
    );
    assert_eq!(large.map(|(_, calls)| calls), [3, 2, 2]);
}
