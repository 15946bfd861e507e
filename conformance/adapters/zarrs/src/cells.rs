//! Selections as boxes, and values as zarrs holds them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use zarrs::array::{ArrayBytes, ArrayBytesOffsets, ArraySubset};

use crate::{Result, items, number, numbers, text};

/// Boxes whose elements, one box after another, are those of the selection.
/// zarrs's arrays take only boxes, so any other selection goes cell by cell.
pub fn boxes(request: &Value) -> Vec<ArraySubset> {
    if let Some(points) = request["points"].as_array() {
        return points.iter().map(numbers).map(cell).collect();
    }
    let axes = items(&request["axes"]);
    if axes.iter().all(|axis| axis["step"] == 1) {
        let range = |axis: &Value| {
            let start = number(&axis["start"]);
            start..start + number(&axis["count"])
        };
        return vec![ArraySubset::new_with_ranges(&Vec::from_iter(axes.iter().map(range)))];
    }
    let mut points = vec![Vec::new()];
    for indices in axes.iter().map(indices) {
        let extend = |point: Vec<u64>| indices.iter().map(move |&at| [&point[..], &[at]].concat());
        points = points.into_iter().flat_map(extend).collect();
    }
    points.into_iter().map(cell).collect()
}

fn cell(point: Vec<u64>) -> ArraySubset {
    ArraySubset::new_with_ranges(&Vec::from_iter(point.into_iter().map(|at| at..at + 1)))
}

fn indices(axis: &Value) -> Vec<u64> {
    if axis.is_array() {
        return numbers(axis);
    }
    let start = number(&axis["start"]);
    let step = axis["step"].as_i64().expect("a step");
    (0..number(&axis["count"])).map(|nth| start.strict_add_signed(nth as i64 * step)).collect()
}

/// The values of a request.
pub struct Elements {
    bytes: Vec<u8>,
    layout: Layout,
}

enum Layout {
    /// The size of every element.
    Fixed(usize),
    /// Where each element starts, and where the last one ends.
    Variable(Vec<usize>),
}

impl Elements {
    /// A single value is repeated to make `count`.
    pub fn parse(request: &Value, size: Option<usize>, count: usize) -> Result<Self> {
        let mut given = STANDARD.decode(text(&request["values"]))?;
        if items(&request["shape"]).is_empty() {
            given = given.repeat(count);
        }
        if let Some(size) = size {
            return Ok(Self { bytes: given, layout: Layout::Fixed(size) });
        }
        let mut bytes = Vec::new();
        let mut offsets = vec![0];
        let mut rest = &given[..];
        while let Some((length, after)) = rest.split_first_chunk() {
            let element;
            (element, rest) = after.split_at(u32::from_le_bytes(*length) as usize);
            bytes.extend(element);
            offsets.push(bytes.len());
        }
        Ok(Self { bytes, layout: Layout::Variable(offsets) })
    }

    /// Those from `first` on: `count` of them, or all that there are.
    pub fn part(&self, first: usize, count: usize) -> Result<ArrayBytes<'_>> {
        match &self.layout {
            Layout::Fixed(size) => {
                let rest = &self.bytes[first * size..];
                Ok(ArrayBytes::new_flen(&rest[..rest.len().min(count * size)]))
            }
            Layout::Variable(offsets) => {
                let offsets = &offsets[first..=first + count];
                let bytes = &self.bytes[offsets[0]..offsets[count]];
                let from_zero = Vec::from_iter(offsets.iter().map(|offset| offset - offsets[0]));
                Ok(ArrayBytes::new_vlen(bytes, ArrayBytesOffsets::new(from_zero)?)?)
            }
        }
    }
}

/// The protocol's bytes for what zarrs has read.
pub fn flatten(values: ArrayBytes<'_>) -> Result<Vec<u8>> {
    if values.offsets().is_none() {
        return Ok(values.into_fixed()?.into_owned());
    }
    let (bytes, offsets) = values.into_variable()?.into_parts();
    let mut flat = Vec::new();
    for ends in offsets.windows(2) {
        flat.extend(u32::try_from(ends[1] - ends[0])?.to_le_bytes());
        flat.extend(&bytes[ends[0]..ends[1]]);
    }
    Ok(flat)
}
