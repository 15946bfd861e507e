//! A handle whose array has been deleted, shrunk or replaced gives an error, and never a wrong value.

use std::sync::Arc;

use rstest::rstest;
use zarr_array::pipeline::{Pipeline, Portion};
use zarr_array::store::{Condition, CountingStore, LocalStore, MemoryStore};
use zarr_array::{
    Array, ArrayBuilder, Group, GroupMetadata, Input, Json, JsonObject, Location, ZarrFormat, s,
};

use crate::support::*;

#[derive(Debug, Clone, Copy)]
enum Medium {
    Memory,
    Disk,
    /// It tells nothing of an object but by a request.
    Server,
}

fn as_server(store: &MemoryStore) -> Hooked {
    let mut server = Hooked::new(store, |_, _| Ok(()));
    server.capabilities.remote = true;
    server.has_locks = false;
    server
}

fn root_in(medium: Medium, folder: &tempfile::TempDir, format: ZarrFormat) -> Group {
    let location = match medium {
        Medium::Memory => Location::new(MemoryStore::default()),
        Medium::Disk => Location::new(LocalStore::new(folder)),
        Medium::Server => Location::new(as_server(&MemoryStore::default())),
    };
    let location = location.with_options(|options| options.use_consolidated = Some(true));
    Group::create_with(location, GroupMetadata::new(format)).unwrap()
}

fn attribute(name: &str, value: impl Into<Json>) -> JsonObject {
    JsonObject::from_iter([(name.to_owned(), value.into())])
}

fn packed(scale: f64) -> ArrayBuilder {
    bytes_array(&[8]).chunks([4]).attribute("scale_factor", scale).overwrite(true)
}

type Change = fn(&mut Group);

#[rstest]
#[case::deleted(|root: &mut Group| root.delete("a").unwrap(), "has been deleted")]
#[case::shrunk(|root: &mut Group| root.array("a").unwrap().resize([3]).unwrap(), "has shrunk")]
#[case::rechunked(
    |root: &mut Group| drop(packed(0.5).chunks([8]).create_from(root.join("a").unwrap(), 1_u8)),
    "has been replaced"
)]
#[case::another_fill(
    |root: &mut Group| drop(packed(0.5).fill_value(9).create(root.join("a").unwrap())),
    "has been replaced"
)]
#[case::repacked(
    |root: &mut Group| drop(packed(0.1).create_from(root.join("a").unwrap(), 5_u8)),
    "another packing"
)]
fn no_read_gives_what_is_gone(
    #[case] change: Change,
    #[case] message: &str,
    #[values(Medium::Memory, Medium::Disk, Medium::Server)] medium: Medium,
    #[values(ZarrFormat::V2, ZarrFormat::V3)] format: ZarrFormat,
) {
    let folder = tempfile::tempdir().unwrap();
    let mut root = root_in(medium, &folder, format);
    let created = packed(0.5).create_from(root.join("a").unwrap(), 1_u8).unwrap();
    root.consolidate().unwrap();
    let (used, unused) = (root.array("a").unwrap(), root.array("a").unwrap());
    let old_root = root.clone();
    assert_eq!(all(&used), [1; 8]);

    change(&mut root);
    for handle in [created, used, unused, old_root.array("a").unwrap()] {
        for _ in 0..2 {
            assert_fails(handle.read::<Vec<u8>>(s![4..]), &[message]);
        }
    }
}

#[rstest]
fn numbers_are_not_written_under_an_old_packing(
    #[values(ZarrFormat::V2, ZarrFormat::V3)] format: ZarrFormat,
) {
    let store = MemoryStore::default();
    let mut old = packed(0.5).zarr_format(format).create_from(&store, 1_u8).unwrap();
    let new = packed(0.1).zarr_format(format).create_from(&store, 5_u8).unwrap();
    assert_fails(old.write(s![0], 2_u8), &["another packing"]);
    assert_fails(old.append(0, [2_u8]), &["another packing"]);
    assert_eq!(all(&Array::open(new.location()).unwrap()), [5; 8]);
}

#[rstest]
fn growth_and_other_attributes_leave_a_handle_usable(
    #[values(Medium::Memory, Medium::Disk, Medium::Server)] medium: Medium,
    #[values(ZarrFormat::V2, ZarrFormat::V3)] format: ZarrFormat,
) {
    let folder = tempfile::tempdir().unwrap();
    let root = root_in(medium, &folder, format);
    let old = packed(f64::NAN).create(root.join("a").unwrap()).unwrap();
    let mut other = Array::open(old.location()).unwrap();
    other.append(0, [3_u8; 4]).unwrap();
    other.edit_attributes(&attribute("units", "K"), &[]).unwrap();
    old.write(s![..4], 2_u8).unwrap();
    assert_eq!(all(&old), [2, 2, 2, 2, 0, 0, 0, 0]);
}

#[test]
fn a_folder_that_is_swapped_for_an_older_one_is_noticed() {
    let folder = tempfile::tempdir().unwrap();
    let [path, spare] = ["a", "b"].map(|name| folder.path().join(name));
    packed(0.1).create_from(&spare, 5_u8).unwrap();
    let handle = packed(0.5).create_from(&path, 1_u8).unwrap();
    // The files' times must have settled, so that one `stat` stands for the document.
    std::thread::sleep(std::time::Duration::from_millis(100));
    assert_eq!(all(&handle), [1; 8]);
    std::fs::remove_dir_all(&path).unwrap();
    std::fs::rename(&spare, &path).unwrap();
    assert_fails(handle.read::<Vec<u8>>(..), &["another packing"]);
}

#[test]
fn absent_chunks_cost_a_server_one_look_a_call() {
    let store = CountingStore::new(Arc::new(as_server(&MemoryStore::default())));
    let array = bytes_array(&[8]).chunks([1]).create(&store).unwrap();
    array.write(s![..2], 1_u8).unwrap();
    for (selection, reads) in [(s![..2], 2), (s![..], 8 + 1), (s![..], 8 + 1)] {
        store.take_counts();
        array.read::<Vec<u8>>(selection).unwrap();
        assert_eq!(store.take_counts().reads, reads);
    }
}

#[test]
fn an_array_that_has_only_its_consolidated_copy_reads_until_its_chunks_go_too() {
    let store = MemoryStore::default();
    let location = Location::new(store.clone()).with_options(|it| it.use_consolidated = Some(true));
    bytes_array(&[4])
        .chunks([2])
        .create_from(location.join("a").unwrap(), [1_u8, 1, 0, 0])
        .unwrap();
    let mut root = Group::open(&location).unwrap();
    root.consolidate().unwrap();
    store.delete("a/zarr.json", Condition::Always).unwrap();
    assert_eq!(all(&root.array("a").unwrap()), [1, 1, 0, 0]);
    store.delete("a/c/0", Condition::Always).unwrap();
    let outcome = root.array("a").unwrap().read::<Vec<u8>>(..);
    assert_fails(outcome, &["has been deleted", "consolidate its group"]);
}

#[test]
fn a_pipeline_follows_its_hosts_growth_and_writes_to_no_other_array() {
    let location = Location::new(MemoryStore::default());
    let mut array = bytes_array(&[4]).chunks([4]).create(&location).unwrap();
    let pipeline = Pipeline::new(&location, array.metadata().clone(), false).unwrap();
    let write = |key: &str| {
        let portion = Portion {
            key: key.into(),
            shape: vec![4],
            selection: s![..],
            is_complete: false,
            start: 0,
            strides: vec![1],
        };
        pipeline.write(&[portion], &[7_u8; 4].as_view(pipeline.data_type())?)
    };
    assert_fails(write("c/1"), &["has shrunk"]);
    array.resize([8]).unwrap();
    write("c/1").unwrap();
    assert_eq!(all(&array), [0, 0, 0, 0, 7, 7, 7, 7]);

    let new = bytes_array(&[8]).chunks([2]).overwrite(true).create_from(&location, 1_u8).unwrap();
    assert_fails(write("c/1"), &["has been replaced"]);
    assert_eq!(all(&new), [1; 8]);
}

#[test]
fn only_a_read_that_meets_a_new_chunk_asks_a_server_for_the_document() {
    let store = CountingStore::new(Arc::new(as_server(&MemoryStore::default())));
    let edges = zarr_array::VaryingDimension::new([2, 2]).unwrap();
    let reader = bytes_array(&[4]).chunks_along(0, edges).create_from(&store, 1_u8).unwrap();
    let mut writer = Array::open(&store).unwrap();
    writer.append(0, [3_u8; 2]).unwrap();
    writer.write(s![..2], 2_u8).unwrap();
    for (selection, reads) in [(s![2..], 1), (s![..2], 2), (s![..2], 1)] {
        store.take_counts();
        reader.read::<Vec<u8>>(selection).unwrap();
        assert_eq!(store.take_counts().reads, reads);
    }
}
