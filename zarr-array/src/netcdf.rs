//! Tells what `shuffle` means by an `elementsize` of 0 in a v2 document.
//!
//! To netCDF-C it is the element's size, and to numcodecs it is no shuffle. The chunks do not show
//! which, so it is decided when the array is opened, from the marks that netCDF-C leaves.

use zarr_meta::{ArrayMetadata, Json, shuffle};

use crate::document::{self, Documents, V2_ARRAY, V2_ATTRIBUTES, V2_CONSOLIDATED, V2_GROUP};
use crate::driver::Io;
use crate::limits::MAX_DEPTH;
use crate::{Location, Result};

/// `_NCProperties` is at the root in every mode. The mode `nczarr` also marks each node.
const MARKS: [&[u8]; 2] = [b"\"_NCProperties\"", b"\"_nczarr_"];

/// What the groups above an array show.
enum Above {
    Marked,
    Unmarked,
    /// There is no group, or its root may not be read.
    Unknown,
}

/// Gives ambiguous codecs their one meaning, or fails. The document keeps its spelling.
pub(crate) async fn settle(
    io: Io<'_>,
    location: &Location,
    metadata: &mut ArrayMetadata,
) -> Result<()> {
    if shuffle::is_ambiguous(metadata) && Box::pin(is_netcdfs(io, location)).await? {
        shuffle::settle_as_netcdf(metadata);
    }
    Ok(())
}

/// Whether netCDF-C's meaning holds for this node and those below it.
pub fn is_marked(node: &Documents) -> bool {
    has_mark(&node.main) || node.v2_attributes.iter().flatten().any(|text| has_mark(text))
}

/// This searches the text, since netCDF-C's attributes are not always JSON.
fn has_mark(text: &[u8]) -> bool {
    MARKS.iter().any(|mark| text.windows(mark.len()).any(|part| part.eq_ignore_ascii_case(mark)))
}

async fn text_of(io: Io<'_>, folder: &Location, name: &str) -> Result<Option<bytes::Bytes>> {
    Ok(document::fetch(io, folder, name).await?.map(|fetched| fetched.bytes))
}

async fn is_netcdfs(io: Io<'_>, array: &Location) -> Result<bool> {
    let own = text_of(io, array, V2_ARRAY).await?.unwrap_or_default();
    if has_mark(&own) || has_mark(&text_of(io, array, V2_ATTRIBUTES).await?.unwrap_or_default()) {
        return Ok(true);
    }
    let above = match look_above(io, array).await {
        Err(error) if error.is_forbidden() => Above::Unknown,
        above => above?,
    };
    // Each of the two writers has its own order of fields.
    let own = Json::parse(&own).unwrap_or_default();
    let fields = own.as_object().into_iter().flat_map(|fields| fields.keys().map(String::as_str));
    match (above, &Vec::from_iter(fields)[..]) {
        (Above::Marked, _) => Ok(true),
        (_, ["shape", "chunks", ..] | ["chunks", "compressor", ..]) => Ok(false),
        (Above::Unknown, _) | (_, ["zarr_format", "shape", "dtype", "chunks", ..]) => {
            let problem = "shuffle's elementsize 0 is the element's size to netCDF-C and no shuffle to \
                numcodecs, and nothing shows which of them wrote this array. Open it below its root \
                group, or change the 0 to \"0\" in quotes for netCDF-C, or to 1 for numcodecs";
            let cause = zarr_meta::Error::Invalid { field: String::new(), problem: problem.into() };
            Err(document::invalid(array, V2_ARRAY)(cause))
        }
        (Above::Unmarked, _) => Ok(false),
    }
}

/// The search ends at the first folder that is no group.
async fn look_above(io: Io<'_>, array: &Location) -> Result<Above> {
    let mut found = Above::Unknown;
    let folders = std::iter::successors(array.above(), |(folder, _)| folder.above());
    for (folder, _) in folders.take(MAX_DEPTH) {
        let group = match text_of(io, &folder, V2_GROUP).await? {
            None => text_of(io, &folder, V2_CONSOLIDATED).await?,
            group => group,
        };
        let Some(group) = group else { break };
        if has_mark(&group)
            || has_mark(&text_of(io, &folder, V2_ATTRIBUTES).await?.unwrap_or_default())
        {
            return Ok(Above::Marked);
        }
        found = Above::Unmarked;
    }
    Ok(found)
}
