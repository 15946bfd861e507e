//! Runs a list of codecs.

mod build;

use std::sync::Arc;

use smallvec::SmallVec;

use crate::{Buffer, Codec, Error, Result, Role, Shape, Sink, variable};

/// The codecs of a chunk, ready to run on chunks of any shape.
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
    most: usize,
    exact: bool,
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
    /// Whether a stored chunk is its elements as they are in memory.
    #[doc(hidden)]
    pub fn is_identity(&self) -> bool {
        self.stages.is_empty()
    }

    /// The order of the axes as the array-to-bytes codec sees them, if all the codecs before it
    /// are transposes.
    #[doc(hidden)]
    pub fn permutation(&self, rank: usize) -> Option<Vec<usize>> {
        let mut array_stages = self.stages.iter().filter(|stage| stage.role == Role::ArrayToArray);
        array_stages.try_fold((0..rank).collect(), |order: Vec<usize>, stage| {
            Some(stage.codec.permutation()?.iter().map(|&axis| order[axis]).collect())
        })
    }

    /// The codecs after the array-to-bytes one, as a chain over bytes of any length.
    #[doc(hidden)]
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
        let stored = self.extents(shape)?.1;
        Ok(if stored.exact { stored.most } else { 0 }..=stored.most)
    }

    /// What each stage takes, and what the last one gives.
    fn extents(&self, shape: &[u64]) -> Result<(SmallVec<[Extent; 3]>, Extent)> {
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

        let mut inputs = SmallVec::new();
        for Stage { name, role, codec } in &self.stages {
            inputs.push(extent.clone());
            codec
                .encoded_shape(&mut extent.shape)
                .map_err(|cause| Error::Settings { codec: name.clone(), cause })?;
            (extent.most, extent.exact) = match codec.encoded_len(extent.most) {
                Some(len) => (len, extent.exact),
                // No sane compressor grows its input this much.
                None if *role == Role::BytesToBytes => {
                    (extent.most.saturating_mul(4).saturating_add(1 << 16), false)
                }
                None => (self.max_chunk_size, false),
            };
            if extent.most > self.max_chunk_size.saturating_mul(2).saturating_add(1 << 16) {
                if extent.exact {
                    return Err(too_large());
                }
                extent.most = self.max_chunk_size.saturating_mul(2).saturating_add(1 << 16);
            }
        }
        Ok((inputs, extent))
    }

    /// Replaces the contents of `output` with the stored form of a chunk.
    pub fn encode(&self, elements: &[u8], shape: &[u64], output: &mut Buffer) -> Result<()> {
        let (inputs, stored) = self.extents(shape)?;
        let decoded = inputs.first().unwrap_or(&stored);
        decoded.check(elements.len())?;
        if elements.len() > decoded.most {
            return Err(Error::TooLarge { shape: shape.to_vec(), limit: self.max_chunk_size });
        }
        if self.is_identity() {
            return output.resize(0).and_then(|()| output.extend(elements));
        }
        let mut previous = Buffer::default();
        for (at, (stage, extent)) in self.stages.iter().zip(&inputs).enumerate() {
            if at > 0 {
                if let Some(trailer) = stage.codec.trailer(output) {
                    output.extend(&trailer)?;
                    continue;
                }
                std::mem::swap(&mut previous, output);
            }
            let input = if at > 0 { &previous } else { elements };
            let encoded = stage.codec.encode(
                input,
                &extent.shape,
                &mut Sink::over_buffer(output, usize::MAX, false),
            );
            encoded.map_err(|cause| Error::Encode { codec: stage.name.clone(), cause })?;
        }
        Ok(())
    }

    /// As [`encode`](Self::encode), but with no copy if the codecs only append checksums.
    #[doc(hidden)]
    pub fn encode_in_place(&self, chunk: &mut Buffer, shape: &[u64]) -> Result<()> {
        if !self.only_appends() {
            return self.encode(&std::mem::take(chunk), shape, chunk);
        }
        let (inputs, stored) = self.extents(shape)?;
        inputs.first().unwrap_or(&stored).check(chunk.len())?;
        self.stages
            .iter()
            .try_for_each(|stage| chunk.extend(&stage.codec.trailer(chunk).unwrap_or_default()))
    }

    /// The elements within `stored`, if the codecs only append checksums and the chunk is intact.
    #[doc(hidden)]
    pub fn decode_in_place<'a>(&self, stored: &'a [u8], shape: &[u64]) -> Option<&'a [u8]> {
        self.only_appends().then(|| self.extents(shape).ok()?.1.check(stored.len()).ok())??;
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
        while let (Some((last, others)), Some((body, trailer))) =
            (stages.split_last(), stored.split_last_chunk())
            && last.codec.trailer(body) == Some(*trailer)
        {
            (stages, stored) = (others, body);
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
        let (outputs, whole) = self.extents(shape)?;
        whole.check(stored.len())?;
        let (stages, stored) = self.without_trailers(stored);
        let run = |at: usize, input: &[u8], mut sink: Sink| {
            let Stage { name, codec, .. } = &self.stages[at];
            let decoded = codec.decode(input, &outputs[at].shape, &mut sink);
            decoded.map_err(|cause| Error::Decode { codec: name.clone(), cause })?;
            outputs[at].check(sink.written())
        };
        let mut previous: Option<Buffer> = None;
        for (at, extent) in outputs[..stages].iter().enumerate().skip(1).rev() {
            let mut next = Buffer::default();
            run(
                at,
                previous.as_deref().unwrap_or(stored),
                Sink::over_buffer(&mut next, extent.most, extent.exact),
            )?;
            previous = Some(next);
        }
        match outputs[..stages].first() {
            Some(extent) => run(0, previous.as_deref().unwrap_or(stored), sink(extent)),
            None => sink(outputs.first().unwrap_or(&whole))
                .extend(stored)
                .map_err(|cause| Error::Decode { codec: "bytes".into(), cause }),
        }
    }
}
