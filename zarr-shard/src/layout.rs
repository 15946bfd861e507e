//! Compiles an array's codecs into a tree.

use std::borrow::Cow;
use std::sync::Arc;

use zarr_codec::{Chain, ChunkType, Registry};
use zarr_grid::Coordinates;
use zarr_index::Part;
use zarr_meta::{ArrayMetadata, CodecSpec, Encoding, GridMetadata, OddPart};

use crate::fill::Fill;
use crate::sharding::{Sharding, WholeShard};
use crate::{InnerOrder, Result};

/// How many levels of shards there can be.
pub(crate) const MAX_NESTING: usize = 8;

/// What a [`Layout`] needs to know beyond the metadata.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct LayoutOptions {
    /// The codecs that can be used.
    pub registry: Registry,
    /// Stores chunks that hold only the fill value.
    pub write_empty_chunks: bool,
    /// The order of inner chunks in shards that are written.
    pub inner_order: InnerOrder,
    /// The most bytes in a decoded chunk or shard index.
    pub max_chunk_size: usize,
    /// The metadata is that of stored data, so a setting that is wrong only for encoding leaves a
    /// layout that can read. Off by default.
    pub lenient: bool,
    /// See [`ChunkType::exact_bytes`]. On by default.
    pub exact_bytes: bool,
}

impl Default for LayoutOptions {
    fn default() -> Self {
        Self {
            registry: Registry::default(),
            write_empty_chunks: false,
            inner_order: InnerOrder::default(),
            max_chunk_size: ChunkType::DEFAULT_MAX_CHUNK_SIZE,
            lenient: false,
            exact_bytes: true,
        }
    }
}

/// How the elements of one stored object, or of one inner chunk, become bytes.
#[derive(Debug)]
pub struct Layout {
    /// Codes the object as a whole. A shard is one of its codecs.
    pub(crate) chain: Chain,
    /// Present if the inner chunks of a shard can be reached one by one.
    pub(crate) shard: Option<ShardView>,
    /// Present if there is a shard anywhere in the chain.
    pub(crate) sharding: Option<Arc<Sharding>>,
    /// For a chunk whose codecs begin with transposes: the order of the axes after them, and the rest.
    after_transposes: Option<(Vec<usize>, Arc<Layout>)>,
    pub(crate) element_size: Option<usize>,
    pub(crate) fill: Fill,
    pub(crate) write_empty_chunks: bool,
    pub(crate) max_chunk_size: usize,
    /// Decoding and encoding again gives the same bytes.
    lossless: bool,
}

/// A part of a chunk, as the codecs after its transposes see it.
pub(crate) struct Transposed<'a> {
    pub layout: &'a Arc<Layout>,
    pub order: &'a [usize],
    pub shape: Coordinates,
    pub part: Part,
}

/// A shard with nothing but transposes before it.
#[derive(Debug)]
pub(crate) struct ShardView {
    pub sharding: Arc<Sharding>,
    /// The order of the axes in the shard, if it is not ours.
    order: Option<Vec<usize>>,
    /// The codecs after the shard. With any, it must be fetched whole.
    pub wrapper: Option<Chain>,
}

impl ShardView {
    /// The number of inner chunks along each of the shard's own axes.
    pub fn counts(&self, shape: &[u64]) -> Result<Coordinates> {
        match &self.order {
            Some(order) => self
                .sharding
                .counts(&order.iter().map(|&axis| shape[axis]).collect::<Coordinates>()),
            None => self.sharding.counts(shape),
        }
    }

    /// How much of the inner chunk at `chunk` lies within the `visible` part of the shard.
    pub fn visible_in(&self, chunk: &[u64], visible: &[u64]) -> Coordinates {
        let along = |(axis, (index, &length)): (usize, (&u64, &u64))| {
            let ours = self.order.as_ref().map_or(axis, |order| order[axis]);
            visible[ours].saturating_sub(index * length).min(length)
        };
        chunk.iter().zip(&self.sharding.chunk_shape).enumerate().map(along).collect()
    }

    pub fn part<'a>(&self, part: &'a Part) -> Cow<'a, Part> {
        self.order.as_ref().map_or(Cow::Borrowed(part), |order| Cow::Owned(part.permuted(order)))
    }

    pub fn is_bare(&self) -> bool {
        self.order.is_none() && self.wrapper.is_none()
    }
}

impl Layout {
    /// Compiles the codecs, checks them against every chunk shape of the grid, and rewrites
    /// them in `metadata` to the form in which zarr-python stores them.
    pub fn new(metadata: &mut ArrayMetadata, options: &LayoutOptions) -> Result<Arc<Self>> {
        metadata.validate().map_err(|error| crate::Error::Invalid(error.to_string()))?;
        let mut chunk = ChunkType::new(metadata.data_type.clone(), metadata.shape.len());
        chunk.fill = metadata.fill_element();
        chunk.max_chunk_size = options.max_chunk_size;
        chunk.lenient = options.lenient;
        chunk.exact_bytes = options.exact_bytes;
        chunk.exact_fill = metadata.exact_fill;
        if metadata.fill_value.is_none() {
            chunk.unclear_fill = metadata.oddity(OddPart::FillValue).map(|odd| odd.problem.clone());
        }
        let mut encoding = metadata.encoding.clone();
        let layout = match &mut encoding {
            Encoding::V3 { codecs } => Self::from_v3(codecs, &chunk, options, 0)?,
            Encoding::V2 { byte_order, fortran_order, filters, compressor } => {
                chunk.byte_order = byte_order.clone();
                let chain = Chain::from_v2(
                    *fortran_order,
                    filters,
                    compressor.as_mut(),
                    chunk.clone(),
                    &options.registry,
                )?;
                Self::plain(chain, &chunk, options)
            }
        };
        layout.check_grid(&metadata.grid)?;
        metadata.respell(encoding, options.lenient);
        Ok(Arc::new(layout))
    }

    /// Fails if the codecs can only decode, which those of a [lenient](LayoutOptions::lenient)
    /// layout may.
    pub fn check_encoder(&self) -> Result<()> {
        Ok(self.chain.check_encoder()?)
    }

    pub(crate) fn from_v3(
        specs: &mut [CodecSpec],
        chunk: &ChunkType,
        options: &LayoutOptions,
        depth: usize,
    ) -> Result<Self, zarr_codec::Error> {
        let mut sharding = None;
        let chain = Chain::from_v3_with(specs, chunk.clone(), |spec, chunk| {
            if spec.name != "sharding_indexed" {
                return options.registry.build(spec, chunk);
            }
            let built = sharding.insert(Arc::new(Sharding::new(spec, chunk, options, depth + 1)?));
            let shard = Some(ShardView { sharding: built.clone(), order: None, wrapper: None });
            // The chain is never run, because the view serves every read and write.
            let bare = Self { shard, ..Self::over(built.inner.chain.clone(), chunk, options) };
            Ok(Some(Arc::new(WholeShard { layout: Arc::new(bare) })))
        })?;
        let order = chain.permutation(chunk.rank);
        let lossless =
            order.is_some() && sharding.as_ref().is_none_or(|sharding| sharding.inner.lossless);
        if sharding.is_none() {
            return Ok(Self { lossless, ..Self::plain(chain, chunk, options) });
        }
        let shard = sharding.clone().zip(order).map(|(sharding, order)| ShardView {
            sharding,
            order: Some(order).filter(|order| !order.is_sorted()),
            wrapper: Some(chain.byte_codecs()).filter(|wrapper| !wrapper.is_identity()),
        });
        Ok(Self { shard, sharding, lossless, ..Self::over(chain, chunk, options) })
    }

    /// The layout of a chunk with no shard in it.
    fn plain(chain: Chain, chunk: &ChunkType, options: &LayoutOptions) -> Self {
        let after_transposes = chain
            .after_transposes()
            .map(|(order, rest)| (order, Arc::new(Self::over(rest, chunk, options))));
        Self { after_transposes, ..Self::over(chain, chunk, options) }
    }

    fn over(chain: Chain, chunk: &ChunkType, options: &LayoutOptions) -> Self {
        Self {
            chain,
            shard: None,
            sharding: None,
            after_transposes: None,
            element_size: chunk.data_type.size(),
            fill: Fill::new(chunk),
            // An absent chunk could not be read.
            write_empty_chunks: options.write_empty_chunks || chunk.unclear_fill.is_some(),
            max_chunk_size: options.max_chunk_size,
            lossless: false,
        }
    }

    /// Axes are independent, so it is enough to vary one at a time from the largest chunk.
    fn check_grid(&self, grid: &GridMetadata) -> Result<()> {
        let largest: Option<Coordinates> =
            grid.axes.iter().map(|edges| edges.sizes().max()).collect();
        let Some(largest) = largest else { return Ok(()) };
        self.check_shape(&largest)?;
        for (axis, edges) in grid.axes.iter().enumerate() {
            let mut shape = largest.clone();
            for size in edges.sizes().filter(|&size| size != largest[axis]) {
                shape[axis] = size;
                self.check_shape(&shape)?;
            }
        }
        Ok(())
    }

    pub(crate) fn check_shape(&self, shape: &[u64]) -> Result<()> {
        match self.addressable() {
            Some(view) => view.counts(shape).map(drop),
            None => Ok(self.chain.encoded_len(shape).map(drop)?),
        }
    }

    /// `None` if the codecs do not begin with a transpose.
    pub(crate) fn transposed(&self, shape: &[u64], part: &Part) -> Option<Transposed<'_>> {
        let (order, layout) = self.after_transposes.as_ref()?;
        let shape = order.iter().map(|&axis| shape[axis]).collect();
        Some(Transposed { layout, order, shape, part: part.permuted(order) })
    }

    /// The same, where it is faster to move the elements between the buffer and the stored order
    /// directly. The codec wins only if all of the chunk has to change its order.
    pub(crate) fn in_stored_order(&self, shape: &[u64], part: &Part) -> Option<Transposed<'_>> {
        self.transposed(shape, part)
            .filter(|stored| !part.covers(shape) || stored.part.has_contiguous_rows())
    }

    /// The shard, if its inner chunks can be fetched by byte range.
    pub(crate) fn addressable(&self) -> Option<&ShardView> {
        self.shard.as_ref().filter(|view| view.wrapper.is_none())
    }

    /// The shard, if a write can leave the inner chunks that it does not touch as they are.
    /// zarr-python encodes a shard whole once any codec is around it, so there we may do this
    /// only where it gives the same bytes.
    pub(crate) fn patchable(&self) -> Option<&ShardView> {
        self.shard
            .as_ref()
            .filter(|view| view.is_bare() || (self.lossless && !self.write_empty_chunks))
    }

    /// Whether this is a shard with no other codec around it.
    pub fn is_bare_shard(&self) -> bool {
        self.shard.as_ref().is_some_and(ShardView::is_bare)
    }

    /// The shape of the inner chunks that a [`Draft`](crate::Draft) encodes one by one, on the
    /// array's axes. `None` if it encodes the object whole.
    pub fn inner_shape(&self) -> Option<Coordinates> {
        let view = self.patchable()?;
        let mut shape = view.sharding.chunk_shape.clone();
        for (&axis, &length) in view.order.iter().flatten().zip(&view.sharding.chunk_shape) {
            shape[axis] = length;
        }
        Some(shape)
    }

    /// Roughly the bytes that are decoded to get one element of an object of `shape`.
    pub fn decode_unit(&self, shape: &[u64]) -> u64 {
        match self.addressable() {
            Some(view) => view.sharding.inner.decode_unit(&view.sharding.chunk_shape),
            None => self.decoded_size(shape),
        }
    }

    /// The decoded bytes of the chunks that a draft encodes one by one, at the deepest level.
    pub(crate) fn encode_unit(&self, shape: &[u64]) -> u64 {
        match self.patchable() {
            Some(view) => view.sharding.inner.encode_unit(&view.sharding.chunk_shape),
            None => self.decoded_size(shape),
        }
    }

    /// The bytes in the elements of `shape`. One of variable length is reckoned at 32.
    pub fn decoded_size(&self, shape: &[u64]) -> u64 {
        shape.iter().copied().fold(self.element_size.unwrap_or(32) as u64, u64::saturating_mul)
    }
}
