//! A cancelled call leaves no upload behind, even if its process ends at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;

use zarr_array::store::{
    self, ByteRange, Bytes, Capabilities, Condition, Fetched, Listable, MemoryStore, Pending,
    Store, Upload, Version, Writable,
};
use zarr_array::{Error, Location, Monitor};

use crate::numbers;

type Result<T> = std::result::Result<T, store::Error>;

/// A bucket whose user cancels while the answer that begins an upload is on its way.
#[derive(Debug, Clone, Default)]
struct Interrupted {
    objects: MemoryStore,
    monitor: Monitor,
    has_upload: Arc<AtomicBool>,
}

impl Store for Interrupted {
    fn capabilities(&self) -> Capabilities {
        let mut capabilities = self.objects.capabilities();
        capabilities.remote = true;
        capabilities
    }

    fn get(&self, key: &str, range: ByteRange, seen: Option<&Version>) -> Result<Option<Fetched>> {
        self.objects.get(key, range, seen)
    }

    fn is_current(&self, key: &str, version: &Version) -> Result<bool> {
        self.objects.is_current(key, version)
    }

    fn as_writable(&self) -> Option<&dyn Writable> {
        Some(self)
    }

    fn as_listable(&self) -> Option<&dyn Listable> {
        Some(&self.objects)
    }
}

impl Writable for Interrupted {
    fn put(&self, key: &str, pieces: &[&[u8]], condition: Condition) -> Result<()> {
        self.objects.put(key, pieces, condition)
    }

    fn delete(&self, key: &str, condition: Condition) -> Result<()> {
        self.objects.delete(key, condition)
    }

    fn upload(&self, _: String, _: Condition) -> Pending<Option<Box<dyn Upload>>> {
        let (store, mut polls) = (self.clone(), 0);
        Box::pin(std::future::poll_fn(move |context| {
            polls += 1;
            match polls {
                1 => {
                    store.has_upload.store(true, Ordering::Relaxed);
                    store.monitor.cancel();
                }
                // The driver has woken to look at its monitor.
                2 => context.waker().wake_by_ref(),
                _ => return Poll::Ready(Ok(Some(Box::new(store.clone()) as _))),
            }
            Poll::Pending
        }))
    }
}

impl Upload for Interrupted {
    fn append(&self, _: Vec<Bytes>) -> Pending<()> {
        Box::pin(std::future::pending())
    }

    fn finish(&self) -> Pending<()> {
        Box::pin(std::future::pending())
    }

    fn abort(&self) -> Pending<()> {
        self.has_upload.store(false, Ordering::Relaxed);
        Box::pin(async { Ok(()) })
    }
}

#[test]
fn an_upload_that_is_cancelled_as_it_begins_is_aborted() {
    let bucket = Interrupted::default();
    let builder = numbers(&[32 << 20]).chunks([32 << 20]);
    let array = builder.create(Location::new(bucket.clone())).unwrap();
    let outcome = bucket.monitor.watch(|| array.write(.., 1_u32));
    assert!(matches!(outcome, Err(Error::Cancelled)), "{outcome:?}");
    assert!(!bucket.has_upload.load(Ordering::Relaxed));
}
