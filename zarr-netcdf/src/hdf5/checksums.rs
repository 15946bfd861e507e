//! Checks the blocks of the two kinds of array that index chunks.
//!
//! `hdf5-reader` skips their checksums, so a damaged address would read as an absent chunk or as
//! another one. This stands between it and the file, and knows each block by its signature.

use std::ops::Range;
use std::sync::Mutex;

use hdf5_reader::checksum::jenkins_lookup3;
use hdf5_reader::error::{Error, Result};
use hdf5_reader::io::Cursor;
use hdf5_reader::{Storage, StorageBuffer};

use super::Hdf5;
use crate::merge::lock;

pub(super) struct Checked<'a> {
    file: &'a Hdf5<'a>,
    /// A fixed array's count of pages, and the bytes of each, if it has pages.
    pages: Mutex<Option<(usize, usize)>>,
    /// The start of an extensible array's latest block, which is read apart from its entries.
    prefix: Mutex<Range<u64>>,
}

impl<'a> Checked<'a> {
    pub fn new(file: &'a Hdf5<'a>) -> Self {
        Self { file, pages: Mutex::default(), prefix: Mutex::default() }
    }

    fn note_pages(&self, header: &[u8]) -> Result<()> {
        let mut cursor = Cursor::new(header).at_offset(6)?;
        let (entry_size, bits) = (cursor.read_u8()?, cursor.read_u8()?);
        let (count, per_page) = (cursor.read_length(self.file.length_size)?, 1 << bits.min(32));
        let size = per_page * u64::from(entry_size) + 4;
        *lock(&self.pages) =
            (count > per_page).then_some((count.div_ceil(per_page) as usize, size as usize));
        Ok(())
    }

    fn check_fixed_array(&self, block: &[u8]) -> Result<()> {
        let Some((count, size)) = *lock(&self.pages) else { return check(block) };
        let at = 6 + usize::from(self.file.offset_size);
        let start = Cursor::new(block).read_bytes(at + count.div_ceil(8) + 4)?;
        check(start)?;
        // A bit for each page says whether it has been written.
        let is_written = |(nth, _): &(usize, _)| start[at + nth / 8] << (nth % 8) & 0x80 != 0;
        let pages = block[start.len()..].chunks(size).take(count).enumerate();
        pages.filter(is_written).try_for_each(|(_, page)| check(page))
    }
}

impl Storage for Checked<'_> {
    fn len(&self) -> u64 {
        self.file.storage.len()
    }

    fn read_range(&self, address: u64, len: usize) -> Result<StorageBuffer> {
        let bytes = self.file.storage.read_range(address, len)?;
        match bytes.as_ref().first_chunk() {
            Some(b"EAHD" | b"EAIB" | b"EASB") => check(bytes.as_ref())?,
            Some(b"EADB") => *lock(&self.prefix) = address..address + len as u64,
            Some(b"FAHD") => self.note_pages(bytes.as_ref())?,
            Some(b"FADB") => self.check_fixed_array(bytes.as_ref())?,
            // These are the entries of a block or of one of its pages, and a checksum follows them.
            _ => {
                let prefix = lock(&self.prefix).clone();
                let start = if prefix.end == address { prefix.start } else { address };
                let len = (address - start) as usize + len + 4;
                check(self.file.storage.read_range(start, len)?.as_ref())?;
            }
        }
        Ok(bytes)
    }
}

/// Whether a block ends in the checksum of its other bytes.
pub(super) fn is_intact(block: &[u8]) -> bool {
    block.split_last_chunk().is_some_and(|(body, sum)| jenkins_lookup3(body).to_le_bytes() == *sum)
}

fn check(block: &[u8]) -> Result<()> {
    let mismatch = || Error::Other("the checksum of an index of chunks does not match".into());
    is_intact(block).then_some(()).ok_or_else(mismatch)
}
