//! Reads and writes for a host that keeps the shape and the grid and does the indexing itself, as
//! zarr-python does. It names the stored objects, and these plans do the rest.
#![allow(unsafe_code)]

use std::sync::{Arc, Mutex, PoisonError};

use zarr_grid::{ChunkGrid, ChunkSpec, Edges};
use zarr_index::Part;
use zarr_meta::OddPart;
use zarr_shard::Output;

use crate::destination::Destination;
use crate::object::Object;
use crate::read::{Compare, Extent};
use crate::state::State;
use crate::values::resolve_in;
use crate::write::Writer;
use crate::{
    ArrayMetadata, DataType, Error, Input, IntoLocation, Result, Selection, Staleness, ValuesRef,
    driver, netcdf,
};

/// One stored object's share of a call.
#[derive(Debug, Clone)]
pub struct Portion {
    /// The key, relative to the array.
    pub key: String,
    /// The shape that the codecs see.
    pub shape: Vec<u64>,
    /// The elements, counted from the object's origin.
    pub selection: Selection,
    /// Whether those are all of the object's elements that lie within the array.
    pub is_complete: bool,
    /// Where in the caller's buffer the selection's result begins, in elements.
    pub start: usize,
    /// The strides of that result, in elements.
    pub strides: Vec<usize>,
}

/// An array's codecs and store. Its shape and grid are not used, since the host may change them.
///
/// A call fails if the stored array has been deleted or replaced, or has shrunk past an object,
/// and if a portion's key or selection does not fit its shape.
#[derive(Debug)]
pub struct Pipeline {
    state: Arc<State>,
    compare: Compare,
}

impl Pipeline {
    /// With `is_fixed` the host cannot change the metadata, as in a store that it only reads. Any
    /// shrink or change of packing is then another writer's, and an error.
    ///
    /// It fails if the metadata or its codecs cannot be used. The store is read only for a v2
    /// `shuffle` with an `elementsize` of 0, whose meaning depends on who wrote the array.
    pub fn new(
        location: impl IntoLocation,
        mut metadata: ArrayMetadata,
        is_fixed: bool,
    ) -> Result<Self> {
        let location = &location.into_location()?;
        if zarr_meta::shuffle::is_ambiguous(&metadata) {
            driver::run(location, async |io| netcdf::settle(io, location, &mut metadata).await)?;
        }
        let compare = if is_fixed { Compare::Everything } else { Compare::Encoding };
        Ok(Self { state: Arc::new(State::new(location, metadata, None)?), compare })
    }

    /// The type of the elements.
    pub fn data_type(&self) -> &DataType {
        &self.state.metadata.data_type
    }

    /// Fails if the codecs can only decode.
    pub fn check_encoder(&self) -> Result<()> {
        self.state.require(OddPart::Encoder)
    }

    /// Returns the keys in the store of the objects that are absent. It fails as
    /// [`Array::read`](crate::Array::read) does.
    ///
    /// # Safety
    ///
    /// No two selected elements may have the same place in `output`.
    ///
    /// # Panics
    ///
    /// If `output` is of the wrong kind, or a place lies outside it.
    pub unsafe fn read(&self, portions: &[Portion], output: &mut Output) -> Result<Vec<String>> {
        let state = &self.state;
        let objects = self.resolve_all(portions)?;
        let Some((first, _)) = objects.first() else { return Ok(Vec::new()) };
        let elements = objects.iter().map(|(_, part)| part.count()).fold(0, u64::saturating_add);
        // SAFETY: as the caller promises.
        let destination = unsafe { Destination::new(output, false) };
        let absent = Mutex::new(Vec::new());
        let note_absent = |object: &Object| {
            absent.lock().unwrap_or_else(PoisonError::into_inner).push(object.key.clone());
        };
        let nth = |nth: usize| (&objects[nth].0, &objects[nth].1);
        driver::run(&state.location, async |io| {
            let worth = objects.iter().map(|(_, part)| state.expect(io, part)).sum();
            let object_shape = first.shape().into();
            let extent = Extent { count: objects.len(), object_shape, elements, worth };
            let read = state.read_objects(io, extent, destination, &nth, &note_absent);
            let stored = state.checked_read(io, read, self.compare).await?;
            self.check_objects(stored.as_deref(), &objects)
        })?;
        Ok(absent.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    /// Changes each object as [`Array::write`](crate::Array::write) does, and fails as that does.
    ///
    /// # Panics
    ///
    /// If a place lies outside `values`.
    pub fn write(&self, portions: &[Portion], values: &ValuesRef) -> Result<()> {
        let objects = self.resolve_all(portions)?;
        let Some((first, _)) = objects.first() else { return Ok(()) };
        let values = values.as_view(self.data_type())?;
        let writer = Writer::new(&self.state);
        driver::run(&self.state.location, async |io| {
            let stored = self.state.confirm(io, self.compare).await?;
            self.check_objects(stored.as_deref(), &objects)?;
            let worth = objects.iter().map(|(_, part)| self.state.expect(io, part)).sum();
            let waiters = writer.waiters(objects.len(), first);
            let io = waiters.as_ref().map_or(io, |threads| io.waiting_on(threads));
            io.for_each(writer.tasks(objects.len(), first.shape()).worth(worth), |io, nth| {
                let (object, part) = &objects[nth];
                writer.write_object(io, object, part, values.cells())
            })
            .await
        })
    }

    /// Fails unless the stored grid has these objects, in the shapes that the host has given, and
    /// the stored shape has their selected cells.
    fn check_objects(&self, stored: Option<&State>, objects: &[(Object, Part)]) -> Result<()> {
        let Some(grid) = stored.map(|stored| &stored.grid) else { return Ok(()) };
        let counts = grid.chunk_counts();
        for (object, part) in objects {
            if object.chunk.iter().zip(&counts).any(|(at, count)| at >= count) {
                return Err(self.state.stale(Staleness::Shrunk));
            }
            let ChunkSpec { shape, visible, .. } = grid.chunk(&object.chunk);
            if shape[..] != *object.shape() {
                return Err(self.state.stale(Staleness::Replaced));
            }
            if visible != shape && reaches_past(part, &shape, &visible)? {
                return Err(self.state.stale(Staleness::Shrunk));
            }
        }
        Ok(())
    }

    fn resolve_all(&self, portions: &[Portion]) -> Result<Vec<(Object, Part)>> {
        portions.iter().map(|portion| self.resolve(portion)).collect()
    }

    fn resolve(&self, portion: &Portion) -> Result<(Object, Part)> {
        let Portion { key, shape, .. } = portion;
        let metadata = &self.state.metadata;
        let chunk = metadata.key_encoding.coordinates(key, metadata.shape.len());
        let Some(chunk) = chunk.filter(|chunk| chunk.len() == shape.len()) else {
            return Err(Error::Invalid(format!(
                "{key:?} is not the key of a chunk of shape {shape:?}"
            )));
        };
        let resolved = resolve_in(shape, &portion.selection)?;
        let is_visible = portion.is_complete && resolved.shape().len() == shape.len();
        let mut spec = ChunkSpec::default();
        spec.shape = shape[..].into();
        spec.visible = if is_visible { resolved.shape() } else { shape }.into();
        let object = Object { key: self.state.key(&chunk), chunk: chunk.into(), spec };
        Ok((object, resolved.into_strided_part(portion.start, &portion.strides)))
    }
}

/// Whether `part` of an object of `shape` has an element outside the object's `visible` cells.
fn reaches_past(part: &Part, shape: &[u64], visible: &[u64]) -> Result<bool> {
    // The first block of this grid is the visible cells.
    let edges = Vec::from_iter(visible.iter().copied().map(Edges::Fixed));
    let grid = ChunkGrid::from_edges(shape, &edges)?;
    let split = part.split(grid.dimensions())?;
    Ok((0..split.len()).any(|nth| split.chunk(nth).iter().any(|&at| at > 0)))
}
