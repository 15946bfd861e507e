//! Simulated time, and the loop that polls the clients in it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Wake, Waker};
use std::time::{Duration, Instant};

use fastrand::Rng;
use futures_channel::oneshot;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, LocalBoxFuture};

use super::bucket::{Bucket, Versions};
use super::link::Fault;
use super::model::Model;
use super::{client, setup};
use crate::driver::Clock;

/// A history that lasts longer is stuck.
const END_OF_TIME: Duration = Duration::from_secs(4 * 3600);

/// How often each kind of thing has happened.
pub type Tally = BTreeMap<&'static str, u64>;

pub struct History {
    pub violation: Option<String>,
    pub tally: Tally,
    pub trace: Vec<String>,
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
    pub model: Model,
    /// The call that has last written the lease.
    pub lease_writer: Option<usize>,
    /// How often that has changed.
    pub handovers: u64,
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

/// A client's clock, which may run fast or slow.
pub struct SkewedClock {
    pub world: Shared,
    pub origin: Instant,
    pub rate: f64,
}

impl Clock for SkewedClock {
    fn now(&self) -> Instant {
        self.origin + self.world.lock().now.mul_f64(self.rate)
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        let (sender, receiver) = oneshot::channel();
        self.world.lock().after(duration.div_f64(self.rate), |_| _ = sender.send(()));
        receiver.map(drop).boxed()
    }

    fn random(&self) -> u64 {
        self.world.lock().rng.u64(..)
    }
}

struct Alarm(AtomicBool);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

struct Process {
    number: usize,
    work: LocalBoxFuture<'static, ()>,
    alarm: Arc<Alarm>,
}

impl Process {
    fn start(number: usize, work: impl Future<Output = ()> + 'static) -> Self {
        Self { number, work: work.boxed_local(), alarm: Arc::new(Alarm(true.into())) }
    }

    /// Does what it can now. False once it has ended or been killed.
    fn go_on(&mut self, shared: &Shared) -> bool {
        let number = self.number;
        let mut world = shared.lock();
        let is_paused = world.pauses.get(&number).is_some_and(|&end| world.now < end);
        if is_paused || !self.alarm.0.load(Ordering::Relaxed) {
            return true;
        }
        if world.has_mishap(0.03) {
            world.count("kill");
            world.note(|| format!("client {number} is killed"));
            return false;
        }
        if world.has_mishap(0.2) {
            world.pause(number);
            return true;
        }
        drop(world);
        let waker = Waker::from(self.alarm.clone());
        while self.alarm.0.swap(false, Ordering::Relaxed) {
            if self.work.poll_unpin(&mut Context::from_waker(&waker)).is_ready() {
                return false;
            }
        }
        true
    }
}

/// Runs until the processes have ended and their last requests have landed.
fn run_out(shared: &Shared, mut processes: Vec<Process>) {
    loop {
        processes.retain_mut(|process| process.go_on(shared));
        let mut world = shared.lock();
        let next = world.events.pop_first().filter(|((time, _), _)| *time < END_OF_TIME);
        let Some(((time, _), event)) = next.filter(|_| world.model.violation.is_none()) else {
            if !processes.is_empty() {
                world.model.violate("a call never ends".into());
            }
            return;
        };
        world.now = time;
        event(&mut world);
    }
}

pub fn run(seed: u64, fault: Option<Fault>, is_traced: bool) -> History {
    let mut rng = Rng::with_seed(seed);
    let contents = setup::create_array(&mut rng);
    let versions = if rng.u8(..3) == 0 { Versions::Counters } else { Versions::Hashes };
    let clients = rng.usize(2..=4);
    let shared = Shared(Arc::new(Mutex::new(World {
        now: Duration::ZERO,
        events: BTreeMap::new(),
        scheduled: 0,
        trouble: [0.01, 0.04, 0.1][rng.usize(..3)],
        model: Model::new(&contents),
        bucket: Bucket::new(versions, contents),
        lease_writer: None,
        handovers: 0,
        pauses: BTreeMap::new(),
        tally: Tally::new(),
        trace: is_traced.then(Vec::new),
        fault,
        rng,
    })));
    let start = |number| Process::start(number, client::work(shared.clone(), number));
    run_out(&shared, (0..clients).map(start).collect());

    // Whatever they have left behind, the next writer goes on.
    shared.lock().trouble = 0.0;
    run_out(&shared, vec![Process::start(clients, client::go_on(shared.clone(), clients))]);

    let mut world = shared.lock();
    world.events.clear();
    History {
        violation: world.model.violation.take(),
        tally: std::mem::take(&mut world.tally),
        trace: world.trace.take().unwrap_or_default(),
    }
}
