//! What a process has learnt of one server.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use super::hedge::Hedging;
#[cfg(any(feature = "http", feature = "s3", feature = "gcs", feature = "azure"))]
use super::window::Window;
use crate::PerProcess;

/// All stores on the server share it, and it lasts as long as any of them.
#[derive(Debug, Default)]
pub(crate) struct Link {
    pub(crate) hedging: Hedging,
    #[cfg(any(feature = "http", feature = "s3", feature = "gcs", feature = "azure"))]
    pub(crate) window: Window,
}

/// A store's hold on its link.
#[derive(Debug)]
pub(crate) struct HeldLink(PerProcess<Arc<Link>>);

impl HeldLink {
    pub(crate) fn new() -> Self {
        Self(PerProcess::new())
    }

    /// `server` is asked for its name at the first use.
    pub(crate) fn to(&self, server: impl FnOnce() -> String) -> Arc<Link> {
        let Ok(link) = self.0.get_or_try_init(|| Ok::<_, Infallible>(shared(server())));
        Arc::clone(&*link)
    }
}

fn shared(server: String) -> Arc<Link> {
    static LINKS: PerProcess<Mutex<HashMap<String, Weak<Link>>>> = PerProcess::new();
    let links = LINKS.get_or_default();
    let mut links = links.lock().unwrap_or_else(PoisonError::into_inner);
    links.get(&server).and_then(Weak::upgrade).unwrap_or_else(|| {
        links.retain(|_, link| link.strong_count() > 0);
        let link = Arc::default();
        links.insert(server, Arc::downgrade(&link));
        link
    })
}
