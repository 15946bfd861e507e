//! Metadata and chunks as other programs and editors leave them.

use rstest::rstest;
use zarr_array::store::MemoryStore;
use zarr_array::{Array, Group, Json, Result, Values, ZarrFormat, s};

use crate::support::*;

const V2: &str = r#""zarr_format": 2, "shape": [3], "chunks": [2], "dtype": "|u1", "fill_value": 0, "order": "C",
    "compressor": null, "filters": null"#;
const V3: &str = r#""zarr_format": 3, "node_type": "array", "shape": [3], "data_type": "uint8", "fill_value": 0,
    "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [2]}},
    "chunk_key_encoding": {"name": "default"}, "codecs": [{"name": "bytes"}]"#;

/// Of repeated keys the last counts, so `changes` override the base.
fn open(store: &MemoryStore, base: &str, changes: &str) -> Result<Array> {
    put(store, if base == V2 { ".zarray" } else { "zarr.json" }, format!("{{{base}, {changes}}}"));
    Array::open(store)
}

#[rstest]
#[case(V2, r#""dtype": ">u1""#)]
#[case(V2, r#""fill_value": 0.0"#)]
#[case(V2, r#""fill_value": "0""#)]
#[case(V2, r#""fill_value": null"#)]
#[case(V2, r#""filters": []"#)]
#[case(V2, r#""dimension_separator": null"#)]
#[case(V2, r#""compressor": {"id": "blosc", "cname": "lz4", "clevel": 5, "shuffle": -1}"#)]
#[case(V2, r#""compressor": {"id": "zstd", "level": 1}"#)]
#[case(V2, r#""compressor": {"id": "zstd", "level": 1, "checksum": false}"#)]
#[case(V2, r#""compressor": {"id": "zlib", "level": "1"}"#)]
#[case(V3, r#""dimension_names": null"#)]
#[case(V3, r#""data_type": "bool""#)]
#[case(V3, r#""data_type": {"name": "uint8", "configuration": {}}"#)]
#[case(V3, r#""codecs": [{"name": "bytes", "configuration": {}}, "crc32c"]"#)]
#[case(V3, r#""codecs": [{"name": "sharding_indexed", "configuration": {"chunk_shape": [1], "codecs": ["bytes"]}}]"#)]
fn variations_open_and_work(#[case] base: &str, #[case] changes: &str) {
    let array = open(&MemoryStore::default(), base, changes).unwrap();
    array
        .write(s![1], Values::from_bytes(array.data_type().clone(), &[], vec![1]).unwrap())
        .unwrap();
    assert_eq!(array.read::<Values>(..).unwrap().to_bytes()[..], [0, 1, 0]);
}

#[rstest]
#[case(r#""dtype": "|O", "filters": [{"id": "vlen-utf8"}]"#, "0")]
#[case(r#""dtype": "|O", "filters": [{"id": "vlen-utf8"}], "fill_value": null"#, "")]
#[case(r#""dtype": "<U2""#, "")]
fn v2_strings_with_a_fill_value_that_is_no_string(#[case] changes: &str, #[case] expected: &str) {
    assert_eq!(
        open(&MemoryStore::default(), V2, changes).unwrap().read::<String>(s![0]).unwrap(),
        expected
    );
}

#[test]
fn chunks_of_no_length_on_an_axis_of_none() {
    let mut array = open(&MemoryStore::default(), V2, r#""shape": [0], "chunks": [0]"#).unwrap();
    assert!(all(&array).is_empty());
    array.append(0, [1_u8, 2]).unwrap();
    assert_eq!(all(&array), [1, 2]);
}

#[rstest]
#[case(V2, "_nczarr_array", r#"{"dimrefs": ["/x"]}"#)]
#[case(V3, "novelty", r#"{"must_understand": false, "a": 1}"#)]
#[case(V3, "storage_transformers", r#"[{"name": "mirror", "must_understand": false}]"#)]
#[case(
    V3,
    "codecs",
    r#"[{"name": "bytes"}, {"name": "note", "configuration": {"a": 1}, "must_understand": false}]"#
)]
#[case(V3, "attributes", r#"{"a": [NaN, -Infinity, 1180591620717411303424, 1e400]}"#)]
fn what_may_be_ignored_survives_a_rewrite(
    #[case] base: &str,
    #[case] field: &str,
    #[case] value: &str,
) {
    let store = MemoryStore::default();
    open(&store, base, &format!(r#""{field}": {value}"#)).unwrap().resize([4]).unwrap();
    let document = Json::parse(&contents(&store).pop_first().unwrap().1).unwrap();
    assert_eq!(document.get(field), Some(&Json::parse(value.as_bytes()).unwrap()));
}

#[rstest]
#[case(r#""novelty": {"a": 1}"#, "novelty")]
#[case(r#""codecs": ["bytes", "lzham"]"#, "lzham")]
#[case(r#""data_type": "posit8""#, "posit8")]
#[case(r#""storage_transformers": [{"name": "mirror"}]"#, "mirror")]
fn what_is_unknown_is_named_and_the_group_still_lists(#[case] changes: &str, #[case] name: &str) {
    let store = MemoryStore::default();
    put(
        &store,
        "zarr.json",
        r#"{"zarr_format": 3, "node_type": "group", "consolidated_metadata": null}"#,
    );
    put(&store, "odd/zarr.json", format!("{{{V3}, {changes}}}"));
    put(&store, "plain/zarr.json", format!("{{{V3}}}"));
    let mut root = Group::open(&store).unwrap();
    let [(_, odd), (_, plain)] = <[_; 2]>::try_from(root.members().unwrap()).unwrap();
    assert_fails(odd, &["odd/zarr.json", "unsupported", name]);
    plain.unwrap();
    root.consolidate().unwrap();
    assert_eq!(
        root.metadata().consolidated.as_ref().unwrap()["odd"],
        Json::parse(&get(&store, "odd/zarr.json")).unwrap()
    );
}

#[test]
fn a_document_saved_by_an_editor_reads_like_a_clean_one() {
    let store = MemoryStore::default();
    let clean = bytes_array(&[3]).attribute("né", "日本").create(&store).unwrap();
    let mut fields = clean.metadata().to_json().as_object().unwrap().clone();
    fields.reverse();
    let text = format!("{:#}\n", Json::from(fields))
        .replace("\\u00e9", "é")
        .replace('\n', "\r\n")
        .replace("  ", "\t");
    put(&store, "zarr.json", format!("\u{feff}{text}"));
    assert_eq!(Array::open(&store).unwrap().metadata(), clean.metadata());

    put(
        &store,
        "zarr.json",
        Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes)),
    );
    assert_fails(Array::open(&store), &["zarr.json", "UTF-8"]);
}

#[test]
fn v3_wins_where_a_folder_has_both() {
    let store = MemoryStore::default();
    assert_eq!(
        open(&store, V2, r#""shape": [2]"#).unwrap().metadata().zarr_format(),
        ZarrFormat::V2
    );
    assert_eq!(open(&store, V3, r#""shape": [3]"#).unwrap().shape(), [3]);
}

#[test]
fn a_zstd_frame_with_no_content_size_decodes() {
    // By the format's specification: magic, no flags, a window of 1 KiB, and one last raw block.
    let frame = |body: &[u8]| {
        [&[0x28, 0xb5, 0x2f, 0xfd, 0, 0, (body.len() as u8) << 3 | 1, 0, 0], body].concat()
    };
    let store = MemoryStore::default();
    put(&store, "c/0", frame(&[7, 8]));
    assert_eq!(all(&open(&store, V3, r#""codecs": ["bytes", "zstd"]"#).unwrap()), [7, 8, 0]);
    put(&store, "c/0", [frame(b"\x02\0\0\0\x01\0\0\0a"), frame(b"\x01\0\0\0b")].concat());
    let strings = open(
        &store,
        V3,
        r#""data_type": "string", "fill_value": "", "codecs": ["vlen-utf8", "zstd"]"#,
    )
    .unwrap();
    assert_eq!(strings.read::<Vec<String>>(..).unwrap(), ["a", "b", ""]);
}
