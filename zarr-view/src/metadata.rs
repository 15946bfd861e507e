//! Describes a view as an array, which is what a copy of it begins with.

use zarr_array::grid::{Axis, Edges, VaryingDimension};
use zarr_array::meta::{Encoding, OddPart, peel};
use zarr_array::{Array, ArrayBuilder, ArrayMetadata, CodecSpec, Error, Result, ZarrFormat, raw};

use crate::View;
use crate::xarray::V2_NAMES;

/// These suit any type and any shape.
const FOR_ANY_BYTES: [&str; 9] =
    ["blosc", "bz2", "crc32c", "gzip", "lz4", "lzma", "shuffle", "zlib", "zstd"];

impl View {
    /// The metadata of an array that could hold it.
    ///
    /// The format and the codecs are those of its [origin](Self::origin). With another type or number
    /// of axes only the compressors stay, and a join across formats is in v3. The chunks and shards
    /// are its [longest blocks](Self::chunk_shape), and vary only if the origin's do. Readers see a
    /// missing value only where all axes have names, so a new axis is then called `dim_0` or the like.
    ///
    /// It fails if the origin's attributes cannot be read, or its codecs do not take these chunks.
    pub fn metadata(&self) -> Result<ArrayMetadata> {
        let (origin, elements) = (self.origin(), &self.0.elements);
        if self.as_stored().is_some() {
            return Ok(origin.metadata().clone());
        }
        if let Some(oddity) = origin.metadata().oddity(OddPart::Attributes) {
            let location = origin.location().to_string();
            return Err(Error::Odd { location, oddity: oddity.clone() });
        }
        let mut metadata = self.builder()?.metadata(origin.location(), elements.format)?;
        metadata.attributes = elements.attributes.clone();
        metadata.fill_value = elements.fill_value.clone();
        let mut names = self.0.names.clone();
        for (axis, name) in
            names.iter_mut().flatten().enumerate().filter(|_| elements.missing.is_some())
        {
            name.get_or_insert_with(|| format!("dim_{axis}"));
        }
        if elements.format == ZarrFormat::V3 {
            metadata.fill_value = Some(elements.fill_element());
            metadata.dimension_names = names.filter(|names| names.iter().any(Option::is_some));
        } else if let Some(names) = names.filter(|names| !names.contains(&None)) {
            metadata.attributes.insert(V2_NAMES.into(), names.into());
        }
        // This spells the codecs' settings out, as other readers need them.
        Ok(raw::unannounced(origin.location(), metadata)?.metadata().clone())
    }

    fn builder(&self) -> Result<ArrayBuilder> {
        let (origin, format) = (self.origin(), self.0.elements.format);
        let mut model = origin.metadata().clone();
        let is_like = (&model.data_type, model.shape.len(), model.zarr_format())
            == (self.data_type(), self.shape().len(), format);
        if !is_like {
            let builder = Array::builder(self.shape(), self.data_type().clone());
            return self.with_grid(match compressors(&model, self) {
                Some(compressors) => builder.compressors(compressors),
                None => builder,
            });
        }
        model.shape = self.shape().to_vec();
        model.extensions.clear();
        model.oddities.clear();
        zarr_array::meta::shuffle::spell_out(&mut model);
        let builder = ArrayBuilder::like(&model, format)?;
        let has_its_grid =
            model.grid.axes == self.object_shape() && origin.chunk_shape() == self.chunk_shape();
        if has_its_grid { Ok(builder) } else { self.with_grid(builder.without_grid()) }
    }

    fn with_grid(&self, builder: ArrayBuilder) -> Result<ArrayBuilder> {
        let longest = |edges: &Edges| edges.sizes().max().unwrap_or(1);
        let (origin, is_v3) = (self.origin(), self.0.elements.format == ZarrFormat::V3);
        let may_vary = is_v3 && origin.metadata().grid.is_rectilinear();
        let axis = |edges: &Edges, unit: u64| match edges {
            Edges::Runs(runs) if may_vary && edges.sizes().all(|size| size % unit == 0) => {
                Ok(Axis::from(VaryingDimension::from_runs(runs)?))
            }
            _ => Ok(Axis::from(longest(edges).div_ceil(unit).saturating_mul(unit))),
        };
        if !is_v3 || origin.shard_shapes().is_empty() || self.shape().is_empty() {
            let chunks = self.chunk_shape().iter().map(|edges| axis(edges, 1));
            return Ok(builder.chunk_axes(chunks.collect::<Result<Vec<_>>>()?));
        }
        let chunks = Vec::from_iter(self.chunk_shape().iter().map(longest));
        let shards =
            self.object_shape().iter().zip(&chunks).map(|(edges, &unit)| axis(edges, unit));
        Ok(builder.chunks(&chunks).shard_axes(shards.collect::<Result<Vec<_>>>()?))
    }
}

/// Those of `model` for the elements of `view`. `None` if it is compressed in no way that could stay.
fn compressors(model: &ArrayMetadata, view: &View) -> Option<Vec<CodecSpec>> {
    let mut codecs = match &model.encoding {
        Encoding::V3 { codecs } => peel(codecs).1,
        Encoding::V2 { filters, compressor, .. } => {
            filters.iter().chain(compressor).cloned().collect()
        }
    };
    if codecs.iter().all(|codec| ["bytes", "vlen-utf8", "vlen-bytes"].contains(&&*codec.name)) {
        return Some(Vec::new());
    }
    codecs.retain(|codec| FOR_ANY_BYTES.contains(&codec.name.trim_start_matches("numcodecs.")));
    for settings in codecs.iter_mut().filter_map(|codec| codec.configuration.as_mut()) {
        for name in ["typesize", "elementsize"] {
            settings
                .get_mut(name)
                .into_iter()
                .for_each(|size| *size = view.data_type().word_size().into());
        }
    }
    if model.zarr_format() == ZarrFormat::V2 {
        codecs.drain(..codecs.len().saturating_sub(1));
    }
    Some(codecs)
        .filter(|codecs| !codecs.is_empty() && model.zarr_format() == view.0.elements.format)
}
