//! Memory that is too large for a thread to keep, and that threads share while a job runs.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

/// How many [`Reuse`]s there are.
static JOBS: AtomicUsize = AtomicUsize::new(0);
/// How many have ended beside others.
static ENDED: AtomicUsize = AtomicUsize::new(0);
/// Jobs may overlap for ever, so the spares are also freed each time that so many have ended.
const FREE_EVERY: usize = 256;

/// While one of these lives, large buffers and compressors are used again too, and not only the
/// 8 MiB of small ones that a thread may keep. Dropping the last one frees the spares.
// Hidden because it steers a pool of the whole process, whose policy may change.
#[doc(hidden)]
#[derive(Debug)]
pub struct Reuse(());

impl Reuse {
    /// Hold it for the length of a job on many large chunks.
    pub fn begin() -> Self {
        JOBS.fetch_add(1, Ordering::Relaxed);
        Self(())
    }
}

impl Drop for Reuse {
    fn drop(&mut self) {
        let is_last = JOBS.fetch_sub(1, Ordering::Relaxed) == 1;
        if !is_last && ENDED.fetch_add(1, Ordering::Relaxed) % FREE_EVERY != FREE_EVERY - 1 {
            return;
        }
        crate::buffer::LARGE_BLOCKS.free();
        #[cfg(feature = "zstd")]
        crate::codecs::zstd::LARGE_COMPRESSORS.free();
    }
}

/// The lock is only ever tried, so a fork cannot hang on it.
pub(crate) struct Spares<T>(Mutex<Vec<T>>);

impl<T> Spares<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    pub fn take(&self, choose: impl FnOnce(&mut Vec<T>) -> Option<T>) -> Option<T> {
        choose(&mut *self.0.try_lock().ok()?)
    }

    pub fn offer(&self, spare: T) {
        if JOBS.load(Ordering::Relaxed) > 0
            && let Ok(mut spares) = self.0.try_lock()
        {
            spares.push(spare);
        }
    }

    fn free(&self) {
        let spares = self.0.try_lock().map(|mut spares| std::mem::take(&mut *spares));
        drop(spares);
    }
}
