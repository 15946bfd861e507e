//! Writes a view into an array, a block at a time.

use zarr_array::grid::order::unravel;
use zarr_array::grid::{Bounds, ChunkGrid, Edges};
use zarr_array::index::Transform;
use zarr_array::values::{common_type, element_count};
use zarr_array::{Array, IntoLocation, Result, Selection};
use zarr_view::View;

use crate::blocks::block_shape;
use crate::{check_apart, with_progress};

/// Writes `values` to the selected cells of `array`, within its [memory](zarr_array::Options::memory).
/// They are broadcast and [cast](View::astype) as in NumPy.
///
/// ```
/// # use zarr_array::{Array, DataType, s, store::MemoryStore};
/// let new = |values: [u8; 3]| Array::builder([3], DataType::UInt8).compressors([]).create_from(&MemoryStore::default(), values);
/// let (source, target) = (new([1, 2, 3])?, new([0; 3])?);
/// zarr_tools::assign(&target, s![1..], &zarr_view::View::of(&source).select(s![..;-2])?)?;
/// assert_eq!(target.read::<Vec<u8>>(..)?, [0, 3, 1]);
/// # Ok::<(), zarr_array::Error>(())
/// ```
///
/// # Errors
///
/// With nothing written: if the values do not fit the selection or the type, and those of [`check_apart`]
/// if they do not fit in a quarter of the memory. Otherwise those of
/// [`View::read`] and [`Array::write`].
pub fn assign(array: &Array, selection: impl Into<Selection>, values: &View) -> Result<()> {
    let (location, selection) = (array.location(), selection.into());
    location.check_writable()?;
    let place = View::of(array).select(&selection)?;
    let may_not_fit =
        common_type(values.data_type(), array.data_type()).as_ref() != Some(array.data_type());
    let values = values.astype(array.data_type().clone())?;
    let values = values.transform(Transform::broadcast(values.shape(), place.shape())?)?;
    let room = location.options().memory / 4;
    if values.bytes_of(values.shape()) <= room {
        return array.write(selection, values.read::<zarr_array::Values>(..)?);
    }
    check_apart(&(&values).into_location()?, location, true)?;

    // A block is made of whole objects, so that each is stored once.
    let objects = ChunkGrid::from_edges(place.shape(), place.object_shape())?;
    let [unit, other] = [place.object_shape(), values.chunk_shape()].map(|all| {
        let longest =
            |(edges, &length): (&Edges, &u64)| edges.sizes().max().unwrap_or(1).min(length);
        Vec::from_iter(all.iter().zip(place.shape()).map(longest))
    });
    let block = block_shape(&unit, &other, place.shape(), room / values.bytes_of(&[]));
    let each = Vec::from_iter(block.iter().zip(&unit).map(|(block, unit)| block / unit));
    let all = objects.chunk_counts();
    let counts = Vec::from_iter(all.iter().zip(&each).map(|(all, &each)| all.div_ceil(each)));
    let blocks = (0..element_count(&counts)).map(|nth| {
        Bounds::from_iter(unravel(nth, &counts).into_iter().enumerate().map(|(axis, at)| {
            let edge =
                |at: u64| objects.dimensions()[axis].chunk_start((at * each[axis]).min(all[axis]));
            edge(at)..edge(at + 1).min(place.shape()[axis])
        }))
    });
    let resolved = selection.resolve(array.grid())?;
    with_progress(|progress| {
        let passes = if may_not_fit { &[false, true][..] } else { &[true] };
        passes.iter().for_each(|_| progress.expect(values.bytes_of(values.shape())));
        let mut spare = None;
        for (&writes, bounds) in
            passes.iter().flat_map(|pass| blocks.clone().map(move |it| (pass, it)))
        {
            let block = values.read_box(&bounds, &location.options().threads, spare.take())?;
            if writes {
                let ranges = Vec::from_iter(bounds.into_iter().map(|range| vec![range]));
                array.write(resolved.narrow(&ranges)?, &block)?;
            }
            progress.advance(values.bytes_of(block.shape()));
            spare = Some(block);
        }
        Ok(())
    })
}
