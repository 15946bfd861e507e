//! Sorts the keys in an array's folder into its chunks and the rest.

use zarr_array::grid::Coordinates;
use zarr_array::meta::KeyEncoding;
use zarr_array::raw::{self, Pages, is_chunk_key, relative};
use zarr_array::store::{self, ByteRange};
use zarr_array::{Array, Location, Result};

const KEY_ENCODINGS: [KeyEncoding; 4] = [
    KeyEncoding::Default('/'),
    KeyEncoding::Default('.'),
    KeyEncoding::V2('.'),
    KeyEncoding::V2('/'),
];

/// The coordinates and the size of a stored object.
pub(crate) type Stored = (Coordinates, u64);

#[derive(Default)]
pub(crate) struct Contents {
    /// In C order. `None` if the store cannot list.
    pub chunks: Option<Vec<Stored>>,
    /// All other keys, relative to the array.
    pub others: Vec<String>,
}

/// The name and the size of all that is under `location`. `None` if the store cannot list.
pub(crate) fn all_keys(location: &Location) -> Result<Option<Vec<(String, u64)>>> {
    let Some(pages) = raw::walk(location, location.path())? else { return Ok(None) };
    let mut all = Vec::new();
    for page in pages {
        all.extend(page?.iter().map(|(key, size)| (relative(location, key).to_owned(), *size)));
    }
    Ok(Some(all))
}

/// The coordinates of the chunk with this name, if that is one within the array's shape.
pub(crate) fn chunk_at(array: &Array, name: &str) -> Option<Coordinates> {
    let chunk = array.metadata().key_encoding.coordinates(name, array.shape().len())?;
    let is_inside = chunk.iter().zip(array.grid().chunk_counts()).all(|(&at, count)| at < count);
    is_inside.then(|| chunk.into())
}

/// The way of naming chunks in which `name` is one of the array's, wherever that lies.
pub(crate) fn encoding_of(array: &Array, name: &str) -> Option<KeyEncoding> {
    let mut encodings = [array.metadata().key_encoding].into_iter().chain(KEY_ENCODINGS);
    encodings.find(|encoding| encoding.coordinates(name, array.shape().len()).is_some())
}

/// Lists an array's folder a page at a time.
pub(crate) struct Listing<'a> {
    array: &'a Array,
    pages: Pages<'a>,
    /// Linked folders that are still to be listed.
    folders: Vec<String>,
    /// The keys so far that are no chunks, relative to the array.
    others: Vec<String>,
}

impl<'a> Listing<'a> {
    /// `None` if the store cannot list.
    pub fn begin(array: &'a Array) -> Result<Option<Self>> {
        let location = array.location();
        let pages = raw::walk(location, location.path())?;
        Ok(pages.map(|pages| Self { array, pages, folders: Vec::new(), others: Vec::new() }))
    }

    /// `None` at the end.
    pub fn next_chunks(&mut self) -> Result<Option<Vec<Stored>>> {
        let location = self.array.location();
        let page = loop {
            if let Some(page) = self.pages.next() {
                break page?;
            }
            let Some(folder) = self.folders.pop() else { return Ok(None) };
            self.pages = raw::walk(location, &folder)?.ok_or(store::Error::Unlistable)?;
        };
        let mut chunks = Vec::new();
        for (key, size) in page {
            let name = relative(location, &key);
            if let Some(chunk) = chunk_at(self.array, name) {
                chunks.push((chunk, size));
            } else if self.is_link_to_chunks(&key) {
                self.folders.push(key);
            } else {
                self.others.push(name.to_owned());
            }
        }
        Ok(Some(chunks))
    }

    /// A walk does not follow links to folders, and a chunk behind one must not count as absent.
    fn is_link_to_chunks(&self, key: &str) -> bool {
        let location = self.array.location();
        let name = relative(location, key);
        let is_like_a_folder = is_chunk_key(name)
            && !name.contains('.')
            && name.split('/').count() <= self.array.shape().len();
        is_like_a_folder
            && !location.is_remote()
            && raw::get(location, key, ByteRange::NONE, None).is_err()
    }

    pub fn into_others(mut self) -> Vec<String> {
        self.others.sort();
        self.others
    }
}

pub(crate) fn contents(array: &Array) -> Result<Contents> {
    let Some(mut listing) = Listing::begin(array)? else {
        return Ok(Contents::default());
    };
    let mut chunks = Vec::new();
    while let Some(more) = listing.next_chunks()? {
        chunks.try_reserve(more.len()).map_err(|_| zarr_array::index::Error::TooManyChunks)?;
        chunks.extend(more);
    }
    chunks.sort_unstable();
    Ok(Contents { chunks: Some(chunks), others: listing.into_others() })
}

/// The size of the object at `chunk`, if it is among the sorted `stored`.
pub(crate) fn size_in(stored: &[Stored], chunk: &Coordinates) -> Option<u64> {
    stored.binary_search_by(|(other, _)| other.cmp(chunk)).ok().map(|at| stored[at].1)
}
