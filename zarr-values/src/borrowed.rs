//! The values of a write, borrowed.

use std::borrow::Cow;

use zarr_index::{Part, Resolved};
use zarr_meta::DataType;
use zarr_shard::{Cells, CellsMut};

use crate::shape::{c_strides, check_count, element_count, everything, wrong_shape};
use crate::{Error, Result, Values};

#[derive(Debug, Clone)]
pub enum Packed<'a> {
    Fixed(Cow<'a, [u8]>),
    Variable(Cow<'a, [&'a [u8]]>),
}

/// Borrowed elements with a shape and strides. One comes from [`Values::view`] or from bytes.
#[derive(Debug, Clone)]
pub struct ValuesRef<'a> {
    pub(crate) data_type: DataType,
    packed: Packed<'a>,
    /// `None` for a flat list, which takes any shape of its size.
    layout: Option<(Vec<u64>, Vec<usize>)>,
}

impl<'a> ValuesRef<'a> {
    pub(crate) fn new(data_type: DataType, packed: Packed<'a>) -> Self {
        Self { data_type, packed, layout: None }
    }

    pub(crate) fn shaped(self, shape: Vec<u64>, strides: Vec<usize>) -> Self {
        Self { layout: Some((shape, strides)), ..self }
    }

    /// Packed little-endian elements of a fixed size, as a flat list. Fails unless the bytes are
    /// whole elements.
    pub fn from_bytes(data_type: DataType, bytes: &'a [u8]) -> Result<Self> {
        match data_type.size() {
            Some(size @ 1..) if bytes.len().is_multiple_of(size) => {
                Ok(Self::new(data_type, Packed::Fixed(bytes.into())))
            }
            _ => Err(Error::Invalid(format!(
                "{} bytes are not whole elements of {data_type}",
                bytes.len()
            ))),
        }
    }

    /// The bytes of each element of a type whose length varies, as a flat list. Fails for any other
    /// type, and for a string that is not UTF-8.
    pub fn from_elements(data_type: DataType, elements: Vec<&'a [u8]>) -> Result<Self> {
        if data_type.size().is_some() {
            return Err(Error::Invalid(format!("elements of {data_type} have a fixed size")));
        }
        let is_text = |element: &&[u8]| element.is_ascii() || str::from_utf8(element).is_ok();
        if data_type == DataType::String && !elements.iter().all(is_text) {
            return Err(Error::Invalid("a string is not UTF-8".into()));
        }
        Ok(Self::new(data_type, Packed::Variable(elements.into())))
    }

    /// Gives the elements another shape. `strides` count elements, and one of 0 repeats them.
    /// Fails unless there is a stride for each axis, and they stay within the elements.
    pub fn strided(self, shape: &[u64], strides: &[usize]) -> Result<Self> {
        let reach = |(&length, &stride): (&u64, &usize)| {
            length.saturating_sub(1).saturating_mul(stride as u64)
        };
        let last = shape.iter().zip(strides).map(reach).fold(0, u64::saturating_add);
        if shape.len() != strides.len() || (last >= self.len() as u64 && !shape.contains(&0)) {
            return Err(Error::WrongShape(format!(
                "the shape {shape:?} and strides {strides:?} do not fit {} elements",
                self.len()
            )));
        }
        Ok(self.shaped(shape.to_vec(), strides.to_vec()))
    }

    pub(crate) fn reborrow(&self) -> ValuesRef<'_> {
        let packed = match &self.packed {
            Packed::Fixed(bytes) => Packed::Fixed(Cow::Borrowed(bytes)),
            Packed::Variable(elements) => Packed::Variable(Cow::Borrowed(elements)),
        };
        ValuesRef { packed, data_type: self.data_type.clone(), layout: self.layout.clone() }
    }

    /// A copy that outlives the borrow. What is broadcast is not repeated in it. Fails if there is too
    /// little memory.
    pub fn copied(&self) -> Result<OwnedInput> {
        let mut values = Values::zeros(self.data_type.clone(), &[self.len() as u64])?;
        self.copy_part(&Part::whole(&[self.len() as u64]), &[self.len() as u64], &mut values, 0);
        Ok(OwnedInput { values, layout: self.layout.clone() })
    }

    /// The memory, for an encoder. [`pair`](Self::pair) says where each element is in it.
    pub fn cells(&self) -> Cells<'_> {
        match &self.packed {
            Packed::Fixed(bytes) => Cells::Fixed(bytes),
            Packed::Variable(elements) => Cells::Variable(elements),
        }
    }

    fn len(&self) -> usize {
        match &self.packed {
            Packed::Fixed(bytes) => bytes.len() / self.data_type.size().unwrap_or(1),
            Packed::Variable(elements) => elements.len(),
        }
    }

    /// Pairs a selection with these values, broadcasting them as NumPy does. Fails if their shapes
    /// do not go together.
    pub fn pair(&self, selection: Resolved) -> Result<Part> {
        let wanted = selection.shape();
        let Some((shape, strides)) = &self.layout else {
            check_count(wanted, self.len())?;
            return Ok(selection.into_part());
        };
        let mut broadcast = vec![0; wanted.len()];
        for (from_end, (&length, &stride)) in shape.iter().zip(strides).rev().enumerate() {
            match wanted.len().checked_sub(from_end + 1) {
                _ if length == 1 => {}
                Some(axis) if wanted[axis] == length => broadcast[axis] = stride,
                _ => return Err(wrong_shape(wanted, format!("values of shape {shape:?}"))),
            }
        }
        Ok(selection.into_strided_part(0, &broadcast))
    }

    /// These values as something to append along `axis` of an array of `shape`, and their length
    /// along it. Values that lack the axis are one frame. Fails if their other axes are not the
    /// array's.
    ///
    /// # Panics
    ///
    /// If `shape` has no such axis.
    pub fn for_append(mut self, shape: &[u64], axis: usize) -> Result<(Self, u64)> {
        let mut frame = shape.to_vec();
        frame.remove(axis);
        let count = self.len() as u64;
        let frame_len = element_count(&frame);
        let (mut given, mut strides) = self.layout.take().unwrap_or_else(|| {
            let mut whole = frame.clone();
            whole.insert(axis, count.checked_div(frame_len).unwrap_or(0));
            let strides = c_strides(&whole);
            if element_count(&whole) == count {
                (whole, strides)
            } else {
                (vec![count; 1], Vec::new())
            }
        });
        if given == frame {
            given.insert(axis, 1);
            strides.insert(axis, 0);
        }
        let fits = strides.len() == shape.len()
            && (0..shape.len()).all(|at| at == axis || given[at] == shape[at]);
        if !fits {
            return Err(Error::WrongShape(format!(
                "values of shape {given:?} cannot be appended along axis {axis} of an array of shape {shape:?}"
            )));
        }
        let length = given[axis];
        Ok((self.shaped(given, strides), length))
    }

    /// Copies frame `nth` of values from [`for_append`](Self::for_append) into `frames`, which
    /// has one frame after another, at `slot`. Fails if a frame has too many axes or elements.
    ///
    /// # Panics
    ///
    /// If there is no such frame or slot, or `frames` has another kind of element.
    pub fn copy_frame(
        &self,
        axis: usize,
        nth: u64,
        frames: &mut Values,
        slot: usize,
    ) -> Result<()> {
        let Some((shape, strides)) = &self.layout else { return Ok(()) };
        let mut frame = shape.clone();
        let mut strides = strides.clone();
        frame.remove(axis);
        let start = strides.remove(axis) * nth as usize;
        let part = everything(&frame)?.into_strided_part(start, &strides);
        self.copy_part(&part, &frame, frames, slot * element_count(&frame) as usize);
        Ok(())
    }

    pub(crate) fn copy_part(&self, part: &Part, shape: &[u64], target: &mut Values, start: usize) {
        match (self.cells(), target.cells_mut()) {
            (Cells::Fixed(from), CellsMut::Fixed(to)) => {
                let size = self.data_type.size().unwrap_or(0);
                zarr_shard::gather(from, size, shape, part, &mut to[start * size..]);
            }
            (Cells::Variable(from), CellsMut::Variable(to)) => {
                part.for_each_rows(shape, &mut |rows| {
                    rows.elements()
                        .for_each(|(offset, place)| to[start + offset] = from[place].to_vec());
                })
            }
            _ => unreachable!("both sides have one data type"),
        }
    }
}

/// A view that has been copied, for work that outlives the caller's borrow.
#[derive(Debug)]
pub struct OwnedInput {
    values: Values,
    layout: Option<(Vec<u64>, Vec<usize>)>,
}

impl OwnedInput {
    /// The copy as the input of a write.
    pub fn view(&self) -> ValuesRef<'_> {
        ValuesRef { layout: self.layout.clone(), ..self.values.view() }
    }
}

#[cfg(feature = "ndarray")]
impl Packed<'_> {
    pub(crate) fn concat(
        pieces: impl ExactSizeIterator<Item = Result<Self>>,
        element_size: Option<usize>,
    ) -> Result<Self> {
        let mut bytes = Vec::new();
        let mut elements = Vec::new();
        // A broadcast view can have far more elements than there is memory.
        let room = match element_size {
            Some(size) => bytes.try_reserve_exact(pieces.len().saturating_mul(size)),
            None => elements.try_reserve_exact(pieces.len()),
        };
        room.map_err(|_| Error::OutOfMemory { shape: vec![pieces.len() as u64] })?;
        for piece in pieces {
            match piece? {
                Self::Fixed(more) => bytes.extend_from_slice(&more),
                Self::Variable(more) => elements.extend_from_slice(&more),
            }
        }
        Ok(if element_size.is_some() {
            Self::Fixed(bytes.into())
        } else {
            Self::Variable(elements.into())
        })
    }
}
