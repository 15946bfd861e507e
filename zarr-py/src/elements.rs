//! Elements on their way to and from NumPy: a flat buffer of bytes, a flat array of strings, or a
//! list of `bytes`.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::ptr::NonNull;

use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use pyo3::{IntoPyObjectExt, ffi};
use zarr_array::shard::Output;
use zarr_array::{Bytes, DataType, Values, ValuesRef};

use crate::error::Result;
use crate::strings::Strings;
use crate::watch::watched;

/// Lends the result of a read to NumPy.
#[pyclass(frozen, module = "zarrkit._native")]
struct Memory {
    bytes: NonNull<[u8]>,
    _owner: Values,
}

// SAFETY: `bytes` is heap memory of `_owner`, which Rust does not touch again.
unsafe impl Send for Memory {}
// SAFETY: as above.
unsafe impl Sync for Memory {}

#[pymethods]
impl Memory {
    unsafe fn __getbuffer__(
        this: Bound<Self>,
        view: *mut ffi::Py_buffer,
        flags: c_int,
    ) -> PyResult<()> {
        let bytes = this.get().bytes;
        // SAFETY: the view takes a reference to `this`, which keeps the memory.
        match unsafe {
            ffi::PyBuffer_FillInfo(
                view,
                this.as_ptr(),
                bytes.as_ptr().cast(),
                bytes.len() as _,
                0,
                flags,
            )
        } {
            0 => Ok(()),
            _ => Err(PyErr::fetch(this.py())),
        }
    }
}

pub fn to_python(py: Python, mut values: Values) -> Result<Py<PyAny>> {
    Ok(match values.as_bytes_mut().map(NonNull::from) {
        Some(bytes) => Memory { bytes, _owner: values }.into_py_any(py)?,
        None => to_list(py, &values.data_type().clone(), values.elements())?,
    })
}

pub fn to_list<'a>(
    py: Python,
    data_type: &DataType,
    elements: impl Iterator<Item = &'a [u8]>,
) -> Result<Py<PyAny>> {
    let item = |element| match data_type {
        DataType::String => pyo3::types::PyString::from_bytes(py, element).map(Bound::into_any),
        _ => Ok(PyBytes::new(py, element).into_any()),
    };
    Ok(elements.map(item).collect::<PyResult<Vec<_>>>()?.into_py_any(py)?)
}

/// Calls `write` with the GIL released.
pub fn with_view<T: Send>(
    elements: &Bound<PyAny>,
    data_type: &DataType,
    write: impl FnOnce(ValuesRef) -> zarr_array::Result<T> + Send,
) -> Result<T> {
    let py = elements.py();
    let data_type = data_type.clone();
    let values = match data_type {
        DataType::String => {
            let strings = Strings::new(elements)?;
            let mut copies = Vec::new();
            let listed = py.detach(|| strings.copy_into(&mut copies))?;
            return watched(py, || write(ValuesRef::from_elements(data_type, listed)?));
        }
        DataType::Bytes => {
            let each = elements
                .extract::<Vec<Bound<PyBytes>>>()?
                .into_iter()
                .map(|item| Bytes::copy_from_slice(item.as_bytes()));
            Values::new(data_type, &[elements.len()? as u64], Vec::from_iter(each))?
        }
        _ => {
            let buffer = PyBuffer::<u8>::get(elements)?;
            // SAFETY: `buffer` keeps the memory. As in NumPy's own calls that release the GIL,
            // it is for the caller not to change it meanwhile.
            let bytes = unsafe { buffer.as_slice_ptr().ok_or(NOT_FLAT)?.as_ref() };
            return watched(py, || write(ValuesRef::from_bytes(data_type, bytes)?));
        }
    };
    watched(py, || write(values.view()))
}

/// Calls `read` with the GIL released, and with an output for each of `targets`.
pub fn with_outputs<T: Send>(
    py: Python,
    targets: &[(Bound<PyAny>, &DataType)],
    read: impl FnOnce(Vec<Output>) -> zarr_array::Result<T> + Send,
) -> Result<T> {
    let (mut texts, mut buffers) = (Vec::new(), Vec::new());
    for (target, data_type) in targets {
        let is_text = **data_type == DataType::String;
        texts.push(is_text.then(|| Strings::new(target)).transpose()?);
        buffers.push((!is_text).then(|| PyBuffer::<u8>::get(target)).transpose()?);
    }
    let takers = Vec::from_iter(texts.iter().map(|array| {
        array.as_ref().map(|array| {
            move |strings: &mut dyn Iterator<Item = (usize, &[u8])>| array.store(strings)
        })
    }));
    let mut outputs = Vec::new();
    for (buffer, take) in buffers.iter().zip(&takers) {
        outputs.extend(take.as_ref().map(|take| Output::from_fn(take)));
        if let Some(buffer) = buffer {
            let bytes = buffer.as_slice_ptr().filter(|_| !buffer.readonly()).ok_or(NOT_FLAT)?;
            // SAFETY: as in `with_view`, and the memory is writable. The package lends no place twice.
            outputs.push(unsafe { Output::with_gaps(bytes.as_ptr()) });
        }
    }
    let result = watched(py, || read(outputs))?;
    texts.iter().flatten().try_for_each(Strings::check)?;
    Ok(result)
}

const NOT_FLAT: &str = "the buffer is not contiguous, or is read-only";
