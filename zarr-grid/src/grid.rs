use std::ops::Range;
use std::sync::Arc;

use crate::{Coordinates, DimensionGrid, Edges, Error, FixedDimension, Result, VaryingDimension};

/// An array's shape, cut into chunks along each axis.
#[derive(Debug, Clone)]
pub struct ChunkGrid {
    shape: Vec<u64>,
    dimensions: Vec<Arc<dyn DimensionGrid>>,
}

/// Where one chunk lies, and its two sizes.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ChunkSpec {
    /// The array index of its first element.
    pub origin: Coordinates,
    /// The shape that the codecs see.
    pub shape: Coordinates,
    /// The part of that shape which is inside the array.
    pub visible: Coordinates,
}

impl ChunkGrid {
    /// Fails unless there is one dimension for each axis and each reaches the end of its axis.
    pub fn new(shape: &[u64], dimensions: Vec<Arc<dyn DimensionGrid>>) -> Result<Self> {
        if shape.len() != dimensions.len() {
            return Err(Error::Edges(format!(
                "they are for {} axes and the shape has {}",
                dimensions.len(),
                shape.len()
            )));
        }
        for (axis, (dimension, &extent)) in dimensions.iter().zip(shape).enumerate() {
            if let Some(end) = dimension.end().filter(|&end| end < extent) {
                return Err(Error::Edges(format!(
                    "on axis {axis} they add up to {end}, short of the length {extent}"
                )));
            }
        }
        Ok(Self { shape: shape.to_vec(), dimensions })
    }

    /// The grid that stored edges describe.
    pub fn from_edges(shape: &[u64], axes: &[Edges]) -> Result<Self> {
        Self::new(shape, axes.iter().map(dimension_of).collect::<Result<_>>()?)
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[u64] {
        &self.shape
    }

    /// The dimension of each axis.
    pub fn dimensions(&self) -> &[Arc<dyn DimensionGrid>] {
        &self.dimensions
    }

    /// How many chunks along each axis hold part of the array.
    pub fn chunk_counts(&self) -> Coordinates {
        self.dimensions
            .iter()
            .zip(&self.shape)
            .map(|(axis, &extent)| axis.chunk_count(extent))
            .collect()
    }

    /// The chunk at `coordinates`, which count chunks along each axis.
    pub fn chunk(&self, coordinates: &[u64]) -> ChunkSpec {
        let mut spec = ChunkSpec::default();
        let axes = self.dimensions.iter().zip(&self.shape);
        for ((dimension, extent), &chunk) in axes.zip(coordinates) {
            let start = dimension.chunk_start(chunk);
            let size = dimension.chunk_size(chunk);
            spec.origin.push(start);
            spec.shape.push(size);
            spec.visible.push(size.min(extent.saturating_sub(start)));
        }
        spec
    }

    /// The array indices that the [chunk](Self::chunk) at `coordinates` has.
    pub fn bounds_of(&self, coordinates: &[u64]) -> crate::Bounds {
        let ChunkSpec { origin, visible, .. } = self.chunk(coordinates);
        origin.iter().zip(&visible).map(|(&start, length)| start..start + length).collect()
    }

    /// Boxes of chunk coordinates, which may overlap. Together they have the chunks that hold an
    /// element at or beyond `bounds` on some axis.
    pub fn regions_beyond(&self, bounds: &[u64]) -> Vec<Vec<Range<u64>>> {
        let mut regions = Vec::new();
        let all: Vec<Range<u64>> = self.chunk_counts().iter().map(|&count| 0..count).collect();
        for (axis, &bound) in bounds.iter().enumerate() {
            if bound >= self.shape()[axis] || all.iter().any(Range::is_empty) {
                continue;
            }
            let mut region = all.clone();
            region[axis].start = self.dimensions()[axis].chunk_at(bound);
            regions.push(region);
        }
        regions
    }
}

fn dimension_of(edges: &Edges) -> Result<Arc<dyn DimensionGrid>> {
    Ok(match edges {
        Edges::Fixed(size) => Arc::new(FixedDimension::new(*size)?),
        Edges::Runs(runs) => Arc::new(VaryingDimension::from_runs(runs)?),
    })
}
