//! What happens with features on and off. `.ci/run` builds this both ways.

use zarr_array::store::{Condition, MemoryStore, Writable};
use zarr_array::{Array, Result};

fn open(grid: &str, codec: &str) -> Result<Array> {
    let document = format!(
        r#"{{"zarr_format": 3, "node_type": "array", "shape": [3], "data_type": "uint8", "fill_value": 7,
        "chunk_grid": {grid}, "chunk_key_encoding": "default", "codecs": ["bytes", "{codec}"]}}"#
    );
    let store = MemoryStore::default();
    store.put("zarr.json", &[document.as_bytes()], Condition::Always)?;
    Array::open(&store)
}

fn assert_works_or_names(opened: Result<Array>, feature: &str, is_on: bool) {
    if is_on {
        let array = opened.unwrap();
        array.write(zarr_array::s![1], 1_u8).unwrap();
        assert_eq!(array.read::<Vec<u8>>(..).unwrap(), [7, 1, 7]);
    } else {
        let error = opened.unwrap_err().to_string();
        assert!(error.contains(&format!("feature `{feature}`")), "{error}");
    }
}

#[test]
fn a_rectilinear_array_opens_or_names_the_feature() {
    let grid =
        r#"{"name": "rectilinear", "configuration": {"kind": "inline", "chunk_shapes": [[1, 2]]}}"#;
    assert_works_or_names(open(grid, "crc32c"), "rectilinear", cfg!(feature = "rectilinear"));
}

#[test]
fn a_heavy_codec_works_or_names_its_feature() {
    let grid = r#"{"name": "regular", "configuration": {"chunk_shape": [2]}}"#;
    let all = cfg!(feature = "all-codecs");
    assert_works_or_names(
        open(grid, "zstd"),
        "zstd",
        all || cfg!(any(feature = "zstd", feature = "exact-zstd")),
    );
    assert_works_or_names(open(grid, "numcodecs.zlib"), "gzip", all || cfg!(feature = "gzip"));
    assert_works_or_names(open(grid, "numcodecs.lzma"), "lzma", all || cfg!(feature = "lzma"));
}
