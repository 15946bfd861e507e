//! Describes a new array, with zarr-python's defaults.

mod filled;
mod like;

use std::collections::BTreeMap;
use std::sync::Arc;

use zarr_grid::{Axis, DimensionGrid, automatic_chunks, stored_edges};
use zarr_meta::{
    ArrayMetadata, ByteOrder, CodecSpec, Codecs, DataType, Edges, GridMetadata, Json, JsonObject,
    KeyEncoding, ZarrFormat,
};

pub use self::filled::UnfinishedArray;
use zarr_grid::remembered;

use crate::create::Parents;
use crate::driver::Io;
use crate::{
    Array, Error, Input, IntoLocation, IntoShape, Location, Result, ValuesRef, document, driver,
};

/// The dimension of each axis that has one.
type Dimensions = BTreeMap<usize, Arc<dyn DimensionGrid>>;

/// Where a shard's index is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IndexLocation {
    /// Before the chunks.
    Start,
    /// After the chunks.
    End,
}

/// The description of a new array. Mistakes in it are reported by [`create`](Self::create),
/// before anything is written.
#[derive(Debug, Clone)]
#[must_use]
pub struct ArrayBuilder {
    shape: Vec<u64>,
    data_type: DataType,
    chunks: Option<Vec<u64>>,
    chunks_along: Dimensions,
    shards: Option<Vec<u64>>,
    shards_along: Dimensions,
    codecs: Codecs,
    fill_value: Option<Json>,
    key_encoding: Option<KeyEncoding>,
    separator: Option<char>,
    attributes: JsonObject,
    dimension_names: Option<Vec<Option<String>>>,
    zarr_format: Option<ZarrFormat>,
    overwrite: bool,
    /// The array that this one is like, whose extensions and spellings it keeps within one format.
    model: Option<Box<ArrayMetadata>>,
}

impl Array {
    /// Starts to describe a new array. The shape is `[100, 100]` or the like, or an `ndarray`'s
    /// `shape()` or `dim()`.
    pub fn builder<L>(shape: impl IntoShape<L>, data_type: DataType) -> ArrayBuilder {
        ArrayBuilder::new(&shape.into_shape(), data_type)
    }
}

impl ArrayBuilder {
    pub(crate) fn new(shape: &[u64], data_type: DataType) -> Self {
        Self {
            shape: shape.to_vec(),
            data_type,
            chunks: None,
            chunks_along: BTreeMap::new(),
            shards: None,
            shards_along: BTreeMap::new(),
            codecs: Codecs::default(),
            fill_value: None,
            key_encoding: None,
            separator: None,
            attributes: JsonObject::new(),
            dimension_names: None,
            zarr_format: None,
            overwrite: false,
            model: None,
        }
    }

    /// The shape of the pieces that are compressed. By default it is chosen from the array's size.
    pub fn chunks<L>(self, shape: impl crate::IntoShape<L>) -> Self {
        Self { chunks: Some(shape.into_shape()), ..self }
    }

    /// Gives the chunks of an unsharded array varying edges along one axis, which makes the grid
    /// rectilinear. The array remembers a dimension that has a [`spec`](DimensionGrid::spec), and
    /// one without end stays [attached](Array::attach). Other axes that are given no length are not
    /// cut.
    pub fn chunks_along(mut self, axis: usize, dimension: impl DimensionGrid + 'static) -> Self {
        self.chunks_along.insert(axis, Arc::new(dimension));
        self
    }

    /// The shape of the stored objects, each of which then holds many chunks.
    pub fn shards<L>(self, shape: impl crate::IntoShape<L>) -> Self {
        Self { shards: Some(shape.into_shape()), ..self }
    }

    /// As [`chunks_along`](Self::chunks_along), for the shards. The chunk length must divide every
    /// edge.
    pub fn shards_along(mut self, axis: usize, dimension: impl DimensionGrid + 'static) -> Self {
        self.shards_along.insert(axis, Arc::new(dimension));
        self
    }

    /// Gives each axis of the chunks a length or a dimension, in place of all that were given.
    ///
    /// ```
    /// use zarr_array::grid::Axis;
    /// use zarr_array::{Array, DataType, VaryingDimension};
    ///
    /// let axes = [Axis::from(VaryingDimension::new([31, 28])?), Axis::from(90)];
    /// let builder = Array::builder([59, 180], DataType::Float32).chunk_axes(axes);
    /// # Ok::<(), zarr_array::Error>(())
    /// ```
    pub fn chunk_axes(self, axes: impl IntoIterator<Item = Axis>) -> Self {
        let (lengths, chunks_along) = lengths_and_dimensions(axes);
        Self { chunks: Some(lengths), chunks_along, ..self }
    }

    /// As [`chunk_axes`](Self::chunk_axes), for the shards.
    pub fn shard_axes(self, axes: impl IntoIterator<Item = Axis>) -> Self {
        let (lengths, shards_along) = lengths_and_dimensions(axes);
        Self { shards: Some(lengths), shards_along, ..self }
    }

    /// Adds a level of shards within the shards. Each call nests one level deeper.
    pub fn inner_shards<L>(mut self, shape: impl crate::IntoShape<L>) -> Self {
        self.codecs.inner_shards.push(shape.into_shape());
        self
    }

    /// The codecs of the shard indexes. By default little-endian `bytes`, then `crc32c`.
    pub fn index_codecs(mut self, codecs: impl IntoIterator<Item = CodecSpec>) -> Self {
        self.codecs.index_codecs = Some(Vec::from_iter(codecs));
        self
    }

    /// Where each shard's index is. By default at its end.
    pub fn index_location(mut self, location: IndexLocation) -> Self {
        self.codecs.index_at_start = location == IndexLocation::Start;
        self
    }

    /// The codecs that work on a chunk's elements, such as `transpose`. None by default.
    pub fn filters(mut self, codecs: impl IntoIterator<Item = CodecSpec>) -> Self {
        self.codecs.filters = Vec::from_iter(codecs);
        self
    }

    /// The v3 codec that turns elements into bytes. By default `bytes`, `vlen-utf8` or `vlen-bytes`.
    pub fn serializer(mut self, codec: CodecSpec) -> Self {
        self.codecs.serializer = Some(codec);
        self
    }

    /// The codecs that work on a chunk's bytes. By default `zstd`. v2 takes at most one.
    pub fn compressors(mut self, codecs: impl IntoIterator<Item = CodecSpec>) -> Self {
        self.codecs.compressors = Some(Vec::from_iter(codecs));
        self
    }

    /// The order of the bytes in stored numbers. Little-endian by default.
    pub fn byte_order(mut self, byte_order: ByteOrder) -> Self {
        self.codecs.byte_order = byte_order;
        self
    }

    /// Stores v2 chunks with the first axis varying fastest. In v3, use a `transpose` filter.
    pub fn fortran_order(mut self, fortran_order: bool) -> Self {
        self.codecs.fortran_order = fortran_order;
        self
    }

    /// What unwritten cells read as, spelled as in metadata: `-1`, `f32::NAN`, `"text"`, or
    /// `vec![1.0, 2.0]` for a complex number. By default zero, empty or "not a time".
    pub fn fill_value(self, value: impl Into<Json>) -> Self {
        Self { fill_value: Some(value.into()), ..self }
    }

    /// How chunk coordinates become keys. By default `c/0/0` in v3 and `0.0` in v2.
    pub fn key_encoding(self, encoding: KeyEncoding) -> Self {
        Self { key_encoding: Some(encoding), separator: None, ..self }
    }

    /// Takes the usual key encoding of whichever format the array gets, with `/` or `.` in its keys.
    pub fn separator(self, separator: char) -> Self {
        Self { separator: Some(separator), ..self }
    }

    /// Adds an attribute.
    pub fn attribute(mut self, name: &str, value: impl Into<Json>) -> Self {
        self.attributes.insert(name.to_owned(), value.into());
        self
    }

    /// Removes an attribute, such as one that [`like`](Self::like) has brought.
    pub fn without_attribute(mut self, name: &str) -> Self {
        self.attributes.shift_remove(name);
        self
    }

    /// Names the axes. Each item is a `&str` or an `Option<&str>`. Only v3 stores these.
    pub fn dimension_names<'a>(
        self,
        names: impl IntoIterator<Item = impl Into<Option<&'a str>>>,
    ) -> Self {
        Self {
            dimension_names: Some(
                names.into_iter().map(|name| name.into().map(str::to_owned)).collect(),
            ),
            ..self
        }
    }

    /// The Zarr format. By default that of the group above, or else v3.
    pub fn zarr_format(self, format: ZarrFormat) -> Self {
        Self { zarr_format: Some(format), ..self }
    }

    /// Removes a Zarr node that is in the way. A folder that holds something else is still refused.
    pub fn overwrite(self, overwrite: bool) -> Self {
        Self { overwrite, ..self }
    }

    /// Checks the description and stores the array's metadata, with groups for missing parents. It
    /// fails if the settings do not go together, and as [`Array::create_with`] does.
    pub fn create(self, location: impl IntoLocation) -> Result<Array> {
        self.store(location.into_location()?, None)
    }

    /// Creates the array with `values` in all of its cells. Until they are all stored, every reader
    /// refuses it as an unfinished copy. If they cannot be encoded, nothing is
    /// [overwritten](Self::overwrite).
    ///
    /// It fails as [`create`](Self::create) and [`Array::write`] do.
    pub fn create_from(self, location: impl IntoLocation, values: impl Input) -> Result<Array> {
        let values = values.as_view(&self.data_type)?;
        self.store(location.into_location()?, Some(&values))
    }

    /// Creates an array that every reader refuses until it has been written and is
    /// [finished](UnfinishedArray::finish).
    ///
    /// It fails as [`create`](Self::create) does.
    pub fn create_unfinished(self, location: impl IntoLocation) -> Result<UnfinishedArray> {
        self.store_unfinished(&location.into_location()?)
    }

    fn store_unfinished(self, location: &Location) -> Result<UnfinishedArray> {
        driver::run(location, async |io| {
            let metadata = self.metadata_at(io, location).await?;
            UnfinishedArray::create(io, location, metadata, self.overwrite).await
        })
    }

    async fn metadata_at(&self, io: Io<'_>, location: &Location) -> Result<ArrayMetadata> {
        let format = match self.zarr_format {
            Some(format) => format,
            None => Parents::of(io, location).await?.zarr_format.unwrap_or_default(),
        };
        self.metadata(location, format)
    }

    fn store(self, location: Location, values: Option<&ValuesRef>) -> Result<Array> {
        let mut array = driver::run(&location, async |io| {
            let metadata = self.metadata_at(io, &location).await?;
            match values {
                Some(values) => {
                    filled::create(io, &location, metadata, self.overwrite, values).await
                }
                None => Array::store_new(io, &location, metadata, self.overwrite).await,
            }
        })?;
        for (axis, dimension) in self.chunks_along.into_iter().chain(self.shards_along) {
            if dimension.end().is_none() || dimension.spec().is_some() {
                array.attached.insert(axis, dimension);
            }
        }
        Ok(array)
    }

    fn is_sharded(&self) -> bool {
        self.shards.is_some() || !self.shards_along.is_empty()
    }

    /// The metadata that the array would have at `location`. Nothing is read or stored.
    ///
    /// # Errors
    ///
    /// If the settings do not go with each other or with `format`.
    pub fn metadata(
        &self,
        location: impl IntoLocation,
        format: ZarrFormat,
    ) -> Result<ArrayMetadata> {
        let location = &location.into_location()?;
        let invalid = document::invalid(location, document::array_document(format));
        let is_v2 = format == ZarrFormat::V2;
        let inner_chunks = self.chunks.as_deref().filter(|_| self.is_sharded());
        let encoding = if self.is_sharded() && !self.chunks_along.is_empty() {
            Err("the chunks within shards must be regular; let the shards vary")
        } else if self.is_sharded() && self.chunks.is_none() {
            Err("shards need the shape of their chunks")
        } else {
            self.codecs.encoding(format, &self.data_type, inner_chunks)
        };
        let encoding = encoding.map_err(|mistake| Error::Invalid(mistake.to_owned()))?;
        let mut metadata =
            ArrayMetadata::new(self.shape.clone(), self.data_type.clone(), self.grid()?, encoding)
                .map_err(&invalid)?;
        let default_keys = metadata.key_encoding;
        if let Some(model) = &self.model {
            metadata = like::with_rest_of(model, metadata);
        }
        for (&axis, dimension) in self.chunks_along.iter().chain(&self.shards_along) {
            remembered::remember(&mut metadata, axis, &**dimension);
        }
        if let Some(value) = &self.fill_value {
            let set = metadata.set_fill_value(value);
            set.map_err(|error| Error::Invalid(format!("fill value: {error}")))?;
        }
        metadata.key_encoding = match self.separator {
            Some(separator) if is_v2 => KeyEncoding::V2(separator),
            Some(separator) => KeyEncoding::Default(separator),
            None => self.key_encoding.unwrap_or(default_keys),
        };
        metadata.attributes = self.attributes.clone();
        metadata.dimension_names = self.dimension_names.clone();
        Ok(metadata)
    }

    fn grid(&self) -> Result<GridMetadata> {
        let (sizes, along) = if self.is_sharded() {
            (&self.shards, &self.shards_along)
        } else {
            (&self.chunks, &self.chunks_along)
        };
        let uncut = |(axis, &length): (usize, &u64)| {
            let unit = self
                .codecs
                .inner_shards
                .first()
                .or(self.chunks.as_ref())
                .and_then(|unit| unit.get(axis));
            length.max(1).checked_next_multiple_of(unit.copied().unwrap_or(1)).unwrap_or(1)
        };
        let sizes = match sizes {
            Some(sizes) => sizes.clone(),
            None if along.is_empty() => {
                automatic_chunks(&self.shape, self.data_type.size().unwrap_or(1))
            }
            None => self.shape.iter().enumerate().map(uncut).collect(),
        };
        let mut axes: Vec<Edges> = sizes.into_iter().map(Edges::Fixed).collect();
        for (&axis, dimension) in along {
            let (Some(edges), Some(&length)) = (axes.get_mut(axis), self.shape.get(axis)) else {
                return Err(Error::WrongShape(format!("there is no axis {axis} to give edges")));
            };
            *edges = stored_edges(&**dimension, length)
                .map_err(|error| Error::Invalid(format!("axis {axis}: {error}")))?;
        }
        Ok(GridMetadata::new(axes))
    }
}

/// An axis that varies has 1 among the lengths, which its dimension then replaces.
fn lengths_and_dimensions(axes: impl IntoIterator<Item = Axis>) -> (Vec<u64>, Dimensions) {
    let mut lengths = Vec::new();
    let mut dimensions = Dimensions::new();
    for (at, axis) in axes.into_iter().enumerate() {
        lengths.push(if let Axis::Fixed(length) = axis { length } else { 1 });
        if let Axis::Varying(dimension) = axis {
            dimensions.insert(at, dimension);
        }
    }
    (lengths, dimensions)
}
