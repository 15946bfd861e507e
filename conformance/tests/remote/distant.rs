//! A bucket in memory that answers in waves, so that round trips can be counted.

use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use zarr_array::Location;
use zarr_array::store::{
    ByteRange, Capabilities, Condition, Fetched, Listable, Listing, MemoryStore, Pending, Store,
    Version, Writable,
};

type Result<T> = std::result::Result<T, zarr_array::store::Error>;

/// Holds every request until no more have come for a while, and then answers all of them. A busy
/// machine can only make more waves, so their number is an upper bound on the depth.
#[derive(Debug, Clone)]
pub struct Distant {
    /// The same objects, with no waiting.
    pub near: MemoryStore,
    patience: Duration,
    state: Arc<(Mutex<State>, Condvar)>,
}

#[derive(Debug)]
struct State {
    wave: usize,
    last_arrival: Instant,
    log: Vec<(usize, String)>,
}

/// The requests of each wave, such as `get a/zarr.json`.
#[derive(Debug)]
pub struct Waves(pub Vec<Vec<String>>);

impl Waves {
    pub fn depth(&self) -> usize {
        self.0.len()
    }

    pub fn count(&self, start: &str) -> usize {
        self.0.iter().flatten().filter(|request| request.starts_with(start)).count()
    }

    pub fn widest(&self) -> usize {
        self.0.iter().map(Vec::len).max().unwrap_or(0)
    }
}

impl Distant {
    pub fn new() -> Self {
        Self::with_patience(Duration::from_millis(250))
    }

    pub fn with_patience(patience: Duration) -> Self {
        let state = State { wave: 0, last_arrival: Instant::now(), log: Vec::new() };
        let state = Arc::new((Mutex::new(state), Condvar::new()));
        Self { near: MemoryStore::default(), patience, state }
    }

    pub fn at(&self, path: &str) -> Location {
        Location::new(self.clone()).join(path).unwrap()
    }

    pub fn near_at(&self, path: &str) -> Location {
        Location::new(self.near.clone()).join(path).unwrap()
    }

    /// The waves since the last call.
    pub fn take_waves(&self) -> Waves {
        let log = std::mem::take(&mut self.state.0.lock().unwrap().log);
        let waves = log.chunk_by(|one, other| one.0 == other.0);
        Waves(waves.map(|wave| wave.iter().map(|(_, request)| request.clone()).collect()).collect())
    }

    /// Returns once a request has come that has not been taken.
    pub fn await_request(&self) {
        let (state, changed) = &*self.state;
        drop(changed.wait_while(state.lock().unwrap(), |state| state.log.is_empty()));
    }

    fn travel(&self, action: &str, key: &str) {
        let (state, changed) = &*self.state;
        let mut state = state.lock().unwrap();
        let wave = state.wave;
        state.log.push((wave, format!("{action} {key}")));
        state.last_arrival = Instant::now();
        if state.log.len() == 1 {
            changed.notify_all();
        }
        while state.wave == wave {
            match self.patience.checked_sub(state.last_arrival.elapsed()) {
                Some(left) => state = changed.wait_timeout(state, left).unwrap().0,
                None => state.wave += 1,
            }
        }
        changed.notify_all();
    }
}

impl Store for Distant {
    fn capabilities(&self) -> Capabilities {
        let mut capabilities = self.near.capabilities();
        capabilities.remote = true;
        capabilities
    }

    fn get(&self, key: &str, range: ByteRange, seen: Option<&Version>) -> Result<Option<Fetched>> {
        self.travel("get", key);
        if let Some(seen) = seen
            && !self.near.is_current(key, seen)?
        {
            return Err(zarr_array::store::Error::conflict(key));
        }
        self.near.get(key, range, seen)
    }

    fn get_async(
        self: Arc<Self>,
        key: String,
        range: ByteRange,
        seen: Option<Version>,
    ) -> Pending<Option<Fetched>> {
        Box::pin(async move {
            let (sender, answer) = tokio::sync::oneshot::channel();
            std::thread::spawn(move || sender.send(self.get(&key, range, seen.as_ref())).is_ok());
            answer.await.unwrap()
        })
    }

    fn is_current(&self, key: &str, version: &Version) -> Result<bool> {
        self.travel("head", key);
        self.near.is_current(key, version)
    }

    fn as_listable(&self) -> Option<&dyn Listable> {
        Some(self)
    }

    fn as_writable(&self) -> Option<&dyn Writable> {
        Some(self)
    }
}

impl Listable for Distant {
    fn list(&self, folder: &str) -> Result<Listing> {
        self.travel("list", folder);
        self.near.list(folder)
    }

    fn walk(&self, folder: &str) -> Result<Vec<(String, u64)>> {
        self.travel("walk", folder);
        self.near.walk(folder)
    }
}

impl Writable for Distant {
    fn put(&self, key: &str, pieces: &[&[u8]], condition: Condition) -> Result<()> {
        self.travel("put", key);
        self.near.put(key, pieces, condition)
    }

    fn delete(&self, key: &str, condition: Condition) -> Result<()> {
        self.travel("delete", key);
        self.near.delete(key, condition)
    }
}
