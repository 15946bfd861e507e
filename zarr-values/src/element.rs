//! The Rust type for each data type.

use bytes::Bytes;
use half::{bf16, f16};
use num_complex::{Complex, Complex32, Complex64};
use zarr_meta::DataType;

use crate::borrowed::Packed;
use crate::{Error, Result, Values};

/// A Rust type that stands for the elements of some data type. Nothing is converted between types.
///
/// | Data type | Rust type |
/// |---|---|
/// | `bool`, integers, `float32`, `float64` | the primitive of that name |
/// | `float16`, `bfloat16` | [`f16`](struct@f16), [`bf16`] |
/// | `complex64`, `complex128` | [`Complex32`], [`Complex64`] |
/// | `complex_float16`, `complex_bfloat16` | [`Complex`] of those |
/// | `string`, `fixed_length_utf32` | `String`, and `&str` for writing |
/// | variable-length, null-terminated and raw bytes | [`Bytes`] |
/// | `numpy.datetime64`, `numpy.timedelta64` | [`DateTime64`], [`TimeDelta64`] |
/// | `struct` | a tuple of up to 12 of these, in the fields' order |
///
/// The small floats and integers have no Rust type. Read them as [`Values`], and use [`DataType::load`].
pub trait Element: Pack {}

impl<T: Pack> Element for T {}

pub trait Pack: Clone {
    fn fits(data_type: &DataType) -> bool;

    /// `data_type` is one that [`fits`](Self::fits).
    fn pack<'a>(values: &'a [Self], data_type: &DataType) -> Result<Packed<'a>>;
}

pub trait Unpack: Pack {
    fn unpack(values: Values) -> Result<Vec<Self>>;

    /// The memory of `values`, if any stored bytes are valid in it.
    fn as_bytes_mut(_values: &mut [Self]) -> Option<&mut [u8]> {
        None
    }
}

pub(crate) fn check<T: Pack>(data_type: &DataType) -> Result<()> {
    if T::fits(data_type) {
        return Ok(());
    }
    let given = format!("the Rust type {}", std::any::type_name::<T>());
    Err(Error::ElementType { data_type: Box::new(data_type.clone()), given })
}

macro_rules! ticks {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        /// The length of a tick is in the array's [`DataType`].
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(transparent)]
        pub struct $name(pub i64);

        impl $name {
            /// NumPy's "not a time".
            pub const NAT: Self = Self(i64::MIN);
        }
    )*};
}

ticks! {
    /// A moment, in ticks since 1970-01-01.
    DateTime64,
    /// A duration, in ticks.
    TimeDelta64
}

macro_rules! plain {
    ($($type:ty => $pattern:pat,)*) => {$(
        impl Pack for $type {
            fn fits(data_type: &DataType) -> bool {
                matches!(data_type, $pattern)
            }

            fn pack<'a>(values: &'a [Self], _: &DataType) -> Result<Packed<'a>> {
                Ok(Packed::Fixed(bytemuck::cast_slice(values).into()))
            }
        }

        impl Unpack for $type {
            fn unpack(values: Values) -> Result<Vec<Self>> {
                Ok(values.into_pod())
            }

            fn as_bytes_mut(values: &mut [Self]) -> Option<&mut [u8]> {
                Some(bytemuck::cast_slice_mut(values))
            }
        }
    )*};
}

plain! {
    i8 => DataType::Int8,
    i16 => DataType::Int16,
    i32 => DataType::Int32,
    i64 => DataType::Int64,
    u8 => DataType::UInt8,
    u16 => DataType::UInt16,
    u32 => DataType::UInt32,
    u64 => DataType::UInt64,
    f16 => DataType::Float16,
    bf16 => DataType::BFloat16,
    f32 => DataType::Float32,
    f64 => DataType::Float64,
    Complex32 => DataType::Complex64,
    Complex64 => DataType::Complex128,
    Complex<f16> => DataType::ComplexFloat16,
    Complex<bf16> => DataType::ComplexBFloat16,
    DateTime64 => DataType::DateTime(_),
    TimeDelta64 => DataType::TimeDelta(_),
}

impl Pack for bool {
    fn fits(data_type: &DataType) -> bool {
        *data_type == DataType::Bool
    }

    fn pack<'a>(values: &'a [Self], _: &DataType) -> Result<Packed<'a>> {
        Ok(Packed::Fixed(bytemuck::cast_slice(values).into()))
    }
}

impl Unpack for bool {
    /// A stored byte can be anything, and a `bool` cannot.
    fn unpack(values: Values) -> Result<Vec<Self>> {
        Ok(values.into_pod::<u8>().into_iter().map(|byte| byte != 0).collect())
    }
}

/// Pads each element with zeros to the size of `data_type`.
fn padded<'a, B: AsRef<[u8]>>(
    elements: impl ExactSizeIterator<Item = B>,
    data_type: &DataType,
) -> Result<Packed<'a>> {
    let count = elements.len();
    let size = data_type.size().unwrap_or(0);
    let packed = zarr_codec::zeroed(count.saturating_mul(size));
    let mut packed: Vec<u8> =
        packed.map_err(|_| Error::OutOfMemory { shape: vec![count as u64] })?;
    for (at, element) in elements.enumerate() {
        let element = element.as_ref();
        if element.len() > size || (element.len() < size && matches!(data_type, DataType::Raw(_))) {
            return Err(Error::Invalid(format!(
                "value {at} does not have a length that fits {data_type}"
            )));
        }
        packed[at * size..][..element.len()].copy_from_slice(element);
    }
    Ok(Packed::Fixed(packed.into()))
}

macro_rules! text {
    ($($type:ty),*) => {$(
        impl Pack for $type {
            fn fits(data_type: &DataType) -> bool {
                matches!(data_type, DataType::String | DataType::Utf32(_))
            }

            fn pack<'a>(values: &'a [Self], data_type: &DataType) -> Result<Packed<'a>> {
                if *data_type == DataType::String {
                    return Ok(Packed::Variable(values.iter().map(|text| text.as_bytes()).collect()));
                }
                let utf32 = |text: &Self| text.chars().flat_map(|c| u32::from(c).to_le_bytes()).collect::<Vec<u8>>();
                padded(values.iter().map(utf32), data_type)
            }
        }
    )*};
}

text!(String, &str);

impl Unpack for String {
    fn unpack(values: Values) -> Result<Vec<Self>> {
        let texts: Option<Vec<String>> = if *values.data_type() == DataType::String {
            values
                .into_byte_strings()
                .into_iter()
                .map(|bytes| String::from_utf8(bytes).ok())
                .collect()
        } else {
            let text = |element: &[u8]| {
                let units = element
                    .as_chunks()
                    .0
                    .iter()
                    .map(|unit| char::from_u32(u32::from_le_bytes(*unit)));
                Some(units.collect::<Option<String>>()?.trim_end_matches('\0').to_owned())
            };
            values.elements().map(text).collect()
        };
        texts.ok_or_else(|| {
            Error::Invalid("a stored string is not valid Unicode; read it as `Values`".into())
        })
    }
}

impl Pack for Bytes {
    fn fits(data_type: &DataType) -> bool {
        matches!(data_type, DataType::Bytes | DataType::NullTerminated(_) | DataType::Raw(_))
    }

    fn pack<'a>(values: &'a [Self], data_type: &DataType) -> Result<Packed<'a>> {
        let elements = values.iter().map(|bytes| &bytes[..]);
        if *data_type == DataType::Bytes {
            Ok(Packed::Variable(elements.collect()))
        } else {
            padded(elements, data_type)
        }
    }
}

impl Unpack for Bytes {
    fn unpack(values: Values) -> Result<Vec<Self>> {
        let is_padded = matches!(values.data_type(), DataType::NullTerminated(_));
        let trim = |mut bytes: Vec<u8>| {
            while bytes.pop_if(|last| is_padded && *last == 0).is_some() {}
            bytes.into()
        };
        Ok(values.into_byte_strings().into_iter().map(trim).collect())
    }
}

/// The type of field `nth` of a struct, and its bytes within a record.
fn field(record: &DataType, nth: usize) -> Option<(&DataType, std::ops::Range<usize>)> {
    let DataType::Struct(fields) = record else { return None };
    let start =
        fields.get(..nth)?.iter().map(|field| field.data_type.size()).sum::<Option<usize>>()?;
    let data_type = &fields.get(nth)?.data_type;
    Some((data_type, start..start + data_type.size()?))
}

fn pack_field<T: Pack>(
    column: Vec<T>,
    record: &DataType,
    nth: usize,
    records: &mut [u8],
) -> Result<()> {
    let Some((data_type, bytes)) = field(record, nth) else { return Ok(()) };
    if let Packed::Fixed(packed) = T::pack(&column, data_type)? {
        let pairs = records
            .chunks_exact_mut(record.size().unwrap_or(1))
            .zip(packed.chunks_exact(bytes.len()));
        pairs.for_each(|(record, value)| record[bytes.clone()].copy_from_slice(value));
    }
    Ok(())
}

fn unpack_field<T: Unpack>(records: &Values, nth: usize) -> Result<std::vec::IntoIter<T>> {
    let Some((data_type, bytes)) = field(records.data_type(), nth) else {
        return Ok(Default::default());
    };
    let column = records.elements().flat_map(|record| &record[bytes.clone()]).copied().collect();
    Ok(T::unpack(Values::from_bytes(data_type.clone(), records.shape(), column)?)?.into_iter())
}

/// Implements the traits for each prefix of the list.
macro_rules! records {
    ([$($type:ident $nth:tt)*]) => {};
    ([$($type:ident $nth:tt)*] $next:ident $next_nth:tt $($rest:tt)*) => {
        records!(@one $($type $nth)* $next $next_nth);
        records!([$($type $nth)* $next $next_nth] $($rest)*);
    };
    (@one $($type:ident $nth:tt)*) => {
        impl<$($type: Pack),*> Pack for ($($type,)*) {
            fn fits(data_type: &DataType) -> bool {
                let fitting = [$(field(data_type, $nth).is_some_and(|(field, _)| $type::fits(field))),*];
                fitting.iter().all(|fits| *fits) && field(data_type, fitting.len()).is_none()
            }

            fn pack<'a>(values: &'a [Self], data_type: &DataType) -> Result<Packed<'a>> {
                let mut records = vec![0; values.len() * data_type.size().unwrap_or(0)];
                $(pack_field(values.iter().map(|value| value.$nth.clone()).collect(), data_type, $nth, &mut records)?;)*
                Ok(Packed::Fixed(records.into()))
            }
        }

        impl<$($type: Unpack),*> Unpack for ($($type,)*) {
            fn unpack(values: Values) -> Result<Vec<Self>> {
                let mut columns = ($(unpack_field::<$type>(&values, $nth)?,)*);
                Ok(std::iter::from_fn(|| Some(($(columns.$nth.next()?,)*))).collect())
            }
        }
    };
}

records!([] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11);
