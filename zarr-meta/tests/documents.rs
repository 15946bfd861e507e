//! Reading documents: what is refused, and with what message.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rstest::rstest;
use zarr_meta::{ArrayMetadata, DataType, Error, Json, KeyEncoding, OddPart};

fn json(text: &str) -> Json {
    Json::parse(text.as_bytes()).unwrap()
}

fn array_with(field: &str, value: &str) -> Result<ArrayMetadata, Error> {
    let base = r#""zarr_format": 3, "node_type": "array", "shape": [10], "data_type": "uint8",
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [4]}},
        "chunk_key_encoding": {"name": "default"}, "fill_value": 0, "codecs": ["bytes"]"#;
    ArrayMetadata::from_v3(json(&format!(r#"{{{base}, "{field}": {value}}}"#)))
}

fn rectilinear(edges: &str) -> Result<ArrayMetadata, Error> {
    let settings = format!(r#"{{"kind": "inline", "chunk_shapes": [{edges}]}}"#);
    array_with("chunk_grid", &format!(r#"{{"name": "rectilinear", "configuration": {settings}}}"#))
}

#[rstest]
#[case("zarr_format", "4", r#"field "zarr_format": expected 3, found 4"#)]
#[case("shape", "[-1]", r#"field "shape.0": expected an integer from 0 to 2^64-1, found -1"#)]
#[case("shape", "[1, 1]", r#"field "chunk_grid": it has 1 axes and the shape has 2"#)]
#[case("shape", "[18446744073709551615]", "the last chunk ends beyond 2^64-1")]
#[case("data_type", r#""int3""#, r#"unsupported data type "int3""#)]
#[case(
    "data_type",
    r#"{"name": "raw_bytes", "configuration": {"length_bytes": 1099511627776}}"#,
    "64 MiB"
)]
#[case("chunk_grid", r#""hexagonal""#, r#"unsupported chunk grid "hexagonal""#)]
#[case("chunk_key_encoding", r#"{"name": "v2", "configuration": {"separator": "-"}}"#, "separator")]
#[case(
    "storage_transformers",
    r#"[{"name": "mirror"}]"#,
    r#"unsupported storage transformer "mirror""#
)]
#[case("novelty", "{}", r#"unsupported field "novelty""#)]
fn an_invalid_field_is_named(#[case] field: &str, #[case] value: &str, #[case] message: &str) {
    let error = array_with(field, value).unwrap_err().to_string();
    assert!(error.contains(message), "{error}");
}

#[rstest]
#[case("fill_value", "256", OddPart::FillValue, "expected a value of type uint8, found 256")]
#[case("fill_value", "1.5", OddPart::FillValue, "expected a value of type uint8")]
#[case("dimension_names", r#"["a", "b"]"#, OddPart::DimensionNames, "there are 2 names for 1 axes")]
#[case("attributes", "[1]", OddPart::Attributes, "expected an object")]
fn a_field_that_stored_chunks_do_not_need_is_an_oddity_and_stays_as_it_is(
    #[case] field: &str,
    #[case] value: &str,
    #[case] part: OddPart,
    #[case] message: &str,
) {
    let metadata = array_with(field, value).unwrap();
    let [oddity] = &metadata.oddities[..] else { panic!("{:?}", metadata.oddities) };
    assert!(oddity.part == part && oddity.problem.contains(message), "{oddity:?}");
    assert_eq!(metadata.to_json().get(field), Some(&json(value)));
}

#[cfg(not(feature = "rectilinear"))]
#[test]
fn a_rectilinear_grid_names_its_feature() {
    assert!(rectilinear("[4, 6]").unwrap_err().to_string().contains("feature `rectilinear`"));
}

#[cfg(feature = "rectilinear")]
#[rstest]
#[case("4", "4")]
#[case("[4, [4, 2], 1, [3, 1]]", "[[4, 3], 1, 3]")]
#[case("[[1, 1000000000]]", "[[1, 1000000000]]")]
fn edges_are_merged_and_never_expanded(#[case] given: &str, #[case] stored: &str) {
    let expected = format!(
        r#"{{"name": "rectilinear", "configuration": {{"kind": "inline", "chunk_shapes": [{stored}]}}}}"#
    );
    let mut rebuilt = rectilinear("[10]").unwrap();
    rebuilt.grid = rectilinear(given).unwrap().grid;
    assert_eq!(rebuilt.to_json().get("chunk_grid"), Some(&json(&expected)));
}

#[cfg(feature = "rectilinear")]
#[rstest]
#[case("[4, 5]", "add up to 9, short of the length 10")]
#[case("[10, 0]", "at least 1")]
#[case("[10, [5, 0]]", "at least 1")]
#[case("[[9223372036854775808, 2]]", "more than 2^64-1")]
#[case("[[1, 2, 3]]", "expected [size, count]")]
fn bad_edges_are_refused(#[case] edges: &str, #[case] message: &str) {
    let error = rectilinear(edges).unwrap_err().to_string();
    assert!(error.contains(message), "{error}");
}

#[rstest]
#[case("float32", r#""0x7fc00001""#, &[1, 0, 0xc0, 0x7f])]
#[case("bfloat16", "1.5", &[0xc0, 0x3f])]
#[case("float16", "1.00048828125000022", &[1, 0x3c])] // Just above a tie, which rounding twice would miss.
#[case("int16", r#""-2""#, &[0xfe, 0xff])]
#[case("M8[s]", r#""NaT""#, &[0, 0, 0, 0, 0, 0, 0, 0x80])]
#[case("bytes", "[1, 2]", &[1, 2])]
#[case(r#"{"name": "structured", "configuration": {"fields": [["a", "int16"]]}}"#, r#""AQI=""#, &[1, 2])]
fn other_spellings_of_types_and_fill_values(
    #[case] data_type: DataType,
    #[case] fill: &str,
    #[case] bytes: &[u8],
) {
    assert_eq!(data_type.element_from_json(&json(fill)).unwrap(), bytes);
}

#[test]
fn json_is_refused_one_level_past_the_limit() {
    let nested = |depth| Json::parse(("[".repeat(depth) + &"]".repeat(depth)).as_bytes());
    assert!(nested(128).is_ok());
    assert!(nested(129).unwrap_err().to_string().contains("limit of 128"));
    assert!(nested(1_000_000).is_err());
}

#[test]
fn a_syntax_error_gives_its_place() {
    let error = Json::parse(b"{\n  \"a\": 1,\n}").unwrap_err().to_string();
    assert!(error.contains("trailing comma at line 3"), "{error}");
}

#[rstest]
#[case("c/1/20", Some(vec![1, 20]))]
#[case("c/1", None)]
#[case("c/1/2/3", None)]
#[case("c/01/2", None)]
#[case("c/+1/2", None)]
#[case("d/1/2", None)]
fn only_exact_keys_have_coordinates(#[case] key: &str, #[case] expected: Option<Vec<u64>>) {
    assert_eq!(KeyEncoding::Default('/').coordinates(key, 2), expected);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn floats_and_text_survive_a_rewrite(bits: u64, text: String) {
        let value = Json::object([(text.clone(), vec![Json::from(f64::from_bits(bits)), text.into()].into())]);
        let written = format!("{value:#}");
        prop_assert!(written.is_ascii());
        prop_assert_eq!(json(&written), value);
    }
}
