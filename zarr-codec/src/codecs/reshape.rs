//! `reshape`: gives the next codec the same elements, in the same order, in another shape.

use std::sync::Arc;

use zarr_meta::{ArrayMetadata, Json};

use super::{Built, Outcome};
use crate::{ChunkType, Codec, Fault, Role, Settings, Shape, Sink};

#[derive(Debug)]
struct Reshape(Vec<Length>);

/// The length of one new axis.
#[derive(Debug, PartialEq)]
enum Length {
    Given(u64),
    /// The product of these old axes.
    Joined(Vec<usize>),
    /// Whatever the others leave.
    Rest,
}

pub(super) fn reshape(settings: &mut Settings, chunk: &ChunkType) -> Built {
    let shape = settings.json("shape");
    let lengths = shape.as_ref().and_then(Json::as_array).ok_or("shape must be a list")?;
    let lengths: Option<Vec<Length>> = lengths.iter().map(Length::from_json).collect();
    let lengths = lengths.ok_or("shape takes positive lengths, lists of axes, and -1")?;
    if lengths.len() > ArrayMetadata::MAX_RANK {
        return Err(format!("shape has more than {} axes", ArrayMetadata::MAX_RANK).into());
    }
    if lengths.iter().filter(|length| **length == Length::Rest).count() > 1 {
        return Err("shape can have -1 only once".into());
    }
    let axes: Vec<usize> = lengths.iter().flat_map(Length::axes).copied().collect();
    if !axes.is_sorted_by(|a, b| a < b) || axes.last().is_some_and(|&last| last >= chunk.rank) {
        return Err(format!("the axes in shape must rise, and be below {}", chunk.rank).into());
    }
    Ok(Arc::new(Reshape(lengths)))
}

impl Length {
    fn from_json(json: &Json) -> Option<Self> {
        match json.as_array() {
            Some(axes) => axes.iter().map(Json::to_int).collect::<Option<_>>().map(Self::Joined),
            None if json.to_int() == Some(-1) => Some(Self::Rest),
            None => json.to_int().filter(|&length| length > 0).map(Self::Given),
        }
    }

    fn axes(&self) -> &[usize] {
        if let Self::Joined(axes) = self { axes } else { &[] }
    }
}

fn product(lengths: &[u64]) -> u64 {
    lengths.iter().copied().fold(1, u64::saturating_mul)
}

impl Reshape {
    fn apply(&self, old: &[u64]) -> Result<Shape, Fault> {
        let length = |length: &Length| match length {
            Length::Given(length) => Some(*length),
            Length::Joined(axes) => axes.iter().map(|&axis| old.get(axis)).product(),
            Length::Rest => Some(1),
        };
        let mut new: Shape =
            self.0.iter().map(length).collect::<Option<_>>().ok_or("too few axes")?;
        if let Some(rest) = self.0.iter().position(|length| *length == Length::Rest) {
            new[rest] = product(old) / product(&new).max(1);
        }
        if product(&new) != product(old) {
            return Err(format!("a chunk of shape {old:?} cannot take the shape {new:?}").into());
        }
        for (at, axes) in self.0.iter().map(Length::axes).enumerate() {
            if let (Some(&first), Some(&last)) = (axes.first(), axes.last())
                && (product(&new[..at]) != product(&old[..first])
                    || product(&new[at + 1..]) != product(&old[last + 1..]))
            {
                return Err(
                    format!("axis {at} of {new:?} is not the axes {axes:?} of {old:?}").into()
                );
            }
        }
        Ok(new)
    }
}

impl Codec for Reshape {
    fn role(&self) -> Role {
        Role::ArrayToArray
    }

    fn encode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        output.extend(input)
    }

    fn decode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        output.extend(input)
    }

    fn encoded_len(&self, len: usize) -> Option<usize> {
        Some(len)
    }

    fn encoded_type(&self, chunk: &mut ChunkType) -> Outcome {
        chunk.rank = self.0.len();
        Ok(())
    }

    fn encoded_shape(&self, shape: &mut Shape) -> Outcome {
        *shape = self.apply(shape)?;
        Ok(())
    }
}
