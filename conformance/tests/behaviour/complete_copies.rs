//! A copy has everything that its source has, and `diff` sees all of that too.

use rstest::rstest;
use zarr_array::store::{Condition, MemoryStore, Store};
use zarr_array::tools::{self, CopyOptions, Problem};
use zarr_array::{Array, ArrayBuilder, Group, Location, Result, Values, ZarrFormat, s};

use crate::support::*;

const GROUP: &str = r#"{"zarr_format": 2}"#;

#[derive(Clone, Copy)]
enum Change {
    Nothing,
    Chunks,
    Format,
}

fn copy(source: Location, change: Change) -> Result<(MemoryStore, Vec<String>)> {
    let (target, mut options) = (MemoryStore::default(), CopyOptions::default());
    let rechunk = |_: &Array, builder: ArrayBuilder| builder.without_grid().chunks([3]);
    match change {
        Change::Nothing => {}
        Change::Chunks => options.layout = Some(&rechunk),
        Change::Format => options.zarr_format = Some(ZarrFormat::V3),
    }
    let remarks = tools::copy_at(&source, &at(&target), &options, &|_, _| ())?;
    Ok((target, remarks))
}

fn at(store: &MemoryStore) -> Location {
    Location::new(store.clone())
}

fn differences(first: &MemoryStore, second: &MemoryStore) -> Vec<String> {
    let found = tools::diff_at(&at(first), &at(second), &|_, _| ()).unwrap();
    found.into_iter().map(|difference| difference.path).collect()
}

/// A plate whose row has no document, with files of other kinds.
fn plate() -> MemoryStore {
    let store = MemoryStore::default();
    put(&store, ".zgroup", GROUP);
    put(&store, "A/1/.zgroup", GROUP);
    put(&store, "A/1/0/.zarray", v2_document(""));
    put(&store, "A/1/0/0", FOUR);
    for file in FILES {
        put(&store, file, file);
    }
    store
}

const FILES: [&str; 3] = ["A/1/0/notes.txt", "OME/METADATA.ome.xml", "tables/part.0.parquet"];

#[rstest]
fn files_and_arrays_below_plain_folders_are_carried(
    #[values(Change::Nothing, Change::Chunks, Change::Format)] change: Change,
) {
    let source = plate();
    let (target, _) = copy(at(&source), change).unwrap();
    let well = Array::open(at(&target).join("A/1/0").unwrap()).unwrap();
    assert_eq!(well.read::<Vec<i32>>(s![2..5]).unwrap(), [3, 4, 0]);
    assert!(FILES.iter().all(|file| get(&target, file) == file));
    assert_eq!(differences(&source, &target), [""; 0]);

    well.write(s![0], 9).unwrap();
    put(&target, FILES[1], "changed");
    target.delete(FILES[2], Condition::Always).unwrap();
    assert_eq!(differences(&source, &target), ["A/1/0", FILES[1], FILES[2]]);
}

#[test]
fn verify_looks_below_plain_folders() {
    let source = plate();
    put(&source, "A/1/0/1", "cut");
    let findings = tools::verify_at(&at(&source), &|_, _| ()).unwrap();
    let damaged = findings.iter().filter(|finding| matches!(finding.problem, Problem::Damaged(_)));
    assert_eq!(Vec::from_iter(damaged.map(|finding| &finding.key)), ["A/1/0/1"]);
}

#[rstest]
fn a_node_that_only_the_consolidated_metadata_describes_is_carried(
    #[values(Change::Nothing, Change::Chunks, Change::Format)] change: Change,
    #[values(false, true)] has_group: bool,
) {
    let source = MemoryStore::default();
    let copies = format!(
        r#"{{".zgroup": {GROUP}, "a/.zarray": {}, "a/.zattrs": {{"k": 1}}}}"#,
        v2_document("")
    );
    put(
        &source,
        ".zmetadata",
        format!(r#"{{"zarr_consolidated_format": 1, "metadata": {copies}}}"#),
    );
    put(&source, "a/0", FOUR);
    if has_group {
        put(&source, ".zgroup", GROUP);
    }
    let (target, _) = copy(at(&source), change).unwrap();
    let array = Array::open(at(&target).join("a").unwrap()).unwrap();
    assert_eq!(array.read::<Vec<i32>>(s![..4]).unwrap(), [1, 2, 3, 4]);
    assert_eq!(array.attributes()["k"], 1.into());
    assert_eq!(differences(&source, &target), [""; 0]);
}

#[rstest]
fn an_array_that_we_cannot_read_is_copied_as_it_is(
    #[values(Change::Nothing, Change::Chunks)] change: Change,
    #[values(
        r#""dtype": "|O", "filters": [{"id": "pickle"}]"#,
        r#""compressor": {"id": "imagecodecs_jpeg"}"#
    )]
    changes: &str,
) {
    let source = plate();
    put(&source, "odd/.zarray", v2_document(changes));
    put(&source, "odd/0", "opaque");
    Group::open(&source).unwrap().consolidate().unwrap();
    let (target, remarks) = copy(at(&source), change).unwrap();
    assert!(["odd/.zarray", "odd/0"].iter().all(|key| get(&target, key) == get(&source, key)));
    assert_eq!(remarks.len(), usize::from(matches!(change, Change::Chunks)), "{remarks:?}");
    assert_eq!(differences(&source, &target), [""; 0]);
    put(&target, "odd/0", "other");
    assert_eq!(differences(&source, &target), ["odd/0"]);
    assert_fails(copy(at(&source), Change::Format), &["odd", "unsupported"]);
}

#[rstest]
fn chunks_under_the_other_separator_stop_a_copy(
    #[values(Change::Nothing, Change::Format)] change: Change,
) {
    let source = MemoryStore::default();
    put(&source, ".zarray", v2_document(r#""shape": [1, 4], "chunks": [1, 4]"#));
    put(&source, "0/0", FOUR);
    assert_fails(copy(at(&source), change), &["0/0", "separator"]);
}

#[cfg(unix)]
#[test]
fn a_file_whose_name_is_not_utf8_stops_a_copy() {
    use std::os::unix::ffi::OsStrExt;
    let folder = tempfile::tempdir().unwrap();
    Group::create(folder.path()).unwrap();
    std::fs::write(folder.path().join(std::ffi::OsStr::from_bytes(b"20\xb0C.txt")), "warm")
        .unwrap();
    let source = Location::open(folder.path(), &Default::default()).unwrap();
    assert_fails(copy(source, Change::Nothing), &["C.txt", "not UTF-8"]);
}

#[rstest]
fn nans_keep_their_bits(#[values(r#""NaN""#, r#""0x7fc00001""#, "0")] fill: &str) {
    let bits: [u32; 4] = [0x7fc0_0000, 0xffc0_0002, 0x7f80_0001, 0x7fc0_0001];
    let chunk = bits.map(u32::to_le_bytes).concat();
    let source =
        stored(&v3_document(&format!(r#""data_type": "float32", "fill_value": {fill}"#)), &chunk);
    let (target, _) = copy(at(&source), Change::Chunks).unwrap();
    let read = |store| Array::open(store).unwrap().read::<Values>(..).unwrap().to_bytes().to_vec();
    assert_eq!(read(&target)[..16], chunk);
    assert_eq!(read(&target), read(&source));
}
