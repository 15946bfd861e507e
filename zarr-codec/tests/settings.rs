//! Numbers that strict JSON lacks reach a codec as they are, and never pass for `null`.

use serde::de::DeserializeOwned;
use zarr_codec::{ChunkType, Fault, Settings};
use zarr_meta::{CodecSpec, DataType, Json};

fn read<T: DeserializeOwned>(text: &str) -> Result<T, Fault> {
    let mut spec = CodecSpec::new("example").with("value", Json::parse(text.as_bytes())?);
    let chunk = ChunkType::new(DataType::UInt8, 1);
    Ok(Settings::read(&mut spec, &chunk, |settings| settings.required("value"))?.0)
}

#[test]
fn a_float_setting_can_be_infinite_or_nan() {
    assert_eq!(read::<f64>("-Infinity").unwrap(), f64::NEG_INFINITY);
    assert!(read::<f32>(r#""NaN""#).unwrap().is_nan());
}

#[test]
fn nan_is_not_an_absent_integer() {
    let error = read::<Option<u32>>("NaN").unwrap_err().to_string();
    assert!(error.contains(r#"setting "value""#) && error.contains("NaN"), "{error}");
}

#[test]
fn other_spellings_of_integers_count_as_plain() {
    assert_eq!(read::<Vec<u8>>(r#"[3.0, "4", true]"#).unwrap(), [3, 4, 1]);
}
