//! Reading.
#![allow(unsafe_code)]

mod ahead;
mod map;
mod object;
mod replaced;
mod slabs;
mod whole;

use std::borrow::Borrow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use zarr_grid::Coordinates;
use zarr_index::{Part, Selection};
use zarr_shard::Output;
use zarr_values::target;

use self::ahead::Ahead;
pub(crate) use self::ahead::Stalls;
pub(crate) use self::object::{
    Destination, Presence, Reading, byte_range, name_overlong, open_shard,
};
pub(crate) use self::replaced::{Compare, Freshness};
use crate::cache::Caching;
use crate::driver::{self, Io, Tasks};
use crate::object::Object;
use crate::state::State;
use crate::{Array, Error, Readable, Result, Target, Values};

/// Opening a file takes about as long as decoding this many bytes.
const OBJECT_COST: u64 = 4 << 10;

/// How much a call reads.
pub(crate) struct Extent {
    /// The number of objects.
    pub count: usize,
    /// That of one of them.
    pub object_shape: Coordinates,
    pub elements: u64,
    /// Its share of the progress.
    pub worth: u64,
}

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
        self.read_now(&part, &Output::new([values.cells_mut()]), true)?;
        Ok(R::from_values(values)?)
    }

    /// Reads the selected elements into the caller's memory. An `ndarray` of numbers is decoded
    /// into directly, whatever its strides. After an error in a chunk, some of it may have been
    /// written.
    pub fn read_into(
        &self,
        selection: impl Into<Selection>,
        target: &mut (impl Target + ?Sized),
    ) -> Result<()> {
        let selection = selection.into();
        let resolved = selection.resolve(self.grid())?;
        // SAFETY: the read writes only the part's places.
        if let Some((output, part)) = unsafe { target::lend(target, self.data_type(), resolved)? } {
            return self.read_now(&part, &output, false);
        }
        Ok(target::assign(target, self.read(selection)?)?)
    }

    /// Reads many selections together. A chunk that several of them need is fetched and decoded
    /// once.
    pub fn read_batch<R: Readable>(&self, selections: &[Selection]) -> Result<Vec<R>> {
        let (part, mut results) = self.prepare_batch::<R>(selections)?;
        self.read_now(&part, &Output::new(results.iter_mut().map(Values::cells_mut)), true)?;
        results.into_iter().map(|values| Ok(R::from_values(values)?)).collect()
    }

    /// As [`read_batch`](Self::read_batch), with one target for each selection.
    pub fn read_batch_into(
        &self,
        selections: &[Selection],
        targets: &mut [impl Target],
    ) -> Result<()> {
        if selections.len() != targets.len() {
            let counts = format!("{} selections and {} targets", selections.len(), targets.len());
            return Err(Error::WrongShape(format!("there are {counts}")));
        }
        let mut lent = Vec::new();
        for (selection, target) in selections.iter().zip(&mut *targets) {
            let resolved = selection.resolve(self.grid())?;
            // SAFETY: the read writes only the part's places.
            lent.push(unsafe { target::lend(target, self.data_type(), resolved)? });
        }
        if let Some((outputs, parts)) = lent.into_iter().collect::<Option<(Vec<_>, Vec<_>)>>() {
            return self.read_now(&Part::batch(parts), &Output::from_iter(outputs), false);
        }
        let results = self.read_batch(selections)?;
        let mut pairs = targets.iter_mut().zip(results);
        Ok(pairs.try_for_each(|(target, values)| target::assign(target, values))?)
    }

    fn prepare<R: Readable>(&self, selection: &Selection) -> Result<(Part, Values)> {
        let resolved = selection.resolve(self.grid())?;
        R::check(self.data_type(), resolved.shape())?;
        let values = Values::zeros(self.data_type().clone(), resolved.shape())?;
        Ok((resolved.into_part(), values))
    }

    fn prepare_batch<R: Readable>(&self, selections: &[Selection]) -> Result<(Part, Vec<Values>)> {
        if let [one] = selections {
            return self.prepare::<R>(one).map(|(part, values)| (part, vec![values]));
        }
        let prepared: Result<(Vec<_>, _)> =
            selections.iter().map(|selection| self.prepare::<R>(selection)).collect();
        prepared.map(|(parts, results)| (Part::batch(parts), results))
    }

    fn read_now(&self, part: &Part, output: &Output, is_blank: bool) -> Result<()> {
        // SAFETY: the part's strides are C order or a mutable view's, so no two places are the same.
        let destination = unsafe { Destination::new(output, is_blank) };
        driver::run(self.location(), async |io| {
            read_part(io, &self.state, part, destination, self.state.expect(io, part)).await
        })
    }

    /// Reads from a remote store without blocking.
    #[cfg(feature = "async")]
    pub(crate) async fn read_polled<R: Readable>(
        self,
        selections: &[Selection],
    ) -> Result<Vec<Values>> {
        let (part, mut results) = self.prepare_batch::<R>(selections)?;
        let output = Output::new(results.iter_mut().map(Values::cells_mut));
        // SAFETY: the places are in C order.
        let destination = unsafe { Destination::new(&output, true) };
        // The handle, the part and the results are all this future's own.
        let call = driver::Call::polled(self.location());
        let io = call.io();
        let plan = read_part(io, &self.state, &part, destination, self.state.expect(io, &part));
        io.supervise(plan).await?;
        Ok(results)
    }

    /// The plan of [`read`](Self::read).
    #[cfg(test)]
    pub(crate) async fn read_cached(&self, io: Io<'_>, selection: &Selection) -> Result<Values> {
        let (part, mut values) = self.prepare::<Values>(selection)?;
        let output = Output::new([values.cells_mut()]);
        // SAFETY: the places are in C order.
        read_part(io, &self.state, &part, unsafe { Destination::new(&output, true) }, 0).await?;
        Ok(values)
    }

    /// The plan that fills `values`, which have the shape of `selection`. It counts as no progress,
    /// and takes no memory for the cache.
    pub(crate) async fn fill(
        &self,
        io: Io<'_>,
        selection: &Selection,
        values: &mut Values,
        is_blank: bool,
    ) -> Result<()> {
        let part = selection.resolve(self.grid())?.into_part();
        let output = Output::new([values.cells_mut()]);
        // SAFETY: the places are in C order.
        let destination = unsafe { Destination::new(&output, is_blank) };
        read_part(io, &self.state, &part, destination.uncached(), 0).await
    }

    /// The same into new memory.
    pub(crate) async fn values(&self, io: Io<'_>, selection: &Selection) -> Result<Values> {
        let (_, mut values) = self.prepare::<Values>(selection)?;
        self.fill(io, selection, &mut values, true).await?;
        Ok(values)
    }
}

impl State {
    /// Adds the bytes of `part` to the call's work, and returns them.
    pub fn expect(&self, io: Io, part: &Part) -> u64 {
        let bytes = self.layout.decoded_size(&[part.count()]);
        io.expect(bytes);
        bytes
    }

    /// Reads the objects that `nth` gives with their parts. Says whether any was absent.
    pub async fn read_objects<O: Borrow<Object>, P: Borrow<Part>>(
        &self,
        io: Io<'_>,
        extent: Extent,
        mut destination: Destination<'_>,
        nth: &(impl Fn(usize) -> (O, P) + Sync),
        note_absent: &(impl Fn(&Object) + Sync),
    ) -> Result<Presence> {
        let Extent { count, object_shape, elements, worth } = extent;
        let store = &**self.location.store();
        self.stalls.begin_call(store);
        let object_size = self.layout.decoded_size(&object_shape);
        if destination.caching != Caching::Off {
            let cache = &self.location.options().chunk_cache;
            destination.caching = cache.for_call(object_size.saturating_mul(count as u64));
        }
        let selected = self.layout.decoded_size(&[elements / count.max(1) as u64]);
        let bytes_each = self.layout.decode_unit(&object_shape).max(selected).max(OBJECT_COST);
        let ahead = &Ahead::new(count, bytes_each);
        let has_absent = &AtomicBool::new(false);
        let read = move |io, at| async move {
            if count > 1 && self.stalls.are_recent(store) {
                for (object, part) in ahead.untold(at).map(nth) {
                    Reading::new(self, object.borrow(), part.borrow(), destination).read_ahead();
                }
            }
            let (object, part) = nth(at);
            let reading = Reading::new(self, object.borrow(), part.borrow(), destination);
            if reading.run(io).await? == Presence::Absent {
                has_absent.store(true, Ordering::Relaxed);
                note_absent(object.borrow());
            }
            Ok(())
        };
        io.for_each(Tasks::new(count, bytes_each).may_be_short().worth(worth), read).await?;
        Ok(if has_absent.load(Ordering::Relaxed) { Presence::Absent } else { Presence::Stored })
    }

    /// Decodes an object and keeps nothing. One that has a `small_size` comes in one request.
    pub async fn check_object(
        &self,
        io: Io<'_>,
        object: &Object,
        small_size: Option<u64>,
    ) -> Result<()> {
        let nowhere = Output::new([]);
        // SAFETY: nothing is written.
        let destination = unsafe { Destination::new(&nowhere, false) };
        let part = &Part::uniform(object.shape().iter().map(|&length| 0..length));
        let reading = Reading::new(self, object, part, destination.uncached());
        match small_size {
            Some(size) => reading.in_one_request(io, size, None).await.map(drop),
            None => reading.run(io).await.map(drop),
        }
    }
}

async fn read_part(
    io: Io<'_>,
    state: &Arc<State>,
    part: &Part,
    destination: Destination<'_>,
    worth: u64,
) -> Result<()> {
    let split = &part.split(state.grid.dimensions())?;
    let count = split.len();
    let object_shape = match count {
        0 => Coordinates::new(),
        _ => state.grid.chunk(&split.chunk(0)).shape,
    };
    let extent = Extent { count, object_shape, elements: part.count(), worth };
    let nth = |nth| (Object::at(state, split.chunk(nth)), split.part(nth));
    let read = state.read_objects(io, extent, destination, &nth, &|_| {});
    state.checked_read(io, read, Compare::Everything).await.map(drop)
}
