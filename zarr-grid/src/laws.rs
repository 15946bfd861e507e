use crate::{DimensionGrid, Error, Result};

/// This many chunks are tested at the start, at the end, and spread over the rest.
const SAMPLES: u64 = 4096;

/// Tests that `dimension` keeps the laws of [`DimensionGrid`] over its first `extent` indices, or
/// up to its end if that comes first. Of many chunks it tests the first and the last 4,096, and as
/// many spread between them. The error says which law broke, and where.
pub fn check_laws(dimension: &dyn DimensionGrid, extent: u64) -> Result<()> {
    expect("chunk_start(0)".into(), dimension.chunk_start(0), 0)?;
    expect("chunk_count(0)".into(), dimension.chunk_count(0), 0)?;
    if let Some(end) = dimension.end() {
        let count = dimension.chunk_count(end);
        expect(format!("chunk_start({count}), at the end,"), dimension.chunk_start(count), end)?;
    }
    let extent = extent.min(dimension.end().unwrap_or(u64::MAX));
    let count = dimension.chunk_count(extent);
    let start = dimension.chunk_start(count);
    if start < extent {
        return Err(Error::Law(format!(
            "chunk_count({extent}) is {count}, but chunk_start({count}) is {start}; a start past u64::MAX must saturate"
        )));
    }
    let first = 0..count.min(SAMPLES);
    let spread = first.clone().map(|sample| sample * (count / SAMPLES));
    let last = count.saturating_sub(SAMPLES)..count;
    for chunk in first.chain(spread).chain(last) {
        check_chunk(dimension, chunk, count)?;
    }
    Ok(())
}

fn check_chunk(dimension: &dyn DimensionGrid, chunk: u64, count: u64) -> Result<()> {
    let start = dimension.chunk_start(chunk);
    let stop = dimension.chunk_start(chunk + 1);
    if stop <= start {
        return Err(Error::Law(format!("chunk {chunk} starts at {start} and the next at {stop}")));
    }
    let size = stop - start;
    expect(format!("chunk_size({chunk})"), dimension.chunk_size(chunk), size)?;

    let indices = [stop - 1, start, start + size / 2];
    let mut batch = indices;
    dimension.chunks_at(&mut batch);
    for (index, found) in indices.into_iter().zip(batch) {
        expect(format!("chunk_at({index})"), dimension.chunk_at(index), chunk)?;
        expect(format!("chunks_at for {index}"), found, chunk)?;
        expect(format!("chunk_count({})", index + 1), dimension.chunk_count(index + 1), chunk + 1)?;
    }

    let run = dimension.run_at(chunk);
    let last = chunk + run.count.clamp(1, count - chunk) - 1;
    for member in [chunk, last] {
        // A chunk whose end saturates has lost its true size.
        if dimension.chunk_start(member + 1) == u64::MAX {
            continue;
        }
        let call = format!("the size that run_at({chunk}) gives chunk {member}");
        expect(call, run.size, dimension.chunk_size(member))?;
    }
    Ok(())
}

fn expect(call: String, found: u64, wanted: u64) -> Result<()> {
    if found == wanted {
        Ok(())
    } else {
        Err(Error::Law(format!("{call} is {found}, not {wanted}")))
    }
}
