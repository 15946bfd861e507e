//! The async API. The caller's executor polls the plan of a remote read. Any other call gets a thread
//! on which its plan runs to the end, since it may wait for a disk or must not be left halfway.

use std::ops::Range;

use tokio::runtime::{Builder, Runtime};
use zarr_meta::JsonObject;
use zarr_store::PerProcess;

use crate::{
    Array, ArrayBuilder, DataType, Error, Group, Input, IntoLocation, Node, Readable, Result,
    Selection,
};
use crate::{ArrayMetadata, DimensionGrid, Monitor, StreamOptions, StreamWriter, Target, Values};

/// Runs `work` on a thread that may block. It goes on to its end if the future is dropped.
async fn unblock<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    // Apart from the stores' runtime, whose name look-ups must not queue behind calls that await them.
    static THREADS: PerProcess<Runtime> = PerProcess::new();
    let threads =
        THREADS.get_or_try_init(|| Builder::new_current_thread().thread_name("zarr-call").build());
    let threads = threads.map_err(|error| Error::Thread(std::io::Error::other(error)))?;
    let monitor = Monitor::current();
    let watched = move || match monitor {
        Some(monitor) => monitor.watch(work),
        None => work(),
    };
    threads
        .spawn_blocking(watched)
        .await
        .unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

/// Changes a copy of a handle on another thread, and takes the copy over if that succeeds.
async fn change<H: Clone + Send + 'static, T: Send + 'static>(
    handle: &mut H,
    work: impl FnOnce(&mut H) -> Result<T> + Send + 'static,
) -> Result<T> {
    let mut copy = handle.clone();
    let (changed, result) = unblock(move || work(&mut copy).map(|result| (copy, result))).await?;
    *handle = changed;
    Ok(result)
}

/// An [`Array`] whose methods are async. They run on any executor.
///
/// Dropping a read cancels its requests. A write owns a copy of its values, and once started runs
/// to its end even if its future is dropped. A [`Monitor`] can cancel it.
///
/// ```
/// # use zarr_array::{Array, AsyncArray, DataType, s, store::MemoryStore};
/// # pollster::block_on(async {
/// let builder = Array::builder([4], DataType::Int32).compressors([]);
/// let array = AsyncArray::create(builder, std::sync::Arc::new(MemoryStore::default())).await?;
/// array.write(s![1..3], 7).await?;
/// assert_eq!(array.read::<Vec<i32>>(..).await?, [0, 7, 7, 0]);
/// # Ok::<(), zarr_array::Error>(()) }).unwrap();
/// ```
#[derive(Debug, Clone)]
pub struct AsyncArray(Array);

impl From<Array> for AsyncArray {
    fn from(array: Array) -> Self {
        Self(array)
    }
}

impl AsyncArray {
    /// See [`Array::open`].
    pub async fn open(location: impl IntoLocation + Send + 'static) -> Result<Self> {
        unblock(|| Array::open(location)).await.map(Self)
    }

    /// See [`ArrayBuilder::create`].
    pub async fn create(
        builder: ArrayBuilder,
        location: impl IntoLocation + Send + 'static,
    ) -> Result<Self> {
        unblock(|| builder.create(location)).await.map(Self)
    }

    /// The same array with blocking methods.
    pub fn blocking(&self) -> &Array {
        &self.0
    }

    /// See [`Array::metadata`].
    pub fn metadata(&self) -> &ArrayMetadata {
        self.0.metadata()
    }

    /// See [`Array::shape`].
    pub fn shape(&self) -> &[u64] {
        self.0.shape()
    }

    /// See [`Array::read`].
    pub async fn read<R: Readable>(&self, selection: impl Into<Selection>) -> Result<R> {
        self.read_batch(&[selection.into()]).await.map(|mut one| one.swap_remove(0))
    }

    /// See [`Array::read_into`]. The target is written in one step at the end, from a copy, since
    /// a future can be dropped while workers still decode.
    pub async fn read_into(
        &self,
        selection: impl Into<Selection>,
        target: &mut (impl Target + ?Sized),
    ) -> Result<()> {
        let selection = selection.into();
        zarr_values::target::check(target, self.0.data_type(), &self.0.shape_of(&selection)?)?;
        Ok(zarr_values::target::assign(target, self.read::<Values>(selection).await?)?)
    }

    /// See [`Array::read_batch`].
    pub async fn read_batch<R: Readable>(&self, selections: &[Selection]) -> Result<Vec<R>> {
        let results: Vec<Values> = if self.0.location().is_remote() {
            self.0.clone().read_polled::<R>(selections).await?
        } else {
            selections.iter().try_for_each(|selection| {
                Ok::<_, Error>(R::check(self.0.data_type(), &self.0.shape_of(selection)?)?)
            })?;
            let array = self.0.clone();
            let selections = selections.to_vec();
            unblock(move || array.read_batch(&selections)).await?
        };
        results.into_iter().map(|values| Ok(R::from_values(values)?)).collect()
    }

    /// See [`Array::write`].
    pub async fn write(&self, selection: impl Into<Selection>, values: impl Input) -> Result<()> {
        let array = self.0.clone();
        let selection = selection.into();
        let values = values.as_view(self.0.data_type())?.copied()?;
        unblock(move || array.write(selection, values.view())).await
    }

    /// See [`Array::append`].
    pub async fn append(&mut self, axis: usize, values: impl Input) -> Result<Range<u64>> {
        let values = values.as_view(self.0.data_type())?.copied()?;
        change(&mut self.0, move |array| array.append(axis, values.view())).await
    }

    /// See [`Array::resize`].
    pub async fn resize(&mut self, shape: impl AsRef<[u64]>) -> Result<()> {
        let shape = shape.as_ref().to_vec();
        change(&mut self.0, |array| array.resize(shape)).await
    }

    /// See [`Array::attach`].
    pub fn attach(&mut self, axis: usize, dimension: impl DimensionGrid + 'static) -> Result<()> {
        self.0.attach(axis, dimension)
    }

    /// See [`Array::forget_dimension`].
    pub async fn forget_dimension(&mut self, axis: usize) -> Result<()> {
        change(&mut self.0, move |array| array.forget_dimension(axis)).await
    }

    /// See [`Array::add_edges`].
    pub async fn add_edges(&mut self, axis: usize, edges: impl AsRef<[u64]>) -> Result<()> {
        let edges = edges.as_ref().to_vec();
        change(&mut self.0, move |array| array.add_edges(axis, edges)).await
    }

    /// See [`Array::update_attributes`].
    pub async fn update_attributes(
        &mut self,
        update: impl FnMut(&mut JsonObject) + Send + 'static,
    ) -> Result<()> {
        change(&mut self.0, |array| array.update_attributes(update)).await
    }

    /// See [`Array::refresh`].
    pub async fn refresh(&mut self) -> Result<()> {
        change(&mut self.0, Array::refresh).await
    }

    /// See [`Array::stream`].
    pub async fn stream(&self, axis: usize) -> Result<AsyncStreamWriter> {
        let array = self.0.clone();
        unblock(move || array.stream(axis)).await.map(AsyncStreamWriter::new)
    }

    /// See [`Array::stream_with`].
    pub async fn stream_with(&self, options: &StreamOptions) -> Result<AsyncStreamWriter> {
        let array = self.0.clone();
        let options = options.clone();
        unblock(move || array.stream_with(&options)).await.map(AsyncStreamWriter::new)
    }
}

/// A [`StreamWriter`] whose methods are async. Dropping a call before it ends, ends the stream.
#[derive(Debug)]
#[must_use = "call `finish` to store the last frames and see any error"]
pub struct AsyncStreamWriter {
    data_type: DataType,
    stream: Option<StreamWriter>,
}

impl AsyncStreamWriter {
    fn new(stream: StreamWriter) -> Self {
        Self { data_type: stream.data_type().clone(), stream: Some(stream) }
    }

    async fn call(
        &mut self,
        work: impl FnOnce(&mut StreamWriter) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let mut stream = self.take()?;
        let (result, stream) = unblock(move || Ok((work(&mut stream), stream))).await?;
        self.stream = Some(stream);
        result
    }

    fn take(&mut self) -> Result<StreamWriter> {
        self.stream.take().ok_or_else(|| {
            Error::StreamEnded("the stream has ended, because a push or a flush was dropped")
        })
    }

    /// See [`StreamWriter::push`].
    pub async fn push(&mut self, frames: impl Input) -> Result<()> {
        let frames = frames.as_view(&self.data_type)?.copied()?;
        self.call(move |stream| stream.push(frames.view())).await
    }

    /// See [`StreamWriter::flush`].
    pub async fn flush(&mut self) -> Result<()> {
        self.call(StreamWriter::flush).await
    }

    /// See [`StreamWriter::finish`].
    pub async fn finish(mut self) -> Result<AsyncArray> {
        let stream = self.take()?;
        unblock(|| stream.finish()).await.map(AsyncArray)
    }
}

/// A [`Group`] whose methods are async. The nodes that it lists convert with `into`.
#[derive(Debug, Clone)]
pub struct AsyncGroup(Group);

impl From<Group> for AsyncGroup {
    fn from(group: Group) -> Self {
        Self(group)
    }
}

impl AsyncGroup {
    /// See [`Group::open`].
    pub async fn open(location: impl IntoLocation + Send + 'static) -> Result<Self> {
        unblock(|| Group::open(location)).await.map(Self)
    }

    /// See [`Group::create`].
    pub async fn create(location: impl IntoLocation + Send + 'static) -> Result<Self> {
        unblock(|| Group::create(location)).await.map(Self)
    }

    /// The same group with blocking methods, and its metadata and location.
    pub fn blocking(&self) -> &Group {
        &self.0
    }

    /// See [`Group::array`].
    pub async fn array(&self, path: &str) -> Result<AsyncArray> {
        let group = self.0.clone();
        let path = path.to_owned();
        unblock(move || group.array(&path)).await.map(AsyncArray)
    }

    /// See [`Group::group`].
    pub async fn group(&self, path: &str) -> Result<Self> {
        let group = self.0.clone();
        let path = path.to_owned();
        unblock(move || group.group(&path)).await.map(Self)
    }

    /// See [`Group::members`].
    pub async fn members(&self) -> Result<Vec<(String, Result<Node>)>> {
        let group = self.0.clone();
        unblock(move || group.members()).await
    }

    /// See [`Group::walk`].
    pub async fn walk(&self) -> Result<Vec<(String, Result<Node>)>> {
        let group = self.0.clone();
        unblock(move || group.walk()).await
    }

    /// See [`Group::delete`].
    pub async fn delete(&mut self, path: &str) -> Result<()> {
        let path = path.to_owned();
        change(&mut self.0, move |group| group.delete(&path)).await
    }

    /// See [`Group::update_attributes`].
    pub async fn update_attributes(
        &mut self,
        update: impl FnMut(&mut JsonObject) + Send + 'static,
    ) -> Result<()> {
        change(&mut self.0, |group| group.update_attributes(update)).await
    }

    /// See [`Group::consolidate`].
    pub async fn consolidate(&mut self) -> Result<()> {
        change(&mut self.0, Group::consolidate).await
    }

    /// See [`Group::refresh`].
    pub async fn refresh(&mut self) -> Result<()> {
        change(&mut self.0, Group::refresh).await
    }
}
