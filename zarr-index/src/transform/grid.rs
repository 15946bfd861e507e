//! Where the chunks of a source lie in the result of a transform.

use std::ops::Range;

use zarr_grid::order::unravel;
use zarr_grid::{Bounds, Edges, Run};

use super::{Map, Transform, count};

/// A box that is scattered into more pieces than this is taken as one box around them.
const MOST_PIECES: u64 = 256;

impl Transform {
    /// Edges in the result that follow the `source`'s, which has some for each axis. Where a list
    /// or an uneven step leaves no such edges, a block takes about as many elements as a chunk.
    ///
    /// ```
    /// use zarr_grid::{Edges, Run};
    /// use zarr_index::{Transform, s};
    ///
    /// let edges = Transform::select(&[100], &s![7..30])?.edges(&[Edges::Fixed(10)]);
    /// assert_eq!(edges, [Edges::Runs(vec![Run { size: 3, count: 1 }, Run { size: 10, count: 2 }])]);
    /// # Ok::<(), zarr_index::Error>(())
    /// ```
    pub fn edges(&self, source: &[Edges]) -> Vec<Edges> {
        let along = |(axis, &length): (usize, &u64)| {
            let Some(at) = self.maps.iter().position(|map| map.axes().contains(&axis)) else {
                return Edges::Fixed(length.max(1));
            };
            match (&self.maps[at], &source[at]) {
                (map, edges) if *map == Map::whole(axis) && length == self.source_shape[at] => {
                    edges.clone()
                }
                (&Map::Slice { start, step, .. }, edges) if length > 0 => {
                    sliced(edges, self.source_shape[at], start, step, length)
                }
                (_, edges) => Edges::Fixed(edges.sizes().max().unwrap_or(1).min(length.max(1))),
            }
        };
        self.shape.iter().enumerate().map(along).collect()
    }

    /// Boxes in the result that hold all that it takes from `boxes` of the source. They may hold
    /// more, and overlap.
    pub fn boxes(&self, boxes: &[Bounds]) -> Vec<Bounds> {
        let sorted = |map: &Map| match map {
            Map::Table { axes, indices } if axes.len() == 1 => {
                let mut pairs = Vec::from_iter(indices.iter().copied().zip(0..));
                pairs.sort_unstable();
                pairs
            }
            _ => Vec::new(),
        };
        let tables = Vec::from_iter(self.maps.iter().map(sorted));
        let boxes = boxes.iter().filter(|_| !self.shape.contains(&0));
        boxes.flat_map(|bounds| self.boxes_of(bounds, &tables)).collect()
    }

    /// `tables` has each list's indices with their places, sorted.
    fn boxes_of(&self, bounds: &Bounds, tables: &[Vec<(u64, u64)>]) -> Vec<Bounds> {
        let whole = |&length: &u64| Vec::from_iter(std::iter::once(0..length));
        let mut runs = Vec::from_iter(self.shape.iter().map(whole));
        for ((map, range), table) in self.maps.iter().zip(bounds).zip(tables) {
            let (axis, places) = match *map {
                Map::Fixed(index) if !range.contains(&index) => return Vec::new(),
                Map::Slice { axis, start, step } => {
                    let places = places_in(range, start, step, self.shape[axis]);
                    (axis, Vec::from_iter(Some(places).filter(|places| !places.is_empty())))
                }
                Map::Table { ref axes, .. } if axes.len() == 1 => {
                    (axes[0].0, listed_in(range, table))
                }
                _ => continue,
            };
            if places.is_empty() {
                return Vec::new();
            }
            runs[axis] = places;
        }
        let counts = Vec::from_iter(runs.iter().map(|runs| runs.len() as u64));
        if count(&counts) > MOST_PIECES {
            return vec![runs.iter().map(|runs| runs[0].start..runs[runs.len() - 1].end).collect()];
        }
        let piece = |nth| {
            let axes = runs.iter().zip(unravel(nth, &counts));
            axes.map(|(runs, at)| runs[at as usize].clone()).collect()
        };
        (0..count(&counts)).map(piece).collect()
    }
}

/// The places of a slice whose indices are in `range`.
fn places_in(range: &Range<u64>, start: i128, step: i128, length: u64) -> Range<u64> {
    let [low, high] = [range.start, range.end].map(i128::from);
    // How far the slice goes before it enters the range, and before it has left it.
    let distances =
        if step > 0 { [low - start, high - start] } else { [start - high + 1, start - low + 1] };
    let [first, end] = distances.map(|distance| {
        distance.max(0).unsigned_abs().div_ceil(step.unsigned_abs()).min(length.into()) as u64
    });
    first..end
}

fn listed_in(range: &Range<u64>, table: &[(u64, u64)]) -> Vec<Range<u64>> {
    let [first, end] =
        [range.start, range.end].map(|bound| table.partition_point(|&(index, _)| index < bound));
    let mut places = Vec::from_iter(table[first..end].iter().map(|&(_, place)| place));
    places.sort_unstable();
    places.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[run.len() - 1] + 1).collect()
}

/// It takes a time that follows the runs, and not the chunks.
fn sliced(edges: &Edges, extent: u64, start: i128, step: i128, length: u64) -> Edges {
    let stride = step.unsigned_abs() as u64;
    let mut blocks = Vec::new();
    let mut origin = 0;
    for run in edges.runs_within(extent) {
        let span = origin..origin + run.size * run.count;
        origin = span.end;
        let places = places_in(&span, start, step, length);
        if places.is_empty() {
            continue;
        }
        let first = (start + step * i128::from(places.start)) as u64;
        let chunk = first - (first - span.start) % run.size;
        let head = places_in(&(chunk..chunk + run.size), start, step, length).end - places.start;
        let rest = Edges::Fixed(run.size.div_ceil(stride));
        let rest = rest.runs_within(places.end - places.start - head);
        blocks.push([vec![Run { size: head, count: 1 }], rest].concat());
    }
    if step < 0 {
        blocks.reverse();
    }
    Edges::of_runs(blocks.concat())
}
