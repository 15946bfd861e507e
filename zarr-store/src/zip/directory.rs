//! Lets the `zip` crate read an archive's directory through a store.

use std::collections::BTreeMap;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use zip::{CompressionMethod, ZipArchive};

use super::{Archive, Entry, Method, damaged};
use crate::{ByteRange, Error, Result, Store, check_key};

/// The directory is at the end, and this much of it comes with each request.
const WINDOW: u64 = 1 << 20;

pub(super) fn read(store: Arc<dyn Store>, key: &str) -> Result<(Archive, BTreeMap<String, Entry>)> {
    let tail = store.get(key, ByteRange::Suffix(WINDOW), None)?.ok_or_else(|| {
        Error::io(
            "open",
            key,
            io::Error::new(
                io::ErrorKind::NotFound,
                "there is no such archive, and one cannot be written in place",
            ),
        )
    })?;
    let archive = Archive { store, key: key.to_owned(), version: tail.version, size: tail.size };
    let cursor = Cursor {
        archive: &archive,
        position: 0,
        window_start: tail.size - tail.bytes.len() as u64,
        window: tail.bytes,
    };
    let invalid = |error| Error::io("unzip", key, io::Error::other(error));
    let zip = ZipArchive::new(cursor).map_err(invalid)?;

    let mut entries = BTreeMap::new();
    for nth in 0..zip.len() {
        let found = zip.by_index_data(nth).map_err(invalid)?;
        // Many writers use UTF-8 without setting its flag.
        let name = str::from_utf8(found.name_raw())
            .map_or_else(|_| found.name().map(Into::into), |name| Ok(name.to_owned()));
        let name = name.map_err(invalid)?.replace('\\', "/");
        let name = name.trim_start_matches("./").trim_start_matches('/');
        let method = match found.compression() {
            _ if found.encrypted() => Method::Unsupported,
            CompressionMethod::STORE if found.size() == found.compressed_size() => Method::Stored,
            CompressionMethod::DEFLATE => Method::Deflated,
            _ => Method::Unsupported,
        };
        let header_start = found.header_start();
        let stored_size = found.compressed_size();
        if header_start.saturating_add(stored_size) > archive.size {
            return Err(damaged(key, "an entry lies past its end"));
        }
        // This leaves out the entries for folders, too.
        if check_key(name).is_ok() {
            let entry = Entry {
                header_start,
                data_start: OnceLock::new(),
                stored_size,
                size: found.size(),
                crc32: found.crc32(),
                method,
            };
            entries.insert(name.to_owned(), entry);
        }
    }
    drop(zip);
    Ok((archive, entries))
}

struct Cursor<'a> {
    archive: &'a Archive,
    position: u64,
    window_start: u64,
    window: Bytes,
}

impl Read for Cursor<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.position >= self.archive.size {
            return Ok(0);
        }
        if !(self.window_start..self.window_start + self.window.len() as u64)
            .contains(&self.position)
        {
            // Aligned, since the search for the directory's end goes backwards.
            let start = self.position / WINDOW * WINDOW;
            self.window = pollster::block_on(
                self.archive.bytes(start..self.archive.size.min(start + WINDOW)),
            )
            .map_err(io::Error::other)?;
            self.window_start = start;
        }
        let read = (&self.window[(self.position - self.window_start) as usize..]).read(buffer)?;
        self.position += read as u64;
        Ok(read)
    }
}

impl Seek for Cursor<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.archive.size.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
