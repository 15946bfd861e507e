//! Creating, opening and overwriting touch only what they should.

use std::fs;

use rstest::rstest;
use zarr_array::store::{LocalStore, MemoryStore};
use zarr_array::{
    Array, ArrayBuilder, CodecSpec, DataType, Group, Location, VaryingDimension, ZarrFormat,
};

use crate::support::*;

fn edges() -> VaryingDimension {
    VaryingDimension::new([4, 3, 1]).unwrap()
}

#[rstest]
#[case(bytes_array(&[8]).chunks([2, 2]), "it has 2 axes and the shape has 1")]
#[case(bytes_array(&[8]).chunks([0]), "at least 1")]
#[case(bytes_array(&[8]).shards([8]), "shards need the shape of their chunks")]
#[case(bytes_array(&[8]).chunks([3]).shards([8]), "[3] do not divide a shard of [8]")]
#[case(bytes_array(&[8]).chunks([2]).shards_along(0, edges()), "[2] do not divide a shard of [3]")]
#[case(bytes_array(&[8]).chunks([2]).inner_shards([3]).shards([6]), "[2] do not divide a shard of [3]")]
#[case(bytes_array(&[8]).chunks_along(0, edges()).shards([8]), "must be regular")]
#[case(bytes_array(&[9]).chunks_along(0, edges()), "add up to 8, short of the length 9")]
#[case(bytes_array(&[8]).chunks_along(1, edges()), "no axis 1")]
#[case(bytes_array(&[8]).chunks([2]).shards([8]).index_codecs([little(), CodecSpec::new("zstd")]), "fixed size")]
#[case(bytes_array(&[8]).chunks([2]).shards([8]).zarr_format(ZarrFormat::V2), "no shards")]
#[case(bytes_array(&[8]).chunks_along(0, edges()).zarr_format(ZarrFormat::V2), "only regular chunks")]
#[case(bytes_array(&[8]).fill_value(-1), "fill value: expected a value of type uint8, found -1")]
#[case(bytes_array(&[8]).dimension_names(["a", "b"]), "2 names for 1 axes")]
#[case(bytes_array(&[8]).compressors([CodecSpec::new("zip")]), r#"unsupported codec "zip""#)]
#[case(bytes_array(&[8]).compressors([CodecSpec::new("zstd").with("levle", 1)]), r#"unknown setting "levle""#)]
#[case(bytes_array(&[8]).compressors([CodecSpec::new("gzip").with("level", 10)]), "level 10 is not from 0 to 9")]
#[case(bytes_array(&[8]).compressors([CodecSpec::new("blosc").with("cname", "brotli")]), "brotli")]
#[case(bytes_array(&[8]).filters([CodecSpec::new("zstd")]), "cannot come before")]
#[case(bytes_array(&[8]).filters([CodecSpec::new("transpose").with("order", vec![1])]), "each of the 1 axes once")]
#[case(Array::builder([8], DataType::String).serializer(little()), "needs vlen-utf8")]
fn an_invalid_description_is_refused_before_anything_changes(
    #[case] builder: ArrayBuilder,
    #[case] message: &str,
) {
    let store = MemoryStore::default();
    bytes_array(&[1]).create(&store).unwrap().write(.., 1_u8).unwrap();
    let before = contents(&store);
    assert_fails(builder.overwrite(true).create(&store), &[message]);
    assert_eq!(contents(&store), before);
}

#[test]
fn opening_writes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    assert_fails(Array::open(folder.path()), &["no Zarr array at"]);
    assert_fails(Group::open(folder.path().join("a/b")), &["no Zarr group at", "a/b"]);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);

    let store = counting();
    bytes_array(&[4]).create(Location::new(store.clone()).join("a").unwrap()).unwrap();
    store.take_counts();
    assert_fails(Array::open(&store), &["is a group, not an array"]);
    assert_eq!(all(&Group::open(&store).unwrap().array("a").unwrap()), [0; 4]);
    assert_eq!(store.take_counts().writes, 0);
}

#[test]
fn overwriting_removes_only_a_zarr_node() {
    let folder = tempfile::tempdir().unwrap();
    let store = LocalStore::new(&folder);
    put(&store, "notes.txt", "mine");
    assert_fails(
        bytes_array(&[4]).overwrite(true).create(&store),
        &["not a Zarr node", "notes.txt"],
    );
    assert_eq!(keys(&store), ["notes.txt"]);

    let root = Group::create(&store).unwrap();
    bytes_array(&[4]).chunks([2]).create(root.join("a").unwrap()).unwrap().write(.., 1_u8).unwrap();
    put(&store, "a/c/README", "mine");
    put(&store, "photos/2024", "mine");
    assert_fails(Group::create(&store), &["there is one already"]);
    Group::overwrite(&store, Default::default()).unwrap();
    assert_eq!(keys(&store), ["a/c/README", "notes.txt", "photos/2024", "zarr.json"]);
}

#[test]
fn a_damaged_node_can_be_overwritten_and_stray_chunks_are_not_adopted() {
    let store = MemoryStore::default();
    put(&store, "c/0", [1; 4]);
    assert_fails(bytes_array(&[4]).create(&store), &["not a Zarr node", "\"c\""]);
    put(&store, "zarr.json", "{ half");
    assert_eq!(all(&bytes_array(&[4]).overwrite(true).create(&store).unwrap()), [0; 4]);
}

#[cfg(unix)]
#[test]
fn removal_does_not_follow_links_out_of_the_store() {
    let (inside, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let other = bytes_array(&[4]).create(outside.path()).unwrap();
    other.write(.., 1_u8).unwrap();
    Group::create(inside.path()).unwrap();
    std::os::unix::fs::symlink(&outside, inside.path().join("linked")).unwrap();
    Group::overwrite(inside.path(), Default::default()).unwrap();
    assert_eq!(all(&Array::open(outside.path()).unwrap()), [1; 4]);
}

#[rstest]
fn no_name_reaches_outside_the_root(
    #[values("..", "a/../../b", "a//b", "./a", "a\0b", "...", "zarr.json", "x.__lock")] name: &str,
) {
    let folder = tempfile::tempdir().unwrap();
    let mut root = Group::create(folder.path().join("root")).unwrap();
    assert!(root.join(name).and_then(Group::create).is_err());
    assert!(root.node(name).is_err());
    assert!(root.delete(name).is_err());
    assert_eq!(keys(&LocalStore::new(&folder)), ["root/zarr.json"]);
}

#[test]
fn a_node_needs_groups_of_its_own_format_above_it() {
    let root = Location::new(MemoryStore::default());
    bytes_array(&[1]).zarr_format(ZarrFormat::V2).create(root.join("a").unwrap()).unwrap();
    assert_fails(Group::create(root.join("a/b").unwrap()), &["is an array"]);
    assert_fails(
        bytes_array(&[1]).zarr_format(ZarrFormat::V3).create(root.join("b").unwrap()),
        &["other Zarr format"],
    );
    assert_eq!(
        bytes_array(&[1]).create(root.join("b").unwrap()).unwrap().metadata().zarr_format(),
        ZarrFormat::V2
    );
}

#[test]
fn a_groups_own_file_does_not_become_a_chunk() {
    let store = MemoryStore::default();
    Group::create(&store).unwrap();
    put(&store, "0", "mine");
    assert_fails(
        bytes_array(&[4]).zarr_format(ZarrFormat::V2).overwrite(true).create(&store),
        &["holds the file \"0\""],
    );
    assert_eq!(keys(&store), ["0", "zarr.json"]);
}
