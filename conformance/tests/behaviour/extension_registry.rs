//! The extension registry's codecs and types, with bytes worked out from its text.

use rstest::rstest;
use zarr_array::meta::Number;
use zarr_array::store::MemoryStore;
use zarr_array::{Array, ArrayBuilder, CodecSpec, DataType, Result, Values, s};

use crate::support::*;

fn codec(name: &str, settings: &str) -> CodecSpec {
    CodecSpec::from_v3(json(format!(r#"{{"name": "{name}", "configuration": {{{settings}}}}}"#)))
        .unwrap()
}

/// Writes `numbers` as one chunk, and returns its bytes and what is read from it.
fn through(
    data_type: &str,
    numbers: &[f64],
    codecs: impl FnOnce(ArrayBuilder) -> ArrayBuilder,
) -> Result<(Vec<u8>, Vec<f64>)> {
    let data_type: DataType = data_type.parse().unwrap();
    let element = |&number: &f64| {
        let mut element = data_type.default_element();
        let number =
            if data_type.is_float() { Number::Float(number) } else { Number::Int(number as i128) };
        data_type.store(number, &mut element).unwrap();
        element
    };
    let (store, shape) = (MemoryStore::default(), [numbers.len() as u64]);
    codecs(Array::builder(shape, data_type.clone()).chunks(shape).compressors([]))
        .create(&store)?;
    let array = Array::open(&store)?;
    let bytes: Vec<u8> = numbers.iter().flat_map(element).collect();
    array.write(.., &Values::from_bytes(data_type.clone(), &shape, bytes)?)?;
    let read: Values = array.read(..)?;
    let back = read.elements().map(|element| data_type.load(element).unwrap().to_f64());
    Ok((get(&store, "c/0").into(), back.collect()))
}

#[rstest]
#[case("bool", "", &[1., 0., 1., 1., 0., 0., 0., 0., 1.], &[0b1101, 1])]
#[case("bool", r#""padding_encoding": "first_byte""#, &[0., 1., 1.], &[5, 0b110])]
#[case("bool", r#""padding_encoding": "last_byte""#, &[0., 1., 1.], &[0b110, 5])]
#[case("int2", "", &[-2., -1., 0., 1., 1.], &[0b0100_1110, 1])]
#[case("int4", "", &[-8., 7., -1.], &[0x78, 0x0f])]
#[case("float4_e2m1fn", "", &[0.5, -6.], &[0xf1])]
#[case("float6_e2m3fn", "", &[1., -7.5], &[0b1100_1000, 0b1111])]
#[case("uint16", r#""last_bit": 11"#, &[0xabc as f64, 0x123 as f64], &[0xbc, 0x3a, 0x12])]
#[case("int16", r#""first_bit": 2, "last_bit": 5"#, &[-4., 28.], &[0x7f])]
#[case("float32", r#""first_bit": 16"#, &[1., -2.], &[0x80, 0x3f, 0, 0xc0])]
fn packbits(
    #[case] data_type: &str,
    #[case] settings: &str,
    #[case] numbers: &[f64],
    #[case] bytes: &[u8],
) {
    let stored =
        through(data_type, numbers, |builder| builder.serializer(codec("packbits", settings)));
    assert_eq!(stored.unwrap(), (bytes.into(), numbers.into()));
}

#[test]
fn the_upper_bits_of_a_small_type_are_ignored() {
    let document = v3_document(r#""data_type": "int4", "codecs": ["bytes"]"#);
    let array = Array::open(&stored(&document, &[0xff, 0x0f, 0xf1, 0x07])).unwrap();
    assert_eq!(array.read::<Values>(s![..4]).unwrap().to_bytes()[..], [0x0f, 0x0f, 1, 7]);
}

#[rstest]
#[case("[[0, 1]]", "[0]", [0, 1, 2, 3, 4, 5])]
#[case("[3, -1]", "[1, 0]", [0, 2, 4, 1, 3, 5])]
#[case("[[0], [], [1]]", "[2, 1, 0]", [0, 3, 1, 4, 2, 5])]
fn reshape_keeps_the_order_for_the_codec_after_it(
    #[case] shape: &str,
    #[case] order: &str,
    #[case] bytes: [u8; 6],
) {
    let store = MemoryStore::default();
    let filters = [
        codec("reshape", &format!(r#""shape": {shape}"#)),
        codec("transpose", &format!(r#""order": {order}"#)),
    ];
    bytes_array(&[2, 3]).chunks([2, 3]).filters(filters).create(&store).unwrap();
    let array = Array::open(&store).unwrap();
    array.write(.., [0_u8, 1, 2, 3, 4, 5]).unwrap();
    assert_eq!(get(&store, "c/0/0")[..], bytes);
    assert_eq!(array.read::<Vec<u8>>(s![.., 1]).unwrap(), [1, 4]);
}

#[rstest]
fn a_reshape_that_cannot_hold_is_refused(
    #[values("[4]", "[4, -1]", "[-1, -1]", "[[1], [0]]", "[[2]]", "[3, [0]]", "[0]")] shape: &str,
) {
    let builder = bytes_array(&[2, 3])
        .chunks([2, 3])
        .filters([codec("reshape", &format!(r#""shape": {shape}"#))]);
    assert_fails(builder.create(&MemoryStore::default()), &["reshape"]);
}

#[rstest]
#[case(r#""data_type": "int8""#, &[0.5, 1.5, -2.5], &[0., 2., -2.])]
#[case(r#""data_type": "int8", "rounding": "nearest-away""#, &[0.5, -2.5], &[1., -3.])]
#[case(r#""data_type": "int4", "out_of_range": "wrap""#, &[8., -9.], &[-8., 7.])]
#[case(r#""data_type": "uint2", "out_of_range": "clamp""#, &[8., -9.], &[3., 0.])]
#[case(r#""data_type": "float16", "rounding": "towards-zero""#, &[65530., -2049.], &[65504., -2048.])]
#[case(r#""data_type": "float16", "out_of_range": "clamp""#, &[1e9], &[f64::INFINITY])]
#[case(r#""data_type": "float4_e2m1fn", "out_of_range": "clamp""#, &[1e9, 2.5], &[6., 2.])]
#[case(r#""data_type": "float8_e4m3", "rounding": "towards-positive""#, &[1.01, -1.01], &[1.125, -1.])]
fn cast_value(#[case] settings: &str, #[case] numbers: &[f64], #[case] back: &[f64]) {
    let stored =
        through("float64", numbers, |builder| builder.filters([codec("cast_value", settings)]));
    assert_eq!(stored.unwrap().1, back);
}

#[rstest]
#[case("float64", "cast_value", r#""data_type": "uint8""#, f64::NAN)]
#[case("float64", "cast_value", r#""data_type": "float16""#, 1e9)]
#[case("float64", "cast_value", r#""data_type": "float8_e4m3fnuz""#, f64::INFINITY)]
#[case("float16", "scale_offset", r#""scale": 10"#, 60000.)]
#[case("int8", "scale_offset", r#""offset": -100, "scale": -1"#, 28.)]
fn what_a_step_cannot_hold_is_an_error(
    #[case] data_type: &str,
    #[case] name: &str,
    #[case] settings: &str,
    #[case] number: f64,
) {
    assert_fails(
        through(data_type, &[number], |builder| builder.filters([codec(name, settings)])),
        &[name],
    );
}

#[rstest]
#[case("r16", "[1, 2]", &[1, 2])]
#[case("complex_float64", "[0, 2]", &[0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x40])]
#[case("complex_bfloat16", r#"[1, "NaN"]"#, &[0x80, 0x3f, 0xc0, 0x7f])]
#[case("complex_float16", r#"["-Infinity", "0x0001"]"#, &[0, 0xfc, 1, 0])]
#[case("complex_float6_e3m2fn", "[28, -0.25]", &[0x1f, 0x24])]
#[case("float8_e4m3fnuz", r#""NaN""#, &[0x80])]
#[case("float8_e5m2", r#""Infinity""#, &[0x7c])]
#[case("float8_e8m0fnu", "1", &[127])]
#[case("int2", "-1", &[3])]
fn fill_values(#[case] data_type: &str, #[case] fill: &str, #[case] element: &[u8]) {
    let document = v3_document(&format!(r#""data_type": "{data_type}", "fill_value": {fill}"#));
    let array = Array::open(&stored(&document, &[])).unwrap();
    assert_eq!(array.read::<Values>(s![4]).unwrap().to_bytes()[..], *element);
}
