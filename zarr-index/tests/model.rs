//! What a split shows of each chunk, against a model that goes through the selection one element
//! at a time.

use std::collections::BTreeMap;

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use zarr_grid::{ChunkGrid, Edges, Run};
use zarr_index::{AxisPart, Index, Part, Selection, s};

type Point = Vec<u64>;
/// By chunk, the coordinates of each element within the chunk and in the result.
type Projection = BTreeMap<Point, Vec<(Point, Point)>>;

/// A selection, the chunk edges on each axis, and each selected element's coordinates in the array
/// and in the result.
#[derive(Debug, Clone)]
struct Case {
    selection: Selection,
    edges: Vec<Vec<u64>>,
    elements: Vec<(Point, Point)>,
}

/// The last chunk of an axis hangs over its end by one, unless that is all of the chunk.
fn length(edges: &[u64]) -> u64 {
    edges.iter().sum::<u64>() - u64::from(edges.last() > Some(&1))
}

fn grid(edges: &[Vec<u64>]) -> ChunkGrid {
    let stored = |edges: &Vec<u64>| match edges.iter().all(|&size| size == edges[0]) {
        true => Edges::Fixed(edges[0]),
        false => Edges::Runs(edges.iter().map(|&size| Run { size, count: 1 }).collect()),
    };
    let shape: Point = edges.iter().map(|edges| length(edges)).collect();
    ChunkGrid::from_edges(&shape, &Vec::from_iter(edges.iter().map(stored))).unwrap()
}

/// Every way to take one (index, place) from each axis. A dropped axis has no place.
fn combinations(axes: &[Vec<(u64, Option<u64>)>]) -> Vec<(Point, Point)> {
    let Some((last, others)) = axes.split_last() else { return vec![(vec![], vec![])] };
    let mut all = Vec::new();
    for (indices, places) in combinations(others) {
        for (index, place) in last {
            all.push(([&indices, &[*index][..]].concat(), [&places, place.as_slice()].concat()));
        }
    }
    all
}

fn placed(indices: impl IntoIterator<Item = u64>) -> Vec<(u64, Option<u64>)> {
    indices.into_iter().zip((0..).map(Some)).collect()
}

/// Python's `range(length)[start:stop:step]`.
fn sliced(length: u64, start: Option<i128>, stop: Option<i128>, step: i128) -> Point {
    let from_end = |at: i128| if at < 0 { at + i128::from(length) } else { at };
    let is_before = |at: u64, bound: i128| (i128::from(at) - from_end(bound)) * step < 0;
    let mut indices: Point = (0..length).collect();
    if step < 0 {
        indices.reverse();
    }
    indices.retain(|&at| start.is_none_or(|start| !is_before(at, start)));
    indices.retain(|&at| stop.is_none_or(|stop| is_before(at, stop)));
    indices.into_iter().step_by(step.unsigned_abs() as usize).collect()
}

fn model_axis(index: &Index, length: u64) -> Vec<(u64, Option<u64>)> {
    let wrapped = |at: &i128| at.rem_euclid(length.into()) as u64;
    match index {
        Index::At(at) => vec![(wrapped(at), None)],
        Index::Slice { start, stop, step } => placed(sliced(length, *start, *stop, *step)),
        Index::List(list) => placed(list.iter().map(wrapped)),
        Index::Mask(mask) => placed((0..length).filter(|&at| mask[at as usize])),
        other => panic!("{other:?} is not generated"),
    }
}

fn model_projection(case: &Case) -> Projection {
    let mut projection = Projection::new();
    for (indices, places) in &case.elements {
        let mut chunk = vec![0; indices.len()];
        let mut within = indices.clone();
        for (axis, edges) in case.edges.iter().enumerate() {
            while within[axis] >= edges[chunk[axis] as usize] {
                within[axis] -= edges[chunk[axis] as usize];
                chunk[axis] += 1;
            }
        }
        projection.entry(chunk).or_default().push((within, places.clone()));
    }
    projection.values_mut().for_each(|elements| elements.sort());
    projection
}

fn any_edges() -> impl Strategy<Value = Vec<Vec<u64>>> {
    vec(vec(1..5_u64, 1..5), 0..4)
}

fn any_index(length: u64) -> impl Strategy<Value = Index> + use<> {
    let inside = -i128::from(length)..length.into();
    let bound = || option::of(-14..14_i128);
    let step = prop_oneof![-5..0_i128, 1..6_i128];
    prop_oneof![
        1 => inside.clone().prop_map(Index::At),
        3 => (bound(), bound(), step).prop_map(|(start, stop, step)| Index::Slice { start, stop, step }),
        1 => vec(inside, 0..7).prop_map(Index::List),
        1 => vec(any::<bool>(), length as usize).prop_map(Index::Mask),
    ]
}

fn by_axes(edges: Vec<Vec<u64>>) -> impl Strategy<Value = Case> {
    let indices = Vec::from_iter(edges.iter().map(|edges| any_index(length(edges))));
    indices.prop_map(move |indices| {
        let axes =
            indices.iter().zip(&edges).map(|(index, edges)| model_axis(index, length(edges)));
        let elements = combinations(&Vec::from_iter(axes));
        Case { selection: Selection::axes(indices), edges: edges.clone(), elements }
    })
}

fn by_blocks(edges: Vec<Vec<u64>>) -> impl Strategy<Value = Case> {
    let firsts = Vec::from_iter(edges.iter().map(|edges| (0..edges.len(), 1..4_usize)));
    firsts.prop_map(move |blocks| {
        let mut indices = Vec::new();
        let mut axes = Vec::new();
        for (&(first, count), edges) in blocks.iter().zip(&edges) {
            indices.push(if count == 1 {
                Index::from(first)
            } else {
                (first..first + count).into()
            });
            let origin = |block| edges.iter().take(block).sum::<u64>().min(length(edges));
            axes.push(placed(origin(first)..origin(first + count)));
        }
        let selection = Selection::axes(indices).blocks();
        Case { selection, edges: edges.clone(), elements: combinations(&axes) }
    })
}

fn in_a_row(points: impl Iterator<Item = Point>) -> Vec<(Point, Point)> {
    points.zip((0..).map(|place| vec![place])).collect()
}

fn by_points(edges: Vec<Vec<u64>>) -> impl Strategy<Value = Case> {
    let point = Vec::from_iter(edges.iter().map(|edges| 0..length(edges)));
    vec(point, 0..30).prop_map(move |points| Case {
        selection: Selection::points(&points),
        edges: edges.clone(),
        elements: in_a_row(points.into_iter()),
    })
}

fn by_mask(edges: Vec<Vec<u64>>) -> impl Strategy<Value = Case> {
    let all = combinations(&Vec::from_iter(edges.iter().map(|edges| placed(0..length(edges)))));
    vec(any::<bool>(), all.len()).prop_map(move |mask| {
        let chosen = all.iter().zip(&mask).filter(|(_, is_chosen)| **is_chosen);
        let elements = in_a_row(chosen.map(|((point, _), _)| point.clone()));
        Case { selection: Selection::mask(mask), edges: edges.clone(), elements }
    })
}

fn any_case() -> impl Strategy<Value = Case> {
    prop_oneof![
        5 => any_edges().prop_flat_map(by_axes),
        1 => any_edges().prop_flat_map(by_blocks),
        1 => any_edges().prop_flat_map(by_points),
        1 => any_edges().prop_flat_map(by_mask),
    ]
}

fn shown_axis(axis: AxisPart) -> Vec<(u64, Option<u64>)> {
    let pairs: Vec<_> = axis.indices().collect();
    assert!(pairs.is_sorted() && pairs.len() as u64 == axis.count());
    if let Some(slice) = axis.as_slice() {
        let index = |nth: u64| (i128::from(slice.start) + i128::from(nth) * slice.step) as u64;
        let mut stepped =
            Vec::from_iter((0..slice.count).map(|nth| (index(nth), slice.place + nth)));
        stepped.sort();
        assert_eq!(stepped, pairs);
    }
    pairs.into_iter().map(|(index, place)| (index, axis.result_axis().map(|_| place))).collect()
}

/// The sorted elements that a part shows.
fn shown(part: &Part) -> Vec<(Point, Point)> {
    let mut elements = match (part.axes(), part.points()) {
        (Some(axes), None) => combinations(&Vec::from_iter(axes.map(shown_axis))),
        (None, Some(points)) => points.map(|(point, place)| (point.into(), vec![place])).collect(),
        _ => panic!("{part:?} must have axes or points"),
    };
    elements.sort();
    elements
}

fn flat(point: &[u64], shape: &[u64]) -> usize {
    point.iter().zip(shape).fold(0, |sum, (index, length)| sum * length + index) as usize
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn each_chunk_shows_the_models_elements_and_its_rows_move_them(case in any_case()) {
        let grid = grid(&case.edges);
        let resolved = case.selection.resolve(&grid).unwrap();
        let result_shape = resolved.shape().to_vec();
        let split = resolved.into_part().split(grid.dimensions()).unwrap();
        let found = Vec::from_iter(split.iter().map(|(chunk, part)| (chunk.to_vec(), shown(&part))));
        prop_assert_eq!(&found, &Vec::from_iter(model_projection(&case)));

        for ((chunk, elements), (_, part)) in found.iter().zip(split.iter()) {
            let shape = grid.chunk(chunk).shape;
            let mut moves = Vec::new();
            part.for_each_rows(&shape, &mut |rows| moves.extend(rows.elements()));
            moves.sort();
            let expected = elements.iter().map(|(at, to)| (flat(at, &shape), flat(to, &result_shape)));
            prop_assert_eq!(moves, Vec::from_iter(expected));
            if let Some(axes) = part.axes() {
                prop_assert!(axes.filter_map(AxisPart::result_axis).eq(0..result_shape.len()));
            }
        }
    }

    /// As for the inner chunks of a shard. The buffer is one value, so its strides are all 0.
    #[test]
    fn a_second_split_keeps_the_places(case in any_case(), inner in 1..4_u64) {
        let outer = grid(&case.edges);
        let part = case.selection.resolve(&outer).unwrap().into_strided_part(0, &[]);
        let expected = model_projection(&case);
        for (shard, part) in part.split(outer.dimensions()).unwrap().iter() {
            let edges = vec![vec![inner; 4]; shard.len()];
            let split = part.split(grid(&edges).dimensions()).unwrap();
            let found = Projection::from_iter(split.iter().map(|(chunk, part)| (chunk.to_vec(), shown(&part))));
            let within = Case { selection: s![], edges, elements: expected[&shard[..]].clone() };
            prop_assert_eq!(found, model_projection(&within));
        }
    }

    #[test]
    fn a_batch_shows_each_member_in_its_chunks(
        cases in any_edges().prop_flat_map(|edges| (by_axes(edges.clone()), by_points(edges)))
    ) {
        let cases = [cases.0, cases.1];
        let grid = grid(&cases[0].edges);
        let batch = Part::batch(cases.iter().map(|case| case.selection.resolve(&grid).unwrap().into_part()));
        let mut found = [Projection::new(), Projection::new()];
        for (chunk, part) in batch.split(grid.dimensions()).unwrap().iter() {
            for (buffer, member) in part.members().unwrap() {
                found[buffer].insert(chunk.to_vec(), shown(member));
            }
        }
        prop_assert_eq!(found, cases.each_ref().map(model_projection));
    }
}

#[test]
fn the_chunks_and_indices_of_a_huge_selection_are_not_listed() {
    let grid = ChunkGrid::from_edges(&[1 << 63; 3], &vec![Edges::Fixed(1 << 53); 3]).unwrap();
    let split = s![..;-1].resolve(&grid).unwrap().into_part().split(grid.dimensions()).unwrap();
    assert_eq!(split.iter().len(), 1 << 30);
    let (chunk, part) = split.iter().next_back().unwrap();
    assert_eq!(chunk[..], [1023; 3]);
    let axis = part.axes().unwrap().next().unwrap();
    let slice = axis.as_slice().unwrap();
    assert_eq!(
        (slice.start, slice.step, slice.count, slice.place),
        ((1 << 53) - 1, -1, 1 << 53, 0)
    );
    assert_eq!(axis.indices().next(), Some((0, (1 << 53) - 1)));
}
