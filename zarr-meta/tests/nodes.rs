//! Telling documents apart, editing their attributes, and the byte order of a record's fill value.

use rstest::rstest;
use zarr_meta::{ArrayMetadata, CodecSpec, Encoding, Json, JsonObject, NodeKind};

fn json(text: &str) -> Json {
    Json::parse(text.as_bytes()).unwrap()
}

#[rstest]
#[case(br#"{"zarr_format": 3, "node_type": "array", "data_type": "int3"}"#, NodeKind::V3Array)]
#[case(br#"{"attributes": {"shape": NaN, "node_type": "array"}, "zarr_format": 3, "node_type": "group"}"#, NodeKind::V3Group)]
#[case(
    b"{\"zarr_format\": 3, \"node_type\": \"group\", \"attributes\": {\"u\": \"\xb0C\"}}",
    NodeKind::V3Group
)]
#[case(br#"{"zarr_format": 2.0, "shape": [], "chunks": [], "dtype": "<f8"}"#, NodeKind::V2Array)]
#[case(b"\xef\xbb\xbf{\r\n\t\"zarr_format\": \"2\"\r\n}\r\n", NodeKind::V2Group)]
#[case(br#"{"zarr_format": 2, "_nczarr_group": {"dims": {}, "vars": []}}"#, NodeKind::V2Group)]
fn a_document_tells_its_kind(#[case] text: &[u8], #[case] kind: NodeKind) {
    assert_eq!(NodeKind::of_bytes(text), Ok(kind));
}

#[rstest]
#[case(br#"{"units": "K"}"#, r#"field "zarr_format": it is missing"#)]
#[case(br#"{"zarr_format": 1}"#, "expected 2 or 3, found 1")]
#[case(br#"{"zarr_format": 3}"#, r#"field "node_type": it is missing"#)]
#[case(br#"{"zarr_format": 3, "node_type": "table"}"#, r#"found "table""#)]
#[case(br#"{"metadata": {}, "zarr_consolidated_format": 1}"#, ".zmetadata")]
#[case(b"[]", "expected an object")]
#[case(b"", "not valid JSON")]
#[case(b"\xff\xfe{\0}\0", "must be saved as UTF-8")]
fn what_is_no_nodes_document_says_why(#[case] text: &[u8], #[case] message: &str) {
    let error = NodeKind::of_bytes(text).unwrap_err().to_string();
    assert!(error.contains(message), "{error}");
}

/// A document that zarr-python would spell in another way, with these attributes.
fn array_with(attributes: &str) -> String {
    let head = r#""node_type": "array", "zarr_format": 3, "codecs": ["bytes"]"#;
    let grid = r#""chunk_grid": {"configuration": {"chunk_shape": [4.0]}, "name": "regular"}"#;
    let tail =
        r#""shape": ["8"], "data_type": "r8", "fill_value": [1], "chunk_key_encoding": "v2""#;
    format!(r#"{{{head}, "attributes": {attributes}, {grid}, {tail}}}"#)
}

#[rstest]
#[case(
    r#"{"z": NaN, "units": "C", "n": 1180591620717411303425, "\udcb0": 1.0}"#,
    r#"{"z": NaN, "units": "K", "n": 1180591620717411303425, "\udcb0": 1.0}"#
)]
#[case("[]", r#"{"units": "K"}"#)]
#[case("null", r#"{"units": "K"}"#)]
fn an_edit_changes_only_the_attribute(#[case] before: &str, #[case] after: &str) {
    let mut document = json(&array_with(before));
    let mut array = ArrayMetadata::from_v3(document.clone()).unwrap();
    document.attributes_mut().unwrap().insert("units".into(), "K".into());
    array.attributes.insert("units".into(), "K".into());
    assert_eq!(document.to_string(), array_with(after));
    assert_eq!(array.to_json().to_string(), array_with(after));
}

#[rstest]
#[case(&array_with("[1]"), r#"field "attributes": expected an object, found [1]"#)]
#[case(r#"{"zarr_format": 2}"#, ".zattrs")]
#[case(r#"{"units": "K"}"#, "zarr_format")]
fn an_edit_that_is_refused_changes_nothing(#[case] text: &str, #[case] message: &str) {
    let mut document = json(text);
    let error = document.attributes_mut().unwrap_err().to_string();
    assert!(error.contains(message), "{error}");
    assert_eq!(document.to_string(), text);
}

fn record(a: i16, b: f32) -> Vec<u8> {
    [&a.to_le_bytes()[..], &b.to_le_bytes()].concat()
}

/// The texts are what zarr-python writes for the fill value `(258, 1.5)`.
#[rstest]
#[case(r#"[["a", ">i2"], ["b", ">f4"]]"#, "AQI/wAAA")]
#[case(r#"[["a", ">i2"], ["b", "<f4"]]"#, "AQIAAMA/")]
fn a_v2_records_fill_value_is_in_each_fields_byte_order(#[case] dtype: &str, #[case] fill: &str) {
    let read = |fill: Json| {
        let base = r#""zarr_format": 2, "shape": [2], "chunks": [2], "order": "C""#;
        let document = json(&format!(r#"{{{base}, "dtype": {dtype}, "fill_value": {fill}}}"#));
        ArrayMetadata::from_v2(document, JsonObject::new()).unwrap()
    };
    assert_eq!(read(fill.into()).fill_value, Some(record(258, 1.5)));

    let mut unfilled = read(Json::Null);
    unfilled.fill_value = Some(record(258, 1.5));
    assert_eq!(unfilled.to_json().get("fill_value"), Some(&fill.into()));
}

/// The extension says that the bytes follow the `bytes` codec. zarr-python 3.4 takes them as
/// little-endian whatever the codec says, so the expected value is the extension's.
#[rstest]
#[case::plain(CodecSpec::new("bytes").with("endian", "big"))]
#[case::sharded(CodecSpec::sharding(&[1], [CodecSpec::new("bytes").with("endian", "big")]))]
fn a_v3_records_fill_value_in_base64_is_in_the_codecs_byte_order(#[case] codec: CodecSpec) {
    let document = json(&format!(
        r#"{{"zarr_format": 3, "node_type": "array", "shape": [2], "chunk_key_encoding": "default",
        "chunk_grid": {{"name": "regular", "configuration": {{"chunk_shape": [2]}}}},
        "data_type": {{"name": "structured", "configuration": {{"fields": [["a", "int16"], ["b", "float32"]]}}}},
        "fill_value": "AQI/wAAA", "codecs": [{}]}}"#,
        Json::from(codec)
    ));
    let mut array = ArrayMetadata::from_v3(document.clone()).unwrap();
    assert_eq!(array.fill_value, Some(record(258, 1.5)));
    assert_eq!(array.to_json(), document);

    // The same text would mean another value under this codec.
    array.encoding =
        Encoding::V3 { codecs: vec![CodecSpec::new("bytes").with("endian", "little")] };
    assert_eq!(array.to_json().get("fill_value"), Some(&json(r#"{"a": 258, "b": 1.5}"#)));
}
