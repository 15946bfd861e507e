//! NumPy's `StringDType`, through its C API. None of these calls needs the GIL.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::mem::transmute;
use std::sync::OnceLock;

use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyCapsule;

type Allocator = *mut c_void;
type Cell = *mut c_void;

/// `npy_static_string`.
#[repr(C)]
struct Loaded {
    len: usize,
    start: *const u8,
}

type Load = unsafe extern "C" fn(Allocator, Cell, *mut Loaded) -> c_int;
type Pack = unsafe extern "C" fn(Allocator, Cell, *const u8, usize) -> c_int;
type Acquire = unsafe extern "C" fn(*const pyo3::ffi::PyObject) -> Allocator;
type Release = unsafe extern "C" fn(Allocator);

struct Api {
    load: Load,
    pack: Pack,
    acquire: Acquire,
    release: Release,
}

impl Api {
    fn get(py: Python) -> PyResult<&'static Self> {
        static API: PyOnceLock<Api> = PyOnceLock::new();
        API.get_or_try_init(py, || {
            let capsule = py.import("numpy._core._multiarray_umath")?.getattr("_ARRAY_API")?;
            let table = capsule.cast::<PyCapsule>()?.pointer_checked(None)?.cast::<*const c_void>();
            // SAFETY: these slots and their types are part of the ABI of NumPy 2, and the table
            // lives as long as the process.
            Ok(unsafe {
                Self {
                    load: transmute::<*const c_void, Load>(table.add(313).read()),
                    pack: transmute::<*const c_void, Pack>(table.add(314).read()),
                    acquire: transmute::<*const c_void, Acquire>(table.add(316).read()),
                    release: transmute::<*const c_void, Release>(table.add(318).read()),
                }
            })
        })
    }
}

/// The cells of a flat, contiguous array of `StringDType`.
pub struct Strings {
    api: &'static Api,
    _array: Py<PyAny>,
    dtype: Py<PyAny>,
    address: usize,
    cell_size: usize,
    len: usize,
    is_writable: bool,
    first_failure: OnceLock<Failure>,
}

#[derive(Clone, Copy)]
enum Failure {
    NotUtf8,
    NoMemory,
}

/// The array's allocator. Whoever holds it is alone in using the strings.
struct Locked<'a>(&'a Api, Allocator);

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        // SAFETY: it was acquired, and is released once.
        unsafe { (self.0.release)(self.1) }
    }
}

impl Strings {
    pub fn new(array: &Bound<PyAny>) -> PyResult<Self> {
        let py = array.py();
        let dtype = array.getattr(intern!(py, "dtype"))?;
        let is_flat = array.is_instance(&py.import("numpy")?.getattr("ndarray")?)?
            && dtype.getattr("kind")?.eq("T")?
            && array.getattr("ndim")?.eq(1)?
            && array.getattr("flags")?.getattr("c_contiguous")?.is_truthy()?;
        if !is_flat {
            return Err(PyValueError::new_err("the strings are not a flat array of StringDType"));
        }
        let (address, is_read_only): (usize, bool) =
            array.getattr("__array_interface__")?.get_item("data")?.extract()?;
        Ok(Self {
            api: Api::get(py)?,
            _array: array.clone().unbind(),
            address,
            cell_size: dtype.getattr("itemsize")?.extract()?,
            len: array.len()?,
            is_writable: !is_read_only,
            dtype: dtype.unbind(),
            first_failure: OnceLock::new(),
        })
    }

    fn lock(&self) -> Locked<'_> {
        // SAFETY: the dtype is a live `StringDType`.
        Locked(self.api, unsafe { (self.api.acquire)(self.dtype.as_ptr()) })
    }

    fn cell(&self, place: usize) -> Cell {
        assert!(place < self.len, "the place is outside the array");
        std::ptr::with_exposed_provenance_mut(self.address + place * self.cell_size)
    }

    /// Puts each string in its place. [`check`](Self::check) tells whether that went well.
    pub fn store(&self, strings: &mut dyn Iterator<Item = (usize, &[u8])>) {
        assert!(self.is_writable, "the array is read-only");
        let locked = self.lock();
        for (place, string) in strings {
            // NumPy trusts its strings to be UTF-8.
            if !string.is_ascii() && str::from_utf8(string).is_err() {
                return self.fail(Failure::NotUtf8);
            }
            let cell = self.cell(place);
            // SAFETY: the cell is one of the array's, whose allocator is held.
            if unsafe { (self.api.pack)(locked.1, cell, string.as_ptr(), string.len()) } != 0 {
                return self.fail(Failure::NoMemory);
            }
        }
    }

    fn fail(&self, failure: Failure) {
        self.first_failure.get_or_init(|| failure);
    }

    pub fn check(&self) -> PyResult<()> {
        match self.first_failure.get() {
            None => Ok(()),
            Some(Failure::NotUtf8) => Err(PyValueError::new_err("a stored string is not UTF-8")),
            Some(Failure::NoMemory) => Err(no_memory(())),
        }
    }

    /// Copies the strings into `copies` and lists them, so that NumPy's lock is not held during I/O.
    pub fn copy_into<'a>(&self, copies: &'a mut Vec<u8>) -> PyResult<Vec<&'a [u8]>> {
        let locked = self.lock();
        let all = || (0..self.len).map(|place| self.load(&locked, place));
        let total = all().try_fold(0, |sum, string| PyResult::Ok(sum + string?.len()))?;
        *copies = zarr_array::codec::zeroed(total).map_err(no_memory)?;
        let mut listed = Vec::new();
        listed.try_reserve_exact(self.len).map_err(no_memory)?;
        let mut rest = &mut copies[..];
        for string in all() {
            let string = string?;
            let copy = rest.split_off_mut(..string.len()).expect("the lengths were added up");
            copy.copy_from_slice(string);
            listed.push(&*copy);
        }
        Ok(listed)
    }

    fn load<'a>(&'a self, locked: &'a Locked, place: usize) -> PyResult<&'a [u8]> {
        let mut loaded = Loaded { len: 0, start: std::ptr::null() };
        // SAFETY: the cell is one of the array's, whose allocator is held.
        match unsafe { (self.api.load)(locked.1, self.cell(place), &mut loaded) } {
            0 if loaded.len == 0 => Ok(&[]),
            // SAFETY: the bytes stay as they are while the allocator is held.
            0 => Ok(unsafe { std::slice::from_raw_parts(loaded.start, loaded.len) }),
            _ => Err(PyValueError::new_err(format!("string {place} is missing"))),
        }
    }
}

fn no_memory<T>(_: T) -> PyErr {
    PyMemoryError::new_err("there is no memory for the strings")
}
