//! Metadata with an odd part: only what needs that part fails, and a rewrite leaves it as it is.

use rstest::rstest;
use zarr_array::meta::OddPart;
use zarr_array::store::MemoryStore;
use zarr_array::{Array, Group, Json, Location, Node, Values, s};
use zarr_tools::Problem;

use crate::support::*;

fn first_chunk(array: &Array) -> Vec<i32> {
    array.read(s![..4]).unwrap()
}

fn odd_parts(store: &MemoryStore) -> Vec<OddPart> {
    let findings = zarr_tools::verify(Location::new(store.clone())).unwrap();
    let part = |finding: zarr_tools::Finding| match finding.problem {
        Problem::Odd(oddity) => oddity.part,
        other => panic!("{other:?}"),
    };
    findings.into_iter().map(part).collect()
}

#[rstest]
#[case(v2_document(r#""fill_value": 3e9"#))]
#[case(v2_document(r#""fill_value": "NaN""#))]
#[case(v2_document(r#""fill_value": 0.5"#))]
#[case(v3_document(r#""fill_value": []"#))]
#[case(v3_document(r#""fill_value": "none""#))]
fn an_unclear_fill_value_blocks_only_absent_chunks(#[case] document: String) {
    let store = stored(&document, FOUR);
    let array = Array::open(&store).unwrap();
    assert_eq!(first_chunk(&array), [1, 2, 3, 4]);
    assert_eq!(odd_parts(&store), [OddPart::FillValue]);
    assert_fails(array.read::<i32>(s![4]), &["absent", "fill value"]);
    assert_fails(array.write(s![4], 1), &["fill value"]);
    array.write(s![4..], 0).unwrap();
    assert_eq!(array.read::<Vec<i32>>(s![3..6]).unwrap(), [4, 0, 0]);
}

#[rstest]
#[case(v2_document(r#""fill_value": "-7""#), -7)]
#[case(v2_document(r#""fill_value": 7.0, "shape": [8.0], "chunks": ["4"]"#), 7)]
#[case(v3_document(r#""fill_value": "7""#), 7)]
#[case::as_gdal_reads_it(v3_document(r#""fill_value": null"#), 0)]
fn a_number_in_another_spelling_is_that_number(#[case] document: String, #[case] fill: i32) {
    let array = Array::open(&stored(&document, FOUR)).unwrap();
    assert_eq!(array.read::<Vec<i32>>(s![3..5]).unwrap(), [4, fill]);
}

#[rstest]
#[case(r#"{"id": "zlib", "level": 99}"#)]
#[case(r#"{"id": "zlib", "level": "best"}"#)]
#[case(r#"{"id": "zlib", "threads": 4}"#)]
fn a_setting_of_the_encoder_blocks_only_writes(#[case] compressor: &str) {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), Default::default());
    std::io::Write::write_all(&mut encoder, FOUR).unwrap();
    let store =
        stored(&v2_document(&format!(r#""compressor": {compressor}"#)), &encoder.finish().unwrap());
    let before = contents(&store);
    let mut array = Array::open(&store).unwrap();
    assert_eq!(first_chunk(&array), [1, 2, 3, 4]);
    assert_eq!(odd_parts(&store), [OddPart::Encoder]);
    assert_fails(array.write(s![0], 9), &["zlib"]);
    assert_eq!(contents(&store), before);
    array.resize([2]).unwrap();
    assert_fails(array.resize([4]), &["zlib"]);
}

#[rstest]
#[case(r#""filters": [{"id": "shuffle", "elementsize": "many"}]"#, "elementsize")]
#[case(r#""filters": [{"id": "shuffle", "elementsize": 4, "bits": true}]"#, "bits")]
#[case(r#""filters": [{"id": "delta", "dtype": "<i4", "step": 2}]"#, "step")]
fn a_setting_that_may_change_the_values_is_never_ignored(
    #[case] changes: &str,
    #[case] name: &str,
) {
    assert_fails(Array::open(&stored(&v2_document(changes), FOUR)), &[name]);
}

#[rstest]
#[case(b"")]
#[case(b"{\"cut\": ")]
#[case(b"{\"units\": \"\xb0C\"}")]
#[case(b"[1]")]
fn attributes_that_do_not_parse_block_no_values_and_are_never_replaced(#[case] attributes: &[u8]) {
    let store = MemoryStore::default();
    put(&store, ".zgroup", r#"{"zarr_format": 2}"#);
    put(&store, "a/.zarray", v2_document(""));
    put(&store, "a/0", FOUR);
    for key in [".zattrs", "a/.zattrs"] {
        put(&store, key, attributes);
    }
    let mut group = Group::open(&store).unwrap();
    let Some((_, Ok(Node::Array(mut array)))) = group.walk().unwrap().pop() else { panic!() };
    array.resize([9]).unwrap();
    assert_eq!(first_chunk(&array), [1, 2, 3, 4]);
    assert_eq!(odd_parts(&store), [OddPart::Attributes; 2]);
    assert_fails(array.update_attributes(|all| all.clear()), &[".zattrs"]);
    assert_fails(group.update_attributes(|all| all.clear()), &[".zattrs"]);
    assert!([".zattrs", "a/.zattrs"].iter().all(|key| get(&store, key) == attributes));
}

#[test]
fn so_it_is_within_a_v3_document() {
    let document = v3_document(r#""attributes": {"path": "C:\data"}"#);
    let store = stored(&document, FOUR);
    let mut array = Array::open(&store).unwrap();
    array.write(s![0], 9).unwrap();
    assert_eq!(first_chunk(&array), [9, 2, 3, 4]);
    assert_fails(array.resize([2]), &["zarr.json", "JSON"]);
    assert_fails(array.update_attributes(|all| all.clear()), &["zarr.json", "JSON"]);
    assert_eq!(first_chunk(&array), [9, 2, 3, 4]);
    assert_eq!(get(&store, "zarr.json"), document);
}

#[rstest]
#[case(r#""data_type": "float32", "fill_value": "0x7fc00001""#)]
#[case(r#""data_type": "bytes", "fill_value": [1, 2], "codecs": ["vlen-bytes"]"#)]
#[case(r#""data_type": "r32", "fill_value": [0, 0, 0, 0], "codecs": ["bytes"]"#)]
#[case(r#""data_type": "complex_float32", "fill_value": [0, "NaN"]"#)]
#[case(r#""fill_value": null, "dimension_names": ["too", "many"]"#)]
#[case(r#""codecs": [{"name": "bytes", "configuration": {"endian": "big"}}, {"name": "gzip", "configuration": {"level": "5"}}]"#)]
fn a_rewrite_changes_only_what_was_asked(#[case] changes: &str) {
    let attributes = r#""attributes": {"file": "a\udcb0.tif"}"#;
    let store = MemoryStore::default();
    put(&store, "zarr.json", v3_document(&format!("{changes}, {attributes}")));
    let mut array = Array::open(&store).unwrap();
    array.resize([12]).unwrap();
    array.update_attributes(|all| drop(all.insert("new".into(), Json::Null))).unwrap();
    let asked = r#""shape": [12], "attributes": {"file": "a\udcb0.tif", "new": null}"#;
    let rewritten = get(&store, "zarr.json");
    assert_eq!(json(&rewritten), json(v3_document(&format!("{changes}, {asked}"))));
    assert!(str::from_utf8(&rewritten).unwrap().contains(r"a\udcb0.tif"));
}

#[rstest]
#[case::netcdf(r#"{"_FillValue": "none"}"#, b"none")]
#[case::zarr_python("{}", b"\x9e\x89\xde\0")]
fn a_fill_value_is_text_where_netcdf_wrote_it(#[case] attributes: &str, #[case] fill: &[u8]) {
    let store = stored(&v2_document(r#""dtype": "|S4", "fill_value": "none""#), FOUR);
    put(&store, ".zattrs", attributes);
    assert_eq!(Array::open(&store).unwrap().read::<Values>(s![4]).unwrap().to_bytes()[..], *fill);
}

#[test]
fn zarr_3_0_named_a_fixed_width_for_strings_of_any_length() {
    let changes = r#""shape": [1], "chunks": [1], "dtype": "<U0", "fill_value": "", "filters": [{"id": "vlen-utf8"}]"#;
    let array = Array::open(&stored(&v2_document(changes), b"\x01\0\0\0\x03\0\0\0abc")).unwrap();
    assert_eq!(array.read::<String>(s![0]).unwrap(), "abc");
}

#[test]
fn the_gaps_in_a_record_are_fields() {
    let changes =
        r#""dtype": [["a", "|u1"], ["", "|V1"], ["b", "|u1"], ["", "|V1"]], "fill_value": null"#;
    let array = Array::open(&stored(&v2_document(changes), FOUR)).unwrap();
    let zarr_array::DataType::Struct(fields) = array.data_type() else { panic!() };
    assert_eq!(Vec::from_iter(fields.iter().map(|field| &field.name)), ["a", "f1", "b", "f3"]);
    assert_eq!(array.read::<Values>(s![..4]).unwrap().to_bytes()[..], *FOUR);
}
