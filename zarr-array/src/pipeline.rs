//! Reads and writes for zarr-python, which keeps the shape and the grid and does the indexing.
//! This serves `zarr-py` alone, and can change in any release.
#![allow(unsafe_code)]

use std::sync::{Arc, Mutex, PoisonError};

use zarr_grid::{ChunkSpec, Coordinates};
use zarr_index::Part;
use zarr_shard::Output;

use crate::data::resolve_in;
use crate::read::{self, Job, Objects};
use crate::state::State;
use crate::write::{self, Writer};
use crate::{ArrayMetadata, DataType, Error, Location, Result, Selection, View};

pub use zarr_shard::CellsMut;

/// One stored object's share of a call.
#[derive(Debug)]
pub struct Piece {
    /// The key, relative to the array.
    pub key: String,
    /// The shape that the codecs see.
    pub shape: Vec<u64>,
    /// The elements, counted from the object's origin.
    pub selection: Selection,
    /// Whether those are all that lie within the array.
    pub is_complete: bool,
    /// Where in the caller's buffer the selection's result begins, in elements.
    pub start: usize,
    /// The strides of that result, in elements.
    pub strides: Vec<usize>,
}

/// An array's codecs and store. Its shape and grid are not used.
#[derive(Debug)]
pub struct Pipeline(Arc<State>);

impl Pipeline {
    /// Nothing is read from the store.
    pub fn new(location: &Location, metadata: ArrayMetadata) -> Result<Self> {
        State::new(location, metadata, None).map(Arc::new).map(Self)
    }

    /// The type of the elements.
    pub fn data_type(&self) -> &DataType {
        &self.0.metadata.data_type
    }

    /// Fails if the codecs can only decode.
    pub fn check_encoder(&self) -> Result<()> {
        self.0.require(zarr_meta::OddPart::Encoder)
    }

    /// Returns the keys of the objects that are absent.
    ///
    /// # Safety
    ///
    /// No two selected elements may have the same place in `buffer`.
    pub unsafe fn read(&self, pieces: &[Piece], buffer: CellsMut) -> Result<Vec<String>> {
        let listed = |piece| {
            let (write::Object { chunk, key, spec }, part) = self.resolve(piece)?;
            Ok(read::Object { chunk, key, shape: spec.shape, part })
        };
        let (objects, absent) =
            (pieces.iter().map(listed).collect::<Result<Vec<_>>>()?, Mutex::default());
        // SAFETY: as the caller promises.
        let output = unsafe { Output::new([buffer]) };
        let job = Job {
            state: self.0.clone(),
            objects: Objects::Listed(&objects, &absent),
            output,
            is_blank: false,
        };
        job.run(objects.iter().map(|object| object.part.count()).sum())?;
        Ok(absent.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    /// Changes each object as [`Array::write`](crate::Array::write) does.
    pub fn write(&self, pieces: &[Piece], values: &View) -> Result<()> {
        let (state, location) = (&self.0, &self.0.location);
        let objects = pieces.iter().map(|piece| self.resolve(piece)).collect::<Result<Vec<_>>>()?;
        let writer =
            Writer { state, workers: &location.options().threads.workers(), appended: None };
        let size = pieces.first().map_or(0, |piece| state.layout.decoded_size(&piece.shape));
        write::for_each_object(location, writer.workers, objects.len(), size, |nth| {
            writer.write_object(&objects[nth].0, &objects[nth].1, values.cells())
        })
    }

    fn resolve(&self, piece: &Piece) -> Result<(write::Object, Part)> {
        let Piece { key, shape, .. } = piece;
        let chunk = self.0.metadata.key_encoding.coordinates(key, shape.len());
        let chunk =
            chunk.ok_or_else(|| Error::Invalid(format!("{key:?} is not the key of a chunk")))?;
        let resolved = resolve_in(shape, &piece.selection)?;
        let mut spec = ChunkSpec::default();
        (spec.shape, spec.visible) = (shape[..].into(), shape[..].into());
        if piece.is_complete && resolved.shape().len() == shape.len() {
            spec.visible = resolved.shape().into();
        }
        let object =
            write::Object { key: self.0.key(&chunk), chunk: Coordinates::from(chunk), spec };
        Ok((object, resolved.into_strided_part(piece.start, &piece.strides)))
    }
}
