//! What is kept from opening a file on a server, beside its header.

use std::ops::Range;

use zarr_array::Bytes;

use crate::fault::Parsed;
use crate::node::{Kind, Nodes};
use crate::reader::Reader;

/// A coordinate up to this size, and in up to so many ranges, is fetched with a remote header.
const SMALL_COORDINATE: (u64, u64) = (64 << 10, 4);

/// Spares later requests. Small coordinates are read on opening in any case, and mostly lie close
/// together. Indexes are kept if they came with the header.
pub(crate) fn keep_what_is_near(reader: &Reader, nodes: &Nodes) -> Parsed<()> {
    let (most_bytes, most_ranges) = SMALL_COORDINATE;
    let variables = || {
        nodes.iter().filter_map(|(path, node)| match &node.kind {
            Kind::Variable(chunks) => Some((path, &node.details, chunks)),
            _ => None,
        })
    };
    let mut coordinates = Vec::from_iter(variables().filter(|(path, details, chunks)| {
        matches!(&details.dimensions[..], [(name, _)] if name == *path)
            && chunks.counts()[0] <= most_ranges
            && chunks.counts()[0] * chunks.chunk_size() <= most_bytes
    }));
    // Blocks are read forwards, and an index lies before its chunks.
    coordinates.sort_by_key(|(.., chunks)| !chunks.lacks_index());
    let mut ranges = Vec::new();
    for (.., chunks) in coordinates {
        chunks.load_index(reader)?;
        let own = Vec::from_iter(chunks.all()?.iter().flat_map(|chunk| chunks.stored(chunk).0));
        if own.len() as u64 <= most_ranges {
            ranges.extend(own);
        }
    }
    ranges.sort_by_key(|range| range.start);
    let keep = |range: Range<u64>| {
        let bytes = reader.bytes(range.start, range.end - range.start)?;
        Ok((range.start, Bytes::copy_from_slice(&bytes)))
    };
    let _ = reader.file.kept.set(ranges.into_iter().map(keep).collect::<Parsed<_>>()?);
    reader.go_offline();
    variables().for_each(|(.., chunks)| drop(chunks.load_index(reader)));
    Ok(())
}
