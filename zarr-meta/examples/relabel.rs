//! Changes the units in the documents of an array, in either format, and leaves all else alone.

use std::collections::BTreeMap;
use std::error::Error;

use zarr_meta::{ArrayMetadata, Json, JsonObject, NodeKind, ZarrFormat};

/// The files in a node's folder, by name.
type Folder = BTreeMap<&'static str, String>;

const V3: &str = r#"{
  "zarr_format": 3, "node_type": "array", "shape": [365], "data_type": "float32",
  "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [30]}},
  "chunk_key_encoding": "default", "fill_value": "NaN", "codecs": ["a_codec_of_the_future"],
  "attributes": {"units": "degK", "missing": NaN, "run": 1180591620717411303425}
}"#;

const V2: &str = r#"{
  "zarr_format": 2, "shape": [365], "chunks": [30], "dtype": "<f4",
  "fill_value": "NaN", "order": "C", "filters": null, "compressor": null
}"#;
const V2_ATTRIBUTES: &str = r#"{"units": "degK", "missing": NaN, "run": 1180591620717411303425}"#;

fn parse(folder: &Folder, name: &str) -> Result<Json, zarr_meta::Error> {
    folder.get(name).map_or(Ok(Json::Null), |text| Json::parse(text.as_bytes()))
}

fn set_units(folder: &mut Folder, kind: NodeKind, units: &str) -> Result<(), zarr_meta::Error> {
    if kind.zarr_format() == ZarrFormat::V2 {
        let mut attributes = parse(folder, ".zattrs")?.into_attributes()?;
        attributes.insert("units".into(), units.into());
        folder.insert(".zattrs", format!("{:#}", Json::from(attributes)));
        return Ok(());
    }
    let mut document = parse(folder, kind.file_name())?;
    document.attributes_mut()?.insert("units".into(), units.into());
    folder.insert(kind.file_name(), format!("{document:#}"));
    Ok(())
}

fn open(folder: &Folder, kind: NodeKind) -> Result<ArrayMetadata, zarr_meta::Error> {
    let document = parse(folder, kind.file_name())?;
    match kind.zarr_format() {
        ZarrFormat::V2 => {
            ArrayMetadata::from_v2(document, parse(folder, ".zattrs")?.into_attributes()?)
        }
        ZarrFormat::V3 => ArrayMetadata::from_v3(document),
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let wanted = JsonObject::from([
        ("units".into(), "K".into()),
        ("missing".into(), f64::NAN.into()),
        ("run".into(), Json::Int((1 << 70) + 1)),
    ]);
    for document in [V3, V2] {
        let kind = NodeKind::of_bytes(document.as_bytes())?;
        let mut folder = Folder::from([(kind.file_name(), document.to_owned())]);
        if kind == NodeKind::V2Array {
            folder.insert(".zattrs", V2_ATTRIBUTES.to_owned());
        }
        let mut expected = open(&folder, kind)?;
        expected.attributes = wanted.clone();

        set_units(&mut folder, kind, "K")?;

        let array = open(&folder, kind)?;
        assert_eq!(array, expected);
        println!("{kind:?} of {} now has {}", array.data_type, Json::from(array.attributes));
    }
    Ok(())
}
