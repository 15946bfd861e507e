//! Puts the levels together depth first: a block of one level from those of the level before.
//! Those are made side by side, as many as the memory has room for.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use zarr_array::grid::{Bounds, ChunkGrid, Coordinates, Edges};
use zarr_array::values::{c_strides, element_count};
use zarr_array::{Monitor, Parallel, Result, Selection, Values};
use zarr_view::View;

use super::blocks::Blocks;
use crate::plan::Plan;
use crate::reduce::halve;

/// Stores a block of the level with the given number.
pub(super) type Sink<'a> = &'a (dyn Fn(usize, Selection, &Values) -> Result<()> + Sync);

pub(super) struct Pass<'a> {
    pub plan: &'a Plan,
    /// The values of the first level.
    pub source: &'a View,
    /// The value of all cells outside the occupied boxes.
    pub fill: &'a [u8],
    pub blocks: &'a Blocks,
    pub sink: Sink<'a>,
    pub progress: &'a Monitor,
    pub tasks: Parallel,
}

impl Pass<'_> {
    /// Blocks that lie outside the `occupied` boxes of the first level are left out.
    pub fn run(&self, occupied: &[Bounds], memory: u64) -> Result<()> {
        let last = self.plan.levels.len() - 1;
        let whole = self.plan.levels[last].shape.iter().map(|&length| 0..length).collect();
        self.store_all(last, &whole, &Vec::from_iter(occupied), memory, &|_, _| Ok(()))
    }

    /// Stores the blocks of a level within `region`, and hands each to `then`.
    fn store_all(
        &self,
        level: usize,
        region: &Bounds,
        occupied: &[&Bounds],
        memory: u64,
        then: &(dyn Fn(&Bounds, &Values) -> Result<()> + Sync),
    ) -> Result<()> {
        let tiles = self.tiles(level, region, occupied)?;
        let fitting = usize::try_from(memory / self.blocks.memory_for(level).max(1));
        let tasks = self.tasks.within(memory).at_most(fitting.unwrap_or(usize::MAX));
        let share = tasks.share(tiles.len());
        let store = |(tile, occupied): (Bounds, Vec<&Bounds>)| {
            let values = match level {
                0 => self.read(&tile)?,
                _ => self.assemble(level, &tile, &occupied, share)?,
            };
            (self.sink)(level, Selection::axes(tile.clone()), &values)?;
            then(&tile, &values)
        };
        tasks.for_each(tiles, |_| share, store)
    }

    /// The blocks of a level within `region` that some of the boxes reach into, each with those.
    /// The others count as done.
    fn tiles<'r>(
        &self,
        level: usize,
        region: &Bounds,
        occupied: &[&'r Bounds],
    ) -> Result<Vec<(Bounds, Vec<&'r Bounds>)>> {
        let levels = &self.plan.levels;
        let edges = Vec::from_iter(self.blocks.shapes[level].iter().copied().map(Edges::Fixed));
        let grid = ChunkGrid::from_edges(&levels[level].shape, &edges)?;
        let factor = |axis: usize| {
            1_u64 << levels[1..=level].iter().filter(|it| it.halved[axis]).count().min(63)
        };
        let mut by_block = BTreeMap::<Coordinates, Vec<&Bounds>>::new();
        for &bounds in occupied {
            let along = |axis: usize| {
                let start = (bounds[axis].start / factor(axis)).max(region[axis].start);
                start..bounds[axis].end.div_ceil(factor(axis)).min(region[axis].end)
            };
            for block in grid.chunks_in((0..region.len()).map(along))? {
                by_block.entry(block.coordinates).or_default().push(bounds);
            }
        }
        let tiles = by_block.into_iter().map(|(at, boxes)| (grid.bounds_of(&at), boxes));
        let tiles = Vec::from_iter(tiles);
        let in_source = |region: &Bounds| {
            let scaled =
                |axis: usize, at: u64| at.saturating_mul(factor(axis)).min(levels[0].shape[axis]);
            let length = |axis| scaled(axis, region[axis].end) - scaled(axis, region[axis].start);
            element_count(&Vec::from_iter((0..region.len()).map(length)))
        };
        let left_out = tiles
            .iter()
            .map(|(tile, _)| in_source(tile))
            .fold(in_source(region), u64::saturating_sub);
        let size = self.source.data_type().size().unwrap_or(1) as u64;
        self.progress.advance(left_out.saturating_mul(size));
        Ok(tiles)
    }

    fn read(&self, region: &Bounds) -> Result<Values> {
        let values: Values = self.source.read(Selection::axes(region.clone()))?;
        self.progress.advance(self.source.bytes_of(values.shape()));
        Ok(values)
    }

    fn assemble(
        &self,
        level: usize,
        region: &Bounds,
        occupied: &[&Bounds],
        memory: u64,
    ) -> Result<Values> {
        let Plan { levels, reducer, source, .. } = self.plan;
        let halved = &levels[level].halved;
        let factor = |axis: usize| if halved[axis] { 2 } else { 1 };
        let above = Bounds::from_iter(region.iter().enumerate().map(|(axis, range)| {
            let end = range.end.saturating_mul(factor(axis)).min(levels[level - 1].shape[axis]);
            range.start * factor(axis)..end
        }));
        let mut block = Values::zeros(source.data_type().clone(), &shape_of(region))?;
        let fill = self.fill;
        if let Some(bytes) = block.as_bytes_mut().filter(|_| fill.iter().any(|&byte| byte != 0)) {
            bytes.chunks_exact_mut(fill.len()).for_each(|cell| cell.copy_from_slice(fill));
        }
        let block = Mutex::new(block);
        let add = |tile: &Bounds, values: &Values| {
            let offset = |axis: usize| tile[axis].start / factor(axis) - region[axis].start;
            let corner = Vec::from_iter((0..tile.len()).map(offset));
            let piece = halve(values, halved, reducer, source.location())?;
            paste(&piece, &mut block.lock().unwrap_or_else(PoisonError::into_inner), &corner);
            Ok(())
        };
        let left = memory.saturating_sub(self.blocks.size(level));
        self.store_all(level - 1, &above, occupied, left, &add)?;
        Ok(block.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}

fn shape_of(region: &Bounds) -> Vec<u64> {
    region.iter().map(|range| range.end - range.start).collect()
}

fn paste(piece: &Values, block: &mut Values, corner: &[u64]) {
    let size = piece.data_type().size().unwrap_or(1);
    let strides = c_strides(block.shape());
    let shape = piece.shape();
    let last = shape.len() - 1;
    let Some(target) = block.as_bytes_mut() else { return };
    for (mut number, row) in piece.to_bytes().chunks(shape[last] as usize * size).enumerate() {
        let mut start = corner[last] as usize;
        for axis in (0..last).rev() {
            start += (corner[axis] as usize + number % shape[axis] as usize) * strides[axis];
            number /= shape[axis] as usize;
        }
        target[start * size..][..row.len()].copy_from_slice(row);
    }
}
