//! An array's codecs by their roles, as zarr-python's users choose them.

use crate::translate::v2_codecs_in_v3;
use crate::{ByteOrder, CodecSpec, DataType, Encoding, ZarrFormat, peel};

/// The choices from which an [`Encoding`] of either format is made. The defaults are zarr-python's.
///
/// ```
/// use zarr_meta::{Codecs, DataType, Encoding, ZarrFormat};
///
/// let encoding = Codecs::default().encoding(ZarrFormat::V3, &DataType::Int16, None).unwrap();
/// let Encoding::V3 { codecs } = encoding else { unreachable!() };
/// assert_eq!([&codecs[0].name, &codecs[1].name], ["bytes", "zstd"]);
/// ```
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Codecs {
    /// The codecs that work on elements.
    pub filters: Vec<CodecSpec>,
    /// The v3 codec that makes bytes. By default it follows from the data type.
    pub serializer: Option<CodecSpec>,
    /// The codecs that work on bytes. By default `zstd`.
    pub compressors: Option<Vec<CodecSpec>>,
    /// The byte order of the stored numbers.
    pub byte_order: ByteOrder,
    /// Whether the first axis of a v2 chunk varies fastest.
    pub fortran_order: bool,
    /// The shape of each level of shards within the stored ones, outermost first.
    pub inner_shards: Vec<Vec<u64>>,
    /// The codecs of the shards' indexes.
    pub index_codecs: Option<Vec<CodecSpec>>,
    /// Whether a shard begins with its index.
    pub index_at_start: bool,
}

impl Codecs {
    /// Takes `encoding` apart. Also gives the shape of the chunks within its shards, if it has any
    /// with no other codec around them.
    pub fn of(encoding: &Encoding) -> (Self, Option<Vec<u64>>) {
        let outer = match encoding.clone() {
            Encoding::V3 { codecs } => codecs,
            Encoding::V2 { byte_order, fortran_order, filters, compressor } => {
                let compressors = Some(Vec::from_iter(compressor));
                return (
                    Self { byte_order, fortran_order, filters, compressors, ..Self::default() },
                    None,
                );
            }
        };
        let (mut levels, list) = peel(&outer);
        let (mut codecs, chunks) = (Self::of_list(list), levels.pop());
        if chunks.is_some() {
            codecs.inner_shards = levels;
            codecs.index_codecs = Some(outer[0].codec_list("index_codecs"));
            codecs.index_at_start = outer[0].get("index_location") == Some(&"start".into());
        }
        (codecs, chunks)
    }

    fn of_list(list: Vec<CodecSpec>) -> Self {
        // A draft of v3 has only codecs that we know, and can leave the serializer out.
        if list.iter().all(|codec| ["transpose", "gzip", "blosc"].contains(&codec.name.as_str())) {
            let (filters, compressors) =
                list.into_iter().partition(|codec| codec.name == "transpose");
            return Self { filters, compressors: Some(compressors), ..Self::default() };
        }
        // With a serializer that we do not know by name, the list keeps its order all the same.
        let at = list.iter().position(CodecSpec::is_serializer).unwrap_or(0);
        let (filters, compressors) = (list[..at].to_vec(), Some(list[at + 1..].to_vec()));
        let mut codecs = Self { filters, compressors, ..Self::default() };
        match &list[at] {
            bytes if bytes.name == "bytes" && bytes.get("endian") == Some(&"big".into()) => {
                codecs.byte_order = ByteOrder::Big
            }
            default if default.name == "bytes" || default.name.starts_with("vlen-") => {}
            other => codecs.serializer = Some(other.clone()),
        }
        codecs
    }

    /// Forgets all that is about shards.
    pub fn without_shards(self) -> Self {
        Self { inner_shards: Vec::new(), index_codecs: None, index_at_start: false, ..self }
    }

    /// The nearest v2 equivalent of a v3 array's codecs.
    pub fn into_v2(self) -> Self {
        let mut codecs = self.without_shards();
        // These only arrange the values, and v2 lacks them.
        let is_kept = |codec: &CodecSpec| {
            !["transpose", "reshape", "packbits", "sharding_indexed", "ChunkyCodec"]
                .contains(&codec.name.as_str())
        };
        codecs.filters.retain(is_kept);
        let serializer = codecs.serializer.take().filter(is_kept);
        let mut byte_codecs =
            Vec::from_iter(serializer.into_iter().chain(codecs.compressor_list()));
        codecs.compressors = Some(Vec::from_iter(byte_codecs.pop()));
        codecs.filters.extend(byte_codecs);
        codecs
    }

    /// The nearest v3 equivalent of the codecs of a v2 array of `data_type`.
    pub fn into_v3(self, data_type: &DataType) -> Self {
        let compressors = self.compressor_list();
        let (filters, serializer, compressors) =
            v2_codecs_in_v3([self.filters, compressors].concat(), data_type);
        Self { filters, serializer, compressors: Some(compressors), ..Self::default() }
    }

    /// Puts them together. A sharded array gives the shape of its `inner_chunks`. The error says
    /// which choices do not go with each other or with `format`.
    pub fn encoding(
        &self,
        format: ZarrFormat,
        data_type: &DataType,
        inner_chunks: Option<&[u64]>,
    ) -> Result<Encoding, &'static str> {
        let (is_v2, is_sharded) = (format == ZarrFormat::V2, inner_chunks.is_some());
        let shard_settings =
            !self.inner_shards.is_empty() || self.index_codecs.is_some() || self.index_at_start;
        let mistakes = [
            (shard_settings && !is_sharded, "inner shards and index settings need shards"),
            (is_v2 && is_sharded, "Zarr v2 has no shards"),
            (is_v2 && self.serializer.is_some(), "Zarr v2 has no serializer; use filters"),
            (
                is_v2 && self.compressor_list().len() > 1,
                "Zarr v2 has one compressor; make the others filters",
            ),
            (!is_v2 && self.fortran_order, "Zarr v3 has no Fortran order; use a transpose filter"),
            (
                !is_v2 && matches!(self.byte_order, ByteOrder::PerField(_)),
                "Zarr v3 has one byte order for all fields",
            ),
        ];
        match mistakes.into_iter().find(|(is_made, _)| *is_made) {
            Some((_, mistake)) => Err(mistake),
            None if is_v2 => Ok(self.v2_encoding(data_type)),
            None => Ok(self.v3_encoding(data_type, inner_chunks)),
        }
    }

    fn compressor_list(&self) -> Vec<CodecSpec> {
        self.compressors.clone().unwrap_or_else(|| vec![CodecSpec::new("zstd")])
    }

    fn v3_encoding(&self, data_type: &DataType, inner_chunks: Option<&[u64]>) -> Encoding {
        let endian = if self.byte_order == ByteOrder::Big { "big" } else { "little" };
        let serializer = self.serializer.clone().or(variable_length_codec(data_type));
        let serializer = serializer.unwrap_or(CodecSpec::new("bytes").with("endian", endian));
        let mut codecs = [self.filters.clone(), vec![serializer], self.compressor_list()].concat();
        let levels = self.inner_shards.iter().map(Vec::as_slice).chain(inner_chunks);
        for shape in levels.rev() {
            let shard = CodecSpec::sharding(shape, codecs)
                .with("index_codecs", self.index_codecs.clone())
                .with("index_location", if self.index_at_start { "start" } else { "end" });
            codecs = vec![shard];
        }
        Encoding::V3 { codecs }
    }

    fn v2_encoding(&self, data_type: &DataType) -> Encoding {
        let by_id = |mut spec: CodecSpec| {
            spec.name = spec.short_name().to_owned();
            spec
        };
        let first = variable_length_codec(data_type)
            .filter(|vlen| self.filters.first().is_none_or(|given| given.name != vlen.name));
        Encoding::V2 {
            byte_order: if data_type.word_size() > 1 {
                self.byte_order.clone()
            } else {
                ByteOrder::Little
            },
            fortran_order: self.fortran_order,
            filters: first.into_iter().chain(self.filters.iter().cloned().map(by_id)).collect(),
            compressor: self.compressor_list().pop().map(by_id),
        }
    }
}

fn variable_length_codec(data_type: &DataType) -> Option<CodecSpec> {
    match data_type {
        DataType::String => Some(CodecSpec::new("vlen-utf8")),
        DataType::Bytes => Some(CodecSpec::new("vlen-bytes")),
        _ => None,
    }
}
