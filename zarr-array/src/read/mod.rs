//! Reading. One plan from `zarr-shard` is run by either of two drivers.
#![allow(unsafe_code)]

mod blocking;
#[cfg(feature = "async")]
mod remote;
mod slabs;

use std::sync::{Arc, Mutex, PoisonError};

use zarr_grid::Coordinates;
use zarr_index::{Part, Selection, Split};
use zarr_shard::{CellsMut, IndexRange, IndexStep, Output, Reader, Workers};
use zarr_store::{ByteRange, Fetched};

pub(crate) use self::blocking::open_shard;
use crate::cache::OpenShard;
use crate::state::State;
use crate::{Array, Error, Readable, Result, Target, Values};

impl Array {
    /// Reads the selected elements, as a `Vec`, one element, [`Values`] or an `ndarray`.
    ///
    /// ```
    /// # use zarr_array::{Array, DataType, Selection, s, store::MemoryStore};
    /// # let array = Array::builder([2, 3], DataType::Int32).compressors([]).create(&MemoryStore::default())?;
    /// array.write(.., [1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(array.read::<i32>(s![-1, 0])?, 4);
    /// assert_eq!(array.read::<Vec<i32>>(s![0, ..;-1])?, [3, 2, 1]);
    /// assert_eq!(array.read::<Vec<i32>>(Selection::points([[1, 2], [0, 0]]))?, [6, 1]);
    /// # Ok::<(), zarr_array::Error>(())
    /// ```
    pub fn read<R: Readable>(&self, selection: impl Into<Selection>) -> Result<R> {
        let (part, mut values) = self.prepare::<R>(&selection.into())?;
        self.read_part(&part, [values.cells_mut()], true)?;
        R::from_values(values)
    }

    /// Reads the selected elements into the caller's memory. After an error in a chunk, some of
    /// it may have been written.
    pub fn read_into(
        &self,
        selection: impl Into<Selection>,
        target: &mut (impl Target + ?Sized),
    ) -> Result<()> {
        let selection = selection.into();
        let resolved = selection.resolve(self.grid())?;
        target.check(self.data_type(), resolved.shape())?;
        match target.lend() {
            Some((cells, Some(strides))) => {
                self.read_part(&resolved.into_strided_part(0, &strides), [cells], false)
            }
            Some((cells, None)) => self.read_part(&resolved.into_part(), [cells], false),
            None => target.assign(self.read(selection)?),
        }
    }

    /// Reads many selections together. A chunk that several of them need is fetched and decoded
    /// once.
    pub fn read_batch<R: Readable>(&self, selections: &[Selection]) -> Result<Vec<R>> {
        let (part, mut results) = self.prepare_batch::<R>(selections)?;
        self.read_part(&part, results.iter_mut().map(Values::cells_mut), true)?;
        results.into_iter().map(R::from_values).collect()
    }

    fn prepare<R: Readable>(&self, selection: &Selection) -> Result<(Part, Values)> {
        let resolved = selection.resolve(self.grid())?;
        R::check(self.data_type(), resolved.shape())?;
        let values = Values::zeros(self.data_type().clone(), resolved.shape())?;
        Ok((resolved.into_part(), values))
    }

    fn prepare_batch<R: Readable>(&self, selections: &[Selection]) -> Result<(Part, Vec<Values>)> {
        let prepared: Result<(Vec<_>, _)> =
            selections.iter().map(|selection| self.prepare::<R>(selection)).collect();
        prepared.map(|(parts, results)| (Part::batch(parts), results))
    }

    fn read_part<'a>(
        &self,
        part: &Part,
        buffers: impl IntoIterator<Item = CellsMut<'a>>,
        is_blank: bool,
    ) -> Result<()> {
        // SAFETY: the part's strides are C order or a mutable ndarray's, so no two places are the
        // same, and both drivers read each piece of the split once at a time.
        Job::new(self, part, unsafe { Output::new(buffers) }, is_blank)?.run(part.count())
    }

    /// Reads without blocking. The store is remote.
    #[cfg(feature = "async")]
    pub(crate) async fn read_remote<R: Readable>(
        &self,
        selections: &[Selection],
    ) -> Result<Vec<Values>> {
        let (part, mut results) = match selections {
            [one] => self.prepare::<R>(one).map(|(part, values)| (part, vec![values]))?,
            many => self.prepare_batch::<R>(many)?,
        };
        // SAFETY: the places are as in `read_part`. The borrow can be `'static` because the job
        // takes `results`, whose heap memory does not move, and gives them up only when it ends.
        let output = unsafe {
            std::mem::transmute::<Output<'_>, Output<'static>>(Output::new(
                results.iter_mut().map(Values::cells_mut),
            ))
        };
        remote::run_owned(Job::new(self, &part, output, true)?, results).await
    }
}

/// One call's worth of reading.
pub(crate) struct Job<'a> {
    pub state: Arc<State>,
    pub objects: Objects<'a>,
    pub output: Output<'a>,
    pub is_blank: bool,
}

pub(crate) enum Objects<'a> {
    /// Those that a selection touches in the array's grid.
    Split(Split),
    /// Those that the caller has listed, and a place for the keys of the ones that are absent.
    Listed(&'a [Object], &'a Mutex<Vec<String>>),
}

/// One stored object's share of a job.
#[derive(Clone)]
pub(crate) struct Object {
    pub chunk: Coordinates,
    pub key: String,
    pub shape: Coordinates,
    pub part: Part,
}

/// After this many conflicts an object is fetched in one piece, which cannot conflict.
const RANGED_ATTEMPTS: u32 = 3;

impl<'a> Job<'a> {
    fn new(array: &Array, part: &Part, output: Output<'a>, is_blank: bool) -> Result<Self> {
        Ok(Self {
            state: array.state.clone(),
            objects: Objects::Split(part.split(array.grid().dimensions())?),
            output,
            is_blank,
        })
    }

    /// Blocks until all of the job's `elements` are read.
    pub fn run(self, elements: u64) -> Result<()> {
        #[cfg(feature = "async")]
        if self.state.location.store().capabilities().remote {
            return remote::wait(self);
        }
        blocking::run(&self, elements)
    }

    fn len(&self) -> usize {
        match &self.objects {
            Objects::Split(split) => split.len(),
            Objects::Listed(objects, _) => objects.len(),
        }
    }

    fn object(&self, nth: usize) -> Object {
        let split = match &self.objects {
            Objects::Split(split) => split,
            Objects::Listed(objects, _) => return objects[nth].clone(),
        };
        let chunk = split.chunk(nth);
        let shape = chunk
            .iter()
            .zip(self.state.grid.dimensions())
            .map(|(&at, axis)| axis.chunk_size(at))
            .collect();
        Object { key: self.state.key(&chunk), part: split.part(nth), shape, chunk }
    }

    /// An attempt after the first finds what the one before it wrote.
    fn reader<'r>(&'r self, workers: &'r dyn Workers, attempt: u32) -> Reader<'r> {
        let mut reader = Reader::new(&self.output, workers);
        reader.require_chunks = self.state.location.options().require_chunks;
        reader.output_is_blank = self.is_blank && attempt == 0;
        reader
    }

    fn decode_whole(&self, object: &Object, reader: &Reader, stored: Option<&[u8]>) -> Result<()> {
        if let (None, Objects::Listed(_, absent)) = (stored, &self.objects) {
            absent.lock().unwrap_or_else(PoisonError::into_inner).push(object.key.clone());
        }
        reader
            .decode(&self.state.layout, stored, &object.shape, &object.part)
            .map_err(|cause| object.error(cause))
    }
}

/// Decodes and caches the outermost index of a shard.
fn index_shard(
    state: &State,
    chunk: &Coordinates,
    key: &str,
    step: &IndexStep,
    fetched: Fetched,
) -> Result<Arc<OpenShard>> {
    let index =
        step.decode(&fetched.bytes, fetched.size).map_err(|cause| Error::chunk(key, cause))?;
    let shard = Arc::new(OpenShard { version: fetched.version, size: fetched.size, index });
    state.cache.insert(chunk, &shard);
    Ok(shard)
}

impl Object {
    fn error(&self, cause: zarr_shard::Error) -> Error {
        Error::chunk(&self.key, cause)
    }
}

pub(crate) fn index_range(step: &IndexStep) -> ByteRange {
    match step.range() {
        IndexRange::Span(range) => ByteRange::Span(range),
        IndexRange::Suffix(len) => ByteRange::Suffix(len),
    }
}

/// A later range of an object that had `size` bytes. This check is all that a store with no
/// versions allows.
fn same_object(key: &str, size: u64, fetched: Option<Fetched>) -> Result<Fetched> {
    Ok(fetched
        .filter(|fetched| fetched.size == size)
        .ok_or_else(|| zarr_store::Error::conflict(key))?)
}

/// A store's refusal of an overlong object is damage to the chunk, not a limit to be raised.
fn name_overlong(error: Error) -> Error {
    let Error::Store(zarr_store::Error::TooLarge { key, size, limit }) = error else {
        return error;
    };
    let problem = format!("it has {size} bytes, and an intact one at most {limit}");
    Error::Chunk { key, cause: zarr_shard::Error::Invalid(problem) }
}
