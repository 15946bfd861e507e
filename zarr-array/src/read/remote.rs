//! The driver for remote stores: many requests are under way while the pool decodes.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, stream};
use tokio::sync::{Semaphore, SemaphorePermit, oneshot};
use zarr_shard::{IndexRange, IndexStep, Merge, Reader, Start, Step};
use zarr_store::{ByteRange, Fetched, Version};

use super::{Job, Object, RANGED_ATTEMPTS, index_range, same_object};
use crate::cache::OpenShard;
use crate::{Network, Result, Values};

type Task<'a> = Box<dyn FnOnce() + Send + 'a>;

/// Runs the job on the calling thread, whose buffers it may borrow.
pub(super) fn wait<'a>(job: Job<'a>) -> Result<()> {
    let pool = job.state.location.options().threads.pool();
    let shared = Arc::new(Shared { job, results: Vec::new() });
    // Tokio would make a caller's task yield once its budget is spent, and it cannot while we block.
    let run = |spawn: &(dyn Fn(Task<'a>) + Sync)| {
        pollster::block_on(tokio::task::coop::unconstrained(Driver::run(&shared, spawn)))
    };
    // A thread of the pool decodes for itself, since all the others may be waiting like it.
    match pool.filter(|pool| pool.current_thread_index().is_none()) {
        Some(pool) => pool.in_place_scope(|scope| run(&|task| scope.spawn(|_| task()))),
        None => run(&|task| task()),
    }
}

/// Runs a job that writes into `results`. Its tasks keep them alive if the future is dropped.
pub(super) async fn run_owned(job: Job<'static>, results: Vec<Values>) -> Result<Vec<Values>> {
    let pool = job.state.location.options().threads.pool();
    let shared = Arc::new(Shared { job, results });
    let spawn = |task: Task<'static>| match &pool {
        Some(pool) => pool.spawn(task),
        None => task(),
    };
    Driver::run(&shared, &spawn).await?;
    Ok(Arc::into_inner(shared).expect("tasks drop their share before they report").results)
}

struct Shared<'a> {
    job: Job<'a>,
    results: Vec<Values>,
}

struct Driver<'d, 'a> {
    shared: &'d Arc<Shared<'a>>,
    spawn: &'d (dyn Fn(Task<'a>) + Sync),
    network: Network,
    requests: Semaphore,
    /// In KiB, held from the request until its bytes are decoded.
    memory: Semaphore,
    memory_limit: u32,
}

/// One attempt at one version of a shard.
struct Attempt {
    object: Arc<Object>,
    shard: Arc<OpenShard>,
    number: u32,
    /// Whether the store has confirmed the version during this call.
    confirmed: AtomicBool,
}

/// Runs up to `limit` at once. After an error no more are started, but those under way are
/// awaited, so that nothing still writes to the output when the caller tries again.
async fn run_all<F: Future<Output = Result<()>>>(
    limit: usize,
    futures: impl Iterator<Item = F>,
) -> Result<()> {
    let failed = AtomicBool::new(false);
    let mut running = stream::iter(futures.take_while(|_| !failed.load(Ordering::Relaxed)))
        .buffer_unordered(limit);
    let mut outcome = Ok(());
    while let Some(result) = running.next().await {
        outcome = outcome.and(result);
        failed.store(outcome.is_err(), Ordering::Relaxed);
    }
    outcome
}

impl<'d, 'a> Driver<'d, 'a> {
    fn run(
        shared: &'d Arc<Shared<'a>>,
        spawn: &'d (dyn Fn(Task<'a>) + Sync),
    ) -> BoxFuture<'d, Result<()>> {
        let mut network = shared.job.state.location.options().network;
        network.max_requests = network.max_requests.clamp(1, 1 << 16);
        network.max_request_size = network.max_request_size.max(1);
        let memory_limit = (network.max_bytes >> 10).clamp(1, 1 << 28) as u32;
        let (requests, memory) =
            (Semaphore::new(network.max_requests), Semaphore::new(memory_limit as usize));
        let driver = Self { shared, spawn, network, requests, memory, memory_limit };
        Box::pin(async move {
            let driver = &driver;
            run_all(2 * network.max_requests, (0..shared.job.len()).map(|nth| driver.object(nth)))
                .boxed()
                .await
        })
    }

    fn job(&self) -> &Job<'a> {
        &self.shared.job
    }

    /// Runs `work` in the pool.
    async fn compute<T: Send + 'a>(
        &self,
        attempt: u32,
        work: impl FnOnce(&Job, &Reader) -> T + Send + 'a,
    ) -> T {
        let (shared, (sender, receiver)) = (self.shared.clone(), oneshot::channel());
        let merge = Merge { max_gap: self.network.max_gap, max_len: self.network.max_request_size };
        (self.spawn)(Box::new(move || {
            let result = catch_unwind(AssertUnwindSafe(move || {
                let workers = shared.job.state.location.options().threads.workers();
                let mut reader = shared.job.reader(&workers, attempt);
                reader.merge = merge;
                work(&shared.job, &reader)
            }));
            // Nobody listens if the future was dropped.
            let _ = sender.send(result);
        }));
        receiver
            .await
            .expect("the pool runs every task")
            .unwrap_or_else(|panic| resume_unwind(panic))
    }

    async fn reserve(&self, bytes: u64) -> SemaphorePermit<'_> {
        let permits = bytes.div_ceil(1 << 10).min(self.memory_limit.into()) as u32;
        self.memory.acquire_many(permits).await.expect("the semaphore is never closed")
    }

    async fn get(
        &self,
        key: &str,
        range: ByteRange,
        version: Option<&Version>,
    ) -> Result<Option<Fetched>> {
        let _permit = self.requests.acquire().await;
        Ok(self
            .job()
            .state
            .location
            .store()
            .clone()
            .get_async(key.to_owned(), range, version.cloned())
            .await?)
    }

    /// `start` and then `range`, of a known version, in requests of a bounded length.
    async fn get_span(
        &self,
        key: &str,
        size: u64,
        version: Option<&Version>,
        start: Bytes,
        range: Range<u64>,
    ) -> Result<Bytes> {
        let most = self.network.max_request_size;
        let mut pieces = Vec::from_iter((!start.is_empty()).then_some(start));
        let spans = range
            .clone()
            .step_by(most as usize)
            .map(|at| at..range.end.min(at.saturating_add(most)));
        let requests = spans.map(|span| self.get(key, ByteRange::Span(span), version));
        let mut responses = stream::iter(requests).buffered(self.network.max_requests).boxed();
        while let Some(fetched) = responses.next().await {
            pieces.push(same_object(key, size, fetched?)?.bytes);
        }
        Ok(if pieces.len() == 1 { pieces.remove(0) } else { pieces.concat().into() })
    }

    async fn object(&self, nth: usize) -> Result<()> {
        let object = Arc::new(self.job().object(nth));
        for attempt in 0..RANGED_ATTEMPTS {
            let result = match self
                .job()
                .state
                .layout
                .start(&object.shape, &object.part)
                .map_err(|cause| object.error(cause))?
            {
                Start::Whole { limit } | Start::Plain { len: limit } => {
                    self.whole(&object, limit, attempt).await
                }
                Start::Index(step) => self.shard(&object, step, attempt).await,
            };
            match result {
                Err(error) if error.is_conflict() => self.job().state.cache.forget(&object.chunk),
                result => return result.map_err(super::name_overlong),
            }
        }
        self.whole(&object, u64::MAX, RANGED_ATTEMPTS).await
    }

    async fn whole(&self, object: &Arc<Object>, limit: u64, attempt: u32) -> Result<()> {
        let (key, all) = (&object.key, ByteRange::Whole { limit });
        let likely = self.job().state.layout.decoded_size(&object.shape).min(limit);
        let _memory = self.reserve(likely).await;
        let is_split = likely > self.network.max_request_size && attempt < RANGED_ATTEMPTS;
        let first =
            if is_split { ByteRange::Span(0..self.network.max_request_size) } else { all.clone() };
        let start = self.get(key, first, None).await?;
        let stored = match start.map(|start| self.job().state.as_encoded(start)) {
            Some(Fetched { bytes, size, version: Some(version), .. })
                if (bytes.len() as u64) < size =>
            {
                let rest = bytes.len() as u64..all.resolve(key, size)?.end;
                Some(self.get_span(key, size, Some(&version), bytes, rest).await?)
            }
            Some(Fetched { bytes, size, .. }) if (bytes.len() as u64) < size => {
                self.get(key, all, None).await?.map(|all| all.bytes)
            }
            fetched => fetched.map(|fetched| fetched.bytes),
        };
        let object = object.clone();
        self.compute(attempt, move |job, reader| {
            job.decode_whole(&object, reader, stored.as_deref())
        })
        .await
    }

    async fn shard(&self, object: &Arc<Object>, step: IndexStep, number: u32) -> Result<()> {
        let cached = self.job().state.cache.get(&object.chunk);
        let confirmed = AtomicBool::new(cached.is_none());
        let (memory, fetched) = match cached {
            Some(_) => (None, None),
            None => (
                Some(self.reserve(index_len(&step)).await),
                self.get(&object.key, index_range(&step), None).await?,
            ),
        };
        let ours = object.clone();
        let plan = move |job: &Job, reader: &Reader| {
            let opened = fetched
                .map(|fetched| {
                    super::index_shard(&job.state, &ours.chunk, &ours.key, &step, fetched)
                })
                .transpose()?;
            let Some(shard) = cached.or(opened) else {
                return job.decode_whole(&ours, reader, None).map(|()| None);
            };
            Ok(Some((step.plan(&shard.index, reader).map_err(|cause| ours.error(cause)), shard)))
        };
        let Some((steps, shard)) = self.compute(number, plan).await? else { return Ok(()) };
        drop(memory);
        let attempt = Arc::new(Attempt { object: object.clone(), shard, number, confirmed });
        let outcome = match steps {
            Ok(steps) => self.steps(&attempt, steps).await,
            Err(error) => Err(error),
        };
        // A cached index that asked for no bytes, or that gave an error, has not been checked yet.
        if !attempt.confirmed.load(Ordering::Relaxed)
            && !matches!(outcome, Err(crate::Error::Store(_)))
        {
            let head =
                self.get(&object.key, ByteRange::NONE, attempt.shard.version.as_ref()).await?;
            same_object(&object.key, attempt.shard.size, head)?;
        }
        outcome
    }

    fn steps<'s>(
        &'s self,
        attempt: &'s Arc<Attempt>,
        steps: Vec<Step>,
    ) -> BoxFuture<'s, Result<()>> {
        run_all(
            2 * self.network.max_requests,
            steps.into_iter().map(move |step| self.step(attempt, step)),
        )
        .boxed()
    }

    async fn step(&self, attempt: &Arc<Attempt>, step: Step) -> Result<()> {
        let Attempt { object, shard, .. } = &**attempt;
        let (known, range) = match &step {
            Step::Data(step) => (None, step.range()),
            Step::Index(step) => {
                match (self.job().state.cache.get_nested(&object.chunk, shard, step), step.range())
                {
                    (None, IndexRange::Span(range)) => (None, Some(range)),
                    (known, _) => (known, None),
                }
            }
        };
        let range = range.unwrap_or(0..0);
        let memory = self.reserve(range.end - range.start).await;
        let bytes = self
            .get_span(&object.key, shard.size, shard.version.as_ref(), Bytes::new(), range)
            .await?;
        attempt.confirmed.fetch_or(!bytes.is_empty(), Ordering::Relaxed);

        let ours = attempt.clone();
        let advance = move |job: &Job, reader: &Reader| match step {
            Step::Data(step) => step.decode(&bytes, reader).map(|()| Vec::new()),
            Step::Index(step) => {
                let index =
                    known.map_or_else(|| step.decode(&bytes, ours.shard.size).map(Arc::new), Ok)?;
                job.state.cache.insert_nested(&ours.object.chunk, &ours.shard, &step, &index);
                step.plan(&index, reader)
            }
        };
        let next =
            self.compute(attempt.number, advance).await.map_err(|cause| object.error(cause))?;
        drop(memory);
        self.steps(attempt, next).await
    }
}

fn index_len(step: &IndexStep) -> u64 {
    match step.range() {
        IndexRange::Span(range) => range.end - range.start,
        IndexRange::Suffix(len) => len,
    }
}
