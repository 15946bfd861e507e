//! The many small, blocking reads that parsing makes, served from a few larger ones.

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use hdf5_reader::{Storage, StorageBuffer};
use zarr_array::{Bytes, Error, Location};

use crate::fault::{Parsed, damaged, unsupported};
use crate::file::{File, cut};
use crate::merge::lock;

/// Most headers fit in this. The reads of a longer one double, up to 16 times as much.
const BLOCK: u64 = 16 << 10;
/// The most bytes of one structure, and of all blocks.
const MOST: u64 = 256 << 20;

pub(crate) struct Reader<'a> {
    pub file: &'a Arc<File>,
    /// While the file is opened. Later reads belong to a request that already has its budget.
    folder: Option<&'a Location>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    blocks: BTreeMap<u64, Bytes>,
    held: u64,
    served: u64,
    is_offline: bool,
    /// A parser would take a failed request for damage to one variable.
    failure: Option<Error>,
}

impl<'a> Reader<'a> {
    pub fn new(file: &'a Arc<File>) -> Self {
        Self { file, folder: None, state: Mutex::default() }
    }

    /// Also gives the file's first bytes.
    pub fn open(file: &'a Arc<File>, folder: &'a Location) -> Result<(Self, Bytes), Error> {
        let start = file.read_in(folder, 0..BLOCK)?;
        let reader = Self { folder: Some(folder), ..Self::new(file) };
        lock(&reader.state).add(0, start.clone());
        Ok((reader, start))
    }

    /// Runs a parser. A failed request takes precedence over its outcome, and a panic is damage.
    pub fn run<T>(&self, parse: impl FnOnce() -> Parsed<T>) -> Result<Parsed<T>, Error> {
        let outcome = catch_unwind(AssertUnwindSafe(parse));
        match lock(&self.state).failure.take() {
            Some(failure) => Err(failure),
            None => Ok(outcome.unwrap_or_else(|_| Err(damaged("its structures make no sense")))),
        }
    }

    /// From now on, what has not been fetched yet is an error.
    pub fn go_offline(&self) {
        lock(&self.state).is_offline = true;
    }

    pub fn bytes(&self, start: u64, len: u64) -> Parsed<Bytes> {
        let end = start.checked_add(len).filter(|&end| end <= self.file.size());
        let range = start..end.ok_or_else(|| damaged("a structure lies past its end"))?;
        if len > MOST {
            return Err(unsupported("a structure of over 256 MiB"));
        }
        self.count(len)?;
        let mut state = lock(&self.state);
        if let Some(bytes) = state.find(&range) {
            return Ok(bytes);
        }
        if state.is_offline {
            return Err(damaged("a structure has not been fetched"));
        }
        let ahead = BLOCK << (state.blocks.len() / 3).min(4);
        let block = start..(start + len.max(ahead)).min(self.file.size());
        let fetched = match self.folder {
            Some(folder) => self.file.read_in(folder, block),
            None => pollster::block_on(self.file.read(block)).map_err(Error::from),
        };
        let fetched = state.note(fetched)?;
        state.add(start, fetched.clone());
        cut(start, &fetched, &range).ok_or_else(|| damaged("it is shorter than it says"))
    }

    /// Fetches `len` bytes at each of `starts`, side by side.
    pub fn prefetch(&self, starts: impl Iterator<Item = u64>, len: u64) -> Parsed<()> {
        let size = self.file.size();
        let mut state = lock(&self.state);
        let ranges = starts.filter(|&start| start < size).map(|start| start..size.min(start + len));
        let mut ranges = Vec::from_iter(ranges.filter(|range| state.find(range).is_none()));
        if ranges.len() < 2 || state.is_offline || state.failure.is_some() {
            return Ok(());
        }
        ranges.sort_by_key(|range| range.start);
        let fetched = pollster::block_on(self.file.read_all(&ranges)).map_err(Error::from);
        for (range, bytes) in ranges.iter().zip(state.note(fetched)?) {
            state.add(range.start, bytes);
        }
        Ok(())
    }

    /// Counts `len` bytes as used. Structures that refer to each other over and over would
    /// otherwise take time and memory without end.
    pub fn count(&self, len: u64) -> Parsed<()> {
        let mut state = lock(&self.state);
        // Each step costs something, however few its bytes.
        state.served = state.served.saturating_add(len.max(16));
        if state.served > self.file.size().saturating_mul(16).saturating_add(16 << 20) {
            let cause = damaged("its structures refer to each other without end");
            state.failure.get_or_insert(cause.at(&self.file.key).into());
        }
        if state.failure.is_some() { Err(damaged("an earlier read has failed")) } else { Ok(()) }
    }
}

impl State {
    fn find(&self, range: &Range<u64>) -> Option<Bytes> {
        let mut before = self.blocks.range(..=range.start).rev().take(4);
        before.find_map(|(start, block)| cut(*start, block, range))
    }

    fn add(&mut self, start: u64, block: Bytes) {
        if self.held > MOST {
            self.blocks.clear();
            self.held = 0;
        }
        self.held += block.len() as u64;
        self.blocks.insert(start, block);
    }

    fn note<T>(&mut self, fetched: Result<T, Error>) -> Parsed<T> {
        fetched.map_err(|failure| {
            self.failure = Some(failure);
            damaged("a read has failed")
        })
    }
}

/// A reader whose offsets count from `base`, as HDF5's addresses do.
pub(crate) struct Addressed<'a> {
    pub reader: &'a Reader<'a>,
    pub base: u64,
}

impl Addressed<'_> {
    pub fn bytes(&self, address: u64, len: u64) -> Parsed<Bytes> {
        self.reader.bytes(address.saturating_add(self.base), len)
    }
}

impl Storage for Addressed<'_> {
    fn len(&self) -> u64 {
        self.reader.file.size() - self.base
    }

    fn read_range(&self, address: u64, len: usize) -> hdf5_reader::error::Result<StorageBuffer> {
        let bytes = self.bytes(address, len as u64);
        let bytes = bytes.map_err(|_| hdf5_reader::error::Error::OffsetOutOfBounds(address))?;
        StorageBuffer::from_shared_owner(Arc::new(bytes), 0, len)
    }
}
