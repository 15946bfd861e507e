//! Why a file, or one of its variables, cannot be read.

use std::io;

use hdf5_reader::error::Error as Hdf5;
use zarr_array::store;

#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum Fault {
    #[error("the file is damaged: {0}")]
    Damaged(String),
    #[error("it uses {0}, which zarrkit does not read")]
    Unsupported(String),
}

pub(crate) type Parsed<T> = Result<T, Fault>;

pub(crate) fn damaged(problem: impl ToString) -> Fault {
    Fault::Damaged(problem.to_string())
}

pub(crate) fn unsupported(feature: impl ToString) -> Fault {
    Fault::Unsupported(feature.to_string())
}

/// Fails with `problem` as damage unless `holds`.
pub(crate) fn ensure(holds: bool, problem: &str) -> Parsed<()> {
    if holds { Ok(()) } else { Err(damaged(problem)) }
}

/// The number of bytes of an array.
pub(crate) fn size_of(shape: &[u64], element_size: u64) -> Parsed<u64> {
    // An empty array may have other lengths that overflow together.
    let size = shape.iter().try_fold(element_size, |size, &length| size.checked_mul(length.max(1)));
    let size = size.filter(|&size| size < 1 << 62).ok_or_else(|| damaged("a size overflows"))?;
    Ok(if shape.contains(&0) { 0 } else { size })
}

impl Fault {
    pub fn at(&self, key: &str) -> store::Error {
        let kind = match self {
            Self::Damaged(_) => io::ErrorKind::InvalidData,
            Self::Unsupported(_) => io::ErrorKind::Unsupported,
        };
        store::Error::io("read", key, io::Error::new(kind, self.clone()))
    }
}

impl From<Hdf5> for Fault {
    fn from(error: Hdf5) -> Self {
        match error {
            Hdf5::UnsupportedLayoutClass(3) => unsupported("a virtual dataset"),
            Hdf5::UnsupportedDatatypeClass(11) => unsupported("HDF5's type for complex numbers"),
            other => damaged(other),
        }
    }
}
