//! The two meanings of `shuffle` with an `elementsize` of 0 in a v2 document: the element's size to
//! netCDF-C, and no shuffle to numcodecs. Only the store shows who wrote it.

use crate::{ArrayMetadata, CodecSpec, Encoding, Json, ZarrFormat};

const SIZE: &str = "elementsize";

fn codecs(encoding: &mut Encoding) -> Vec<&mut CodecSpec> {
    match encoding {
        Encoding::V2 { filters, compressor, .. } => filters.iter_mut().chain(compressor).collect(),
        Encoding::V3 { .. } => Vec::new(),
    }
}

fn has_size_0(codec: &CodecSpec) -> bool {
    let is_0 = |size: &Json| size.as_str().is_none() && size.to_int() == Some(0);
    codec.name == "shuffle" && codec.get(SIZE).is_some_and(is_0)
}

/// Whether the codecs, as they were parsed, have two meanings.
pub fn is_ambiguous(metadata: &ArrayMetadata) -> bool {
    let Encoding::V2 { filters, compressor, .. } = &metadata.encoding else { return false };
    // Single bytes are the same whether they are shuffled or not.
    let skipped = usize::from(metadata.data_type.size() == Some(1));
    filters.iter().chain(compressor).skip(skipped).any(has_size_0)
}

/// Whether the codecs have two meanings as they are spelled in the stored document of an open array.
fn is_stored_ambiguously(metadata: &ArrayMetadata) -> bool {
    metadata.zarr_format() == ZarrFormat::V2
        && ArrayMetadata::from_v2(metadata.to_json(), Default::default())
            .is_ok_and(|stored| is_ambiguous(&stored))
}

/// Gives them netCDF-C's meaning. The document keeps its spelling.
pub fn settle_as_netcdf(metadata: &mut ArrayMetadata) {
    let mut encoding = metadata.encoding.clone();
    for codec in codecs(&mut encoding).into_iter().filter(|codec| has_size_0(codec)) {
        // The codec knows this spelling for netCDF-C's.
        *codec = codec.clone().with(SIZE, "0");
    }
    metadata.respell(encoding, true);
}

/// Settles a later version of a document as `before` was settled. Gives `false` if it is ambiguous
/// and `before` does not tell.
pub fn settle_like(before: &ArrayMetadata, metadata: &mut ArrayMetadata) -> bool {
    if !is_ambiguous(metadata) {
        return true;
    }
    if !is_stored_ambiguously(before) {
        return false;
    }
    let (mut settled, mut encoding) = (before.encoding.clone(), metadata.encoding.clone());
    let sizes = codecs(&mut settled).into_iter().map(|codec| codec.get(SIZE).cloned());
    let sizes = Vec::from_iter(sizes);
    for (at, codec) in codecs(&mut encoding).into_iter().enumerate() {
        if has_size_0(codec) {
            let Some(Some(size)) = sizes.get(at) else { return false };
            *codec = codec.clone().with(SIZE, size.clone());
        }
    }
    metadata.respell(encoding, true);
    before.data_type == metadata.data_type
}

/// Makes the document of an open array mean the same wherever it is put. Gives whether that
/// changes it.
pub fn spell_out(metadata: &mut ArrayMetadata) -> bool {
    let is_needed = is_stored_ambiguously(metadata);
    if is_needed {
        metadata.respell(metadata.encoding.clone(), false);
    }
    is_needed
}
