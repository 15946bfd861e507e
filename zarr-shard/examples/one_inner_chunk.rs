//! Reads one inner chunk of a nested shard from a plain file, and then changes one pixel without
//! holding the shard. All I/O is this program's own.

use std::error::Error;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Arc;

use zarr_grid::ChunkGrid;
use zarr_index::{Part, Selection, s};
use zarr_meta::{ArrayMetadata, CodecSpec, DataType, Edges, Encoding, GridMetadata};
use zarr_shard::{Cells, CellsMut, Draft, Layout, LayoutOptions, Outcome, Output, Piece, Serial};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The image is one shard. It holds shards of 256 by 256, which hold chunks of 32 by 32.
const SHAPE: [u64; 2] = [1024, 1024];
const EDGES: [Edges; 2] = [Edges::Fixed(SHAPE[0]), Edges::Fixed(SHAPE[1])];

fn layout() -> Result<Arc<Layout>> {
    let inner = CodecSpec::sharding(&[32, 32], [CodecSpec::new("bytes")]);
    let encoding = Encoding::V3 { codecs: vec![CodecSpec::sharding(&[256, 256], [inner])] };
    let grid = GridMetadata::new(EDGES.to_vec());
    let mut metadata = ArrayMetadata::new(SHAPE.to_vec(), DataType::UInt8, grid, encoding)?;
    Ok(Layout::new(&mut metadata, &LayoutOptions::default())?)
}

fn part_of(selection: Selection) -> Result<Part> {
    Ok(selection.resolve(&ChunkGrid::from_edges(&SHAPE, &EDGES)?)?.into_part())
}

fn pixels(rows: Range<u64>, columns: Range<u64>) -> Vec<u8> {
    rows.flat_map(|y| columns.clone().map(move |x| ((y * 7 + x) % 251) as u8)).collect()
}

fn open_range(mut file: &File, range: Range<u64>) -> io::Result<impl Read> {
    file.seek(SeekFrom::Start(range.start))?;
    Ok(file.take(range.end - range.start))
}

fn fetch(file: &File, range: Range<u64>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open_range(file, range)?.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The values of `part`, and the ranges that were read for them.
fn read(layout: &Arc<Layout>, file: &File, part: &Part) -> Result<(Vec<u8>, Vec<Range<u64>>)> {
    let file_len = file.metadata()?.len();
    let mut values = vec![0; part.count() as usize];
    let mut output = Output::new([CellsMut::Fixed(&mut values)]);
    let mut reader = output.reader();
    let mut ranges = Vec::new();
    let mut steps = vec![reader.start(layout, &SHAPE, part)?];
    while let Some(step) = steps.pop() {
        let range = step.need().within(file_len);
        steps.extend(reader.advance(&step, &fetch(file, range.clone())?, file_len)?);
        ranges.push(range);
    }
    drop(output);
    Ok((values, ranges))
}

fn list_entries(layout: &Layout, file: &File) -> Result<()> {
    let file_len = file.metadata()?.len();
    let step = layout.index_step(&SHAPE)?;
    let index = step.parse_index(&fetch(file, step.need().within(file_len))?, file_len)?;
    for (chunk, range) in index.entries().take(3) {
        println!("inner shard {chunk:?} is at {:?}", range?);
    }
    Ok(())
}

/// Writes to `new` the shard `old` with `values` in `part`. Without `old` the rest is the fill value.
fn write(
    layout: &Arc<Layout>,
    old: Option<&File>,
    part: &Part,
    values: &[u8],
    mut new: &File,
) -> Result<()> {
    let mut draft = Draft::new(layout, &SHAPE, None)?;
    if let Some(old) = old {
        draft.rebase(old.metadata()?.len());
        while let Some(range) = draft.needs(part)?.pop() {
            draft.supply(range.start, fetch(old, range)?.into());
        }
    }
    draft.write(part, Cells::Fixed(values), &Serial)?;
    let Outcome::Stored(pieces) = draft.into_pieces()? else { return Err("it is empty".into()) };
    for piece in pieces {
        match (piece, old) {
            (Piece::New(bytes), _) => new.write_all(&bytes)?,
            (Piece::Kept { range, .. }, Some(old)) => {
                io::copy(&mut open_range(old, range)?, &mut new)?;
            }
            (other, _) => return Err(format!("{other:?} has no source").into()),
        }
    }
    Ok(())
}

fn main() -> Result<()> {
    let folder = std::env::temp_dir().join(format!("one_inner_chunk-{}", std::process::id()));
    fs::create_dir(&folder)?;
    let layout = layout()?;
    let shard = File::create_new(folder.join("shard"))?;
    write(&layout, None, &Part::whole(&SHAPE), &pixels(0..1024, 0..1024), &shard)?;
    list_entries(&layout, &shard)?;

    let chunk = part_of(s![320..352, 608..640])?;
    let (values, ranges) = read(&layout, &shard, &chunk)?;
    println!("the outer index, the inner index and the chunk are at {ranges:?}");
    assert_eq!(ranges.len(), 3);
    assert_eq!(values, pixels(320..352, 608..640));

    let changed = File::create_new(folder.join("changed"))?;
    write(&layout, Some(&shard), &part_of(s![0, 1])?, &[255], &changed)?;
    let mut expected = pixels(0..1024, 0..1024);
    expected[1] = 255;
    assert!(read(&layout, &changed, &Part::whole(&SHAPE))?.0 == expected);

    drop((shard, changed));
    Ok(fs::remove_dir_all(folder)?)
}
