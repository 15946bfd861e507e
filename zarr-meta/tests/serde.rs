//! Through serde, a value arrives exactly or is an error.

use std::collections::BTreeMap;
use std::fmt::Debug;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rstest::rstest;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use zarr_meta::{
    ArrayMetadata, CodecSpec, DataType, Edges, GridMetadata, GroupMetadata, Json, JsonObject,
    KeyEncoding, OddPart, Oddity, ZarrFormat,
};

const V3_ARRAY: &str = r#"{"zarr_format": 3, "node_type": "array", "shape": [10],
    "data_type": "float32", "fill_value": "0x7fc00001", "chunk_key_encoding": "default",
    "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [4]}},
    "codecs": ["bytes"], "dimension_names": 5, "attributes": {"b": 0.1, "a": [null]},
    "note": {"must_understand": false}}"#;
const V2_ARRAY: &str = r#"{"zarr_format": 2, "shape": [10], "chunks": [4], "dtype": ">i2",
    "fill_value": 7, "order": "F", "filters": null, "compressor": {"id": "zlib", "level": 1},
    "attributes": {"stale": true}}"#;

fn json(text: &str) -> Json {
    Json::parse(text.as_bytes()).unwrap()
}

fn attributes(text: &str) -> JsonObject {
    json(text).into_attributes().unwrap()
}

type Copied<T> = Result<T, Box<dyn std::error::Error>>;

fn through_text<T: Serialize + DeserializeOwned>(value: &T) -> Copied<T> {
    Ok(serde_json::from_reader(&serde_json::to_vec(value)?[..])?)
}

fn through_value<T: Serialize + DeserializeOwned>(value: &T) -> Copied<T> {
    Ok(serde_json::from_value(serde_json::to_value(value)?)?)
}

fn through_cbor<T: Serialize + DeserializeOwned>(value: &T) -> Copied<T> {
    let mut bytes = Vec::new();
    ciborium::into_writer(value, &mut bytes)?;
    Ok(ciborium::from_reader(&bytes[..])?)
}

/// The names of the formats that carry `value`. The others must refuse it.
fn carriers<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: &T) -> String {
    let copies = [
        ("text", through_text(value)),
        ("value", through_value(value)),
        ("cbor", through_cbor(value)),
    ];
    let mut names = Vec::new();
    for (name, copy) in copies {
        if let Ok(copy) = copy {
            assert_eq!(copy, *value, "through {name}");
            names.push(name);
        }
    }
    names.join(" ")
}

const ALL: &str = "text value cbor";

#[rstest]
#[case("[1, 1.0, -0.0, 1e20, 5e-324, 18446744073709551615, -9223372036854775808]", ALL)]
#[case(r#"{"\ud83d\ude00": "\ufdd0dcb0", "\ufdd0fdd0": "\ufdd0"}"#, ALL)]
#[case("[NaN]", "cbor")]
#[case("-Infinity", "cbor")]
#[case("18446744073709551617", "text cbor")]
#[case("-1180591620717411303425", "text cbor")]
#[case("340282366920938463463374607431768211455", "text cbor")]
#[case("340282366920938463463374607431768211457", "")]
#[case(r#""\udcb0""#, "")]
#[case(r#"{"\udcb0": 1}"#, "")]
fn each_format_carries_a_value_or_refuses_it(#[case] text: &str, #[case] formats: &str) {
    assert_eq!(carriers(&json(text)), formats);
}

#[test]
fn a_refusal_names_the_key() {
    let error = serde_json::to_string(&json(r#"{"a": {"valid_range": [0, NaN]}}"#)).unwrap_err();
    assert_eq!(error.to_string(), r#"field "valid_range": strict JSON cannot hold NaN"#);
}

#[test]
fn text_that_looks_like_a_stand_in_stays_text() {
    let value = serde_json::json!({"\u{fdd0}dcb0": "\u{fdd0}d800"});
    let held = json(r#"{"\ufdd0dcb0": "\ufdd0d800"}"#);
    assert_eq!(serde_json::to_value(&held).unwrap(), value);
    assert_eq!(held.deserialize::<Value>().unwrap(), value);
    assert_eq!(Json::from(value), held);
}

#[test]
fn serde_json_text_is_read_as_python_reads_it() {
    let text = r#"[1000000000000000000000000000000000000000001, "\udcb0", 1e+20]"#;
    let [read]: [Json; 1] = serde_json::from_str(&format!("[{text}]")).unwrap();
    assert_eq!(read.to_string(), text);
}

#[test]
fn what_json_lacks_is_refused_from_a_binary_format() {
    let error = |cbor: &[u8]| ciborium::from_reader::<Json, _>(cbor).unwrap_err().to_string();
    assert!(error(&[0x41, 0]).contains("byte array"));
    assert!(error(&[0xa1, 1, 2]).contains("integer"));
    assert!(error(&[0x81; 200]).contains("limit of 128"));
}

#[derive(Debug, PartialEq, Deserialize)]
enum Scale {
    Linear,
    Log(u8),
    Between { low: f32, high: f64 },
}

#[derive(Debug, PartialEq, Deserialize)]
struct Settings {
    missing: Option<f64>,
    id: u128,
    scales: BTreeMap<i8, Scale>,
    rest: Json,
}

#[test]
fn a_type_of_the_callers_gets_what_strict_json_lacks() {
    let rest = r#"[NaN, "\udcb0", 1000000000000000000000000000000000000000001]"#;
    let text = format!(
        r#"{{"missing": -Infinity, "id": 340282366920938463463374607431768211455, "unused": NaN,
        "scales": {{"-1": "Linear", "2": {{"Log": 10}}, "3": {{"Between": {{"low": 0.1, "high": 7}}}}}},
        "rest": {rest}}}"#
    );
    let scales =
        [(-1, Scale::Linear), (2, Scale::Log(10)), (3, Scale::Between { low: 0.1, high: 7.0 })];
    let expected = Settings {
        missing: Some(f64::NEG_INFINITY),
        id: u128::MAX,
        scales: scales.into(),
        rest: json(rest),
    };
    assert_eq!(json(&text).deserialize::<Settings>().unwrap(), expected);
    assert!(json("NaN").deserialize::<Option<f32>>().unwrap().unwrap().is_nan());
    let name: String = json(r#""\udcb0""#).deserialize().unwrap();
    assert_eq!(Json::from(name).to_string(), r#""\udcb0""#);
}

#[test]
fn a_type_that_would_change_the_value_is_refused() {
    fn error<T: DeserializeOwned + Debug>(text: &str) -> String {
        json(text).deserialize::<T>().unwrap_err().to_string()
    }
    assert!(error::<Value>(r#"{"a": [NaN]}"#).contains("NaN can be read only into"));
    assert!(error::<Value>(r#"{"\udcb0": 1}"#).contains("lone surrogate"));
    assert!(error::<Value>("18446744073709551617").contains("out of range"));
    assert!(error::<Option<u8>>("NaN").contains("expected u8"));
    assert!(error::<(u8, u8)>("[1, 2, 3]").contains("invalid length 3"));
    assert_eq!(error::<f64>("9007199254740993"), "f64 cannot hold 9007199254740993");
    assert_eq!(error::<f32>("1e300"), "f32 cannot hold 1e+300");
}

#[test]
fn a_v3_array_is_its_document() {
    let array = ArrayMetadata::from_v3(json(V3_ARRAY)).unwrap();
    assert_eq!(carriers(&array), ALL);
    let written = json(&serde_json::to_string(&array).unwrap());
    assert_eq!(written.to_string(), json(V3_ARRAY).to_string());
}

#[test]
fn v2_nodes_carry_their_other_files() {
    let mut array: ArrayMetadata = serde_json::from_str(V2_ARRAY).unwrap();
    assert_eq!(json(&serde_json::to_string(&array).unwrap()), json(V2_ARRAY));
    array.attributes = attributes(r#"{"units": "K"}"#);
    assert_eq!(carriers(&array), ALL);
    array.attributes = attributes(r#"{"missing": NaN}"#);
    assert_eq!(carriers(&array), "cbor");

    for format in [ZarrFormat::V2, ZarrFormat::V3] {
        let mut group = GroupMetadata::new(format);
        group.attributes = attributes(r#"{"title": "Winds"}"#);
        group.consolidated = Some(attributes(r#"{"u/.zattrs": {}}"#));
        assert_eq!(carriers(&group), ALL);
    }
}

#[test]
fn metadata_that_no_document_can_hold_is_refused() {
    let error = |change: fn(&mut ArrayMetadata)| {
        let mut array = ArrayMetadata::from_v2(json(V2_ARRAY), JsonObject::new()).unwrap();
        change(&mut array);
        serde_json::to_string(&array).unwrap_err().to_string()
    };
    let with_payload = |array: &mut ArrayMetadata| {
        array.data_type = DataType::Float16;
        array.fill_value = Some(vec![1, 0x7e]);
    };
    assert!(error(with_payload).contains("exact bytes"));
    assert!(error(|array| array.dimension_names = Some(vec![None])).contains("cannot store"));
    assert!(error(|array| array.extensions = attributes(r#"{".zattrs": {}}"#)).contains("file"));
    let unread = error(|array| array.oddities.push(Oddity::new(OddPart::Attributes, "cut short")));
    assert!(unread.contains("cut short"), "{unread}");
}

#[test]
fn one_kind_of_node_is_not_read_as_the_other() {
    let error = serde_json::from_str::<GroupMetadata>(V2_ARRAY).unwrap_err().to_string();
    assert!(error.contains("found an array's"), "{error}");
    let error = serde_json::from_str::<ArrayMetadata>(r#"{"zarr_format": 2}"#).unwrap_err();
    assert!(error.to_string().contains("found a group's"), "{error}");
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Recipe {
    format: ZarrFormat,
    data_type: DataType,
    grid: GridMetadata,
    keys: KeyEncoding,
    codecs: Vec<CodecSpec>,
    #[serde(flatten)]
    rest: Json,
}

#[test]
fn parts_are_embedded_as_a_document_spells_them() {
    let text = r#"{"format": 2, "keys": "v2", "owner": "me",
        "data_type": {"name": "fixed_length_utf32", "configuration": {"length_bytes": 12}},
        "grid": {"name": "regular", "configuration": {"chunk_shape": [4]}},
        "codecs": ["crc32c", {"id": "zlib", "level": 1}]}"#;
    let recipe = Recipe {
        format: ZarrFormat::V2,
        data_type: DataType::Utf32(3),
        grid: GridMetadata::new(vec![Edges::Fixed(4)]),
        keys: KeyEncoding::V2('.'),
        codecs: vec![CodecSpec::new("crc32c"), CodecSpec::new("zlib").with("level", 1)],
        rest: json(r#"{"owner": "me"}"#),
    };
    assert_eq!(serde_json::from_str::<Recipe>(text).unwrap(), recipe);
    assert_eq!(json(text).deserialize::<Recipe>().unwrap(), recipe);
    assert_eq!(carriers(&recipe), ALL);
    assert_eq!(carriers(&GridMetadata::new(vec![Edges::Fixed(0)])), "");
    // A data type has no byte order to keep this one in.
    assert!(serde_json::from_str::<DataType>(r#"">f4""#).is_err());
}

fn any_json() -> impl Strategy<Value = Json> {
    let leaf = prop_oneof![
        Just(Json::Null),
        any::<bool>().prop_map(Json::Bool),
        (any::<i128>(), 0..128).prop_map(|(bits, dropped)| Json::Int(bits >> dropped)),
        any::<u64>().prop_map(|bits| Json::Float(f64::from_bits(bits))),
        any::<String>().prop_map(Json::String),
    ];
    leaf.prop_recursive(3, 12, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Json::Array),
            prop::collection::vec(("[a-c]", inner), 0..4).prop_map(Json::object),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_value_changes_on_the_way(value in any_json()) {
        prop_assert!(carriers(&value).contains("cbor"));
        prop_assert_eq!(&value.deserialize::<Json>().unwrap(), &value);
        if let Ok(strict) = value.deserialize::<Value>() {
            prop_assert_eq!(Json::from(strict), value);
        }
    }
}
