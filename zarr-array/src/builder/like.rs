//! Takes an array's metadata apart into a builder, translating its codecs between the formats.

use zarr_grid::VaryingDimension;
use zarr_grid::remembered;
use zarr_meta::{ArrayMetadata, CodecSpec, Edges, Encoding, OddPart, ZarrFormat, peel};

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
        match &metadata.encoding {
            Encoding::V3 { codecs } => builder.take_v3_codecs(codecs),
            Encoding::V2 { byte_order, fortran_order, filters, compressor } => {
                builder.filters = filters.clone();
                builder.compressors = Some(Vec::from_iter(compressor.clone()));
                builder.byte_order = byte_order.clone();
                builder.fortran_order = *fortran_order;
            }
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
            (ZarrFormat::V2, ZarrFormat::V3) => builder.into_v3(),
            (ZarrFormat::V3, ZarrFormat::V2) => builder.into_v2(),
            _ => builder.key_encoding(metadata.key_encoding),
        })
    }

    /// Forgets all chunk and shard shapes, so that new ones can be given.
    pub fn without_grid(mut self) -> Self {
        self.serializer.take_if(|serializer| serializer.name == "sharding_indexed");
        Self { chunks: None, chunks_along: Default::default(), ..self.without_shards() }
    }

    /// Forgets the shards, and keeps the chunks within them.
    pub fn without_shards(self) -> Self {
        Self {
            shards: None,
            shards_along: Default::default(),
            inner_shards: Vec::new(),
            index_codecs: None,
            index_at_start: false,
            ..self
        }
    }

    fn take_v3_codecs(&mut self, outer: &[CodecSpec]) {
        let (mut levels, codecs) = peel(outer);
        if let Some(chunks) = levels.pop() {
            self.shards = self.chunks.replace(chunks);
            self.inner_shards = levels;
            self.shards_along = std::mem::take(&mut self.chunks_along);
            self.index_codecs = Some(outer[0].codec_list("index_codecs"));
            self.index_at_start = outer[0].get("index_location") == Some(&"start".into());
        }
        // A draft of v3 has only codecs that we know, and can leave the serializer out.
        if codecs.iter().all(|codec| ["transpose", "gzip", "blosc"].contains(&codec.name.as_str()))
        {
            let (filters, compressors) =
                codecs.into_iter().partition(|codec| codec.name == "transpose");
            self.filters = filters;
            self.compressors = Some(compressors);
            return;
        }
        // With a serializer that we do not know by name, the list keeps its order all the same.
        let at = codecs.iter().position(CodecSpec::is_serializer).unwrap_or(0);
        self.filters = codecs[..at].to_vec();
        self.compressors = Some(codecs[at + 1..].to_vec());
        match &codecs[at] {
            bytes if bytes.name == "bytes" && bytes.get("endian") == Some(&"big".into()) => {
                self.byte_order = zarr_meta::ByteOrder::Big
            }
            default if default.name == "bytes" || default.name.starts_with("vlen-") => {}
            other => self.serializer = Some(other.clone()),
        }
    }

    fn into_v2(self) -> Self {
        let mut builder = self.without_shards();
        // These only arrange the values, and v2 lacks them.
        let is_kept = |codec: &CodecSpec| {
            !["transpose", "reshape", "packbits", "sharding_indexed"].contains(&codec.name.as_str())
        };
        builder.filters.retain(is_kept);
        let serializer = builder.serializer.take().filter(is_kept);
        let mut byte_codecs =
            Vec::from_iter(serializer.into_iter().chain(builder.compressor_list()));
        builder.compressors = Some(Vec::from_iter(byte_codecs.pop()));
        builder.filters.extend(byte_codecs);
        builder
    }

    fn into_v3(mut self) -> Self {
        let codecs = [std::mem::take(&mut self.filters), self.compressor_list()].concat();
        let (filters, serializer, compressors) =
            zarr_meta::v2_codecs_in_v3(codecs, &self.data_type);
        Self {
            filters,
            serializer,
            compressors: Some(compressors),
            byte_order: Default::default(),
            fortran_order: false,
            ..self
        }
    }
}
