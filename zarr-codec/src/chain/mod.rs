//! Runs a list of codecs.

mod build;
mod padding;
mod ranges;

use std::sync::Arc;

use smallvec::SmallVec;

use crate::{Buffer, Codec, Error, Result, Role, Shape, Sink, variable};

/// The codecs of a chunk, ready to run on chunks of any shape.
///
/// ```
/// use zarr_codec::{Chain, ChunkType, Registry};
/// use zarr_meta::{CodecSpec, DataType};
///
/// let mut specs = [
///     CodecSpec::new("transpose").with("order", vec![1, 0]),
///     CodecSpec::new("bytes").with("endian", "little"),
///     CodecSpec::new("crc32c"),
/// ];
/// let chain = Chain::from_v3(&mut specs, ChunkType::new(DataType::Int32, 2), &Registry::default())?;
/// assert_eq!(chain.encoded_len(&[2, 3])?, 28..=28);
/// assert_eq!(chain.permutation(2), Some(vec![1, 0]));
/// assert!(!chain.byte_codecs().is_identity());
/// # Ok::<(), zarr_codec::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Chain {
    stages: Vec<Stage>,
    element_size: Option<usize>,
    max_chunk_size: usize,
}

#[derive(Debug, Clone)]
struct Stage {
    name: String,
    role: Role,
    codec: Arc<dyn Codec>,
}

/// What is known of the data between two codecs.
#[derive(Clone)]
struct Extent {
    shape: Shape,
    /// The most bytes that it can have.
    most: usize,
    /// It has just that many.
    exact: bool,
}

/// The extents along a chain, for one chunk shape.
struct Extents {
    /// On the decoded side of each stage.
    stages: SmallVec<[Extent; 3]>,
    stored: Extent,
}

impl Extents {
    fn elements(&self) -> &Extent {
        self.stages.first().unwrap_or(&self.stored)
    }
}

impl Extent {
    fn check(&self, found: usize) -> Result<()> {
        if self.exact && found != self.most {
            Err(Error::Length { expected: self.most, found })
        } else {
            Ok(())
        }
    }
}

impl Chain {
    /// Whether a stored chunk is its elements as they are in memory, so that any range of it can
    /// be read alone.
    pub fn is_identity(&self) -> bool {
        self.stages.is_empty()
    }

    /// The order of the axes as the array-to-bytes codec sees them, if all the codecs before it
    /// are transposes: its axis `n` is the chunk's axis `order[n]`. `None` also if a transpose is
    /// for another `rank`.
    pub fn permutation(&self, rank: usize) -> Option<Vec<usize>> {
        let mut order: Vec<usize> = (0..rank).collect();
        for stage in self.stages.iter().filter(|stage| stage.role == Role::ArrayToArray) {
            let permutation = stage.codec.permutation().filter(|axes| axes.len() == rank)?;
            order = permutation.iter().map(|&axis| order[axis]).collect();
        }
        Some(order)
    }

    /// The order of the axes after the transposes that the chain begins with, and the codecs that
    /// follow those. `None` if it begins with none.
    pub fn after_transposes(&self) -> Option<(Vec<usize>, Self)> {
        let permutations = self.stages.iter().map_while(|stage| stage.codec.permutation());
        let stages = self.stages[permutations.clone().count()..].to_vec();
        let compose =
            |order: Vec<usize>, next: Vec<usize>| next.iter().map(|&axis| order[axis]).collect();
        Some((permutations.map(<[usize]>::to_vec).reduce(compose)?, Self { stages, ..*self }))
    }

    /// The codecs up to the array-to-bytes one, and that one.
    pub fn array_codecs(&self) -> Self {
        let stages =
            self.stages.iter().filter(|stage| stage.role != Role::BytesToBytes).cloned().collect();
        Self { stages, ..*self }
    }

    /// What the codecs before the array-to-bytes one make of a chunk's `shape`.
    pub fn encoded_shape(&self, shape: &[u64]) -> Result<Shape> {
        Ok(self.extents(shape)?.stored.shape)
    }

    /// The codecs after the array-to-bytes one, as a chain over bytes of any length.
    /// Give it the shape `&[]`.
    pub fn byte_codecs(&self) -> Self {
        let stages =
            self.stages.iter().filter(|stage| stage.role == Role::BytesToBytes).cloned().collect();
        Self { stages, element_size: None, max_chunk_size: self.max_chunk_size }
    }

    /// Fails if the chain can only decode, which a [lenient](crate::ChunkType::lenient) one may.
    pub fn check_encoder(&self) -> Result<()> {
        self.stages.iter().try_for_each(|Stage { name, codec, .. }| {
            codec.check_encoder().map_err(|cause| Error::Settings { codec: name.clone(), cause })
        })
    }

    /// The bounds on the stored length of a chunk of `shape`. They are equal if it is fixed.
    /// Fails if the codecs cannot take the shape, or if it is beyond the size limit.
    pub fn encoded_len(&self, shape: &[u64]) -> Result<std::ops::RangeInclusive<usize>> {
        let stored = self.extents(shape)?.stored;
        Ok(if stored.exact { stored.most } else { 0 }..=stored.most)
    }

    fn extents(&self, shape: &[u64]) -> Result<Extents> {
        let too_large = || Error::TooLarge { shape: shape.to_vec(), limit: self.max_chunk_size };
        let element = self.element_size.unwrap_or(variable::PREFIX);
        let least = shape
            .iter()
            .try_fold(element, |size, &length| size.checked_mul(length.try_into().ok()?));
        let least = least.filter(|&size| size <= self.max_chunk_size).ok_or_else(too_large)?;
        let exact = self.element_size.is_some();
        let mut extent = Extent {
            shape: shape.into(),
            most: if exact { least } else { self.max_chunk_size },
            exact,
        };

        let ceiling = self.max_chunk_size.saturating_mul(2).saturating_add(1 << 16);
        let mut stages = SmallVec::new();
        for Stage { name, role, codec } in &self.stages {
            stages.push(extent.clone());
            codec
                .encoded_shape(&mut extent.shape)
                .map_err(|cause| Error::Settings { codec: name.clone(), cause })?;
            let fixed_len = codec.encoded_len(extent.most);
            extent.exact &= fixed_len.is_some();
            let most = match fixed_len {
                Some(len) => len,
                // No sane compressor grows its input this much.
                None if *role == Role::BytesToBytes => {
                    extent.most.saturating_mul(4).saturating_add(1 << 16)
                }
                None => self.max_chunk_size,
            };
            if extent.exact && most > ceiling {
                return Err(too_large());
            }
            extent.most = most.min(ceiling);
        }
        Ok(Extents { stages, stored: extent })
    }

    /// Replaces the contents of `output` with the stored form of a chunk.
    pub fn encode(&self, elements: &[u8], shape: &[u64], output: &mut Buffer) -> Result<()> {
        self.encode_with(elements, shape, output, |_, error| Err(error))
    }

    /// `on_error` is given the number of a stage that fails, and may let the chain go on.
    fn encode_with(
        &self,
        elements: &[u8],
        shape: &[u64],
        output: &mut Buffer,
        on_error: impl Fn(usize, Error) -> Result<()>,
    ) -> Result<()> {
        let extents = self.extents(shape)?;
        let decoded = extents.elements();
        decoded.check(elements.len())?;
        if elements.len() > decoded.most {
            return Err(Error::TooLarge { shape: shape.to_vec(), limit: self.max_chunk_size });
        }
        if self.is_identity() {
            output.resize(0)?;
            return output.extend(elements);
        }
        let mut previous = Buffer::default();
        for (at, (stage, extent)) in self.stages.iter().zip(&extents.stages).enumerate() {
            if at > 0 {
                if let Some(trailer) = stage.codec.trailer(output) {
                    output.extend(&trailer)?;
                    continue;
                }
                std::mem::swap(&mut previous, output);
            }
            let input = if at > 0 { &previous } else { elements };
            let encoded = stage.codec.encode(input, &extent.shape, &mut Sink::unlimited(output));
            encoded.or_else(|cause| {
                on_error(at, Error::Encode { codec: stage.name.clone(), cause })
            })?;
        }
        Ok(())
    }

    /// As [`encode`](Self::encode), but turns the elements in `chunk` into their stored form, with
    /// no copy if the codecs only append checksums. After an error its contents are arbitrary.
    pub fn encode_in_place(&self, chunk: &mut Buffer, shape: &[u64]) -> Result<()> {
        if !self.only_appends() {
            return self.encode(&std::mem::take(chunk), shape, chunk);
        }
        self.extents(shape)?.elements().check(chunk.len())?;
        for stage in &self.stages {
            chunk.extend(&stage.codec.trailer(chunk).unwrap_or_default())?;
        }
        Ok(())
    }

    /// The elements within `stored`, if the codecs only append checksums and the chunk is intact.
    /// On `None`, [`decode`](Self::decode) gives the elements or says what is wrong.
    ///
    /// ```
    /// use zarr_codec::{Buffer, Chain, ChunkType, Registry};
    /// use zarr_meta::{CodecSpec, DataType};
    ///
    /// let mut specs = [CodecSpec::new("bytes"), CodecSpec::new("crc32c")];
    /// let chain = Chain::from_v3(&mut specs, ChunkType::new(DataType::UInt8, 1), &Registry::default())?;
    /// let mut chunk = Buffer::default();
    /// chunk.extend(&[1, 2, 3])?;
    /// chain.encode_in_place(&mut chunk, &[3])?;
    /// assert_eq!(chain.decode_in_place(&chunk, &[3]), Some(&[1, 2, 3][..]));
    /// chunk[0] = 9;
    /// assert_eq!(chain.decode_in_place(&chunk, &[3]), None);
    /// # Ok::<(), zarr_codec::Error>(())
    /// ```
    pub fn decode_in_place<'a>(&self, stored: &'a [u8], shape: &[u64]) -> Option<&'a [u8]> {
        if !self.only_appends() || self.extents(shape).ok()?.stored.check(stored.len()).is_err() {
            return None;
        }
        let (stages, elements) = self.without_trailers(stored);
        (stages == 0).then_some(elements)
    }

    fn only_appends(&self) -> bool {
        self.stages.iter().all(|stage| stage.codec.trailer(&[]).is_some())
    }

    /// How many stages are left once the last ones' checksums are checked, and their input.
    /// One that does not match is left for its codec to report.
    fn without_trailers<'a>(&self, mut stored: &'a [u8]) -> (usize, &'a [u8]) {
        let mut stages = &self.stages[..];
        while let Some((last, others)) = stages.split_last()
            && let Some((body, trailer)) = stored.split_last_chunk()
            && last.codec.trailer(body) == Some(*trailer)
        {
            stages = others;
            stored = body;
        }
        (stages.len(), stored)
    }

    /// Replaces the contents of `output` with the elements of a stored chunk.
    pub fn decode(&self, stored: &[u8], shape: &[u64], output: &mut Buffer) -> Result<()> {
        self.decode_to(stored, shape, |extent| Sink::over_buffer(output, extent.most, extent.exact))
    }

    /// Decodes into `output`, which has exactly the size of the chunk's elements.
    pub fn decode_into(&self, stored: &[u8], shape: &[u64], output: &mut [u8]) -> Result<()> {
        self.decode_to(stored, shape, |_| Sink::over_slice(output))
    }

    fn decode_to<'a>(
        &self,
        stored: &[u8],
        shape: &[u64],
        sink: impl FnOnce(&Extent) -> Sink<'a>,
    ) -> Result<()> {
        let extents = self.extents(shape)?;
        extents.stored.check(stored.len())?;
        let (stages, stored) = self.without_trailers(stored);
        let mut output = sink(extents.elements());
        if stages == 0 {
            return output
                .extend(stored)
                .map_err(|cause| Error::Decode { codec: "bytes".into(), cause });
        }
        let decode = |at: usize, input: &[u8], mut output: Sink| {
            let (Stage { name, codec, .. }, decoded) = (&self.stages[at], &extents.stages[at]);
            let outcome = codec.decode(input, &decoded.shape, &mut output);
            outcome.map_err(|cause| Error::Decode { codec: name.clone(), cause })?;
            decoded.check(output.written())
        };
        let mut previous: Option<Buffer> = None;
        for at in (1..stages).rev() {
            let extent = &extents.stages[at];
            let input = previous.as_deref().unwrap_or(stored);
            let mut next = Buffer::default();
            decode(at, input, Sink::over_buffer(&mut next, extent.most, extent.exact))?;
            previous = Some(next);
        }
        decode(0, previous.as_deref().unwrap_or(stored), output)
    }
}
