//! Runs a plan.
//!
//! Stored parts go straight to their places, in one call of the engine. What is downsampled needs
//! room for its input first. A little of that is read in the same call. More is read block by block.

use std::sync::{Mutex, PoisonError};

use zarr_array::grid::{Bounds, ChunkGrid, Edges};
use zarr_array::index::Part;
use zarr_array::raw::{self, Destination};
use zarr_array::shard::Output;
use zarr_array::values::element_count;
use zarr_array::{Array, Error, Parallel, Result, Values};

use crate::View;
use crate::downsample::{aligned_edges, cells_within};
use crate::plan::{Downsampling, Plan};

/// A part of a view, and the number of the buffer that it goes to.
type Read<'v> = (&'v View, Part, usize);

/// Less than this is not worth a thread.
const SMALL: u64 = 256 << 10;

pub(crate) fn run(reads: Vec<Read>, destination: Destination) -> Result<()> {
    run_beside(reads, Vec::new(), destination)
}

/// `stored` has been planned already.
fn run_beside<'v>(
    reads: Vec<Read<'v>>,
    stored: Vec<(&'v Array, Part)>,
    destination: Destination,
) -> Result<()> {
    let given = destination.output();
    let mut plan = Plan::for_buffers(given.buffer_count());
    stored.into_iter().for_each(|(array, part)| plan.parts_of(array).push(part));
    reads.into_iter().try_for_each(|(view, part, buffer)| plan.add(view, part, buffer))?;
    let Plan { conversions, stored, downsampled, .. } = plan;

    let at_work = Vec::from_iter(conversions.iter().map(|(_, conversion)| conversion.begin()));
    let converted = |mut nth: usize| {
        let mut chain = vec![&at_work[nth]];
        while let Some(earlier) = conversions[nth].0.checked_sub(given.buffer_count()) {
            chain.push(&at_work[earlier]);
            nth = earlier;
        }
        // SAFETY: the plan has given each place to one of the ways to its buffer.
        let buffer = unsafe { given.alias(conversions[nth].0..conversions[nth].0 + 1) };
        chain.into_iter().rev().fold(buffer, |buffer, conversion| buffer.converting(conversion))
    };
    // SAFETY: as above.
    let plain = unsafe { given.alias(0..given.buffer_count()) };
    let output = Output::from_iter([plain].into_iter().chain((0..at_work.len()).map(converted)));
    // SAFETY: these are the same places.
    let destination = unsafe { destination.redirected(&output) };

    let stored = Vec::from_iter(stored.into_iter().map(|(array, all)| (array, Part::union(all))));
    let downsampled = downsampled.into_iter().map(|(job, all)| (job, Part::union(all)));
    read_and_reduce(stored, &Vec::from_iter(downsampled), destination)?;
    // The innermost first, since what it has refused goes on as garbage.
    Ok(at_work.iter().rev().try_for_each(|conversion| conversion.finish(None))?)
}

fn read_and_reduce(
    stored: Vec<(&Array, Part)>,
    downsampled: &[(Downsampling, Part)],
    destination: Destination,
) -> Result<()> {
    let Some((first, _)) = downsampled.first() else {
        return raw::read_parts(&stored, destination);
    };
    let location = first.view.origin().location();
    let room = location.options().memory / 8;
    let cut = |grid: &dyn Fn(Downsampling) -> Vec<Edges>| {
        let blocks = downsampled.iter().map(|(job, part)| Block::all(*job, part, &grid(*job)));
        Ok::<_, Error>(blocks.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    };
    let mut blocks: Vec<Block> = cut(&|job| job.view.chunk_shape().to_vec())?;
    let bytes = blocks.iter().map(Block::bytes).fold(0, u64::saturating_add);
    // Each chunk of a disk is best reduced at once, while it is in the processor's cache.
    let is_by_chunk = |job: Downsampling| !job.view.0.is_remote && is_aligned(job);
    let shares_no_chunk = stored.is_empty() && downsampled.len() == 1 && is_by_chunk(*first);
    let tasks = Parallel::on(&[location]);
    if bytes <= room && (bytes <= SMALL || !shares_no_chunk) {
        return in_one_call(
            stored,
            &blocks,
            tasks.at_most(1 + (bytes / SMALL) as usize),
            destination,
        );
    }
    if !downsampled.iter().all(|(job, _)| is_by_chunk(*job)) {
        blocks = cut(&|job| match is_by_chunk(job) {
            true => job.view.chunk_shape().into(),
            false => grown(job, room / 2),
        })?;
    }
    raw::read_parts(&stored, destination)?;
    let spares = Mutex::new(Vec::new());
    let spares = || spares.lock().unwrap_or_else(PoisonError::into_inner);
    tasks.within(2 * room).for_each(
        &blocks,
        |block| block.bytes(),
        |block| {
            let spare = spares().pop();
            let (part, mut input, _) = block.job.input.prepare_box(&block.input, spare)?;
            let output = Output::new([input.cells_mut()]);
            // SAFETY: the places are in C order.
            let into_input = unsafe { destination.redirected(&output) }.not_blank();
            run(vec![(block.job.input, part, 0)], into_input)?;
            block.reduce(&input, destination.output())?;
            spares().push(input);
            Ok(())
        },
    )
}

fn in_one_call(
    stored: Vec<(&Array, Part)>,
    blocks: &[Block],
    tasks: Parallel,
    destination: Destination,
) -> Result<()> {
    let given = destination.output();
    let (mut reads, mut inputs) = (Vec::new(), Vec::new());
    for (block, buffer) in blocks.iter().zip(given.buffer_count()..) {
        let (part, input, _) = block.job.input.prepare_box(&block.input, None)?;
        reads.push((block.job.input, part, buffer));
        inputs.push(input);
    }
    // SAFETY: `given` is not written until this read has ended.
    let plain = unsafe { given.alias(0..given.buffer_count()) };
    let output = Output::from_iter([plain, Output::new(inputs.iter_mut().map(Values::cells_mut))]);
    // SAFETY: the places in the new buffers are in C order.
    run_beside(reads, stored, unsafe { destination.redirected(&output) })?;
    tasks.for_each(blocks.iter().zip(&inputs), |_| 0, |(block, input)| block.reduce(input, given))
}

fn is_aligned(Downsampling { input, factors, .. }: Downsampling) -> bool {
    let mut axes = input.chunk_shape().iter().zip(input.shape()).zip(factors);
    axes.all(|((edges, &extent), &factor)| aligned_edges(edges, extent, factor).is_some())
}

/// Blocks whose input has up to `bytes`. Few chunks then lie in two, and requests can be joined.
fn grown(job: Downsampling, bytes: u64) -> Vec<Edges> {
    let longest = job.view.chunk_shape().iter().map(|edges| edges.sizes().max().unwrap_or(1));
    let mut block = Vec::from_iter(longest);
    let cells = bytes / job.view.bytes_of(job.factors);
    while element_count(&block) <= cells / 2 {
        let is_short = |axis: &usize| block[*axis] < job.view.shape()[*axis];
        let Some(axis) = (0..block.len()).rev().filter(is_short).min_by_key(|&axis| block[axis])
        else {
            break;
        };
        block[axis] *= 2;
    }
    block.into_iter().map(Edges::Fixed).collect()
}

/// A box of a downsampled view, which is reduced in one piece.
struct Block<'v> {
    job: Downsampling<'v>,
    /// The cells that go into it.
    input: Bounds,
    /// What is wanted of it, as counted from its corner.
    part: Part,
}

impl<'v> Block<'v> {
    fn all(job: Downsampling<'v>, part: &Part, edges: &[Edges]) -> Result<Vec<Self>> {
        let grid = ChunkGrid::from_edges(job.view.shape(), edges)?;
        let mut blocks = Vec::new();
        for (chunk, part) in part.split(grid.dimensions())?.iter() {
            let Some((mut bounds, part)) = part.in_its_bounds()? else { continue };
            for (range, block) in bounds.iter_mut().zip(grid.bounds_of(&chunk)) {
                *range = block.start + range.start..block.start + range.end;
            }
            blocks.push(Self { job, input: cells_within(job.input, job.factors, &bounds), part });
        }
        Ok(blocks)
    }

    fn bytes(&self) -> u64 {
        self.job
            .view
            .bytes_of(&Vec::from_iter(self.input.iter().map(|range| range.end - range.start)))
    }

    fn reduce(&self, input: &Values, output: &Output) -> Result<()> {
        let Downsampling { factors, reducer, .. } = self.job;
        let reduced = reducer.over(input.shape(), &[&input.to_bytes()], factors).all()?;
        // SAFETY: no other block has these places.
        let mut output = unsafe { output.alias(0..output.buffer_count()) };
        output.assign(reduced.view().cells(), reduced.shape(), &self.part);
        Ok(())
    }
}
