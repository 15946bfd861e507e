//! Chunks that other encoders make, and that their usual decoders accept.

use base64::prelude::*;
use rstest::rstest;
use zarr_array::store::MemoryStore;
use zarr_array::{Array, CodecSpec, DataType, s};

use crate::support::*;

/// Each is from Python's own modules or numcodecs, which decodes it to the same.
#[rstest]
#[case::gzip_members(
    r#"{"id": "gzip"}"#,
    "H4sIAAAAAAAC/2NkYGBgYgAAhBCoSAYAAAAfiwgAAAAAAAL/Y2BgZmBgYAFiAML4Z+IKAAAA"
)]
#[case::gzip_padded(r#"{"id": "gzip"}"#, "H4sIAAAAAAAC/2NkYGBgAmJmIGYBYgDv1AWvEAAAAAAAAA==")]
#[case::zlib_trailer(r#"{"id": "zlib"}"#, "eJxjZGBgYAJiZiBmAWIAAGAAC3h5")]
#[case::bz2_streams(
    r#"{"id": "bz2"}"#,
    "QlpoOTFBWSZTWX5f0PoAAAJAAHAAIAAwzAz1Bl4u5IpwoSD8v6H0QlpoOTFBWSZTWf4BeJwAAAJAAEwAIAAwzAkySSbi7kinChIfwC8TgA=="
)]
#[case::xz_streams(
    r#"{"id": "lzma"}"#,
    "/Td6WFoAAATm1rRGAgAhARYAAAB0L+WjAQAFAQAAAAIAAAAA4lJHf6gPYpkAAR4GwS+kHR+2830BAAAAAARZWv03elhaAAAE5ta0RgIAIQEWAAAAdC/lowEACQAAAwAAAAQAAAAAAAAjC/lM5ZCkdwABIgoVGuFnH7bzfQEAAAAABFla"
)]
#[case::lzma_alone(
    r#"{"id": "lzma", "format": 0}"#,
    "XQAAgAD//////////wAAgDx6PL4C49eBrhBf//+5+gAA"
)]
#[case::zstd_frames(
    r#"{"id": "zstd"}"#,
    "KLUv/SAGMQAAAQAAAAIAUCpNGAEAAAB4KLUv/SAKUQAAAAADAAAABAAAAA=="
)]
fn joined_and_padded_streams_are_read(#[case] compressor: &str, #[case] chunk: &str) {
    let document = v2_document(&format!(r#""compressor": {compressor}"#));
    let array = Array::open(&stored(&document, &BASE64_STANDARD.decode(chunk).unwrap())).unwrap();
    assert_eq!(array.read::<Vec<i32>>(s![..4]).unwrap(), [1, 2, 3, 4]);
}

#[rstest]
#[case::as_text(r#""0""#, b"\x01\x02\x03\x04\0\0\0\0\0\0\0\0\0\0\0\0")]
#[case::with_bytes_left_over("6", b"\x01\0\0\0\0\x03\0\0\x02\0\0\0\x04\0\0\0")]
fn shuffle_is_read_and_written_as_netcdf_and_hdf5_do(#[case] size: &str, #[case] chunk: &[u8]) {
    let store = stored(
        &v2_document(&format!(r#""filters": [{{"id": "shuffle", "elementsize": {size}}}]"#)),
        chunk,
    );
    let array = Array::open(&store).unwrap();
    assert_eq!(array.read::<Vec<i32>>(s![..4]).unwrap(), [1, 2, 3, 4]);
    array.write(s![4..], [1, 2, 3, 4]).unwrap();
    assert_eq!(get(&store, "1"), chunk);
}

#[rstest]
fn snappy_in_blosc_comes_back_and_damage_is_no_panic(
    #[values("noshuffle", "shuffle", "bitshuffle")] shuffle: &str,
    #[values(3, 1001, 100_003)] length: u64,
) {
    let store = MemoryStore::default();
    let blosc = CodecSpec::new("blosc").with("cname", "snappy").with("shuffle", shuffle);
    let array = Array::builder([length], DataType::UInt32)
        .chunks([length])
        .compressors([blosc])
        .create(&store)
        .unwrap();
    let values = Vec::from_iter((0..length as u32).map(|number| number / 7 + 1));
    array.write(.., &values[..]).unwrap();
    assert_eq!(array.read::<Vec<u32>>(..).unwrap(), values);

    let chunk = get(&store, "c/0");
    assert!(length < 100 || chunk.len() < 4 * values.len());
    for at in 0..chunk.len().min(48) {
        let mut damaged = chunk.to_vec();
        damaged[at] ^= 0xa5;
        put(&store, "c/0", damaged);
        let _ = array.read::<Vec<u32>>(..);
    }
    put(&store, "c/0", &chunk[..chunk.len() - 1]);
    assert_fails(array.read::<Vec<u32>>(..), &["blosc"]);
}

#[test]
fn categorize_takes_only_its_labels() {
    let changes = r#""dtype": "<U2", "fill_value": "",
        "filters": [{"id": "categorize", "labels": ["a", "bb"], "dtype": "<U2", "astype": "|u1"}]"#;
    let store = stored(&v2_document(changes), &[1, 2, 0, 0]);
    let array = Array::open(&store).unwrap();
    assert_eq!(array.read::<Vec<String>>(s![..3]).unwrap(), ["a", "bb", ""]);
    assert_fails(array.write(s![0], "zz"), &["not one of the labels"]);
    put(&store, "1", [3, 0, 0, 0]);
    assert_fails(array.read::<String>(s![4]), &["no label"]);
}
