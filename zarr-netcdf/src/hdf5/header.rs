//! Steps through the messages of an object's header, and leaves them unparsed.
//!
//! `hdf5-reader` has this too, but it drops the order of attributes, and fails as a whole on one
//! message that it does not know.

use hdf5_reader::io::Cursor;
use hdf5_reader::messages::shared::{self, SharedMessage};
use zarr_array::Bytes;

use super::Hdf5;
use super::checksums::is_intact;
use crate::fault::{Parsed, damaged, ensure, unsupported};

pub(super) const DATASPACE: u16 = 0x01;
pub(super) const LINK_INFO: u16 = 0x02;
pub(super) const DATATYPE: u16 = 0x03;
pub(super) const OLD_FILL_VALUE: u16 = 0x04;
pub(super) const FILL_VALUE: u16 = 0x05;
pub(super) const LINK: u16 = 0x06;
pub(super) const EXTERNAL_FILES: u16 = 0x07;
pub(super) const DATA_LAYOUT: u16 = 0x08;
pub(super) const FILTERS: u16 = 0x0b;
pub(super) const ATTRIBUTE: u16 = 0x0c;
const CONTINUATION: u16 = 0x10;
pub(super) const SYMBOL_TABLE: u16 = 0x11;
pub(super) const ATTRIBUTE_INFO: u16 = 0x15;
const LAST_KIND: u16 = 0x18;

/// The signature of `hdf5-reader`'s parsers of messages.
pub(super) type Parser<T> = fn(&mut Cursor, u8, u8, usize) -> hdf5_reader::error::Result<T>;

pub(super) struct Header {
    messages: Vec<Message>,
}

pub(super) struct Message {
    kind: u16,
    is_shared: bool,
    /// When an attribute was made, if the object records that.
    pub order: Option<u16>,
    body: Bytes,
}

impl Header {
    pub fn read(file: &Hdf5, address: u64) -> Parsed<Self> {
        let start = file.storage.bytes(address, 6)?;
        let (is_new, flags) = (start.starts_with(b"OHDR\x02"), start[5]);
        ensure(is_new || start[0] == 1, "an object's header is not where it should be")?;
        let mut block = if is_new {
            // Times and limits are optional, and the length of the block has one to eight bytes.
            let at = 6 + u64::from(flags >> 5 & 1) * 16 + u64::from(flags >> 4 & 1) * 4;
            let width = 1 << (flags & 3);
            let len =
                Cursor::new(&file.storage.bytes(address + at, width)?).read_uvar(width as usize)?;
            checked(file.storage.bytes(address, len.saturating_add(at + width + 4))?, at + width)?
        } else {
            let len = Cursor::new(&file.storage.bytes(address + 8, 4)?).read_u32_le()?;
            file.storage.bytes(address + 16, len.into())?
        };

        let mut header = Self { messages: Vec::new() };
        let mut followed = 0;
        loop {
            header.add_messages(&block, is_new, is_new && flags & 4 != 0)?;
            let mut rest = header.messages[followed..].iter();
            let Some(at) = rest.position(|it| it.kind == CONTINUATION) else { return Ok(header) };
            followed += at + 1;
            let mut cursor = Cursor::new(&header.messages[followed - 1].body);
            let address = cursor.read_offset(file.offset_size)?;
            block = file.storage.bytes(address, cursor.read_length(file.length_size)?)?;
            if is_new {
                block = checked(block, 4)?;
            }
        }
    }

    fn add_messages(&mut self, block: &Bytes, is_new: bool, has_order: bool) -> Parsed<()> {
        let prefix = if is_new { 4 + 2 * u64::from(has_order) } else { 8 };
        let mut cursor = Cursor::new(block);
        while cursor.remaining() >= prefix {
            let kind = if is_new { cursor.read_u8()?.into() } else { cursor.read_u16_le()? };
            let (len, flags) = (cursor.read_u16_le()?, cursor.read_u8()?);
            let order = has_order.then(|| cursor.read_u16_le()).transpose()?;
            cursor.skip(if is_new { 0 } else { 3 })?;
            let body = block.slice_ref(cursor.read_bytes(len.into())?);
            // An old header has no checksum, and to miss a filter would give wrong values.
            ensure(kind <= LAST_KIND || is_new, "a message is of no known kind")?;
            ensure(self.messages.len() < 1 << 18, "an object's header has no end")?;
            if kind != 0 {
                self.messages.push(Message { kind, is_shared: flags & 2 != 0, order, body });
            }
        }
        Ok(())
    }

    pub fn has(&self, kind: u16) -> bool {
        self.all(kind).next().is_some()
    }

    pub fn all(&self, kind: u16) -> impl Iterator<Item = &Message> {
        self.messages.iter().filter(move |message| message.kind == kind)
    }

    /// The bytes of a message that the object must have.
    pub fn body(&self, file: &Hdf5, kind: u16) -> Parsed<Bytes> {
        self.all(kind).next().ok_or_else(|| damaged("an object lacks a message"))?.body(file)
    }

    /// The first message of its kind, if there is one.
    pub fn parse<T>(&self, file: &Hdf5, kind: u16, parser: Parser<T>) -> Parsed<Option<T>> {
        self.all(kind).next().map(|message| file.parse(&message.body(file)?, parser)).transpose()
    }
}

impl Message {
    pub fn body(&self, file: &Hdf5) -> Parsed<Bytes> {
        if self.is_shared { file.shared(self.kind, &self.body) } else { Ok(self.body.clone()) }
    }
}

impl Hdf5<'_> {
    pub(super) fn parse<T>(&self, body: &[u8], parser: Parser<T>) -> Parsed<T> {
        Ok(parser(&mut Cursor::new(body), self.offset_size, self.length_size, body.len())?)
    }

    /// The message that `reference` stands for, such as a named type.
    pub(super) fn shared(&self, kind: u16, reference: &[u8]) -> Parsed<Bytes> {
        let Self { offset_size, length_size, .. } = *self;
        let cursor = &mut Cursor::new(reference);
        match shared::parse(cursor, kind, offset_size, length_size, reference.len())? {
            SharedMessage::SharedInOhdr { address, .. } => {
                let header = Header::read(self, address)?;
                let found = header.all(kind).find(|message| !message.is_shared);
                Ok(found.ok_or_else(|| damaged("a shared message is missing"))?.body.clone())
            }
            SharedMessage::SharedInSohm { .. } => Err(unsupported("a table of shared messages")),
        }
    }
}

/// What lies between a block's `prefix` and its checksum.
fn checked(block: Bytes, prefix: u64) -> Parsed<Bytes> {
    let (start, end) = (prefix as usize, block.len().saturating_sub(4));
    ensure(start <= end && is_intact(&block), "the checksum of a header does not match")?;
    Ok(block.slice(start..end))
}
