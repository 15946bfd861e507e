//! Sorts the keys in an array's folder into its chunks and the rest.

use zarr_grid::Coordinates;
use zarr_meta::KeyEncoding;
use zarr_store::{ByteRange, Page, Pending};

use crate::driver::Io;
use crate::remove::is_chunk_key;
use crate::{Array, Error, Location, Result};

const KEY_ENCODINGS: [KeyEncoding; 4] = [
    KeyEncoding::Default('/'),
    KeyEncoding::Default('.'),
    KeyEncoding::V2('.'),
    KeyEncoding::V2('/'),
];

/// The coordinates and the size of a stored object.
pub(super) type Stored = (Coordinates, u64);

#[derive(Default)]
pub(super) struct Contents {
    /// In C order. `None` if the store cannot list.
    pub chunks: Option<Vec<Stored>>,
    /// All other keys, relative to the array.
    pub others: Vec<String>,
}

/// `key` in the store, relative to the folder `location` that it is in.
pub(super) fn relative<'a>(location: &Location, key: &'a str) -> &'a str {
    key[location.path().len()..].trim_start_matches('/')
}

/// `None` if the store cannot list.
pub(super) fn if_listable<T>(listed: Result<T>) -> Result<Option<T>> {
    match listed {
        Err(Error::Store(zarr_store::Error::Unlistable)) => Ok(None),
        listed => listed.map(Some),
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

/// Lists an array's folder a page at a time.
pub(super) struct Listing<'a> {
    array: &'a Array,
    page: Option<Page>,
    next: Option<Pending<Page>>,
    /// Linked folders that are still to be listed.
    folders: Vec<String>,
    /// The keys so far that are no chunks, relative to the array.
    others: Vec<String>,
}

impl<'a> Listing<'a> {
    /// `None` if the store cannot list.
    pub async fn begin(io: Io<'_>, array: &'a Array) -> Result<Option<Self>> {
        let location = array.location();
        let first = if_listable(io.walk(location, location.path()).await)?;
        Ok(first.map(|page| Self {
            array,
            page: Some(page),
            next: None,
            folders: Vec::new(),
            others: Vec::new(),
        }))
    }

    /// `None` at the end.
    pub async fn next_chunks(&mut self, io: Io<'_>) -> Result<Option<Vec<Stored>>> {
        let location = self.array.location();
        let page = if let Some(page) = self.page.take() {
            page
        } else if let Some(next) = self.next.take() {
            io.send(location, next).await?
        } else if let Some(folder) = self.folders.pop() {
            io.walk(location, &folder).await?
        } else {
            return Ok(None);
        };
        self.next = page.next;
        let mut chunks = Vec::new();
        for (key, size) in page.objects {
            let name = relative(location, &key);
            if let Some(chunk) = chunk_at(self.array, name) {
                chunks.push((chunk, size));
            } else if self.is_link_to_chunks(io, &key).await {
                self.folders.push(key);
            } else {
                self.others.push(name.to_owned());
            }
        }
        Ok(Some(chunks))
    }

    /// A walk does not follow links to folders, and a chunk behind one must not count as absent.
    async fn is_link_to_chunks(&self, io: Io<'_>, key: &str) -> bool {
        let location = self.array.location();
        let name = relative(location, key);
        let is_like_a_folder = is_chunk_key(name)
            && !name.contains('.')
            && name.split('/').count() <= self.array.shape().len();
        is_like_a_folder
            && !location.is_remote()
            && io.get(location, key, ByteRange::NONE, None).await.is_err()
    }

    pub fn into_others(mut self) -> Vec<String> {
        self.others.sort();
        self.others
    }
}

pub(super) async fn contents(io: Io<'_>, array: &Array) -> Result<Contents> {
    let Some(mut listing) = Listing::begin(io, array).await? else {
        return Ok(Contents::default());
    };
    let mut chunks = Vec::new();
    while let Some(more) = listing.next_chunks(io).await? {
        chunks.try_reserve(more.len()).map_err(|_| zarr_index::Error::TooManyChunks)?;
        chunks.extend(more);
    }
    chunks.sort_unstable();
    Ok(Contents { chunks: Some(chunks), others: listing.into_others() })
}

/// The size of the object at `chunk`, if it is among the sorted `stored`.
pub(super) fn size_in(stored: &[Stored], chunk: &Coordinates) -> Option<u64> {
    stored.binary_search_by(|(other, _)| other.cmp(chunk)).ok().map(|at| stored[at].1)
}
