//! The fuzz target for virtual-tiff's codecs.

use zarr_array::store::MemoryStore;
use zarr_array::{Array, Values, s};

use super::{location, put};

/// Data types and codecs. These only decode, so no builder takes them.
const TIFF_CHAINS: [(&str, &str); 3] = [
    ("int16", r#"{"name": "HorizontalDeltaCodec"}, BYTES, {"name": "imagecodecs_lzw"}"#),
    ("float32", r#"FLOATS, BYTES, {"name": "imagecodecs_lzw"}"#),
    ("float32", r#"FLOATS, CHUNKY, {"name": "imagecodecs_zstd"}"#),
];

fn tiff_document((data_type, codecs): (&str, &str)) -> String {
    let floats = r#"{"name": "imagecodecs_floatpred", "configuration": {"shape": [2, 4, 8], "dtype": "<f4"}}"#;
    let chunky = r#"{"name": "transpose", "configuration": {"order": [0, 2, 1]}}, {"name": "ChunkyCodec", "configuration": {"endian": "big"}}"#;
    let bytes = r#"{"name": "bytes", "configuration": {"endian": "little"}}"#;
    let codecs = codecs.replace("FLOATS", floats).replace("CHUNKY", chunky).replace("BYTES", bytes);
    format!(
        r#"{{"zarr_format": 3, "node_type": "array", "shape": [2, 4, 8], "data_type": "{data_type}",
        "chunk_grid": {{"name": "regular", "configuration": {{"chunk_shape": [2, 4, 8]}}}},
        "chunk_key_encoding": {{"name": "default"}}, "fill_value": 0, "codecs": [{codecs}]}}"#
    )
}

/// Reads an array from a document of one line and then its chunk.
fn read_tile(input: &[u8]) -> Option<zarr_array::Result<Values>> {
    let at = input.iter().position(|&byte| byte == b'\n')?;
    let store = MemoryStore::default();
    put(&store, "zarr.json", &input[..at]);
    put(&store, "c/0/0/0", &input[at + 1..]);
    Some(Array::open(location(&store)).and_then(|array| array.read(s![0, 0, ..1])))
}

/// A line with a document that has virtual-tiff's codecs, then a tile.
pub fn tiff(input: &[u8]) {
    read_tile(input);
}

pub(super) fn seeds() -> Vec<Vec<u8>> {
    // From imagecodecs: 128 and 256 bytes as LZW, and 256 as zstd.
    let tiles: [&[u8]; 3] = [b"\x80\x00\x00\x20\x28\x14\x12\x07\x05\x84\x41\xe1\x50\x68\x64\x26\x1b\x0b\x87\x44\x62\x11\x38\x7c\x56\x25\x16\x8a\x45\xe3\x40\x18\x08", b"\x80\x00\x00\x20\x28\x14\x12\x07\x05\x84\x41\xe1\x50\x68\x64\x26\x1b\x0b\x87\x44\x62\x11\x38\x7c\x56\x25\x16\x8a\x45\xe3\x51\x98\xe4\x62\x3d\x1b\x8f\xc7\x64\x12\x39\x14\x96\x2d\x01\x00", b"\x28\xb5\x2f\xfd\x60\x00\x00\x55\x00\x00\x18\x00\x01\x02\x01\x00\x7a\x29\x37\x04"];
    let seed = |(chain, tile): ((&str, &str), &[u8])| {
        let seed = [tiff_document(chain).replace('\n', "").as_bytes(), b"\n", tile].concat();
        read_tile(&seed).unwrap().unwrap();
        seed
    };
    TIFF_CHAINS.into_iter().zip(tiles).map(seed).collect()
}
