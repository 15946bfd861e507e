//! What the remote driver keeps for one call.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_util::future::{Either, join_all, select};
use rayon::ThreadPool;
use zarr_store::Pending;

use super::{Io, TICK, timer};
use crate::{Error, Location, Options, Result, Threads};
use zarr_memory::{Budget, Limits, Share, open_files_allowed};

/// How long a call waits with nothing moving, before it suspects that nothing will.
const STALL: Duration = Duration::from_secs(1);
/// How long a call that has been cancelled, or one that has failed, waits for its clean-up.
const CANCELLED_CLEAN_UP: Duration = Duration::from_millis(500);
const FAILED_CLEAN_UP: Duration = Duration::from_secs(10);
/// The bytes under way shrink no further than the first number, and begin at the second. That is
/// high, because to work up to it would take a short call several round trips.
const DOWNLOADS: [u64; 2] = [128 << 20, 1 << 30];
const UPLOADS: [u64; 2] = [256 << 20, 512 << 20];

pub(super) struct Remote {
    stores: HashMap<usize, Arc<StoreShare>>,
    /// `None` if heavy work is done on the thread that polls.
    pub pool: Option<Arc<ThreadPool>>,
    /// Keeps this call's queue in the pool short, so that other calls get their turn.
    pub offloads: Share,
    /// How many tasks of one list are polled at a time.
    pub window: usize,
    /// Requests that undo what a dropped plan has left, such as an unfinished upload.
    pub clean_up: Mutex<Vec<Pending<()>>>,
}

/// A call's shares in the budgets of one server.
pub(super) struct StoreShare {
    pub requests: Share,
    pub downloads: Share,
    pub uploads: Share,
}

fn store_id(location: &Location) -> usize {
    Arc::as_ptr(location.store()).addr()
}

/// A client keeps its sockets open, and a copy has two stores with two clients each.
pub(super) fn max_requests(location: &Location) -> usize {
    location.options().network.max_requests.clamp(1, 1 << 16).min(open_files_allowed())
}

/// The host or the bucket, so that a join of many arrays there asks no more of it than one array.
fn server_of(location: &Location) -> String {
    let mut address = location.store_identity();
    let host = address.find("://").map_or(0, |at| at + 3);
    address.truncate(address[host..].find('/').map_or(address.len(), |at| host + at));
    address
}

impl StoreShare {
    fn new(server: &str, location: &Location, is_task: bool) -> Self {
        let Options { network, memory, .. } = *location.options();
        let share = |kind, limits| Budget::shared(server, kind, limits).share();
        let bytes = |[least, first]: [u64; 2], most: u64| {
            // A job on whole arrays, such as a copy, has its own bound on memory.
            let of_job = if is_task { least.max(memory / 4) } else { u64::MAX };
            Limits::new(least, first, most.min(of_job))
        };
        // A bucket is made for many requests at a time. A web server may not be.
        let name = location.to_string().to_lowercase();
        let is_bucket = name.contains("://") && !name.starts_with("http");
        let first = network.initial_requests.unwrap_or(if is_bucket { 256 } else { 64 }) as u64;
        Self {
            requests: share("requests", Limits::new(first, first, max_requests(location) as u64)),
            downloads: share("downloads", bytes(DOWNLOADS, network.max_bytes)),
            uploads: share("uploads", bytes(UPLOADS, network.max_upload_bytes)),
        }
    }
}

impl Remote {
    /// `None` if no store is remote.
    pub fn new(
        locations: &[&Location],
        threads: &Threads,
        may_block: bool,
        is_task: bool,
    ) -> Result<Option<Box<Self>>> {
        let remote = || locations.iter().copied().filter(|location| location.is_remote());
        let Some(requests) = remote().map(max_requests).max() else { return Ok(None) };
        timer::start()?;
        let pool = match may_block {
            // A thread of the pool works for itself, since all the others may be waiting like it.
            true => threads.shared_pool()?.filter(|pool| pool.current_thread_index().is_none()),
            false => Some(threads.pool()?),
        };
        let mut stores = HashMap::new();
        let mut servers = HashMap::new();
        for location in remote() {
            stores.entry(store_id(location)).or_insert_with(|| {
                let key = (server_of(location), location.options().network);
                let share = |(server, _): &(String, _)| {
                    Arc::new(StoreShare::new(server, location, is_task))
                };
                servers.entry(key).or_insert_with_key(share).clone()
            });
        }
        Ok(Some(Box::new(Self {
            stores,
            offloads: Budget::new(2 * threads.count() as u64).share(),
            clean_up: Mutex::default(),
            pool,
            window: 2 * requests,
        })))
    }

    /// `None` for a local store.
    pub fn share(&self, location: &Location) -> Option<&StoreShare> {
        self.stores.get(&store_id(location)).map(Arc::as_ref)
    }

    /// Runs `plan`, or drops it once the call is cancelled, which ends its requests.
    pub async fn supervise<T>(
        &self,
        io: Io<'_>,
        plan: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let outcome = match select(pin!(plan), pin!(self.until_cancelled(io))).await {
            Either::Left((outcome, _)) => outcome,
            Either::Right(_) => Err(Error::Cancelled),
        };
        let clean_up =
            std::mem::take(&mut *self.clean_up.lock().unwrap_or_else(PoisonError::into_inner));
        if !clean_up.is_empty() {
            let patience = if io.is_cancelled() { CANCELLED_CLEAN_UP } else { FAILED_CLEAN_UP };
            select(join_all(clean_up), io.call.system.sleep(patience)).await;
        }
        outcome
    }

    async fn until_cancelled(&self, io: Io<'_>) {
        let pause = if io.call.watch.is_some() { TICK } else { STALL };
        loop {
            for _ in 0..STALL.as_millis() / pause.as_millis() {
                io.call.system.sleep(pause).await;
                if io.is_cancelled() {
                    return;
                }
            }
            for StoreShare { requests, downloads, uploads } in self.stores.values().map(Arc::as_ref)
            {
                [requests, downloads, uploads].into_iter().for_each(Share::relieve_if_stalled);
            }
        }
    }
}
