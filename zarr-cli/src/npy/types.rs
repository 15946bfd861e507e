//! Data types as `.npy` files describe them.

use anyhow::{Result, bail, ensure};
use zarr_array::meta::{ByteOrder, Field};
use zarr_array::{DataType, Json};

/// The type that NumPy saves `data_type` as. It has no codes for those of `ml_dtypes`, and saves
/// them as opaque bytes.
pub fn as_saved(data_type: &DataType) -> DataType {
    if let DataType::Struct(fields) = data_type {
        let saved = |field: &Field| Field {
            name: field.name.clone(),
            data_type: as_saved(&field.data_type),
        };
        return DataType::Struct(fields.iter().map(saved).collect());
    }
    let code = data_type.to_numpy(&ByteOrder::Little);
    let has_code = code.as_str().is_some_and(|code| code.starts_with(['<', '|']) && code != "<c4");
    match data_type.size() {
        Some(size) if !has_code => DataType::Raw(size),
        _ => data_type.clone(),
    }
}

/// The data type that a file's header describes.
pub struct Described {
    /// The type with an extra field for each gap in a record.
    pub padded: DataType,
    pub order: ByteOrder,
    pub packed: DataType,
    /// For each field or gap in turn, its size and whether it holds a value.
    parts: Vec<(usize, bool)>,
}

impl Described {
    pub fn parse(description: &Json) -> Result<Self> {
        let (padded, order) = DataType::from_numpy(&standard(description)?)?;
        let mut parts = Vec::new();
        let packed = without_gaps(&padded, description, &mut parts);
        Ok(Self { padded, order, packed, parts })
    }

    /// Takes the gaps out of whole records.
    pub fn pack(&self, mut padded: &[u8]) -> Vec<u8> {
        let mut packed = Vec::with_capacity(padded.len());
        for &(size, is_value) in self.parts.iter().cycle() {
            let Some(part) = padded.split_off(..size) else { break };
            packed.extend_from_slice(if is_value { part } else { &[] });
        }
        packed
    }
}

/// Replaces the codes that are not NumPy's own.
fn standard(description: &Json) -> Result<Json> {
    let Some(fields) = description.as_array() else {
        return Ok(match description.as_str().unwrap_or_default() {
            "|O" => bail!("it holds pickled Python objects"),
            // `ml_dtypes` gives these for the few types that it does not call opaque.
            "<f1" | "|f1" => "float8_e5m2".into(),
            "<W4" => "|V4".into(),
            _ => description.clone(),
        });
    };
    fields.iter().map(standard_field).collect()
}

fn standard_field(field: &Json) -> Result<Json> {
    let mut parts = field.as_array().unwrap_or_default().to_vec();
    ensure!(parts.len() >= 2, "a field has no name and type");
    parts[1] = standard(&parts[1])?;
    Ok(parts.into())
}

fn without_gaps(padded: &DataType, description: &Json, parts: &mut Vec<(usize, bool)>) -> DataType {
    let (DataType::Struct(fields), Some(described)) = (padded, description.as_array()) else {
        parts.push((padded.size().unwrap_or(0), true));
        return padded.clone();
    };
    let mut kept = Vec::new();
    for (Field { name, data_type }, described) in fields.iter().zip(described) {
        match described.as_array().unwrap_or_default() {
            [given_name, description] if given_name.as_str() != Some("") => {
                let data_type = without_gaps(data_type, description, parts);
                kept.push(Field { name: name.clone(), data_type });
            }
            _ => parts.push((data_type.size().unwrap_or(0), false)),
        }
    }
    DataType::Struct(kept)
}
