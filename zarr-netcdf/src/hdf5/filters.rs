//! HDF5's filters as Zarr's codecs.

use hdf5_reader::messages::filter_pipeline::FilterDescription;
use zarr_array::CodecSpec;

use crate::fault::{Parsed, unsupported};

/// By the numbers that HDF5's filter has for them.
const BLOSC_COMPRESSORS: [&str; 6] = ["blosclz", "lz4", "lz4hc", "snappy", "zlib", "zstd"];
const BLOSC_SHUFFLES: [&str; 3] = ["noshuffle", "shuffle", "bitshuffle"];

/// But for the size of a shuffle, the settings matter only to chunks that are encoded anew.
pub(super) fn codec(filter: &FilterDescription, element_size: u64) -> Parsed<CodecSpec> {
    let setting = |nth: usize, default: u32| filter.client_data.get(nth).map_or(default, |it| *it);
    let choice = |names: &[&'static str], nth, default| {
        *names.get(setting(nth, default) as usize).unwrap_or(&names[0])
    };
    let name = match filter.id {
        1 => return Ok(CodecSpec::new("numcodecs.zlib").with("level", setting(0, 4).min(9))),
        2 => {
            let size = setting(0, element_size as u32);
            return Ok(CodecSpec::new("numcodecs.shuffle").with("elementsize", size));
        }
        3 => {
            let mut checksum = CodecSpec::new("numcodecs.fletcher32");
            // zarr-python insists on one.
            checksum.configuration = Some(Default::default());
            return Ok(checksum);
        }
        307 => return Ok(CodecSpec::new("numcodecs.bz2").with("level", setting(0, 9).clamp(1, 9))),
        32001 => {
            return Ok(CodecSpec::new("blosc")
                .with("typesize", setting(2, 1).clamp(1, 255))
                .with("cname", choice(&BLOSC_COMPRESSORS, 6, 0))
                .with("clevel", setting(4, 5).min(9))
                .with("shuffle", choice(&BLOSC_SHUFFLES, 5, 1))
                .with("blocksize", 0));
        }
        32015 => {
            let level = (setting(0, 3) as i32).clamp(-131072, 22);
            return Ok(CodecSpec::new("zstd").with("level", level).with("checksum", false));
        }
        4 => "SZIP",
        5 => "N-Bit",
        6 => "Scale-Offset",
        32000 => "LZF",
        32004 => "LZ4",
        32008 => "Bitshuffle",
        32013 => "ZFP",
        32026 => "Blosc2",
        other => return Err(unsupported(format!("the filter number {other}"))),
    };
    Err(unsupported(format!("the filter {name}")))
}
