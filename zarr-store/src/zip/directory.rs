//! Lets the `zip` crate read an archive's directory through a store.

use std::io::{self, Read, Seek, SeekFrom};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use zip::{CompressionMethod, ZipArchive};

use super::header::{extra_field, normal_name, number};
use super::{Archive, Entry, Method, damaged};
use crate::{ByteRange, Error, Result, Store};

/// The directory is at the end, and this much of it comes with each request.
const WINDOW: u64 = 1 << 20;
/// The extra field for sizes and places of 64 bits.
const ZIP64: u64 = 1;

/// Gives the entries in the directory's order, each with its name as text. Those that a later one
/// replaces come first, and have no such name.
pub(super) fn read(store: Arc<dyn Store>, key: &str) -> Result<(Archive, Vec<(String, Entry)>)> {
    let Some(tail) = store.get(key, ByteRange::Suffix(WINDOW), None)? else {
        let problem = "there is no such archive, and one cannot be written in place";
        return Err(Error::io("open", key, io::Error::new(io::ErrorKind::NotFound, problem)));
    };
    let archive = Archive { store, key: key.to_owned(), version: tail.version, size: tail.size };
    let cursor = Cursor {
        archive: &archive,
        position: 0,
        window_start: tail.size - tail.bytes.len() as u64,
        window: tail.bytes,
    };
    let invalid = |error| Error::io("unzip", key, io::Error::other(error));
    let zip = ZipArchive::new(cursor).map_err(invalid)?;

    let mut entries = Vec::new();
    let mut records = Vec::new();
    for nth in 0..zip.len() {
        let found = zip.by_index_data(nth).map_err(invalid)?;
        // Many writers use UTF-8 without setting its flag.
        let name = str::from_utf8(found.name_raw())
            .map_or_else(|_| found.name().map(Into::into), |name| Ok(name.to_owned()));
        let name: String = name.map_err(invalid)?;
        let name = String::from_utf8_lossy(&normal_name(name.as_bytes())).into_owned();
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
        let entry = Entry {
            name: normal_name(found.name_raw()),
            header_start,
            header: OnceLock::new(),
            stored_size,
            size: found.size(),
            crc32: found.crc32(),
            method,
        };
        entries.push((name, entry));
        records.push(found.central_header_start());
    }
    let (first_record, offset) = (zip.central_directory_start(), zip.offset());
    let mut cursor = zip.into_inner();
    cursor.position = first_record;
    records.sort_unstable();
    let replaced = passed_over(&mut cursor, &records, offset);
    let replaced = replaced.map_err(|cause| Error::io("unzip", key, cause))?;
    entries.splice(..0, replaced.into_iter().map(|entry| (String::new(), entry)));
    Ok((archive, entries))
}

/// The `zip` crate gives only the last entry of each name, and only as many as the archive says it
/// has. Damage could hide an entry in either way, so this goes through the records for any but the
/// `known` ones. The archive starts at `offset`.
fn passed_over(cursor: &mut Cursor, known: &[u64], offset: u64) -> io::Result<Vec<Entry>> {
    let mut entries = Vec::new();
    loop {
        let position = cursor.position;
        let mut record = [0; 46];
        cursor.read_exact(&mut record[..4])?;
        if !record.starts_with(b"PK\x01\x02") {
            return Ok(entries);
        }
        if known.last().is_none_or(|&last| position > last) {
            let problem = "its directory has more entries than it counts";
            return Err(io::Error::new(io::ErrorKind::InvalidData, problem));
        }
        cursor.read_exact(&mut record[4..])?;
        let [name, extra, comment] = [28, 30, 32].map(|at| number(&record[at..at + 2]));
        if known.binary_search(&position).is_err() {
            let mut rest = vec![0; (name + extra) as usize];
            cursor.read_exact(&mut rest)?;
            let (name, extra) = rest.split_at(name as usize);
            // Those of these that need 64 bits stand in an extra field, in this order.
            let mut large = extra_field(extra, ZIP64).unwrap_or_default().chunks(8).map(number);
            let [size, stored_size, start] =
                [24, 20, 42].map(|at| match number(&record[at..at + 4]) {
                    0xffff_ffff => large.next().unwrap_or_default(),
                    small => small,
                });
            entries.push(Entry {
                name: normal_name(name),
                header_start: start.saturating_add(offset).min(cursor.archive.size - 1),
                header: OnceLock::new(),
                stored_size,
                size,
                crc32: number(&record[16..20]) as u32,
                method: Method::Unsupported,
            });
        }
        cursor.position = position + record.len() as u64 + name + extra + comment;
    }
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
