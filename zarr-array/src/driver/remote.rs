//! What the remote driver keeps for one call.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use futures_util::future::{Either, join_all, select};
use rayon::ThreadPool;
use zarr_store::{Pending, PerProcess};

use super::{Io, TICK, timer};
use crate::{Error, Location, Result, Threads};
use zarr_memory::open_files_allowed;
use zarr_memory::{Budget, Share};

/// How long a call waits with nothing moving, before it suspects that nothing will.
const STALL: Duration = Duration::from_secs(1);
/// How long a call that has been cancelled, or one that has failed, waits for its clean-up.
const CANCELLED_CLEAN_UP: Duration = Duration::from_millis(500);
const FAILED_CLEAN_UP: Duration = Duration::from_secs(10);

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
    let path = address.find("://").and_then(|at| Some(at + 3 + address[at + 3..].find('/')?));
    address.truncate(path.unwrap_or(address.len()));
    address
}

/// Handles share a budget if their stores are on one server and they ask for the same limit.
fn shared_budget(address: &str, kind: &'static str, limit: u64) -> Arc<Budget> {
    type Budgets = HashMap<(String, &'static str, u64), Weak<Budget>>;
    static BUDGETS: PerProcess<Mutex<Budgets>> = PerProcess::new();
    let budgets = BUDGETS.get_or_default();
    let mut budgets = budgets.lock().unwrap_or_else(PoisonError::into_inner);
    let key = (address.to_owned(), kind, limit);
    if let Some(budget) = budgets.get(&key).and_then(Weak::upgrade) {
        return budget;
    }
    budgets.retain(|_, budget| budget.strong_count() > 0);
    let budget = Budget::new(limit);
    budgets.insert(key, Arc::downgrade(&budget));
    budget
}

impl StoreShare {
    fn new(address: &str, location: &Location) -> Self {
        let network = location.options().network;
        Self {
            requests: shared_budget(address, "requests", max_requests(location) as u64).share(),
            downloads: shared_budget(address, "downloads", network.max_bytes).share(),
            uploads: shared_budget(address, "uploads", network.max_upload_bytes).share(),
        }
    }
}

impl Remote {
    /// `None` if no store is remote.
    pub fn new(
        locations: &[&Location],
        threads: &Threads,
        may_block: bool,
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
                let share = |(server, _): &(String, _)| Arc::new(StoreShare::new(server, location));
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
