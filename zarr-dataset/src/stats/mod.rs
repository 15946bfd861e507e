//! Counts, extremes, means and deviations, of all values or over some axes, in one pass.

mod cell;

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use zarr_array::grid::order::unravel;
use zarr_array::grid::{Bounds, ChunkGrid, Coordinates};
use zarr_array::meta::Number;
use zarr_array::values::element_count;
use zarr_array::{DataType, Selection, Values};
use zarr_view::View;

pub use self::cell::Stats;
use crate::decode::Decoder;
use crate::{Dataset, Error, Pick, Result, Variable};

/// The [`Stats`] at each place along the axes that were not reduced.
#[derive(Debug)]
pub struct Summary {
    /// The view's blocks, along those axes.
    grid: ChunkGrid,
    axes: Vec<usize>,
    dimensions: Vec<Option<String>>,
    blocks: HashMap<Coordinates, Block>,
    /// How many values go into each place.
    each: u64,
    /// The decoded value of the cells in absent chunks.
    fill: Option<Number>,
    data_type: DataType,
}

#[derive(Debug)]
struct Block {
    /// The statistics of each place, in C order.
    cells: Vec<Stats>,
}

impl Summary {
    /// The length of each axis that was not reduced.
    pub fn shape(&self) -> &[u64] {
        self.grid.shape()
    }

    /// Which axes of the selection's result those are.
    pub fn axes(&self) -> &[usize] {
        &self.axes
    }

    /// Their names.
    pub fn dimensions(&self) -> &[Option<String>] {
        &self.dimensions
    }

    /// The type of the values, once they are decoded.
    pub fn data_type(&self) -> &DataType {
        &self.data_type
    }

    /// The statistics of each place, in C order.
    pub fn cells(&self) -> impl Iterator<Item = Stats> {
        (0..element_count(self.shape())).map(|nth| {
            let (mut block, mut offset) = (unravel(nth, self.shape()), 0);
            for ((at, edges), &length) in
                block.iter_mut().zip(self.grid.dimensions()).zip(self.shape())
            {
                let chunk = edges.chunk_at(*at);
                let start = edges.chunk_start(chunk);
                offset = offset * edges.chunk_size(chunk).min(length - start) + (*at - start);
                *at = chunk;
            }
            let stored = self.blocks.get(&block).map(|block| block.cells[offset as usize].clone());
            let mut stats = stored.unwrap_or_default();
            stats.merge(&Stats::of_repeated(self.fill, self.each - stats.count - stats.missing));
            stats
        })
    }
}

impl Variable {
    /// Goes through the [decoded](Self::decode) values, a stored chunk on each thread. With `is_raw` they
    /// are taken as they are stored. `None` unless they are real numbers or times.
    ///
    /// It fails as [`decode`](Self::decode) and reading the array do.
    pub fn stats(&self, is_raw: bool) -> Result<Option<Stats>> {
        Ok(self.stats_over(.., None, is_raw)?.and_then(|summary| summary.cells().next()))
    }

    /// As [`stats`](Self::stats), for a selection, and `over` only some dimensions of its result.
    /// An axis that has no name goes by its number. It takes
    /// 128 bytes for each place along the others, beside the array's [memory](zarr_array::Options::memory).
    ///
    /// It also fails if the selection does not fit, or has no such dimension.
    ///
    /// ```
    /// # use zarr_array::{Array, DataType, s, store::MemoryStore};
    /// let builder = Array::builder([3, 2], DataType::UInt8).compressors([]);
    /// let maps = zarr_dataset::Variable::of(builder.create_from(&MemoryStore::default(), [1_u8, 3, 5, 9, 0, 0])?);
    /// let by_step = maps.stats_over(s![..2], Some(&["1".into()]), false)?.unwrap();
    /// assert!(by_step.cells().map(|it| (it.mean(), it.deviation())).eq([(Some(2.0), Some(1.0)), (Some(7.0), Some(2.0))]));
    /// # Ok::<(), zarr_dataset::Error>(())
    /// ```
    pub fn stats_over(
        &self,
        selection: impl Into<Selection>,
        over: Option<&[String]>,
        is_raw: bool,
    ) -> Result<Option<Summary>> {
        let selection = selection.into();
        let view = View::of(self.array()).select(selection.clone())?;
        let named = View::of(self.array()).with_dimension_names(self.dimensions().to_vec())?;
        let named = named.select(selection)?;
        let (shape, names) = (view.shape(), named.dimension_names().unwrap_or_default());
        let axes = over.map_or(Ok((0..shape.len()).collect()), |over| axes_called(over, names))?;
        let decoder = if is_raw { Decoder::raw(view.data_type()) } else { Decoder::of(self)? };
        let Some(decoder) = decoder else { return Ok(None) };
        let (reduced, kept): (Vec<_>, Vec<_>) =
            (0..shape.len()).partition(|axis| axes.contains(axis));
        let each = reduced.iter().try_fold(1_u64, |all, &axis| all.checked_mul(shape[axis]));
        let too_many =
            || zarr_array::Error::Limit("the array has more than 2^64-1 elements".into());
        let each = each.ok_or_else(too_many)?;
        let (lengths, edges): (Vec<_>, Vec<_>) =
            kept.iter().map(|&axis| (shape[axis], view.chunk_shape()[axis].clone())).unzip();
        let grid = ChunkGrid::from_edges(&lengths, &edges).map_err(zarr_array::Error::from)?;
        let longest = edges
            .iter()
            .zip(&lengths)
            .map(|(edges, &all)| edges.sizes().max().unwrap_or(1).min(all));
        let block_bytes = longest.fold(size_of::<Stats>() as u64, u64::saturating_mul);

        // A thread takes a block out while it adds to it. Another that needs it begins a second one.
        let blocks = Mutex::new(HashMap::<Coordinates, Block>::new());
        let locked = || blocks.lock().unwrap_or_else(PoisonError::into_inner);
        zarr_tools::for_each_stored(&view, block_bytes, |bounds, values| {
            let starts = kept.iter().zip(grid.dimensions());
            let at = Coordinates::from_iter(
                starts.map(|(&axis, edges)| edges.chunk_at(bounds[axis].start)),
            );
            let taken = locked().remove(&at);
            let mut block = taken.map_or_else(|| Block::new(&grid.bounds_of(&at)), Ok)?;
            block.add(&decoder, &values, &kept);
            loop {
                let mut blocks = locked();
                let Some(other) = blocks.remove(&at) else {
                    blocks.insert(at, block);
                    return Ok(());
                };
                drop(blocks);
                block
                    .cells
                    .iter_mut()
                    .zip(&other.cells)
                    .for_each(|(ours, theirs)| ours.merge(theirs));
            }
        })?;
        let fill = decoder.stored.load(&self.array().metadata().fill_element());
        Ok(Some(Summary {
            blocks: blocks.into_inner().unwrap_or_else(PoisonError::into_inner),
            fill: fill.and_then(|number| decoder.decode(number)),
            data_type: decoder.decoded.clone(),
            dimensions: kept.iter().map(|&axis| names[axis].clone()).collect(),
            axes: kept,
            grid,
            each,
        }))
    }
}

impl Dataset {
    /// [`Variable::stats_over`] for each variable that holds numbers, with the selection that `picks` make
    /// in it. Each gets the picks and the dimensions that it has, and one that has none of `over` is left out.
    ///
    /// It fails as that and [`selection`](Self::selection) do, and if no variable has a dimension.
    pub fn stats(
        &self,
        picks: &[Pick],
        over: Option<&[String]>,
        is_raw: bool,
    ) -> Result<Vec<(&Variable, Selection, Summary)>> {
        let picked = picks.iter().map(|pick| self.dimension_of(pick).unwrap_or(&pick.name));
        let mut named = picked.chain(over.into_iter().flatten().map(String::as_str));
        if let Some(name) = named.find(|name| self.length(name).is_none()) {
            return Err(Error::unknown(
                "dimension",
                name,
                self.dimensions().into_iter().map(|it| it.0),
            ));
        }
        let mut found = Vec::new();
        for variable in self.variables() {
            let has = |name: &str| variable.axis_of(name).is_some();
            let own = picks.iter().filter(|pick| self.dimension_of(pick).is_some_and(has));
            let selection = match Vec::from_iter(own.cloned()) {
                own if own.is_empty() => Selection::from(..),
                own => self.selection(variable, &own)?,
            };
            let over = over.map(|all| Vec::from_iter(all.iter().filter(|it| has(it)).cloned()));
            if over.as_ref().is_none_or(|own| !own.is_empty())
                && let Some(summary) = variable.stats_over(&selection, over.as_deref(), is_raw)?
            {
                found.push((variable, selection, summary));
            }
        }
        Ok(found)
    }
}

fn axes_called(over: &[String], names: &[Option<String>]) -> Result<Vec<usize>> {
    let mut axes = Vec::new();
    for name in over {
        let before = axes.len();
        axes.extend((0..names.len()).filter(|&axis| names[axis].as_ref() == Some(name)));
        if axes.len() == before {
            let number = name.parse().ok().filter(|&axis| axis < names.len());
            let known =
                || Error::unknown("dimension", name, names.iter().flatten().map(String::as_str));
            axes.push(number.ok_or_else(known)?);
        }
    }
    Ok(axes)
}

impl Block {
    fn new(bounds: &Bounds) -> zarr_array::Result<Self> {
        let count = bounds.iter().map(|range| range.end - range.start).product::<u64>() as usize;
        let mut cells = Vec::new();
        let too_many =
            |_| zarr_array::Error::Limit(format!("there is no memory for {count} statistics"));
        cells.try_reserve_exact(count).map_err(too_many)?;
        cells.resize(count, Stats::default());
        Ok(Self { cells })
    }

    /// The usual types get a loop of their own, which need not ask each element for its type.
    fn add(&mut self, decoder: &Decoder, values: &Values, kept: &[usize]) {
        match &decoder.stored {
            DataType::Float32 => self.add_as(&DataType::Float32, decoder, values, kept),
            DataType::Float64 => self.add_as(&DataType::Float64, decoder, values, kept),
            DataType::Int16 => self.add_as(&DataType::Int16, decoder, values, kept),
            other => self.add_as(other, decoder, values, kept),
        }
    }

    #[inline(always)]
    fn add_as(&mut self, stored: &DataType, decoder: &Decoder, values: &Values, kept: &[usize]) {
        let (shape, size) = (values.shape(), stored.word_size());
        // A row is the last axes, as far as they are all kept or all reduced.
        let is_kept = shape.len().checked_sub(1).is_some_and(|last| kept.contains(&last));
        let outer = (0..shape.len())
            .rfind(|axis| kept.contains(axis) != is_kept)
            .map_or(0, |axis| axis + 1);
        let width = element_count(&shape[outer..]) as usize;
        for (nth, row) in values.to_bytes().chunks_exact(width * size).enumerate() {
            let at = unravel(nth as u64, &shape[..outer]);
            let outer_kept = kept.iter().filter(|&&axis| axis < outer);
            let first = outer_kept.fold(0, |first, &axis| first * shape[axis] + at[axis]) as usize;
            let numbers = row.chunks_exact(size).map(|it| decoder.decode(stored.load(it)?));
            if is_kept {
                self.cells[first * width..]
                    .iter_mut()
                    .zip(numbers)
                    .for_each(|(cell, it)| cell.add(it));
            } else {
                let mut cell = self.cells[first].clone();
                numbers.for_each(|number| cell.add(number));
                self.cells[first] = cell;
            }
        }
    }
}
