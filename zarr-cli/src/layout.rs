//! The options that say how a new array is stored.

use clap::{Args, ValueEnum};
use zarr_array::grid::Axis;
use zarr_array::meta::{ByteOrder, KeyEncoding};
use zarr_array::{ArrayBuilder, CodecSpec, IndexLocation, ZarrFormat};

use crate::syntax::{self, List};

#[derive(Args, Default)]
#[command(next_help_heading = "Layout")]
pub struct Layout {
    /// The chunk shape, such as 1,90,90. An axis can be a list of edges ([31,28,31] or [10x3,4]), or a
    /// calendar (months:2020-01-01 or years:2020-01-01, with x24 after it for hourly data, and then
    /// @noleap, @all_leap, @360_day, @julian or @standard for one of CF's calendars)
    #[arg(long, value_name = "SHAPE", value_parser = syntax::grid)]
    chunks: Option<List<Axis>>,
    /// The shard shape, written like --chunks, or `none`
    #[arg(long, value_name = "SHAPE", value_parser = syntax::grid)]
    shards: Option<List<Axis>>,
    /// Shards within the shards. Repeat it to nest deeper
    #[arg(long, value_name = "SHAPE", value_parser = syntax::shape)]
    inner_shards: Vec<List<u64>>,
    /// Where a shard's index goes [default: end]
    #[arg(long, value_name = "PLACE")]
    index_location: Option<Place>,
    /// A codec for the bytes, such as zstd:3, gzip, blosc:cname=lz4, crc32c or none. Can be repeated [default: zstd]
    #[arg(long, value_name = "CODEC", value_parser = syntax::codec)]
    compressor: Vec<CodecSpec>,
    /// A codec for the elements, such as transpose:order=[1,0] or numcodecs.bitround:keepbits=7. Can be repeated
    #[arg(long, value_name = "CODEC", value_parser = syntax::codec)]
    filter: Vec<CodecSpec>,
    /// The codec that turns elements into bytes, such as numcodecs.pcodec [default: bytes]
    #[arg(long, value_name = "CODEC", value_parser = syntax::codec)]
    serializer: Option<CodecSpec>,
    /// The byte order of stored numbers [default: little]
    #[arg(long, value_name = "ORDER")]
    byte_order: Option<Endian>,
    /// The character between the coordinates in a chunk's key [default: / in v3, . in v2]
    #[arg(long, value_parser = ["/", "."])]
    separator: Option<String>,
    /// The Zarr format [default: 3]
    #[arg(long, value_name = "2|3", value_parser = clap::value_parser!(u8).range(2..=3))]
    zarr_format: Option<u8>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Place {
    Start,
    End,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Endian {
    Little,
    Big,
}

impl Layout {
    pub fn zarr_format(&self) -> Option<ZarrFormat> {
        self.zarr_format.map(|number| if number == 2 { ZarrFormat::V2 } else { ZarrFormat::V3 })
    }

    /// The number of axes that the chunks or shards are given for.
    pub fn rank(&self) -> Option<usize> {
        let List(axes) = self.chunks.as_ref().or(self.shards.as_ref())?;
        (!axes.is_empty()).then_some(axes.len())
    }

    /// Whether anything but the format is given.
    pub fn changes_arrays(&self) -> bool {
        self.chunks.is_some()
            || self.shards.is_some()
            || !self.inner_shards.is_empty()
            || self.index_location.is_some()
            || !self.compressor.is_empty()
            || !self.filter.is_empty()
            || self.serializer.is_some()
            || self.byte_order.is_some()
            || self.separator.is_some()
    }

    /// Replaces the chunks and shards, where they are given.
    pub fn apply_grid(&self, mut builder: ArrayBuilder) -> ArrayBuilder {
        if let Some(List(axes)) = &self.chunks {
            builder = builder.without_grid().chunk_axes(axes.clone());
        }
        if let Some(List(axes)) = &self.shards {
            builder = builder.without_shards();
            if !axes.is_empty() {
                builder = builder.shard_axes(axes.clone());
            }
        }
        for List(shape) in &self.inner_shards {
            builder = builder.inner_shards(shape);
        }
        if let Some(place) = self.index_location {
            builder = builder.index_location(match place {
                Place::Start => IndexLocation::Start,
                Place::End => IndexLocation::End,
            });
        }
        builder
    }

    /// Replaces the codecs and keys, where they are given.
    pub fn apply_codecs(&self, mut builder: ArrayBuilder) -> ArrayBuilder {
        if let Some(format) = self.zarr_format() {
            builder = builder.zarr_format(format);
        }
        let chosen = |codecs: &[CodecSpec]| {
            Vec::from_iter(codecs.iter().filter(|codec| codec.name != "none").cloned())
        };
        if !self.compressor.is_empty() {
            builder = builder.compressors(chosen(&self.compressor));
        }
        if !self.filter.is_empty() {
            builder = builder.filters(chosen(&self.filter));
        }
        if let Some(serializer) = &self.serializer {
            builder = builder.serializer(serializer.clone());
        }
        if let Some(endian) = self.byte_order {
            builder = builder.byte_order(match endian {
                Endian::Little => ByteOrder::Little,
                Endian::Big => ByteOrder::Big,
            });
        }
        if let Some(separator) = self.separator.as_ref().and_then(|text| text.chars().next()) {
            builder = builder.key_encoding(match self.zarr_format() {
                Some(ZarrFormat::V2) => KeyEncoding::V2(separator),
                _ => KeyEncoding::Default(separator),
            });
        }
        builder
    }
}
