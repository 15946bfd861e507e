//! Parts of a document that cannot be used, and that leave the rest usable.

use std::fmt;

use crate::Error;

/// Something in a node's metadata that only some operations need. Those fail with this message, and
/// the others work.
///
/// ```
/// use zarr_meta::{GroupMetadata, Json, OddPart};
///
/// let document = Json::parse(br#"{"zarr_format": 3, "node_type": "group", "attributes": 7}"#)?;
/// let group = GroupMetadata::from_v3(document)?;
/// assert_eq!(group.oddities[0].part, OddPart::Attributes);
/// assert_eq!(group.to_json().get("attributes"), Some(&7.into()));
/// # Ok::<(), zarr_meta::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Oddity {
    /// Where it is.
    pub part: OddPart,
    /// What is wrong there.
    pub problem: String,
}

/// The part of the metadata that has an [`Oddity`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum OddPart {
    /// The attributes do not parse. They show as empty, and cannot be changed.
    Attributes,
    /// The fill value has no clear meaning. An absent chunk cannot be read.
    FillValue,
    /// The names of the axes are not one for each. They show as absent.
    DimensionNames,
    /// A codec can decode and not encode. Nothing can be written.
    Encoder,
    /// The consolidated metadata does not parse. It is not used, and cannot be changed.
    Consolidated,
}

impl Oddity {
    /// An oddity in `part`, for a reader that finds one outside the main document, such as a
    /// `.zattrs` that does not parse.
    pub fn new(part: OddPart, problem: impl ToString) -> Self {
        Self { part, problem: problem.to_string() }
    }
}

impl fmt::Display for Oddity {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let consequence = match self.part {
            OddPart::Attributes => "the attributes cannot be read or changed",
            OddPart::FillValue => "the fill value has no clear meaning",
            OddPart::DimensionNames => "the dimension names are ignored",
            OddPart::Encoder => "chunks can be read and not written",
            OddPart::Consolidated => "the consolidated metadata cannot be used",
        };
        write!(out, "{consequence}: {}", self.problem)
    }
}

impl std::error::Error for Oddity {}

/// The value, or else the default and one more oddity.
pub(crate) fn or_odd<T: Default>(
    result: Result<T, Error>,
    part: OddPart,
    oddities: &mut Vec<Oddity>,
) -> T {
    result.unwrap_or_else(|error| {
        oddities.push(Oddity::new(part, error));
        T::default()
    })
}
