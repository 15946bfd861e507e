//! Cuts a variable that is stored in one piece, or in records, into chunks.

use std::ops::Range;

/// The most bytes of a chunk.
const CHUNK: u64 = 2 << 20;
/// Records of up to a quarter of this are gathered into chunks of this size.
const GATHERED: u64 = 64 << 10;
/// Each of those may cost a request.
const MOST_RECORDS: u64 = 1024;

/// Elements in C order. Their sizes have been checked against the file's.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Contiguous {
    pub start: u64,
    /// The distance between steps of the first axis, if other variables lie in between.
    pub record_stride: Option<u64>,
}

impl Contiguous {
    /// Chunks span whole axes at the end, part of one axis, and one step of those before it.
    pub fn chunk_shape(self, shape: &[u64], element_size: u64) -> Vec<u64> {
        let mut chunk = vec![1; shape.len()];
        let mut bytes = element_size;
        for (axis, &length) in shape.iter().enumerate().rev() {
            let most = match self.record_stride {
                Some(_) if axis == 0 && bytes > GATHERED / 4 => 1,
                Some(_) if axis == 0 => (GATHERED / bytes).min(MOST_RECORDS),
                _ => (CHUNK / bytes).max(1),
            };
            // Equal parts leave the least to pad.
            chunk[axis] = length.div_ceil(length.div_ceil(most).max(1)).max(1);
            if length > most {
                break;
            }
            bytes *= chunk[axis];
        }
        chunk
    }

    /// Where the elements of a chunk are, in order. The last chunk of an axis may have too few.
    pub fn ranges(
        self,
        shape: &[u64],
        element_size: u64,
        chunk_shape: &[u64],
        chunk: &[u64],
    ) -> Vec<Range<u64>> {
        let first = |axis: usize| chunk[axis] * chunk_shape[axis];
        let count = |axis: usize| chunk_shape[axis].min(shape[axis] - first(axis));
        let (mut start, mut len, mut stride) = (self.start, element_size, element_size);
        for axis in (usize::from(self.record_stride.is_some())..shape.len()).rev() {
            start += first(axis) * stride;
            len *= count(axis);
            stride *= shape[axis];
        }
        let (records, stride) = match self.record_stride {
            Some(stride) => (first(0)..first(0) + count(0), stride),
            None => (0..1, 0),
        };
        records.map(|record| start + record * stride..start + record * stride + len).collect()
    }
}
