//! Several handles and threads on one array. Real processes are in `tests/processes`.

use std::sync::Arc;

use rayon::prelude::*;
use rstest::rstest;
use zarr_array::store::{LocalStore, MemoryStore};
use zarr_array::{Array, DataType, Group, GroupMetadata, Location, Threads, ZarrFormat, s};

use crate::support::*;

#[rstest]
fn threads_that_share_an_object_lose_nothing(
    #[values(false, true)] on_disk: bool,
    #[values(false, true)] sharded: bool,
) {
    let folder = tempfile::tempdir().unwrap();
    let location = if on_disk {
        Location::new(LocalStore::new(&folder))
    } else {
        Location::new(MemoryStore::default())
    };
    let array =
        if sharded { bytes_array(&[200]).chunks([2]).shards([200]) } else { bytes_array(&[200]) }
            .create(location)
            .unwrap();
    std::thread::scope(|scope| {
        for writer in 0..4 {
            let array = &array;
            scope.spawn(move || {
                (writer..200).step_by(4).for_each(|at| array.write(s![at], at as u8 + 1).unwrap())
            });
        }
    });
    assert_eq!(all(&array), Vec::from_iter(1..=200));
}

#[rstest]
fn an_old_handle_undoes_nothing(#[values(ZarrFormat::V2, ZarrFormat::V3)] format: ZarrFormat) {
    let store = MemoryStore::default();
    let mut old = bytes_array(&[2]).chunks([4]).zarr_format(format).create(&store).unwrap();
    let (older, mut new) = (old.clone(), old.clone());
    new.append(0, [3_u8]).unwrap();
    new.update_attributes(|attributes| drop(attributes.insert("new".into(), 1.into()))).unwrap();
    old.update_attributes(|attributes| drop(attributes.insert("old".into(), 2.into()))).unwrap();
    older.write(.., [1_u8, 2]).unwrap();

    let array = Array::open(&store).unwrap();
    assert_eq!(all(&array), [1, 2, 3]);
    assert_eq!(Vec::from_iter(array.attributes().keys()), ["new", "old"]);
}

#[test]
fn a_single_writers_old_handle_keeps_its_own_append() {
    let location =
        Location::new(MemoryStore::default()).with_options(|options| options.single_writer = true);
    let old = bytes_array(&[2]).chunks([4]).create(&location).unwrap();
    old.clone().append(0, [3_u8]).unwrap();
    old.write(.., [1_u8, 2]).unwrap();
    assert_eq!(all(&Array::open(location).unwrap()), [1, 2, 3]);
}

#[test]
fn a_covering_write_keeps_an_append_that_overtakes_it() {
    let store = MemoryStore::default();
    let mut appender = bytes_array(&[2]).chunks([4]).create(&store).unwrap();
    appender.write(.., 9_u8).unwrap();
    let writer = Array::open(interrupted(&store, "put", "c/0", move || {
        _ = appender.append(0, [3_u8]).unwrap()
    }))
    .unwrap();
    writer.write(.., [1_u8, 2]).unwrap();
    assert_eq!(all(&Array::open(&store).unwrap()), [1, 2, 3]);
}

#[test]
fn a_covering_write_keeps_an_append_that_is_not_announced_yet() {
    let store = MemoryStore::default();
    let writer = bytes_array(&[2]).chunks([4]).create(&store).unwrap();
    let mut appender = Array::open(interrupted(&store, "put", "zarr.json", move || {
        writer.write(.., [1_u8, 2]).unwrap()
    }))
    .unwrap();
    appender.append(0, [3_u8]).unwrap();
    assert_eq!(all(&appender), [1, 2, 3]);
}

#[test]
fn a_handle_to_a_shrunk_replaced_or_deleted_array_does_not_write() {
    let mut root = Group::create(&MemoryStore::default()).unwrap();
    let old = bytes_array(&[4]).create(root.join("a").unwrap()).unwrap();
    old.clone().resize([2]).unwrap();
    assert_fails(old.write(s![3], 1_u8), &["has shrunk"]);
    Array::builder([4], DataType::Int8).overwrite(true).create(old.location()).unwrap();
    assert_fails(old.write(s![3], 1_u8), &["has been replaced"]);
    root.delete("a").unwrap();
    assert_fails(old.write(s![3], 1_u8), &["has been deleted"]);
}

#[rstest]
fn stale_consolidated_metadata_loses_nothing(
    #[values(ZarrFormat::V2, ZarrFormat::V3)] format: ZarrFormat,
) {
    let location = Location::new(MemoryStore::default())
        .with_options(|options| options.use_consolidated = Some(true));
    let mut root = Group::create_with(&location, GroupMetadata::new(format)).unwrap();
    let mut array = bytes_array(&[2]).chunks([8]).create(root.join("a").unwrap()).unwrap();
    array.write(.., [1_u8, 2]).unwrap();
    root.consolidate().unwrap();
    let earlier = Group::open(&location).unwrap();
    array.append(0, [3_u8, 4]).unwrap();

    let mut stale = earlier.array("a").unwrap();
    assert_eq!(stale.shape(), [2]);
    stale.write(.., [1_u8, 2]).unwrap();
    stale.append(0, [5_u8, 6]).unwrap();
    assert_eq!(all(&stale), [1, 2, 3, 4, 5, 6]);
}

#[test]
fn a_cached_index_is_never_used_for_another_version() {
    let store = MemoryStore::default();
    let reader = bytes_array(&[8]).chunks([2]).shards([8]).create(&store).unwrap();
    let writer = Array::open(&store).unwrap();
    writer.write(s![6..], 4_u8).unwrap();
    assert_eq!(reader.read::<Vec<u8>>(s![[0, 6]]).unwrap(), [0, 4]);
    writer.write(s![..2], 1_u8).unwrap();
    assert_eq!(reader.read::<u8>(s![0]).unwrap(), 1);
    assert_eq!(reader.read::<u8>(s![6]).unwrap(), 4);
}

#[test]
fn appends_from_the_callers_own_pool_do_not_deadlock() {
    let pool = Arc::new(rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap());
    let location = Location::new(MemoryStore::default())
        .with_options(|options| options.threads = Threads::from(pool.clone()));
    let array = bytes_array(&[0, 1 << 16]).chunks([2, 1 << 14]).create(location).unwrap();
    pool.install(|| {
        (1..=40_u8)
            .into_par_iter()
            .for_each(|row| _ = array.clone().append(0, vec![row; 1 << 16]).unwrap())
    });
    let mut firsts: Vec<u8> = Array::open(array.location()).unwrap().read(s![.., -1]).unwrap();
    firsts.sort_unstable();
    assert_eq!(firsts, Vec::from_iter(1..=40));
}

#[test]
fn a_store_without_conditions_needs_a_single_writer_for_partial_updates() {
    let inner = MemoryStore::default();
    let mut store = Hooked::new(&inner, |_, _| Ok(()));
    store.capabilities = Default::default();
    let mut array = bytes_array(&[7]).chunks([4]).create(Location::new(store)).unwrap();
    array.write(.., 1_u8).unwrap();
    assert_fails(array.write(s![..5], 2_u8), &["c/1", "single_writer"]);
    assert_fails(array.append(0, 2_u8), &["single_writer"]);
    assert_eq!(all(&array), [1; 7]);

    let mut alone =
        Array::open(array.location().clone().with_options(|options| options.single_writer = true))
            .unwrap();
    alone.write(s![..5], 2_u8).unwrap();
    alone.append(0, 3_u8).unwrap();
    assert_eq!(all(&alone), [2, 2, 2, 2, 2, 1, 1, 3]);
}

#[test]
fn debug_output_is_one_short_line() {
    let group = zarr_array::Group::create(&MemoryStore::default()).unwrap();
    let builder =
        Array::builder([3, 4], zarr_array::DataType::UInt8).attribute("a", "b".repeat(999));
    let array = builder.create(group.join("x").unwrap()).unwrap();
    assert_eq!(
        format!("{array:?}"),
        r#"Array { location: "x", shape: [3, 4], data_type: uint8, .. }"#
    );
    assert_eq!(format!("{group:?}"), r#"Group { location: "/", .. }"#);
    assert_eq!(format!("{:?}", array.location()), r#"Location("x")"#);
    assert!(format!("{:?}", array.location().options()).len() < 200);
}
