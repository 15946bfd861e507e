//! Groups as xarray and the CF conventions see them: variables with named dimensions, coordinates,
//! dates and packed values.
//!
//! ```
//! use zarr_array::{Array, DataType, Group, store::MemoryStore};
//! use zarr_dataset::{Dataset, Pick};
//!
//! let group = Group::create(&MemoryStore::default())?;
//! let along_time = |data_type| Array::builder([3], data_type).dimension_names(["time"]).compressors([]);
//! along_time(DataType::Int32)
//!     .attribute("units", "days since 2024-01-30")
//!     .create_from(group.join("time")?, [0, 1, 2])?;
//! along_time(DataType::Int16)
//!     .attribute("scale_factor", 0.5)
//!     .create_from(group.join("t")?, [560_i16, 561, 563])?;
//!
//! let dataset = Dataset::open(group.location())?;
//! let t = dataset.variable("t")?;
//! let january = dataset.selection(t, &[Pick::by_label("time", "2024-01")])?;
//! assert_eq!(t.read::<Vec<f32>>(january)?, [280.0, 280.5]);
//! # Ok::<(), zarr_dataset::Error>(())
//! ```
//!
//! [`append`] is the call of a daily job, [`update`] corrects by label, and [`Changes`] make a copy cut
//! out and rechunk. This crate uses only the public API of the others.

mod codecs;
mod combine;
mod copy;
mod dataset;
mod dates;
mod decode;
mod duration;
mod encode;
mod grid;
mod labels;
mod layout;
mod missing;
mod netcdf;
mod origin;
mod periods;
mod pick;
mod stats;
mod time;
mod update;
mod variable;
mod views;

pub use codecs::Codecs;
pub use combine::{Combined, Piece, combine};
pub use copy::Changes;
pub use dataset::Dataset;
pub use labels::Label;
pub use layout::{Cut, Layout, Length};
pub use pick::Pick;
pub use stats::{Stats, Summary};
pub use update::{AppendOptions, Appended, Source, UpdateOptions, Updated, append, update};
pub use variable::Variable;
pub use views::{concat, decode, downsample, stack};

/// Why an operation on a dataset failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is no variable or dimension of that name.
    #[error("there is no {kind} {name:?}; {}", choices(known))]
    #[non_exhaustive]
    #[allow(missing_docs)]
    Unknown { kind: &'static str, name: String, known: Vec<String> },
    /// An argument does not fit the dataset, or the dataset is not sound.
    #[error("{0}")]
    Invalid(String),
    /// A [`Source`] has failed to give its values.
    #[error(transparent)]
    Source(Box<dyn std::error::Error + Send + Sync>),
    /// The engine has failed.
    #[error(transparent)]
    Array(#[from] zarr_array::Error),
}

impl From<zarr_array::values::Error> for Error {
    fn from(error: zarr_array::values::Error) -> Self {
        Self::Array(error.into())
    }
}

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

fn choices(known: &[String]) -> String {
    const MOST: usize = 200;
    if known.is_empty() {
        return "there are none".into();
    }
    let more = if known.len() > MOST { ", ..." } else { "" };
    format!("choose from {}{more}", known[..known.len().min(MOST)].join(", "))
}

impl Error {
    fn unknown<'a>(kind: &'static str, name: &str, known: impl Iterator<Item = &'a str>) -> Self {
        let known = std::collections::BTreeSet::from_iter(known);
        Self::Unknown {
            kind,
            name: name.into(),
            known: known.into_iter().map(Into::into).collect(),
        }
    }

    fn invalid(cause: impl ToString) -> Self {
        Self::Invalid(cause.to_string())
    }
}
