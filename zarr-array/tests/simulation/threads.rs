//! The clients' threads. Each is a coroutine, so that the seed alone decides which one runs.

use std::cell::RefCell;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Wake, Waker};
use std::time::{Duration, Instant};

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, Yielder};
use futures_channel::oneshot;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::world::Shared;
use crate::driver::System;

const STACK: usize = 4 << 20;

thread_local! {
    /// That of the coroutine that is running.
    static CURRENT: RefCell<Option<Running>> = const { RefCell::new(None) };
    static STARTED: RefCell<Vec<Thread>> = const { RefCell::new(Vec::new()) };
}

/// What the threads of one client share.
#[derive(Clone)]
pub struct Process {
    pub world: Shared,
    pub client: usize,
    /// Its clock may run fast or slow.
    pub rate: f64,
    pub origin: Instant,
}

struct Running {
    process: Process,
    waker: Waker,
    yielder: *const Yielder<(), ()>,
}

struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

pub struct Thread {
    pub client: usize,
    woken: Arc<Woken>,
    coroutine: Coroutine<(), (), ()>,
}

impl Thread {
    pub fn start(process: Process, work: impl FnOnce() + 'static) {
        let (client, woken) = (process.client, Arc::new(Woken(true.into())));
        let waker = Waker::from(woken.clone());
        let coroutine = Coroutine::with_stack(DefaultStack::new(STACK).unwrap(), |yielder, ()| {
            CURRENT.set(Some(Running { process, waker, yielder }));
            work();
            CURRENT.set(None);
        });
        STARTED.with_borrow_mut(|started| started.push(Self { client, woken, coroutine }));
    }

    /// Those that were started since the last call.
    pub fn started() -> Vec<Self> {
        STARTED.take()
    }

    pub fn is_ready(&self) -> bool {
        self.woken.0.load(Ordering::Relaxed)
    }

    /// Runs until it has to wait. False once it has ended.
    pub fn go_on(&mut self) -> bool {
        self.woken.0.store(false, Ordering::Relaxed);
        self.coroutine.resume(()).as_yield().is_some()
    }
}

/// What the engine gets in place of the real system, on a client's thread.
pub fn system() -> Option<&'static dyn System> {
    CURRENT.with_borrow(Option::is_some).then_some(&Simulated)
}

struct Simulated;

fn process() -> Process {
    CURRENT.with_borrow(|running| running.as_ref().unwrap().process.clone())
}

impl System for Simulated {
    fn now(&self) -> Instant {
        let Process { world, rate, origin, .. } = process();
        origin + world.lock().now.mul_f64(rate)
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        let Process { world, rate, .. } = process();
        let (sender, receiver) = oneshot::channel();
        world.lock().after(duration.div_f64(rate), |_| _ = sender.send(()));
        receiver.map(drop).boxed()
    }

    fn random(&self) -> u64 {
        process().world.lock().rng.u64(..)
    }

    fn spawn(&self, _: &str, work: Box<dyn FnOnce() + Send>) -> std::io::Result<()> {
        Thread::start(process(), work);
        Ok(())
    }

    #[allow(unsafe_code)]
    fn block_on(&self, mut future: Pin<&mut dyn Future<Output = ()>>) {
        let waker = CURRENT.with_borrow(|running| running.as_ref().unwrap().waker.clone());
        while future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending() {
            let running = CURRENT.take().unwrap();
            // SAFETY: it is the yielder of the coroutine that we are in, and lives as long as that.
            unsafe { &*running.yielder }.suspend(());
            CURRENT.set(Some(running));
        }
    }
}
