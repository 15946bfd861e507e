//! The `sharding_indexed` codec: its settings and its index format.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arc_swap::ArcSwap;
use bytes::Bytes;
use zarr_codec::{
    Buffer, Chain, ChunkType, Codec, Fault, Role, Settings, Shape, Sink, variable, zeroed,
};
use zarr_grid::{Coordinates, DimensionGrid, FixedDimension};
use zarr_index::Part;
use zarr_meta::{CodecSpec, DataType, Json};

use crate::layout::MAX_NESTING;
use crate::order::Sequence;
use crate::{Cells, CellsMut, Draft, Error, InnerOrder, Layout, LayoutOptions, Outcome, Result};
use crate::{Serial, ShardIndex};

/// A rectilinear grid can have any number of shard shapes, so not all their orders are kept.
const KEPT_SEQUENCES: usize = 256;

#[derive(Debug)]
pub(crate) struct Sharding {
    pub chunk_shape: Coordinates,
    pub dimensions: Vec<Arc<dyn DimensionGrid>>,
    pub inner: Arc<Layout>,
    pub index_at_start: bool,
    index_chain: Chain,
    order: InnerOrder,
    /// Lock-free, so that a fork cannot leave it locked.
    sequences: ArcSwap<HashMap<Coordinates, Arc<Sequence>>>,
}

impl Sharding {
    pub fn new(
        spec: &mut CodecSpec,
        chunk: &ChunkType,
        options: &LayoutOptions,
        depth: usize,
    ) -> Result<Self, zarr_codec::Error> {
        Settings::read(spec, chunk, |settings| Self::from_settings(settings, chunk, options, depth))
            .map(|(sharding, _)| sharding)
            .map_err(|cause| zarr_codec::Error::Settings { codec: spec.name.clone(), cause })
    }

    fn from_settings(
        settings: &mut Settings,
        chunk: &ChunkType,
        options: &LayoutOptions,
        depth: usize,
    ) -> Result<Self, Fault> {
        if depth > MAX_NESTING {
            return Err(format!("shards are nested deeper than the limit of {MAX_NESTING}").into());
        }
        let chunk_shape: Vec<u64> = settings.required("chunk_shape")?;
        if chunk_shape.len() != chunk.rank {
            return Err(format!(
                "chunk_shape has {} axes and the array has {}",
                chunk_shape.len(),
                chunk.rank
            )
            .into());
        }
        let dimensions = regular_dimensions(&chunk_shape)?;

        let little = CodecSpec::new("bytes").with("endian", "little");
        let inner = codec_list(settings, "codecs", vec![little.clone()], |specs| {
            Layout::from_v3(specs, chunk, options, depth)
        })?;
        inner.check_shape(&chunk_shape)?;

        let mut index_type = ChunkType::new(DataType::UInt64, chunk.rank + 1);
        index_type.max_chunk_size = chunk.max_chunk_size;
        index_type.lenient = chunk.lenient;
        let index_chain = codec_list(
            settings,
            "index_codecs",
            vec![little, CodecSpec::new("crc32c")],
            |specs| Chain::from_v3(specs, index_type, &options.registry),
        )?;
        let index_at_start = match settings.or::<String>("index_location", "end")?.as_str() {
            location @ ("start" | "end") => location == "start",
            other => {
                return Err(format!(r#"index_location {other:?} is not "start" or "end""#).into());
            }
        };
        Ok(Self {
            chunk_shape: chunk_shape.into(),
            inner: Arc::new(inner),
            order: options.inner_order,
            sequences: ArcSwap::default(),
            dimensions,
            index_at_start,
            index_chain,
        })
    }

    /// The number of inner chunks along each axis of a shard of `shape`.
    pub fn counts(&self, shape: &[u64]) -> Result<Coordinates> {
        let pairs = || shape.iter().zip(&self.chunk_shape);
        if shape.len() != self.chunk_shape.len() || pairs().any(|(edge, inner)| edge % inner != 0) {
            let inner = &self.chunk_shape;
            return Err(Error::Invalid(format!(
                "inner chunks of {inner:?} do not divide a shard of {shape:?}"
            )));
        }
        let counts: Coordinates = pairs().map(|(edge, inner)| edge / inner).collect();
        self.index_len(&counts)?;
        Ok(counts)
    }

    /// The stored length of the index.
    pub fn index_len(&self, counts: &[u64]) -> Result<u64> {
        let invalid = |problem| {
            Error::Invalid(format!("the index of a shard of {counts:?} inner chunks {problem}"))
        };
        let len = self.index_chain.encoded_len(&index_shape(counts));
        match len.map_err(|error| invalid(format!("cannot be stored: {error}")))? {
            _ if counts.iter().product::<u64>() > u32::MAX.into() => {
                Err(invalid("has 2^32 entries or more".into()))
            }
            len if len.start() == len.end() => Ok(*len.end() as u64),
            _ => Err(invalid("needs index_codecs of a fixed size".into())),
        }
    }

    /// Where the index is in a shard of `shard_len` bytes.
    pub fn index_range(&self, counts: &[u64], shard_len: u64) -> Result<Range<u64>> {
        let index_len = self.index_len(counts)?;
        match shard_len.checked_sub(index_len) {
            Some(_) if self.index_at_start => Ok(0..index_len),
            Some(data_len) => Ok(data_len..shard_len),
            None => Err(Error::Index(format!(
                "the shard has {shard_len} bytes, and its index alone takes {index_len}"
            ))),
        }
    }

    pub fn parse_index(&self, stored: Bytes, counts: &[u64], shard_len: u64) -> Result<ShardIndex> {
        let index = self.index_range(counts, shard_len)?;
        let data = if self.index_at_start { index.end..shard_len } else { 0..index.start };
        let chain = &self.index_chain;
        let shape = index_shape(counts);
        let entries = match chain.decode_in_place(&stored, &shape) {
            Some(entries) => stored.slice_ref(entries),
            None => {
                let mut entries = zeroed(16 * counts.iter().product::<u64>() as usize)?;
                chain
                    .decode_into(&stored, &shape, &mut entries)
                    .map_err(|error| Error::Index(error.to_string()))?;
                entries.into()
            }
        };
        Ok(ShardIndex { entries, counts: counts.into(), data })
    }

    pub fn encode_index(&self, mut entries: Buffer, counts: &[u64]) -> Result<Bytes> {
        self.index_chain.encode_in_place(&mut entries, &index_shape(counts))?;
        Ok(Bytes::from_owner(entries))
    }

    /// The entries of an index with no inner chunks.
    pub fn blank_entries(counts: &[u64]) -> Result<Buffer> {
        let mut entries = Buffer::with_len(16 * counts.iter().product::<u64>() as usize)?;
        entries.fill(0xff);
        Ok(entries)
    }

    pub fn sequence(&self, counts: &Coordinates) -> Result<Arc<Sequence>> {
        if let Some(known) = self.sequences.load().get(counts) {
            return Ok(known.clone());
        }
        let sequence = Arc::new(Sequence::new(self.order, counts)?);
        self.sequences.rcu(|known| {
            let mut known =
                if known.len() < KEPT_SEQUENCES { HashMap::clone(known) } else { HashMap::new() };
            known.insert(counts.clone(), sequence.clone());
            known
        });
        Ok(sequence)
    }
}

pub(crate) fn regular_dimensions(shape: &[u64]) -> Result<Vec<Arc<dyn DimensionGrid>>, Fault> {
    let fixed = |&size| Ok(Arc::new(FixedDimension::new(size)?) as Arc<dyn DimensionGrid>);
    shape.iter().map(fixed).collect()
}

fn index_shape(counts: &[u64]) -> Coordinates {
    counts.iter().copied().chain([2]).collect()
}

/// Compiles the list under `key`, and stores it in the form that `compile` leaves it in.
fn codec_list<T>(
    settings: &mut Settings,
    key: &str,
    default: Vec<CodecSpec>,
    compile: impl FnOnce(&mut [CodecSpec]) -> Result<T, zarr_codec::Error>,
) -> Result<T, Fault> {
    let mut specs = match settings.json(key) {
        Some(Json::Array(items)) => {
            items.into_iter().map(CodecSpec::from_v3).collect::<Result<_, _>>()?
        }
        Some(_) => return Err(format!("{key} must be a list").into()),
        None => default,
    };
    let compiled = compile(&mut specs).map_err(|error| format!("{key}: {error}"))?;
    settings.store(key, Some(specs.into()));
    Ok(compiled)
}

/// A shard as an ordinary codec, for chains in which it cannot be reached in pieces.
#[derive(Debug)]
pub(crate) struct WholeShard {
    /// That of the shard with no other codec around it.
    pub layout: Arc<Layout>,
}

impl Codec for WholeShard {
    fn role(&self) -> Role {
        Role::ArrayToBytes
    }

    fn encode(&self, input: &[u8], shape: &[u64], output: &mut Sink) -> Result<(), Fault> {
        let mut draft = Draft::new(&self.layout, shape, None)?;
        let part = Part::whole(shape);
        match self.layout.element_size {
            Some(_) => draft.write(&part, Cells::Fixed(input), &Serial)?,
            None => draft.write(
                &part,
                Cells::Variable(&variable::unpack(input, part.count() as usize)?),
                &Serial,
            )?,
        }
        match draft.finish()? {
            Outcome::Stored(pieces) => pieces.iter().try_for_each(|piece| output.extend(piece)),
            _ => output.extend(&self.layout.encode_empty(shape)?),
        }
    }

    fn decode(&self, input: &[u8], shape: &[u64], output: &mut Sink) -> Result<(), Fault> {
        let part = Part::whole(shape);
        let count = part.count() as usize;
        if let Some(size) = self.layout.element_size {
            return Ok(self.layout.read(
                Some(input),
                shape,
                &part,
                CellsMut::Fixed(output.grow(count * size)?),
            )?);
        }
        let mut elements = Vec::new();
        elements.try_reserve_exact(count)?;
        elements.resize(count, Vec::new());
        self.layout.read(Some(input), shape, &part, CellsMut::Variable(&mut elements))?;
        let elements: Vec<&[u8]> = elements.iter().map(Vec::as_slice).collect();
        variable::pack(&elements, output.grow(variable::packed_len(&elements))?)
    }

    fn check_encoder(&self) -> Result<(), Fault> {
        // A bare shard's chain is that of its inner chunks.
        Ok(self.layout.chain.check_encoder()?)
    }

    fn encoded_shape(&self, shape: &mut Shape) -> Result<(), Fault> {
        Ok(self.layout.check_shape(shape)?)
    }
}
