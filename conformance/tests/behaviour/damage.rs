//! Damage is an error that says where it is, and a covering write repairs it.

use rstest::rstest;
use zarr_array::store::MemoryStore;
use zarr_array::{Array, CodecSpec, DataType, Location, s};

use crate::support::*;

/// Four chunks of two bytes, then four entries of sixteen.
fn shard(store: &MemoryStore) -> Array {
    let array = bytes_array(&[7]).chunks([2]).shards([8]).create(store).unwrap();
    array.write(.., Vec::from_iter(1..=7_u8)).unwrap();
    array
}

fn with_checksum(bytes: &[u8]) -> zarr_array::Bytes {
    let store = MemoryStore::default();
    let array = bytes_array(&[bytes.len() as u64])
        .chunks([bytes.len() as u64])
        .compressors([CodecSpec::new("crc32c")])
        .create(&store)
        .unwrap();
    array.write(.., bytes).unwrap();
    get(&store, "c/0")
}

fn assert_repaired(array: &Array) {
    array.write(.., 9_u8).unwrap();
    assert!(all(array).iter().all(|&value| value == 9));
}

#[rstest]
#[case::past_the_end(1000, 2)]
#[case::overflowing(u64::MAX - 1, 4)]
#[case::no_length(2, 0)]
#[case::half_a_marker(u64::MAX, 2)]
#[case::other_half_a_marker(2, u64::MAX)]
#[case::into_the_index(7, 2)]
fn a_bad_entry_under_a_valid_checksum(#[case] offset: u64, #[case] length: u64) {
    let store = MemoryStore::default();
    let array = shard(&store);
    let mut bytes = get(&store, "c/0").to_vec();
    bytes[24..40].copy_from_slice(&[offset.to_le_bytes(), length.to_le_bytes()].concat());
    put(&store, "c/0", [&bytes[..8], &with_checksum(&bytes[8..72])].concat());

    let before = contents(&store);
    let names_it = ["\"c/0\"", "inner chunk [1]", &format!("offset {offset} and length {length}")];
    assert_fails(array.read::<u8>(s![2]), &names_it);
    assert_fails(array.write(s![6], 0_u8), &names_it);
    assert_fails(array.write(s![2..4], 0_u8), &names_it);
    assert_eq!(contents(&store), before);
    assert_eq!(array.read::<Vec<u8>>(s![4..]).unwrap(), [5, 6, 7]);
    assert_repaired(&array);
}

#[rstest]
#[case(b"")]
#[case(b"xx")]
#[case(&[0; 76])]
fn a_shard_that_is_no_shard(#[case] bytes: &[u8]) {
    let store = MemoryStore::default();
    let array = shard(&store);
    put(&store, "c/0", bytes);
    assert_fails(array.read::<u8>(s![0]), &["\"c/0\"", "damaged shard index"]);
    assert_fails(array.write(s![0], 1_u8), &["\"c/0\"", "damaged shard index"]);
    assert_repaired(&array);
}

#[test]
fn damage_in_a_nested_chunk_is_named_at_each_level_and_never_spreads() {
    let store = MemoryStore::default();
    let array = bytes_array(&[8])
        .chunks([2])
        .inner_shards([4])
        .shards([8])
        .compressors([CodecSpec::new("crc32c")])
        .create(&store)
        .unwrap();
    array.write(.., Vec::from_iter(101..=108_u8)).unwrap();
    let mut bytes = get(&store, "c/0").to_vec();
    let at = bytes.windows(2).position(|pair| pair == [105, 106]).unwrap();
    bytes[at] = 0;
    put(&store, "c/0", bytes);

    let names_it = [r#"chunk "c/0": inner chunk [1]: inner chunk [0]: codec "crc32c""#];
    assert_fails(array.read::<Vec<u8>>(..), &names_it);
    assert_fails(array.write(s![5], 1_u8), &names_it);
    array.write(s![7], 1_u8).unwrap();
    assert_fails(array.read::<u8>(s![4]), &names_it);
    array.write(s![4..6], 2_u8).unwrap();
    assert_eq!(all(&array), [101, 102, 103, 104, 2, 2, 107, 1]);
}

#[rstest]
fn a_chunk_of_the_wrong_length(
    #[values(
        "none",
        "zstd",
        "gzip",
        "blosc",
        "numcodecs.lz4",
        "numcodecs.zlib",
        "numcodecs.bz2",
        "numcodecs.lzma"
    )]
    codec: &str,
    #[values(100, 300_000)] length: u64,
) {
    let store = MemoryStore::default();
    let create = |store: &MemoryStore, length| {
        let array = bytes_array(&[length])
            .chunks([length])
            .compressors((codec != "none").then(|| CodecSpec::new(codec)))
            .create(store)
            .unwrap();
        array.write(.., 1_u8).unwrap();
        array
    };
    let stored_with = |length| {
        let other = MemoryStore::default();
        create(&other, length);
        get(&other, "c/0")
    };
    let (array, intact) = (create(&store, length), get(&store, "c/0"));
    for bytes in [
        stored_with(length - 1),
        stored_with(length + 1),
        intact.slice(..intact.len() - 1),
        Default::default(),
    ] {
        put(&store, "c/0", bytes);
        assert_fails(array.read::<Vec<u8>>(..), &["\"c/0\""]);
        assert_fails(array.read::<u8>(s![0]), &["\"c/0\""]);
        assert_fails(array.write(s![0], 2_u8), &["\"c/0\""]);
    }
    assert_repaired(&array);
}

#[rstest]
#[case(b"\x01\0\0\0\x02\0\0\0\xff\xfe", "not valid UTF-8")]
#[case(b"\x01\0\0\0\xff\xff\xff\xffab", "cut short")]
#[case(b"\xff\xff\xff\xff", "4294967295 elements")]
fn a_damaged_string_chunk(#[case] bytes: &[u8], #[case] message: &str) {
    let store = MemoryStore::default();
    let array = Array::builder([1], DataType::String).compressors([]).create(&store).unwrap();
    put(&store, "c/0", bytes);
    assert_fails(array.read::<Vec<String>>(..), &["\"c/0\"", message]);
}

#[test]
fn missing_chunks_can_be_errors() {
    let location =
        Location::new(MemoryStore::default()).with_options(|options| options.require_chunks = true);
    let array = bytes_array(&[8]).chunks([2]).shards([4]).create(location).unwrap();
    array.write(s![0], 1_u8).unwrap();
    assert_eq!(array.read::<Vec<u8>>(s![..2]).unwrap(), [1, 0]);
    assert_fails(array.read::<u8>(s![2]), &[r#"chunk "c/0": inner chunk [1]: it is missing"#]);
    assert_fails(array.read::<u8>(s![4]), &[r#"chunk "c/1": it is missing"#]);
}

/// A shard of 256 MiB in inner chunks of 4 KiB, which all lie in 72 KiB of sevens.
fn sharing_shard(store: &MemoryStore, offset: impl Fn(u64) -> u64) -> Array {
    let array = bytes_array(&[1 << 28]).chunks([4096]).shards([1 << 28]).create(store).unwrap();
    let index = (0..1 << 16).flat_map(|nth| [offset(nth), 4096]).flat_map(u64::to_le_bytes);
    put(store, "c/0", [&[7; 72 << 10], &with_checksum(&Vec::from_iter(index))[..]].concat());
    array
}

#[test]
fn entries_that_point_at_the_same_bytes_do_not_multiply_them() {
    let store = MemoryStore::default();
    let array = sharing_shard(&store, |_| 0);
    array.write(s![5000], 1_u8).unwrap();
    assert!(get(&store, "c/0").len() < 20 << 20);
    assert_eq!(array.read::<Vec<u8>>(s![4999..5002]).unwrap(), [7, 1, 7]);
    assert_eq!(array.read::<Vec<u8>>(s![..;4096]).unwrap(), [7; 1 << 16]);
}

#[test]
fn entries_that_overlap_without_end_are_not_carried_over() {
    let store = MemoryStore::default();
    let array = sharing_shard(&store, |nth| nth);
    let before = contents(&store);
    assert_fails(array.write(s![5000], 1_u8), &["its entries overlap"]);
    assert_eq!(contents(&store), before);
}
