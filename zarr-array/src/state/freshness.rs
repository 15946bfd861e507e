//! When a handle last saw its stored document, and whether it has met a newer object since.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{SystemTime, UNIX_EPOCH};

use arc_swap::ArcSwapOption;

use super::State;

/// Times are in nanoseconds since 1970.
#[derive(Debug)]
pub(crate) struct Freshness {
    /// 0 until the first look, if the metadata came from elsewhere.
    document_seen: AtomicU64,
    newest_object: AtomicU64,
    pub last_look: ArcSwapOption<Look>,
}

/// A look at the document that found nothing wrong.
#[derive(Debug)]
pub(crate) struct Look {
    pub fingerprints: Option<Fingerprints>,
    pub found: Found,
}

/// Those of the main document and of `.zattrs`.
pub(crate) type Fingerprints = (Vec<u8>, Vec<u8>);

#[derive(Debug, Clone)]
pub(crate) enum Found {
    Unchanged,
    Newer(Arc<State>),
    /// A web server may have no documents but the consolidated ones.
    OnlyConsolidated,
}

fn nanos(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as u64)
}

impl Freshness {
    pub fn new(has_seen_document: bool) -> Self {
        let seen = if has_seen_document { nanos(SystemTime::now()) } else { 0 };
        Self { document_seen: seen.into(), newest_object: 0.into(), last_look: None.into() }
    }

    pub fn has_seen_document(&self) -> bool {
        self.document_seen.load(Relaxed) > 0
    }

    pub fn has_met_newer_object(&self) -> bool {
        self.newest_object.load(Relaxed) >= self.document_seen.load(Relaxed)
    }

    /// An object with no time may have been stored just now.
    pub fn note_object(&self, stored_by: Option<SystemTime>) {
        let time = nanos(stored_by.unwrap_or_else(SystemTime::now));
        // Most objects are older, and the workers then share the cache line.
        if time >= self.document_seen.load(Relaxed) {
            self.newest_object.fetch_max(time, Relaxed);
        }
    }

    pub fn note_look(&self) {
        self.document_seen.fetch_max(nanos(SystemTime::now()), Relaxed);
    }

    /// Spares the first read its look. `fingerprint` was taken before the handle's own `zarr.json`
    /// was read.
    pub fn note_document(&self, fingerprint: Option<Vec<u8>>) {
        if let Some(main) = fingerprint {
            let look = Look { fingerprints: Some((main, Vec::new())), found: Found::Unchanged };
            self.last_look.store(Some(Arc::new(look)));
        }
    }

    /// Returns what to call if the look succeeds. It vouches only for what was read before now.
    pub fn begin_look(&self) -> impl FnOnce(Look) {
        let (now, newest) = (nanos(SystemTime::now()), self.newest_object.load(Relaxed));
        move |look| {
            self.last_look.store(Some(Arc::new(look)));
            self.document_seen.fetch_max(now, Relaxed);
            // If the store's clock is ahead, reads of other objects need not pay for it.
            let _ = self.newest_object.compare_exchange(newest, 0, Relaxed, Relaxed);
        }
    }
}
