//! Gives the codecs of a v2 array their names and places in v3.

use crate::{CodecSpec, DataType, Json};

const ARRAY_FILTERS: [&str; 6] =
    ["astype", "bitround", "delta", "fixedscaleoffset", "packbits", "quantize"];

/// In v3 the first two are serializers, and zarr-python lacks the others.
const ONLY_IN_V2: [&str; 4] = ["vlen-utf8", "vlen-bytes", "base64", "categorize"];

/// The type that a v2 filter makes of `elements`. `None` if it views them as another type, or is
/// `quantize` with a cast: zarr-python misreads those in v3, and the values do not need them.
fn encoded_in_v3(filter: &CodecSpec, elements: &DataType) -> Option<DataType> {
    let named = |keys: [&str; 2]| {
        let code = keys.into_iter().find_map(|key| filter.get(key))?;
        DataType::from_numpy(code).ok().map(|(data_type, _)| data_type)
    };
    let decoded = named(["dtype", "decode_dtype"]).unwrap_or(elements.clone());
    let encoded = named(["astype", "encode_dtype"]).unwrap_or(decoded.clone());
    (decoded == *elements && (filter.name != "quantize" || encoded == decoded)).then_some(encoded)
}

impl CodecSpec {
    /// Whether it is known to turn elements into bytes in v3.
    pub fn is_serializer(&self) -> bool {
        [
            "bytes",
            "vlen-utf8",
            "vlen-bytes",
            "packbits",
            "sharding_indexed",
            "numcodecs.pcodec",
            "ChunkyCodec",
        ]
        .contains(&self.name.as_str())
    }
}

/// The filters, the serializer and the compressors that do in v3 what `codecs`, which are a v2
/// array's filters and its compressor, do to `data_type`.
pub(crate) fn v2_codecs_in_v3(
    codecs: Vec<CodecSpec>,
    data_type: &DataType,
) -> (Vec<CodecSpec>, Option<CodecSpec>, Vec<CodecSpec>) {
    let (mut filters, mut serializer, mut compressors) = (Vec::new(), None, Vec::new());
    let mut elements = data_type.clone();
    for mut codec in codecs.into_iter().filter(|codec| !ONLY_IN_V2.contains(&codec.name.as_str())) {
        let is_filter = ARRAY_FILTERS.contains(&codec.name.as_str());
        if is_filter {
            let Some(encoded) = encoded_in_v3(&codec, &elements) else { continue };
            elements = encoded;
        }
        if !["zstd", "gzip", "blosc"].contains(&codec.name.as_str()) {
            codec.name.insert_str(0, "numcodecs.");
        }
        if let Some(settings) = codec.configuration.as_mut().filter(|_| is_filter) {
            // A v3 filter always sees little-endian elements.
            for value in settings.values_mut() {
                if let Json::String(code) = value {
                    *code = code.replace('>', "<");
                }
            }
        }
        match codec {
            codec if is_filter => filters.push(codec),
            codec if codec.is_serializer() => serializer = Some(codec),
            codec => compressors.push(codec),
        }
    }
    (filters, serializer, compressors)
}
