//! Going through a grid's chunks, against nested loops over plain lists of edges.

use std::ops::Range;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use zarr_grid::order::unravel;
use zarr_grid::{Chunk, ChunkGrid, Edges, Run};

/// The coordinates and the bounds of a chunk.
type Plain = (Vec<u64>, Vec<Range<u64>>);

fn plain(chunk: Chunk) -> Plain {
    (chunk.coordinates.to_vec(), chunk.bounds.to_vec())
}

#[derive(Debug, Clone)]
struct Axis {
    edges: Vec<u64>,
    length: u64,
    range: Range<u64>,
}

fn axis() -> impl Strategy<Value = Axis> {
    (vec(1..4_u64, 1..5), any::<[u8; 3]>()).prop_map(|(edges, draws)| {
        let total: u64 = edges.iter().sum();
        let mut marks = draws.map(|draw| u64::from(draw) % (total + 1));
        marks.sort();
        Axis { edges, length: marks[2], range: marks[0]..marks[1] }
    })
}

fn model(axes: &[Axis], range_of: fn(&Axis) -> Range<u64>) -> Vec<Plain> {
    let Some((last, others)) = axes.split_last() else { return vec![Plain::default()] };
    let range = range_of(last);
    let mut chunks = Vec::new();
    for (coordinates, bounds) in model(others, range_of) {
        let mut start = 0;
        for (number, edge) in (0..).zip(&last.edges) {
            let overlap = range.start.max(start)..range.end.min(start + edge);
            start += edge;
            if !overlap.is_empty() {
                let coordinates = [&coordinates[..], &[number]].concat();
                chunks.push((coordinates, [&bounds[..], &[overlap]].concat()));
            }
        }
    }
    chunks
}

fn grid(axes: &[Axis]) -> ChunkGrid {
    let runs = |axis: &Axis| axis.edges.iter().map(|&size| Run { size, count: 1 }).collect();
    let edges = Vec::from_iter(axes.iter().map(runs).map(Edges::Runs));
    ChunkGrid::from_edges(&Vec::from_iter(axes.iter().map(|axis| axis.length)), &edges).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_chunks_of_a_grid_and_of_a_box_are_the_models(axes in vec(axis(), 0..4), skipped in 0..12_usize) {
        let grid = grid(&axes);
        let in_box = grid.chunks_in(axes.iter().map(|axis| axis.range.clone())).unwrap();
        let cases = [
            (grid.chunks(), model(&axes, |axis| 0..axis.length)),
            (in_box, model(&axes, |axis| axis.range.clone())),
        ];
        for (mut chunks, expected) in cases {
            prop_assert_eq!(&Vec::from_iter(chunks.clone().map(plain)), &expected);
            let mut expected = expected.into_iter();
            prop_assert_eq!(chunks.nth(skipped).map(plain), expected.nth(skipped));
            prop_assert_eq!(chunks.size_hint(), expected.size_hint());
            prop_assert_eq!(chunks.last().map(plain), expected.next_back());
        }
    }
}

#[test]
fn a_grid_of_a_hundred_trillion_chunks_is_never_listed() {
    let grid =
        ChunkGrid::from_edges(&[20_000_000; 2], &[Edges::Fixed(2), Edges::Fixed(2)]).unwrap();
    assert_eq!(grid.chunks().count(), 100_000_000_000_000);
    let chunk = grid.chunks().nth(50_000_000_000_003).unwrap();
    assert_eq!(plain(chunk), (vec![5_000_000, 3], vec![10_000_000..10_000_002, 6..8]));
    assert_eq!(grid.chunks().last().unwrap().coordinates[..], [9_999_999; 2]);
}

#[test]
fn there_can_be_more_chunks_than_u64_counts() {
    let grid = ChunkGrid::from_edges(&[u64::MAX; 3], &vec![Edges::Fixed(2); 3]).unwrap();
    assert_eq!(grid.chunks().size_hint(), (usize::MAX, None));
    assert_eq!(grid.chunks().nth(usize::MAX).unwrap().coordinates[..], [0, 1, (1 << 63) - 1]);
    assert_eq!(grid.chunks().last().unwrap().bounds[2], u64::MAX - 1..u64::MAX);
}

#[test]
fn a_box_must_be_within_the_array() {
    let grid = ChunkGrid::from_edges(&[4, 4], &[Edges::Fixed(3), Edges::Fixed(3)]).unwrap();
    let message = grid.chunks_in([0..4, 2..5]).unwrap_err().to_string();
    assert_eq!(message, "the box [0..4, 2..5] is not within the shape [4, 4]");
    assert!(grid.chunks_in([0..1, 0..1, 0..1]).is_err());
    assert!(grid.chunks_in([0..1, Range { start: 3, end: 2 }]).is_err());
}

#[test]
fn an_empty_axis_unravels_to_zero() {
    assert_eq!(unravel(5, &[2, 0, 3])[..], [1, 0, 2]);
}
