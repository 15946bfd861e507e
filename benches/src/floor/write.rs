//! The floor of a write: encode each chunk, and put each object straight under its name.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use rayon::prelude::*;
use zarr_array::Location;
use zarr_array::codec::Buffer;
use zarr_array::store::{Condition, join};

use super::{Object, Source};
use crate::Result;
use crate::job::{Job, Work, timed};

/// What an object is made from.
struct Decoded<'a> {
    key: &'a str,
    chunks: Vec<Vec<u8>>,
    /// That of the source's shard. The chunks get the same bytes, so it fits.
    index: Vec<u8>,
}

pub(super) fn run(source: &Source, job: &Job, server: Option<&Location>) -> Result<()> {
    let _reuse = zarr_array::codec::Reuse::begin();
    let objects = source.objects.par_iter().map(|object| decoded(source, object));
    let objects = objects.collect::<Result<Vec<_>>>()?;
    let store = |key: &str, pieces: &[&[u8]]| match server {
        Some(server) => {
            let key = join(server.path(), key);
            Ok(server.store().writable()?.put(&key, pieces, Condition::Always)?)
        }
        None => {
            let file = write_file(&Path::new(&job.location).join(key), pieces)?;
            // Without this, a power cut could damage what was there.
            if matches!(job.work, Work::Overwrite) {
                file.sync_all()?;
            }
            Ok(())
        }
    };
    let append = |mut all: Buffer, chunk: &Vec<u8>| -> Result<Buffer> {
        let mut encoded = Buffer::default();
        source.chain.encode(chunk, &source.chunk_shape, &mut encoded)?;
        if all.is_empty() {
            return Ok(encoded);
        }
        all.extend(&encoded)?;
        Ok(all)
    };
    let write = |Decoded { key, chunks, index }: &Decoded| -> Result<()> {
        if source.chain.is_identity() {
            return store(key, &Vec::from_iter(chunks.iter().chain([index]).map(Vec::as_slice)));
        }
        let runs = chunks.par_iter().try_fold(Buffer::default, append);
        let runs = runs.collect::<Result<Vec<_>>>()?;
        store(key, &Vec::from_iter(runs.iter().map(|run| &run[..]).chain([&index[..]])))
    };
    timed(|| objects.par_iter().try_for_each(write))
}

fn decoded<'a>(source: &Source, object: &'a Object) -> Result<Decoded<'a>> {
    let stored = fs::read(source.folder.join(&object.key))?;
    let mut elements = Buffer::default();
    let mut chunks = Vec::new();
    for chunk in &object.chunks {
        source.chain.decode(&stored[chunk.bytes.clone()], &source.chunk_shape, &mut elements)?;
        chunks.push(elements.to_vec());
    }
    let end = object.chunks.last().map_or(0, |last| last.bytes.end);
    Ok(Decoded { key: &object.key, chunks, index: stored[end..].to_vec() })
}

fn write_file(path: &Path, pieces: &[&[u8]]) -> std::io::Result<File> {
    let mut file = File::create(path).or_else(|error| {
        fs::create_dir_all(path.parent().ok_or(error)?)?;
        File::create(path)
    })?;
    pieces.iter().try_for_each(|piece| file.write_all(piece))?;
    Ok(file)
}
