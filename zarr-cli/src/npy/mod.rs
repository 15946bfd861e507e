//! NumPy's `.npy` files.

mod header;
mod types;

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, bail};
use zarr_array::meta::ByteOrder;
use zarr_array::values::c_strides;
use zarr_array::{Bytes, DataType, Values, ValuesRef};

use header::Header;
use types::{Described, as_saved};

/// The contents of a file.
pub struct Npy {
    /// The values. Their axes are reversed if the file is in Fortran order.
    values: Values,
    fortran_order: bool,
}

impl Npy {
    /// `-` is standard input. The values get the type `target`, if that is saved as they are.
    pub fn read(path: &Path, target: Option<&DataType>) -> Result<Self> {
        let file = Self::open(path, target)
            .with_context(|| format!("cannot read {path:?} as a .npy file"))?;
        let Some(target) = target else { return Ok(file) };
        Ok(Self { values: convert_strings(file.values, target)?, ..file })
    }

    fn open(path: &Path, target: Option<&DataType>) -> Result<Self> {
        if path == "-" {
            return Self::parse(io::stdin().lock(), target);
        }
        Self::parse(BufReader::new(File::open(path)?), target)
    }

    pub fn parse(mut reader: impl Read, target: Option<&DataType>) -> Result<Self> {
        let Header { description, fortran_order, shape } = Header::read(&mut reader)?;
        let described = Described::parse(&description)?;
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes)?;
        described.padded.swap_bytes(&described.order, &mut bytes);

        let mut stored_shape = shape.clone();
        if fortran_order {
            stored_shape.reverse();
        }
        let len = bytes.len();
        let Ok(values) = Values::from_bytes(described.padded.clone(), &stored_shape, bytes) else {
            bail!(
                "{len} bytes of data do not fit its header's shape {shape:?} of {}",
                described.padded
            )
        };
        Ok(Self { values: with_final_type(values, &described, target)?, fortran_order })
    }

    pub fn data_type(&self) -> &DataType {
        self.values.data_type()
    }

    pub fn shape(&self) -> Vec<u64> {
        let axes = self.values.shape().iter().copied();
        if self.fortran_order { axes.rev().collect() } else { axes.collect() }
    }

    pub fn view(&self) -> Result<ValuesRef<'_>> {
        if !self.fortran_order {
            return Ok(self.values.view());
        }
        let strides = Vec::from_iter(c_strides(self.values.shape()).into_iter().rev());
        Ok(self.values.view().strided(&self.shape(), &strides)?)
    }
}

/// Gives the values the type `target` if NumPy saves that as they are, with or without the gaps in
/// their records. Otherwise they only lose those gaps.
fn with_final_type(
    values: Values,
    described: &Described,
    target: Option<&DataType>,
) -> Result<Values> {
    let target_if_saved_as = |saved: &DataType| target.filter(|target| as_saved(target) == *saved);
    let (data_type, bytes) = match target_if_saved_as(&described.padded) {
        Some(target) if *target != described.padded => (target, values.to_bytes().into()),
        None if described.packed != described.padded => {
            let data_type = target_if_saved_as(&described.packed).unwrap_or(&described.packed);
            (data_type, described.pack(&values.to_bytes()))
        }
        _ => return Ok(values),
    };
    Ok(Values::from_bytes(data_type.clone(), values.shape(), bytes)?)
}

/// A file has only fixed-width text and bytes, so those are fitted to the array's kind.
fn convert_strings(values: Values, target: &DataType) -> Result<Values> {
    use DataType::{NullTerminated, Utf32};
    let shape = values.shape().to_vec();
    Ok(match (values.data_type(), target) {
        (given, _) if given == target => values,
        (Utf32(_) | DataType::String, Utf32(_) | DataType::String) => {
            Values::new(target.clone(), &shape, values.into_vec::<String>()?)?
        }
        (NullTerminated(_) | DataType::Bytes, NullTerminated(_) | DataType::Bytes) => {
            Values::new(target.clone(), &shape, values.into_vec::<Bytes>()?)?
        }
        _ => values,
    })
}

/// Variable-length values as the narrowest fixed-width type that holds them all.
pub fn with_fixed_width(values: Values) -> Result<Values> {
    let widest = |width: fn(&[u8]) -> usize| values.elements().map(width).max().unwrap_or(0).max(1);
    let target = match values.data_type() {
        DataType::String => {
            DataType::Utf32(widest(|text| String::from_utf8_lossy(text).chars().count()))
        }
        DataType::Bytes if values.elements().any(|bytes| bytes.ends_with(&[0])) => {
            bail!("a .npy file would lose the NUL at the end of a value; use --format raw or json")
        }
        DataType::Bytes => DataType::NullTerminated(widest(<[u8]>::len)),
        fixed => fixed.clone(),
    };
    convert_strings(values, &target)
}

/// The header that goes before little-endian elements in C order.
pub fn write_header(out: &mut dyn Write, data_type: &DataType, shape: &[u64]) -> Result<()> {
    header::write(out, &as_saved(data_type).to_numpy(&ByteOrder::Little), shape)
}
