//! Lays the parts of a variable together, and compares those that have the same place.

use std::collections::BTreeSet;
use std::iter::repeat_n;
use std::ops::Range;

use zarr_array::grid::{ChunkGrid, Edges};
use zarr_array::{Index, Parallel, Selection, Values};
use zarr_view::View;

use super::axes::Axes;
use super::{Part, conflict};
use crate::{Error, Result};

/// Values are compared in blocks of up to so many.
const COMPARED_AT_ONCE: u64 = 1 << 22;

/// A part, or a box of it.
pub(super) struct Tile<'a> {
    pub part: Part<'a>,
    pub view: View,
}

pub(super) struct Tiling<'a> {
    axes: &'a Axes<'a>,
    /// Each list has one place, which its first tile fills.
    repeats: Vec<Vec<Tile<'a>>>,
}

impl<'a> Tiling<'a> {
    pub fn new(axes: &'a Axes) -> Self {
        Self { axes, repeats: Vec::new() }
    }

    /// Joins `tiles` along `axis` and those after it. The inner error tells of a place that none fills.
    pub fn join(&mut self, tiles: Vec<Tile<'a>>, axis: usize) -> Result<Result<View, String>> {
        let (axes, first) = (self.axes, tiles[0].part);
        let Some(name) = first.variable.dimensions().get(axis) else {
            let view = tiles[0].view.clone();
            self.repeats.extend(Some(tiles).filter(|tiles| tiles.len() > 1));
            return Ok(Ok(view));
        };
        let Some(name) = name.as_deref().filter(|name| axes.is_joined(name)) else {
            return self.join(tiles, axis + 1);
        };
        // Yearly files may lie beside monthly ones, so each tile is cut wherever any begins or ends.
        let places = Vec::from_iter(tiles.iter().map(|tile| axes.place(name, tile.part)));
        let ends = places.iter().flat_map(|place| [place.start, place.end]);
        let cuts = Vec::from_iter(BTreeSet::from_iter(ends.chain([0, axes.length(name)])));
        let mut slabs = Vec::from_iter(cuts[1..].iter().map(|_| Vec::new()));
        for (tile, place) in tiles.iter().zip(places) {
            let nth_cut = |position| cuts.partition_point(|&cut| cut < position);
            for nth in nth_cut(place.start)..nth_cut(place.end) {
                let range = cuts[nth] - place.start..cuts[nth + 1] - place.start;
                slabs[nth].push(Tile { part: tile.part, view: slab(&tile.view, axis, range)? });
            }
        }
        let mut members = Vec::new();
        for (tiles, &start) in slabs.into_iter().zip(&cuts) {
            if tiles.is_empty() {
                return Ok(Err(format!(
                    "{:?} is in {}, and in no file like it for the {name:?} of {}",
                    first.variable.name(),
                    first.piece.shown(),
                    axes.piece_at(name, start).shown()
                )));
            }
            match self.join(tiles, axis + 1)? {
                Ok(view) => members.push(view),
                gap => return Ok(gap),
            }
        }
        Ok(Ok(View::concat(&members, axis)?))
    }

    /// Fails unless the tiles that have one place have the same values.
    pub fn check_repeats(&self, tasks: Parallel) -> Result<()> {
        let needs = |tiles: &&Vec<Tile>| {
            let view = &tiles[0].view;
            2 * view.bytes_of(view.shape()).min(view.bytes_of(&[COMPARED_AT_ONCE]))
        };
        tasks.for_each(&self.repeats, needs, |tiles| compare(tiles, tasks))
    }
}

fn slab(view: &View, axis: usize, range: Range<u64>) -> Result<View> {
    Ok(view.select(Selection::axes(repeat_n(Index::from(..), axis).chain([range.into()])))?)
}

fn compare(tiles: &[Tile], tasks: Parallel) -> Result<()> {
    let Tile { part: first, view } = &tiles[0];
    let mut room = COMPARED_AT_ONCE;
    let mut edges = Vec::from_iter(view.shape().iter().rev().map(|&length| {
        let edge = length.clamp(1, room);
        room /= edge;
        Edges::Fixed(edge)
    }));
    edges.reverse();
    let blocks = ChunkGrid::from_edges(view.shape(), &edges).map_err(Error::invalid)?;
    for block in blocks.chunks() {
        let read = |view: &View| view.read::<Values>(Selection::axes(block.bounds.clone()));
        let ours = read(view)?;
        let is_nan = |element| ours.data_type().has_nan(element);
        let bytes = view.bytes_of(ours.shape());
        tasks.for_each(
            &tiles[1..],
            |_| bytes,
            |tile| {
                let theirs = read(&tile.view)?;
                let mut pairs = ours.elements().zip(theirs.elements());
                if pairs.all(|(a, b)| a == b || (is_nan(a) && ours.data_type().has_nan(b))) {
                    return Ok(());
                }
                let problem = format!(
                    "{:?} differs, and has no dimension along which the two could be joined",
                    first.variable.name()
                );
                Err(conflict(first.piece, tile.part.piece, problem))
            },
        )?;
    }
    Ok(())
}
