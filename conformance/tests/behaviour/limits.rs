//! Each limit holds exactly, and nothing too large aborts.

use zarr_array::store::MemoryStore;
use zarr_array::{Array, CodecSpec, DataType, Json, Location, s};

use crate::support::*;

#[test]
fn metadata_size() {
    let store = MemoryStore::default();
    bytes_array(&[1]).create(&store).unwrap();
    let size = get(&store, "zarr.json").len() as u64;
    let within = |limit| {
        Location::new(store.clone()).with_options(|options| options.max_metadata_size = limit)
    };
    assert_fails(Array::open(within(size - 1)), &["zarr.json", "limit"]);
    assert_fails(
        Array::open(within(size))
            .unwrap()
            .update_attributes(|all| drop(all.insert("a".into(), 1.into()))),
        &["limit"],
    );
}

#[test]
fn the_default_metadata_limit_refuses_a_file_without_reading_it() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::File::create(folder.path().join("zarr.json")).unwrap().set_len(1 << 40).unwrap();
    assert_fails(Array::open(folder.path()), &["limit of 268435456"]);
}

#[test]
fn attributes_too_deep_to_read_back_are_not_stored() {
    let nested = |depth| (0..depth).fold(Json::Null, |inner, _| vec![inner].into());
    let store = MemoryStore::default();
    assert_fails(bytes_array(&[1]).attribute("a", nested(127)).create(&store), &["limit of 128"]);
    bytes_array(&[1]).attribute("a", nested(126)).create(&store).unwrap();
    assert_eq!(Array::open(&store).unwrap().attributes()["a"], nested(126));
}

#[test]
fn rank() {
    assert_fails(bytes_array(&[1; 65]).create(&MemoryStore::default()), &["limit of 64"]);
    let array = bytes_array(&[1; 64])
        .chunks([1; 64])
        .shards([1; 64])
        .create(&MemoryStore::default())
        .unwrap();
    array.write(.., 1_u8).unwrap();
    assert_eq!(all(&array), [1]);
}

#[test]
fn shard_nesting() {
    let nested = |levels| {
        (1..levels)
            .fold(bytes_array(&[2]).chunks([1]).shards([2]), |builder, _| builder.inner_shards([1]))
    };
    assert_fails(nested(9).create(&MemoryStore::default()), &["limit of 8"]);
    let array = nested(8).create(&MemoryStore::default()).unwrap();
    array.write(s![1], 1_u8).unwrap();
    assert_eq!(all(&array), [0, 1]);
}

#[test]
fn chunk_size() {
    let create = |builder: zarr_array::ArrayBuilder| builder.create(&MemoryStore::default());
    create(bytes_array(&[1]).chunks([1 << 32])).unwrap();
    assert_fails(create(bytes_array(&[1]).chunks([(1 << 32) + 1])), &["limit of 4294967296"]);
    assert_fails(create(bytes_array(&[1, 1]).chunks([1 << 32, 1 << 32])), &["limit"]);
    assert_fails(create(bytes_array(&[1]).chunks([1]).shards([1 << 40])), &["index", "limit"]);

    let raised = Location::new(MemoryStore::default())
        .with_options(|options| options.max_chunk_size = usize::MAX);
    let array = bytes_array(&[1]).chunks([1 << 60]).create(raised).unwrap();
    assert_fails(array.write(.., 1_u8), &["cannot allocate"]);

    // A shard may be larger than any chunk.
    let array = create(bytes_array(&[1 << 33]).chunks([1 << 20]).shards([1 << 33])).unwrap();
    array.write(s![-1], 1_u8).unwrap();
    assert_eq!(array.read::<Vec<u8>>(s![-2..]).unwrap(), [0, 1]);
}

#[test]
fn a_result_too_large_for_memory_is_an_error() {
    let array = bytes_array(&[1 << 31, 1 << 31, 4])
        .chunks([1, 1, 1])
        .create(&MemoryStore::default())
        .unwrap();
    assert_fails(array.read::<Vec<u8>>(..), &["cannot allocate"]);
    assert_fails(array.read::<Vec<u8>>(s![..., 0]), &["cannot allocate"]);
    let row = ndarray::arr1(&[1_u8, 2, 3, 4]);
    let everywhere = row.broadcast((1 << 29, 1 << 31, 4)).unwrap();
    assert_fails(array.write(s![..1 << 29], everywhere), &["cannot allocate"]);
}

#[test]
fn decompression_of_strings_stops_at_the_limit() {
    let store = MemoryStore::default();
    let array = Array::builder([1], DataType::String)
        .compressors([CodecSpec::new("zstd")])
        .create(&store)
        .unwrap();
    array.write(.., "x".repeat(1 << 20)).unwrap();
    let limited =
        Array::open(Location::new(store).with_options(|options| options.max_chunk_size = 1000))
            .unwrap();
    assert_fails(limited.read::<String>(..), &["longer than the 1004 bytes allowed"]);
    assert_fails(limited.write(.., "x".repeat(1000)), &["limit of 1000"]);
}

#[test]
fn a_write_does_not_load_an_overlong_chunk() {
    let folder = tempfile::tempdir().unwrap();
    let array = bytes_array(&[3]).chunks([4]).create(folder.path()).unwrap();
    array.write(.., 1_u8).unwrap();
    std::fs::File::create(folder.path().join("c/0")).unwrap().set_len(1 << 40).unwrap();
    assert_fails(array.write(s![0], 2_u8), &["c/0", "an intact one at most 4"]);
    array.write(s![[2, 0, 1]], 3_u8).unwrap();
    assert_eq!(all(&array), [3; 3]);
}
