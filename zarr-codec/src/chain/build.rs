//! Makes a chain from the codec lists of either format.

use std::sync::Arc;

use zarr_meta::{ByteOrder, CodecSpec, DataType, Json, ZarrFormat};

use super::{Chain, Stage};
use crate::codecs::{Endian, Transpose, move_float_predictor};
use crate::{ChunkType, Codec, Error, Registry, Result, Role};

impl Chain {
    /// The chain for a v3 codec list. The specs are rewritten to their stored form.
    pub fn from_v3(specs: &mut [CodecSpec], chunk: ChunkType, registry: &Registry) -> Result<Self> {
        Self::from_v3_with(specs, chunk, |spec, chunk| registry.build(spec, chunk))
    }

    /// As [`from_v3`](Self::from_v3), with a function in place of [`Registry::build`]. It is given
    /// each spec in turn with what reaches that codec, so a caller can keep hold of a codec that it
    /// makes itself, as a reader of shards must.
    ///
    /// ```
    /// use zarr_codec::{Chain, ChunkType, Registry};
    /// use zarr_meta::{CodecSpec, DataType};
    ///
    /// let mut specs = [CodecSpec::new("cast_value").with("data_type", "uint8"), CodecSpec::new("bytes")];
    /// let mut seen = Vec::new();
    /// Chain::from_v3_with(&mut specs, ChunkType::new(DataType::Float32, 1), |spec, chunk| {
    ///     seen.push(chunk.data_type.clone());
    ///     Registry::default().build(spec, chunk)
    /// })?;
    /// assert_eq!(seen, [DataType::Float32, DataType::UInt8]);
    /// # Ok::<(), zarr_codec::Error>(())
    /// ```
    pub fn from_v3_with(
        specs: &mut [CodecSpec],
        mut chunk: ChunkType,
        mut build: impl FnMut(&mut CodecSpec, &ChunkType) -> Result<Option<Arc<dyn Codec>>>,
    ) -> Result<Self> {
        let mut chain = Self::empty(&chunk);
        let mut makes_bytes = false;
        // Drafts of v3 left the `bytes` codec out where it was little-endian.
        let is_draft = chunk.lenient
            && chunk.data_type.size().is_some()
            && specs
                .iter()
                .all(|spec| ["transpose", "gzip", "blosc"].contains(&spec.name.as_str()));
        let mut specs = Vec::from_iter(specs);
        chunk.tiff_pixels = move_float_predictor(&mut specs);
        for spec in specs {
            let Some(codec) = build(spec, &chunk)? else { continue };
            let role = codec.role();
            if !makes_bytes && role == Role::BytesToBytes && is_draft {
                chain.push_little_endian(&mut chunk)?;
                makes_bytes = true;
            }
            if makes_bytes != (role == Role::BytesToBytes) {
                return Err(out_of_order(&spec.name, role));
            }
            makes_bytes |= role == Role::ArrayToBytes;
            chain.push(&spec.name, role, codec, &mut chunk)?;
        }
        if !makes_bytes && is_draft {
            chain.push_little_endian(&mut chunk)?;
        } else if !makes_bytes {
            return Err(Error::Order(r#"it has no array-to-bytes codec (such as "bytes")"#.into()));
        }
        Ok(chain)
    }

    /// The chain for a v2 array, where `chunk` has the stored byte order. The specs are rewritten
    /// to their stored form.
    ///
    /// ```
    /// use zarr_codec::{Buffer, Chain, ChunkType, Registry};
    /// use zarr_meta::{CodecSpec, DataType};
    ///
    /// let chunk = ChunkType::new(DataType::UInt8, 1);
    /// let chain = Chain::from_v2(false, &mut [CodecSpec::new("delta")], None, chunk, &Registry::default())?;
    /// let mut stored = Buffer::default();
    /// chain.encode(&[10, 11, 13], &[3], &mut stored)?;
    /// assert_eq!(stored[..], [10, 1, 2]);
    /// # Ok::<(), zarr_codec::Error>(())
    /// ```
    pub fn from_v2(
        fortran_order: bool,
        filters: &mut [CodecSpec],
        mut compressor: Option<&mut CodecSpec>,
        mut chunk: ChunkType,
        registry: &Registry,
    ) -> Result<Self> {
        chunk.zarr_format = ZarrFormat::V2;
        let mut chain = Self::empty(&chunk);
        if fortran_order {
            let reversed = Transpose::new((0..chunk.rank).rev().collect(), &chunk);
            chain.push("order", Role::ArrayToArray, Arc::new(reversed), &mut chunk)?;
        }
        if chunk.data_type.size().is_some() {
            let endian = Endian::new(&chunk.data_type, chunk.byte_order.clone());
            chain.push("dtype", Role::ArrayToBytes, Arc::new(endian), &mut chunk)?;
        }
        // v2 codecs all work on plain memory, whatever role they have in v3.
        for spec in filters.iter_mut().chain(compressor.as_deref_mut()) {
            let Some(codec) = registry.build(spec, &chunk)? else { continue };
            let keeps_elements = codec.role() == Role::ArrayToArray;
            let role =
                if chunk.data_type.size().is_some() { Role::BytesToBytes } else { codec.role() };
            if chunk.data_type.size().is_none() && role != Role::ArrayToBytes {
                return Err(Error::Order(format!("{} needs a vlen filter first", chunk.data_type)));
            }
            chain.push(&spec.name, role, codec, &mut chunk)?;
            if !keeps_elements {
                chunk.source_size = chunk.source_size.or(chunk.data_type.size());
                chunk.data_type = DataType::UInt8;
                chunk.byte_order = ByteOrder::Little;
                chunk.fill = vec![0];
            }
        }
        if chunk.data_type.size().is_none() {
            return Err(Error::Order(format!("{} needs a vlen filter", chunk.data_type)));
        }
        // Older readers do not know this key, so zarr-python leaves it out where it can.
        if let Some(CodecSpec { name, configuration: Some(settings), .. }) = compressor
            && name == "zstd"
            && settings.get("checksum") == Some(&Json::Bool(false))
        {
            settings.shift_remove("checksum");
        }
        Ok(chain)
    }

    fn empty(chunk: &ChunkType) -> Self {
        Self {
            stages: Vec::new(),
            element_size: chunk.data_type.size(),
            max_chunk_size: chunk.max_chunk_size,
        }
    }

    fn push_little_endian(&mut self, chunk: &mut ChunkType) -> Result<()> {
        let endian = Endian::new(&chunk.data_type, ByteOrder::Little);
        self.push("bytes", Role::ArrayToBytes, Arc::new(endian), chunk)
    }

    fn push(
        &mut self,
        name: &str,
        role: Role,
        codec: Arc<dyn Codec>,
        chunk: &mut ChunkType,
    ) -> Result<()> {
        codec
            .encoded_type(chunk)
            .map_err(|cause| Error::Settings { codec: name.to_owned(), cause })?;
        if !codec.is_identity() {
            self.stages.push(Stage { name: name.to_owned(), role, codec });
        }
        Ok(())
    }
}

fn out_of_order(name: &str, role: Role) -> Error {
    let problem = match role {
        Role::BytesToBytes => "takes bytes, so it cannot come before",
        _ => "takes an array, so it cannot come after",
    };
    Error::Order(format!(r#"{name:?} {problem} the array-to-bytes codec (such as "bytes")"#))
}
