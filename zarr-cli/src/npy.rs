//! NumPy's `.npy` files.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use npyz::{DType, NpyHeader, Order, WriteOptions, WriterBuilder};
use zarr_array::meta::ByteOrder;
use zarr_array::{Bytes, DataType, Json, Values, View};

/// The contents of a file.
pub struct Npy {
    /// With the axes reversed if the file is in Fortran order.
    values: Values,
    fortran_order: bool,
}

impl Npy {
    /// `-` is standard input.
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            if path == "-" {
                Self::parse(io::stdin().lock())
            } else {
                Self::parse(BufReader::new(File::open(path)?))
            }
        };
        read().with_context(|| format!("cannot read {path:?} as a .npy file"))
    }

    fn parse(mut reader: impl Read) -> Result<Self> {
        let header = NpyHeader::from_reader(&mut reader)?;
        ensure!(!header.uses_pickled_array(), "it holds pickled Python objects");
        let (data_type, order) = DataType::from_numpy(&description(&header.dtype())?)?;
        let (mut shape, fortran_order) =
            (header.shape().to_vec(), header.order() == Order::Fortran);
        if fortran_order {
            shape.reverse();
        }
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes)?;
        data_type.swap_bytes(&order, &mut bytes);
        let len = bytes.len();
        let values = Values::from_bytes(data_type.clone(), &shape, bytes);
        let values = values.map_err(|_| {
            anyhow!(
                "{len} bytes of data do not fit its header's shape {:?} of {data_type}",
                header.shape()
            )
        })?;
        Ok(Self { values, fortran_order })
    }

    pub fn data_type(&self) -> &DataType {
        self.values.data_type()
    }

    pub fn shape(&self) -> Vec<u64> {
        let axes = self.values.shape().iter().copied();
        if self.fortran_order { axes.rev().collect() } else { axes.collect() }
    }

    /// A file has only fixed-width text and bytes, so those are fitted to the array's kind.
    pub fn fitted_to(self, data_type: &DataType) -> Result<Self> {
        Ok(Self { values: convert_strings(self.values, data_type)?, ..self })
    }

    pub fn view(&self) -> Result<View<'_>> {
        let (view, shape) = (self.values.view(), self.shape());
        let strides = Vec::from_iter(
            (0..shape.len())
                .map(|axis| shape[..axis].iter().copied().fold(1, u64::saturating_mul) as usize),
        );
        Ok(if self.fortran_order { view.strided(&shape, &strides)? } else { view })
    }
}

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

fn description(dtype: &DType) -> Result<Json> {
    match dtype {
        DType::Plain(code) => Ok(code.to_string().into()),
        DType::Record(fields) => fields
            .iter()
            .map(|field| Ok(vec![field.name.as_str().into(), description(&field.dtype)?]))
            .collect(),
        DType::Array(..) => bail!("sub-array fields are not supported"),
    }
}

fn dtype(data_type: &DataType) -> Result<DType> {
    if let DataType::Struct(fields) = data_type {
        let fields = fields.iter().map(|field| {
            Ok(npyz::Field { name: field.name.clone(), dtype: dtype(&field.data_type)? })
        });
        return fields.collect::<Result<_>>().map(DType::Record);
    }
    let code = data_type.to_numpy(&ByteOrder::Little).as_str().and_then(|code| code.parse().ok());
    code.map(DType::Plain)
        .with_context(|| format!("a .npy file cannot hold {data_type}; use --format raw"))
}

/// The header that goes before little-endian elements in C order.
pub fn write_header(out: &mut dyn Write, data_type: &DataType, shape: &[u64]) -> Result<()> {
    WriteOptions::new_header_only()
        .dtype(dtype(data_type)?)
        .shape(shape)
        .writer(out)
        .write_header_only()?;
    Ok(())
}
