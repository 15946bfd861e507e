//! Tells when it pays to read ahead.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use zarr_store::{Disk, Store};

/// The disk's count of reads that had to wait, as it was before an array's last two calls.
#[derive(Debug)]
pub(crate) struct Stalls([AtomicU64; 2]);

impl Stalls {
    pub fn new(store: &dyn Store) -> Self {
        Self([store.as_disk().map_or(0, Disk::stalls); 2].map(AtomicU64::new))
    }

    pub fn begin_call(&self, store: &dyn Store) {
        if let Some(disk) = store.as_disk() {
            self.0[0].store(self.0[1].swap(disk.stalls(), Relaxed), Relaxed);
        }
    }

    /// The store's disk, if a read has waited for it in this call or the one before.
    pub fn slow_disk<'a>(&self, store: &'a dyn Store) -> Option<&'a dyn Disk> {
        store.as_disk().filter(|disk| disk.stalls() != self.0[0].load(Relaxed))
    }
}
