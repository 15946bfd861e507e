//! The async API. The caller's executor polls the plan of a remote read. Any other call gets a thread
//! on which its plan runs to the end, since it may wait for a disk or must not be left halfway.

use std::ops::Range;

use tokio::runtime::{Builder, Runtime};
use zarr_shard::Output;
use zarr_store::PerProcess;
use zarr_values::target;

use crate::destination::Destination;
use crate::{
    Array, ArrayBuilder, ArrayMetadata, DimensionGrid, Error, Group, GroupMetadata, Input,
    IntoLocation, IntoShape, JsonObject, Monitor, Node, Readable, Result, Selection, StreamOptions,
    StreamWriter, Target, Values, attributes, driver,
};

/// Runs `work` on a thread that may block. It goes on to its end if the future is dropped.
async fn unblock<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    // Apart from the stores' runtime, whose name look-ups must not queue behind calls that await them.
    static THREADS: PerProcess<Runtime> = PerProcess::new();
    let start = || Builder::new_current_thread().thread_name("zarr-call").build();
    let threads = THREADS.get_or_try_init(start).map_err(Error::Thread)?;
    let monitor = Monitor::current();
    let call = threads.spawn_blocking(move || match monitor {
        Some(monitor) => monitor.watch(work),
        None => work(),
    });
    call.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

/// Defines the handle, and the methods that arrays and groups share.
macro_rules! async_node {
    ($(#[$doc:meta])* $name:ident($blocking:ident, $metadata:ty)) => {
        $(#[$doc])*
        ///
        #[doc = concat!("Each method does what [`", stringify!($blocking), "`]'s of that name does, and fails as that one does.")]
        /// Those that do no I/O are on [`blocking`](Self::blocking), and [`run`](Self::run) awaits any other.
        #[derive(Debug, Clone)]
        pub struct $name($blocking);

        impl From<$blocking> for $name {
            fn from(node: $blocking) -> Self {
                Self(node)
            }
        }

        impl $name {
            /// Opens what is at a path, a URL or a store.
            pub async fn open(location: impl IntoLocation + Send + 'static) -> Result<Self> {
                unblock(|| $blocking::open(location)).await.map(Self)
            }

            /// Creates an empty one from finished metadata.
            pub async fn create_with(
                at: impl IntoLocation + Send + 'static,
                metadata: $metadata,
            ) -> Result<Self> {
                unblock(|| $blocking::create_with(at, metadata)).await.map(Self)
            }

            /// The same, but first removes a Zarr node that is there.
            pub async fn overwrite(
                at: impl IntoLocation + Send + 'static,
                metadata: $metadata,
            ) -> Result<Self> {
                unblock(|| $blocking::overwrite(at, metadata)).await.map(Self)
            }

            /// The same handle with blocking methods.
            pub fn blocking(&self) -> &$blocking {
                &self.0
            }

            /// All that is stored about it.
            pub fn metadata(&self) -> &$metadata {
                self.0.metadata()
            }

            /// Runs blocking calls on another thread, with a clone of the handle. It fails if `work` does.
            pub async fn run<T: Send + 'static>(
                &self,
                work: impl FnOnce($blocking) -> Result<T> + Send + 'static,
            ) -> Result<T> {
                let handle = self.0.clone();
                unblock(|| work(handle)).await
            }

            /// The handle takes its clone over if `work` succeeds.
            async fn change<T: Send + 'static>(
                &mut self,
                work: impl FnOnce(&mut $blocking) -> Result<T> + Send + 'static,
            ) -> Result<T> {
                let result;
                (result, self.0) = self.run(|mut handle| Ok((work(&mut handle)?, handle))).await?;
                Ok(result)
            }

            /// Changes the attributes that are stored now.
            pub async fn update_attributes(
                &mut self,
                update: impl FnMut(&mut JsonObject) + Send + 'static,
            ) -> Result<()> {
                self.change(|handle| handle.update_attributes(update)).await
            }

            /// Adds or replaces an attribute for each field of a struct or entry of a map.
            pub async fn insert_attributes(
                &mut self,
                fields: &(impl serde::Serialize + ?Sized),
            ) -> Result<()> {
                let fields = attributes::from_serde(self.0.location(), fields)?;
                self.change(move |handle| handle.edit_attributes(&fields, &[])).await
            }

            /// Reads the metadata again.
            pub async fn refresh(&mut self) -> Result<()> {
                self.change($blocking::refresh).await
            }
        }
    };
}

impl AsyncArray {
    /// See [`Array::read`].
    pub async fn read<R: Readable>(&self, selection: impl Into<Selection>) -> Result<R> {
        self.read_batch(&[selection.into()]).await.map(|mut one| one.swap_remove(0))
    }

    /// See [`Array::write`].
    pub async fn write(&self, selection: impl Into<Selection>, values: impl Input) -> Result<()> {
        let (selection, values) = (selection.into(), values.as_view(self.0.data_type())?.copied()?);
        self.run(move |array| array.write(selection, values.view())).await
    }

    /// See [`Array::read_as`]. It holds all stored values beside the result.
    pub async fn read_as<R: Readable>(&self, selection: impl Into<Selection>) -> Result<R> {
        Ok(self.read::<Values>(selection).await?.cast()?)
    }

    /// See [`Array::read_into`]. The target is written in one step at the end, from a copy, since
    /// a future can be dropped while workers still decode.
    pub async fn read_into(
        &self,
        selection: impl Into<Selection>,
        target: &mut (impl Target + ?Sized),
    ) -> Result<()> {
        let selection = selection.into();
        target::check(target, self.0.data_type(), &self.0.shape_of(&selection)?)?;
        Ok(target::assign(target, self.read(selection).await?)?)
    }

    /// See [`Array::read_batch`].
    pub async fn read_batch<R: Readable>(&self, selections: &[Selection]) -> Result<Vec<R>> {
        let (part, mut results) = self.0.prepare_batch::<R>(selections)?;
        let location = self.0.location();
        if location.is_remote() && location.computed().is_none() {
            // This future may be leaked, so it owns the handle that the workers borrow.
            let state = self.0.state.clone();
            let call = driver::Call::polled(&state.location)?;
            let output = Output::new(results.iter_mut().map(Values::cells_mut));
            // SAFETY: the places are in C order.
            #[allow(unsafe_code)]
            let destination = unsafe { Destination::new(&output, true) };
            let io = call.io();
            io.supervise(state.read_part(io, &part, destination, state.expect(io, &part))).await?;
        } else {
            let read = move |array: Array| {
                let output = Output::new(results.iter_mut().map(Values::cells_mut));
                array.read_now(&part, &output, true).map(|()| results)
            };
            results = self.run(read).await?;
        }
        results.into_iter().map(|values| Ok(R::from_values(values)?)).collect()
    }

    /// See [`ArrayBuilder::create`].
    pub async fn create(
        builder: ArrayBuilder,
        at: impl IntoLocation + Send + 'static,
    ) -> Result<Self> {
        unblock(|| builder.create(at)).await.map(Self)
    }

    /// See [`ArrayBuilder::create_from`].
    pub async fn create_from(
        builder: ArrayBuilder,
        at: impl IntoLocation + Send + 'static,
        values: impl Input + Send + 'static,
    ) -> Result<Self> {
        unblock(|| builder.create_from(at, values)).await.map(Self)
    }

    /// See [`Array::shape`].
    pub fn shape(&self) -> &[u64] {
        self.0.shape()
    }

    /// See [`Array::append`].
    pub async fn append(&mut self, axis: usize, values: impl Input) -> Result<Range<u64>> {
        let values = values.as_view(self.0.data_type())?.copied()?;
        self.change(move |array| array.append(axis, values.view())).await
    }

    /// See [`Array::resize`].
    pub async fn resize<L>(&mut self, shape: impl IntoShape<L>) -> Result<()> {
        let shape = shape.into_shape();
        self.change(|array| array.resize(shape)).await
    }

    /// See [`Array::attach`].
    pub fn attach(&mut self, axis: usize, dimension: impl DimensionGrid + 'static) -> Result<()> {
        self.0.attach(axis, dimension)
    }

    /// See [`Array::forget_dimension`].
    pub async fn forget_dimension(&mut self, axis: usize) -> Result<()> {
        self.change(move |array| array.forget_dimension(axis)).await
    }

    /// See [`Array::add_edges`].
    pub async fn add_edges(&mut self, axis: usize, edges: impl AsRef<[u64]>) -> Result<()> {
        let edges = edges.as_ref().to_vec();
        self.change(move |array| array.add_edges(axis, edges)).await
    }

    /// See [`Array::stream`].
    pub async fn stream(&self, axis: usize) -> Result<AsyncStreamWriter> {
        self.run(move |array| Ok(AsyncStreamWriter(Some(array.stream(axis)?)))).await
    }

    /// See [`Array::stream_with`].
    pub async fn stream_with(&self, options: &StreamOptions) -> Result<AsyncStreamWriter> {
        let options = options.clone();
        self.run(move |array| Ok(AsyncStreamWriter(Some(array.stream_with(&options)?)))).await
    }
}

async_node! {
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
    AsyncArray(Array, ArrayMetadata)
}

async_node! {
    /// A [`Group`] whose methods are async. The nodes that it lists convert with `into`.
    AsyncGroup(Group, GroupMetadata)
}

impl AsyncGroup {
    /// See [`Group::create`].
    pub async fn create(location: impl IntoLocation + Send + 'static) -> Result<Self> {
        unblock(|| Group::create(location)).await.map(Self)
    }

    /// See [`Group::node`].
    pub async fn node(&self, path: &str) -> Result<Node> {
        let path = path.to_owned();
        self.run(move |group| group.node(&path)).await
    }

    /// See [`Group::array`].
    pub async fn array(&self, path: &str) -> Result<AsyncArray> {
        self.node(path).await?.into_array().map(AsyncArray)
    }

    /// See [`Group::group`].
    pub async fn group(&self, path: &str) -> Result<Self> {
        self.node(path).await?.into_group().map(Self)
    }

    /// See [`Group::members`].
    pub async fn members(&self) -> Result<Vec<(String, Result<Node>)>> {
        self.run(|group| group.members()).await
    }

    /// See [`Group::walk`].
    pub async fn walk(&self) -> Result<Vec<(String, Result<Node>)>> {
        self.run(|group| group.walk()).await
    }

    /// See [`Group::delete`].
    pub async fn delete(&mut self, path: &str) -> Result<()> {
        let path = path.to_owned();
        self.change(move |group| group.delete(&path)).await
    }

    /// See [`Group::consolidate`].
    pub async fn consolidate(&mut self) -> Result<()> {
        self.change(Group::consolidate).await
    }
}

/// A [`StreamWriter`] whose methods are async, and fail as its own do. Dropping a call before it
/// ends, ends the stream.
#[derive(Debug)]
#[must_use = "call `finish` to store the last frames and see any error"]
pub struct AsyncStreamWriter(Option<StreamWriter>);

const DROPPED: Error =
    Error::StreamEnded("the stream has ended, because a push or a flush was dropped");

impl AsyncStreamWriter {
    async fn call(
        &mut self,
        work: impl FnOnce(&mut StreamWriter) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let mut stream = self.0.take().ok_or(DROPPED)?;
        let result;
        (result, self.0) = unblock(move || Ok((work(&mut stream), Some(stream)))).await?;
        result
    }

    /// See [`StreamWriter::push`].
    pub async fn push(&mut self, frames: impl Input) -> Result<()> {
        let frames = frames.as_view(self.0.as_ref().ok_or(DROPPED)?.data_type())?.copied()?;
        self.call(move |stream| stream.push(frames.view())).await
    }

    /// See [`StreamWriter::flush`].
    pub async fn flush(&mut self) -> Result<()> {
        self.call(StreamWriter::flush).await
    }

    /// See [`StreamWriter::finish`].
    pub async fn finish(self) -> Result<AsyncArray> {
        unblock(|| self.0.ok_or(DROPPED)?.finish()).await.map(AsyncArray)
    }
}
