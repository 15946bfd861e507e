//! Keeps encoded chunks until their shard is stored: the first in memory, and the rest in a file.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use bytes::Bytes;
use zarr_shard::Piece;

use crate::{Error, Result};

/// Bytes that wait to be stored: the first in memory, and the rest in a scratch file.
#[derive(Debug)]
pub struct Spill {
    /// `None` is the system's folder for temporary files.
    folder: Option<PathBuf>,
    kept: Mutex<Kept>,
}

#[derive(Debug)]
struct Kept {
    /// How many more bytes may stay in memory.
    room: u64,
    /// It has no name, so a crash leaves nothing behind. Its position is at its end.
    file: Option<BufWriter<File>>,
    len: u64,
}

impl Spill {
    /// The source that the pieces in the file have.
    pub(crate) const SOURCE: usize = usize::MAX;

    /// One that keeps up to `memory` bytes, and makes its file in `folder` or else in the system's.
    pub fn new(folder: Option<PathBuf>, memory: u64) -> Self {
        Self { folder, kept: Mutex::new(Kept { room: memory, file: None, len: 0 }) }
    }

    fn folder(&self) -> PathBuf {
        self.folder.clone().unwrap_or_else(std::env::temp_dir)
    }

    fn failed(&self, cause: io::Error) -> Error {
        let folder = self.folder();
        zarr_store::Error::io("use a scratch file in", &folder.to_string_lossy(), cause).into()
    }

    /// The piece that stands for `bytes`. It fails if the scratch file cannot be written.
    pub fn keep(&self, bytes: Bytes) -> Result<Piece> {
        let mut kept = self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        let size = bytes.len() as u64;
        if size <= kept.room {
            kept.room -= size;
            return Ok(Piece::New(bytes));
        }
        let file = match &mut kept.file {
            Some(file) => file,
            none => {
                let file =
                    tempfile::tempfile_in(self.folder()).map_err(|cause| self.failed(cause))?;
                none.insert(BufWriter::with_capacity(256 << 10, file))
            }
        };
        file.write_all(&bytes).map_err(|cause| self.failed(cause))?;
        kept.len += size;
        Ok(Piece::Kept { source: Self::SOURCE, range: kept.len - size..kept.len })
    }

    pub(super) fn read(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let mut kept = self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        let file = kept.file.as_mut().expect("a range in it comes from `keep`");
        read_ranges(file, ranges).map_err(|cause| self.failed(cause))
    }
}

fn read_ranges(writer: &mut BufWriter<File>, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
    writer.flush()?;
    let file = writer.get_mut();
    let mut all = Vec::new();
    for range in ranges {
        let mut bytes =
            zarr_codec::zeroed((range.end - range.start) as usize).map_err(io::Error::other)?;
        file.seek(SeekFrom::Start(range.start))?;
        file.read_exact(&mut bytes)?;
        all.push(bytes.into());
    }
    file.seek(SeekFrom::End(0))?;
    Ok(all)
}
