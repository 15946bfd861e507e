//! Reads part of an array that is one shard. The host, `read.mjs`, does all I/O.
#![cfg(target_family = "wasm")]
#![allow(unsafe_code)]

use std::error::Error;
use std::ops::Range;

use zarr_grid::ChunkGrid;
use zarr_index::Selection;
use zarr_meta::{ArrayMetadata, Json};
use zarr_shard::{CellsMut, Layout, LayoutOptions, Output};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[link(wasm_import_module = "host")]
unsafe extern "C" {
    safe fn size(source: Source) -> u64;
    fn fetch(source: Source, offset: u64, into: *mut u8, len: usize);
    fn answer(bytes: *const u8, len: usize);
}

#[derive(Clone, Copy)]
#[repr(u32)]
enum Source {
    Document,
    Selection,
    Shard,
}

fn bytes(source: Source, range: Range<u64>) -> Result<Vec<u8>> {
    let mut bytes = vec![0; (range.end - range.start).try_into()?];
    // SAFETY: the host writes that many bytes there.
    unsafe { fetch(source, range.start, bytes.as_mut_ptr(), bytes.len()) };
    Ok(bytes)
}

fn whole(source: Source) -> Result<Vec<u8>> {
    bytes(source, 0..size(source))
}

fn values() -> Result<Vec<u8>> {
    let mut metadata = ArrayMetadata::from_v3(Json::parse(&whole(Source::Document)?)?)?;
    let layout = Layout::new(&mut metadata, &LayoutOptions::default())?;
    let grid = ChunkGrid::from_edges(&metadata.shape, &metadata.grid.axes)?;
    let selection: Selection = String::from_utf8(whole(Source::Selection)?)?.parse()?;
    let part = selection.resolve(&grid)?.into_part();

    let element_size = metadata.data_type.size().ok_or("its elements vary in length")?;
    let mut values = vec![0; usize::try_from(part.count())? * element_size];
    let mut output = Output::new([CellsMut::Fixed(&mut values)]);
    let mut reader = output.reader();
    let shard_len = size(Source::Shard);
    let mut steps = vec![reader.start(&layout, &metadata.shape, &part)?];
    while let Some(step) = steps.pop() {
        let stored = bytes(Source::Shard, step.need().within(shard_len))?;
        steps.extend(reader.advance(&step, &stored, shard_len)?);
    }
    drop(output);
    Ok(values)
}

/// Answers with the values and returns true, or with a message.
#[unsafe(no_mangle)]
pub extern "C" fn read() -> bool {
    let outcome = values();
    let has_worked = outcome.is_ok();
    let reply = outcome.unwrap_or_else(|error| error.to_string().into());
    // SAFETY: the host reads that many bytes from there.
    unsafe { answer(reply.as_ptr(), reply.len()) };
    has_worked
}
