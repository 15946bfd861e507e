//! Filters round, and refuse what does not fit.

use rstest::rstest;
use zarr_array::meta::Number;
use zarr_array::store::MemoryStore;
use zarr_array::{Array, ArrayBuilder, CodecSpec, DataType, Values, ZarrFormat, s};

use crate::support::*;

const NAN: f64 = f64::NAN;
const INF: f64 = f64::INFINITY;
const PACK: &str = r#""id": "fixedscaleoffset", "offset": 0, "scale": 100, "astype": "<i2""#;

fn filter(settings: &str, format: ZarrFormat) -> CodecSpec {
    let mut spec = CodecSpec::from_v2(json(format!("{{{settings}}}"))).unwrap();
    if format == ZarrFormat::V3 {
        spec.name.insert_str(0, "numcodecs.");
    }
    spec
}

/// What comes back from an array of `code` that `change` has set up.
fn through(
    code: &str,
    numbers: &[f64],
    change: impl Fn(ArrayBuilder) -> ArrayBuilder,
) -> zarr_array::Result<Vec<f64>> {
    let data_type: DataType = code.parse().unwrap();
    let size = data_type.size().unwrap();
    let mut bytes = vec![0; numbers.len() * size];
    for (element, &number) in bytes.chunks_mut(size).zip(numbers) {
        data_type.store(Number::Float(number), element);
    }
    let shape = [numbers.len() as u64];
    let array =
        change(Array::builder(shape, data_type.clone())).create(&MemoryStore::default()).unwrap();
    array.write(.., Values::from_bytes(data_type.clone(), &shape, bytes).unwrap())?;
    let back: Values = array.read(..).unwrap();
    Ok(back.elements().map(|element| data_type.load(element).unwrap().to_f64()).collect())
}

#[rstest]
#[case("<f8", PACK, &[327.68])]
#[case("<f4", PACK, &[1., -327.69])]
#[case("<f2", PACK, &[400.])]
#[case("<f8", PACK, &[1., NAN])]
#[case("<f4", PACK, &[INF])]
#[case("<i4", PACK, &[328.])]
#[case::overflow_before_the_cast("|i1", PACK, &[2.])]
#[case("<f8", r#""id": "fixedscaleoffset", "offset": 10, "scale": 1, "astype": "|u1""#, &[9.])]
#[case("<f8", r#""id": "fixedscaleoffset", "offset": 0, "scale": 0, "astype": "|u1""#, &[9.])]
#[case("<f4", r#""id": "fixedscaleoffset", "offset": 0, "scale": 100"#, &[1e37])]
#[case::overflow_on_the_way_back("|u1", r#""id": "fixedscaleoffset", "offset": 0, "scale": 0.1"#, &[255.])]
#[case("<i8", r#""id": "astype", "encode_dtype": "<i2""#, &[70000.])]
#[case("<i2", r#""id": "astype", "encode_dtype": "<u2""#, &[-1.])]
#[case("<i4", r#""id": "astype", "encode_dtype": "<f4""#, &[16_777_217.])]
#[case("<i4", r#""id": "astype", "encode_dtype": "|b1""#, &[2.])]
#[case("<f8", r#""id": "astype", "encode_dtype": "<i8""#, &[NAN])]
#[case("<f8", r#""id": "astype", "encode_dtype": "<i8""#, &[1e19])]
#[case("<f8", r#""id": "astype", "encode_dtype": "<f4""#, &[1e39])]
#[case("<f8", r#""id": "quantize", "digits": 1, "astype": "<f2""#, &[70000.])]
#[case("<f4", r#""id": "quantize", "digits": 3"#, &[1e37])]
#[case::a_step_to_the_fill_value("<i4", r#""id": "delta", "astype": "|i1""#, &[100., 200., 0.])]
#[case("<f8", r#""id": "delta", "astype": "<f4""#, &[1., 1e39])]
#[case("<f8", r#""id": "delta", "astype": "<i2""#, &[1., 1.5, 2.])]
#[case("<f8", r#""id": "delta""#, &[-1e308, 1e308])]
#[case("<f8", r#""id": "delta""#, &[INF, INF])]
#[case("<f4", r#""id": "bitround", "keepbits": 5"#, &[f32::MIN.into()])]
#[case("<f4", r#""id": "bitround", "keepbits": 0"#, &[NAN])]
fn what_does_not_fit_is_refused(
    #[case] code: &str,
    #[case] settings: &str,
    #[case] numbers: &[f64],
    #[values(ZarrFormat::V2, ZarrFormat::V3)] format: ZarrFormat,
) {
    let change =
        |builder: ArrayBuilder| builder.zarr_format(format).filters([filter(settings, format)]);
    assert_fails(through(code, numbers, change), &["cannot encode"]);
}

#[rstest]
#[case("<f8", PACK, &[327.674, -327.68, 0.016], &[327.67, -327.68, 0.02])]
#[case("<i4", r#""id": "fixedscaleoffset", "offset": 0, "scale": 0.25"#, &[7., 9.], &[8., 8.])]
#[case("<f8", r#""id": "fixedscaleoffset", "offset": 0, "scale": 2"#, &[INF, 0.4], &[INF, 0.5])]
#[case("<f8", r#""id": "astype", "encode_dtype": "<f4""#, &[0.1, -INF], &[0.1_f32.into(), -INF])]
#[case("<f8", r#""id": "astype", "encode_dtype": "|u1""#, &[255.9, -0.9], &[255., 0.])]
#[case("<f8", r#""id": "quantize", "digits": 1"#, &[0.1, INF], &[0.125, INF])]
#[case("<f4", r#""id": "bitround", "keepbits": 1"#, &[2.9, INF], &[3., INF])]
#[case::bytes_that_come_back("<f8", r#""id": "delta", "dtype": "<i8""#, &[0.1, 7.], &[0.1, 7.])]
fn what_fits_is_rounded(
    #[case] code: &str,
    #[case] settings: &str,
    #[case] numbers: &[f64],
    #[case] expected: &[f64],
) {
    let change = |builder: ArrayBuilder| {
        builder.zarr_format(ZarrFormat::V2).filters([filter(settings, ZarrFormat::V2)])
    };
    assert_eq!(through(code, numbers, change).unwrap(), expected);
}

#[test]
fn a_filter_for_another_type_may_change_nothing() {
    let for_floats = filter(&format!(r#"{PACK}, "dtype": "<f8""#), ZarrFormat::V3);
    assert_fails(through("<i8", &[3.], |it| it.filters([for_floats.clone()])), &["<f8", "<i8"]);
}

#[rstest]
#[case("uint16", "last_bit", 11, 4096.)]
#[case("int16", "last_bit", 11, 2048.)]
#[case("float32", "last_bit", 30, -1.)]
#[case("float32", "first_bit", 23, NAN)]
fn packbits_drops_only_low_bits(
    #[case] code: &str,
    #[case] key: &str,
    #[case] bit: u8,
    #[case] number: f64,
) {
    let change = |it: ArrayBuilder| it.serializer(CodecSpec::new("packbits").with(key, bit));
    assert_eq!(through(code, &[2.], change).unwrap(), [2.]);
    assert_fails(through(code, &[2., number], change), &["does not fit the bits"]);
}

#[rstest]
#[case::chunks(|it: ArrayBuilder| it)]
#[case::shards(|it: ArrayBuilder| it.shards([4, 6]))]
#[case::fortran(|it: ArrayBuilder| it.zarr_format(ZarrFormat::V2).fortran_order(true))]
fn a_fill_value_that_does_not_fit_may_only_pad(#[case] change: fn(ArrayBuilder) -> ArrayBuilder) {
    let builder = Array::builder([3, 4], DataType::Float64).chunks([2, 3]).fill_value(NAN);
    let builder = change(builder.filters([filter(PACK, ZarrFormat::V3)]));
    let mut array = builder.create(&MemoryStore::default()).unwrap();
    assert_fails(array.write(s![2, 0], 1.), &["NaN does not fit int16", "fill value"]);
    assert!(array.read::<Vec<f64>>(..).unwrap().iter().all(|value| value.is_nan()));

    array.write(.., 1.).unwrap();
    array.write(s![2, 3], 2.).unwrap();
    assert_fails(array.write(s![2, 0], NAN), &["does not fit"]);
    assert_fails(array.resize([3, 5]), &["does not fit"]);
    array.append(0, [3.; 8]).unwrap();
    let mut stream = array.stream(0).unwrap();
    stream.push([4.; 8]).unwrap();
    stream.finish().unwrap();
    array.refresh().unwrap();
    let expected = [&[1.; 11][..], &[2.], &[3.; 8], &[4.; 8]].concat();
    assert_eq!(array.read::<Vec<f64>>(..).unwrap(), expected);
}

#[test]
fn a_fill_value_that_is_no_label_may_only_pad() {
    let document = v2_document(
        r#""shape": [3], "dtype": "<U1", "fill_value": "?", "filters": [{"id": "categorize", "labels": ["a"]}]"#,
    );
    let array = Array::open(&stored(&document, &[1; 4])).unwrap();
    array.write(.., ["a", "", "a"]).unwrap();
    assert_fails(array.write(s![1], "?"), &["labels", "fill value"]);
}
