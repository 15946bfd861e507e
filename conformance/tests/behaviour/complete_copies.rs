//! A copy has everything that its source has, and `diff` sees all of that too.

use rstest::rstest;
use zarr_array::store::{Condition, MemoryStore};
use zarr_array::{Array, Group, Location, Result, Values, ZarrFormat, s};
use zarr_tools::{CopyOptions, CopyPlan, Problem};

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
    options.zarr_format = matches!(change, Change::Format).then_some(ZarrFormat::V3);
    let mut plan = CopyPlan::new(&source, at(&target), &options)?;
    if matches!(change, Change::Chunks) {
        plan.lay_out(|_, builder| builder.without_grid().chunks([3]))?;
    }
    Ok((target, plan.run()?))
}

fn at(store: &MemoryStore) -> Location {
    Location::new(store.clone())
}

fn differences(first: &MemoryStore, second: &MemoryStore) -> Vec<String> {
    let found = zarr_tools::diff(at(first), at(second)).unwrap();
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
    let findings = zarr_tools::verify(at(&source)).unwrap();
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

fn consolidated(store: &MemoryStore) -> Vec<String> {
    let file = json(get(store, ".zmetadata"));
    file.get("metadata").unwrap().as_object().unwrap().keys().cloned().collect()
}

#[test]
fn what_only_the_consolidated_metadata_says_or_reaches_stays_in_it() {
    let source = plate();
    let array = v2_document("");
    let copies = format!(
        r#"{{".zgroup": {GROUP}, ".zattrs": {{"root": 1}}, "A/1/0/.zarray": {array}, "A/1/0/.zattrs": {{"well": 1}},
            "bare/.zarray": {array}}}"#
    );
    put(
        &source,
        ".zmetadata",
        format!(r#"{{"zarr_consolidated_format": 1, "metadata": {copies}}}"#),
    );
    put(&source, "bare/0", FOUR);
    let (target, _) = copy(at(&source), Change::Nothing).unwrap();
    assert_eq!(json(get(&target, ".zattrs")), json(r#"{"root": 1}"#));
    assert_eq!(json(get(&target, "A/1/0/.zattrs")), json(r#"{"well": 1}"#));

    Group::open(&source).unwrap().consolidate().unwrap();
    for store in [&source, &target] {
        assert!(
            ["A/1/0/.zarray", "bare/.zarray"]
                .iter()
                .all(|key| consolidated(store).contains(&key.to_string()))
        );
    }
    let findings = zarr_tools::verify(at(&target)).unwrap();
    assert!(
        findings.iter().all(|finding| matches!(finding.problem, Problem::Stray)),
        "{findings:?}"
    );
    source.delete("bare/0", Condition::Always).unwrap();
    Group::open(&source).unwrap().consolidate().unwrap();
    assert!(!consolidated(&source).contains(&"bare/.zarray".into()));
}

#[test]
fn an_inherited_filter_may_not_change_a_value() {
    let filter = r#""dtype": "<f8", "fill_value": "NaN",
        "filters": [{"id": "fixedscaleoffset", "scale": 10, "offset": 0, "dtype": "<f8", "astype": "<i4"}]"#;
    let source = stored(&v2_document(filter), FOUR);
    assert_fails(copy(at(&source), Change::Chunks), &["fixedscaleoffset", "NaN does not fit"]);
    put(&source, "1", FOUR);
    assert_eq!(differences(&source, &copy(at(&source), Change::Chunks).unwrap().0), [""; 0]);

    let target = at(&MemoryStore::default());
    let mut plan = CopyPlan::new(at(&source), &target, &CopyOptions::default()).unwrap();
    plan.lay_out(|_, builder| builder.byte_order(zarr_array::meta::ByteOrder::Big)).unwrap();
    assert_fails(plan.run(), &["values would change"]);

    let rounded_fill = stored(&v2_document(&filter.replace(r#""NaN""#, "0.26")), FOUR);
    assert_fails(copy(at(&rounded_fill), Change::Chunks), &["fixedscaleoffset", "0.26 into 0.3"]);
}

#[rstest]
#[case(r#""fill_value": -9999"#, r#""_FillValue": -9999"#, "")]
#[case(r#""fill_value": 0"#, r#""_FillValue": -9999"#, "_FillValue = -9999 is not kept")]
#[case(r#""fill_value": 0.5, "shape": [4]"#, r#""units": "K""#, "no clear meaning")]
fn what_the_other_format_cannot_say_gets_a_remark(
    #[case] changes: &str,
    #[case] attribute: &str,
    #[case] remark: &str,
) {
    let source = stored(&v2_document(changes), FOUR);
    put(&source, ".zattrs", format!(r#"{{"_ARRAY_DIMENSIONS": ["x"], {attribute}}}"#));
    let remarks = copy(at(&source), Change::Format).unwrap().1.concat();
    assert!(remarks.contains(remark) && remarks.is_empty() == remark.is_empty(), "{remarks}");
}
