//! A codec and a store that wait on the [`Clock`] for as long as real ones would work.

use std::sync::Arc;
use std::time::Duration;

use zarr_array::codec::{Codec, Fault, Sink};
use zarr_array::store::{
    ByteRange, Capabilities, Condition, Error, Fetched, Listable, Listing, Lockable, MemoryStore,
    Store, Version, Writable,
};

use super::clock::Clock;

/// Bytes of values. This and the next are about what zstd's default level does on one core.
pub const ENCODED_A_SECOND: f64 = 400e6;
/// Bytes of values.
pub const DECODED_A_SECOND: f64 = 1.5e9;
/// Encoded bytes that one thread writes to a file.
pub const STORED_A_SECOND: f64 = 2e9;

fn wait(clock: &Clock, bytes: usize, rate: f64) {
    clock.work(Duration::from_secs_f64(bytes as f64 / rate));
}

/// Keeps one byte of each `uint32`, and so takes only values below 256.
#[derive(Debug)]
pub struct WaitingCodec(pub Arc<Clock>);

impl Codec for WaitingCodec {
    fn encode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Result<(), Fault> {
        let mut all_bits = 0;
        for (byte, value) in output.grow(input.len() / 4)?.iter_mut().zip(input.as_chunks().0) {
            let value = u32::from_le_bytes(*value);
            all_bits |= value;
            *byte = value as u8;
        }
        wait(&self.0, input.len(), ENCODED_A_SECOND);
        if all_bits < 256 { Ok(()) } else { Err("a value is over 255".into()) }
    }

    fn decode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Result<(), Fault> {
        for (value, &byte) in output.grow(input.len() * 4)?.as_chunks_mut().0.iter_mut().zip(input)
        {
            *value = u32::from(byte).to_le_bytes();
        }
        wait(&self.0, input.len() * 4, DECODED_A_SECOND);
        Ok(())
    }
}

/// Memory that stands for a disk, or for a bucket behind a link with no delay and no limit.
#[derive(Debug)]
pub struct WaitingStore {
    /// The objects.
    pub memory: MemoryStore,
    /// A write to the disk waits on it.
    pub clock: Arc<Clock>,
    /// Whether it is the bucket.
    pub is_remote: bool,
}

impl Store for WaitingStore {
    fn capabilities(&self) -> Capabilities {
        let mut capabilities = self.memory.capabilities();
        capabilities.remote = self.is_remote;
        capabilities
    }

    fn get(
        &self,
        key: &str,
        range: ByteRange,
        seen: Option<&Version>,
    ) -> Result<Option<Fetched>, Error> {
        self.memory.get(key, range, seen)
    }

    fn is_current(&self, key: &str, version: &Version) -> Result<bool, Error> {
        self.memory.is_current(key, version)
    }

    fn fingerprint(&self, version: &Version) -> Option<Vec<u8>> {
        self.memory.fingerprint(version)
    }

    fn address(&self) -> Option<String> {
        self.memory.address()
    }

    fn as_listable(&self) -> Option<&dyn Listable> {
        Some(self)
    }

    fn as_writable(&self) -> Option<&dyn Writable> {
        Some(self)
    }

    fn as_lockable(&self) -> Option<&dyn Lockable> {
        self.memory.as_lockable().filter(|_| !self.is_remote)
    }
}

impl Listable for WaitingStore {
    fn list(&self, folder: &str) -> Result<Listing, Error> {
        self.memory.list(folder)
    }
}

impl Writable for WaitingStore {
    fn put(&self, key: &str, pieces: &[&[u8]], condition: Condition) -> Result<(), Error> {
        if !self.is_remote {
            wait(&self.clock, pieces.iter().map(|piece| piece.len()).sum(), STORED_A_SECOND);
        }
        self.memory.put(key, pieces, condition)
    }

    fn delete(&self, key: &str, condition: Condition) -> Result<(), Error> {
        self.memory.delete(key, condition)
    }
}
