//! Sorts the keys in an array's folder into its chunks and the rest.

use zarr_grid::Coordinates;
use zarr_meta::KeyEncoding;
use zarr_store::ByteRange;

use crate::remove::is_chunk_key;
use crate::{Array, Location, Result};

const KEY_ENCODINGS: [KeyEncoding; 4] = [
    KeyEncoding::Default('/'),
    KeyEncoding::Default('.'),
    KeyEncoding::V2('.'),
    KeyEncoding::V2('/'),
];

#[derive(Default)]
pub(super) struct Contents {
    /// The coordinates and size of each stored object.
    pub chunks: Vec<(Coordinates, u64)>,
    /// All other keys, relative to the array.
    pub others: Vec<String>,
}

/// `key` in the store, relative to the folder `location` that it is in.
pub(super) fn relative<'a>(location: &Location, key: &'a str) -> &'a str {
    key[location.path().len()..].trim_start_matches('/')
}

/// `None` if the store cannot list.
pub(super) fn if_listable<T>(listed: Result<T, zarr_store::Error>) -> Result<Option<T>> {
    match listed {
        Err(zarr_store::Error::Unsupported(_)) => Ok(None),
        listed => Ok(Some(listed?)),
    }
}

/// The coordinates of the chunk with this name, if that is one within the array's shape.
pub(super) fn chunk_at(array: &Array, name: &str) -> Option<Coordinates> {
    let chunk = array.metadata().key_encoding.coordinates(name, array.shape().len())?;
    let is_inside = chunk.iter().zip(array.grid().chunk_counts()).all(|(&at, count)| at < count);
    is_inside.then(|| chunk.into())
}

/// The way of naming chunks in which `name` is one of the array's, wherever that lies.
pub(super) fn encoding_of(array: &Array, name: &str) -> Option<KeyEncoding> {
    let mut encodings = [array.metadata().key_encoding].into_iter().chain(KEY_ENCODINGS);
    encodings.find(|encoding| encoding.coordinates(name, array.shape().len()).is_some())
}

/// `None` if the store cannot list.
pub(super) fn contents(array: &Array) -> Result<Option<Contents>> {
    let store = array.location().store();
    let mut contents = Contents::default();
    let mut folders = vec![array.location().path().to_owned()];
    while let Some(folder) = folders.pop() {
        let Some(keys) = if_listable(store.walk(&folder))? else { return Ok(None) };
        for (key, size) in keys {
            let name = relative(array.location(), &key);
            // `walk` does not follow links to folders, and a chunk behind one must not count as absent.
            let may_hold_chunks = is_chunk_key(name)
                && !name.contains('.')
                && name.split('/').count() <= array.shape().len();
            if let Some(chunk) = chunk_at(array, name) {
                contents.chunks.push((chunk, size));
            } else if may_hold_chunks && store.get(&key, ByteRange::NONE, None).is_err() {
                folders.push(key);
            } else {
                contents.others.push(name.to_owned());
            }
        }
    }
    Ok(Some(contents))
}

/// The coordinates and size of each stored object, or `None` if the store cannot list.
pub(super) fn stored_chunks(array: &Array) -> Result<Option<Vec<(Coordinates, u64)>>> {
    Ok(contents(array)?.map(|contents| contents.chunks))
}
