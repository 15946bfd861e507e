//! Data types and their v3 spelling.

use std::collections::HashSet;
use std::fmt;

use crate::fields::{self, Fields, named_json};
use crate::{Error, Json, Result, SmallFloat};

/// The largest fixed-size element. It bounds the fill value that a short document can ask for.
const MAX_ELEMENT_SIZE: usize = 64 << 20;

/// The type of an array's elements. In memory they are little-endian and packed.
///
/// ```
/// use zarr_meta::DataType;
///
/// let data_type: DataType = "<c8".parse()?;
/// assert_eq!(data_type.to_string(), "complex64");
/// assert_eq!(data_type.size(), Some(8));
/// assert_eq!(data_type.word_size(), 4);
/// assert_eq!(data_type.complex_part(), Some(DataType::Float32));
/// # Ok::<(), zarr_meta::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum DataType {
    Bool,
    Int8,
    Int16,
    Int32,
    Int64,
    UInt8,
    UInt16,
    UInt32,
    UInt64,
    Float16,
    BFloat16,
    Float32,
    Float64,
    Complex64,
    Complex128,
    /// UTF-8 text of any length.
    String,
    /// Bytes of any length.
    Bytes,
    /// Text of up to this many code points, padded with NUL.
    Utf32(usize),
    /// Up to this many bytes, padded with NUL.
    NullTerminated(usize),
    /// Exactly this many bytes.
    Raw(usize),
    /// Ticks since 1970-01-01 in an `i64`, whose minimum means "not a time".
    DateTime(TimeScale),
    /// A duration in ticks in an `i64`, whose minimum means "not a time".
    TimeDelta(TimeScale),
    /// A record of fixed-size fields, with no padding.
    Struct(Vec<Field>),
    /// A 2-bit integer. This and the next three types lie in the lowest bits of a byte.
    Int2,
    Int4,
    UInt2,
    UInt4,
    /// A float of 8, 6 or 4 bits.
    SmallFloat(SmallFloat),
    ComplexFloat16,
    ComplexBFloat16,
    /// A pair of floats of 8, 6 or 4 bits, in a byte each.
    ComplexSmallFloat(SmallFloat),
}

/// One field of a [`DataType::Struct`].
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Field {
    pub name: String,
    pub data_type: DataType,
}

/// The length of one tick: `factor` times `unit`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct TimeScale {
    pub unit: TimeUnit,
    pub factor: u32,
}

/// NumPy's units of time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum TimeUnit {
    Years,
    Months,
    Weeks,
    Days,
    Hours,
    Minutes,
    Seconds,
    Milliseconds,
    Microseconds,
    Nanoseconds,
    Picoseconds,
    Femtoseconds,
    Attoseconds,
    Generic,
}

impl TimeUnit {
    #[rustfmt::skip]
    const NAMES: [(Self, &'static str); 15] = [
        (Self::Years, "Y"), (Self::Months, "M"), (Self::Weeks, "W"), (Self::Days, "D"),
        (Self::Hours, "h"), (Self::Minutes, "m"), (Self::Seconds, "s"), (Self::Milliseconds, "ms"),
        (Self::Microseconds, "us"), (Self::Nanoseconds, "ns"), (Self::Picoseconds, "ps"),
        (Self::Femtoseconds, "fs"), (Self::Attoseconds, "as"), (Self::Generic, "generic"),
        (Self::Microseconds, "μs"),
    ];

    pub(crate) fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|(_, known)| *known == name).map(|(unit, _)| *unit)
    }
}

/// The types with no configuration: v3 name (the first is written), and NumPy's code if it has one.
pub(crate) const PLAIN_TYPES: [(DataType, &str, &str); 27] = [
    (DataType::Bool, "bool", "b1"),
    (DataType::Int8, "int8", "i1"),
    (DataType::Int16, "int16", "i2"),
    (DataType::Int32, "int32", "i4"),
    (DataType::Int64, "int64", "i8"),
    (DataType::UInt8, "uint8", "u1"),
    (DataType::UInt16, "uint16", "u2"),
    (DataType::UInt32, "uint32", "u4"),
    (DataType::UInt64, "uint64", "u8"),
    (DataType::Float16, "float16", "f2"),
    (DataType::BFloat16, "bfloat16", ""),
    (DataType::Float32, "float32", "f4"),
    (DataType::Float64, "float64", "f8"),
    (DataType::Complex64, "complex64", "c8"),
    (DataType::Complex128, "complex128", "c16"),
    (DataType::String, "string", "O"),
    (DataType::Bytes, "variable_length_bytes", "O"),
    (DataType::Bytes, "bytes", "O"),
    (DataType::Int2, "int2", ""),
    (DataType::Int4, "int4", ""),
    (DataType::UInt2, "uint2", ""),
    (DataType::UInt4, "uint4", ""),
    (DataType::Complex64, "complex_float32", "c8"),
    (DataType::Complex128, "complex_float64", "c16"),
    (DataType::ComplexBFloat16, "complex_bfloat16", ""),
    // The code and the second name are GDAL's.
    (DataType::ComplexFloat16, "complex_float16", "c4"),
    (DataType::ComplexFloat16, "complex32", "c4"),
];

impl DataType {
    /// The bytes in one element, or `None` if that varies.
    pub fn size(&self) -> Option<usize> {
        Some(match self {
            Self::Bool | Self::Int8 | Self::UInt8 => 1,
            Self::Int2 | Self::Int4 | Self::UInt2 | Self::UInt4 | Self::SmallFloat(_) => 1,
            Self::Int16 | Self::UInt16 | Self::Float16 | Self::BFloat16 => 2,
            Self::ComplexSmallFloat(_) => 2,
            Self::ComplexFloat16 | Self::ComplexBFloat16 => 4,
            Self::Int32 | Self::UInt32 | Self::Float32 => 4,
            Self::Int64 | Self::UInt64 | Self::Float64 | Self::Complex64 => 8,
            Self::DateTime(_) | Self::TimeDelta(_) => 8,
            Self::Complex128 => 16,
            Self::String | Self::Bytes => return None,
            Self::Utf32(length) => length.saturating_mul(4),
            Self::NullTerminated(length) | Self::Raw(length) => *length,
            Self::Struct(fields) => fields.iter().try_fold(0, |sum: usize, field| {
                Some(sum.saturating_add(field.data_type.size()?))
            })?,
        })
    }

    /// The bytes in the widest number within an element. Byte order matters if it is above 1.
    pub fn word_size(&self) -> usize {
        match self {
            Self::Complex64 | Self::Utf32(_) => 4,
            Self::Complex128 => 8,
            Self::ComplexFloat16 | Self::ComplexBFloat16 => 2,
            Self::NullTerminated(_) | Self::Raw(_) | Self::ComplexSmallFloat(_) => 1,
            Self::Struct(fields) => {
                fields.iter().map(|f| f.data_type.word_size()).max().unwrap_or(1)
            }
            other => other.size().unwrap_or(1),
        }
    }

    /// The type of the real and imaginary parts, if this type is complex.
    pub fn complex_part(&self) -> Option<Self> {
        match self {
            Self::Complex64 => Some(Self::Float32),
            Self::Complex128 => Some(Self::Float64),
            Self::ComplexFloat16 => Some(Self::Float16),
            Self::ComplexBFloat16 => Some(Self::BFloat16),
            Self::ComplexSmallFloat(part) => Some(Self::SmallFloat(*part)),
            _ => None,
        }
    }

    /// The type that a v3 name stands for with no configuration.
    pub(crate) fn from_name(name: &str) -> Option<Self> {
        if let Some((data_type, ..)) = PLAIN_TYPES.iter().find(|row| row.1 == name) {
            return Some(data_type.clone());
        }
        if let Some(part) = name.strip_prefix("complex_") {
            return SmallFloat::from_name(part).map(Self::ComplexSmallFloat);
        }
        if let Some(bits) = name.strip_prefix('r') {
            let bits = bits.parse::<usize>().ok().filter(|bits| bits.is_multiple_of(8))?;
            return Some(Self::Raw(bits / 8));
        }
        SmallFloat::from_name(name).map(Self::SmallFloat)
    }

    pub(crate) fn has_unnamed_field(&self) -> bool {
        let Self::Struct(fields) = self else { return false };
        fields.iter().any(|field| field.name.is_empty() || field.data_type.has_unnamed_field())
    }

    /// Reads the `data_type` of a v3 document.
    pub fn from_v3(json: Json) -> Result<Self> {
        let (name, mut settings) = fields::named(json)?;
        let mut length = || {
            let bytes = settings.required("length_bytes", fields::unsigned)?;
            Ok::<_, Error>(usize::try_from(bytes).unwrap_or(usize::MAX))
        };
        let data_type = match name.as_str() {
            "fixed_length_utf32" => match length()? {
                bytes if bytes % 4 == 0 => Self::Utf32(bytes / 4),
                bytes => {
                    return Err(Error::invalid(format!(
                        "{bytes} bytes are not whole UTF-32 code points"
                    )));
                }
            },
            "null_terminated_bytes" => Self::NullTerminated(length()?),
            "raw_bytes" => Self::Raw(length()?),
            "numpy.datetime64" => Self::DateTime(time_scale(&mut settings)?),
            "numpy.timedelta64" => Self::TimeDelta(time_scale(&mut settings)?),
            "struct" | "structured" => {
                Self::Struct(settings.required("fields", |json| fields::list(json, field))?)
            }
            _ => Self::from_name(&name).ok_or(Error::Unsupported { kind: "data type", name })?,
        };
        settings.finish()?;
        data_type.validate()?;
        Ok(data_type)
    }

    /// The `data_type` of a v3 document.
    pub fn to_v3(&self) -> Json {
        let sized = |name| named_json(name, [("length_bytes", self.size().into())]);
        let timed = |name, scale: &TimeScale| {
            named_json(
                name,
                [("unit", scale.unit.name().into()), ("scale_factor", scale.factor.into())],
            )
        };
        match self {
            Self::Utf32(_) => sized("fixed_length_utf32"),
            Self::NullTerminated(_) => sized("null_terminated_bytes"),
            Self::Raw(_) => sized("raw_bytes"),
            Self::DateTime(scale) => timed("numpy.datetime64", scale),
            Self::TimeDelta(scale) => timed("numpy.timedelta64", scale),
            Self::Struct(fields) => {
                let fields = fields.iter().map(|Field { name, data_type }| {
                    Json::object([("name", name.as_str().into()), ("data_type", data_type.to_v3())])
                });
                named_json("struct", [("fields", fields.collect())])
            }
            Self::SmallFloat(small) => small.name().into(),
            Self::ComplexSmallFloat(part) => format!("complex_{}", part.name()).into(),
            plain => PLAIN_TYPES.iter().find(|row| row.0 == *plain).map(|row| row.1).into(),
        }
    }

    /// Checks the lengths, time scales and fields that the variants carry.
    pub fn validate(&self) -> Result<()> {
        if let Self::Struct(fields) = self {
            let mut names = HashSet::new();
            for Field { name, data_type } in fields {
                data_type.validate()?;
                if data_type.size().is_none() || !names.insert(name) {
                    let problem =
                        format!("struct field {name:?} needs a fixed size and a name of its own");
                    return Err(Error::invalid(problem));
                }
            }
        }
        if let Self::DateTime(scale) | Self::TimeDelta(scale) = self
            && !(1..1 << 31).contains(&scale.factor)
        {
            return Err(Error::invalid("the scale factor must be from 1 to 2^31-1"));
        }
        match self.size() {
            Some(size) if size == 0 || size > MAX_ELEMENT_SIZE => Err(Error::invalid(format!(
                "an element of {size} bytes is outside the limits of 1 byte to 64 MiB"
            ))),
            _ => Ok(()),
        }
    }
}

fn time_scale(settings: &mut Fields) -> Result<TimeScale> {
    let unit = settings.required("unit", |json| {
        let unit = json.as_str().and_then(TimeUnit::from_name);
        unit.ok_or_else(|| Error::expected("a NumPy time unit", &json))
    })?;
    let factor = settings.required("scale_factor", fields::unsigned)?;
    Ok(TimeScale { unit, factor: factor.try_into().unwrap_or(u32::MAX) })
}

/// A field is an object, or in the older `structured` spelling a pair.
fn field(json: Json) -> Result<Field> {
    if json.as_array().is_some() {
        let [name, data_type] = fields::pair(json, "a name and a data type")?;
        return Ok(Field { name: fields::string(name)?, data_type: DataType::from_v3(data_type)? });
    }
    let mut entry = Fields::new(json)?;
    let name = entry.required("name", fields::string)?;
    let data_type = entry.required("data_type", DataType::from_v3)?;
    entry.finish()?;
    Ok(Field { name, data_type })
}

/// The v3 name of a plain type, and NumPy's spelling of the others.
impl fmt::Display for DataType {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.to_v3() {
            Json::String(name) => out.write_str(&name),
            _ => match self.to_numpy(&crate::ByteOrder::Little) {
                Json::String(code) => out.write_str(code.trim_start_matches(['<', '|'])),
                fields => write!(out, "{fields}"),
            },
        }
    }
}

/// Accepts a v3 name (`float32`), a NumPy code (`f4`, `<U8`, `M8[ns]`, `datetime64[D]`), or the
/// JSON of either format. A byte order is ignored.
impl std::str::FromStr for DataType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let json =
            if text.starts_with(['{', '[']) { Json::parse(text.as_bytes())? } else { text.into() };
        if json.as_object().is_some() {
            Self::from_v3(json)
        } else {
            Ok(Self::from_numpy(&json)?.0)
        }
    }
}
