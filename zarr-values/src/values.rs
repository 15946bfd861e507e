//! Elements whose type is known only at run time.

use std::fmt;

use bytemuck::Pod;
use bytemuck::allocation::try_cast_vec;
use zarr_codec::{variable, zeroed};
use zarr_meta::DataType;
use zarr_shard::CellsMut;

use crate::borrowed::{Packed, ValuesRef};
use crate::shape::{c_strides, element_count, everything, wrong_shape};
use crate::{Element, Error, Input, Readable, Result};

/// An array in memory, in C order, for callers that learn the data type at run time.
///
/// ```
/// use zarr_values::{DataType, Values};
///
/// let values = Values::from_bytes(DataType::UInt16, &[2], vec![1, 0, 0, 1])?;
/// assert_eq!(values.into_vec::<u16>()?, [1, 256]);
/// # Ok::<(), zarr_values::Error>(())
/// ```
#[derive(Clone)]
pub struct Values {
    data_type: DataType,
    shape: Vec<u64>,
    storage: Storage,
}

/// It shows the first elements as they are spelled in metadata.
impl fmt::Debug for Values {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        const MOST: usize = 100;
        let shown =
            self.elements().take(MOST).map(|it| self.data_type.element_to_json(it).to_string());
        let more = if self.elements().len() > MOST { ", ..." } else { "" };
        write!(
            out,
            "Values({}, {:?}, [{}{more}])",
            self.data_type,
            self.shape,
            Vec::from_iter(shown).join(", ")
        )
    }
}

/// Words of the elements' alignment, so that they can become a typed `Vec` with no copy.
#[derive(Clone)]
enum Storage {
    Words1(Vec<u8>),
    Words2(Vec<u16>),
    Words4(Vec<u32>),
    Words8(Vec<u64>),
    Variable(Vec<Vec<u8>>),
}

macro_rules! on_words {
    ($storage:expr, |$words:ident| $fixed:expr, |$elements:pat_param| $variable:expr) => {
        match $storage {
            Storage::Words1($words) => $fixed,
            Storage::Words2($words) => $fixed,
            Storage::Words4($words) => $fixed,
            Storage::Words8($words) => $fixed,
            Storage::Variable($elements) => $variable,
        }
    };
}

impl Values {
    /// Elements whose bytes are all zero, or that are empty if their length varies. Fails if the
    /// data type is not valid, or there is too little memory.
    pub fn zeros(data_type: DataType, shape: &[u64]) -> Result<Self> {
        data_type.validate().map_err(|error| Error::Invalid(error.to_string()))?;
        let allocate = || {
            let count = usize::try_from(element_count(shape)).ok()?;
            let Some(size) = data_type.size() else {
                let mut elements = Vec::new();
                elements.try_reserve_exact(count).ok()?;
                elements.resize(count, Vec::new());
                return Some(Storage::Variable(elements));
            };
            let bytes = count.checked_mul(size)?;
            let storage = match data_type.word_size() {
                word if !size.is_multiple_of(word) => zeroed(bytes).map(Storage::Words1),
                8 => zeroed(bytes / 8).map(Storage::Words8),
                4 => zeroed(bytes / 4).map(Storage::Words4),
                2 => zeroed(bytes / 2).map(Storage::Words2),
                _ => zeroed(bytes).map(Storage::Words1),
            };
            storage.ok()
        };
        let storage = allocate().ok_or_else(|| Error::OutOfMemory { shape: shape.to_vec() })?;
        Ok(Self { data_type, shape: shape.to_vec(), storage })
    }

    /// A copy of `values`, which are anything that could be written to an array of this type
    /// and shape. Fails if they have another type or do not fit the shape, and as
    /// [`zeros`](Self::zeros) does.
    pub fn new(data_type: DataType, shape: &[u64], values: impl Input) -> Result<Self> {
        let mut copy = Self::zeros(data_type, shape)?;
        let view = values.as_view(&copy.data_type)?;
        let part = view.pair(everything(shape)?)?;
        view.copy_part(&part, shape, &mut copy, 0);
        Ok(copy)
    }

    /// Values from the form that [`to_bytes`](Self::to_bytes) gives. Fails unless the data type is
    /// valid and the bytes are exactly one element for each cell.
    pub fn from_bytes(data_type: DataType, shape: &[u64], bytes: Vec<u8>) -> Result<Self> {
        data_type.validate().map_err(|error| Error::Invalid(error.to_string()))?;
        let wrong = |len: usize| wrong_shape(shape, format!("{len} bytes of {data_type}"));
        let storage = match data_type.size() {
            Some(size)
                if element_count(shape).checked_mul(size as u64) == Some(bytes.len() as u64) =>
            {
                Storage::Words1(bytes)
            }
            Some(_) => return Err(wrong(bytes.len())),
            None => {
                let elements = variable::unpack(&bytes, element_count(shape) as usize)
                    .map_err(|_| wrong(bytes.len()))?;
                Storage::Variable(elements.into_iter().map(<[u8]>::to_vec).collect())
            }
        };
        Ok(Self { data_type, shape: shape.to_vec(), storage })
    }

    /// The type of the elements.
    pub fn data_type(&self) -> &DataType {
        &self.data_type
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[u64] {
        &self.shape
    }

    /// All elements as little-endian bytes. One of variable length is its length as a
    /// little-endian `u32` followed by its bytes, and only then is a copy made.
    pub fn to_bytes(&self) -> std::borrow::Cow<'_, [u8]> {
        on_words!(&self.storage, |words| bytemuck::cast_slice(words).into(), |elements| {
            let mut packed = Vec::new();
            for element in elements {
                packed.extend((element.len() as u32).to_le_bytes());
                packed.extend(element);
            }
            packed.into()
        })
    }

    /// The elements' own memory, unless they vary in length.
    pub fn as_bytes_mut(&mut self) -> Option<&mut [u8]> {
        if let CellsMut::Fixed(bytes) = self.cells_mut() { Some(bytes) } else { None }
    }

    /// The bytes of each element.
    pub fn elements(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        (0..element_count(&self.shape) as usize).map(|at| self.element(at))
    }

    /// The bytes of the element at `position` in C order.
    ///
    /// # Panics
    ///
    /// If there is no such element.
    pub fn element(&self, position: usize) -> &[u8] {
        let size = self.data_type.size().unwrap_or(0);
        on_words!(
            &self.storage,
            |words| &bytemuck::cast_slice(words)[position * size..][..size],
            |elements| &elements[position]
        )
    }

    /// The elements as a Rust type. Numbers that were read from an array are not copied. Fails if
    /// they have another type, or if a string is not valid Unicode.
    pub fn into_vec<T: Element>(self) -> Result<Vec<T>>
    where
        Vec<T>: Readable,
    {
        self.into_readable()
    }

    pub(crate) fn into_readable<R: Readable>(self) -> Result<R> {
        R::check(&self.data_type, &self.shape)?;
        R::from_values(self)
    }

    /// The values as the input of a write, in a form that can take other strides.
    pub fn view(&self) -> ValuesRef<'_> {
        let packed = on_words!(
            &self.storage,
            |words| Packed::Fixed(bytemuck::cast_slice(words).into()),
            |elements| { Packed::Variable(elements.iter().map(Vec::as_slice).collect()) }
        );
        ValuesRef::new(self.data_type.clone(), packed)
            .shaped(self.shape.clone(), c_strides(&self.shape))
    }

    /// The memory, for a decoder to fill.
    pub fn cells_mut(&mut self) -> CellsMut<'_> {
        on_words!(
            &mut self.storage,
            |words| CellsMut::Fixed(bytemuck::cast_slice_mut(words)),
            |elements| CellsMut::Variable(elements)
        )
    }

    pub(crate) fn into_pod<T: Pod>(self) -> Vec<T> {
        on_words!(
            self.storage,
            |words| try_cast_vec(words)
                .unwrap_or_else(|(_, words)| bytemuck::pod_collect_to_vec(&words)),
            |_| Vec::new()
        )
    }

    pub(crate) fn into_byte_strings(self) -> Vec<Vec<u8>> {
        match self.storage {
            Storage::Variable(elements) => elements,
            _ => self.elements().map(<[u8]>::to_vec).collect(),
        }
    }
}

/// Compares the bytes of the elements, so `NaN` equals itself.
impl PartialEq for Values {
    fn eq(&self, other: &Self) -> bool {
        self.data_type == other.data_type
            && self.shape == other.shape
            && self.to_bytes() == other.to_bytes()
    }
}
