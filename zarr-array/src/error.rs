use std::io::ErrorKind::PermissionDenied;

/// Why an operation on an array or a group failed. The message includes all causes.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    /// There is no node of the wanted kind.
    #[error("no Zarr {wanted} at {location:?}")]
    #[non_exhaustive]
    NotFound { wanted: &'static str, location: String },
    /// The node is an array where a group is wanted, or the reverse.
    #[error("{location:?} is {found}, not {wanted}")]
    #[non_exhaustive]
    WrongKind { location: String, found: &'static str, wanted: &'static str },
    /// A copy to here, a pyramid or an array that is created with its data is under way or was interrupted.
    #[error("{location:?} is an unfinished copy; overwrite it, or resume it if `copy` began it")]
    #[non_exhaustive]
    UnfinishedCopy { location: String },
    /// Something is in the way of a new node.
    #[error("cannot create a node at {location:?}: {problem}")]
    Occupied { location: String, problem: String },
    /// A document is invalid, or needs something that is not supported.
    #[error("{key:?}: {cause}")]
    #[non_exhaustive]
    Metadata { key: String, cause: zarr_meta::Error },
    /// The codecs cannot be used, or not with these chunks.
    #[error("{key:?}: {cause}")]
    #[non_exhaustive]
    Codecs { key: String, cause: zarr_shard::Error },
    /// The operation needs a part of the metadata that cannot be used.
    #[error("{location:?}: {oddity}")]
    Odd { location: String, oddity: zarr_meta::Oddity },
    /// One stored chunk or shard is damaged or missing, or its values cannot be encoded.
    #[error("chunk {key:?}: {cause}")]
    Chunk { key: String, cause: zarr_shard::Error },
    /// The selection does not fit the array.
    #[error(transparent)]
    Selection(#[from] zarr_index::Error),
    /// The caller's values or buffer have the wrong type or shape, or there is no memory for them.
    #[error(transparent)]
    Values(zarr_values::Error),
    /// An axis would grow, and remembers a dimension that is not in
    /// [`Options::dimensions`](crate::Options::dimensions).
    #[error(
        "axis {axis} of {location:?} cannot grow: it remembers the dimension {name:?}, which is \
         not registered; {}attach the dimension, or drop it with `forget_dimension`",
        how_to_register(name)
    )]
    #[non_exhaustive]
    UnknownDimension { location: String, axis: usize, name: String },
    /// An axis would grow, and its dimension is damaged or does not agree with the edges.
    #[error(
        "axis {axis} of {location:?} cannot grow: {problem}; attach a dimension that the edges \
         follow, or drop this one with `forget_dimension`"
    )]
    #[non_exhaustive]
    Dimension { location: String, axis: usize, problem: String },
    /// The source and the destination of a job are one place, or one is within the other.
    #[error("{first:?} and {second:?} overlap")]
    Overlap { first: String, second: String },
    /// A job cannot run within [`Options::memory`](crate::Options::memory). It could with `enough` bytes.
    #[error("{problem}")]
    TooLittleMemory { problem: String, enough: u64 },
    /// The copy that was asked for would lose or change something.
    #[error("cannot copy {location:?}: {problem}")]
    CannotCopy { location: String, problem: String },
    /// An array's folder holds a chunk under a key at which no reader looks.
    #[error(
        "{location:?} holds {name:?}, and by its metadata chunks have keys like {example:?}, so that \
         one is never read; correct the separator or the key encoding in the metadata, or remove the file"
    )]
    MisnamedChunk { location: String, name: String, example: String },
    /// A shape or an axis does not go with the array.
    #[error("{0}")]
    WrongShape(String),
    /// A length, a depth or the memory that is needed is past its limit.
    #[error("{0}")]
    Limit(String),
    /// The arguments make sense, but this cannot be done with this array or store.
    #[error("{0}")]
    Unsupported(String),
    /// Another argument is not allowed.
    #[error("{0}")]
    Invalid(String),
    /// Someone else has changed the array in a way that this handle cannot follow.
    #[error("the array at {location:?} {change}; open it again{}", how_to_see(*may_be_consolidated))]
    #[non_exhaustive]
    Stale { location: String, change: Staleness, may_be_consolidated: bool },
    /// This writer was silent for so long that another has taken its lease over.
    #[error("{}", kind.lost(location))]
    #[non_exhaustive]
    LeaseLost { location: String, kind: LeaseKind },
    /// The array takes one stream at a time.
    #[error("another stream is writing to {location:?}; close that one first")]
    #[non_exhaustive]
    StreamRunning { location: String },
    /// The stream takes no more frames.
    #[error("{0}")]
    StreamEnded(&'static str),
    /// The system would not start a thread.
    #[error("cannot start a thread: {0}")]
    Thread(std::io::Error),
    /// A new shape was sent, and the store failed before it told whether that was stored.
    #[error(
        "it is not known whether the shape of {location:?} has changed, so look at it before you \
         repeat the call: {cause}"
    )]
    #[non_exhaustive]
    InDoubt { location: String, cause: String },
    /// Part of an object would be rewritten in a store that cannot do that safely.
    #[error(
        "changing part of {key:?} could lose another writer's changes, because the store has no \
         conditional writes; if there is only one writer, set the option `single_writer`"
    )]
    #[non_exhaustive]
    UnsafeUpdate { key: String },
    /// The call's [`Monitor`](crate::Monitor) was cancelled.
    #[error("cancelled")]
    Cancelled,
    /// The store failed.
    #[error(transparent)]
    Store(#[from] zarr_store::Error),
}

/// What has become of an array under a [stale](Error::Stale) handle.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Staleness {
    #[error("has been deleted")]
    Deleted,
    #[error("has been replaced")]
    Replaced,
    #[error("has shrunk")]
    Shrunk,
    #[error("has been replaced, or given another packing, missing value or time origin")]
    Repacked,
    #[error(
        "was resized at the same time by a writer that takes no lock or lease, so check its shape \
         and its last cells"
    )]
    ResizedMeanwhile,
    #[error("was resized during a stream, whose last frames are not stored")]
    ResizedDuringStream,
}

/// What a lease in a bucket gives the sole right to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum LeaseKind {
    /// To change an array's shape.
    Array,
    /// To stream into an array.
    Stream,
    /// To work within [`Group::exclusively`](crate::Group::exclusively).
    Group,
    /// To write a shard next. Its loss is never reported, since safety does not rest on it.
    Turn,
}

impl LeaseKind {
    fn lost(self, location: &str) -> String {
        let when = "while this one was held up";
        let other = match self {
            Self::Group => return format!("another writer has taken the group over {when}"),
            Self::Stream => "stream",
            Self::Array | Self::Turn => "writer",
        };
        format!("the array at {location:?} was taken over by another {other} {when}; open it again")
    }
}

fn how_to_register(name: &str) -> &'static str {
    if name.starts_with("zarrkit.") {
        "set the option `dimensions` to `zarr_tiled::registry()`, "
    } else {
        "register it in Rust's `Options::dimensions`, "
    }
}

fn how_to_see(may_be_consolidated: bool) -> &'static str {
    if may_be_consolidated { ", and if that does not help, consolidate its group" } else { "" }
}

impl Error {
    pub(crate) fn is_conflict(&self) -> bool {
        matches!(self, Self::Store(zarr_store::Error::Conflict { .. }))
    }

    pub(crate) fn is_forbidden(&self) -> bool {
        use zarr_store::Error::{Forbidden, Io};
        matches!(self, Self::Store(Forbidden { .. }))
            || matches!(self, Self::Store(Io { cause, .. }) if cause.kind() == PermissionDenied)
    }

    /// Whether a node does not open only because it needs an extension that this build lacks.
    pub fn is_unsupported(&self) -> bool {
        use zarr_codec::Error::{Disabled, Unknown};
        use zarr_meta::Error::{RectilinearDisabled, Unsupported};
        matches!(
            self,
            Self::Metadata { cause: Unsupported { .. } | RectilinearDisabled, .. }
                | Self::Codecs {
                    cause: zarr_shard::Error::Codec(Unknown { .. } | Disabled { .. }),
                    ..
                }
        )
    }

    pub(crate) fn odd(location: &impl std::fmt::Display, oddity: &zarr_meta::Oddity) -> Self {
        Self::Odd { location: location.to_string(), oddity: oddity.clone() }
    }

    /// Fails if there is an oddity in what the operation needs.
    pub(crate) fn refuse(
        location: &impl std::fmt::Display,
        oddity: Option<&zarr_meta::Oddity>,
    ) -> Result<(), Self> {
        oddity.map_or(Ok(()), |oddity| Err(Self::odd(location, oddity)))
    }

    pub(crate) fn chunk(key: &str, cause: zarr_shard::Error) -> Self {
        Self::Chunk { key: key.to_owned(), cause }
    }
}

impl From<zarr_grid::Error> for Error {
    fn from(error: zarr_grid::Error) -> Self {
        Self::Invalid(error.to_string())
    }
}

impl From<zarr_values::Error> for Error {
    fn from(error: zarr_values::Error) -> Self {
        match error {
            zarr_values::Error::Selection(error) => Self::Selection(error),
            error => Self::Values(error),
        }
    }
}
