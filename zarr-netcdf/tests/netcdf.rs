//! The files that `files/make.py` has written. Python's tests compare many more with netCDF-C.

use std::fs;
use std::path::{Path, PathBuf};

use rstest::rstest;
use tempfile::TempDir;
use zarr_array::store::{ByteRange, Condition, MemoryStore, Writable};
use zarr_array::{Array, Group, Json, Location, Result, s};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files").join(name)
}

fn open(path: impl AsRef<Path>) -> Result<Location> {
    zarr_netcdf::open(path, &Default::default())
}

fn array(path: impl AsRef<Path>) -> Array {
    Array::open(open(path).unwrap()).unwrap()
}

fn in_memory(bytes: &[u8]) -> Result<Location> {
    let store = MemoryStore::default();
    store.put("file", &[bytes], Condition::Always)?;
    zarr_netcdf::open_in(&Location::new(store), "file")
}

/// A folder with a copy of a fixture, whose name does not say what it is.
fn copy_of(name: &str) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("data");
    fs::copy(fixture(name), &path).unwrap();
    (folder, path)
}

#[track_caller]
fn assert_fails<T>(outcome: Result<T>, words: &str) {
    let message = outcome.map(drop).expect_err("it should fail").to_string();
    assert!(message.contains(words), "{message}");
}

#[rstest]
fn every_index_of_chunks_is_read(
    #[values("earliest.h5", "latest.h5")] file: &str,
    #[values("fixed", "growing", "free", "single", "plain", "soft")] name: &str,
) {
    assert_eq!(
        array(fixture(file).join(name)).read::<Vec<i16>>(..).unwrap(),
        Vec::from_iter(0..20)
    );
}

#[rstest]
fn a_variable_has_what_xarray_needs(#[values("classic.nc", "netcdf4.nc")] file: &str) {
    let packed = array(fixture(file).join("packed"));
    assert_eq!(packed.read::<Vec<i16>>(..).unwrap(), Vec::from_iter(0..20));
    assert_eq!(
        packed.metadata().dimension_names,
        Some(vec![Some("time".into()), Some("x".into())])
    );
    let attributes = Json::object([("_FillValue", (-1).into()), ("scale_factor", 0.1_f32.into())]);
    assert_eq!(Json::from(packed.attributes().clone()), attributes);
}

#[test]
fn groups_strings_and_short_variables() {
    let root = Group::open(open(fixture("netcdf4.nc")).unwrap()).unwrap();
    let paths = Vec::from_iter(root.walk().unwrap().into_iter().map(|(path, _)| path));
    assert_eq!(paths, ["inner", "inner/names", "packed", "short", "time"]);
    assert_eq!(root.array("short").unwrap().read::<Vec<i32>>(..).unwrap(), [7, -1, -1, -1]);
    let names: Vec<String> = root.array("inner/names").unwrap().read(..).unwrap();
    assert_eq!(names, ["a", "", "Zürich", "d", "e"]);
    let order = root.group("inner").unwrap().attributes().keys().cloned().collect::<String>();
    assert_eq!(order, "a9a8a7a6a5a4a3a2a1a0");
}

#[rstest]
fn a_listing_has_each_object_with_its_size(#[values("classic.nc", "netcdf4.nc")] file: &str) {
    let location = open(fixture(file)).unwrap();
    let store = location.store();
    let objects = store.walk(location.path()).unwrap();
    assert!(objects.iter().any(|(key, _)| *key == location.key("packed/c/0/0")));
    for (key, size) in objects {
        let fetched = store.get(&key, ByteRange::ALL, None).unwrap().unwrap();
        assert_eq!(fetched.bytes.len() as u64, size, "{key}");
    }
}

#[test]
fn a_filter_that_we_lack_refuses_its_variable() {
    let location = open(fixture("latest.h5/szip")).unwrap();
    assert_fails(Array::open(location), "latest.h5/szip\": it uses the filter SZIP");
}

#[rstest]
fn a_file_that_changes_under_a_handle_is_an_error(#[values(false, true)] is_replaced: bool) {
    let (folder, path) = copy_of("netcdf4.nc");
    let packed = array(path.join("packed"));
    // Often enough for the chunk to be cached.
    (0..3).for_each(|_| assert_eq!(packed.read::<Vec<i16>>(s![1, 1]).unwrap(), [6]));
    let other = if is_replaced { folder.path().join("other") } else { path.clone() };
    fs::write(&other, fs::read(&path).unwrap()).unwrap();
    fs::rename(other, &path).unwrap();
    assert!(!zarr_netcdf::is_current(packed.location()).unwrap());
    assert_fails(packed.read::<Vec<i16>>(s![1, 1]), "has changed since it was opened");
    assert_fails(packed.read::<Vec<i16>>(s![2]), "has changed since it was opened");
    assert_eq!(array(path.join("packed")).read::<Vec<i16>>(s![1, 1]).unwrap(), [6]);
}

/// The cache and a resumed copy go by this.
#[test]
fn a_chunk_keeps_its_fingerprint_until_the_file_changes() {
    let (_folder, path) = copy_of("netcdf4.nc");
    let fingerprint = || {
        let location = open(&path).unwrap();
        let head = location.store().get(&location.key("packed/c/1/0"), ByteRange::NONE, None);
        location.store().fingerprint(&head.unwrap().unwrap().version.unwrap()).unwrap()
    };
    let first = fingerprint();
    assert_eq!(fingerprint(), first);
    fs::write(&path, fs::read(&path).unwrap()).unwrap();
    assert_ne!(fingerprint(), first);
}

#[cfg(target_os = "linux")]
#[test]
fn an_open_file_holds_no_descriptor() {
    let (_folder, path) = copy_of("netcdf4.nc");
    let packed = array(path.join("packed"));
    assert_eq!(packed.read::<Vec<i16>>(s![3, 4]).unwrap(), [19]);
    let descriptors = fs::read_dir("/proc/self/fd").unwrap().flatten();
    let mut targets = descriptors.filter_map(|entry| fs::read_link(entry.path()).ok());
    assert!(targets.all(|target| target != path.canonicalize().unwrap()));
}

#[rstest]
fn a_file_that_is_cut_short_does_not_open(
    #[values("classic.nc", "netcdf4.nc", "earliest.h5", "latest.h5")] file: &str,
) {
    let bytes = fs::read(fixture(file)).unwrap();
    // A classic file ends in padding.
    for len in (0..bytes.len() - 3).rev().step_by(1 + bytes.len() / 300) {
        assert!(in_memory(&bytes[..len]).is_err(), "{len} bytes");
    }
}

/// The newest format has a checksum on all but the data of `plain`.
#[test]
fn a_changed_byte_is_an_error_or_changes_no_value() {
    let intact = fs::read(fixture("latest.h5")).unwrap();
    let mut errors = 0;
    for at in (0..intact.len()).filter(|&at| intact[at] != 0).step_by(3) {
        let mut bytes = intact.clone();
        bytes[at] ^= 1 << (at % 8);
        let root = in_memory(&bytes);
        for name in ["fixed", "growing", "free", "single"] {
            let array =
                root.as_ref().ok().and_then(|root| Array::open(root.join(name).unwrap()).ok());
            match array.and_then(|array| array.read::<Vec<i16>>(..).ok()) {
                Some(values) => assert_eq!(values, Vec::from_iter(0..20), "{name}, byte {at}"),
                None => errors += 1,
            }
        }
    }
    assert!(errors > 100);
}

/// A list beside a file of ten bytes, which count up. `FOLDER` stands for the folder of both.
fn references(list: &str) -> (TempDir, Result<Location>) {
    let folder = tempfile::tempdir().unwrap();
    let array = r#"{"zarr_format": 2, "shape": [10], "chunks": [2], "dtype": "|u1", "fill_value": 99,
        "order": "C", "compressor": null, "filters": null}"#;
    let name = folder.path().to_str().unwrap().replace('\\', "/");
    fs::write(folder.path().join("ten"), Vec::from_iter(0..10)).unwrap();
    fs::write(folder.path().join("two"), [20, 21]).unwrap();
    fs::write(folder.path().join("list"), list.replace("ARRAY", array).replace("FOLDER", &name))
        .unwrap();
    let location = open(folder.path().join("list/v"));
    (folder, location)
}

#[rstest]
#[case(
    r#"{"v/.zarray": ARRAY, "v/0": ["FOLDER/ten", 4, 2], "v/1": ["file://FOLDER/two"],
    "v/2": "ab", "v/3": "base64:AQI="}"#
)]
#[case(
    r#"{"version": 1, "templates": {"u": "FOLDER"}, "gen": [], "refs": {"v/.zarray": ARRAY,
    "v/0": ["{{u}}/ten", 4, 2], "v/1": ["{{ u }}/two"], "v/2": "ab", "v/3": "base64:AQI="}}"#
)]
fn references_of_each_kind_are_read(#[case] list: &str) {
    let (folder, location) = references(list);
    let array = Array::open(location.unwrap()).unwrap();
    assert_eq!(array.read::<Vec<u8>>(..).unwrap(), [4, 5, 20, 21, b'a', b'b', 1, 2, 99, 99]);
    fs::write(folder.path().join("ten"), [0; 10]).unwrap();
    assert_fails(array.read::<Vec<u8>>(..), "has changed since it was opened");
}

#[rstest]
#[case(r#"{"version": 2, "refs": {}}"#, "version 2")]
#[case(r#"{"version": 1, "gen": [{"key": "v/{{i}}"}]}"#, "generated references")]
#[case(r#"{"version": 1, "refs": {"v/0": ["{{f(c='a')}}", 0, 2]}}"#, "a template")]
#[case(r#"{"v/.zarray": ARRAY, "v/0": ["zip://a::file://FOLDER/ten", 0, 2]}"#, "chained URLs")]
#[case(r#"{"v/.zarray": ARRAY, "v/0": ["FOLDER/ten", -1, 2]}"#, "\"v/0\" is malformed")]
#[case(r#"{"v/.zarray": ARRAY, "v/0": ["FOLDER/ten", 9, 2]}"#, "it ends before byte 11")]
#[case(r#"{"v/.zarray": ARRAY, "v/0": ["FOLDER/none", 0, 2]}"#, "there is no such file")]
fn references_that_cannot_be_followed_are_errors(#[case] list: &str, #[case] words: &str) {
    let (_folder, location) = references(list);
    assert_fails(location.and_then(Array::open).and_then(|it| it.read::<Vec<u8>>(..)), words);
}
