//! Decides which chunks hold only the fill value, and so need not be stored.

use zarr_codec::ChunkType;
use zarr_meta::DataType;

#[derive(Debug)]
pub(crate) struct Fill {
    pub element: Vec<u8>,
    /// Why an absent chunk cannot be read, if it cannot.
    pub unclear: Option<String>,
    rule: Rule,
}

#[derive(Debug)]
enum Rule {
    SameBytes,
    /// Elements are floats of this type, or pairs of them. Any NaN matches a NaN in the fill value.
    AnyNan(DataType),
    /// zarr-python finds a record with a NaN in it unequal to everything.
    Never,
}

impl Fill {
    pub fn new(chunk: &ChunkType) -> Self {
        let data_type = &chunk.data_type;
        let rule = match data_type {
            _ if chunk.exact_fill || !data_type.has_nan(&chunk.fill) => Rule::SameBytes,
            DataType::Struct(_) => Rule::Never,
            _ => Rule::AnyNan(data_type.complex_part().unwrap_or(data_type.clone())),
        };
        Self { element: chunk.fill.clone(), unclear: chunk.unclear_fill.clone(), rule }
    }

    /// Whether a chunk of fixed-size elements can be left out.
    pub fn is_all_of(&self, chunk: &[u8]) -> bool {
        !matches!(self.rule, Rule::Never) && self.reads_as(chunk)
    }

    /// Whether all the elements count as the fill value.
    pub fn reads_as(&self, elements: &[u8]) -> bool {
        let size = self.element.len();
        // Equal to itself one element further on: a single vectorised comparison.
        if elements.starts_with(&self.element)
            && elements[size..] == elements[..elements.len() - size]
        {
            return true;
        }
        let Rule::AnyNan(part) = &self.rule else { return false };
        let width = part.word_size();
        let mut pairs = elements.chunks_exact(width).zip(self.element.chunks_exact(width).cycle());
        pairs.all(|(value, fill)| value == fill || (part.has_nan(value) && part.has_nan(fill)))
    }
}
