//! LZMA, with the settings of Python's `lzma` module.

use std::sync::Arc;

use liblzma::bufread::{XzDecoder, XzEncoder};
use liblzma::stream::{Check, Filters, LzmaOptions, MatchFinder, Mode, Stream};
use zarr_meta::Json;

use super::{Built, Outcome, streams};
use crate::{ChunkType, Codec, Fault, Settings, Sink};

const FORMAT_AUTO: i32 = 0;
const FORMAT_XZ: i32 = 1;
const FORMAT_RAW: i32 = 3;
const XZ_MAGIC: &[u8] = b"\xfd7zXZ\0";
const DELTA: u64 = 3;
const LZMA1: u64 = 0x4000_0000_0000_0001;
const LZMA2: u64 = 0x21;
/// The largest preset needs 65 MiB to decode. A damaged header could ask for 4 GiB.
const MEMORY_LIMIT: u64 = 1 << 30;

#[derive(Debug, Default)]
struct Lzma {
    format: i32,
    check: i32,
    /// A preset alone is one LZMA filter.
    filters: Vec<Filter>,
}

#[derive(Debug, Default, serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Filter {
    id: u64,
    preset: Option<u32>,
    dict_size: Option<u32>,
    lc: Option<u32>,
    lp: Option<u32>,
    pb: Option<u32>,
    mode: Option<u32>,
    nice_len: Option<u32>,
    mf: Option<u32>,
    depth: Option<u32>,
    dist: Option<u32>,
    start_offset: Option<u32>,
}

pub(super) fn lzma(settings: &mut Settings, _: &ChunkType) -> Built {
    let format = settings.within("format", FORMAT_XZ, FORMAT_AUTO..=FORMAT_RAW)?;
    // Only a raw stream does not say which filters made it.
    if format != FORMAT_RAW {
        return Ok(Arc::new(settings.all_for_encoder(|settings| {
            let check = integrity_check(settings)?;
            if format == FORMAT_AUTO {
                return Err("format 0 does not say which container to write".into());
            }
            Lzma::new(format, check, settings)
        })?));
    }
    let check = settings.for_encoder(integrity_check)?;
    Ok(Arc::new(Lzma::new(format, check, settings)?))
}

fn integrity_check(settings: &mut Settings) -> Result<i32, Fault> {
    match settings.or("check", -1)? {
        known @ (-1 | 0 | 1 | 4 | 10) => Ok(known),
        other => Err(format!("unknown check {other}").into()),
    }
}

impl Filter {
    fn options(&self) -> Result<LzmaOptions, Fault> {
        let mut options = LzmaOptions::new_preset(self.preset.unwrap_or(6))?;
        if self.dict_size.is_some_and(|size| u64::from(size) > MEMORY_LIMIT) {
            return Err("dict_size is above the limit of 1 GiB".into());
        }
        self.dict_size.map(|size| options.dict_size(size));
        self.lc.map(|bits| options.literal_context_bits(bits));
        self.lp.map(|bits| options.literal_position_bits(bits));
        self.pb.map(|bits| options.position_bits(bits));
        self.nice_len.map(|length| options.nice_len(length));
        self.depth.map(|depth| options.depth(depth));
        self.mode.map(|mode| options.mode(if mode == 1 { Mode::Fast } else { Mode::Normal }));
        if let Some(finder) = self.mf {
            options.match_finder(match finder {
                0x03 => MatchFinder::HashChain3,
                0x04 => MatchFinder::HashChain4,
                0x12 => MatchFinder::BinaryTree2,
                0x13 => MatchFinder::BinaryTree3,
                0x14 => MatchFinder::BinaryTree4,
                _ => return Err(format!("unknown match finder {finder}").into()),
            });
        }
        Ok(options)
    }
}

impl Lzma {
    fn new(format: i32, check: i32, settings: &mut Settings) -> Result<Self, Fault> {
        let preset = settings.or("preset", Json::Null)?;
        let filters: Option<Vec<Filter>> = settings.or("filters", Json::Null)?;
        let mut filters = filters.unwrap_or_default();
        // GDAL's name for a delta filter. numcodecs would refuse it, so it is not stored.
        let distance = settings.optional("delta")?.filter(|&distance| distance > 0);
        settings.store("delta", None);
        if filters.is_empty() {
            let delta = |dist| Filter { id: DELTA, dist: Some(dist), ..Filter::default() };
            filters.extend(distance.filter(|_| format == FORMAT_XZ).map(delta));
            filters.push(Filter { id: LZMA2, preset, ..Filter::default() });
        }
        let lzma = Self { format, check, filters };
        lzma.filter_chain()?;
        Ok(lzma)
    }

    fn filter_chain(&self) -> Result<Filters, Fault> {
        let mut chain = Filters::new();
        for filter in &self.filters {
            let start = filter.start_offset.unwrap_or(0).to_le_bytes();
            match filter.id {
                LZMA1 => chain.lzma1(&filter.options()?),
                LZMA2 => chain.lzma2(&filter.options()?),
                DELTA => chain
                    .delta_properties(&[u8::try_from(filter.dist.unwrap_or(1).wrapping_sub(1))?])?,
                4 => chain.x86_properties(&start)?,
                5 => chain.powerpc_properties(&start)?,
                6 => chain.ia64_properties(&start)?,
                7 => chain.arm_properties(&start)?,
                8 => chain.arm_thumb_properties(&start)?,
                9 => chain.sparc_properties(&start)?,
                id => return Err(format!("unknown filter {id}").into()),
            };
        }
        Ok(chain)
    }

    fn check(&self) -> Check {
        match self.check {
            0 => Check::None,
            1 => Check::Crc32,
            10 => Check::Sha256,
            _ => Check::Crc64,
        }
    }
}

impl Codec for Lzma {
    fn encode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        let stream = match self.format {
            FORMAT_XZ => Stream::new_stream_encoder(&self.filter_chain()?, self.check())?,
            FORMAT_RAW => Stream::new_raw_encoder(&self.filter_chain()?)?,
            _ => Stream::new_lzma_encoder(&self.filters[0].options()?)?,
        };
        output.read_from(XzEncoder::new_stream(input, stream))
    }

    fn decode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        let decode_one = |rest: &mut &[u8]| {
            let stream = match self.format {
                FORMAT_RAW => Stream::new_raw_decoder(&self.filter_chain()?)?,
                _ if rest.starts_with(XZ_MAGIC) => Stream::new_stream_decoder(MEMORY_LIMIT, 0)?,
                _ => Stream::new_lzma_decoder(MEMORY_LIMIT)?,
            };
            output.read_from(XzDecoder::new_stream(rest, stream))
        };
        // Python ignores whatever else follows.
        streams::decode_all(input, XZ_MAGIC, decode_one).map(drop)
    }
}
