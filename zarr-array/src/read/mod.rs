//! The plans that read. The calls that run them are in `access.rs`.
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

use self::ahead::Ahead;
use self::object::{Presence, Reading};
pub(crate) use self::object::{byte_range, name_overlong, open_shard};
pub(crate) use self::replaced::Compare;
use crate::destination::Destination;
use crate::driver::{self, Io, Tasks};
use crate::object::Object;
use crate::state::State;
use crate::{Array, Error, Readable, Result, Values};
use zarr_memory::Caching;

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
    /// Resolves a selection, and allocates its result.
    pub(crate) fn prepare<R: Readable>(&self, selection: &Selection) -> Result<(Part, Values)> {
        let resolved = selection.resolve(self.grid())?;
        R::check(self.data_type(), resolved.shape())?;
        let values = Values::zeros(self.data_type().clone(), resolved.shape())?;
        Ok((resolved.into_part(), values))
    }

    /// The part of a batch, and its results. The nth has the nth buffer.
    pub(crate) fn prepare_batch<R: Readable>(
        &self,
        selections: &[Selection],
    ) -> Result<(Part, Vec<Values>)> {
        let prepared = selections.iter().map(|selection| self.prepare::<R>(selection));
        let (mut parts, results) = prepared.collect::<Result<(Vec<_>, Vec<_>)>>()?;
        Ok((if parts.len() == 1 { parts.remove(0) } else { Part::batch(parts) }, results))
    }

    pub(crate) fn read_part(&self, part: &Part, destination: Destination) -> Result<()> {
        let Self { state, .. } = self;
        match state.location.computed() {
            Some(values) => values.read(state.location.path(), part, destination),
            None => driver::run(&state.location, async |io| {
                state.read_part(io, part, destination, state.expect(io, part)).await
            }),
        }
    }
}

/// Reads parts of stored arrays in one call, so that their requests go out together. A chunk is
/// fetched and decoded once for each part that needs it, so [unite](Part::union) those of one array.
///
/// It fails as [`Array::read`] does for any of them. A chunk's key then begins with its array's location.
pub fn read_parts(parts: &[(&Array, Part)], destination: Destination) -> Result<()> {
    let Some((first, _)) = parts.first() else { return Ok(()) };
    let lead = destination.threads.map(|threads| {
        first.location().clone().with_options(|options| options.threads = threads.clone())
    });
    let locations = lead.iter().chain(parts.iter().map(|(array, _)| array.location()));
    driver::run_with(&Vec::from_iter(locations), async |io| {
        let bytes = &Vec::from_iter(parts.iter().map(|(array, part)| array.state.expect(io, part)));
        let read = |io, nth: usize| async move {
            let (Array { state, .. }, part) = &parts[nth];
            state.read_part(io, part, destination, bytes[nth]).await.map_err(|mut error| {
                if let Error::Chunk { key, .. } = &mut error {
                    let name = key[state.location.path().len()..].trim_start_matches('/');
                    *key = format!("{}/{name}", state.location.to_string().trim_end_matches('/'));
                }
                error
            })
        };
        io.for_each(Tasks::of_requests(parts.len()), read).await
    })
}

impl State {
    /// Adds the bytes of `part` to the call's work, and returns them.
    pub fn expect(&self, io: Io, part: &Part) -> u64 {
        let bytes = self.layout.decoded_size(&[part.count()]);
        io.expect(bytes);
        bytes
    }

    /// `worth` is its share of the call's progress.
    pub async fn read_part(
        self: &Arc<Self>,
        io: Io<'_>,
        part: &Part,
        destination: Destination<'_>,
        worth: u64,
    ) -> Result<()> {
        let split = &part.split(self.grid.dimensions())?;
        let count = split.len();
        let object_shape = match count {
            0 => Coordinates::new(),
            _ => self.grid.chunk(&split.chunk(0)).shape,
        };
        let extent = Extent { count, object_shape, elements: part.count(), worth };
        let nth = |nth| (Object::at(self, split.chunk(nth)), split.part(nth));
        let read = self.read_objects(io, extent, destination, &nth, &|_| {});
        self.checked_read(io, read, Compare::Everything).await.map(drop)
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
            if count > 1
                && let Some(disk) = self.stalls.slow_disk(store)
            {
                for (object, part) in ahead.untold(at).map(nth) {
                    Reading::new(self, object.borrow(), part.borrow(), destination)
                        .read_ahead(disk);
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
