//! The two meanings of `shuffle` with an `elementsize` of 0.

use rstest::rstest;
use zarr_array::store::{LocalStore, MemoryStore, Store};
use zarr_array::{Array, CodecSpec, DataType, Group, Location, ZarrFormat, s};

use crate::support::*;

const SHUFFLED: &[u8] = b"\x01\x02\x03\x04\0\0\0\0\0\0\0\0\0\0\0\0";
const GROUP: &str = r#"{"zarr_format": 2}"#;
const MARK: &str = r#"{"_NCProperties": "version=2,netcdf=4.10.1,nczarr=2.0.0"}"#;
/// The first fields, as each writer orders them.
const NETCDF: &str = r#""zarr_format": 2, "shape": [8], "dtype": "<i4", "chunks": [4]"#;
const ZARR_3: &str = r#""shape": [8], "chunks": [4], "dtype": "<i4", "zarr_format": 2"#;
const ZARR_2: &str =
    r#""chunks": [4], "compressor": null, "dtype": "<i4", "shape": [8], "zarr_format": 2"#;
const OTHER: &str = r#""zarr_format": 2, "shape": [8], "chunks": [4], "dtype": "<i4""#;

/// The array is `g/v`.
fn fill(store: &dyn Store, first_fields: &str, chunk: &[u8], others: &[(&str, &str)]) {
    let rest = r#""fill_value": 0, "order": "C", "filters": [{"id": "shuffle", "elementsize": 0}]"#;
    put(store, "g/v/.zarray", format!("{{{first_fields}, {rest}}}"));
    put(store, "g/v/0", chunk);
    others.iter().for_each(|(key, text)| put(store, key, text));
}

const UNMARKED: &[(&str, &str)] = &[(".zgroup", GROUP), ("g/.zgroup", GROUP)];
const MARKED: &[(&str, &str)] = &[(".zgroup", GROUP), ("g/.zgroup", GROUP), (".zattrs", MARK)];

fn at(store: &MemoryStore, path: &str) -> Location {
    Location::new(store.clone()).join(path).unwrap()
}

fn first_four(array: zarr_array::Result<Array>) -> Vec<i32> {
    array.unwrap().read(s![..4]).unwrap()
}

#[rstest]
#[case::marked_root(NETCDF, MARKED, SHUFFLED)]
#[case::rewritten_by_zarr_python(ZARR_3, MARKED, SHUFFLED)]
#[case::marked_array(NETCDF, &[("g/v/.zattrs", r#"{"_nczarr_array": {}}"#)], SHUFFLED)]
#[case::marks_that_are_not_json(NETCDF, &[("g/.zgroup", GROUP), ("g/.zattrs", "{\"_NCProperties\": \"\x01")], SHUFFLED)]
#[case::unmarked_root(OTHER, UNMARKED, FOUR)]
#[case::zarr_python_3(ZARR_3, &[], FOUR)]
#[case::zarr_python_2(ZARR_2, &[], FOUR)]
#[case::marks_beyond_the_groups(ZARR_3, &[(".zgroup", GROUP), (".zattrs", MARK)], FOUR)]
fn it_means_what_its_writer_meant(
    #[case] fields: &str,
    #[case] others: &[(&str, &str)],
    #[case] chunk: &[u8],
) {
    let folder = tempfile::tempdir().unwrap();
    let store = LocalStore::new(&folder);
    fill(&store, fields, chunk, others);
    let mut array = Array::open(folder.path().join("g/v")).unwrap();
    assert_eq!(array.read::<Vec<i32>>(s![..4]).unwrap(), [1, 2, 3, 4]);
    array.append(0, [1, 2, 3, 4]).unwrap();
    assert_eq!(get(&store, "g/v/2"), chunk);
    let document = json(get(&store, "g/v/.zarray"));
    assert_eq!(document.get("filters"), Some(&json(r#"[{"id": "shuffle", "elementsize": 0}]"#)));
    assert_eq!(first_four(Array::open(folder.path().join("g/v"))), [1, 2, 3, 4]);
}

#[rstest]
#[case(NETCDF, &[])]
#[case(NETCDF, UNMARKED)]
#[case(OTHER, &[])]
fn where_nothing_tells_the_error_names_the_cause(
    #[case] fields: &str,
    #[case] others: &[(&str, &str)],
) {
    let store = MemoryStore::default();
    fill(&store, fields, SHUFFLED, others);
    assert_fails(Array::open(at(&store, "g/v")), &["elementsize 0", "netCDF-C", "numcodecs"]);
}

#[rstest]
fn consolidated_metadata_means_the_same(
    #[values((MARKED, SHUFFLED), (UNMARKED, FOUR))] given: (&[(&str, &str)], &[u8]),
) {
    let store = MemoryStore::default();
    fill(&store, OTHER, given.1, given.0);
    Group::open(&store).unwrap().consolidate().unwrap();
    let root = at(&store, "").with_options(|options| options.use_consolidated = Some(true));
    let array = Group::open(root).unwrap().array("g/v").unwrap();
    array.write(s![4..], [1, 2, 3, 4]).unwrap();
    assert_eq!(get(&store, "g/v/1"), given.1);
    assert_eq!(first_four(Ok(array)), [1, 2, 3, 4]);
}

#[rstest]
fn a_copy_means_the_same_wherever_it_is_put(
    #[values((MARKED, SHUFFLED), (UNMARKED, FOUR))] given: (&[(&str, &str)], &[u8]),
    #[values(("", "g/v"), ("g", "v"), ("g/v", ""))] paths: (&str, &str),
    #[values(MARKED, UNMARKED)] around: &[(&str, &str)],
) {
    let (source, target) = (MemoryStore::default(), MemoryStore::default());
    fill(&source, ZARR_3, given.1, given.0);
    around.iter().for_each(|(key, text)| put(&target, key, text));
    let copy = at(&target, "copy");
    zarr_tools::copy(at(&source, paths.0), &copy, &Default::default()).unwrap();
    assert_eq!(first_four(Array::open(copy.join(paths.1).unwrap())), [1, 2, 3, 4]);
}

#[test]
fn a_whole_store_of_netcdfs_is_copied_as_it_is() {
    let (source, target) = (MemoryStore::default(), MemoryStore::default());
    fill(&source, NETCDF, SHUFFLED, MARKED);
    zarr_tools::copy(at(&source, ""), at(&target, ""), &Default::default()).unwrap();
    assert_eq!(contents(&target), contents(&source));
}

#[rstest]
fn a_new_array_is_not_shuffled_even_beside_netcdfs(
    #[values(ZarrFormat::V2, ZarrFormat::V3)] format: ZarrFormat,
) {
    let store = MemoryStore::default();
    if format == ZarrFormat::V2 {
        MARKED.iter().for_each(|(key, text)| put(&store, key, text));
    }
    let shuffle = CodecSpec::new("numcodecs.shuffle").with("elementsize", 0);
    let builder = Array::builder([4], DataType::Int32).zarr_format(format).compressors([shuffle]);
    builder.create(at(&store, "new")).unwrap().write(.., [1, 2, 3, 4]).unwrap();
    assert_eq!(get(&store, if format == ZarrFormat::V2 { "new/0" } else { "new/c/0" }), FOUR);
    assert_eq!(first_four(Array::open(at(&store, "new"))), [1, 2, 3, 4]);
}
