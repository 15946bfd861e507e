//! Takes an array's metadata apart into a builder, translating its codecs between the formats.

use zarr_grid::VaryingDimension;
use zarr_grid::remembered;
use zarr_meta::{ArrayMetadata, Codecs, Edges, OddPart, ZarrFormat};

use super::ArrayBuilder;
use crate::{Error, Result};

/// `new`, with what a builder cannot say taken from `model`.
pub(super) fn with_rest_of(model: &ArrayMetadata, mut new: ArrayMetadata) -> ArrayMetadata {
    if new.zarr_format() != model.zarr_format() {
        new.fill_value = model.fill_value.clone().or(new.fill_value);
        return new;
    }
    let mut merged = model.clone();
    for (axis, edges) in model.grid.axes.iter().enumerate() {
        if new.grid.axes.get(axis) != Some(edges) {
            remembered::forget(&mut merged, axis);
        }
    }
    merged.grid = new.grid;
    merged.encoding = new.encoding;
    merged.oddities.retain(|oddity| oddity.part != OddPart::Encoder);
    merged
}

impl ArrayBuilder {
    /// Describes an array like the one with `metadata`, as nearly as `format` allows. v2 has no
    /// shards, so there the inner chunks become the chunks. The attributes and the fill
    /// value stay as they are; `zarr_view::xarray::like` also translates them for xarray.
    /// An axis remembers its dimension as long as it keeps its edges.
    ///
    /// # Errors
    ///
    /// [`Error::Unsupported`] if the format changes, and the attributes or names cannot be read.
    pub fn like(metadata: &ArrayMetadata, format: ZarrFormat) -> Result<Self> {
        let is_converted = metadata.zarr_format() != format;
        let is_lost = |part| [OddPart::Attributes, OddPart::DimensionNames].contains(&part);
        if let Some(oddity) =
            metadata.oddities.iter().find(|oddity| is_converted && is_lost(oddity.part))
        {
            return Err(Error::Unsupported(oddity.to_string()));
        }
        let mut builder =
            Self::new(&metadata.shape, metadata.data_type.clone()).zarr_format(format);
        builder.chunks = Some(
            metadata.grid.axes.iter().map(|edges| edges.sizes().next().unwrap_or(1)).collect(),
        );
        for (axis, edges) in metadata.grid.axes.iter().enumerate() {
            if let Edges::Runs(runs) = edges {
                builder = builder.chunks_along(axis, VaryingDimension::from_runs(runs)?);
            }
        }
        let (codecs, inner_chunks) = Codecs::of(&metadata.encoding);
        builder.codecs = codecs;
        if let Some(chunks) = inner_chunks {
            builder.shards = builder.chunks.replace(chunks);
            builder.shards_along = std::mem::take(&mut builder.chunks_along);
        }
        if is_converted {
            let fill =
                metadata.fill_value.as_ref().map(|fill| metadata.data_type.element_to_json(fill));
            builder.fill_value = if format == ZarrFormat::V2 { Some(fill.into()) } else { fill };
        } else {
            builder.model = Some(Box::new(metadata.clone()));
        }
        builder.attributes = metadata.attributes.clone();
        builder.dimension_names = metadata.dimension_names.clone();
        Ok(match (metadata.zarr_format(), format) {
            (ZarrFormat::V2, ZarrFormat::V3) => {
                Self { codecs: builder.codecs.into_v3(&metadata.data_type), ..builder }
            }
            (ZarrFormat::V3, ZarrFormat::V2) => {
                Self { codecs: builder.codecs.into_v2(), ..builder }.without_shards()
            }
            _ => builder.key_encoding(metadata.key_encoding),
        })
    }

    /// Forgets all chunk and shard shapes, so that new ones can be given.
    pub fn without_grid(mut self) -> Self {
        self.codecs.serializer.take_if(|serializer| serializer.name == "sharding_indexed");
        Self { chunks: None, chunks_along: Default::default(), ..self.without_shards() }
    }

    /// Forgets the shards, and keeps the chunks within them.
    pub fn without_shards(self) -> Self {
        let codecs = self.codecs.without_shards();
        Self { shards: None, shards_along: Default::default(), codecs, ..self }
    }
}
