//! Hands a stream's jobs to its encoder, and bounds the memory of the frames that wait.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;

use super::chunk_row::ChunkRow;
use super::encoder::{Encoder, Ready};
use super::storer::Storer;
use crate::driver;
use crate::state::State;
use crate::{Array, Error, Monitor, Result, Values};

/// A buffer is reckoned at no less, which bounds the number of tiny ones.
const LEAST_COST: u64 = 16 << 10;

const ENDED: Error = Error::StreamEnded("the stream has ended in an earlier error");
const PANICKED: Error = Error::StreamEnded("the stream's thread has failed");

pub(super) enum Job {
    Add(ChunkRow),
    /// Store all, and make the shape reach the frame before `position`.
    Flush {
        position: u64,
    },
}

pub(super) enum Reply {
    /// A buffer that is no longer needed.
    Spare(Values),
    Done {
        jobs: usize,
        warning: Option<Arc<str>>,
    },
    Failed(Error),
}

pub(super) fn recycle(replies: &Sender<Reply>, rows: impl IntoIterator<Item = ChunkRow>) {
    rows.into_iter().for_each(|chunks| _ = replies.send(Reply::Spare(chunks.frames)));
}

pub(super) struct Worker {
    /// `None` once the stream has ended.
    runner: Option<Runner>,
    /// The lock only makes it `Sync`.
    replies: Mutex<Receiver<Reply>>,
    unanswered: usize,
    /// The limit for `allocated`.
    memory: u64,
    /// The cost of all buffers, wherever they are.
    allocated: u64,
    spare: Vec<Values>,
    /// The array's, after the last job that is known to be done.
    pub warning: Option<Arc<str>>,
}

/// Where the jobs run. The replies come in the same way from both.
pub(super) enum Runner {
    Caller(Box<(Encoder, Storer)>),
    /// A child of `fork` is another `process`, and does not have the threads.
    Threads {
        jobs: Sender<Job>,
        monitor: Monitor,
        handles: (JoinHandle<()>, JoinHandle<Array>),
        process: u32,
    },
}

/// Goes on while rows of shards are stored, until the next one is full. The storer drops the
/// sender that comes with each result once it is done with it.
fn encode_all(
    mut encoder: Encoder,
    queue: Receiver<Job>,
    storer: Sender<(Result<Ready>, Sender<()>)>,
) {
    let is_flush = |job: &Job| matches!(job, Job::Flush { .. });
    let stores = |job: &Job| !matches!(job, Job::Add(chunks) if !chunks.ends_its_shards());
    let (mut waiting, mut last_store) = (Vec::new(), mpsc::channel().1);
    loop {
        if waiting.is_empty() {
            let Ok(job) = queue.recv() else { return };
            waiting.push(job);
        }
        let (token, stored) = mpsc::channel();
        if stores(&waiting[0]) {
            let _ = std::mem::replace(&mut last_store, stored).recv();
        }
        waiting.extend(queue.try_iter());
        let last = || waiting.iter().position(is_flush).or(waiting.iter().rposition(stores));
        let ahead = waiting.iter().take_while(|job| !stores(job)).count();
        let count = if ahead > 0 { ahead } else { last().unwrap_or(0) + 1 };
        let ready = encoder.run(waiting.drain(..count).collect());
        let has_failed = ready.is_err();
        if storer.send((ready, token)).is_err() || has_failed {
            return;
        }
    }
}

impl Runner {
    pub fn spawn((encoder, mut storer): (Encoder, Storer)) -> Result<Self> {
        let ((jobs, queue), (encoded, to_store)) = (mpsc::channel(), mpsc::channel());
        let store_all = move || {
            let all = || to_store.into_iter().all(|(ready, _token)| storer.run(ready));
            if catch_unwind(AssertUnwindSafe(all)).is_err() {
                let _ = storer.replies.send(Reply::Failed(PANICKED));
            }
            storer.array
        };
        let monitor = Monitor::default();
        let (first, second) = (monitor.clone(), monitor.clone());
        let thread = || std::thread::Builder::new().name("zarr-stream".into());
        let encoding = thread().spawn(move || first.watch(|| encode_all(encoder, queue, encoded)));
        let storing = thread().spawn(move || second.watch(store_all));
        let handles = (encoding.map_err(Error::Thread)?, storing.map_err(Error::Thread)?);
        Ok(Self::Threads { jobs, monitor, handles, process: std::process::id() })
    }

    fn is_inherited(&self) -> bool {
        matches!(self, Self::Threads { process, .. } if *process != std::process::id())
    }
}

impl Worker {
    pub fn new(runner: Runner, replies: Receiver<Reply>, memory: u64) -> Self {
        let (runner, replies, spare) = (Some(runner), replies.into(), Vec::new());
        Self { runner, replies, unanswered: 0, memory, allocated: 0, spare, warning: None }
    }

    /// Fails if a job has, without waiting for any.
    pub fn check(&mut self) -> Result<()> {
        if self.runner.as_ref().ok_or(ENDED)?.is_inherited() {
            return Err(Error::StreamEnded("a stream belongs to the process that began it"));
        }
        while let Ok(reply) = self.replies().try_recv() {
            self.note(reply)?;
        }
        Ok(())
    }

    pub fn submit(&mut self, job: Job) -> Result<()> {
        // If a job fails or has failed, the last reply says why.
        match self.runner.as_mut().ok_or(ENDED)? {
            Runner::Caller(both) => _ = both.1.run(both.0.run(vec![job])),
            Runner::Threads { jobs, .. } => _ = jobs.send(job),
        }
        self.unanswered += 1;
        self.check()
    }

    pub fn wait_for_all(&mut self) -> Result<()> {
        while self.unanswered > 0 {
            self.wait_for_reply()?;
        }
        Ok(())
    }

    /// Memory for a row of chunks. It waits for room, as long as there are jobs that can make some.
    pub fn buffer(&mut self, state: &State, shape: &[u64]) -> Result<Values> {
        let cost_of = |shape: &[u64]| state.layout.decoded_size(shape).max(LEAST_COST);
        loop {
            if let Some(at) = self.spare.iter().rposition(|spare| spare.shape() == shape) {
                return Ok(self.spare.swap_remove(at));
            }
            let fits = self.allocated.saturating_add(cost_of(shape)) <= self.memory;
            if fits || (self.spare.is_empty() && self.unanswered == 0) {
                let buffer = Values::zeros(state.metadata.data_type.clone(), shape)?;
                self.allocated += cost_of(shape);
                return Ok(buffer);
            }
            match self.spare.pop() {
                Some(unfit) => self.allocated -= cost_of(unfit.shape()),
                None => self.wait_for_reply()?,
            }
        }
    }

    /// Cancels the jobs that are left, and returns the array as the stream has left it.
    pub fn end(&mut self) -> Result<Array> {
        match self.runner.take().ok_or(ENDED)? {
            inherited if inherited.is_inherited() => {
                // The channels' locks may be held by a thread that is not here.
                std::mem::forget((
                    inherited,
                    std::mem::replace(&mut self.replies, mpsc::channel().1.into()),
                ));
                Err(ENDED)
            }
            Runner::Caller(both) => Ok(both.1.array),
            Runner::Threads { jobs, monitor, handles: (encoding, storing), .. } => {
                monitor.cancel();
                drop(jobs);
                encoding.join().and(storing.join()).map_err(|_| ENDED)
            }
        }
    }

    fn replies(&mut self) -> &Receiver<Reply> {
        self.replies.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait_for_reply(&mut self) -> Result<()> {
        let reply = driver::receive(self.replies())?;
        self.note(reply.unwrap_or(Reply::Failed(PANICKED)))
    }

    fn note(&mut self, reply: Reply) -> Result<()> {
        match reply {
            Reply::Spare(buffer) => self.spare.push(buffer),
            Reply::Done { jobs, warning } => {
                self.unanswered -= jobs;
                self.warning = warning;
            }
            Reply::Failed(error) => {
                let _ = self.end();
                return Err(error);
            }
        }
        Ok(())
    }
}
