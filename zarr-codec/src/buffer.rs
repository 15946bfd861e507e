//! Where codecs put their output.

use std::cell::RefCell;
use std::io;
use std::ops::{Deref, DerefMut};

use crate::spares::Spares;
use crate::{Fault, Result, zeroed};

/// How much memory a thread keeps for reuse. Its compressors' own state comes on top.
const SPARE_BYTES: usize = 5 << 20;
const SPARE_BLOCKS: usize = 8;
/// A block up to this size is not worth sharing between threads.
const SMALL_BLOCK: usize = 512 << 10;
/// On some AMD processors, reading a file to just past a page's start, where the allocator puts
/// large blocks, is several times slower than to a cache line's.
const ALIGNMENT: usize = 64;

thread_local! {
    static SPARE: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

pub(crate) static LARGE_BLOCKS: Spares<Vec<u8>> = Spares::new();

/// Growable bytes whose memory is borrowed from the current thread's spare blocks and returned
/// to them on drop, so that a worker allocates once and not once a chunk. A thread keeps 5 MiB.
#[derive(Debug, Default)]
pub struct Buffer {
    /// Initialised over its whole length, so growth within it costs nothing.
    block: Vec<u8>,
    start: usize,
    len: usize,
}

impl Buffer {
    /// `len` bytes with arbitrary contents.
    pub fn with_len(len: usize) -> Result<Self> {
        let mut buffer = Self::default();
        buffer.resize(len)?;
        Ok(buffer)
    }

    /// Changes the length. New bytes have arbitrary contents.
    pub fn resize(&mut self, len: usize) -> Result<()> {
        if len > self.block.len() - self.start {
            let block = take_block(len.max(self.len.saturating_mul(2)).saturating_add(ALIGNMENT))?;
            let mut larger =
                Self { start: block.as_ptr().addr().wrapping_neg() % ALIGNMENT, block, len };
            larger[..self.len].copy_from_slice(self);
            *self = larger;
        }
        self.len = len;
        Ok(())
    }

    /// Appends `bytes`.
    pub fn extend(&mut self, bytes: &[u8]) -> Result<()> {
        let start = self.len;
        self.resize(start + bytes.len())?;
        self[start..].copy_from_slice(bytes);
        Ok(())
    }
}

fn best_fit(blocks: &mut Vec<Vec<u8>>, len: usize) -> Option<Vec<u8>> {
    let fitting = (0..blocks.len()).filter(|&at| blocks[at].len() >= len);
    Some(blocks.remove(fitting.min_by_key(|&at| blocks[at].len())?))
}

fn take_block(len: usize) -> Result<Vec<u8>> {
    if let Ok(Some(block)) = SPARE.try_with(|spare| best_fit(&mut spare.borrow_mut(), len)) {
        return Ok(block);
    }
    let choose = |blocks: &mut Vec<Vec<u8>>| {
        let fitting = best_fit(blocks, len);
        if fitting.is_none() {
            // So there are never more blocks than were once in use together.
            blocks.pop();
        }
        fitting
    };
    if len > SMALL_BLOCK
        && let Some(block) = LARGE_BLOCKS.take(choose)
    {
        return Ok(block);
    }
    // The slack lets a block serve later requests of nearly the same size.
    zeroed(len.saturating_add(len / 32 + 64))
}

fn share_block(block: Vec<u8>) {
    if block.len() > SMALL_BLOCK {
        LARGE_BLOCKS.offer(block);
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let block = std::mem::take(&mut self.block);
        if block.is_empty() || block.len() > SPARE_BYTES {
            return share_block(block);
        }
        // This fails only while the thread ends, and then the block is simply freed.
        let _ = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            spare.push(block);
            while spare.len() > SPARE_BLOCKS
                || spare.iter().map(Vec::len).sum::<usize>() > SPARE_BYTES
            {
                share_block(spare.remove(0));
            }
        });
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.block[self.start..][..self.len]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.block[self.start..][..self.len]
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

/// The output of one codec call. It refuses to grow past the size that is expected, which is
/// what stops a decompression bomb.
#[derive(Debug)]
pub struct Sink<'a> {
    space: Space<'a>,
    len: usize,
    limit: usize,
    exact: bool,
}

#[derive(Debug)]
enum Space<'a> {
    Slice(&'a mut [u8]),
    Buffer(&'a mut Buffer),
}

impl<'a> Sink<'a> {
    pub(crate) fn over_slice(slice: &'a mut [u8]) -> Self {
        Self { len: 0, limit: slice.len(), exact: true, space: Space::Slice(slice) }
    }

    pub(crate) fn over_buffer(buffer: &'a mut Buffer, limit: usize, exact: bool) -> Self {
        buffer.len = 0;
        Self { space: Space::Buffer(buffer), len: 0, limit, exact }
    }

    pub(crate) fn unlimited(buffer: &'a mut Buffer) -> Self {
        Self::over_buffer(buffer, usize::MAX, false)
    }

    pub(crate) fn written(&self) -> usize {
        self.len
    }

    /// The length that the output must have, if that is known.
    pub fn expected(&self) -> Option<usize> {
        self.exact.then_some(self.limit)
    }

    /// Appends `count` bytes with arbitrary contents, for the caller to fill.
    pub fn grow(&mut self, count: usize) -> Result<&mut [u8], Fault> {
        if count > self.limit - self.len {
            return Err(self.overflow());
        }
        let start = self.len;
        self.len += count;
        match &mut self.space {
            Space::Slice(slice) => Ok(&mut slice[start..self.len]),
            Space::Buffer(buffer) => {
                buffer.resize(self.len)?;
                Ok(&mut buffer[start..])
            }
        }
    }

    /// Lets `fill` write up to `most` bytes, and keeps as many as it says that it wrote.
    pub fn fill_up_to(
        &mut self,
        most: usize,
        fill: impl FnOnce(&mut [u8]) -> Result<usize, Fault>,
    ) -> Result<usize, Fault> {
        let written = fill(self.grow(most)?)?.min(most);
        self.len -= most - written;
        if let Space::Buffer(buffer) = &mut self.space {
            buffer.len = self.len;
        }
        Ok(written)
    }

    /// Appends `bytes`.
    pub fn extend(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        self.grow(bytes.len()).map(|space| space.copy_from_slice(bytes))
    }

    /// Appends all that `reader` yields.
    pub fn read_from(&mut self, mut reader: impl io::Read) -> Result<(), Fault> {
        while self.len < self.limit {
            let step = if self.exact { self.limit } else { self.len.max(64 << 10) };
            if self.fill_up_to(step.min(self.limit - self.len), |space| Ok(reader.read(space)?))?
                == 0
            {
                return Ok(());
            }
        }
        // Reading on to the end also makes the reader check its trailer.
        if reader.read(&mut [0])? == 0 { Ok(()) } else { Err(self.overflow()) }
    }

    fn overflow(&self) -> Fault {
        format!("the result is longer than the {} bytes allowed", self.limit).into()
    }
}

impl io::Write for Sink<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.extend(bytes).map(|()| bytes.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
