//! Simulated time, and the loop that runs the clients in it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use fastrand::Rng;
use zarr_store::MemoryStore;

use super::bucket::{Bucket, Versions};
use super::cells::Cells;
use super::client::Client;
use super::datasets::Datasets;
use super::link::Fault;
use super::setup;
use super::streams::Streams;
use super::threads::{Process, Thread};

/// A history that lasts longer is stuck.
const END_OF_TIME: Duration = Duration::from_secs(4 * 3600);

/// How often each kind of thing has happened.
pub type Tally = BTreeMap<&'static str, u64>;

pub struct History {
    pub violation: Option<String>,
    pub tally: Tally,
    pub trace: Vec<String>,
}

/// What is wrong, as the rest of a sentence that begins with a call.
pub type Check = Result<(), String>;

/// What the clients do, and a model of what may come of it. The model knows nothing of leases,
/// versions or chunks: after every change it looks at the bucket as any reader would.
pub trait Scenario: Send + Sync {
    /// `None` if the client is killed.
    fn work(&self, client: &mut Client) -> Option<()>;

    /// A request of `call` has changed the chunk or document at `key`, at the bucket's `time`.
    fn observe(&self, call: usize, key: &str, time: u64) -> Check;
}

#[derive(Debug, Clone, Copy)]
pub enum Kind {
    Cells,
    Streams,
    Datasets,
}

#[derive(Default)]
pub struct Call {
    /// The bucket's clock when it began.
    pub start: u64,
    /// Whether it may store data and then a document that announces them.
    pub is_growth: bool,
    pub has_ended: bool,
    pub has_failed_request: bool,
    pub had_lost_answer: bool,
}

type Event = Box<dyn FnOnce(&mut World) + Send>;

pub struct World {
    pub rng: Rng,
    pub now: Duration,
    /// The number keeps equal times apart.
    events: BTreeMap<(Duration, u64), Event>,
    scheduled: u64,
    /// The chance of a mishap at each opportunity.
    pub trouble: f64,
    pub fault: Option<Fault>,
    pub bucket: Bucket,
    pub scenario: Arc<dyn Scenario>,
    pub calls: Vec<Call>,
    /// For each lease, the call that has last written it, and the token that it has.
    pub holders: BTreeMap<String, (usize, u64)>,
    /// These clients' requests no longer go anywhere.
    pub killed: BTreeSet<usize>,
    violation: Option<String>,
    /// When each client that was paused goes on.
    pauses: BTreeMap<usize, Duration>,
    tally: Tally,
    trace: Option<Vec<String>>,
}

impl World {
    pub fn after(&mut self, delay: Duration, event: impl FnOnce(&mut World) + Send + 'static) {
        self.scheduled += 1;
        self.events.insert((self.now + delay, self.scheduled), Box::new(event));
    }

    pub fn has_mishap(&mut self, weight: f64) -> bool {
        self.rng.f64() < self.trouble * weight
    }

    pub fn millis(&mut self, most: u64) -> Duration {
        Duration::from_millis(self.rng.u64(1..=most))
    }

    /// Returns for how long.
    pub fn pause(&mut self, client: usize) -> Duration {
        let pause = self.millis(15_000);
        self.count("pause");
        self.note(|| format!("client {client} is paused for {pause:?}"));
        self.pauses.insert(client, self.now + pause);
        self.after(pause, |_| ());
        pause
    }

    pub fn violate(&mut self, violation: String) {
        self.violation.get_or_insert(violation);
    }

    /// Whether a client's thread that is ready may run now.
    fn lets_run(&mut self, client: usize) -> bool {
        if self.killed.contains(&client) {
            return true;
        }
        if self.pauses.get(&client).is_some_and(|&end| self.now < end) {
            return false;
        }
        if self.has_mishap(0.03) {
            self.count("kill");
            self.note(|| format!("client {client} is killed"));
            self.killed.insert(client);
        } else if self.has_mishap(0.2) {
            self.pause(client);
            return false;
        }
        true
    }

    pub fn count(&mut self, event: &'static str) {
        *self.tally.entry(event).or_default() += 1;
    }

    pub fn note(&mut self, line: impl FnOnce() -> String) {
        if let Some(trace) = &mut self.trace {
            trace.push(format!("{:9.3} {}", self.now.as_secs_f64(), line()));
        }
    }
}

#[derive(Clone)]
pub struct Shared(Arc<Mutex<World>>);

impl Shared {
    pub fn lock(&self) -> MutexGuard<'_, World> {
        self.0.lock().unwrap()
    }
}

/// Runs until the clients have ended and their last requests have landed.
fn run_out(shared: &Shared, clients: std::ops::Range<usize>, is_last: bool) {
    for client in clients {
        let mut world = shared.lock();
        let rate =
            if world.trouble > 0.0 { [0.2, 1.0, 1.0, 5.0][world.rng.usize(..4)] } else { 1.0 };
        let (scenario, world) = (world.scenario.clone(), shared.clone());
        let process = Process { world: world.clone(), client, rate, origin: Instant::now() };
        Thread::start(process, move || _ = scenario.work(&mut Client::new(world, client, is_last)));
    }
    let mut threads = Vec::new();
    loop {
        threads.extend(Thread::started());
        let may_run = |thread: &Thread| thread.is_ready() && shared.lock().lets_run(thread.client);
        if let Some(at) = threads.iter().position(may_run) {
            if !threads[at].go_on() {
                threads.remove(at);
            }
            continue;
        }
        let mut world = shared.lock();
        let next = world.events.pop_first().filter(|((time, _), _)| *time < END_OF_TIME);
        let Some(((time, _), event)) = next.filter(|_| world.violation.is_none()) else {
            if !threads.is_empty() {
                world.violate("a call never ends".into());
                // To unwind them would run destructors that wait.
                std::mem::forget(threads);
            }
            return;
        };
        world.now = time;
        event(&mut world);
    }
}

pub fn run(kind: Kind, seed: u64, fault: Option<Fault>, is_traced: bool) -> History {
    let rng = &mut Rng::with_seed(seed);
    let contents = MemoryStore::default();
    let root = &setup::create_root(rng, &contents);
    let scenario: Arc<dyn Scenario> = match kind {
        Kind::Cells => Arc::new(Cells::new(rng, root)),
        Kind::Streams => Arc::new(Streams::new(rng, root)),
        Kind::Datasets => Arc::new(Datasets::new(rng, root)),
    };
    let versions = if rng.u8(..3) == 0 { Versions::Counters } else { Versions::Hashes };
    let clients = rng.usize(2..=4);
    // An update makes many more requests than any other call.
    let scale = if matches!(kind, Kind::Datasets) { 0.3 } else { 1.0 };
    let trouble = scale * [0.0, 0.01, 0.04, 0.1][rng.usize(usize::from(fault.is_some())..4)];
    let shared = Shared(Arc::new(Mutex::new(World {
        rng: rng.fork(),
        now: Duration::ZERO,
        events: BTreeMap::new(),
        scheduled: 0,
        bucket: Bucket::new(versions, contents),
        calls: Vec::new(),
        holders: BTreeMap::new(),
        killed: BTreeSet::new(),
        violation: None,
        pauses: BTreeMap::new(),
        tally: Tally::new(),
        trace: is_traced.then(Vec::new),
        trouble,
        scenario,
        fault,
    })));
    run_out(&shared, 0..clients, false);
    if trouble == 0.0 && shared.lock().tally.contains_key("takeover") {
        shared.lock().violate("a lease is taken over although nothing has gone wrong".into());
    }

    // Whatever they have left behind, the next writer goes on.
    shared.lock().trouble = 0.0;
    run_out(&shared, clients..clients + 1, true);

    let mut world = shared.lock();
    world.events.clear();
    History {
        violation: world.violation.take(),
        tally: std::mem::take(&mut world.tally),
        trace: world.trace.take().unwrap_or_default(),
    }
}
