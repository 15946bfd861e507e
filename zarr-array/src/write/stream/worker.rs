//! Runs a stream's jobs, and bounds the memory of the frames that wait.

use std::cell::RefCell;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;

use super::rows::{Job, Rows};
use crate::driver::Watched;
use crate::state::State;
use crate::{Array, Error, Monitor, Result, Values};

/// A band is reckoned at no less, which bounds the number of tiny ones.
const LEAST_COST: u64 = 16 << 10;

#[derive(Debug)]
pub(super) struct Worker {
    place: Place,
    /// The limit for `allocated`.
    memory: u64,
    /// The cost of all buffers, wherever they are.
    allocated: u64,
    spare: Vec<Values>,
    /// The array's, after the last job that is known to be done.
    warning: Option<Arc<str>>,
}

#[derive(Debug)]
enum Place {
    /// Jobs run as they are submitted.
    Caller(Box<Rows>),
    Thread(Thread),
    Ended,
}

#[derive(Debug)]
struct Thread {
    jobs: Sender<Job>,
    /// The lock only makes it `Sync`.
    replies: Mutex<Receiver<Reply>>,
    unanswered: usize,
    monitor: Monitor,
    handle: JoinHandle<Array>,
    /// A child of `fork` does not have the thread.
    process: u32,
}

enum Reply {
    Spare(Values),
    Done { jobs: usize, warning: Option<Arc<str>> },
    Failed(Error),
}

impl Worker {
    pub fn inline(rows: Rows) -> Self {
        Self::new(Place::Caller(Box::new(rows)), 0)
    }

    fn new(place: Place, memory: u64) -> Self {
        Self { place, memory, allocated: 0, spare: Vec::new(), warning: None }
    }

    pub fn warning(&self) -> Option<&str> {
        self.warning.as_deref()
    }

    pub fn spawn(rows: Rows, memory: u64) -> Result<Self> {
        let (jobs, queue) = mpsc::channel();
        let (reply, replies) = mpsc::channel();
        let monitor = Monitor::default();
        let watching = monitor.clone();
        let handle = std::thread::Builder::new()
            .name("zarr-stream".into())
            .spawn(move || watching.watch(|| serve(rows, &queue, &reply)))
            .map_err(Error::Thread)?;
        let process = std::process::id();
        let thread =
            Thread { jobs, replies: replies.into(), unanswered: 0, monitor, handle, process };
        Ok(Self::new(Place::Thread(thread), memory))
    }

    /// Fails if a job has, without waiting for any.
    pub fn check(&mut self) -> Result<()> {
        while let Some(thread) = self.thread()?
            && let Ok(reply) = thread.replies().try_recv()
        {
            self.note(reply)?;
        }
        Ok(())
    }

    pub fn submit(&mut self, job: Job) -> Result<()> {
        if let Some(thread) = self.thread()? {
            // If the thread has ended, its last reply says why.
            let _ = thread.jobs.send(job);
            thread.unanswered += 1;
        } else if let Place::Caller(rows) = &mut self.place {
            let spare = RefCell::new(&mut self.spare);
            let outcome = rows.run(vec![job], &|buffer| spare.borrow_mut().push(buffer));
            self.warning = rows.array.warning.clone();
            outcome.inspect_err(|_| self.place = Place::Ended)?;
        }
        Ok(())
    }

    pub fn wait_for_all(&mut self) -> Result<()> {
        while self.wait_for_reply()? {}
        Ok(())
    }

    /// Memory for a band. It waits for room, as long as there are jobs that can make some.
    pub fn buffer(&mut self, state: &State, shape: &[u64]) -> Result<Values> {
        let cost_of = |shape: &[u64]| state.layout.decoded_size(shape).max(LEAST_COST);
        loop {
            if let Some(at) = self.spare.iter().rposition(|spare| spare.shape() == shape) {
                return Ok(self.spare.swap_remove(at));
            }
            if self.allocated.saturating_add(cost_of(shape)) <= self.memory {
                break;
            }
            if let Some(unfit) = self.spare.pop() {
                self.allocated -= cost_of(unfit.shape());
            } else if !self.wait_for_reply()? {
                break;
            }
        }
        let buffer = Values::zeros(state.metadata.data_type.clone(), shape)?;
        self.allocated += cost_of(shape);
        Ok(buffer)
    }

    /// Cancels the jobs that are left, and returns the array as the stream has left it.
    pub fn end(&mut self) -> Result<Array> {
        match std::mem::replace(&mut self.place, Place::Ended) {
            Place::Caller(rows) => Ok(rows.array),
            Place::Thread(thread) if thread.process == std::process::id() => {
                thread.monitor.cancel();
                drop(thread.jobs);
                thread.handle.join().map_err(|_| thread_failed())
            }
            inherited => {
                // Its locks may be held by a thread that is not here.
                std::mem::forget(inherited);
                Err(ended())
            }
        }
    }

    /// `None` if jobs run on the caller's.
    fn thread(&mut self) -> Result<Option<&mut Thread>> {
        match &mut self.place {
            Place::Caller(_) => Ok(None),
            Place::Thread(thread) if thread.process == std::process::id() => Ok(Some(thread)),
            Place::Thread(_) => {
                Err(Error::StreamEnded("a stream belongs to the process that began it"))
            }
            Place::Ended => Err(ended()),
        }
    }

    /// False if none is due.
    fn wait_for_reply(&mut self) -> Result<bool> {
        let Some(thread) = self.thread()?.filter(|thread| thread.unanswered > 0) else {
            return Ok(false);
        };
        let reply = Watched::current().receive(thread.replies())?;
        self.note(reply.unwrap_or_else(|| Reply::Failed(thread_failed()))).map(|()| true)
    }

    fn note(&mut self, reply: Reply) -> Result<()> {
        match (reply, &mut self.place) {
            (Reply::Spare(buffer), _) => self.spare.push(buffer),
            (Reply::Done { jobs, warning }, Place::Thread(thread)) => {
                thread.unanswered -= jobs;
                self.warning = warning;
            }
            (Reply::Done { .. }, _) => {}
            (Reply::Failed(error), _) => {
                let _ = self.end();
                return Err(error);
            }
        }
        Ok(())
    }
}

impl Thread {
    fn replies(&mut self) -> &Receiver<Reply> {
        self.replies.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}

fn serve(mut rows: Rows, queue: &Receiver<Job>, replies: &Sender<Reply>) -> Array {
    let reply = |reply| drop(replies.send(reply));
    while let Ok(first) = queue.recv() {
        let batch = Vec::from_iter(std::iter::once(first).chain(queue.try_iter()));
        let jobs = batch.len();
        if let Err(error) = rows.run(batch, &|buffer| reply(Reply::Spare(buffer))) {
            reply(Reply::Failed(error));
            break;
        }
        reply(Reply::Done { jobs, warning: rows.array.warning.clone() });
    }
    rows.array
}

fn ended() -> Error {
    Error::StreamEnded("the stream has ended in an earlier error")
}

fn thread_failed() -> Error {
    Error::StreamEnded("the stream's thread has failed")
}
