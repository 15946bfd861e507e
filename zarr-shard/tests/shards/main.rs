//! Shards against the specification of `sharding_indexed`, and against a plain array.

mod format;
mod model;
mod spec;

use std::ops::Range;
use std::sync::Arc;

use zarr_grid::ChunkGrid;
use zarr_index::{Part, Selection};
use zarr_meta::{ArrayMetadata, CodecSpec, DataType, Edges, Encoding, GridMetadata};
use zarr_shard::{CellsMut, Error, Layout, LayoutOptions, Output};

/// The codecs of an array that is one stored object.
struct Codecs {
    layout: Arc<Layout>,
    shape: Vec<u64>,
}

fn edges(shape: &[u64]) -> Vec<Edges> {
    shape.iter().copied().map(Edges::Fixed).collect()
}

fn little_endian() -> CodecSpec {
    CodecSpec::new("bytes").with("endian", "little")
}

impl Codecs {
    fn new(
        shape: &[u64],
        data_type: DataType,
        codecs: Vec<CodecSpec>,
        options: &LayoutOptions,
    ) -> Self {
        let grid = GridMetadata::new(edges(shape));
        let encoding = Encoding::V3 { codecs };
        let mut metadata = ArrayMetadata::new(shape.to_vec(), data_type, grid, encoding).unwrap();
        Self { layout: Layout::new(&mut metadata, options).unwrap(), shape: shape.to_vec() }
    }

    fn part(&self, selection: Selection) -> Part {
        let grid = ChunkGrid::from_edges(&self.shape, &edges(&self.shape)).unwrap();
        selection.resolve(&grid).unwrap().into_part()
    }

    /// Reads step by step, and returns the ranges that were asked for. Only adjacent ones are joined.
    fn read_by_range(
        &self,
        stored: &[u8],
        part: &Part,
        cells: CellsMut,
    ) -> Result<Vec<Range<u64>>, Error> {
        let len = stored.len() as u64;
        let mut output = Output::new([cells]);
        let mut reader = output.reader();
        reader.max_gap = 0;
        let mut steps = vec![reader.start(&self.layout, &self.shape, part)?];
        let mut ranges = Vec::new();
        while let Some(step) = steps.pop() {
            let range = step.need().within(len);
            steps.extend(reader.advance(
                &step,
                &stored[range.start as usize..range.end as usize],
                len,
            )?);
            ranges.extend((!range.is_empty()).then_some(range));
        }
        Ok(ranges)
    }
}
