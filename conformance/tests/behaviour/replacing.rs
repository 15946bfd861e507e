//! An array or a group that is replaced never looks like what it is not, at any point.

use std::sync::atomic::{AtomicUsize, Ordering};

use rstest::rstest;
use zarr_array::store::{Error, MemoryStore};
use zarr_array::{
    Array, CodecSpec, DataType, Group, GroupMetadata, Location, Node, Threads, VaryingDimension,
    ZarrFormat, s,
};
use zarr_tools::CopyOptions;

use crate::support::*;

/// A store whose process is killed before its write number `last`.
fn dying(store: &MemoryStore, last: usize) -> Location {
    let writes = AtomicUsize::new(0);
    let hook = move |action: &str, key: &str| {
        let count =
            writes.fetch_add(usize::from(["put", "delete"].contains(&action)), Ordering::SeqCst);
        match count >= last {
            true => Err(Error::io("use", key, std::io::Error::other("killed"))),
            false => Ok(()),
        }
    };
    Location::new(Hooked::new(store, hook))
        .with_options(|options| options.threads = Threads::new(1))
}

/// The group `g` with the arrays `g/a` and `g/inner/b`, in a root. All three groups are consolidated.
fn hierarchy(format: ZarrFormat, value: u8) -> MemoryStore {
    let store = MemoryStore::default();
    let root = Group::create_with(&store, GroupMetadata::new(format)).unwrap();
    for path in ["g/a", "g/inner/b"] {
        let builder = bytes_array(&[4]).chunks([u64::from(value)]);
        builder.create_from(root.join(path).unwrap(), value).unwrap();
    }
    for path in ["g/inner", "g", ""] {
        Group::open(root.join(path).unwrap()).unwrap().consolidate().unwrap();
    }
    store
}

/// The values of every array that can be found from each group, with consolidated metadata and without.
fn all_views(store: &MemoryStore) -> Vec<Vec<u8>> {
    let mut views = Vec::new();
    for (path, trusts) in
        ["", "g", "g/inner"].into_iter().flat_map(|path| [(path, true), (path, false)])
    {
        let root = Location::new(store.clone())
            .with_options(|options| options.use_consolidated = Some(trusts));
        let Ok(group) = Group::open(root.join(path).unwrap()) else { continue };
        for (_, node) in group.walk().unwrap() {
            if let Ok(Node::Array(array)) = node {
                views.push(all(&array));
            }
        }
    }
    views
}

/// Kills `replace` at each of its writes in turn. Returns the store of the run that has ended.
fn kill_everywhere(format: ZarrFormat, replace: impl Fn(Location) -> bool) -> MemoryStore {
    for last in 0.. {
        let store = hierarchy(format, 1);
        let has_ended = replace(dying(&store, last));
        let views = all_views(&store);
        assert!(views.iter().all(|view| *view == [1; 4] || *view == [2; 4]), "{views:?} at {last}");
        if has_ended {
            assert!(last > 4);
            return store;
        }
    }
    unreachable!()
}

fn assert_is_sound(store: &MemoryStore) {
    let findings = zarr_tools::verify(Location::new(store.clone())).unwrap();
    assert!(findings.is_empty(), "{findings:?}");
}

#[rstest]
fn a_killed_overwriting_copy_shows_no_fill(
    #[values(ZarrFormat::V2, ZarrFormat::V3)] format: ZarrFormat,
    #[values("", "g", "g/inner/b")] path: &str,
) {
    let source = Location::new(hierarchy(format, 2)).join(path).unwrap();
    let mut options = CopyOptions::default();
    options.overwrite = true;
    let store = kill_everywhere(format, |root| {
        let remarks = zarr_tools::copy(&source, root.join(path).unwrap(), &options);
        remarks.is_ok_and(|remarks| remarks.is_empty())
    });
    assert_is_sound(&store);
    assert_eq!(all_views(&store).len(), 10);
}

#[rstest]
fn a_group_that_is_being_overwritten_does_not_open_and_keeps_its_files(
    #[values(ZarrFormat::V2, ZarrFormat::V3)] format: ZarrFormat,
) {
    let store = hierarchy(format, 1);
    put(&store, "1", "the user's own");
    assert_fails(Group::overwrite(dying(&store, 5), GroupMetadata::new(format)), &["killed"]);
    assert_fails(Group::open(&store), &["unfinished"]);
    assert!(!keys(&store).iter().any(|key| [".zgroup", ".zmetadata"].contains(&key.as_str())));
    Group::overwrite(&store, GroupMetadata::default()).unwrap();
    assert_eq!(keys(&store), ["1", "zarr.json"]);
}

#[rstest]
fn a_killed_creation_from_values_shows_no_fill(
    #[values(ZarrFormat::V2, ZarrFormat::V3)] format: ZarrFormat,
) {
    let builder = bytes_array(&[4]).chunks([2]).overwrite(true);
    let create = |root: Location, path| {
        let created = builder.clone().create_from(root.join(path).unwrap(), 2_u8);
        created.is_ok_and(|array| array.warning().is_none())
    };
    kill_everywhere(format, |root| create(root.clone(), "g/new") && create(root, "g/inner/new"));
    assert_is_sound(&kill_everywhere(format, |root| create(root, "g/a")));
}

#[rstest]
fn a_killed_deletion_shows_no_fill(#[values(ZarrFormat::V2, ZarrFormat::V3)] format: ZarrFormat) {
    let delete =
        |root: Location| Group::open(root).is_ok_and(|mut root| root.delete("g/inner").is_ok());
    assert_is_sound(&kill_everywhere(format, delete));
}

#[test]
fn values_that_cannot_be_encoded_replace_nothing_and_leave_nothing() {
    let store = MemoryStore::default();
    let narrow = CodecSpec::new("cast_value").with("data_type", "uint8");
    let builder =
        Array::builder([4], DataType::Int32).chunks([1]).filters([narrow]).overwrite(true);
    assert_fails(builder.clone().create_from(&store, [1, 2, 3, 400]), &["c/3"]);
    assert_eq!(keys(&store), [""; 0]);

    bytes_array(&[2]).create_from(&store, 7_u8).unwrap();
    let before = contents(&store);
    assert_fails(builder.create_from(&store, [1, 2, 3, 400]), &["c/3"]);
    assert_eq!(contents(&store), before);
}

#[rstest]
fn growth_reaches_consolidated_metadata_above_the_stores_root(
    #[values(ZarrFormat::V2, ZarrFormat::V3)] format: ZarrFormat,
) {
    let folder = tempfile::tempdir().unwrap();
    let root = Location::open(folder.path(), &Default::default()).unwrap();
    zarr_tools::copy(Location::new(hierarchy(format, 1)), &root, &CopyOptions::default()).unwrap();
    let mut array = Array::open(folder.path().join("g/inner/b")).unwrap();
    let trusting = root.with_options(|options| options.use_consolidated = Some(true));
    let assert_seen = |length: u64| {
        for (group, path) in [("", "g/inner/b"), ("g", "inner/b"), ("g/inner", "b")] {
            let group = Group::open(trusting.join(group).unwrap()).unwrap();
            assert_eq!(group.array(path).unwrap().shape(), [length]);
        }
    };
    array.append(0, [5_u8]).unwrap();
    assert_seen(5);
    array.resize([2]).unwrap();
    assert_seen(2);
    let mut stream = array.stream(0).unwrap();
    stream.push([6_u8]).unwrap();
    assert_eq!(stream.finish().unwrap().warning(), None);
    assert_seen(3);
}

#[test]
fn consolidated_metadata_that_cannot_be_changed_is_a_warning() {
    let store = hierarchy(ZarrFormat::V3, 1);
    let protected = Hooked::new(&store, |action, key| match (action, key) {
        ("put", "zarr.json") => Err(Error::ReadOnly),
        _ => Ok(()),
    });
    let mut array = Array::open(Location::new(protected).join("g/a").unwrap()).unwrap();
    assert_eq!(array.append(0, [5_u8]).unwrap(), 4..5);
    assert!(array.warning().unwrap().contains("consolidate that group again"));
}

#[rstest]
#[case::another_type(Array::builder([4], DataType::Int8).chunks([2]).compressors([]))]
#[case::other_chunks(bytes_array(&[4]).chunks([4]))]
#[case::another_codec(bytes_array(&[4]).chunks([2]).filters([CodecSpec::new("numcodecs.delta")]))]
#[case::other_edges(bytes_array(&[4]).chunks_along(0, VaryingDimension::new([1, 2, 1]).unwrap()))]
fn a_handle_to_a_replaced_array_reads_no_values(
    #[case] new: zarr_array::ArrayBuilder,
    #[values(false, true)] is_on_disk: bool,
) {
    let folder = tempfile::tempdir().unwrap();
    let location = match is_on_disk {
        true => Location::open(folder.path(), &Default::default()).unwrap(),
        false => Location::new(MemoryStore::default()),
    };
    let old = bytes_array(&[4]).chunks([2]).create_from(&location, 1_u8).unwrap();
    assert_eq!(all(&old), [1; 4]);
    let new = new.overwrite(true).create(&location).unwrap();
    let twos = zarr_array::Values::from_bytes(new.data_type().clone(), &[4], vec![2; 4]).unwrap();
    new.write(.., twos).unwrap();
    for _ in 0..2 {
        assert_fails(old.read::<Vec<u8>>(s![..2]), &["has been replaced"]);
    }
}
