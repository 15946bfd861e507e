//! The options that say how a new array is stored.

use clap::{Args, ValueEnum};
use zarr_array::meta::ByteOrder;
use zarr_array::{ArrayBuilder, CodecSpec, IndexLocation, ZarrFormat};
use zarr_dataset::{Codecs, Cut};

use crate::syntax::{self, CodecFor, List};

/// Follows the examples of the commands that take a [`Layout`].
pub const AXIS_HELP: &str = "An axis of --chunks or --shards can be a list of lengths, such as [31,28,31] or [10x3,4], or a
calendar: months:2020-01-01 or years:2020-01-01. Add x24 for hourly data, and then @noleap,
@all_leap, @360_day, @julian or @standard for another calendar. By name, it can be `month` or `year`.
All these make a rectilinear grid, which some programs cannot read.";

#[derive(Args, Default)]
#[command(next_help_heading = "Layout")]
pub struct Layout {
    /// The chunk shape: 1,90,90, or time=month,lat=-1 by name, where -1 is all
    #[arg(long, value_name = "SHAPE", value_parser = syntax::cut)]
    chunks: Option<Cut>,
    /// The shard shape, written like --chunks, or `none`
    #[arg(long, value_name = "SHAPE", value_parser = syntax::cut)]
    shards: Option<Cut>,
    /// Shards within the shards. Repeat it to nest deeper
    #[arg(long, value_name = "SHAPE", value_parser = syntax::shape)]
    inner_shards: Vec<List<u64>>,
    /// Where a shard's index goes [default: end]
    #[arg(long, value_name = "PLACE")]
    index_location: Option<Place>,
    /// Such as zstd:3, gzip, blosc:cname=lz4, crc32c or none. Repeat it for more [default: zstd]
    #[arg(long, value_name = "CODEC", value_parser = syntax::codec_for)]
    compressor: Vec<CodecFor>,
    /// Such as numcodecs.bitround:keepbits=7 or transpose:order=[1,0]. Repeat it for more
    #[arg(long, value_name = "CODEC", value_parser = syntax::codec_for)]
    filter: Vec<CodecFor>,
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
    #[arg(long, value_name = "2|3", value_parser = syntax::zarr_format)]
    pub zarr_format: Option<ZarrFormat>,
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
    pub fn grid(&self) -> zarr_dataset::Layout {
        let mut grid = zarr_dataset::Layout::default();
        grid.chunks = self.chunks.clone();
        grid.shards = self.shards.clone();
        grid
    }

    pub fn compressors(&self) -> Codecs {
        by_variable(&self.compressor)
    }

    pub fn filters(&self) -> Codecs {
        by_variable(&self.filter)
    }

    /// Whether there is anything for `apply_shard_settings` or `apply_encoding` but the format.
    pub fn has_details(&self) -> bool {
        !self.inner_shards.is_empty()
            || self.index_location.is_some()
            || self.serializer.is_some()
            || self.byte_order.is_some()
            || self.separator.is_some()
    }

    /// Whether the chunks and shards that are given are for a member with these axes.
    pub fn is_for(&self, dimensions: &[Option<String>]) -> bool {
        match &self.shards {
            Some(Cut::ByName(lengths)) => {
                lengths.iter().any(|(name, _)| dimensions.contains(&Some(name.clone())))
            }
            _ => self.grid().rank() == Some(dimensions.len()),
        }
    }

    pub fn apply_shard_settings(&self, mut builder: ArrayBuilder) -> ArrayBuilder {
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

    /// Replaces the format, the serializer and the keys, where they are given.
    pub fn apply_encoding(&self, mut builder: ArrayBuilder) -> ArrayBuilder {
        if let Some(format) = self.zarr_format {
            builder = builder.zarr_format(format);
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
            builder = builder.separator(separator);
        }
        builder
    }
}

fn by_variable(given: &[CodecFor]) -> Codecs {
    let mut all = Codecs::default();
    let mut named = std::collections::BTreeMap::<String, Vec<CodecSpec>>::new();
    for (variable, codec) in given {
        let list = match variable {
            Some(name) => named.entry(name.clone()).or_default(),
            None => all.all.get_or_insert_default(),
        };
        list.extend((codec.name != "none").then(|| codec.clone()));
    }
    all.named = Vec::from_iter(named);
    all
}
