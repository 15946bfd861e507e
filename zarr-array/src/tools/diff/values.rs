//! Compares the values of two arrays of one shape and type.

use std::collections::BTreeSet;
use std::ops::Range;

use zarr_grid::order::unravel;
use zarr_grid::{Bounds, ChunkGrid, Edges};

use super::bytes::diff_keys;
use super::metadata::has_unclear_fill;
use crate::driver::{Io, Tasks, batches};
use crate::tools::blocks::{self, block_shape, chunk_shape};
use crate::tools::contents::Stored;
use crate::tools::occupied::{self, Regions};
use crate::tools::size_of;
use crate::values::element_count;
use crate::{Array, DataType, Json, Result, Selection, Values};

/// The memory for each side's values.
pub(super) const MEMORY: u64 = 128 << 20;

/// The values that differ.
#[derive(Default)]
struct Unequal {
    count: u64,
    /// The index and the two values of the first in C order.
    first: Option<(Vec<u64>, [Json; 2])>,
}

impl Unequal {
    fn add(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        let both = [self.first.take(), other.first].into_iter().flatten();
        self.first = both.min_by(|a, b| a.0.cmp(&b.0));
    }
}

/// `stored` has each side's objects, if they could be listed.
pub(super) async fn difference(
    io: Io<'_>,
    [a, b]: [&Array; 2],
    stored: [Option<&[Stored]>; 2],
) -> Result<Option<String>> {
    if has_unclear_fill(a) && have_the_same_chunks(io, [a, b], stored).await? {
        return Ok(None);
    }
    let elements = MEMORY / a.state.layout.decoded_size(&[]);
    let blocks =
        blocks::aligned(a, &block_shape(&chunk_shape(a), &chunk_shape(b), a.shape(), elements))?;
    let mut unequal = Unequal::default();
    let has_clear_fills = !has_unclear_fill(a) && !has_unclear_fill(b);
    let regions = match stored {
        [Some(ours), Some(theirs)] if has_clear_fills || a.state.fills_like(&b.state) => {
            let mut boxes = occupied::boxes(io, a, ours).await?;
            boxes.extend(occupied::boxes(io, b, theirs).await?);
            let cells = ChunkGrid::from_edges(a.shape(), &vec![Edges::Fixed(1); a.shape().len()])?;
            let regions = Vec::from_iter(Regions::around(&boxes, &blocks, &cells)?.all);
            unequal = compare_fills([a, b], &regions);
            Regions::of(regions)
        }
        _ => Regions::every(&blocks),
    };
    let share = size_of(a) / regions.count.max(1);
    io.advance(size_of(a) - share * regions.count);
    for batch in batches(regions.all, elements, |region| blocks::volume(region).max(1 << 10)) {
        let tasks = Tasks::of_requests(batch.len()).worth(share * batch.len() as u64);
        for found in io.map(tasks, |io, nth| compare_region(io, a, b, &batch[nth])).await? {
            unequal.add(found);
        }
    }
    let Some((at, [x, y])) = unequal.first else { return Ok(None) };
    Ok(Some(format!(
        "{} of the values, first at {at:?}: {} and {}",
        unequal.count,
        x.excerpt(),
        y.excerpt()
    )))
}

/// Compares the cells outside `regions`, which neither side has stored.
fn compare_fills(arrays: [&Array; 2], regions: &[Bounds]) -> Unequal {
    let [a, b] = arrays;
    let values =
        arrays.map(|array| a.data_type().element_to_json(&array.metadata().fill_element()));
    if a.state.fills_like(&b.state) || values[0] == values[1] {
        return Unequal::default();
    }
    let inside = regions.iter().map(blocks::volume).fold(0, u64::saturating_add);
    let first = first_outside(&Vec::from_iter(regions.iter().map(|it| &it[..])), a.shape());
    Unequal { count: element_count(a.shape()) - inside, first: first.map(|at| (at, values)) }
}

/// The first cell in C order that is in none of `regions`, which do not overlap.
fn first_outside(regions: &[&[Range<u64>]], shape: &[u64]) -> Option<Vec<u64>> {
    let Some((&length, rest)) = shape.split_first() else {
        return regions.is_empty().then(Vec::new);
    };
    // A gap can begin only at the start, or where a region ends.
    let starts = BTreeSet::from_iter(regions.iter().map(|region| region[0].end).chain([0]));
    starts.range(..length).find_map(|index| {
        let crossed = regions.iter().filter(|region| region[0].contains(index));
        let within = first_outside(&Vec::from_iter(crossed.map(|region| &region[1..])), rest)?;
        Some([vec![*index], within].concat())
    })
}

async fn compare_region(io: Io<'_>, a: &Array, b: &Array, region: &Bounds) -> Result<Unequal> {
    let selection = Selection::axes(region.clone());
    let (ours, theirs) =
        futures_util::future::try_join(a.values(io, &selection), b.values(io, &selection)).await?;
    io.compute(blocks::volume(region), |_| Ok(compare(&ours, &theirs, region))).await
}

fn compare(ours: &Values, theirs: &Values, region: &Bounds) -> Unequal {
    let mut unequal = Unequal::default();
    if ours == theirs {
        return unequal;
    }
    let data_type = ours.data_type();
    for (nth, (x, y)) in
        (0..).zip(ours.elements().zip(theirs.elements())).filter(|(_, (x, y))| x != y)
    {
        let values = [x, y].map(|element| data_type.element_to_json(element));
        // Code points that are no characters all show alike.
        if values[0] == values[1] && !matches!(data_type, DataType::Utf32(_)) {
            continue;
        }
        unequal.count += 1;
        unequal.first.get_or_insert_with(|| {
            let within = unravel(nth, ours.shape());
            (within.iter().zip(region).map(|(at, range)| at + range.start).collect(), values)
        });
    }
    unequal
}

/// Whether the two have the same stored objects, which says all where absent ones cannot be read.
async fn have_the_same_chunks(
    io: Io<'_>,
    [a, b]: [&Array; 2],
    stored: [Option<&[Stored]>; 2],
) -> Result<bool> {
    let [Some(ours), Some(theirs)] = stored else { return Ok(false) };
    if !a.state.encodes_like(&b.state) || a.metadata().grid != b.metadata().grid {
        return Ok(false);
    }
    let encoding = a.metadata().key_encoding;
    let keys =
        [ours, theirs].map(|chunks| chunks.iter().map(|(chunk, _)| encoding.key(chunk)).collect());
    Ok(diff_keys(io, [a.location(), b.location()], keys.each_ref(), false).await?.is_empty())
}
