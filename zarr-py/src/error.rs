//! Which Python exception each error becomes.

use std::io;

use pyo3::exceptions::{
    PyFileExistsError, PyFileNotFoundError, PyIndexError, PyMemoryError, PyOSError,
    PyPermissionError, PyTimeoutError, PyTypeError, PyValueError,
};
use pyo3::prelude::*;
use zarr_array::{Error, meta, store, values};

pyo3::create_exception!(
    zarrkit._native,
    UnfinishedError,
    PyValueError,
    "A node is still being written."
);

pub struct Failure(PyErr);

pub type Result<T> = std::result::Result<T, Failure>;

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        failure.0
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        Self(match error {
            Error::NotFound { .. } => PyFileNotFoundError::new_err(message),
            Error::Occupied { .. } => PyFileExistsError::new_err(message),
            Error::UnfinishedCopy { .. } => UnfinishedError::new_err(message),
            Error::Selection(_) => PyIndexError::new_err(message),
            Error::Values(values::Error::ElementType { .. }) => PyTypeError::new_err(message),
            Error::Values(values::Error::OutOfMemory { .. }) => PyMemoryError::new_err(message),
            Error::Store(store::Error::Forbidden { .. }) => PyPermissionError::new_err(message),
            Error::Store(store::Error::Busy { .. }) => PyTimeoutError::new_err(message),
            Error::InDoubt { .. }
            | Error::Thread(_)
            | Error::Store(
                store::Error::Conflict { .. }
                | store::Error::ReadOnly
                | store::Error::Unlistable
                | store::Error::Unsupported(_),
            ) => PyOSError::new_err(message),
            // A store in Python has raised its own exception, which goes on unchanged.
            Error::Store(store::Error::Io { cause, .. }) => {
                cause.downcast::<PyErr>().unwrap_or_else(|cause| match cause.raw_os_error() {
                    Some(number) if cfg!(unix) => PyOSError::new_err((number, message)),
                    _ => io::Error::new(cause.kind(), message).into(),
                })
            }
            _ => PyValueError::new_err(message),
        })
    }
}

impl From<values::Error> for Failure {
    fn from(error: values::Error) -> Self {
        Error::from(error).into()
    }
}

impl From<zarr_dataset::Error> for Failure {
    fn from(error: zarr_dataset::Error) -> Self {
        match error {
            zarr_dataset::Error::Array(error) => error.into(),
            zarr_dataset::Error::Source(cause) => Self(match cause.downcast::<PyErr>() {
                Ok(raised) => *raised,
                Err(other) => PyValueError::new_err(other.to_string()),
            }),
            other => Self(PyValueError::new_err(other.to_string())),
        }
    }
}

macro_rules! value_errors {
    ($($error:ty),*) => {$(
        impl From<$error> for Failure {
            fn from(error: $error) -> Self {
                Self(PyValueError::new_err(error.to_string()))
            }
        }
    )*};
}

value_errors!(meta::Error, &meta::Oddity, zarr_array::grid::Error, zarr_tiled::Error, &str);
